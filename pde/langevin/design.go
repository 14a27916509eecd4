package langevin

import (
	"context"
	"fmt"
	"math"

	"gonum.org/v1/gonum/floats"

	"github.com/fempde/fempde/internal/simd"
	"github.com/fempde/fempde/pde"
)

// design is a family of grids that suits a problem.
type design struct {
	problem *Problem
	axes    []axis
	// levels holds the log-density below which each marginal has no nodes.
	levels []float64
	// matched lists the pairs of axes that must have the same meshes.
	matched [][2]int
	// witnesses are points in the mass, at which the grids are compared.
	witnesses pde.Points
	// rough tells which observables a sum over the nodes does not integrate well.
	rough []bool
	// patches has an entry for each of those that reads two coordinates at most.
	patches []*patches
	// explicit is whether the run is so far from stiff that explicit steps are faster.
	explicit bool
}

// coarsest is the number of parts into which the first grid divides the root
// cells of each axis.
const coarsest = 4

// parts returns that number for level k: 4, 5, 6, 8, 10, 12, 16, …
func parts(k int) int { return (coarsest + k%3) << (k / 3) }

// linesAt returns the mesh of each axis, with the root cells in so many parts.
func (d *design) linesAt(parts int) []line {
	lines := make([]line, len(d.axes))
	for a := range lines {
		lines[a] = d.axes[a].graded(parts)
	}
	return lines
}

const (
	// reachInCores is the reach of a focus, over the half-width of its core.
	reachInCores = 2
	// cellsInCore is the least number of the first grid's cells in that half-width.
	cellsInCore = 2
	// marginBeyondTolerance is how much less mass than the tolerance is cut off, in
	// logarithms, and tailShare the part of the tolerance that a tail may take.
	marginBeyondTolerance = 7
	tailShare             = 0.05
)

// newDesign surveys the problem, and tries grids until the coarsest covers and
// resolves both the start and the plan.
func newDesign(ctx context.Context, p *Problem) (*design, error) {
	t, err := survey(p)
	if err != nil {
		return nil, err
	}
	d := &design{problem: p, axes: make([]axis, p.Domain.Dim)}
	d.aim(t)
	d.findDiagonals(t)
	trial, err := d.widen(ctx, t)
	if err != nil {
		return nil, err
	}
	if p.Mesh.Size == 0 {
		if trial, err = d.resolve(ctx, trial); err != nil {
			return nil, err
		}
	}
	d.witnesses = trial.witnesses()
	if err := d.inspectObservables(); err != nil {
		return nil, err
	}
	return d, d.chooseMethod(ctx, trial)
}

// aim points each axis at the cores of its marginal and of the start.
func (d *design) aim(t *terrain) {
	for a := range d.axes {
		core, s := t.core[a], t.surveys[a/d.problem.Dimension]
		target := focus{core.centre(), reachInCores * core.half(), cellsInCore / core.half()}
		for _, mode := range s.Modes {
			if len(s.Modes) > 1 && mode.LogMass > s.LogMass-10 && !mode.Singular {
				target.density = max(target.density, math.Hypot(1, (mode.At[a%d.problem.Dimension]-target.centre)/target.reach)/(2*mode.Width))
			}
		}
		d.axes[a].target = target
		if t.startCore != nil {
			core = t.startCore[a]
			lacking := cellsInCore/core.half() - d.axes[a].density(core.centre())
			d.axes[a].start = focus{core.centre(), reachInCores * core.half(), max(0, lacking)}
		} else {
			d.axes[a].start = focus{target.centre, target.reach, 0}
		}
	}
}

// widen sets the region so that its tails matter neither to the cost nor to an
// observable, and returns the coarsest level.
func (d *design) widen(ctx context.Context, t *terrain) (*level, error) {
	const rounds, boldest = 6, 15
	p := d.problem
	margin, costShare := marginBeyondTolerance-math.Log(p.Target()), math.Inf(1)
	for round := 1; ; round++ {
		c, err := t.cover(margin)
		if err != nil {
			return nil, err
		}
		d.levels = c.levels
		for a, v := range c.box {
			d.axes[a].lo, d.axes[a].hi, d.axes[a].walled = v.lo, v.hi, c.walled[a]
		}
		d.breakAtKinks(t)
		d.matchDiagonals()
		if err := d.checkNodes(d.nodes(coarsest)); err != nil {
			return nil, pde.Refuse(equation+".marginals", "no mesh within the limit can cover these marginals and this start: %v", err)
		}
		l, err := d.layout(d.linesAt(coarsest))
		if err != nil {
			return nil, err
		}
		before := costShare
		if costShare = l.tailShare(l.cost, exponentials(l.logProduct())); costShare > 0.1 && costShare > 0.9*before {
			return nil, pde.Refuse(costKey, "the cost is not integrable under the marginals, so no plan of finite energy can be found: it must grow more slowly than they decay")
		}
		share := costShare
		if costShare < 0.1 || round == rounds {
			if err := l.findPlan(ctx); err != nil {
				return nil, err
			}
			if share = max(share, l.worstTail()); share < tailShare*p.Target() || round == rounds {
				return l, nil
			}
		}
		margin += min(boldest, 1+1.5*math.Log(share/(tailShare*p.Target())))
	}
}

// worstTail returns the largest share of the cost or of an observable that lies
// outside the grid, under the start or the plan.
func (l *level) worstTail() (share float64) {
	p := l.problem
	for _, masses := range [][]float64{l.start(), l.plan()} {
		share = max(share, l.tailShare(l.cost, masses))
		for _, observable := range p.Observables {
			if own := l.tailShare(l.tabulate(observable.Func, p.Time.End), masses); own > share {
				share = own
			}
		}
	}
	return share
}

const (
	// coarsestCell is the width of the first grid's cells, in standard deviations
	// along their axis. Sums over nodes are then right to about 10⁻⁷.
	coarsestCell = 1.05
	// coarsestStillCell takes its place when there are no steps, and so little to extrapolate.
	coarsestStillCell = 1.4
	// coarsestPeclet is the root mean square of their Péclet numbers at the start.
	coarsestPeclet = 2
)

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
		err := d.checkNodes(owed * d.nodes(parts(2)))
		if err != nil && d.problem.Mesh.Fixed() {
			break
		} else if err != nil {
			return nil, pde.Refuse(equation+".epsilon", "no mesh within the limit can resolve this plan and start: %v; raise epsilon or widen the start", err)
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
	owed = 1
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
				peclet := m.peclet(m.Slabs(trial.start()), own) / coarsestPeclet
				forStart, need = max(forStart, peclet), max(need, peclet)
			}
			owed *= max(1, need/(2*boldest))
			wanted := min(forStart, boldest) * a.density(a.start.centre)
			if forPlan > slack {
				a.target.density, changed = a.target.density*min(forPlan, boldest), true
			}
			if have := a.density(a.start.centre); wanted > slack*have {
				a.start.density, changed = a.start.density+wanted-have, true
			}
		}
	}
	return changed, owed
}

// cellOverWidth returns the cells' width along an axis over that of some masses,
// from the mean curvature of their logarithm. That shows even where the cells are
// far too wide.
func (m *marginal) cellOverWidth(logMasses []float64, axis int) float64 {
	// A density that falls by more than this in a cell has a jump, not a width.
	const cliff = 200
	logs, slabs, total := m.Slabs(logMasses), make([]float64, m.Len()), 0.0
	simd.Exp(slabs, logs)
	for i := range m.Rows {
		floats.AddConst(-math.Log(m.volume[i]), m.Row(logs, i))
	}
	for i, place := range m.places {
		before, after := m.neighbour(i, axis, -1), m.neighbour(i, axis, 1)
		if before < 0 || after < 0 {
			continue
		}
		l, at := m.lines[axis], place[axis]
		left, right := l.widths[at]/(l.nodes[at]-l.nodes[at-1]), l.widths[at]/(l.nodes[at+1]-l.nodes[at])
		own, sides, masses := m.Row(logs, i), m.Pair(logs, before, after), m.Row(slabs, i)
		for j, mass := range masses[:m.Width] {
			if curvature := math.Abs(left*(own[j]-sides.Tail[j]) + right*(own[j]-sides.Head[j])); curvature < math.Inf(1) {
				total += mass * min(curvature, cliff)
			}
		}
	}
	return math.Sqrt(total)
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

// witnesses returns nodes spread through the mass of the start and of the plan.
func (l *level) witnesses() pde.Points {
	const each = 60
	var points [][]float64
	for _, masses := range [][]float64{l.start(), l.plan()} {
		passed := 0.5
		for at, mass := range masses {
			for passed += each * mass; passed >= 1; passed-- {
				points = append(points, l.point(at))
			}
		}
	}
	return pde.PointsOf(points...)
}

// mostExplicitSteps is the number of forward Euler steps on the coarsest grid
// beyond which implicit steps are faster.
const mostExplicitSteps = 800

func (d *design) chooseMethod(ctx context.Context, trial *level) (err error) {
	p := d.problem
	if p.Mesh.Fixed() {
		lines, err := d.fixedLines()
		if err != nil {
			return err
		}
		if trial, err = d.level(ctx, lines); err != nil {
			return err
		}
	}
	f := newFlow(trial.grid, trial.marginals, p.Projection)
	d.explicit = p.Time.End-p.Time.Start < mostExplicitSteps*f.eulerStep(f.state(trial.start()), p.Time.Start)
	return nil
}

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
