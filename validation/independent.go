package validation

import (
	"math"
	"math/rand/v2"

	"gonum.org/v1/gonum/floats"

	"github.com/fempde/fempde/validation/internal/battery"
)

// independent is the noise of independent draws, or of as many as the samples are worth.
type independent struct {
	*target
	cloud *cloud
	// points is the effective number if nothing is correlated. draws is that for the slower
	// broad features, of which the estimate has so many degrees of freedom.
	points, draws, freedom float64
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
	in, m := &independent{target: t, cloud: c, pooled: 1, freedom: math.Inf(1), heaviest: floats.Max(c.shares)}, len(c.systems)
	switch {
	case interacting && m > 1:
		in.pooled = float64(m)
	case chain || m > 1:
		in.series = append(in.series, batchRows(c).sort(t, c))
	}
	in.points = 1 / (in.pooled * floats.Dot(c.shares, c.shares))
	if in.heaviest > floats.Min(c.shares) {
		in.squares = c.sorted.Histogram(floats.MulTo(make([]float64, len(c.shares)), c.shares, c.shares))
	}
	if in.squares == nil && in.series == nil {
		in.points = math.Round(in.points)
		const sets = 400
		in.draws, in.law = in.points, fitDistances(t.Simulate(int(in.points), sets, rng), sets)
		return in
	}
	in.findSlowest()
	// Many chains that are each too short to show their own memory show it by how they differ.
	// Longer ones must agree, or one that is wrong would pass for noise.
	if chain && in.series != nil && m >= leastSystems && in.draws < float64(2*MinSamples*m) {
		in.series = append(in.series, batchSystems(c).sort(t, c))
		in.findSlowest()
	}
	widest := 1 / in.draws
	for _, f := range t.Features {
		if f.Broad {
			widest = max(widest, in.weighted(f, 0)/f.Variance)
		}
	}
	in.law = boundDistances(0, t.Distance(t.Noise())*math.Sqrt(widest), in.freedom)
	return in
}

// findSlowest sets the number of draws to what the slower broad features are worth.
func (in *independent) findSlowest() {
	var broad []scatter
	for _, f := range in.Features {
		if f.Broad {
			s, _ := in.measured(f)
			broad = append(broad, scatter{s.variance / f.Variance, s.freedom})
		}
	}
	in.draws, in.freedom = in.points, math.Inf(1)
	if s := upperQuartile(broad); s.variance > 1/in.points {
		in.draws, in.freedom = 1/s.variance, s.freedom
	}
}

// unseen returns the variance of a mean that comes from a part of the law's variance
// which the samples do not show. A chain has no measure of places that it has yet to
// visit, so they are taken to mix as slowly as anything does.
func (in *independent) unseen(variance float64) scatter {
	return scatter{max(0, variance) * (1/in.draws - 1/in.points), math.Inf(1)}
}

// measured returns the variance of f's mean that the series show, scaled from the
// samples' spread to the law's. Otherwise samples that are too wide would pass for too
// few, and a chain that has hardly moved for many. A rare feature has no spread to go by.
// The width is the samples' variance over the law's.
func (in *independent) measured(f *battery.Feature) (s scatter, width float64) {
	for _, b := range in.series {
		s = wider(s, correlatedScatter(b.ofFeature(f)))
	}
	offset := f.Of(in.cloud.histogram) - f.Mean
	switch width = (f.Scatter(in.cloud.histogram) - offset*offset) / f.Variance; {
	case f.Broad && width > 1e-9:
		s.variance /= width
	default:
		s.variance /= max(1, width/2)
	}
	return s, width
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

// chance judges a feature by its own autocorrelation, so a slow coordinate does not excuse a fast one.
func (in *independent) chance(j int, got float64) float64 {
	f := in.Features[j]
	deviation := beyond(got, f.Mean-f.Error, f.Mean+f.Error)
	s := scatter{max(f.Variance/in.points, in.weighted(f, deviation)), math.Inf(1)}
	if in.series != nil && deviation*deviation > s.variance { // otherwise it cannot matter
		own, width := in.measured(f)
		s = wider(s, own).plus(in.unseen((1 - width) * f.Variance))
	}
	return 2 * deviate(s.freedom).CDF(-in.Surprise(f, deviation, f.Variance/s.variance))
}

// beyond returns by how much v lies above hi, or (negative) below lo.
func beyond(v, lo, hi float64) float64 { return v - min(max(v, lo), hi) }

// observable goes by the larger of the law's variance and the samples'. The first allows
// for rare large values that are missing, and the second for those that are there.
func (in *independent) observable(j int, values []float64) (scatter, float64) {
	shares, o := in.cloud.shares, in.observables[j]
	variance, ofMean := moments(values, shares)
	s := scatter{max(o.variance/in.points, in.pooled*ofMean), math.Inf(1)}
	for _, b := range in.series {
		s = wider(s, correlatedScatter(b.ofValues(values, shares)))
	}
	return s.plus(in.unseen(o.variance - variance)), o.mean
}

// excess uses Anscombe's scale, on which the noise of a count is one whatever its mean.
func (in *independent) excess(v *View) []float64 {
	z := make([]float64, len(v.Found))
	for b, found := range v.Found {
		z[b] = 2 * (math.Sqrt(in.draws*found+3./8) - math.Sqrt(in.draws*v.Expected[b]+3./8))
	}
	return z
}
