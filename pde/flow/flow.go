// Package flow evolves a density under any local gradient flow, with a drift and a reaction:
//
//	∂ₜρ = div( m(ρ) K ∇μ − ρb ) + rρ,   μ = U′(ρ) + V,
//
// on the line, the plane or a shape whose sides are periodic, or walls through which nothing flows.
//
// The weak form is ∫∂ₜρ η = −∫(m K ∇μ − ρb)·∇η + ∫rρη for every η. It is discretised by
// continuous elements of high degree on meshes that follow the density, and each number's
// error is estimated from a second run of another degree.
//
// Fokker–Planck is m = ρ and U = ρ ln ρ, and local SVGD is m = ρ² with the same energy. The
// packages fokkerplanck and svgd state those two, and add the grids that suit some of their problems better.
//
// Without a drift and a reaction, each frame reports free_energy = ∫U(ρ) + ρV and its rate of
// fall, dissipation. If U is ρ ln ρ and exp(−V) is integrable, it also reports kl and decay_rate.
package flow

import (
	"cmp"
	"context"
	"slices"

	"github.com/fempde/fempde/pde"
	engine "github.com/fempde/fempde/pde/internal/flow"
)

// Problem is a flow and its start. Any function but the start may be nil.
type Problem struct {
	pde.Settings
	// Mobility is m, by default ρ, and Energy is U, by default ρ ln ρ. They are formulas whose
	// one coordinate is the density, such as pde.MustFormula("rho^2", "rho").
	Mobility, Energy pde.Func
	// Potential is V, a formula. It and the next three may depend on time.
	Potential pde.Func
	// Diffusion is the symmetric, positive semidefinite matrix K, by default the identity.
	// Its components are xx, xy and yy, or the one entry on the line.
	Diffusion pde.VectorFunc
	// Drift is b, and Reaction is r. With a reaction the mass changes, and has an error estimate.
	Drift    pde.VectorFunc
	Reaction pde.Func
	// LogInitial is the logarithm of the start, which is scaled to unit mass.
	LogInitial pde.Func
}

const equation = "flow"

// Solve evolves the density to the problem's tolerance. If that is missed, or the run fails or
// is interrupted, the frames that were finished come with a [*pde.ToleranceError].
func Solve(ctx context.Context, p Problem) (pde.Solution, error) {
	f, err := p.flow()
	if err = cmp.Or(p.ValidateUnsteady(), err); err != nil {
		return nil, err
	}
	return engine.Solve(ctx, f)
}

// Restore rebuilds a solution of p from its report and state, without solving.
func Restore(p Problem, report *pde.Report, state pde.State) (pde.Solution, error) {
	f, err := p.flow()
	if err != nil {
		return nil, err
	}
	return engine.Restore(f, report, state)
}

func (p *Problem) flow() (f engine.Flow, err error) {
	dim := p.Domain.Dim
	f = engine.Flow{Settings: p.Settings, Equation: equation, LogInitial: p.LogInitial, Temperature: 1,
		Potential: p.Potential, Gradient: p.Potential.Gradient(), PotentialRate: p.Potential.Derivative(pde.TimeAxis),
		Drift: p.Drift.Components(dim), Diffusion: p.Diffusion, Reaction: p.Reaction, Energy: p.Energy,
		ReportsEnergy: p.Drift == nil && p.Reaction == nil}
	if p.Potential != nil && f.Gradient == nil {
		return f, pde.Refuse(equation+".potential", "its gradient is needed: make it with pde.Formula")
	}
	coefficients := slices.Concat([]pde.Func{p.Potential, p.Reaction}, f.Drift, p.Diffusion.Components(2*dim-1))
	f.Autonomous = !slices.ContainsFunc(coefficients, func(c pde.Func) bool { return c.Uses(pde.TimeAxis) })
	if err := p.CheckRepeats(equation, coefficients...); err != nil {
		return f, err
	}
	if p.Diffusion != nil {
		f.Check = p.checkDiffusion
	}
	if p.Mobility != nil || p.Energy != nil {
		f.Response, f.Degenerate, err = p.response()
	}
	return f, err
}
