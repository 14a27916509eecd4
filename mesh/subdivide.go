package mesh

import "math"

// appendParts appends the piece in n equal parts.
func (d *drawing) appendParts(parts []piece, p piece, n float64) []piece {
	for ; n > 1; n-- {
		var first Arc
		first, p.Arc = p.cut(1/n, int32(len(d.points)))
		if p.Curve == nil {
			d.addPoint(d.points[first.A].add(d.points[p.B].sub(d.points[first.A]).scale(1 / n)))
		} else {
			d.addPoint(pointOn(p.Curve, p.From))
		}
		parts = append(parts, piece{first, p.stroke})
	}
	return append(parts, p)
}

// maxArcAngle is the longest arc on one side of a cell. Such an arc leaves its
// chord at half this angle, which is well below the smallest angle of a cell.
const maxArcAngle = math.Pi / 8

// appendArc appends a piece of a circle, cut until it keeps clear of other strokes.
func (d *drawing) appendArc(parts []piece, p piece) []piece {
	angle := p.To - p.From
	n := pieces(angle, maxArcAngle)
	if n == 1 {
		crowded, touching := d.crowds(p)
		if !crowded {
			return append(parts, p)
		}
		if touching && angle <= cuspAngle || angle < 1e-6 {
			p.Curve = nil
			return append(parts, p)
		}
		n = 2
	}
	for _, part := range d.appendParts(nil, p, n) {
		parts = d.appendArc(parts, part)
	}
	return parts
}

// crowds reports whether another stroke comes within four sagittas of the arc,
// and whether such a stroke passes through just one of its ends.
func (d *drawing) crowds(p piece) (crowded, touching bool) {
	a, b := d.points[p.A], d.points[p.B]
	reach := b.sub(a).norm() * (p.To - p.From) / 2
	box := a.box()
	box.include(b)
	for _, i := range d.tree.near(nil, 1, box, 2*reach) {
		if other := &d.strokes[i]; other != p.stroke {
			if gap, touches := d.gap(p, other); gap < reach {
				crowded, touching = true, touching || touches == 1
			}
		}
	}
	return crowded, touching
}

// gap returns how near another stroke comes to the arc, and how many of the arc's
// ends it touches. The quarter of the arc next to such an end does not count.
func (d *drawing) gap(p piece, other *stroke) (gap float64, touches int) {
	gap = math.Inf(1)
	for i, xi := range [5]float64{-1, 1, -0.5, 0.5, p.parallelTo(other)} {
		q, _ := p.at(xi)
		switch _, distance := other.nearest(q); {
		case i < 2 && distance <= 2*d.slack:
			touches++
		case math.Abs(xi) <= 1:
			gap = min(gap, distance)
		}
	}
	a, b := d.points[p.A], d.points[p.B]
	for _, end := range other.ends() {
		if _, off := nearestOnSegment(a, b, end); min(end.sub(a).norm(), end.sub(b).norm()) > d.slack {
			gap = min(gap, off)
		}
	}
	return gap, touches
}

// parallelTo returns the ξ nearest to 0 at which the piece's circle runs parallel to
// another stroke, and so comes closest to it.
func (p piece) parallelTo(other *stroke) float64 {
	var normal vec
	if circle, ok := other.curve.(Circle); ok {
		normal = vecOf(circle.Center).sub(vecOf(p.Curve.(Circle).Center))
	} else {
		ends := other.ends()
		normal = vec{ends[0].y - ends[1].y, ends[1].x - ends[0].x}
	}
	return math.Remainder(math.Atan2(normal.y, normal.x)-(p.From+p.To)/2, math.Pi) / ((p.To - p.From) / 2)
}
