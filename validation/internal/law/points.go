package law

import (
	"math"
	"math/rand/v2"
	"slices"

	"github.com/fempde/fempde/internal/simd"
	"github.com/fempde/fempde/pde"
)

// Pick returns the given points of x.
func Pick(x pde.Points, numbers []int) pde.Points {
	picked := pde.NewPoints(len(x), len(numbers))
	for k := range x {
		for j, i := range numbers {
			picked[k][j] = x[k][i]
		}
	}
	return picked
}

// Clone returns a copy of x.
func Clone(x pde.Points) pde.Points {
	clone := make(pde.Points, len(x))
	for k := range x {
		clone[k] = slices.Clone(x[k])
	}
	return clone
}

// Join returns the points of all the parts, one after another.
func Join(parts ...pde.Points) pde.Points {
	if len(parts) == 1 {
		return parts[0]
	}
	joined := make(pde.Points, len(parts[0]))
	for _, part := range parts {
		for k := range part {
			joined[k] = append(joined[k], part[k]...)
		}
	}
	return joined
}

// Section returns points of three coordinates as their first, and their distance from that axis.
func Section(x pde.Points) pde.Points {
	distances := make([]float64, x.Len())
	simd.OpHypot.Apply(distances, x[1], x[2], nil)
	return pde.Points{x[0], distances}
}

// Revolve returns points of a section, each turned about the first axis by a random angle.
func Revolve(x pde.Points, rng *rand.Rand) pde.Points {
	turned := pde.NewPoints(3, x.Len())
	copy(turned[0], x[0])
	for i, distance := range x[1] {
		sin, cos := math.Sincos(2 * math.Pi * rng.Float64())
		turned[1][i], turned[2][i] = distance*cos, distance*sin
	}
	return turned
}
