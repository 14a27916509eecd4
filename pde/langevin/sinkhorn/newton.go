package sinkhorn

import (
	"context"
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"

	"github.com/fempde/fempde/internal/scalar"
	"github.com/fempde/fempde/internal/simd"
	"github.com/fempde/fempde/pde/langevin/internal/slab"
	"github.com/fempde/fempde/solvers"
)

const (
	// negligible is the conditional probability below which the Jacobian has no entry.
	negligible = 1e-12
	// leastDamping removes the constants that the potentials can trade.
	leastDamping = 1e-9
	// longestStep bounds the change of φ/ε at a node that is all but cut off.
	longestStep = 50
	halvings    = 6
)

// newton takes a damped Newton step and a sweep, and returns the new misfit. If no
// step helps, it takes the sweep alone.
func (s *solver) newton(ctx context.Context, now misfit) misfit {
	step := s.newtonStep(ctx)
	dual, noise := s.dual(), s.epsilon*s.roundOff()
	var start [][]float64
	for _, m := range s.measures {
		start = append(start, slices.Clone(m.potential))
	}
	for try := 0; step != nil && try < halvings; try++ {
		rest := step
		for k, m := range s.measures {
			floats.AddScaledTo(m.potential, start[k], math.Ldexp(s.epsilon, -try), rest[:m.Rows])
			rest = rest[m.Rows:]
		}
		s.sweep()
		next := s.sweep()
		if gain := s.dual() - dual; gain > noise || gain > -noise && (next.mean < now.mean/2 || next.worst < now.worst) {
			return next
		}
	}
	for k, m := range s.measures {
		copy(m.potential, start[k])
	}
	return s.sweep()
}

// newtonStep returns the change of every φ/ε that cancels, to first order, the
// logarithm of each marginal over its measure; nil if the solve fails. The Jacobian
// is the identity plus the plan's conditional probabilities, whatever a node weighs.
func (s *solver) newtonStep(ctx context.Context) []float64 {
	first := []int{0}
	for k, m := range s.measures {
		first = append(first, first[k]+m.Rows)
	}
	n := first[len(s.measures)]
	jacobian, step := solvers.NewBuilder(n, n), make([]float64, n)
	for k := range s.measures {
		m := &s.measures[k]
		s.lookFrom(k)
		for i := range m.Rows {
			row, sum, excess := s.conditional(m, i, 0)
			simd.OpMul.Apply(row, row, []float64{1 / sum}, nil)
			at := first[k] + i
			kept := s.addConditionals(jacobian, first, k, at, row)
			jacobian.Add(at, at, kept+leastDamping+math.Abs(excess)/longestStep)
			step[at] = -excess
		}
		// The total mass is the sweep's business, and would only excite the constants.
		own := step[first[k]:first[k+1]]
		floats.AddConst(-floats.Dot(own, m.weight), own)
	}
	factors, err := solvers.NewLU(ctx, jacobian.CSR(), solvers.Options{})
	if err != nil {
		return nil
	}
	factors.Precondition(step, slices.Clone(step))
	if !scalar.Finite(simd.Sum(step)) {
		return nil
	}
	return step
}

// addConditionals enters in row at, a node of measure k, the law of each other
// measure given that node, and returns the mean mass that it kept of them.
func (s *solver) addConditionals(jacobian *solvers.Builder, first []int, k, at int, law []float64) (kept float64) {
	var shape, columns []int
	for l, m := range s.measures {
		if l != k {
			shape, columns = append(shape, m.Rows), append(columns, first[l])
		}
	}
	for l, column := range columns {
		marginal := law
		if len(shape) > 1 {
			view := slab.NewView(shape, l)
			marginal = view.Sums(law)
		}
		for j, probability := range marginal {
			if probability > negligible {
				jacobian.Add(at, column+j, probability)
				jacobian.Add(column+j, at, 0) // the factors need a symmetric pattern
				kept += probability
			}
		}
	}
	return kept / float64(len(shape))
}
