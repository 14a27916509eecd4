package mesh

import (
	"cmp"
	"math"
	"slices"
	"sort"
)

// Periodic returns the mesh with the given periods. With none, its sides are all walls.
func (m *Mesh) Periodic(periods ...[2]float64) *Mesh {
	if len(periods)+len(m.Periods) == 0 {
		return m
	}
	return &Mesh{Dim: m.Dim, Points: m.Points, Cells: m.Cells, Arcs: m.Arcs, Periods: periods, Embedding: m.Embedding}
}

// outerSides returns the positions in Cells of the sides that have no cell across them, seams included.
// A side of an interval is one of its ends.
func (m *Mesh) outerSides() (sides []int32) {
	if m.Dim == 2 {
		return m.Edges().boundary()
	}
	uses := make([]uint8, m.NumVertices())
	for _, v := range m.Cells {
		uses[v]++
	}
	for h, v := range m.Cells {
		if uses[v] == 1 {
			sides = append(sides, int32(h))
		}
	}
	return sides
}

// sideEnds is [Mesh.ends] in either dimension, with a normal that points out of the cell.
func (m *Mesh) sideEnds(h int32) (from, to int32, normal vec) {
	if m.Dim == 1 {
		return m.Cells[h], m.Cells[h], vec{float64(2*(h%2) - 1), 0}
	}
	from, to = m.ends(h)
	along := m.xy(to).sub(m.xy(from))
	return from, to, vec{along.y, -along.x}
}

// seams returns, for each side that a period joins to another, that other side.
func (m *Mesh) seams() map[int32]int32 {
	m.seamsOnce.Do(func() {
		for _, period := range m.Periods {
			m.join(vecOf(period))
		}
	})
	return m.across
}

// join pairs the sides that one period takes to each other.
func (m *Mesh) join(period vec) {
	type side struct {
		h        int32
		from, to vec
		key      float64
	}
	var behind, ahead []side
	for _, h := range m.outerSides() {
		from, to, normal := m.sideEnds(h)
		s := side{h, m.position(from), m.position(to), period.cross(m.position(from).mid(m.position(to))) / period.norm()}
		if facing := normal.dot(period); facing > 0 {
			ahead = append(ahead, s)
		} else if facing < 0 {
			behind = append(behind, s)
		}
	}
	slices.SortFunc(ahead, func(a, b side) int { return cmp.Compare(a.key, b.key) })
	if m.across == nil {
		m.across = map[int32]int32{}
	}
	for _, s := range behind {
		slack := 1e-5*s.to.sub(s.from).norm() + 1e-14*(period.norm()+s.from.norm())
		for i := sort.Search(len(ahead), func(i int) bool { return ahead[i].key >= s.key-slack }); i < len(ahead) && ahead[i].key <= s.key+slack; i++ {
			if other := ahead[i]; max(other.to.sub(s.from).sub(period).norm(), other.from.sub(s.to).sub(period).norm()) <= slack {
				m.across[s.h], m.across[other.h] = other.h, s.h
			}
		}
	}
}

// joinedVertices returns the sets of vertices that the periods make one.
func (m *Mesh) joinedVertices() disjointSets {
	sets := disjointSets(identity(m.NumVertices()))
	for h, other := range m.seams() {
		from, _, _ := m.sideEnds(h)
		_, to, _ := m.sideEnds(other)
		a, b := sets.find(from), sets.find(to)
		sets[max(a, b)] = min(a, b)
	}
	return sets
}

// Topology is how the cells of a mesh hang together, once its periodic sides are joined.
type Topology struct {
	// Cells is the mesh's own, with one number for the vertices that are joined. Vertices counts those numbers.
	Cells    []int32
	Vertices int
	// Number holds each of the mesh's vertices' own, and is nil if none are joined.
	Number []int32
	// Edges has one edge for two that are joined. Its Vertices are those, in the mesh, of the first.
	Edges *Edges
	// Backward tells for side k of cell c, at 3c+k, whether it runs against its edge. It is nil if
	// no edges are joined: that is then so if it runs from a higher vertex to a lower one.
	Backward []bool
}

// Topology returns the mesh's, with the edges if those are wanted.
func (m *Mesh) Topology(withEdges bool) Topology {
	t, seams := Topology{Cells: m.Cells, Vertices: m.NumVertices()}, m.seams()
	if withEdges {
		t.Edges = m.Edges()
	}
	if len(seams) == 0 {
		return t
	}
	sets := m.joinedVertices()
	t.Cells, t.Number, t.Vertices = make([]int32, len(m.Cells)), make([]int32, len(sets)), 0
	for v := range int32(len(sets)) {
		if root := sets.find(v); root < v {
			t.Number[v] = t.Number[root]
		} else {
			t.Number[v] = int32(t.Vertices)
			t.Vertices++
		}
	}
	for i, v := range m.Cells {
		t.Cells[i] = t.Number[v]
	}
	if withEdges && m.Dim == 2 {
		t.Edges, t.Backward = m.joinedEdges()
	}
	return t
}

func (m *Mesh) joinedEdges() (joined *Edges, backward []bool) {
	edges, seams := m.Edges(), m.seams()
	joined, backward = &Edges{OfCell: make([]int32, len(m.Cells))}, make([]bool, len(m.Cells))
	for e := range int32(edges.Len()) {
		h := edges.side(edges.Cells[2*e], e)
		other, isSeam := seams[h]
		if !isSeam {
			other = edges.twin(h)
		} else if other < h {
			continue
		}
		from, to := m.ends(h)
		cells := [2]int32{h / 3, -1}
		if joined.OfCell[h], backward[h] = int32(joined.Len()), from > to; other >= 0 {
			joined.OfCell[other], backward[other], cells[1] = int32(joined.Len()), from < to, other/3
		}
		joined.Vertices, joined.Cells = append(joined.Vertices, edges.Vertices[2*e:2*e+2]...), append(joined.Cells, cells[:]...)
	}
	return joined, backward
}

// Wrapper returns the function that moves a point by whole periods into the mesh. One that
// cannot be brought in is moved near it. The function is safe for concurrent use.
func (m *Mesh) Wrapper() func(x, y float64) (float64, float64) {
	if len(m.Periods) == 0 {
		return func(x, y float64) (float64, float64) { return x, y }
	}
	box, locator, first := m.Bounds(), NewLocator(m), vecOf(m.Periods[0])
	// With one period, no step is taken along the second.
	second, steps := vec{-first.y, first.x}, 0.0
	if i := slices.IndexFunc(m.Periods, func(p [2]float64) bool { return math.Abs(first.cross(vecOf(p))) > 1e-6*first.norm2() }); i >= 0 {
		second, steps = vecOf(m.Periods[i]), 1
	}
	return func(x, y float64) (float64, float64) {
		p := vec{x, y}
		if cell, _, _ := locator.Locate(x, y); cell >= 0 {
			return x, y
		}
		d := p.sub(vecOf(box.Min).mid(vecOf(box.Max))).scale(1 / first.cross(second))
		p = p.sub(first.scale(math.Round(d.cross(second)))).sub(second.scale(steps * math.Round(first.cross(d))))
		for k := range 3 + 6*int(steps) {
			q := p.add(first.scale([3]float64{0, -1, 1}[k%3])).add(second.scale([3]float64{0, -1, 1}[k/3]))
			if cell, _, _ := locator.Locate(q.x, q.y); cell >= 0 {
				return q.x, q.y
			}
		}
		return p.x, p.y
	}
}
