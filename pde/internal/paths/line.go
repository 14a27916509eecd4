package paths

import (
	"math"
	"slices"
	"sort"
	"sync"

	"gonum.org/v1/gonum/floats"

	"github.com/fempde/fempde/internal/quad"
	"github.com/fempde/fempde/mesh"
	"github.com/fempde/fempde/pde"
)

// piece is a cell of the line, as polynomials on the reference cell.
type piece struct {
	// weight is the mass per unit of the reference coordinate.
	x, log, weight poly
	// from and to are its ends.
	from, to, mass float64
}

func (c *Cloud) pieces() []piece {
	r, pieces := c.cell(), make([]piece, c.Cells())
	for k := range pieces {
		var weights line
		floats.DivTo(weights[:], c.in(c.Mass, k), r.weights)
		p := piece{x: r.through(c.in(c.X[0], k), 0, 0), log: r.through(c.in(c.Log, k), 0, 0), weight: r.through(weights[:], 0, 0), mass: floats.Sum(c.in(c.Mass, k))}
		p.from, p.to = p.x.value(-1), p.x.value(1)
		pieces[k] = p
	}
	return pieces
}

// locate returns the number of the first piece that ends beyond x.
func locate(pieces []piece, x float64) int {
	return sort.Search(len(pieces), func(k int) bool { return pieces[k].to > x })
}

func (c *Cloud) densityOnLine(x []float64) []float64 {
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

// Ends returns the ends of all the cells of the line, ascending.
func (c *Cloud) Ends() (ends []float64) {
	for _, p := range c.pieces() {
		ends = append(ends, p.from, p.to)
	}
	slices.Sort(ends)
	return ends
}

// onIntervals is [Cloud.onSquares] for the line.
func (c *Cloud) onIntervals() (*mesh.Mesh, func(x pde.Points, weights []float64, u [][]float64)) {
	pieces, labels := c.pieces(), &mesh.Mesh{Dim: 1}
	for v := range int32(2 * len(pieces)) {
		labels.Points, labels.Cells = append(labels.Points, float64(v)), append(labels.Cells, v)
	}
	return labels, func(x pde.Points, weights []float64, u [][]float64) {
		for i, label := range u[0] {
			k := int(label+0.5) / 2
			z := 2*(label-float64(2*k)) - 1
			x[0][i], weights[i] = pieces[k].x.value(z), 2*pieces[k].weight.value(z)
		}
	}
}

// medianOnLine solves E F(X + r) = ¾, where F is the distribution function, by Newton's method in a bracket.
func (c *Cloud) medianOnLine() float64 {
	d := newDistribution(c.pieces())
	low, high := 0.0, c.X[0][len(c.Mass)-1]-c.X[0][0]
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
