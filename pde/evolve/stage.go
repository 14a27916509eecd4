package evolve

import (
	"context"
	"errors"
	"math"

	"gonum.org/v1/gonum/floats"

	"github.com/fempde/fempde/pde/internal/tuning"
	"github.com/fempde/fempde/solvers"
)

const (
	// memory is the number of iterates that Anderson's method combines, after
	// which the Jacobian is renewed.
	memory = 8
	// renewals is how often that may happen in one stage.
	renewals = 5
)

var errDiverged = errors.New("the implicit stage did not converge")

// stageSolver solves y = known + shift·f(y, t) by Newton's method with the
// system's approximate Jacobian P, and makes up for the approximation by
// Anderson acceleration: on a linear system that is GMRES.
type stageSolver struct {
	system    System
	tolerance float64
	// strained is set when a stage needs many renewals: the step should not grow.
	strained bool
	// evaluations counts the calls of Rate.
	evaluations int

	residual []float64
	// weights, if set, multiplies the corrections before they are measured.
	weights, scratch []float64
	// relative says that they measure the error of a step too.
	relative bool
	mixer    solvers.Anderson
}

// solve improves the guess y in place.
func (a *stageSolver) solve(ctx context.Context, y, known []float64, t, shift float64) error {
	first := math.Inf(1)
	a.weigh(y)
	for renewal := range renewals {
		a.strained = a.strained || renewal > 2
		a.mixer.Reset()
		for k := range memory {
			size := a.correct(y, known, t, shift)
			if renewal == 0 && k == 0 {
				first = size
			}
			if !(size < 1e3*max(first, a.tolerance)) || ctx.Err() != nil {
				return errDiverged
			}
			a.mixer.Mix(y)
			if size <= a.tolerance {
				return nil
			}
		}
		if system, ok := a.system.(tuning.Strengthener); ok {
			system.Strengthen((renewal + 1) * memory)
		}
		if err := a.system.Prepare(y, t, shift); err != nil {
			return err
		}
	}
	return errDiverged
}

// correct gives Newton's correction at y to the mixer, and returns its size.
func (a *stageSolver) correct(y, known []float64, t, shift float64) float64 {
	a.evaluations++
	r, known := a.residual[:len(y)], known[:len(y)]
	if system, ok := a.system.(tuning.Massive); ok {
		system.Residual(r, y, known, t, shift)
	} else {
		a.system.Rate(r, y, t)
		for i, v := range y {
			r[i] = known[i] - v + shift*r[i]
		}
	}
	correction, image := a.mixer.Next(len(y))
	a.system.Precondition(correction, r)
	floats.AddTo(image, y, correction)
	if a.weights != nil {
		floats.Mul(correction, a.weights)
	}
	return floats.Norm(correction, 1)
}

// weigh sets the weights for a state y. They make light entries count by their relative
// errors if the system asks for that. Otherwise they make an error of more than is
// harmless count as missing the tolerance.
func (a *stageSolver) weigh(y []float64) {
	a.weights, a.relative = nil, false
	if system, ok := a.system.(tuning.Delicate); ok {
		a.weights = system.Harmless(y)
		for i, harmless := range a.weights {
			a.weights[i] = max(1, a.tolerance/harmless)
		}
	}
	if system, ok := a.system.(tuning.Relative); ok && a.weights == nil && system.Rarity() < 1 {
		rarity := system.Rarity()
		a.scratch = append(a.scratch[:0], y...)
		for i, mass := range y {
			a.scratch[i] = max(1, 1/(float64(len(y))*math.Abs(mass)+rarity))
		}
		a.weights, a.relative = a.scratch, true
	}
}
