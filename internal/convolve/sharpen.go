package convolve

import (
	"math"

	"gonum.org/v1/gonum/floats"
)

// Sharpen divides the Bessel kernel's transform by that of a Gaussian of the given width.
// It magnifies the shortest waves, so it suits only values that a wider Gaussian smooths.
func (g *Grid) Sharpen(width float64) {
	var gains [2][]float64
	for k, n := range g.fourier.padded {
		for i := range n {
			wave := 2 * math.Pi * float64(min(i, n-i)) / float64(n) * width / g.spacing[k]
			gains[k] = append(gains[k], math.Exp(wave*wave/2))
		}
	}
	for i, gain := range gains[0] {
		row := g.symbol[i*len(gains[1]):][:len(gains[1])]
		floats.Mul(row, gains[1])
		floats.Scale(gain, row)
	}
}
