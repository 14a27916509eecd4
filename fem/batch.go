package fem

import (
	"gonum.org/v1/gonum/floats"

	"github.com/fempde/fempde/internal/dense"
)

// Batch is the quadrature points of a run of cells, cell after cell. It and its
// arrays are valid only during the call that receives it.
type Batch struct {
	// First is the number of the first cell, and Cells how many there are.
	First, Cells int
	// X holds the points by coordinate, and W their weights.
	X [][]float64
	W []float64

	q *Quadrature
	// inverse holds ∂(r, s)/∂(x, y) as r_x, r_y, s_x, s_y: once for a straight
	// cell, at every point of a curved one.
	inverse  [][]float64
	softened []softenedPoint
	// matrices holds the packed element matrices during Assemble.
	matrices []float64
	hasMass  bool

	coordinates [2][]float64
	unknowns    []int32
	arena       []float64
	used        int
}

// scratch returns n numbers of any value that last until the next reset.
func (b *Batch) scratch(n int) []float64 {
	if b.used+n > len(b.arena) {
		b.arena = make([]float64, 2*(b.used+n))
	}
	b.used += n
	return b.arena[b.used-n : b.used : b.used]
}

func (b *Batch) zeros(n int) []float64 {
	array := b.scratch(n)
	clear(array)
	return array
}

// release gives back the scratch taken since b.used had the given value.
func (b *Batch) release(used int) { b.used = used }

// Array returns a zero for each point.
func (b *Batch) Array() []float64 { return b.zeros(len(b.W)) }

// Vector returns an [Batch.Array] for each coordinate.
func (b *Batch) Vector() [][]float64 {
	v := make([][]float64, len(b.X))
	for k := range v {
		v[k] = b.Array()
	}
	return v
}

// Sum returns the integral of f over the batch.
func (b *Batch) Sum(f []float64) float64 { return floats.Dot(b.W, f) }

func (b *Batch) reset(q *Quadrature, first, cells int) {
	m, rule := q.space.Mesh, q.rule
	nq := len(rule.w)
	b.q, b.First, b.Cells, b.used = q, first, cells, 0
	b.matrices, b.hasMass, b.inverse, b.softened, b.unknowns = nil, false, b.inverse[:0], b.softened[:0], b.unknowns[:0]
	b.coordinates = [2][]float64{b.scratch(cells * nq), b.scratch(cells * nq)}
	b.X, b.W = b.coordinates[:m.Dim], b.scratch(cells*nq)
	for k := range cells {
		c := first + k
		x, y, w := b.coordinates[0][k*nq:][:nq], b.coordinates[1][k*nq:][:nq], b.W[k*nq:][:nq]
		if m.Curved(c) {
			inverse := b.scratch(4 * nq)
			for i := range w {
				var jacobian [4]float64
				x[i], y[i], jacobian = m.Map(c, rule.r[i], rule.s[i])
				w[i] = rule.w[i] * invert(inverse[4*i:], jacobian, 2)
				b.softenAt(inverse[4*i:], k*nq+i, k*nq+i+1)
			}
			b.inverse = append(b.inverse, inverse)
			continue
		}
		x0, y0, j := m.Map(c, 0, 0)
		inverse := b.scratch(4)
		det := invert(inverse, j, m.Dim)
		b.softenAt(inverse, k*nq, (k+1)*nq)
		rs, ss := rule.r[:nq], rule.s[:nq]
		for i, weight := range rule.w {
			r, s := rs[i], ss[i]
			x[i], y[i], w[i] = x0+(j[0]*r+j[1]*s), y0+(j[2]*r+j[3]*s), weight*det
		}
		b.inverse = append(b.inverse, inverse)
	}
}

// invert stores the inverse of a cell map's Jacobian and returns its determinant.
func invert(inverse []float64, j [4]float64, dim int) float64 {
	if dim == 1 {
		inverse[0], inverse[1], inverse[2], inverse[3] = 1/j[0], 0, 0, 0
		return j[0]
	}
	det := j[0]*j[3] - j[1]*j[2]
	f := 1 / det
	inverse[0], inverse[1], inverse[2], inverse[3] = j[3]*f, -j[1]*f, -j[2]*f, j[0]*f
	return det
}

// cellUnknowns returns the unknowns of all the batch's cells.
func (b *Batch) cellUnknowns() []int32 {
	if len(b.unknowns) == 0 {
		for c := range b.Cells {
			b.unknowns = b.q.space.CellUnknowns(b.unknowns, b.First+c)
		}
	}
	return b.unknowns
}

// gather returns the coefficients of u in each cell, less each cell's level.
func (b *Batch) gather(u *Function) (local, levels []float64) {
	if u.Space.Mesh != b.q.space.Mesh {
		panic("fem: the function lives on another mesh")
	}
	n := u.Space.element.n
	local, levels = b.scratch(b.Cells*n), b.scratch(b.Cells)
	for k := range b.Cells {
		levels[k] = u.gather(local[k*n:][:n], b.First+k)
	}
	return local, levels
}

// Values sets dst to u at the points. u may be of any degree on the same mesh.
func (b *Batch) Values(dst []float64, u *Function) {
	defer b.release(b.used)
	e, nq := u.Space.element, b.q.PerCell()
	local, levels := b.gather(u)
	for k, level := range levels {
		for i := range nq {
			dst[k*nq+i] = level
		}
	}
	dense.Gemm(b.Cells, nq, e.n, 1, local, e.n, e.table(b.q.rule).value, nq, dst, nq)
}

// Gradient sets dst to ∇u at the points. u may be of any degree on the same mesh.
func (b *Batch) Gradient(dst [][]float64, u *Function) {
	defer b.release(b.used)
	e, nq := u.Space.element, b.q.PerCell()
	local, _ := b.gather(u)
	t := e.table(b.q.rule)
	for k, derivative := range [][]float64{t.dr, t.ds}[:e.dim] {
		clear(dst[k])
		dense.Gemm(b.Cells, nq, e.n, 1, local, e.n, derivative, nq, dst[k], nq)
	}
	b.transform(dst, 2, 1)
}

// transform multiplies the vector at each point by the inverse Jacobian, with
// its entries 1 and 2 taken in the given order: (1, 2) for the matrix itself and
// (2, 1) for its transpose.
func (b *Batch) transform(v [][]float64, upper, lower int) {
	nq := b.q.PerCell()
	for k, inverse := range b.inverse {
		x := v[0][k*nq:][:nq]
		if len(v) == 1 {
			floats.Scale(inverse[0], x)
			continue
		}
		y := v[1][k*nq:][:nq]
		m00, m01, m10, m11 := inverse[0], inverse[upper], inverse[lower], inverse[3]
		for i := range x {
			if len(inverse) > 4 {
				m := inverse[4*i:]
				m00, m01, m10, m11 = m[0], m[upper], m[lower], m[3]
			}
			x[i], y[i] = m00*x[i]+m01*y[i], m10*x[i]+m11*y[i]
		}
	}
}
