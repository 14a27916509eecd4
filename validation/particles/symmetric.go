package particles

import (
	"math"

	"gonum.org/v1/gonum/spatial/r2"

	"github.com/fempde/fempde/pde"
	"github.com/fempde/fempde/pde/fokkerplanck"
)

// symmetric is a matrix of the plane. On the line only xx is not zero.
type symmetric struct{ xx, xy, yy float64 }

// entries is the number of those in a symmetric matrix.
const entries = 3

// varianceOf returns the entries of a problem's σσᵀ, which is 2D.
func varianceOf(problem *fokkerplanck.Problem) []pde.Func {
	d := problem.Diffusion()
	if len(d) == 1 {
		return []pde.Func{d[0][0].Scaled(2), zeroOnLine, zeroOnLine}
	}
	return []pde.Func{d[0][0].Scaled(2), d[0][1].Scaled(2), d[1][1].Scaled(2)}
}

var zeroOnLine = pde.MustFormula("0", "x")

func symmetricOf(values []float64) symmetric { return symmetric{values[0], values[1], values[2]} }

func (a symmetric) times(v r2.Vec) r2.Vec {
	return r2.Vec{X: a.xx*v.X + a.xy*v.Y, Y: a.xy*v.X + a.yy*v.Y}
}

func (a symmetric) scaled(factor float64) symmetric { return symmetric{}.plus(factor, a) }

// plus returns a + factor·b.
func (a symmetric) plus(factor float64, b symmetric) symmetric {
	return symmetric{a.xx + factor*b.xx, a.xy + factor*b.xy, a.yy + factor*b.yy}
}

// square returns the sum of the squares of all four entries.
func (a symmetric) square() float64 { return a.xx*a.xx + 2*a.xy*a.xy + a.yy*a.yy }

// along returns v·av, or zero if that is negative or undefined, as it may be behind a wall.
func (a symmetric) along(v r2.Vec) float64 { return positive(r2.Dot(v, a.times(v))) }

// root returns the square root of a positive semidefinite matrix.
func (a symmetric) root() symmetric {
	det := math.Sqrt(positive(a.xx*a.yy - a.xy*a.xy))
	trace := a.xx + a.yy + 2*det
	if trace <= 0 {
		return symmetric{}
	}
	return symmetric{a.xx + det, a.xy, a.yy + det}.scaled(1 / math.Sqrt(trace))
}

func positive(v float64) float64 {
	if v > 0 {
		return v
	}
	return 0
}
