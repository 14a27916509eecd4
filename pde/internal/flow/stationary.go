package flow

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"

	"gonum.org/v1/gonum/mat"

	"github.com/fempde/fempde/internal/region"
	"github.com/fempde/fempde/pde"
	"github.com/fempde/fempde/pde/internal/galerkin"
)

// byDensity solves for a steady state of which no formula is known.
func (f Flow) byDensity(ctx context.Context, launch *launch) (s *steady, best *balance, limit string, err error) {
	// Each attempt follows the tails this many times deeper than the last.
	const deeper, mostRounds = 100, 5
	if f.MeanField == nil {
		places, err := f.restPoints(ctx, 0.2)
		if err != nil {
			return nil, nil, "", err
		}
		places = slices.DeleteFunc(places, func(m region.Mode) bool { return len(f.growthAt(m.At)) == 1 })
		if f.LogInitial, err = f.seed(places, launch); err != nil {
			return nil, nil, "", err
		}
		f.Point = nil
	}
	if s, err = f.newSteady(ctx, launch); err == nil {
		err = s.auditKernel(ctx)
	}
	if err != nil {
		return nil, nil, "", err
	}
	tolerance, leastVacuum := f.Target(), [2]float64{1e-24, 1e-15}[f.Domain.Dim-1]
	p := precision{accuracy: 0.4 * math.Pow(tolerance, 0.7), vacuum: 1e-2 * tolerance}
	if f.MeanField != nil {
		p.vacuum /= deeper // Newton's method stalls on what the vacuum absorbs
	}
	var stationary *galerkin.Stationary
	// The same mesh shows the error of its cells, and the attempt before that of its end.
	attempt := func(before *balance) (*balance, error) {
		if stationary == nil {
			if stationary, err = s.approach(p, 0); err != nil {
				return nil, err
			}
		}
		spectra, err := stationary.Solve(s.count, p.accuracy, p.vacuum, tolerance)
		if unstable, ok := errors.AsType[*galerkin.UnstableError](err); ok && before == nil {
			// The start may only have lingered there. In this time what it has of the mode shows, but no error does.
			const efolds = 7
			if stationary, err = s.approach(p, stationary.Time+efolds/unstable.Growth); err == nil {
				spectra, err = stationary.Solve(s.count, p.accuracy, p.vacuum, tolerance)
			}
		}
		if err != nil {
			return nil, err
		}
		b, err := s.judge(spectra, p.vacuum, func(*pde.Report, view) {})
		if err == nil && before != nil {
			own := b.excess
			// At the edge of a continuum a rate's error falls only as a power of the depth.
			b.differ(before.report, math.Log(1/p.vacuum)/math.Log(deeper), 1, tolerance, 0)
			b.cutExcess = max(b.cutExcess, b.excess-own)
		}
		return b, err
	}
	// tried is attempt, but goes on where the domain is too small, or the mesh falls apart at a barrier.
	tried := func(before *balance) (*balance, error) {
		for {
			b, err := attempt(before)
			switch {
			case errors.As(err, new(*galerkin.OpenError)) && s.reach < 1e5:
				if err := s.widen(); err != nil {
					return nil, err
				}
			case errors.As(err, new(*galerkin.OpenError)):
				return nil, &pde.ToleranceError{Limit: "the mass or a mode spreads without end, so there is no stationary density, or no spectral gap"}
			case errors.Is(err, galerkin.ErrPieces) && p.vacuum > 1e-13 && !f.Mesh.Fixed():
				p.vacuum /= deeper * deeper
			default:
				return b, err
			}
			stationary = nil
		}
	}
	if err := s.widen(); err != nil {
		return nil, nil, "", err
	}
	if best, err = tried(nil); err != nil || f.Mesh.Fixed() {
		return s, best, "", err
	}
	p.accuracy *= min(1, max(0.1, 0.2/best.excess))
	best.excess = math.Inf(1)
	first := best
	best, limit, err = pde.Converge(ctx, best, func(last *balance) (*balance, error) {
		if p.round++; p.round > 1 {
			p.accuracy *= min(0.5, max(0.05, 0.4/max(last.excess-last.cutExcess, 0.8)))
		}
		if p.vacuum /= deeper; p.round > mostRounds || p.vacuum < leastVacuum/deeper {
			return nil, &pde.ToleranceError{Limit: "it is made too far out in the tails, or over too high a barrier: ask for a looser tolerance"}
		}
		return tried(last)
	})
	if best == first && err == nil {
		return nil, nil, "", &pde.ToleranceError{Limit: limit}
	}
	if err == nil && best.cutExcess > 1 && slices.ContainsFunc(best.report.Results, func(q pde.Quantity) bool { return q.Name == "rates" && q.Error > q.Scale/100 }) {
		return nil, nil, "", &pde.ToleranceError{Limit: noGap}
	}
	return s, best, limit, err
}

// approach evolves the start, for at least some time, until it has about settled.
func (s *steady) approach(p precision, least float64) (*galerkin.Stationary, error) {
	// A linear equation needs only its first mesh, whose tails would be noise at the depth of a fine tolerance.
	// A mean field must not be led to another state by an error.
	distance, loose := 0.1, precision{accuracy: 3e-3, vacuum: p.vacuum * max(1, 1e-3/s.Target()), inTime: 1e-3}
	if s.MeanField != nil {
		distance, loose = 0.01, precision{accuracy: 1e-4, vacuum: loose.vacuum / 10, inTime: 1e-5}
	}
	problem, err := s.problem(loose)
	if err != nil {
		return nil, err
	}
	problem.Tell, problem.Settled = func(float64) {}, nil
	width := s.start.modes[0].Width
	stationary, err := galerkin.Approach(s.ctx, problem, distance, max(least, width*width/max(s.diffusivity[1], 1e-300)))
	if stop, ok := errors.AsType[*pde.ToleranceError](err); ok && s.ctx.Err() == nil {
		stop.Limit = "no stationary density was found: " + stop.Limit
	}
	return stationary, err
}

// seed returns the logarithm of a start that has mass wherever a linear flow may keep it, and where passages are wanted.
func (f *Flow) seed(places []region.Mode, launch *launch) (pde.Func, error) {
	const most = 24
	if f.Domain.Bounded() {
		return f.constant(0), nil
	}
	if f.Exits != nil {
		for _, x := range []pde.Points{f.Probes, launch.points()} {
			for i := 0; i < x.Len(); i += 1 + x.Len()/most {
				places = append(places, f.spreadAt([2]float64{x[0][i], x[len(x)-1][i] * float64(len(x)-1)}))
			}
		}
	}
	if len(places) == 0 {
		box, at := f.Domain.Box(), [2]float64{}
		for k := range f.Domain.Dim {
			at[k] = min(max(0, box.Min[k]), box.Max[k])
		}
		if f.Exits != nil {
			if free, _, found := Indefinite(&f.Settings, []pde.Func{f.anyExit().Plus(f.constant(-0.5))}); found {
				copy(at[:], free)
			}
		}
		places = append(places, f.spreadAt(at))
	}
	var bumps []string
	for _, place := range places {
		square := "0"
		for k, name := range axisNames[:f.Domain.Dim] {
			if box := f.Domain.Box(); math.IsInf(box.Max[k]-box.Min[k], 0) {
				square += fmt.Sprintf(" + ((%s - (%v))/%v)^2", name, place.At[k], place.Width)
			}
		}
		bumps = append(bumps, "exp(-("+square+")/2)")
	}
	return pde.Formula("log("+strings.Join(bumps, " + ")+")", axisNames[:f.Domain.Dim]...)
}

// restPoints returns the places outside the exits where the drift is least, and about a speed or less, as the audit finds them.
func (f *Flow) restPoints(ctx context.Context, speed float64) (places []region.Mode, err error) {
	const most = 64
	ground, err := region.NewGround(f.Domain)
	if err != nil {
		return nil, err
	}
	drift := f.Drift
	if drift == nil {
		drift = f.Gradient.Components(f.Domain.Dim)
	}
	// The tails of a Cauchy law make it integrable, however the drift ends.
	log := pde.MustFormula([]string{"-log(1 + x^2)", "-2*log(1 + x^2 + y^2)"}[f.Domain.Dim-1], axisNames[:f.Domain.Dim]...)
	for _, b := range drift {
		if !b.IsFormula() {
			return nil, nil
		}
		log = log.Plus(b.Times(b).Scaled(-40 / (speed * speed)))
	}
	survey, err := ground.Survey(ctx, region.Density{Log: log})
	if err != nil {
		return nil, ctx.Err()
	}
	for _, mode := range survey.Modes[:min(most, len(survey.Modes))] {
		if f.Exits == nil || !(valueAt(f.anyExit(), pde.PointsOf(mode.At[:f.Domain.Dim]), 0) > 0) {
			places = append(places, f.spreadAt(mode.At))
		}
	}
	return places, nil
}

// growthAt returns the rate at which the drift leads away from a place, in each direction in which it does.
func (f *Flow) growthAt(p [2]float64) (rates []float64) {
	jacobian := f.jacobianAt(p)
	mean := jacobian.Trace() / 2
	apart := math.Sqrt(max(0, mean*mean-mat.Det(jacobian)))
	return slices.DeleteFunc([]float64{mean + apart, mean - apart}, func(rate float64) bool { return !(rate > 1e-9*apart) })
}

func (f *Flow) jacobianAt(p [2]float64) *mat.Dense {
	jacobian := mat.NewDense(2, 2, nil)
	for k := range f.Domain.Dim {
		ahead, behind, step := p, p, 1e-6*max(1, math.Abs(p[k]))
		ahead[k], behind[k] = p[k]+step, p[k]-step
		var change mat.VecDense
		change.SubVec(f.localAt(ahead, 0, 0).drift, f.localAt(behind, 0, 0).drift)
		change.ScaleVec(0.5/step, &change)
		jacobian.SetCol(k, change.RawVector().Data)
	}
	return jacobian
}

// spreadAt returns a place with about the width at which diffusion there balances the drift's change, or 1 if there is none.
func (f *Flow) spreadAt(p [2]float64) region.Mode {
	width := math.Sqrt(extremes(f.localAt(p, 0, 0).diffusion, f.Domain.Dim)[1] / f.jacobianAt(p).Norm(2))
	if !(width > 1e-8 && width < 1e3*max(1, math.Hypot(p[0], p[1]))) {
		width = 0
	}
	return region.Mode{At: p, Width: cmp.Or(width, 1)}
}
