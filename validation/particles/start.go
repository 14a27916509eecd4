package particles

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/spatial/r2"

	"github.com/fempde/fempde/internal/missed"
	"github.com/fempde/fempde/internal/region"
	"github.com/fempde/fempde/pde"
	"github.com/fempde/fempde/pde/coulomb"
	"github.com/fempde/fempde/validation/internal/law"
	"github.com/fempde/fempde/validation/internal/wall"
)

// starts returns the start of each replica, and whether it is near equilibrium already.
func (g *gas) starts(ctx context.Context) (start func(replica int) pde.Points, settled bool, err error) {
	if g.From != nil {
		return func(j int) pde.Points {
			x := law.Clone(g.From.Slice(j*g.Particles, (j+1)*g.Particles))
			g.meetQuotas(x)
			return x
		}, false, nil
	}
	x := g.convexStart(ctx)
	if settled = x == nil; settled {
		x, err = g.meshStart(ctx)
	}
	if g.dim == 3 && err == nil {
		// Random angles bring some charges far too close for a cold gas.
		x, settled = law.Revolve(x, g.rng), g.loose()
	}
	return func(int) pde.Points { return x }, settled, err
}

// convexStart returns points spread as exp(−2V), which has the second moment of the gas
// by the virial theorem. It returns nil unless the energy has but one basin.
func (g *gas) convexStart(ctx context.Context) pde.Points {
	if g.dim != 2 || g.wall != nil || len(g.quotas) > 0 || g.problem.Temperature > 0 || g.heavy {
		return nil
	}
	// Whatever fails here, the mesh solver has the better words for it.
	l, err := law.OfFormula(ctx, pde.Plane(), region.Density{Log: g.problem.Potential.Value.Scaled(-2)})
	if err != nil {
		return nil
	}
	x, _, err := l.Spread(ctx, g.Particles, g.rng)
	if err != nil {
		return nil
	}
	probes, err := l.Draw(ctx, 1024, g.rng)
	if err != nil {
		return nil
	}
	for k := range probes { // look well beyond the gas too
		for i, v := range probes[k] {
			probes[k][i] = x[k][0] + (v-x[k][0])*float64(1+i/256)
		}
	}
	slopes := pde.NewPoints(2, probes.Len())
	for _, c := range g.statistics {
		if c.Relation != coulomb.Equals || c.Pair.Value != nil {
			return nil
		}
		c.Statistic.Gradient(slopes, probes, 0)
		if slices.ContainsFunc(slopes, func(s []float64) bool { return floats.Min(s) != floats.Max(s) }) {
			return nil
		}
	}
	g.problem.Potential.Gradient(slopes, probes, 0)
	for i := range probes.Len() {
		for j := max(0, i-32); j < i; j++ {
			if !(r2.Dot(r2.Sub(wall.At(slopes, i), wall.At(slopes, j)), r2.Sub(wall.At(probes, i), wall.At(probes, j))) >= 0) {
				return nil
			}
		}
	}
	return x
}

// meshStart returns points that are spread evenly over the equilibrium measure.
func (g *gas) meshStart(ctx context.Context) (pde.Points, error) {
	solution, err := g.equilibrium(ctx)
	if err != nil {
		return nil, err
	}
	fields, err := solution.Fields(ctx)
	if err != nil {
		return nil, err
	}
	l, err := law.OfFrame(solution, fields, 0)
	if err != nil {
		return nil, err
	}
	x, singular, err := l.Spread(ctx, g.Particles, g.rng)
	if err != nil {
		return nil, err
	}
	// Charge on a wall or a rim becomes a layer on the side where it is pressed against it.
	var mirrors []wall.Mirror
	for _, q := range g.quotas {
		multiplier := solution.Report().Results.Value(fmt.Sprint("multipliers.", q.number))
		mirrors = append(mirrors, wall.Mirror{Wall: q.Wall, Side: wall.Side(math.Copysign(1, multiplier))})
	}
	if g.wall != nil {
		mirrors = append(mirrors, wall.Mirror{Wall: g.wall, Side: wall.Inner})
	}
	depth := bulkSpread(x) / float64(g.Particles)
	for _, m := range mirrors {
		for i := range g.Particles {
			p := wall.At(x, i)
			if singular[i] && m.Distance(p) < 2e-3*m.Size || m.Wall == g.wall && !m.Contains(p) {
				foot, normal := m.Nearest(p)
				wall.Put(x, i, r2.Sub(foot, r2.Scale(float64(m.Side)*depth*(0.3+g.rng.Float64()), normal)))
			}
		}
	}
	g.meetQuotas(x)
	return x, nil
}

func (g *gas) equilibrium(ctx context.Context) (pde.Solution, error) {
	if g.Equilibrium != nil {
		return g.Equilibrium(ctx)
	}
	solution, err := coulomb.Solve(ctx, *g.posed)
	if _, err := missed.Tolerance(solution, err); err != nil {
		return nil, err
	}
	return solution, nil
}

// meetQuotas carries the particles nearest to a rim across it, as many as are too many
// or too few in its region.
func (g *gas) meetQuotas(x pde.Points) {
	depth := bulkSpread(x) / float64(g.Particles)
	for _, q := range g.quotas {
		inside := len(q.members(x, true))
		surplus, side := inside-q.most, 1.0
		if inside < q.least {
			surplus, side = q.least-inside, -1
		}
		movers := q.members(x, side > 0)
		slices.SortFunc(movers, func(i, j int) int { return cmp.Compare(q.Distance(wall.At(x, i)), q.Distance(wall.At(x, j))) })
		for _, i := range movers {
			foot, normal := q.Nearest(wall.At(x, i))
			p := r2.Add(foot, r2.Scale(side*depth*(1+q.Distance(wall.At(x, i))/q.Size), normal))
			if surplus > 0 && q.Contains(p) == (side < 0) && (g.wall == nil || g.wall.Contains(p)) {
				wall.Put(x, i, p)
				surplus--
			}
		}
	}
}
