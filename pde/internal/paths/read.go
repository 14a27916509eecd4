package paths

import (
	"context"
	"math"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/stat"

	"github.com/fempde/fempde/fem"
	"github.com/fempde/fempde/internal/convolve"
	"github.com/fempde/fempde/pde"
)

// Density returns the density at x, which is zero outside the cells.
func (c *Cloud) Density(x pde.Points) []float64 {
	if len(c.X) == 1 {
		return c.densityOnLine(x[0])
	}
	return NewTracer(c).Read(x, nil)
}

// Distance returns about the L¹ distance from another cloud's density, from a few thousand of c's points.
func (c *Cloud) Distance(other *Cloud) (distance float64) {
	const points = 2000
	x, stride, total := make(pde.Points, len(c.X)), 1+2*(len(c.Mass)/points/2), 0.0
	for i := 0; i < len(c.Mass); i += stride {
		for k := range x {
			x[k] = append(x[k], c.X[k][i])
		}
	}
	for j, density := range other.Density(x) {
		// Both have unit mass, so it is twice what the other lacks.
		mass := c.Mass[j*stride]
		if total += mass; mass > 0 {
			distance += 2 * mass * max(0, 1-density/math.Exp(c.Log[j*stride]))
		}
	}
	return distance / total
}

// Mean returns the expectation of f, by adaptive quadrature.
func (c *Cloud) Mean(ctx context.Context, f pde.Func, t, tolerance float64) (fem.Integral, error) {
	lay := c.onSquares
	if len(c.X) == 1 {
		lay = c.onIntervals
	}
	labels, carry := lay()
	carried := func(u [][]float64) (x pde.Points, weights []float64) {
		x, weights = pde.NewPoints(len(u), len(u[0])), make([]float64, len(u[0]))
		carry(x, weights, u)
		return x, weights
	}
	seams := pde.SwitchesAt(t, f)
	for k, seam := range seams {
		seams[k] = func(out []float64, u [][]float64) {
			x, _ := carried(u)
			seam(out, x)
		}
	}
	integrals, err := fem.Integrate(ctx, labels, 1, tolerance, func(out, u [][]float64) {
		x, weights := carried(u)
		f(out[0], x, t)
		floats.Mul(out[0], weights)
	}, seams...)
	if err != nil {
		return fem.Integral{}, err
	}
	return integrals[0], nil
}

// Median returns the median distance between two independent draws, or NaN. In the plane it works in scratch.
func (c *Cloud) Median(scratch *convolve.Scattered, accuracy float64) float64 {
	if len(c.X) == 1 {
		c.median = c.medianOnLine()
		return c.median
	}
	if !(c.median > 0) {
		c.median = c.Spread()
	}
	c.median = scratch.Median(c.X, c.Mass, c.median, accuracy)
	return c.median
}

// Spread returns the root mean square distance from the mean.
func (c *Cloud) Spread() (spread float64) {
	for _, coordinate := range c.X {
		spread = math.Hypot(spread, stat.PopStdDev(coordinate, c.Mass))
	}
	return spread
}
