package pairs

import (
	"math"

	"gonum.org/v1/gonum/floats"

	"github.com/fempde/fempde/internal/par"
)

// Newton sums the interaction 1/r of three dimensions, over all pairs. It keeps its memory from call to
// call, and is not safe for concurrent use. The zero value is ready.
type Newton struct {
	x      [3][]float64
	fields [bands][3][]float64
}

// Sum returns the sum of −1/|xᵢ − xⱼ| over all i ≠ j, and sets field[k][i] to coordinate
// k of Σⱼ (xᵢ − xⱼ)/|xᵢ − xⱼ|³. So it is [Coulomb.Sum] with −1/r for ln r.
func (s *Newton) Sum(field, x [][]float64) float64 {
	n, used := len(x[0]), bands
	if n < manyParticles/2 {
		used = 1
	}
	for k := range s.x {
		s.x[k] = padded(s.x[k], n)
		copy(s.x[k], x[k])
	}
	sum := par.Sum(used, 1, func(band, _ int) (sum float64) {
		f := &s.fields[band]
		for k := range f {
			f[k] = padded(f[k], n)
		}
		for i := firstRow(n, band, used); i < firstRow(n, band+1, used); i++ {
			sx, sy, sz, inverses := newtonRow(s.x[0][:i], s.x[1], s.x[2], f[0], f[1], f[2], s.x[0][i], s.x[1][i], s.x[2][i])
			f[0][i], f[1][i], f[2][i], sum = f[0][i]+sx, f[1][i]+sy, f[2][i]+sz, sum+inverses
		}
		return sum
	})
	for k := range field {
		clear(field[k])
		for _, f := range s.fields[:used] {
			floats.Add(field[k], f[k])
		}
	}
	return -2 * sum
}

// newtonRowPlain returns the sums of d/|d|³ and of 1/|d|, where d runs from each point to (xi, yi, zi). It takes
// each term from that point's field. The vector twins read and rewrite up to width finite numbers past the ends.
func newtonRowPlain(x, y, z, fx, fy, fz []float64, xi, yi, zi float64) (sx, sy, sz, inverses float64) {
	for j := range x {
		dx, dy, dz := xi-x[j], yi-y[j], zi-z[j]
		inverse := 1 / math.Sqrt(dx*dx+dy*dy+dz*dz)
		cube := inverse * inverse * inverse
		sx, sy, sz, inverses = sx+dx*cube, sy+dy*cube, sz+dz*cube, inverses+inverse
		fx[j], fy[j], fz[j] = fx[j]-dx*cube, fy[j]-dy*cube, fz[j]-dz*cube
	}
	return sx, sy, sz, inverses
}
