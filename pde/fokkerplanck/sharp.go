package fokkerplanck

import (
	"math"

	"github.com/fempde/fempde/internal/simd"
	"github.com/fempde/fempde/pde/internal/flow"
)

// sharpener removes the numerical diffusion of the Scharfetter–Gummel flux. At a
// large Péclet number z that flux carries the density upwind of an edge, not that
// at its middle, and is only of first order.
//
// Let ln ρ rise by g along the edge, and S(x) = sinh(x/2)/(x/2). Multiplied by
// S(z)/(S(z + g)·S(g)), the flux moves every exponential profile exactly, and its
// error is a series in h² whatever z is. The factor's logarithm is expanded in
// d = tanh(g/2), which stays bounded at an empty node. Differences of d add the
// curvature's part, and damp ripples at fifth order. Being positive and bounded, the
// factor keeps the density positive, the equilibrium fixed and the free energy falling.
type sharpener struct {
	net *flow.Network
	// lean and spread are the first two derivatives of ln S at z.
	lean, spread []float64
	// inner is 1 on edges that have two more on each side along their line.
	inner                  []float64
	density, slope, factor []float64
}

func newSharpener(net *flow.Network) *sharpener {
	edgewise := net.NewEdgewise
	s := &sharpener{net, edgewise(), edgewise(), edgewise(), net.NewNodal(), edgewise(), edgewise()}
	c := net.Conductance
	net.Lines(func(first, end, stride int) {
		for e := first + 2*stride; e < end-2*stride; e++ {
			if min(c[e-2*stride], c[e-stride], c[e+stride], c[e+2*stride]) > 0 {
				s.inner[e] = 1
			}
		}
	})
	return s
}

func (s *sharpener) fit(rise []float64) {
	tanh := s.factor
	simd.OpMul.Apply(tanh, rise, []float64{0.5}, nil)
	simd.OpTanh.Apply(tanh, tanh, nil, nil)
	for e, z := range rise {
		switch coth := 1 / tanh[e]; {
		case math.Abs(z) > 0.05:
			s.lean[e], s.spread[e] = coth/2-1/z, 1/(z*z)-(coth*coth-1)/4
		case math.IsNaN(z): // the edge is closed
			s.lean[e], s.spread[e] = 0, 0
		default:
			s.lean[e], s.spread[e] = z*(1./12-z*z*(1./720-z*z/30240)), 1./12-z*z*(1./240-z*z/6048)
		}
	}
}

// factors returns the factor on each edge, until the next call.
func (s *sharpener) factors(mass, unit []float64) []float64 {
	simd.OpMul.Apply(s.density, mass, unit, nil)
	simd.OpMax.Apply(s.density, s.density, []float64{1e-200}, nil)
	s.net.Combine(s.slope, simd.OpSub, s.density)
	s.net.Combine(s.factor, simd.OpAdd, s.density)
	simd.OpDiv.Apply(s.slope, s.slope, s.factor, nil)
	log, lean, spread := s.factor[:len(s.slope)], s.lean[:len(s.slope)], s.spread[:len(s.slope)]
	for e, d := range s.slope {
		log[e] = -2 * d * (lean[e]*(1+d*d*(1./3)) + (spread[e]+1./12)*d)
	}
	s.net.Lines(func(first, end, stride int) {
		lo, n := first+2*stride, end-first-4*stride
		if n <= 0 {
			return
		}
		at := func(offset int) []float64 { return s.slope[lo+offset*stride:][:n] }
		a, b, c, d, e := at(-2), at(-1), at(0), at(1), at(2)
		log, lean, inner := log[lo:][:n], lean[lo:][:n], s.inner[lo:][:n]
		for i := range log {
			log[i] += inner[i] * (lean[i]*(a[i]+e[i]-4*(b[i]+d[i])+6*c[i])*(1./15) - (d[i]-b[i])*(1./6))
		}
	})
	simd.Exp(log, log)
	return log
}
