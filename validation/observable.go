package validation

import (
	"fmt"
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/stat/distuv"

	"github.com/fempde/fempde/internal/output"
	"github.com/fempde/fempde/internal/par"
	"github.com/fempde/fempde/internal/scalar"
	"github.com/fempde/fempde/pde"
	"github.com/fempde/fempde/pde/coulomb"
	"github.com/fempde/fempde/pde/fokkerplanck"
	"github.com/fempde/fempde/problems"
	"github.com/fempde/fempde/validation/internal/law"
)

// Observable is an expectation under the samples beside that under the solution.
type Observable struct {
	// Sample is the weighted mean over the samples. Like the others it is a float64 that
	// JSON holds as null if it is not finite.
	Sample output.Number `json:"sample"`
	// Noise is the standard deviation of Sample for a right sampler. Where it is itself
	// an estimate, it is widened so that Deviation can be read as a normal deviate.
	Noise output.Number `json:"noise"`
	// Mesh is the solution's value, and Error its estimated error, or NaN on a fixed mesh.
	Mesh  output.Number `json:"mesh"`
	Error output.Number `json:"error"`
	// Allowance is how far from Mesh, toward Sample, a right sampler's mean may lie: for the
	// mesh's error, for rounding, and for the bias of a finite system.
	Allowance output.Number `json:"allowance"`
	// Deviation is the rest of the way to Sample, in units of Noise.
	Deviation output.Number `json:"deviation"`
}

// observable is a function with its moments under the solution.
type observable struct {
	pde.Observable
	time, mean, error, variance float64
	// ruled is its mean under the first rule, which misses what is rarer than one of its
	// points, and reach its greatest distance from mean there.
	ruled, reach float64
	// allowance is how far from mean a right sampler's may lie.
	allowance float64
	// means is nil unless it uses some. They are sums over a cloud whose whole mass is survival.
	means    pde.Means
	survival float64
	// pairs, unless nil, says that it is the energy of that problem's interaction, which no table lists.
	pairs *fokkerplanck.Problem
}

// values returns those at the points x, which have some shares. Each of the systems, by default all the points, has its own means.
func (o observable) values(x pde.Points, shares []float64, systems ...span) []float64 {
	values := make([]float64, x.Len())
	if o.means == nil && o.pairs == nil {
		par.For(len(values), 4096, func(_, lo, hi int) { o.Func(values[lo:hi], x.Slice(lo, hi), o.time) })
		return values
	}
	if systems == nil {
		systems = []span{{0, x.Len()}}
	}
	if o.pairs != nil {
		o.energies(values, x, shares, systems)
		return values
	}
	par.For(len(systems), 1, func(_, j, _ int) {
		lo, hi := systems[j][0], systems[j][1]
		o.withOwnMeans(values[lo:hi], x.Slice(lo, hi), shares[lo:hi])
	})
	return values
}

// average returns the mean of values, which may be undefined where their share is zero.
func average(values, shares []float64) (mean float64) {
	for i, share := range shares {
		if share > 0 {
			mean += share * values[i]
		}
	}
	return mean
}

// moments returns the variance of values about their mean, and the variance that
// independent draws with these shares would give to that mean.
func moments(values, shares []float64) (variance, ofMean float64) {
	mean := average(values, shares)
	for i, share := range shares {
		if square := (values[i] - mean) * (values[i] - mean); share > 0 {
			variance, ofMean = variance+share*square, ofMean+share*share*square
		}
	}
	return variance, ofMean
}

// observables returns the problem's observables or, if it has none, the first two
// moments of each coordinate. Replicas also judge the energy of an interaction.
func (r *Reference) observables(frame int, rules [2]*law.Rule, null Null) (all []observable) {
	report, listed := r.solution.Report(), r.problem.Settings().Observables
	// A gas that is only just confined has no moments.
	if gas, isGas := problems.As[coulomb.Problem](r.problem); len(listed) == 0 && (!isGas || !gas.Marginal()) {
		for k, name := range r.problem.Coordinates {
			listed = append(listed,
				pde.Observable{Name: name, Func: func(out []float64, x pde.Points, _ float64) { copy(out, x[k]) }},
				pde.Observable{Name: name + "^2", Func: func(out []float64, x pde.Points, _ float64) { floats.MulTo(out, x[k], x[k]) }})
		}
	}
	diffusion, tabled := meanFieldOf(r.problem), len(listed)
	if null == Particles && diffusion != nil && boundedAtZero(diffusion, rules[0], report.Frames[frame].Time) {
		listed = append(slices.Clip(listed), pde.Observable{Name: "the interaction over all pairs"})
	}
	for k, named := range listed {
		o := observable{Observable: named, time: report.Frames[frame].Time, survival: r.survival(frame)}
		if k == tabled {
			o.pairs = diffusion
		} else if named.Func.Means() != nil {
			o.means = diffusion.Means
		}
		values := o.values(rules[0].X, rules[0].Weights)
		o.ruled = average(values, rules[0].Weights)
		second := average(o.values(rules[1].X, rules[1].Weights), rules[1].Weights)
		o.mean = (o.ruled + second) / 2
		o.variance, _ = moments(values, rules[0].Weights)
		o.error = math.Abs(o.ruled-second) + r.problem.Settings().Target()*math.Sqrt(o.variance+o.mean*o.mean)
		o.allowance = math.Abs(o.ruled - second)
		if q, ok := report.Frames[frame].Find(pde.Observables + "." + o.Name); ok {
			// The solution's is over all the mass that started, and this over the survivors.
			o.mean = q.Value / r.survival(frame)
			if o.error = (q.Error + math.Abs(o.mean)*r.quantity(frame, "survival").Error) / r.survival(frame); report.HasErrors {
				o.allowance = o.error
			}
		}
		if !report.HasErrors {
			o.error = math.NaN()
		}
		for i, v := range values {
			if rules[0].Weights[i] > 0 {
				o.reach = max(o.reach, math.Abs(v-o.mean))
			}
		}
		all = append(all, o)
	}
	return all
}

// allowForOthers widens each observable's allowance by how far the farthest of some other
// laws would move its mean.
func (t *target) allowForOthers(others ...*law.Rule) {
	for k := range t.observables {
		o, worst := &t.observables[k], 0.0
		for _, rule := range others {
			if change := math.Abs(average(o.values(rule.X, rule.Weights), rule.Weights) - o.ruled); scalar.Finite(change) {
				worst = max(worst, change)
			}
		}
		o.allowance += worst
	}
}

// checkObservables compares the mean of each observable over c with the solution's.
func (j judge) checkObservables(c *cloud) (Check, map[string]Observable) {
	check, table := Check{Name: "observables", PValue: 1}, map[string]Observable{}
	share := observablesShare / float64(len(j.observables))
	critical := level * share / (2 * j.parts)
	for k, o := range j.observables {
		values := o.values(c.x, c.shares, c.systems...)
		got := average(values, c.shares)
		s, expected := j.noise.observable(k, values)
		// A mean that is made by events too rare for the rule is as uncertain as they are large.
		const roundOff = 1e-12
		noise := math.Hypot(math.Sqrt(s.variance)*deviate(s.freedom).Quantile(critical)/distuv.UnitNormal.Quantile(critical), o.ruled-o.mean)
		noise = max(noise, roundOff*math.Abs(o.mean), math.SmallestNonzeroFloat64)
		lo, hi := min(o.mean-o.allowance, expected), max(o.mean+o.allowance, expected)
		z, allowance := beyond(got, lo, hi)/noise, hi-o.mean
		if got < o.mean {
			allowance = o.mean - lo
		}
		if o.pairs == nil {
			table[o.Name] = Observable{output.Number(got), output.Number(noise), output.Number(o.mean), output.Number(o.error), output.Number(allowance), output.Number(z)}
		}
		if p := j.adjust(2*distuv.UnitNormal.CDF(-math.Abs(z)), share); p < check.PValue {
			check.PValue = p
			check.Finding = fmt.Sprintf("the mean of %s is %.4g against %.4g, off by %.3g times its noise", o.Name, got, o.mean, math.Abs(z))
		}
	}
	return check, table
}
