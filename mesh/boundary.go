package mesh

import "slices"

// Side is an edge of a triangle, or an end of an interval, that no other cell shares.
type Side struct {
	// Cell has it as its side Local: the edge opposite that vertex or, on the line, that vertex.
	Cell, Local int
	// From and To are its ends, with the cell on the left.
	From, To int32
	// Label is that of its arc, or zero.
	Label int32
	// Seam says that a period joins it to another, so that it is no boundary.
	Seam bool
}

// Sides returns those of the boundary, and those of the seams.
func (m *Mesh) Sides() (sides []Side) {
	labels := map[[2]int32]int32{}
	for _, arc := range m.Arcs {
		labels[pair(arc.A, arc.B)] = arc.Label
	}
	for _, h := range m.outerSides() {
		from, to, _ := m.sideEnds(h)
		_, seam := m.seams()[h]
		sides = append(sides, Side{int(h) / (m.Dim + 1), int(h) % (m.Dim + 1), from, to, labels[pair(from, to)], seam})
	}
	return sides
}

// Reference returns the point of the reference cell that lies at a share of the way along a side.
func (s Side) Reference(share float64) (r, t float64) {
	if s.From == s.To {
		return float64(s.Local), 0
	}
	from, to := corners[(s.Local+1)%3], corners[(s.Local+2)%3]
	return from.x + share*(to.x-from.x), from.y + share*(to.y-from.y)
}

// Along returns the point at a share of the way along a side, and the outward normal there. The
// normal's length is the side's for each unit of that share, and 1 on the line.
func (m *Mesh) Along(s Side, share float64) (point, normal [2]float64) {
	if m.Dim == 1 {
		return [2]float64{m.Points[s.From]}, [2]float64{float64(2*s.Local - 1)}
	}
	from, tangent := m.xy(s.From), m.xy(s.To).sub(m.xy(s.From))
	p := from.add(tangent.scale(share))
	if arc := m.arcOn(int32(3*s.Cell + s.Local)); arc != nil {
		sign := 1.0
		if arc.A != s.From {
			sign = -1
		}
		p, tangent = arc.at(sign * (2*share - 1))
		tangent = tangent.scale(2 * sign)
	} else if m.Embedding != nil {
		var jacobian [4]float64
		r, t := s.Reference(share)
		p.x, p.y, jacobian = m.Map(s.Cell, r, t)
		tangent = corners[(s.Local+2)%3].sub(corners[(s.Local+1)%3]).times(jacobian)
	}
	return [2]float64{p.x, p.y}, [2]float64{tangent.y, -tangent.x}
}

// Labelled returns the mesh with the given label on each side of its boundary. Refinement and
// adaptation keep the labels, and the places where they change. Straight arcs inside are dropped.
func (m *Mesh) Labelled(label func(Side) int32) *Mesh {
	out, places := m.like(m.Points, m.Cells), map[[2]int32]int{}
	out.Arcs = slices.DeleteFunc(slices.Clone(m.Arcs), func(arc Arc) bool { return arc.straight() })
	for i, arc := range out.Arcs {
		places[pair(arc.A, arc.B)] = i
	}
	for _, s := range m.Sides() {
		if s.Seam {
			continue
		}
		from, to := m.position(s.From), m.position(s.To)
		if i, curved := places[pair(s.From, s.To)]; curved {
			out.Arcs[i].Label = label(s)
		} else if own := label(s); own != 0 {
			out.Arcs = append(out.Arcs, Arc{A: s.From, B: s.To, Curve: Segment{from.array(), to.array()}, To: 1, Label: own})
		}
	}
	return out
}
