package validation

import (
	"cmp"
	"math"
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
	systems []span
	// shares sum to one.
	shares    []float64
	density   []float64
	sorted    battery.Sorted
	histogram battery.Histogram
	// rows, unless nil, holds each point's place in the samples.
	rows []int
}

func (c *cloud) row(i int) int {
	if c.rows == nil {
		return i
	}
	return c.rows[i]
}

func (c *cloud) particles() int { return len(c.shares) / len(c.systems) }

// noise says how the statistics of a right sampler scatter.
type noise interface {
	// effective returns the number of independent draws that the samples stand for.
	effective() float64
	// chance returns the two-sided p-value of the mean got of feature j.
	chance(j int, got float64) float64
	// distance returns the law of the distance.
	distance() distanceLaw
	// observable returns the variance and the expectation of the mean of observable j, given its values.
	observable(j int, values []float64) (s scatter, expected float64)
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

// plus returns the sum of two estimates, with Welch and Satterthwaite's degrees of freedom.
func (s scatter) plus(other scatter) scatter {
	sum := s.variance + other.variance
	if s.variance == 0 || other.variance == 0 {
		return wider(s, other)
	}
	a, b := s.variance/sum, other.variance/sum
	return scatter{sum, 1 / (a*a/s.freedom + b*b/other.freedom)}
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
// zero, by Geyer's initial positive sequence (Statistical Science 7, 1992).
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
	runs       [][]span
	histograms []battery.Histogram
	shares     []float64
}

const (
	mostBatches = 128
	// leastSystems is the number of chains that can be judged by how they differ.
	leastSystems = 8
)

// batchRows groups the same stretch of each system, and batchSystems whole systems.
func batchRows(c *cloud) *batches {
	runs := make([][]span, min(c.particles(), mostBatches))
	for g := range runs {
		for _, system := range c.systems {
			first, n := system[0], system[1]-system[0]
			runs[g] = append(runs[g], span{first + g*n/len(runs), first + (g+1)*n/len(runs)})
		}
	}
	return newBatches(c, runs)
}

func batchSystems(c *cloud) *batches {
	m := len(c.systems)
	runs := make([][]span, min(m, mostBatches))
	for g := range runs {
		runs[g] = []span{{c.systems[g*m/len(runs)][0], c.systems[(g+1)*m/len(runs)-1][1]}}
	}
	return newBatches(c, runs)
}

func newBatches(c *cloud, runs [][]span) *batches {
	b := &batches{runs: runs, shares: make([]float64, len(runs))}
	for g, group := range runs {
		for _, run := range group {
			b.shares[g] += floats.Sum(c.shares[run[0]:run[1]])
		}
	}
	return b
}

// sort adds the histograms, which [batches.ofFeature] needs.
func (b *batches) sort(t *target, c *cloud) *batches {
	for _, group := range b.runs {
		h := t.NewHistogram()
		for _, run := range group {
			h.Add(c.sorted, c.shares, run[0], run[1])
		}
		b.histograms = append(b.histograms, h)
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
