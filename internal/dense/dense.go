// Package dense holds the dense kernels behind element matrices, static
// condensation and the fronts of sparse factorisations.
//
// Matrices are row-major slices with a stride: entry (i, j) of a is a[i*lda+j].
// Every function is single-threaded, allocates nothing and takes any size.
// Widths that are multiples of four are fastest.
package dense

//go:generate go run ./gen -out kernels_amd64.s -stubs kernels_amd64.go -pkg dense

// Large products are cut so that a strip of B stays in the first-level cache
// and a block of A in the second.
const (
	blockRows  = 96
	blockDepth = 128
)

// Gemm adds alpha·A·B to the m×n matrix C, where A is m×k and B is k×n.
func Gemm(m, n, k int, alpha float64, a []float64, lda int, b []float64, ldb int, c []float64, ldc int) {
	blocked(m, n, k, alpha, a, lda, 1, b, ldb, c, ldc)
}

// GemmTN adds alpha·Aᵀ·B to the m×n matrix C, where A is k×m and B is k×n.
func GemmTN(m, n, k int, alpha float64, a []float64, lda int, b []float64, ldb int, c []float64, ldc int) {
	blocked(m, n, k, alpha, a, 1, lda, b, ldb, c, ldc)
}

// GemmNT adds alpha·A·Bᵀ to the m×n matrix C, where A is m×k and B is n×k. It
// transposes B piece by piece, so prefer the other two for a small m.
func GemmNT(m, n, k int, alpha float64, a []float64, lda int, b []float64, ldb int, c []float64, ldc int) {
	const width, depth = 16, 64
	if m == 0 {
		return
	}
	var piece [width * depth]float64
	for j := 0; j < n; j += width {
		w := min(width, n-j)
		for p := 0; p < k; p += depth {
			d := min(depth, k-p)
			for col := range w {
				for row, v := range b[(j+col)*ldb+p:][:d] {
					piece[row*width+col] = v
				}
			}
			blocked(m, w, d, alpha, a[p:], lda, 1, piece[:], width, c[j:], ldc)
		}
	}
}

// blocked adds alpha·A·B to C, where entry (i, p) of A is a[i*aRow+p*aCol].
func blocked(m, n, k int, alpha float64, a []float64, aRow, aCol int, b []float64, ldb int, c []float64, ldc int) {
	if m <= 0 || n <= 0 || k <= 0 {
		return
	}
	_, _, _ = a[(m-1)*aRow+(k-1)*aCol], b[(k-1)*ldb+n-1], c[(m-1)*ldc+n-1] // the kernels check no bounds
	for p := 0; p < k; p += blockDepth {
		for i := 0; i < m; i += blockRows {
			product(min(blockRows, m-i), n, min(blockDepth, k-p), alpha,
				a[i*aRow+p*aCol:], aRow, aCol, b[p*ldb:], ldb, c[i*ldc:], ldc)
		}
	}
}

// productPlain is the twin of the vector kernels.
func productPlain(m, n, k int, alpha float64, a []float64, aRow, aCol int, b []float64, ldb int, c []float64, ldc int) {
	for i := range m {
		row := c[i*ldc:][:n]
		p := 0
		for ; p+1 < k; p += 2 {
			s, t := alpha*a[i*aRow+p*aCol], alpha*a[i*aRow+(p+1)*aCol]
			u, v := b[p*ldb:][:n], b[(p+1)*ldb:][:n]
			for j := range row {
				row[j] += s*u[j] + t*v[j]
			}
		}
		if p < k {
			s := alpha * a[i*aRow+p*aCol]
			for j, u := range b[p*ldb:][:n] {
				row[j] += s * u
			}
		}
	}
}
