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
// The weak form is ∫∂ₜρ η = −∫ρw ∇η·k∗[w(∇ρ + ρ∇V)] for every η, without k in the local equation.
// It is discretised by finite volumes with the fluxes of Scharfetter and Gummel (IEEE Trans.
// Electron Devices 16, 1969) and Richardson extrapolation or, for a smooth kernel,
// by Lagrangian cells of high degree.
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
	// IMQ is the inverse multiquadric (1 + |x|²/h)^(−1/2).
	IMQ
	// Radial is the problem's own Profile.
	Radial
)

// Bandwidth is the rule for a kernel's σ or h.
type Bandwidth struct {
	// At returns the bandwidth at time t. It may be called from several goroutines.
	At func(t, median float64) float64
	// UsesMedian says that At reads the median distance between two independent
	// draws from the current density. Otherwise it is given zero.
	UsesMedian bool
	// Steady says that At does not read t.
	Steady bool
	// Formula, if set, is At as a formula in the median and t, whose pulses and jumps the steps then follow.
	Formula pde.Func
}

// maxBandwidth keeps a kernel's reach and height within the range of floats.
const maxBandwidth = 1e200

// Checked returns the bandwidth at time t, or a [*pde.InputError] if no kernel has that one.
func (b Bandwidth) Checked(t, median float64) (float64, error) {
	bandwidth := b.At(t, median)
	if !(bandwidth > 0 && bandwidth <= maxBandwidth) {
		return 0, pde.Refuse(equation+".bandwidth", "at t = %g it is %g, which is not a positive number up to the limit of %g", t, bandwidth, maxBandwidth)
	}
	return bandwidth, nil
}

// Constant returns the rule for a bandwidth that does not change.
func Constant(bandwidth float64) Bandwidth {
	return Bandwidth{Steady: true, At: func(_, _ float64) float64 { return bandwidth }}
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
	// with the first a smooth kernel can be followed along its paths.
	Gradient, MinorantGradient pde.VectorFunc
	// PotentialRate is ∂ₜV, for the decay rate. If it is nil, a difference within the run
	// stands in, which needs a run in which V changes by more than round-off.
	PotentialRate pde.Func
	// Autonomous promises that neither V, 𝕍 nor the bandwidth rule depends on
	// time, which saves work.
	Autonomous bool
	// LogInitial is the logarithm of the start, which need not be normalised.
	LogInitial pde.Func
	Kernel     Kernel
	// Profile is the Radial kernel, which must be positive definite: a formula whose two
	// coordinates are the distance and the bandwidth, such as pde.MustFormula("exp(-r^2/h)", "r", "h").
	Profile pde.Func
	// Bandwidth is needed by every kernel but Local, and a Profile that does not use it.
	Bandwidth Bandwidth
	// Langevin adds that share of the Fokker–Planck equation at temperature 1, as noisy SVGD does.
	Langevin float64
	// KSD, if set, is a positive definite kernel, as a function whose one coordinate is the distance.
	// Each frame then reports ksd, the squared kernel Stein discrepancy from the target.
	KSD pde.Func
}

// Complete fills in the gradients, PotentialRate and Autonomous, where they are not set and the
// functions are formulas, and the Profile of a named kernel that is smooth. [Solve] calls it.
func (p *Problem) Complete() {
	if p.Gradient == nil {
		p.Gradient = p.Potential.Gradient()
	}
	if p.MinorantGradient == nil {
		p.MinorantGradient = p.Minorant.Gradient()
	}
	if p.PotentialRate == nil {
		p.PotentialRate = p.Potential.Derivative(pde.TimeAxis)
	}
	if named, ok := profiles[p.Kernel]; ok {
		p.Profile = pde.MustFormula(named[min(max(p.Domain.Dim, 1), 2)-1], "r", "h")
	}
	if p.Kernel == Radial && p.Bandwidth.At == nil && p.Profile != nil && !p.Profile.Uses(1) {
		p.Bandwidth = Constant(1)
	}
	steady := p.Kernel == Local || p.Bandwidth.Steady
	p.Autonomous = p.Autonomous || steady && !p.Potential.Uses(pde.TimeAxis) && !p.Minorant.Uses(pde.TimeAxis)
}
