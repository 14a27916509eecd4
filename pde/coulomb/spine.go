package coulomb

import (
	"math"
	"slices"

	"github.com/fempde/fempde/internal/scalar"
	"github.com/fempde/fempde/pde"
)

// spine is the vertices of a nodal mesh that lie on the floors of valleys. They slide with the
// floor as the multipliers move it, and each stands for a strip across it.
type spine struct {
	vertices []int32
	sections []section
	// lengths holds each vertex's share of the floor.
	lengths []float64
	// marks has one for each vertex of the mesh.
	marks []bool
}

// newSpine leaves out the vertices that another curve holds in place.
func newSpine(c chart) (s spine) {
	lengths, held := make([]float64, c.NumVertices()), make([]bool, c.NumVertices())
	for _, arc := range c.Arcs {
		for _, v := range []int32{arc.A, arc.B} {
			lengths[v], held[v] = lengths[v]+norm(c.vertex(arc.A)-c.vertex(arc.B))/2, held[v] || arc.Label != floorLabel
		}
	}
	s.marks = make([]bool, len(held))
	for v, length := range lengths {
		if length > 0 && !held[v] {
			s.vertices, s.lengths, s.marks[v] = append(s.vertices, int32(v)), append(s.lengths, length), true
		}
	}
	return s
}

// slide moves the spine's sites to the floor at the present multipliers.
func (n *nodal) slide() {
	if len(n.spine.vertices) == 0 {
		return
	}
	at := make([]point, len(n.spine.vertices))
	for k, v := range n.spine.vertices {
		at[k] = n.chart.vertex(v)
	}
	n.spine.sections = n.localField(n.alpha).sections(at)
	before, moved := n.zonesAndSidesAt(at), slices.Clone(at)
	for k, s := range n.spine.sections {
		moved[k] = s.at
	}
	for k, z := range n.zonesAndSidesAt(moved) {
		if z != before[k] {
			moved[k], n.spine.sections[k].at = at[k], at[k]
		}
		n.at[n.spine.vertices[k]] = moved[k]
	}
	n.averageStrips(moved, moved)
}

// averageStrips sets the potential and the slopes at the spine's sites to their means at two points each.
func (n *nodal) averageStrips(left, right []point) {
	average := func(out []float64, f pde.Func) {
		others := n.values(f, right)
		for k, value := range n.values(f, left) {
			if v := n.spine.vertices[k]; scalar.Finite(n.potential[v] + value + others[k]) {
				out[v] = (value + others[k]) / 2
			}
		}
	}
	average(n.potential, n.Potential.Value)
	for i, t := range n.terms {
		if t.Statistic.Value != nil {
			average(n.slope[i], t.Statistic.Value)
		}
	}
}

// fibre is half of the mass of a strip, at one of the two Gauss points across it.
type fibre struct {
	at   point
	mass float64
	// offset is its distance from the floor, and curvature that of F across the valley.
	offset, curvature float64
	// slopes holds the derivative of each term's statistic across the valley.
	slopes []float64
}

// widen spreads the spine's masses over their strips, to first order in the width w. A strip
// with the mass λ per length has 2U + F lower by πλw/2 than a line on the floor has.
func (n *nodal) widen() {
	if len(n.spine.vertices) == 0 {
		return
	}
	var sides [2][]point
	n.fibres = nil
	for side, sign := range [2]float64{-1, 1} {
		for k, s := range n.spine.sections {
			mass, offset := n.mass[n.spine.vertices[k]], n.halfWidth(k)/math.Sqrt(3)
			sides[side] = append(sides[side], s.at+times(sign*offset, s.across))
			n.fibres = append(n.fibres, fibre{sides[side][k], mass / 2, offset, s.curvature, make([]float64, len(n.terms))})
			n.robin -= math.Pi / 2 * mass * mass / n.spine.lengths[k] * n.halfWidth(k)
		}
	}
	n.averageStrips(sides[0], sides[1])
	x := batchOf(2, slices.Concat(sides[0], sides[1]))
	gradient := pde.NewPoints(2, x.Len())
	for i, t := range n.terms {
		if t.Statistic.Value == nil {
			continue
		}
		t.Statistic.Gradient(gradient, x, 0)
		for k, f := range n.fibres {
			if slope := dot(pointAt(gradient, k), n.spine.sections[k%len(sides[0])].across); scalar.Finite(slope) {
				f.slopes[i] = slope
			}
		}
	}
	n.fibres = slices.DeleteFunc(n.fibres, func(f fibre) bool { return f.offset == 0 })
}

// compliance returns how much statistic i grows with multiplier j as the strips slide and widen.
func (s *sites) compliance(i, j int) (sum float64) {
	for _, f := range s.fibres {
		sum += f.mass * f.slopes[i] * f.slopes[j] / f.curvature
	}
	return sum
}

// varianceAcross returns about the variance of term i's statistic within the strips.
func (s *sites) varianceAcross(i int) (sum float64) {
	for _, f := range s.fibres {
		sum += f.mass * f.slopes[i] * f.slopes[i] * f.offset * f.offset
	}
	return sum
}

// farthestSlide is the most by which a vertex may move at once, over the size of its cells.
const farthestSlide = 0.2

// strayed reports whether a site with mass has slid too far for its cells to follow, and farther than
// from a chord that is traced anew.
func (n *nodal) strayed() bool {
	for k, s := range n.spine.sections {
		v := n.spine.vertices[k]
		slide := norm(n.at[v] - n.chart.vertex(v))
		if n.mass[v] > 0 && slide > farthestSlide*n.width[v] && s.curvature*slide*slide/2 > 2*chordRise {
			return true
		}
	}
	return false
}

// slid returns the mesh with its vertices at the sites, as far as its cells allow.
func (n *nodal) slid() chart {
	if len(n.spine.vertices) == 0 {
		return n.chart
	}
	at := n.chart.vertices()
	for _, v := range n.spine.vertices {
		if norm(n.at[v]-at[v]) <= farthestSlide*n.width[v] {
			at[v] = n.at[v]
		}
	}
	return n.chart.moved(at)
}

// halfWidth returns that of the strip which holds the mass of the spine's vertex k.
func (n *nodal) halfWidth(k int) float64 {
	v := n.spine.vertices[k]
	if n.spine.sections[k].curvature == 0 {
		return 0
	}
	return min(n.width[v]/2, 2*math.Pi*n.mass[v]/(n.spine.sections[k].curvature*n.spine.lengths[k]))
}

// trueHalfWidths returns those of the strips without taking the valley for a parabola. A strip with the
// mass λ per length ends where F's slopes on its two sides differ by 4πλ.
func (n *nodal) trueHalfWidths() []float64 {
	// Each step scales a width by this power of the slopes' shortfall, which converges up to F = y⁸.
	const steps, power = 16, 0.25
	halves, gradient := make([]float64, len(n.spine.vertices)), n.localField(n.alpha).function().Gradient
	for k := range halves {
		halves[k] = n.halfWidth(k)
	}
	for step := 0; step < steps && len(halves) > 0; step++ {
		var at []point
		for k, s := range n.spine.sections {
			at = append(at, s.at+times(halves[k], s.across), s.at-times(halves[k], s.across))
		}
		slopes := batchOf(2, at)
		gradient(slopes, batchOf(2, n.walledIn(at)), 0)
		for k, v := range n.spine.vertices {
			if flux := dot(pointAt(slopes, 2*k)-pointAt(slopes, 2*k+1), n.spine.sections[k].across); flux > 0 && scalar.Finite(flux) {
				halves[k] = min(n.width[v]/2, halves[k]*math.Pow(4*math.Pi*n.mass[v]/n.spine.lengths[k]/flux, power))
			}
		}
	}
	return halves
}

// spineWells returns a well at each site of the spine that has mass, from which to trace its valley again.
func (n *nodal) spineWells() (wells []well) {
	for _, v := range n.spine.vertices {
		if n.mass[v] > 0 {
			wells = append(wells, well{at: n.at[v], width: n.width[v]})
		}
	}
	return wells
}

// markTips marks the cells on the edges of the floors along which the mass per length changes
// abruptly, as it does at a ribbon's tip, unless they hold very little.
func (n *nodal) markTips(marked []bool) {
	const abrupt, heaviestTip = 1.5, heaviestVertex / 16
	perLength := map[int32]float64{}
	for k, v := range n.spine.vertices {
		perLength[v] = n.mass[v] / n.spine.lengths[k]
	}
	for _, arc := range n.chart.Arcs {
		least, most := min(perLength[arc.A], perLength[arc.B]), max(perLength[arc.A], perLength[arc.B])
		if n.spine.marks[arc.A] && n.spine.marks[arc.B] && most > abrupt*least && most*norm(n.at[arc.A]-n.at[arc.B]) > heaviestTip {
			cells := n.chart.Edges().Cells[2*n.chart.Edges().Find(arc.A, arc.B):]
			marked[cells[0]], marked[cells[1]] = true, true
		}
	}
}

// placeRibbons sets the depths at the spine's vertices whose strips are narrower than their cells, and beside them.
func (n *nodal) placeRibbons(c chart, depth []float64) {
	floors, thin := c.floors(), make([]bool, len(depth))
	for k, half := range n.trueHalfWidths() {
		if v := n.spine.vertices[k]; half > 0 && half < n.width[v]/2 {
			depth[v], thin[v] = -half, true
		}
	}
	for corner, v := range c.Cells {
		for _, other := range ends(corner) {
			if w := c.Cells[other]; thin[v] && n.mass[w] == 0 && !n.spine.marks[w] {
				nearest := floors.chords[floors.nearest(c.vertex(w), math.Inf(1))]
				depth[w] = max(nearest.distance(c.vertex(w))+depth[v], -depth[v])
			}
		}
	}
}
