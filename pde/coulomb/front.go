package coulomb

import (
	"cmp"
	"math"
	"slices"
)

// sketch is a region drawn on a mesh, with a value for each corner of each cell.
type sketch struct {
	chart
	// level is about the distance from the region's edge, and negative inside. It is
	// linear on each cell, and may jump across a rim.
	level []float64
	// charged is about 1 where a rim last carried charge, and 0 where it did not.
	charged []float64
}

// isCut reports whether the edge crosses cell c.
func (s sketch) isCut(c int) bool {
	level := s.level[3*c:][:3]
	return min(level[0], level[1], level[2]) < 0 && max(level[0], level[1], level[2]) >= 0
}

// refined bisects cells for as long as mark asks. mark is also told the cell of s that
// holds each one. The region stays as it is.
func (s sketch) refined(mark func(fine sketch, c, origin int) bool) sketch {
	origins := make([]int, s.NumCells())
	for c := range origins {
		origins[c] = c
	}
	for range 60 {
		marked := make([]bool, s.NumCells())
		for c := range marked {
			marked[c] = mark(s, c, origins[c])
		}
		if !slices.Contains(marked, true) {
			break
		}
		m, parents := s.Bisect(marked)
		fine := sketch{chart{m, make([]zone, len(parents))}, make([]float64, len(m.Cells)), make([]float64, len(m.Cells))}
		inherited := make([]int, len(parents))
		for c, parent := range parents {
			fine.zones[c], inherited[c] = s.zones[parent], origins[parent]
			for k, v := range m.Cell(c) {
				a, b := s.between(int(parent), v, fine.vertex(v))
				fine.level[3*c+k], fine.charged[3*c+k] = (s.level[a]+s.level[b])/2, (s.charged[a]+s.charged[b])/2
			}
		}
		s, origins = fine, inherited
	}
	return s
}

// between returns the two corners of cell c whose middle is vertex v of a bisection,
// which lies at z. They are the same if v is one of the cell's own.
func (s sketch) between(c int, v int32, z point) (a, b int) {
	if k := slices.Index(s.Cell(c), v); k >= 0 {
		return 3*c + k, 3*c + k
	}
	weights := s.triangle(c).weights(z)
	k := slices.Index(weights[:], slices.Min(weights[:]))
	return 3*c + (k+1)%3, 3*c + (k+2)%3
}

// crossing returns the zero of the level between a point inside and one outside. It
// keeps a little off both, so that no piece of the edge has no length.
func crossing(inside, outside point, below, above float64) point {
	const margin = 2e-4
	return segment{inside, outside}.at(min(1-margin, max(margin, below/(below-above))))
}

// divide cuts a triangle at the zero of the level. It passes each part to keep, and
// returns the edge, with the inside on its left, if there is one.
func divide(t triangle, level [3]float64, keep func(part triangle, inside bool)) (edge segment, cut bool) {
	for k := range 3 {
		next, last, inside := (k+1)%3, (k+2)%3, level[k] < 0
		if level[next] < 0 == inside || level[last] < 0 == inside {
			continue
		}
		var p, q point
		if inside {
			p, q = crossing(t[k], t[next], level[k], level[next]), crossing(t[k], t[last], level[k], level[last])
			edge = segment{p, q}
		} else {
			p, q = crossing(t[next], t[k], level[next], level[k]), crossing(t[last], t[k], level[last], level[k])
			edge = segment{q, p}
		}
		keep(triangle{t[k], p, q}, inside)
		keep(triangle{p, t[next], t[last]}, !inside)
		keep(triangle{p, t[last], q}, !inside)
		return edge, true
	}
	keep(t, level[0] < 0)
	return segment{}, false
}

func (g *gas) activeTerms(alpha []float64) []bool {
	active := make([]bool, len(alpha))
	for i, t := range g.terms {
		active[i] = alpha[i] != 0 || t.Relation == Equals
	}
	return active
}

// separating returns the bits of a zone across which the field steps, bends or ends.
func (g *gas) separating(active []bool) zone {
	bits := beyondWall | g.seamBits()
	for _, t := range g.barriers {
		bits |= t.bit
	}
	for i, t := range g.terms {
		if active[i] {
			bits |= t.bit
		}
	}
	return bits
}

// front is a sketch made ready to be moved. Its level has one value at each knot,
// which is a vertex or, on a rim, one side of a vertex.
type front struct {
	*gas
	sketch
	at []point
	// borders are the curves among the rims, from which these stray by at most sag.
	borders []border
	sag     float64
	// knot holds that of each corner, or −1 in a cell that can hold no mass.
	knot  []int32
	knots []knot
	rims  []rim
}

type knot struct {
	at    point
	level float64
	// size is that of the cells about the knot.
	size float64
	// shut marks the side of a rim where the field is higher, which the support never reaches.
	shut  bool
	onRim bool
	cells []int32
}

// rim is an edge of the mesh that may carry charge.
type rim struct {
	// corners face the edge from its two sides, first from one where the charge counts.
	corners [2]int
	zone    zone
}

func nextCorner(corner int) int { return corner - corner%3 + (corner+1)%3 }

// ends returns the corners at the ends of the side that faces a corner.
func ends(corner int) [2]int { return [2]int{nextCorner(corner), nextCorner(nextCorner(corner))} }

func (g field) newFront(s sketch, active []bool) *front {
	f := &front{gas: g.gas, sketch: s, knot: slices.Repeat([]int32{-1}, len(s.Cells))}
	f.at, f.sag = s.straightened()
	separating := g.separating(active)
	f.borders = slices.DeleteFunc(slices.Concat(g.circles, g.seams), func(b border) bool { return b.bit&separating == 0 })
	// Knots at one vertex are chained.
	first, next, zones := slices.Repeat([]int32{-1}, len(f.at)), []int32(nil), []zone(nil)
	f.knots = make([]knot, 0, len(f.at))
	storage := make([]int32, 8*len(f.at))
	for corner, v := range s.Cells {
		z := s.zones[corner/3]
		if !g.open(z) {
			continue
		}
		k := first[v]
		for k >= 0 && zones[k] != z&separating {
			k = next[k]
		}
		if k < 0 {
			k = int32(len(f.knots))
			f.knots, zones, next = append(f.knots, knot{at: f.at[v]}), append(zones, z&separating), append(next, first[v])
			if first[v] < 0 {
				f.knots[k].cells = storage[8*v : 8*v : 8*v+8]
			}
			first[v] = k
		}
		f.knot[corner] = k
		knot := &f.knots[k]
		knot.level, knot.size, knot.cells = knot.level+s.level[corner], knot.size+s.Measure(corner/3), append(knot.cells, int32(corner/3))
	}
	for k := range f.knots {
		knot := &f.knots[k]
		knot.level, knot.size = knot.level/float64(len(knot.cells)), math.Sqrt(2*knot.size/float64(len(knot.cells)))
	}
	f.findRims(g, active)
	f.commit()
	return f
}

func (f *front) findRims(g field, active []bool) {
	edges, separating := f.Edges(), g.separating(active)
	// A bound that has just been taken up is about to step the field its own way.
	g.alpha = slices.Clone(g.alpha)
	for i, t := range g.terms {
		if active[i] && g.alpha[i] == 0 {
			g.alpha[i] = 1e-6 * t.sign()
		}
	}
	for corner, e := range edges.OfCell {
		a, b := corner/3, int(edges.Cells[2*e+1])
		if b <= a || (f.zones[a]^f.zones[b])&separating == 0 || g.barred(f.zones[a]) && g.barred(f.zones[b]) {
			continue
		}
		r := rim{[2]int{corner, 3*b + slices.Index(edges.OfCell[3*b:][:3], e)}, g.rimZone(f.zones[a], f.zones[b], active)}
		var higher [2]bool
		if (f.zones[a]^f.zones[b])&g.seamBits() != 0 && g.open(f.zones[a]) && g.open(f.zones[b]) {
			higher = f.higherSide(g, r)
		}
		for k, side := range r.corners {
			higher[k] = higher[k] || (f.zones[side/3]^r.zone)&separating&^g.seamBits() != 0
			for _, end := range ends(side) {
				if knot := f.knot[end]; knot >= 0 {
					f.knots[knot].onRim, f.knots[knot].shut = true, f.knots[knot].shut || higher[k]
				}
			}
		}
		if g.barred(f.zones[a]) || higher[0] && !higher[1] {
			r.corners = [2]int{r.corners[1], r.corners[0]}
		}
		f.rims = append(f.rims, r)
	}
}

// side returns the side that faces a corner, with the cell on its left.
func (f *front) side(corner int) segment {
	return segment{f.at[f.Cells[ends(corner)[0]]], f.at[f.Cells[ends(corner)[1]]]}
}

// higherSide tells on which side of a seam, if either, the field jumps up.
func (f *front) higherSide(g field, r rim) [2]bool {
	at := []point{f.side(r.corners[0]).middle(), 0}
	for _, k := range []int{0, 1, 0} {
		if _, moved := f.confine(f.zones[r.corners[k]/3], batchOf(2, at[:1])); len(moved) > 0 {
			at[0] = moved[0]
		}
		at[k] = at[0]
	}
	values := g.values(g.value, at)
	noise := 1e-9 * (1 + math.Abs(values[0]))
	return [2]bool{values[0] > values[1]+noise, values[1] > values[0]+noise}
}

// commit writes the knots' levels to the corners.
func (f *front) commit() {
	for k := range f.knots {
		if knot := &f.knots[k]; knot.shut {
			knot.level = max(knot.level, 1e-3*knot.size)
		}
	}
	f.level = make([]float64, len(f.knot))
	for corner, k := range f.knot {
		if f.level[corner] = 1; k >= 0 {
			f.level[corner] = f.knots[k].level
		}
	}
}

func (f *front) cell(c int) triangle {
	v := f.Cell(c)
	return triangle{f.at[v[0]], f.at[v[1]], f.at[v[2]]}
}

// role says what a panel is a piece of.
type role uint8

const (
	// free is the support's own edge, where any charge says how far the edge is off.
	free role = iota
	// attached is a rim with the support beside it.
	attached
	// buried is a seam with the support on both sides.
	buried
	// loose is a rim by itself, which may carry charge or none.
	loose
)

// panel is a segment with an even charge. The support, if it is beside it, is on the left.
type panel struct {
	segment
	role role
	zone zone
	// cell is the one on the left, and rim the panel's place among the front's rims unless it is free.
	cell, rim int
}

// cut returns the panels, and the support's triangles by zone.
func (f *front) cut() (panels []panel, pieces []piece) {
	for c, z := range f.zones {
		level := [3]float64(f.level[3*c:])
		if min(level[0], level[1], level[2]) >= 0 {
			continue
		}
		i := slices.IndexFunc(pieces, func(p piece) bool { return p.zone == z })
		if i < 0 {
			i, pieces = len(pieces), append(pieces, piece{z, make([]triangle, 0, len(f.zones)>>min(4, len(pieces)))})
		}
		edge, isCut := divide(f.cell(c), level, func(part triangle, inside bool) {
			if inside {
				pieces[i].triangles = append(pieces[i].triangles, part)
			}
		})
		if isCut {
			panels = append(panels, panel{edge, free, z, c, -1})
		}
	}
	for i := range f.rims {
		panels = f.cutRim(panels, i)
	}
	return panels, pieces
}

// cutRim appends the panels of rim i, which is cut where the support on either side ends.
func (f *front) cutRim(panels []panel, i int) []panel {
	r := f.rims[i]
	whole := f.side(r.corners[0])
	type stop struct {
		at   point
		side int
	}
	var stops []stop
	var inside [2]bool
	for k, corner := range r.corners {
		from, to := f.level[ends(corner)[k]], f.level[ends(corner)[1-k]]
		if inside[k] = from < 0; from < 0 && to >= 0 {
			stops = append(stops, stop{crossing(whole.a, whole.b, from, to), k})
		} else if from >= 0 && to < 0 {
			stops = append(stops, stop{crossing(whole.b, whole.a, to, from), k})
		}
	}
	slices.SortFunc(stops, func(p, q stop) int { return cmp.Compare(norm(p.at-whole.a), norm(q.at-whole.a)) })
	from := whole.a
	for _, next := range append(stops, stop{at: whole.b}) {
		p := panel{segment{from, next.at}, loose, r.zone, r.corners[0] / 3, i}
		switch {
		case inside[0] && inside[1]:
			p.role = buried
		case inside[0]:
			p.role = attached
		case inside[1]:
			p.segment, p.role, p.cell = segment{next.at, from}, attached, r.corners[1]/3
		}
		if p.length() > 1e-9*whole.length() {
			panels = append(panels, p)
		}
		from, inside[next.side] = next.at, !inside[next.side]
	}
	return panels
}

// sidesOf returns the corners that face a rim's panel from the support.
func (f *front) sidesOf(p panel) []int {
	corners := f.rims[p.rim].corners
	if p.role == buried {
		return corners[:]
	}
	return slices.DeleteFunc(corners[:], func(corner int) bool { return corner/3 != p.cell })
}

// piece is the part of the support in one zone.
type piece struct {
	zone      zone
	triangles []triangle
}
