package galerkin

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"

	"github.com/fempde/fempde/fem"
	"github.com/fempde/fempde/internal/par"
	"github.com/fempde/fempde/mesh"
	"github.com/fempde/fempde/pde"
	"github.com/fempde/fempde/pde/evolve"
)

// Problem is an equation, its start, and how accurately to follow it.
type Problem struct {
	Equation
	Dim int
	// Domain is any mesh of a bounded domain, or nil for the whole space. If Fixed, it is the one that is used.
	// It has no cells in the exits, whose sides are labelled. So are those that are [Open].
	Domain *mesh.Mesh
	Fixed  bool
	// Moving is nil unless the exits move.
	Moving *Moving
	// Still says that no frame may carry the meshes.
	Still bool
	// Carried says that the fixed mesh is instead the support of the start, on the whole space, and moves
	// with the frame. That is right for as long as the front does too, and so has no density behind it.
	Carried bool
	Start   Start
	// Frames holds the times at which the states are kept. Step, if positive, fixes the time step.
	Frames []float64
	Step   float64
	// Degrees holds that of the run which makes the meshes, and that of the one which follows it, or zero.
	Degrees [2]int
	// Accuracy bounds the highest modes of a cell, and Vacuum is the density that does not matter,
	// both over the peak. InTime bounds the error of a step.
	Accuracy, Vacuum, InTime float64
	// Smallest, if positive, is a length below which no cell need be, since diffusion
	// smooths such detail away before the next frame.
	// Diffusivity is about how fast it does. If that is zero, as at a front, the bound holds for the whole run.
	Smallest, Diffusivity float64
	// Faintness is the least share of the mass that must be as accurate as the rest.
	Faintness float64
	// Corners holds the domain's re-entrant ones.
	Corners []Corner
	// SingularWalls says that the diffusion vanishes at a wall, where the density may then be unbounded.
	SingularWalls bool
	// Survey audits the coefficients in a box.
	Survey func(mesh.Box) (Survey, error)
	// Refresh, if set, is told the state after each slab, so that the Survey can follow its means. It may end the run.
	Refresh func(*State) error
	// Inspect, if set, may end the run with an error for what it sees in a state.
	Inspect func(*State) error
	// Settled, if set, reports whether the run should end at a state.
	Settled func(*State) bool
	// Wells, if it is not nil, holds all the places at which mass may stay.
	Wells [][2]float64
	// MostCells bounds a mesh, and MostWork the unknowns times the solves with them.
	MostCells int
	MostWork  float64
	// Tell is told the share of the run that is done.
	Tell func(done float64)
}

// Corner is a place at which the solution is singular, and the size below which no cell at it need be.
type Corner struct {
	At   [2]float64
	Size float64
}

// Survey is what an audit says of the coefficients in a box.
type Survey struct {
	// Longest, unless nil, returns the longest cell along each axis that shows their features in a smaller box.
	Longest  func(mesh.Box) [2]float64
	Timeline evolve.Timeline
}

// Result is the states of a run.
type Result struct {
	// Frames holds those of each degree, as far as the run got.
	Frames [2][]*State
	// First is the start, roughly.
	First *State
	// Last holds the states at which it ended, if those are settled.
	Last [2]*State
	// Slabs counts the meshes, and Unknowns is the most in any.
	Slabs, Unknowns int
}

// run is the passage of one degree through the slabs.
type run struct {
	*Problem
	ctx    context.Context
	degree int
	// inTime and vacuum are this run's own.
	inTime, vacuum float64
	// state is the latest, or nil at the start, and mass is its mass.
	state, first *State
	mass         float64
	frames       []*State
	// contrast is that of the latest state.
	contrast float64
	// step is the last that the stepper proposed.
	step, work float64
	// stalls counts the slabs in a row that have made no progress.
	unknowns, stalls int
	// mayMove says that a moving frame was not far from paying, when one was last tried.
	mayMove bool
	// hazard is the highest rate at which the survivors have dwindled, and felt the largest share of them that has felt the cut.
	hazard, felt float64
	// parted is the most that it has differed from the run that it follows.
	parted float64
	vetted vetting
	// summits holds the peaks of a mean field's density so far.
	summits []summit
	// track is the latest frame of exits that move.
	track *motion
}

// The second run's steps and vacuum are so many times tighter than the first's.
const tighterSteps, tighterVacuum = 4, 4.0

// mostSlabs bounds those of a run.
const mostSlabs = 4096

// Run evolves the density. After a failure the result holds the frames that were finished.
func Run(ctx context.Context, p Problem) (*Result, error) {
	lead := &run{Problem: &p, ctx: ctx, degree: p.Degrees[0], inTime: p.InTime, vacuum: p.Vacuum, mass: 1}
	first, err := lead.begin()
	if err != nil {
		return &Result{}, err
	}
	// A start that is near equilibrium is handed over as it was given, or the run's errors would swamp the little by which it differs.
	if p.Settled != nil && !p.Start.Rough && p.Start.Longest == nil && p.Settled(lead.first) {
		lead.first.exact = func(out []float64, x pde.Points) {
			lead.startAt(out, x)
			floats.Scale(1/lead.mass, out)
		}
		return &Result{First: lead.first, Last: [2]*State{lead.first, lead.first}}, nil
	}
	second := &run{Problem: &p, ctx: ctx, degree: p.Degrees[1], inTime: p.InTime / tighterSteps, vacuum: p.Vacuum / tighterVacuum, mass: lead.mass}
	slabs, result := make(chan slab, mostSlabs), &Result{First: lead.first}
	// If the second run fails, the first need not go on.
	leading, abandon := context.WithCancel(ctx)
	defer abandon()
	err = par.Each(2, func(job int) error {
		if job == 0 {
			defer close(slabs)
			lead.ctx = leading
			if err := lead.lead(first, 0, slabs); leading.Err() == nil || ctx.Err() != nil {
				return err
			}
			return nil
		}
		for s := range slabs {
			if result.Slabs++; second.degree == 0 {
				continue
			}
			if err := second.follow(&s); err != nil {
				abandon()
				return err
			}
		}
		return nil
	})
	if limit := (*pde.ToleranceError)(nil); errors.As(err, &limit) && ctx.Err() == nil {
		const suspicious = 8
		err = cmp.Or(lead.collapse(suspicious), err)
	}
	if err == nil && lead.extinct() {
		for _, r := range []*run{lead, second}[:min(2, 1+second.degree)] {
			r.outlive()
		}
	}
	result.Frames, result.Unknowns = [2][]*State{lead.frames, second.frames}, max(lead.unknowns, second.unknowns)
	for f, state := range second.frames {
		state.Cut, state.Leak, state.Bias = max(state.Cut, lead.frames[f].Cut), lead.frames[f].Leak, max(state.Bias, lead.frames[f].Bias)
	}
	if err == nil && len(lead.frames) < len(p.Frames) {
		second.state.Cut, second.state.Leak = max(second.state.Cut, lead.state.Cut), lead.state.Leak
		result.Last = [2]*State{lead.state, second.state}
	}
	return result, err
}

// follow takes the run through a slab that another has made.
func (r *run) follow(s *slab) error {
	// A solution this much worse than the first run may be is unstable. It is tried again with
	// an artificial diffusion that reaches safer times as far into the tails.
	const unstable, safer, mostTries = 2, 16, 8
	for first := true; first || s.from < s.to; first = false {
		y, load, err := r.enter(s)
		if err != nil {
			return err
		}
		part, vacuum := *s, r.vacuum
		for tries := 0; ; tries++ {
			shots, good, err := r.advance(y, load, &part, false)
			if err == nil && tries == mostTries {
				err = errors.New("the run of higher degree is unstable")
			}
			if err != nil {
				return r.stopped(s.from, err)
			}
			if good == 0 {
				part.to = part.from + (part.to-part.from)/2
			} else if r.Fixed {
				r.keep(y, s, shots[:good])
				break
			} else if last := r.assess(y, shots[good-1], 1); last.roughness < unstable*float64(1+tries*tries) || last.time == s.from {
				r.keep(y, s, shots[:good])
				break
			}
			if !r.Fixed && (good > 0 || tries > 0) {
				vacuum *= safer
				s.vacuum(y.vacuum, vacuum)
				y.time, y.shift = math.NaN(), math.NaN()
			}
		}
		s.from = r.state.Time
	}
	return nil
}

// enter returns the system of a slab, and the load of the latest state on it, which keeps its mass.
func (r *run) enter(s *slab) (*system, []float64, error) {
	y, err := newSystem(r.ctx, &r.Equation, s, r.degree, 2*r.degree+2)
	if err != nil {
		return nil, nil, err
	}
	if y.stableDegree = r.Degrees[0]; r.state != nil && r.state.Time == r.Start.Time && r.Start.Rough {
		r.state = nil // the last mesh has not resolved it
	}
	if s.contrast > 0 {
		r.contrast = s.contrast
	}
	s.vacuum(y.vacuum, r.vacuum)
	r.unknowns = max(r.unknowns, y.Space.Len())
	if r.MeanField != nil {
		y.closure = r.MeanField.newClosure(y.Operator, s.levels, r.inTime/2)
	}
	load, err := r.loadOf(y, r.state, r.inTime/10)
	if err != nil {
		return nil, nil, err
	} else if r.Logarithmic {
		r.mass, y.opening = 1, r.openingOf(y.Space)
		return y, load, nil
	}
	mass := sum(load)
	if !(mass > 0 && mass < math.Inf(1)) && r.state != nil {
		return nil, nil, r.stopped(s.from, errors.New("the density has blown up"))
	} else if !(mass > 0) {
		return nil, nil, pde.Refuse("mesh", "no point of it sees the start's mass: use a finer mesh")
	}
	if r.state == nil {
		r.mass = 1 - floats.Sum(r.Start.Exited)
	}
	for i := range load {
		load[i] *= r.mass / mass
	}
	return y, load, nil
}

// keep takes over the good snapshots of a slab.
func (r *run) keep(y *system, s *slab, shots []*snapshot) {
	cut, leak, from, exited, unit := 0.0, 0.0, s.from, r.Start.Exited, 1.0
	if r.state != nil {
		cut, leak, exited = r.state.Cut, r.state.Leak, r.state.Exited
	}
	if r.Exits > 0 {
		unit = r.mass
	}
	open, before := !r.holdsWells(s) || !r.holdsExits(s), r.mass
	for k, shot := range shots {
		if r.Carried {
			shot.cut = rimOf(y.Space, shot.u)
		} else if shot.log != nil {
			shot.cut, _ = spilled(y.Space, shot.u)
		} else if shot.time == s.from {
			shot.cut = 0 // the artificial diffusion has had no time to act
		}
		if cut = max(cut, unit*shot.cut); open {
			leak += unit * shot.leak * (shot.time - from)
		}
		survivors, bias := r.survive(y, s, shot, from, before, cut)
		from, before = shot.time, survivors
		if isFrame := len(r.frames) < len(r.Frames) && r.Frames[len(r.frames)] == shot.time; isFrame || k == len(shots)-1 {
			r.state = r.stateOf(y, shot)
			if r.state.Vacuum = slices.Clone(y.vacuum); shot.time > s.from {
				for c, strain := range y.strains {
					r.state.Vacuum[c] = strain.share
				}
			}
			r.state.Exited, r.state.Bias, r.state.Parted = floats.AddTo(make([]float64, r.Exits), exited, shot.left), bias, shot.parted
			if r.state.Cut, r.state.Leak = cut, leak; isFrame {
				r.frames = append(r.frames, r.state)
			}
			if isFrame && r.Exits > 0 {
				r.state.Rates = y.exitRates(shot.u, shot.time)
			}
		}
	}
	if r.Reaction != nil || r.Exits > 0 {
		y.Mass(y.load, nil, shots[len(shots)-1].u)
		r.mass = sum(y.load)
	}
}

// rimOf returns the largest size of a function at the boundary's vertices, over its peak.
func rimOf(V *fem.Space, u []float64) (rim float64) {
	for _, side := range V.Mesh.Sides() {
		rim = max(rim, math.Abs(u[side.From]))
	}
	return rim / slices.Max(u)
}

// holdsWells reports whether whatever leaves the mass must come back, since there is only
// one well, or all lie in one piece with it.
func (r *run) holdsWells(s *slab) bool {
	if len(r.Wells) < 2 || s.levels == nil || s.motion != nil {
		return len(r.Wells) == 1 || s.levels == nil
	}
	live := make([]bool, len(s.levels))
	for c, level := range s.levels {
		live[c] = level > 1e3*r.Vacuum
	}
	if !slices.Contains(live, true) {
		return false
	}
	m, _ := s.mesh.Subset(live)
	_, pieces := m.Components()
	locator := mesh.NewLocator(m)
	return pieces == 1 && !slices.ContainsFunc(r.Wells, func(p [2]float64) bool {
		c, _, _ := locator.Locate(p[0], p[1])
		return c < 0
	})
}

func (r *run) stopped(t float64, cause error) error {
	if _, undefined := errors.AsType[*UndefinedError](cause); undefined {
		return cause
	}
	if r.ctx.Err() != nil {
		return pde.Overdue(r.ctx, &pde.ToleranceError{Limit: fmt.Sprintf("the run was interrupted at t = %.6g", t)})
	}
	return &pde.ToleranceError{Limit: fmt.Sprintf("the run stopped at t = %.6g, because %v", t, cause)}
}
