//go:build !noasm

package dense

import "github.com/fempde/fempde/internal/processor"

var (
	useAVX2   = processor.AVX2()
	useAVX512 = processor.AVX512()
)

func product(m, n, k int, alpha float64, a []float64, aRow, aCol int, b []float64, ldb int, c []float64, ldc int) {
	switch {
	case useAVX512:
		productAVX512(m, n, k, alpha, &a[0], aRow, aCol, &b[0], ldb, &c[0], ldc)
	case useAVX2:
		productAVX2(m, n, k, alpha, &a[0], aRow, aCol, &b[0], ldb, &c[0], ldc)
	default:
		productPlain(m, n, k, alpha, a, aRow, aCol, b, ldb, c, ldc)
	}
}

func forward(k int, u, w []float64) {
	if !useAVX2 {
		forwardPlain(k, u, w)
		return
	}
	forwardAVX2(len(w), k, &u[0], &w[0])
}

func backward(k int, u, w []float64) {
	if !useAVX2 {
		backwardPlain(k, u, w)
		return
	}
	backwardAVX2(len(w)-k, k, &u[TrapezoidLen(len(w), k-1)], &w[k-1])
}
