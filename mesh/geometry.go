package mesh

import "math"

// Dimension returns Dim.
func (m *Mesh) Dimension() int { return m.Dim }

// Bounds returns the smallest box around the mesh and its arcs.
func (m *Mesh) Bounds() Box {
	box := emptyBox()
	for v := range int32(m.NumVertices()) {
		box.include(m.position(v))
	}
	for i := range m.Arcs {
		box.includeArc(&m.Arcs[i])
	}
	return box
}

// position returns where a vertex lies; an interval mesh lies on the x axis.
func (m *Mesh) position(v int32) vec {
	if m.Dim == 1 {
		return vec{m.Points[v], 0}
	}
	return m.xy(v)
}

// Measure returns the length of an interval, or the area of a triangle with its
// sides taken straight.
func (m *Mesh) Measure(c int) float64 {
	if m.Dim == 1 {
		return m.Points[m.Cells[2*c+1]] - m.Points[m.Cells[2*c]]
	}
	p, q, r := m.triangle(c)
	return q.sub(p).cross(r.sub(p)) / 2
}

// Diameter returns the length of the longest edge of cell c.
func (m *Mesh) Diameter(c int) float64 {
	if m.Dim == 1 {
		return m.Measure(c)
	}
	p, q, r := m.triangle(c)
	return math.Sqrt(max(q.sub(p).norm2(), r.sub(q).norm2(), p.sub(r).norm2()))
}

// Centroid returns the mean of the vertices of cell c.
func (m *Mesh) Centroid(c int) [2]float64 {
	p := m.centroid(c)
	return [2]float64{p.x, p.y}
}

func (m *Mesh) centroid(c int) vec {
	if m.Dim == 1 {
		return m.position(m.Cells[2*c]).mid(m.position(m.Cells[2*c+1]))
	}
	p, q, r := m.triangle(c)
	return vec{(p.x + q.x + r.x) / 3, (p.y + q.y + r.y) / 3}
}

// Corner is a vertex at which the boundary turns.
type Corner struct {
	Vertex int32
	// Angle is the interior angle in radians: above π at a re-entrant corner, and
	// 2π at the tip of a slit.
	Angle float64
}

// Corners returns the boundary vertices whose interior angle differs from π by
// more than 10⁻⁶, measured between tangents where the boundary is curved. An
// interval mesh has none.
func (m *Mesh) Corners() []Corner {
	var corners []Corner
	edges, seams := m.Edges(), m.seams()
	for _, h := range edges.boundary() {
		if _, isSeam := seams[h]; isSeam {
			continue
		}
		vertex, angle := m.Cells[next(h)], 0.0
		for more := true; more; {
			var last int32
			for last = range edges.fan(h) {
				angle += m.leaving(prev(last), m.Cells[last]).angleTo(m.leaving(next(last), m.Cells[last]))
			}
			h, more = seams[next(last)]
		}
		if math.Abs(angle-math.Pi) > 1e-6 {
			corners = append(corners, Corner{vertex, angle})
		}
	}
	return corners
}

// leaving returns the direction in which side h leaves its end v.
func (m *Mesh) leaving(h, v int32) vec {
	arc := m.arcOn(h)
	switch {
	case arc == nil:
		from, to := m.ends(h)
		return m.xy(from + to - v).sub(m.xy(v))
	case arc.A == v:
		_, tangent := arc.at(-1)
		return tangent
	default:
		_, tangent := arc.at(1)
		return tangent.scale(-1)
	}
}
