package particles

import (
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/spatial/r2"
	"gonum.org/v1/gonum/stat"

	"github.com/fempde/fempde/internal/par"
	"github.com/fempde/fempde/internal/scalar"
	"github.com/fempde/fempde/pde"
	"github.com/fempde/fempde/validation/internal/wall"
)

// addScaled sets dst to x + a·y.
func addScaled(dst, x pde.Points, a float64, y pde.Points) {
	for k := range dst {
		floats.AddScaledTo(dst[k], x[k], a, y[k])
	}
}

func finite(x pde.Points) bool {
	return !slices.ContainsFunc(x, func(coordinate []float64) bool {
		return !scalar.Finite(floats.Sum(coordinate))
	})
}

// sortedSample returns a few hundred of the values, from all over, in order.
func sortedSample(values []float64) (some []float64) {
	const mostPoints = 512
	for i := 0; i < len(values); i += par.Chunks(len(values), mostPoints) {
		some = append(some, values[i])
	}
	slices.Sort(some)
	return some
}

// bulkSpread returns a length typical of x: the interquartile range of its narrowest
// coordinate, scaled to be a Gaussian's standard deviation. It is zero for one point.
func bulkSpread(x pde.Points) float64 {
	const normalRange = 1.349
	least := math.Inf(1)
	for _, coordinate := range x {
		some := sortedSample(coordinate)
		if width := stat.Quantile(0.75, stat.Empirical, some, nil) - stat.Quantile(0.25, stat.Empirical, some, nil); width > 0 {
			least = min(least, width/normalRange)
		}
	}
	if math.IsInf(least, 1) {
		return 0
	}
	return least
}

// medians returns the point whose coordinates are about the medians of those of x.
func medians(x pde.Points) (middle pde.Points) {
	for _, coordinate := range x {
		middle = append(middle, []float64{stat.Quantile(0.5, stat.Empirical, sortedSample(coordinate), nil)})
	}
	return middle
}

// evaluate calls f on all cores.
func evaluate(f pde.VectorFunc, out, x pde.Points, t float64) {
	par.For(x.Len(), 4096, func(_, lo, hi int) { f(out.Slice(lo, hi), x.Slice(lo, hi), t) })
}

// probe evaluates a function at one point at a time.
type probe struct {
	f      pde.VectorFunc
	x, out pde.Points
	values []float64
}

func newProbe(f pde.VectorFunc, dim, components int) *probe {
	values := make([]float64, components)
	return &probe{f, pde.NewPoints(dim, 1), slices.Collect(slices.Chunk(values, 1)), values}
}

// at returns the components at p, which are valid until the next call.
func (b *probe) at(p r2.Vec, t float64) []float64 {
	wall.Put(b.x, 0, p)
	b.f(b.out, b.x, t)
	return b.values
}

func assign(dst, src pde.Points) {
	for k := range dst {
		copy(dst[k], src[k])
	}
}

func lengths(v pde.Points) []float64 {
	speeds := make([]float64, v.Len())
	for _, component := range v {
		for i, c := range component {
			speeds[i] = math.Hypot(speeds[i], c)
		}
	}
	return speeds
}

func rootMeanSquare(v pde.Points) (size float64) {
	for _, component := range v {
		size += floats.Dot(component, component)
	}
	return math.Sqrt(size / float64(v.Len()))
}
