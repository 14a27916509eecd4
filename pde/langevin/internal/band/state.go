package band

import (
	"slices"

	"github.com/fempde/fempde/pde"
	"github.com/fempde/fempde/pde/internal/grading"
)

// Clone returns a density with masses of its own, and no operators on its axes.
func (d Density) Clone() Density {
	g := *d.Grid
	for a, axis := range g.Axes {
		bare := *axis
		bare.read, bare.spread = operator{}, operator{}
		g.Axes[a] = &bare
	}
	return Density{&g, slices.Clone(d.Masses)}
}

var axisNames = [2]string{"x", "y"}

// Put stores the density under names with a prefix: "degree"; "nodes_x", "widths_x" and the
// same for y; "tiles", with each one's number on both axes; and "masses". Those run over the
// nodes of x, and for each over the tiles that it meets.
func (d Density) Put(state pde.State, prefix string) {
	vector := func(values []float64) pde.Array { return pde.Array{Shape: []int{len(values)}, Floats: values} }
	var tiles []int32
	for r, p := range d.views[0] {
		for _, column := range p.columns {
			tiles = append(tiles, int32(r), column)
		}
	}
	state[prefix+"degree"] = pde.Array{Shape: []int{1}, Ints: []int32{int32(d.Axes[0].degree)}}
	state[prefix+"tiles"], state[prefix+"masses"] = pde.Array{Shape: []int{len(tiles) / 2, 2}, Ints: tiles}, vector(d.Masses)
	for a, name := range axisNames {
		state[prefix+"nodes_"+name], state[prefix+"widths_"+name] = vector(d.Axes[a].Nodes), vector(d.Axes[a].Widths)
	}
}

// Stored returns the density that [Density.Put] stored, and whether its arrays fit together.
func Stored(state pde.State, prefix string) (d Density, ok bool) {
	degree, numbers, masses := state[prefix+"degree"].Ints, state[prefix+"tiles"].Ints, state[prefix+"masses"].Floats
	if len(degree) != 1 || degree[0] < 1 || degree[0] > MaxDegree || len(numbers)%2 != 0 {
		return d, false
	}
	var axes [2]*Axis
	for a, name := range axisNames {
		line := grading.Line{Nodes: state[prefix+"nodes_"+name].Floats, Widths: state[prefix+"widths_"+name].Floats}
		if len(line.Nodes) < 2 || len(line.Nodes) != len(line.Widths) || !slices.IsSorted(line.Nodes) {
			return d, false
		}
		axes[a] = NewAxis(line, int(degree[0]))
	}
	var tiles []place
	for at := range slices.Chunk(numbers, 2) {
		if slices.Min(at) < 0 || int(at[0]) >= axes[0].tiles() || int(at[1]) >= axes[1].tiles() {
			return d, false
		}
		tiles = append(tiles, placeOf(int(at[0]), int(at[1])))
	}
	d = Density{newGrid(axes, distinct(tiles)), masses}
	return d, len(masses) == d.Size() && len(masses) > 0
}
