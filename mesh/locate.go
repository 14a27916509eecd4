package mesh

import (
	"math"

	"github.com/fempde/fempde/internal/par"
)

// Locator finds the cell that holds a point. It is safe for concurrent use.
//
// It is a bounding interval hierarchy over the cells, so its speed does not
// depend on how the mesh is graded.
type Locator struct {
	mesh *Mesh
	// cells lists the cells so that each subtree has a range of them.
	cells []int32
	// nodes[i] parts a range of cells in two at position i.
	nodes []treeNode
	root  int32
	box   Box
	// slack is how far outside the mesh a point may lie and count as on its wall.
	slack float64
	// embedded takes the place of all this for a mesh with an embedding.
	embedded func(x, y float64) (cell int32, r, s float64)
}

// treeNode says how far its low and high cells reach along an axis.
type treeNode struct {
	lowMax, highMin float64
	low, high       int32 // child nodes, or 0 for a leaf
	axis            uint8
}

const leafCells = 4

// NewLocator prepares m for searching.
func NewLocator(m *Mesh) *Locator {
	if m.Embedding != nil {
		return &Locator{mesh: m, embedded: m.Embedding.locator()}
	}
	return locatorOf(m, m.centroids())
}

// locatorOf searches only the cells that have sites.
func locatorOf(m *Mesh, sites []site) *Locator {
	l := &Locator{mesh: m, cells: make([]int32, len(sites)), nodes: make([]treeNode, len(sites))}
	l.root, l.box = l.build(sites, 0, boxOfSites(sites))
	l.slack = l.box.slack()
	return l
}

// build makes the subtree of the sites, which begin at position start, and
// returns its root and the box round its cells.
func (l *Locator) build(sites []site, start int32, region Box) (root int32, box Box) {
	if len(sites) <= leafCells {
		box = emptyBox()
		for i, s := range sites {
			l.cells[int(start)+i] = s.id
			l.mesh.includeCell(&box, s.id)
		}
		return 0, box
	}
	axis, count, lowRegion, highRegion := splitSites(sites, region)
	root = start + int32(count)
	node := &l.nodes[root]
	var boxes [2]Box
	if len(sites) < grain {
		node.low, boxes[0] = l.build(sites[:count], start, lowRegion)
		node.high, boxes[1] = l.build(sites[count:], root, highRegion)
	} else {
		boxes = l.buildBoth(node, sites[:count], sites[count:], start, lowRegion, highRegion)
	}
	node.axis, node.lowMax, node.highMin = uint8(axis), boxes[0].Max[axis], boxes[1].Min[axis]
	boxes[0].merge(boxes[1])
	return root, boxes[0]
}

// buildBoth builds two subtrees side by side. It stands apart from build, whose
// variables its closures would move to the heap.
func (l *Locator) buildBoth(node *treeNode, low, high []site, start int32, lowRegion, highRegion Box) (boxes [2]Box) {
	both(func() { node.low, boxes[0] = l.build(low, start, lowRegion) },
		func() { node.high, boxes[1] = l.build(high, start+int32(len(low)), highRegion) })
	return boxes
}

// includeCell grows the box to hold cell c.
func (m *Mesh) includeCell(box *Box, c int32) {
	for _, v := range m.Cell(int(c)) {
		box.include(m.position(v))
	}
	if m.Curved(int(c)) {
		for h := 3 * c; h < 3*c+3; h++ {
			if arc := m.arcOn(h); arc != nil {
				box.includeArc(arc)
			}
		}
	}
}

// search is the state of one query: the point and the nearest cell so far.
type search struct {
	at      [2]float64
	cell    int32
	r, s    float64
	outside float64 // how far the point lies outside that cell
}

// Locate returns a cell that holds (x, y) and the point's reference coordinates
// there, as Map takes them. The cell is −1 if the point is outside the mesh by
// more than 10⁻¹¹ of its extent. An interval mesh ignores y.
func (l *Locator) Locate(x, y float64) (cell int32, r, s float64) {
	if l.embedded != nil {
		return l.embedded(x, y)
	} else if l.mesh.Dim == 1 {
		y = 0
	}
	if !l.box.reaches(vec{x, y}.box(), l.slack) {
		return -1, 0, 0
	}
	q := search{at: [2]float64{x, y}, cell: -1, outside: l.slack}
	l.descend(&q, l.root, 0, int32(len(l.cells)))
	return q.cell, q.r, q.s
}

// descend searches the subtree of the cells lo to hi, the likelier child first,
// and reports whether a cell holds the point.
func (l *Locator) descend(q *search, root, lo, hi int32) bool {
	for root != 0 {
		node := &l.nodes[root]
		x := q.at[node.axis&1]
		pastLow, beforeHigh := x-node.lowMax, node.highMin-x
		if pastLow < beforeHigh {
			if beforeHigh > q.outside {
				root, hi = node.low, root
				continue
			}
			return l.descend(q, node.low, lo, root) || l.descend(q, node.high, root, hi)
		}
		if pastLow > q.outside {
			root, lo = node.high, root
			continue
		}
		return l.descend(q, node.high, root, hi) || l.descend(q, node.low, lo, root)
	}
	for _, c := range l.cells[lo:hi] {
		if l.try(q, c) {
			return true
		}
	}
	return false
}

// try reports whether cell c holds the point, and notes the cell if it does or
// is the nearest so far.
func (l *Locator) try(q *search, c int32) bool {
	m, p := l.mesh, vecOf(q.at)
	r, s := m.unmap(int(c), p)
	if r >= 0 && s >= 0 && r+s <= 1 {
		q.cell, q.r, q.s = c, r, s
		return true
	}
	worst := -min(r, s, 1-r-s)
	if m.Dim == 2 && !(worst < 1e-3) {
		return false
	}
	r, s = clamp(r, s)
	// The distance to the line of the side that the point is beyond.
	outside := worst * math.Abs(m.Measure(int(c)))
	if m.Dim == 2 {
		outside *= 2 / m.Diameter(int(c))
	}
	if outside <= q.outside {
		q.cell, q.r, q.s, q.outside = c, r, s, outside
	}
	return worst < 1e-14
}

// clamp moves a point into the reference triangle.
func clamp(r, s float64) (float64, float64) {
	r, s = min(1, max(0, r)), max(0, s)
	if sum := r + s; sum > 1 {
		return r / sum, 1 - r/sum
	}
	return r, s
}

// unmap inverts Map. Outside a curved cell it extrapolates from a side.
func (m *Mesh) unmap(c int, p vec) (r, s float64) {
	if m.Dim == 1 {
		return (p.x - m.Points[m.Cells[2*c]]) / m.Measure(c), 0
	}
	if m.Curved(c) {
		return m.unmapCurved(c, p)
	}
	p0, p1, p2 := m.triangle(c)
	return coordinates(p.sub(p0), p1.sub(p0), p2.sub(p0))
}

// unmapCurved searches from the middle of the cell. It gives NaN if p is far outside.
func (m *Mesh) unmapCurved(c int, p vec) (r, s float64) {
	middle := vec{1.0 / 3, 1.0 / 3}
	q, ok := m.quadratic(c)
	if !ok {
		return newton(func(r, s float64) (float64, float64, [4]float64) { return m.Map(c, r, s) }, p, middle, false)
	}
	if q.excludes(p) {
		return math.NaN(), math.NaN()
	}
	// In a thin, bent cell the first step leads far outside, and the second back.
	inside := func(r, s float64) bool { return min(r, s, 1-r-s) > -1e-9 }
	if r, s = newton(q.at, p, middle, true); inside(r, s) || q.alone(vec{r, s}) {
		return r, s
	}
	// A strongly curved cell can strand the search on a side.
	for _, start := range [4]vec{middle, {0.05, 0.05}, {0.9, 0.05}, {0.05, 0.9}} {
		if u, v := newton(q.at, p, start, false); inside(u, v) {
			return u, v
		}
	}
	return r, s
}

// newton is Newton's method for unmap. Unless it is free, it is kept inside the cell,
// where the map is invertible. It stops when it has converged, is held back by a side,
// or meets round-off.
func newton(cell func(r, s float64) (x, y float64, jacobian [4]float64), p, at vec, free bool) (r, s float64) {
	noise := 8 * p.box().roundoff()
	for range 60 {
		x, y, j := cell(at.x, at.y)
		residual := p.sub(vec{x, y})
		dr, ds := coordinates(residual, vec{j[0], j[2]}, vec{j[1], j[3]})
		r, s = at.x+dr, at.y+ds
		last, step := at, vec{dr, ds}.norm()
		if at = (vec{r, s}); !free {
			at.x, at.y = clamp(r, s)
		}
		if step < 1e-9 || at.sub(last).norm() < 1e-4*step || residual.norm() <= noise {
			return r, s
		}
	}
	return math.NaN(), math.NaN()
}

// coordinates solves p = r·a + s·b.
func coordinates(p, a, b vec) (r, s float64) {
	det := a.cross(b)
	return p.cross(b) / det, a.cross(p) / det
}

// LocateAll locates the points (x[i], y[i]) on all cores, with one answer for
// each, in their order. For an interval mesh y may be nil.
func (l *Locator) LocateAll(x, y []float64) (cells []int32, r, s []float64) {
	sites := make([]site, len(x))
	for i := range sites {
		sites[i] = site{[2]float64{x[i]}, int32(i)}
		if l.mesh.Dim == 2 {
			sites[i].at[1] = y[i]
		}
	}
	if len(l.cells) > grain {
		sortSites(sites, l.box, 256) // neighbours then find the tree in the cache
	}
	cells, r, s = make([]int32, len(x)), make([]float64, len(x)), make([]float64, len(x))
	par.For(len(sites), 1024, func(_, lo, hi int) {
		for _, p := range sites[lo:hi] {
			cells[p.id], r[p.id], s[p.id] = l.Locate(p.at[0], p.at[1])
		}
	})
	return cells, r, s
}

// Walker is a [Locator] for points that come in runs, each near the last. It serves one goroutine.
type Walker struct {
	locator *Locator
	cell    int32
}

// Walker returns a new walker.
func (l *Locator) Walker() *Walker { return &Walker{l, -1} }

// Locate is [Locator.Locate]. It first walks a few cells from the last that it found.
func (w *Walker) Locate(x, y float64) (cell int32, r, s float64) {
	const mostSteps = 5
	m := w.locator.mesh
	for c, step := w.cell, 0; c >= 0 && step < mostSteps && m.Dim == 2 && !m.Curved(int(c)); step++ {
		p, q, apex := m.triangle(int(c))
		a, b, d := q.sub(p), apex.sub(p), vec{x, y}.sub(p)
		f := 1 / a.cross(b)
		r, s = d.cross(b)*f, a.cross(d)*f
		side, least := int32(0), 1-r-s
		if r < least {
			side, least = 1, r
		}
		if s < least {
			side, least = 2, s
		}
		if least >= 0 {
			w.cell = c
			return c, r, s
		}
		edges := m.Edges()
		e := edges.OfCell[3*c+side]
		c = edges.Cells[2*e] + edges.Cells[2*e+1] - c
	}
	w.cell, r, s = w.locator.Locate(x, y)
	return w.cell, r, s
}
