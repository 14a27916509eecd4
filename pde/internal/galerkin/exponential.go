package galerkin

import (
	"errors"
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"

	"github.com/fempde/fempde/internal/scalar"
	"github.com/fempde/fempde/solvers"
)

const (
	// shiftsPerSpan is the span of one exponential over its shift. It serves the times from about one shift on.
	shiftsPerSpan = 16
	// A Krylov space is first tested at leastVectors. Beyond mostVectors, a new one costs less.
	leastVectors, mostVectors = 10, 48
)

var errExponential = errors.New("the exponential of the equation does not converge")

// exponential returns the nodal values of a linear, autonomous system after some times, which
// ascend, from the load of its start. It needs one factorisation. The first count are right to
// the relative accuracy. mean is the solution's mean over about the first of the span's shifts.
func (s *system) exponential(load []float64, t float64, times []float64, accuracy float64) (values [][]float64, count int, mean []float64, err error) {
	shift := times[len(times)-1] / shiftsPerSpan
	if !(math.Abs(shift/s.shift-1) < 1e-9) {
		if err := s.factor(nil, t, shift); err != nil {
			return nil, 0, nil, err
		}
	}
	space := solvers.NewArnoldi(solvers.Func(func(dst, u []float64) { s.Mass(dst, s.weight, u) }), solvers.Func(s.solve), load)
	if space.Norm == 0 {
		return slices.Repeat([][]float64{s.Space.NewVector()}, len(times)), len(times), s.Space.NewVector(), nil
	}
	var last [][]float64
	for n := leastVectors; n <= mostVectors && count < len(times) && s.ctx.Err() == nil; n += 1 + n/5 {
		now := propagate(space.Grow(n), shift, times)
		for count = 0; last != nil && count < len(now); count++ {
			kept := len(last[count])
			if change := math.Hypot(floats.Distance(now[count][:kept], last[count], 2), floats.Norm(now[count][kept:], 2)); !(change <= accuracy*floats.Norm(now[count], 2)+1e-14) {
				break
			}
		}
		last = now
	}
	for _, coefficients := range last {
		if floats.Scale(space.Norm, coefficients); !scalar.Finite(floats.Sum(coefficients)) {
			break
		}
		values = append(values, space.Combine(coefficients))
	}
	return values, count, space.Combine([]float64{space.Norm}), s.ctx.Err()
}

// propagate returns exp(−t·(H⁻¹ − 1)/shift)·H⁻¹e₁ at each time.
func propagate(h *mat.Dense, shift float64, times []float64) (all [][]float64) {
	n, _ := h.Dims()
	var generator, step, scaled mat.Dense
	_ = generator.Inverse(h) // a poor condition comes from modes that die at once
	state := mat.VecDenseCopyOf(generator.ColView(0))
	for i := range n {
		generator.Set(i, i, generator.At(i, i)-1)
	}
	from, known := 0.0, math.NaN()
	for _, t := range times {
		if !scalar.Finite(mat.Sum(&generator)) {
			return slices.Repeat([][]float64{{math.NaN()}}, len(times))
		}
		if !(math.Abs((t-from)/known-1) < 1e-11) {
			known = t - from
			scaled.Scale(-known/shift, &generator)
			step.Exp(&scaled)
		}
		next := mat.NewVecDense(n, nil)
		next.MulVec(&step, state)
		all, state, from = append(all, next.RawVector().Data), next, t
	}
	return all
}
