package svgd

import (
	"math"

	"gonum.org/v1/gonum/floats"

	"github.com/fempde/fempde/pde/internal/flow"
)

// noise is a share of the flux −(∇ρ + ρ∇V), which its methods add to a model's. A nil one adds nothing.
type noise struct {
	*flow.Fitted
	net                                *flow.Network
	conductance, unit, flux, potential []float64
}

func newNoise(net *flow.Network, share float64) *noise {
	if share == 0 {
		return nil
	}
	return &noise{Fitted: flow.NewFitted(net), net: net, unit: net.Reciprocals(), flux: net.NewEdgewise(),
		conductance: floats.ScaleTo(net.NewEdgewise(), share, net.Conductance)}
}

func (n *noise) follow(potential []float64) {
	if n != nil {
		n.potential = potential
		n.Follow(potential, 1)
		n.Fit(n.conductance, n.unit)
	}
}

func (n *noise) addFlux(dst, mass []float64) {
	if n != nil {
		n.Flux(n.flux, mass)
		floats.Add(dst, n.flux)
	}
}

func (n *noise) addRates(forward, backward []float64) {
	if n != nil {
		floats.Add(forward, n.Forward)
		floats.Add(backward, n.Backward)
	}
}

// addDissipation adds each edge's flux times the fall of ln ρ + V along it.
func (n *noise) addDissipation(dst, mass []float64) {
	// Beside an empty node the fall is infinite, but the flux is next to nothing.
	const steepest = 40
	if n == nil {
		return
	}
	n.Flux(n.flux, mass)
	for e, from := range n.net.From {
		to := n.net.To[e]
		fall := math.Log(max(mass[from]*n.unit[from], 1e-300) / max(mass[to]*n.unit[to], 1e-300))
		if part := n.flux[e] * (min(max(fall, -steepest), steepest) + n.potential[from] - n.potential[to]); part > 0 && part < math.Inf(1) {
			dst[e] += part
		}
	}
}
