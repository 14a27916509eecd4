package mesh

import "math"

// Circle is a Curve whose parameter is the angle from the x axis.
type Circle struct {
	Center [2]float64
	Radius float64
}

// At returns the point at angle s and the derivative there.
func (c Circle) At(s float64) (x, y, dx, dy float64) {
	sin, cos := math.Sincos(s)
	return c.Center[0] + c.Radius*cos, c.Center[1] + c.Radius*sin, -c.Radius * sin, c.Radius * cos
}

// Segment is a straight Curve from A at parameter 0 to B at parameter 1. An Arc
// on a Segment marks an edge that must not be flipped; it curves no cell.
type Segment struct{ A, B [2]float64 }

// At returns the point at parameter s and the derivative there.
func (l Segment) At(s float64) (x, y, dx, dy float64) {
	dx, dy = l.B[0]-l.A[0], l.B[1]-l.A[1]
	return l.A[0] + s*dx, l.A[1] + s*dy, dx, dy
}

// Parabola is the Curve through A, Middle and B at parameters 0, ½ and 1: the
// side of a second-order triangle.
type Parabola struct{ A, Middle, B [2]float64 }

// At returns the point at parameter s and the derivative there.
func (p Parabola) At(s float64) (x, y, dx, dy float64) {
	x, y, dx, dy = Segment{p.A, p.B}.At(s)
	bulge := p.bulge()
	return x + s*(1-s)*bulge.x, y + s*(1-s)*bulge.y, dx + (1-2*s)*bulge.x, dy + (1-2*s)*bulge.y
}

// bulge returns four times the step from the middle of the chord to that of the curve.
func (p Parabola) bulge() vec {
	return vecOf(p.Middle).sub(vecOf(p.A)).sub(vecOf(p.B).sub(vecOf(p.A)).scale(0.5)).scale(4)
}

func pointOn(c Curve, s float64) vec {
	x, y, _, _ := c.At(s)
	return vec{x, y}
}

// straight reports whether the arc is its own chord. While a mesh is being
// built, a straight wall has no curve at all.
func (a *Arc) straight() bool {
	_, isSegment := a.Curve.(Segment)
	return isSegment || a.Curve == nil
}

func (a *Arc) parabolic() bool {
	_, isParabola := a.Curve.(Parabola)
	return isParabola
}

// at returns the point at ξ ∈ [−1, 1] along the arc and the derivative in ξ.
func (a *Arc) at(xi float64) (p, tangent vec) {
	half := (a.To - a.From) / 2
	x, y, dx, dy := a.Curve.At(a.From + half*(xi+1))
	return vec{x, y}, vec{half * dx, half * dy}
}

// cut parts the arc at the given fraction of its parameter, where vertex v lies.
func (a *Arc) cut(fraction float64, v int32) (first, second Arc) {
	s := a.From + fraction*(a.To-a.From)
	return Arc{a.A, v, a.Curve, a.From, s, a.Label}, Arc{v, a.B, a.Curve, s, a.To, a.Label}
}

// arcs returns the index in Arcs of each edge, or −1 for a straight one.
func (m *Mesh) arcs() []int32 {
	m.arcsOnce.Do(func() {
		edges := m.Edges()
		m.arcOfEdge = unset(edges.Len())
		for i, arc := range m.Arcs {
			if !arc.straight() {
				m.arcOfEdge[edges.Find(arc.A, arc.B)] = int32(i)
			}
		}
	})
	return m.arcOfEdge
}

// arcOn returns the curved arc on side h, or nil.
func (m *Mesh) arcOn(h int32) *Arc {
	if len(m.Arcs) == 0 {
		return nil
	}
	if i := m.arcs()[m.Edges().OfCell[h]]; i >= 0 {
		return &m.Arcs[i]
	}
	return nil
}

// Curved reports whether the map of cell c is not affine: a side follows an arc that is not
// straight, or the cell lies in a curved patch.
func (m *Mesh) Curved(c int) bool { return (len(m.Arcs) > 0 || m.Embedding != nil) && m.curved(c) }

func (m *Mesh) curved(c int) bool {
	if m.Embedding != nil {
		return m.Embedding.curved(c)
	} else if m.Dim == 1 {
		return false
	}
	arcs, sides := m.arcs(), m.Edges().OfCell[3*c:3*c+3]
	return arcs[sides[0]] >= 0 || arcs[sides[1]] >= 0 || arcs[sides[2]] >= 0
}

// Map takes the point (r, s) of the reference triangle (0,0), (1,0), (0,1) into
// cell c, and returns the Jacobian {x_r, x_s, y_r, y_s}. An interval takes r in
// [0, 1]; its y is 0 and its Jacobian {x_r, 0, 0, 1}.
//
// A side from vertex a to b that follows an arc adds λa λb φ(λb − λa) to the
// affine map, with φ such that the side lies exactly on the arc. The k-th
// derivatives of this term are O(hᵏ), so elements of any degree keep their order.
func (m *Mesh) Map(c int, r, s float64) (x, y float64, jacobian [4]float64) {
	if m.Dim == 1 {
		left, right := m.Points[m.Cells[2*c]], m.Points[m.Cells[2*c+1]]
		return left + r*(right-left), 0, [4]float64{right - left, 0, 0, 1}
	}
	p0, p1, p2 := m.triangle(c)
	dr, ds := p1.sub(p0), p2.sub(p0)
	offset := dr.scale(r).add(ds.scale(s))
	if m.Curved(c) {
		if m.Embedding != nil {
			return m.Embedding.at(c, r, s)
		}
		if q, ok := m.quadratic(c); ok {
			return q.at(r, s)
		}
		lambda := [3]float64{1 - r - s, r, s}
		var partial [3]vec // of the added terms, in each λ
		for k := range int32(3) {
			arc := m.arcOn(3*int32(c) + k)
			if arc == nil {
				continue
			}
			a, b := next(k), prev(k)
			if m.Cell(c)[a] != arc.A {
				a, b = b, a
			}
			phi, slope := m.bulge(arc, lambda[b]-lambda[a])
			product := lambda[a] * lambda[b]
			offset = offset.add(phi.scale(product))
			partial[a] = partial[a].add(phi.scale(lambda[b])).sub(slope.scale(product))
			partial[b] = partial[b].add(phi.scale(lambda[a])).add(slope.scale(product))
		}
		dr, ds = dr.add(partial[1].sub(partial[0])), ds.add(partial[2].sub(partial[0]))
	}
	return p0.x + offset.x, p0.y + offset.y, [4]float64{dr.x, ds.x, dr.y, ds.y}
}

// bulge returns φ(ξ) = 4 d(ξ)/(1 − ξ²) and its derivative, where d is the arc
// less its chord.
func (m *Mesh) bulge(arc *Arc, xi float64) (phi, slope vec) {
	start := m.xy(arc.A)
	chord := m.xy(arc.B).sub(start).scale(0.5)
	p, tangent := arc.at(xi)
	weight := 1 - xi*xi
	if end := math.Copysign(1, xi); math.Abs(xi-end) < 0.01 {
		// Near an end d cancels. There d/(ξ − end) is the mean of d′, by Gauss's rule.
		middle, reach := (xi+end)/2, (xi-end)/(2*math.Sqrt(3))
		_, t0 := arc.at(middle - reach)
		_, t1 := arc.at(middle + reach)
		phi = t0.mid(t1).sub(chord).scale(-4 / (xi + end))
	} else {
		phi = p.sub(start).sub(chord.scale(xi + 1)).scale(4 / weight)
	}
	if math.Abs(weight) < 1e-14 {
		return phi, vec{} // the slope's factor λa λb vanishes here
	}
	return phi, tangent.sub(chord).scale(4).add(phi.scale(2 * xi)).scale(1 / weight)
}

// includeArc grows the box to hold the arc, whose coordinates must each turn at
// most once in each half.
func (b *Box) includeArc(arc *Arc) {
	for _, half := range [2][2]float64{{-1, 0}, {0, 1}} {
		for _, axis := range [2]vec{{1, 0}, {0, 1}} {
			lo, hi := half[0], half[1]
			p, first := arc.at(lo)
			_, last := arc.at(hi)
			for first.dot(axis)*last.dot(axis) < 0 && hi-lo > 1e-8 {
				var tangent vec
				if p, tangent = arc.at((lo + hi) / 2); tangent.dot(axis)*first.dot(axis) > 0 {
					lo = (lo + hi) / 2
				} else {
					hi = (lo + hi) / 2
				}
			}
			b.include(p)
		}
	}
}
