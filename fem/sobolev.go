package fem

import (
	"math"

	"gonum.org/v1/gonum/floats"

	"github.com/fempde/fempde/internal/dense"
	"github.com/fempde/fempde/solvers"
)

// Sobolev returns the matrices of the L² and H² inner products, on all the
// unknowns and with one pattern. The H² product sums those of the functions and
// of all their first and second partial derivatives, the mixed one twice.
//
// Slopes jump from cell to cell, so it is the C⁰ interior-penalty form: with n
// the normal, [·] the jump and {·} the mean, each side between two cells adds
//
//	∫ σ [∂ₙu][∂ₙv] − {∂ₙₙu}[∂ₙv] − [∂ₙu]{∂ₙₙv}.
//
// The degree must be at least 2.
func (V *Space) Sobolev() (l2, h2 *solvers.CSR) {
	if V.Degree < 2 {
		panic("fem: the H² product needs elements of degree 2 or more")
	}
	e, m := V.element, V.Mesh
	mass, whole := solvers.NewBuilder(V.Len(), V.Len()), solvers.NewBuilder(V.Len(), V.Len())
	atNodes, q := e.tabulate(e.r, e.s), ruleOf(m.Dim, 2*V.Degree)
	slopes := make([][2][]float64, m.NumCells())
	for c := range slopes {
		slopes[c] = V.slopeMatrices(atNodes, c)
		local := V.cellMass(q, c)
		unknowns := V.CellUnknowns(nil, c)
		addBlock(mass, unknowns, local)
		addBlock(whole, unknowns, e.withDerivatives(local, slopes[c][:m.Dim], 2))
	}
	for _, pair := range V.innerSides() {
		unknowns := V.CellUnknowns(V.CellUnknowns(nil, pair[0].cell), pair[1].cell)
		addBlock(whole, unknowns, V.sideMatrix(pair, slopes))
	}
	h2 = whole.CSR()
	l2 = h2.Clone()
	clear(l2.Val)
	for i, cells := 0, mass.CSR(); i < V.Len(); i++ {
		columns, values := cells.Row(i)
		for k, j := range columns {
			l2.Val[l2.Find(i, int(j))] = values[k]
		}
	}
	return l2, h2
}

func addBlock(b *solvers.Builder, unknowns []int32, local []float64) {
	n := len(unknowns)
	for i, row := range unknowns {
		for j, column := range unknowns {
			b.Add(int(row), int(column), (local[i*n+j]+local[j*n+i])/2)
		}
	}
}

// slopeMatrices returns, for each axis, the matrix that takes nodal values (a
// row) to the derivative's values at the nodes of cell c. Applied twice it gives
// second derivatives: exactly on a straight cell, and to the element's order on a
// curved one.
func (V *Space) slopeMatrices(atNodes *table, c int) (slopes [2][]float64) {
	e := V.element
	slopes = [2][]float64{make([]float64, e.n*e.n), make([]float64, e.n*e.n)}
	for node := range e.n {
		m := V.inverseAt(c, e.r[node], e.s[node])
		for i := node; i < e.n*e.n; i += e.n {
			slopes[0][i] = m[0]*atNodes.dr[i] + m[2]*atNodes.ds[i]
			slopes[1][i] = m[1]*atNodes.dr[i] + m[3]*atNodes.ds[i]
		}
	}
	return slopes
}

func (V *Space) cellMass(q *rule, c int) []float64 {
	n, nq, value := V.element.n, len(q.w), V.element.table(q).value
	weighted, mass := make([]float64, n*nq), make([]float64, n*n)
	var inverse [4]float64
	for point, w := range q.w {
		_, _, jacobian := V.Mesh.Map(c, q.r[point], q.s[point])
		w *= invert(inverse[:], jacobian, V.Mesh.Dim)
		for i := point; i < len(value); i += nq {
			weighted[i] = w * value[i]
		}
	}
	dense.GemmNT(n, n, nq, 1, weighted, nq, value, nq, mass, n)
	return mass
}

// withDerivatives returns the product that adds to mass that of all partial
// derivatives up to the given order.
func (e *element) withDerivatives(mass []float64, slopes [][]float64, order int) []float64 {
	if order == 0 {
		return mass
	}
	n, lower := e.n, e.withDerivatives(mass, slopes, order-1)
	sum := append([]float64(nil), mass...)
	for _, slope := range slopes {
		half := make([]float64, n*n)
		dense.Gemm(n, n, n, 1, slope, n, lower, n, half, n)
		dense.GemmNT(n, n, n, 1, half, n, slope, n, sum, n)
	}
	return sum
}

// side is the side of a cell that runs between two points of the reference cell.
type side struct {
	cell     int
	from, to [2]float64
}

// innerSides returns the sides that two cells share, running the same way.
func (V *Space) innerSides() (pairs [][2]side) {
	m, corners := V.Mesh, [3][2]float64{{0, 0}, {1, 0}, {0, 1}}
	seen := map[[2]int32]side{}
	for c := range m.NumCells() {
		vertices := m.Cell(c)
		for a := range vertices {
			b := (a + m.Dim - 1) % len(vertices)
			if vertices[a] > vertices[b] {
				a, b = b, a
			}
			ends, this := [2]int32{vertices[a], vertices[b]}, side{c, corners[a], corners[b]}
			if other, ok := seen[ends]; ok {
				pairs = append(pairs, [2]side{other, this})
			}
			seen[ends] = this
		}
	}
	return pairs
}

// normalAt returns the reference point a share u along the side, the cell's
// outward normal there, and the side's length per unit of u.
func (V *Space) normalAt(on side, u float64) (r, s float64, normal [2]float64, length float64) {
	dr, ds := on.to[0]-on.from[0], on.to[1]-on.from[1]
	r, s = on.from[0]+u*dr, on.from[1]+u*ds
	if V.Mesh.Dim == 1 {
		return r, s, [2]float64{2*r - 1, 0}, 1
	}
	_, _, j := V.Mesh.Map(on.cell, r, s)
	dx, dy := j[0]*dr+j[1]*ds, j[2]*dr+j[3]*ds
	length = math.Hypot(dx, dy)
	// Outward is to the right if the centroid is to the left.
	scale := math.Copysign(1/length, dr*(1.0/3-s)-ds*(1.0/3-r))
	return r, s, [2]float64{scale * dy, -scale * dx}, length
}

// sideMatrix returns a side's terms, on the unknowns of one cell and then the other.
func (V *Space) sideMatrix(pair [2]side, slopes [][2][]float64) []float64 {
	e, m, q := V.element, V.Mesh, ruleOf(1, 2*V.Degree-2)
	if m.Dim == 1 {
		q = &rule{r: []float64{0}, w: []float64{1}}
	}
	n := e.n
	local, jump, bend := make([]float64, 4*n*n), make([]float64, 2*n), make([]float64, 2*n)
	for point, u := range q.r {
		var penalty, weight float64
		for k, on := range pair {
			r, s, normal, length := V.normalAt(on, u)
			value, across := e.tabulate([]float64{r}, []float64{s}).value, make([]float64, n*n)
			floats.AddScaled(across, normal[0], slopes[on.cell][0])
			floats.AddScaled(across, normal[1], slopes[on.cell][1])
			for i := range n {
				jump[k*n+i] = floats.Dot(across[i*n:][:n], value)
			}
			for i := range n {
				bend[k*n+i] = floats.Dot(across[i*n:][:n], jump[k*n:][:n]) / 2
			}
			// The trace inequality of Warburton and Hesthaven, for the second
			// derivatives' degree, makes the form positive at half this penalty.
			penalty += float64(V.Degree*(V.Degree-1)) * length / m.Measure(on.cell)
			weight = q.w[point] * length
		}
		for i := range jump {
			floats.AddScaled(local[2*n*i:][:2*n], weight*(penalty*jump[i]-bend[i]), jump)
			floats.AddScaled(local[2*n*i:][:2*n], -weight*jump[i], bend)
		}
	}
	return local
}
