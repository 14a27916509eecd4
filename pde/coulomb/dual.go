package coulomb

import (
	"errors"
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"

	"github.com/fempde/fempde/internal/scalar"
	"github.com/fempde/fempde/pde"
)

const (
	maxDualSteps = 80
	maxRemeshes  = 80
)

// dual maximises the concave function min over μ of E(μ) − Σ αᵢ(Sᵢ(μ) − bᵢ). Its
// gradient is b − S. The mesh follows the gas as the multipliers move it.
type dual struct {
	d discretisation
	// precision is the residual allowed, relative to a statistic's deviation.
	precision float64
	// surveyed are the multipliers at which the wells were last looked for, and
	// units the statistics' deviations when the search began.
	surveyed, units []float64
	// trusted is the length of a step over which the model of the dual function is believed.
	trusted float64
	// wary says that a step has let the gas escape, so that even the shortest is surveyed.
	wary bool
	// braced says that [dual.brace] has been tried.
	braced bool
	// meshes counts the changes of mesh.
	meshes int
}

// meet returns d, or a mesh adapted from it, with the masses that meet the constraints.
// If thorough, it makes sure that no far well draws mass at the final multipliers.
func meet(d discretisation, precision float64, thorough bool) (discretisation, error) {
	start := d.base().alpha
	o := &dual{d: d, precision: precision, surveyed: start, trusted: math.Inf(1)}
	if err := o.move(start); errors.Is(err, errEscapes) {
		return nil, d.base().explainPotential(err)
	} else if err != nil {
		return nil, err
	}
	o.units = o.scales()
	for range maxDualSteps {
		s := o.d.base()
		free, worst := o.unmet()
		if worst > precision {
			if err := o.improve(free, worst); err != nil {
				return nil, err
			}
			continue
		}
		if !thorough || slices.Equal(o.surveyed, s.alpha) {
			return o.d, nil
		}
		if err := o.survey(s.alpha); err != nil {
			return nil, o.explain(err, s.alpha)
		}
		if err := o.move(s.alpha); err != nil {
			return nil, err
		}
	}
	return nil, &pde.ToleranceError{Limit: "the multipliers do not settle: a bound may be at the edge of what a measure can meet"}
}

// residual returns b − S.
func (o *dual) residual() []float64 {
	s := o.d.base()
	r := make([]float64, len(s.terms))
	for i, t := range s.terms {
		r[i] = t.Bound - s.statistic(i)
	}
	return r
}

func (o *dual) value() float64 {
	return o.d.base().energy() + floats.Dot(o.d.base().alpha, o.residual())
}

// scales returns the size of a change that matters, for each statistic.
func (o *dual) scales() []float64 {
	s, scales := o.d.base(), o.residual()
	for i, t := range s.terms {
		if scales[i] = max(s.deviation(i), 1e-3*math.Abs(scales[i]), 1e-9*math.Abs(t.Bound), 1e-300); t.bit != 0 {
			scales[i] = math.Sqrt(t.Bound * (1 - t.Bound))
		}
	}
	return scales
}

// unmet returns the terms whose multipliers are free to move, and their largest scaled residual.
func (o *dual) unmet() (free []int, worst float64) {
	s, r := o.d.base(), o.residual()
	for i, t := range s.terms {
		if s.alpha[i] != 0 || t.sign()*r[i] >= 0 {
			free = append(free, i)
		}
	}
	return free, o.worst(free)
}

// worst returns the largest scaled residual of some terms.
func (o *dual) worst(terms []int) (worst float64) {
	r, scales := o.residual(), o.scales()
	for _, i := range terms {
		noise := 1e-13 * math.Abs(o.d.base().terms[i].Bound)
		worst = max(worst, (math.Abs(r[i])-noise)/scales[i])
	}
	return worst
}

// improve takes one step of Newton's method.
func (o *dual) improve(free []int, worst float64) error {
	from := o.d.base().alpha
	if err := o.checkFeasible(); err != nil {
		return err
	}
	free, stranded := o.confined(free)
	if stranded && !o.braced {
		o.braced = true
		return o.move(o.brace())
	}
	step, length, err := o.newtonStep(free)
	if err != nil {
		return err
	}
	share, err := o.search(from, step)
	if err != nil {
		return o.explain(err, floats.AddTo(step, step, from))
	}
	if share < 1 {
		o.trusted = 2 * share * length
	} else {
		o.trusted = max(o.trusted, 3*length)
	}
	if _, now := o.unmet(); now < 1e-8 && now > worst/2 {
		o.precision = now // round-off allows no more
	}
	return nil
}

// search moves along step to where the dual function's slope has about vanished, or to its end.
// It returns the share of the step that it has taken.
func (o *dual) search(from, step []float64) (float64, error) {
	terms, t := o.d.base().terms, 1.0
	at := func(t float64) []float64 {
		alpha := floats.AddScaledTo(make([]float64, len(from)), from, t, step)
		for i, term := range terms {
			if term.sign()*step[i] < 0 && t >= -from[i]/step[i] {
				alpha[i] = 0
			}
		}
		return alpha
	}
	first, value, meshes := floats.Dot(step, o.residual()), o.value(), o.meshes
	lo, hi, slopeLo, slopeHi := 0.0, t, first, math.Inf(-1)
	stalls := 0
	for try := range 24 {
		before := o.d
		err := o.move(at(t))
		// A trial that meets a limit may only have gone too far.
		if stalled := isLimit(err); errors.Is(err, errEscapes) || stalled && stalls < 2 {
			if o.d, hi, slopeHi, t = before, t, math.Inf(-1), (lo+t)/2; stalled {
				stalls++
			} else {
				o.wary = true
			}
			continue
		}
		if err != nil {
			return 0, err
		}
		slope := floats.Dot(step, o.residual())
		risen := o.meshes > meshes || o.value() >= value-1e-9*(1+math.Abs(value))
		switch {
		case slope >= 0 && (try == 0 || slope <= 0.8*first), slope < 0 && slope >= -first/2 && risen:
			return t, nil
		case slope > 0:
			lo, slopeLo = t, slope
		default:
			hi, slopeHi = t, slope
		}
		share := 0.5
		if scalar.Finite(slopeHi) && try%2 == 0 {
			share = min(0.9, max(0.1, slopeLo/(slopeLo-slopeHi)))
		}
		t = lo + share*(hi-lo)
	}
	if !scalar.Finite(slopeHi) {
		return 0, errEscapes
	}
	return t, nil
}

// move settles the gas at the given multipliers, on a mesh that suits it there.
func (o *dual) move(alpha []float64) error {
	if o.units != nil && !o.d.base().frozen {
		for i, scale := range o.scales() {
			if moved := math.Abs(alpha[i]-o.surveyed[i]) * max(scale, o.units[i]); (moved > 0.5 || o.wary && moved > 0) && o.d.base().terms[i].bit == 0 {
				if err := o.survey(alpha); err != nil {
					return err
				}
			}
		}
	}
	for remeshes := range maxRemeshes {
		if err := settle(o.d, alpha, o.precision/10); err != nil || o.d.base().frozen {
			return err
		}
		if remeshes == 2 && !slices.Equal(alpha, o.surveyed) {
			// A region that keeps growing may be chasing a gas that escapes.
			if err := o.survey(alpha); err != nil {
				return err
			}
		}
		s := o.d.base()
		next, err := o.d.adapt(slices.Concat(s.known, s.details.wells))
		if next == nil && err == nil && !s.details.cover(s) {
			if err = o.d.audit(); err == nil {
				next, err = o.d.adapt(slices.Concat(s.known, s.details.wells))
			}
		}
		if next == nil || err != nil {
			return err
		}
		o.d = next
		o.meshes++
	}
	return &pde.ToleranceError{Limit: "no mesh was found that holds the support: its parts differ too much in size"}
}

// survey looks for the wells of the field at the given multipliers.
func (o *dual) survey(alpha []float64) error {
	s := o.d.base()
	_, whole := s.formulas(alpha)
	wells, err := s.wells(whole)
	if err == nil {
		s.known, s.details.radius, o.surveyed = wells, 0, slices.Clone(alpha)
	}
	return err
}
