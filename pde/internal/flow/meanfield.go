package flow

import (
	"context"
	"errors"
	"math"
	"slices"
	"strings"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"

	"github.com/fempde/fempde/fem"
	"github.com/fempde/fempde/internal/audit"
	"github.com/fempde/fempde/internal/region"
	"github.com/fempde/fempde/internal/scalar"
	"github.com/fempde/fempde/internal/simd"
	"github.com/fempde/fempde/mesh"
	"github.com/fempde/fempde/pde"
	"github.com/fempde/fempde/pde/internal/galerkin"
)

// MeanField is the terms of a flow that depend on its density. The flow's own coefficients
// are those for the means at the start, and serve to audit it.
type MeanField struct {
	galerkin.MeanField
	// Linear returns the flow without these terms, for some values of the means.
	Linear func(means []float64) Flow
	// Varying marks the observables that use means.
	Varying []bool
	// Targeted says that exp(−V/T) does not depend on the density.
	Targeted bool
}

// meanPrefix begins the name of a mean, for as long as it is measured among the observables.
const meanPrefix = "\x00"

// Flow returns the whole flow, with the coefficients for some values of the means.
func (m *MeanField) Flow(means []float64) Flow {
	f := m.Linear(means)
	f.MeanField, f.means, f.Model, f.Velocity = m, means, nil, nil
	for _, mean := range m.Means {
		f.Observables = append(f.Observables, pde.Observable{Name: meanPrefix + mean.Name, Func: mean.Func.Given(m.Means, means)})
	}
	return f
}

func (m *MeanField) varies(observable int) bool {
	if m == nil {
		return false
	} else if observable < len(m.Varying) {
		return m.Varying[observable]
	}
	return m.Means[observable-len(m.Varying)].Func.Means() != nil
}

// nameMeans moves the means of some frames to their own group.
func nameMeans(frames []pde.Frame) {
	for _, frame := range frames {
		for i, q := range frame.Quantities {
			if name, ok := strings.CutPrefix(q.Name, meanPrefix); ok {
				frame.Quantities[i].Group, frame.Quantities[i].Name = pde.MeanGroup, name
			}
		}
	}
}

// Begin returns the means at the start of a flow, of which only the settings, the start and the exits are read. It sets the
// targets. It refuses a mean that is infinite, and statistics that depend on one another.
func (m *MeanField) Begin(ctx context.Context, f Flow) (means []float64, err error) {
	if len(m.Means)+len(m.Conserved) == 0 {
		return nil, nil
	}
	expect, err := f.expectation(ctx)
	if err != nil {
		return nil, early(ctx, err)
	}
	for _, mean := range m.Means {
		value, err := expect(pde.MeanGroup+"."+mean.Name, mean.Func.Given(m.Means, means))
		if err != nil {
			return nil, early(ctx, err)
		}
		means = append(means, value)
	}
	const dependent = 1e-9
	key, n := f.key("conserve"), len(m.Conserved)
	m.Targets = make([]float64, n)
	gram := mat.NewSymDense(max(n, 1), nil)
	for j, statistic := range m.Conserved {
		m.Targets[j], err = expect(key, statistic)
		for k := 0; k <= j && err == nil; k++ {
			product, entry := statistic.Derivative(0).Times(m.Conserved[k].Derivative(0)), 0.0
			if f.Domain.Dim == 2 {
				product = product.Plus(statistic.Derivative(1).Times(m.Conserved[k].Derivative(1)))
			}
			entry, err = expect(key, product)
			gram.SetSym(j, k, entry)
		}
		var cholesky mat.Cholesky
		switch {
		case err != nil:
			return nil, early(ctx, err)
		case !(gram.At(j, j) > 0):
			return nil, pde.Refuse(key, "statistic %d has no gradient where the start has mass, so no drift can keep it: use a smooth one that varies", j+1)
		case !cholesky.Factorize(gram.SliceSym(0, j+1)) || math.Pow(cholesky.RawU().At(j, j), 2) < dependent*gram.At(j, j):
			return nil, pde.Refuse(key, "statistic %d depends on those before it, where the start has mass: remove it", j+1)
		}
	}
	return means, nil
}

// expectation returns the function that finds one under the start, without what lies in an exit. It refuses, under a key, one that is not finite.
func (f *Flow) expectation(ctx context.Context) (func(key string, g pde.Func) (float64, error), error) {
	if err := f.validate(); err != nil {
		return nil, err
	}
	finite := func(key string, value float64) (float64, error) {
		if !scalar.Finite(value) {
			return 0, pde.Refuse(key, "it is undefined or infinite where the start has mass")
		}
		return value, nil
	}
	if len(f.Point) == f.Domain.Dim {
		return func(key string, g pde.Func) (float64, error) {
			return finite(key, valueAt(g, f.Domain.Wrapped(pde.PointsOf(f.Point)), f.Time.Start))
		}, nil
	} else if f.Point != nil {
		return nil, pde.Refuse(f.key("initial"), "the point has %d coordinates, but the domain has %d", len(f.Point), f.Domain.Dim)
	}
	ground, err := region.NewGround(f.Domain)
	if err != nil {
		return nil, err
	}
	survey, err := ground.Survey(ctx, f.startDensity())
	if err != nil {
		return nil, err
	}
	accuracy := max(f.Target()/1000, 1e-14)
	cover, err := survey.Cover(survey.Level(-math.Log(accuracy / 1000)))
	if err != nil {
		return nil, err
	}
	return func(key string, g pde.Func) (float64, error) {
		if !(&solver{Flow: *f}).polynomial(g, 2) || !(&solver{Flow: *f}).polynomial(f.LogInitial, 2) {
			_, err := ground.Space().Expectation(ctx, audit.Density{Log: f.LogInitial, Time: f.Time.Start, Depth: 1}, pde.Observable{Func: g})
			if refusal, ok := errors.AsType[*pde.InputError](err); ok {
				return 0, pde.Refuse(key, "%s", refusal.Cause)
			}
		}
		if f.Exits != nil {
			g = g.Plus(g.Times(f.anyExit()).Scaled(-1))
		}
		integrals, err := fem.Integrate(ctx, cover.Mesh, 2, accuracy, func(out, x [][]float64) {
			f.LogInitial(out[0], x, f.Time.Start)
			floats.AddConst(-survey.Top, out[0])
			simd.Exp(out[0], out[0])
			g(out[1], x, f.Time.Start)
			simd.OpMulZero.Apply(out[1], out[1], out[0], nil)
		})
		if err != nil && ctx.Err() == nil {
			return finite(key, math.NaN())
		} else if err != nil {
			return 0, err
		}
		return finite(key, integrals[1].Value/integrals[0].Value)
	}, nil
}

// close gives a view its closure, if there is a mean field.
func (f *Flow) close(v *view) (err error) {
	if f.MeanField != nil {
		v.closure, err = f.MeanField.At(v.State, f.Target()/100)
	}
	return err
}

// frozen returns the linear flow that moves a density as a mean field does at one instant.
func (f *Flow) frozen(c *galerkin.Closure) Flow {
	g := Flow{Settings: f.Settings, Autonomous: true, Diffusion: c.Linear.Diffusion, Temperature: max(c.Linear.Temperature, 1e-100)}
	energy, gradient := c.Energy()
	if c.Potential != nil {
		g.Potential, g.Gradient = energy, gradient
		return g
	}
	slopes := gradient.Components(f.Domain.Dim)
	for k, b := range c.Linear.Drift.Components(f.Domain.Dim) {
		g.Drift = append(g.Drift, b.Plus(slopes[k].Scaled(-1)))
	}
	return g
}

// seenBy returns the solver with the means of a view, if there is a mean field.
func (s *solver) seenBy(v view) *solver {
	if v.closure == nil {
		return s
	}
	return s.given(v.closure.Values)
}

// given returns a copy of the solver with other values of the means.
func (s *solver) given(means []float64) *solver {
	own, f := *s, s.MeanField.Flow(means)
	own.Potential, own.Gradient, own.PotentialRate, own.Drift, own.Diffusion = f.Potential, f.Gradient, f.PotentialRate, f.Drift, f.Diffusion
	own.Observables, own.means = f.Observables, means
	return &own
}

// meanFieldEnergies returns the free energy of a view and its fall, in the units of the potential.
func (s *solver) meanFieldEnergies(v view, share float64) (free, dissipation float64) {
	own := solver{Flow: s.frozen(v.closure)}
	r := own.energiesOf(v.State, v.Samples, share)
	return own.Temperature*r.free - v.closure.Surplus, own.Temperature*r.dissipation + v.closure.Births
}

// reportsFreeEnergy reports whether the flow descends one.
func (m *MeanField) reportsFreeEnergy() bool {
	return m != nil && m.Potential != nil && (m.Potential.Means() == nil && m.Heat.Means() == nil || m.Interaction != nil || m.Conserved != nil)
}

// switches returns those of the means and statistics, and those of the coefficients that no mean moves.
func (m *MeanField) switches() []pde.Func {
	dim := m.Domain.Dim
	all := slices.Concat([]pde.Func{m.Potential}, m.Drift.Components(dim), m.Diffusion.Components(2*dim-1), m.Conserved)
	for _, mean := range m.Means {
		all = append(all, mean.Func)
	}
	return slices.DeleteFunc(spaceSwitches(all...), func(f pde.Func) bool { return f.Means() != nil })
}

// smooth reports whether none of the terms has a kink or a jump.
func (m *MeanField) smooth() bool {
	return m == nil || len(m.switches())+len(spaceSwitches(m.Interaction)) == 0
}

// nursery returns a mesh of all the places where birth and death may put mass: a box about the start and each frame's exp(−V/T).
func (e *elements) nursery() *mesh.Mesh {
	const cells, margin = 4, 1.3
	box := e.start.box
	for _, t := range append([]float64{e.Time.Start}, e.frames...) {
		heat := max(valueAt(e.MeanField.Heat.Given(e.MeanField.Means, e.means), pde.NewPoints(e.Domain.Dim, 1), t), 1e-3)
		density := region.Density{Log: e.MeanField.Potential.Given(e.MeanField.Means, e.means).Scaled(-1 / heat), Time: t}
		if target, _, err := region.Extent(e.ctx, e.Domain, density, -math.Log(e.tail)); err == nil {
			box.Include(target.Min)
			box.Include(target.Max)
		}
		if e.Autonomous {
			break
		}
	}
	var axes [2][]float64
	for k, own := 0, e.Domain.Box(); k < e.Domain.Dim; k++ {
		middle, half := box.Min[k]/2+box.Max[k]/2, margin*math.Pow(e.reach/firstReach, 0.25)*(box.Max[k]-box.Min[k])/2
		if scalar.Finite(own.Max[k] - own.Min[k]) {
			half = math.Inf(1)
		}
		axes[k] = floats.Span(make([]float64, cells+1), max(middle-half, own.Min[k]), min(middle+half, own.Max[k]))
	}
	return e.gridOf(axes)
}
