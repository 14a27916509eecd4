package langevin

import (
	"context"
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"

	"github.com/fempde/fempde/internal/scalar"
	"github.com/fempde/fempde/internal/simd"
	"github.com/fempde/fempde/pde"
	"github.com/fempde/fempde/pde/langevin/internal/slab"
	"github.com/fempde/fempde/pde/langevin/sinkhorn"
)

// level is the problem's data on one grid. Its arrays are over the nodes.
type level struct {
	*design
	*grid
	marginals []*marginal
	cost      []float64
	// logStart and logPlan are logarithms of masses.
	logStart, logPlan []float64
	// potentials holds the plan's φₖ, each on its own marginal's nodes.
	potentials [][]float64
	// optimum is the plan's cost and energy.
	optimum pde.Quantities
}

// level returns the level on the lines' grid.
func (d *design) level(ctx context.Context, lines []line) (*level, error) {
	l, err := d.layout(lines)
	if err != nil {
		return nil, err
	}
	return l, l.findPlan(ctx)
}

// layout returns a level that lacks its plan.
func (d *design) layout(lines []line) (*level, error) {
	p, l := d.problem, &level{design: d}
	var factors []*factor
	for k := range p.Marginals {
		m, err := d.marginal(k, lines[k*p.Dimension:(k+1)*p.Dimension])
		if err != nil {
			return nil, err
		}
		l.marginals, factors = append(l.marginals, m), append(factors, m.factor)
	}
	l.grid = newGrid(factors)
	if p.Mesh.Size == 0 && len(p.Mesh.Cells) < 2 {
		l.diagonals = d.matched
	}
	l.cost = l.tabulate(p.Cost, p.Time.Start)
	if at := slices.IndexFunc(l.cost, scalar.NotFinite); at >= 0 {
		return nil, pde.Refuse(costKey, "the cost is %g at %.6g, where the marginals have mass, so no plan of finite energy can be found: give a cost that is finite everywhere",
			l.cost[at], l.point(at))
	}
	for k, m := range l.marginals {
		m.face(l.views[k], l.cost, p.Epsilon)
	}
	if p.LogInitial == nil {
		l.logStart = l.logProduct()
		return l, nil
	}
	var err error
	if l.logStart, _, err = p.logStart(l.grid); err != nil {
		return nil, err
	}
	logVolumes := l.volumes()
	simd.Log(logVolumes, logVolumes)
	floats.Add(l.logStart, logVolumes)
	floats.AddConst(-math.Log(simd.Sum(l.start())), l.logStart)
	return l, nil
}

// marginal returns marginal k on those nodes of its lines that it needs.
func (d *design) marginal(k int, lines []line) (*marginal, error) {
	p := d.problem
	logs := fullGrid(lines).tabulate(p.logDensity(k), p.Time.Start)
	// An integrable singularity may lie on a node, and stands for no mass there.
	keep := func(at int) bool { return logs[at] > d.cutoffs[k] && logs[at] < math.Inf(1) }
	f := newFactor(lines, keep)
	if f.size() < 2 {
		return nil, pde.Refuse("mesh", "marginal %d has mass on fewer than two nodes: use a finer mesh", k+1)
	}
	var kept []float64
	for at, log := range logs {
		if keep(at) {
			kept = append(kept, log)
		}
	}
	return newMarginal(f, kept, d.axes[k*p.Dimension:], p.Epsilon), nil
}

func (l *level) logMasses() [][]float64 {
	logs := make([][]float64, len(l.marginals))
	for k, m := range l.marginals {
		logs[k] = m.logMass
	}
	return logs
}

// logProduct returns the logarithm of the masses of the marginals' product.
func (l *level) logProduct() []float64 { return slab.OuterSum(nil, l.logMasses()...) }

func (l *level) start() []float64 { return exponentials(l.logStart) }
func (l *level) plan() []float64  { return exponentials(l.logPlan) }

func exponentials(logs []float64) []float64 {
	values := make([]float64, len(logs))
	simd.Exp(values, logs)
	return values
}

// findPlan sets the plan. At ε = 0 there is none, and the product of the marginals stands in for it.
func (l *level) findPlan(ctx context.Context) error {
	if l.problem.Epsilon == 0 {
		l.logPlan = l.logProduct()
		return nil
	}
	plan, err := sinkhorn.Solve(ctx, sinkhorn.Problem{LogWeights: l.logMasses(), Cost: l.cost, Epsilon: l.problem.Epsilon})
	if plan == nil {
		return err
	}
	l.logPlan, l.potentials = plan.LogMass, plan.Potentials
	if l.problem.Steady != nil {
		l.logStart = l.logPlan
	}
	masses, energy := l.plan(), 0.0
	for k, m := range l.marginals {
		energy += floats.Dot(m.masses(), l.potentials[k])
		slabs := m.Slabs(masses)
		for i := range m.edges {
			m.edges[i].planRise = m.meanRise(&m.edges[i], m.Pair(slabs, m.edges[i].tail, m.edges[i].head))
		}
	}
	// A plan whose iteration stalled is as good as its marginals are.
	cost := l.expect(l.cost, masses)
	errorBound := cost.beyond + 10*plan.MarginalError*cost.size
	l.optimum = pde.Quantities{
		{Name: "optimal_cost", Value: cost.value, Error: errorBound, Scale: cost.size},
		{Name: "optimal_energy", Value: energy, Error: errorBound + l.entropyTail(masses), Scale: max(math.Abs(energy), cost.size)},
	}
	return nil
}

// integral is a sum over the nodes, with the sum of the terms' sizes and an
// estimate of what lies outside the grid.
type integral struct{ value, size, beyond float64 }

// total adds up terms, which it overwrites. errorBounds, if given, holds the relative error
// of each slab of each marginal, which counts as lying beyond.
func (l *level) total(terms []float64, errorBounds ...[]float64) integral {
	sum := integral{value: simd.Sum(terms)}
	simd.OpAbs.Apply(terms, terms, nil, nil)
	for k, m := range l.marginals {
		sizes := m.Sums(terms)
		if len(errorBounds) > 0 {
			sum.beyond += floats.Dot(sizes, errorBounds[k])
		}
		sum.size = simd.Sum(sizes)
		for _, c := range m.rim {
			sum.beyond += tailSafety * sizes[c.node] * c.beyond(sizes)
		}
	}
	return sum
}

// tailSafety allows for the effect of the cut on the mass within.
const tailSafety = 3

// expect returns the sum of values times masses. A value that is not finite counts
// for nothing where there is no mass.
func (l *level) expect(values, masses []float64, errorBounds ...[]float64) integral {
	terms := make([]float64, l.size)
	simd.OpMulZero.Apply(terms, values, masses, nil)
	return l.total(terms, errorBounds...)
}

// tailShare returns the share of the mean of |values| that lies outside the grid.
func (l *level) tailShare(values, masses []float64) float64 {
	if sum := l.expect(values, masses); sum.size > 0 {
		return sum.beyond / sum.size
	}
	return 0
}

// entropyTail bounds the part of εH(P | ⊗μ) that lies outside the grid, where the
// logarithm is about that of the mass that is cut off.
func (l *level) entropyTail(masses []float64) float64 {
	cut := l.total(slices.Clone(masses)).beyond
	mutual := 0.0
	for i, logProduct := range l.logProduct() {
		mutual += masses[i] * math.Abs(l.logPlan[i]-logProduct)
	}
	return l.problem.Epsilon * cut * min(1, mutual) * -math.Log(cut+slab.Vacuum) / tailSafety
}

// logStart returns the logarithm of the start at the nodes, less its peak there.
func (p *Problem) logStart(g *grid) (logs []float64, peak float64, err error) {
	// Beside values this low, NaN is what overflow leaves, and means no mass.
	const faint = 100
	logs, peak = g.tabulate(p.LogInitial, p.Time.Start), math.Inf(-1)
	for i, log := range logs {
		if math.IsInf(log, 1) {
			logs[i] = math.NaN()
		} else if log > peak {
			peak = log
		}
	}
	for i := 1; i < len(logs)-1; i++ {
		if math.IsNaN(logs[i]) && (math.IsNaN(logs[i+1]) && logs[i-1] > peak-faint || math.IsNaN(logs[i-1]) && logs[i+1] > peak-faint) {
			return nil, 0, pde.Refuse(initialKey, "the start is negative or undefined around %.6g: change the formula", g.point(i))
		}
	}
	if math.IsInf(peak, -1) {
		return nil, 0, pde.Refuse(initialKey, "the start has mass on no node: use a finer mesh")
	}
	for i, log := range logs {
		if logs[i] = log - peak; math.IsNaN(log) {
			logs[i] = math.Inf(-1)
		}
	}
	return logs, peak, nil
}
