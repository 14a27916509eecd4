package flow

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"math"
	"slices"
	"sync"

	"github.com/fempde/fempde/internal/audit"
	"github.com/fempde/fempde/internal/huge"
	"github.com/fempde/fempde/internal/region"
	"github.com/fempde/fempde/mesh"
	"github.com/fempde/fempde/pde"
	"github.com/fempde/fempde/pde/internal/galerkin"
)

// elements is a solve by package galerkin.
type elements struct {
	*solver
	ctx context.Context
	// current is the solver with the latest means.
	current *solver
	// audited is the latest box in which the coefficients were audited, with the outcome.
	audited    *mesh.Box
	audit      galerkin.Survey
	unresolved float64
	// normalised has been through every target, once it is done.
	normalised func() error
	// rules holds each observable's, by their keys.
	rules sync.Map
	// regular says that the solution is smooth, and poles that it may be infinite at a wall.
	regular, poles bool
	// domain is that of a [galerkin.Problem]. If it is only a part of the flow's, that reaches so many times as far as the start.
	domain *mesh.Mesh
	reach  float64
}

// equation returns the flow as package galerkin takes it.
func (f *Flow) equation() galerkin.Equation {
	e := galerkin.Equation{Response: f.Response, Temperature: f.Temperature, Diffusion: f.Diffusion, Gradient: f.Gradient, Reaction: f.Reaction, Exits: len(f.Exits), Autonomous: f.Autonomous}
	if f.Drift != nil {
		e.Drift = pde.Stack(f.Drift...)
	}
	return e
}

// precision is how closely one attempt follows the density: see [galerkin.Problem].
type precision struct {
	accuracy, vacuum, inTime float64
	// round counts the attempts before.
	round int
	// support, if set, is a mesh of the start's support, which is to be carried along.
	support *mesh.Mesh
}

// attempt is a solve at one precision.
type attempt struct {
	precision
	report *pde.Report
	states []*galerkin.State
	// excess is that of the report, or of the fields if they matter, and cutExcess that of the cut alone.
	excess, cutExcess float64
	// parted says that the two runs were once far apart.
	parted bool
}

func (a *attempt) Excess() float64 { return a.excess }

// degrees returns that of the run which makes the meshes, and that of the one which checks it.
func (s *solver) degrees() [2]int {
	switch p := s.Mesh.Degree; {
	case s.Mesh.Fixed():
		return [2]int{max(p, 1)}
	case p > 4:
		return [2]int{p - 2, p}
	case p > 0:
		return [2]int{max(p, 2), max(p, 2) + 2}
	case s.Screening > 0:
		return [2]int{4, 6} // the kernel's own space needs some degrees more
	case s.Target() < 1e-7 || s.Domain.Dim == 1:
		return [2]int{8, 10}
	case s.Target() > 2e-3 || s.Degenerate && (s.Target() > 3e-5 || s.start.texture != smooth):
		return [2]int{4, 6}
	}
	return [2]int{6, 8}
}

// byElements solves by continuous elements of high degree. The solution is nil if no frame was finished.
func (s *solver) byElements(ctx context.Context) (*solution, error) {
	const hopeless = 3e3
	// On the line, tails that are heavy cost little.
	mostRounds, leastVacuum := [2]int{6, 4}[s.Domain.Dim-1], [2]float64{1e-24, 1e-14}[s.Domain.Dim-1]
	e := &elements{solver: s.fresh(), ctx: ctx}
	e.current, e.normalised = e.solver, sync.OnceValue(e.normalise)
	if err := e.widen(); err != nil {
		return nil, err
	}
	if e.Exits != nil && e.Point == nil && e.diffusivity[1] > 0 && e.meetsExit(e.domain) {
		e.start.texture = broken
	}
	e.regular = e.start.texture == smooth && e.Exits == nil && s.Response == nil && s.MeanField.smooth() &&
		!slices.ContainsFunc(s.coefficients(), func(f pde.Func) bool {
			return !s.polynomial(f, tameDegree) && s.lattice().texture(f, s.end()) != smooth
		})
	tolerance := s.Target()
	first := precision{accuracy: 0.4 * math.Pow(tolerance, 0.7), vacuum: 0.003 * tolerance, inTime: 0.3 * tolerance * math.Sqrt(s.start.faintness)}
	if s.Mesh.Fixed() {
		first.inTime /= 100
	}
	if s.Exits != nil && s.Domain.Dim == 1 {
		first.vacuum /= 100 // which costs next to nothing, and keeps the tails from which the last survivors come
	}
	best, limit := e.carrySupport(first), ""
	var err error
	if best == nil {
		best, err = e.attempt(first)
	}
	if err == nil && !s.Mesh.Fixed() {
		best, limit, err = pde.Converge(ctx, best, func(a *attempt) (*attempt, error) {
			gain := min(max(0.4/a.excess, 0.02), 0.4)
			next := precision{a.accuracy * math.Pow(gain, 0.8), a.vacuum * min(gain, 0.2/a.cutExcess), a.inTime * gain, a.round + 1, nil}
			if a.parted && a.round > 0 {
				return nil, &pde.ToleranceError{Limit: "the density passes an unstable state, such as a symmetric one, and the least error decides how it leaves that: perturb the start, or end the run sooner"}
			} else if a.cutExcess > a.excess/2 && !a.parted {
				next.accuracy, next.inTime = a.accuracy*math.Pow(next.vacuum/a.vacuum, 0.3), a.inTime*math.Sqrt(next.vacuum/a.vacuum)
			}
			if a.cutExcess > hopeless && s.MeanField.breeds() && !a.parted {
				return nil, &pde.ToleranceError{Limit: "births fill a well from a tail that is too faint to follow: start from a wider density that is positive everywhere"}
			} else if next.round == mostRounds || a.cutExcess > hopeless && s.Model != nil && s.Mesh.Degree == 0 || !(next.vacuum > leastVacuum) {
				return nil, &pde.ToleranceError{Limit: "it is made too far out in the tails, or too near a singularity, for elements of high degree: ask for a looser tolerance"}
			}
			return e.attempt(next)
		})
	}
	if undefined, ok := errors.AsType[*galerkin.UndefinedError](err); ok {
		return nil, pde.Refuse(s.driver(), "%v: change the formula, or restrict the domain", undefined)
	}
	if best == nil || len(best.states) == 0 {
		return nil, err
	}
	e.excuseRare(best.report.Frames, rare)
	solution := e.conclude(best)
	if err == nil {
		err = solution.report.Judge(tolerance, limit)
	}
	return solution, err
}

// carrySupport returns a solve on a mesh that ends at the start's front, or nil unless that meets the
// tolerance. It does if the support keeps its shape, and then the density is smooth within it.
func (e *elements) carrySupport(p precision) *attempt {
	const mostCells, cellsAcross = 2000, 4
	if !e.Degenerate || e.Domain.Shape != nil || e.Mesh.Fixed() || e.start.texture == smooth {
		return nil
	}
	survey, err := e.ground.Survey(e.ctx, region.Density{Log: e.LogInitial.Scaled(1e-3), Time: e.Time.Start})
	if err != nil {
		return nil
	}
	cover, err := survey.Cover(survey.Top - 1)
	if err != nil || cover.Mesh.NumCells() > mostCells {
		return nil
	}
	box := cover.Mesh.Bounds()
	if p.support, err = cover.Mesh.Triangulate(max(box.Max[0]-box.Min[0], box.Max[1]-box.Min[1]) / cellsAcross); err != nil {
		return nil
	}
	p.inTime /= 10
	if a, err := e.attempt(p); err == nil && a.excess <= 1 {
		return a
	}
	return nil
}

// A mesh has at most mostCells cells, and a run of mostWork takes about a minute.
const mostCells, mostWork, bytesPerCell = 40_000, 8e8, 120_000

const firstReach = 30

// widen sets the domain, and makes it reach farther than before.
func (e *elements) widen() (err error) {
	e.reach = max(firstReach, e.reach*e.reach)
	e.domain, err = e.root(e.Time.Start)
	return err
}

// attempt runs at one precision. After a failure it returns the frames that were finished, with the error.
func (e *elements) attempt(p precision) (*attempt, error) {
	const farthest = 1e11
	for {
		a, err := e.attemptWithin(p)
		if open, ok := errors.AsType[*galerkin.OpenError](err); !ok {
			return a, err
		} else if e.reach > farthest {
			return a, &pde.ToleranceError{Limit: fmt.Sprintf("the density runs away, as far as %s: shorten the run", audit.Format(open.At[:e.Domain.Dim]))}
		}
		if err := e.widen(); err != nil {
			return a, err
		}
	}
}

// problem states a run at one precision, on the present domain.
func (e *elements) problem(p precision) (problem galerkin.Problem, err error) {
	problem = galerkin.Problem{Equation: e.equation(), Dim: e.Domain.Dim, Domain: e.domain, Fixed: e.Mesh.Fixed(), Frames: e.frames, Step: e.Time.Step, Degrees: e.degrees(),
		Accuracy: p.accuracy, Vacuum: p.vacuum, InTime: p.inTime, Survey: e.surveyBox, Wells: e.wells(),
		Faintness: e.start.faintness, MostCells: mostCells, MostWork: mostWork, Tell: func(done float64) { e.Tell("following the density", done) }}
	if e.logarithmic {
		problem.MostCells /= 16 // beyond that, the density itself may be the better unknown
	}
	for problem.MostCells > 1000 && huge.Check(float64(problem.MostCells)*bytesPerCell) != nil {
		problem.MostCells /= 2
	}
	if problem.Start, problem.Smallest, err = e.beginning(p); err != nil {
		return problem, err
	}
	if e.Response == nil {
		problem.Diffusivity = e.smoothing()
	}
	if problem.Moving, err = e.moving(); err == nil && problem.Moving != nil && problem.Start.Time > e.Time.Start {
		problem.Domain, err = e.root(problem.Start.Time)
	}
	if err == nil {
		err = e.checkWalls(&problem)
	}
	if err != nil {
		return problem, err
	}
	if e.MeanField != nil {
		problem.MeanField, problem.Logarithmic = &e.MeanField.MeanField, e.logarithmic
	}
	if e.current = e.solver; len(e.means) > 0 {
		problem.Refresh = e.refresh
	}
	e.poles = problem.SingularWalls
	problem.Start.Exited, problem.Start.Width, problem.Corners = e.start.exited, e.start.modes[0].Width, cornersOf(problem.Domain, e.start.box, p)
	if problem.Fixed {
		problem.MostWork = math.Inf(1)
	} else if p.support != nil {
		problem.Domain, problem.Fixed, problem.Carried = p.support, true, true
	} else if e.relaxes() {
		problem.Settled = func(state *galerkin.State) bool { return e.settled(state, p.vacuum*e.start.faintness) }
	}
	if e.Check != nil {
		// A matrix that is wrong would wreck the run before its first frame could be checked.
		if err := e.Check(e.typical(), e.Time.Start); err != nil {
			return problem, err
		}
	}
	return problem, nil
}

// attemptWithin is attempt on the present domain.
func (e *elements) attemptWithin(p precision) (*attempt, error) {
	problem, err := e.problem(p)
	if err != nil {
		return nil, err
	}
	go func() { _ = e.normalised() }() // beside the run, and asked again below
	result, failure := galerkin.Run(e.ctx, problem)
	if err := e.normalised(); err != nil {
		return nil, early(e.ctx, err)
	} else if pde.IsRefusal(failure) {
		return nil, failure
	}
	if failure == nil && result.Last[0] != nil {
		failure = e.relax(result, p)
	}
	a, err := e.judge(result, p, failure == nil)
	if err != nil {
		return nil, err
	}
	return a, failure
}

// cornersOf returns those of a mesh, which may be nil, at which a solution is singular. box holds the start.
func cornersOf(m *mesh.Mesh, box mesh.Box, p precision) (corners []galerkin.Corner) {
	if m == nil || m.Dim == 1 {
		return nil
	}
	// Where an exit meets a wall, the solution is as singular as at twice the angle.
	angles, absorbs := map[int32]float64{}, map[int32]int{}
	for _, side := range m.Sides() {
		if side.Label > 0 {
			absorbs[side.From], absorbs[side.To] = absorbs[side.From]+1, absorbs[side.To]+1
			angles[side.From], angles[side.To] = math.Pi, math.Pi
		}
	}
	for _, corner := range m.Corners() {
		angles[corner.Vertex] = corner.Angle
	}
	length := math.Sqrt(m.Statistics().Area)
	if slices.ContainsFunc(m.Arcs, func(arc mesh.Arc) bool { return arc.Label == galerkin.Open }) {
		length = math.Sqrt((box.Max[0]-box.Min[0])*(box.Max[1]-box.Min[1])) / 10
	}
	for _, v := range slices.Sorted(maps.Keys(angles)) {
		// At a corner of angle ω, cells of size h leave the integrals an error of h^(2π/ω).
		// All that leaves by a narrow exit feels that, and so it is kept the smaller.
		if angle, accuracy := angles[v]*float64(1+absorbs[v]%2), [2]float64{p.accuracy, p.inTime / 10}[min(1, absorbs[v])]; angle > math.Pi {
			corners = append(corners, galerkin.Corner{At: [2]float64(m.Point(v)), Size: length * math.Pow(accuracy, min(angle/(2*math.Pi), 1.5))})
		}
	}
	return corners
}

// smoothing returns about the diffusivity by which detail fades. One that acts along one axis is turned on the other by the drift.
func (s *solver) smoothing() float64 { return max(s.diffusivity[0], s.diffusivity[1]/20) }

// fixedElements returns the mesh that the settings fix. On the whole space it covers the region that trial runs find.
func (e *elements) fixedElements() (*mesh.Mesh, error) {
	shape := e.Domain.Shape
	if !e.Domain.Bounded() && e.Model == nil {
		return nil, pde.Refuse("mesh", "a fixed mesh needs a bounded domain: give one, or leave the mesh to the solver")
	} else if shape == nil {
		if err := e.plan(e.ctx); err != nil {
			return nil, err
		}
		net, _, err := e.family.network(0)
		if err != nil {
			return nil, err
		}
		if box := net.Mesh().Bounds(); e.Domain.Dim == 1 {
			shape = mesh.Interval{Min: box.Min[0], Max: box.Max[0]}
		} else {
			shape = mesh.Rectangle(box)
		}
	}
	return e.fixedMesh(shape)
}

// typical returns the start's modes.
func (s *solver) typical() pde.Points {
	var points [][]float64
	for _, mode := range s.start.modes {
		points = append(points, mode.At[:s.Domain.Dim])
	}
	return pde.PointsOf(points...)
}

// driver returns the key of what moves the density.
func (f *Flow) driver() string {
	if f.Potential == nil {
		return f.key("drift")
	}
	return f.key("potential")
}

// wells returns all the places at which mass may stay, or nil if they are not known.
func (s *solver) wells() (wells [][2]float64) {
	switch {
	case s.seeded:
		return make([][2]float64, 1)
	case s.MeanField != nil && (!s.MeanField.Targeted || s.Potential == nil):
		return nil
	case s.Degenerate || s.Potential == nil && s.Reaction == nil && !slices.ContainsFunc(s.Drift, func(b pde.Func) bool { return !s.polynomial(b, 1) }):
		return make([][2]float64, 1) // the tails have no mobility, or a linear drift keeps them as they are
	case s.Exits != nil:
		for _, mode := range s.basins {
			if valueAt(s.anyExit(), pde.PointsOf(mode.At[:s.Domain.Dim]), s.Time.Start) == 0 {
				wells = append(wells, mode.At)
			}
		}
		return wells
	case !s.Autonomous || s.targetAt(s.end()) == nil || s.targetAt(s.end()).survey == nil:
		return nil
	}
	for _, mode := range s.targetAt(s.end()).survey.Modes {
		wells = append(wells, mode.At)
	}
	return wells
}

// sizesPerCell is how many of the audit's sizes a cell may span. Its rule has more points than that across.
const sizesPerCell = 4

func longestOf(sizes *audit.Sizes) func(mesh.Box) [2]float64 {
	if !sizes.Any() {
		return nil
	}
	return func(box mesh.Box) [2]float64 {
		in := sizes.In(audit.BoxOf(box))
		return [2]float64{sizesPerCell * in[0], sizesPerCell * in[1]}
	}
}

// surveyBox audits the coefficients in a box, unless the last audit covers it.
func (e *elements) surveyBox(box mesh.Box) (galerkin.Survey, error) {
	// The mass moves on, and the box is padded for that.
	const pad = 0.25
	if e.Autonomous && !slices.ContainsFunc(e.current.coefficients(), func(f pde.Func) bool { return !e.polynomial(f, tameDegree) }) {
		return galerkin.Survey{}, nil
	}
	if e.audited != nil {
		hull := *e.audited
		hull.Include(box.Min)
		if hull.Include(box.Max); hull == *e.audited || e.Domain.Bounded() {
			return e.audit, nil
		}
	}
	s := e.current
	s.bulk = box
	axes := e.axesAbout(box, nil, pad)
	if e.Domain.Bounded() {
		axes = e.axesAbout(e.Domain.Shape.Bounds(), nil, 0)
	}
	sizes, err := e.within(boxOf(axes)).Features(e.ctx, s.coefficientQuery(axes))
	if err == nil {
		err = s.auditTime(e.ctx, axes, sizes)
	}
	if err != nil {
		return galerkin.Survey{}, err
	}
	e.audited, e.unresolved = new(boxOf(axes)), max(e.unresolved, sizes.Unresolved)
	e.audit = galerkin.Survey{Longest: longestOf(sizes), Timeline: s.timeline}
	return e.audit, nil
}

// tameDegree is that of the polynomials which can hide nothing from a cell's rule.
const tameDegree = 6

// beginning returns the start, and the length below which its detail is gone by the first frame.
func (e *elements) beginning(p precision) (start galerkin.Start, smallest float64, err error) {
	if e.Point != nil {
		start, err = e.spreadPoint(p.inTime)
		return start, 0, err
	}
	start = galerkin.Start{Time: e.Time.Start, Density: e.initial, Log: e.LogInitial, Box: e.start.box, Rough: e.start.texture != smooth,
		Seams: pde.SwitchesAt(e.Time.Start, e.LogInitial)}
	for _, mode := range e.start.modes {
		start.Modes = append(start.Modes, galerkin.Mode{At: mode.At, Metric: e.curvatureAt(mode.At, mode.Width)})
	}
	if !e.polynomial(e.LogInitial, 2) {
		sizes, err := e.within(e.start.box).Features(e.ctx, e.startQuery(e.axesAbout(e.start.box, nil, 0)))
		if err != nil {
			return start, 0, err
		}
		start.Longest, e.unresolved = longestOf(sizes), max(e.unresolved, sizes.Unresolved)
	}
	if e.Degenerate {
		// The kink of a front costs the integrals about the cube of the cells' width.
		smallest = e.start.modes[0].Width * 6 * math.Sqrt(p.accuracy)
	} else if i := slices.IndexFunc(e.frames, func(t float64) bool { return t > e.Time.Start }); start.Rough {
		diffusivity, width := e.smoothing(), e.start.modes[0].Width
		if e.Response != nil {
			response := pde.NewPoints(4, 1)
			e.Response(response, pde.Points{{math.Exp(e.start.top - e.start.logMass)}}, 0)
			diffusivity = response[0][0]
		}
		if smallest = width; i >= 0 {
			smallest = min(width, math.Sqrt(diffusivity*(e.frames[i]-e.Time.Start)))
		}
		smallest *= 5 * math.Pow(p.accuracy, 0.25)
	}
	return start, smallest, nil
}

// curvatureAt returns the metric of a cell that shows a mode of the start, from the second differences of its logarithm.
func (e *elements) curvatureAt(at [2]float64, width float64) mesh.Metric {
	// A cell may span this many standard deviations.
	const span = 3
	step, dim := 1e-3*width, e.Domain.Dim
	second := func(dx, dy float64) float64 {
		x := pde.Points{{at[0] - step*dx, at[0], at[0] + step*dx}, {at[1] - step*dy, at[1], at[1] + step*dy}}
		h := make([]float64, 3)
		e.LogInitial(h, x[:dim], e.Time.Start)
		return (2*h[1] - h[0] - h[2]) / (span * span * step * step)
	}
	round := mesh.Metric{1 / (span * span * width * width), 0, 1 / (span * span * width * width)}
	m := mesh.Metric{second(1, 0), (second(1, 1) - second(1, -1)) / 4, second(0, 1)}
	if dim == 1 {
		round[2], m[1], m[2] = 1, 0, 1
	}
	if det := m[0]*m[2] - m[1]*m[1]; e.start.texture != smooth || !(m[0] > 0 && det > 0 && det < math.Inf(1)) {
		return round
	}
	return m
}
