package coulomb

import (
	"math"
	"slices"
)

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

// front is a level set made ready to be moved. Its level has one value at each knot,
// which is a vertex or, on a rim, one side of a vertex.
type front struct {
	*gas
	levelSet
	at []point
	// borders are the curves among the rims, from which these stray by at most sag.
	borders []border
	sag     float64
	// knot holds that of each corner, or −1 in a cell that can hold no mass.
	knot  []int32
	knots []knot
	rims  []rim
	// floors holds the knots at the ends of each edge on a valley's floor.
	floors [][2]int32
}

type knot struct {
	at    point
	level float64
	// size is that of the cells about the knot.
	size float64
	// shut marks the side of a rim where the field is higher, which the support never reaches.
	shut  bool
	onRim bool
	// onFloor marks a knot on a valley's floor, and across is the direction in which it can slide, or zero.
	// It is thin if it can, and no knot beside the floor is in the support.
	onFloor, thin bool
	across        point
	cells         []int32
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

func (g field) newFront(s levelSet, active []bool) *front {
	f := &front{gas: g.gas, levelSet: s, knot: slices.Repeat([]int32{-1}, len(s.Cells))}
	f.at, f.sag = g.straightened(s.chart)
	separating := g.separating(active)
	f.borders = slices.DeleteFunc(slices.Concat(g.circles, g.seams), func(b border) bool { return b.bit&separating == 0 })
	rims := g.rimsOf(s.chart, active)
	// Knots at one vertex are chained.
	first, next, fans, fanOf := slices.Repeat([]int32{-1}, len(f.at)), []int32(nil), []int(nil), s.fans(rims)
	f.knots = make([]knot, 0, len(f.at))
	storage := make([]int32, 8*len(f.at))
	for corner, v := range s.Cells {
		if !g.open(s.zones[corner/3]) {
			continue
		}
		k, fan := first[v], fanOf(corner)
		for k >= 0 && fans[k] != fan {
			k = next[k]
		}
		if k < 0 {
			k = int32(len(f.knots))
			f.knots, fans, next = append(f.knots, knot{at: f.at[v]}), append(fans, fan), append(next, first[v])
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
	f.findRims(g, active, rims)
	f.findFloors()
	f.commit()
	return f
}

// fans returns a function that numbers the corners at one vertex alike unless rims part them.
func (c chart) fans(rims []bool) func(corner int) int {
	edges, onRim := c.Edges(), c.endsOf(rims)
	return func(corner int) int {
		v := c.Cells[corner]
		if !onRim[v] {
			return -1
		}
		// The walk goes round the vertex to the corner at which a rim, or the circle, starts the fan.
		for {
			e := edges.OfCell[nextCorner(corner)]
			other := int(edges.Cells[2*e]+edges.Cells[2*e+1]) - corner/3
			if rims[e] || other < 0 {
				return corner
			}
			corner = 3*other + slices.Index(c.Cell(other), v)
		}
	}
}

// endsOf marks the vertices of the marked edges.
func (c chart) endsOf(edges []bool) []bool {
	marks := make([]bool, c.NumVertices())
	for e, marked := range edges {
		if ends := c.Edges().Vertices[2*e:]; marked {
			marks[ends[0]], marks[ends[1]] = true, true
		}
	}
	return marks
}

func (f *front) findRims(g field, active, rims []bool) {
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
		if b <= a || !rims[e] {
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

// commit writes the knots' levels to the corners. It keeps the edge a little off each knot, so that
// no panel is too short for its charge to mean something.
func (f *front) commit() {
	for k := range f.knots {
		if knot := &f.knots[k]; knot.shut {
			knot.level = max(knot.level, 1e-3*knot.size)
		}
	}
	f.markRibbons()
	f.level = make([]float64, len(f.knot))
	for corner, k := range f.knot {
		if f.level[corner] = 1; k >= 0 {
			knot, margin := &f.knots[k], 2e-4
			if knot.thin {
				margin = 10 * leastShare
			}
			f.level[corner] = math.Copysign(max(math.Abs(knot.level), margin*knot.size), knot.level)
		}
	}
}

func (f *front) cell(c int) triangle {
	v := f.Cell(c)
	return triangle{f.at[v[0]], f.at[v[1]], f.at[v[2]]}
}
