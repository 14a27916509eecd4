package svgd

import (
	"math"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"

	"github.com/fempde/fempde/internal/region"
	"github.com/fempde/fempde/pde"
	"github.com/fempde/fempde/pde/internal/flow"
)

const minorantKey = equation + ".minorant"

// checkMinorant refuses a minorant that is not quadratic or exceeds the
// potential at the points x or, on the whole space, far beyond them.
func (p *Problem) checkMinorant(x pde.Points, t float64) error {
	if err := flow.Defined(minorantKey, p.Minorant, x, t); err != nil {
		return err
	}
	for _, stretch := range []float64{1, 3, 30} {
		if stretch > 1 && p.Domain.Shape != nil {
			break
		}
		points, local := stretched(x, stretch)
		potential, minorant := make([]float64, x.Len()), make([]float64, x.Len())
		p.Potential(potential, points, t)
		p.Minorant(minorant, points, t)
		if !isQuadratic(local, minorant) {
			return pde.Refuse(minorantKey, "it is not quadratic: give a polynomial of degree 2 that lies below the potential")
		}
		worst, most := -1, 0.0
		for i, v := range minorant {
			if excess := v - potential[i]; excess > max(most, 1e-10*(1+math.Abs(v))) && !math.IsInf(excess, 0) {
				worst, most = i, excess
			}
		}
		if worst >= 0 {
			return pde.Refuse(minorantKey, "the minorant exceeds the potential by %.3g at %s: lower it", most, region.Format(points.At(worst)))
		}
	}
	return nil
}

// stretched returns the points moved from their centre by a factor, and their
// coordinates in a frame where they run from −1 to 1.
func stretched(x pde.Points, factor float64) (points, local pde.Points) {
	points, local = pde.NewPoints(len(x), x.Len()), pde.NewPoints(len(x), x.Len())
	for k := range x {
		lo, hi := floats.Min(x[k]), floats.Max(x[k])
		for i, v := range x[k] {
			points[k][i], local[k][i] = v+(factor-1)*(v-(lo+hi)/2), (2*v-lo-hi)/(hi-lo)
		}
	}
	return points, local
}

// isQuadratic reports whether a polynomial of degree 2 takes the values at x.
func isQuadratic(x pde.Points, values []float64) bool {
	terms := 3 * len(x)
	if len(values) <= terms {
		return true
	}
	design := mat.NewDense(len(values), terms, nil)
	for i := range values {
		u, v := x[0][i], x[len(x)-1][i]
		design.SetRow(i, []float64{1, u, u * u, v, u * v, v * v}[:terms])
	}
	var coefficients, fit mat.VecDense
	if coefficients.SolveVec(design, mat.NewVecDense(len(values), values)) != nil {
		return true // the points lie on a conic, and decide nothing
	}
	fit.MulVec(design, &coefficients)
	inf := math.Inf(1)
	return floats.Distance(fit.RawVector().Data, values, inf) <= 1e-9*floats.Norm(values, inf)
}
