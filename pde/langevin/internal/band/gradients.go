package band

import (
	"math"

	"gonum.org/v1/gonum/floats"

	"github.com/fempde/fempde/internal/simd"
	"github.com/fempde/fempde/pde/langevin/internal/slab"
)

// Slice holds the sums over one line of faces, from which a coupling's gradients are integrated.
type Slice struct {
	// At is the line's place, and Width its weight.
	At, Width float64
	// Marginal is the marginal's density, Slope its derivative, and Noise about its error.
	Marginal, Slope, Noise float64
	// Pull is the conditional mean of the cost's slope, and Range how far that slope varies.
	Pull, Range float64
	// Mean is the conditional mean of ε∂ln P + ∂c, and Squares the integral of P times its squared deviation.
	Mean, Squares float64
}

// Slices returns the lines of faces across axis a that the grid meets.
func (r *Run) Slices(a int) (slices []Slice) {
	s := r.flow.sides[a]
	s.eachFace(s.view, r.seen(a, r.Masses, nil), func(f int, values, slopes, rough []float64) {
		own := Slice{At: s.faces[f], Width: s.gaps[f], Marginal: simd.Sum(values), Slope: simd.Sum(slopes), Noise: floats.Norm(rough, 1),
			Pull: s.meanPull(f, values), Range: s.highest[f] - s.lowest[f]}
		// The flux over the density is a velocity, but only where the density is above its own noise.
		fluxes, weight := slopes, 0.0
		for k, pull := range s.row(s.pull, f) {
			fluxes[k] = s.epsilon*slopes[k] + (pull-own.Pull)*values[k]
			rough[k] = 1 / (math.Hypot(values[k], rough[k]) + slab.Vacuum)
			own.Mean, weight = own.Mean+fluxes[k]*(values[k]*rough[k]), weight+values[k]*(values[k]*rough[k])
		}
		if weight == 0 {
			return
		}
		own.Mean /= weight
		for k, flux := range fluxes {
			miss := flux - own.Mean*values[k]
			own.Squares += miss * (miss * rough[k])
		}
		own.Mean += own.Pull
		slices = append(slices, own)
	})
	return slices
}
