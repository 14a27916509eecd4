package svgd

import (
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/stat"

	"github.com/fempde/fempde/internal/par"
	"github.com/fempde/fempde/internal/simd"
	"github.com/fempde/fempde/pde"
	"github.com/fempde/fempde/pde/internal/paths"
)

// pathWeight is w at the points of a cloud. It levels off in the tails, where it would fling points of no mass about.
// Any weight has the same equilibrium, and the level rises with the accuracy, so two runs show what it costs.
type pathWeight struct {
	*Problem
	// level is ln w's, which the first cloud sets.
	level *float64
	// values holds w, masses the points' times w, and slopes ∇ln w.
	values, masses []float64
	slopes         pde.Points
}

// pull sets dst to each point's mass times ∇w − w∇V, and returns the masses times w.
func (w *pathWeight) pull(dst pde.Points, c *paths.Cloud, t, accuracy float64) []float64 {
	par.For(len(c.Mass), 1024, func(_, lo, hi int) { w.Gradient(dst.Slice(lo, hi), c.X.Slice(lo, hi), t) })
	masses := c.Mass
	if w.Minorant != nil {
		w.follow(c, dst, t, accuracy)
		masses = w.masses
	}
	for k, component := range dst {
		if floats.Scale(-1, component); w.Minorant != nil {
			floats.Add(component, w.slopes[k])
		}
		floats.Mul(component, masses)
	}
	return masses
}

// follow sets the weight at a cloud, where V has the given gradient.
func (w *pathWeight) follow(c *paths.Cloud, gradient pde.Points, t, accuracy float64) {
	const sharpness = 4
	if n := len(c.Mass); len(w.values) != n {
		w.values, w.masses, w.slopes = make([]float64, n), make([]float64, n), pde.NewPoints(len(c.X), n)
	}
	w.Potential(w.values, c.X, t)
	w.Minorant(w.masses, c.X, t)
	w.MinorantGradient(w.slopes, c.X, t)
	if floats.AddScaled(w.values, -0.5, w.masses); w.level == nil {
		logs, masses := slices.Clone(w.values), slices.Clone(c.Mass)
		stat.SortWeighted(logs, masses)
		w.level = new(1 + max(stat.Mean(logs, masses)-0.6*math.Log(accuracy), stat.Quantile(1-accuracy, stat.Empirical, logs, masses)))
	}
	for i, log := range w.values {
		over := math.Exp(-sharpness * math.Abs(log-*w.level))
		share := 1 / (1 + over)
		if w.values[i] = min(log, *w.level) - math.Log1p(over)/sharpness; log > *w.level {
			share = 1 - share
		}
		for k, slope := range w.slopes {
			slope[i] = share * (gradient[k][i] - slope[i]/2)
		}
	}
	simd.Exp(w.values, w.values)
	floats.MulTo(w.masses, c.Mass, w.values)
}

// apply multiplies a field by w, and brings its divergence up to date unless that is nil.
func (w *pathWeight) apply(field pde.Points, divergence []float64) {
	if w.Minorant == nil {
		return
	}
	for k, component := range field {
		if divergence != nil {
			simd.OpMulAdd.Apply(divergence, w.slopes[k], component, divergence)
		}
		floats.Mul(component, w.values)
	}
	if divergence != nil {
		floats.Mul(divergence, w.values)
	}
}
