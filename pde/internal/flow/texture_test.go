package flow

import (
	"math"
	"testing"

	"github.com/fempde/fempde/pde"
	"github.com/fempde/fempde/pde/internal/grading"
)

func TestTextureWhereverTheSeamLies(t *testing.T) {
	a := grading.Axis{Lo: -1, Hi: 1}
	a.Flatten(0)
	l := newLattice([]grading.Axis{a}, func(_, _ float64) bool { return true })
	for want, f := range map[texture]func(u float64) float64{
		smooth: math.Sin,
		bent:   func(u float64) float64 { return u * math.Abs(u) * 1e3 * math.Exp(-1e4*u*u) },
		kinked: math.Abs,
		broken: func(u float64) float64 { return math.Copysign(1, u) },
	} {
		for _, share := range []float64{0, 0.1, 0.25, 0.5} {
			seam := l.x[0][5000] + share*(l.x[0][1]-l.x[0][0])
			if got := l.texture(pde.Pointwise(func(x, _, _ float64) float64 { return f(x - seam) }), 0); got != want {
				t.Errorf("%g of a cell from a node: texture %d, want %d", share, got, want)
			}
		}
	}
}
