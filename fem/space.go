package fem

import (
	"fmt"
	"math"
	"sync"
	"weak"

	"github.com/fempde/fempde/internal/huge"
	"github.com/fempde/fempde/internal/par"
	"github.com/fempde/fempde/mesh"
	"github.com/fempde/fempde/solvers"
)

// Space is the continuous piecewise polynomials of one degree on a mesh.
type Space struct {
	Mesh   *mesh.Mesh
	Degree int
	// MostStretch, unless zero, softens the derivatives across cells that are over so many times longer
	// than wide: see [Batch.Soften]. Gradients at single points are then fluxes. Set it before any use.
	MostStretch float64

	element *element
	// joined has no edges when those carry no unknowns.
	joined mesh.Topology
	// skeleton counts the unknowns on vertices and edges.
	skeleton int
	// pattern is shared by the space's matrices, and lasts as long as they do.
	pattern weak.Pointer[solvers.CSR]
	finding sync.Mutex
}

// NewLagrange returns the space of the given degree on m. Its functions repeat across any periodic sides.
func NewLagrange(m *mesh.Mesh, degree int) (*Space, error) {
	if degree < 1 || degree > MaxDegree {
		return nil, fmt.Errorf("fem: degree %d is not between 1 and %d", degree, MaxDegree)
	}
	V := &Space{Mesh: m, Degree: degree, element: elementOf(m.Dim, degree), joined: m.Topology(m.Dim == 2 && degree > 1)}
	if V.skeleton = V.joined.Vertices; V.joined.Edges != nil {
		V.skeleton += (degree - 1) * V.joined.Edges.Len()
	}
	if V.Len() > math.MaxInt32 {
		return nil, fmt.Errorf("fem: %d unknowns are past the limit of %d", V.Len(), math.MaxInt32)
	}
	return V, nil
}

// Len returns the number of unknowns.
func (V *Space) Len() int { return V.skeleton + V.element.interior*V.Mesh.NumCells() }

// NewVector returns a zero for each unknown.
func (V *Space) NewVector() []float64 { return huge.Make[float64](V.Len()) }

// CellUnknowns appends the numbers of the unknowns of cell c to dst.
func (V *Space) CellUnknowns(dst []int32, c int) []int32 {
	first := V.skeleton + c*V.element.interior
	for i := range V.element.interior {
		dst = append(dst, int32(first+i))
	}
	return V.skeletonUnknowns(dst, c)
}

func (V *Space) skeletonUnknowns(dst []int32, c int) []int32 {
	vertices := V.joined.Cells[c*(V.Mesh.Dim+1):][:V.Mesh.Dim+1]
	// For so few, this is faster than the copy that appending a slice calls.
	if dst = append(dst, vertices[0], vertices[1]); len(vertices) == 3 {
		dst = append(dst, vertices[2])
	}
	if V.joined.Edges == nil {
		return dst
	}
	inner, offset := int32(V.Degree-1), int32(V.joined.Vertices)
	for side, edge := range V.joined.Edges.OfCell[3*c : 3*c+3] {
		next, step := offset+edge*inner, int32(1)
		if backward := V.joined.Backward; backward == nil && vertices[(side+1)%3] > vertices[(side+2)%3] || backward != nil && backward[3*c+side] {
			next, step = next+inner-1, -1
		}
		for range inner {
			dst = append(dst, next)
			next += step
		}
	}
	return dst
}

// Nodes returns the position of each unknown: x[k][i] is coordinate k of node i.
func (V *Space) Nodes() [][]float64 {
	m, e := V.Mesh, V.element
	x := make([][]float64, m.Dim)
	for k := range x {
		x[k] = V.NewVector()
		for v := range int32(m.NumVertices()) {
			x[k][V.number(v)] = m.Point(v)[k]
		}
	}
	if V.Degree == 1 {
		return x
	}
	par.For(m.NumCells(), 1024, func(_, lo, hi int) {
		var buffer [maxNodes]int32
		for c := lo; c < hi; c++ {
			for i, unknown := range V.CellUnknowns(buffer[:0], c) {
				if V.owns(c, i) {
					px, py, _ := m.Map(c, e.r[i], e.s[i])
					x[0][unknown] = px
					if m.Dim == 2 {
						x[1][unknown] = py
					}
				}
			}
		}
	})
	return x
}

// number returns the unknown at a vertex of the mesh.
func (V *Space) number(v int32) int32 {
	if V.joined.Number == nil {
		return v
	}
	return V.joined.Number[v]
}

// owns reports whether node i of cell c is inside it, or on an edge of which c
// is the first cell.
func (V *Space) owns(c, i int) bool {
	onSides := i - V.element.interior - V.Mesh.Dim - 1
	if onSides < 0 {
		return i < V.element.interior
	}
	return V.joined.Edges.Cells[2*V.joined.Edges.OfCell[3*c+onSides/(V.Degree-1)]] == int32(c)
}

// Subcells returns the cells of degree 1 that join the nodes, for drawing. The mesh must have no periods.
func (V *Space) Subcells() []int32 {
	e, p := V.element, V.Degree
	node := map[[2]int]int{}
	for i, index := range e.lattice {
		node[[2]int{index[1], index[2]}] = i
	}
	var pattern []int
	for i := range p {
		if e.dim == 1 {
			pattern = append(pattern, node[[2]int{i, 0}], node[[2]int{i + 1, 0}])
		}
		for j := 0; e.dim == 2 && i+j < p; j++ {
			right, above := node[[2]int{i + 1, j}], node[[2]int{i, j + 1}]
			pattern = append(pattern, node[[2]int{i, j}], right, above)
			if i+j < p-1 {
				pattern = append(pattern, right, node[[2]int{i + 1, j + 1}], above)
			}
		}
	}
	cells := make([]int32, 0, len(pattern)*V.Mesh.NumCells())
	var unknowns []int32
	for c := range V.Mesh.NumCells() {
		unknowns = V.CellUnknowns(unknowns[:0], c)
		for _, i := range pattern {
			cells = append(cells, unknowns[i])
		}
	}
	return cells
}

// Weights returns the integral of each basis function: the weights of the
// quadrature rule whose points are the nodes.
func (V *Space) Weights() []float64 {
	weights := V.NewVector()
	V.Quadrature(V.Degree + 2).ForBatches(func(b *Batch) {
		one := b.Array()
		for i := range one {
			one[i] = 1
		}
		b.AddSource(weights, one)
	})
	return weights
}
