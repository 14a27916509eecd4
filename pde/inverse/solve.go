package inverse

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/fempde/fempde/fem"
	"github.com/fempde/fempde/internal/audit"
	"github.com/fempde/fempde/internal/scalar"
	"github.com/fempde/fempde/mesh"
	"github.com/fempde/fempde/pde"
)

// run is what all the solves of a problem share.
type run struct {
	Problem
	// kernel is nil if the features see x itself.
	kernel *kernel
	// root is the coarsest mesh that is used, and width the diagonal of its box.
	root  *mesh.Mesh
	width float64
	// domain is the whole domain, as the audit sees it. features and watched hold the
	// audits of the features, and of the basis and the offset.
	domain            *audit.Space
	features, watched []watch
	// detailed is true if the audit has refined root.
	detailed bool
	clock    clock
	// coarseSize is how many coarse functions an ambient problem has been found to need.
	coarseSize int
	// lastCoarse is the latest of them, from which the next are found.
	lastCoarse struct {
		space     *fem.Space
		functions [][]float64
	}
	// searched is the preconditioner of an ambient search's last stage, which serves
	// the next on the same mesh.
	searched struct {
		mesh    *mesh.Mesh
		inverse *preconditioner
	}
}

type clock struct{ pde.Seconds }

// charge returns a function that adds the time until its call to a phase.
func (*clock) charge(phase *float64) (stop func()) {
	began := time.Now()
	return func() { *phase += time.Since(began).Seconds() }
}

const atRoundOff = "it is at the level of round-off: ask for a looser tolerance"

// Solve finds the path. The objective need not be convex, and the minimum is the
// one that lies downhill of the start. If the optimiser stalls or the tolerance is
// missed, the error is a [*pde.ToleranceError], and comes with the best path found
// unless nothing can be said of that. So it is when the context's deadline passes.
func Solve(ctx context.Context, p Problem) (*Solution, error) {
	began := time.Now()
	r, err := newRun(p)
	if err != nil {
		return nil, err
	}
	if err := r.fitRoot(ctx); err != nil {
		return nil, asLimit(ctx, err)
	}
	a, limit, err := r.solve(ctx)
	if err != nil {
		return nil, asLimit(ctx, err)
	}
	s := &Solution{velocities: a.frames, problem: &r.Problem, path: a.published, report: a.report}
	seconds := r.clock.Seconds
	seconds.Total = time.Since(began).Seconds()
	seconds.Solve = seconds.Total - seconds.Mesh - seconds.Assemble
	s.report.Seconds = seconds
	if a.fine.lost() || a.fine.stall != "" && !s.report.HasErrors {
		return s, r.stalled(a.fine)
	}
	return s, s.report.Judge(r.Target(), cmp.Or(limit, atRoundOff))
}

func newRun(p Problem) (*run, error) {
	if err := p.Complete(); err != nil {
		return nil, err
	}
	if s := p.isotropic(); s > 0 {
		p.Blur, p.Channel = s, nil
	}
	root, err := p.Domain.Shape.Triangulate(math.Inf(1))
	if err != nil {
		return nil, pde.ShapeError(err)
	}
	if _, count := root.Components(); count > 1 {
		return nil, pde.Refuse("domain", "it has %d separate components, and no velocity carries mass between them: join them, or solve in each", count)
	}
	box := root.Bounds()
	r := &run{Problem: p, width: math.Hypot(box.Max[0]-box.Min[0], box.Max[1]-box.Min[1])}
	if err := p.CheckProbes(root); err != nil {
		return nil, err
	}
	if r.domain, err = audit.NewSpace(p.Domain); err != nil {
		return nil, err
	}
	seen := r.domain
	if r.kernel, err = p.newKernel(seen.Box, blurReach(r.levels(p.Target())[1].accuracy)); err != nil {
		return nil, err
	} else if r.kernel != nil {
		seen = audit.Within(root.Dim, r.kernel.seen)
	}
	for _, f := range p.Features {
		r.features = append(r.features, watch{f: f.Value, space: seen})
	}
	fine := r.levels(p.Target())[1]
	line := r.firstTimeline(fine.time)
	if err := r.checkSize(line); err != nil {
		return nil, pde.Refuse("inverse.data", "%v: use fewer times, a longer time.step or a small basis", err)
	}
	if p.Mesh.Fixed() {
		settings := p.Settings
		settings.Mesh.Degree = fine.space
		tooLarge := pde.Refuse("mesh", "without a basis it is past the limit of %d unknowns in space and time: use a coarser one", maxSpaceTime)
		if p.ambient() && settings.LeastUnknowns(p.Domain.Shape)*float64(len(p.Data)) > maxSpaceTime {
			return nil, tooLarge
		}
		if r.root, err = settings.FixedMesh(p.Domain.Shape); err != nil || !p.ambient() {
			return r, err
		}
		if _, err := r.newSpace(r.root, fine.space, line); err != nil {
			return nil, tooLarge
		}
		return r, nil
	}
	if p.ambient() {
		r.root, err = r.even(8, 7)
		return r, err
	}
	r.root, err = r.even(6, 3)
	return r, err
}

// fitRoot audits the basis and the offset, and refines a root that is the solver's own
// until nothing of them, or of the density at which the search starts, can hide in it.
func (r *run) fitRoot(ctx context.Context) error {
	if r.ambient() {
		return nil
	}
	m, err := r.even(6, 3)
	if err == nil {
		err = r.auditTerms(ctx, m)
	}
	if err != nil || r.Mesh.Fixed() {
		return err
	}
	if m, err = r.fitTerms(ctx, r.root); err != nil {
		return err
	}
	if r.detailed = m != r.root; m.Dim == 1 {
		if m, err = r.gradeToSingularities(m); err != nil {
			return err
		}
	}
	r.root, err = r.fitPeaks(ctx, m, r.density(r.Start, r.Time.Start))
	return err
}

// fixedDegree is the degree on a fixed mesh when none is given.
const fixedDegree = 3

// levels returns the coarse and the fine level, for errors of about target. The
// degrees step by two where they can, or a solution of one parity might look converged.
func (r *run) levels(target float64) [2]level {
	space, time := [2]int{6, 8}, [2]int{6, 8}
	switch plane := r.Domain.Dim == 2; {
	case r.ambient() && plane:
		space, time = [2]int{3, 4}, [2]int{2, 4}
	case r.ambient():
		space, time = [2]int{4, 6}, [2]int{4, 6}
	case plane && r.Target() > 3e-6:
		space, time = [2]int{4, 6}, [2]int{5, 7}
	}
	switch p := r.Mesh.Degree; {
	case r.Mesh.Fixed():
		p = cmp.Or(p, fixedDegree)
		space = [2]int{p, p}
	case p > 3:
		space = [2]int{p - 2, p}
	case p > 0:
		space = [2]int{p, p + 2}
	}
	if r.Time.Step > 0 {
		time = [2]int{1, 1}
	}
	var levels [2]level
	for i := range levels {
		levels[i] = level{space: space[i], time: time[i], extra: i,
			accuracy: max(min(0.02*r.Target(), 0.1*target), 1e-13), flatness: 3 * r.Target()}
	}
	if r.ambient() && r.Domain.Dim == 2 {
		// Here a step is dear, and the coarse level only starts and checks the fine one.
		levels[0].accuracy, levels[1].accuracy = 15*levels[0].accuracy, 5*levels[1].accuracy
	}
	return levels
}

// Limits on a discretisation. An ambient unknown takes about 5 kB, and its nodes in
// time make a dense eigenproblem. A reduced problem keeps a few sets of blocks.
const (
	maxSpaceTime    = 400_000
	maxAmbientNodes = 1500
	maxBlockEntries = 40_000_000
	maxElements     = 20_000
)

// checkSize returns an error if a timeline is past the limits.
func (r *run) checkSize(line timeline) error {
	width := (line.degree + 1) * len(r.Basis)
	most := (maxAmbientNodes - 1) / line.degree
	if !r.ambient() {
		most = min(maxElements, maxBlockEntries/(width*width))
	}
	if line.elements() > most {
		return fmt.Errorf("%d intervals of time are past the limit, which for this basis and degree is %d", line.elements(), most)
	}
	return nil
}

func (r *run) newSpace(m *mesh.Mesh, degree int, line timeline) (*ambient, error) {
	f, err := newAmbient(m, degree, r.Mu, r.Gamma)
	if err != nil || f.size()*line.nodes() <= maxSpaceTime {
		return f, err
	}
	return nil, &pde.ToleranceError{Limit: fmt.Sprintf("%d unknowns at each of %d times are past the limit of %d in all: "+
		"ask for a looser tolerance, or give a basis", f.size(), line.nodes(), maxSpaceTime)}
}

// optimiseOn carries x to a mesh, a level and some breaks, and minimises there.
func (r *run) optimiseOn(ctx context.Context, x path, m *mesh.Mesh, breaks []float64, l level) (*optimum, error) {
	line := newTimeline(breaks, l.time)
	if old, ok := x.family.(*ambient); ok {
		f, err := r.newSpace(m, l.space, line)
		if err != nil {
			return nil, err
		}
		if old.space.Mesh != m || old.space.Degree != l.space {
			x = f.adopt(x)
		}
	}
	x = x.on(line)
	s, err := r.newScheme(ctx, m, x, l)
	if err != nil {
		return nil, err
	}
	if l.searching && r.searched.mesh == m {
		s.inverse = r.searched.inverse
	}
	o, err := s.optimise(ctx, x)
	if r.searched.mesh, r.searched.inverse = nil, nil; l.searching {
		r.searched.mesh, r.searched.inverse = m, s.inverse
	}
	if err == nil && r.ambient() {
		// The factors at all the time points are most of the memory.
		o.model, o.curvature, o.scheme.inverse = nil, nil, nil
	}
	return o, err
}

func (r *run) solve(ctx context.Context) (*attempt, string, error) {
	// Only a basis with a pole of its own can make up for a feature's.
	bounded := !slices.ContainsFunc(r.Basis, func(f Function) bool { return !scalar.Finite(boundOf(f.Value, r.domain.Box, 0)) })
	if bounded {
		if err := r.checkPoles(ctx, r.density(nil, r.Time.Start)); err != nil {
			return nil, "", err
		}
	}
	o, err := r.search(ctx)
	for k := 0; k < len(r.Data) && err == nil && !bounded; k++ {
		err = r.checkPoles(ctx, r.densityOf(o.path, r.Data[k].Time))
	}
	switch {
	case err != nil:
		return nil, "", err
	case o.lost():
		a, err := r.conclude(ctx, nil, o)
		if err != nil && ctx.Err() == nil {
			return nil, "", r.stalled(o)
		}
		return a, "", err
	case r.Mesh.Fixed():
		a, err := r.solveFixed(ctx, o)
		return a, "", err
	}
	first, err := r.firstAttempt(ctx, o)
	if err != nil {
		return nil, "", err
	}
	return pde.Converge(ctx, first, func(a *attempt) (*attempt, error) {
		next, err := r.improve(ctx, a)
		if err == nil {
			next.before = a.Excess()
		}
		return next, asLimit(ctx, err)
	})
}

// asLimit turns a failure of the numerics into a [*pde.ToleranceError].
func asLimit(ctx context.Context, err error) error {
	if err != nil && pde.OutOfTime(ctx) {
		return &pde.ToleranceError{Limit: pde.TimeLimit}
	}
	if err == nil || ctx.Err() != nil {
		return cmp.Or(ctx.Err(), err)
	}
	if errors.As(err, new(*pde.ToleranceError)) || errors.As(err, new(*pde.InputError)) {
		return err
	}
	return &pde.ToleranceError{Limit: err.Error()}
}

// solveFixed solves on the given mesh. A reduced path is still resolved in time.
func (r *run) solveFixed(ctx context.Context, o *optimum) (*attempt, error) {
	const mostRounds = 5
	levels, breaks := r.levels(r.Target()), o.line.breaks
	for round := 1; ; round++ {
		var err error
		if o, err = r.optimiseOn(ctx, o.path, r.root, breaks, levels[1]); err != nil {
			return nil, err
		}
		if r.ambient() || round == mostRounds || o.stall != "" {
			break
		}
		errs, err := o.timeErrors(ctx, levels[0].time)
		if err != nil {
			return nil, err
		}
		if breaks = split(o.line, errs, r.Target(), float64(levels[0].time)); len(breaks) == len(o.line.breaks) {
			break
		}
	}
	return r.conclude(ctx, nil, o)
}

// stalled explains why the optimiser gave up.
func (r *run) stalled(o *optimum) error {
	advice := "The data may ask for a density that the basis cannot reach, or leave one undetermined: raise mu or gamma, or change the basis"
	if r.ambient() {
		advice = "Raise mu or gamma"
	}
	if notes := r.unseen(o); len(notes) > 0 {
		advice += ". " + strings.TrimSuffix(notes[0], ".")
	}
	return &pde.ToleranceError{Limit: fmt.Sprintf("the optimiser stalled: %s. %s", o.stall, advice)}
}
