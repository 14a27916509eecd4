package paths

import (
	"context"
	"math"
	"slices"
	"sort"
	"sync"

	"github.com/fempde/fempde/fem"
	"github.com/fempde/fempde/internal/quad"
	"github.com/fempde/fempde/mesh"
	"github.com/fempde/fempde/pde"
)

// locate returns the number of the first piece that ends beyond x.
func locate(pieces []piece, x float64) int {
	return sort.Search(len(pieces), func(k int) bool { return pieces[k].to > x })
}

// Density returns the density at x, which is zero outside the cells.
func (c *Cloud) Density(x []float64) []float64 {
	pieces, density := c.pieces(), make([]float64, len(x))
	for i, x := range x {
		// Neighbours' ends agree only to the accuracy of the polynomials.
		if k := locate(pieces, x); k < len(pieces) && x > pieces[k].from-0.01*(pieces[k].to-pieces[k].from) {
			z, _ := pieces[k].x.invert(x)
			density[i] = math.Exp(pieces[k].log.value(z))
		}
	}
	return density
}

// Ends returns the ends of all the cells, ascending.
func (c *Cloud) Ends() (ends []float64) {
	for _, p := range c.pieces() {
		ends = append(ends, p.from, p.to)
	}
	slices.Sort(ends)
	return ends
}

// Mean returns the expectation of f, by adaptive quadrature.
func (c *Cloud) Mean(ctx context.Context, f pde.Func, t, tolerance float64) (fem.Integral, error) {
	// Cell k has the labels 2k to 2k+1.
	pieces, labels := c.pieces(), &mesh.Mesh{Dim: 1}
	for v := range int32(2 * len(pieces)) {
		labels.Points, labels.Cells = append(labels.Points, float64(v)), append(labels.Cells, v)
	}
	integrals, err := fem.Integrate(ctx, labels, 1, tolerance, func(out, u [][]float64) {
		x := pde.NewPoints(2, len(u[0]))
		for i, label := range u[0] {
			k := int(label+0.5) / 2
			z := 2*(label-float64(2*k)) - 1
			x[0][i], x[1][i] = pieces[k].x.value(z), 2*pieces[k].weight.value(z)
		}
		f(out[0], x[:1], t)
		for i, weight := range x[1] {
			out[0][i] *= weight
		}
	})
	if err != nil {
		return fem.Integral{}, err
	}
	return integrals[0], nil
}

// Median returns the median distance between two independent draws. It solves
// E F(X + r) = ¾, where F is the distribution function, by Newton's method in a bracket.
func (c *Cloud) Median() float64 {
	d := newDistribution(c.pieces())
	low, high := 0.0, c.X[len(c.X)-1]-c.X[0]
	r := c.median
	for range 80 {
		if !(r > low && r < high) {
			r = (low + high) / 2
		}
		share, slope := d.shifted(r)
		if share < 0.75 {
			low = r
		} else {
			high = r
		}
		step := (0.75 - share) / slope
		if r += step; math.Abs(step) < 1e-6*r {
			break
		}
	}
	c.median = r
	return r
}

// distribution is the distribution function, piece by piece.
type distribution struct {
	pieces     []piece
	cumulative []poly
}

func newDistribution(pieces []piece) distribution {
	d, before := distribution{pieces, make([]poly, len(pieces))}, 0.0
	for k := range pieces {
		d.cumulative[k] = pieces[k].weight.integral()
		d.cumulative[k][0] += before
		before += pieces[k].mass
	}
	return d
}

// shifted returns E F(X + r) and its derivative in r. Each piece is cut where its shift
// passes the end of another, so that the integrand is smooth.
func (d distribution) shifted(r float64) (share, slope float64) {
	nodes, weights := shiftRule()
	for i := range d.pieces {
		p := &d.pieces[i]
		for k, from := locate(d.pieces, p.from+r), -1.0; from < 1; k++ {
			if k == len(d.pieces) {
				share += d.cumulative[i].value(1) - d.cumulative[i].value(from)
				break
			}
			other, to := &d.pieces[k], 1.0
			if other.to < p.to+r {
				to, _ = p.x.invert(other.to - r)
				to = max(to, from)
			}
			for j, u := range nodes {
				z := from + u*(to-from)
				mass := weights[j] * (to - from) * p.weight.value(z)
				there, stretch := other.x.invert(p.x.value(z) + r)
				below, weight := d.cumulative[k].at(there)
				if share += mass * below; stretch > 0 && math.Abs(there) < 1 {
					slope += mass * weight / stretch
				}
			}
			from = to
		}
	}
	return share, slope
}

var shiftRule = sync.OnceValues(func() (x, w []float64) { return quad.Gauss(7) })

// Peak returns the highest density at the points.
func (c *Cloud) Peak() float64 { return math.Exp(slices.Max(c.Log)) }
