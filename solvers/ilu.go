package solvers

import (
	"math"

	"gonum.org/v1/gonum/mat"
)

// ILU is the incomplete factorisation ILU(0): Gaussian elimination that keeps only
// the entries of the matrix's own pattern. It exists for every M-matrix.
type ILU struct {
	factors  CSR     // L below the diagonal, the pivots' inverses on it, U above it
	diagonal []int32 // positions
	position []int32 // of each column in the row at hand, plus 1
}

// NewILU factors a, whose pattern must hold the diagonal but need not be symmetric.
// It keeps no reference to a's values.
func NewILU(a *CSR) (*ILU, error) {
	if _, err := checkedDiagonal(a, false); err != nil {
		return nil, err
	}
	f := &ILU{factors: *a.Clone(), diagonal: make([]int32, a.Rows), position: make([]int32, a.Rows)}
	for i := range f.diagonal {
		if f.diagonal[i] = int32(a.Find(i, i)); f.diagonal[i] < 0 {
			return nil, &PivotError{i}
		}
	}
	if err := f.Update(a); err != nil {
		return nil, err
	}
	return f, nil
}

// Update factors a matrix of the same pattern, without allocating.
func (f *ILU) Update(a *CSR) error {
	if err := checkSamePattern(&f.factors, a); err != nil {
		return err
	}
	start, col, val := a.Start, a.Col, f.factors.Val
	copy(val, a.Val)
	for i, d := range f.diagonal {
		for k := start[i]; k < start[i+1]; k++ {
			f.position[col[k]] = k + 1
		}
		for k := start[i]; k < d; k++ {
			j := col[k]
			factor := val[k] * val[f.diagonal[j]]
			val[k] = factor
			for l := f.diagonal[j] + 1; l < start[j+1]; l++ {
				if at := f.position[col[l]]; at > 0 {
					val[at-1] -= factor * val[l]
				}
			}
		}
		for _, j := range col[start[i]:start[i+1]] {
			f.position[j] = 0
		}
		if size := math.Abs(val[d]); !(size > 0 && size <= math.MaxFloat64) {
			return &PivotError{i}
		}
		val[d] = 1 / val[d]
	}
	return nil
}

// Precondition sets dst to (LU)⁻¹r. The two may be the same slice.
func (f *ILU) Precondition(dst, r []float64) {
	if len(dst) != len(f.diagonal) || len(r) != len(dst) {
		panic(mat.ErrShape)
	}
	start, col, val := f.factors.Start, f.factors.Col, f.factors.Val
	for i, d := range f.diagonal {
		sum, vals := r[i], val[start[i]:d]
		for k, j := range col[start[i]:d] {
			sum -= vals[k] * dst[j]
		}
		dst[i] = sum
	}
	for i := len(dst) - 1; i >= 0; i-- {
		sum, d := dst[i], f.diagonal[i]
		for k := start[i+1] - 1; k > d; k-- { // the nearest column, just written, comes last
			sum -= val[k] * dst[col[k]]
		}
		dst[i] = sum * val[d]
	}
}
