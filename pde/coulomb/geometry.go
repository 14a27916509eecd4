package coulomb

import (
	"math"

	"github.com/fempde/fempde/internal/scalar"
	"github.com/fempde/fempde/mesh"
	"github.com/fempde/fempde/pde"
)

// point is a place in the plane. The line is its real axis.
type point = complex128

func pointOf(p [2]float64) point     { return complex(p[0], p[1]) }
func coordinates(z point) [2]float64 { return [2]float64{real(z), imag(z)} }
func times(s float64, z point) point { return complex(s*real(z), s*imag(z)) }
func dot(a, b point) float64         { return real(a)*real(b) + imag(a)*imag(b) }
func cross(a, b point) float64       { return real(a)*imag(b) - imag(a)*real(b) }
func norm(z point) float64           { return math.Sqrt(dot(z, z)) }

// over returns a/b, without the care for overflow that slows Go's own division.
func over(a, b point) point { return times(1/dot(b, b), a*complex(real(b), -imag(b))) }

func direction(angle float64) point {
	sin, cos := math.Sincos(angle)
	return complex(cos, sin)
}

type segment struct{ a, b point }

func (s segment) at(t float64) point { return s.a + times(t, s.b-s.a) }
func (s segment) middle() point      { return s.at(0.5) }
func (s segment) length() float64    { return norm(s.b - s.a) }

// normal returns the unit normal to the right of the segment.
func (s segment) normal() point { return times(1/s.length(), -1i*(s.b-s.a)) }

// share returns how far along the segment its point nearest to z lies.
func (s segment) share(z point) float64 {
	along := s.b - s.a
	return min(1, max(0, dot(z-s.a, along)/dot(along, along)))
}

func (s segment) distance(z point) float64 { return norm(z - s.at(s.share(z))) }

// triangle runs counter-clockwise.
type triangle [3]point

func (t triangle) area() float64   { return cross(t[1]-t[0], t[2]-t[0]) / 2 }
func (t triangle) centroid() point { return times(1.0/3, t[0]+t[1]+t[2]) }

func (t triangle) at(r, s float64) point { return t[0] + times(r, t[1]-t[0]) + times(s, t[2]-t[0]) }

func (t triangle) diameter() float64 { return max(norm(t[1]-t[0]), norm(t[2]-t[1]), norm(t[0]-t[2])) }

// weights returns the barycentric coordinates of z.
func (t triangle) weights(z point) [3]float64 {
	twice := 2 * t.area()
	r, s := cross(z-t[0], t[2]-t[0])/twice, cross(t[1]-t[0], z-t[0])/twice
	return [3]float64{1 - r - s, r, s}
}

func (t triangle) quarters() [4]triangle {
	a, b, c := t.at(0.5, 0.5), t.at(0, 0.5), t.at(0.5, 0)
	return [4]triangle{{t[0], c, b}, {c, t[1], a}, {b, a, t[2]}, {a, b, c}}
}

// box is an axis-parallel box. Unlike a [mesh.Box] it may be empty, as its zero value is.
type box struct {
	lo, hi point
	filled bool
}

func boxOf(shape mesh.Shape) box {
	bounds := shape.Bounds()
	return box{pointOf(bounds.Min), pointOf(bounds.Max), true}
}

// include widens the box to hold the square of the given half-width about z.
func (b *box) include(z point, reach float64) {
	lo, hi := z-complex(reach, reach), z+complex(reach, reach)
	if b.filled {
		lo = complex(min(real(lo), real(b.lo)), min(imag(lo), imag(b.lo)))
		hi = complex(max(real(hi), real(b.hi)), max(imag(hi), imag(b.hi)))
	}
	*b = box{lo, hi, true}
}

func (b box) rectangle() mesh.Rectangle {
	return mesh.Rectangle{Min: coordinates(b.lo), Max: coordinates(b.hi)}
}

func (b box) holds(z point) bool {
	return real(b.lo) <= real(z) && real(z) <= real(b.hi) && imag(b.lo) <= imag(z) && imag(z) <= imag(b.hi)
}

func (b box) centre() point  { return times(0.5, b.lo+b.hi) }
func (b box) width() float64 { return max(real(b.hi-b.lo), imag(b.hi-b.lo)) }

// cloud is a measure of point masses.
type cloud struct {
	at   []point
	mass []float64
}

func (c *cloud) add(z point, mass float64) { c.at, c.mass = append(c.at, z), append(c.mass, mass) }

// bulk returns the masses that are positive, without the lightest, which make up no more than a share of 1.
func (c cloud) bulk(share float64) (heavy cloud) {
	for k, m := range c.mass {
		if m > share/float64(len(c.mass)) {
			heavy.add(c.at[k], m)
		}
	}
	return heavy
}

// meanSize returns the mean of |f| where that is finite, which is never quite zero.
func (c cloud) meanSize(g *gas, f pde.Func) float64 {
	sum := 1e-300
	for k, value := range g.values(f, c.at) {
		if scalar.Finite(value) {
			sum += c.mass[k] * math.Abs(value)
		}
	}
	return sum
}

func (c cloud) bounds() (b box) {
	for _, z := range c.at {
		b.include(z, 0)
	}
	return b
}

// spread returns the mean of a probability measure, and the root mean square
// distance from it.
func (c cloud) spread() (mean point, radius float64) {
	for i, z := range c.at {
		mean += times(c.mass[i], z)
	}
	for i, z := range c.at {
		radius += c.mass[i] * dot(z-mean, z-mean)
	}
	return mean, math.Sqrt(max(radius, 0))
}
