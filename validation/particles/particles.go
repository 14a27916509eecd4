// Package particles holds the particle method of each equation: [Flow] for a
// transport, [Diffusion] for Fokker–Planck, [SVGD], [Langevin] for the projected
// Langevin dynamics, and [Gas] for a conditioned Coulomb gas.
//
// A result depends on the seed, and not on the number of threads. The problems must
// give the gradients of their potentials.
package particles

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"

	"github.com/fempde/fempde/internal/audit"
	"github.com/fempde/fempde/internal/par"
	"github.com/fempde/fempde/pde"
	"github.com/fempde/fempde/validation/internal/law"
	"github.com/fempde/fempde/validation/internal/limit"
	"github.com/fempde/fempde/validation/internal/random"
	"github.com/fempde/fempde/validation/internal/wall"
)

// Options is what every method takes.
type Options struct {
	// Particles is the number in each system, and Replicas the number of independent
	// systems, where zero means one.
	Particles, Replicas int
	// From, if given, holds the start of each system in turn. Otherwise the start is drawn.
	From pde.Points
	// Times, if given, ascend and take the place of the problem's frames.
	Times []float64
	// Steps or Step, if positive, fixes the number or the size of the steps. Otherwise
	// the method keeps its bias below the sampling noise.
	Steps int
	Step  float64
	Seed  uint64
	// Plain asks for the method as others would write it, to measure its noise. It has
	// no reduction of variance, and follows paths only to a small part of that noise.
	Plain bool
	// Progress, if set, is as in [pde.Settings].
	Progress func(stage string, done float64)
}

// Result holds the particles in each frame.
type Result struct {
	// Times is nil for a gas, which has one frame.
	Times []float64
	// Frames holds Systems systems each, one after another. They lie within any periods,
	// and a particle that has taken an exit is NaN.
	Frames  []pde.Points
	Systems int
	// LogJacobian, from [Flow], holds ln det of the flow map's derivative in each frame.
	LogJacobian [][]float64
	// Departures is empty unless there are exits.
	Departures
	Work
}

// Work says what a method did for one system. Warm-up is included.
type Work struct {
	Steps int `json:"steps"`
	// ForceEvaluations counts those for the whole system.
	ForceEvaluations int `json:"force_evaluations"`
	// Bandwidth is the last one of an SVGD.
	Bandwidth float64 `json:"bandwidth,omitempty"`
	*ChainWork
}

// ChainWork says what a Metropolis chain did.
type ChainWork struct {
	// Step and Friction are those after the warm-up, and Thin is the number of steps
	// between snapshots.
	Step     float64 `json:"step"`
	Friction float64 `json:"friction"`
	Warmup   int     `json:"warmup"`
	Thin     int     `json:"thin"`
	// ConstraintError is the most by which a state after the warm-up missed a constraint.
	ConstraintError float64 `json:"constraint_error"`
	// Rejection is the mean over the replicas, and ByReplica holds that of each.
	Rejection Rejection   `json:"rejection"`
	ByReplica []Rejection `json:"-"`
}

// Rejection holds the shares of the steps after the warm-up that were rejected, by cause.
type Rejection struct {
	// Forward and Backward are for a projection on the constraints that failed, in the
	// step or in its reverse.
	Forward  float64 `json:"newton_forward"`
	Backward float64 `json:"newton_backward"`
	// Reversibility is for a reverse step that ended elsewhere than at the start.
	Reversibility float64 `json:"reversibility"`
	// Region is for a step that left too many or too few particles in a region.
	Region float64 `json:"region"`
	// Metropolis is the mean chance of failing the Metropolis test.
	Metropolis float64 `json:"metropolis"`
	Total      float64 `json:"total"`
}

// mostSteps bounds the steps that a method chooses for itself.
const mostSteps = 10_000_000

// plan is what all the systems of a run share.
type plan struct {
	Options
	dim   int
	start float64
	wall  *wall.Wall
	// wrap is that of the domain, and nil without periods.
	wrap func(x pde.Points)
	rng  *rand.Rand
}

func newPlan(s *pde.Settings, dim int, o Options) (*plan, error) {
	p := &plan{Options: o, dim: dim, start: s.Time.Start, rng: random.New(o.Seed, random.Sampling)}
	if p.Replicas = max(1, o.Replicas); len(p.Times) == 0 {
		p.Times = s.Time.Frames()
	}
	switch {
	case o.Particles < 1:
		return nil, pde.Refuse("particles", "there must be at least one")
	case o.From != nil && (len(o.From) != dim || o.From.Len() != p.total()):
		return nil, pde.Refuse("from", "it must hold %d points with %d coordinates", p.total(), dim)
	}
	err := cmp.Or(limit.Steps(o.Steps, o.Step, p.Times[len(p.Times)-1]-p.start),
		limit.Values(float64(p.Particles)*float64(p.Replicas)*float64(len(p.Times)*dim)))
	if err != nil {
		return nil, err
	}
	if p.wall, err = wall.Of(s.Domain); err != nil {
		return nil, err
	}
	p.wrap, p.From = s.Domain.Wrapper(), s.Domain.Wrapped(o.From)
	for i := 0; p.wall != nil && o.From != nil && i < o.From.Len(); i++ {
		if x := wall.At(p.From, i); !p.wall.Contains(x) && p.wall.Distance(x) > 1e-11*p.wall.Size {
			return nil, pde.Refuse("from", "row %d, %s, lies outside the domain", i+1, audit.Format(o.From.At(i)))
		}
	}
	return p, nil
}

func (p *plan) total() int { return p.Particles * p.Replicas }

// wrapping returns a function that takes f at the images of its points within the periods.
func (p *plan) wrapping(f pde.VectorFunc) pde.VectorFunc {
	if p.wrap == nil {
		return f
	}
	return func(out [][]float64, x pde.Points, t float64) {
		x = law.Clone(x)
		p.wrap(x)
		f(out, x, t)
	}
}

func (p *plan) tell(done float64) {
	if p.Progress != nil {
		p.Progress("sampling", done)
	}
}

// begin returns the start of all the systems: the user's, or draws from a law.
func (p *plan) begin(ctx context.Context, initial func() (*law.Law, error)) (pde.Points, error) {
	if p.From != nil {
		return law.Clone(p.From), nil
	}
	l, err := initial()
	if err != nil {
		return nil, err
	}
	return l.Draw(ctx, p.total(), p.rng)
}

// leg is the stretch of time that ends in a frame, with its number of steps if that is fixed.
type leg struct {
	from, to float64
	steps    int
}

// legs shares any fixed steps among the frames, so that each frame ends one.
func (p *plan) legs() ([]leg, error) {
	legs, from, moving := make([]leg, len(p.Times)), p.start, 0
	for k, to := range p.Times {
		if legs[k], from = (leg{from: from, to: to}), to; to > legs[k].from {
			moving++
		}
	}
	if p.Steps > 0 && p.Steps < moving {
		return nil, pde.Refuse("steps", "each frame ends a step, so %d frames need more than %d", moving, p.Steps)
	}
	left := p.Steps
	for k := range legs {
		l := &legs[k]
		switch length := l.to - l.from; {
		case length <= 0:
		case p.Steps > 0:
			moving--
			l.steps = min(max(int(math.Round(float64(left)*length/(from-l.from))), 1), left-moving)
			left -= l.steps
		case p.Step > 0:
			l.steps = int(math.Ceil(length / p.Step * (1 - 1e-9)))
		}
	}
	return legs, nil
}

// mover carries one group of particles through time.
type mover interface {
	// advance moves the particles, in place, to the end of a leg.
	advance(ctx context.Context, l leg) error
	work() Work
}

// run moves the points x in independent groups of the given size, and records the frames.
// A group's mover is told the number of its first point.
func (p *plan) run(ctx context.Context, x pde.Points, size int, newMover func(first int, group pde.Points, rng *rand.Rand) mover) (*Result, error) {
	legs, err := p.legs()
	if err != nil {
		return nil, err
	}
	result := &Result{Times: p.Times, Systems: p.Replicas}
	for range legs[1:] {
		result.Frames = append(result.Frames, pde.NewPoints(p.dim, x.Len()))
	}
	result.Frames = append(result.Frames, x)
	groups := par.Chunks(x.Len(), size)
	streams, works := random.Forks(p.rng, groups), make([]Work, groups)
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	par.For(x.Len(), size, func(_, lo, hi int) {
		if ctx.Err() != nil {
			return
		}
		m := newMover(lo, x.Slice(lo, hi), streams[lo/size])
		for f, l := range legs {
			p.tell((float64(lo/size) + float64(f)/float64(len(legs))) / float64(groups))
			if l.to > l.from {
				if err := m.advance(ctx, l); err != nil {
					cancel(err)
					return
				}
			}
			if p.wrap != nil {
				p.wrap(x.Slice(lo, hi))
			}
			for k := range x {
				copy(result.Frames[f][k][lo:hi], x[k][lo:hi])
			}
		}
		works[lo/size] = m.work()
	})
	if ctx.Err() != nil {
		return nil, context.Cause(ctx)
	}
	result.Work = slices.MaxFunc(works, func(a, b Work) int { return a.Steps - b.Steps })
	return result, nil
}

// diverged returns the error of a run that cannot get past time t.
func diverged(t float64, l leg) error {
	if l.steps > 0 {
		return fmt.Errorf("the particles diverged at t = %.6g: the step %.3g is too long, or the force is undefined where they went", t, (l.to-l.from)/float64(l.steps))
	}
	return fmt.Errorf("the particles cannot be followed past t = %.6g: the force is too stiff, or undefined where they went", t)
}
