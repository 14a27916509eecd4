package solvers

import (
	"slices"

	"github.com/fempde/fempde/internal/par"
)

// galerkin returns PᵀAP and its diagonal, given r = Pᵀ. It works in double precision,
// so that rows which sum to zero still do on the coarsest level.
func galerkin(r *transfer, a *blockCSR, p *transfer) (*blockCSR, []float64) {
	type scratch struct {
		fine, coarse *accumulator
		block        CSR
	}
	c := &blockCSR{r.rows, make([]CSR, len(r.blocks))}
	diagonal, scratches := make([]float64, r.rows), make([]*scratch, par.Workers())
	par.For(r.rows, rowGrain, func(worker, lo, hi int) {
		if scratches[worker] == nil {
			scratches[worker] = &scratch{fine: newAccumulator(a.rows), coarse: newAccumulator(r.rows)}
		}
		s := scratches[worker]
		b := &s.block
		b.Start, b.Col, b.Val = append(b.Start[:0], 0), b.Col[:0], b.Val[:0]
		for i := lo; i < hi; i++ {
			for _, e := range r.row(int32(i)) {
				cols, vals := a.row(e.col)
				s.fine.addRow(float64(e.value), cols, vals)
			}
			for _, j := range s.fine.cols {
				if v := s.fine.take(j); v != 0 {
					for _, e := range p.row(j) {
						s.coarse.add(e.col, v*float64(e.value))
					}
				}
			}
			diagonal[i] = s.coarse.sum[i]
			for _, j := range s.coarse.cols {
				b.Col, b.Val = append(b.Col, j), append(b.Val, s.coarse.take(j))
			}
			b.Start = append(b.Start, int32(len(b.Col)))
			s.fine.cols, s.coarse.cols = s.fine.cols[:0], s.coarse.cols[:0]
		}
		c.blocks[lo/rowGrain] = CSR{Start: slices.Clone(b.Start), Col: slices.Clone(b.Col), Val: slices.Clone(b.Val)}
	})
	return c, diagonal
}

// addSpring adds stiffness·ppᵀ, which is what a spring on one row becomes on the
// next level; p is that row of the interpolation.
func (m *blockCSR) addSpring(diagonal []float64, stiffness float64, p []term) {
	for _, e := range p {
		diagonal[e.col] += stiffness * float64(e.value) * float64(e.value)
		cols, vals := m.row(e.col)
		for _, f := range p {
			if k := slices.Index(cols, f.col); k >= 0 {
				vals[k] += stiffness * float64(e.value) * float64(f.value)
			}
		}
	}
}

// scaleRestriction turns Pᵀ into D_c⁻¹PᵀD, which carries residuals that are divided
// by their diagonals.
func scaleRestriction(r *transfer, coarseDiagonal, diagonal []float64) {
	par.For(r.rows, rowGrain, func(_, lo, hi int) {
		for i := lo; i < hi; i++ {
			row, scale := r.row(int32(i)), inverse(coarseDiagonal[i])
			for k, e := range row {
				row[k].value = float32(float64(e.value) * diagonal[e.col] * scale)
			}
		}
	})
}

// inverse inverts a diagonal entry. An empty row's unknown stays zero.
func inverse(d float64) float64 {
	if d > 0 {
		return 1 / d
	}
	return 0
}
