package solvers

import (
	"slices"

	"github.com/fempde/fempde/internal/huge"
	"github.com/fempde/fempde/internal/par"
)

// rowScratch is one worker's storage while a hierarchy is built. It serves every level.
type rowScratch struct {
	fine, coarse accumulator
	out          termRows
	block        CSR
}

// galerkin returns PᵀAP and its diagonal, given r = Pᵀ. Entries of A that are round-off,
// as those opposite right angles are, would only thicken every later level.
func galerkin(r *termRows, a *blockCSR, fineDiagonal []float64, p *transfer, scratch []rowScratch) (*blockCSR, []float64) {
	rows := len(r.start) - 1
	c, diagonal := &blockCSR{rows, make([]CSR, par.Chunks(rows, rowGrain))}, huge.Make[float64](rows)
	par.For(rows, rowGrain, func(worker, lo, hi int) {
		fine, coarse, b := &scratch[worker].fine, &scratch[worker].coarse, &scratch[worker].block
		fine.widen(a.rows)
		coarse.widen(rows)
		b.Start, b.Col, b.Val = append(b.Start[:0], 0), b.Col[:0], b.Val[:0]
		for i := lo; i < hi; i++ {
			fine.reset()
			for _, e := range r.row(i) {
				cols, vals := a.row(e.col)
				fine.addRow(float64(e.value), cols, vals, roundOff*fineDiagonal[e.col])
			}
			coarse.reset()
			coarse.add(int32(i), 0)
			coarse.addProduct(fine, p)
			diagonal[i] = coarse.vals[0]
			b.Col, b.Val = append(b.Col, coarse.cols...), append(b.Val, coarse.vals...)
			b.Start = append(b.Start, int32(len(b.Col)))
		}
		c.blocks[lo/rowGrain] = CSR{Start: slices.Clone(b.Start), Col: huge.Clone(b.Col), Val: huge.Clone(b.Val)}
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
