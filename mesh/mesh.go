// Package mesh builds, refines and searches meshes of intervals and triangles.
//
// Coordinates and connectivity live in flat slices. Triangles run
// counter-clockwise and intervals from left to right. Side k of a triangle lies
// opposite its vertex k. A mesh is not changed once it is built: refinement
// returns a new one.
//
// Triangles are joined through edges only. Where pieces of a region touch in a
// single point, each has its own copy of that vertex, so nothing flows through
// the point.
//
// A [Shape] meshes itself to a size. [Generate] adds a size function and curves
// inside the region, and [FromTriangles] takes a mesh made elsewhere. A [Mesh] that
// is filled in directly is not checked. [Mesh.Cut] lays edges along the zeros of a function, and [Mesh.Periodic] joins opposite sides.
// [Mesh.Layered] and [Ribbon.Grid] make thin cells along curves.
package mesh

import "sync"

// Mesh is a conforming mesh of intervals (Dim 1) or triangles (Dim 2).
type Mesh struct {
	Dim int
	// Points holds Dim coordinates a vertex.
	Points []float64
	// Cells holds Dim+1 vertex numbers a cell.
	Cells []int32
	// Arcs lists the edges that follow a curve, on the boundary or inside.
	// On the line, one from a vertex to itself keeps that in place, and gives it a label.
	Arcs []Arc
	// Periods holds translations. Two straight sides of the boundary are joined, as on a torus, if one
	// of these takes the first to the second. Each side keeps its own vertices: see [Mesh.Topology].
	Periods [][2]float64
	// Embedding, unless nil, gives the cells their shapes.
	Embedding *Embedding

	seamsOnce sync.Once
	across    map[int32]int32
	edgesOnce sync.Once
	edges     *Edges
	arcsOnce  sync.Once
	arcOfEdge []int32
}

// Curve is a smooth parametrised curve in the plane.
type Curve interface {
	// At returns the point at parameter s and the derivative there.
	At(s float64) (x, y, dx, dy float64)
}

// Arc says that the edge from vertex A to vertex B follows Curve from
// parameter From to parameter To.
type Arc struct {
	A, B     int32
	Curve    Curve
	From, To float64
	// Label tells the parts of a boundary apart.
	Label int32
}

// like returns a mesh without arcs that has the dimension and the periods of m.
func (m *Mesh) like(points []float64, cells []int32) *Mesh {
	return &Mesh{Dim: m.Dim, Points: points, Cells: cells, Periods: m.Periods}
}

// NumVertices returns the number of vertices.
func (m *Mesh) NumVertices() int { return len(m.Points) / m.Dim }

// NumCells returns the number of cells.
func (m *Mesh) NumCells() int { return len(m.Cells) / (m.Dim + 1) }

// Cell returns the vertex numbers of cell c.
func (m *Mesh) Cell(c int) []int32 { return m.Cells[c*(m.Dim+1) : (c+1)*(m.Dim+1)] }

// Point returns the coordinates of vertex v.
func (m *Mesh) Point(v int32) []float64 { return m.Points[int(v)*m.Dim : (int(v)+1)*m.Dim] }

// Box is an axis-parallel box. In one dimension only Min[0] and Max[0] count.
type Box struct{ Min, Max [2]float64 }

// Include grows the box to hold the point p.
func (b *Box) Include(p [2]float64) { b.include(vecOf(p)) }

// Shape is a bounded region that can be meshed.
type Shape interface {
	// Dimension is 1 or 2.
	Dimension() int
	// Bounds returns the smallest box around the region.
	Bounds() Box
	// Triangulate returns a mesh of the region with no edge longer than size.
	// With size = +Inf it is the coarsest mesh of good quality.
	Triangulate(size float64) (*Mesh, error)
}

// grain is the number of cells, edges or vertices in one parallel chunk.
const grain = 1 << 14

// xy returns the position of a vertex of a triangle mesh.
func (m *Mesh) xy(v int32) vec { return vec{m.Points[2*int(v)], m.Points[2*int(v)+1]} }

// triangle returns the corners of cell c of a triangle mesh.
func (m *Mesh) triangle(c int) (p, q, r vec) {
	v := m.Cells[3*c : 3*c+3]
	return m.xy(v[0]), m.xy(v[1]), m.xy(v[2])
}

// next and prev step round a triangle. They work on a position 3c+k in Cells,
// which names both vertex k of cell c and the side opposite it.
func next(h int32) int32 {
	if uint32(h)%3 == 2 {
		return h - 2
	}
	return h + 1
}

func prev(h int32) int32 {
	if uint32(h)%3 == 0 {
		return h + 2
	}
	return h - 1
}

// ends returns the vertices of side h, with the cell on the left.
func (m *Mesh) ends(h int32) (from, to int32) { return m.Cells[next(h)], m.Cells[prev(h)] }
