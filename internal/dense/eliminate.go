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
	for p := 0; p < k; p += panelRows {
		rows := min(panelRows, k-p)
		panel := a[p*lda+p:]
		if !factorPanel(n-p, rows, panel, lda) {
			return false
		}
		if rest := n - p - rows; rest > 0 {
			subtractGram(rest, rows, panel[rows:], panel[rows*lda+rows:], lda)
		}
	}
	return true
}

// factorPanel turns the first k rows into those of U, looking upwards: each tile
// of rows takes the updates of all earlier tiles at once.
func factorPanel(n, k int, a []float64, lda int) bool {
	for top := 0; top < k; top += tileRows {
		end := min(k, top+tileRows)
		GemmTN(end-top, n-top, top, -1, a[top:], lda, a[top:], lda, a[top*lda+top:], lda)
		for j := top; j < end; j++ {
			row, above := a[j*lda+j:j*lda+n], a[top*lda+j:]
			if j > top {
				product(1, n-j, j-top, -1, above, 1, lda, above, lda, row, lda)
			}
			if !(row[0] > 0 && row[0] <= math.MaxFloat64) {
				return false
			}
			row[0] = math.Sqrt(row[0])
			floats.Scale(1/row[0], row[1:])
		}
	}
	return true
}

// subtractGram subtracts UᵀU from the upper triangle of the n×n matrix C, where U is k×n.
func subtractGram(n, k int, u, c []float64, ld int) {
	const height = 2 * tileRows
	for left := 0; left < n; left += sliceCols {
		right := min(n, left+sliceCols)
		for i := 0; i < right; i += height {
			j := max(left, i)
			GemmTN(min(height, right-i), right-j, k, -1, u[i:], ld, u[j:], ld, c[i*ld+j:], ld)
		}
	}
}

// EliminateLU takes k steps of Gaussian elimination, without exchanges, on the
// n×n matrix a. Afterwards the first k rows hold U on and above the diagonal, the
// first k columns hold the unit lower factor L below it, and the trailing block
// holds the Schur complement. The result is false if a pivot is zero or not finite.
func EliminateLU(n, k int, a []float64, lda int) (ok bool) {
	for p := 0; p < k; p += panelRows {
		rows := min(panelRows, k-p)
		panel := a[p*lda+p:]
		if !factorCross(n-p, rows, panel, lda) {
			return false
		}
		if rest := n - p - rows; rest > 0 {
			Gemm(rest, rest, rows, -1, panel[rows*lda:], lda, panel[rows:], lda, panel[rows*lda+rows:], lda)
		}
	}
	return true
}

// factorCross turns the first k rows and columns into those of U and L, in Crout's order.
func factorCross(n, k int, a []float64, lda int) bool {
	const width = 8
	for top := 0; top < k; top += width {
		end := min(k, top+width)
		Gemm(end-top, n-top, top, -1, a[top*lda:], lda, a[top:], lda, a[top*lda+top:], lda)
		if end < n {
			Gemm(n-end, end-top, top, -1, a[end*lda:], lda, a[top:], lda, a[end*lda+top:], lda)
		}
		var inverse [width]float64
		for j := top; j < end; j++ {
			row := a[j*lda:][:n]
			solveRow(row[top:j], inverse[:], a[top*lda+top:], lda)
			Gemm(1, n-j, j-top, -1, row[top:], lda, a[top*lda+j:], lda, row[j:], lda)
			if size := math.Abs(row[j]); !(size > 0 && size <= math.MaxFloat64) {
				return false
			}
			inverse[j-top] = 1 / row[j]
		}
		for i := end; i < n; i++ {
			solveRow(a[i*lda+top:i*lda+end], inverse[:], a[top*lda+top:], lda)
		}
	}
	return true
}

// solveRow overwrites x with x·U⁻¹, given the inverses of U's diagonal.
func solveRow(x, inverse, u []float64, ldu int) {
	for j, sum := range x {
		for p, v := range x[:j] {
			sum -= v * u[p*ldu+j]
		}
		x[j] = sum * inverse[j]
	}
}
