package langevin

import (
	"context"
	"math"
	"slices"

	"github.com/fempde/fempde/internal/audit"
	"github.com/fempde/fempde/internal/par"
	"github.com/fempde/fempde/pde"
	"github.com/fempde/fempde/pde/internal/grading"
)

// design is a family of grids that suits a problem.
type design struct {
	problem *Problem
	masses  *masses
	axes    []axis
	// coarse is the first level that covers the problem, though it may not resolve it.
	coarse *level
	// cutoffs holds the log-density below which each marginal has no nodes.
	cutoffs []float64
	// lift is the most by which the start or a result lies deeper than the marginals' mass, in logarithms.
	lift float64
	// matched lists the pairs of axes that must have the same meshes.
	matched [][2]int
	// witnesses are points in the mass, at which the grids are compared.
	witnesses pde.Points
	// sizes holds what the audit asks of cells for each observable.
	sizes [][]*audit.Sizes
	// rough tells which observables a sum over the nodes does not integrate well.
	rough []bool
	// patches has an entry for each of those that reads two coordinates at most.
	patches []*patches
	// fixed is the only level if the settings fix the mesh, and otherwise nil.
	fixed *level
	// unbounded is whether a marginal has an infinite peak.
	unbounded bool
	// infiniteFisher is whether the start's projected Fisher information is infinite.
	infiniteFisher bool
	// highPeclet is whether the Péclet numbers are above [safePeclet].
	highPeclet bool
	// implicit is whether the run is so stiff that implicit steps are faster.
	implicit bool
	// tail is the largest share of the cost or of an observable that lies outside the region.
	tail float64
	// onTiles is whether the patches are those of the elements.
	onTiles bool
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
	// tailShare is the part of the tolerance that a tail may take.
	tailShare = 0.05
)

// newDesign audits the problem, and tries grids until the coarsest covers both the start and the plan.
func newDesign(ctx context.Context, p *Problem) (*design, error) {
	m, err := auditMasses(ctx, p)
	if err != nil {
		return nil, err
	}
	d := &design{problem: p, masses: m, axes: make([]axis, p.Domain.Dim)}
	d.aim(m)
	d.findDiagonals(m)
	d.coarse, err = d.widen(ctx, m)
	return d, err
}

// prepareVolumes refines the axes for finite volumes, and chooses their steps.
func (d *design) prepareVolumes(ctx context.Context) (err error) {
	p, trial := d.problem, d.coarse
	if p.Mesh.Size == 0 {
		if trial, err = d.resolve(ctx, trial); err != nil {
			return err
		}
	}
	d.witnesses = trial.witnesses()
	d.infiniteFisher = d.startHasInfiniteFisher()
	if err := d.inspectObservables(ctx, d.masses); err != nil {
		return err
	}
	if p.Mesh.Fixed() {
		return d.fix(ctx, trial)
	}
	return d.chooseSteps(trial)
}

// aim points each axis at the cores of its marginal and of the start, and at their modes.
func (d *design) aim(m *masses) {
	// focus asks for what the axis still lacks in a core.
	focus := func(a *axis, core interval) grading.Focus {
		lack := max(0, cellsInCore/core.half()-a.density(core.centre()))
		return grading.Focus{Centre: core.centre(), Width: reachInCores * core.half(), Peak: lack}
	}
	for a := range d.axes {
		axis := &d.axes[a]
		axis.target = focus(axis, m.cores[a])
		if axis.start = focus(axis, m.cores[a]); m.start != nil {
			axis.start = focus(axis, m.start.core[a])
		}
	}
	for k, marginal := range m.marginals {
		attendModes(d.axes[k*marginal.dim:], marginal)
		d.unbounded = d.unbounded || marginal.unbounded
	}
	if m.start != nil {
		attendModes(d.axes, m.start)
	}
	d.attendSources(m)
	d.lift = min(max(slices.Max(m.lifts), m.outreach), deepest)
}

// lay sets the axes' ends for a margin, and their breaks and details.
func (d *design) lay(ctx context.Context, m *masses, margin float64) error {
	if err := d.cover(ctx, m, margin); err != nil {
		return err
	}
	if err := d.breakAtKinks(ctx, m); err != nil {
		return err
	}
	// These audits read the axes' ends and breaks, and only attendFeatures adds details.
	d.sizes = make([][]*audit.Sizes, len(d.problem.Observables))
	laid := *d
	laid.axes = slices.Clone(d.axes)
	err := par.Each(1+len(d.sizes), func(job int) (err error) {
		if job == 0 {
			return d.attendFeatures(ctx, m)
		}
		d.sizes[job-1], err = laid.auditFeaturesOf(ctx, m, job-1)
		return err
	})
	if err != nil {
		return err
	}
	for i, o := range d.problem.Observables {
		for _, sizes := range d.sizes[i] {
			if len(d.axesRead(o.Func)) > 2 { // any other gets patches
				attendSizes(d.axes, sizes)
			}
		}
	}
	d.matchDiagonals()
	return nil
}

// widen sets the region so that its tails matter neither to the cost nor to an
// observable, and returns the coarsest level.
func (d *design) widen(ctx context.Context, m *masses) (*level, error) {
	const rounds, boldest = 6, 15
	p := d.problem
	margin, costShare := p.margin(), math.Inf(1)
	for round := 1; ; round++ {
		if err := d.lay(ctx, m, margin); err != nil {
			return nil, err
		}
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
				d.tail = share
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
