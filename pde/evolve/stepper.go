package evolve

import (
	"context"
	"errors"
	"fmt"
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"

	"github.com/fempde/fempde/internal/simd"
	"github.com/fempde/fempde/pde"
	"github.com/fempde/fempde/pde/internal/tuning"
)

// System is an equation discretised in space: dy/dt = f(y, t). The entries of
// y are masses whose sum is constant and about one, and errors are measured in their 1-norm.
//
// Every state that a [Stepper] makes is an affine combination of corrected
// iterates y + P⁻¹r, where r is the residual of an implicit stage. So if the
// preconditioner P is exact on a linear image of the state that obeys a linear
// equation of its own, such as the total mass or a marginal, that image is
// advanced as if alone, to round-off, however loosely the stages are solved.
type System interface {
	// Rate sets dst to f(y, t). Iterates may have slightly negative entries.
	Rate(dst, y []float64, t float64)
	// Prepare readies P ≈ I − shift·∂f/∂y at (y, t). It is called before each
	// step, and again when the iteration is slow. It may keep old factors.
	Prepare(y []float64, t, shift float64) error
	// Precondition sets dst to P⁻¹r. The two do not overlap.
	Precondition(dst, r []float64)
	// Limit removes y's negative entries by moving mass, keeping the invariants.
	// It returns the mass that it moved, which counts as the step's error, or
	// +Inf if it cannot.
	Limit(y []float64) (moved float64)
}

// Order is the order of accuracy in time.
const Order = 4

const (
	// overdraft is the most mass that the limiter may move in a step of any size.
	overdraft = 1e-4
	// maxRejections is how often in a row a step may be shortened.
	maxRejections = 60
	// stint is the number of steps over which the pace of a run is judged.
	stint = 10_000
	// overhead is the fixed cost of an evaluation, in unknowns.
	overhead = 100
)

// Stepper advances a system by an implicit Runge–Kutta method of order 4. A
// step that would go far below zero, or raise the energy, gives way to backward
// Euler, which does neither.
type Stepper struct {
	// Tolerance bounds each step's estimated error. With +Inf, a step is cut
	// only if its equations cannot be solved.
	Tolerance float64
	// Residual is the accuracy to which each stage is solved.
	Residual float64
	// Timeline shortens the steps where coefficients change fast.
	Timeline
	// Budget, if positive, bounds the work, in unknowns times evaluations of the rate.
	// Past it the stepper returns [ErrBudget].
	Budget float64
	// Energy, if set, is a function of the state that no step may raise.
	Energy func(y []float64) float64
	// EulerStep, if set, makes the steps explicit, which is faster for a system
	// that is hardly stiff. It returns the longest forward Euler step from (y, t)
	// that is stable and positive. Prepare and Precondition are then never called.
	EulerStep func(y []float64, t float64) float64
	// Observe, if set, is called after every step.
	Observe func(y []float64, t float64)

	// Y is the state at time Origin + T. The stepper's methods also count time from Origin,
	// while the system, Timeline, EulerStep and Observe have the time itself.
	Y         []float64
	Origin, T float64
	// Next is the step that is tried next. If it is zero, one is guessed from the rate.
	Next float64
	// Accurate is the step that would just meet the tolerance, by the last one's estimate.
	Accurate float64

	system            System
	solver            stageSolver
	rates             [stages][]float64
	known, trial, aux []float64
	energy            float64
	rejected          int
	// from and until bound the times between the breaks about the present step.
	from, until float64
	wasCut      bool // whether the last call of Step needed several steps
}

// ErrBudget is the error of a [Stepper] that has spent its budget.
var ErrBudget = errors.New("it would take too long: the density moves very far for its width, or the equation is very stiff; shorten the run, or soften the coefficients")

// NewStepper returns a stepper at a copy of the state y and time t, with a
// tolerance of 10⁻⁶.
func NewStepper(system System, y []float64, t float64) *Stepper { return newStepper(system, y, 0, t) }

// StepperFor returns a stepper at the start of a run. One that is short beside its start
// counts time from there, so that its steps can be finer than the spacing of floats.
func StepperFor(system System, y []float64, run pde.Time) *Stepper {
	return newStepper(system, y, origin(run), run.Start-origin(run))
}

// origin returns the start of a run if all its times differ from that exactly, or else zero.
func origin(run pde.Time) float64 {
	if run.End-run.Start <= math.Abs(run.Start)/2 {
		return run.Start
	}
	return 0
}

// elapsed returns the run with its times counted from its origin.
func elapsed(run pde.Time) pde.Time {
	from, frames := origin(run), slices.Clone(run.Frames())
	floats.AddConst(-from, frames)
	return pde.Time{Start: run.Start - from, End: run.End - from, Outputs: frames, Step: run.Step}
}

func newStepper(system System, y []float64, origin, t float64) *Stepper {
	vector := func() []float64 { return make([]float64, len(y)) }
	s := &Stepper{Tolerance: 1e-6, Residual: 1e-9, Y: slices.Clone(y), Origin: origin, T: t, system: system,
		known: vector(), trial: vector(), aux: vector(), energy: math.Inf(1), from: math.Inf(-1), until: math.Inf(1)}
	s.solver.system = system
	s.rates[0] = vector()
	system.Rate(s.rates[0], s.Y, origin+t)
	return s
}

// Advance takes steps of its own choice until the time is exactly to.
func (s *Stepper) Advance(ctx context.Context, to float64) error {
	if s.Next == 0 {
		s.Next = math.Pow(s.Tolerance, 1./Order) / floats.Norm(s.rates[0], 1)
	}
	_, err := s.march(ctx, to)
	return err
}

// Step goes to the time to in one step, unless that misses the tolerance.
func (s *Stepper) Step(ctx context.Context, to float64) error {
	if !s.wasCut {
		s.Next = math.Inf(1)
	}
	steps, err := s.march(ctx, to)
	s.wasCut = steps > 1
	return err
}

// march steps to the time to, trying s.Next first.
func (s *Stepper) march(ctx context.Context, to float64) (steps int, err error) {
	if s.Energy != nil && math.IsInf(s.energy, 1) {
		s.energy = s.Energy(s.Y)
	}
	mark, pace := s.T, 0.0
	for rejections := 0; s.T < to; {
		if err := ctx.Err(); err != nil {
			return steps, err
		}
		if s.Budget > 0 && float64(len(s.Y)+overhead)*float64(s.solver.evaluations) > s.Budget {
			return steps, ErrBudget
		}
		end := s.nextTime(s.enter(to))
		h := end - s.T
		if !(h > 0) || rejections > maxRejections {
			return steps, fmt.Errorf("the time step fell to %.1g: the solution may blow up, or a formula may overflow", h)
		}
		excess := s.attempt(ctx, end)
		factor := 0.85 * math.Pow(excess, -1./Order)
		s.Accurate, factor = h*factor, min(5, max(0.2, factor))
		if s.solver.strained {
			factor = min(factor, 1)
		}
		if !(excess <= 1) {
			s.Next = h * factor
			rejections, s.rejected = rejections+1, s.rejected+1
			continue
		}
		if rejections > 0 {
			factor = min(factor, 1)
		}
		if end < to || factor < 1 || h*factor > s.Next || math.IsInf(s.Next, 1) {
			s.Next = h * factor
		}
		s.accept(end)
		if steps, rejections = steps+1, 0; steps%stint == 0 {
			// Steps that are still growing belong to a transient.
			before := pace
			if pace = (s.T - mark) / stint; pace < 2*before && to-s.T > maxSteps*pace {
				return steps, fmt.Errorf("steps of %.1g would be past the limit of %d: a coefficient may be huge, or the run far longer than it takes to settle", pace, maxSteps)
			}
			mark = s.T
		}
	}
	return steps, nil
}

// nextTime divides what is left evenly, so that no sliver remains.
func (s *Stepper) nextTime(to float64) float64 {
	h := s.longest(s.Origin+s.T, s.Next)
	count := math.Ceil((to-s.T)/h - 0.1)
	if s.EulerStep != nil {
		count = max(count, math.Ceil((to-s.T)/(eulerSteps*s.EulerStep(s.Y, s.clock(s.T)))))
	}
	if count > 1 {
		return s.T + (to-s.T)/count
	}
	return to
}

func (s *Stepper) accept(end float64) {
	s.Y, s.trial, s.T = s.trial, s.Y, end
	// The last stage's rate opens the next step. Unlike f(y), it does not
	// multiply the iteration's error by the stiffness.
	if s.EulerStep == nil {
		s.rates[0], s.rates[stages-1] = s.rates[stages-1], s.rates[0]
	}
	if s.Observe != nil {
		s.Observe(s.Y, s.Origin+s.T)
	}
}

// unsolved is the excess of a step whose equations could not be solved. It
// shortens the step to about a third.
const unsolved = 40

// attempt leaves the state at time end in s.trial, and returns its error as a
// multiple of the tolerance.
func (s *Stepper) attempt(ctx context.Context, end float64) (excess float64) {
	if s.EulerStep != nil {
		estimate := s.strongStable(end)
		if estimate <= s.Tolerance {
			estimate = max(estimate, s.system.Limit(s.trial))
		}
		if excess = estimate / s.Tolerance; excess < unsolved {
			return excess
		}
		return unsolved
	}
	s.solver.tolerance, s.solver.strained = max(s.Residual, 4e-15), false
	estimate, err := s.rungeKutta(ctx, end)
	if err != nil {
		return unsolved
	}
	if estimate > s.Tolerance {
		return estimate / s.Tolerance
	}
	moved := s.system.Limit(s.trial)
	if moved > s.Tolerance {
		return min(unsolved, moved/s.Tolerance)
	}
	// An explicit stage of a huge step can round mass away.
	_, keepsMass := s.system.(tuning.Massive)
	keepsMass = keepsMass || math.Abs(simd.Sum(s.trial)-simd.Sum(s.Y)) <= 1e-13
	if moved <= overdraft && keepsMass && s.lowersEnergy() {
		return max(estimate, moved) / s.Tolerance
	}
	copy(s.aux, s.trial)
	if s.backwardEuler(ctx, end) != nil {
		return unsolved
	}
	if excess = floats.Distance(s.aux, s.trial, 1) / s.Tolerance; excess <= 1 && s.Energy != nil {
		s.energy = s.Energy(s.trial)
	}
	return excess
}

// lowersEnergy reports whether the trial's energy is no higher than the
// state's, but for round-off, and if so records it.
func (s *Stepper) lowersEnergy() bool {
	if s.Energy == nil {
		return true
	}
	energy := s.Energy(s.trial)
	if energy > s.energy+1e-14*max(1, math.Abs(energy)) {
		return false
	}
	s.energy = energy
	return true
}
