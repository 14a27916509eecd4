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
// After the nodal values comes what has left by each exit.
func (s *system) exponential(load []float64, t float64, times []float64, accuracy float64) (values [][]float64, count int, mean []float64, err error) {
	shift := times[len(times)-1] / shiftsPerSpan
	if !(math.Abs(shift/s.shift-1) < 1e-9) {
		if err := s.factor(nil, t, shift); err != nil {
			return nil, 0, nil, err
		}
	}
	space := solvers.NewArnoldi(solvers.Func(func(dst, u []float64) { s.Mass(dst, s.weight, u) }), solvers.Func(s.solve), load)
	if space.Norm == 0 {
		return slices.Repeat([][]float64{make([]float64, len(load)+s.count)}, len(times)), len(times), s.Space.NewVector(), nil
	}
	var last [][]float64
	var h *mat.Dense
	for n := leastVectors; n <= mostVectors && count < len(times) && s.ctx.Err() == nil; n += 1 + n/5 {
		h = space.Grow(n)
		now := propagate(h, shift, times)
		for count = 0; last != nil && count < len(now); count++ {
			kept := len(last[count])
			if change := math.Hypot(floats.Distance(now[count][:kept], last[count], 2), floats.Norm(now[count][kept:], 2)); !(change <= accuracy*floats.Norm(now[count], 2)+1e-14) {
				break
			}
		}
		last = now
	}
	for k, coefficients := range last {
		if floats.Scale(space.Norm, coefficients); !scalar.Finite(floats.Sum(coefficients)) {
			break
		}
		if values = append(values, space.Combine(coefficients)); s.count > 0 {
			integral := integrated(h, shift, times[k])
			floats.Scale(space.Norm, integral)
			values[k] = append(values[k], s.exitedBy(load, values[k], space.Combine(integral), t)...)
		}
	}
	return values, count, space.Combine([]float64{space.Norm}), s.ctx.Err()
}

// generatorOf returns H⁻¹ − 1, and H⁻¹e₁.
func generatorOf(h *mat.Dense) (generator mat.Dense, first *mat.VecDense) {
	_ = generator.Inverse(h) // a poor condition comes from modes that die at once
	first = mat.VecDenseCopyOf(generator.ColView(0))
	for i := range first.Len() {
		generator.Set(i, i, generator.At(i, i)-1)
	}
	return generator, first
}

// integrated returns the integral of [propagate] up to a time, from the exponential
// of a bordered matrix (Saad, SIAM J. Numer. Anal. 29, 1992).
func integrated(h *mat.Dense, shift, t float64) []float64 {
	generator, first := generatorOf(h)
	n, size := first.Len(), first.Norm(2)
	bordered := mat.NewDense(n+1, n+1, nil)
	bordered.Slice(0, n, 0, n).(*mat.Dense).Scale(-t/shift, &generator)
	for i := range n {
		bordered.Set(i, n, first.AtVec(i)/size)
	}
	var step mat.Dense
	step.Exp(bordered)
	return floats.ScaleTo(make([]float64, n), t*size, mat.Col(nil, n, &step)[:n])
}

// propagate returns exp(−t·(H⁻¹ − 1)/shift)·H⁻¹e₁ at each time.
func propagate(h *mat.Dense, shift float64, times []float64) (all [][]float64) {
	var step, scaled mat.Dense
	generator, state := generatorOf(h)
	n := state.Len()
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
