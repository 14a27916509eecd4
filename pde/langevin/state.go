package langevin

import (
	"fmt"
	"slices"

	"github.com/fempde/fempde/pde"
	"github.com/fempde/fempde/pde/internal/grading"
	"github.com/fempde/fempde/pde/langevin/internal/band"
)

// The versions of the arrays that State returns, for finite volumes and for elements.
const stateFormat, tiledFormat = 1, 2

func numbered(name string, k int) string { return fmt.Sprintf("%s_%d", name, k) }

// State returns the arrays from which [Restore] rebuilds the solution: "format";
// "nodes_a", "widths_a" and any "breaks_a" for each coordinate a; "index_k", which
// numbers the places of marginal k's grid that have a node and is −1 at the others;
// "potential_k" at those nodes; "plan", "density" and any "mode_k" on their product; and, for
// each kink of the cost, the two coordinates that are equal on it as "diagonal_i".
//
// Elements store "nodes_k", "widths_k" and "potential_k" of the plan, and each frame's tiles
// under names that begin with "frame_i_".
func (s *Solution) State() pde.State {
	if s.tiled != nil {
		return s.tiled.state()
	}
	stored := s.stored()
	state := pde.State{
		"format":  {Shape: []int{1}, Ints: []int32{stateFormat}},
		"plan":    vector(stored.plan),
		"density": {Shape: []int{len(stored.densities), stored.size}, Floats: slices.Concat(stored.densities...)},
	}
	for a, l := range stored.lines {
		state[numbered("nodes", a)], state[numbered("widths", a)] = vector(l.Nodes), vector(l.Widths)
		if len(l.breaks) > 0 {
			state[numbered("breaks", a)] = vector(l.breaks)
		}
	}
	for k, f := range stored.factors {
		state[numbered("index", k)] = pde.Array{Shape: []int{len(f.index)}, Ints: f.index}
		state[numbered("potential", k)] = vector(stored.potentials[k])
	}
	for k, mode := range stored.modes {
		state[pde.ModeName(k)] = vector(mode)
	}
	for k, pair := range stored.diagonals {
		state[numbered("diagonal", k)] = pde.Array{Shape: []int{2}, Ints: []int32{int32(pair[0]), int32(pair[1])}}
	}
	return state
}

// Restore rebuilds, without solving, the solution of p that had the given report
// and [Solution.State].
func Restore(p Problem, report *pde.Report, state pde.State) (*Solution, error) {
	p, err := p.Complete()
	if err != nil {
		return nil, err
	}
	damaged := pde.Refuse("", "the stored solution is damaged or belongs to another problem: solve again")
	if slices.Equal(state["format"].Ints, []int32{tiledFormat}) {
		if t := restoreTiled(&p, state, len(report.Frames)); t != nil {
			return t.solution(&p, report), nil
		}
		return nil, damaged
	} else if !slices.Equal(state["format"].Ints, []int32{stateFormat}) {
		return nil, pde.Refuse("", "the stored solution is not of format %d or %d: it may come from a later release", stateFormat, tiledFormat)
	}
	stored := &store{plan: state["plan"].Floats}
	var factors []*factor
	for k := range p.Marginals {
		f, potential := restoreFactor(state, k, p.Dimension), state[numbered("potential", k)].Floats
		if f == nil || f.size() == 0 || len(potential) != f.size() {
			return nil, damaged
		}
		factors, stored.potentials = append(factors, f), append(stored.potentials, potential)
	}
	stored.grid = newGrid(factors)
	for k := 0; len(state[numbered("diagonal", k)].Ints) == 2; k++ {
		pair := state[numbered("diagonal", k)].Ints
		if slices.Min(pair) < 0 || int(slices.Max(pair)) >= stored.dim() {
			return nil, damaged
		}
		stored.diagonals = append(stored.diagonals, [2]int{int(pair[0]), int(pair[1])})
	}
	for k := 0; p.Steady != nil && k < p.Steady.Modes; k++ {
		if stored.modes = append(stored.modes, state[pde.ModeName(k)].Floats); len(stored.modes[k]) != stored.size {
			return nil, damaged
		}
	}
	densities := state["density"].Floats
	if len(stored.plan) != stored.size || len(densities) != len(report.Frames)*stored.size {
		return nil, damaged
	}
	stored.densities = slices.Collect(slices.Chunk(densities, stored.size))
	return &Solution{problem: &p, report: report, stored: func() *store { return stored }}, nil
}

// restoreFactor returns the mesh of marginal k, or nil if its arrays do not fit.
func restoreFactor(state pde.State, k, dim int) *factor {
	lines, places := make([]line, dim), 1
	for a := range lines {
		array := func(name string) []float64 { return state[numbered(name, k*dim+a)].Floats }
		l := line{grading.Line{Nodes: array("nodes"), Widths: array("widths")}, array("breaks")}
		if len(l.Nodes) != len(l.Widths) || !slices.IsSorted(l.Nodes) {
			return nil
		}
		lines[a], places = l, places*len(l.Nodes)
	}
	index := state[numbered("index", k)].Ints
	if len(index) != places {
		return nil
	}
	return newFactor(lines, func(at int) bool { return index[at] >= 0 })
}

func framePrefix(k int) string { return numbered("frame", k) + "_" }

func (t *tiled) state() pde.State {
	state := pde.State{"format": {Shape: []int{1}, Ints: []int32{tiledFormat}}}
	for k, l := range t.lines {
		state[numbered("nodes", k)], state[numbered("widths", k)], state[numbered("potential", k)] = vector(l.Nodes), vector(l.Widths), vector(t.potentials[k])
	}
	for k, frame := range t.frames {
		frame.Put(state, framePrefix(k))
	}
	return state
}

// restoreTiled returns a solution by elements, or nil if its arrays do not fit.
func restoreTiled(p *Problem, state pde.State, frames int) *tiled {
	t := &tiled{}
	for k := 0; k < 2 && p.Epsilon > 0; k++ {
		l, potential := line{Line: grading.Line{Nodes: state[numbered("nodes", k)].Floats, Widths: state[numbered("widths", k)].Floats}}, state[numbered("potential", k)].Floats
		if len(l.Nodes) < 2 || len(l.Widths) != len(l.Nodes) || len(potential) != len(l.Nodes) || !slices.IsSorted(l.Nodes) {
			return nil
		}
		t.lines, t.potentials = append(t.lines, l), append(t.potentials, potential)
	}
	for k := range frames {
		frame, ok := band.Stored(state, framePrefix(k))
		if !ok {
			return nil
		}
		t.frames = append(t.frames, frame)
	}
	if frames == 0 || p.Domain.Dim != 2 {
		return nil
	}
	return t
}
