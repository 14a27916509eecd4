package mesh

// quadratic is the map of a cell whose sides are parabolas or straight:
// Σ λₖ·corners[k] + λₐλᵦ·bulges[k], where a and b are the ends of side k.
type quadratic struct{ corners, bulges [3]vec }

// quadratic returns the map of cell c, unless a side is another kind of curve.
func (m *Mesh) quadratic(c int) (q quadratic, ok bool) {
	q.corners[0], q.corners[1], q.corners[2] = m.triangle(c)
	for k := range int32(3) {
		arc := m.arcOn(3*int32(c) + k)
		if arc == nil {
			continue
		}
		parabola, ok := arc.Curve.(Parabola)
		if !ok {
			return q, false
		}
		share := arc.To - arc.From
		q.bulges[k] = parabola.bulge().scale(share * share)
	}
	return q, true
}

// at is [Mesh.Map].
func (q *quadratic) at(r, s float64) (x, y float64, jacobian [4]float64) {
	rest := 1 - r - s
	dr, ds := q.corners[1].sub(q.corners[0]).add(q.bulges[2].scale(rest)), q.corners[2].sub(q.corners[0]).add(q.bulges[1].scale(rest))
	p := q.corners[0].add(dr.scale(r).add(ds.scale(s)).add(q.bulges[0].scale(r * s)))
	shared := q.bulges[2].scale(r).add(q.bulges[1].scale(s))
	dr, ds = dr.add(q.bulges[0].scale(s)).sub(shared), ds.add(q.bulges[0].scale(r)).sub(shared)
	return p.x, p.y, [4]float64{dr.x, ds.x, dr.y, ds.y}
}

// excludes reports whether p is clear of the cell, which lies within the convex hull
// of its corners and of the points where the tangents at each side's ends meet.
func (q *quadratic) excludes(p vec) bool {
	var hull [6]vec
	for k := range int32(3) {
		hull[k] = q.corners[k].sub(p)
		hull[3+k] = q.corners[next(k)].mid(q.corners[prev(k)]).sub(p).add(q.bulges[k].scale(0.5))
	}
	for k := range int32(3) {
		chord := hull[next(k)].sub(hull[k])
		low, high := chord.cross(hull[0]), chord.cross(hull[0])
		for _, point := range hull[1:] {
			low, high = min(low, chord.cross(point)), max(high, chord.cross(point))
		}
		if slack := 0.01 * (high - low); low > slack || high < -slack {
			return true
		}
	}
	return false
}

// alone reports whether no point of the cell shares its image with a. The images of a
// and b differ by the Jacobian at their middle times a − b, so it is enough that the
// determinant, a quadratic, has positive Bernstein coefficients on all such middles.
func (q *quadratic) alone(a vec) bool {
	det := func(b vec) float64 {
		middle := a.mid(b)
		_, _, j := q.at(middle.x, middle.y)
		return j[0]*j[3] - j[1]*j[2]
	}
	dets := [3]float64{det(corners[0]), det(corners[1]), det(corners[2])}
	for k := range int32(3) {
		if !(dets[k] > 0 && 4*det(corners[k].mid(corners[next(k)])) > dets[k]+dets[next(k)]) {
			return false
		}
	}
	return true
}
