package mesh

import (
	"math"
	"slices"
)

// Level is a function along whose zeros a mesh is to be cut.
type Level interface {
	At(x, y float64) float64
	// Bounds returns numbers between which it lies in a box.
	Bounds(Box) (lo, hi float64)
}

// Cut returns a mesh of the same region in whose cells a function does not change its sign. Its
// zeros are then vertices on the line, and arcs in the plane, to about 10⁻¹⁰ of a cell.
//
// Vertices that are near a zero are moved on to it, and the edges that still cross one are split, as in
// isosurface stuffing (Labelle and Shewchuk, ACM Trans. Graph. 26, 2007). Where that leaves a cell
// invalid, or bounds do not rule out more zeros in it, the mesh is bisected and cut again. It gives a
// [*GeometryError] for zeros that touch a wall or an arc without crossing it, or that have a corner of their own.
func (m *Mesh) Cut(level Level) (*Mesh, error) {
	const mostRounds, mostAdded = 80, 20_000
	return m.CutWithin(level, mostRounds, 4*m.NumCells()+mostAdded)
}

// CutWithin is [Mesh.Cut] that gives up after so many rounds of bisection, or at so many cells.
func (m *Mesh) CutWithin(level Level, mostRounds, mostCells int) (*Mesh, error) {
	var place vec
	for round := 0; round < mostRounds && m.NumCells() < mostCells; round++ {
		cut, faults := m.tryCut(level)
		if len(faults) == 0 {
			return cut, nil
		}
		marked, locator := make([]bool, m.NumCells()), NewLocator(m)
		for _, place = range faults {
			if cell, _, _ := locator.Locate(place.x, place.y); cell >= 0 {
				marked[cell] = true
			}
		}
		m, _ = m.Bisect(marked)
	}
	return nil, invalid("", "no mesh can follow the edge near %v, where it is too intricate or only touches another", place)
}

// tryCut cuts the cells as they are, and returns points in those for which that was not enough.
func (m *Mesh) tryCut(level Level) (cut *Mesh, faults []vec) {
	if m.Dim == 1 {
		cut = m.cutIntervals(level)
	} else {
		c := cutter{remesher: newRemesher(m, make([]Metric, m.NumCells())), level: level, signs: m.signs(level)}
		c.snap()
		faults = append(c.splitCrossed(), c.layArcs()...)
		cut = c.mesh()
	}
	for c := range cut.NumCells() {
		if fault, found := cut.faultIn(c, level); found {
			faults = append(faults, fault)
		}
	}
	return cut, faults
}

// onZero is the share of a function's change over a cell within which it counts as zero.
const onZero = 1e-9

// signs returns the function's at each vertex.
func (m *Mesh) signs(level Level) []float64 {
	values, changes := make([]float64, m.NumVertices()), make([]float64, m.NumVertices())
	for v := range values {
		values[v] = level.At(m.position(int32(v)).x, m.position(int32(v)).y)
	}
	for cell := range slices.Chunk(m.Cells, m.Dim+1) {
		for k, v := range cell {
			w := cell[(k+1)%len(cell)]
			if change := math.Abs(values[v] - values[w]); change < math.Inf(1) {
				changes[v], changes[w] = max(changes[v], change), max(changes[w], change)
			}
		}
	}
	for v, value := range values {
		// A function that grows fast changes much more over a cell than beside the vertex.
		if p := m.position(int32(v)); math.Abs(value) <= onZero*changes[v] && nearZero(level, p, value) {
			values[v] = 0
		} else {
			values[v] = signOf(value)
		}
	}
	return values
}

// nearZero reports whether a function, which has some value at p, vanishes within rounding of it.
func nearZero(level Level, p vec, value float64) bool {
	step := 1e-12 * (1e-3 + p.norm())
	return math.Abs(value) <= math.Abs(level.At(p.x+step, p.y)-value)+math.Abs(level.At(p.x, p.y+step)-value)
}

// signOf counts a function as negative where it is undefined, since no comparison holds there.
func signOf(value float64) float64 {
	switch {
	case value > 0:
		return 1
	case value == 0:
		return 0
	}
	return -1
}

// crossing returns where, from 0 to 1 along a path, a function changes from the given sign.
func crossing(level Level, sign float64, path func(s float64) vec) float64 {
	lo, hi := 0.0, 1.0
	for range 54 {
		middle := (lo + hi) / 2
		switch p := path(middle); signOf(level.At(p.x, p.y)) {
		case sign:
			lo = middle
		case 0:
			return middle
		default:
			hi = middle
		}
	}
	return hi
}

func (m *Mesh) cutIntervals(level Level) *Mesh {
	cut, signs := m.like(slices.Clone(m.Points), nil), m.signs(level)
	for cell := range slices.Chunk(m.Cells, 2) {
		left, from, to := cell[0], m.Points[cell[0]], m.Points[cell[1]]
		if signs[cell[0]]*signs[cell[1]] < 0 {
			path := func(s float64) vec { return vec{from + s*(to-from), 0} }
			left, cut.Points = int32(len(cut.Points)), append(cut.Points, path(crossing(level, signs[cell[0]], path)).x)
			cut.Cells = append(cut.Cells, cell[0], left)
		}
		cut.Cells = append(cut.Cells, left, cell[1])
	}
	cut.Arcs = slices.Clone(m.Arcs)
	for v, x := range cut.Points {
		if v >= len(signs) || signs[v] == 0 && !slices.ContainsFunc(m.Arcs, func(arc Arc) bool { return arc.A == int32(v) }) {
			cut.Arcs = append(cut.Arcs, Arc{A: int32(v), B: int32(v), Curve: Segment{A: [2]float64{x}, B: [2]float64{x}}})
		}
	}
	return cut
}

// cutter cuts triangles along the zeros of a function, whose sign it has at each vertex.
type cutter struct {
	*remesher
	level Level
	signs []float64
}

// crossed returns the edges whose ends differ in sign.
func (c *cutter) crossed() (edges [][2]int32) {
	for _, t := range c.cells {
		for k := 0; k < 3 && t[0] >= 0; k++ {
			a, b := t[k], t[(k+1)%3]
			if other, _ := c.leftOf(b, a); c.signs[a]*c.signs[b] < 0 && (a < b || other < 0) {
				edges = append(edges, [2]int32{a, b})
			}
		}
	}
	return edges
}

func (c *cutter) crossing(a, b int32) float64 {
	return crossing(c.level, c.signs[a], func(s float64) vec { return c.between(a, b, s) })
}

// snap moves vertices along their edges to zeros that are near.
func (c *cutter) snap() {
	const near = 0.25
	for _, edge := range c.crossed() {
		v, w := edge[0], edge[1]
		if c.signs[v]*c.signs[w] == 0 {
			continue
		}
		share := c.crossing(v, w)
		if share > 0.5 {
			v, w, share = w, v, 1-share
		}
		if share > near {
			continue
		}
		if c.onWall[v] {
			if joined, slides := c.joinWalls(v, w); !slides || joined.Curve != nil || c.onSeam(v, w) {
				continue
			}
		}
		home, sign, before := c.points[v], c.signs[v], c.worstAround(v)
		c.points[v], c.signs[v] = c.between(v, w, c.crossing(v, w)), 0
		flat := func(t int32) bool {
			a, b := c.opposite(t, v)
			return c.signs[a] == 0 && c.signs[b] == 0
		}
		if !(c.worstAround(v) > before/3) || slices.ContainsFunc(c.around[v], flat) {
			c.points[v], c.signs[v] = home, sign
		}
	}
}

// splitCrossed splits the edges that cross a zero, and returns the middles of those that cannot be.
func (c *cutter) splitCrossed() (faults []vec) {
	for _, edge := range c.crossed() {
		if a, b := edge[0], edge[1]; c.adjacent(a, b) && !c.split(a, b, c.crossing(a, b)) {
			cell, _ := c.leftOf(a, b)
			faults = append(faults, c.centroid(cell))
		}
		c.signs = append(c.signs, make([]float64, len(c.points)-len(c.signs))...)
	}
	return faults
}

func (c *cutter) centroid(cell int32) vec {
	t := c.cells[cell]
	return c.points[t[0]].add(c.points[t[1]]).add(c.points[t[2]]).scale(1. / 3)
}

// layArcs bends the edges between cells of opposite signs, and returns the middles of those that cannot be.
func (c *cutter) layArcs() (faults []vec) {
	sign := func(cell, apex int32) float64 {
		if p := c.centroid(cell); c.signs[apex] == 0 {
			return signOf(c.level.At(p.x, p.y))
		}
		return c.signs[apex]
	}
	for cell, t := range c.cells {
		for k := 0; k < 3 && t[0] >= 0; k++ {
			a, b := t[k], t[(k+1)%3]
			other, apex := c.leftOf(b, a)
			if _, isWall := c.wall(a, b); isWall || c.signs[a] != 0 || c.signs[b] != 0 || other < 0 || sign(int32(cell), t[(k+2)%3]) <= 0 || sign(other, apex) >= 0 {
				continue
			}
			curve, fits := fitBow(c.level, c.points[a], c.points[b])
			if c.addWall(Arc{A: a, B: b, Curve: curve, To: 1}); !fits || c.quality(t[0], t[1], t[2]) <= 0 || c.quality(b, a, apex) <= 0 {
				delete(c.walls, pair(a, b))
				faults = append(faults, c.centroid(int32(cell)), c.centroid(other))
			}
		}
	}
	return faults
}

// faultIn looks for a point of cell c at which a function has another sign than at its middle, by branch and bound.
func (m *Mesh) faultIn(c int, level Level) (fault vec, found bool) {
	// Bounds rule out nothing along a zero, so a cell that has one gets only a short search.
	const shortSearch, longSearch = 21, 4000
	at := func(p vec) vec {
		x, y, _ := m.Map(c, p.x, p.y)
		return vec{x, y}
	}
	whole := [3]vec{{0, 0}, {1, 0}, {0, float64(m.Dim - 1)}}
	middle := at(whole[1].add(whole[2]).scale(1 / float64(m.Dim+1)))
	value, search := level.At(middle.x, middle.y), longSearch
	for _, v := range m.Cell(c) {
		if p := m.position(v); math.Abs(level.At(p.x, p.y)) <= onZero*math.Abs(value) {
			search = shortSearch
		}
	}
	opposes := func(other float64) bool {
		return signOf(other) != signOf(value) && !(math.Abs(other) <= onZero*math.Abs(value))
	}
	for parts := [][3]vec{whole}; len(parts) > 0 && search > 0; parts, search = parts[1:], search-1 {
		p, box := parts[0], emptyBox()
		middles := [3]vec{p[1].mid(p[2]), p[2].mid(p[0]), p[0].mid(p[1])}
		for k := range p {
			// A side lies between its chord and twice its bulge.
			box.include(at(p[k]))
			box.include(at(middles[k]).scale(2).sub(at(p[(k+1)%3]).mid(at(p[(k+2)%3]))))
		}
		if lo, hi := level.Bounds(box); lo > hi || !opposes(lo) && !opposes(hi) {
			continue
		}
		for _, q := range middles {
			if q := at(q); opposes(level.At(q.x, q.y)) {
				return middle, true
			}
		}
		if m.Dim == 1 {
			parts = append(parts, [3]vec{p[0], middles[2], p[0]}, [3]vec{middles[2], p[1], middles[2]})
		} else {
			parts = append(parts, middles, [3]vec{p[0], middles[2], middles[1]}, [3]vec{middles[2], p[1], middles[0]}, [3]vec{middles[1], middles[0], p[2]})
		}
	}
	return middle, false
}
