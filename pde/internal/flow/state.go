package flow

import (
	"errors"
	"slices"

	"github.com/fempde/fempde/mesh"
	"github.com/fempde/fempde/pde"
)

// The versions of the arrays that State returns, for frames at nodes, for polynomials, for clouds and for a steady state.
const nodalFormat, piecewiseFormat, tracedFormat, steadyFormat = 1, 2, 3, 4

var axisNames = [2]string{"x", "y"}

func vector(v ...float64) pde.Array { return pde.Array{Shape: []int{len(v)}, Floats: v} }

func format(version int32) pde.Array { return pde.Array{Shape: []int{1}, Ints: []int32{version}} }

func (s *solution) State() pde.State {
	state := pde.State{"log_start": vector(s.logStart)}
	if s.frames.store(&s.flow, state); s.modes != nil {
		s.modes.store(state)
	}
	return state
}

func (s *nodal) store(flow *Flow, state pde.State) {
	frames := func(rows [][]float64) pde.Array {
		return pde.Array{Shape: []int{len(rows), len(s.net.Volume)}, Floats: append([]float64{}, slices.Concat(rows...)...)}
	}
	state["format"], state["weights"] = format(nodalFormat), vector(s.net.Volume...)
	state["density"], state["extrapolated"] = frames(s.stored), frames(s.best())
	if flow.kinked {
		state["kinked"] = vector(1)
	}
	for k, nodes := range s.net.Axes {
		state[axisNames[k]] = vector(nodes...)
	}
	if m := s.net.triangles; m != nil {
		state["points"] = pde.Array{Shape: []int{m.NumVertices(), 2}, Floats: m.Points}
		state["cells"] = pde.Array{Shape: []int{m.NumCells(), 3}, Ints: m.Cells}
		state["arcs"], state["arc_middles"] = storeArcs(m)
	}
}

// storeArcs returns the ends and the middle of each curved edge.
func storeArcs(m *mesh.Mesh) (ends, middles pde.Array) {
	ends = pde.Array{Shape: []int{len(m.Arcs), 2}, Ints: []int32{}}
	middles = pde.Array{Shape: ends.Shape, Floats: []float64{}}
	for _, arc := range m.Arcs {
		x, y, _, _ := arc.Curve.At((arc.From + arc.To) / 2)
		ends.Ints, middles.Floats = append(ends.Ints, arc.A, arc.B), append(middles.Floats, x, y)
	}
	return ends, middles
}

var errDamaged = errors.New("the stored solution is damaged, or from a later release: solve again")

// Restore rebuilds a solution from its report and state.
func Restore(f Flow, report *pde.Report, state pde.State) (pde.Solution, error) {
	if len(state["log_start"].Floats) != 1 || len(state["format"].Ints) != 1 {
		return nil, errDamaged
	}
	s := &solution{flow: f, report: report, logStart: state["log_start"].Floats[0]}
	err := errDamaged
	switch state["format"].Ints[0] {
	case nodalFormat:
		s.frames, err = restoreNodal(&s.flow, report, state)
	case piecewiseFormat:
		s.frames, err = restorePiecewise(&s.flow, report, state)
	case steadyFormat:
		var frames *piecewise
		if frames, err = restorePiecewise(&s.flow, report, state); err == nil {
			s.frames = frames
			s.modes, err = restoreModes(&s.flow, frames.states[0], state)
		}
	case tracedFormat:
		s.frames, err = restoreTraced(&s.flow, report, state)
	}
	if err != nil {
		return nil, err
	}
	return s, nil
}

func restoreNodal(f *Flow, report *pde.Report, state pde.State) (*nodal, error) {
	net := restoreNetwork(f.Domain.Dim, state)
	if net == nil {
		return nil, errDamaged
	}
	n, stored, best := len(net.Volume), state["density"].Floats, state["extrapolated"].Floats
	if net.Volume = state["weights"].Floats; len(net.Volume) != n || len(stored) != n*len(report.Frames) || len(best) != len(stored) {
		return nil, errDamaged
	}
	f.kinked = len(state["kinked"].Floats) > 0 && f.Potential != nil
	frames := &nodal{net: net, kinksAt: f.kinksAt, stored: slices.Collect(slices.Chunk(stored, n)),
		best: func() [][]float64 { return slices.Collect(slices.Chunk(best, n)) }}
	for _, frame := range report.Frames {
		frames.times = append(frames.times, frame.Time)
	}
	return frames, nil
}

// restoreNetwork returns nil if the arrays describe none.
func restoreNetwork(dim int, state pde.State) *Network {
	if _, isGrid := state[axisNames[0]]; isGrid {
		var axes [][]float64
		for _, name := range axisNames[:dim] {
			if axes = append(axes, state[name].Floats); len(state[name].Floats) < 2 {
				return nil
			}
		}
		return newGrid(axes, axes) // the weights are stored
	}
	m := &mesh.Mesh{Dim: 2, Points: state["points"].Floats, Cells: state["cells"].Ints}
	ends, middles := state["arcs"].Ints, state["arc_middles"].Floats
	stray := func(v int32) bool { return v < 0 || int(v) >= m.NumVertices() }
	if dim != 2 || len(m.Cells) == 0 || len(m.Cells)%3 != 0 || len(ends) != len(middles) || slices.ContainsFunc(slices.Concat(m.Cells, ends), stray) {
		return nil
	}
	for i := 0; i+1 < len(ends); i += 2 {
		a, b := ends[i], ends[i+1]
		curve := mesh.Parabola{A: [2]float64(m.Point(a)), Middle: [2]float64(middles[i:]), B: [2]float64(m.Point(b))}
		m.Arcs = append(m.Arcs, mesh.Arc{A: a, B: b, Curve: curve, To: 1})
	}
	return newTriangulated(m)
}
