package mesh

import (
	"cmp"
	"math"
	"slices"
)

// drawing holds the sides and curves that a mesh must follow, and the vertices
// placed on them so far.
type drawing struct {
	box             Box
	slack           float64 // points closer than this are one
	area, perimeter float64
	strokes         []stroke
	tree            boxTree
	points          []vec
	// nearby holds the ends and crossings, by the square of side 4·slack they lie in.
	nearby map[[2]float64][]int32
}

// piece is the part of a stroke between two neighbouring vertices.
type piece struct {
	Arc
	stroke *stroke
}

func newDrawing(box Box) *drawing {
	return &drawing{box: box, slack: box.slack(), nearby: map[[2]float64][]int32{}}
}

// addPoint adds a vertex that is known to be new.
func (d *drawing) addPoint(p vec) int32 {
	d.points = append(d.points, p)
	return int32(len(d.points) - 1)
}

// vertexAt returns the end or crossing within slack of p, which it adds if need be.
func (d *drawing) vertexAt(p vec) int32 {
	square := func(dx, dy float64) [2]float64 {
		return [2]float64{math.Floor(p.x/(4*d.slack) + dx), math.Floor(p.y/(4*d.slack) + dy)}
	}
	for _, key := range [4][2]float64{square(-0.5, -0.5), square(-0.5, 0.5), square(0.5, -0.5), square(0.5, 0.5)} {
		for _, v := range d.nearby[key] {
			if d.points[v].sub(p).norm() <= d.slack {
				return v
			}
		}
	}
	v, key := d.addPoint(p), square(0, 0)
	d.nearby[key] = append(d.nearby[key], v)
	return v
}

// addPath adds a stroke like the pattern from each point to the next, unless the
// two coincide.
func (d *drawing) addPath(points [][2]float64, pattern stroke) {
	var last int32
	for i, p := range points {
		v := d.vertexAt(vecOf(p))
		if i > 0 && v != last {
			pattern.curve, pattern.side, pattern.cuts = Segment{points[i-1], p}, i, []cut{{0, last}, {1, v}}
			d.strokes = append(d.strokes, pattern)
		}
		last = v
	}
}

// addRing adds the outer boundary of a polygon (ring 0) or one of its holes.
func (d *drawing) addRing(ring int, vertices [][2]float64) error {
	field, name := ringField(ring), ringName(ring)
	if len(vertices) < 3 {
		return invalid(field, "%s has %d vertices; it needs at least 3", name, len(vertices))
	}
	area, origin := 0.0, vecOf(vertices[0])
	for i, vertex := range vertices {
		p, q := vecOf(vertex), vecOf(vertices[(i+1)%len(vertices)])
		if !p.inRange() {
			return invalid(field, "vertex %d of %s is %v; give two numbers below %g in size", i+1, name, p, maxCoordinate)
		}
		area += p.sub(origin).cross(q.sub(origin)) / 2
		d.perimeter += q.sub(p).norm()
	}
	winding := 1
	if (area < 0) == (ring == 0) {
		winding = -1
	}
	d.area += float64(winding) * area
	before := len(d.strokes)
	if d.box.extent() >= 1/maxCoordinate {
		d.addPath(append(slices.Clip(vertices), vertices[0]), stroke{winding: winding, ring: ring})
	}
	if len(d.strokes)-before < 3 {
		return invalid(field, "%s has fewer than 3 distinct vertices, so it encloses no area", name)
	}
	return nil
}

// addCurves adds the curves inside the region.
func (d *drawing) addCurves(circles []Circle, polylines [][][2]float64) error {
	for i, circle := range circles {
		if err := Disc(circle).Validate(); err != nil {
			return invalid("circles", "circle %d: %v", i+1, err)
		}
		same := func(s stroke) bool {
			other, ok := s.curve.(Circle)
			return ok && vecOf(other.Center).sub(vecOf(circle.Center)).norm()+math.Abs(other.Radius-circle.Radius) <= 2*d.slack
		}
		if !slices.ContainsFunc(d.strokes, same) {
			d.strokes = append(d.strokes, stroke{curve: circle})
		}
	}
	for i, line := range polylines {
		if k := slices.IndexFunc(line, func(p [2]float64) bool { return !vecOf(p).inRange() }); k >= 0 {
			return invalid("polylines", "point %d of polyline %d is %v; give two numbers below %g in size", k+1, i+1, vecOf(line[k]), maxCoordinate)
		}
		d.addPath(line, stroke{})
	}
	return nil
}

// arrange cuts the strokes wherever they meet, and returns pieces that meet only
// at their ends, with arcs short enough that their chords can stand for them.
func (d *drawing) arrange() ([]piece, error) {
	d.tree = newBoxTree(d.strokes)
	var near []int
	for j := range d.strokes {
		near = d.tree.near(near[:0], 1, d.strokes[j].bounds(), d.slack)
		slices.Sort(near)
		for _, i := range near[:slices.Index(near, j)] {
			if err := d.meet(&d.strokes[i], &d.strokes[j]); err != nil {
				return nil, err
			}
		}
	}
	var pieces []piece
	taken := map[uint64]*stroke{}
	for i := range d.strokes {
		for _, p := range d.piecesOf(&d.strokes[i]) {
			key := pairKey(min(p.A, p.B), max(p.A, p.B))
			middle, _ := p.at(0)
			switch first := taken[key]; {
			case p.stroke.winding == 0 && !d.box.reaches(middle.box(), d.slack):
				// It crosses no wall, so all of it lies outside.
			case !p.straight():
				pieces = d.appendArc(pieces, p)
			case first == nil:
				taken[key], pieces = p.stroke, append(pieces, p)
			case p.stroke.winding != 0:
				return nil, invalid(ringField(p.stroke.ring), "%v and %v overlap at %v, with no area between them; "+
					"sides that cross or overlap bound no region, so remove one or move them apart", first, p.stroke, middle)
			}
		}
	}
	return pieces, nil
}

// meet cuts two strokes where they touch or cross. Two walls may only touch.
func (d *drawing) meet(a, b *stroke) error {
	touch := false
	for _, end := range append(a.ends(), b.ends()...) {
		touch = d.cutBoth(a, b, end) || touch
	}
	var crossings []vec
	aCircle, aRound := a.curve.(Circle)
	bCircle, bRound := b.curve.(Circle)
	switch {
	case aRound && bRound:
		if crossings = crossCircles(aCircle, bCircle, d.slack); len(crossings) == 1 {
			d.blunt(a, b, crossings[0])
		}
	case aRound:
		crossings = crossLineAndCircle(b.curve.(Segment), aCircle, d.slack)
	case bRound:
		crossings = crossLineAndCircle(a.curve.(Segment), bCircle, d.slack)
	case !touch:
		crossings = crossSegments(a.curve.(Segment), b.curve.(Segment))
	}
	for _, p := range crossings {
		if b.winding != 0 {
			return crossingError(a, b, p)
		}
		d.cutBoth(a, b, p)
	}
	return nil
}

func crossingError(a, b *stroke, at vec) error {
	advice := "list the vertices in order along the boundary"
	if a.ring != b.ring {
		advice = "keep each hole inside the polygon and apart from the others"
	}
	return invalid(ringField(b.ring), "sides that cross: %v and %v meet at (%.6g, %.6g); %s", a, b, at.x, at.y, advice)
}

// cutBoth cuts both strokes at p, if it lies on both.
func (d *drawing) cutBoth(a, b *stroke, p vec) bool {
	onA, offA := a.nearest(p)
	onB, offB := b.nearest(p)
	if max(offA, offB) > d.slack {
		return false
	}
	v := d.vertexAt(p)
	a.cutAt(onA, v)
	b.cutAt(onB, v)
	return true
}

func (s *stroke) cutAt(at float64, v int32) {
	if !slices.ContainsFunc(s.cuts, func(c cut) bool { return c.vertex == v }) {
		s.cuts = append(s.cuts, cut{at, v})
	}
}

// cuspAngle is the longest arc that is taken straight where a circle touches
// another curve: no cell with curved sides fits into a cusp.
const cuspAngle = 1.0 / 64

// blunt cuts two circles at equal distances from the point where they touch, so
// that their chords from it keep the order of the circles.
func (d *drawing) blunt(a, b *stroke, touch vec) {
	length := 0.99 * cuspAngle * min(a.curve.(Circle).Radius, b.curve.(Circle).Radius)
	for _, s := range [2]*stroke{a, b} {
		at, _ := s.nearest(touch)
		for _, step := range [2]float64{-length, length} {
			d.cutBoth(s, s, pointOn(s.curve, at+step/s.curve.(Circle).Radius))
		}
	}
}

// piecesOf returns the parts of a stroke between its cuts.
func (d *drawing) piecesOf(s *stroke) (pieces []piece) {
	slices.SortFunc(s.cuts, func(a, b cut) int { return cmp.Compare(a.s, b.s) })
	cuts := s.cuts
	if _, closed := s.curve.(Circle); closed {
		if len(cuts) == 0 {
			cuts = []cut{{0, d.addPoint(pointOn(s.curve, 0))}}
		}
		cuts = append(cuts, cut{cuts[0].s + 2*math.Pi, cuts[0].vertex})
	}
	for i, to := range cuts[1:] {
		pieces = append(pieces, piece{Arc{cuts[i].vertex, to.vertex, s.curve, cuts[i].s, to.s, 0}, s})
	}
	return pieces
}
