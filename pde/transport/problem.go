// Package transport computes the canonical velocity of a path of densities.
//
// A log-density h(t, x) gives ρ = eʰ/∫eʰ and the rate ξ = ∂ₜh. The canonical
// velocity is the gradient field that carries ρ along its path: v = ∇ψ, where
// −div(ρ∇ψ) = (ξ − E ξ) ρ or, in weak form,
//
//	∫ ∇ψ·∇η ρ = ∫ (ξ − E ξ) η ρ   for all η,
//
// with zero flux through any wall. The transport form is g(ξ, ζ) = ∫ ∇ψ_ξ·∇ψ_ζ ρ,
// the kinetic energy is g(ξ, ξ), and the action is its integral over time.
//
// [Solve] finds all this to a tolerance, by hp-adaptive Galerkin elements, with a mesh of its
// own for each time.
// [Form] is the transport form on a space of the caller's choice.
package transport

import (
	"slices"

	"github.com/fempde/fempde/internal/region"
	"github.com/fempde/fempde/internal/scalar"
	"github.com/fempde/fempde/pde"
)

// key names the path in refusals.
const key = "transport.log_density"

// Path sets h to a log-density, which need not be normalised, and rate to its
// derivative in time. It is called as a [pde.Func] is.
type Path func(h, rate []float64, x pde.Points, t float64)

// Anneal returns the path from one log-density at time start, linearly, to
// another at time end.
func Anneal(from, to pde.Func, start, end float64) Path {
	return func(h, rate []float64, x pde.Points, t float64) {
		from(h, x, t)
		to(rate, x, t)
		s := (t - start) / (end - start)
		for i := range h {
			h[i], rate[i] = (1-s)*h[i]+s*rate[i], (rate[i]-h[i])/(end-start)
		}
	}
}

// Problem is a path of densities and what to report of it.
type Problem struct {
	pde.Settings
	// LogDensity is h. If it is a formula, it is all that the path needs.
	LogDensity pde.Func
	// Path is needed otherwise, and LogDensity may then be left out.
	Path Path
	// Score is ∇h, which is only passed on by [Solution.Evaluate]. A formula has its own.
	Score pde.VectorFunc
	// Directions, if given, are the functions on which each frame reports the
	// transport form.
	Directions []pde.Func
	// Candidate, if given, is a guess β at the rate, for which the flow-matching
	// loss ½∫ g(β − ξ, β − ξ) dt is reported.
	Candidate pde.Func
	// CandidateVelocity, in its place, is a guess u at the velocity, with one component for each
	// axis. Its loss is ½∫ E|u − v|² dt.
	CandidateVelocity []pde.Func
	// Length adds length, the integral of the root of the kinetic energy, and to each frame arc_length, that integral
	// so far. Of all the schedules along one path, that of least action passes the arc lengths at constant speed.
	Length bool
	// FramesOnly leaves out the integrals over time, and so all the results.
	FramesOnly bool
}

// complete fills in what follows from the rest.
func (p *Problem) complete() error {
	if n := len(p.CandidateVelocity); p.CandidateVelocity != nil && (n != p.Domain.Dim || slices.ContainsFunc(p.CandidateVelocity, func(f pde.Func) bool { return f == nil })) {
		return pde.Refuse(candidateKey, "a velocity needs one function for each of the %d axes", p.Domain.Dim)
	} else if n > 0 && p.Candidate != nil {
		return pde.Refuse(candidateKey, "give either a rate or a velocity, not both")
	}
	switch path := p.Path; {
	case p.LogDensity.IsFormula():
		both := pde.Stack(p.LogDensity, p.LogDensity.Derivative(pde.TimeAxis))
		p.Path = func(h, rate []float64, x pde.Points, t float64) { both([][]float64{h, rate}, x, t) }
		p.Score = p.LogDensity.Gradient()
	case path == nil:
		return pde.Refuse(key, "no path is given")
	case p.LogDensity == nil:
		p.LogDensity = func(h []float64, x pde.Points, t float64) { path(h, make([]float64, len(h)), x, t) }
	}
	return nil
}

// observed returns the observables' functions.
func (p *Problem) observed() (functions []pde.Func) {
	for _, o := range p.Observables {
		functions = append(functions, o.Func)
	}
	return functions
}

// guides returns the functions whose seams the mesh follows, beside the density's. In the plane the quadrature finds an
// observable's jumps for less than curved cells would cost.
func (p *Problem) guides() []pde.Func {
	if p.Domain.Dim == 1 {
		return slices.Concat(p.Directions, p.candidates(), p.observed())
	}
	return slices.Concat(p.Directions, p.candidates())
}

// candidates returns the candidate's functions, if there is one.
func (p *Problem) candidates() []pde.Func {
	if p.Candidate != nil {
		return []pde.Func{p.Candidate}
	}
	return p.CandidateVelocity
}

// rates is a log-density at one time, with the rates whose potentials are wanted.
type rates struct {
	// keys names each rate in refusals.
	keys []string
	eval func(h []float64, rates [][]float64, x pde.Points)
	// units holds the size of the terms that each rate is made of: a rate that varies by
	// less than round-off of that is constant.
	units []float64
	// sources holds each rate as a function of its own. That of a path of Go functions is nil.
	sources []pde.Func
	// paired is true if rate 1 is to have rate 0 subtracted.
	paired bool
}

// ratesAt returns ξ followed by the given functions.
func (r *run) ratesAt(s *region.Survey, t float64, name string, others ...pde.Func) rates {
	p := &r.Problem
	all := rates{keys: []string{key}, units: make([]float64, 1+len(others)), sources: append([]pde.Func{r.rate}, others...)}
	if all.units[0] = 1 / max(1, p.Time.End-p.Time.Start); r.rateRounding != nil {
		all.units[0] = slices.Max(append(aboutModes(r.rateRounding, s, t), 0))
	}
	for range others {
		all.keys = append(all.keys, name)
	}
	all.eval = func(h []float64, rates [][]float64, x pde.Points) {
		p.Path(h, rates[0], x, t)
		for k, f := range others {
			f(rates[1+k], x, t)
		}
	}
	return all
}

// aboutModes returns the finite values of f at a few points among the mass.
func aboutModes(f pde.Func, s *region.Survey, t float64) []float64 {
	x := s.Typical()
	values := make([]float64, x.Len())
	f(values, x, t)
	return slices.DeleteFunc(values, scalar.NotFinite)
}

// frameRates returns ξ and the directions.
func (r *run) frameRates(s *region.Survey, t float64) rates {
	return r.ratesAt(s, t, "transport.directions", r.Directions...)
}

// actionRates returns the rates whose energies are integrated over time: ξ and,
// with a candidate, β − ξ.
func (r *run) actionRates(s *region.Survey, t float64) rates {
	if r.Candidate == nil {
		return r.ratesAt(s, t, "")
	}
	all := r.ratesAt(s, t, candidateKey, r.Candidate)
	both := all.eval
	all.paired = true
	all.eval = func(h []float64, rates [][]float64, x pde.Points) {
		both(h, rates, x)
		for i, rate := range rates[0] {
			rates[1][i] -= rate
		}
	}
	return all
}
