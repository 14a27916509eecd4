package langevin

import (
	"context"
	"fmt"
	"math"

	"gonum.org/v1/gonum/floats"

	"github.com/fempde/fempde/internal/huge"
	"github.com/fempde/fempde/pde"
	"github.com/fempde/fempde/pde/internal/grading"
)

// fix sets the level that the settings fix, and the kind of step.
func (d *design) fix(ctx context.Context, coarse *level) error {
	// The stiffness grows at least as the cells shrink. That tells the memory that is
	// needed before the level is built.
	coarseStiffness := coarse.stiffness()
	lines, err := d.fixedLines(func(nodes float64) error {
		finer := math.Pow(nodes/d.nodes(coarsest), 1/float64(len(d.axes)))
		d.implicit = d.needsImplicit(finer * coarseStiffness)
		return d.checkNodes(nodes)
	})
	if err != nil {
		return err
	}
	if d.fixed, err = d.level(ctx, lines); err != nil {
		return err
	}
	d.implicit = d.needsImplicit(d.fixed.stiffness())
	return nil
}

// fixedLines returns the meshes that the settings fix, if check passes their number of nodes.
func (d *design) fixedLines(check func(nodes float64) error) ([]line, error) {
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
	floats.Scale(float64(max(1, fixed.Degree)), counts)
	if err := check(floats.Prod(counts)); err != nil {
		return nil, pde.Refuse(key, "%v: use a coarser mesh", err)
	}
	if floats.Min(counts) < 2 {
		return nil, pde.Refuse(key, "an axis would have a single cell: use a finer mesh")
	}
	lines := make([]line, len(d.axes))
	for a, axis := range d.axes {
		if lines[a].Line = grading.Even(axis.lo, axis.hi, int(counts[a])); len(fixed.Cells) > 0 {
			lines[a] = axis.unbroken(int(counts[a]))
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

// checkNodes returns an error if a full grid of so many nodes is too large for this
// package or for the machine. Until the steps are chosen, it counts the cheaper ones.
func (d *design) checkNodes(nodes float64) error {
	const keptOnThePlane = 0.6
	arrays := 30.0
	switch implicit := d.implicit && d.problem.moves(); {
	case implicit && len(d.axes) == 2:
		arrays = 300 // most of it the factors of the whole matrix
	case implicit:
		arrays = 70
	}
	if d.problem.Dimension > 1 {
		nodes *= keptOnThePlane
	}
	bytes := 8 * nodes * (arrays + 2*float64(len(d.problem.Time.Frames())))
	if !(bytes <= maxMemory) {
		return fmt.Errorf("a product mesh of %.2g nodes needs %.3g GB, past the memory limit of %d GB", nodes, bytes/(1<<30), maxMemory>>30)
	}
	if err := huge.Check(bytes); err != nil {
		return fmt.Errorf("a product mesh of %.2g nodes is too large: %w", nodes, err)
	}
	return nil
}
