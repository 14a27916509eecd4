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
// at a wall or an exit.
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
	drift, temperature := p.wrapping(drift), problem.Diffusivity()
	var variance []pde.Func
	if problem.Schedule != nil || problem.Mobility != nil || problem.Noise != nil {
		variance = varianceOf(&problem)
		temperature = newKicks(p, variance, group, nil).hottest(x.Slice(0, min(group, x.Len())))
	}
	var edge *support
	if problem.Potential != nil && problem.Domain.Shape == nil && temperature > 0 {
		edge = p.findSupport(problem.Potential, x, temperature)
	}
	exits := newExits(p, &problem)
	result, err := p.run(ctx, x, group, func(first int, x pde.Points, rng *rand.Rand) mover {
		scheme := newHeun(p, x, func(out, x pde.Points, t float64) {
			if drift(out, x, t); edge != nil {
				edge.tame(out, x, temperature)
			}
		}, temperature, independently(rng))
		if scheme.supports = []*support{edge}; variance != nil {
			scheme.kicks, scheme.kick = newKicks(p, variance, x.Len(), rng), pde.NewPoints(p.dim, x.Len())
		}
		if exits != nil {
			scheme.absorber, scheme.free = newAbsorber(p, exits, first, x, rng), pde.NewPoints(p.dim, x.Len())
			scheme.narrow(scheme.absorber.begin())
		}
		return scheme
	})
	if err == nil && exits != nil {
		result.Departures = exits.Departures
	}
	return result, err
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
