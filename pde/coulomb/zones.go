package coulomb

import (
	"errors"
	"slices"

	"github.com/fempde/fempde/internal/region"
	"github.com/fempde/fempde/mesh"
	"github.com/fempde/fempde/pde"
)

// zone says, a bit for each, in which of the constraints' regions a place lies, and on
// which side of each seam.
type zone uint64

const (
	// beyondWall is the bit of places outside the domain.
	beyondWall zone = 1 << maxRegions
	maxRegions      = 63
)

func (g *gas) addRegion(t term) error {
	key := constraintKey(t.index) + ".inside"
	ground, err := region.NewGround(pde.Within(t.Inside))
	if refusal, ok := errors.AsType[*pde.InputError](err); ok {
		return pde.Refuse(key, "%s", refusal.Cause)
	} else if err != nil {
		return err
	}
	if len(g.regions) == maxRegions {
		return pde.Refuse(key, "the constraints are past the limit of %d regions", maxRegions)
	}
	t.bit = 1 << len(g.regions)
	g.regions, g.shapes = append(g.regions, ground), append(g.shapes, t.Inside)
	asked := t.Relation
	for _, side := range []Relation{AtMost, AtLeast} {
		strictest := max(0, float64(side))
		switch t.Relation = side; {
		case asked == -side:
		case t.Bound == strictest:
			g.barriers = append(g.barriers, t)
		case t.Bound > 0 && t.Bound < 1:
			g.terms = append(g.terms, t)
		}
	}
	return nil
}

// raiseFences makes a barrier of each indicator whose mean must be 0 or 1, since a multiplier
// that is too small by a hair lets mass through. The term stays, with a bound that
// nothing can break, so that what is stored does not depend on this.
func (g *gas) raiseFences() {
	for i := range g.terms {
		t, place := &g.terms[i], len(g.regions)+len(g.seams)+len(g.fences)
		side, extreme := map[float64]Relation{0: AtMost, 1: AtLeast}[t.Bound]
		if !t.Statistic.Value.IsIndicator() || !extreme || t.Relation == -side || len(g.seams) == 0 || place >= maxRegions {
			continue
		}
		barrier := *t
		barrier.Relation, barrier.bit = side, 1<<place
		g.barriers, g.fences = append(g.barriers, barrier), append(g.fences, border{Function: t.Statistic, bit: barrier.bit})
		t.Relation, t.Bound = AtMost, 2
	}
}

func noRoom() error {
	return pde.Refuse("coulomb.constraint", "infeasible: the regions that must be empty or full leave the gas no room")
}

// zonesAt returns the zones of points that are on no rim, without the bits of the seams.
func (g *gas) zonesAt(zs ...point) []zone {
	zones := make([]zone, len(zs))
	for _, fence := range g.fences {
		for i, value := range g.values(fence.Value, zs) {
			if value > 0 {
				zones[i] |= fence.bit
			}
		}
	}
	for i, z := range zs {
		for bit, r := range g.regions {
			if r.Contains(real(z), imag(z)) {
				zones[i] |= 1 << bit
			}
		}
		if !g.contains(z) {
			zones[i] = beyondWall
		}
	}
	return zones
}

// bars reports whether a barrier keeps mass out of a zone.
func (t *term) bars(z zone) bool { return t.indicator(z) != t.Bound }

// barred reports whether a zone can hold no mass.
func (g *gas) barred(z zone) bool {
	for i := range g.barriers {
		if g.barriers[i].bars(z) {
			return true
		}
	}
	return z&beyondWall != 0
}

func (g *gas) open(z zone) bool { return !g.barred(z) }

// rimZone returns the regions in which charge on the rim between two zones counts, for
// the terms that are marked.
func (g *gas) rimZone(a, b zone, active []bool) zone {
	if g.barred(a) {
		a = b
	} else if g.barred(b) {
		b = a
	}
	rim := a & b
	for i, t := range g.terms {
		if active[i] && t.Relation == AtLeast {
			rim |= (a | b) & t.bit
		}
	}
	return rim &^ g.seamBits()
}

// regionVertices is the least number of a first mesh's vertices that share the mass of a region. With
// fewer most lie on its rim, where they count on whichever side meets the bound, which then seems slack.
const regionVertices = 16

// heaviestIn returns a function that gives the mass that a vertex of the first mesh may carry in a zone.
func (n *nodal) heaviestIn() func(zone) float64 {
	touched, inner := make([]zone, len(n.at)), slices.Repeat([]zone{^zone(0)}, len(n.at))
	for corner, v := range n.chart.Cells {
		touched[v], inner[v] = touched[v]|n.chart.zones[corner/3], inner[v]&n.chart.zones[corner/3]
	}
	limits := slices.Repeat([]float64{heaviestVertex}, len(n.terms))
	for i, t := range n.terms {
		least, most := 0.0, 0.0
		for v := 0; v < len(n.at) && t.bit != 0; v++ {
			least, most = least+n.mass[v]*t.indicator(inner[v]), most+n.mass[v]*t.indicator(touched[v])
		}
		if t.bit != 0 && (n.alpha[i] != 0 || least <= t.Bound && t.Bound <= most) {
			limits[i] = max(most, t.Bound) / regionVertices
		}
	}
	return func(z zone) float64 {
		limit := heaviestVertex
		for i := range n.terms {
			if z&n.terms[i].bit != 0 {
				limit = min(limit, limits[i])
			}
		}
		return limit
	}
}

// walledIn returns the points of the domain's box that are nearest to some others. Beyond that a table may have no value.
func (g *gas) walledIn(zs []point) []point {
	own, inside := g.space.Box, make([]point, len(zs))
	for i, z := range zs {
		if inside[i] = complex(min(max(real(z), own.Min[0]), own.Max[0]), imag(z)); g.dim == 2 {
			inside[i] = complex(real(inside[i]), min(max(imag(z), own.Min[1]), own.Max[1]))
		}
	}
	return inside
}

// clipped returns the part of a box that lies within the domain's.
func (g *gas) clipped(b box) box {
	own := g.space.Box
	b.lo = complex(max(real(b.lo), own.Min[0]), max(imag(b.lo), own.Min[1]))
	b.hi = complex(min(real(b.hi), own.Max[0]), min(imag(b.hi), own.Max[1]))
	return b
}

// enclose widens a box to hold the outlines.
func (g *gas) enclose(b *box) {
	for _, shape := range g.outlines() {
		b.include(boxOf(shape).lo, 0)
		b.include(boxOf(shape).hi, 0)
	}
}

// outlines returns the bounded shapes along which a mesh must run.
func (g *gas) outlines() []mesh.Shape {
	if !g.Domain.Bounded() {
		return g.shapes
	}
	return append([]mesh.Shape{g.Domain.Shape}, g.shapes...)
}
