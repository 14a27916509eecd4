package particles

import (
	"context"
	"math/rand/v2"

	"gonum.org/v1/gonum/floats"

	"github.com/fempde/fempde/internal/region"
	"github.com/fempde/fempde/pde"
	"github.com/fempde/fempde/pde/fokkerplanck"
	"github.com/fempde/fempde/validation/internal/law"
	"github.com/fempde/fempde/validation/internal/wall"
)

// Diffusion simulates Itô's dX = b dt + σ dW, reflected at any wall and absorbed at any exit. The
// scheme is stochastic Heun, with Platen's terms where σ varies in space. That has weak order 2, and order 1
// at a wall or an exit. In a mean field the particles of each system interact, and their cloud stands for the density.
func Diffusion(ctx context.Context, problem fokkerplanck.Problem, o Options) (*Result, error) {
	problem.Complete()
	if err := problem.Check(); err != nil {
		return nil, err
	}
	p, err := newPlan(&problem.Settings, problem.Domain.Dim, o)
	if err != nil {
		return nil, err
	}
	drift, err := driftOf(&problem)
	if err != nil {
		return nil, err
	}
	x, err := p.beginDiffusion(ctx, &problem)
	if err != nil {
		return nil, err
	}
	d := newDiffusion(p, &problem, drift, x)
	size := group
	if d.terms != nil {
		size = p.Particles
	}
	result, err := p.run(ctx, x, size, d.newMover)
	if err == nil && d.exits != nil {
		result.Departures = d.exits.Departures
	}
	return result, err
}

// diffusion is what all the groups of a run share. Each of its last four is nil unless the problem calls for it.
type diffusion struct {
	*plan
	drift       pde.VectorFunc
	temperature float64
	variance    []pde.Func
	terms       *terms
	edge        *support
	exits       *exits
}

func newDiffusion(p *plan, problem *fokkerplanck.Problem, drift pde.VectorFunc, x pde.Points) *diffusion {
	d := &diffusion{plan: p, drift: p.wrapping(drift), temperature: problem.Diffusivity(), exits: newExits(p, problem)}
	potential, first := problem.Potential, (*meanField)(nil)
	if problem.IsMeanField() {
		d.terms = newTerms(problem)
		first = newMeanField(p, d.terms, x.Slice(0, p.Particles))
		potential = potential.Given(problem.Means, first.meansAt(p.start))
	}
	if problem.Schedule != nil || problem.Mobility != nil || problem.Noise != nil {
		d.variance = varianceOf(problem)
		d.temperature = newKicks(p, d.variance, group, nil).follow(d.variance, first).hottest(x.Slice(0, min(group, x.Len())))
	}
	if potential != nil && problem.Domain.Shape == nil && d.temperature > 0 {
		d.edge = p.findSupport(potential, x, d.temperature)
	}
	return d
}

// newMover returns the scheme for a group x, which in a mean field is one system.
func (d *diffusion) newMover(first int, x pde.Points, rng *rand.Rand) mover {
	drift := func(out, x pde.Points, t float64) { d.drift(out, x, t) }
	s := newHeun(d.plan, x, func(out, x pde.Points, t float64) {
		if drift(out, x, t); d.edge != nil {
			d.edge.tame(out, x, d.temperature)
		}
	}, d.temperature, independently(rng))
	if s.supports = []*support{d.edge}; d.terms != nil {
		s.field = newMeanField(d.plan, d.terms, x)
		if drift = s.field.drift; d.terms.problem.BirthDeath > 0 {
			s.births = newBirths(s.field, d.edge, rng)
		}
		if len(d.terms.problem.Conserve) > 0 {
			s.projection = newProjection(s.field, x)
		}
	}
	if d.variance != nil {
		s.kicks, s.kick = newKicks(d.plan, d.variance, x.Len(), rng).follow(d.variance, s.field), pde.NewPoints(d.dim, x.Len())
	}
	if d.exits != nil {
		exits := *d.exits
		if s.kicks != nil && s.kicks.follows {
			exits.survey = s.field.following(exits.survey)
		}
		s.absorber, s.free = newAbsorber(d.plan, &exits, first, x, rng), pde.NewPoints(d.dim, x.Len())
		s.narrow(s.absorber.begin())
	}
	return s
}

// group is the number of independent particles that run by themselves, which fits the cache.
const group = 1024

func driftOf(problem *fokkerplanck.Problem) (pde.VectorFunc, error) {
	switch {
	case problem.Drift != nil || problem.Mobility != nil:
		return problem.ItoDrift(), nil
	case problem.Gradient == nil:
		return nil, pde.Refuse("fokker-planck.potential", "particles need its gradient")
	}
	return func(out [][]float64, x pde.Points, t float64) {
		problem.Gradient(out, x, t)
		for k := range out {
			floats.Scale(-1, out[k])
		}
	}, nil
}

// beginDiffusion returns the start: the user's, the problem's point, or draws of its density.
func (p *plan) beginDiffusion(ctx context.Context, problem *fokkerplanck.Problem) (pde.Points, error) {
	if p.From == nil && problem.Point != nil {
		point := problem.Domain.Wrapped(pde.PointsOf(problem.Point))
		if p.wall != nil && !p.wall.Contains(wall.At(point, 0)) {
			return nil, pde.Refuse("fokker-planck.initial.point", "it lies outside the domain")
		}
		p.From = law.Pick(point, make([]int, p.total()))
	}
	return p.begin(ctx, func() (*law.Law, error) {
		return law.OfFormula(ctx, problem.Domain, region.Density{Key: "fokker-planck.initial", Log: problem.LogInitial, Time: p.start})
	})
}

func independently(rng *rand.Rand) func(noise, x pde.Points) {
	return func(noise, _ pde.Points) {
		for _, component := range noise {
			for i := range component {
				component[i] = rng.NormFloat64()
			}
		}
	}
}
