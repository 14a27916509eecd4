package mesh

import (
	"math"
	"slices"

	"github.com/fempde/fempde/internal/par"
)

// Refine cuts every triangle in four, or every interval in two, and returns the
// cell of m that holds each new cell. Old vertices keep their numbers, and the
// middle of edge e, on its arc if it has one, is vertex NumVertices()+e. The
// children of triangle c are 4c to 4c+3: one at each vertex, then the middle one.
func (m *Mesh) Refine() (fine *Mesh, parent []int32) {
	if m.Dim == 1 {
		return m.bisectIntervals(slices.Repeat([]bool{true}, m.NumCells()))
	}
	edges := m.Edges()
	middle := make([]int32, edges.Len())
	for e := range middle {
		middle[e] = int32(m.NumVertices() + e)
	}
	fine = m.withMiddles(middle, len(middle))
	fine.Cells, parent = make([]int32, 4*len(m.Cells)), make([]int32, 4*m.NumCells())
	par.For(m.NumCells(), grain, func(_, lo, hi int) {
		for c := lo; c < hi; c++ {
			v, sides := m.Cells[3*c:3*c+3], edges.OfCell[3*c:3*c+3]
			m0, m1, m2 := middle[sides[0]], middle[sides[1]], middle[sides[2]]
			*(*[12]int32)(fine.Cells[12*c:]) = [12]int32{v[0], m2, m1, m2, v[1], m0, m1, m0, v[2], m0, m1, m2}
			*(*[4]int32)(parent[4*c:]) = [4]int32{int32(c), int32(c), int32(c), int32(c)}
		}
	})
	if m.bendCuts(fine, parent, middle); m.Embedding != nil {
		local, _ := m.Embedding.Local.Refine()
		fine.embed(m.Embedding.with(local, parent), m.NumVertices())
	}
	return fine, parent
}

// withMiddles returns a mesh without cells that has the vertices of m and count
// more: middle[e] in the middle of edge e, unless it is 0.
func (m *Mesh) withMiddles(middle []int32, count int) *Mesh {
	edges := m.Edges()
	fine := m.like(make([]float64, len(m.Points)+2*count), nil)
	copy(fine.Points, m.Points)
	place := func(v int32, p vec) { fine.Points[2*v], fine.Points[2*v+1] = p.x, p.y }
	par.For(len(middle), grain, func(_, lo, hi int) {
		for e := lo; e < hi; e++ {
			if middle[e] != 0 {
				place(middle[e], m.xy(edges.Vertices[2*e]).mid(m.xy(edges.Vertices[2*e+1])))
			}
		}
	})
	for _, arc := range m.Arcs {
		v := middle[edges.Find(arc.A, arc.B)]
		if v == 0 {
			fine.Arcs = append(fine.Arcs, arc)
			continue
		}
		if !arc.straight() {
			p, _ := arc.at(0)
			place(v, p)
		}
		first, second := arc.cut(0.5, v)
		fine.Arcs = append(fine.Arcs, first, second)
	}
	return fine
}

// Bisect cuts each marked cell at least in two, and as many others as keep the
// mesh conforming. It returns the cell of m that holds each new cell, in
// ascending order. Old vertices keep their numbers, and new ones lie on the arcs.
//
// A triangle is always cut through its longest edge first (Rivara), so however
// often this is repeated, no angle falls below half the smallest of the first mesh.
// An [Embedding] has its own rule.
func (m *Mesh) Bisect(marked []bool) (fine *Mesh, parent []int32) {
	if m.Dim == 1 {
		return m.bisectIntervals(marked)
	} else if m.Embedding != nil {
		return m.bisectEmbedded(marked)
	}
	return m.cutEdges(m.edgesToCut(marked, m.longestSide), m.longestSide)
}

// cutEdges halves the edges that are flagged in middle, in each cell the side first before the others.
func (m *Mesh) cutEdges(middle []int32, first func(c int32) int32) (fine *Mesh, parent []int32) {
	edges := m.Edges()
	vertices, cells := m.NumVertices(), m.NumCells()
	for e, cut := range middle {
		if cut != 0 {
			middle[e] = int32(vertices)
			vertices++
			cells += 2 + int(min(0, edges.Cells[2*e+1]))
		}
	}
	fine = m.withMiddles(middle, vertices-m.NumVertices())
	fine.Cells, parent = make([]int32, 0, 3*cells), make([]int32, 0, cells)
	for c := range int32(m.NumCells()) {
		v, sides := m.Cells[3*c:3*c+3], edges.OfCell[3*c:3*c+3]
		if middle[sides[0]]|middle[sides[1]]|middle[sides[2]] == 0 {
			fine.Cells, parent = append(fine.Cells, v[0], v[1], v[2]), append(parent, c)
			continue
		}
		k := first(c) - 3*c
		base := middle[sides[k]]
		fine.Cells = appendHalves(fine.Cells, base, v[k], v[next(k)], middle[sides[prev(k)]])
		fine.Cells = appendHalves(fine.Cells, base, v[prev(k)], v[k], middle[sides[next(k)]])
		for 3*len(parent) < len(fine.Cells) {
			parent = append(parent, c)
		}
	}
	m.bendCuts(fine, parent, middle)
	return fine, parent
}

// bendCuts lets the new edges inside a strongly curved second-order cell follow its
// map, because straight ones could cross its sides. Circles never need this: their
// arcs are kept short.
func (m *Mesh) bendCuts(fine *Mesh, parent, middle []int32) {
	if !slices.ContainsFunc(m.Arcs, func(arc Arc) bool { return arc.parabolic() }) {
		return
	}
	// The vertices of a cell, then the middles of its sides.
	reference := [6]vec{{0, 0}, {1, 0}, {0, 1}, {0.5, 0.5}, {0, 0.5}, {0.5, 0}}
	for child, c := range parent {
		if !m.stronglyCurved(c) {
			continue
		}
		v, sides := m.Cell(int(c)), m.Edges().OfCell[3*c:]
		nodes := []int32{v[0], v[1], v[2], middle[sides[0]], middle[sides[1]], middle[sides[2]]}
		for k := range int32(3) {
			from, to := fine.ends(3*int32(child) + k)
			at := reference[slices.Index(nodes, from)].mid(reference[slices.Index(nodes, to)])
			if from < to && at.x > 0 && at.y > 0 && at.x+at.y < 1 {
				x, y, _ := m.Map(int(c), at.x, at.y)
				curve := Parabola{[2]float64(fine.Point(from)), [2]float64{x, y}, [2]float64(fine.Point(to))}
				fine.Arcs = append(fine.Arcs, Arc{A: from, B: to, Curve: curve, To: 1})
			}
		}
	}
}

// stronglyCurved reports whether a parabola strays from a side of cell c by more
// than a twentieth of the cell's least height.
func (m *Mesh) stronglyCurved(c int32) bool {
	for h := 3 * c; h < 3*c+3; h++ {
		if arc := m.arcOn(h); arc != nil && arc.parabolic() {
			p, _ := arc.at(0)
			if p.sub(m.xy(arc.A).mid(m.xy(arc.B))).norm() > 0.1*m.Measure(int(c))/m.Diameter(int(c)) {
				return true
			}
		}
	}
	return false
}

// appendHalves appends the triangle (apex, a, b), cut in two if its side from a
// to b has a middle vertex.
func appendHalves(cells []int32, apex, a, b, middle int32) []int32 {
	if middle == 0 {
		return append(cells, apex, a, b)
	}
	return append(cells, middle, apex, a, middle, b, apex)
}

// edgesToCut flags the first side of each marked cell, and of each cell beside
// a flagged edge.
func (m *Mesh) edgesToCut(marked []bool, first func(c int32) int32) []int32 {
	edges := m.Edges()
	cut := make([]int32, edges.Len())
	for start, isMarked := range marked {
		for c := int32(start); isMarked && c >= 0; {
			h := first(c)
			e := edges.OfCell[h]
			if cut[e] != 0 {
				break
			}
			cut[e] = 1
			if c = edges.Cells[2*e] + edges.Cells[2*e+1] - c; c >= 0 {
				continue
			}
			if other, isSeam := m.seams()[h]; isSeam {
				cut[edges.OfCell[other]], c = 1, other/3
			}
		}
	}
	return cut
}

// longestSide returns the position of the longest side of cell c.
func (m *Mesh) longestSide(c int32) int32 {
	p, q, r := m.triangle(int(c))
	side0, side1, side2 := r.sub(q).norm2(), p.sub(r).norm2(), q.sub(p).norm2()
	switch {
	case side0 >= side1 && side0 >= side2:
		return 3 * c
	case side1 >= side2:
		return 3*c + 1
	}
	return 3*c + 2
}

func (m *Mesh) bisectIntervals(marked []bool) (fine *Mesh, parent []int32) {
	fine = m.like(slices.Clone(m.Points), make([]int32, 0, 2*len(m.Cells)))
	fine.Arcs, parent = m.Arcs, make([]int32, 0, len(m.Cells))
	for c, cut := range marked {
		left, right := m.Cells[2*c], m.Cells[2*c+1]
		if cut {
			middle := int32(len(fine.Points))
			fine.Points = append(fine.Points, m.Centroid(c)[0])
			fine.Cells, parent = append(fine.Cells, left, middle), append(parent, int32(c))
			left = middle
		}
		fine.Cells, parent = append(fine.Cells, left, right), append(parent, int32(c))
	}
	return fine, parent
}

// Triangulate bisects the mesh until no edge is longer than size. It returns m
// itself if none is.
func (m *Mesh) Triangulate(size float64) (*Mesh, error) {
	if err := checkSize(size); err != nil {
		return nil, err
	}
	if math.IsInf(size, 1) {
		return m, nil
	}
	if err := CheckLimit(m.cellsAfterBisection(size)); err != nil {
		return nil, err
	}
	for {
		marked := make([]bool, m.NumCells())
		for c := range marked {
			marked[c] = m.Diameter(c)/size > 1+1e-14
		}
		if !slices.Contains(marked, true) {
			return m, nil
		}
		m, _ = m.Bisect(marked)
	}
}
