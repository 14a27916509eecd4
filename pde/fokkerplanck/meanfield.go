package fokkerplanck

import (
	"cmp"
	"context"
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"

	"github.com/fempde/fempde/internal/audit"
	"github.com/fempde/fempde/internal/scalar"
	"github.com/fempde/fempde/pde"
	"github.com/fempde/fempde/pde/internal/flow"
	"github.com/fempde/fempde/pde/internal/galerkin"
)

// IsMeanField reports whether the coefficients depend on the density, so that the particles of a sampler interact.
func (p *Problem) IsMeanField() bool {
	return len(p.Means) > 0 || p.Interaction != nil || p.BirthDeath != 0 || len(p.Conserve) > 0
}

// Given returns the problem with values for its means, which it then has no longer.
func (p *Problem) Given(values []float64) *Problem {
	q := *p
	given := func(f pde.Func) pde.Func { return f.Given(p.Means, values) }
	matrix := func(rows [][]pde.Func) [][]pde.Func {
		rows = slices.Clone(rows)
		for i := range rows {
			rows[i] = slices.Clone(rows[i])
			for j, entry := range rows[i] {
				rows[i][j] = given(entry)
			}
		}
		return rows
	}
	q.Potential, q.PotentialRate, q.Schedule, q.Interaction = given(p.Potential), given(p.PotentialRate), given(p.Schedule), given(p.Interaction)
	q.Drift, q.Gradient, q.Mobility, q.Noise = p.Drift.Given(p.Means, values), p.Gradient.Given(p.Means, values), matrix(p.Mobility), matrix(p.Noise)
	q.Means, q.Observables = nil, slices.Clone(p.Observables)
	for k, o := range q.Observables {
		q.Observables[k].Func = given(o.Func)
	}
	return &q
}

// checkTerms refuses terms of a mean field that have no meaning beside each other.
func (p *Problem) checkTerms() error {
	const birthKey, conserveKey = equation + ".birth_death", equation + ".conserve"
	moves := func(exit Exit) bool { return exit.Set.Uses(pde.TimeAxis) }
	switch {
	case !(p.BirthDeath >= 0) || math.IsInf(p.BirthDeath, 0):
		return pde.Refuse(birthKey, "%g is no rate: give a finite number that is not negative", p.BirthDeath)
	case p.BirthDeath > 0 && p.Potential == nil:
		return pde.Refuse(birthKey, "it goes with a potential, which says where particles are born, not with a drift")
	case p.BirthDeath > 0 && p.Exits != nil:
		return pde.Refuse(birthKey, "it acts on the logarithm of the density, which is infinite at an exit: remove one of them")
	case len(p.Conserve) > 0 && p.Potential == nil:
		return pde.Refuse(conserveKey, "it goes with a potential, whose gradient flow it projects, not with a drift")
	case len(p.Conserve) > 0 && p.Exits != nil:
		return pde.Refuse(conserveKey, "nothing is conserved while mass leaves by an exit: remove one of them")
	case slices.ContainsFunc(p.Conserve, func(f pde.Func) bool { return f.Uses(pde.TimeAxis) || f.Means() != nil }):
		return pde.Refuse(conserveKey, "a statistic must be a formula in the coordinates alone")
	case p.Interaction != nil && slices.ContainsFunc(p.Exits, moves):
		return pde.Refuse(equation+".interaction", "it is not summed beside exits that move: hold them still")
	case p.IsMeanField() && slices.ContainsFunc(append([]pde.Func{p.Potential, p.Interaction}, p.Conserve...), func(f pde.Func) bool { return f != nil && !f.IsFormula() }):
		return pde.Refuse(equation, "the potential, the interaction and the statistics of a mean field must be made with pde.Formula")
	case p.KSD != nil && (p.Interaction != nil || p.Potential.Means() != nil || p.Schedule.Means() != nil):
		return pde.Refuse(equation+".ksd", "it is a discrepancy from the target, and there is none while the potential depends on the density")
	}
	return p.CheckRepeats(conserveKey, p.Conserve...)
}

// checkInteraction refuses a kernel that is undefined or not even, does not repeat, or is more singular than the logarithm.
func (p *Problem) checkInteraction() error {
	const key, samples, rounding = equation + ".interaction", 2000, 1e-9
	if p.Interaction == nil {
		return nil
	}
	dim, box := p.Domain.Dim, p.Domain.Box()
	at := func(sign, distance, angle float64, shift [2]float64) (d []float64, value float64) {
		d = []float64{shift[0] + sign*distance, shift[1]}
		if dim == 2 {
			d = []float64{shift[0] + sign*distance*math.Cos(angle), shift[1] + sign*distance*math.Sin(angle)}
		}
		values := make([]float64, 1)
		p.Interaction(values, pde.PointsOf(d[:dim]), p.Time.Start+(p.Time.End-p.Time.Start)/math.Phi)
		return d[:dim], values[0]
	}
	reach := min(100, floats.Distance(box.Min[:], box.Max[:], 2))
	for i := samples - 1.0; i >= 0; i-- {
		distance, angle := reach*math.Pow(1e-4, math.Mod(0.5+i*math.Sqrt2, 1)), i*math.Pi/math.Phi
		d, here := at(1, distance, angle, [2]float64{})
		if math.Abs(d[0]) > box.Max[0]-box.Min[0] || math.Abs(d[dim-1]) > box.Max[dim-1]-box.Min[dim-1] {
			continue
		}
		differs := func(other float64) bool { return math.Abs(here-other) > rounding*(1+math.Abs(here)) }
		opposite, there := at(-1, distance, angle, [2]float64{})
		if math.IsNaN(there) {
			d, here = opposite, there
		}
		if math.IsNaN(here) {
			return pde.Refuse(key, "it is undefined for the difference %.6g", d)
		} else if differs(there) {
			return pde.Refuse(key, "it is not even: it is %.6g for the difference %.6g, and %.6g for the opposite one", here, d, there)
		}
		for _, period := range p.Domain.Periods() {
			if image, there := at(1, distance, angle, period); differs(there) {
				return pde.Refuse(key, "it does not repeat along a periodic axis: it is %.6g for the difference %.6g, and %.6g for %.6g", here, d, there, image)
			}
		}
	}
	if _, core := at(1, 0, 0, [2]float64{}); scalar.Finite(core) {
		return nil
	}
	// A logarithm grows as much in each of two equal ratios. Rounding may leave it no value at the smallest.
	for _, distances := range [][3]float64{{1e-20, 1e-40, 1e-60}, {1e-3, 1e-5, 1e-7}} {
		var w [3]float64
		for k, distance := range distances {
			_, w[k] = at(1, distance, 1, [2]float64{})
		}
		if math.Abs(w[2]-w[1]) <= 1.05*math.Abs(w[1]-w[0])+rounding && scalar.Finite(w[2]) {
			return nil
		} else if scalar.Finite(w[2]) {
			break
		}
	}
	return pde.Refuse(key, "at %s it is more singular than the logarithm: soften its core", audit.Format(make([]float64, dim)))
}

// meanField returns the terms of a checked problem that depend on the density.
func (p *Problem) meanField() *flow.MeanField {
	m := &flow.MeanField{MeanField: galerkin.MeanField{Means: p.Means, Interaction: p.Interaction, Pull: p.Interaction.Gradient(), BirthDeath: p.BirthDeath, Conserved: p.Conserve, Domain: p.Domain},
		Linear:   func(means []float64) flow.Flow { return p.Given(means).flow() },
		Targeted: p.Interaction == nil && p.Potential.Means() == nil && p.Schedule.Means() == nil, Absorbed: p.Exits != nil}
	for _, o := range p.Observables {
		m.Varying = append(m.Varying, o.Func.Means() != nil)
	}
	if p.Potential == nil {
		m.Diffusion, m.Drift = pde.Stack(upper(p.Diffusion())...), pde.Stack(p.carrying()...)
		return m
	}
	if m.Potential, m.Gradient, m.Heat = p.Potential, p.Gradient, p.Schedule; m.Heat == nil {
		m.Heat = p.constant(p.Diffusivity())
	}
	if p.Mobility != nil {
		m.Diffusion = pde.Stack(upper(p.full(p.Mobility))...)
	}
	return m
}

// begin checks a completed problem, and returns its flow.
func (p *Problem) begin(ctx context.Context) (f flow.Flow, err error) {
	if err := p.checkKeys(); err != nil {
		return f, err
	} else if !p.IsMeanField() {
		return p.flow(), p.checkCoefficients()
	}
	if p.Steady != nil && p.LogInitial == nil && p.Point == nil {
		return f, pde.Refuse(equation+".initial", "a mean field may have several steady states, so it needs a start: the answer is the state that it leads to")
	}
	if p.Means, err = p.Means.Ordered(); err != nil {
		return f, err
	}
	m := p.meanField()
	means, err := m.Begin(ctx, p.bare())
	if err != nil {
		return f, err
	}
	linear := p.Given(means)
	return m.Flow(means), cmp.Or(linear.checkCoefficients(), linear.checkInteraction())
}
