package flow

import "github.com/fempde/fempde/mesh"

// subdivide cuts every triangle of m into n² alike. The new vertices follow each
// cell's own smooth map, so a scheme's error keeps to its series at a curved wall too.
func subdivide(m *mesh.Mesh, n int) *mesh.Mesh {
	edges := m.Edges()
	// The old vertices come first, then those on each edge, then those in each cell.
	onEdges := m.NumVertices() + (n-1)*edges.Len()
	fine := &mesh.Mesh{Dim: 2, Points: make([]float64, 2*onEdges, 2*onEdges+(n-1)*(n-2)*m.NumCells()), Cells: make([]int32, 0, n*n*len(m.Cells))}
	// between returns the vertex that lies k parts from a toward b.
	between := func(a, b int32, k int) int32 {
		if a > b {
			a, b, k = b, a, n-k
		}
		switch k {
		case 0:
			return a
		case n:
			return b
		}
		return int32(m.NumVertices() + (n-1)*int(edges.Find(a, b)) + k - 1)
	}
	lattice := make([]int32, (n+1)*(n+1))
	at := func(i, j int) int32 { return lattice[j*(n+1)+i] }
	for c := range m.NumCells() {
		corners := m.Cell(c)
		for j := range n + 1 {
			for i := range n + 1 - j {
				v := int32(fine.NumVertices())
				switch {
				case j == 0:
					v = between(corners[0], corners[1], i)
				case i == 0:
					v = between(corners[0], corners[2], j)
				case i+j == n:
					v = between(corners[1], corners[2], j)
				default:
					fine.Points = append(fine.Points, 0, 0)
				}
				lattice[j*(n+1)+i] = v
				fine.Points[2*v], fine.Points[2*v+1], _ = m.Map(c, float64(i)/float64(n), float64(j)/float64(n))
			}
		}
		for j := range n {
			for i := range n - j {
				if fine.Cells = append(fine.Cells, at(i, j), at(i+1, j), at(i, j+1)); i > 0 {
					fine.Cells = append(fine.Cells, at(i, j), at(i, j+1), at(i-1, j+1))
				}
			}
		}
	}
	copy(fine.Points, m.Points) // without the map's round-off
	for _, arc := range m.Arcs {
		parameter := func(k int) float64 { return arc.From + (arc.To-arc.From)*float64(k)/float64(n) }
		for k := range n {
			fine.Arcs = append(fine.Arcs, mesh.Arc{A: between(arc.A, arc.B, k), B: between(arc.A, arc.B, k+1),
				Curve: arc.Curve, From: parameter(k), To: parameter(k + 1)})
		}
	}
	return fine
}
