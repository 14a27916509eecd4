// Package fokkerplanck solves the Fokker–Planck equation, from a potential or from a drift:
//
//	∂ₜρ = div( M(T∇ρ + ρ∇V) ),    ∂ₜρ = ½ ∂ᵢ∂ⱼ((σσᵀ)ᵢⱼ ρ) − div(ρb).
//
// The second is the law of Itô's dX = b dt + σ dW, with σ = √(2T) by default. It is posed on the line,
// the plane or a shape whose walls reflect or are periodic, and exits may absorb.
//
// With the flux F, the weak form is ∫∂ₜρ η = ∫F·∇η for every η that vanishes on the exits. It is discretised by
// continuous elements of high degree or, for a constant temperature, by linear elements
// with lumped mass. Those are a finite volume method on the Voronoi cells, with the fluxes of
// Scharfetter and Gummel (IEEE Trans. Electron Devices 16, 1969), and Richardson extrapolation.
//
// With a potential, a positive temperature and no exits, each frame reports kl, the divergence
// from exp(−V/T), and decay_rate = −d ln(kl)/dt, provided that exp(−V/T) is integrable.
package fokkerplanck

import (
	"slices"

	"github.com/fempde/fempde/pde"
)

// Exit is a named set that absorbs, on a wall or inside the domain. It may move with time.
type Exit struct {
	Name string
	// Set is a formula of comparisons that is 1 in the set and 0 outside, such as "x >= 1".
	Set pde.Func
}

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
	// Schedule, if set, is a formula in t that takes the place of Temperature, and may be zero.
	Schedule pde.Func
	// Mobility is the symmetric, positive semidefinite M that goes with a Potential. Noise is the σ that goes
	// with a Drift, in place of a temperature. Either holds formulas, with a row for each coordinate,
	// or just one for that multiple of the identity.
	Mobility, Noise [][]pde.Func
	// Exits absorb. Each frame then reports survival, and exited and exit_rate by their names.
	Exits []Exit
	// The next four make a mean field. Any formula but a start, an exit or a conserved statistic may use
	// the Means: see [pde.FormulaWithMeans]. Each frame reports them.
	Means pde.Means
	// Interaction is an even formula W, whose coordinates are the difference of two points. It adds W∗ρ to the
	// potential, or −∇W∗ρ to the drift. At zero it may have a kink, or be as singular as a logarithm.
	Interaction pde.Func
	// BirthDeath is the rate α of the term −αρ(μ − Eμ), where μ = T ln ρ + V + W∗ρ.
	BirthDeath float64
	// Conserve holds formulas f whose expectations keep their first values, by a term −λf in the potential that moves the density.
	Conserve []pde.Func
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
	functions := slices.Concat(p.Drift.Components(p.Domain.Dim), slices.Concat(p.Mobility...), slices.Concat(p.Noise...), []pde.Func{p.Potential, p.Schedule, p.Interaction})
	for _, mean := range p.Means {
		functions = append(functions, mean.Func)
	}
	p.Autonomous = p.Autonomous || !slices.ContainsFunc(functions, moves)
}

// Diffusivity returns the constant temperature in force. It has no meaning beside a Schedule or Noise.
func (p *Problem) Diffusivity() float64 {
	if p.Temperature == 0 {
		return 1
	}
	return p.Temperature
}
