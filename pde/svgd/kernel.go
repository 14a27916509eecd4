package svgd

import (
	"math"
	"slices"

	"github.com/fempde/fempde/internal/convolve"
	"github.com/fempde/fempde/internal/scalar"
	"github.com/fempde/fempde/pde"
	"github.com/fempde/fempde/pde/internal/paths"
)

// profiles holds the named kernels that are smooth, on the line and in the plane.
var profiles = map[Kernel][2]string{
	Gaussian: {"exp(-(r/h)^2/2)/(sqrt(2*pi)*h)", "exp(-(r/h)^2/2)/(2*pi*h^2)"},
	RBF:      {"exp(-r^2/h)", "exp(-r^2/h)"},
	IMQ:      {"1/sqrt(1 + r^2/h)", "1/sqrt(1 + r^2/h)"},
}

// profile returns the kernel of a bandwidth.
func (p *Problem) profile(bandwidth float64) convolve.Profile {
	return func(out, r []float64) { p.Profile(out, pde.Points{r, slices.Repeat([]float64{bandwidth}, len(r))}, 0) }
}

// scales returns the kernel of a bandwidth as gain times one of unit mass and width sigma, which
// for some kernels is only so near the origin.
func (p *Problem) scales(bandwidth float64) (sigma, gain float64) {
	dim := float64(p.Domain.Dim)
	switch p.Kernel {
	case Gaussian, Bessel:
		return bandwidth, 1
	case RBF:
		return math.Sqrt(bandwidth / 2), math.Pow(math.Pi*bandwidth, dim/2)
	}
	peak := make([]float64, 1)
	p.profile(bandwidth)(peak, []float64{0})
	sigma = p.profile(bandwidth).Width()
	return sigma, peak[0] * math.Pow(2*math.Pi*sigma*sigma, dim/2)
}

// checkProfile refuses a [Radial] kernel unless it is finite and positive definite, at the
// bandwidth that a median of 1 gives at the start.
func (p *Problem) checkProfile() error {
	if p.Profile == nil {
		return pde.Refuse(equation+".kernel", "a radial kernel needs its profile")
	}
	bandwidth := p.Bandwidth.At(p.Time.Start, 1)
	if !(bandwidth > 0 && scalar.Finite(bandwidth)) {
		bandwidth = 1
	}
	if err := p.profile(bandwidth).Check(p.Domain.Dim); err != nil {
		return pde.Refuse(equation+".kernel", "%v", err)
	}
	return nil
}

// newVelocity returns −w·k∗[w(∇ρ + ρ∇V)], for a smooth kernel.
func (p *Problem) newVelocity() paths.Velocity {
	// Errors of the median and the sums add up over a run, so they are kept this many times smaller than a step's.
	const medianGain, sumGain = 25, 5
	var sums convolve.Stein
	var medians convolve.Scattered
	var last, spacing, width float64
	weight := pathWeight{Problem: p}
	return func(speed pde.Points, divergence []float64, c *paths.Cloud, t, accuracy float64) float64 {
		median := 0.0
		if p.Bandwidth.UsesMedian {
			median = c.Median(&medians, accuracy/medianGain)
		}
		bandwidth, err := p.Bandwidth.Checked(t, median)
		if err != nil {
			return math.NaN() // the grids take over, and refuse it
		}
		kernel := p.profile(bandwidth)
		if bandwidth != last {
			width = kernel.Width()
			last, spacing = bandwidth, kernel.Spacing(width, max(accuracy/sumGain, 1e-12))
		}
		if !sums.Sum(speed, divergence, c.X, speed, weight.pull(speed, c, t, accuracy), kernel, spacing) {
			return math.NaN()
		}
		weight.apply(speed, divergence)
		// A kernel that is less smooth than a Gaussian needs a finer grid, and so do the cells.
		return min(width, spacing*[2]float64{30, 2.3}[len(speed)-1])
	}
}
