package langevin

import (
	"fmt"
	"math"

	"gonum.org/v1/gonum/floats"

	"github.com/fempde/fempde/pde"
)

// fixedLines returns the meshes that the settings fix.
func (d *design) fixedLines() ([]line, error) {
	fixed, key := d.problem.Mesh, "mesh.size"
	counts := make([]float64, len(d.axes))
	for a, axis := range d.axes {
		switch len(fixed.Cells) {
		case 0:
			counts[a] = math.Ceil((axis.hi - axis.lo) * math.Sqrt(float64(d.problem.Dimension)) / fixed.Size)
		case 1, len(d.axes):
			counts[a], key = float64(fixed.Cells[a%len(fixed.Cells)]), "mesh.cells"
		default:
			return nil, pde.Refuse("mesh.cells", "%d counts are given for %d axes", len(fixed.Cells), len(d.axes))
		}
	}
	if err := d.checkNodes(floats.Prod(counts)); err != nil {
		return nil, pde.Refuse(key, "%v: use a coarser mesh", err)
	}
	if floats.Min(counts) < 2 {
		return nil, pde.Refuse(key, "an axis would have a single cell: use a finer mesh")
	}
	lines := make([]line, len(d.axes))
	for a, axis := range d.axes {
		if lines[a] = evenLine(axis.lo, axis.hi, int(counts[a])); len(fixed.Cells) > 0 {
			lines[a] = axis.cells(axis.lo, axis.hi, int(counts[a]))
		}
	}
	return lines, nil
}

// maxMemory is the most bytes that one grid may need.
const maxMemory = 4 << 30

// nodes returns the size of the full grid whose root cells are in so many parts.
func (d *design) nodes(parts int) float64 {
	nodes := 1.0
	for a := range d.axes {
		nodes *= float64(parts) * floats.Sum(d.axes[a].roots())
	}
	return nodes
}

// checkNodes returns an error if a full grid of so many nodes is too large.
func (d *design) checkNodes(nodes float64) error {
	const arrays, keptOnThePlane = 30, 0.6
	if d.problem.Dimension > 1 {
		nodes *= keptOnThePlane
	}
	if bytes := 8 * nodes * float64(arrays+2*len(d.problem.Time.Frames())); !(bytes <= maxMemory) {
		return fmt.Errorf("a product mesh of %.2g nodes needs %.3g GB, past the memory limit of %d GB", nodes, bytes/(1<<30), maxMemory>>30)
	}
	return nil
}
