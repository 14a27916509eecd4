package particles

import (
	"context"
	"math"

	"gonum.org/v1/gonum/floats"

	"github.com/fempde/fempde/pde"
)

// The Bogacki–Shampine pair: the weights of the slopes in each stage, of which the last
// is the step of order 3, and in that step's difference from the one of order 2.
var (
	bogackiShampine      = [][]float64{{1. / 2}, {0, 3. / 4}, {2. / 9, 1. / 3, 4. / 9}}
	bogackiShampineError = []float64{-5. / 72, 1. / 12, 1. / 9, -1. / 8}
)

// nextStep returns the step to try after one whose error was so many times that allowed.
func nextStep(h, excess float64) float64 {
	if math.IsNaN(excess) {
		return h / 5
	}
	return h * min(max(0.85/math.Cbrt(excess), 0.2), 4)
}

// integrator moves a system of SVGD particles by the Bogacki–Shampine pair.
type integrator struct {
	*stein
	// tolerance bounds each step's root mean square error, relative to the spread.
	tolerance float64
	x, next   pde.Points
	// slopes holds the stages. If known is set, the first is the velocity at x.
	slopes [4]pde.Points
	known  bool
	step   float64
	done   Work
}

func newIntegrator(s *stein, x pde.Points, tolerance float64) *integrator {
	in := &integrator{stein: s, tolerance: tolerance, x: x, next: pde.NewPoints(len(x), x.Len())}
	for k := range in.slopes {
		in.slopes[k] = pde.NewPoints(len(x), x.Len())
	}
	return in
}

func (in *integrator) work() Work {
	in.done.Bandwidth = in.bandwidth
	return in.done
}

// stage sets slope k to the velocity at x, or to NaN if x is not finite.
func (in *integrator) stage(ctx context.Context, k int, x pde.Points, t float64) error {
	if err := ctx.Err(); err != nil || !finite(x) {
		in.slopes[k][0][0] = math.NaN()
		return err
	}
	in.done.ForceEvaluations++
	return in.velocity(in.slopes[k], x, t)
}

// try sets next to the end of a step.
func (in *integrator) try(ctx context.Context, t, h float64) error {
	for stage, weights := range bogackiShampine {
		assign(in.next, in.x)
		for k, weight := range weights {
			addScaled(in.next, in.next, weight*h, in.slopes[k])
		}
		if stage+1 == len(bogackiShampine) {
			break
		}
		if err := in.stage(ctx, stage+1, in.next, t+floats.Sum(weights)*h); err != nil {
			return err
		}
	}
	return nil
}

func (in *integrator) advance(ctx context.Context, l leg) error {
	for t, taken := l.from, 0; t < l.to; taken++ {
		if taken%8 == 0 && in.adapt(in.x) || !in.known {
			if err := in.stage(ctx, 0, in.x, t); err != nil {
				return err
			}
		}
		left, err := float64(l.steps-taken), error(nil)
		if l.steps > 0 {
			err = in.try(ctx, t, (l.to-t)/left)
		} else {
			left, err = in.choose(ctx, t, l)
		}
		if err != nil {
			return err
		}
		if !finite(in.next) || taken > max(l.steps, mostSteps) {
			return diverged(t, l)
		}
		assign(in.x, in.next)
		if t += (l.to - t) / left; left == 1 {
			t = l.to
		}
		in.done.Steps++
	}
	return nil
}

// choose takes a step that meets the tolerance, and returns how many of that length were left.
func (in *integrator) choose(ctx context.Context, t float64, l leg) (left float64, err error) {
	spread := bulkSpread(in.x)
	if spread == 0 {
		spread = in.bandwidth
	}
	if in.step == 0 {
		in.step = math.Cbrt(in.tolerance) * spread / rootMeanSquare(in.slopes[0])
	}
	for in.step > 1e-13*(l.to-l.from) {
		left = max(1, math.Ceil((l.to-t)/in.step-1e-9))
		h := (l.to - t) / left
		if err := in.try(ctx, t, h); err != nil {
			return 0, err
		}
		if err := in.stage(ctx, 3, in.next, t+h); err != nil {
			return 0, err
		}
		gap, unit := in.slopes[1], bogackiShampineError[1] // this slope is spent
		for _, k := range []int{0, 2, 3} {
			addScaled(gap, gap, bogackiShampineError[k]/unit, in.slopes[k])
		}
		excess := h * unit * rootMeanSquare(gap) / (in.tolerance * spread)
		if in.step = nextStep(h, excess); excess <= 1 {
			in.slopes[0], in.slopes[3], in.known = in.slopes[3], in.slopes[0], true
			return left, nil
		}
	}
	return 0, diverged(t, l)
}
