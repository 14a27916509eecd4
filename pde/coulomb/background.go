package coulomb

import (
	"math"

	"github.com/fempde/fempde/pde"
)

// background is a smooth unit charge about a centre, whose potential U₀ is known: Cauchy's density on the line,
// that of the spherical ensemble in the plane, and Plummer's in a solid.
type background struct {
	*gas
	centre point
	radius float64
}

func (b background) squared(z point) float64 { return dot(z-b.centre, z-b.centre) + b.radius*b.radius }

func (b background) potential(z point) float64 { return b.afar(math.Sqrt(b.squared(z))) }

// field returns the formula of level − 2U₀.
func (b background) field(level float64) pde.Func {
	text := "log(%s + %v) + (%v)"
	if b.solid {
		text = "-2/sqrt(%s + %v) + (%v)"
	}
	return b.formula(text, b.squaredDistance(b.centre), b.radius*b.radius, level)
}

func (b background) density(z point) float64 {
	switch s := b.squared(z); {
	case b.dim == 1:
		return b.radius / (math.Pi * s)
	case b.solid:
		return 0.75 * b.radius * b.radius / (math.Pi * s * s * math.Sqrt(s))
	default:
		return b.radius * b.radius / (math.Pi * s * s)
	}
}

// energy returns the integral of the potential under the density.
func (b background) energy() float64 {
	switch {
	case b.dim == 1:
		return -math.Log(2 * b.radius)
	case b.solid:
		return 3 * math.Pi / (16 * b.radius)
	}
	return -math.Log(b.radius) - 0.5
}

// massWithin returns that at less than a distance from the centre, in the plane or a solid.
func (b background) massWithin(distance float64) float64 {
	share := distance * distance / (distance*distance + b.radius*b.radius)
	if b.solid {
		return share * math.Sqrt(share)
	}
	return share
}
