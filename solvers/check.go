package solvers

import (
	"fmt"
	"math"
	"slices"

	"github.com/fempde/fempde/internal/huge"
	"github.com/fempde/fempde/internal/par"
)

// checkedDiagonal returns the diagonal of a well-formed, square and finite matrix.
// A Laplacian's rows must also sum to zero, up to the rounding of their assembly.
func checkedDiagonal(a *CSR, laplacian bool) ([]float64, error) {
	if a.Rows != a.Cols {
		return nil, &MatrixError{-1, fmt.Sprintf("%d×%d is not square", a.Rows, a.Cols)}
	}
	if len(a.Start) != a.Rows+1 || a.Start[0] != 0 || int(a.Start[a.Rows]) != len(a.Col) ||
		len(a.Val) != len(a.Col) || !slices.IsSorted(a.Start) {
		return nil, &MatrixError{-1, "Start, Col and Val do not fit together"}
	}
	diagonal := huge.Make[float64](a.Rows)
	return diagonal, par.Each(par.Chunks(a.Rows, rowGrain), func(chunk int) error {
		for i := chunk * rowGrain; i < min(a.Rows, (chunk+1)*rowGrain); i++ {
			cols, vals := a.Row(i)
			last, sum, size := int32(-1), 0.0, 0.0
			for k, j := range cols {
				if j <= last {
					return &MatrixError{i, "columns do not increase"}
				}
				if int(j) == i {
					diagonal[i] = vals[k]
				}
				last, sum, size = j, sum+vals[k], size+math.Abs(vals[k])
			}
			switch {
			case int(last) >= a.Cols:
				return &MatrixError{i, "a column is out of range"}
			case !(size <= math.MaxFloat64):
				return &MatrixError{i, "an entry is not finite"}
			case laplacian && math.Abs(sum) > 1e-3*size:
				return &MatrixError{i, "the row does not sum to zero"}
			}
		}
		return nil
	})
}

// mirrorEntries checks that the pattern is symmetric. If mirror is not nil, it
// receives for each entry (i, j) the position of (j, i).
func mirrorEntries(a *CSR, mirror []int32) error {
	next := slices.Clone(a.Start)
	for i := range a.Rows {
		for k := a.Start[i]; k < a.Start[i+1]; k++ {
			j := a.Col[k]
			at := next[j]
			if at == a.Start[j+1] || int(a.Col[at]) != i {
				return &MatrixError{i, "the pattern is not symmetric; store zeros to make it so"}
			}
			next[j]++
			if mirror != nil {
				mirror[k] = at
			}
		}
	}
	return nil
}

// checkSamePattern reports an error unless b stores the same entries as a.
func checkSamePattern(a, b *CSR) error {
	same := func(s, t []int32) bool {
		return len(s) == len(t) && (len(s) == 0 || &s[0] == &t[0] || slices.Equal(s, t))
	}
	if !same(a.Start, b.Start) || !same(a.Col, b.Col) {
		return &MatrixError{-1, "an update must keep the pattern"}
	}
	return nil
}
