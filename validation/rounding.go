package validation

import (
	"context"
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/stat"

	"github.com/fempde/fempde/internal/output"
	"github.com/fempde/fempde/pde"
	"github.com/fempde/fempde/validation/internal/law"
)

// precision is a format in which numbers lose digits when they are saved: with so many
// digits in a base, after the point if it is fixed. The zero value loses none.
type precision struct {
	base, digits int
	fixed        bool
}

// step returns the gap between the numbers of the format near v.
func (p precision) step(v float64) float64 {
	if p.base == 0 {
		return 0
	}
	place := float64(-p.digits)
	if !p.fixed {
		place += math.Floor(math.Log(math.Abs(v))/math.Log(float64(p.base))) + 1
	}
	return math.Pow(float64(p.base), place)
}

func (p precision) round(v float64) float64 {
	if step := p.step(v); step > 0 {
		return step * math.Round(v/step)
	}
	return v
}

// rounding holds the precision of each coordinate.
type rounding [law.MaxDim]precision

// roundingOf returns the coarsest formats that hold the points x. It passes over those so
// fine that no test would notice.
func roundingOf(x pde.Points) (r rounding) {
	const witnesses, negligible = 200, 1e-5
	const bfloat16, float16, float32 = 8, 11, 24
	formats := []precision{{base: 2, digits: bfloat16}, {base: 2, digits: float16}, {base: 2, digits: float32}}
	for digits := range 10 {
		// Fixed formats come first and win a tie, being the coarser near zero.
		formats = slices.Concat([]precision{{10, digits, true}}, formats, []precision{{10, digits + 1, false}})
	}
	for k, values := range law.Pick(x, output.Spread(x.Len(), witnesses)) {
		slices.Sort(values)
		lo, hi := stat.Quantile(0.15, stat.Empirical, values, nil), stat.Quantile(0.85, stat.Empirical, values, nil)
		size, coarsest := max(-lo, hi), negligible*(hi-lo)
		for _, p := range formats {
			misfit := func(v float64) bool { return !(math.Abs(p.round(v)-v) <= 1e-2*p.step(v)) }
			if p.step(size) > 1.01*coarsest && !slices.ContainsFunc(values, misfit) {
				r[k], coarsest = p, p.step(size)
			}
		}
	}
	return r
}

// allowForRounding widens the errors by what the rounding does to the law itself. Steps
// that are a good part of the spread are a fault of the samples, and not allowed for.
func (t *target) allowForRounding(ctx context.Context, rule *law.Rule, r rounding) error {
	const coarsest = 0.15
	x := slices.Clone(rule.X)
	for k, p := range r[:len(x)] {
		step := p.step(floats.Norm(t.Quantiles(k, []float64{0.15, 0.85}), math.Inf(1)))
		if step == 0 || step > coarsest*t.Spread()[k] {
			continue
		}
		t.rounding, x[k] = max(t.rounding, step), make([]float64, x.Len())
		for i, v := range rule.X[k] {
			x[k][i] = p.round(v)
		}
		t.wallSlack += p.step(floats.Norm(x[k], math.Inf(1)))
	}
	if t.rounding == 0 {
		return nil
	}
	x = t.domain.Wrapped(x)
	density, err := t.law.Density(ctx, x)
	if err != nil {
		return err
	}
	rounded := t.Sort(x, density).Histogram(rule.Weights)
	t.AllowFor(rounded)
	t.AllowFor(rounded) // again, since a bin that gains points gains noise too
	t.allowForOthers(&law.Rule{X: x, Weights: rule.Weights})
	return nil
}
