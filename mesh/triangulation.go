package mesh

import (
	"slices"

	"github.com/fempde/fempde/internal/par"
)

// triangulation is a triangle mesh that is being edited. Its walls, the edges
// that must stay, are listed in Arcs; each boundary edge is one.
type triangulation struct {
	Mesh
	// twins holds the side across each side, or −1.
	twins []int32
	// walls holds 1 + the index in Arcs of each side's wall, or 0.
	walls []int32
	// changed lists the cells that were written since its reader last emptied it.
	changed []int32
	// flipSlack is how far below zero the cotangent weight of an edge may be. At 0
	// the test is exact.
	flipSlack float64

	pending []int32 // sides that are yet to be looked at
	cavity  []int32
	rim     []rimSide
}

// rimSide is a side of a cavity, with what lies beyond it.
type rimSide struct{ side, from, to, twin, wall int32 }

// edit starts a triangulation from the slices of m, which it takes over.
func edit(m *Mesh, edges *Edges) *triangulation {
	t := &triangulation{Mesh: Mesh{Dim: 2, Points: m.Points, Cells: m.Cells, Arcs: m.Arcs}}
	t.twins, t.walls = make([]int32, len(m.Cells), cap(m.Cells)), make([]int32, len(m.Cells), cap(m.Cells))
	par.For(len(t.twins), grain, func(_, lo, hi int) {
		for h := lo; h < hi; h++ {
			t.twins[h] = edges.twin(int32(h))
		}
	})
	for i, arc := range t.Arcs {
		edge := edges.Find(arc.A, arc.B)
		h := edges.side(edges.Cells[2*edge], edge)
		t.attach(h, t.twins[h], int32(i+1))
	}
	for h, twin := range t.twins {
		if twin < 0 && t.walls[h] == 0 {
			from, to := t.ends(int32(h))
			t.addWall(int32(h), Arc{A: from, B: to})
		}
	}
	return t
}

// finish returns the mesh, with the walls that have a curve as its arcs.
func (t *triangulation) finish() *Mesh {
	m := &Mesh{Dim: 2, Points: t.Points, Cells: t.Cells}
	for _, arc := range t.Arcs {
		if arc.Curve != nil {
			m.Arcs = append(m.Arcs, arc)
		}
	}
	return m
}

// reserve makes room for the given number of cells in all.
func (t *triangulation) reserve(cells int) {
	more := max(0, cells-t.NumCells())
	t.Points, t.Cells = slices.Grow(t.Points, more), slices.Grow(t.Cells, 3*more)
	t.twins, t.walls = slices.Grow(t.twins, 3*more), slices.Grow(t.walls, 3*more)
}

// attach makes two sides face each other across a wall, or across none.
func (t *triangulation) attach(h, twin, wall int32) {
	t.twins[h], t.walls[h] = twin, wall
	if twin >= 0 {
		t.twins[twin], t.walls[twin] = h, wall
	}
}

func (t *triangulation) addWall(h int32, arc Arc) {
	t.Arcs = append(t.Arcs, arc)
	t.attach(h, t.twins[h], int32(len(t.Arcs)))
}

func (t *triangulation) addVertex(p vec) int32 {
	t.Points = append(t.Points, p.x, p.y)
	return int32(len(t.Points)/2 - 1)
}

// addCell appends a triangle without neighbours and returns its first side.
func (t *triangulation) addCell(a, b, c int32) int32 {
	t.Cells, t.twins, t.walls = append(t.Cells, a, b, c), append(t.twins, -1, -1, -1), append(t.walls, 0, 0, 0)
	return int32(len(t.Cells) - 3)
}

// corners returns the apex opposite side h, and the side's ends.
func (t *triangulation) corners(h int32) (apex, from, to vec) {
	return t.xy(t.Cells[h]), t.xy(t.Cells[next(h)]), t.xy(t.Cells[prev(h)])
}

// cotangent returns the cotangent of the angle opposite side h.
func (t *triangulation) cotangent(h int32) float64 {
	apex, from, to := t.corners(h)
	return from.sub(apex).dot(to.sub(apex)) / from.sub(apex).cross(to.sub(apex))
}

// flip replaces the edge of side h by the other diagonal of its two cells, which
// becomes side next(h). Side h and its twin then hold two of the outer edges.
func (t *triangulation) flip(h int32) {
	twin := t.twins[h]
	t.Cells[prev(h)], t.Cells[prev(twin)] = t.Cells[twin], t.Cells[h]
	t.attach(h, t.twins[next(twin)], t.walls[next(twin)])
	t.attach(twin, t.twins[next(h)], t.walls[next(h)])
	t.attach(next(h), next(twin), 0)
	t.changed = append(t.changed, h/3, twin/3)
}

// illegal reports whether side h can and should be flipped.
func (t *triangulation) illegal(h int32) bool {
	if t.walls[h] != 0 || t.twins[h] < 0 {
		return false
	}
	if t.flipSlack > 0 && t.cotangent(h)+t.cotangent(t.twins[h]) >= -t.flipSlack {
		return false
	}
	apex, from, to := t.corners(h)
	return inCircle(apex, from, to, t.xy(t.Cells[t.twins[h]]))
}

// legalize flips the given sides, and those that this upsets, until all are Delaunay.
func (t *triangulation) legalize(sides ...int32) {
	stack := append(t.pending[:0], sides...)
	for len(stack) > 0 {
		h := stack[len(stack)-1]
		stack = stack[:len(stack)-1]
		if t.illegal(h) {
			twin := t.twins[h]
			t.flip(h)
			stack = append(stack, h, prev(h), twin, prev(twin))
		}
	}
	t.pending = stack
}

// legalizeAll makes the triangulation the constrained Delaunay one of its walls.
func (t *triangulation) legalizeAll() {
	for h := range int32(len(t.twins)) {
		if t.twins[h] > h && t.illegal(h) {
			t.legalize(h)
		}
	}
}

// dig finds the cells whose circumcircles hold p, starting from cell c, which is
// one, and crossing no wall. Their rim is listed counter-clockwise. It reports
// whether p sees all of the rim from inside, as fill needs.
func (t *triangulation) dig(c int32, p vec) bool {
	t.cavity, t.rim = append(t.cavity[:0], c), t.rim[:0]
	stack := append(t.pending[:0], 3*c+2, 3*c+1, 3*c)
	visible := true
	for len(stack) > 0 && visible {
		h := stack[len(stack)-1]
		stack = stack[:len(stack)-1]
		from, to := t.ends(h)
		a, b, twin, wall := t.xy(from), t.xy(to), t.twins[h], t.walls[h]
		if wall == 0 && twin >= 0 && inCircle(b, a, t.xy(t.Cells[twin]), p) {
			t.cavity = append(t.cavity, twin/3)
			stack = append(stack, prev(twin), next(twin))
			visible = 3*len(t.cavity) <= len(t.Cells) // or else the search is circling a hole
			continue
		}
		t.rim = append(t.rim, rimSide{h, from, to, twin, wall})
		visible = orient(a, b, p) > 0
	}
	t.pending = stack
	return visible
}

// fill replaces the cavity by a fan about vertex v (Bowyer and Watson).
func (t *triangulation) fill(v int32) {
	t.cavity = append(t.cavity, t.addCell(0, 0, 0)/3, t.addCell(0, 0, 0)/3)
	last := 3 * t.cavity[len(t.rim)-1]
	for i, side := range t.rim {
		h := 3 * t.cavity[i]
		t.Cells[h], t.Cells[h+1], t.Cells[h+2] = v, side.from, side.to
		t.attach(h, side.twin, side.wall)
		t.attach(h+2, last+1, 0)
		last = h
	}
	t.changed = append(t.changed, t.cavity...)
}

// cutWall puts a vertex on the wall of side h, at a fraction of its way from A to
// B, and restores the Delaunay property. It declines if a cell would turn over.
func (t *triangulation) cutWall(h int32, fraction float64) bool {
	wall := t.walls[h]
	arc := t.Arcs[wall-1]
	p := t.xy(arc.A).add(t.xy(arc.B).sub(t.xy(arc.A)).scale(fraction))
	if !arc.straight() {
		p, _ = arc.at(2*fraction - 1)
	}
	twin := t.twins[h]
	if _, from, to := t.corners(h); twin >= 0 && orient(from, to, p) < 0 {
		h, twin = twin, h // the side that the arc bulges into
	}
	simple := t.canSplit(h, p) && (twin < 0 || t.canSplit(twin, p))
	if !simple && (twin < 0 || arc.straight() || !t.dig(h/3, p)) {
		return false
	}
	v := t.addVertex(p)
	first, second := arc.cut(fraction, v)
	if t.Cells[next(h)] != arc.A {
		first, second = second, first
	}
	t.Arcs[wall-1] = first
	t.Arcs = append(t.Arcs, second)
	if simple {
		t.splitWall(h, v, wall, int32(len(t.Arcs)))
	} else {
		t.rerouteWall(twin, v, wall, int32(len(t.Arcs)))
	}
	return true
}

// splitWall splits the cells on both sides of h at vertex v, with the given walls
// before and after v.
func (t *triangulation) splitWall(h, v, before, after int32) {
	twin := t.twins[h]
	added, twinAdded := t.split(h, v), int32(-1)
	if twin >= 0 {
		twinAdded = t.split(twin, v)
	}
	t.attach(h, twinAdded, before)
	t.attach(added, twin, after)
	if twin >= 0 {
		t.legalize(next(h), prev(h), next(added), next(twin), prev(twin), next(twinAdded))
	} else {
		t.legalize(next(h), prev(h), next(added))
	}
}

// rerouteWall serves an arc that bulges past its own cell. It fills the cavity across
// side outer with vertex v, and leads the wall through v.
func (t *triangulation) rerouteWall(outer, v, before, after int32) {
	t.fill(v)
	h := t.twins[outer]
	t.attach(prev(h), t.twins[prev(h)], before)
	t.attach(next(h), t.twins[next(h)], after)
	t.attach(h, outer, 0)
	t.changed = append(t.changed, outer/3)
	for _, c := range t.cavity {
		t.legalize(3*c, 3*c+1, 3*c+2)
	}
}

func (t *triangulation) canSplit(h int32, p vec) bool {
	apex, from, to := t.corners(h)
	return orient(apex, from, p) > 0 && orient(apex, p, to) > 0
}

// split cuts the cell of side h from its apex to vertex v. Side h becomes the part
// before v, and the part after it is returned.
func (t *triangulation) split(h, v int32) int32 {
	added := t.addCell(t.Cells[h], v, t.Cells[prev(h)])
	t.Cells[prev(h)] = v
	t.attach(added+1, t.twins[next(h)], t.walls[next(h)])
	t.attach(added+2, next(h), 0)
	t.changed = append(t.changed, h/3, added/3)
	return added
}
