package coulomb

import (
	"math"
	"slices"
)

// The dual function is −∞ where the field does not confine, and a zero multiplier lies on the border of that
// set if its statistic outgrows the field, as a high moment does. This file steers Newton's method along
// the border. It only samples the far field, since the survey still decides what confines.

// growth returns, for each term whose multiplier is zero, whether its statistic outgrows the field in
// some open direction where it is positive, and in some where it is negative.
func (o *dual) growth() (rises, falls []bool) {
	// A statistic outgrows the field if their ratio gains more than a logarithm would between two far circles.
	const near, far, gain, directions = 10, 100, 2, 16
	s := o.d.base()
	centre, _ := s.charged().spread()
	radius := s.reach(centre) + norm(centre)
	inner, outer := ring(s.dim, centre, near*radius, directions), ring(s.dim, centre, far*radius, directions)
	zones := s.zonesAt(outer...)
	inner, outer = s.walledIn(inner), s.walledIn(outer)
	_, whole := s.formulas(s.alpha)
	before, after := s.values(whole, inner), s.values(whole, outer)
	rises, falls = make([]bool, len(s.terms)), make([]bool, len(s.terms))
	for i, t := range s.terms {
		if s.alpha[i] != 0 || t.Statistic.Value == nil {
			continue
		}
		from := s.values(t.Statistic.Value, inner)
		for k, to := range s.values(t.Statistic.Value, outer) {
			if s.open(zones[k]) && math.Abs(to) > gain*math.Abs(from[k]) && math.Abs(to/after[k]) > gain*math.Abs(from[k]/before[k]) {
				rises[i], falls[i] = rises[i] || to > 0, falls[i] || to < 0
			}
		}
	}
	return rises, falls
}

// confined leaves out the free terms under whose least multiplier the gas would escape, since their bounds
// may be met once the others are. If the others are met already, it returns them all as stranded.
func (o *dual) confined(free []int) (_ []int, stranded bool) {
	if len(o.d.base().terms) < 2 {
		return free, false
	}
	residual := o.residual()
	rises, falls := o.growth()
	rest := slices.DeleteFunc(slices.Clone(free), func(i int) bool { return rises[i] && residual[i] > 0 || falls[i] && residual[i] < 0 })
	if o.worst(rest) > o.precision {
		return rest, false
	}
	return free, true
}

// brace returns the multipliers with a small one for each bound that can steepen the far field.
// Under a bound on the fourth moment, one on the third can be met though the fourth's is slack at first.
func (o *dual) brace() []float64 {
	// firm is a multiplier, times its statistic's deviation, that changes the gas but little.
	const firm = 0.1
	s, scales := o.d.base(), o.scales()
	alpha := slices.Clone(s.alpha)
	rises, falls := o.growth()
	for i, t := range s.terms {
		if rises[i] && !falls[i] && t.Relation != AtLeast {
			alpha[i] = -firm / scales[i]
		} else if falls[i] && !rises[i] && t.Relation != AtMost {
			alpha[i] = firm / scales[i]
		}
	}
	return alpha
}
