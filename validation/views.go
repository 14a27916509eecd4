package validation

import (
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"

	"github.com/fempde/fempde/mesh"
	"github.com/fempde/fempde/pde"
	"github.com/fempde/fempde/validation/internal/law"
)

// View holds the samples and the solution on an even grid over one or two
// coordinates, to show where the samples are too many or too few.
type View struct {
	// Axes holds the numbers of the coordinates, and Edges the ends of the bins on each.
	Axes  []int
	Edges [][]float64
	// Expected and Found hold the shares of the solution and of the samples in each
	// bin. The first axis runs fastest.
	Expected, Found []float64
	// Excess holds the surplus of samples in each bin, in standard deviations of a right sampler.
	Excess []float64
}

// newViews returns a view of each pair of coordinates, with the solution's shares.
func (t *target) newViews(rules [2]*law.Rule, draws int) (views []View) {
	dim, bins := t.law.Dim, int(min(max(math.Sqrt(float64(draws)/8), 6), 32))
	if dim == 1 {
		bins, views = int(min(max(3*math.Cbrt(float64(draws)), 10), 80)), []View{{Axes: []int{0}}}
	}
	for a := range dim {
		for b := a + 1; b < dim; b++ {
			views = append(views, View{Axes: []int{a, b}})
		}
	}
	for j := range views {
		v := &views[j]
		for _, k := range v.Axes {
			// Heavy tails would leave the bulk in one bin.
			q := t.Quantiles(k, []float64{0.001, 0.1, 0.9, 0.999})
			lo, hi := max(q[0], q[1]-2*(q[2]-q[1])), min(q[3], q[2]+2*(q[2]-q[1]))
			room := max(0.12*(hi-lo), t.Spread()[k]/4)
			lo, hi = lo-room, hi+room
			// Mass that reaches across a seam shows at both ends.
			periodic := slices.ContainsFunc(t.domain.Periods(), func(period [2]float64) bool { return period[k] != 0 })
			if box := t.domain.Box(); periodic && (lo < box.Min[k] || hi > box.Max[k]) {
				lo, hi = box.Min[k], box.Max[k]
			}
			v.Edges = append(v.Edges, binEdges(bins, lo, hi, t.domain.Shape, k))
		}
		v.Expected = v.count(rules[0].X, rules[0].Weights)
		floats.Add(v.Expected, v.count(rules[1].X, rules[1].Weights))
		floats.Scale(0.5, v.Expected)
	}
	return views
}

// binEdges cuts a range of coordinate k into even bins. Where it passes the end of a
// shape, it keeps one bin beyond, so that no bin lies on both sides of a flat wall.
func binEdges(bins int, lo, hi float64, shape mesh.Shape, k int) []float64 {
	var before, after float64
	if shape != nil {
		box := shape.Bounds()
		hair := 1e-6 * (hi - lo) // a point on the wall is inside
		if lo < box.Min[k] {
			lo, before = box.Min[k]-hair, 1
		}
		if hi > box.Max[k] {
			hi, after = box.Max[k]+hair, 1
		}
	}
	width := (hi - lo) / (float64(bins) - before - after)
	return floats.Span(make([]float64, bins+1), lo-before*width, hi+after*width)
}

func (v *View) count(x pde.Points, shares []float64) []float64 {
	bins := len(v.Edges[0]) - 1
	counts := make([]float64, int(math.Pow(float64(bins), float64(len(v.Axes)))))
points:
	for i, share := range shares {
		bin := 0
		for j, k := range slices.Backward(v.Axes) {
			edges := v.Edges[j]
			place := (x[k][i] - edges[0]) / (edges[1] - edges[0])
			if !(place >= 0 && place < float64(bins)) {
				continue points
			}
			bin = bin*bins + int(place)
		}
		counts[bin] += share
	}
	return counts
}
