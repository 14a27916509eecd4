package inverse

import (
	"slices"

	"gonum.org/v1/gonum/floats"

	"github.com/fempde/fempde/internal/dense"
	"github.com/fempde/fempde/internal/quad"
)

// blocks is a symmetric matrix on the paths of a small family. It is the sum of a
// dense matrix for each element of time, and so is block tridiagonal.
type blocks struct {
	line timeline
	// size is the number of coefficients at a node, and width that in an element.
	size, width int
	values      []float64
}

func newBlocks(line timeline, size int) *blocks {
	width := (line.degree + 1) * size
	return &blocks{line, size, width, make([]float64, line.elements()*width*width)}
}

func (b *blocks) element(e int) []float64 { return b.values[e*b.width*b.width:][:b.width*b.width] }

// add adds factor·left[i]·right[j]·local between nodes i and j of element e. The
// rows of local are stride apart.
func (b *blocks) add(e int, factor float64, left, right, local []float64, stride int) {
	for i, l := range left {
		for k := 0; k < b.size && l != 0; k++ {
			row := b.element(e)[(i*b.size+k)*b.width:]
			for j, r := range right {
				floats.AddScaled(row[j*b.size:][:b.size], factor*l*r, local[k*stride:][:b.size])
			}
		}
	}
}

// addTimePoint adds factor times the integrand of a form on the value and the rate
// together, whose matrix is local.
func (b *blocks) addTimePoint(at timePoint, factor float64, local []float64) {
	n, shapes := b.size, [2][]float64{at.value, at.slope}
	for i, left := range shapes {
		for j, right := range shapes {
			b.add(at.element, factor*at.weight, left, right, local[i*2*n*n+j*n:], 2*n)
		}
	}
}

// addSteady is addTimePoint summed over an element's time points, for one matrix.
func (b *blocks) addSteady(timePoints []timePoint, local []float64) {
	n, nodes := b.size, b.line.degree+1
	for quarter := range 4 {
		i, j := quarter/2, quarter%2
		for k := range nodes {
			right := make([]float64, nodes)
			for _, at := range timePoints {
				shapes := [2][]float64{at.value, at.slope}
				floats.AddScaled(right, at.weight*shapes[i][k], shapes[j])
			}
			b.add(timePoints[0].element, 1, unit(nodes, k), right, local[i*2*n*n+j*n:], 2*n)
		}
	}
}

// addNode adds a matrix at one node.
func (b *blocks) addNode(node int, local []float64) {
	e := min(node/b.line.degree, b.line.elements()-1)
	only := unit(b.line.degree+1, node-e*b.line.degree)
	b.add(e, 1, only, only, local, b.size)
}

// addNorms adds the integral of aᵀ·value·a + ȧᵀ·rate·ȧ.
func (b *blocks) addNorms(value, rate []float64) {
	for _, at := range b.line.quadrature(quad.Gauss(b.line.degree + 1)) {
		b.add(at.element, at.weight, at.value, at.value, value, b.size)
		b.add(at.element, at.weight, at.slope, at.slope, rate, b.size)
	}
}

func (b *blocks) clone() *blocks { return &blocks{b.line, b.size, b.width, slices.Clone(b.values)} }

// plus returns b + factor·other.
func (b *blocks) plus(factor float64, other *blocks) *blocks {
	sum := b.clone()
	floats.AddScaled(sum.values, factor, other.values)
	return sum
}

// stiffen adds a share of its diagonal to b, and returns b.
func (b *blocks) stiffen(share float64) *blocks {
	for e := range b.line.elements() {
		for i := range b.width {
			b.element(e)[i*(b.width+1)] *= 1 + share
		}
	}
	return b
}

// times returns the matrix times a path.
func (b *blocks) times(x []float64) []float64 {
	y := make([]float64, len(x))
	for e := range b.line.elements() {
		first := e * (b.width - b.size)
		for i := range b.width {
			y[first+i] += floats.Dot(b.element(e)[i*b.width:][:b.width], x[first:][:b.width])
		}
	}
	return y
}

// pivots returns how many of an element's unknowns are eliminated in it: all but
// those that it shares with the next.
func (b *blocks) pivots(e int) int {
	if e == b.line.elements()-1 {
		return b.width
	}
	return b.width - b.size
}

// factor overwrites b with its Cholesky factor, if it is positive definite.
func (b *blocks) factor() (ok bool) {
	for e := range b.line.elements() {
		front, k := b.element(e), b.pivots(e)
		if !dense.Eliminate(b.width, k, front, b.width) {
			return false
		}
		for i := range b.width - k {
			floats.Add(b.element(e + 1)[i*b.width:][i:b.size], front[(k+i)*b.width+k:][i:b.size])
		}
	}
	return true
}

// solve returns the solution for a load. b must have been factored.
func (b *blocks) solve(load []float64) []float64 {
	x := slices.Clone(load)
	for e := range b.line.elements() {
		b.forward(e, b.pivots(e), x[e*(b.width-b.size):][:b.width])
	}
	for e := b.line.elements() - 1; e >= 0; e-- {
		b.backward(e, b.pivots(e), x[e*(b.width-b.size):][:b.width])
	}
	return x
}

// forward substitutes with the first pivots of element e, in its part x of a load.
func (b *blocks) forward(e, pivots int, x []float64) {
	for i := range pivots {
		row := b.element(e)[i*b.width:][:b.width]
		x[i] /= row[i]
		floats.AddScaled(x[i+1:], -x[i], row[i+1:])
	}
}

// backward is the substitution that follows forward, once the rest of x is solved.
func (b *blocks) backward(e, pivots int, x []float64) {
	for i := pivots - 1; i >= 0; i-- {
		row := b.element(e)[i*b.width:][:b.width]
		x[i] = (x[i] - floats.Dot(row[i+1:], x[i+1:])) / row[i]
	}
}

// gram returns Σ weight(j)·rows[j]·rows[j]ᵀ.
func gram(rows [][]float64, weight func(j int) float64) []float64 {
	n := len(rows[0])
	sum := make([]float64, n*n)
	for j, row := range rows {
		w := weight(j)
		for k, value := range row {
			floats.AddScaled(sum[k*n:][:n], w*value, row)
		}
	}
	return sum
}

// quadratic returns xᵀ·matrix·x.
func quadratic(matrix, x []float64) (sum float64) {
	for k, value := range x {
		sum += value * floats.Dot(matrix[k*len(x):][:len(x)], x)
	}
	return sum
}
