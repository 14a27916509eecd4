package langevin

import (
	"context"
	"math"

	"gonum.org/v1/gonum/floats"

	"github.com/fempde/fempde/internal/simd"
	"github.com/fempde/fempde/pde"
)

const (
	// coarsestCell is the width of the first grid's cells, in standard deviations
	// along their axis. Sums over nodes are then right to about 10⁻⁷.
	coarsestCell = 1.05
	// coarsestStillCell takes its place when there are no steps, and so little to extrapolate.
	coarsestStillCell = 1.4
)

// safePeclet is the root mean square of the first grid's Péclet numbers, at the start,
// up to which the differences between grids show the whole error.
const safePeclet = 2

// coarsestPeclet returns the most that a tolerance allows. A loose one allows more than
// is safe, and the estimates then carry a share of it as an error bound.
func coarsestPeclet(tolerance float64) float64 {
	return min(6, safePeclet*math.Pow(max(1, tolerance/pde.DefaultTolerance), 1./4))
}

// resolve refines the axes until the coarsest level, which it returns, resolves the
// start and the plan. A fixed number of cells takes only their grading from this.
func (d *design) resolve(ctx context.Context, trial *level) (*level, error) {
	rounds := 12
	if d.problem.Mesh.Fixed() {
		rounds = 2
	}
	for range rounds {
		changed, owed := d.refine(trial)
		if !changed {
			break
		}
		d.matchDiagonals()
		err := d.checkNodes(owed * d.nodes(parts(d.problem.firstLevels()-1)))
		if err != nil && d.problem.Mesh.Fixed() {
			break
		} else if err != nil {
			return nil, pde.Refuse(equation+".epsilon", "no mesh within the limit can resolve this plan and start: %v; raise epsilon, widen the start or loosen the tolerance", err)
		}
		if trial, err = d.level(ctx, d.linesAt(coarsest)); err != nil {
			return nil, err
		}
	}
	return trial, nil
}

// refine adds nodes where the trial level is too coarse, and reports whether it was.
// It goes in moderate steps; owed is a low guess of the factor that is still to come.
func (d *design) refine(trial *level) (changed bool, owed float64) {
	const slack, boldest = 1.1, 4
	owed, d.highPeclet = 1, false
	moves, widest := d.problem.moves(), coarsestCell
	if !moves {
		widest = coarsestStillCell
	}
	for k, m := range trial.marginals {
		for own := range m.lines {
			a := &d.axes[k*len(m.lines)+own]
			forPlan, forStart := m.cellOverWidth(trial.logPlan, own)/widest, m.cellOverWidth(trial.logStart, own)/widest
			need := forPlan
			if moves {
				peclet := m.peclet(m.Slabs(trial.start()), own)
				d.highPeclet = d.highPeclet || peclet > slack*safePeclet
				peclet /= coarsestPeclet(d.problem.Target())
				forStart, need = max(forStart, peclet), max(need, peclet)
			}
			owed *= max(1, need/(2*boldest))
			wanted := min(forStart, boldest) * a.density(a.start.Centre)
			if forPlan > slack {
				a.target.Peak, changed = a.target.Peak*min(forPlan, boldest), true
			}
			if have := a.density(a.start.Centre); wanted > slack*have {
				a.start.Peak, changed = a.start.Peak+wanted-have, true
			}
		}
	}
	return changed, owed
}

// cellOverWidth returns the cells' width along an axis over that of some masses,
// from the curvature of their logarithm. That shows even where the cells are far too wide.
// Its root mean square shows a sharp turn that little mass takes, as where the plan passes
// from one mode of a marginal to another.
func (m *marginal) cellOverWidth(logMasses []float64, axis int) float64 {
	// A density that falls by more than this in a cell has a jump, not a width.
	const cliff = 200
	// A turn counts as no sharper than this in the squares, or a rare one would decide.
	const sharpest = 10
	// The root mean square of a smooth double well's curvature is up to this many times its mean.
	const uneven = 1.5
	squares := 0.0
	logs, slabs, total := m.Slabs(logMasses), make([]float64, m.Len()), 0.0
	simd.Exp(slabs, logs)
	for i := range m.Rows {
		floats.AddConst(-math.Log(m.volume[i]), m.Row(logs, i))
	}
	for i, place := range m.places {
		before, after := m.neighbour(i, axis, -1), m.neighbour(i, axis, 1)
		l, at := m.lines[axis], place[axis]
		if piece := l.piece(l.Nodes[at]); before < 0 || after < 0 || !piece.has(at-1) || !piece.has(at+1) {
			continue
		}
		left, right := l.Widths[at]/(l.Nodes[at]-l.Nodes[at-1]), l.Widths[at]/(l.Nodes[at+1]-l.Nodes[at])
		own, sides, masses := m.Row(logs, i), m.Pair(logs, before, after), m.Row(slabs, i)
		for j, mass := range masses[:m.Width] {
			if curvature := math.Abs(left*(own[j]-sides.Tail[j]) + right*(own[j]-sides.Head[j])); curvature < math.Inf(1) {
				total += mass * min(curvature, cliff)
				squares += mass * min(curvature, sharpest) * min(curvature, sharpest)
			}
		}
	}
	return math.Sqrt(max(total, math.Sqrt(squares)/uneven))
}

// peclet returns the root mean square of the rise of c/ε along an axis, less its
// conditional mean, under the masses in slabs.
func (m *marginal) peclet(slabs []float64, axis int) float64 {
	total := 0.0
	for i := range m.edges {
		if e := &m.edges[i]; e.axis == axis {
			ends, masses := m.Pair(m.potential, e.tail, e.head), m.Pair(slabs, e.tail, e.head)
			mean := m.meanRise(e, masses)
			for j := range m.Width {
				z := ends.Head[j] - ends.Tail[j] - mean
				total += (masses.Tail[j] + masses.Head[j]) / 2 * z * z
			}
		}
	}
	return math.Sqrt(total)
}
