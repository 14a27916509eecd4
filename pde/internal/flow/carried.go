package flow

import (
	"cmp"
	"context"
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"

	"github.com/fempde/fempde/internal/audit"
	"github.com/fempde/fempde/internal/region"
	"github.com/fempde/fempde/mesh"
	"github.com/fempde/fempde/pde"
	"github.com/fempde/fempde/pde/evolve"
	"github.com/fempde/fempde/pde/internal/estimate"
	"github.com/fempde/fempde/pde/internal/paths"
)

// A flow on the line with a smooth velocity can pile its mass into an edge that is
// steeper than any even grid resolves. So it is first tried on cells that move with it.

// carried is one run along the paths.
type carried struct {
	clouds []*paths.Cloud
	frames []pde.Frame
	// start holds the numbers at the start, and march the run's end.
	start pde.Quantities
	march *paths.March
}

// carry returns the solution along the paths, or nil if the flow does not suit them or
// they miss the tolerance. Runs of ever higher accuracy are compared.
func (s *solver) carry(ctx context.Context) (*solution, error) {
	const gain, finest = 30, 1e-12
	if s.Velocity == nil || s.Domain.Dim != 1 || s.Mesh.Fixed() || s.Time.Step > 0 || s.start.texture != smooth || s.madeFar {
		return nil, nil
	}
	survey, err := s.ground.Survey(ctx, s.startDensity())
	if err != nil {
		return nil, nil
	}
	var last *carried
	var report *pde.Report
	for accuracy := min(s.Target(), 1e-4) / 3; accuracy > finest; accuracy /= gain {
		run, err := s.carryTo(ctx, survey, accuracy, last)
		if err != nil && report != nil && pde.OutOfTime(ctx) {
			return s.resample(last.clouds, report), report.Judge(s.Target(), pde.TimeLimit)
		}
		if err == nil && last == nil {
			s.bulk = mesh.Box{Min: [2]float64{run.march.Low}, Max: [2]float64{run.march.High}}
			for _, q := range run.frames[len(run.frames)-1].Quantities[firstObservable:][:len(s.Observables)] {
				s.scales = append(s.scales, q.Scale)
			}
		}
		if err != nil || last == nil && !s.smoothAlong(ctx, run.march) {
			break
		}
		if last != nil {
			if report = run.compared(last, s.Target(), s.unresolved); report.Judge(s.Target(), "") == nil {
				return s.resample(run.clouds, report), nil
			}
		}
		last = run
	}
	return nil, nil
}

// pathDepth returns minus the logarithm of the share of the start's mass that paths leave out.
func pathDepth(accuracy float64) float64 { return 22 - math.Log(accuracy) }

// carryTo runs at one accuracy, after the last run if there is one.
func (s *solver) carryTo(ctx context.Context, survey *region.Survey, accuracy float64, last *carried) (*carried, error) {
	// Each run cuts off less of the tails, so their difference shows that error too.
	covered, err := survey.Cover(survey.Level(pathDepth(accuracy)))
	if err != nil {
		return nil, err
	}
	cloud := paths.NewCloud(s.LogInitial, s.Time.Start, survey.Top, covered.Mesh, accuracy)
	if cloud == nil {
		return nil, paths.ErrUnsuited
	}
	m := &paths.March{Cloud: cloud, Time: s.Time.Start, Velocity: s.Velocity, Potential: s.Potential,
		Accuracy: accuracy, End: s.frames[len(s.frames)-1], MaxStep: s.maxStep(), Tentative: last == nil}
	if last != nil {
		// Steps that the frames dictate would be the same in both runs, and so would their error.
		m.MaxStep = 0.6 * last.march.Longest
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

// smoothAlong reports whether, where the paths have been, the potential is smooth, and
// no function has a feature that the cells or the steps could pass over.
func (s *solver) smoothAlong(ctx context.Context, m *paths.March) bool {
	axes := s.axesAbout(mesh.Box{Min: [2]float64{m.Low}, Max: [2]float64{m.High}}, nil, 0)
	pieces, err := s.featuresAlong(ctx, axes)
	if err != nil || len(s.timeline.Pulses)+len(s.timeline.Breaks) > 0 {
		return false
	}
	for _, windows := range s.windows {
		pieces[0] = append(pieces[0], windows...)
	}
	return !slices.ContainsFunc(pieces[0], func(p audit.Piece) bool { return p.Size < m.Reach/40 }) &&
		newLattice(axes, s.ground.Contains).texture(s.Potential, m.Time) == smooth
}

// readCloud returns a frame's numbers. The free energy falls at the rate E[v′ − vV′].
func (s *solver) readCloud(ctx context.Context, m *paths.March) (pde.Quantities, error) {
	t, x := m.Time, pde.Points{m.X}
	mean := func(f pde.Func) float64 {
		values := make([]float64, len(m.X))
		f(values, x, t)
		return floats.Dot(m.Mass, values)
	}
	qs := pde.Quantities{{Name: "mass", Value: floats.SumCompensated(m.Mass), Role: pde.Diagnostic}, {Name: "min_density", Role: pde.Diagnostic}}
	for _, o := range s.Observables {
		integral, err := m.Mean(ctx, o.Func, t, m.Accuracy)
		if err != nil {
			return nil, err
		}
		q, values := pde.Quantity{Group: pde.Observables, Name: o.Name, Value: integral.Value, Error: integral.Error, Scale: integral.Size}, make([]float64, len(m.X))
		o.Func(values, x, t)
		// An event this rare lies mostly in the tails that are cut off.
		if rare := 1e-13 * cmp.Or(floats.Norm(values, math.Inf(1)), 1); q.Scale < rare && q.Scale < 1e-13 {
			q.Error, q.Role = min(rare, 1e-13), pde.Estimated
		}
		qs = append(qs, q)
	}
	speed, slope := m.Rates()
	free := floats.Dot(m.Mass, m.Log) + mean(s.Potential)
	dissipation := max(0, floats.Dot(m.Mass, slope)-mean(func(out []float64, x pde.Points, t float64) {
		s.Gradient([][]float64{out}, x, t)
		floats.Mul(out, speed)
	}))
	qs = append(qs, pde.Quantity{Name: "free_energy", Value: free}, pde.Quantity{Name: "dissipation", Value: dissipation})
	if known := s.targetAt(t); known != nil {
		target := *known // a grid normalises the target for itself
		if err := s.integrate(ctx, &target, t); err != nil {
			return nil, err
		}
		kl := max(0, free+target.logMass)
		qs = append(qs, pde.Quantity{Name: "kl", Value: kl, Error: target.logError})
		// Below the error of kl, its rate would be a ratio of errors.
		if rate := (dissipation - mean(s.potentialRate) + target.meanRate) / kl; kl > target.logError {
			qs = append(qs, pde.Quantity{Name: "decay_rate", Value: rate, Scale: math.Abs(rate), Role: pde.Estimated})
		}
	}
	if s.Probes.Len() > 0 {
		for i, density := range m.Density(s.Probes[0]) {
			qs = append(qs, pde.Quantity{Group: pde.Probes, Name: "density", Index: []int{i}, Value: density, Error: 5 * m.Accuracy * m.Peak(), Scale: m.Peak()})
		}
	}
	return qs, nil
}

// compared returns the report of a run, with its differences from a less accurate one as
// errors. One number can agree by chance, so each also has a few times the run's own accuracy.
func (c *carried) compared(coarse *carried, tolerance, unresolved float64) *pde.Report {
	report := &pde.Report{HasErrors: true, Unknowns: len(c.march.X)}
	for _, frame := range c.frames {
		report.Frames = append(report.Frames, pde.Frame{Time: frame.Time, Quantities: slices.Clone(frame.Quantities)})
	}
	evolve.ScaleByRun(report.Frames, c.start, runScaled)
	estimate.Add(estimate.Changes(report.Frames, coarse.frames), tolerance, 3*c.march.Accuracy+unresolved)
	for _, frame := range report.Frames {
		kl, _ := frame.Find("kl")
		dissipation, _ := frame.Find("dissipation")
		if i := slices.IndexFunc(frame.Quantities, func(q pde.Quantity) bool { return q.Path() == "decay_rate" }); i >= 0 {
			rate := &frame.Quantities[i]
			rate.Error = max(rate.Error, (dissipation.Error+rate.Scale*kl.Error)/kl.Value)
		}
	}
	return report
}
