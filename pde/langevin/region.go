package langevin

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"

	"github.com/fempde/fempde/internal/audit"
	"github.com/fempde/fempde/internal/par"
	"github.com/fempde/fempde/pde"
)

// masses is where the marginals, the start and the integrands of the results have their mass.
type masses struct {
	problem   *Problem
	marginals []*density
	// start is nil if it is the product of the marginals.
	start *density
	// cores is the product of the marginals' cores.
	cores box
	// needed holds the mass of the start and of the integrands. Its sides may be empty.
	needed box
	// lifts holds, for each marginal, how much deeper than its own mass those lie, in logarithms.
	lifts []float64
	// outreach is how much deeper the integrands reach at all.
	outreach float64
	// sources holds, for each axis, the places in the tails at which an expectation is made.
	sources [maxDim][]float64
	// costScale is about E|c| under the product of the marginals.
	costScale float64
	// weights are the product of the marginals, and the start if it is another.
	weights []weight
}

// weight is a density of all the coordinates by which places count.
type weight struct {
	log     pde.Func
	logMass float64
	isStart bool
	// horizon, unless nil, is a box at whose sides it has all but underflowed.
	horizon box
	// scales holds E|f| of each observable: the least over the frames that is not zero, or +Inf.
	scales []float64
}

const (
	// spareDepth is how far below the tolerance, in logarithms, a share of the mass must be not to matter.
	spareDepth = 7
	// extentSlack is about how much less mass, in logarithms, an audit's extent leaves out than it may.
	extentSlack = 3
	// deepest is minus the logarithm of the least mass that floating point can carry through the steps.
	deepest = 600
)

// margin returns minus the logarithm of a share of the mass that does not matter.
func (p *Problem) margin() float64 { return spareDepth - math.Log(p.Target()) }

// auditMasses refuses a marginal or a start that is no density, and an infinite expectation.
func auditMasses(ctx context.Context, p *Problem) (*masses, error) {
	m := &masses{problem: p, lifts: make([]float64, len(p.Marginals)), weights: make([]weight, 1),
		needed: slices.Repeat(box{{math.Inf(1), math.Inf(-1)}}, p.Domain.Dim)}
	of := func(key string, log pde.Func) audit.Density {
		return audit.Density{Key: key, Log: log, Time: p.Time.Start, Depth: p.margin()}
	}
	for k := range p.Marginals {
		d, err := auditDensity(ctx, of(marginalKey(k), p.logDensity(k)), p.Dimension)
		if err != nil {
			return nil, err
		}
		m.marginals, m.cores = append(m.marginals, d), append(m.cores, d.core...)
	}
	m.weights[0], _ = m.product(nil)
	if p.LogInitial != nil {
		var err error
		if m.start, err = auditDensity(ctx, of(initialKey, p.LogInitial), p.Domain.Dim); err != nil {
			return nil, err
		}
		m.weights = append(m.weights, weight{log: p.LogInitial, logMass: m.start.mass.Log, isStart: true})
		if err := m.liftToStart(ctx); err != nil {
			return nil, err
		}
	}
	if err := m.findHorizons(ctx); err != nil {
		return nil, err
	}
	if err := m.auditResults(ctx); err != nil {
		return nil, err
	}
	return m, m.findFaintModes(ctx)
}

// auditResults audits the cost and the observables side by side, each with its own record of what it needs.
func (m *masses) auditResults(ctx context.Context) error {
	parts := slices.Repeat([]masses{*m}, 1+len(m.problem.Observables))
	err := par.Each(len(parts), func(job int) error {
		own := &parts[job]
		own.needed, own.lifts, own.weights, own.sources = slices.Clone(m.needed), slices.Clone(m.lifts), slices.Clone(m.weights), [maxDim][]float64{}
		if job == 0 {
			return own.auditCost(ctx)
		}
		return own.auditObservable(ctx, m.problem.Observables[job-1])
	})
	m.costScale = parts[0].costScale
	for _, own := range parts {
		m.needed.include(own.needed)
		m.outreach = max(m.outreach, own.outreach)
		for k, lift := range own.lifts {
			m.lifts[k] = max(m.lifts[k], lift)
		}
		for a, sources := range own.sources {
			m.sources[a] = append(m.sources[a], sources...)
		}
		for which, w := range own.weights {
			m.weights[which].scales = append(m.weights[which].scales, w.scales...)
		}
	}
	return err
}

// findFaintModes audits the densities again, as deep as the results are made.
func (m *masses) findFaintModes(ctx context.Context) error {
	for _, d := range append(slices.Clip(m.marginals), m.start) {
		if d == nil || m.lift() <= 0 {
			continue
		}
		deeper := d.Density
		deeper.Depth = max(d.Depth, m.problem.margin()+m.lift())
		again, err := auditDensity(ctx, deeper, d.dim)
		if err != nil {
			return err
		}
		d.modes = again.modes
	}
	return nil
}

// lift returns the most by which the start or a result lies deeper than a marginal's mass, in logarithms.
func (m *masses) lift() float64 { return min(slices.Max(m.lifts), deepest) }

// product returns the product of the marginals that f reads, or of all if f is nil, and
// the coordinates that it takes.
func (m *masses) product(f pde.Func) (w weight, axes []int) {
	n := m.problem.Dimension
	var read []*density
	for k, d := range m.marginals {
		if own := count(k*n, n); f == nil || slices.ContainsFunc(own, f.Uses) {
			read, axes = append(read, d), append(axes, own...)
		}
	}
	for i, d := range read {
		log := d.Log.Embedded(len(axes), count(i*n, n)...)
		if i > 0 {
			log = w.log.Plus(log)
		}
		w.log, w.logMass = log, w.logMass+d.mass.Log
	}
	return w, axes
}

// count returns n numbers from first on.
func count(first, n int) []int { return []int{0, 1, 2, 3}[first : first+n : first+n] }

// restricted returns f as a function of the given coordinates, which are all that it reads.
func restricted(f pde.Func, dim int, axes []int) pde.Func {
	numbers := make([]int, dim)
	for i, a := range axes {
		numbers[a] = i
	}
	return f.Embedded(len(axes), numbers...)
}

// liftToStart notes the start's box, and the most by which it is heavier than each
// marginal, in logarithms relative to their tops.
//
// Each marginal follows its own Langevin dynamics, which lifts mass by a potential u with a
// chance of exp(−u). So a start that lies higher in the potential than the marginal does
// calls for that much more depth. That takes in every well that a run of any length can fill.
func (m *masses) liftToStart(ctx context.Context) error {
	p := m.problem
	b, err := m.start.extent(ctx, p.margin()-extentSlack)
	if err != nil {
		return err
	}
	m.needed.include(b)
	points := b.grid().points()
	for _, mode := range m.start.modes { // which may be too narrow for that grid
		for a := range points {
			points[a] = append(points[a], mode.At[a])
		}
	}
	logs := p.valuesAt(p.LogInitial, points)
	for k, d := range m.marginals {
		for i, own := range p.valuesAt(d.Log, points[k*p.Dimension:][:p.Dimension]) {
			log := min(0, logs[i]-m.start.top)
			if !(log > -p.margin()) || math.IsNaN(own) {
				continue
			}
			if math.IsInf(own, -1) {
				return pde.Refuse(initialKey, "the start has mass at %.6g, where marginal %d has none, so its energy is not finite", points.At(i), k+1)
			}
			m.lifts[k] = max(m.lifts[k], log-(own-d.top))
		}
	}
	return nil
}

// expect audits the expectation at time t of an observable under a weight, both of which
// take the given coordinates. It returns ln E|f|, and notes where that is made.
func (m *masses) expect(ctx context.Context, space *audit.Space, w weight, axes []int, o pde.Observable, t float64) (float64, error) {
	p := m.problem
	depth := p.margin() - extentSlack
	made, err := space.Expectation(ctx, audit.Density{Key: o.Name, Log: w.log, Time: t, Depth: depth}, o)
	if err != nil || len(made.Peaks) == 0 {
		return math.Inf(-1), err
	}
	remote := false
	for _, peak := range made.Peaks {
		share := min(0, logMass(peak, len(axes))-made.Log+extentSlack)
		for i := 0; i < len(axes) && share > -depth; i += p.Dimension {
			k, at := axes[i]/p.Dimension, peak.At[i:i+p.Dimension]
			below := m.marginals[k].top - p.valuesAt(m.marginals[k].Log, pde.PointsOf(at))[0]
			if lift := below - spareDepth + share; lift > -extentSlack && lift < math.Inf(1) {
				m.lifts[k], remote = max(m.lifts[k], lift), true
			}
		}
	}
	if !remote && len(axes) > 2 { // where an extent is slow to find
		return made.Log - w.logMass, nil
	}
	if remote {
		for i, a := range axes {
			m.sources[a] = append(m.sources[a], made.Peaks[0].At[i])
		}
	}
	extent, err := made.Extent(depth - extentSlack)
	for i, a := range axes {
		m.needed[a] = m.needed[a].hull(interval{extent.Min[i], extent.Max[i]})
		if d := m.marginals[a/p.Dimension]; p.Dimension == 1 {
			// A mean may reach far into the tails without a peak there.
			for _, log := range p.valuesAt(d.Log, pde.Points{{extent.Min[i], extent.Max[i]}}) {
				if below := d.top - log - p.margin(); below < deepest {
					m.outreach = max(m.outreach, below)
				}
			}
		}
	}
	return made.Log - w.logMass, err
}

// expectUnder is expect under the product of the marginals (0) or the start (1).
//
// Above two dimensions an audit of the whole space is slow. So, for a function of slow
// growth, it looks in a box at whose sides the weight has all but underflowed, and goes on
// only if the mean is made out there.
func (m *masses) expectUnder(ctx context.Context, which int, o pde.Observable, t float64) (float64, error) {
	dim := m.problem.Domain.Dim
	w, axes := m.weights[which], count(0, dim)
	if own, read := m.product(o.Func); which == 0 && read != nil {
		w, axes, o.Func = own, read, restricted(o.Func, dim, read)
	}
	if horizon := m.weights[which].horizon; len(axes) > 2 && horizon != nil && growsSlowly(o.Func, t) {
		var b box
		for _, a := range axes {
			b = append(b, horizon[a])
		}
		log, err := m.expect(ctx, audit.Within(len(b), b.corners()), w, axes, o, t)
		if err != nil || !slices.ContainsFunc(axes, func(a int) bool { return m.needed[a].lo <= horizon[a].lo || m.needed[a].hi >= horizon[a].hi }) {
			return log, err
		}
	}
	return m.expect(ctx, audit.Whole(len(axes)), w, axes, o, t)
}

// growsSlowly reports whether f stays below exp([deepest]) everywhere, as a polynomial does.
func growsSlowly(f pde.Func, t float64) bool {
	all := audit.Whole(maxDim).Box
	lo, hi := f.Bounds(all.Min[:], all.Max[:], t, t)
	return !f.IsFormula() || max(-lo, hi) < math.Exp(deepest)
}

// findHorizons sets those of the weights, in more than two dimensions.
func (m *masses) findHorizons(ctx context.Context) error {
	// A Gaussian underflows at some six times its extent. A tail that takes longer than widest is heavy.
	const further, widest = 8, 1000
	if len(m.cores) <= 2 {
		return nil
	}
	for a := 0; a < len(m.cores) && m.start != nil; a++ {
		m.weights[1].horizon = append(m.weights[1].horizon, around(m.needed[a].centre(), further*m.needed[a].half()))
	}
	var horizon box
	for _, d := range m.marginals {
		b, err := d.extent(ctx, m.problem.margin())
		if err != nil || b[0].half() > widest*d.core[0].half() {
			return err
		}
		for _, v := range b {
			horizon = append(horizon, around(v.centre(), further*v.half()))
		}
	}
	m.weights[0].horizon = horizon
	return nil
}

// auditCost refuses a problem whose plan or start has no finite energy.
func (m *masses) auditCost(ctx context.Context) error {
	p := m.problem
	log, err := m.expectUnder(ctx, 0, pde.Observable{Name: costKey, Func: p.Cost}, p.Time.Start)
	if m.costScale = math.Exp(max(log, -deepest)); pde.IsRefusal(err) {
		return pde.Refuse(costKey, "the cost is not integrable under the marginals, so no plan of finite energy can be found: it must grow more slowly than they decay")
	} else if err != nil || m.start == nil {
		return err
	}
	for _, f := range []pde.Func{p.Cost, m.weights[0].log} {
		if _, err = m.expectUnder(ctx, 1, pde.Observable{Name: initialKey, Func: f}, p.Time.Start); pde.IsRefusal(err) {
			return pde.Refuse(initialKey, "the mean of the cost or of a marginal's potential is infinite under the start, and so are energy and kl: make the start decay faster")
		} else if err != nil {
			return err
		}
	}
	return nil
}

// auditObservable adds its scale to each weight's.
func (m *masses) auditObservable(ctx context.Context, o pde.Observable) error {
	p := m.problem
	largest := math.Inf(-1)
	for which := range m.weights {
		least := math.Inf(1)
		for _, t := range p.timesOf(o.Func) {
			log, err := m.expectUnder(ctx, which, o, t)
			if which == 0 && m.start != nil && pde.IsRefusal(err) {
				// Another start may never reach the marginals' far tails, but it does reach a pole.
				log, err = m.expect(ctx, audit.Within(len(m.cores), m.reach().corners()), m.weights[0], count(0, len(m.cores)), o, t)
			}
			if err != nil {
				return err
			} else if log > math.Inf(-1) {
				least, largest = min(least, log), max(largest, log)
			}
		}
		m.weights[which].scales = append(m.weights[which].scales, math.Exp(max(least, -deepest)))
	}
	if largest < -deepest && largest > math.Inf(-1) {
		return &pde.ToleranceError{Limit: fmt.Sprintf("%s.%s is about exp(%.0f), which is too small for floating point: remove it", pde.Observables, o.Name, largest)}
	}
	return nil
}

// reach returns a box that holds the cores, and all that is needed so far.
func (m *masses) reach() box {
	b := slices.Clone(m.cores)
	b.include(m.needed)
	return b
}

// cover sets the ends of the axes, outside which about exp(−margin) of the mass ever lies.
// All marginals get the largest lift, since the plan pairs the tails of one with those of the others.
func (d *design) cover(ctx context.Context, m *masses, margin float64) error {
	// farthest bounds the region that another marginal's lift asks for, in cores.
	const farthest = 1e8
	p, shared := d.problem, m.lift()
	d.cutoffs = slices.Repeat([]float64{math.Inf(-1)}, len(m.marginals))
	if m.start != nil {
		b, err := m.start.extent(ctx, margin-extentSlack)
		if err != nil {
			return err
		}
		m.needed.include(b)
	}
	for k, marginal := range m.marginals {
		depth := margin + max(m.lifts[k], shared)
		b, err := marginal.extent(ctx, depth-extentSlack)
		if err != nil {
			return err
		}
		axes := d.axes[k*p.Dimension:][:p.Dimension]
		for i, v := range b {
			limit := around(marginal.core[i].centre(), farthest*marginal.core[i].half())
			v = interval{max(v.lo, limit.lo), min(v.hi, limit.hi)}.hull(m.needed[k*p.Dimension+i])
			axes[i].lo, axes[i].hi = v.lo, v.hi
		}
		if a := &axes[0]; p.Dimension == 1 {
			a.lo, a.walled[0] = marginal.supportEnd(a.lo, 0)
			a.hi, a.walled[1] = marginal.supportEnd(a.hi, 1)
		} else if depth < deepest && m.sources[k*p.Dimension] == nil { // interpolation needs nodes all about a source
			d.cutoffs[k] = marginal.cutoff(axes, depth)
		}
	}
	return nil
}

// cutoff returns the log-density below which a marginal on the plane has about exp(−depth) of its mass.
func (d *density) cutoff(axes []axis, depth float64) float64 {
	const cells = 64
	g := fullGrid([]line{axes[0].unbroken(cells), axes[1].unbroken(cells)})
	logs, volumes := g.tabulate(d.Log, d.Time), g.volumes()
	var order []int
	var logMasses []float64
	for i, log := range logs {
		if math.Abs(log) < math.Inf(1) {
			order, logMasses = append(order, i), append(logMasses, log+math.Log(volumes[i]))
		}
	}
	if order == nil {
		return math.Inf(-1)
	}
	slices.SortFunc(order, func(i, j int) int { return cmp.Compare(logs[i], logs[j]) })
	allowed, spent := floats.LogSumExp(logMasses)-depth, 0.0
	for _, i := range order {
		if spent += volumes[i] * math.Exp(logs[i]-allowed); spent > 1 {
			return min(logs[i], d.top-depth)
		}
	}
	return math.Inf(-1)
}
