package flow

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"slices"
	"time"

	"gonum.org/v1/gonum/floats"

	"github.com/fempde/fempde/internal/par"
	"github.com/fempde/fempde/pde"
	"github.com/fempde/fempde/pde/evolve"
	"github.com/fempde/fempde/pde/internal/estimate"
	"github.com/fempde/fempde/pde/internal/galerkin"
	"github.com/fempde/fempde/solvers"
)

// steady is a solve for a stationary density and its modes. Its solver's start says where to look.
type steady struct {
	*elements
	count int
	// launch is the user's start, from which exits are reached, or nil.
	launch *launch
}

// balance is one attempt at a steady state.
type balance struct {
	report   *pde.Report
	spectrum *galerkin.Spectrum
	// excess is that of the report, and cutExcess that of the errors which the end of the mesh causes.
	excess, cutExcess float64
}

func (b *balance) Excess() float64 { return b.excess }

const noGap = "the slowest modes live in the far tails, however far the region goes, so there is no spectral gap, or it is the edge of a continuum"

// solveSteady finds the steady state that the settings ask for.
func solveSteady(ctx context.Context, f Flow) (pde.Solution, error) {
	began := time.Now()
	if err := f.checkSteady(); err != nil {
		return nil, err
	}
	f.Tell("finding the stationary density", 0)
	launch, err := f.newLaunch(ctx)
	if err != nil {
		return nil, early(ctx, err)
	}
	s, best, limit, err := f.bySymmetry(ctx, launch)
	if errors.Is(err, errUnsuited) {
		s, best, limit, err = f.byDensity(ctx, launch)
	}
	switch {
	case err != nil:
		return nil, f.explainSteady(ctx, err)
	case best.cutExcess > 1 && slices.ContainsFunc(best.report.Results, func(q pde.Quantity) bool { return q.Name == "rates" && q.Error > q.Scale/10 }):
		return nil, early(ctx, &pde.ToleranceError{Limit: noGap})
	}
	solution := &solution{flow: s.Flow, report: best.report, logStart: math.NaN()}
	solution.frames = newPiecewise(&solution.flow, []*galerkin.State{best.spectrum.Density}, s.ground.Root)
	solution.flow.Steady, solution.modes = f.Steady, newModes(&solution.flow, best.spectrum)
	nameMeans(best.report.Frames)
	if s.LogInitial = f.LogInitial; s.Pace != nil {
		s.Diffusion = nil // it is made of functions that are audited
	}
	s.annotate(solution)
	best.report.Seconds.Total = time.Since(began).Seconds()
	best.report.Seconds.Solve = best.report.Seconds.Total
	return solution, best.report.Judge(f.Target(), limit)
}

func (f *Flow) checkSteady() error {
	if err := cmp.Or(f.Validate(), f.CheckExits()); err != nil {
		return err
	}
	switch {
	case !f.Autonomous || slices.ContainsFunc(f.exitSets(), moves):
		return pde.Refuse("steady", "a coefficient or an exit depends on t, so there is no steady state: take t out, or give [time]")
	case slices.ContainsFunc(f.observed(), func(g pde.Func) bool { return g.IsFormula() && moves(g) }):
		return pde.Refuse(pde.Observables, "one depends on t, which a steady state has not")
	case f.MeanField != nil && f.Exits != nil:
		return pde.Refuse("steady", "a mean field fades as its mass leaves by the exits, so it has no steady state: give [time]")
	case f.MeanField.breeds() && f.MeanField.Conserved != nil:
		return pde.Refuse("steady", "it is not found for birth_death beside conserve: give [time]")
	case f.KSD != nil:
		return pde.Refuse(f.key("ksd"), "it is zero in the steady state: remove it")
	case f.Potential != nil && f.Gradient == nil:
		return pde.Refuse(f.key("potential"), "a steady state needs its gradient: give that, or use a formula")
	}
	return nil
}

// explainSteady returns the error of a steady solve as users see it.
func (f *Flow) explainSteady(ctx context.Context, err error) error {
	stop := func(limit string) error { return &pde.ToleranceError{Limit: limit} }
	if undefined, ok := errors.AsType[*galerkin.UndefinedError](err); ok {
		return pde.Refuse(f.driver(), "%v: change the formula, or restrict the domain", undefined)
	}
	switch {
	case ctx.Err() != nil:
		return early(ctx, err)
	case pde.IsRefusal(err), errors.As(err, new(*pde.ToleranceError)):
		return err
	case errors.Is(err, galerkin.ErrRestless):
		return stop("no stationary density was found: the mass keeps spreading or moving")
	case errors.As(err, new(*galerkin.UnstableError)):
		return stop("the start leads to an unstable state, such as a symmetric one, and the least error decides how it leaves that: perturb the start")
	case errors.Is(err, galerkin.ErrPieces):
		return stop("next to nothing moves between the wells or the pieces of the domain, or to an exit; for a high barrier, give the potential if there is one")
	case errors.Is(err, solvers.ErrClustered):
		return stop(err.Error() + ", as they do where there is no spectral gap")
	}
	return stop("round-off defeats the solve for the modes (" + err.Error() + ")")
}

// newSteady prepares a solve that looks where a start lies. Its setting-up takes a run of unit length for granted.
func (f Flow) newSteady(ctx context.Context, launch *launch) (*steady, error) {
	count := f.Steady.Modes
	f.Steady, f.Model, f.Time = nil, nil, pde.Time{End: 1, Outputs: []float64{1}}
	s, err := newSolver(ctx, f)
	if err != nil {
		return nil, err
	}
	s.start.exited = make([]float64, len(s.Exits))
	return &steady{&elements{solver: s, ctx: ctx, current: s}, count, launch}, nil
}

// judge reads the spectra of one or two degrees, and estimates the errors. vacuum is the density that they do not
// follow, and cut may add to the errors of the last what the end of the mesh does.
func (s *steady) judge(spectra []*galerkin.Spectrum, vacuum float64, cut func(*pde.Report, view)) (*balance, error) {
	tolerance, reported := s.Target(), len(spectra)-1
	if s.Mesh.Degree == s.degrees()[0] {
		reported = 0
	}
	if len(spectra[reported].Values) < s.count {
		return nil, pde.Refuse("steady.modes", "the mesh has only %d modes: use a finer one", len(spectra[reported].Values))
	}
	// The density has unit mass, and is its own target.
	own := *s.solver
	own.Exits, own.targets, own.ReportsEnergy = nil, nil, false
	reader, views := &elements{solver: &own, ctx: s.ctx, poles: s.poles}, make([]view, len(spectra))
	par.For(len(spectra), 1, func(_, k, _ int) {
		views[k] = view{State: spectra[k].Density, Samples: spectra[k].Density.SampleBy(spectra[k].Order)}
	})
	numbers, err := reader.read(views, vacuum)
	if err != nil {
		return nil, err
	}
	reports := make([]*pde.Report, len(spectra))
	for k, spectrum := range spectra {
		frame := pde.Frame{Quantities: slices.DeleteFunc(numbers[k], func(q pde.Quantity) bool { return q.Path() == "dissipation" })}
		if weight := spectrum.Density.Weight; s.ReportsEnergy {
			frame.Quantities = append(frame.Quantities, pde.Quantity{Name: "free_energy", Value: -weight.Shift - math.Log(floats.Sum(views[k].W))})
		}
		reports[k] = &pde.Report{HasErrors: len(spectra) > 1, Unknowns: spectra[len(spectra)-1].Density.U.Space.Len(), Frames: []pde.Frame{frame},
			Results: estimate.Rates(spectrum.Values, spectra[len(spectra)-1].Errors)}
		evolve.ScaleByRun(reports[k].Frames, nil, runScaled)
		if err := s.readPassages(reports[k], newModes(&s.Flow, spectrum)); err != nil {
			return nil, err
		}
	}
	b := &balance{report: reports[reported], spectrum: spectra[reported]}
	b.report.Discretisation = fmt.Sprintf("continuous elements of degree %d on a fixed mesh", s.degrees()[0])
	if !b.report.HasErrors {
		return b, nil
	}
	b.report.Discretisation = fmt.Sprintf("continuous elements of degree %d, checked by degree %d", s.degrees()[reported], s.degrees()[1-reported])
	cut(b.report, views[reported])
	_, b.cutExcess = b.report.Worst(tolerance)
	reader.compareFields(views, &b.report.Frames[0].Quantities)
	// At a corner the error falls so slowly that it may be more than the difference.
	b.differ(reports[1-reported], float64(s.Domain.Dim), float64(s.Domain.Dim), tolerance, s.unresolved)
	return b, nil
}

// differ adds to each error a multiple of the number's distance from that of another report, one for the results and one for the frame, and a relative error that all share.
func (b *balance) differ(other *pde.Report, ofResults, ofFrame, tolerance, shared float64) {
	with := func(r *pde.Report) []pde.Frame { return []pde.Frame{{Quantities: r.Results}, r.Frames[0]} }
	for k, change := range estimate.Changes(with(b.report), with(other)) {
		if k < len(b.report.Results) {
			change.Error += ofResults * change.Difference
		} else {
			change.Error += ofFrame * change.Difference
		}
		if change.Name != "frequencies" || change.Value != 0 {
			change.Error += (shared + estimate.RoundOff) * change.Scale
		}
		if change.Name == "free_energy" {
			change.Scale = max(change.Scale, 1)
		}
	}
	_, b.excess = b.report.Worst(tolerance)
}
