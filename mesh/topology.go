package mesh

import (
	"iter"
	"slices"
)

// boundary returns the sides that have no cell across them.
func (e *Edges) boundary() []int32 {
	var sides []int32
	for edge := range int32(e.Len()) {
		if e.Cells[2*edge+1] < 0 {
			sides = append(sides, e.side(e.Cells[2*edge], edge))
		}
	}
	return sides
}

// fan yields the positions in Cells of the vertex at which boundary side h
// starts, turning counter-clockwise until the boundary is met again.
func (e *Edges) fan(h int32) iter.Seq[int32] {
	return func(yield func(int32) bool) {
		for h >= 0 && yield(next(h)) {
			h = e.twin(prev(h))
		}
	}
}

// Components numbers the connected pieces of the mesh in the order of their
// first cells, and returns the piece of each cell. Pieces that touch in one
// point are separate, because they share no vertex.
func (m *Mesh) Components() (ofCell []int32, count int) {
	sets := m.connectVertices()
	label := unset(len(sets))
	ofCell = make([]int32, m.NumCells())
	for c := range ofCell {
		root := sets.find(m.Cells[c*(m.Dim+1)])
		if label[root] < 0 {
			label[root] = int32(count)
			count++
		}
		ofCell[c] = label[root]
	}
	return ofCell, count
}

// disjointSets holds the parent of each member; a root is its own parent.
type disjointSets []int32

func (s disjointSets) find(i int32) int32 {
	for s[i] != i {
		s[i] = s[s[i]]
		i = s[i]
	}
	return i
}

// connectVertices joins the vertices of each cell in one set.
func (m *Mesh) connectVertices() disjointSets {
	sets := m.joinedVertices()
	for cell := range slices.Chunk(m.Cells, m.Dim+1) {
		root := sets.find(cell[0])
		for _, v := range cell[1:] {
			other := sets.find(v)
			sets[max(root, other)] = min(root, other)
			root = min(root, other)
		}
	}
	return sets
}

// unset returns n numbers that are all −1.
func unset(n int) []int32 { return slices.Repeat([]int32{-1}, n) }

func identity(n int) []int32 {
	s := make([]int32, n)
	for i := range s {
		s[i] = int32(i)
	}
	return s
}

// Subset returns the mesh of the cells to keep, and the number in m of each of
// its cells. Cells and vertices keep their order. Where what is left touches
// itself in a single vertex, copies of that vertex are added at the end.
func (m *Mesh) Subset(keep []bool) (sub *Mesh, cells []int32) {
	number := make([]int32, m.NumVertices()+1)
	for c, kept := range keep {
		if kept {
			cells = append(cells, int32(c))
			for _, v := range m.Cell(c) {
				number[v] = 1
			}
		}
	}
	sub = m.like(make([]float64, m.Dim*prefixSum(number)), make([]int32, 0, (m.Dim+1)*len(cells)))
	for _, c := range cells {
		for _, v := range m.Cell(int(c)) {
			sub.Cells = append(sub.Cells, number[v])
			copy(sub.Point(number[v]), m.Point(v))
		}
	}
	for _, arc := range m.Arcs {
		kept := number[arc.A+1] > number[arc.A]
		if m.Dim == 2 {
			beside := m.Edges().Cells[2*m.Edges().Find(arc.A, arc.B):]
			kept = keep[beside[0]] || beside[1] >= 0 && keep[beside[1]]
		}
		if kept {
			arc.A, arc.B = number[arc.A], number[arc.B]
			sub.Arcs = append(sub.Arcs, arc)
		}
	}
	if sub = sub.separateFans(); m.Embedding != nil {
		local, _ := m.Embedding.Local.Subset(keep)
		sub.Embedding = m.Embedding.with(local, cells)
	}
	return sub, cells
}

// separateFans gives each fan of triangles round a boundary vertex its own copy
// of that vertex. It returns m itself if no vertex has two fans.
func (m *Mesh) separateFans() *Mesh {
	edges, out := m.Edges(), m
	seen := make([]bool, m.NumVertices())
	for _, h := range edges.boundary() {
		v := m.Cells[next(h)]
		if !seen[v] {
			seen[v] = true
			continue
		}
		if out == m {
			out = m.like(slices.Clone(m.Points), slices.Clone(m.Cells))
			out.Arcs = slices.Clone(m.Arcs)
		}
		for at := range edges.fan(h) {
			out.Cells[at] = int32(out.NumVertices())
		}
		out.Points = append(out.Points, m.Point(v)...)
	}
	if out == m {
		return m
	}
	for i, arc := range m.Arcs {
		edge := edges.Find(arc.A, arc.B)
		h := edges.side(edges.Cells[2*edge], edge)
		from, to := out.ends(h)
		if m.Cells[next(h)] != arc.A {
			from, to = to, from
		}
		out.Arcs[i].A, out.Arcs[i].B = from, to
	}
	return out
}
