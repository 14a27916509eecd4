package transport

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/fempde/fempde/internal/audit"
	"github.com/fempde/fempde/internal/par"
	"github.com/fempde/fempde/internal/region"
	"github.com/fempde/fempde/pde"
)

// run is what the solves at all times share.
type run struct {
	Problem
	ground *region.Ground
	// rate is ξ and rateRounding the size of its terms, if the density is a formula.
	rate, rateRounding pde.Func
	// surveys holds the thorough surveys by time, and hints all their modes.
	surveys map[float64]*region.Survey
	hints   []region.Mode
	// axes are those to which an audit has had to turn, if any has.
	axes *audit.Frame
	// fixed is nil unless the problem fixes the mesh.
	fixed *fixedMesh
	// nodeUnknowns bounds each solve of the action.
	nodeUnknowns int
	// margin, set by [Solution.ForPaths], is the least depth to which a density is meshed.
	margin float64

	clock    clock
	lock     sync.Mutex
	unknowns int
}

// Solve computes the velocity in every frame and the action of the whole path. At the
// context's deadline it returns the frames that it has, and the action if it has one.
func Solve(ctx context.Context, p Problem) (*Solution, error) {
	began := time.Now()
	r, err := newRun(p)
	if err != nil {
		return nil, err
	}
	s := &Solution{run: r}
	limit, err := s.solve(ctx)
	if err = pde.Overdue(ctx, err); err != nil && (len(s.frames) == 0 || !errors.As(err, new(*pde.ToleranceError))) {
		return nil, err
	}
	_, worst := s.report.Results.Worst(p.Target())
	for _, f := range s.frames {
		s.report.Frames = append(s.report.Frames, pde.Frame{Time: f.time, Quantities: f.numbers})
	}
	s.report.Excuse(p.Target())
	for _, f := range s.frames {
		if _, excess := f.numbers.Worst(p.Target()); excess > worst {
			worst, limit = excess, f.limit
		}
	}
	s.report.Unknowns, s.report.Seconds = r.unknowns, r.clock.seconds(time.Since(began))
	if s.report.NoteUnaudited(slices.Concat(r.Directions, r.candidates(), r.observed(), []pde.Func{r.LogDensity})...); err != nil {
		return s, err
	}
	return s, s.report.Judge(p.Target(), cmp.Or(limit, "it is at the level of round-off: ask for a looser tolerance"))
}

// solve finds the frames, as far as the first that fails, and then the results. It returns
// what stopped the refinement of those, if the tolerance did not.
func (s *Solution) solve(ctx context.Context) (limit string, err error) {
	r, times := s.run, s.run.Time.Frames()
	if err := r.explore(ctx, times); err != nil {
		return "", err
	}
	s.report, s.frames = &pde.Report{Equation: "transport", HasErrors: r.fixed == nil}, make([]*frame, len(times))
	if s.report.Discretisation = "continuous elements at three degrees, on a mesh for each time"; r.fixed != nil {
		s.report.Discretisation = fmt.Sprintf("continuous elements of degree %d on a fixed mesh", r.fixed.space.Degree)
	}
	err = r.each("frames", len(times), func(k int) (err error) {
		s.frames[k], err = r.frame(ctx, times[k])
		return err
	})
	if err != nil {
		s.frames = s.frames[:slices.Index(s.frames, nil)]
		return "", err
	}
	// The action's many solves need about the room that the frames did. If one of those has met a limit, so will they: they get less.
	if r.nodeUnknowns = min(max(nodeUnknowns, 2*r.unknowns), frameUnknowns); slices.ContainsFunc(s.frames, func(f *frame) bool { return f.limit != "" }) {
		r.nodeUnknowns = nodeUnknowns / 8
	}
	if !r.FramesOnly {
		s.report.Results, limit, err = r.action(ctx, s.frames)
	}
	return limit, err
}

// seconds shares the elapsed time among the phases, if they overlapped.
func (c *clock) seconds(elapsed time.Duration) pde.Seconds {
	mesh, assemble, solve := float64(c.mesh.Load()), float64(c.assemble.Load()), float64(c.solve.Load())
	unit := 1e-9 * min(1, float64(elapsed)/(mesh+assemble+solve))
	return pde.Seconds{Total: elapsed.Seconds(), Mesh: mesh * unit, Assemble: assemble * unit, Solve: solve * unit}
}

func newRun(p Problem) (*run, error) {
	if err := p.ValidateUnsteady(); err != nil {
		return nil, err
	}
	if err := p.complete(); err != nil {
		return nil, err
	}
	if p.Domain.Dim > 2 {
		return nil, pde.Refuse("domain", "transport is solved in one or two dimensions, not %d", p.Domain.Dim)
	}
	if steps := (p.Time.End - p.Time.Start) / p.Time.Step; p.Time.Step > 0 && steps > maxSteps+1e-9 {
		return nil, pde.Refuse("time.step", "%.3g steps are past the limit of %d: use a longer step", steps, maxSteps)
	}
	if err := cmp.Or(p.CheckRepeats(key, p.LogDensity), p.CheckRepeats("transport.directions", p.Directions...), p.CheckRepeats(candidateKey, p.candidates()...)); err != nil {
		return nil, err
	}
	p.Probes = p.Domain.Wrapped(p.Probes)
	ground, err := region.NewGround(p.Domain)
	if err != nil {
		return nil, err
	}
	r := &run{Problem: p, ground: ground, surveys: map[float64]*region.Survey{}}
	r.rate = p.LogDensity.Derivative(pde.TimeAxis)
	if r.rateRounding = r.rate.Rounding(); ground.Root == nil {
		return r, nil
	}
	return r, p.CheckProbes(ground.Root)
}

// explore surveys the density thoroughly at a few times across the run, so that
// the modes found there guide the quick surveys at all others, and then makes
// the fixed mesh if there is one.
func (r *run) explore(ctx context.Context, frames []float64) error {
	began := time.Now()
	defer charge(&r.clock.mesh, &began)
	if r.Mesh.Fixed() && r.ground.Root != nil {
		// A mesh past the limit is refused before any other work.
		if err := r.fix(r.Domain.Shape); err != nil {
			return err
		}
	}
	times := []float64{frames[0], frames[len(frames)-1]}
	for _, share := range []float64{0, 0.25, 0.5, 0.75, 1} {
		times = append(times, r.Time.Start*(1-share)+r.Time.End*share)
	}
	slices.Sort(times)
	times = slices.Compact(times)
	surveys, errs := make([]*region.Survey, len(times)), make([]error, len(times))
	// Users put probes near the mass, which helps if it is zero nearly everywhere.
	probes := make([]region.Mode, min(r.Probes.Len(), 16))
	for i := range probes {
		copy(probes[i].At[:], r.Probes.At(i))
	}
	par.For(len(times), 1, func(_, k, _ int) { surveys[k], errs[k] = r.ground.Survey(ctx, r.density(times[k]), probes...) })
	for k, t := range times {
		// An end of the run that is no frame may be singular.
		if errs[k] != nil && (t > r.Time.Start && t < r.Time.End || slices.Contains(frames, t)) {
			return errs[k]
		}
		if errs[k] == nil {
			r.surveys[t], r.axes = surveys[k], cmp.Or(r.axes, surveys[k].Frame)
			r.hints = append(r.hints, surveys[k].Modes...)
		}
	}
	if r.Mesh.Fixed() && r.ground.Root == nil {
		return r.fixOnWholeSpace(ctx, slices.Clone(frames))
	}
	return nil
}

func (r *run) density(t float64) region.Density {
	return region.Density{Key: key, Log: r.LogDensity, Time: t, Others: append(r.guides(), r.rate), Tilted: true, Frame: r.axes}
}

// survey finds the mass at time t.
func (r *run) survey(ctx context.Context, t float64) (*region.Survey, error) {
	began := time.Now()
	defer charge(&r.clock.mesh, &began)
	// The search of a Go function gains from the modes of the other times.
	if r.surveys[t] != nil && (len(r.surveys) == 1 || r.LogDensity.IsFormula()) {
		return r.surveys[t], nil
	}
	return r.ground.Follow(ctx, r.density(t), r.hints...)
}

// each runs n solves, side by side unless they share a fixed mesh, and reports
// the progress. Once one has failed, those after it are skipped.
func (r *run) each(stage string, n int, solve func(i int) error) error {
	grain := 1
	if r.fixed != nil || r.givenFine() {
		grain = max(1, n)
	}
	var failure firstError
	var done atomic.Int32
	par.For(n, grain, func(_, lo, hi int) {
		for i := lo; i < hi && !failure.before(i); i++ {
			failure.note(i, solve(i))
			r.Tell(stage, float64(done.Add(1))/float64(n))
		}
	})
	return failure.err
}

// givenFine reports whether the domain's own mesh has so many triangles that one solve on it fills all cores.
func (r *run) givenFine() bool {
	const many = 10_000
	return r.ground.Dim == 2 && r.ground.Root != nil && r.ground.Root.NumCells() > many
}

func (r *run) count(unknowns int) {
	r.lock.Lock()
	defer r.lock.Unlock()
	r.unknowns = max(r.unknowns, unknowns)
}

// nodeShare is the part of the action's tolerance that the solves may take.
const nodeShare = 0.4

// node solves for the energies at time t.
func (r *run) node(ctx context.Context, t float64) (*node, error) {
	survey, err := r.survey(ctx, t)
	if err != nil {
		return nil, err
	}
	sc, n := &scene{run: r, time: t, survey: survey, rates: r.actionRates(survey, t), tolerance: nodeShare * r.Target()}, &node{}
	if r.CandidateVelocity != nil {
		sc.candidate = pde.Stack(r.CandidateVelocity...)
	}
	if r.fixed != nil {
		n.energies, err = sc.fixedEnergies(ctx)
		n.errors = make([]float64, len(n.energies))
		return n, err
	}
	in := &instant{scene: sc, features: newFeatures(r.hints), maxUnknowns: r.nodeUnknowns}
	a, limit, err := in.solve(ctx, nil)
	if err != nil {
		return nil, err
	}
	r.count(a.result().space.Len())
	for k := range sc.rates.keys {
		q := a.form(k, k)
		n.energies, n.errors = append(n.energies, q.Value), append(n.errors, q.Error)
	}
	if q := a.numbers[len(a.numbers)-1]; sc.candidate != nil {
		n.energies, n.errors = append(n.energies, q.Value), append(n.errors, q.Error)
	}
	n.means, n.rates = a.tiers[2].featureMeans()
	n.limit = limit
	for _, tier := range a.tiers[:2] {
		means, rates := tier.featureMeans()
		for k := range means {
			n.meanErrors[k] = max(n.meanErrors[k], math.Abs(means[k]-n.means[k])+1e-3*r.Target()*in.features.reach)
			n.rateErrors[k] = max(n.rateErrors[k], math.Abs(rates[k]-n.rates[k]))
		}
	}
	return n, nil
}
