package flow

import (
	"cmp"
	"context"
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"

	"github.com/fempde/fempde/internal/audit"
	"github.com/fempde/fempde/internal/par"
	"github.com/fempde/fempde/internal/region"
	"github.com/fempde/fempde/internal/simd"
	"github.com/fempde/fempde/mesh"
	"github.com/fempde/fempde/pde"
	"github.com/fempde/fempde/pde/evolve"
	"github.com/fempde/fempde/pde/internal/estimate"
	"github.com/fempde/fempde/pde/internal/paths"
)

// A flow with a smooth velocity can pile its mass into an edge that is
// steeper than any even grid resolves. So it is first tried on cells that move with it.

// carried is one run along the paths.
type carried struct {
	clouds []*paths.Cloud
	frames []pde.Frame
	// start holds the numbers at the start, and march the run's end.
	start pde.Quantities
	march *paths.March
}

// carry returns the solution along the paths, or nil if the flow does not suit them or, on the line,
// they miss the tolerance. Runs of ever higher accuracy are compared.
func (s *solver) carry(ctx context.Context) (*solution, error) {
	const finest = 1e-12
	if s.Velocity == nil || s.Mesh.Fixed() || s.Time.Step > 0 || s.start.texture != smooth || s.madeFar {
		return nil, nil
	}
	survey, err := s.ground.Survey(ctx, s.startDensity())
	if err != nil {
		return nil, nil
	}
	// Accuracy is cheap on the line.
	standard, gain := paths.Standard{Accuracy: min(s.Target(), 1e-4) / 3, Pointwise: s.Probes.Len() > 0}, 30.0
	if s.Domain.Dim == 2 {
		standard.Accuracy, gain = 2*min(s.Target(), 1e-2), 4
	}
	var last *carried
	var report *pde.Report
	for ; standard.Accuracy > finest; standard.Accuracy /= gain {
		run, err := s.carryTo(ctx, survey, standard, last)
		if err != nil && report != nil && pde.OutOfTime(ctx) {
			return s.solutionOf(last.clouds, report), report.Judge(s.Target(), pde.TimeLimit)
		} else if err != nil && report != nil && s.Domain.Dim == 2 && ctx.Err() == nil {
			return s.solutionOf(last.clouds, report), report.Judge(s.Target(), "the paths would need too many cells or steps: ask for a looser tolerance")
		} else if err != nil {
			break
		}
		if last == nil {
			s.bulk = run.march.Range
			for _, q := range run.frames[len(run.frames)-1].Quantities[firstObservable:][:len(s.Observables)] {
				s.scales = append(s.scales, q.Scale)
			}
			if !s.auditPaths(ctx, run.march, &standard) {
				break
			}
		} else if report = run.compared(last, s.Target(), s.unresolved); report.Judge(s.Target(), "") == nil {
			return s.solutionOf(run.clouds, report), nil
		}
		last = run
	}
	return nil, nil
}

// solutionOf returns the solution whose frames are some clouds.
func (s *solver) solutionOf(clouds []*paths.Cloud, report *pde.Report) *solution {
	if s.Domain.Dim == 1 {
		return s.resample(clouds, report)
	}
	report.Discretisation = "cells of degree 7 that move with the velocity"
	solution := &solution{flow: s.Flow, report: report, frames: newTraced(clouds), logStart: math.NaN()}
	s.annotate(solution)
	return solution
}

// pathDepth returns minus the logarithm of the share of the start's mass that paths leave out.
func pathDepth(dim int, accuracy float64) float64 {
	return [2]float64{22, 5}[dim-1] - math.Log(accuracy)
}

// carryTo runs to one standard, after the last run if there is one.
func (s *solver) carryTo(ctx context.Context, survey *region.Survey, standard paths.Standard, last *carried) (*carried, error) {
	// Each run cuts off less of the tails, so their difference shows that error too.
	depth := max(pathDepth(s.Domain.Dim, standard.Accuracy*s.start.faintness), s.madeDepth+math.Log(s.Target()/standard.Accuracy))
	covered, err := survey.Cover(survey.Level(depth))
	if err != nil {
		return nil, err
	}
	cloud := paths.NewCloud(paths.Start{Dim: s.Domain.Dim, Log: s.LogInitial, Time: s.Time.Start, Top: survey.Top, Boxes: paths.BoxesOf(covered.Mesh, covered.Box())}, standard)
	if cloud == nil || s.Check != nil && s.Check(cloud.X, s.Time.Start) != nil {
		return nil, paths.ErrUnsuited
	}
	m := &paths.March{Cloud: cloud, Time: s.Time.Start, Velocity: s.Velocity(), Potential: s.Potential, Gradient: s.Gradient,
		Standard: standard, End: s.frames[len(s.frames)-1], MaxStep: s.maxStep(), Tentative: last == nil}
	if last != nil {
		// Steps that the frames dictate would be the same in both runs, and so would their error.
		m.MaxStep = 0.6 * last.march.LongestStep
	}
	run := &carried{march: m}
	for f, t := range append([]float64{s.Time.Start}, s.frames...) {
		s.Tell("following the paths", float64(f)/float64(len(s.frames)))
		if err := m.Advance(ctx, t); err != nil {
			return nil, err
		}
		qs, err := s.readCloud(ctx, m)
		if err != nil {
			return nil, err
		}
		if f == 0 {
			run.start = qs
		} else {
			run.clouds, run.frames = append(run.clouds, m.Cloud), append(run.frames, pde.Frame{Time: t, Quantities: qs})
		}
	}
	return run, nil
}

// auditPaths reports whether, where the paths have been, no function has a feature that the cells or the
// steps could pass over. In the plane it has the standard keep the cells short enough for those.
func (s *solver) auditPaths(ctx context.Context, m *paths.March, standard *paths.Standard) bool {
	axes := s.axesAbout(m.Range, nil, 0)
	all, err := s.auditSpace(ctx, axes)
	if err != nil || len(s.timeline.Pulses)+len(s.timeline.Breaks) > 0 {
		return false
	}
	lattice := newLattice(axes, s.ground.Contains)
	if len(axes) == 2 {
		all = slices.DeleteFunc(all, func(sizes *audit.Sizes) bool { return !sizes.Any() })
		standard.Longest = func(box mesh.Box) [2]float64 {
			longest := [2]float64{math.Inf(1), math.Inf(1)}
			for _, sizes := range all {
				own := longestOf(sizes)(box)
				longest = [2]float64{min(longest[0], own[0]), min(longest[1], own[1])}
			}
			return longest
		}
		return !slices.ContainsFunc(s.coefficients(), func(f pde.Func) bool { return lattice.jumps(f, m.Time) })
	}
	var pieces []audit.Piece
	for _, sizes := range all {
		pieces = append(pieces, sizes.Along(0)...)
	}
	for _, windows := range s.windows {
		pieces = append(pieces, windows...)
	}
	return !slices.ContainsFunc(pieces, func(p audit.Piece) bool { return p.Size < m.Reach/40 }) &&
		!slices.ContainsFunc(s.coefficients(), func(f pde.Func) bool { return lattice.texture(f, m.Time) != smooth })
}

// readCloud returns a frame's numbers.
func (s *solver) readCloud(ctx context.Context, m *paths.March) (pde.Quantities, error) {
	t, x := m.Time, m.X
	qs := pde.Quantities{{Name: "mass", Value: floats.SumCompensated(m.Mass), Role: pde.Diagnostic}, {Name: "min_density", Role: pde.Diagnostic}}
	for _, o := range s.Observables {
		q, values := pde.Quantity{Group: pde.Observables, Name: o.Name}, make([]float64, len(m.Mass))
		o.Func(values, x, t)
		for i, value := range values {
			q.Value, q.Scale = q.Value+m.Mass[i]*value, q.Scale+m.Mass[i]*math.Abs(value)
		}
		if !s.polynomial(o.Func, tameDegree) {
			integral, err := m.Mean(ctx, o.Func, t, m.Accuracy)
			if err != nil {
				return nil, err
			}
			q.Value, q.Error, q.Scale = integral.Value, integral.Error, integral.Size
			if len(x) == 2 { // the tails that are cut off may hold a rare event
				q.Error += math.Exp(-pathDepth(2, m.Accuracy)) * cmp.Or(floats.Norm(values, math.Inf(1)), 1)
			}
		}
		// An event this rare lies mostly in the tails that are cut off.
		if rare := 1e-13 * cmp.Or(floats.Norm(values, math.Inf(1)), 1); len(x) == 1 && q.Scale < rare && q.Scale < 1e-13 {
			q.Error, q.Role = min(rare, 1e-13), pde.Estimated
		}
		qs = append(qs, q)
	}
	if s.Potential != nil {
		energies, err := s.cloudEnergies(ctx, m)
		if qs = append(qs, energies...); err != nil {
			return nil, err
		}
	}
	if qs = append(qs, s.discrepancy(x, m.Mass, t)...); s.Probes.Len() > 0 {
		for i, density := range m.Density(s.Probes) {
			qs = append(qs, pde.Quantity{Group: pde.Probes, Name: "density", Index: []int{i}, Value: density, Error: [2]float64{5, 0.3}[len(x)-1] * m.Accuracy * m.Peak(), Scale: m.Peak()})
		}
	}
	return qs, nil
}

// cloudEnergies returns a frame's free energy and kl, with their rates. The free energy falls at the rate E[div v − v·∇V].
func (s *solver) cloudEnergies(ctx context.Context, m *paths.March) (qs pde.Quantities, err error) {
	t, x := m.Time, m.X
	mean := func(f pde.Func) float64 {
		values := make([]float64, len(m.Mass))
		f(values, x, t)
		return floats.Dot(m.Mass, values)
	}
	speed, divergence := m.Rates()
	free, dissipation, gradient := floats.Dot(m.Mass, m.Log)+mean(s.Potential), floats.Dot(m.Mass, divergence), pde.NewPoints(len(x), x.Len())
	s.Gradient(gradient, x, t)
	for k, slope := range gradient {
		dissipation -= floats.Dot(m.Mass, floats.MulTo(slope, slope, speed[k]))
	}
	dissipation = max(0, dissipation)
	qs = append(qs, pde.Quantity{Name: "free_energy", Value: free}, pde.Quantity{Name: "dissipation", Value: dissipation})
	if known := s.targetAt(t); known != nil {
		target, err := s.integrated(ctx, known, t)
		if err != nil {
			return nil, err
		}
		ratios := make([]float64, len(m.Mass))
		s.logTarget(ratios, x, t)
		floats.Sub(ratios, m.Log)
		floats.AddConst(-target.logMass, ratios)
		simd.Exp(ratios, ratios)
		excess, klError := target.renormalised(floats.Dot(m.Mass, ratios), math.Exp(-pathDepth(len(x), m.Accuracy)))
		kl := max(0, free+target.logMass+excess)
		qs = append(qs, pde.Quantity{Name: "kl", Value: kl, Error: klError})
		// Below the error of kl, its rate would be a ratio of errors.
		if rate := (dissipation - mean(s.potentialRate) + target.meanRate) / kl; kl > klError {
			qs = append(qs, pde.Quantity{Name: "decay_rate", Value: rate, Scale: math.Abs(rate), Role: pde.Estimated})
		}
	}
	return qs, nil
}

// integrated returns a normalised copy of a target, which all runs share. A grid normalises the target for itself.
func (s *solver) integrated(ctx context.Context, known *target, t float64) (*target, error) {
	if known.normalised == nil {
		own := *known
		if err := s.integrate(ctx, &own, t); err != nil {
			return nil, err
		}
		known.normalised = &own
	}
	return known.normalised, nil
}

// compared returns the report of a run, with its differences from a less accurate one as
// errors. One number can agree by chance, so each also has a part of the run's own accuracy.
func (c *carried) compared(coarse *carried, tolerance, unresolved float64) *pde.Report {
	report := &pde.Report{HasErrors: true, Unknowns: len(c.march.Mass)}
	for _, frame := range c.frames {
		report.Frames = append(report.Frames, pde.Frame{Time: frame.Time, Quantities: slices.Clone(frame.Quantities)})
	}
	evolve.ScaleByRun(report.Frames, c.start, runScaled)
	// A run that is g times as accurate as the other is taken to keep 4/g of its error.
	const safety, ownShare = 4, 0.3
	changes := estimate.Changes(report.Frames, coarse.frames)
	for i := range changes {
		changes[i].Difference *= min(1, safety*c.march.Accuracy/coarse.march.Accuracy)
	}
	estimate.Add(changes, tolerance, ownShare*c.march.Accuracy+unresolved)
	if len(c.march.X) == 2 {
		par.For(len(c.clouds), 1, func(_, f, _ int) {
			frame := &report.Frames[f]
			frame.Quantities = append(frame.Quantities, pde.Quantity{Name: "field_error", Value: c.clouds[f].Distance(coarse.clouds[f]), Role: pde.Diagnostic})
		})
	}
	for _, frame := range report.Frames {
		boundDecayRate(frame)
	}
	evolve.ForgiveRest(report.Frames, runScaled, tolerance)
	return report
}
