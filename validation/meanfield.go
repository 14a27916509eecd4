package validation

import (
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"

	"github.com/fempde/fempde/internal/scalar"
	"github.com/fempde/fempde/pde"
	"github.com/fempde/fempde/pde/fokkerplanck"
	"github.com/fempde/fempde/problems"
	"github.com/fempde/fempde/validation/internal/field"
	"github.com/fempde/fempde/validation/internal/law"
)

// meanFieldOf returns p's diffusion if that is a mean field, and else nil.
func meanFieldOf(p *problems.Problem) *fokkerplanck.Problem {
	if diffusion, ok := problems.As[fokkerplanck.Problem](p); ok && diffusion.IsMeanField() {
		return diffusion
	}
	return nil
}

// withOwnMeans sets the values of an observable that uses means, which are those of the points x.
//
// Each value also gets its point's influence on the result through the means, as in the delta method. That leaves their
// average as it is, and gives them the variance that says how noisy it is, even if the formula holds nothing but means.
func (o observable) withOwnMeans(values []float64, x pde.Points, shares []float64) {
	const nudge = 0.02
	total := floats.Sum(shares)
	if total == 0 {
		return
	}
	shares = floats.ScaleTo(make([]float64, len(shares)), 1/total, shares)
	own, terms := o.means.Of(x, floats.ScaleTo(values, o.survival, shares), o.time), make([]float64, len(values))
	// result returns the observable's average, given the first of the means.
	result := func(means []float64) float64 {
		for _, mean := range o.means[len(means):] {
			mean.Func.Given(o.means, means)(terms, x, o.time)
			means = append(means, o.survival*average(terms, shares))
		}
		o.Func.Given(o.means, means)(terms, x, o.time)
		return average(terms, shares)
	}
	o.Func.Given(o.means, own)(values, x, o.time)
	influence := make([]float64, len(values))
	for k, mean := range o.means {
		mean.Func.Given(o.means, own)(influence, x, o.time)
		variance, _ := moments(influence, shares)
		step := nudge * o.survival * math.Sqrt(variance)
		rise := result(append(slices.Clone(own[:k]), own[k]+step)) - result(append(slices.Clone(own[:k]), own[k]-step))
		if slope := rise / (2 * step); scalar.Finite(slope) {
			floats.AddConst(-average(influence, shares), influence)
			floats.AddScaled(values, slope*o.survival, influence)
		}
	}
}

// boundedAtZero reports whether p has an interaction with no pole. The energy of a pole would depend on how it is mollified.
func boundedAtZero(p *fokkerplanck.Problem, rule *law.Rule, t float64) bool {
	if p.Interaction == nil {
		return false
	}
	core := []float64{0}
	p.Interaction.Given(p.Means, p.Means.Of(rule.X, rule.Weights, t))(core, pde.NewPoints(p.Domain.Dim, 1), t)
	return scalar.Finite(core[0])
}

// energies sets W∗ρ at the points of each system. Its mean shows a wrong strength, and no shift of the whole cloud hides that.
func (o observable) energies(values []float64, x pde.Points, shares []float64, systems []span) {
	p := o.pairs
	sums, gradient := field.NewInteraction(p.Domain), p.Interaction.Gradient()
	for _, system := range systems {
		lo, hi := system[0], system[1]
		own := p.Domain.Wrapped(x.Slice(lo, hi))
		masses := floats.ScaleTo(make([]float64, hi-lo), o.survival/floats.Sum(shares[lo:hi]), shares[lo:hi])
		means := p.Means.Of(own, masses, o.time)
		sums.Sum(values[lo:hi], pde.NewPoints(len(x), hi-lo), own, masses, field.Kernel{Value: p.Interaction.Given(p.Means, means), Gradient: gradient.Given(p.Means, means), Time: o.time})
	}
}
