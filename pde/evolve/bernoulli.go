package evolve

import (
	"math"

	"github.com/fempde/fempde/internal/simd"
)

// Bernoulli sets forward to B(z) and backward to B(−z), with B(z) = z/(eᶻ − 1).
//
// The Scharfetter–Gummel flux along an edge on which a potential rises by z is
// B(z)u₀ − B(−z)u₁. It is second-order accurate for −(∇u + u∇V), keeps u
// positive for any z, and vanishes on exp(−V) to round-off.
func Bernoulli(forward, backward, z []float64) {
	for i, v := range z {
		forward[i] = -math.Abs(v)
	}
	simd.Exp(forward, forward)
	for i, v := range z {
		a, decay := math.Abs(v), forward[i]
		downhill := a / (1 - decay)
		if a < 0.05 {
			downhill = 1 + a*(1./2+a*(1./12-a*a*(1./720-a*a*(1./30240))))
		}
		if forward[i], backward[i] = downhill, downhill*decay; v > 0 {
			forward[i], backward[i] = backward[i], forward[i]
		}
	}
}
