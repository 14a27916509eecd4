package particles

import (
	"context"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"

	"gonum.org/v1/gonum/floats"

	"github.com/fempde/fempde/internal/par"
	"github.com/fempde/fempde/internal/region"
	"github.com/fempde/fempde/pde"
	"github.com/fempde/fempde/pde/langevin"
	"github.com/fempde/fempde/validation/internal/law"
)

// Langevin simulates the projected Langevin dynamics by the scheme of [Diffusion].
// Each conditional drift is estimated from the system itself, by least squares on
// splines: of the drift, or for [langevin.Gradient] of its potential.
//
// The projection leaves each marginal to fluctuate by itself. Across a sharp coupling
// that is far more noise than independent draws of it have. So, unless the method is
// plain, the start is stratified and neighbours in a marginal get opposite kicks there,
// which keeps the marginals quiet and changes no particle's law.
func Langevin(ctx context.Context, problem langevin.Problem, o Options) (*Result, error) {
	problem, err := problem.Complete()
	if err != nil {
		return nil, err
	}
	for _, m := range problem.Marginals {
		if m.Gradient == nil || problem.CostGradient == nil {
			return nil, pde.Refuse("projected-langevin", "particles need the gradients of the cost and the marginals")
		}
	}
	p, err := newPlan(&problem.Settings, problem.Domain.Dim, o)
	if err != nil {
		return nil, err
	}
	x, err := p.beginCoupling(ctx, &problem)
	if err != nil {
		return nil, err
	}
	d, supports := problem.Dimension, make([]*support, len(problem.Marginals))
	for m, marginal := range problem.Marginals {
		supports[m] = p.findSupport(marginal.Potential, x[m*d:][:d], problem.Epsilon)
	}
	return p.run(ctx, x, p.Particles, func(_ int, x pde.Points, rng *rand.Rand) mover {
		scratch := pde.NewPoints(len(x), x.Len())
		fits := make([]regression, len(problem.Marginals))
		drift := func(out, x pde.Points, t float64) {
			evaluate(problem.CostGradient, out, x, t)
			par.For(len(fits), 1, func(_, m, _ int) {
				own, force, slope := x[m*d:][:d], out[m*d:][:d], scratch[m*d:][:d]
				fits[m].removeFit(force, own, d > 1 && problem.Projection == langevin.Gradient)
				evaluate(problem.Marginals[m].Gradient, slope, own, t)
				if supports[m] != nil {
					supports[m].tame(slope, own, 1)
				}
				for k := range force {
					floats.AddScaled(force[k], problem.Epsilon, slope[k])
					floats.Scale(-1, force[k])
				}
			})
		}
		scheme := newHeun(p, x, drift, problem.Epsilon, independently(rng))
		if scheme.supports = supports; !p.Plain {
			scheme.shake = func(noise, x pde.Points) {
				for m := range fits {
					antithetic(noise[m*d:][:d], x[m*d:][:d], rng)
				}
			}
		}
		return scheme
	})
}

// antithetic draws standard normal noise that is opposite for two particles in one cell of a grid.
func antithetic(noise, x pde.Points, rng *rand.Rand) {
	side := int(math.Pow(float64(x.Len()), 1/float64(1+len(x)))) + 1
	cells := make([]int, x.Len())
	for _, coordinate := range x {
		some := sortedSample(coordinate)
		lo, scale := some[0], float64(side)/(some[len(some)-1]-some[0])
		for i, v := range coordinate {
			cells[i] = cells[i]*side + min(max(int((v-lo)*scale), 0), side-1)
		}
	}
	// Partners would stay so for long, were the particles always taken in the same order.
	waiting, stride := make([]int, slices.Max(cells)+1), 1+rng.IntN(64)
	for first := range stride {
		for i := first; i < len(cells); i += stride {
			partner := waiting[cells[i]] - 1
			for _, component := range noise {
				if partner < 0 {
					component[i] = rng.NormFloat64()
				} else {
					component[i] = -component[partner]
				}
			}
			if waiting[cells[i]] = 0; partner < 0 {
				waiting[cells[i]] = i + 1
			}
		}
	}
}

// drawEvenly is [plan.begin] with each system stratified, unless the method is plain.
func (p *plan) drawEvenly(ctx context.Context, initial func() (*law.Law, error)) (pde.Points, error) {
	if p.Plain {
		return p.begin(ctx, initial)
	}
	l, err := initial()
	systems := make([]pde.Points, p.Replicas)
	for j := 0; j < len(systems) && err == nil; j++ {
		systems[j], err = l.Stratified(ctx, p.Particles, p.rng)
	}
	if err != nil {
		return nil, err
	}
	return law.Join(systems...), nil
}

// beginCoupling returns the start: the user's, or draws of the initial density or of
// the product of the marginals.
func (p *plan) beginCoupling(ctx context.Context, problem *langevin.Problem) (pde.Points, error) {
	if p.From != nil {
		return law.Clone(p.From), nil
	}
	var product pde.Points
	for m, marginal := range problem.Marginals {
		x, err := p.drawEvenly(ctx, func() (*law.Law, error) {
			d := region.Density{Key: fmt.Sprint("projected-langevin.marginals.", m), Log: marginal.Potential.Scaled(-1)}
			return law.OfFormula(ctx, pde.Domain{Dim: problem.Dimension}, d)
		})
		if err != nil {
			return nil, err
		}
		product = append(product, x...)
	}
	if problem.LogInitial == nil {
		return product, nil
	}
	return p.drawEvenly(ctx, func() (*law.Law, error) {
		d := region.Density{Key: "projected-langevin.initial", Log: problem.LogInitial, Time: p.start}
		if p.dim == 2 {
			return law.OfFormula(ctx, pde.Plane(), d)
		}
		return law.InSpace(ctx, p.dim, d)
	})
}
