// Package fokkerplanck solves the Fokker–Planck equation
//
//	∂ₜρ = div(T∇ρ − ρb),  b = −∇V or a given drift,
//
// the law of dX = b dt + √(2T) dW, on the line, the plane or a bounded shape
// whose walls reflect: (T∇ρ − ρb)·n = 0.
//
// The weak form is ∫∂ₜρ η = −∫(T∇ρ − ρb)·∇η for every η. It is discretised by linear elements
// with lumped mass, which is a finite volume method on the Voronoi cells, with the fluxes of
// Scharfetter and Gummel (IEEE Trans. Electron Devices 16, 1969), and Richardson extrapolation.
//
// With a potential, each frame reports kl, the divergence from exp(−V/T), and
// decay_rate = −d ln(kl)/dt, provided that exp(−V/T) is integrable.
package fokkerplanck

import (
	"slices"

	"github.com/fempde/fempde/pde"
)

// Problem is a diffusion and its start.
type Problem struct {
	pde.Settings
	// Give one of Potential and Drift. Either may depend on time.
	Potential pde.Func
	Drift     pde.VectorFunc
	// The next three are found from formulas, and are for Go functions.
	// Gradient is ∇V. Particle methods, KSD and the elements of high degree need it.
	Gradient pde.VectorFunc
	// PotentialRate is ∂ₜV, for the decay rate. If it is nil, a difference within the run
	// stands in, which needs a run in which V changes by more than round-off.
	PotentialRate pde.Func
	// Autonomous promises that the drift does not depend on time, which saves
	// work and lets the solver see to it that the free energy never rises.
	Autonomous bool
	// Temperature is T. Zero means 1.
	Temperature float64
	// Give one of LogInitial, the logarithm of a density that need not be
	// normalised, and Point, where all the mass starts. With a point, the frames
	// begin after the start.
	LogInitial pde.Func
	Point      []float64
	// KSD, if set, is a positive definite kernel, as a function whose one coordinate is the distance.
	// Each frame then reports ksd, the squared kernel Stein discrepancy from the target.
	KSD pde.Func
}

// Complete fills in Gradient, PotentialRate and Autonomous, where they are not set and the
// functions are formulas. [Solve] calls it.
func (p *Problem) Complete() {
	if p.Gradient == nil {
		p.Gradient = p.Potential.Gradient()
	}
	if p.PotentialRate == nil {
		p.PotentialRate = p.Potential.Derivative(pde.TimeAxis)
	}
	moves := func(f pde.Func) bool { return f.Uses(pde.TimeAxis) }
	p.Autonomous = p.Autonomous || !moves(p.Potential) && !slices.ContainsFunc(p.Drift.Components(p.Domain.Dim), moves)
}

// Diffusivity returns the temperature in force.
func (p *Problem) Diffusivity() float64 {
	if p.Temperature == 0 {
		return 1
	}
	return p.Temperature
}
