package particles

import (
	"cmp"
	"context"
	"math"
	"math/rand/v2"

	"gonum.org/v1/gonum/floats"

	"github.com/fempde/fempde/pde"
)

// noisy moves a system of SVGD particles that also have a share of Langevin's drift and noise.
type noisy struct {
	*heun
	stein   *stein
	failure error
}

func newNoisy(s *stein, p *plan, x pde.Points, rng *rand.Rand) *noisy {
	n, gradient := &noisy{stein: s}, pde.NewPoints(len(x), x.Len())
	n.heun = newHeun(p, x, func(out, at pde.Points, t float64) {
		if n.done.ForceEvaluations%16 == 0 {
			s.adapt(x)
		}
		if !finite(at) {
			out[0][0] = math.NaN()
		} else if n.failure = cmp.Or(n.failure, s.velocity(out, at, t)); n.failure != nil {
			out[0][0] = math.NaN()
		}
		evaluate(s.Gradient, gradient, at, t)
		for k, slope := range gradient {
			floats.AddScaled(out[k], -s.Langevin, slope)
		}
	}, s.Langevin, independently(rng))
	return n
}

func (n *noisy) advance(ctx context.Context, l leg) error {
	err := n.heun.advance(ctx, l)
	n.done.Bandwidth = n.stein.bandwidth
	return cmp.Or(n.failure, err)
}
