// Package svgd solves the many-particle limits of Stein variational gradient
// descent toward the density exp(−V):
//
//	local:     ∂ₜρ = div(ρw · w(∇ρ + ρ∇V))
//	nonlocal:  ∂ₜρ = div(ρw · k∗[w(∇ρ + ρ∇V)])
//
// The weight is w = 1, or w = exp(V − 𝕍/2) for a quadratic minorant 𝕍 ≤ V. The
// local equation is posed on the line, the plane or a bounded shape with
// zero-flux walls; the nonlocal one on the line or the plane.
//
// Each frame reports free_energy = ∫ρ ln ρ + ρV and its rate of fall,
// dissipation; and, if exp(−V) is integrable, kl and decay_rate = −d ln(kl)/dt.
package svgd

import "github.com/fempde/fempde/pde"

// Kernel names the kernel k.
type Kernel int

const (
	// Local is the limit of zero bandwidth.
	Local Kernel = iota
	// Gaussian is the density of N(0, σ²I).
	Gaussian
	// Bessel is the Green's function of 1 − σ²Δ.
	Bessel
	// RBF is exp(−|x|²/h), of peak 1, as sampling libraries write it. Time is
	// then their step size times the number of iterations.
	RBF
)

// Bandwidth is the rule for a kernel's σ, or RBF's h.
type Bandwidth struct {
	// At returns the bandwidth at time t. It may be called from several goroutines.
	At func(t, median float64) float64
	// UsesMedian says that At reads the median distance between two independent
	// draws from the current density. Otherwise it is given zero.
	UsesMedian bool
}

// Constant returns the rule for a bandwidth that does not change.
func Constant(bandwidth float64) Bandwidth {
	return Bandwidth{At: func(_, _ float64) float64 { return bandwidth }}
}

// Problem is a target, a start and a kernel.
type Problem struct {
	pde.Settings
	// Potential is V, used as given: in the weighted equation, adding a constant
	// to it rescales time.
	Potential pde.Func
	// Minorant, if set, is 𝕍, and makes the equation weighted.
	Minorant pde.Func
	// Gradient is ∇V and MinorantGradient is ∇𝕍. Particle methods need them, and
	// with the first a Gaussian kernel on the line can be followed along its paths.
	Gradient, MinorantGradient pde.VectorFunc
	// Autonomous promises that neither V, 𝕍 nor the bandwidth rule depends on
	// time, which saves work.
	Autonomous bool
	// LogInitial is the logarithm of the start, which need not be normalised.
	LogInitial pde.Func
	Kernel     Kernel
	// Bandwidth is needed by every kernel but Local.
	Bandwidth Bandwidth
}
