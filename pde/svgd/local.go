package svgd

import (
	"gonum.org/v1/gonum/floats"

	"github.com/fempde/fempde/internal/simd"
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
}

func (m *local) Linearise(forward, backward, mass []float64) {
	simd.OpAbs.Apply(m.scratch, mass, nil, nil)
	floats.Scale(2, m.scratch)
	m.fitted.Derivatives(forward, backward, m.scratch)
}
