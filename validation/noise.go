package validation

import (
	"cmp"
	"math"
	"math/rand/v2"
	"slices"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/stat"
	"gonum.org/v1/gonum/stat/distuv"

	"github.com/fempde/fempde/pde"
	"github.com/fempde/fempde/validation/internal/battery"
)

// cloud is one frame of samples, sorted into a target's bins.
type cloud struct {
	x       pde.Points
	systems int
	// shares sum to one.
	shares    []float64
	density   []float64
	sorted    battery.Sorted
	histogram battery.Histogram
}

func (c *cloud) particles() int { return len(c.shares) / c.systems }

// noise says how the statistics of a right sampler scatter.
type noise interface {
	// effective returns the number of independent draws that the samples stand for.
	effective() float64
	// chance returns the two-sided p-value of the mean got of feature j.
	chance(j int, got float64) float64
	// distance returns the law of the distance.
	distance() distanceLaw
	// observable returns the standard deviation of the mean of observable j, given its values.
	observable(j int, values []float64) float64
	// excess returns [View.Excess].
	excess(v *View) []float64
}

// distanceLaw is the law of a right sampler's distance, as an increasing function of a
// standard deviate.
type distanceLaw struct {
	// typical is the noise floor.
	typical float64
	// chance returns the probability of a greater distance, and critical is its inverse.
	chance, critical func(float64) float64
}

// deviate returns Student's distribution. With many degrees of freedom it is the normal.
func deviate(freedom float64) distuv.StudentsT {
	return distuv.StudentsT{Sigma: 1, Nu: min(max(freedom, 1), 1e5)}
}

// fitDistances fits a log-normal law to simulated distances, worth count independent
// ones. Its tail is a little heavier than theirs, and reaches levels that the simulation does not.
func fitDistances(distances []float64, count float64) distanceLaw {
	mean, variance := stat.MeanVariance(distances, nil)
	spread := math.Sqrt(math.Log1p(variance/(mean*mean)) + 1e-6)
	median, t := mean*math.Exp(-spread*spread/2), deviate(count-1)
	spread *= math.Sqrt(1 + 1/count)
	return distanceLaw{
		typical:  median,
		chance:   func(d float64) float64 { return t.CDF(-math.Log(max(d, 1e-300)/median) / spread) },
		critical: func(p float64) float64 { return median * math.Exp(-spread*t.Quantile(p)) },
	}
}

// boundDistances returns the law of offset + scale·|t|. That is the worst case for a
// sum of gaps whose sizes are known but whose correlations are not: all move together.
func boundDistances(offset, scale, freedom float64) distanceLaw {
	t := deviate(freedom)
	return distanceLaw{
		typical:  offset + scale*math.Sqrt(2/math.Pi),
		chance:   func(d float64) float64 { return 2 * t.CDF(-max(0, d-offset)/scale) },
		critical: func(p float64) float64 { return offset - scale*t.Quantile(p/2) },
	}
}

// scatter is the estimated variance of a mean.
type scatter struct{ variance, freedom float64 }

func wider(a, b scatter) scatter {
	if b.variance > a.variance {
		return b
	}
	return a
}

// upperQuartile returns one of the larger estimates. The largest would be mostly their noise.
func upperQuartile(all []scatter) scatter {
	if len(all) == 0 {
		return scatter{}
	}
	slices.SortFunc(all, func(a, b scatter) int { return cmp.Compare(a.variance, b.variance) })
	return all[3*len(all)/4]
}

// correlatedScatter returns the variance of the sum of a stationary series of mean
// zero, by Geyer's initial positive sequence.
func correlatedScatter(series []float64) scatter {
	n := len(series)
	lagged := func(lag int) float64 { return floats.Dot(series[lag:], series[:n-lag]) }
	sum, window := lagged(0), 1.0
	for lag := 1; lag+1 < n/2; lag += 2 {
		pair := lagged(lag) + lagged(lag+1)
		if pair <= 0 {
			break
		}
		sum, window = sum+2*pair, window+4
	}
	// Removing the mean has taken about window/n of the sum with it.
	return scatter{sum / max(1-window/float64(n), 0.25), float64(n) / window}
}

// batches cuts the points of a cloud into a series of groups.
type batches struct {
	// runs holds, for each group, the ends of its runs of points.
	runs       [][][2]int
	histograms []battery.Histogram
	shares     []float64
}

const mostBatches = 128

// batchRows groups the same rows of all the systems, and batchSystems whole systems.
func batchRows(t *target, c *cloud) *batches {
	n := c.particles()
	runs := make([][][2]int, min(n, mostBatches))
	for g := range runs {
		for first := 0; first < len(c.shares); first += n {
			runs[g] = append(runs[g], [2]int{first + g*n/len(runs), first + (g+1)*n/len(runs)})
		}
	}
	return newBatches(t, c, runs)
}

func batchSystems(t *target, c *cloud) *batches {
	runs := make([][][2]int, min(c.systems, mostBatches))
	for g := range runs {
		runs[g] = [][2]int{{g * c.systems / len(runs) * c.particles(), (g + 1) * c.systems / len(runs) * c.particles()}}
	}
	return newBatches(t, c, runs)
}

func newBatches(t *target, c *cloud, runs [][][2]int) *batches {
	b := &batches{runs: runs}
	for _, group := range runs {
		h := t.NewHistogram()
		for _, run := range group {
			h.Add(c.sorted, c.shares, run[0], run[1])
		}
		b.histograms, b.shares = append(b.histograms, h), append(b.shares, floats.Sum(h[0][:]))
	}
	return b
}

// centred takes from each group's sum its share of the total.
func (b *batches) centred(sums []float64) []float64 {
	floats.AddScaled(sums, -floats.Sum(sums), b.shares)
	return sums
}

func (b *batches) ofFeature(f *battery.Feature) []float64 {
	sums := make([]float64, len(b.runs))
	for g, h := range b.histograms {
		sums[g] = f.Of(h)
	}
	return b.centred(sums)
}

func (b *batches) ofValues(values, shares []float64) []float64 {
	sums := make([]float64, len(b.runs))
	for g, group := range b.runs {
		for _, run := range group {
			sums[g] += average(values[run[0]:run[1]], shares[run[0]:run[1]])
		}
	}
	return b.centred(sums)
}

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
