package flow

import (
	"context"
	"math"
	"slices"
	"strings"

	"gonum.org/v1/gonum/mat"

	"github.com/fempde/fempde/internal/audit"
	"github.com/fempde/fempde/internal/scalar"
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
	// Targeted says that exp(−V/T) does not depend on the density, and Absorbed that there are exits.
	Targeted, Absorbed bool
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

// refresh takes the latest means for the audit. It refuses those that make the diffusion negative where the mass is.
func (e *elements) refresh(state *galerkin.State) error {
	v := e.viewOf(state)
	if err := e.close(&v); err != nil {
		return err
	}
	e.current, e.audited = e.given(v.closure.Values), nil
	x, linear := v.heavy(), Flow{Settings: e.Settings, Diffusion: v.closure.Linear.Diffusion, Temperature: v.closure.Linear.Temperature}
	for i := 0; i < x.Len(); i += 1 + x.Len()/32 {
		d := linear.localAt([2]float64{x[0][i], x[len(x)-1][i]}, state.Time, 0).diffusion
		if trace := mat.Trace(d); trace < 0 || mat.Det(d) < -1e-6*trace*trace {
			return pde.Refuse(e.Equation, "by t = %.6g the means have made the temperature, the mobility or the variance of the noise negative at %s", state.Time, audit.Format(x.At(i)))
		}
	}
	return nil
}

// meanFieldEnergies returns the free energy of a view and its fall, in the units of the potential.
func (s *solver) meanFieldEnergies(v view, share float64) (free, dissipation float64) {
	own := solver{Flow: s.frozen(v.closure)}
	if v.Log != nil {
		v.Samples = v.SampleLog()
	}
	r := own.energiesOf(v.State, v.Samples, share)
	return own.Temperature*r.free - v.closure.Surplus, own.Temperature*r.dissipation + v.closure.Births
}

// reportsFreeEnergy reports whether the flow descends one.
func (m *MeanField) reportsFreeEnergy() bool {
	return m != nil && !m.Absorbed && m.Potential != nil && (m.Potential.Means() == nil && m.Heat.Means() == nil || m.Interaction != nil || m.Conserved != nil)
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

// auditKernel sets the detail of the interaction, for differences several times the start's width.
func (s *solver) auditKernel(ctx context.Context) error {
	const widths = 4
	m := s.MeanField
	if m == nil || m.Interaction == nil || !scalar.Finite(m.Core(s.means, s.Time.Start)) {
		return nil
	}
	kernel, box := m.Interaction.Given(m.Means, s.means), mesh.Box{}
	if s.polynomial(kernel, tameDegree) || spaceSwitches(kernel) != nil {
		return nil
	}
	for k, own := 0, s.Domain.Box(); k < s.Domain.Dim; k++ {
		box.Max[k] = min(widths*(s.bulk.Max[k]-s.bulk.Min[k]), own.Max[k]-own.Min[k])
		box.Min[k] = -box.Max[k]
	}
	scale := max(s.diffusivity[1], s.diffusivityAcross(0))
	sizes, err := audit.Within(s.Domain.Dim, audit.BoxOf(box)).Features(ctx, audit.Query{Terms: []audit.Term{{Func: kernel, Scale: scale}}, Start: s.Time.Start, End: s.Time.Start, Tolerance: s.Target()})
	if err == nil && sizes.Any() {
		in := sizes.In(audit.BoxOf(box))
		m.Detail = slices.Min(in[:s.Domain.Dim])
	}
	return err
}

// smooth reports whether none of the terms has a kink or a jump.
func (m *MeanField) smooth() bool {
	return m == nil || len(m.switches())+len(spaceSwitches(m.Interaction)) == 0
}

// negligibleTime returns the share of a span in which the terms change a point's spread by less than an accuracy.
func (m *MeanField) negligibleTime(means []float64, t, accuracy float64) float64 {
	if m == nil {
		return math.Inf(1)
	} else if math.IsInf(m.Core(means, t), 0) {
		return accuracy // a logarithm pushes as hard as the noise does, however short the time
	}
	return math.Sqrt(accuracy)
}
