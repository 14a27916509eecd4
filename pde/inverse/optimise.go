package inverse

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"math/rand/v2"

	"gonum.org/v1/gonum/floats"

	"github.com/fempde/fempde/internal/par"
	"github.com/fempde/fempde/pde"
)

// step is a change of a path.
type step struct {
	move []float64
	// size is the largest standard deviation of the change in a log-density.
	size float64
	// damped is true if the radius cut it short.
	damped bool
	// solve applies about the inverse of the matrix that gave the step.
	solve func(load []float64) []float64
}

// optimum is where the optimiser stopped.
type optimum struct {
	*iterate
	// left is the last step, and slack bounds the relative change
	// that going on would make in any number.
	left  []float64
	slack float64
	// stall says why it stopped, if it had not converged.
	stall string
	// model is the latest curvature.
	model curvature
}

// Below these shares of their natural sizes, the roots of the misfit and of the
// action count as zero.
const quietResidual, quietMotion = 1e-9, 1e-8

func (it *iterate) misfitScale() float64 {
	return max(it.misfit, quietResidual*quietResidual*it.signal)
}

func (it *iterate) actionScale() float64 {
	// The tolerance of a path that stands still must stay above its round-off.
	still := it.scheme.width * min(1e-4, max(quietMotion, 1e-10/it.scheme.Target()))
	return max(it.action, still*still/it.scheme.span())
}

// motion returns the decrease of the objective that stands for a change of the
// velocities by their own size.
func (it *iterate) motion() float64 {
	return cmp.Or(it.scheme.Lambda*it.actionScale(), it.objective+it.misfitScale())
}

// change returns how much a step would change the densities, the misfit, the
// action and the velocities, each relative to its size.
func (it *iterate) change(s *step) float64 {
	return max(s.size, math.Sqrt(math.Abs(floats.Dot(it.gradient, s.move))/it.motion()),
		math.Abs(floats.Dot(it.ofMisfit, s.move))/it.misfitScale(), math.Abs(floats.Dot(it.ofAction, s.move))/it.actionScale())
}

// accepts reports whether a trial is better, or so near that noise decides.
func (it *iterate) accepts(trial *iterate, s *step) bool {
	// Objectives on two meshes differ by more than a short step changes them.
	if trial.scheme != it.scheme && s.size < 0.05 {
		return true
	}
	promised := -floats.Dot(it.gradient, s.move)
	noise := 1e-7*it.objective + 1e-14*math.Sqrt(it.misfit*it.signal) + 1e-28*it.signal
	return it.objective-trial.objective > 0.02*promised || !s.damped && promised < noise && trial.objective < it.objective+noise
}

// bent returns a step's move, corrected so that the expectations change by what
// their linear model says. Where the data are stiff and leave some directions free,
// the objective is a narrow, curved valley, which a straight step soon leaves. The
// corrections need no potential, and so cost little.
func (it *iterate) bent(s *step) []float64 {
	const mostRounds, leastSize = 5, 1e-3
	if it.curvature == nil || s.size < leastSize {
		return s.move
	}
	best, move, record := s.move, s.move, math.Inf(1)
	straight, promised := path{it.family, it.line, s.move}, -floats.Dot(it.gradient, s.move)
	for range mostRounds {
		trial, load := it.plus(1, move), path{it.family, it.line, make([]float64, len(move))}
		straying := par.Sum(len(it.fitted), 1, func(k, _ int) (sum float64) {
			t := it.scheme.Data[k].Time
			fitted := it.scheme.sensors.view(trial.frame(t)).fitted
			for j, row := range it.curvature.jacobian(k) {
				stray := fitted[j] - it.fitted[k][j] - floats.Dot(row, straight.frame(t))
				floats.AddScaled(load.frame(t), -it.scheme.weight(k, j)*stray, row)
				sum += it.scheme.weight(k, j) * stray * stray / 2
			}
			return sum
		})
		if !(straying < record/2) || it.curvature.measure(floats.SubTo(trial.values, move, s.move)) > s.size {
			break
		}
		if best, record = move, straying; straying < 0.01*promised {
			break
		}
		move = floats.AddTo(trial.values, move, s.solve(load.values))
	}
	return best
}

// polish takes the last, tiny step, and updates the objective's terms from their
// gradients. Its size still counts as the error, with a wide margin now.
func (o *optimum) polish() {
	o.path = o.plus(1, o.left)
	o.objective = max(0, o.objective+floats.Dot(o.gradient, o.left)/2)
	o.misfit = max(0, o.misfit+floats.Dot(o.ofMisfit, o.left))
	o.action = max(0, o.action+floats.Dot(o.ofAction, o.left))
}

// optimise minimises from x by a trust region, until what is left is below the
// level's accuracy.
func (s *scheme) optimise(ctx context.Context, x path) (*optimum, error) {
	it, err := s.follow(ctx, x, true)
	if err != nil {
		return nil, err
	}
	const patience = 5
	o := &optimum{iterate: it, model: it.curvature, left: make([]float64, len(x.values)), slack: 1}
	radius, previous, best, idle := 1.0, math.Inf(1), math.Inf(1), 0
	for range s.mostSteps() {
		if o.hides() {
			return o, nil
		}
		// What conjugate gradients leave undone counts as error, with a margin.
		undone := 0.0
		if iterative, ok := o.model.(*operator); ok && !s.searching {
			undone = s.accuracy / 2
			iterative.negligible = undone * undone / 4 * o.motion()
		}
		next, err := o.model.step(ctx, o.gradient, radius)
		if err != nil {
			o.stall, o.slack = err.Error(), 1
			return o, ctx.Err()
		}
		// If each step is a share of the last, all that follow sum to a multiple of this one.
		change := o.change(next)
		share := min(change/previous, 0.95)
		if o.left, o.slack = next.move, max(undone, 1.5*change/(1-share)); next.damped {
			o.slack = max(o.slack, 1)
		}
		if idle++; change < 0.7*best || change > 1e-3 {
			best, idle = change, 0
		}
		if idle >= patience && o.slack > s.Target() {
			o.stall = "its steps no longer shrink, because of round-off"
		}
		if o.slack <= s.accuracy && !s.searching {
			o.polish()
		}
		if o.slack <= s.accuracy || idle >= patience {
			return o, nil
		}

		// Near the end the curvature hardly changes, and the last one serves.
		trial, err := o.scheme.follow(ctx, o.plus(1, o.bent(next)), next.size > 3e-3 || share > 0.1)
		switch {
		case ctx.Err() != nil || isFeatureError(err):
			return nil, cmp.Or(ctx.Err(), err)
		case err == nil && o.accepts(trial, next):
			if o.objective-trial.objective > -0.35*floats.Dot(o.gradient, next.move) {
				radius = max(radius, 2*next.size)
			}
			if o.iterate, previous = trial, change; trial.curvature != nil {
				o.model = trial.curvature
			}
			if next.damped {
				previous = math.Inf(1)
			}
		case next.size < 1e-7:
			o.stall = "no step lowers the objective"
			if err != nil {
				o.stall += fmt.Sprintf(", because %v", err)
			}
			return o, nil
		default:
			radius = next.size / 3
		}
	}
	o.stall = fmt.Sprintf("it was still moving after %d steps", s.mostSteps())
	return o, nil
}

func isFeatureError(err error) bool {
	refusal, ok := errors.AsType[*pde.InputError](err)
	return ok && refusal.Key == "inverse.features"
}

func (s *scheme) mostSteps() int {
	if s.searching {
		return []int{600, 200}[s.mesh.Dim-1]
	}
	return []int{100, 40}[s.mesh.Dim-1]
}

// noise returns n numbers with no pattern, the same for each seed.
func noise(n int, seed uint64) []float64 {
	random, x := rand.New(rand.NewPCG(seed, 1)), make([]float64, n)
	for i := range x {
		x[i] = random.NormFloat64()
	}
	return x
}
