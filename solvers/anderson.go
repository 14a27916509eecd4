package solvers

import (
	"math"

	"gonum.org/v1/gonum/floats"
)

// Anderson accelerates a fixed-point iteration x ← g(x), by stepping to the affine combination
// of the images whose residuals cancel best. On a linear map that is GMRES (Walker and Ni,
// SIAM J. Numer. Anal. 49, 2011). The zero value is ready for use.
type Anderson struct {
	// Once iterate k+1 is known, entry k of these becomes a difference, with the
	// residuals orthogonal to each other.
	residuals, images [][]float64
	squares           []float64
}

// Len returns the number of iterates that are remembered.
func (a *Anderson) Len() int { return len(a.squares) }

// Reset forgets the iterates. It keeps their memory, so the next must have the same length.
func (a *Anderson) Reset() { a.squares = a.squares[:0] }

// Next returns the arrays of a new iterate x, of length n. The caller sets image to g(x), and
// residual to g(x) − x, weighted as it is to be measured.
func (a *Anderson) Next(n int) (residual, image []float64) {
	k := len(a.squares)
	if a.squares = append(a.squares, 0); k == len(a.images) {
		a.residuals, a.images = append(a.residuals, make([]float64, n)), append(a.images, make([]float64, n))
	}
	return a.residuals[k], a.images[k]
}

// Mix sets x to the iterate that follows. It is called once after each [Anderson.Next].
func (a *Anderson) Mix(x []float64) {
	// A direction that is nearly dependent, or a large share of one, would only magnify round-off.
	const dependent, largest = 1e-8, 1e3
	k := len(a.squares) - 1
	if copy(x, a.images[k]); k == 0 {
		return
	}
	df, dg := a.residuals[k-1], a.images[k-1]
	floats.Sub(df, a.residuals[k])
	floats.Sub(dg, a.images[k])
	whole := floats.Dot(df, df)
	for j := range k - 1 {
		c := floats.Dot(df, a.residuals[j]) / a.squares[j]
		floats.AddScaled(df, -c, a.residuals[j])
		floats.AddScaled(dg, -c, a.images[j])
	}
	if a.squares[k-1] = floats.Dot(df, df); !(a.squares[k-1] > dependent*whole) {
		a.squares[k-1] = math.Inf(1)
	}
	for j := range k {
		if c := floats.Dot(a.residuals[k], a.residuals[j]) / a.squares[j]; math.Abs(c) < largest {
			floats.AddScaled(x, -c, a.images[j])
		}
	}
}
