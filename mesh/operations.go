package mesh

import (
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"
)

// The local operations of [Mesh.Adapt].

const (
	// An edge is split above longEdge and collapsed below shortEdge, and no collapse makes one above longEdge.
	longEdge, shortEdge = math.Sqrt2, 1 / math.Sqrt2
	// fairQuality is that down to which a collapse may make a cell worse.
	fairQuality = 0.3
	// widestArc is the most angle over which the arcs of a circle are joined.
	widestArc = 0.4
)

func (r *remesher) splitLong() (count int) {
	for _, e := range slices.Backward(r.edgesWhere(func(length float64) bool { return length > longEdge })) {
		if r.split(e.a, e.b, 0.5) {
			count++
		}
	}
	return count
}

// change is an operation whose new walls are already in place, and whose cells are not.
type change struct {
	removed            []int32
	added              [][3]int32
	oldWalls, newWalls [][2]int32
	valid              bool
}

// settle makes all of some changes if all are valid, and otherwise undoes them.
func (r *remesher) settle(changes ...change) bool {
	valid := !slices.ContainsFunc(changes, func(c change) bool { return !c.valid })
	for _, c := range changes {
		if !valid {
			c = change{oldWalls: c.newWalls}
		}
		for _, wall := range c.oldWalls {
			delete(r.walls, wall)
		}
		for _, cell := range c.removed {
			r.removeCell(cell)
		}
		for _, t := range c.added {
			r.addCell(t)
		}
	}
	return valid
}

// split cuts the edge from a to b, which has a cell on its left, at a share of its length. So it does its image.
func (r *remesher) split(a, b int32, share float64) bool {
	own, v := r.planSplit(a, b, share)
	image, isSeam := r.images[[2]int32{a, b}]
	if !isSeam || !own.valid {
		return r.settle(own)
	}
	other, w := r.planSplit(image[1], image[0], 1-share)
	if !r.settle(own, other) {
		return false
	}
	r.sew(a, v, image[0], w)
	r.sew(v, b, w, image[1])
	return true
}

func (r *remesher) planSplit(a, b int32, share float64) (c change, v int32) {
	left, apex := r.leftOf(a, b)
	if left < 0 {
		return c, -1
	}
	v = r.addVertex(r.between(a, b, share), r.gauges[a].mid(r.gauges[b]))
	c.added = append(make([][3]int32, 0, 4), [3]int32{a, v, apex}, [3]int32{v, b, apex})
	if right, other := r.leftOf(b, a); right >= 0 {
		c.removed, c.added = append(c.removed, right), append(c.added, [3]int32{b, v, other}, [3]int32{v, a, other})
	}
	if arc, isWall := r.wall(a, b); isWall {
		if arc.A != a {
			share = 1 - share
		}
		first, second := arc.cut(share, v)
		r.addWall(first)
		r.addWall(second)
		c.oldWalls, c.newWalls = [][2]int32{pair(a, b)}, [][2]int32{pair(a, v), pair(b, v)}
	}
	c.removed = append(c.removed, left)
	c.valid = !slices.ContainsFunc(c.added, func(t [3]int32) bool { return !(r.quality(t[0], t[1], t[2]) > 1e-9) })
	return c, v
}

func (r *remesher) collapseShort() (count int) {
	for _, e := range r.edgesWhere(func(length float64) bool { return length < shortEdge }) {
		if c, _ := r.leftOf(e.a, e.b); c >= 0 && (r.collapse(e.a, e.b) || r.collapse(e.b, e.a)) {
			count++
		}
	}
	return count
}

// collapse removes vertex v, and gives its edges to its neighbour onto. So it does on the other side of a seam.
func (r *remesher) collapse(v, onto int32) bool {
	own := r.planCollapse(v, onto)
	if !own.valid || own.newWalls == nil {
		return r.settle(own)
	}
	far := own.newWalls[0][0] + own.newWalls[0][1] - onto
	near, isSeam := r.images[[2]int32{v, onto}]
	beyond, goesOn := r.images[[2]int32{v, far}]
	if !isSeam && !goesOn {
		return r.settle(own)
	}
	var other change
	if isSeam && goesOn && near[0] == beyond[0] && !r.adjacent(v, near[0]) {
		other = r.planCollapse(near[0], near[1])
	}
	if !r.settle(own, other) {
		return false
	}
	r.sew(onto, far, near[1], beyond[1])
	return true
}

func (r *remesher) planCollapse(v, onto int32) (plan change) {
	if r.onWall[v] {
		joined, ok := r.joinWalls(v, onto)
		if !ok {
			return plan
		}
		r.addWall(joined)
		plan.oldWalls, plan.newWalls = [][2]int32{pair(v, joined.A), pair(v, joined.B)}, [][2]int32{pair(joined.A, joined.B)}
	}
	before, after := fairQuality, math.Inf(1)
	kept := make([][3]int32, 0, 12)
	for _, c := range r.around[v] {
		if a, b := r.opposite(c, v); a != onto && b != onto {
			if r.length(onto, a) > longEdge && !r.adjacent(onto, a) || r.onWall[v] && r.length(onto, b) > longEdge && !r.adjacent(onto, b) {
				return plan
			}
			kept, after = append(kept, [3]int32{onto, a, b}), min(after, r.quality(onto, a, b))
		}
	}
	for i := 0; i < len(r.around[v]) && after < before; i++ {
		a, b := r.opposite(r.around[v][i], v)
		before = min(before, r.quality(v, a, b))
	}
	if plan.valid = after >= before && after > 1e-9 && len(kept) > 0; plan.valid {
		plan.removed, plan.added = slices.Clone(r.around[v]), kept
	}
	return plan
}

func (r *remesher) adjacent(a, b int32) bool {
	return slices.ContainsFunc(r.around[a], func(c int32) bool { return slices.Contains(r.cells[c][:], b) })
}

// joinWalls returns the one wall that can take the place of the two at vertex v, of which
// one must lead to onto. There is none at a corner, or where two curves meet.
func (r *remesher) joinWalls(v, onto int32) (joined Arc, ok bool) {
	var walls []Arc
	for _, c := range r.around[v] {
		for _, w := range r.cells[c] {
			arc, isWall := r.wall(v, w)
			if !isWall || slices.ContainsFunc(walls, func(known Arc) bool { return known.B == w }) {
				continue
			}
			if arc.A != v {
				arc = Arc{v, w, arc.Curve, arc.To, arc.From, arc.Label}
			}
			walls = append(walls, arc)
		}
	}
	if len(walls) != 2 || walls[0].B != onto && walls[1].B != onto || walls[0].Label != walls[1].Label || r.adjacent(walls[0].B, walls[1].B) {
		return joined, false
	}
	p, q := walls[0], walls[1]
	joined = Arc{p.B, q.B, p.Curve, p.To, q.To, p.Label}
	switch curve := p.Curve.(type) {
	case nil:
		back, ahead := r.points[p.B].sub(r.points[v]), r.points[q.B].sub(r.points[v])
		rounding := 0x1p-50 * (r.points[v].norm() + ahead.sub(back).norm())
		return joined, q.Curve == nil && back.dot(ahead) < 0 && math.Abs(back.cross(ahead)) <= rounding*ahead.sub(back).norm()
	case Circle:
		return joined, q.Curve == Curve(curve) && p.From == q.From && math.Abs(q.To-p.To) <= widestArc
	case Segment, Parabola, Bow:
		return joined, q.Curve == curve && p.From == q.From
	}
	return joined, false
}

// flipAll flips every edge whose two cells gain by it.
func (r *remesher) flipAll() {
	// A flip adds its cells at the end, so they are looked at too.
	for c := int32(0); int(c) < len(r.cells); c++ {
		t := r.cells[c]
		if t[0] < 0 || r.calm[t[0]] && r.calm[t[1]] && r.calm[t[2]] {
			continue
		}
		// Only the worse cell of a pair need try, and a good one cannot gain much.
		const good, gain = 0.8, 1.02
		before := r.quality(t[0], t[1], t[2])
		for k := 0; k < 3 && before < good; k++ {
			a, b, apex := t[k], t[(k+1)%3], t[(k+2)%3]
			if _, isWall := r.wall(a, b); isWall {
				continue
			}
			right, other := r.leftOf(b, a)
			if least := max(gain*before, 1e-9); r.quality(apex, a, other) > least && r.quality(other, b, apex) > least {
				r.removeCell(c)
				r.removeCell(right)
				r.addCell([3]int32{apex, a, other})
				r.addCell([3]int32{other, b, apex})
				break
			}
		}
	}
}

// smoothAll moves each inner vertex toward where its cells would be equilateral, if the worst of them gains.
func (r *remesher) smoothAll() {
	for v := range int32(len(r.points)) {
		if r.calm[v] || len(r.around[v]) == 0 {
			continue
		}
		if r.calm[v] = true; r.onWall[v] {
			continue
		}
		// Each neighbour pulls by its edge's length in the metric.
		home, pull, total := r.points[v], vec{}, 0.0
		for _, c := range r.around[v] {
			a, _ := r.opposite(c, v)
			weight := r.length(v, a)
			pull, total = pull.add(r.points[a].sub(home).scale(weight)), total+weight
		}
		before := r.worstAround(v)
		if r.points[v] = home.add(pull.scale(0.7 / total)); !(r.worstAround(v) > before) {
			r.points[v] = home
		} else if r.gauges[v].length(pull.scale(0.7/total)) > 0.1 {
			r.calm[v] = false
		}
	}
}

// worstAround returns the least quality of the cells at a vertex.
func (r *remesher) worstAround(v int32) float64 {
	least := math.Inf(1)
	for _, c := range r.around[v] {
		a, b := r.opposite(c, v)
		least = min(least, r.quality(v, a, b))
	}
	return least
}

// Widened returns the mesh with one more layer of cells, out to its boundary scaled by
// a factor about a point. Old cells keep their numbers. The region must be convex, hold the point, and have no arcs.
func (m *Mesh) Widened(about [2]float64, factor float64) *Mesh {
	away := func(p vec) vec { return vecOf(about).add(p.sub(vecOf(about)).scale(factor)) }
	wide, images := &Mesh{Dim: m.Dim, Points: slices.Clone(m.Points), Cells: slices.Clone(m.Cells)}, map[int32]int32{}
	image := func(v int32) int32 {
		if _, ok := images[v]; !ok {
			p := away(m.position(v))
			images[v], wide.Points = int32(wide.NumVertices()), append(wide.Points, []float64{p.x, p.y}[:m.Dim]...)
		}
		return images[v]
	}
	if m.Dim == 1 {
		first, last := int32(floats.MinIdx(m.Points)), int32(floats.MaxIdx(m.Points))
		wide.Cells = append(wide.Cells, image(first), first, last, image(last))
		return wide
	}
	for _, h := range m.Edges().boundary() {
		a, b := m.ends(h)
		wide.Cells = append(wide.Cells, b, a, image(a), b, image(a), image(b))
	}
	return wide
}

// Mapped returns the image of a mesh under x ↦ origin + a·x, for a matrix
// of positive determinant that is given by rows. It must leave any periods as they are.
func (m *Mesh) Mapped(origin [2]float64, a [4]float64) *Mesh {
	image := m.like(make([]float64, 0, len(m.Points)), m.Cells)
	place := func(p vec) vec { return vec{origin[0] + a[0]*p.x + a[1]*p.y, origin[1] + a[2]*p.x + a[3]*p.y} }
	for v := range int32(m.NumVertices()) {
		p := place(m.position(v))
		image.Points = append(image.Points, []float64{p.x, p.y}[:m.Dim]...)
	}
	for _, arc := range m.Arcs {
		switch c := arc.Curve.(type) {
		case Segment:
			if arc.Curve = (Segment{place(vecOf(c.A)).array(), place(vecOf(c.B)).array()}); arc.Label == 0 {
				continue
			}
		case Bow:
			arc.Curve = c.mapped(origin, a)
		case Circle:
			if arc.Curve = (Circle{place(vecOf(c.Center)).array(), c.Radius}); a != [4]float64{1, 0, 0, 1} {
				arc.Curve = mappedCurve{c, origin, a}
			}
		default:
			arc.Curve = mappedCurve{c, origin, a}
		}
		image.Arcs = append(image.Arcs, arc)
	}
	if e := m.Embedding; e != nil {
		image.Embedding = &Embedding{e.Chart.mapped(origin, a), e.Local, e.Patches}
	}
	return image
}

type mappedCurve struct {
	Curve
	origin [2]float64
	a      [4]float64
}

func (c mappedCurve) At(s float64) (x, y, dx, dy float64) {
	x, y, dx, dy = c.Curve.At(s)
	return c.origin[0] + c.a[0]*x + c.a[1]*y, c.origin[1] + c.a[2]*x + c.a[3]*y, c.a[0]*dx + c.a[1]*dy, c.a[2]*dx + c.a[3]*dy
}
