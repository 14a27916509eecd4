package convolve

import "gonum.org/v1/gonum/dsp/fourier"

// transform is the Fourier transform of a + ib, padded with zeros.
type transform struct {
	size, padded [2]int
	axes         [2]*fourier.CmplxFFT
	// spectrum has wave number i along x and j along y at i·padded[1] + j.
	spectrum []complex128
	row      []complex128
}

func newTransform(size, padded [2]int) *transform {
	return &transform{
		size: size, padded: padded,
		axes:     [2]*fourier.CmplxFFT{fourier.NewCmplxFFT(padded[0]), fourier.NewCmplxFFT(padded[1])},
		spectrum: make([]complex128, padded[0]*padded[1]),
		row:      make([]complex128, padded[0]),
	}
}

// smoothSize returns the least length from n on that is quick to transform.
func smoothSize(n int) int {
	for n += -n & 3; ; n += 4 {
		rest := n
		for _, prime := range []int{2, 3, 5} {
			for rest%prime == 0 {
				rest /= prime
			}
		}
		if rest == 1 {
			return n
		}
	}
}

func (t *transform) forward(a, b []float64) {
	nx, py := t.size[0], t.padded[1]
	clear(t.spectrum)
	for j := range t.size[1] {
		clear(t.row)
		for i, re := range a[j*nx:][:nx] {
			if t.row[i] = complex(re, 0); b != nil {
				t.row[i] = complex(re, b[j*nx+i])
			}
		}
		for i, c := range t.axes[0].Coefficients(t.row, t.row) {
			t.spectrum[i*py+j] = c
		}
	}
	t.alongY(t.axes[1].Coefficients)
}

func (t *transform) alongY(apply func(dst, src []complex128) []complex128) {
	if py := t.padded[1]; py > 1 {
		for i := range t.padded[0] {
			apply(t.spectrum[i*py:][:py], t.spectrum[i*py:][:py])
		}
	}
}

func (t *transform) multiply(symbol []float64) {
	for i, c := range t.spectrum {
		t.spectrum[i] = complex(symbol[i]*real(c), symbol[i]*imag(c))
	}
}

// backward undoes forward, but for a factor of the number of padded nodes.
func (t *transform) backward(a, b []float64) {
	nx, py := t.size[0], t.padded[1]
	t.alongY(t.axes[1].Sequence)
	for j := range t.size[1] {
		for i := range t.row {
			t.row[i] = t.spectrum[i*py+j]
		}
		for i, c := range t.axes[0].Sequence(t.row, t.row)[:nx] {
			if a[j*nx+i] = real(c); b != nil {
				b[j*nx+i] = imag(c)
			}
		}
	}
}

// even replaces an even sequence along axis k by its transform, which is real.
func (t *transform) even(values []float64, k int) {
	line := make([]complex128, len(values))
	for i, v := range values {
		line[i] = complex(v, 0)
	}
	for i, c := range t.axes[k].Coefficients(line, line) {
		values[i] = real(c)
	}
}
