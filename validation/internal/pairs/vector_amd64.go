//go:build !noasm

package pairs

import "github.com/fempde/fempde/internal/processor"

var (
	useAVX2   = processor.AVX2()
	useAVX512 = processor.AVX512()
)

func logRow(x, y, fx, fy []float64, xi, yi float64, p *product) (sx, sy float64) {
	switch {
	case useAVX512:
		return logRowAVX512(x, y, fx, fy, xi, yi, p)
	case useAVX2:
		return logRowAVX2(x, y, fx, fy, xi, yi, p)
	default:
		return logRowPlain(x, y, fx, fy, xi, yi, p)
	}
}

func newtonRow(x, y, z, fx, fy, fz []float64, xi, yi, zi float64) (sx, sy, sz, inverses float64) {
	switch {
	case useAVX512:
		return newtonRowAVX512(x, y, z, fx, fy, fz, xi, yi, zi)
	case useAVX2:
		return newtonRowAVX2(x, y, z, fx, fy, fz, xi, yi, zi)
	default:
		return newtonRowPlain(x, y, z, fx, fy, fz, xi, yi, zi)
	}
}

func interact(own *[2]float64, a *source, sums [][2]float64, others []source, p *profile) {
	if useAVX2 && len(others) > 0 {
		interactAVX2(own, &a.x, sums[:len(others)], &others[0].x, p.pieces)
	} else {
		interactPlain(own, a, sums, others, p)
	}
}
