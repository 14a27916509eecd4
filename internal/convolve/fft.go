package convolve

import (
	"math"

	"github.com/fempde/fempde/internal/dense"
	"github.com/fempde/fempde/internal/simd"
)

// lanes is the number of sequences that are transformed side by side.
const lanes = 16

// block holds complex sequences side by side: term i of sequence k is at i·lanes + k.
type block struct{ re, im []float64 }

func newBlock(n int) block { return block{make([]float64, n), make([]float64, n)} }

// swapped exchanges the parts, which turns a transform into its inverse.
func (b block) swapped() block { return block{b.im, b.re} }

func (b block) slice(lo, hi int) block { return block{b.re[lo:hi], b.im[lo:hi]} }

// setRoot sets entry i to exp(−2πi·k/n).
func (b block) setRoot(i, k, n int) {
	b.im[i], b.re[i] = math.Sincos(-2 * math.Pi * float64(k%n) / float64(n))
}

func (b block) clear() {
	clear(b.re)
	clear(b.im)
}

// fft is Stockham's transform of one length. Each of its butterflies, twiddle
// factors included, is a small matrix that multiplies whole rows of a block, so
// all the work runs in the vector kernels of package dense.
type fft struct {
	n      int
	passes []pass
}

// pass merges radix transforms of length done into one.
type pass struct {
	radix, done int
	// matrices holds a radix×radix matrix for each of the done frequencies.
	matrices block
}

// largestRadix keeps the butterflies' work near that of moving their data.
const largestRadix = 12

func newFFT(n int) *fft {
	f := &fft{n: n}
	for done := 1; done < f.n; {
		p := pass{radix: chooseRadix(f.n / done), done: done}
		p.matrices = newBlock(done * p.radix * p.radix)
		for i := range p.matrices.re {
			frequency, term := i/(p.radix*p.radix)+done*(i/p.radix%p.radix), i%p.radix
			p.matrices.setRoot(i, frequency*term, done*p.radix)
		}
		f.passes, done = append(f.passes, p), done*p.radix
	}
	return f
}

// chooseRadix returns the divisor of n that best splits it into even passes.
func chooseRadix(n int) int {
	ideal := math.Pow(float64(n), 1/math.Ceil(math.Log(float64(n))/math.Log(largestRadix)))
	best := n
	for radix := 2; radix <= 16; radix++ {
		if n%radix == 0 && math.Abs(float64(radix)-ideal) < math.Abs(float64(best)-ideal) {
			best = radix
		}
	}
	return best
}

// apply transforms x. It returns the result, which is in x or in spare, and the other one.
func (f *fft) apply(x, spare block) (result, other block) {
	for _, p := range f.passes {
		r := p.radix
		width := f.n / (p.done * r) * lanes
		spare.clear()
		for k := range p.done {
			m, in, out := p.matrices.slice(k*r*r, (k+1)*r*r), x.slice(k*r*width, len(x.re)), spare.slice(k*width, len(x.re))
			multiply(out, m, in, func(sign float64, matrix, from, to []float64) {
				dense.Gemm(r, width, r, sign, matrix, r, from, width, to, p.done*width)
			})
		}
		x, spare = spare, x
	}
	return x, spare
}

// lineFFT transforms one sequence whose length is a multiple of lanes. Seen as a
// block, the sequence is transformed down the columns, twiddled, and transformed
// along the rows.
type lineFFT struct {
	columns                 *fft
	twiddles, rows, scratch block
}

func newLineFFT(n int) *lineFFT {
	f := &lineFFT{newFFT(n / lanes), newBlock(n), newBlock(lanes * lanes), newBlock(n)}
	for i := range n {
		f.twiddles.setRoot(i, i/lanes*(i%lanes), n)
	}
	for i := range lanes * lanes {
		f.rows.setRoot(i, i/lanes*(i%lanes), lanes)
	}
	return f
}

// apply transforms x in place.
func (f *lineFFT) apply(x block) {
	m := f.columns.n
	y, z := f.columns.apply(x, f.scratch)
	simd.OpMul.Apply(z.re, y.re, f.twiddles.re, nil)
	simd.OpNegMulAdd.Apply(z.re, y.im, f.twiddles.im, z.re)
	simd.OpMul.Apply(z.im, y.re, f.twiddles.im, nil)
	simd.OpMulAdd.Apply(z.im, y.im, f.twiddles.re, z.im)
	y.clear()
	multiply(y, f.rows, z, func(sign float64, matrix, from, to []float64) {
		dense.Gemm(m, lanes, lanes, sign, from, lanes, matrix, lanes, to, lanes)
	})
	if &y.re[0] == &x.re[0] { // the transpose cannot be made in place
		copy(z.re, y.re)
		copy(z.im, y.im)
		y = z
	}
	for k := range lanes {
		re, im := x.re[k*m:][:m], x.im[k*m:][:m]
		for i := range re {
			re[i], im[i] = y.re[i*lanes+k], y.im[i*lanes+k]
		}
	}
}

// multiply adds the complex product of matrix and in to out, given how to add a real one.
func multiply(out, matrix, in block, add func(sign float64, matrix, from, to []float64)) {
	add(1, matrix.re, in.re, out.re)
	add(-1, matrix.im, in.im, out.re)
	add(1, matrix.im, in.re, out.im)
	add(1, matrix.re, in.im, out.im)
}
