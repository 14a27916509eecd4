package transport

import (
	"cmp"
	"context"
	"math"
	"sync/atomic"
	"time"

	"gonum.org/v1/gonum/floats"

	"github.com/fempde/fempde/fem"
	"github.com/fempde/fempde/internal/simd"
	"github.com/fempde/fempde/solvers"
)

// system is the weighted Neumann problem on one space, solved for each rate.
type system struct {
	space *fem.Space
	q     *fem.Quadrature
	// mass is the integral of the weight, and weights its share at each node.
	mass    float64
	weights []float64
	solver  *fem.Neumann
	// loads are centred. means holds each rate's mean, less its typical value.
	loads [][]float64
	means []float64
	// noises holds the variation of each rate that rounding could explain.
	noises     []float64
	potentials []*fem.Function
	// form holds the transport form on the rates, row by row.
	form []float64
}

// clock adds up the time of each phase over all cores.
type clock struct{ mesh, assemble, solve atomic.Int64 }

// charge adds the time since *began to a phase, and restarts *began.
func charge(phase *atomic.Int64, began *time.Time) {
	now := time.Now()
	phase.Add(int64(now.Sub(*began)))
	*began = now
}

// solveOptions say how a system is solved.
type solveOptions struct {
	solvers.Options
	clock *clock
	// visit, if set, sees the coefficients of every batch.
	visit func(b *fem.Batch, c coefficients)
	// recycle, if set, is a solver on the same space that is no longer needed.
	recycle *fem.Neumann
}

// solveSystem assembles with q, which is a rule on V, and solves for every rate.
func solveSystem(ctx context.Context, V *fem.Space, q *fem.Quadrature, w *weighting, o solveOptions) (*system, error) {
	began := time.Now()
	s := &system{space: V, q: q, weights: V.NewVector()}
	for range w.keys {
		s.loads = append(s.loads, V.NewVector())
	}
	var refusal firstError
	A, err := q.Assemble(func(b *fem.Batch) {
		if ctx.Err() != nil {
			return
		}
		c, err := w.on(b)
		refusal.note(b.First, err)
		b.AddDiffusion(c.conductance)
		b.AddSource(s.weights, c.rho)
		source := b.Array()
		for k, rate := range c.rates {
			simd.OpMul.Apply(source, rate, c.rho, nil)
			b.AddSource(s.loads[k], source)
		}
		if o.visit != nil {
			o.visit(b, c)
		}
	})
	if err := cmp.Or(ctx.Err(), refusal.err, err); err != nil {
		return nil, err
	}
	charge(&o.clock.assemble, &began)
	defer charge(&o.clock.solve, &began)

	o.Solves += len(s.loads)
	if s.solver = o.recycle; s.solver != nil {
		err = s.solver.Update(A)
	} else {
		s.solver, err = A.Neumann(ctx, o.Options)
	}
	if err != nil {
		return nil, err
	}
	s.mass = floats.SumCompensated(s.weights)
	s.centre(w)
	return s, s.solve(ctx)
}

// centre takes each rate's mean out of its load. A rate that is constant but for
// rounding, as that of a round blob that spins, gets no load at all.
func (s *system) centre(w *weighting) {
	var pathSize float64
	for k, load := range s.loads {
		s.means = append(s.means, floats.SumCompensated(load)/s.mass)
		s.solver.Centre(load, s.weights)
		spread := floats.Norm(load, 1) / s.mass
		size := w.units[k] + math.Abs(w.typical[k]+s.means[k])
		if k == 0 {
			pathSize = size + spread
		} else if w.paired {
			size += pathSize
		}
		if s.noises = append(s.noises, 2e-14*size); spread < s.noises[k] {
			clear(load)
		}
	}
}

func (s *system) solve(ctx context.Context) error {
	n := len(s.loads)
	s.form = make([]float64, n*n)
	for k, load := range s.loads {
		psi, energy, err := s.solver.Solve(ctx, load)
		if err != nil {
			return err
		}
		s.potentials, s.form[k*n+k] = append(s.potentials, psi), energy/s.mass
		for l := range k {
			s.form[k*n+l] = (pair(load, s.potentials[l]) + pair(s.loads[l], psi)) / (2 * s.mass)
			s.form[l*n+k] = s.form[k*n+l]
		}
	}
	return nil
}

// energy returns the transport form of rate k with itself.
func (s *system) energy(k int) float64 { return s.form[k*(len(s.loads)+1)] }

// mean returns the mean of u under the density.
func (s *system) mean(u *fem.Function) float64 { return pair(s.weights, u) / s.mass }

// pair returns the value of a load on u.
func pair(load []float64, u *fem.Function) (sum float64) {
	for i, value := range load {
		sum += value * u.Node(int32(i))
	}
	return sum
}
