package convolve

import (
	"math"

	"gonum.org/v1/gonum/floats"
)

// SetTable makes the kernel any even one, given by its value between nodes that are
// i apart along x and j ≥ 0 along y. It is used as it is, with no factor for the area.
func (g *Grid) SetTable(at func(i, j int) float64) {
	padded := [2]int{smoothSize(2*g.size[0] - 1), 1}
	if g.size[1] > 1 {
		padded[1] = smoothSize(2*g.size[1] - 1)
	}
	px, py := padded[0], padded[1]
	samples := make([]float64, px*py)
	for j := range g.size[1] {
		for i := 1 - g.size[0]; i < g.size[0]; i++ {
			value := at(i, j)
			samples[j*px+(px+i)%px], samples[(py-j)%py*px+(px-i)%px] = value, value
		}
	}
	g.setSamples(padded, samples)
}

// setSamples makes the kernel the even one with the given values on a padded grid.
func (g *Grid) setSamples(padded [2]int, samples []float64) {
	spectrum := newBlock(len(samples))
	newTransform(padded, padded).spectrum(spectrum, samples, padded[1])
	floats.Scale(1/float64(len(samples)), spectrum.re)
	g.fourier, g.symbol, g.banded = newTransform(g.size, padded), spectrum.re, false
}

// SetProfile makes the kernel a multiple of a radial one, which is sampled at the nodes.
func (g *Grid) SetProfile(k Profile, factor float64) {
	nx, r := g.size[0], make([]float64, g.size[0]*g.size[1])
	for i := range r {
		r[i] = math.Hypot(float64(i%nx)*g.spacing[0], float64(i/nx)*g.spacing[1])
	}
	if factor *= g.spacing[0]; g.size[1] > 1 {
		factor *= g.spacing[1]
	}
	values := k.at(r...)
	g.SetTable(func(i, j int) float64 { return factor * values[j*nx+max(i, -i)] })
}
