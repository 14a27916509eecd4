package flow

import (
	"github.com/fempde/fempde/mesh"
	"github.com/fempde/fempde/pde/internal/grading"
)

// newTensor returns the grid with the given number of cells along each axis.
func newTensor(axes []grading.Axis, cells func(k int) int) *Network {
	nodes, widths := make([][]float64, len(axes)), make([][]float64, len(axes))
	for k, a := range axes {
		nodes[k], widths[k] = a.Grid(cells(k))
	}
	return newGrid(nodes, widths)
}

func boxOf(axes []grading.Axis) (box mesh.Box) {
	for k, a := range axes {
		box.Min[k], box.Max[k] = a.Lo, a.Hi
	}
	return box
}
