package langevin

import (
	"context"
	"math"

	"gonum.org/v1/gonum/floats"

	"github.com/fempde/fempde/internal/simd"
	"github.com/fempde/fempde/pde"
	"github.com/fempde/fempde/pde/evolve"
)

// store is the solution's fields on one grid.
type store struct {
	*grid
	// densities runs over the frames, and errors has the L¹ error of each, if known.
	densities [][]float64
	errors    []float64
	// plan is the plan's density, and potentials holds each φₖ on its own factor.
	plan       []float64
	potentials [][]float64
	// modes holds the changes of the density that belong to the rates of a steady state.
	modes [][]float64
}

// smoothPicture is the least number of nodes of a stored density in two dimensions.
const smoothPicture = 8000

// collapse combines the runs, as the ladder combined their numbers, on one grid.
func (c *climber) collapse(ctx context.Context, result *evolve.Result, finest *level) *store {
	p, target := c.problem, finest
	if n := parts(result.Runs[len(result.Runs)-1].Index); !p.Mesh.Fixed() && finest.dim() == 2 && finest.size < smoothPicture {
		n = int(math.Ceil(float64(n) * math.Sqrt(smoothPicture/float64(finest.size))))
		if finer, err := c.level(ctx, c.linesAt(n)); err == nil {
			target = finer
		}
	}
	volumes := target.volumes()
	s := &store{grid: target.grid, plan: target.plan(), potentials: target.potentials}
	floats.Div(s.plan, volumes)
	for frame, weights := range result.Weights {
		best, rival := make([]float64, s.size), make([]float64, s.size)
		var density []float64
		for i, rivalWeight := range withoutCoarsest(result.Runs, weights) {
			if weights[i] == 0 && rivalWeight == 0 {
				continue
			}
			l := c.levels[result.Runs[i].Index]
			density = floats.DivTo(make([]float64, l.size), result.Runs[i].States[frame][:l.size], l.volumes())
			if l != target {
				density = p.newField(l.grid, density, c.noise()).on(s.grid)
			}
			floats.AddScaled(best, weights[i], density)
			floats.AddScaled(rival, rivalWeight, density)
		}
		if len(weights) > 1 {
			keepPositive(best, density)
			// The mass is one but for the error of interpolation.
			floats.Scale(1/floats.Dot(best, volumes), best)
			s.errors = append(s.errors, distance(best, rival, volumes))
		}
		s.densities = append(s.densities, best)
	}
	return s
}

// withoutCoarsest returns the weights of an extrapolation that is one order lower,
// or, if the finest run stands alone, one order higher.
func withoutCoarsest(runs []*evolve.Run, weights []float64) []float64 {
	rival, last := make([]float64, len(runs)), len(runs)-1
	first := last
	for first > 0 && weights[first-1] != 0 && runs[first-1].Index == runs[first].Index-1 {
		first--
	}
	if first++; first > last {
		first = max(0, last-1)
	}
	var squares []float64
	for _, r := range runs[first:] {
		squares = append(squares, r.Level.Spacing*r.Level.Spacing)
	}
	lower := lagrange(squares, 0)
	copy(rival[first:], lower[:])
	return rival
}

// keepPositive bends an extrapolated density away from zero, smoothly, where it is
// below half of the finest run's. That happens only in tails that no grid resolves.
func keepPositive(density, finest []float64) {
	for i, own := range finest {
		if density[i] < own/2 {
			density[i] = own * (own / (4 * (own - density[i])))
		}
	}
}

// distance returns the L¹ distance between two densities.
func distance(a, b, volumes []float64) (total float64) {
	for i, volume := range volumes {
		total += volume * math.Abs(a[i]-b[i])
	}
	return total
}

// annotate adds to each frame the error of its stored density: as estimated, and
// against the exact one if the problem has that.
func (s *store) annotate(p *Problem, report *pde.Report) {
	volumes := s.volumes()
	for k := range report.Frames {
		frame := &report.Frames[k]
		if s.errors != nil && !p.NumbersOnly {
			frame.Quantities = append(frame.Quantities, pde.Quantity{Name: "field_error", Value: s.errors[k], Role: pde.Diagnostic})
		}
		if p.Exact.LogDensity == nil {
			continue
		}
		exact := s.tabulate(p.Exact.LogDensity, frame.Time)
		floats.AddConst(-floats.Max(exact), exact)
		simd.Exp(exact, exact)
		floats.Scale(1/floats.Dot(exact, volumes), exact)
		frame.Quantities = append(frame.Quantities,
			pde.Quantity{Group: pde.ExactErrors, Name: "density", Value: distance(s.densities[k], exact, volumes), Role: pde.Diagnostic})
	}
}
