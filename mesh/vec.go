package mesh

import (
	"fmt"
	"math"

	"github.com/fempde/fempde/mesh/internal/predicates"
)

// vec is a point or a direction in the plane.
type vec struct{ x, y float64 }

func vecOf(p [2]float64) vec { return vec{p[0], p[1]} }

func (a vec) array() [2]float64   { return [2]float64{a.x, a.y} }
func (a vec) add(b vec) vec       { return vec{a.x + b.x, a.y + b.y} }
func (a vec) sub(b vec) vec       { return vec{a.x - b.x, a.y - b.y} }
func (a vec) scale(f float64) vec { return vec{f * a.x, f * a.y} }
func (a vec) dot(b vec) float64   { return a.x*b.x + a.y*b.y }
func (a vec) cross(b vec) float64 { return a.x*b.y - a.y*b.x }
func (a vec) norm2() float64      { return a.dot(a) }
func (a vec) norm() float64       { return math.Sqrt(a.norm2()) }
func (a vec) mid(b vec) vec       { return vec{(a.x + b.x) / 2, (a.y + b.y) / 2} }
func (a vec) String() string      { return fmt.Sprintf("(%g, %g)", a.x, a.y) }

// maxCoordinate keeps the products in the exact predicates from overflowing, and
// its reciprocal, as the least extent, from underflowing.
const maxCoordinate = 1e50

// times returns the product with a matrix on the left, which is given by rows.
func (a vec) times(m [4]float64) vec { return vec{m[0]*a.x + m[1]*a.y, m[2]*a.x + m[3]*a.y} }

// inRange reports whether both coordinates are numbers of a usable size.
func (a vec) inRange() bool { return math.Abs(a.x) <= maxCoordinate && math.Abs(a.y) <= maxCoordinate }

// angleTo returns the angle from a to b, counter-clockwise, in (−π, π].
func (a vec) angleTo(b vec) float64 { return math.Atan2(a.cross(b), a.dot(b)) }

// orient is positive if a, b, c run counter-clockwise. Its sign is exact.
func orient(a, b, c vec) float64 { return predicates.Orient(a.x, a.y, b.x, b.y, c.x, c.y) }

// inCircle reports, exactly, whether d lies inside the circle through the
// counter-clockwise points a, b, c.
func inCircle(a, b, c, d vec) bool {
	return predicates.InCircle(a.x, a.y, b.x, b.y, c.x, c.y, d.x, d.y) > 0
}

// opposed reports whether a and b have opposite signs, neither being zero.
func opposed(a, b float64) bool { return a < 0 && b > 0 || a > 0 && b < 0 }

// emptyBox returns the box that holds no point.
func emptyBox() Box {
	inf := math.Inf(1)
	return Box{Min: [2]float64{inf, inf}, Max: [2]float64{-inf, -inf}}
}

// include grows the box to hold p. Plain comparisons are several times faster
// here than min and max, which must propagate NaN.
func (b *Box) include(p vec) {
	if p.x < b.Min[0] {
		b.Min[0] = p.x
	}
	if p.x > b.Max[0] {
		b.Max[0] = p.x
	}
	if p.y < b.Min[1] {
		b.Min[1] = p.y
	}
	if p.y > b.Max[1] {
		b.Max[1] = p.y
	}
}

// merge grows the box to hold another that is not empty.
func (b *Box) merge(other Box) {
	b.include(vecOf(other.Min))
	b.include(vecOf(other.Max))
}

// extent returns the length of the longer side.
func (b Box) extent() float64 { return max(b.Max[0]-b.Min[0], b.Max[1]-b.Min[1]) }

// roundoff returns the spacing of floating-point numbers in the box, at most.
func (b Box) roundoff() float64 {
	return 0x1p-52 * max(-b.Min[0], b.Max[0], -b.Min[1], b.Max[1])
}

// slack returns the distance within which two points of the box count as one.
func (b Box) slack() float64 { return 1e-11*b.extent() + 4*b.roundoff() }

// reaches reports whether the box comes within slack of another along both axes.
func (b Box) reaches(other Box, slack float64) bool {
	return other.Max[0] >= b.Min[0]-slack && other.Min[0] <= b.Max[0]+slack &&
		other.Max[1] >= b.Min[1]-slack && other.Min[1] <= b.Max[1]+slack
}

func (a vec) box() Box { return Box{Min: [2]float64{a.x, a.y}, Max: [2]float64{a.x, a.y}} }
