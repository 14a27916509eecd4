package flow

import (
	"context"
	"math"

	"github.com/fempde/fempde/fem"
	"github.com/fempde/fempde/internal/par"
	"github.com/fempde/fempde/internal/region"
	"github.com/fempde/fempde/internal/simd"
	"github.com/fempde/fempde/mesh"
	"github.com/fempde/fempde/pde"
	"github.com/fempde/fempde/pde/internal/estimate"
)

// target is exp(−V/T) at one time, where that is integrable.
type target struct {
	// survey and box are set on the whole space.
	survey *region.Survey
	box    mesh.Box
	// If the meshes hold the target, each normalises it for itself, so that its
	// own equilibrium has kl = 0. Otherwise it is apart, and integrated once.
	apart bool
	// logMass is ln ∫exp(−V/T), with its error, and meanRate the target's mean of
	// ∂ₜV/T. They are set if it is apart.
	logMass, logError, meanRate float64
	// normalised, once the paths have asked for it, is a copy that is apart.
	normalised *target
}

// renormalised returns what to add to logMass, and the error that is left, for a quadrature that finds some share of
// the target. One that misses no more than it has cut off the density takes its own sum, so that kl is 0 at its equilibrium.
func (t *target) renormalised(share, cut float64) (excess, err float64) {
	if excess = math.Log(share); t.survey != nil && len(t.survey.Modes) == 1 && math.Abs(excess) < cut+t.logError {
		return excess, estimate.RoundOff / 10 * max(1, math.Abs(t.logMass))
	}
	return 0, t.logError
}

// surveyAll looks at the start and at each frame's target.
func (s *solver) surveyAll(ctx context.Context) error {
	times := append([]float64{s.Time.Start}, s.frames...)
	if s.Autonomous {
		times = times[:1]
	}
	found := make([]*target, len(times))
	err := par.Each(1+len(times), func(i int) error {
		if i == 0 {
			return s.survey(ctx)
		}
		found[i-1] = s.surveyTarget(ctx, times[i-1])
		return ctx.Err()
	})
	s.bulk, s.targets, s.tail = s.start.bulk(), map[float64]*target{}, s.tail*s.start.faintness
	for i, t := range found {
		if t != nil && t.survey != nil && s.Autonomous {
			s.basins = t.survey.Modes
		}
		if t != nil && s.Exits == nil {
			s.targets[times[i]] = t
		}
	}
	return err
}

func (s *solver) surveyTarget(ctx context.Context, t float64) *target {
	if s.Potential == nil || s.Energy != nil || s.Drift != nil || s.Reaction != nil || s.MeanField != nil && !s.MeanField.Targeted {
		return nil
	}
	if s.Domain.Bounded() {
		return &target{}
	}
	survey, err := s.ground.Survey(ctx, s.targetDensity(t))
	if err != nil {
		return nil
	}
	return &target{survey: survey}
}

func (s *solver) targetDensity(t float64) region.Density {
	return region.Density{Log: s.Potential.Scaled(-1 / s.Temperature), Time: t}
}

// boxTargets gives the targets on the whole space their boxes. It drops one that no mesh can hold.
func (s *solver) boxTargets() {
	for t, target := range s.targets {
		if target.survey == nil {
			continue
		}
		if cover, err := target.survey.Cover(target.survey.Level(-math.Log(s.tail / s.start.faintness))); err == nil {
			target.box = cover.Box()
		} else {
			delete(s.targets, t)
		}
	}
}

func (s *solver) targetAt(t float64) *target {
	if s.infiniteKL && t == s.Time.Start {
		return nil
	}
	if s.Autonomous {
		t = s.Time.Start
	}
	return s.targets[t]
}

func (f *Flow) logTarget(out []float64, x pde.Points, t float64) {
	f.Potential(out, x, t)
	simd.OpDiv.Apply(out, out, []float64{-f.Temperature}, nil)
}

// kinksAt returns the kinks that a potential which is not smooth gives the density.
func (f *Flow) kinksAt(t float64) kinks {
	if !f.kinked {
		return nil
	}
	return func(x pde.Points) []float64 {
		values := make([]float64, x.Len())
		evaluate(values, f.logTarget, x, t)
		return values
	}
}

// potentialRate is ∂ₜV/T, as the next instant sees it, or the last one at the end of the run.
func (s *solver) potentialRate(out []float64, x pde.Points, t float64) {
	clear(out)
	step := 1e-5 * (s.Time.End - s.Time.Start)
	if s.Autonomous || step == 0 {
		return
	}
	if t+2*step > s.Time.End {
		step = -step
	}
	if s.PotentialRate != nil {
		s.PotentialRate(out, x, math.Nextafter(t, math.Copysign(math.Inf(1), step)))
		simd.OpDiv.Apply(out, out, []float64{s.Temperature}, nil)
		return
	}
	// Differences come first, so that a potential that stands still gives no noise.
	now, later := make([]float64, len(out)), make([]float64, len(out))
	s.logTarget(now, x, t)
	for k, weight := range []float64{-2, 0.5} {
		s.logTarget(later, x, t+float64(k+1)*step)
		simd.OpSub.Apply(later, later, now, nil)
		simd.OpMulAdd.Apply(out, later, []float64{weight / step}, out)
	}
}

// integrate normalises a target that the meshes do not hold.
func (s *solver) integrate(ctx context.Context, target *target, t float64) error {
	if target.survey == nil {
		var err error
		if target.survey, err = s.ground.Survey(ctx, s.targetDensity(t)); err != nil {
			return err
		}
	}
	top := target.survey.Top
	cover, err := target.survey.CoverBent(target.survey.Level(-math.Log(s.tail / 100)))
	if err != nil {
		return err
	}
	weight := func(out, x [][]float64) {
		s.logTarget(out[0], x, t)
		for i, h := range out[0] {
			out[0][i] = math.Exp(h - top)
		}
	}
	masses, err := fem.Integrate(ctx, cover.Mesh, 1, s.tail, weight)
	if err != nil {
		return err
	}
	mass := masses[0]
	target.apart, target.logMass, target.logError = true, top+math.Log(mass.Value), mass.Error/mass.Value+s.tail/10
	if s.Autonomous {
		return nil
	}
	// The rate has the noise of a difference, which no bisection lowers.
	rates, err := fem.Integrate(ctx, cover.Mesh, 1, max(s.tail, 1e-7), func(out, x [][]float64) {
		weight(out, x)
		rate := make([]float64, len(out[0]))
		s.potentialRate(rate, x, t)
		simd.OpMulZero.Apply(out[0], out[0], rate, nil)
	})
	if err != nil {
		return err
	}
	target.meanRate = rates[0].Value / mass.Value
	return nil
}
