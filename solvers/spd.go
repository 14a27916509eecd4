package solvers

import "context"

// SPD solves systems with a symmetric positive definite matrix, of which both
// triangles are stored. Solves may run at the same time, but not beside Update.
type SPD struct{ system system }

// NewSPD prepares to solve with a. The solver keeps a and never changes it; the
// caller may change its values only just before an Update.
func NewSPD(ctx context.Context, a *CSR, o Options) (*SPD, error) {
	s := &SPD{system{kind: definite, options: o}}
	if err := s.update(ctx, a); err != nil {
		return nil, err
	}
	return s, nil
}

// Update takes a matrix of the same pattern, and keeps the ordering and the storage.
func (s *SPD) Update(a *CSR) error { return s.update(context.Background(), a) }

func (s *SPD) update(ctx context.Context, a *CSR) error {
	diagonal, err := s.system.load(a)
	if err != nil {
		return err
	}
	if s.system.options.wantsMultigrid(a.Rows) {
		if s.system.grid, err = newHierarchy(ctx, &s.system, diagonal, func() bool { return true }); err == nil {
			return nil
		}
	}
	return s.system.factor(ctx)
}

// Solve sets x to A⁻¹b and checks its backward error. It does not read x, which may be b.
func (s *SPD) Solve(ctx context.Context, x, b []float64) (Stats, error) {
	stats, _, err := s.system.solve(ctx, x, b)
	return stats, err
}

// Precondition sets dst to about A⁻¹r, unchecked: one substitution or one multigrid
// cycle. The two must not overlap.
func (s *SPD) Precondition(dst, r []float64) {
	if grid := s.system.hierarchy(); grid != nil {
		grid.precondition(dst, r)
		return
	}
	s.system.substitute(dst, r)
}

// LU solves systems with unsymmetric values on a symmetric pattern, by elimination
// in a band or by fronts. It exchanges no rows, which suits matrices that are
// diagonally dominant or have a definite symmetric part under some scaling, as those
// of time steps do. Others may fail with an error, but get no wrong answer. Solves
// may run at the same time, but not beside Update.
type LU struct{ system system }

// NewLU factors a, using only Dim and Coords of the options. The solver keeps a and
// never changes it; the caller may change its values only just before an Update.
func NewLU(ctx context.Context, a *CSR, o Options) (*LU, error) {
	s := &LU{system{kind: general, options: o}}
	if err := s.update(ctx, a); err != nil {
		return nil, err
	}
	return s, nil
}

// Update factors a matrix of the same pattern, and keeps the ordering and the storage.
func (s *LU) Update(a *CSR) error { return s.update(context.Background(), a) }

func (s *LU) update(ctx context.Context, a *CSR) error {
	if _, err := s.system.load(a); err != nil {
		return err
	}
	return s.system.factor(ctx)
}

// Solve sets x to A⁻¹b and checks its backward error. It does not read x, which may be b.
func (s *LU) Solve(ctx context.Context, x, b []float64) (Stats, error) {
	stats, _, err := s.system.solve(ctx, x, b)
	return stats, err
}

// Precondition sets dst to A⁻¹r by the factors alone, unchecked. It does not read
// the matrix, so old factors can serve a Krylov method while the matrix changes.
func (s *LU) Precondition(dst, r []float64) { s.system.substitute(dst, r) }
