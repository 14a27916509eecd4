package flow

import (
	"context"
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"

	"github.com/fempde/fempde/fem"
	"github.com/fempde/fempde/internal/audit"
	"github.com/fempde/fempde/internal/region"
	"github.com/fempde/fempde/mesh"
	"github.com/fempde/fempde/pde"
	"github.com/fempde/fempde/pde/evolve"
	"github.com/fempde/fempde/pde/internal/galerkin"
)

func moves(f pde.Func) bool { return f.Uses(pde.TimeAxis) }

// CheckExits refuses an exit that is no set, or that holds the starting point.
func (f *Flow) CheckExits() error {
	for k, exit := range f.Exits {
		if !exit.Func.IsIndicator() && (!exit.Func.IsFormula() || exit.Func.Uses(0) || exit.Func.Uses(1)) {
			return pde.Refuse(f.exitKey(k), `it must be made of comparisons, such as "x >= 1" or "(x > 0)*(y > 1)"; for either of two sets, write max(…, …)`)
		}
		if len(spaceSwitches(exit.Func)) == 0 && (exit.Func.Uses(0) || exit.Func.Uses(1)) {
			return pde.Refuse(f.exitKey(k), "its edge cannot come from a table or a sum over data")
		}
		if len(f.Point) != f.Domain.Dim {
			continue
		}
		if at := f.Domain.Wrapped(pde.PointsOf(f.Point)); valueAt(exit.Func, at, f.Time.Start) > 0 {
			return pde.Refuse(f.exitKey(k), "it holds the starting point %s, so everything would leave at once: move one of them", audit.Format(f.Point))
		}
	}
	return nil
}

// root returns the mesh from which package galerkin begins at time t, or nil for the whole space. If the domain is not
// bounded, it reaches far enough to take in the exits that move.
func (e *elements) root(t float64) (m *mesh.Mesh, err error) {
	if m = e.ground.Root; e.Mesh.Fixed() {
		if m, err = e.fixedElements(); err != nil {
			return nil, err
		}
	} else if e.logarithmic && !e.Domain.Bounded() {
		m = e.nursery()
	} else if e.Domain.Shape == nil && e.Exits == nil && e.kinks() == nil {
		return nil, nil
	}
	found, core, reach, then := make([]bool, len(e.Exits)), e.start.box, e.reach, e.Flow
	for k, set := range e.exitSets() {
		var at []float64
		if at, _, found[k] = Indefinite(&e.Settings, []pde.Func{set.Scaled(-1)}); found[k] && moves(set) {
			for j, x := range at {
				reach = max(reach, 10*math.Abs(x-core.Min[j])/(core.Max[j]-core.Min[j]))
			}
		}
	}
	if m == nil {
		m = e.gradedAbout(core, reach)
	}
	then.Time.Start = t
	if m, err = then.carve(m); err != nil {
		return nil, err
	}
	for k, set := range e.exitSets() {
		switch {
		case slices.ContainsFunc(m.Arcs, func(arc mesh.Arc) bool { return arc.Label == int32(k+1) }):
		case moves(set) && e.within(m.Bounds()).MayVanish(e.ctx, []pde.Func{set.Plus(e.bowl("-1", core))}, 0, t, e.end()):
			return nil, galerkin.ErrDeforms
		case !found[k] || !e.liesBeyond(k, m):
			return nil, pde.Refuse(e.exitKey(k), "it holds nowhere in the domain or on its walls, or only on a set too thin to reach: give one such as \"x >= 1\"")
		}
	}
	for _, kink := range e.kinks() {
		// One that cannot be followed is left to refinement.
		if cut, err := m.Cut(region.Zeros(kink, m.Dim, t)); err == nil {
			m = cut
		}
	}
	return m, nil
}

// kinks returns the functions at whose zeros a coefficient has a kink or a jump that the cells should follow.
func (e *elements) kinks() []pde.Func {
	const most = 12
	kinks := spaceSwitches(e.coefficients()...)
	if e.MeanField != nil {
		kinks = e.MeanField.switches()
	}
	kinks = slices.DeleteFunc(kinks, func(f pde.Func) bool {
		return moves(f) || !e.space.MayVanish(e.ctx, []pde.Func{f}, 0, e.Time.Start, e.Time.Start)
	})
	if len(kinks) == 0 || len(kinks) > most || e.Mesh.Fixed() || slices.ContainsFunc(e.exitSets(), moves) {
		return nil
	}
	return kinks
}

// liesBeyond reports whether exit k holds somewhere outside the box of a mesh, or behind another exit.
func (e *elements) liesBeyond(k int, m *mesh.Mesh) bool {
	at, _, _ := Indefinite(&e.Settings, []pde.Func{e.Exits[k].Func.Scaled(-1)})
	cell, _, _ := mesh.NewLocator(m).Locate(at[0], at[len(at)-1])
	return cell < 0
}

// moving returns the exits as package galerkin follows them, or nil if they stand still.
func (e *elements) moving() (*galerkin.Moving, error) {
	sets := e.exitSets()
	if !slices.ContainsFunc(sets, moves) {
		return nil, nil
	}
	m := &galerkin.Moving{Inside: e.anyExit(), Timeline: evolve.Timeline{MaxStep: (e.end() - e.Time.Start) / leastSteps}}
	axes := e.axesAbout(e.start.box, nil, 0)
	q, space := e.query(axes), e.within(boxOf(axes))
	for _, edge := range spaceSwitches(sets...) {
		m.Edges = append(m.Edges, galerkin.Edge{Level: edge, Rate: edge.Derivative(pde.TimeAxis), Gradient: edge.Gradient()})
		lo, hi := edge.Bounds(e.start.box.Min[:], e.start.box.Max[:], e.Time.Start, e.Time.Start)
		q.Terms = append(q.Terms, audit.Term{Func: edge, Scale: max((hi-lo)/100, 1e-300)})
	}
	q.End, q.Along = e.end(), audit.Steps
	sizes, err := space.Features(e.ctx, q)
	if err != nil {
		return nil, err
	}
	m.Timeline.Pulses = pulsesOf(sizes, m.Timeline.MaxStep)
	m.Timeline.Breaks, err = space.Breaks(e.ctx, sets, e.Time.Start, pde.TimeAxis, e.Time.Start, e.end())
	return m, err
}

// shareStart finds how much of the start lies in each exit.
func (s *solver) shareStart(ctx context.Context) error {
	if s.start.exited = make([]float64, len(s.Exits)); s.Exits == nil || s.Point != nil {
		return nil
	}
	survey, err := s.ground.Survey(ctx, s.startDensity())
	if err != nil {
		return err
	}
	cover, err := survey.Cover(survey.Level(-math.Log(s.tail / 100)))
	if err != nil {
		return err
	}
	m, exits, err := s.cutExits(cover.Mesh)
	if err != nil || slices.Max(exits) < 0 {
		return err
	}
	masses := make([]float64, 1+len(s.Exits))
	for k := range masses {
		if part := cellsIn(m, exits, k-1); part != nil {
			integrals, err := fem.Integrate(ctx, part, 1, s.tail, func(out, x [][]float64) { s.initial(out[0], x, s.Time.Start) })
			if err != nil {
				return err
			}
			masses[k] = integrals[0].Value
		}
	}
	if floats.Scale(1/floats.Sum(masses), masses); !(masses[0] > s.tail) {
		return pde.Refuse(s.key("exits"), "they hold all of the start, so everything would leave at once: move it, or them")
	}
	s.start.exited, s.start.faintness = masses[1:], min(s.start.faintness, max(masses[0], faintest))
	return nil
}

// survivors returns the share of the start that lies in no exit.
func (s start) survivors() float64 { return 1 - floats.Sum(s.exited) }

// meetsExit reports whether the start is not zero on an exit's edge, and so has a jump there.
func (s *solver) meetsExit(root *mesh.Mesh) bool {
	const samples = 16
	x := make(pde.Points, root.Dim)
	for _, side := range root.Sides() {
		for i := 0.5; i < samples && side.Label > 0; i++ {
			p, _ := root.Along(side, i/samples)
			for k := range x {
				x[k] = append(x[k], p[k])
			}
		}
	}
	density := make([]float64, x.Len())
	evaluate(density, s.initial, x, s.Time.Start)
	return floats.Sum(s.start.exited) > s.tail || slices.ContainsFunc(density, func(rho float64) bool { return rho > s.tail })
}

// exitNumbers returns what has survived and what has left in a state, which holds the given mass.
func (e *elements) exitNumbers(state *galerkin.State, mass float64) pde.Quantities {
	exited := state.Exited
	if state.Time == e.Time.Start {
		mass, exited = e.start.survivors(), e.start.exited
	}
	qs := pde.Quantities{{Name: "survival", Value: min(max(mass, 0), 1), Scale: 1}}
	for k, exit := range e.Exits {
		qs = append(qs, pde.Quantity{Group: pde.Exited, Name: exit.Name, Value: min(max(exited[k], 0), 1), Scale: 1})
	}
	for k, rate := range state.Rates {
		q := pde.Quantity{Group: pde.ExitRate, Name: e.Exits[k].Name, Value: max(rate, 0)}
		if state.Time == e.Time.Start {
			// It is infinite if diffusion takes a part of the start at once.
			if q.Role = pde.Estimated; math.Abs(state.Exited[k]-exited[k]) > e.tail && e.start.texture != smooth {
				continue
			}
		}
		qs = append(qs, q)
	}
	return qs
}

// scaleRates gives each exit's rate its largest size in the run. Between two frames that is at least its mean.
func (e *elements) scaleRates(frames []pde.Frame) {
	for k, exit := range e.Exits {
		largest, before, since := 0.0, e.start.exited[k], e.Time.Start
		for _, frame := range frames {
			if exited := frame.Value(pde.Exited + "." + exit.Name); frame.Time > since {
				largest = max(largest, frame.Value(pde.ExitRate+"."+exit.Name), (exited-before)/(frame.Time-since))
				before, since = exited, frame.Time
			}
		}
		for _, frame := range frames {
			if i := slices.IndexFunc(frame.Quantities, func(q pde.Quantity) bool { return q.Group == pde.ExitRate && q.Name == exit.Name }); i >= 0 {
				frame.Quantities[i].Scale = largest
			}
		}
	}
}

// excuseRare stops holding to the tolerance the numbers that miss it and are made by less than some share of the mass:
// those of the last few survivors, and the rate of an exit that few take.
func (e *elements) excuseRare(frames []pde.Frame, share float64) {
	for _, frame := range frames {
		for i := range frame.Quantities {
			q, made := &frame.Quantities[i], frame.Value("survival")
			if q.Group == pde.ExitRate {
				made = frames[len(frames)-1].Value(pde.Exited + "." + q.Name)
			}
			if q.Group != "" && q.Group != pde.Exited && made < share && q.Excess(e.Target()) > 1 {
				q.Role = pde.Estimated
			}
		}
	}
}
