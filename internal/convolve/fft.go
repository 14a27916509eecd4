package convolve

import (
	"math"

	"gonum.org/v1/gonum/dsp/fourier"

	"github.com/fempde/fempde/internal/dense"
)

// lanes is the number of sequences that are transformed side by side.
const lanes = 16

// block holds complex sequences side by side: term i of sequence k is at i·lanes + k.
type block struct{ re, im []float64 }

func newBlock(n int) block { return block{make([]float64, n), make([]float64, n)} }

// swapped exchanges the parts, which turns a transform into its inverse.
func (b block) swapped() block { return block{b.im, b.re} }

func (b block) slice(lo, hi int) block { return block{b.re[lo:hi], b.im[lo:hi]} }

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
	single *fourier.CmplxFFT
}

// pass merges radix transforms of length done into one.
type pass struct {
	radix, done int
	// matrices holds a radix×radix matrix for each of the done frequencies.
	matrices block
}

// largestRadix keeps the butterflies' work near that of moving their data.
const largestRadix = 12

func newFFT(n int) *fft { return &fft{n: n, single: fourier.NewCmplxFFT(n)} }

// prepare makes the passes, if that has not been done.
func (f *fft) prepare() {
	if f.passes != nil {
		return
	}
	for done := 1; done < f.n; {
		p := pass{radix: chooseRadix(f.n / done), done: done}
		p.matrices = newBlock(done * p.radix * p.radix)
		for i := range p.matrices.re {
			frequency, term := i/(p.radix*p.radix)+done*(i/p.radix%p.radix), i%p.radix
			turns := float64(frequency*term%(done*p.radix)) / float64(done*p.radix)
			p.matrices.im[i], p.matrices.re[i] = math.Sincos(-2 * math.Pi * turns)
		}
		f.passes, done = append(f.passes, p), done*p.radix
	}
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
			add := func(sign float64, matrix, from, to []float64) {
				dense.Gemm(r, width, r, sign, matrix, r, from, width, to, p.done*width)
			}
			add(1, m.re, in.re, out.re)
			add(-1, m.im, in.im, out.re)
			add(1, m.im, in.re, out.im)
			add(1, m.re, in.im, out.im)
		}
		x, spare = spare, x
	}
	return x, spare
}

// applyOne transforms a single sequence in place.
func (f *fft) applyOne(x block) {
	line := make([]complex128, f.n)
	for i := range line {
		line[i] = complex(x.re[i], x.im[i])
	}
	for i, c := range f.single.Coefficients(line, line) {
		x.re[i], x.im[i] = real(c), imag(c)
	}
}
