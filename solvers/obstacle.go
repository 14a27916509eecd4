package solvers

import (
	"context"
	"math"
	"slices"
)

// Obstacle minimises ½uᵀAu − bᵀu over u ≥ g. The minimiser and its multiplier
// λ = Au − b satisfy u ≥ g and λ ≥ 0, with equality in one of the two in each row.
//
// The method is the primal–dual active set: guess the contact set, solve with u = g
// on it, release the rows whose λ is negative and add those that sank below g. It
// ends exactly, and for an M-matrix it cannot cycle. A step releases about one layer
// of rows, so on a fine mesh begin with [Obstacle.StartFrom]: the number of steps is
// then the same on every mesh.
type Obstacle struct {
	// Contact marks the rows where u = g. Solve starts from it and updates it.
	Contact []bool

	a, reduced *CSR
	options    Options
	solver     *SPD
	// factored is the contact set of the matrix that solver holds.
	factored []bool
}

const (
	maxObstacleSteps = 500
	// obstacleSlack is the share of a row's terms by which it may miss its sign. It
	// keeps round-off from moving a row back and forth.
	obstacleSlack = 1e-14
)

// NewObstacle prepares to solve with the symmetric matrix a, which must be positive
// definite once any one row is held. It keeps a and never changes it.
func NewObstacle(a *CSR, o Options) *Obstacle {
	return &Obstacle{Contact: make([]bool, a.Rows), a: a, reduced: a.Clone(), options: o}
}

// StartFrom guesses the contact set from that of a coarser problem. The
// interpolation has a row for each of o's unknowns and a column for each of coarse's.
func (o *Obstacle) StartFrom(coarse *Obstacle, interpolation *CSR) {
	for i := range o.Contact {
		share := 0.0
		cols, weights := interpolation.Row(i)
		for k, j := range cols {
			if coarse.Contact[j] {
				share += weights[k]
			}
		}
		o.Contact[i] = share > 0.499
	}
}

// Solve sets u and multiplier for the load b and the obstacle g, which is −Inf where
// there is none. The iterations that it reports are those of the active set. If that
// does not end, as it may not without an M-matrix, the [AccuracyError] holds the share of
// the rows that still move.
func (o *Obstacle) Solve(ctx context.Context, u, multiplier, b, g []float64) (Stats, error) {
	highest := 0
	for i, bound := range g {
		o.Contact[i] = o.Contact[i] && !math.IsInf(bound, -1)
		if bound > g[highest] {
			highest = i
		}
	}
	if len(g) > 0 && !slices.Contains(o.Contact, true) && !math.IsInf(g[highest], -1) {
		o.Contact[highest] = true
	}
	moved := 0
	for step := 1; step <= maxObstacleSteps; step++ {
		stats, err := o.Hold(ctx, u, multiplier, b, g)
		if stats.Iterations = step; err != nil {
			return stats, err
		}
		if moved = o.exchange(u, multiplier, b, g); moved == 0 {
			for i := range u {
				u[i], multiplier[i] = max(u[i], g[i]), max(multiplier[i], 0)
			}
			return stats, nil
		}
	}
	return Stats{Iterations: maxObstacleSteps}, &AccuracyError{Iterations: maxObstacleSteps, Reached: float64(moved) / float64(len(u))}
}

// exchange moves the rows that break their inequality, and returns their number.
func (o *Obstacle) exchange(u, multiplier, b, g []float64) (moved int) {
	for i, held := range o.Contact {
		if held && multiplier[i] >= 0 || !held && u[i] >= g[i] {
			continue
		}
		terms := math.Abs(b[i])
		cols, vals := o.a.Row(i)
		for k, j := range cols {
			terms += math.Abs(vals[k] * u[j])
		}
		miss := multiplier[i]
		if !held {
			miss = (u[i] - g[i]) * o.a.At(i, i)
		}
		if miss < -obstacleSlack*terms {
			o.Contact[i] = !held
			moved++
		}
	}
	return moved
}

// Hold solves with u = g on the contact set as it stands, whatever the signs. That
// is linear, so after a Solve it turns changes of b and g into those of the solution.
func (o *Obstacle) Hold(ctx context.Context, u, multiplier, b, g []float64) (Stats, error) {
	if err := o.factor(ctx); err != nil {
		return Stats{}, err
	}
	for i, held := range o.Contact {
		if u[i] = 0; held {
			u[i] = g[i]
		}
	}
	load := multiplier
	o.a.MulVec(load, u)
	for i, held := range o.Contact {
		if load[i] = b[i] - load[i]; held {
			load[i] = g[i]
		}
	}
	stats, err := o.solver.Solve(ctx, u, load)
	for i, held := range o.Contact {
		if held {
			u[i] = g[i]
		}
	}
	o.a.MulVec(multiplier, u)
	for i, held := range o.Contact {
		if multiplier[i] -= b[i]; !held {
			multiplier[i] = 0
		}
	}
	return stats, err
}

// factor gives the solver the matrix whose rows and columns in contact are those of
// the identity. The pattern stays, and with it the ordering.
func (o *Obstacle) factor(ctx context.Context) (err error) {
	if slices.Equal(o.factored, o.Contact) {
		return nil
	}
	for i, held := range o.Contact {
		cols, vals := o.reduced.Row(i)
		_, original := o.a.Row(i)
		for k, j := range cols {
			switch {
			case held && int(j) == i:
				vals[k] = 1
			case held || o.Contact[j]:
				vals[k] = 0
			default:
				vals[k] = original[k]
			}
		}
	}
	if o.solver == nil {
		o.solver, err = NewSPD(ctx, o.reduced, o.options)
	} else {
		err = o.solver.Update(o.reduced)
	}
	if o.factored = o.factored[:0]; err == nil {
		o.factored = append(o.factored, o.Contact...)
	}
	return err
}
