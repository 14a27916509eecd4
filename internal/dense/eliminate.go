package dense

import (
	"math"

	"gonum.org/v1/gonum/floats"
)

const (
	tileRows  = 6   // the height of the kernels' tiles
	panelRows = 72  // pivots taken between two updates of the trailing block
	sliceCols = 384 // columns of a panel that stay in the second-level cache
)

// Eliminate takes k steps of Cholesky's method on the symmetric n×n matrix whose
// upper triangle is in a. Afterwards the first k rows hold [U₁₁ U₁₂], with
// A₁₁ = U₁₁ᵀU₁₁ and U₁₂ = U₁₁⁻ᵀA₁₂, and the upper triangle of the trailing block
// holds the Schur complement A₂₂ − U₁₂ᵀU₁₂. The strict lower triangle is scratch:
// its values do not matter and are not kept. The result is false if a pivot is
// not positive and finite.
func Eliminate(n, k int, a []float64, lda int) (ok bool) {
	return (&triangles{a, a, lda, true}).eliminate(n, k)
}

// EliminateLU is [Eliminate] for an unsymmetric matrix, without exchanges. The upper
// triangles of A and of Aᵀ are in upper and lower, each with the diagonal. Afterwards
// their first k rows hold those of U and of the unit factor Lᵀ. The result is false
// if a pivot is zero or not finite.
func EliminateLU(n, k int, upper, lower []float64, ld int) (ok bool) {
	return (&triangles{upper, lower, ld, false}).eliminate(n, k)
}

// triangles are the upper triangles of a matrix and of its transpose. Both are
// eliminated by rows, so nothing is ever read down a column.
type triangles struct {
	upper, lower []float64
	ld           int
	symmetric    bool // the two are one
}

func (t *triangles) eliminate(n, k int) bool {
	for top := 0; top < k; top += panelRows {
		end := min(k, top+panelRows)
		if !t.factorPanel(top, end, n) {
			return false
		}
		for left := end; left < n; left += sliceCols {
			right := min(n, left+sliceCols)
			for i := end; i < right; i += 2 * tileRows {
				t.update(top, end, i, min(i+2*tileRows, right), max(left, i), right)
			}
		}
	}
	return true
}

// update applies the pivot rows [top, end) to rows [i, below) and columns [j, right).
func (t *triangles) update(top, end, i, below, j, right int) {
	if top == end {
		return
	}
	m, n, k, ld := below-i, right-j, end-top, t.ld
	_, _ = t.upper[(below-1)*ld+right-1], t.lower[(below-1)*ld+right-1] // the kernels check no bounds
	product(m, n, k, -1, t.lower[top*ld+i:], 1, ld, t.upper[top*ld+j:], ld, t.upper[i*ld+j:], ld)
	if !t.symmetric {
		product(m, n, k, -1, t.upper[top*ld+i:], 1, ld, t.lower[top*ld+j:], ld, t.lower[i*ld+j:], ld)
	}
}

// factorPanel turns rows [top, end) into those of the factors, looking upwards: each
// tile of rows takes the updates of the panel's earlier tiles at once.
func (t *triangles) factorPanel(top, end, n int) bool {
	for tile := top; tile < end; tile += tileRows {
		below := min(end, tile+tileRows)
		t.update(top, tile, tile, below, tile, n)
		for j := tile; j < below; j++ {
			t.update(tile, j, j, j+1, j, n)
			pivot, row := t.upper[j*t.ld+j], t.lower[j*t.ld+j:j*t.ld+n]
			row[0] = 1
			if t.symmetric {
				pivot = math.Sqrt(pivot)
				row[0] = pivot
			}
			if size := math.Abs(pivot); !(size > 0 && size <= math.MaxFloat64) {
				return false
			}
			floats.Scale(1/pivot, row[1:])
		}
	}
	return true
}
