package flow

import (
	"math"

	"gonum.org/v1/gonum/floats"

	"github.com/fempde/fempde/internal/convolve"
	"github.com/fempde/fempde/internal/scalar"
	"github.com/fempde/fempde/pde"
)

// loosestSums is the least accuracy that a kernel's smoothness must allow.
const loosestSums = 1e-4

func (f *Flow) discrepancyKernel() convolve.Profile {
	return func(out, r []float64) { f.KSD(out, pde.Points{r}, 0) }
}

func (f *Flow) checkDiscrepancy() error {
	if f.KSD == nil {
		return nil
	}
	if f.Gradient == nil {
		return pde.Refuse(f.key("ksd"), "it is a discrepancy from the target, so it needs a potential with its gradient, and a positive temperature")
	}
	if f.Exits != nil || f.Domain.Periods() != nil {
		return pde.Refuse(f.key("ksd"), "it has no meaning beside exits or periodic sides")
	}
	k := f.discrepancyKernel()
	if err := k.Check(f.Domain.Dim); err != nil {
		return pde.Refuse(f.key("ksd"), "%v", err)
	}
	if math.IsNaN(k.Spacing(k.Width(), loosestSums)) {
		return pde.Refuse(f.key("ksd"), "the discrepancy needs a smooth kernel, and this one has a kink")
	}
	return nil
}

// discrepancy returns ksd, if it is asked for, under a quadrature rule for the density. It is
// E[div v − v·∇V/T] for the velocity v of SVGD (Liu, Lee and Jordan, ICML 2016).
func (f *Flow) discrepancy(x pde.Points, mass []float64, t float64) pde.Quantities {
	if f.KSD == nil {
		return nil
	}
	k, gradient := f.discrepancyKernel(), pde.NewPoints(len(x), x.Len())
	f.Gradient(gradient, x, t)
	width, accuracy, spacing := k.Width(), max(f.Target()/3000, 1e-12), math.NaN()
	for ; math.IsNaN(spacing) && accuracy <= loosestSums; accuracy *= 3 {
		spacing = k.Spacing(width, accuracy)
	}
	// A point counts by its mass and its pull.
	sizes, peak := make([]float64, len(mass)), make([]float64, 1)
	k(peak, []float64{0})
	for i, m := range mass {
		if sizes[i] = math.Abs(m) * (1/width + math.Hypot(gradient[0][i], gradient[len(x)-1][i])/f.Temperature); !scalar.Finite(sizes[i]) {
			sizes[i] = 0
		}
	}
	// Light points far out are left out, the more if no grid can hold the rest.
	total := floats.Sum(sizes)
	for least := 1e-3 * accuracy * total / float64(len(mass)); least < total; least *= 100 {
		kept, pull, weights, lost := make(pde.Points, len(x)), make(pde.Points, len(x)), []float64{}, 0.0
		for i, size := range sizes {
			if size < least {
				lost += size
				continue
			}
			for j := range x {
				kept[j], pull[j] = append(kept[j], x[j][i]), append(pull[j], -mass[i]*gradient[j][i]/f.Temperature)
			}
			weights = append(weights, mass[i])
		}
		speed, divergence := pde.NewPoints(len(x), len(weights)), make([]float64, len(weights))
		if len(weights) > 0 && new(convolve.Stein).Sum(speed, divergence, kept, pull, weights, k, spacing) {
			value := floats.Dot(weights, divergence)
			for j := range speed {
				value += floats.Dot(speed[j], pull[j])
			}
			// It is a squared norm, and these are errors of the norm.
			off := (accuracy*total + lost) * math.Sqrt(peak[0])
			return pde.Quantities{{Name: "ksd", Value: max(0, value), Error: off * (2*math.Sqrt(math.Abs(value)) + off)}}
		}
	}
	return pde.Quantities{{Name: "ksd", Error: math.Inf(1)}}
}
