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
			curvature.Set(i, j, s.compliance(i, j)-floats.Dot(s.slope[i], response))
		}
	}
	return s.newModel(terms, s.alpha, o.residual(), o.scales(), curvature), nil
}

// newtonStep returns the step of the free multipliers, at most ten times their size, and its length in their units.
//
// The model knows only the present support. A combination of statistics that is small there may be large
// beside it, and then a step along it opens cuts or pieces. So the step is held within a trust region by
// the shift of Levenberg and Marquardt, which takes most from such combinations.
func (o *dual) newtonStep(free []int) (step []float64, length float64, err error) {
	m, err := o.model(free)
	if err != nil {
		return nil, 0, err
	}
	best, reach := m.maximise(m.gradient, 0), 10*max(1, floats.Norm(m.floor, math.Inf(1)))
	if len(free) > 1 {
		reach = min(reach, o.trusted)
		// The step is no longer than the gradient over the shift.
		for shift := m.violation() / reach / 1e3; floats.Norm(best, math.Inf(1)) > reach && shift < m.violation()/reach; shift *= 4 {
			best = m.maximise(m.gradient, shift)
		}
	}
	step, length = m.changes(best, o.d.base().alpha), floats.Norm(best, math.Inf(1))
	floats.Scale(min(1, reach/length), step)
	return step, min(length, reach), nil
}
