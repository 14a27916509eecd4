package fokkerplanck

import (
	"context"

	"gonum.org/v1/gonum/floats"

	"github.com/fempde/fempde/internal/simd"
	"github.com/fempde/fempde/pde"
	"github.com/fempde/fempde/pde/internal/flow"
)

const equation = "fokker-planck"

// Solve evolves the density to the problem's tolerance. If that is missed, or
// the run fails or is interrupted, the frames that were finished come with a
// [*pde.ToleranceError].
func Solve(ctx context.Context, p Problem) (pde.Solution, error) {
	p.Complete()
	f, err := p.begin(ctx)
	if err != nil {
		return nil, err
	}
	return flow.Solve(ctx, f)
}

// Restore rebuilds a solution of p from its report and state, without solving.
func Restore(p Problem, report *pde.Report, state pde.State) (pde.Solution, error) {
	if p.Complete(); !p.IsMeanField() {
		return flow.Restore(p.flow(), report, state)
	}
	f, err := p.begin(context.Background())
	if err != nil {
		return nil, err
	}
	return flow.Restore(f, report, state)
}

// bare returns the flow without its coefficients.
func (p *Problem) bare() flow.Flow {
	f := flow.Flow{Settings: p.Settings, Equation: equation, LogInitial: p.LogInitial, Point: p.Point}
	for _, exit := range p.Exits {
		f.Exits = append(f.Exits, pde.Observable{Name: exit.Name, Func: exit.Set})
	}
	return f
}

// flow returns that of a completed problem without means.
func (p *Problem) flow() flow.Flow {
	f := p.bare()
	f.Autonomous, f.Model, f.KSD = p.Autonomous, p.newModel, p.KSD
	f.Potential, f.Gradient, f.PotentialRate, f.Temperature = p.Potential, p.Gradient, p.PotentialRate, p.Diffusivity()
	if f.Drift = p.Drift.Components(p.Domain.Dim); p.Schedule != nil || p.Mobility != nil || p.Noise != nil {
		p.generalise(&f)
	}
	return f
}

// model is the Scharfetter–Gummel flux −T(∇ρ + ρ∇U), where U rises along each
// edge as V/T does, or by −b·dx/T with the drift at the edge's middle.
type model struct {
	*Problem
	*flow.Fitted
	net *flow.Network
	// diffusion is T times the conductance, and unit the density of a unit mass.
	diffusion, unit []float64
	potential       []float64
	// The edges' middles, their vectors over −T, and the drift there.
	middles, reaches, drift pde.Points
	sharp                   *sharpener
}

func (p *Problem) newModel(net *flow.Network) flow.Model {
	m := &model{Problem: p, Fitted: flow.NewFitted(net), net: net, unit: net.Reciprocals(),
		diffusion: floats.ScaleTo(net.NewEdgewise(), p.Diffusivity(), net.Conductance)}
	if m.Heat(p.Diffusivity(), p.Time); p.Drift == nil {
		m.potential = net.NewNodal()
		return m
	}
	m.middles, m.reaches, m.drift = net.Midpoints(), pde.NewPoints(len(net.X), len(net.From)), pde.NewPoints(len(net.X), len(net.From))
	for k, x := range net.X {
		net.Combine(m.reaches[k], simd.OpSub, x)
		floats.Scale(-1/p.Diffusivity(), m.reaches[k])
	}
	return m
}

func (m *model) SetTime(t float64) {
	if m.Drift == nil {
		m.net.Sample(m.potential, m.Potential, t, 0)
		m.Follow(m.potential, 1/m.Diffusivity())
	} else {
		m.Drift(m.drift, m.middles, t)
		clear(m.Rise)
		for k, b := range m.drift {
			simd.OpMulZero.Apply(b, b, m.reaches[k], nil)
			floats.Add(m.Rise, b)
		}
	}
	if m.Fit(m.diffusion, m.unit); m.sharp != nil {
		m.sharp.fit(m.Rise)
	}
}

func (m *model) Flux(dst, mass []float64) {
	if m.Fitted.Flux(dst, mass); m.sharp != nil {
		m.sharp.scale(mass, m.unit, dst)
	}
}

func (m *model) Linearise(forward, backward, mass []float64) {
	copy(forward, m.Forward)
	copy(backward, m.Backward)
	if m.sharp != nil {
		m.sharp.scale(mass, m.unit, forward, backward)
	}
}

func (m *model) Sharpen(vacuum float64) { m.sharp = newSharpener(m.net, vacuum) }

func (m *model) Peclet() []float64 { return m.Rise }
