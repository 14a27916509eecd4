package inverse

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"strings"
	"time"

	"github.com/fempde/fempde/mesh"
	"github.com/fempde/fempde/pde"
)

// run is what all the solves of a problem share.
type run struct {
	Problem
	// root is the coarsest mesh that is used, and width the diagonal of its box.
	root  *mesh.Mesh
	width float64
	clock clock
}

type clock struct{ pde.Seconds }

// charge returns a function that adds the time until its call to a phase.
func (*clock) charge(phase *float64) (stop func()) {
	began := time.Now()
	return func() { *phase += time.Since(began).Seconds() }
}

// Solve finds the path. The objective need not be convex, and the minimum is the
// one that lies downhill of the start. If the optimiser stalls or the tolerance is
// missed, the error is a [*pde.ToleranceError], and comes with the best path found
// unless nothing can be said of that.
func Solve(ctx context.Context, p Problem) (*Solution, error) {
	began := time.Now()
	r, err := newRun(p)
	if err != nil {
		return nil, err
	}
	a, limit, err := r.solve(ctx)
	if err != nil {
		return nil, err
	}
	s := &Solution{velocities: a.frames, problem: &r.Problem, path: a.published, report: a.report}
	seconds := r.clock.Seconds
	seconds.Total = time.Since(began).Seconds()
	seconds.Solve = seconds.Total - seconds.Mesh - seconds.Assemble
	s.report.Seconds = seconds
	if a.fine.stall != "" {
		return s, r.stalled(a.fine)
	}
	return s, s.report.Judge(r.Target(), cmp.Or(limit, "it is at the level of round-off: ask for a looser tolerance"))
}

func newRun(p Problem) (*run, error) {
	if err := p.Complete(); err != nil {
		return nil, err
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
	if p.Mesh.Fixed() {
		settings := p.Settings
		settings.Mesh.Degree = r.levels(p.Target())[1].space
		r.root, err = settings.FixedMesh(p.Domain.Shape)
		return r, err
	}
	across := []float64{6, 3}[root.Dim-1]
	if p.ambient() {
		across = []float64{8, 7}[root.Dim-1]
	}
	if r.root, err = p.Domain.Shape.Triangulate(1.001 * r.width / across); err != nil || root.Dim == 2 || p.ambient() {
		return r, pde.ShapeError(err)
	}
	r.isolateBreaks()
	return r, nil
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
		levels[i] = level{space: space[i], time: time[i], surplusPoints: 3, extraBlur: i,
			accuracy: max(min(0.02*r.Target(), 0.1*target), 1e-13), flatness: 3 * r.Target()}
	}
	return levels
}

// searchLevel returns the cheap level on which most steps are taken.
func (r *run) searchLevel() level {
	coarse := r.levels(r.Target())[0]
	l := level{space: min(coarse.space, 4), time: min(coarse.time, []int{4, 2}[r.Domain.Dim-1]), surplusPoints: 3, accuracy: 3e-3, flatness: 3e-3, searching: true}
	if r.ambient() && r.Domain.Dim == 2 {
		l.time, l.accuracy = 1, 0.03
	}
	return l
}

// start returns the path that rests at the offset, or at the given start.
func (r *run) start(ctx context.Context, l level) (path, error) {
	line := newTimeline(r.Time.Outputs, l.time)
	if r.Time.Step > 0 {
		line.breaks = line.stepped(r.Time.Step)
	}
	if r.ambient() {
		f, err := r.newSpace(r.root, l.space, line)
		if err != nil {
			return path{}, err
		}
		a, err := f.start(r.Offset)
		return resting(f, line, a), err
	}
	sample, err := r.Domain.Shape.Triangulate(r.width / []float64{200, 16}[r.Domain.Dim-1])
	if err != nil {
		return path{}, pde.ShapeError(err)
	}
	x, w := gauss(6)
	b, err := newBasis(r.Basis, r.Offset, newCloud(sample, collapsed(sample.Dim, x, w)))
	if err != nil {
		return path{}, err
	}
	if sample, err = r.Domain.Shape.Triangulate(r.width / []float64{200, 6}[r.Domain.Dim-1]); err != nil {
		return path{}, pde.ShapeError(err)
	}
	a := make([]float64, b.size())
	copy(a, r.Start)
	return resting(b, line, b.fromUser(a)), b.integrateNorms(ctx, sample, r.Mu, r.Gamma, max(1e-3*r.Target(), 1e-15))
}

// maxSpaceTime bounds an ambient problem's unknowns, each of which takes about 3 kB.
const maxSpaceTime = 500_000

func (r *run) newSpace(m *mesh.Mesh, degree int, line timeline) (*ambient, error) {
	f, err := newAmbient(m, degree, r.Mu, r.Gamma)
	if err != nil || f.size()*line.nodes() <= maxSpaceTime && line.nodes() <= maxAmbientNodes {
		return f, err
	}
	return nil, &pde.ToleranceError{Limit: fmt.Sprintf("%d unknowns at each of %d times are past the limit of %d in all, or of %d times: "+
		"ask for a looser tolerance, or give a basis", f.size(), line.nodes(), maxSpaceTime, maxAmbientNodes)}
}

// maxAmbientNodes bounds the order of the dense eigenproblem in time.
const maxAmbientNodes = 2500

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
	o, err := s.optimise(ctx, x)
	if err == nil && r.ambient() {
		// The factors at all the stations are most of the memory.
		o.model, o.curvature, o.scheme.inverse = nil, nil, nil
	}
	if err == nil {
		debugf("level p%d q%d cells %d elements %d f=%.10g slack %.1g %s", l.space, l.time, o.scheme.mesh.NumCells(), line.elements(), o.objective, o.slack, o.stall)
	}
	return o, err
}

// search finds the path roughly from x. It cuts the elements of time in which the
// path turns too fast, and leaves a saddle, such as symmetry leads to.
func (r *run) search(ctx context.Context, x path) (*optimum, error) {
	const mostRounds, mostEscapes = 40, 4
	m, breaks, escapes := r.root, x.line.breaks, 0
	for round := 1; ; round++ {
		r.Tell("searching", 1-1/float64(round))
		o, err := r.optimiseOn(ctx, x, m, breaks, r.searchLevel())
		if err != nil {
			return nil, err
		}
		x, m = o.path, o.scheme.mesh
		switch h, reduced := o.model.(*hessian); {
		case o.hides() && (round == mostRounds || len(breaks) > 100+10*len(r.Data)):
			o.stall, o.slack = "the path turns ever faster", 1
			return o, nil
		case o.hides():
			breaks = split(x.line, o.hidden, mostHidden, 4)
		case reduced && h.escape != nil && escapes < mostEscapes && round < mostRounds:
			x, escapes = o.plus(0.3, h.escape), escapes+1
		default:
			return o, nil
		}
	}
}

func (r *run) solve(ctx context.Context) (*attempt, string, error) {
	x, err := r.start(ctx, r.searchLevel())
	if err != nil {
		return nil, "", err
	}
	o, err := r.search(ctx, x)
	switch {
	case errors.Is(err, errGap):
		return nil, "", pde.Refuse("inverse.offset", "%v, and no velocity carries mass across: join them", err)
	case err != nil:
		return nil, "", err
	case o.stall != "" && o.slack > 0.3:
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
		if err != nil && ctx.Err() == nil && !errors.As(err, new(*pde.InputError)) && !errors.As(err, new(*pde.ToleranceError)) {
			err = &pde.ToleranceError{Limit: err.Error()}
		}
		return next, err
	})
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
	if notes := r.unseen(o); len(notes) > 0 && len(r.Features) < len(r.Basis) {
		advice += ". " + strings.TrimSuffix(notes[0], ".")
	}
	return &pde.ToleranceError{Limit: fmt.Sprintf("the optimiser stalled: %s. %s", o.stall, advice)}
}
