package paths

import (
	"math"
	"sync"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"

	"github.com/fempde/fempde/internal/quad"
)

// perCell is the number of Gauss points in a cell.
const perCell = 12

// reference is the cell [−1, 1].
type reference struct {
	nodes, weights []float64
	// powers takes values at the nodes to the coefficients of a [poly].
	powers mat.Dense
}

var cell = sync.OnceValue(func() *reference {
	r, vandermonde := &reference{}, mat.NewDense(perCell, perCell, nil)
	r.nodes, r.weights = quad.Gauss(perCell)
	for i, u := range r.nodes {
		r.nodes[i], r.weights[i] = 2*u-1, 2*r.weights[i]
		for k := range perCell {
			vandermonde.Set(i, k, math.Pow(r.nodes[i], float64(k)))
		}
	}
	if err := r.powers.Inverse(vandermonde); err != nil {
		panic(err)
	}
	return r
})

// poly is a polynomial on the reference cell, by powers.
type poly [perCell + 1]float64

// through returns the polynomial with the given values at the nodes.
func through(values []float64) (p poly) {
	var rest [perCell]float64
	level := values[perCell/2] // taken off, lest it cost digits
	for i := range rest {
		rest[i] = values[i] - level
	}
	powers := &cell().powers
	for k := range perCell {
		p[k] = floats.Dot(powers.RawRowView(k), rest[:])
	}
	p[0] += level
	return p
}

func (p *poly) at(z float64) (value, slope float64) {
	for k := perCell; k >= 0; k-- {
		value, slope = value*z+p[k], slope*z+value
	}
	return value, slope
}

func (p *poly) value(z float64) float64 {
	value, _ := p.at(z)
	return value
}

// integral returns the antiderivative of an interpolant that is zero at −1.
func (p *poly) integral() (q poly) {
	for k := range perCell {
		q[k+1] = p[k] / float64(k+1)
	}
	q[0] = -q.value(-1)
	return q
}

// tail returns about the size of an interpolant's last two Chebyshev terms.
func (p *poly) tail() float64 {
	return (math.Abs(p[perCell-1]) + 2*math.Abs(p[perCell-2])) / (1 << (perCell - 2))
}

// invert returns where in [−1, 1] an increasing polynomial has a value, or the nearer
// end, and its slope there.
func (p *poly) invert(value float64) (z, slope float64) {
	for range 30 {
		var at float64
		at, slope = p.at(z)
		next := min(max(z+(value-at)/slope, -1), 1)
		if !(math.Abs(next-z) > 1e-7) {
			if slope > 0 {
				z = next
			}
			break
		}
		z = next
	}
	return z, slope
}
