package svgd

import (
	"math"

	"gonum.org/v1/gonum/floats"

	"github.com/fempde/fempde/internal/convolve"
	"github.com/fempde/fempde/internal/simd"
	"github.com/fempde/fempde/pde/internal/flow"
)

// nonlocal is the flux ρw · k∗G on an even grid. G = −w(∇ρ + ρ∇V) is Scharfetter
// and Gummel's flux on the edges, which vanishes at the equilibrium, and each of
// its components is convolved on its own staggered grid.
type nonlocal struct {
	field
	fitted  *flow.Fitted
	grid    *convolve.Grid
	medians *convolve.Distances
	refuse  func(error)

	time, bandwidth float64
	// sigma and gain make the kernel gain times one of unit mass and width sigma.
	sigma, gain       float64
	spacing           [2]float64
	unit, conductance []float64
	// components holds G along each axis, times the width of a face.
	components            [2][]float64
	density, speed, inner []float64
}

func (p *Problem) newNonlocal(net *flow.Network, refuse func(error)) flow.Model {
	m := &nonlocal{field: p.newField(net), fitted: flow.NewFitted(net), refuse: refuse, unit: net.Reciprocals(),
		density: net.NewNodal(), conductance: net.NewEdgewise(), speed: net.NewEdgewise(), inner: net.Inner()}
	size := [2]int{1, 1}
	for k, nodes := range net.Axes {
		size[k], m.spacing[k] = len(nodes), (nodes[len(nodes)-1]-nodes[0])/float64(len(nodes)-1)
		m.components[k] = net.NewNodal()
	}
	m.grid = convolve.NewGrid(size, m.spacing)
	if p.Bandwidth.UsesMedian {
		m.medians = convolve.NewDistances(size, m.spacing)
	}
	return m
}

func (m *nonlocal) SetTime(t float64) {
	m.time = t
	m.update(t, 1)
	m.fitted.Follow(m.potential, 1)
	m.fitted.Fit(floats.MulTo(m.conductance, m.weight, m.net.Conductance), m.unit)
}

// setKernel follows the bandwidth rule, and reports whether that gave a bandwidth.
func (m *nonlocal) setKernel(mass []float64) bool {
	median := 0.0
	if m.medians != nil {
		median = m.medians.Median(mass)
	}
	bandwidth, err := m.Bandwidth.Checked(m.time, median)
	if err != nil {
		m.refuse(err)
		return false
	}
	if bandwidth == m.bandwidth {
		return true
	}
	m.bandwidth = bandwidth
	m.sigma, m.gain = m.scales(bandwidth)
	switch m.Kernel {
	case Bessel:
		m.grid.SetBessel(m.sigma)
	case Gaussian, RBF:
		m.grid.SetGaussian(m.sigma)
	default:
		m.grid.SetProfile(m.profile(bandwidth), 1/m.gain)
	}
	return true
}

// move sets m.speed to w·k∗G, times the width of a face.
func (m *nonlocal) move(mass []float64) {
	if !m.setKernel(mass) {
		clear(m.speed)
		return
	}
	m.fitted.Flux(m.speed, mass)
	alongX, alongY := m.speed[:len(mass)-1], m.speed[len(mass)-1:]
	clear(m.components[0][copy(m.components[0], alongX):])
	clear(m.components[1][copy(m.components[1], alongY):])
	m.grid.Apply(m.components[0], m.components[1])
	copy(alongX, m.components[0])
	copy(alongY, m.components[1])
	nx := len(m.net.Axes[0])
	for e := nx - 1; e < len(alongX); e += nx {
		alongX[e] = 0 // from the end of one row to the beginning of the next
	}
	simd.OpMul.Apply(m.speed, m.speed, m.weight, nil)
	floats.Scale(m.gain, m.speed)
}

// drain bounds the density on an edge by a multiple of that upwind, so that an
// empty node loses nothing. It binds only where the density is not resolved.
const drain = 4

// Flux carries the density of the upwind scheme of order 5. Nothing in the
// equation damps waves shorter than the bandwidth, so the scheme has to.
func (m *nonlocal) Flux(dst, mass []float64) {
	m.move(mass)
	simd.OpMul.Apply(m.density, mass, m.unit, nil)
	rho := m.density
	m.net.Lines(func(first, end, stride int) {
		flux, inner := dst[first:end], m.inner[first:end]
		for e, speed := range m.speed[first:end] {
			up, step := e, stride
			if speed < 0 {
				up, step = e+stride, -stride
			}
			here, next := rho[up], rho[up+step]
			carried := (here + next) / 2
			if inner[e] > 0 {
				carried = (2*rho[up-2*step] - 13*rho[up-step] + 47*here + 27*next - 3*rho[up+2*step]) * (1. / 60)
			}
			if most := drain * here; carried > most {
				carried = most
			} else if carried < 0 {
				carried = 0
			}
			flux[e] = speed * carried
		}
	})
	m.noise.addFlux(dst, mass)
}

// Dissipation gives each edge's part of ∫G·k∗G.
func (m *nonlocal) Dissipation(dst, mass []float64) {
	m.move(mass)
	m.fitted.Flux(dst, mass)
	for e, c := range m.net.Conductance {
		if c > 0 {
			dst[e] *= m.speed[e] / (c * m.weight[e])
		}
	}
	m.noise.addDissipation(dst, mass)
}

// Linearise gives upwind transport at the last speed, and the local equation's
// diffusion, damped as the kernel damps waves a few cells long.
func (m *nonlocal) Linearise(forward, backward, mass []float64) {
	if m.bandwidth == 0 {
		m.move(mass)
	}
	cells := m.sigma / max(m.spacing[0], m.spacing[1])
	damping := m.gain / (1 + 2*cells*cells)
	for e, from := range m.net.From {
		to := m.net.To[e]
		diffusion := damping * m.weight[e] * (math.Abs(mass[from])*m.unit[from] + math.Abs(mass[to])*m.unit[to]) / 2
		forward[e] = diffusion*m.fitted.Forward[e] + max(0, m.speed[e])*m.unit[from]
		backward[e] = diffusion*m.fitted.Backward[e] + max(0, -m.speed[e])*m.unit[to]
	}
	m.noise.addRates(forward, backward)
}
