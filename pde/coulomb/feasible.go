package coulomb

import (
	"cmp"
	"errors"
	"math"
	"slices"
	"strings"

	"gonum.org/v1/gonum/floats"

	"github.com/fempde/fempde/internal/scalar"
	"github.com/fempde/fempde/pde"
)

// checkFeasible refuses constraints that no measure meets. Their multipliers grow
// without bound, in a direction α that proves it: Σ αᵢ(δSᵢ/δμ − bᵢ) is nowhere
// positive, though its mean under a measure that met them would be. If it only just
// vanishes, the measure would have to sit where it does, at no finite multiplier.
func (o *dual) checkFeasible() error {
	// The proof rests on samples, so it is believed only once the multipliers are so large
	// that the gas itself has sought out the extremes. A pair's slope has no hidden ones.
	const large, largeForPairs = 100, 0.3
	s, size, enough := o.d.base(), 0.0, float64(largeForPairs)
	for i, alpha := range s.alpha {
		if size += math.Abs(alpha) * o.units[i]; alpha != 0 && !s.terms[i].isPair() {
			enough = large
		}
	}
	if size < enough {
		return nil
	}
	// The dual function bounds the energy of a measure that meets the constraints.
	hopeless := floats.Dot(s.alpha, o.residual()) > 1e8*(1+math.Abs(s.energy()))
	// A high moment falls by many orders as the gas shrinks, so round-off is judged by the terms as they are now.
	present := 0.0
	for i, scale := range o.scales() {
		present += math.Abs(s.alpha[i]) * (scale + math.Abs(s.terms[i].Bound))
	}
	slack := 1e-9 * min(size, present)
	if size < large {
		slack = -0.02 * size
	}
	if !hopeless && o.highest() > slack {
		return nil
	}
	key, names := o.culprits(s.alpha)
	if len(names) == 1 {
		return pde.Refuse(key, "infeasible: no measure meets %s, or only one squeezed into the statistic's extreme. Loosen the bound", names[0])
	}
	return pde.Refuse(key, "infeasible: no measure meets %s together. Loosen or remove one", strings.Join(names, " and "))
}

// highest returns the largest value found of Σ αᵢ(δSᵢ/δμ − bᵢ), with a pair
// statistic replaced by its tangent. It looks at the sites and on rings out to afar.
func (o *dual) highest() float64 {
	s, f := o.d.base(), fieldOf(o.d)
	f.gas = new(*f.gas)
	f.Potential.Value = func(out []float64, _ pde.Points, _ float64) { clear(out) }
	depth := f.within(func(zs []point) []float64 { return s.values(f.value, zs) }, s.open)

	places := s.places(4000)
	centre, _ := s.charged().spread()
	for radius := 0.01 * s.length; radius < 1e9*s.length; radius *= 1.1 {
		for _, z := range ring(s.dim, centre, radius, 48) {
			places = append(places, well{at: z, width: radius / 10})
		}
	}
	starts := placesOf(places)
	depths, order := depth(starts), make([]int, len(starts))
	floats.Argsort(depths, order)
	lowest := math.Inf(1)
	for _, k := range order[:8] {
		_, value := descend(depth, s.dim, starts[k], places[k].width, 30)
		lowest = min(lowest, value)
	}
	for k, v := range s.potential {
		if scalar.Finite(v) {
			sum := 0.0
			for i, alpha := range s.alpha {
				sum -= alpha * s.slope[i][k]
			}
			lowest = min(lowest, sum)
		}
	}
	for i, t := range s.terms {
		lowest += s.alpha[i] * (t.Bound + (t.degree()-1)*s.statistic(i))
	}
	return -lowest
}

// culprits returns the key of the constraint with the weightiest multiplier, and the
// descriptions of all whose multipliers matter.
func (o *dual) culprits(alpha []float64) (key string, names []string) {
	s := o.d.base()
	weights := make([]float64, len(alpha))
	for i := range alpha {
		weights[i] = math.Abs(alpha[i]) * o.units[i]
	}
	heaviest := floats.MaxIdx(weights)
	for i, t := range s.terms {
		if weights[i] >= 0.02*weights[heaviest] {
			names = append(names, s.Constraints[t.index].name(t.index))
		}
	}
	return constraintKey(s.terms[heaviest].index), slices.Compact(names)
}

// explain turns a failure of the field at the given multipliers into a refusal.
func (o *dual) explain(err error, alpha []float64) error {
	key, names := o.culprits(alpha)
	switch {
	case errors.Is(err, errEscapes):
		return escapesUnder(key, strings.Join(names, " and "))
	case errors.Is(err, errUndefined):
		return pde.Refuse(key, "the formula is undefined or infinite on a whole region: change it, or restrict the domain")
	}
	return err
}

func escapesUnder(key, bounds string) error {
	return pde.Refuse(key, "the potential is not confining under %s: the bound is met most cheaply by a vanishing share "+
		"of the mass that escapes, to infinity or into a singularity, so there is no equilibrium. "+
		"Use a potential that outgrows the statistic, or a bounded domain",
		bounds)
}

// checkExact refuses a pair statistic that must equal its bound but has stayed on
// the convex side of it.
func (g *gas) checkExact(r *reading, slack float64) error {
	for i, t := range g.terms {
		if t.exact && r.multipliers[t.index] == 0 && t.sign()*(r.statistics[i]-t.Bound) > slack*cmp.Or(math.Abs(t.Bound), 1e-9) {
			return pde.Refuse(constraintKey(t.index), "not convex: without this constraint the pair statistic is %.6g, "+
				"and equals can only move it the way that %s does", r.statistics[i], t.Relation)
		}
	}
	return nil
}
