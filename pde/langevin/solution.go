package langevin

import (
	"context"
	"slices"

	"gonum.org/v1/gonum/floats"

	"github.com/fempde/fempde/mesh"
	"github.com/fempde/fempde/pde"
)

// Solution is a solved [Problem]. It implements [pde.Solution].
type Solution struct {
	problem *Problem
	report  *pde.Report
	stored  func() *store
	// tiled is nil for finite volumes.
	tiled *tiled
}

// Report returns the numbers and their error estimates.
func (s *Solution) Report() *pde.Report { return s.report }

// Fields returns each frame's density at the nodes of a rectangular grid, with the
// last coordinate running fastest; marginals on the plane have no nodes where they
// have no mass. Extra holds, at the same points, the density "plan" and the
// potentials "phi", "psi" and, for a third marginal, "chi".
func (s *Solution) Fields(ctx context.Context) (*pde.Fields, error) {
	stored := s.stored()
	dim := stored.dim()
	fields := &pde.Fields{Dim: dim, Points: make([]float64, dim*stored.size), Weights: stored.volumes(),
		Extra: pde.State{}}
	if s.HasPlan() {
		fields.Extra["plan"] = vector(stored.plan)
	}
	for a, coordinate := range stored.points() {
		for i, value := range coordinate {
			fields.Points[i*dim+a] = value
		}
	}
	if dim == 2 {
		fields.Cells = stored.triangles()
	}
	for k, frame := range s.report.Frames {
		fields.Times = append(fields.Times, frame.Time)
		fields.Frames = append(fields.Frames, []pde.Field{{Name: "density", Values: stored.densities[k]}})
	}
	for k, mode := range stored.modes {
		fields.Frames[0] = append(fields.Frames[0], pde.Field{Name: pde.ModeName(k), Values: mode})
	}
	for k, potential := range stored.potentials {
		values := stored.spread(k, potential)
		floats.AddConst(s.problem.CostOffset/float64(len(stored.potentials)), values)
		fields.Extra[potentialName(k)] = vector(values)
	}
	return fields, ctx.Err()
}

func potentialName(k int) string { return [...]string{"phi", "psi", "chi"}[k] }

func vector(values []float64) pde.Array { return pde.Array{Shape: []int{len(values)}, Floats: values} }

// triangles returns the cells of a grid of two factors.
func (g *grid) triangles() []int32 {
	// A grid of package mesh runs fastest along its first axis, so this one is its
	// mirror image.
	cells := mesh.NewGrid(g.factors[1].points[0], g.factors[0].points[0]).Cells
	for cell := range slices.Chunk(cells, 3) {
		slices.Reverse(cell)
	}
	return cells
}

// Pair is the joint density of two coordinates, on a rectangular grid.
type Pair struct {
	// X and Y are the nodes of each coordinate, and XWidths and YWidths their weights.
	X, Y, XWidths, YWidths []float64
	// Density[i·len(Y) + j] belongs to (X[i], Y[j]).
	Density []float64
}

// HasPlan reports whether there is an entropic plan, as there is unless ε = 0.
func (s *Solution) HasPlan() bool { return s.problem.Epsilon > 0 }

// PlanFrame stands for the entropic plan in [Solution.Pair].
const PlanFrame = -1

// Pair returns the marginal on the coordinates numbered a and b, with a < b, of the
// density in a frame.
func (s *Solution) Pair(frame, a, b int) Pair {
	stored := s.stored()
	masses := stored.volumes()
	if frame == PlanFrame {
		floats.Mul(masses, stored.plan)
	} else {
		floats.Mul(masses, stored.densities[frame])
	}
	g, density := stored.pairDensity(masses, [2]int{a, b})
	lines := g.lines
	return Pair{lines[0].Nodes, lines[1].Nodes, lines[0].Widths, lines[1].Widths, density}
}

// Evaluate returns the density at the points x in the frame at time t. Outside the
// region that was meshed it is zero, which is right to the tolerance.
func (s *Solution) Evaluate(ctx context.Context, x pde.Points, t float64) (*pde.Values, error) {
	const between = 1 << 16 // points, between looks at the context
	k := slices.IndexFunc(s.report.Frames, func(f pde.Frame) bool { return f.Time == t })
	if k < 0 {
		return nil, pde.Refuse("time", "there is no frame at t = %g: add it to time.outputs and solve again", t)
	}
	if dim := s.problem.Domain.Dim; x.Len() > 0 && len(x) != dim {
		return nil, pde.Refuse("points", "a point has %d coordinates, but the domain has %d", len(x), dim)
	}
	var at func(x pde.Points) (density []float64, inside []bool)
	if s.tiled != nil {
		at = s.tiled.frames[k].At
	} else {
		at = s.problem.newField(s.stored().grid, slices.Clone(s.stored().densities[k]), 0).at
	}
	values := &pde.Values{Fields: []pde.Field{{Name: "density"}}}
	for lo := 0; lo < x.Len() && ctx.Err() == nil; lo += between {
		density, inside := at(x.Slice(lo, min(lo+between, x.Len())))
		values.Fields[0].Values, values.Inside = append(values.Fields[0].Values, density...), append(values.Inside, inside...)
	}
	return values, ctx.Err()
}
