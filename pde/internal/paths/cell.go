package paths

import (
	"math"
	"sync"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"

	"github.com/fempde/fempde/internal/quad"
)

// perLine is the number of Gauss points in a cell of the line, and perSide that along a side in the plane.
const perLine, perSide = 12, 8

// PerSquare is the number of points in a cell of the plane.
const PerSquare = perSide * perSide

// reference is the cell [−1, 1], or its square, with the first axis running fastest.
type reference struct {
	// n is the number of points along a side, and size that in the cell.
	dim, n, size   int
	nodes, weights []float64
	// volumes holds the weights of all the points.
	volumes []float64
	// powers takes values at the nodes to the coefficients of a [poly], and halves to values at the nodes of each half.
	powers mat.Dense
	halves [2]mat.Dense
	// whole takes a half's values to those at the nodes of the cell that lie in it.
	whole mat.Dense
	// highest holds each node's weights in the last two Chebyshev terms.
	highest [][2]float64
}

var references = sync.OnceValue(func() [2]*reference { return [2]*reference{newReference(1, perLine), newReference(2, perSide)} })

func newReference(dim, n int) *reference {
	r := &reference{dim: dim, n: n, size: [2]int{n, n * n}[dim-1]}
	r.nodes, r.weights = quad.Gauss(n)
	floats.Scale(2, r.weights)
	floats.Scale(2, r.nodes)
	floats.AddConst(-1, r.nodes)
	vandermonde := func(move func(float64) float64) *mat.Dense {
		v := mat.NewDense(n, n, nil)
		v.Apply(func(i, k int, _ float64) float64 { return math.Pow(move(r.nodes[i]), float64(k)) }, v)
		return v
	}
	if err := r.powers.Inverse(vandermonde(func(x float64) float64 { return x })); err != nil {
		panic(err)
	}
	for side := range r.halves {
		r.halves[side].Mul(vandermonde(func(x float64) float64 { return (x-1)/2 + float64(side) }), &r.powers)
	}
	r.whole.Mul(vandermonde(func(x float64) float64 { return 2*x - math.Copysign(1, x) }), &r.powers)
	for i := range n {
		r.highest = append(r.highest, [2]float64{math.Ldexp(r.powers.At(n-1, i), 2-n), math.Ldexp(r.powers.At(n-2, i), 3-n)})
	}
	for i := range r.size {
		r.volumes = append(r.volumes, r.weights[i%n]*[2]float64{1, r.weights[i/n]}[dim-1])
	}
	return r
}

// line is the values at the points of a cell that differ only along one axis.
type line [perLine]float64

// place returns the number of point i of line j along an axis.
func (r *reference) place(axis, j, i int) int {
	if axis == 0 {
		return j*r.n + i
	}
	return i*r.n + j
}

// along returns line j of a cell's values, less a level that would cost digits.
func (r *reference) along(values []float64, axis, j int) (rest line, level float64) {
	level = values[r.place(axis, j, r.n/2)]
	for i := range r.n {
		rest[i] = values[r.place(axis, j, i)] - level
	}
	return rest, level
}

// tail returns about the size of the last two Chebyshev terms along a line, and the change from end to end.
func (r *reference) tail(values []float64, axis, j int) (tail, change float64) {
	first, stride := r.place(axis, j, 0), r.place(axis, 0, 1)
	var last, before float64
	level := values[first+r.n/2*stride]
	for i, weights := range r.highest {
		rest := values[first+i*stride] - level
		last, before = last+weights[0]*rest, before+weights[1]*rest
	}
	return math.Abs(last) + math.Abs(before), math.Abs(values[first]-level) + math.Abs(values[first+(r.n-1)*stride]-level)
}

// appendMapped appends the values of a new cell, which a matrix makes along an axis: the lower half
// of each line from the values of one cell, and the upper half from those of another.
func (r *reference) appendMapped(dst []float64, matrix *mat.Dense, axis int, from [2][]float64) []float64 {
	dst = append(dst, from[0]...)
	for j := range r.size / r.n {
		for side, values := range from {
			rest, level := r.along(values, axis, j)
			for i, node := range r.nodes {
				if (node > 0) == (side == 1) {
					dst[len(dst)-r.size+r.place(axis, j, i)] = level + floats.Dot(matrix.RawRowView(i), rest[:r.n])
				}
			}
		}
	}
	return dst
}

// through returns the polynomial that interpolates line j of a cell's values.
func (r *reference) through(values []float64, axis, j int) (p poly) {
	rest, level := r.along(values, axis, j)
	for k := range r.n {
		p[k] = floats.Dot(r.powers.RawRowView(k), rest[:r.n])
	}
	p[0] += level
	return p
}

// logWeights returns the logarithm of the mass per unit of the reference cell.
func (r *reference) logWeights(mass []float64) []float64 {
	logs := make([]float64, r.size)
	for i, volume := range r.volumes {
		logs[i] = math.Log(max(mass[i]/volume, 1e-300))
	}
	return logs
}
