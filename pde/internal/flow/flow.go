// Package flow evolves one probability density on the line or the plane. It audits the
// problem, picks a discretisation, and measures and stores the frames.
//
// The discretisations are package galerkin's elements of high degree, package paths, and its own
// lumped linear elements. For those an equation states its flux along the edges of a [Network].
// Trial runs then grade a family of meshes, which goes to an [evolve.Ladder].
package flow

import (
	"cmp"
	"context"
	"errors"
	"math"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/fempde/fempde/internal/audit"
	"github.com/fempde/fempde/internal/region"
	"github.com/fempde/fempde/mesh"
	"github.com/fempde/fempde/pde"
	"github.com/fempde/fempde/pde/evolve"
	"github.com/fempde/fempde/pde/internal/paths"
)

// Flow is an equation for a density, with its start.
type Flow struct {
	pde.Settings
	// Equation names the equation, and the table of its keys.
	Equation string
	// Model, if set, returns the flux on a network.
	Model func(net *Network) Model
	// Check, if set, refuses a problem for what it sees at nodes x that hold mass.
	Check func(x pde.Points, t float64) error
	// Autonomous says that no coefficient depends on time.
	Autonomous bool
	// Degenerate says that diffusion vanishes with the density, so fronts may form.
	Degenerate bool
	// Even says that the model needs an even grid.
	Even bool

	// The start has the log-density LogInitial, or lies at Point.
	LogInitial pde.Func
	Point      []float64

	// Potential, if set, is V. The flow then descends the free energy
	// ∫ρ ln ρ + ρV/T toward exp(−V/T), where T is the Temperature.
	Potential   pde.Func
	Temperature float64
	// PotentialRate, if set, is ∂ₜV.
	PotentialRate pde.Func
	// Velocity, if set, returns that of the flow, for one goroutine. It is smooth whatever the
	// density is. T is then 1.
	Velocity func() paths.Velocity
	// Gradient, if set, is that of V.
	Gradient pde.VectorFunc
	// Weight, if set, is one more exponent in the flux, whose features the meshes must show.
	Weight pde.Func
	// Rule, if set, is a parameter of the model as a formula in a length and t. The steps follow its changes.
	Rule pde.Func
	// Drift holds the components of the drift.
	Drift []pde.Func
	// Response, Diffusion and Reaction are those of a [galerkin.Equation]. Energy, if set, is the
	// internal energy as a function of the density, in place of ρ ln ρ.
	Response, Diffusion pde.VectorFunc
	Reaction, Energy    pde.Func
	// MeanField, if set, holds the terms that depend on the density.
	MeanField *MeanField
	// Exits holds the indicators of the sets that absorb.
	Exits []pde.Observable
	// Pace and Screening are those of a [galerkin.Reversible], for the steady state of a flow that is not linear.
	Pace      func(out []float64, x pde.Points, logMass float64)
	Screening float64
	// ReportsEnergy adds free_energy and dissipation to the frames.
	ReportsEnergy bool
	// KSD, if set, is the kernel, as a function of the distance, in which the frames report ksd.
	KSD pde.Func

	// means holds the values that the coefficients have for those of a mean field.
	means []float64
	// kinked is set once the potential is found not to be smooth.
	kinked bool
}

// coefficients returns the functions that drive the density.
func (f *Flow) coefficients() []pde.Func {
	all := slices.Concat([]pde.Func{f.Potential}, f.Drift)
	if f.Model == nil {
		all = slices.Concat(all, f.Diffusion.Components(2*f.Domain.Dim-1), []pde.Func{f.Reaction})
	}
	return slices.DeleteFunc(all, func(f pde.Func) bool { return f == nil })
}

// observed returns the observables' functions.
func (f *Flow) observed() (functions []pde.Func) {
	for _, o := range f.Observables {
		functions = append(functions, o.Func)
	}
	return functions
}

func (f *Flow) key(name string) string { return f.Equation + "." + name }

// solver holds what all the levels of a solve share.
type solver struct {
	Flow
	ground *region.Ground
	frames []float64
	// tail is the share of any reported number that may be cut off at one side.
	tail float64
	// room widens a region that is guessed from the bulk of the mass.
	room    float64
	start   start
	targets map[float64]*target // by time; none where exp(−V/T) is not integrable
	family  family
	// forQuadrature returns mesh k of a coarse sequence, for adaptive integration.
	forQuadrature func(k int) *mesh.Mesh
	// sharp says that a [Drifting] model needs its second flux, and explicit that
	// it is stepped explicitly.
	sharp, explicit bool
	// rough tells which observables are not smooth.
	rough []bool
	// space is where the audit looks.
	space *audit.Space
	// windows holds, on the line, the stretches in which each observable has features that the
	// cells might hide. One that moves has them for each frame.
	windows map[window][]audit.Piece
	// rarity is the least density, over its peak, at which a reported number is made. It is 1 if
	// all are made in the bulk.
	rarity float64
	// scales holds, for each observable, the least E|f| in a frame of the latest trial that is not excused.
	scales []float64
	// bulk is the box that held most of the mass of the latest trial, or else of the start.
	bulk mesh.Box
	// infiniteKL says that the start's divergence from the target is infinite.
	infiniteKL bool
	// forgetsTails says that the drift brings in the start's tails at once, however far out they are.
	forgetsTails bool
	// basins holds the modes of a target that stands still in a domain without bounds.
	basins []region.Mode
	// diffusivity is about the diffusion's least and largest eigenvalue where the mass begins.
	diffusivity [2]float64
	// logarithmic says that the elements' unknown is the logarithm of the density.
	logarithmic bool
	// With birth and death, cradle holds each frame's exp(−V/T), and seeded says that no well of that needs a far tail to fill it.
	cradle mesh.Box
	seeded bool
	// madeFar says that the start makes an observable's expectation beyond its own box.
	madeFar bool
	// madeDepth is, in the plane, how far below its peak the start's logarithm still adds to an observable, or the free energy.
	madeDepth float64
	// unresolved is the relative error from features too slight for the meshes to follow.
	unresolved float64
	// lost is the relative error from mass that would have crossed the cut toward a well beyond it.
	lost float64
	// irregular says that a coefficient has a kink or a jump that the meshes do not follow.
	// jumps says that one has a jump, followed or not.
	irregular, jumps bool
	// timeline holds the coefficients' features in time.
	timeline evolve.Timeline
	// witnesses holds points in the mass of each frame.
	witnesses map[float64]witnesses

	// work bounds that of one level.
	work float64

	mutex *sync.Mutex
	// spill is the largest excess that the cut has caused on each level.
	spill map[int]float64
}

// family is a sequence of ever finer networks.
type family interface {
	// network returns level k and its mesh size.
	network(k int) (net *Network, spacing float64, err error)
	// forQuadrature returns mesh k of a coarse sequence, for adaptive integration.
	forQuadrature(k int) *mesh.Mesh
}

// multiple returns term k of a sequence such as 4, 6, 8, 11, 15, 21, …, which gives
// each level twice the nodes in the plane.
func multiple(first, k int) int {
	for range k {
		first = int(math.Round(1.38 * float64(first)))
	}
	return first
}

const (
	// mostModes is the number of the start's modes toward which a first mesh is graded.
	mostModes = 32
	// startShare is the part of the tolerance that the quadrature of a start aims at.
	startShare = 1. / 30
	// tailShare is the part of the tolerance that the cut may take at one side.
	tailShare = 2e-3
	// leastSteps is the least number of steps when a coefficient depends on time.
	leastSteps    = 24
	highestDegree = 8
)

// runScaled names the numbers whose scale is their largest size in the run.
var runScaled = []string{"kl", "free_energy", "dissipation", "ksd"}

var errSpilled = errors.New("mass reaches the edge of the region")

// Solve evolves the density. See [pde] for its errors.
func Solve(ctx context.Context, f Flow) (_ pde.Solution, err error) {
	defer func() {
		if refusal, ok := errors.AsType[*pde.InputError](err); ok {
			refusal.Key = strings.Replace(refusal.Key, pde.Observables+"."+meanPrefix, pde.MeanGroup+".", 1)
		}
	}()
	if f.Steady != nil {
		return solveSteady(ctx, f)
	}
	began := time.Now()
	s, err := newSolver(ctx, f)
	if err != nil {
		return nil, early(ctx, err)
	}
	if err := cmp.Or(s.checkStart(ctx), s.checkPoles(ctx), s.shareStart(ctx), s.auditKernel(ctx)); err != nil {
		return nil, early(ctx, err)
	}
	s.checkTails(ctx)
	methods, err := s.methods(ctx)
	if err != nil {
		return nil, early(ctx, err)
	}
	solution, err := firstThatServes(ctx, methods, s.Target())
	if solution == nil {
		return nil, err
	}
	seconds := &solution.report.Seconds
	seconds.Total = time.Since(began).Seconds()
	seconds.Solve = seconds.Total - seconds.Mesh
	return solution, err
}

// byGrids solves by lumped linear elements, with at most the given work on one level.
func (s *solver) byGrids(ctx context.Context, work float64) (_ *solution, err error) {
	s.work = work
	s.boxTargets()
	var result *evolve.Result
	var planning time.Duration
	for attempt := 0; ; attempt++ {
		before := time.Now()
		if err := s.plan(ctx); err != nil || ctx.Err() != nil {
			return nil, early(ctx, err)
		}
		planning, s.forQuadrature = planning+time.Since(before), s.family.forQuadrature
		if result, err = s.ladder(ctx, attempt < 2).Solve(ctx); !errors.Is(err, errSpilled) {
			break
		}
		s.tail, s.room = s.tail/1e3, 3*s.room
	}
	if result == nil {
		return nil, err
	}
	solution := s.conclude(ctx, result)
	if err == nil {
		err = s.judgeStart(ctx, solution.report)
	}
	solution.report.Seconds.Mesh = planning.Seconds()
	return solution, err
}

// fresh returns a copy of the solver for one method, which may change it.
func (s *solver) fresh() *solver {
	own := *s
	own.targets, own.rough = map[float64]*target{}, slices.Clone(s.rough)
	for t, known := range s.targets {
		own.targets[t] = new(*known)
	}
	return &own
}

// early returns the error of a solve that ends before its first frame.
func early(ctx context.Context, err error) error {
	if ctx.Err() != nil {
		return pde.Overdue(ctx, &pde.ToleranceError{Limit: "the run was interrupted before its first frame"})
	}
	return err
}

func newSolver(ctx context.Context, f Flow) (*solver, error) {
	if err := f.validate(); err != nil {
		return nil, err
	}
	if f.Exits != nil || f.Domain.Periods() != nil || f.Domain.Shape != nil && !f.Domain.Bounded() {
		f.Model = nil // the grids have only walls, or only cuts
	}
	if f.Probes = f.Domain.Wrapped(f.Probes); f.Point != nil {
		f.Point = f.Domain.Wrapped(pde.PointsOf(f.Point)).At(0)
	}
	if f.Point != nil && len(f.Time.Outputs) == 0 && f.Time.End > f.Time.Start {
		f.Time.Outputs = f.Time.Frames()[1:]
	}
	s := &solver{Flow: f, frames: f.Time.Frames(), tail: tailShare * f.Target(), room: 1.25, rarity: 1, mutex: new(sync.Mutex), rough: make([]bool, len(f.Observables))}
	if f.Domain.Dim == 1 {
		s.tail /= 30 // which costs next to nothing
	}
	s.tail = max(s.tail, 1e-15)
	if f.Mesh.Fixed() {
		s.tail = min(s.tail, 1e-9)
	}
	err := s.checkFixed(s.LeastUnknowns(f.Domain.Shape))
	if err != nil {
		return nil, err
	}
	if s.ground, err = region.NewGround(f.Domain); err != nil {
		return nil, err
	}
	if box, ok := filledBox(f.Domain.Shape, s.ground.Root); ok && !f.Mesh.Fixed() {
		f.Domain.Shape = box
		return newSolver(ctx, f)
	}
	if s.space = s.ground.Space(); s.ground.Root != nil {
		if err := f.CheckProbes(s.ground.Root); err != nil {
			return nil, err
		}
	}
	return s, s.surveyAll(ctx)
}

// filledBox returns the rectangle that a polygon fills, if it does. The grids can then be had on it.
func filledBox(shape mesh.Shape, root *mesh.Mesh) (mesh.Rectangle, bool) {
	polygon, ok := shape.(mesh.Polygon)
	if !ok || len(polygon.Holes) > 0 {
		return mesh.Rectangle{}, false
	}
	box, last := root.Bounds(), polygon.Vertices[len(polygon.Vertices)-1]
	for _, p := range polygon.Vertices {
		along := func(k int) bool { return p[k] == last[k] && (p[k] == box.Min[k] || p[k] == box.Max[k]) }
		ok, last = ok && (along(0) || along(1)), p
	}
	return mesh.Rectangle(box), ok
}

func (f *Flow) validate() error {
	if err := f.Validate(); err != nil {
		return err
	}
	switch {
	case f.Domain.Dim > 2:
		return pde.Refuse("domain", "this equation is solved in one or two dimensions, not %d", f.Domain.Dim)
	case (f.LogInitial == nil) == (f.Point == nil):
		return pde.Refuse(f.key("initial"), "give exactly one start")
	case f.Exact.Velocity != nil:
		return pde.Refuse("exact.velocity", "this equation reports no velocity: remove it")
	case f.Mesh.Degree > highestDegree:
		return pde.Refuse("mesh.degree", "this equation takes degrees 1 to %d, not %d", highestDegree, f.Mesh.Degree)
	}
	return cmp.Or(f.checkDiscrepancy(), f.CheckExits())
}

// ladder returns the ladder over the family. If mayWiden, it ends with
// errSpilled when the region turns out too small.
func (s *solver) ladder(ctx context.Context, mayWiden bool) *evolve.Ladder {
	s.spill = map[int]float64{}
	ladder := &evolve.Ladder{Settings: &s.Settings, First: 4, Budget: s.work, Timeline: s.timeline, Irregular: s.irregular,
		RunScaled: runScaled}
	if s.sharp && !s.explicit && s.Autonomous {
		ladder.StepShare = 0.15 // the errors of a strong drift add up
	}
	ladder.Level = func(k int) (*evolve.Level, error) {
		if k >= ladder.First && mayWiden && s.spillOn(k-1, 0) > 0.5 {
			return nil, errSpilled
		}
		net, spacing, err := s.family.network(k)
		if err != nil {
			return nil, err
		}
		l, err := s.newLevel(ctx, net, k, startShare*s.Target())
		if err != nil {
			return nil, err
		}
		level := &evolve.Level{System: l, Start: l.start, Spacing: spacing, Energy: l.lyapunov(), Measure: l.measure, Done: l.release}
		if s.explicit {
			level.EulerStep = l.eulerStep
		}
		return level, nil
	}
	return ladder
}

// onGrids reports whether the domain is meshed by tensor grids.
func (s *solver) onGrids() bool {
	switch s.Domain.Shape.(type) {
	case nil, mesh.Interval, mesh.Rectangle:
		return true
	}
	return false
}

// spillOn records an excess on level k, and returns the largest there.
func (s *solver) spillOn(k int, excess float64) float64 {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	s.spill[k] = math.Max(s.spill[k], excess)
	return s.spill[k]
}

func (s *solver) maxStep() float64 {
	if s.Autonomous {
		return 0
	}
	return (s.end() - s.Time.Start) / leastSteps
}

// end returns the time of the last frame.
func (s *solver) end() float64 { return s.frames[len(s.frames)-1] }
