package validation

import (
	"math"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/stat"

	"github.com/fempde/fempde/validation/internal/battery"
)

// replicas is the noise of the built-in method, measured on replicas of one system.
//
// A finite system is biased, so a statistic is judged by how far it lies outside the
// stretch from the mesh's value to the replicas' mean.
type replicas struct {
	*target
	cloud, simulated *cloud
	// count is the number of independent replicas that the simulated systems are worth.
	count float64
	// means and variances hold those of each feature over the replicas.
	means, variances []float64
	// skews holds each one's skewness, less its standard error, for a mean field. Otherwise it is zero.
	skews []float64
	// share is the variance of the mean over the cloud's systems, as a share of that for one.
	share   float64
	systems *batches
	// observed holds the mean and the variance of each observable over the replicas.
	observed [][2]float64
	law      distanceLaw
}

// newReplicas measures the systems of simulated, which have as many particles as c's. collective says that they are those of
// a mean field, where one motion of the whole cloud may make most of the noise. That may be skewed, and their series cannot then show that they are independent.
func newReplicas(t *target, c, simulated *cloud, collective bool) *replicas {
	r := &replicas{target: t, cloud: c, simulated: simulated, count: float64(len(simulated.systems)), share: 1}
	n, each := simulated.particles(), make([]battery.Histogram, len(simulated.systems))
	for j := range each {
		each[j] = t.NewHistogram()
		each[j].Add(simulated.sorted, simulated.shares, j*n, (j+1)*n)
		for p := range each[j] {
			floats.Scale(r.count, each[j][p][:])
		}
	}
	values := make([]float64, len(each))
	var memories []scatter
	for _, f := range t.Features {
		for j, h := range each {
			values[j] = f.Of(h)
		}
		mean, variance := stat.MeanVariance(values, nil)
		r.means, r.variances = append(r.means, mean), append(r.variances, variance)
		skew := 0.0
		if collective && variance > 0 {
			skew = stat.Skew(values, nil)
			skew = math.Copysign(max(0, math.Abs(skew)-math.Sqrt(6/r.count)), skew)
		}
		r.skews = append(r.skews, skew)
		if floats.AddConst(-mean, values); f.Broad && variance > 0 && !collective {
			memories = append(memories, scatter{variance: correlatedScatter(values).variance / (variance * r.count)})
		}
	}
	// Snapshots of a chain are not quite independent, and then vary less than they should.
	memory := max(1, upperQuartile(memories).variance)
	unbiased := (r.count - 1) / max(r.count-memory, 1)
	floats.Scale(unbiased, r.variances)
	r.count /= memory
	for _, o := range t.observables {
		all := o.values(simulated.x, simulated.shares, simulated.systems...)
		for j := range values {
			values[j] = stat.Mean(all[j*n:(j+1)*n], nil)
		}
		mean, variance := stat.MeanVariance(values, nil)
		r.observed = append(r.observed, [2]float64{mean, variance * unbiased})
	}
	if len(c.systems) > 1 {
		r.measureSystems()
	}
	r.measureDistance(each, t.Gaps(simulated.histogram))
	return r
}

// measureSystems finds how alike the cloud's systems are, since snapshots of one run
// are worth less than replicas. A long series shows it by its correlation, and a
// short one by varying less than replicas do.
func (r *replicas) measureSystems() {
	r.systems = batchSystems(r.cloud).sort(r.target, r.cloud)
	m := float64(len(r.cloud.systems))
	r.share = 1 / m
	var within, features float64
	var broad []scatter
	for j, f := range r.Features {
		if f.Family != battery.Smooth || r.variances[j] == 0 {
			continue
		}
		series := r.systems.ofFeature(f)
		within, features = within+min(1, floats.Dot(series, series)*m/r.variances[j]), features+1
		if f.Broad {
			broad = append(broad, scatter{variance: correlatedScatter(series).variance / r.floored(j)})
		}
	}
	if len(r.cloud.systems) <= mostBatches && features > 0 {
		r.share = max(r.share, 1-1.5*within/features)
	}
	r.share = min(max(r.share, upperQuartile(broad).variance), 1)
}

// floored returns the variance of feature j for one system. A few replicas may all
// have the same count in a cell, though one particle more or less is no surprise.
func (r *replicas) floored(j int) float64 {
	step := 1 / float64(r.cloud.particles())
	if f := r.Features[j]; f.Family == battery.Smooth {
		step *= math.Sqrt(f.Variance) / 2
	}
	return r.variances[j] + step*step/4
}

func (r *replicas) measureDistance(each []battery.Histogram, bias battery.Gaps) {
	distances, spread := make([]float64, len(each)), make(battery.Gaps, len(bias))
	for j, h := range each {
		gaps := r.Gaps(h)
		distances[j] = r.Distance(gaps)
		for k, gap := range gaps {
			spread[k] += (gap - bias[k]) * (gap - bias[k]) / float64(len(each)-1)
		}
	}
	if len(r.cloud.systems) == 1 {
		r.law = fitDistances(distances, r.count)
		return
	}
	for k, variance := range spread {
		spread[k] = math.Sqrt(variance * (r.share + 1/r.count))
	}
	r.law = boundDistances(r.Distance(bias), r.Distance(spread), r.count-1)
}

func (r *replicas) effective() float64    { return float64(r.cloud.particles()) / r.share }
func (r *replicas) distance() distanceLaw { return r.law }

func (r *replicas) chance(j int, got float64) float64 {
	f := r.Features[j]
	deviation := beyond(got, min(f.Mean-f.Error, r.means[j]), max(f.Mean+f.Error, r.means[j]))
	s := r.scatter(r.floored(j), deviation, max(f.High-f.Mean, f.Mean-f.Low), func() []float64 { return r.systems.ofFeature(f) })
	// The longer tail is that of Cornish and Fisher's expansion.
	s.variance += max(0, (got-r.means[j])*r.skews[j]) * math.Sqrt(r.variances[j]) * r.share / 3
	return 2 * deviate(s.freedom).CDF(-math.Abs(deviation)/math.Sqrt(s.variance))
}

// scatter returns the variance of a statistic's deviation from the replicas, given its
// variance for one system, its reach from its mean, and its series over the cloud's systems.
func (r *replicas) scatter(variance, deviation, reach float64, series func() []float64) scatter {
	s := scatter{variance * r.share, r.count - 1}
	if r.systems != nil && deviation != 0 {
		s = wider(s, correlatedScatter(series()))
		s.variance = min(s.variance, variance)
	}
	s.variance += variance / r.count
	// One straggler moves it by up to its reach over n, which Bernstein's term allows for.
	jump := reach * r.share / float64(r.cloud.particles())
	s.variance += math.Abs(deviation) * min(jump, math.Sqrt(s.variance)) / 6
	return s
}

func (r *replicas) observable(j int, values []float64) (scatter, float64) {
	o, shares, mean := r.observables[j], r.cloud.shares, r.observed[j][0]
	deviation := beyond(average(values, shares), min(o.mean, mean), max(o.mean, mean))
	// Nothing clips an observable, so the farthest particle alone may account for a deviation.
	farthest := max(floats.Max(values)-mean, mean-floats.Min(values))
	step := max(farthest, math.Sqrt(o.variance)) / float64(r.cloud.particles())
	return r.scatter(r.observed[j][1]+step*step/4, deviation, o.reach, func() []float64 { return r.systems.ofValues(values, shares) }), mean
}

func (r *replicas) excess(v *View) []float64 {
	n, systems := r.simulated.particles(), float64(len(r.simulated.systems))
	means, squares := make([]float64, len(v.Found)), make([]float64, len(v.Found))
	for lo := 0; lo < len(r.simulated.shares); lo += n {
		for b, share := range v.count(r.simulated.x.Slice(lo, lo+n), r.simulated.shares[lo:lo+n]) {
			means[b], squares[b] = means[b]+share, squares[b]+share*share*systems
		}
	}
	z := make([]float64, len(v.Found))
	for b, mean := range means {
		variance := squares[b] - mean*mean + 0.25/float64(n*n)
		z[b] = beyond(v.Found[b], min(mean, v.Expected[b]), max(mean, v.Expected[b])) / math.Sqrt(variance*(r.share+1/r.count))
	}
	return z
}
