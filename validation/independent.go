package validation

import (
	"math"
	"math/rand/v2"
	"slices"

	"gonum.org/v1/gonum/floats"

	"github.com/fempde/fempde/validation/internal/battery"
)

// independent is the noise of independent draws, or of as many as the samples are worth.
type independent struct {
	*target
	cloud *cloud
	// draws is the effective number for the slower broad features, of which the
	// estimate has so many degrees of freedom.
	draws, freedom float64
	// pooled is the number of points that count as one draw.
	pooled float64
	// squares is the histogram of the squared shares, if those differ, and heaviest the largest.
	squares  battery.Histogram
	heaviest float64
	// series holds the ways in which the points are cut to measure their correlation.
	series []*batches
	law    distanceLaw
}

// newIndependent measures what the cloud is worth. The systems of an interacting
// method count as one; for the others, the data tell how alike they are.
func newIndependent(t *target, c *cloud, interacting, chain bool, rng *rand.Rand) *independent {
	const leastSystems = 8
	in := &independent{target: t, cloud: c, pooled: 1, freedom: math.Inf(1), heaviest: floats.Max(c.shares)}
	switch {
	case interacting && c.systems > 1:
		in.pooled = float64(c.systems)
	case chain || c.systems > 1:
		in.series = append(in.series, batchRows(t, c))
		if chain && c.systems >= leastSystems {
			in.series = append(in.series, batchSystems(t, c))
		}
	}
	in.draws = 1 / (in.pooled * floats.Dot(c.shares, c.shares))
	if in.heaviest > floats.Min(c.shares) {
		in.squares = c.sorted.Histogram(floats.MulTo(make([]float64, len(c.shares)), c.shares, c.shares))
	}
	if in.squares == nil && in.series == nil {
		in.draws = math.Round(in.draws)
		const sets = 400
		in.law = fitDistances(t.Simulate(int(in.draws), sets, rng), sets)
		return in
	}
	// No feature is taken to mix faster than the slower broad ones: a chain that has
	// not yet visited a place shows no variance there.
	var broad []scatter
	widest := 1 / in.draws
	for _, f := range t.Features {
		if f.Broad {
			s := in.measured(f)
			broad = append(broad, scatter{s.variance / f.Variance, s.freedom})
			widest = max(widest, in.weighted(f, 0)/f.Variance)
		}
	}
	if s := upperQuartile(broad); s.variance > 1/in.draws {
		in.draws, in.freedom = 1/s.variance, s.freedom
	}
	in.law = boundDistances(0, t.Distance(t.Noise())*math.Sqrt(max(widest, 1/in.draws)), in.freedom)
	return in
}

// measured returns the variance of f's mean that the series show, scaled from the
// samples' spread to the law's. Otherwise samples that are too wide would pass for too
// few, and a chain that has hardly moved for many. A rare feature has no spread to go by.
func (in *independent) measured(f *battery.Feature) (s scatter) {
	for _, b := range in.series {
		s = wider(s, correlatedScatter(b.ofFeature(f)))
	}
	offset := f.Of(in.cloud.histogram) - f.Mean
	switch width := (f.Scatter(in.cloud.histogram) - offset*offset) / f.Variance; {
	case f.Broad && width > 1e-9:
		s.variance /= width
	default:
		s.variance /= max(1, width/2)
	}
	return s
}

// weighted returns the variance of f's mean that the weights cause. If the mean is off
// by some deviation, heavy points that would make up for it may be missing by chance.
func (in *independent) weighted(f *battery.Feature, deviation float64) float64 {
	if in.squares == nil {
		return 0
	}
	reach := f.High - f.Mean
	if deviation > 0 {
		reach = f.Mean - f.Low
	}
	return in.pooled * (f.Scatter(in.squares) + math.Abs(deviation)*reach*in.heaviest)
}

func (in *independent) effective() float64    { return in.draws }
func (in *independent) distance() distanceLaw { return in.law }

func (in *independent) chance(j int, got float64) float64 {
	f := in.Features[j]
	deviation := beyond(got, f.Mean-f.Error, f.Mean+f.Error)
	s := scatter{max(f.Variance/in.draws, in.weighted(f, deviation)), in.freedom}
	if deviation*deviation > s.variance { // otherwise it cannot matter
		s = wider(s, in.measured(f))
	}
	return 2 * deviate(s.freedom).CDF(-in.Surprise(f, deviation, f.Variance/s.variance))
}

// beyond returns by how much v lies above hi, or (negative) below lo.
func beyond(v, lo, hi float64) float64 { return v - min(max(v, lo), hi) }

func (in *independent) observable(j int, values []float64) float64 {
	shares, o := in.cloud.shares, in.observables[j]
	s := scatter{variance: o.variance * in.pooled * floats.Dot(shares, shares)}
	if in.squares != nil {
		terms := slices.Clone(values)
		floats.AddConst(-average(values, shares), terms)
		s.variance = in.pooled * average(floats.MulTo(terms, floats.MulTo(terms, terms, terms), shares), shares)
	}
	for _, b := range in.series {
		s = wider(s, correlatedScatter(b.ofValues(values, shares)))
	}
	return math.Sqrt(s.variance)
}

// excess uses Anscombe's scale, on which the noise of a count is one whatever its mean.
func (in *independent) excess(v *View) []float64 {
	z := make([]float64, len(v.Found))
	for b, found := range v.Found {
		z[b] = 2 * (math.Sqrt(in.draws*found+3./8) - math.Sqrt(in.draws*v.Expected[b]+3./8))
	}
	return z
}
