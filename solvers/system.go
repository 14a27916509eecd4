package solvers

import (
	"context"
	"math"
	"slices"
	"sync"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"

	"github.com/fempde/fempde/internal/par"
)

// kind is what a solver may assume of its matrix.
type kind int

const (
	general kind = iota
	definite
	laplacian
)

// rigid replaces the diagonal entry of a pinned row. Against entries below 1e285
// it holds the unknown at zero to working precision, and the pattern stays as it is.
const rigid = 1e305

// A factorisation solves with the matrix last given to factor. Elimination without
// exchanges does not depend on how rows and columns are scaled, so none is needed.
type factorisation interface {
	factor(ctx context.Context, a *CSR, pins []int32) error
	solve(x, b []float64) // x may be b
}

func newFactorisation(a *CSR, o Options, symmetric bool) (factorisation, error) {
	if b := newBand(a, o, symmetric); b != nil {
		return b, nil
	}
	return newMultifrontal(a, o, symmetric)
}

// system is what the public solvers share: a matrix, the method chosen for it, and
// the check of each answer.
type system struct {
	a         *CSR
	kind      kind
	options   Options
	pins      []int32 // rows whose unknowns are given
	component []int32 // of each row of a Laplacian

	mu       sync.Mutex // multigrid may give way to elimination during a solve
	grid     *hierarchy // nil when the factors are in use
	factors  factorisation
	factored bool
	vectors  sync.Pool
}

// load checks the matrix and its options, takes the matrix, and returns its diagonal.
func (s *system) load(a *CSR) ([]float64, error) {
	if s.a != nil {
		if err := checkSamePattern(s.a, a); err != nil {
			return nil, err
		}
	}
	if err := s.options.check(a.Rows); err != nil {
		return nil, err
	}
	diagonal, err := checkedDiagonal(a, s.kind == laplacian)
	if err != nil {
		return nil, err
	}
	for i, d := range diagonal {
		if s.kind == definite && d <= 0 || s.kind == laplacian && d < 0 {
			return nil, &MatrixError{i, "the diagonal entry is not positive"}
		}
	}
	s.a, s.grid, s.factored = a, nil, false
	return diagonal, nil
}

// factor turns to elimination, unless that is done already.
func (s *system) factor(ctx context.Context) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.factored {
		return nil
	}
	if err := ctx.Err(); err != nil {
		return err
	}
	s.grid = nil
	if s.factors == nil {
		factors, err := newFactorisation(s.a, s.options, s.kind != general)
		if err != nil {
			return err
		}
		s.factors = factors
	}
	err := s.factors.factor(ctx, s.a, s.pins)
	s.factored = err == nil
	return err
}

func (s *system) hierarchy() *hierarchy {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.grid
}

// solve sets x, with zeros at the pins, and returns the energy 2bᵀx − xᵀAx, whose
// error is of second order in that of x.
func (s *system) solve(ctx context.Context, x, b []float64) (Stats, float64, error) {
	if len(x) != s.a.Rows || len(b) != s.a.Rows {
		panic(mat.ErrShape)
	}
	if len(x) > 0 && &x[0] == &b[0] {
		b = slices.Clone(b)
	}
	if grid := s.hierarchy(); grid != nil {
		stats, energy, err := grid.solve(ctx, x, b)
		if err == nil || ctx.Err() != nil {
			return stats, energy, err
		}
	}
	if err := s.factor(ctx); err != nil {
		return Stats{}, 0, err
	}
	s.substitute(x, b)
	return s.refine(ctx, x, b)
}

func (s *system) substitute(x, b []float64) {
	s.factors.solve(x, b)
	for _, i := range s.pins {
		x[i] = 0
	}
}

// borrow returns a vector from a pool whose vectors all have length n. A new one is zero.
func borrow(pool *sync.Pool, n int) *[]float64 {
	if vector, ok := pool.Get().(*[]float64); ok {
		return vector
	}
	return new(make([]float64, n))
}

// Refinement stops at the first backward error, and fails above the second.
const (
	refinedError    = 1e-13
	acceptableError = 1e-10
)

// refine improves x by iterative refinement, keeping its values at the pins. A
// Laplacian always gets one step: its factors belong to a matrix whose rows sum to
// round-off, not to zero, and that leak adds up over the whole mesh.
func (s *system) refine(ctx context.Context, x, b []float64) (Stats, float64, error) {
	scratch := borrow(&s.vectors, len(x))
	defer s.vectors.Put(scratch)
	r, stats, before := *scratch, Stats{Method: Direct, Iterations: 1}, math.Inf(1)
	for {
		var energy float64
		stats.BackwardError, energy = s.residual(r, x, b, 0)
		leaks := s.kind == laplacian && stats.Iterations == 1
		if stats.BackwardError <= refinedError && !leaks {
			return stats, energy, ctx.Err()
		}
		if stats.Iterations > 2 && !(stats.BackwardError < before/2) || stats.Iterations == 10 {
			// Rows in which x has cancelled to round-off are judged against that round-off.
			stats.BackwardError, _ = s.residual(r, x, b, 1e-13*floats.Norm(x, math.Inf(1)))
			if !(stats.BackwardError <= acceptableError) {
				return stats, energy, &AccuracyError{stats.Iterations, stats.BackwardError, acceptableError}
			}
			return stats, energy, ctx.Err()
		}
		before = stats.BackwardError
		s.substitute(r, r)
		floats.Add(x, r)
		stats.Iterations++
	}
}

// residual sets r to b − Ax, and to zero at the pins. It returns the componentwise
// backward error, with floor added to each |xⱼ|, and the energy (b + r)ᵀx.
func (s *system) residual(r, x, b []float64, floor float64) (backward, energy float64) {
	if len(x) <= rowGrain {
		return s.residualRows(r, x, b, floor, 0, len(x))
	}
	worst := make([]float64, par.Chunks(len(x), rowGrain))
	energy = par.Sum(len(x), rowGrain, func(lo, hi int) (part float64) {
		worst[lo/rowGrain], part = s.residualRows(r, x, b, floor, lo, hi)
		return part
	})
	return slices.Max(worst), energy
}

func (s *system) residualRows(r, x, b []float64, floor float64, lo, hi int) (backward, energy float64) {
	const underflow = 1e-290
	floor += underflow
	pin, _ := slices.BinarySearch(s.pins, int32(lo))
	for i := lo; i < hi; i++ {
		if pin < len(s.pins) && int(s.pins[pin]) == i {
			r[i] = 0
			pin++
			continue
		}
		centre := 0.0
		if s.kind == laplacian {
			centre = x[i] // in differences, the row sums to zero exactly
		}
		cols, vals := s.a.Row(i)
		sum, size := b[i], math.Abs(b[i])+underflow
		for k, j := range cols {
			sum -= vals[k] * (x[j] - centre)
			size += math.Abs(vals[k]) * (math.Abs(x[j]) + floor)
		}
		r[i] = sum
		backward = max(backward, math.Abs(sum)/size)
		energy += (b[i] + sum) * x[i]
	}
	return backward, energy
}
