package audit

import (
	"math"

	"github.com/fempde/fempde/internal/taylor"
	"github.com/fempde/fempde/mesh"
	"github.com/fempde/fempde/pde"
)

// Point is a place. Its coordinates past the dimension are zero.
type Point = [taylor.MaxAxes]float64

// Box holds the points from Min to Max.
type Box struct{ Min, Max Point }

// Farthest is the distance from the origin at which the whole space ends.
const Farthest = 1e18

func (b Box) centre() (c Point) {
	for k := range c {
		c[k] = b.Min[k]/2 + b.Max[k]/2
	}
	return c
}

func (b Box) width(k int) float64 { return b.Max[k] - b.Min[k] }

// at returns the point with the coordinates u in [−1, 1]ⁿ.
func (b Box) at(u Point) (p Point) {
	for k := range p {
		p[k] = b.Min[k]*(1-u[k])/2 + b.Max[k]*(1+u[k])/2
	}
	return p
}

func (b Box) logVolume(dim int) (sum float64) {
	for k := range dim {
		sum += math.Log(b.width(k))
	}
	return sum
}

// meets reports whether two closed boxes share a point.
func (b Box) meets(other Box) bool {
	for k := range b.Min {
		if b.Min[k] > other.Max[k] || other.Min[k] > b.Max[k] {
			return false
		}
	}
	return true
}

// Include enlarges the box to hold p.
func (b *Box) Include(p Point) {
	for k, v := range p {
		b.Min[k], b.Max[k] = min(b.Min[k], v), max(b.Max[k], v)
	}
}

// distance returns how far the box is from the origin, in the largest of dim coordinates.
func (b Box) distance(dim int) (d float64) {
	for k := range dim {
		d = max(d, b.Min[k], -b.Max[k])
	}
	return d
}

// divisible reports whether the coordinates have digits enough to cut the box along axis k.
func (b Box) divisible(k int) bool { return b.width(k) > max(1e-13*max(-b.Min[k], b.Max[k]), 1e-30) }

// Space is where an audit looks.
type Space struct {
	Dim int
	// Box holds all of it.
	Box Box

	whole bool
	root  *mesh.Mesh
	// locator and walls are set unless the space is its box.
	locator *mesh.Locator
	walls   []wall
}

// wall is a straight piece of a boundary, which the true one stays within slack of.
type wall struct {
	from, to [2]float64
	slack    float64
}

// Whole returns the whole space of up to four dimensions.
func Whole(dim int) *Space {
	s := &Space{Dim: dim, whole: true}
	for k := range dim {
		s.Box.Min[k], s.Box.Max[k] = -Farthest, Farthest
	}
	return s
}

// Within returns the space that is a box.
func Within(dim int, box Box) *Space { return &Space{Dim: dim, Box: box} }

// BoxOf returns a mesh's box as an audit's.
func BoxOf(b mesh.Box) Box { return Box{Point{b.Min[0], b.Min[1]}, Point{b.Max[0], b.Max[1]}} }

// NewSpace returns the space of a domain.
func NewSpace(domain pde.Domain) (*Space, error) {
	if !domain.Bounded() {
		s, box := Whole(domain.Dim), domain.Box()
		for k := 0; k < domain.Dim && domain.Shape != nil; k++ {
			s.Box.Min[k], s.Box.Max[k] = max(s.Box.Min[k], box.Min[k]), min(s.Box.Max[k], box.Max[k])
		}
		return s, nil
	}
	root, err := domain.Mesh()
	if err != nil {
		return nil, err
	}
	s := Within(domain.Dim, BoxOf(domain.Shape.Bounds()))
	s.root = root
	switch domain.Shape.(type) {
	case mesh.Interval, mesh.Rectangle:
	default:
		s.locator, s.walls = mesh.NewLocator(root), wallsOf(root)
	}
	return s, nil
}

// wallsOf returns the boundary of a mesh.
func wallsOf(m *mesh.Mesh) (walls []wall) {
	const piecesOfCurve = 64
	for _, side := range m.Sides() {
		pieces := 1.0
		if m.Curved(side.Cell) {
			pieces = piecesOfCurve
		}
		at := func(i float64) [2]float64 {
			p, _ := m.Along(side, i/pieces)
			return p
		}
		for i := 0.0; i < pieces; i++ {
			from, middle, to := at(i), at(i+0.5), at(i+1)
			walls = append(walls, wall{from, to, math.Hypot(2*middle[0]-from[0]-to[0], 2*middle[1]-from[1]-to[1])})
		}
	}
	return walls
}

// Root returns the coarsest mesh of a space that [NewSpace] has made from a bounded shape, and otherwise nil.
func (s *Space) Root() *mesh.Mesh { return s.root }

// Contains reports whether p lies in the space.
func (s *Space) Contains(p Point) bool {
	for k := range s.Dim {
		if !(p[k] >= s.Box.Min[k] && p[k] <= s.Box.Max[k]) {
			return false
		}
	}
	if s.locator == nil {
		return true
	}
	cell, _, _ := s.locator.Locate(p[0], p[1])
	return cell >= 0
}

// overlap says how a box lies to a space.
type overlap int

const (
	outside overlap = iota
	// grazing boxes are too small for the walls' pieces to tell.
	grazing
	across
	inside
)

func (s *Space) overlap(b Box) overlap {
	if s.locator == nil {
		return inside
	}
	for _, w := range s.walls {
		// Liang and Barsky's clipping.
		enter, leave := 0.0, 1.0
		for k := range min(s.Dim, 2) {
			lo, hi, step := b.Min[k]-w.slack-w.from[k], b.Max[k]+w.slack-w.from[k], w.to[k]-w.from[k]
			if step != 0 {
				enter, leave = max(enter, min(lo/step, hi/step)), min(leave, max(lo/step, hi/step))
			} else if lo > 0 || hi < 0 {
				leave = -1
			}
		}
		if enter <= leave && max(b.width(0), b.width(1)) < 8*w.slack {
			return grazing
		} else if enter <= leave {
			return across
		}
	}
	if c := b.centre(); s.Contains(Point{c[0], c[1] * float64(min(s.Dim-1, 1))}) {
		return inside
	}
	return outside
}

// sample returns f at some points. It is −Inf outside the space, where f is not called.
func (s *Space) sample(f pde.Func, t float64, points ...Point) []float64 {
	x, places := pde.NewPoints(s.Dim, len(points)), make([]int, 0, len(points))
	values := make([]float64, 2*len(points))
	for i, p := range points {
		if values[i] = math.Inf(-1); s.Contains(p) {
			for k := range x {
				x[k][len(places)] = p[k]
			}
			places = append(places, i)
		}
	}
	found := values[len(points):][:len(places)]
	if len(places) > 0 {
		f(found, x.Slice(0, len(places)), t)
	}
	for j, i := range places {
		values[i] = found[j]
	}
	return values[:len(points)]
}
