package mesh

import (
	"fmt"
	"math"
)

// stroke is one straight side or one whole circle of a drawing.
type stroke struct {
	curve Curve // a Segment or a Circle
	// winding is 1 if the region lies to the left, −1 if it lies to the right, and
	// 0 for a curve inside it.
	winding int
	// ring is 0 for the outer boundary and k for hole k; side counts from 1 along it.
	ring, side int
	// cuts lists where the stroke ends or meets another.
	cuts []cut
}

// cut is a vertex on a stroke, with its parameter there.
type cut struct {
	s      float64
	vertex int32
}

func (s *stroke) String() string {
	segment, straight := s.curve.(Segment)
	switch {
	case !straight:
		circle := s.curve.(Circle)
		return fmt.Sprintf("the circle of radius %g about %v", circle.Radius, vecOf(circle.Center))
	case s.winding == 0:
		return fmt.Sprintf("the line from %v to %v", vecOf(segment.A), vecOf(segment.B))
	}
	return fmt.Sprintf("side %d of %s, from %v to %v,", s.side, ringName(s.ring), vecOf(segment.A), vecOf(segment.B))
}

func ringName(ring int) string {
	if ring == 0 {
		return "the polygon"
	}
	return fmt.Sprintf("hole %d", ring)
}

func ringField(ring int) string {
	if ring == 0 {
		return "vertices"
	}
	return "holes"
}

func (s *stroke) bounds() Box {
	if circle, ok := s.curve.(Circle); ok {
		return Disc(circle).Bounds()
	}
	box := emptyBox()
	for _, end := range s.ends() {
		box.include(end)
	}
	return box
}

// ends returns the ends of a segment; a circle has none.
func (s *stroke) ends() []vec {
	if segment, ok := s.curve.(Segment); ok {
		return []vec{vecOf(segment.A), vecOf(segment.B)}
	}
	return nil
}

// nearest returns the parameter of the stroke's point nearest to p, and how far that is.
func (s *stroke) nearest(p vec) (at, distance float64) {
	if circle, ok := s.curve.(Circle); ok {
		radial := p.sub(vecOf(circle.Center))
		return math.Atan2(radial.y, radial.x), math.Abs(radial.norm() - circle.Radius)
	}
	ends := s.ends()
	return nearestOnSegment(ends[0], ends[1], p)
}

func nearestOnSegment(a, b, p vec) (at, distance float64) {
	along, offset := b.sub(a), p.sub(a)
	at = min(1, max(0, offset.dot(along)/along.norm2()))
	return at, offset.sub(along.scale(at)).norm()
}

// crossSegments returns the point, if any, at which each segment passes from one
// side of the other to the other.
func crossSegments(first, second Segment) []vec {
	a, b, c, d := vecOf(first.A), vecOf(first.B), vecOf(second.A), vecOf(second.B)
	if !opposed(orient(a, b, c), orient(a, b, d)) || !opposed(orient(c, d, a), orient(c, d, b)) {
		return nil
	}
	r, _ := coordinates(c.sub(a), b.sub(a), c.sub(d))
	return []vec{pointOn(first, r)}
}

// crossLineAndCircle returns where the whole line through the segment meets the
// circle: in one point if it is within slack of a tangent.
func crossLineAndCircle(segment Segment, circle Circle, slack float64) []vec {
	a, center := vecOf(segment.A), vecOf(circle.Center)
	along := vecOf(segment.B).sub(a)
	along = along.scale(1 / along.norm())
	foot := a.add(along.scale(center.sub(a).dot(along)))
	distance := foot.sub(center).norm()
	if distance >= circle.Radius-slack {
		return []vec{foot}
	}
	reach := along.scale(math.Sqrt((circle.Radius - distance) * (circle.Radius + distance)))
	return []vec{foot.sub(reach), foot.add(reach)}
}

// crossCircles returns where two circles meet: in one point if they are within
// slack of touching.
func crossCircles(a, b Circle, slack float64) []vec {
	axis := vecOf(b.Center).sub(vecOf(a.Center))
	distance := axis.norm()
	gap := max(distance-(a.Radius+b.Radius), math.Abs(a.Radius-b.Radius)-distance)
	if gap > slack || distance <= slack {
		return nil
	}
	axis = axis.scale(1 / distance)
	along := (distance + (a.Radius-b.Radius)*(a.Radius+b.Radius)/distance) / 2
	if gap >= -slack {
		return []vec{vecOf(a.Center).add(axis.scale(math.Copysign(a.Radius, along)))}
	}
	foot := vecOf(a.Center).add(axis.scale(along))
	reach := vec{-axis.y, axis.x}.scale(math.Sqrt((a.Radius - along) * (a.Radius + along)))
	return []vec{foot.sub(reach), foot.add(reach)}
}

// boxTree bounds runs of consecutive strokes, which lie near each other. Node i
// has children 2i and 2i+1, and the second half holds the strokes' own boxes.
type boxTree []Box

func newBoxTree(strokes []stroke) boxTree {
	tree := make(boxTree, 2*len(strokes))
	for i := range strokes {
		tree[len(strokes)+i] = strokes[i].bounds()
	}
	for i := len(strokes) - 1; i > 0; i-- {
		tree[i] = tree[2*i]
		tree[i].merge(tree[2*i+1])
	}
	return tree
}

// near appends the strokes below a node whose boxes come within reach of box.
func (t boxTree) near(found []int, node int, box Box, reach float64) []int {
	switch {
	case !t[node].reaches(box, reach):
		return found
	case node >= len(t)/2:
		return append(found, node-len(t)/2)
	}
	return t.near(t.near(found, 2*node, box, reach), 2*node+1, box, reach)
}
