package fem

import (
	"context"

	"github.com/fempde/fempde/solvers"
)

// Grounded solves with a diffusion form, for functions that are zero at some unknowns. Like
// [Neumann], it is right however many orders of magnitude the coefficient spans.
type Grounded struct {
	neumann *Neumann
	fixed   []int32
}

// Grounded prepares to solve with a form that has no mass term. The fixed unknowns lie on the
// mesh's sides, and each of its components must have one. They are joined into a single node.
func (A *Matrix) Grounded(ctx context.Context, fixed []int32) (*Grounded, error) {
	n := A.Condensed.Rows
	node := make([]int, n)
	for i := range node {
		node[i] = i
	}
	for _, i := range fixed {
		node[i] = int(fixed[0])
	}
	joined := solvers.NewBuilder(n, n)
	for i := range n {
		columns, values := A.Condensed.Row(i)
		for k, j := range columns {
			if node[i] != node[j] {
				joined.Add(node[i], node[j], values[k])
				joined.Add(node[i], node[i], -values[k])
			}
		}
	}
	solver, err := solvers.NewNeumann(ctx, joined.CSR(), solvers.Options{Method: solvers.Direct})
	return &Grounded{&Neumann{A, solver}, fixed}, err
}

// Solve sets u to the nodal values of the solution for load.
func (g *Grounded) Solve(ctx context.Context, u, load []float64) error {
	reduced, ground := g.neumann.matrix.reduce(load), g.fixed[0]
	skeleton, total := reduced[:g.neumann.matrix.space.skeleton], 0.0
	for _, i := range g.fixed {
		skeleton[i] = 0
	}
	for _, source := range skeleton {
		total += source
	}
	skeleton[ground] = -total
	potential, err := g.neumann.solver.Solve(ctx, skeleton)
	if err != nil {
		return err
	}
	for i := range skeleton {
		skeleton[i] = potential.Difference(int32(i), ground)
	}
	for _, i := range g.fixed {
		skeleton[i] = 0
	}
	solution := &Function{Space: g.neumann.matrix.space, Values: reduced}
	g.neumann.matrix.extend(solution, true)
	copy(u, solution.Values)
	return nil
}
