package fem

import (
	"math"
	"sync"

	"github.com/fempde/fempde/internal/dense"
	"github.com/fempde/fempde/internal/par"
	"github.com/fempde/fempde/mesh"
	"github.com/fempde/fempde/solvers"
)

// Function is a member of a space. It must not change once it has been
// evaluated at a point.
type Function struct {
	Space *Space
	// Values holds the value at each node.
	Values []float64
	// If Basin is not nil, node i has the value Values[i] + Offset[Basin[i]].
	// Kept apart, a huge offset cannot round away the gradient. Gaps holds
	// Offset[k] − Offset[l] in row k and column l, for the same reason.
	Basin        []int32
	Offset, Gaps []float64

	once    sync.Once
	locator *mesh.Locator
	// modal holds each cell's coefficients of the orthogonal polynomials, less its level.
	modal, levels []float64
}

// Interpolate returns the function that equals f at the nodes.
func (V *Space) Interpolate(f func(out []float64, x [][]float64)) *Function {
	u, nodes := &Function{Space: V, Values: V.NewVector()}, V.Nodes()
	par.For(V.Len(), batchPoints, func(_, lo, hi int) {
		x := make([][]float64, len(nodes))
		for k := range x {
			x[k] = nodes[k][lo:hi]
		}
		f(u.Values[lo:hi], x)
	})
	return u
}

// Transfer interpolates u, from any mesh and degree, in V. Nodes that lie
// outside u's mesh get NaN.
func (V *Space) Transfer(u *Function) *Function {
	return V.Interpolate(func(out []float64, x [][]float64) { u.Evaluate(out, nil, x) })
}

// Node returns the value at node i.
func (u *Function) Node(i int32) float64 {
	if u.Basin == nil {
		return u.Values[i]
	}
	return u.Values[i] + u.Offset[u.Basin[i]]
}

// difference returns the value at node i less that at node j.
func (u *Function) difference(i, j int32) float64 {
	d := u.Values[i] - u.Values[j]
	if u.Basin != nil && u.Basin[i] != u.Basin[j] {
		d += u.Gaps[int(u.Basin[i])*len(u.Offset)+int(u.Basin[j])]
	}
	return d
}

// gather returns the level of cell c, which is u at its first vertex, and sets
// local to its nodes' differences from that.
func (u *Function) gather(local []float64, c int) (level float64) {
	var buffer [maxNodes]int32
	unknowns := u.Space.CellUnknowns(buffer[:0], c)
	first := unknowns[u.Space.element.interior]
	for i, unknown := range unknowns {
		local[i] = u.difference(unknown, first)
	}
	return u.Node(first)
}

// Evaluate sets value, and gradient unless it is nil, at the points x. Points
// outside the mesh get NaN.
func (u *Function) Evaluate(value []float64, gradient, x [][]float64) {
	m, e := u.Space.Mesh, u.Space.element
	u.once.Do(func() {
		u.locator, u.levels, u.modal = mesh.NewLocator(m), make([]float64, m.NumCells()), make([]float64, e.n*m.NumCells())
		par.For(m.NumCells(), operatorGrain, func(_, lo, hi int) {
			local := make([]float64, (hi-lo)*e.n)
			for c := lo; c < hi; c++ {
				u.levels[c] = u.gather(local[(c-lo)*e.n:], c)
			}
			dense.Gemm(hi-lo, e.n, e.n, 1, local, e.n, e.modal, e.n, u.modal[lo*e.n:], e.n)
		})
	})
	par.For(len(value), 1024, func(_, lo, hi int) {
		reader, near := u.NewReader(), u.locator.Walker()
		for i := lo; i < hi; i++ {
			v, g := math.NaN(), [2]float64{math.NaN(), math.NaN()}
			if c, r, s := near.Locate(x[0][i], x[len(x)-1][i]); c >= 0 && gradient == nil {
				v = u.levels[c] + e.sum(u.modal[int(c)*e.n:], r, s)
			} else if c >= 0 {
				reader.cell, reader.level, reader.coefficients = int(c), u.levels[c], u.modal[int(c)*e.n:][:e.n]
				v, g = reader.At(int(c), r, s)
			}
			value[i] = v
			for k := range gradient {
				gradient[k][i] = g[k]
			}
		}
	})
}

// Sampler returns the matrix that takes nodal values to those at the points x, which are zero beyond the mesh.
func (V *Space) Sampler(x [][]float64) *solvers.CSR {
	e, locator := V.element, mesh.NewLocator(V.Mesh).Walker()
	a := &solvers.CSR{Rows: len(x[0]), Cols: V.Len(), Start: make([]int32, len(x[0])+1)}
	var modes []float64
	for i := range x[0] {
		if c, r, s := locator.Locate(x[0][i], x[len(x)-1][i]); c >= 0 {
			var value, dr, ds [maxNodes]float64
			e.eval(value[:], dr[:], ds[:], r, s)
			a.Col, modes = V.CellUnknowns(a.Col, int(c)), append(modes, value[:e.n]...)
		}
		a.Start[i+1] = int32(len(a.Col))
	}
	if a.Val = make([]float64, len(modes)); len(modes) > 0 {
		dense.GemmNT(len(modes)/e.n, e.n, e.n, 1, modes, e.n, e.modal, e.n, a.Val, e.n)
	}
	return a
}

// Reader evaluates a function at points whose cell is known. It is not safe for
// concurrent use.
type Reader struct {
	u     *Function
	cell  int
	level float64

	coefficients, value, dr, ds []float64
}

// NewReader returns a reader of u.
func (u *Function) NewReader() *Reader {
	n := u.Space.element.n
	all := make([]float64, 4*n)
	return &Reader{u: u, cell: -1, coefficients: all[:n], value: all[n : 2*n], dr: all[2*n : 3*n], ds: all[3*n:]}
}

// At returns the value and gradient at the reference point (r, s) of cell c.
func (e *Reader) At(c int, r, s float64) (value float64, gradient [2]float64) {
	element := e.u.Space.element
	if n := element.n; c != e.cell {
		e.cell, e.level = c, e.u.gather(e.value, c)
		clear(e.coefficients)
		dense.Gemm(1, n, n, 1, e.value, n, element.modal, n, e.coefficients, n)
	}
	element.eval(e.value, e.dr, e.ds, r, s)
	var dr, ds float64
	for i, a := range e.coefficients {
		value, dr, ds = value+a*e.value[i], dr+a*e.dr[i], ds+a*e.ds[i]
	}
	m := e.u.Space.inverseAt(c, r, s)
	return value + e.level, [2]float64{m[0]*dr + m[2]*ds, m[1]*dr + m[3]*ds}
}

func (V *Space) inverseAt(c int, r, s float64) (inverse [4]float64) {
	_, _, jacobian := V.Mesh.Map(c, r, s)
	invert(inverse[:], jacobian, V.Mesh.Dim)
	V.soften(inverse[:], 2)
	return inverse
}

// AddDipole adds direction·∇v at the reference point (r, s) of cell c to load,
// for each basis function v. It is the load whose solution measures how errors
// elsewhere reach a gradient at that point.
func (V *Space) AddDipole(load []float64, c int, r, s float64, direction [2]float64) {
	e, m := V.element, V.inverseAt(c, r, s)
	var value, dr, ds [maxNodes]float64
	e.eval(value[:], dr[:], ds[:], r, s)
	alongR, alongS := m[0]*direction[0]+m[1]*direction[1], m[2]*direction[0]+m[3]*direction[1]
	for i, unknown := range V.CellUnknowns(nil, c) {
		for k, a := range e.modal[i*e.n:][:e.n] {
			load[unknown] += a * (alongR*dr[k] + alongS*ds[k])
		}
	}
}

// Errors returns the L² norms of u − f and of ∇u − ∇f, where exact fills in f
// and its gradient at the points x.
func (u *Function) Errors(exact func(f []float64, gradient, x [][]float64)) (l2, h1 float64) {
	sums := u.Space.Quadrature(2*u.Space.Degree+4).Integrate(2, func(b *Batch, sums []float64) {
		f, df, g, dg := b.Array(), b.Vector(), b.Array(), b.Vector()
		exact(f, df, b.X)
		b.Values(g, u)
		b.Gradient(dg, u)
		for i, w := range b.W {
			sums[0] += w * (f[i] - g[i]) * (f[i] - g[i])
			for k := range df {
				sums[1] += w * (df[k][i] - dg[k][i]) * (df[k][i] - dg[k][i])
			}
		}
	})
	return math.Sqrt(sums[0]), math.Sqrt(sums[1])
}
