package galerkin

import (
	"math"

	"gonum.org/v1/gonum/floats"

	"github.com/fempde/fempde/fem"
	"github.com/fempde/fempde/internal/quad"
	"github.com/fempde/fempde/mesh"
	"github.com/fempde/fempde/pde"
)

// Start is a density that is known by a function.
type Start struct {
	Time float64
	// Density need not be normalised.
	Density pde.Func
	// Log is its logarithm, for an equation with birth and death.
	Log pde.Func
	// Box holds its mass.
	Box mesh.Box
	// Width is about that of the density in the first frame.
	Width float64
	// Modes holds its peaks, each with the metric of a cell that would show it.
	Modes []Mode
	// Longest, unless nil, returns the longest cell along each axis that shows its features in a box.
	Longest func(mesh.Box) [2]float64
	// Rough says that it has jumps, kinks or poles, and so needs adaptive quadrature.
	Rough bool
	// Seams hold those jumps and kinks in their zeros, as far as they are known.
	Seams []quad.Seam
	// Exited holds the shares of it that lie in the exits.
	Exited []float64
}

// Mode is a place, and the metric of a cell there.
type Mode struct {
	At     [2]float64
	Metric mesh.Metric
}

// begin returns the first slab, whose mesh resolves the start.
func (r *run) begin() (*slab, error) {
	const firstCells, patience, mostRounds = 4, 20, 40
	whole, box := r.Domain, r.Start.Box
	switch {
	case r.Fixed:
		V, err := fem.NewLagrange(whole, r.Degrees[0])
		if err == nil {
			r.first = &State{Time: r.Start.Time, U: V.Interpolate(func(out []float64, x [][]float64) { r.startAt(out, x) })}
			r.mass = floats.Dot(r.first.U.Values, V.Weights())
			floats.Scale(1/r.mass, r.first.U.Values)
		}
		return &slab{from: r.Start.Time, mesh: whole}, err
	case whole != nil:
	case r.Dim == 1:
		whole = mesh.Interval{Min: box.Min[0], Max: box.Max[0]}.Grid(firstCells)
	default:
		whole = mesh.Rectangle(box).Grid(firstCells, firstCells)
	}
	if r.Domain == nil {
		whole = widened(whole)
	}
	for round := 0; ; round++ {
		V, err := fem.NewLagrange(whole, r.Degrees[0])
		if err != nil {
			return nil, err
		}
		u := V.Interpolate(func(out []float64, x [][]float64) { r.startAt(out, x) }).Values
		r.mass = max(floats.Dot(u, V.Weights()), 1e-300)
		r.contrast = r.Faintness * contrastOf(whole, V.Tails(u))
		shot, n := &snapshot{time: r.Start.Time, u: u}, r.newNeeds(V)
		if r.Logarithmic {
			if shot.log, err = r.logAt(nil, V.Nodes()); err != nil {
				return nil, err
			}
		}
		n.add(r.assess(&system{Operator: &fem.Operator{Space: V}, strains: make([]strain, whole.NumCells())}, shot, 1))
		r.stalls = max(0, round-patience)
		wishes := make([]mesh.Metric, whole.NumCells())
		for c := 0; c < len(wishes) && !math.IsNaN(shot.excess); c++ {
			wishes[c], _ = n.wish(c)
		}
		blind, err := r.showFeatures(wishes, whole, identity)
		if err != nil {
			return nil, err
		}
		if hidden := r.showStart(wishes, whole); !hidden && !blind && shot.excess <= 1 && round > 0 {
			r.stalls = 0
			r.first = &State{Time: r.Start.Time, U: &fem.Function{Space: V, Values: floats.ScaleTo(V.NewVector(), (1-floats.Sum(r.Start.Exited))/r.mass, u)}}
			last := &slab{whole: whole, mesh: whole, kept: make([]int32, len(wishes))}
			for c := range last.kept {
				last.kept[c] = int32(c)
			}
			return r.remesh(last, n, V, identity, r.Start.Time)
		}
		if whole = whole.Adapt(wishes); round == mostRounds || whole.NumCells() > r.MostCells || r.ctx.Err() != nil {
			return nil, &pde.ToleranceError{Limit: "no mesh within the limits resolves the start: smooth it, or ask for a looser tolerance"}
		}
	}
}

// startAt is the start's density, with zero for what is not finite.
func (r *run) startAt(out []float64, x pde.Points) {
	r.Start.Density(out, x, r.Start.Time)
	for i, value := range out {
		if !(value <= math.MaxFloat64) {
			out[i] = 0
		}
	}
}

// showStart adds the start's modes and features to the wishes, and reports whether the cells might still hide one.
func (r *run) showStart(wishes []mesh.Metric, m *mesh.Mesh) (hidden bool) {
	ask := func(c int, metric mesh.Metric) {
		high := overlong(m, c, metric)
		hidden = hidden || high > ample
		if high > 1 {
			wishes[c] = wishes[c].Intersect(shortened(m, c, metric))
		}
	}
	locator := mesh.NewLocator(m)
	for _, mode := range r.Start.Modes {
		if c, _, _ := locator.Locate(mode.At[0], mode.At[1]); c >= 0 {
			ask(int(c), mode.Metric)
		}
	}
	for c := 0; c < len(wishes) && r.Start.Longest != nil && !r.Start.Rough; c++ {
		ask(c, alongAxes(r.Start.Longest(boxOf(m, c, identity)), m.Dim))
	}
	return hidden
}

// loadOf returns the products of a density with the basis. A nil state stands for the start.
func (r *run) loadOf(s *system, state *State, accuracy float64) ([]float64, error) {
	load, density := s.Space.NewVector(), make([]float64, len(s.W))
	switch {
	case r.Logarithmic:
		h, err := r.logAt(state, s.X)
		if err != nil {
			return nil, err
		}
		density = h
	case state != nil:
		state.Density(density, s.X, 0)
	case r.Start.Rough:
		m := s.Space.Mesh
		allowed := accuracy * r.mass / math.Sqrt(float64(m.NumCells()))
		var spacing func(from, to [2]float64) [2]float64
		if r.Start.Longest != nil {
			spacing = func(from, to [2]float64) [2]float64 {
				const pointsPerCell = 6
				longest := r.Start.Longest(mesh.Box{Min: from, Max: to})
				return [2]float64{longest[0] / pointsPerCell, longest[1] / pointsPerCell}
			}
		}
		rule, err := fem.NewProduct(r.ctx, m, s.Space.Degree, func(int) float64 { return allowed }, spacing, func(out, x [][]float64) { r.startAt(out[0], x) }, r.Start.Seams...)
		if err != nil {
			return nil, err
		}
		s.Space.Sampling(rule.R, rule.S).AddTransposed(load, rule.Weights)
		return load, nil
	default:
		r.startAt(density, s.X)
	}
	s.Mass(load, density, nil)
	return load, nil
}
