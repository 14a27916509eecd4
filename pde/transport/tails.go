package transport

import (
	"math"

	"github.com/fempde/fempde/internal/region"
)

// A region ends at a level of the log-density. What it leaves out of an integral
// is extrapolated from two shells above that level: smooth windows in the
// log-density, of this width and at these heights.
const (
	shellWidth = 1.5
	outerShell = 3.0
	innerShell = 7.0
	// leastMargin keeps the inner shell clear of the top.
	leastMargin = 17.0
)

// shells sums an integrand over both windows, and over what lies below the level.
type shells struct{ inner, outer, below float64 }

// windows returns the share that a point has in each sum, by its height above the level.
func windows(height float64) shells {
	if height > innerShell+4*shellWidth {
		return shells{}
	}
	bell := func(centre float64) float64 {
		z := (height - centre) / shellWidth
		return math.Exp(-z * z / 2)
	}
	s := shells{inner: bell(innerShell), outer: bell(outerShell)}
	if height < 0 {
		s.below = 1
	}
	return s
}

func (s *shells) add(other shells, factor float64) {
	s.inner, s.outer, s.below = s.inner+factor*other.inner, s.outer+factor*other.outer, s.below+factor*other.below
}

// decay returns κ, supposing that the integrand's share of each unit of height
// is proportional to exp(κ·height). It is 1 for the mass of a Gaussian and less
// for heavy tails. An integral that does not converge gets a small κ, and so a
// tail that no depth removes.
func (s shells) decay() float64 {
	if kappa := math.Log(s.inner/s.outer) / (innerShell - outerShell); kappa > 0.01 {
		return min(kappa, 2)
	}
	return 0.01
}

// tail estimates the part of the integral that region r leaves out.
func (s shells) tail(r *region.Region) float64 {
	if r.Whole() || s.outer == 0 {
		return 0
	}
	kappa := s.decay()
	atLevel := s.outer / (math.Sqrt(2*math.Pi) * shellWidth * math.Exp(kappa*outerShell+kappa*kappa*shellWidth*shellWidth/2))
	// Cells reach below the level, but the sum there is too rough to subtract whole.
	return 2 * max(atLevel/kappa-0.7*s.below, 0.3*atLevel/kappa)
}

// deepening returns how much lower the level must be to divide the tail by factor.
// An integrand that does not decay yet, as in the gap between two modes, gets a
// moderate step.
func (s shells) deepening(factor float64) float64 {
	if s.decay() < 0.05 {
		return 22
	}
	return min(60, 2+math.Log(factor)/s.decay())
}

// marginFor returns how far below its top a density is first meshed.
func marginFor(tolerance float64) float64 { return max(leastMargin, 6-math.Log(tolerance)) }
