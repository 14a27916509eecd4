package svgd

import (
	"math"

	"gonum.org/v1/gonum/floats"

	"github.com/fempde/fempde/internal/simd"
	"github.com/fempde/fempde/pde"
	"github.com/fempde/fempde/pde/internal/flow"
)

// local is the flux −½w²(∇ρ² + ρ²∇2V): Scharfetter and Gummel's, applied to ρ².
// Writing ρ|ρ| for ρ² keeps it monotone in an iterate that has gone negative.
type local struct {
	field
	fitted *flow.Fitted
	// unit is half the squared density of a unit mass.
	unit, scratch []float64
}

func (p *Problem) newLocal(net *flow.Network) flow.Model {
	m := &local{field: p.newField(net), fitted: flow.NewFitted(net), unit: net.Reciprocals(), scratch: net.NewNodal()}
	floats.Mul(m.unit, m.unit)
	floats.Scale(0.5, m.unit)
	return m
}

func (m *local) SetTime(t float64) {
	m.update(t, 2)
	floats.Mul(m.weight, m.net.Conductance)
	m.fitted.Follow(m.potential, 2)
	m.fitted.Fit(m.weight, m.unit)
}

func (m *local) Flux(dst, mass []float64) {
	simd.OpAbs.Apply(m.scratch, mass, nil, nil)
	simd.OpMul.Apply(m.scratch, m.scratch, mass, nil)
	m.fitted.Flux(dst, m.scratch)
	m.noise.addFlux(dst, mass)
}

func (m *local) Linearise(forward, backward, mass []float64) {
	simd.OpAbs.Apply(m.scratch, mass, nil, nil)
	floats.Scale(2, m.scratch)
	m.fitted.Derivatives(forward, backward, m.scratch)
	m.noise.addRates(forward, backward)
}

// response is that of the mobility ρ(ρ + ε) and the energy ρ ln ρ: P′ = ρ + ε, and its derivative and the mobility's.
func (p *Problem) response(out [][]float64, rho pde.Points, _ float64) {
	for i, r := range rho[0] {
		out[0][i], out[1][i], out[2][i], out[3][i] = r+p.Langevin, 1, r*(r+p.Langevin), 2*r+p.Langevin
	}
}

// squaredWeight is the matrix w² times the identity.
func (p *Problem) squaredWeight(out [][]float64, x pde.Points, t float64) {
	minorant := make([]float64, x.Len())
	p.Minorant(minorant, x, t)
	p.Potential(out[0], x, t)
	for i, v := range out[0] {
		out[0][i] = math.Exp(2*v - minorant[i])
	}
	if len(out) > 1 {
		clear(out[1])
		copy(out[2], out[0])
	}
}
