//go:build !amd64 || noasm

package pairs

func logRow(x, y, fx, fy []float64, xi, yi float64, p *product) (sx, sy float64) {
	return logRowPlain(x, y, fx, fy, xi, yi, p)
}

func newtonRow(x, y, z, fx, fy, fz []float64, xi, yi, zi float64) (sx, sy, sz, inverses float64) {
	return newtonRowPlain(x, y, z, fx, fy, fz, xi, yi, zi)
}

func interact(own *[2]float64, a *source, sums [][2]float64, others []source, p *profile) {
	interactPlain(own, a, sums, others, p)
}
