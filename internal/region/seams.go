package region

import (
	"cmp"
	"math"
	"slices"

	"github.com/fempde/fempde/internal/audit"
	"github.com/fempde/fempde/mesh"
)

// A kink or a jump costs many small cells, unless edges follow it. So the coarsest
// mesh is laid along the seams, and bisection keeps them. It is generated about those
// that are points, straight lines or circles, and then cut along any others.

const (
	// maxSeamsInPlane bounds the seams that are followed there, and maxCuts the points on the line.
	maxSeamsInPlane, maxCuts = 12, 2000
	// maxAlignedCells gives up on seams that all but touch, and need tiny cells between them.
	maxAlignedCells = 3000
	// onSeam is the distance, over the size of the box, within which a point lies on a seam.
	onSeam = 1e-9
)

// seam is a function whose sign is looked at in a box of a frame's coordinates.
type seam struct {
	source *Survey
	frame  frame
	box    mesh.Box
}

func (s seam) positive(points []point) []bool {
	placed, signs := make([]point, len(points)), make([]bool, len(points))
	for i, p := range points {
		placed[i] = s.frame.apply(p)
	}
	for i, value := range s.source.raw(placed) {
		signs[i] = value > 0
	}
	return signs
}

// crossings returns a point at which the sign changes for each segment whose ends differ in it.
func (s seam) crossings(from, to []point) []point {
	starts, ends := s.positive(from), s.positive(to)
	var inner, outer []point
	for i := range from {
		if starts[i] && !ends[i] {
			inner, outer = append(inner, from[i]), append(outer, to[i])
		} else if ends[i] && !starts[i] {
			inner, outer = append(inner, to[i]), append(outer, from[i])
		}
	}
	// A formula costs no more at a few dozen points than at one, so a few segments are each cut in many.
	const digits, few = 56, 2
	bits := 1
	if len(inner) <= few {
		bits = 4
	}
	n := 1<<bits - 1
	cuts, last := make([]point, n*len(inner)), make([]point, len(inner))
	for round := 0; round < digits/bits && inner != nil; round++ {
		for j := range cuts {
			cuts[j] = between(inner[j/n], outer[j/n], float64(j%n+1)/float64(n+1))
		}
		signs := s.positive(cuts)
		for i := range inner {
			for j := i * n; j < (i+1)*n; j++ {
				if last[i] = cuts[j]; !signs[j] {
					outer[i] = cuts[j]
					break
				}
				inner[i] = cuts[j]
			}
		}
	}
	return last
}

// aligned returns a mesh whose edges follow those of the seams that are circles or made of lines, and the other seams.
func (s *Survey) aligned(c coarsest, seams []*zeros) (m *mesh.Mesh, curved []*zeros) {
	if len(seams) == 0 || c.plain.Periods != nil {
		return c.plain, seams
	}
	options := mesh.Options{MaxCells: c.plain.NumCells() + maxAlignedCells}
	for cell := range c.plain.NumCells() {
		options.Size = max(options.Size, c.plain.Diameter(cell))
	}
	for _, seam := range seams {
		points := seam.trace(seam.islands())
		if circle, ok := seam.circle(points); ok && seam.frame.rigid() {
			options.Circles = append(options.Circles, circle)
			continue
		}
		lines, rest := seam.lines(points)
		if options.Polylines = append(options.Polylines, lines...); len(rest) > 2 {
			curved = append(curved, seam)
		}
	}
	if count := len(options.Circles) + len(options.Polylines); count == 0 || count > 2*maxSeamsInPlane {
		return c.plain, curved
	}
	m, err := mesh.Generate(s.ctx, c.shape, options)
	if box := c.shape.Bounds(); err != nil && !s.ground.walled() {
		// A seam may graze a side, and on the whole space the sides can move.
		m, err = mesh.Generate(s.ctx, mesh.Rectangle(enlarged(box, 1.17)), options)
	}
	if err != nil {
		return c.plain, seams
	}
	return m, curved
}

// alignedLine adds the seams' roots to the nodes of a mesh of an interval.
func (s *Survey) alignedLine(plain *mesh.Mesh, f frame) *mesh.Mesh {
	if len(s.switches) == 0 {
		return plain
	}
	low, high := plain.Bounds().Min[0], plain.Bounds().Max[0]
	var cuts []point
	for _, function := range s.switches {
		// Without its roots a seam is left to refinement.
		roots, _ := s.ground.space.Roots(s.ctx, function, audit.Point{}, s.density.Time, 0, f.apply(point{low})[0], f.apply(point{high})[0])
		for _, root := range roots {
			cuts = append(cuts, f.invert(point{root}))
		}
	}
	if len(cuts) == 0 || len(cuts) > maxCuts {
		return plain
	}
	slices.SortFunc(cuts, func(a, b point) int { return cmp.Compare(a[0], b[0]) })
	nodes, least := []float64{low}, onSeam*(high-low)
	for _, cut := range cuts {
		if cut[0] > nodes[len(nodes)-1]+least && cut[0] < high-least {
			nodes = append(nodes, cut[0])
		}
	}
	nodes = append(nodes, high)
	for _, x := range plain.Points {
		if !slices.ContainsFunc(nodes, func(node float64) bool { return math.Abs(node-x) < (high-low)/50 }) {
			nodes = append(nodes, x)
		}
	}
	slices.Sort(nodes)
	return mesh.NewInterval(nodes).Periodic(plain.Periods...)
}

// islands returns the highest point of the function and the lowest, where it has them. Each may
// lie in a small disc or a thin strip.
func (s seam) islands() (points []point) {
	for _, sign := range []float64{1, -1} {
		// With a round first step, two points could tie on either side of a round summit.
		top := s.source.alone(s.source.density.Log.Scaled(sign)).climb(Mode{Width: 1000 * math.Phi}.peak(), 0)
		if top.Peak > 0 && distance(top.At, point{}) < 1e12 {
			points = append(points, s.frame.invert(top.At))
		}
	}
	return points
}

// trace returns points of the seam: on the edges of a grid, and on rays from the
// islands that a grid could miss.
func (s seam) trace(islands []point) []point {
	const n, rays = 20, 7
	node := func(i, j int) point {
		return point{between(s.box.Min, s.box.Max, (float64(i)-0.4871)/(n-1))[0], between(s.box.Min, s.box.Max, (float64(j)-0.5219)/(n-1))[1]}
	}
	var from, to []point
	for i := range n + 1 {
		for j := range n {
			from, to = append(from, node(i, j), node(j, i)), append(to, node(i, j+1), node(j+1, i))
		}
	}
	for _, island := range islands {
		for j := range rays {
			from, to = append(from, island), append(to, s.source.outward(island, s.size()/n, j, rays))
		}
	}
	return s.crossings(from, to)
}

func (s seam) size() float64 { return distance(s.box.Min, s.box.Max) }

func farthestFrom(p point, points []point) point {
	return slices.MaxFunc(points, func(a, b point) int { return cmp.Compare(distance(a, p), distance(b, p)) })
}

// offLine returns the signed distance of p from the line through a and b.
func offLine(p, a, b point) float64 {
	return ((b[0]-a[0])*(p[1]-a[1]) - (b[1]-a[1])*(p[0]-a[0])) / distance(a, b)
}

// circle returns the circle that all the points lie on.
func (s seam) circle(points []point) (mesh.Circle, bool) {
	if len(points) < 5 {
		return mesh.Circle{}, false
	}
	a := farthestFrom(points[0], points)
	b := farthestFrom(a, points)
	c := slices.MaxFunc(points, func(p, q point) int { return cmp.Compare(math.Abs(offLine(p, a, b)), math.Abs(offLine(q, a, b))) })
	u, v := point{b[0] - a[0], b[1] - a[1]}, point{c[0] - a[0], c[1] - a[1]}
	uu, vv, twice := u[0]*u[0]+u[1]*u[1], v[0]*v[0]+v[1]*v[1], 2*(u[0]*v[1]-u[1]*v[0])
	centre := point{a[0] + (v[1]*uu-u[1]*vv)/twice, a[1] + (u[0]*vv-v[0]*uu)/twice}
	radius := distance(centre, a)
	astray := func(p point) bool { return math.Abs(distance(p, centre)-radius) > onSeam*radius }
	return mesh.Circle{Center: centre, Radius: radius}, radius < 10*s.size() && !slices.ContainsFunc(points, astray)
}

// lines returns the straight pieces of the seam that pass through the points, each
// drawn across the whole box. The rest of the points lie where the seam is curved.
func (s seam) lines(points []point) (lines [][][2]float64, rest []point) {
	const patience = 4
	slack := onSeam * s.size()
	for misses := 0; len(points) > 2 && misses < patience; {
		a := points[0]
		// Just off a chord of a straight piece, the sign differs on the two sides.
		var trials []point
		for _, b := range points {
			scale := slack / max(slack, distance(a, b))
			normal := point{scale * (b[1] - a[1]), scale * (a[0] - b[0])}
			for _, share := range []float64{0.382, 0.773} {
				p := between(a, b, share)
				trials = append(trials, point{p[0] + normal[0], p[1] + normal[1]}, point{p[0] - normal[0], p[1] - normal[1]})
			}
		}
		signs, b := s.positive(trials), a
		for i, p := range points {
			if signs[4*i] != signs[4*i+1] && signs[4*i+2] != signs[4*i+3] && distance(a, p) > distance(a, b) {
				b = p
			}
		}
		if distance(a, b) < s.size()/100 {
			points, rest, misses = points[1:], append(rest, a), misses+1
			continue
		}
		reach := 2 * s.size() / distance(a, b)
		lines = append(lines, [][2]float64{between(a, b, -reach), between(a, b, reach)})
		points = slices.DeleteFunc(points, func(p point) bool { return math.Abs(offLine(p, a, b)) < 10*slack })
	}
	return lines, append(rest, points...)
}

// fromInside returns the log-density at the samples of cells as its limit from inside the cell: on a seam
// it has two values, or is all rounding. Where there is no limit, as at a zero or a pole, the value is −Inf.
func (r *Region) fromInside(cells []int32) ([]point, []float64) {
	s, points := r.survey, r.inset(cells, 1e-6)
	h := s.raw(points)
	for i, farther := range s.raw(r.inset(cells, 1e-5)) {
		if math.Abs(h[i]-farther) > 0.1+1e-3*math.Abs(farther-s.Top) {
			h[i] = math.Inf(-1)
		}
	}
	return points, h
}
