package coulomb

import (
	"math"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"
)

// model returns the dual function to second order in the multipliers of the given terms.
func (o *dual) model(terms []int) (*model, error) {
	s := o.d.base()
	curvature := mat.NewDense(len(s.terms), len(s.terms), nil)
	for _, j := range terms {
		total, err := screen(o.d, s.slope[j])
		if err != nil {
			return nil, err
		}
		response, err := o.d.respond(total)
		if err != nil {
			return nil, err
		}
		for _, i := range terms {
			curvature.Set(i, j, -floats.Dot(s.slope[i], response))
		}
	}
	return s.newModel(terms, s.alpha, o.residual(), o.scales(), curvature), nil
}

// newtonStep returns the step of the free multipliers, at most ten times their size.
func (o *dual) newtonStep(free []int) ([]float64, error) {
	m, err := o.model(free)
	if err != nil {
		return nil, err
	}
	best, reach := m.maximise(m.gradient, 0), 10*max(1, floats.Norm(m.floor, math.Inf(1)))
	if floats.Norm(best, math.Inf(1)) > reach && len(free) > 1 {
		// Levenberg and Marquardt's shift gives a direction where the statistics can move only together.
		best = m.maximise(m.gradient, m.violation()/reach/10)
	}
	step := m.changes(best, o.d.base().alpha)
	floats.Scale(min(1, reach/floats.Norm(best, math.Inf(1))), step)
	return step, nil
}
