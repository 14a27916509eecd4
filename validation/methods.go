package validation

import (
	"context"

	"github.com/fempde/fempde/internal/par"
	"github.com/fempde/fempde/pde"
	"github.com/fempde/fempde/pde/coulomb"
	"github.com/fempde/fempde/pde/fokkerplanck"
	"github.com/fempde/fempde/pde/langevin"
	"github.com/fempde/fempde/pde/svgd"
	"github.com/fempde/fempde/pde/transport"
	"github.com/fempde/fempde/problems"
	"github.com/fempde/fempde/validation/particles"
)

// builtin runs the particle method of the job's equation.
func (j *job) builtin(ctx context.Context) (*particles.Result, error) {
	if p, ok := problems.As[coulomb.Problem](j.problem); ok {
		return j.gas(ctx, p)
	}
	if p, ok := problems.As[fokkerplanck.Problem](j.problem); ok && p.Steady != nil {
		return j.settled(ctx, *p)
	} else if ok {
		return particles.Diffusion(ctx, *p, j.Options)
	}
	if p, ok := problems.As[svgd.Problem](j.problem); ok {
		return particles.SVGD(ctx, *p, j.Options)
	}
	if p, ok := problems.As[langevin.Problem](j.problem); ok {
		return particles.Langevin(ctx, *p, j.Options)
	}
	// Any other solution is a path of densities with a velocity.
	r, err := j.solved(ctx)
	if err != nil {
		return nil, err
	}
	var logInitial pde.Func
	if p, ok := problems.As[transport.Problem](j.problem); ok {
		logInitial = p.LogDensity
	}
	return particles.Flow(ctx, r.solution, j.problem.Settings(), logInitial, j.Options)
}

func (j *job) gas(ctx context.Context, p *coulomb.Problem) (*particles.Result, error) {
	s, o := j.problem.Sampler, j.Options
	chain := particles.Chain{Beta: s.Beta, Friction: s.Friction, Warmup: s.Warmup, Thin: s.Thin}
	if j.null {
		// The replicas are well-spaced snapshots of a few well-tuned chains.
		const chains, mostOnLine = 4, 72
		if p.Domain.Dim == 1 { // where neighbours are close, and steps short
			o.Replicas = min(o.Replicas, max(mostOnLine, 30_000/o.Particles))
		}
		chain = particles.Chain{Beta: s.Beta, Snapshots: par.Chunks(o.Replicas, chains)}
		o.Replicas, o.Step = chains, 0
	}
	chain.Equilibrium = func(ctx context.Context) (pde.Solution, error) {
		r, err := j.solved(ctx)
		if err != nil {
			return nil, err
		}
		return r.solution, nil
	}
	return particles.Gas(ctx, *p, o, chain)
}
