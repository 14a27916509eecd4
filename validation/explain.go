package validation

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"slices"
	"strings"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/stat"

	"github.com/fempde/fempde/pde"
	"github.com/fempde/fempde/validation/internal/law"
)

// Explanation is a shift or a change of scale that accounts for a mismatch. In each
// coordinate, the samples are like Scale·x + Shift for draws x of the solution.
type Explanation struct {
	Shift []float64 `json:"shift"`
	Scale []float64 `json:"scale"`
	// Complete is true if the samples pass once it is undone. Otherwise it accounts for
	// most of the distance.
	Complete bool   `json:"complete"`
	Text     string `json:"text"`
}

// displaced reports whether a mean or a variance of c is clearly off.
func (j judge) displaced(c *cloud) bool {
	const clearly = 1e-4
	for k, f := range j.Features {
		if f.Broad && j.noise.chance(k, f.Of(c.histogram)) < clearly {
			return true
		}
	}
	return false
}

// explain tries the simplest explanations first. It returns nil if none will do.
func (j judge) explain(ctx context.Context, c *cloud, distance float64) (*Explanation, error) {
	var partial *Explanation
	floor := j.noise.distance().typical + j.Error()
	left := (distance - floor) / 5
	// Samples that are shifted along a period are cut open where they are thin themselves.
	whole := j.chart.Turned(c.x, c.shares).Unroll(c.x)
	for _, e := range j.explanations(whole, c.shares) {
		if !(floats.Min(e.Scale) > 0) {
			continue
		}
		x := e.undo(whole)
		// The distance is cheap, and rules most of them out.
		if d := j.Distance(j.Gaps(j.Sort(x, c.density).Histogram(c.shares))); d > j.threshold() && d-floor > left {
			continue
		}
		undone, err := j.sortCloud(ctx, x, c.shares, c.systems)
		if err != nil {
			return nil, err
		}
		again := j.compare(undone)
		d := again.Distance
		if e.Complete = again.Consistent; e.Complete {
			e.Text = "The samples are " + e.Text + "; with that undone they pass."
			return &e, nil
		}
		if d-floor < left && distance > j.threshold() {
			e.Text = "The samples are " + e.Text + ", which explains most of the distance but not all."
			partial, left = &e, (d-floor)/2
		}
	}
	return partial, nil
}

func (e Explanation) undo(x pde.Points) pde.Points {
	x = law.Clone(x)
	for k := range x {
		floats.AddConst(-e.Shift[k], x[k])
		floats.Scale(1/e.Scale[k], x[k])
	}
	return x
}

// explanations fits straight lines to the quantiles of each coordinate of the samples,
// against those of the solution.
func (j judge) explanations(x pde.Points, shares []float64) []Explanation {
	dim, levels := len(x), floats.Span(make([]float64, 197), 0.01, 0.99)
	centers, shifts, scales := make([]float64, dim), make([]float64, dim), make([]float64, dim)
	var product, square float64 // for a scaling about the origin
	for k := range dim {
		want, got := j.Quantiles(k, levels), weightedQuantiles(x[k], shares, levels)
		centers[k] = stat.Mean(want, nil)
		shifts[k] = stat.Mean(got, nil) - centers[k]
		_, scales[k] = stat.LinearRegression(want, got, nil, false)
		unit := j.Spread()[k] * j.Spread()[k]
		product, square = product+floats.Dot(want, got)/unit, square+floats.Dot(want, want)/unit
	}
	same := func(v float64) []float64 { return slices.Repeat([]float64{v}, dim) }
	about := func(scales, shifts []float64, text string) Explanation {
		e := Explanation{Scale: scales, Shift: slices.Clone(shifts), Text: text}
		for k, center := range centers {
			e.Shift[k] += center * (1 - scales[k])
		}
		return e
	}
	common, shifted := stat.Mean(scales, nil), "shifted by "+j.formatShifts(shifts)
	scaled := func(factors ...float64) string { return "scaled by a factor " + formatFactors(factors) }
	const central = " about their centre"
	all := []Explanation{
		about(same(1), shifts, shifted),
		{Scale: same(product / square), Shift: same(0), Text: scaled(product / square)},
		about(same(common), same(0), scaled(common)+central),
		about(scales, same(0), scaled(scales...)+central),
		about(same(common), shifts, scaled(common)+central+", and "+shifted),
		about(scales, shifts, scaled(scales...)+central+", and "+shifted),
	}
	if j.chart != nil {
		return slices.Delete(all, 1, 2) // a torus has no origin to scale about
	}
	return all
}

// weightedQuantiles interpolates between the middles of the points' shares.
func weightedQuantiles(values, shares, levels []float64) []float64 {
	const mostPoints = 1 << 20
	var points [][2]float64
	total := 0.0
	for i, stride := 0, len(values)/mostPoints|1; i < len(values); i += stride {
		if shares[i] > 0 {
			points, total = append(points, [2]float64{values[i], shares[i]}), total+shares[i]
		}
	}
	quantiles := make([]float64, len(levels))
	if len(points) < 2 {
		return quantiles
	}
	slices.SortFunc(points, func(a, b [2]float64) int { return cmp.Compare(a[0], b[0]) })
	i, below := 0, points[0][1]/2
	gap := func() float64 { return (points[i][1] + points[i+1][1]) / 2 }
	for j, level := range levels {
		for ; i+2 < len(points) && below+gap() < level*total; i++ {
			below += gap()
		}
		quantiles[j] = points[i][0] + min(max((level*total-below)/gap(), 0), 1)*(points[i+1][0]-points[i][0])
	}
	return quantiles
}

// formatShifts rounds to the third digit of the largest shift, relative to the spreads.
func (j judge) formatShifts(shifts []float64) string {
	largest := floats.Norm(floats.DivTo(make([]float64, len(shifts)), shifts, j.Spread()), math.Inf(1))
	var words []string
	for k, shift := range shifts {
		unit := math.Pow(10, math.Floor(math.Log10(max(largest, 1e-9)*j.Spread()[k]))-2)
		words = append(words, fmt.Sprintf("%.4g", math.Round(shift/unit)*unit+0))
	}
	return tuple(words)
}

// formatFactors gives three digits, or as many as tell a factor from one.
func formatFactors(factors []float64) string {
	digits := 3
	if off := floats.Distance(factors, slices.Repeat([]float64{1}, len(factors)), math.Inf(1)); off < 0.015 {
		digits = 4
	}
	var words []string
	for _, factor := range factors {
		words = append(words, fmt.Sprintf("%#.*g", digits, factor))
	}
	return tuple(words)
}

func tuple(words []string) string {
	if len(words) == 1 {
		return words[0]
	}
	return "(" + strings.Join(words, ", ") + ")"
}
