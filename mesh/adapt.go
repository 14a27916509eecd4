package mesh

import (
	"cmp"
	"math"
	"slices"
)

// Adapt returns a mesh of the same region whose edges are about 1 long in a metric that is
// given for each cell of m. Its cells may be turned and stretched to any degree. Where a
// metric is zero, they are as large as a doubling from one cell to the next allows.
//
// It splits, collapses and flips edges, and moves vertices (Frey and Alauzet, Comput. Methods
// Appl. Mech. Engrg. 194, 2005). Corners stay, and so do the arcs, whose edges follow their curves.
func (m *Mesh) Adapt(metrics []Metric) *Mesh {
	if m.Dim == 1 {
		return m.adaptIntervals(metrics)
	}
	r := newRemesher(m, metrics)
	const mostRounds, settled = 24, 0.04
	for range mostRounds {
		changes := r.splitLong() + r.collapseShort()
		r.flipAll()
		r.smoothAll()
		if float64(changes) <= settled*float64(r.alive) {
			break
		}
	}
	r.flipAll()
	return r.mesh()
}

// adaptIntervals equidistributes the metric, graded as in the plane, on each run of cells that join end to end.
func (m *Mesh) adaptIntervals(metrics []Metric) *Mesh {
	x := slices.Sorted(slices.Values(m.Points))
	last := len(x) - 1
	sizes, covered := slices.Repeat([]float64{x[last] - x[0]}, len(x)), make([]bool, len(x))
	for c, metric := range metrics {
		i, _ := slices.BinarySearch(x, m.Points[m.Cells[2*c+1]])
		sizes[i-1], sizes[i], covered[i-1] = min(sizes[i-1], 1/math.Sqrt(metric[0])), min(sizes[i], 1/math.Sqrt(metric[0])), true
	}
	for round := range 1 + len(m.Periods) {
		if round > 0 {
			sizes[0], sizes[last] = min(sizes[0], sizes[last]), min(sizes[0], sizes[last])
		}
		for i := 1; i <= last; i++ {
			sizes[i] = min(sizes[i], sizes[i-1]+gradation*(x[i]-x[i-1]))
		}
		for i := last - 1; i >= 0; i-- {
			sizes[i] = min(sizes[i], sizes[i+1]+gradation*(x[i+1]-x[i]))
		}
	}
	out := m.like(nil, nil)
	for from, to := 0, 1; to <= last; to++ {
		if covered[to-1] && covered[to] && !slices.ContainsFunc(m.Arcs, func(arc Arc) bool { return m.Points[arc.A] == x[to] }) {
			continue
		}
		if covered[from] && (from == 0 || !covered[from-1]) {
			out.Points = append(out.Points, x[from])
		}
		for i, nodes := 1, equidistributed(x[from:to+1], sizes[from:to+1]); i < len(nodes) && covered[from]; i++ {
			out.Points, out.Cells = append(out.Points, nodes[i]), append(out.Cells, int32(len(out.Points)-1), int32(len(out.Points)))
		}
		from = to
	}
	for _, arc := range m.Arcs {
		arc.A = int32(slices.Index(out.Points, m.Points[arc.A]))
		if arc.B = arc.A; arc.A >= 0 {
			out.Arcs = append(out.Arcs, arc)
		}
	}
	return out
}

// equidistributed returns nodes from the first of x to the last, with about the sizes that are given at x.
func equidistributed(x, sizes []float64) []float64 {
	// The size is linear in each old cell, so the length there is a logarithm.
	slope := func(i int) float64 { return cmp.Or((sizes[i+1]-sizes[i])/(x[i+1]-x[i]), 1e-9) }
	lengths := make([]float64, len(x))
	for i := range len(x) - 1 {
		lengths[i+1] = lengths[i] + math.Log1p(slope(i)*(x[i+1]-x[i])/sizes[i])/slope(i)
	}
	total, nodes := lengths[len(x)-1], x[:1:1]
	for k, i, cells := 1.0, 0, math.Ceil(total); k < cells; k++ {
		for lengths[i+1] < total*k/cells {
			i++
		}
		nodes = append(nodes, x[i]+sizes[i]*math.Expm1(slope(i)*(total*k/cells-lengths[i]))/slope(i))
	}
	return append(nodes, x[len(x)-1])
}

// remesher is a triangle mesh that can be changed in place.
type remesher struct {
	points []vec
	gauges []gauge
	// cells holds −1s for one that is gone, and around the cells at each vertex.
	cells  [][3]int32
	around [][]int32
	alive  int
	// walls holds the edges of the boundary and the arcs, by their ends in ascending order.
	walls  map[[2]int32]Arc
	onWall []bool
	// images takes the ends of an edge on a seam, in either order, to their images on its other side.
	images  map[[2]int32][2]int32
	periods [][2]float64
	// calm marks the vertices about which nothing has changed since they were last smoothed.
	calm []bool
}

func pair(a, b int32) [2]int32 { return [2]int32{min(a, b), max(a, b)} }

func newRemesher(m *Mesh, metrics []Metric) *remesher {
	n := m.NumVertices()
	r := &remesher{walls: map[[2]int32]Arc{}, images: map[[2]int32][2]int32{}, periods: m.Periods}
	for v := range int32(n) {
		r.addVertex(m.xy(v), gauge{})
	}
	for c := range m.NumCells() {
		r.addCell([3]int32(m.Cell(c)))
	}
	r.gauges = m.gauges(metrics, r.around)
	edges := m.Edges()
	for e := range edges.Len() {
		if edges.Cells[2*e+1] < 0 {
			r.addWall(Arc{A: edges.Vertices[2*e], B: edges.Vertices[2*e+1]})
		}
	}
	for _, arc := range m.Arcs {
		r.addWall(arc)
	}
	for h, other := range m.seams() {
		a, b := m.ends(h)
		d, c := m.ends(other)
		r.sew(a, b, c, d)
	}
	return r
}

// sew makes the edge from c to d the image of that from a to b.
func (r *remesher) sew(a, b, c, d int32) {
	r.images[[2]int32{a, b}], r.images[[2]int32{b, a}] = [2]int32{c, d}, [2]int32{d, c}
	r.images[[2]int32{c, d}], r.images[[2]int32{d, c}] = [2]int32{a, b}, [2]int32{b, a}
}

func (r *remesher) onSeam(a, b int32) bool {
	_, ok := r.images[[2]int32{a, b}]
	return ok
}

// between returns the point at a share of the way along the edge from a to b.
func (r *remesher) between(a, b int32, share float64) vec {
	if arc, _ := r.wall(a, b); !arc.straight() {
		if arc.A != a {
			share = 1 - share
		}
		p, _ := arc.at(2*share - 1)
		return p
	}
	if share == 0.5 {
		return r.points[a].mid(r.points[b])
	}
	return r.points[a].add(r.points[b].sub(r.points[a]).scale(share))
}

func (r *remesher) addVertex(p vec, g gauge) int32 {
	r.points, r.gauges, r.onWall, r.calm = append(r.points, p), append(r.gauges, g), append(r.onWall, false), append(r.calm, false)
	r.around = append(r.around, make([]int32, 0, 8))
	return int32(len(r.points) - 1)
}

func (r *remesher) addWall(arc Arc) {
	r.walls[pair(arc.A, arc.B)], r.onWall[arc.A], r.onWall[arc.B] = arc, true, true
}

func (r *remesher) wall(a, b int32) (arc Arc, ok bool) {
	if r.onWall[a] && r.onWall[b] {
		arc, ok = r.walls[pair(a, b)]
	}
	return arc, ok
}

func (r *remesher) addCell(t [3]int32) {
	for _, v := range t {
		r.around[v], r.calm[v] = append(r.around[v], int32(len(r.cells))), false
	}
	r.cells, r.alive = append(r.cells, t), r.alive+1
}

func (r *remesher) removeCell(c int32) {
	for _, v := range r.cells[c] {
		list := r.around[v]
		list[slices.Index(list, c)] = list[len(list)-1]
		r.around[v] = list[:len(list)-1]
	}
	r.cells[c], r.alive = [3]int32{-1, -1, -1}, r.alive-1
}

// opposite returns the other two vertices of cell c, counter-clockwise from v.
func (r *remesher) opposite(c, v int32) (a, b int32) {
	switch t := r.cells[c]; v {
	case t[0]:
		return t[1], t[2]
	case t[1]:
		return t[2], t[0]
	default:
		return t[0], t[1]
	}
}

// leftOf returns the cell on the left of the edge from a to b, and its third vertex; or −1.
func (r *remesher) leftOf(a, b int32) (cell, apex int32) {
	for _, c := range r.around[a] {
		if second, third := r.opposite(c, a); second == b {
			return c, third
		}
	}
	return -1, -1
}

// length returns that of an edge in the metric. An arc counts by its bulge too, since a
// thin cell has no room for that.
func (r *remesher) length(a, b int32) float64 {
	d := r.points[b].sub(r.points[a])
	length := math.Sqrt(r.gauges[a].length(d) * r.gauges[b].length(d))
	if arc, _ := r.wall(a, b); !arc.straight() {
		middle, _ := arc.at(0)
		length = max(length, math.Sqrt(30*r.gauges[a].length(middle.sub(r.points[a].mid(r.points[b])))))
	}
	return length
}

// quality is 1 for a triangle that is equilateral in the metric, and not positive for one that is invalid.
func (r *remesher) quality(a, b, c int32) float64 {
	shape := r.gauges[a].shape.plus(r.gauges[b].shape).plus(r.gauges[c].shape)
	u, v := r.points[b].sub(r.points[a]), r.points[c].sub(r.points[a])
	area := u.cross(v)
	// Two curved sides may meet at a straight angle.
	curved := false
	for _, side := range [3][3]int32{{a, b, c}, {b, c, a}, {c, a, b}} {
		if arc, _ := r.wall(side[0], side[1]); !arc.straight() {
			if curved || !r.clears(arc, side[0], side[2], area) {
				return 0
			}
			curved = true
		}
	}
	return math.Sqrt(12*shape.det()) * area / (shape.square(u) + shape.square(v) + shape.square(v.sub(u)))
}

// clears reports whether the apex lies well to the left of both tangents of an arc that leaves vertex a.
// area is twice that of their triangle.
func (r *remesher) clears(arc Arc, a, apex int32, area float64) bool {
	for _, end := range [2]float64{-1, 1} {
		p, tangent := arc.at(end)
		if arc.A != a {
			tangent = tangent.scale(-1)
		}
		if 2*tangent.cross(r.points[apex].sub(p)) < area/2 {
			return false
		}
	}
	return true
}

type measured struct {
	a, b   int32
	length float64
}

// edgesWhere returns the edges, at vertices that are not calm, whose lengths pass a test, the shortest first.
func (r *remesher) edgesWhere(test func(length float64) bool) (edges []measured) {
	for _, t := range r.cells {
		for k := 0; k < 3 && t[0] >= 0; k++ {
			a, b := t[k], t[(k+1)%3]
			if r.calm[a] && r.calm[b] {
				continue
			}
			if _, isWall := r.wall(a, b); a < b || isWall {
				if length := r.length(a, b); test(length) {
					edges = append(edges, measured{a, b, length})
				}
			}
		}
	}
	slices.SortFunc(edges, func(p, q measured) int { return cmp.Compare(p.length, q.length) })
	return edges
}

func (r *remesher) mesh() *Mesh {
	m, numbers := &Mesh{Dim: 2, Periods: r.periods}, make([]int32, len(r.points))
	// Cells are listed outward from the first, so that neighbours lie near each other in memory.
	var queue []int32
	for start := range int32(len(r.points)) {
		reach := func(v int32) int32 {
			if numbers[v] == 0 {
				m.Points, queue = append(m.Points, r.points[v].x, r.points[v].y), append(queue, v)
				numbers[v] = int32(len(m.Points) / 2)
			}
			return numbers[v] - 1
		}
		if len(r.around[start]) > 0 {
			reach(start)
		}
		for ; len(queue) > 0; queue = queue[1:] {
			for v := queue[0]; len(r.around[v]) > 0; {
				c := r.around[v][0]
				m.Cells = append(m.Cells, reach(r.cells[c][0]), reach(r.cells[c][1]), reach(r.cells[c][2]))
				r.removeCell(c)
			}
		}
	}
	for _, arc := range r.walls {
		if arc.A, arc.B = numbers[arc.A]-1, numbers[arc.B]-1; arc.Curve != nil {
			m.Arcs = append(m.Arcs, arc)
		}
	}
	slices.SortFunc(m.Arcs, func(p, q Arc) int { return cmp.Or(cmp.Compare(p.A, q.A), cmp.Compare(p.B, q.B)) })
	return m
}
