package coulomb

import (
	"cmp"
	"slices"
)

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
			panels = f.appendEdge(panels, panel{segment: edge, role: free, zone: z, cell: c, rim: -1})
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
		p := panel{segment: segment{from, next.at}, role: loose, zone: r.zone, cell: r.corners[0] / 3, rim: i}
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
