//go:build !amd64 || noasm

package dense

func product(m, n, k int, alpha float64, a []float64, aRow, aCol int, b []float64, ldb int, c []float64, ldc int) {
	productPlain(m, n, k, alpha, a, aRow, aCol, b, ldb, c, ldc)
}

func forward(k int, u, w []float64)  { forwardPlain(k, u, w) }
func backward(k int, u, w []float64) { backwardPlain(k, u, w) }
