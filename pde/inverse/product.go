package inverse

import (
	"math"

	"gonum.org/v1/gonum/floats"

	"github.com/fempde/fempde/internal/quad"
	"github.com/fempde/fempde/pde"
)

// product is a product integration rule: Gauss's rule on the unit interval or square, for a product f·g of
// which only g is smooth. In place of f at a node it puts the mean of f against
// that node's Lagrange polynomial, found once by adaptive quadrature. The rule is
// then exact for polynomial g, whatever jumps, kinks or spikes f has.
type product struct {
	dim     int
	basis   quad.Lagrange
	weights []float64
	// check is the rule that finds where f is rough.
	check *quad.Rule
}

func newProduct(dim, n int) *product {
	x, w := quad.Gauss(n)
	// On the line it costs nothing to look far more closely for a narrow feature.
	return &product{dim, quad.NewLagrange(x), w, quad.ClenshawCurtis([]int{16, 2}[dim-1] * max(n, 6))}
}

// smooth reports whether values at the tensor product of the check's points are
// those of a polynomial, to within allowed.
func (p *product) smooth(values []float64, allowed float64) bool {
	n := len(p.check.X)
	allowed += 1e-14 * floats.Norm(values, math.Inf(1))
	column := make([]float64, n)
	for line := range len(values) / n {
		for i := 0; p.dim == 2 && i < n; i++ {
			column[i] = values[i*n+line]
		}
		if !(p.check.Error(values[line*n:]) <= allowed && p.check.Error(column) <= allowed) {
			return false
		}
	}
	return true
}

// integrand is a function on the unit interval or square.
type integrand struct {
	f pde.Func
	// place returns the points of space at (u[i], s[i]). They last until its next call.
	place func(u, s []float64) pde.Points
	// gaps may be nil.
	gaps gaps
	// seams are those of f, in the plane.
	seams []quad.Seam
}

func seamsOf(f pde.Func, dim int) []quad.Seam {
	if dim == 1 {
		return nil
	}
	return pde.SwitchesAt(0, f)
}

func (g integrand) spacing() quad.Spacing {
	var u, height [1]float64
	spacing, _ := quad.Spacing{Most: g.gaps, At: func(along, s float64) (at [2]float64) {
		u[0], height[0] = along, s
		for k, x := range g.place(u[:], height[:]) {
			at[k] = x[0]
		}
		return at
	}}.WithChords(g.seams)
	return spacing
}

// means sets dst to the values that stand for g, with the first coordinate
// running fastest. allowed is the error that the mean of g may have. It returns the
// error of the panels that are still rough and can be halved no more, as at a sharp pole.
func (p *product) means(dst []float64, g integrand, allowed float64) (unresolved float64) {
	moments, n := make([]quad.Integral, len(dst)), len(p.weights)
	cubature := quad.Iterated{Dim: p.dim, Rule: p.check, Allowed: []float64{allowed}, Spacing: g.spacing(), Basis: p.basis,
		F: func(out [][]float64, u, s []float64) { g.f(out[0], g.place(u, s), 0) }}
	cubature.Integrate(moments)
	for i, moment := range moments {
		if dst[i] = moment.Value / p.weights[i%n]; p.dim == 2 {
			dst[i] /= p.weights[i/n]
		}
	}
	return moments[0].Stuck
}
