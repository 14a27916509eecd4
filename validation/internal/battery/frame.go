package battery

import (
	"fmt"
	"math"
	"slices"
	"strings"

	"gonum.org/v1/gonum/mat"
	"gonum.org/v1/gonum/stat"

	"github.com/fempde/fempde/pde"
	"github.com/fempde/fempde/validation/internal/torus"
)

// direction is the linear function a·(x − center), scaled to unit spread.
type direction []float64

// frame holds the coordinates in which the bulk of a law is round, so that no
// statistic depends on the units or on how thin the law is.
type frame struct {
	chart  torus.Chart
	center []float64
	// spread is that of each coordinate.
	spread []float64
	// axes are uncorrelated. The first is along the first coordinate.
	axes []direction
}

// newFrame takes the mean and covariance of x without its outermost points, which
// keeps both finite under heavy tails.
func newFrame(x pde.Points, chart torus.Chart) frame {
	const trimmed = 0.001
	dim, weights := len(x), slices.Repeat([]float64{1}, x.Len())
	for _, coordinate := range x {
		sorted := slices.Sorted(slices.Values(coordinate))
		lo, hi := quantile(sorted, trimmed), quantile(sorted, 1-trimmed)
		for i, v := range coordinate {
			if v < lo || v > hi {
				weights[i] = 0
			}
		}
	}
	f, correlation := frame{chart: chart}, mat.NewSymDense(dim, nil)
	for k := range x {
		mean, spread := stat.MeanStdDev(x[k], weights)
		f.center, f.spread = append(f.center, mean), append(f.spread, max(spread, 1e-12*math.Abs(mean), 1e-150))
		correlation.SetSym(k, k, 1+1e-10) // a law on a line is not quite singular
		for j := range k {
			correlation.SetSym(j, k, stat.Covariance(x[j], x[k], weights)/(f.spread[j]*f.spread[k]))
		}
	}
	var factor mat.Cholesky
	var lower, inverse mat.TriDense
	factor.Factorize(correlation)
	factor.LTo(&lower)
	_ = inverse.InverseTri(&lower) // it can only be ill conditioned, which does no harm
	for j := range dim {
		axis := make(direction, dim)
		for k := range axis {
			axis[k] = inverse.At(j, k) / f.spread[k]
		}
		f.axes = append(f.axes, axis)
	}
	return f
}

func quantile(sorted []float64, level float64) float64 {
	return sorted[min(int(level*float64(len(sorted))), len(sorted)-1)]
}

// directions returns the coordinates, and then directions that are evenly spread in
// the round frame.
func (f frame) directions() []direction {
	var all []direction
	for k, spread := range f.spread {
		all = append(all, make(direction, len(f.spread)))
		all[k][k] = 1 / spread
	}
	all = append(all, f.axes[1:]...)
	eighths := []float64{2, 6}
	if len(f.axes) == 2 {
		eighths = []float64{1, 2, 3, 5, 6, 7}
	}
	for j, first := range f.axes {
		for _, second := range f.axes[j+1:] {
			for _, turn := range eighths {
				sin, cos := math.Sincos(turn * math.Pi / 8)
				mixed := make(direction, len(first))
				for k := range mixed {
					mixed[k] = cos*first[k] + sin*second[k]
				}
				all = append(all, mixed)
			}
		}
	}
	return all
}

// project sets out to the direction's function at x.
func (f frame) project(out []float64, d direction, x pde.Points) []float64 {
	clear(out)
	for k, a := range d {
		if center := f.center[k]; a != 0 {
			for i, v := range x[k] {
				out[i] += a * (v - center)
			}
		}
	}
	return out
}

// round returns x in the round frame.
func (f frame) round(x pde.Points) pde.Points {
	x, z := f.chart.Unroll(x), pde.NewPoints(len(x), x.Len())
	for k, axis := range f.axes {
		f.project(z[k], axis, x)
	}
	return z
}

// describe returns a direction as a formula such as "x − 0.41 y", and the map from
// the direction's function to that formula's value.
func (f frame) describe(d direction, names []string) (formula string, value func(float64) float64) {
	largest, offset := 0, 0.0
	for k := range d {
		if math.Abs(d[k]*f.spread[k]) > 1.05*math.Abs(d[largest]*f.spread[largest]) {
			largest = k
		}
	}
	formula = names[largest]
	for k := range d {
		a := d[k] / d[largest]
		offset += a * f.center[k]
		if k != largest && math.Abs(a*f.spread[k]) > 0.03*f.spread[largest] {
			sign := "+"
			if a < 0 {
				sign = "−"
			}
			formula += strings.Replace(fmt.Sprintf(" %s %.2g %s", sign, math.Abs(a), names[k]), " 1 ", " ", 1)
		}
	}
	return formula, func(v float64) float64 { return offset + v/d[largest] }
}
