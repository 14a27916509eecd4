package convolve

import (
	"github.com/fempde/fempde/internal/par"
	"github.com/fempde/fempde/internal/simd"
)

// transform is the Fourier transform of a + ib on a grid padded with zeros. A
// spectrum has wave number i along x and j along y at i·padded[1] + j.
type transform struct {
	size, padded [2]int
	axes         [2]*fft
	lines        [2]*lineFFT
	// half is the grid transformed along y alone, laid out as a spectrum is.
	half block
	// scratch holds two blocks for each worker.
	scratch [][2]block
}

func newTransform(size, padded [2]int) *transform {
	t := &transform{size: size, padded: padded, lines: [2]*lineFFT{newLineFFT(padded[0])}}
	if padded[1] == 1 {
		t.half = newBlock(padded[0])
		return t
	}
	t.half, t.lines[1] = newBlock(size[0]*padded[1]), newLineFFT(padded[1])
	t.axes = [2]*fft{newFFT(padded[0]), newFFT(padded[1])}
	for range par.Workers() {
		n := max(padded[0], padded[1]) * lanes
		t.scratch = append(t.scratch, [2]block{newBlock(n), newBlock(n)})
	}
	return t
}

// smoothSize returns the least length from n on that is quick to transform.
func smoothSize(n int) int {
	for n += -n & (lanes - 1); ; n += lanes {
		rest := n
		for _, prime := range []int{2, 3, 5, 7} {
			for rest%prime == 0 {
				rest /= prime
			}
		}
		if rest == 1 {
			return n
		}
	}
}

// filter multiplies the spectrum of a + ib by a real symbol, and transforms back
// but for a factor of the number of padded nodes. b may be nil.
func (t *transform) filter(a, b, symbol []float64) {
	grid, nx, py := block{a, b}, t.size[0], t.padded[1]
	if py == 1 {
		t.line(grid)
		simd.OpMul.Apply(t.half.re, t.half.re, symbol, nil)
		simd.OpMul.Apply(t.half.im, t.half.im, symbol, nil)
		t.lines[0].apply(t.half.swapped())
		copy(a, t.half.re)
		copy(b, t.half.im)
		return
	}
	t.columns(1, nx, func(lo, hi int, x, spare block) {
		load(x, grid, nx, lo, hi)
		x, _ = t.axes[1].apply(x, spare)
		for k := range hi - lo {
			column := t.half.slice((lo+k)*py, (lo+k+1)*py)
			for j := range column.re {
				column.re[j], column.im[j] = x.re[j*lanes+k], x.im[j*lanes+k]
			}
		}
	})
	t.rows(py, func(lo, hi int, x, spare block) {
		for i := range t.padded[0] {
			re, im := x.re[i*lanes:][:hi-lo], x.im[i*lanes:][:hi-lo]
			for k, factor := range symbol[i*py+lo:][:hi-lo] {
				re[k], im[k] = factor*re[k], factor*im[k]
			}
		}
		x, _ = t.axes[0].apply(x.swapped(), spare)
		store(t.half, py, lo, hi, x.swapped())
	})
	t.columns(1, nx, func(lo, hi int, x, spare block) {
		for k := range hi - lo {
			column := t.half.slice((lo+k)*py, (lo+k+1)*py)
			for j, re := range column.re {
				x.re[j*lanes+k], x.im[j*lanes+k] = re, column.im[j]
			}
		}
		x, _ = t.axes[1].apply(x.swapped(), spare)
		store(grid, nx, lo, hi, x.swapped())
	})
}

// spectrum sets dst to the transform of a, for so many wave numbers along y.
func (t *transform) spectrum(dst block, a []float64, waves int) {
	if t.padded[1] == 1 {
		t.line(block{re: a})
		copy(dst.re, t.half.re)
		copy(dst.im, t.half.im)
		return
	}
	// Two real columns are transformed as the parts of one, and told apart by their symmetry.
	nx, py := t.size[0], t.padded[1]
	pairs := (nx + 1) / 2
	t.columns(1, pairs, func(lo, hi int, x, spare block) {
		load(x, block{re: a}, nx, lo, hi)
		load(x.swapped(), block{re: a}, nx, pairs+lo, min(nx, pairs+hi))
		x, _ = t.axes[1].apply(x, spare)
		for k := range hi - lo {
			first, second := t.half.slice((lo+k)*py, (lo+k)*py+waves), block{}
			if pairs+lo+k < nx {
				second = t.half.slice((pairs+lo+k)*py, (pairs+lo+k)*py+waves)
			}
			for j, mirror := 0, 0; j < waves; j, mirror = j+1, py-j-1 {
				re, im, otherRe, otherIm := x.re[j*lanes+k]/2, x.im[j*lanes+k]/2, x.re[mirror*lanes+k]/2, x.im[mirror*lanes+k]/2
				if first.re[j], first.im[j] = re+otherRe, im-otherIm; j < len(second.re) {
					second.re[j], second.im[j] = im+otherIm, otherRe-re
				}
			}
		}
	})
	t.rows(waves, func(lo, hi int, x, _ block) { store(dst, py, lo, hi, x) })
}

// line leaves the transform of a grid on the line in t.half.
func (t *transform) line(grid block) {
	t.half.clear()
	copy(t.half.re, grid.re)
	copy(t.half.im, grid.im)
	t.lines[0].apply(t.half)
}

// rows transforms t.half along x, and hands use the spectrum for so many wave numbers along y, lo to hi at a time.
func (t *transform) rows(waves int, use func(lo, hi int, x, spare block)) {
	t.columns(0, waves, func(lo, hi int, x, spare block) {
		load(x, t.half, t.padded[1], lo, hi)
		x, spare = t.axes[0].apply(x, spare)
		use(lo, hi, x, spare)
	})
}

// columns calls body on groups of count sequences along an axis, on all cores,
// with an empty block and a spare one.
func (t *transform) columns(axis, count int, body func(lo, hi int, x, spare block)) {
	n := t.padded[axis] * lanes
	par.For(count, lanes, func(worker, lo, hi int) {
		x := t.scratch[worker][0].slice(0, n)
		x.clear()
		body(lo, hi, x, t.scratch[worker][1].slice(0, n))
	})
}

// load copies the columns lo to hi of a matrix with rows of n into x.
func load(x, matrix block, n, lo, hi int) {
	for _, part := range [2][2][]float64{{x.re, matrix.re}, {x.im, matrix.im}} {
		for i := range len(part[1]) / n {
			copy(part[0][i*lanes:], part[1][i*n+lo:i*n+hi])
		}
	}
}

// store undoes load.
func store(matrix block, n, lo, hi int, x block) {
	for _, part := range [2][2][]float64{{x.re, matrix.re}, {x.im, matrix.im}} {
		for i := range len(part[1]) / n {
			copy(part[1][i*n+lo:i*n+hi], part[0][i*lanes:])
		}
	}
}
