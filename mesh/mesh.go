// Package mesh builds, refines and searches meshes of intervals and triangles.
//
// Coordinates and connectivity live in flat slices. Triangles run
// counter-clockwise and intervals from left to right. Side k of a triangle lies
// opposite its vertex k. A mesh is not changed once it is built: refinement
// returns a new one.
package mesh

// Mesh is a conforming mesh of intervals (Dim 1) or triangles (Dim 2).
type Mesh struct {
	Dim int
	// Points holds Dim coordinates a vertex.
	Points []float64
	// Cells holds Dim+1 vertex numbers a cell.
	Cells []int32
	// Arcs lists the edges that follow a curve, on the boundary or inside.
	Arcs []Arc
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
