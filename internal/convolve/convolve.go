// Package convolve convolves values on an even grid with a radial kernel, as if
// the grid lay in an empty line or plane. It uses Fourier transforms on a padded
// grid, so the cost is near linear in the nodes whatever the kernel's width. Scattered
// points are taken to such a grid and back by splines.
package convolve

import (
	"math"

	"github.com/fempde/fempde/internal/dense"
)

// Grid is an even grid with a kernel. Node j·nx + i is the i-th of row j; the
// line has one row. A Grid is not safe for concurrent use.
type Grid struct {
	size    [2]int
	spacing [2]float64
	fourier *transform
	// symbol is the kernel's transform, over the number of padded nodes.
	symbol []float64
	// band stands in for both if banded is set.
	band   band
	banded bool
}

// NewGrid returns the grid of size[k] nodes, spacing[k] apart, along axis k.
// It has no kernel yet.
func NewGrid(size [2]int, spacing [2]float64) *Grid { return &Grid{size: size, spacing: spacing} }

// Apply replaces a, and b unless it is nil, by its convolution with the kernel.
func (g *Grid) Apply(a, b []float64) {
	if !g.banded {
		g.fourier.filter(a, b, g.symbol)
		return
	}
	if g.band.apply(a); b != nil {
		g.band.apply(b)
	}
}

// gaussian is a term of a kernel: weight times the N(0, width²) density.
type gaussian struct{ weight, width float64 }

const (
	// gaussianReach and besselReach are the distances, in bandwidths, beyond
	// which the kernels are below round-off.
	gaussianReach = 8.5
	besselReach   = 34
	// resolved is the width, in cells, from which a Gaussian's samples have its
	// transform to round-off.
	resolved = 2
)

// SetGaussian makes the kernel the density of N(0, σ²I).
func (g *Grid) SetGaussian(sigma float64) {
	if g.banded = g.band.set(g, sigma); !g.banded {
		g.setMixture([]gaussian{{1, sigma}}, gaussianReach*sigma)
	}
}

// SetBessel makes the kernel the Green's function of 1 − σ²Δ on the whole space.
//
// Its transform is 1/(1 + σ²k²) = ∫ exp(−s − sσ²k²) ds, a mixture of Gaussians,
// which the trapezoid rule in ln s sums to round-off. The singularity at the
// origin is thus integrated exactly against the grid's trigonometric interpolant.
func (g *Grid) SetBessel(sigma float64) {
	const step = 0.33
	highest := 1.0
	for k, n := range g.size {
		if n > 1 {
			wave := sigma * math.Pi / g.spacing[k]
			highest += wave * wave
		}
	}
	var terms []gaussian
	s := float64(besselReach)
	for ; s*min(highest, math.MaxFloat64) > 1e-6; s *= math.Exp(-step) {
		terms = append(terms, gaussian{step * s * math.Exp(-s), sigma * math.Sqrt(2*s)})
	}
	// The rest are narrower than anything that the grid can see.
	terms = append(terms, gaussian{step * s / (1 - math.Exp(-step)), 0})
	g.setMixture(terms, besselReach*sigma)
}

func (g *Grid) setMixture(terms []gaussian, reach float64) {
	g.banded = false
	padded := g.size
	for k, n := range g.size {
		if n > 1 {
			padded[k] = smoothSize(n + int(max(gaussianReach*resolved, min(float64(n), reach/g.spacing[k]))) + 1)
		}
	}
	if g.fourier == nil || g.fourier.padded != padded {
		g.fourier, g.symbol = newTransform(g.size, padded), make([]float64, padded[0]*padded[1])
	}
	var factors [2][]float64
	for k, n := range padded {
		factors[k] = make([]float64, len(terms)*n)
		for i, term := range terms {
			g.axisSymbol(factors[k][i*n:][:n], k, term.width)
		}
	}
	for i := range factors[1] {
		factors[1][i] *= terms[i/padded[1]].weight
	}
	clear(g.symbol)
	dense.GemmTN(padded[0], padded[1], len(terms), 1/float64(len(g.symbol)),
		factors[0], padded[0], factors[1], padded[1], g.symbol, padded[1])
}

// axisSymbol sets dst to the transform along axis k of a Gaussian. A narrow one
// is known in closed form. A wide one is sampled, so that it does not wrap round.
func (g *Grid) axisSymbol(dst []float64, k int, width float64) {
	n, cells := len(dst), width/g.spacing[k]
	switch {
	case n == 1:
		dst[0] = 1
	case cells < resolved:
		for i := range dst {
			dst[i] = math.Exp(-cells * cells * squaredWave(float64(i)/float64(n)) / 2)
		}
	case gaussianReach*cells < float64(n-g.size[k]): // the padding holds it
		clear(dst)
		for i, z := 0, 0.0; z < gaussianReach+1 && 2*i <= n; i, z = i+1, 2*math.Pi*cells*float64(i+1)/float64(n) {
			dst[i] = math.Exp(-z * z / 2)
			dst[(n-i)%n] = dst[i]
		}
	default:
		for i := range dst {
			z := float64(min(i, n-i)) / cells
			dst[i] = math.Exp(-z*z/2) / (cells * math.Sqrt(2*math.Pi))
		}
		g.fourier.lines[k].apply(block{dst, make([]float64, n)}) // even, so it stays real
	}
}

// squaredWave returns (2π·frequency)² as differences of order 16 see it. Being
// smooth across the highest frequency, unlike the square itself, it gives a
// kernel that dies away exponentially and does not ring in a density's far tails.
func squaredWave(frequency float64) float64 {
	sine := math.Sin(math.Pi * frequency)
	term, sum := 4*sine*sine, 0.0
	for k := 1.0; k <= 8; k++ { // the series of 4·arcsin²
		sum += term
		term *= sine * sine * 2 * k * k / ((k + 1) * (2*k + 1))
	}
	return sum
}
