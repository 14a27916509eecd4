package coulomb

import (
	"context"
	"fmt"
	"maps"
	"math"
	"slices"
	"sync"

	"github.com/fempde/fempde/internal/par"
	"github.com/fempde/fempde/internal/scalar"
	"github.com/fempde/fempde/mesh"
	"github.com/fempde/fempde/pde"
)

// measure is an equilibrium measure, free of how it was found.
type measure interface {
	density(out []float64, x pde.Points, t float64)
	// bulk is the density at points that are known to be in the support.
	bulk(out []float64, x pde.Points, t float64)
	// onEdge reports whether z is too near the support's edge for its side to be known.
	onEdge(z point) bool
	// fringe returns points just beyond the edge, which the true support may hold.
	fringe() []point
	// expect refuses an observable whose expectation is infinite.
	expect(g *gas, o pde.Observable) error
	boundary() [][]point
	singular() []Charge
	// table returns the density at the vertices of a mesh, with their weights.
	table() (m *mesh.Mesh, weights, density []float64)
	// patches returns meshes of where the density is bulk, and of where it is zero. The
	// second may be nil.
	patches() (inside, outside *mesh.Mesh)
	store(s pde.State)
}

// Curve is a list of points. In the plane it is a closed piece of a support's edge,
// with the support on its left. On the line it holds the two ends of a cut.
type Curve [][2]float64

// Solution is an equilibrium measure. It implements [pde.Solution].
type Solution struct {
	gas     *gas
	report  *pde.Report
	measure measure
	free    []Curve
	table   func() *pde.Fields
	// swept is the mass at the horizon, and aboveLimit how far that has raised the Robin constant, if the support has no end.
	swept, aboveLimit float64
}

// convention says how the numbers are defined.
func (g *gas) convention() string {
	energy, example, where, entropy := "−ln|x − x′|", ", so V = |x|² gives the unit disc and E = 3/4", "On the support", ""
	if g.solid {
		energy, example = "1/|x − x′|", ", so V = |x|² gives the unit ball and E = 9/5"
	}
	energy += " dμ dμ′ + ∫ V dμ"
	if g.Temperature > 0 {
		energy, example, where, entropy = energy+" + T ∫ μ ln μ", "", "Everywhere", " + T ln μ"
	}
	text := fmt.Sprintf("The energy is E = ∬ %s, with no factor ½%s. %s 2U + V%s − Σ α δS/δμ is the Robin constant, and each multiplier α is dE/d(bound).",
		energy, example, where, entropy)
	if g.solid {
		text += " y is the distance from the axis, and the density is per unit volume."
	}
	return text
}

func newSolution(g *gas, report *pde.Report, m measure, free []Curve) *Solution {
	s := &Solution{gas: g, report: report, measure: m, free: free}
	s.table = sync.OnceValue(s.tabulate)
	return s
}

func (r *run) solution(a *attempt) (*Solution, error) {
	frame := slices.Clone(a.numbers[a.frameStart:])
	diagnose := func(group, name string, value float64) {
		frame = append(frame, pde.Quantity{Group: group, Name: name, Value: value, Role: pde.Diagnostic})
	}
	diagnose("", "mass", a.reading.mass)
	diagnose("", "complementarity", a.reading.complementarity)
	report := &pde.Report{
		Equation: "coulomb", HasErrors: !r.Mesh.Fixed(), Unknowns: a.reading.unknowns, Discretisation: a.reading.method,
		Results: a.numbers[:a.frameStart], Notes: []string{r.convention()},
	}
	report.NoteUnaudited(r.Potential.Value)
	for _, c := range r.Constraints {
		report.NoteUnaudited(c.Statistic.Value, c.Pair.Value)
	}
	for _, o := range r.Observables {
		report.NoteUnaudited(o.Func)
	}
	for _, q := range frame {
		if q.Group == pde.Probes && q.Role == pde.Estimated && report.HasErrors {
			report.Notes = append(report.Notes, fmt.Sprintf("Probe %d lies on the support's edge or on a singularity, "+
				"where the density has no one value: it is not held to the tolerance.", q.Index[0]))
		}
	}
	for _, i := range slices.Sorted(maps.Keys(r.loose)) {
		report.Notes = append(report.Notes, fmt.Sprintf("The multiplier of constraint %d is not held to the tolerance: %s.", i, r.loose[i]))
	}
	if len(a.dependent) > 0 {
		report.Notes = append(report.Notes, a.dependentNote())
	}
	free := a
	if r.free != nil {
		var err error
		if free, err = r.free(); err != nil {
			return nil, err
		}
	}
	s := newSolution(r.gas, report, a.measure, curvesOf(free.measure.boundary()))
	s.swept = r.sweptMass(a, s)
	diagnose("", "min_density", s.leastDensity())
	if !r.NumbersOnly {
		diagnose("", "field_error", s.fieldError())
	}
	if r.Exact.LogDensity != nil {
		distance, err := s.exactError()
		if err != nil {
			return nil, err
		}
		diagnose(pde.ExactErrors, "density", distance)
	}
	report.Frames = []pde.Frame{{Quantities: frame}}
	return s, nil
}

// leastDensity is zero unless the support fills a bounded domain.
func (s *Solution) leastDensity() float64 {
	if !s.gas.posed.Bounded() {
		return 0
	}
	return slices.Min(s.table().Field(0, "density"))
}

func curvesOf(paths [][]point) []Curve {
	curves := make([]Curve, len(paths))
	for i, path := range paths {
		for _, z := range path {
			curves[i] = append(curves[i], coordinates(z))
		}
	}
	return curves
}

// Report returns the numbers and their error estimates.
func (s *Solution) Report() *pde.Report { return s.report }

// Potential returns V, without the constraints' part of the field.
func (s *Solution) Potential() pde.Func { return s.gas.Potential.Value }

// Solid reports whether the gas lives in three dimensions.
func (s *Solution) Solid() bool { return s.gas.solid }

// Tailed reports whether the density may reach to infinity: the gas is warm, or weakly confined.
func (s *Solution) Tailed() bool { return s.gas.Temperature > 0 || s.gas.horizon.Radius > 0 }

// Boundary returns the edge of the set where the measure has a density. A warm gas has none.
func (s *Solution) Boundary() []Curve { return curvesOf(s.measure.boundary()) }

// UnconstrainedBoundary returns what Boundary would without the constraints.
func (s *Solution) UnconstrainedBoundary() []Curve { return s.free }

// Singular returns the mass that the density leaves out, on walls, rims and kinks.
func (s *Solution) Singular() []Charge { return s.gas.ownCharges(s.measure.singular()) }

// Fields returns the density on a mesh that is cut along the support's edge. Its extra
// arrays hold the boundaries and the singular charges.
func (s *Solution) Fields(ctx context.Context) (*pde.Fields, error) { return s.table(), ctx.Err() }

func (s *Solution) tabulate() *pde.Fields {
	m, weights, density := s.measure.table()
	extra := pde.State{}
	putCurves(extra, "boundary", s.Boundary(), m.Dim)
	putCurves(extra, "unconstrained_boundary", s.free, m.Dim)
	if charges := s.Singular(); len(charges) > 0 {
		var places, masses, perLength []float64
		for _, c := range charges {
			places, masses = append(places, c.A[0], c.A[1], c.B[0], c.B[1]), append(masses, c.Mass)
			perLength = append(perLength, c.Mass/norm(pointOf(c.B)-pointOf(c.A)))
		}
		extra["singular_segments"] = pde.Array{Shape: []int{len(masses), 2, 2}, Floats: places}
		extra["singular_masses"] = pde.Array{Shape: []int{len(masses)}, Floats: masses}
		extra["singular_density"] = pde.Array{Shape: []int{len(masses)}, Floats: perLength}
	}
	return &pde.Fields{
		Dim: m.Dim, Points: m.Points, Cells: m.Cells, Weights: weights, Times: []float64{0},
		Frames: [][]pde.Field{{{Name: "density", Values: density}}}, Extra: extra,
	}
}

// putCurves stores the curves' points in one array, with a row of NaN after each curve,
// which is where plotting libraries lift the pen.
func putCurves(s pde.State, name string, curves []Curve, dim int) {
	var rows []float64
	for _, curve := range curves {
		for _, p := range append(slices.Clip(curve), [2]float64{math.NaN(), math.NaN()}) {
			rows = append(rows, p[:dim]...)
		}
	}
	s.PutFloats(name, rows, dim)
}

// Evaluate returns the density at the points x. The measure does not depend on time.
func (s *Solution) Evaluate(ctx context.Context, x pde.Points, _ float64) (*pde.Values, error) {
	if len(x) != s.gas.dim {
		return nil, pde.Refuse("points", "the points have %d coordinates, but the domain has %d", len(x), s.gas.dim)
	}
	inside, density := make([]bool, x.Len()), make([]float64, x.Len())
	par.For(x.Len(), 4096, func(_, lo, hi int) {
		if ctx.Err() != nil {
			return
		}
		s.measure.density(density[lo:hi], x.Slice(lo, hi), 0)
		for i := lo; i < hi; i++ {
			z := pointAt(x, i)
			if inside[i] = scalar.Finite(real(z)+imag(z)) && (s.gas.contains(z) || s.gas.beyondHorizon(z)); !inside[i] {
				density[i] = math.NaN()
			}
		}
	})
	return &pde.Values{Inside: inside, Fields: []pde.Field{{Name: "density", Values: density}}}, ctx.Err()
}

// State returns the arrays from which [Restore] rebuilds the solution.
func (s *Solution) State() pde.State {
	state := pde.State{}
	s.measure.store(state)
	putCurves(state, "unconstrained_boundary", s.free, 2)
	if h := s.gas.horizon; h.Radius > 0 {
		state.PutFloats("horizon", []float64{h.Center[0], h.Center[1], h.Radius}, 1)
	}
	return state
}

// Restore rebuilds a solution of p from its report and state, without solving.
func Restore(p Problem, report *pde.Report, state pde.State) (*Solution, error) {
	var horizon mesh.Disc
	if numbers := state["horizon"].Floats; len(numbers) == 3 {
		horizon = mesh.Disc{Center: [2]float64(numbers), Radius: numbers[2]}
	}
	g, err := newGas(context.Background(), p, horizon)
	if err != nil {
		return nil, err
	}
	restore := g.restorePlanar
	if g.Temperature > 0 {
		restore = g.restoreBoltzmann
	} else if g.dim == 1 {
		restore = restoreLine
	}
	m, err := restore(state)
	if err != nil {
		return nil, err
	}
	var free []Curve
	var curve Curve
	for rows := state["unconstrained_boundary"].Floats; len(rows) >= 2; rows = rows[2:] {
		if math.IsNaN(rows[0]) {
			free, curve = append(free, curve), nil
		} else {
			curve = append(curve, [2]float64(rows))
		}
	}
	return newSolution(g, report, m, free), nil
}
