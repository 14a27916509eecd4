package mesh

import (
	"context"
	"slices"
)

// Delaunay returns a mesh of the same region in which every edge has a cotangent
// weight that is not negative, to within 10⁻¹². The stiffness matrix of linear
// elements is then an M-matrix, as schemes that keep a density positive need.
//
// It flips inner edges, and cuts boundary edges and arcs that face an obtuse
// angle. Old vertices keep their numbers. If m needs no change it is returned itself.
func (m *Mesh) Delaunay() (*Mesh, error) {
	if m.Dim == 1 {
		return m, nil
	}
	t := edit(&Mesh{Dim: 2, Points: slices.Clone(m.Points), Cells: slices.Clone(m.Cells), Arcs: slices.Clone(m.Arcs)}, m.Edges())
	t.flipSlack = rightSlack
	t.legalizeAll()
	flipped := len(t.changed) > 0
	t.changed = t.changed[:0]
	for h, wall := range t.walls {
		if wall != 0 {
			t.changed = append(t.changed, int32(h/3))
		}
	}
	if err := newRefiner(t, m.Bounds()).clearWalls(context.Background()); err != nil {
		return nil, err
	}
	if !flipped && len(t.Points) == len(m.Points) {
		return m, nil
	}
	return t.finish(), nil
}

// RefineDelaunay refines the marked cells as Bisect does, or all as Refine does if
// marked is nil, and then applies Delaunay. Old vertices keep their numbers. The
// cells are nested in the old ones unless an edge had to be flipped, which uniform
// refinement of a mesh without obtuse angles or arcs never needs.
func (m *Mesh) RefineDelaunay(marked []bool) (*Mesh, error) {
	if marked != nil {
		fine, _ := m.Bisect(marked)
		return fine.Delaunay()
	}
	if err := CheckLimit(float64(m.NumCells() << m.Dim)); err != nil {
		return nil, err
	}
	fine, _ := m.Refine()
	return fine.Delaunay()
}
