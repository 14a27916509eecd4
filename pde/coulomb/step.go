package coulomb

import (
	"math"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"
)

// model is the dual function to second order, in units of the statistics' scales: a step s
// gains gradient·s − ½ sᵀ(curvature)s. It may not pass floor, on the side opposite to signs.
type model struct {
	curvature              *mat.Dense
	gradient, floor, signs []float64
}

// newtonStep returns the step of the free multipliers, at most ten times their size.
func (o *dual) newtonStep(free []int) ([]float64, error) {
	s, r, scales := o.d.base(), o.residual(), o.scales()
	m, reach := model{curvature: mat.NewDense(len(free), len(free), nil)}, 10.0
	for b, j := range free {
		total, err := screen(o.d, s.slope[j])
		if err != nil {
			return nil, err
		}
		response, err := o.d.respond(total)
		if err != nil {
			return nil, err
		}
		for a, i := range free {
			m.curvature.Set(a, b, (s.compliance(i, j)-floats.Dot(s.slope[i], response))/scales[i]/scales[j])
		}
		m.gradient, m.floor, m.signs = append(m.gradient, r[j]/scales[j]), append(m.floor, -s.alpha[j]*scales[j]), append(m.signs, s.terms[j].sign())
		reach = max(reach, 10*math.Abs(m.floor[b]))
	}
	// A shift gives a direction where the statistics cannot move, or only together.
	best := m.maximise(1e-12)
	if floats.Norm(best, math.Inf(1)) > reach && len(free) > 1 {
		best = m.maximise(floats.Norm(m.gradient, math.Inf(1)) / reach / 10)
	}
	step := make([]float64, len(r))
	for a, i := range free {
		if step[i] = best[a] / scales[i]; best[a] == m.floor[a] {
			step[i] = -s.alpha[i]
		}
	}
	floats.Scale(min(1, reach/floats.Norm(best, math.Inf(1))), step)
	return step, nil
}

// maximise returns the best step, with shift added to the curvature's diagonal, by the
// active-set method of Lawson and Hanson.
func (m model) maximise(shift float64) []float64 {
	n := len(m.gradient)
	step, held := make([]float64, n), make([]bool, n)
	for range 4*n + 4 {
		goal := m.maximiseHolding(held, shift)
		share, blocker := 1.0, -1
		for a := range goal {
			if room := (m.floor[a] - step[a]) / (goal[a] - step[a]); !held[a] && m.signs[a]*(goal[a]-m.floor[a]) < 0 && room < share {
				share, blocker = room, a
			}
		}
		floats.AddScaled(step, share, floats.SubTo(goal, goal, step))
		if blocker >= 0 {
			step[blocker], held[blocker] = m.floor[blocker], true
			continue
		}
		strongest, released := 0.0, -1
		for a := range step {
			if pull := m.signs[a] * (m.gradient[a] - floats.Dot(m.curvature.RawRowView(a), step) - shift*step[a]); held[a] && pull > strongest {
				strongest, released = pull, a
			}
		}
		if released < 0 {
			break
		}
		held[released] = false
	}
	return step
}

// maximiseHolding returns the best step that is at the floor where held, whatever its signs elsewhere.
func (m model) maximiseHolding(held []bool, shift float64) []float64 {
	equations, load := mat.DenseCopyOf(m.curvature), mat.NewVecDense(len(held), nil)
	for a := range held {
		equations.Set(a, a, max(0, equations.At(a, a))*(1+1e-10)+shift)
		if load.SetVec(a, m.gradient[a]); held[a] {
			clear(equations.RawRowView(a))
			equations.Set(a, a, 1)
			load.SetVec(a, m.floor[a])
		}
	}
	_ = load.SolveVec(equations, load) // a poor condition is expected, and harmless
	step := load.RawVector().Data
	for a := range held {
		if held[a] {
			step[a] = m.floor[a]
		}
	}
	return step
}
