package mesh

import (
	"fmt"
	"math"
	"slices"
)

// CellError reports a triangle that no mesh can hold.
type CellError struct {
	// Cell is the triangle's place in the list that was given, from 0.
	Cell int
	// Reason is a predicate, such as "has zero area: …".
	Reason string
}

func (e *CellError) Error() string { return fmt.Sprintf("triangle %d %s", e.Cell, e.Reason) }

// FromTriangles makes a mesh from the coordinates x₀, y₀, x₁, y₁, … and three
// point numbers for each triangle, counted from 0.
//
// Clockwise triangles are turned; repeated triangles and unused points are dropped.
// The rest keep their order. Points that coincide stay apart, as on the two banks of
// a slit. A triangle without area, one that overlaps its neighbour and one with a
// hanging vertex on a side give a *CellError.
func FromTriangles(points []float64, triangles []int) (*Mesh, error) {
	return triangleList{points, triangles, 3}.mesh()
}

// FromQuadraticTriangles is FromTriangles for six points a triangle: the corners,
// then the middles of the sides 0–1, 1–2 and 2–0. A side whose middle is off its
// chord becomes an Arc on a Parabola. A middle of −1 means a straight side.
func FromQuadraticTriangles(points []float64, triangles []int) (*Mesh, error) {
	return triangleList{points, triangles, 6}.mesh()
}

// triangleList is a caller's unchecked list, with stride nodes a triangle.
type triangleList struct {
	points []float64
	nodes  []int
	stride int
}

func (l triangleList) mesh() (*Mesh, error) {
	m, err := l.oriented()
	if err != nil {
		return nil, err
	}
	given := identity(m.NumCells())
	if m.overlappingSide() >= 0 {
		m, given = m.withoutRepeats()
	}
	if h := m.overlappingSide(); h >= 0 {
		from, to := m.ends(h)
		return nil, &CellError{int(given[h/3]), fmt.Sprintf("overlaps another triangle on its side from %v to %v; "+
			"mesh each part of the region once, without folds", m.xy(from), m.xy(to))}
	}
	if h, v := m.hangingVertex(); h >= 0 {
		return nil, &CellError{int(given[h/3]), fmt.Sprintf("has a neighbour's vertex hanging on its side, at %v; "+
			"neighbours must share whole sides, so save a conforming mesh", m.xy(v))}
	}
	if l.stride == 6 {
		l.addArcs(m, given)
		if c := m.foldedCell(); c >= 0 {
			return nil, &CellError{int(given[c]), "is folded by a curved side, or too thin for it; refine the mesh there, or save it at first order"}
		}
	}
	return m.withoutUnusedVertices(), nil
}

// oriented checks each triangle alone, and returns them all counter-clockwise.
func (l triangleList) oriented() (*Mesh, error) {
	count := len(l.nodes) / l.stride
	switch {
	case len(l.points)%2 != 0:
		return nil, invalid("points", "there are %d coordinates; give two for each point", len(l.points))
	case count == 0 || len(l.nodes)%l.stride != 0:
		return nil, invalid("triangles", "there are %d point numbers; give %d for each of one or more triangles", len(l.nodes), l.stride)
	}
	if err := CheckLimit(float64(max(count, len(l.points)/6))); err != nil {
		return nil, err
	}
	m := &Mesh{Dim: 2, Points: slices.Clone(l.points), Cells: make([]int32, 3*count)}
	for c := range count {
		nodes := l.nodes[c*l.stride:][:l.stride]
		for k, node := range nodes {
			switch {
			case node == -1 && k >= 3:
			case node < 0 || node >= len(l.points)/2:
				return nil, &CellError{c, fmt.Sprintf("uses point %d, but the points run from 0 to %d", node, len(l.points)/2-1)}
			case !m.xy(int32(node)).inRange():
				return nil, &CellError{c, fmt.Sprintf("has a point at %v; coordinates must be numbers below %g in size", m.xy(int32(node)), maxCoordinate)}
			}
		}
		cell := m.Cells[3*c : 3*c+3]
		cell[0], cell[1], cell[2] = int32(nodes[0]), int32(nodes[1]), int32(nodes[2])
		p, q, r := m.triangle(c)
		if flat(p, q, r) {
			return nil, &CellError{c, fmt.Sprintf("has zero area: its corners %v, %v and %v lie on one line; remove it, or mesh the region again", p, q, r)}
		}
		if orient(p, q, r) < 0 {
			cell[1], cell[2] = cell[2], cell[1]
		}
	}
	return m, nil
}

// flat reports whether rounding the corners could account for a triangle's area.
func flat(p, q, r vec) bool {
	u, v := q.sub(p), r.sub(p)
	dx, dy := math.Abs(u.x)+math.Abs(v.x), math.Abs(u.y)+math.Abs(v.y)
	noise := 0x1p-51 * (dx*(math.Abs(p.y)+dy) + dy*(math.Abs(p.x)+dx))
	return math.Abs(u.cross(v)) <= noise+1/(maxCoordinate*maxCoordinate)
}

// overlappingSide returns a side that runs the same way as an earlier one, or −1.
func (m *Mesh) overlappingSide() int32 {
	edges := m.Edges()
	directions := make([]uint8, edges.Len())
	for h, e := range edges.OfCell {
		direction := uint8(1)
		if from, to := m.ends(int32(h)); from > to {
			direction = 2
		}
		if directions[e]&direction != 0 {
			return int32(h)
		}
		directions[e] |= direction
	}
	return -1
}

// withoutRepeats keeps the first copy of each cell, and returns their old numbers.
func (m *Mesh) withoutRepeats() (out *Mesh, cells []int32) {
	out = &Mesh{Dim: 2, Points: m.Points}
	seen := make(map[[3]int32]bool, m.NumCells())
	for c := range m.NumCells() {
		key := [3]int32(m.Cell(c))
		slices.Sort(key[:])
		if !seen[key] {
			seen[key], out.Cells, cells = true, append(out.Cells, m.Cell(c)...), append(cells, int32(c))
		}
	}
	return out, cells
}

// hangingVertex returns a boundary side along which other boundary sides lead back
// from its end to its start, and a vertex between those; or −1.
func (m *Mesh) hangingVertex() (side, vertex int32) {
	boundary := m.Edges().boundary()
	onward := make(map[int32][]int32, len(boundary))
	for _, h := range boundary {
		from, to := m.ends(h)
		onward[from] = append(onward[from], to)
	}
	for _, h := range boundary {
		from, to := m.ends(h)
		a, b := m.xy(from), m.xy(to)
		for v, reached := to, 1.0; ; {
			i := slices.IndexFunc(onward[v], func(w int32) bool {
				at, off := nearestOnSegment(a, b, m.xy(w))
				return at < reached && off < 1e-9*b.sub(a).norm()
			})
			if i < 0 {
				break
			}
			if onward[v][i] == from {
				return h, v
			}
			v = onward[v][i]
			reached, _ = nearestOnSegment(a, b, m.xy(v))
		}
	}
	return -1, -1
}

// straightSlack is how far the middle of a side may lie off its chord, as a
// fraction of its length, for the side to be straight up to a file's digits.
const straightSlack = 1e-7

// addArcs adds an arc for each edge that its first cell curves.
func (l triangleList) addArcs(m *Mesh, given []int32) {
	edges := m.Edges()
	for e := range int32(edges.Len()) {
		from, to := edges.Vertices[2*e], edges.Vertices[2*e+1]
		nodes := l.nodes[6*int(given[edges.Cells[2*e]]):][:6]
		apex := slices.IndexFunc(nodes, func(node int) bool { return node != int(from) && node != int(to) })
		middle := int32(nodes[3+(apex+1)%3])
		if middle < 0 {
			continue
		}
		a, b := m.xy(from), m.xy(to)
		if _, off := nearestOnSegment(a, b, m.xy(middle)); off > straightSlack*b.sub(a).norm()+4*a.box().roundoff() {
			curve := Parabola{[2]float64(m.Point(from)), [2]float64(m.Point(middle)), [2]float64(m.Point(to))}
			m.Arcs = append(m.Arcs, Arc{A: from, B: to, Curve: curve, To: 1})
		}
	}
}

// foldedCell returns a curved cell whose map turns over somewhere, or whose
// children's corners would; or −1.
func (m *Mesh) foldedCell() int {
	for c := range m.NumCells() {
		if m.Curved(c) && m.folded(c) {
			return c
		}
	}
	return -1
}

func (m *Mesh) folded(c int) bool {
	p, q, r := m.triangle(c)
	for k := range int32(3) {
		if arc := m.arcOn(3*int32(c) + k); arc != nil {
			middle, _ := arc.at(0)
			u, v := coordinates(middle.sub(p), q.sub(p), r.sub(p))
			if inward := [3]float64{1 - u - v, u, v}[k]; inward >= 0.5 || inward < -1.5 {
				return true
			}
		}
	}
	const steps = 4
	for i := range steps + 1 {
		for j := range steps + 1 - i {
			_, _, d := m.Map(c, float64(i)/steps, float64(j)/steps)
			if !(d[0]*d[3]-d[1]*d[2] > -1e-9*m.Measure(c)) {
				return true
			}
		}
	}
	return false
}

// withoutUnusedVertices is the Subset of all cells.
func (m *Mesh) withoutUnusedVertices() *Mesh {
	used := make([]bool, m.NumVertices())
	for _, v := range m.Cells {
		used[v] = true
	}
	if slices.Contains(used, false) {
		sub, _ := m.Subset(slices.Repeat([]bool{true}, m.NumCells()))
		return sub
	}
	return m.separateFans()
}
