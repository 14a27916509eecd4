package fem

import (
	"gonum.org/v1/gonum/mat"

	"github.com/fempde/fempde/internal/dense"
	"github.com/fempde/fempde/internal/quad"
)

// MaxDegree is the highest degree of an element.
const MaxDegree = 12

// maxNodes is the number of nodes of a triangle of degree MaxDegree.
const maxNodes = (MaxDegree + 1) * (MaxDegree + 2) / 2

// element is a Lagrange element on the reference cell. Its nodes come in the
// order that condensation needs: the interior, the vertices, then side by side,
// side k running from vertex k+1 to vertex k+2.
type element struct {
	modes
	n, interior int
	// lattice gives each node's whole-number barycentric coordinates, which sum
	// to the degree; r and s give its position.
	lattice [][3]int
	r, s    []float64
	// modal turns nodal values (a row) into the modes' coefficients (a row).
	modal []float64
}

var elements memo[[2]int, *element]

func elementOf(dim, degree int) *element {
	return elements.get([2]int{dim, degree}, func() *element { return newElement(dim, degree) })
}

func newElement(dim, degree int) *element {
	e := &element{modes: newModes(dim, degree)}
	for i := 1; i < degree; i++ {
		if dim == 1 {
			e.lattice = append(e.lattice, [3]int{degree - i, i, 0})
		}
		for j := 1; dim == 2 && i+j < degree; j++ {
			e.lattice = append(e.lattice, [3]int{degree - i - j, i, j})
		}
	}
	e.interior = len(e.lattice)
	e.lattice = append(e.lattice, [][3]int{{degree, 0, 0}, {0, degree, 0}, {0, 0, degree}}[:dim+1]...)
	for side := 0; side < 3 && dim == 2; side++ {
		for i := 1; i < degree; i++ {
			var index [3]int
			index[(side+1)%3], index[(side+2)%3] = degree-i, i
			e.lattice = append(e.lattice, index)
		}
	}
	e.n = len(e.lattice)

	line := make([][]float64, degree+1)
	for n := range line {
		line[n], _ = quad.Lobatto(n)
	}
	vandermonde := mat.NewDense(e.n, e.n, nil)
	unused := make([]float64, e.n)
	for i, index := range e.lattice {
		r, s := warp(line, index)
		e.r, e.s = append(e.r, r), append(e.s, s)
		e.eval(vandermonde.RawRowView(i), unused, unused, r, s)
	}
	var inverse mat.Dense
	if err := inverse.Inverse(vandermonde.T()); err != nil {
		panic(err)
	}
	e.modal = inverse.RawMatrix().Data
	return e
}

// warp places a lattice node by Isaac's recursive rule (SIAM J. Sci. Comput. 42,
// 2020): a weighted mean of its Gauss–Lobatto projections on the three sides.
// Nodes on a side are that side's Gauss–Lobatto points.
func warp(line [][]float64, index [3]int) (r, s float64) {
	degree := index[0] + index[1] + index[2]
	var point [3]float64
	total := 0.0
	for k := range 3 {
		a, b, n := (k+1)%3, (k+2)%3, degree-index[k]
		weight := line[degree][n]
		point[a] += weight * line[n][index[a]]
		point[b] += weight * line[n][index[b]]
		total += weight
	}
	if index[2] == 0 {
		return line[degree][index[1]], 0
	}
	return point[1] / total, point[2] / total
}

// table holds an element's basis at a rule's points, a row for each function.
type table struct{ value, dr, ds []float64 }

type tableKey struct {
	element *element
	rule    *rule
}

var tables memo[tableKey, *table]

func (e *element) table(q *rule) *table {
	return tables.get(tableKey{e, q}, func() *table { return e.tabulate(q.r, q.s) })
}

func (e *element) tabulate(r, s []float64) *table {
	nq := len(r)
	var raw, nodal [3][]float64
	for k := range raw {
		raw[k], nodal[k] = make([]float64, nq*e.n), make([]float64, e.n*nq)
	}
	for i := range nq {
		e.eval(raw[0][i*e.n:], raw[1][i*e.n:], raw[2][i*e.n:], r[i], s[i])
	}
	for k := range raw {
		dense.GemmNT(e.n, nq, e.n, 1, e.modal, e.n, raw[k], e.n, nodal[k], nq)
	}
	return &table{nodal[0], nodal[1], nodal[2]}
}

// packed is the number of entries in the upper triangle of an element matrix.
func (e *element) packed() int { return e.n * (e.n + 1) / 2 }

var stiffnessTables, massTables memo[tableKey, []float64]

// stiffness returns, for each entry of the symmetric metric (rr, ss, rs) and each
// point, a row with the upper triangle of the products of basis derivatives. The
// element matrices of a batch are then one matrix product with this table.
func (e *element) stiffness(q *rule) []float64 {
	return stiffnessTables.get(tableKey{e, q}, func() []float64 {
		t, size := e.table(q), len(q.w)*e.packed()
		rows := make([]float64, (2*e.dim-1)*size)
		e.addProducts(rows, t.dr, t.dr)
		if e.dim == 2 {
			e.addProducts(rows[size:], t.ds, t.ds)
			e.addProducts(rows[2*size:], t.dr, t.ds)
			e.addProducts(rows[2*size:], t.ds, t.dr)
		}
		return rows
	})
}

// mass is the table of stiffness for the products of the basis itself.
func (e *element) mass(q *rule) []float64 {
	return massTables.get(tableKey{e, q}, func() []float64 {
		t, rows := e.table(q), make([]float64, len(q.w)*e.packed())
		e.addProducts(rows, t.value, t.value)
		return rows
	})
}

func (e *element) addProducts(rows, left, right []float64) {
	nq, column := len(left)/e.n, make([]float64, e.n)
	for point := range nq {
		for j := range column {
			column[j] = right[j*nq+point]
		}
		for i := range column {
			a := left[i*nq+point]
			for j, b := range column[i:] {
				rows[j] += a * b
			}
			rows = rows[e.n-i:]
		}
	}
}
