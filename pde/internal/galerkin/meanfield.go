package galerkin

import (
	"cmp"
	"math"

	"gonum.org/v1/gonum/floats"

	"github.com/fempde/fempde/fem"
	"github.com/fempde/fempde/internal/par"
	"github.com/fempde/fempde/internal/scalar"
	"github.com/fempde/fempde/internal/simd"
	"github.com/fempde/fempde/pde"
)

// MeanField makes the coefficients of a linear equation depend on its density, as McKean and Vlasov's do. With μ = T ln ρ + V + W∗ρ,
//
//	F = −ρK∇(μ − Σλₖfₖ),  r = −α(μ − Eμ)    or, without a potential,    F = −K∇ρ + ρ(b − ∇W∗ρ).
//
// They are found anew for each iterate of an implicit stage. Its factors hold them still, and Anderson's method makes up for that.
type MeanField struct {
	// Means may stand in any of the formulas but the statistics.
	Means pde.Means
	// Potential is V, and Heat is T as a function of time. Both are nil beside a Drift.
	Potential, Heat            pde.Func
	Diffusion, Gradient, Drift pde.VectorFunc
	// Interaction is W, Pull its gradient, and BirthDeath α.
	Interaction pde.Func
	Pull        pde.VectorFunc
	BirthDeath  float64
	// Detail, if positive, is a spacing that shows every feature of W.
	Detail float64
	// Conserved holds the statistics f, and Targets the values that the multipliers λ keep their means at.
	Conserved []pde.Func
	Targets   []float64
	Domain    pde.Domain
}

// Core returns the interaction's value at zero, if there is one, for some means.
func (m *MeanField) Core(means []float64, t float64) float64 {
	var value [1]float64
	if m.Interaction != nil {
		m.Interaction.Given(m.Means, means)(value[:], pde.NewPoints(m.Domain.Dim, 1), t)
	}
	return value[0]
}

// given returns the linear equation for some means at a time, without the other terms.
func (m *MeanField) given(means []float64, t float64) Equation {
	e := Equation{Temperature: 1, Diffusion: m.Diffusion.Given(m.Means, means), Gradient: m.Gradient.Given(m.Means, means), Drift: m.Drift.Given(m.Means, means)}
	if m.Heat != nil {
		var heat [1]float64
		m.Heat.Given(m.Means, means)(heat[:], pde.NewPoints(m.Domain.Dim, 1), t)
		e.Temperature = heat[0]
	}
	return e
}

// Closure is what a density makes of a mean field.
type Closure struct {
	*MeanField
	// Linear is the equation for the Values of the means, without the other terms.
	Linear Equation
	Values []float64
	// Surplus is what the mean of [Closure.Energy] has over the potential part of the free energy.
	// Births is the part of the free energy's fall that birth and death cause.
	Surplus, Births float64

	sums *sums
	// noise is the share of the peak below which a density has no logarithm of its own.
	noise float64
	// statistics holds the values of each at the points, and then its gradient.
	statistics  []pde.Points
	multipliers []float64
	// masses, potential and force are the points' own. The last two are W∗ρ and its gradient.
	masses, potential []float64
	force             pde.Points
}

// newClosure prepares for densities in a space, which are read at an operator's points. levels is about
// their share of the peak in each cell, or nil, and accuracy is that of the sums.
func (m *MeanField) newClosure(o *fem.Operator, levels []float64, accuracy float64) *Closure {
	n := len(o.W)
	c := &Closure{MeanField: m, noise: accuracy / 1000, masses: make([]float64, n), potential: make([]float64, n), force: pde.NewPoints(2, n)}
	if m.Interaction != nil {
		c.sums = &sums{Operator: o, detail: cmp.Or(m.Detail, math.Inf(1)), changes: m.Interaction.Uses(pde.TimeAxis) || m.Interaction.Means() != nil, domain: m.Domain, levels: levels, accuracy: accuracy}
	}
	for _, f := range m.Conserved {
		jets := pde.NewPoints(3, n)
		f(jets[0], o.X, 0)
		f.Gradient()(jets[1:1+len(o.X)], o.X, 0)
		c.statistics = append(c.statistics, jets)
	}
	return c
}

// At returns the closure of a state, with sums of some relative accuracy.
func (m *MeanField) At(s *State, accuracy float64) (*Closure, error) {
	o, levels := s.U.Space.Operator(2*s.U.Space.Degree+2), s.Peaks()
	floats.Scale(1/floats.Max(levels), levels)
	c, u := m.newClosure(o, levels, accuracy), s.U
	if s.Log != nil {
		u = s.Log
	}
	return c, c.update(newField(len(o.W)), read(o, u.Values, s.Log != nil), s.Time, func(int) {})
}

// reading is a density at an operator's points, and at the nodes.
type reading struct {
	*Samples
	nodal []float64
	// frame takes the operator's points to those of the samples.
	frame affine
	// log, if the unknown is the density's logarithm, holds that at the points, and score its gradient.
	log   []float64
	score pde.Points
}

// read returns the density of some nodal values. If they are those of its logarithm, it has unit mass.
func read(o *fem.Operator, u []float64, logarithmic bool) reading {
	s := sampleOf(o, u)
	if !logarithmic {
		return reading{Samples: s, nodal: u, frame: identity}
	}
	r := reading{&Samples{X: s.X, W: s.W, Density: make([]float64, len(s.W)), Gradient: pde.NewPoints(len(s.X), len(s.W)), PerCell: s.PerCell}, make([]float64, len(u)), identity, s.Density, s.Gradient}
	top := floats.Max(r.log)
	floats.AddConst(-top, r.log)
	simd.Exp(r.Density, r.log)
	mass := floats.Dot(r.Density, r.W)
	floats.Scale(1/mass, r.Density)
	floats.AddConst(-math.Log(mass), r.log)
	simd.OpSub.Apply(r.nodal, u, []float64{top + math.Log(mass)}, nil)
	simd.OpMin.Apply(r.nodal, r.nodal, []float64{100 - math.Log(mass)}, nil) // lest one that has gone wrong overflow
	simd.Exp(r.nodal, r.nodal)
	for k, score := range r.score {
		floats.MulTo(r.Gradient[k], score, r.Density)
	}
	return r
}

// update finds the closure of a density, and sets f to all the coefficients at its points. undefined is that of [Equation.sample].
func (c *Closure) update(f *field, at reading, t float64, undefined func(i int)) error {
	const atOnce = 2048
	c.Values = c.Means.Of(at.X, floats.MulTo(c.masses, at.W, at.Density), t)
	c.Linear, c.Surplus, c.Births = c.given(c.Values, t), 0, 0
	par.For(len(at.W), atOnce, func(_, lo, hi int) {
		c.Linear.sample(f.slice(lo, hi), at.X.Slice(lo, hi), t, func(i int) { undefined(lo + i) })
	})
	if c.sums != nil {
		kernel := c.Interaction.Given(c.Means, c.Values)
		if err := c.sums.sum(c.potential, c.force, func(out []float64, d [][]float64) { kernel(out, d, t) }, at, c.masses); err != nil {
			return err
		}
		c.push(f, -1, c.force)
		c.Surplus = floats.Dot(c.masses, c.potential) / 2
	}
	if c.BirthDeath > 0 {
		c.breed(f, at, t)
	}
	c.conserve(f, at)
	return nil
}

// sampleAmong sets f to the coefficients at x that a frame's cloud causes, and returns the linear equation.
func (m *MeanField) sampleAmong(f *field, x, cloud pde.Points, t float64) *Equation {
	means, n := m.Means.Of(cloud, evenMasses, t), x.Len()
	linear := m.given(means, t)
	if linear.sample(f, x, t, func(int) {}); m.Interaction == nil {
		return &linear
	}
	d, slopes, force := pde.NewPoints(len(x), n*cloudPoints), pde.NewPoints(len(x), n*cloudPoints), pde.NewPoints(2, n)
	for k := range d {
		for j, source := range cloud[k] {
			simd.OpSub.Apply(d[k][j*n:][:n], x[k], []float64{source}, nil)
		}
	}
	m.Pull.Given(m.Means, means)(slopes, d, t)
	for k := range slopes {
		for i, slope := range slopes[k] {
			if scalar.Finite(slope) {
				force[k][i%n] += slope / cloudPoints
			}
		}
	}
	m.push(f, -1, force)
	return &linear
}

// push adds a multiple of a force to the drift. Beside a potential it acts through K.
func (m *MeanField) push(f *field, factor float64, force pde.Points) {
	for k, drift := range f.drift[:m.Domain.Dim] {
		if m.Potential == nil {
			floats.AddScaled(drift, factor, force[k])
			continue
		}
		along, across := f.diffusion[k], f.diffusion[k+1]
		for i := range drift {
			drift[i] += factor * (along[i]*force[0][i] + across[i]*force[1][i])
		}
	}
}

// breed sets the reaction to that of birth and death (Lu, Lu and Nolen, arXiv:1905.09863).
func (c *Closure) breed(f *field, at reading, t float64) {
	mu := f.reaction
	c.Potential.Given(c.Means, c.Values)(mu, at.X, t)
	if floats.Add(mu, c.potential); at.log != nil {
		floats.AddScaled(mu, c.Linear.Temperature, at.log)
	}
	for i, floor := 0, c.noise*floats.Max(at.Density); i < len(mu) && at.log == nil; i++ {
		mu[i] += c.Linear.Temperature * math.Log(at.Density[i]*at.Density[i]+floor*floor) / 2
	}
	floats.AddConst(-floats.Dot(c.masses, mu), mu)
	for i, excess := range mu {
		c.Births += c.BirthDeath * c.masses[i] * excess * excess
	}
	floats.Scale(-c.BirthDeath, mu)
}

// Energy returns the potential V + W∗ρ − Σλf that moves the density, without V beside a drift, and its gradient.
func (c *Closure) Energy() (pde.Func, pde.VectorFunc) {
	var own pde.Func
	if c.Potential != nil {
		own = c.Potential.Given(c.Means, c.Values)
	}
	for k, multiplier := range c.multipliers {
		if scalar.Finite(multiplier) {
			own = own.Plus(c.Conserved[k].Scaled(-multiplier))
		}
	}
	slope := own.Gradient()
	summed := func(x pde.Points) ([]float64, pde.Points) {
		values, gradient := make([]float64, x.Len()), pde.NewPoints(len(x), x.Len())
		if c.sums != nil {
			c.sums.at(values, gradient, x)
		}
		return values, gradient
	}
	energy := func(out []float64, x pde.Points, t float64) {
		if clear(out); own != nil {
			own(out, x, t)
		}
		values, _ := summed(x)
		floats.Add(out, values)
	}
	return energy, func(out [][]float64, x pde.Points, t float64) {
		_, gradient := summed(x)
		if slope != nil {
			slope(out, x, t)
		}
		for k := range gradient {
			if slope == nil {
				clear(out[k])
			}
			floats.Add(out[k], gradient[k])
		}
	}
}
