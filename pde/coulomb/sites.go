package coulomb

import (
	"cmp"
	"errors"
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"

	"github.com/fempde/fempde/internal/scalar"
	"github.com/fempde/fempde/pde"
	"github.com/fempde/fempde/solvers"
)

// discretisation is a gas of finitely many masses: at the vertices of a mesh of the
// plane, or on the cells of one of the line.
type discretisation interface {
	level
	base() *sites
	// minimise sets the masses, the gap and the Robin constant for the field f.
	minimise(f []float64) error
	// respond returns the change of the masses under a change of the field, with the support held.
	respond(change []float64) ([]float64, error)
	// convolve returns δS/δμ = 2k∗m of pair term i at the sites.
	convolve(i int, mass []float64) []float64
	// pairSlope returns the same for the present masses, as a function.
	pairSlope(i int) Function
	// adapt returns a mesh that suits the present masses and the given wells better,
	// or nil if this one is good enough.
	adapt(wells []well) (discretisation, error)
	// audit finds the details for the present masses and multipliers.
	audit() error
	// fixed returns the mesh that the settings fix or, if that is far finer than this
	// one, a step toward it.
	fixed() (next discretisation, arrived bool, err error)
}

// sites holds what every discretisation has, with a value for each site.
type sites struct {
	*gas
	at []point
	// width is the size of the mesh at each site.
	width []float64
	// potential is +Inf where no mass may lie.
	potential []float64
	// slope holds δS/δμ for each term.
	slope [][]float64

	alpha     []float64
	mass, gap []float64
	robin     float64
	// entropy is T∫μ ln μ.
	entropy float64
	// lattice and plans serve the pair terms.
	lattice lattice
	plans   plans
	// known are the wells of the field when it was last surveyed.
	known []well
	// details are what the last audit found.
	details details
	// frozen says that the mesh is not to be adapted.
	frozen bool
	// relocate, unless nil, moves the sites that depend on the multipliers.
	relocate func()
	// fibres hold the mass of the sites that stand for strips across a valley.
	fibres []fibre
}

func (s *sites) base() *sites { return s }

// sampler returns a function's value at each open site. Where it jumps at a site, that is
// the larger if side is positive, and else the smaller.
type sampler func(f pde.Func, side float64) []float64

// fill samples the potential and the slopes. inside returns the share of a site that
// counts toward a term's region. The previous discretisation, if any, gives the first
// guess of the pair slopes.
func (s *sites) fill(open []bool, mean sampler, inside func(t *term, site int) float64, previous discretisation) error {
	s.potential, s.slope, s.alpha = mean(s.Potential.Value, -1), make([][]float64, len(s.terms)), make([]float64, len(s.terms))
	for k, v := range s.potential {
		if !open[k] || !scalar.Finite(v) {
			s.potential[k] = math.Inf(1)
		}
	}
	if previous != nil {
		s.known, s.details, s.alpha = previous.base().known, previous.base().details, previous.base().alpha
	}
	for i := range s.terms {
		t := &s.terms[i]
		switch s.slope[i] = make([]float64, len(s.at)); {
		case t.bit != 0:
			for k := range s.at {
				s.slope[i][k] = inside(t, k)
			}
		case !t.isPair():
			s.slope[i] = mean(t.Statistic.Value, cmp.Or(t.sign(), s.alpha[i]))
		case previous != nil:
			s.slope[i] = s.values(previous.pairSlope(i).Value, s.at)
		}
		for k, v := range s.slope[i] {
			if !scalar.Finite(s.potential[k]) {
				s.slope[i][k] = 0
			} else if !scalar.Finite(v) {
				return pde.Refuse(constraintKey(t.index), "the formula is undefined or infinite around %s: change it, or restrict the domain", s.describe(s.at[k]))
			}
		}
	}
	if !scalar.Finite(floats.Min(s.potential)) {
		return noRoom()
	}
	return nil
}

// charged returns the sites that carry mass, but for the tails of a warm gas.
func (s *sites) charged() cloud {
	if s.Temperature > 0 {
		return s.bulk(s.allowed() / 100)
	}
	return s.bulk(0)
}

// bulk returns the sites that carry all of the mass but a share.
func (s *sites) bulk(share float64) cloud { return cloud{s.at, s.mass}.bulk(share) }

// places returns at most about n of the sites, spread over all of them.
func (s *sites) places(n int) []well {
	places := slices.Concat(s.known, s.details.wells)
	for k := 0; k < len(s.at); k += 1 + len(s.at)/n {
		places = append(places, well{at: s.at[k], width: s.width[k]})
	}
	return places
}

// mean returns the sum of the masses times f, which may have no value where there is none.
func (s *sites) mean(f []float64) (sum float64) {
	for k, m := range s.mass {
		if m > 0 {
			sum += m * f[k]
		}
	}
	return sum
}

func (s *sites) statistic(i int) float64 { return s.mean(s.slope[i]) / s.terms[i].degree() }

// deviation returns the standard deviation of a term's slope.
func (s *sites) deviation(i int) float64 {
	mean, sum := s.mean(s.slope[i]), s.varianceAcross(i)
	for k, m := range s.mass {
		sum += m * (s.slope[i][k] - mean) * (s.slope[i][k] - mean)
	}
	return math.Sqrt(sum)
}

// unit returns the size of a change of a term's statistic that matters.
func (s *sites) unit(i int) float64 {
	switch t := &s.terms[i]; {
	case t.bit != 0:
		return math.Sqrt(t.Bound * (1 - t.Bound))
	case s.flat(i):
		return 1
	default:
		return max(s.deviation(i), 1e-9*math.Abs(t.Bound), 1e-300)
	}
}

// flat reports whether a term's slope is constant on the support, but for a trace of mass that
// a bound is about to drive out. Its multiplier can then grow without changing the measure.
func (s *sites) flat(i int) bool {
	bound, astray := s.terms[i].Bound, 0.0
	for k, m := range s.mass {
		if math.Abs(s.slope[i][k]-bound) > 1e-12*math.Abs(bound) {
			astray += m
		}
	}
	return s.terms[i].bit == 0 && (astray < 1e-5 || s.deviation(i) <= 1e-12*math.Abs(bound))
}

// energy follows from the mean of the gap, which is zero.
func (s *sites) energy() float64 {
	sum := s.robin + s.mean(s.potential) + s.entropy
	for i, alpha := range s.alpha {
		sum += alpha * s.mean(s.slope[i])
	}
	return sum / 2
}

// coupled reports whether a pair term acts, so that the field depends on the masses.
func (s *sites) coupled() bool {
	for i, t := range s.terms {
		if t.isPair() && s.alpha[i] != 0 {
			return true
		}
	}
	return false
}

// fieldOf returns the field of a discretisation's present state.
func fieldOf(d discretisation) field { return d.base().newField(d.base().alpha, d.pairSlope) }

// pairField returns Σ αᵢ 2kᵢ∗m over the pair terms, or nil if none acts.
func pairField(d discretisation, mass []float64) (sum []float64) {
	for i, alpha := range d.base().alpha {
		if alpha != 0 && d.base().terms[i].isPair() {
			if sum == nil {
				sum = make([]float64, len(mass))
			}
			floats.AddScaled(sum, alpha, d.convolve(i, mass))
		}
	}
	return sum
}

// settle finds the masses for the multipliers alpha, with pair fields good to precision.
func settle(d discretisation, alpha []float64, precision float64) error {
	s := d.base()
	if s.alpha = slices.Clone(alpha); s.relocate != nil {
		s.relocate()
	}
	linear, guess := slices.Clone(s.potential), make([]float64, len(s.at))
	for i, t := range s.terms {
		if t.isPair() {
			floats.AddScaled(guess, alpha[i], s.slope[i])
		} else {
			floats.AddScaled(linear, -alpha[i], s.slope[i])
		}
	}
	var err error
	if s.coupled() {
		err = settlePairs(d, linear, guess, precision)
	} else {
		err = d.minimise(linear)
	}
	for i, t := range s.terms {
		if t.isPair() && err == nil {
			s.slope[i] = d.convolve(i, s.mass)
		}
	}
	return cmp.Or(err, s.ctx.Err())
}

var errPairsStall = &pde.ToleranceError{Limit: "the field of the pair statistics does not settle: the bound is too far from the free gas's value"}

// settlePairs finds, by Newton's method, the pair field Ψ that the masses in the
// field linear − Ψ give rise to.
func settlePairs(d discretisation, linear, psi []float64, precision float64) error {
	s := d.base()
	var residual []float64
	try := func(psi []float64) (size float64, err error) {
		if err := d.minimise(floats.SubTo(make([]float64, len(psi)), linear, psi)); err != nil {
			return 0, err
		}
		residual = pairField(d, s.mass)
		floats.Sub(residual, psi)
		for k, r := range residual {
			if s.gap[k] <= 2*math.Abs(r) {
				size = max(size, math.Abs(r))
			}
		}
		return size, nil
	}
	size, err := try(psi)
	for range 25 {
		if err != nil || size <= max(precision, 1e-13*math.Abs(s.mean(psi))) {
			return err
		}
		var step []float64
		if step, err = screen(d, residual); err != nil {
			return err
		}
		from, before := psi, size
		for t := 1.0; t > 0.05 && err == nil && size >= before; t /= 2 {
			psi = floats.AddScaledTo(make([]float64, len(psi)), from, t, step)
			size, err = try(psi)
		}
	}
	return errPairsStall
}

// screen returns the total change of the field that follows from a bare one, once
// the pair terms have answered the masses' response.
func screen(d discretisation, bare []float64) ([]float64, error) {
	s := d.base()
	if !s.coupled() {
		return bare, nil
	}
	var failure error
	operator := solvers.Func(func(dst, x []float64) {
		moved, err := d.respond(x)
		if copy(dst, x); err != nil {
			failure = err
			return
		}
		floats.Add(dst, pairField(d, moved))
	})
	total, krylov := make([]float64, len(bare)), solvers.Krylov{Tolerance: 1e-4, MaxIterations: 60, Restart: 60}
	_, err := krylov.GMRES(s.ctx, operator, nil, total, bare)
	if _, inexact := errors.AsType[*solvers.AccuracyError](err); inexact {
		err = nil // Newton's method makes do with it
	}
	return total, cmp.Or(failure, err)
}

// readSites returns the numbers that a discretisation's masses give directly.
func readSites(d discretisation, gap gapFunc, mean sampler) (*reading, error) {
	s := d.base()
	r := &reading{method: "cells of constant density", energy: s.energy(), robin: s.robin, unknowns: len(s.at), mass: floats.Sum(s.mass)}
	r.multipliers = fieldOf(d).multipliers(gap, s.places(400))
	for i := range s.terms {
		r.statistics = append(r.statistics, s.statistic(i))
	}
	if r.alpha = s.alpha; len(s.terms) > 1 && floats.Norm(s.alpha, 1) > 0 {
		var err error
		if r.dual, err = (&dual{d: d}).model(s.everyTerm()); err != nil {
			return nil, err
		}
	}
	for k, m := range s.mass {
		r.complementarity = max(r.complementarity, math.Abs(min(m, s.gap[k])))
	}
	for _, o := range s.Observables {
		values := mean(o.Func, 0)
		moment := integral{Value: s.mean(values)}
		for k, v := range values {
			values[k] = math.Abs(v)
		}
		if moment.Size = s.mean(values); !scalar.Finite(moment.Size) {
			return nil, undefinedObservable(o)
		}
		r.observables = append(r.observables, moment)
	}
	return r, nil
}

func undefinedObservable(o pde.Observable) error {
	return pde.Refuse(pde.Observables+"."+o.Name, "the formula is undefined or infinite on a region that holds mass")
}
