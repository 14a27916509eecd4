package langevin

import (
	"context"
	"math"
	"slices"

	"github.com/fempde/fempde/pde"
	"github.com/fempde/fempde/pde/langevin/internal/band"
)

// Two schemes share a design. Finite volumes need cells about ε wide, and elements only √ε. But
// the volumes cost far less for each unknown, put kinks on their faces, and take any dimension.

// needsElements reports whether only elements can solve the problem.
func (p *Problem) needsElements() bool { return p.Epsilon == 0 || p.Mesh.Degree > 1 }

// checkElements refuses a problem that needs elements and does not admit them.
func (p *Problem) checkElements() error {
	key, what := "mesh.degree", "a degree above 1"
	if p.Epsilon == 0 {
		key, what = equation+".epsilon", "an epsilon of 0"
	}
	switch {
	case !p.needsElements():
		return nil
	case p.Domain.Dim > 2:
		return pde.Refuse(key, "%s takes two marginals on the line", what)
	case p.Mesh.Degree > band.MaxDegree:
		return pde.Refuse("mesh.degree", "%d is above %d, the highest for this equation", p.Mesh.Degree, band.MaxDegree)
	case !p.hasGradients():
		return pde.Refuse(key, "%s needs the gradients of the potentials and of the cost: give them, or use formulas", what)
	}
	return nil
}

func (p *Problem) hasGradients() bool {
	return p.CostGradient != nil && !slices.ContainsFunc(p.Marginals, func(m Marginal) bool { return m.Gradient == nil })
}

// leastWork is about what a run of the elements takes, in unknowns times evaluations of the
// rate, and mostWork is the most that it may: about a minute.
const leastWork, mostWork = 1e8, 4e9

// volumesWork predicts what finite volumes would take, in the same units: +Inf if they cannot
// solve the problem, and zero if elements cannot.
func (d *design) volumesWork() float64 {
	// The work grows as that of nested dissection, by this factor.
	const dissection = 300
	p, nodes := d.problem, d.nodes(coarsest)
	if p.needsElements() {
		return math.Inf(1)
	}
	if len(d.axes) > 2 || !p.hasGradients() || !p.moves() || p.Mesh.Fixed() || p.Mesh.Degree == 1 || p.Time.Step > 0 || d.matched != nil || d.unbounded {
		return 0
	}
	for _, m := range d.coarse.marginals {
		nodes *= max(1, m.peclet(m.Slabs(d.coarse.start()), 0)/coarsestPeclet(p.Target()))
	}
	return dissection * nodes * math.Sqrt(nodes)
}

// solve gives the elements the work that finite volumes would take, and turns to those if that is not enough.
func (d *design) solve(ctx context.Context) (*Solution, error) {
	work := d.volumesWork()
	if work < leastWork {
		return d.solveByVolumes(ctx)
	}
	own := *d
	own.axes = slices.Clone(d.axes)
	s, err := own.solveByElements(ctx, min(work, mostWork))
	if err == nil || ctx.Err() != nil || d.problem.needsElements() || s != nil && work > mostWork {
		return s, err
	}
	other, otherErr := d.solveByVolumes(ctx)
	if other == nil && s != nil {
		return s, err
	}
	return other, otherErr
}
