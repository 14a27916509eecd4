package langevin

import (
	"cmp"
	"context"
	"math"
	"slices"
	"sync"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"
	"gonum.org/v1/gonum/stat"

	"github.com/fempde/fempde/internal/quad"
	"github.com/fempde/fempde/internal/region"
	"github.com/fempde/fempde/internal/scalar"
	"github.com/fempde/fempde/pde"
	"github.com/fempde/fempde/pde/internal/estimate"
	"github.com/fempde/fempde/pde/internal/grading"
	"github.com/fempde/fempde/pde/langevin/sinkhorn"
)

func (p *Problem) checkSteady() error {
	switch {
	case p.Steady == nil:
	case p.Epsilon == 0:
		return pde.Refuse("steady", "at an epsilon of 0 there is no stationary density: give one above 0, or [time]")
	case p.Mesh.Degree > 1:
		return pde.Refuse("mesh.degree", "the plan is found at degree 1: remove this key")
	case p.Steady.Modes == 0:
	case p.Domain.Dim > 2:
		return pde.Refuse("steady.modes", "rates are found for two marginals on the line: give 0 for the plan alone")
	case p.Mesh.Fixed():
		return pde.Refuse("mesh", "the rates are found on no mesh: remove this table, or give steady.modes = 0")
	case !p.hasGradients():
		return pde.Refuse("steady.modes", "rates need the gradients of the potentials and of the cost: give them, or use formulas")
	}
	return nil
}

// These are the kinds of refinement: more functions across the plan, more along it, and a deeper region.
const (
	byAcross = iota
	byAlong
	byDepth
	refinements
)

// spectrum is one attempt at the slowest modes.
type spectrum struct {
	*ritz
	// steps counts the refinements of each kind, and changes holds the relative change of each rate by the last one.
	steps   [refinements]int
	changes [refinements][]float64
	rates   pde.Quantities
	modes   []*mat.Dense
	excess  float64
}

// Excess implements [pde.Attempt].
func (s *spectrum) Excess() float64 { return s.excess }

// settle turns the solution of a run that stays at the plan into that of a steady problem. missed is that run's error.
func (s *Solution) settle(ctx context.Context, missed error) (*Solution, error) {
	p, frame := s.problem, &s.report.Frames[0]
	frame.Quantities = slices.DeleteFunc(frame.Quantities, func(q pde.Quantity) bool {
		return slices.Contains([]string{"kl", "projected_fisher", "decay_rate", "drift_error"}, q.Path())
	})
	if p.Steady.Modes == 0 {
		return s, missed
	}
	p.Tell("finding the slowest modes", 0)
	best, limit, err := p.findModes(ctx)
	if err != nil {
		return nil, pde.Overdue(ctx, err)
	}
	s.report.Results = append(s.report.Results, best.rates...)
	plain := s.stored
	s.stored = sync.OnceValue(func() *store {
		stored := plain()
		stored.modes = best.on(stored.grid)
		return stored
	})
	return s, cmp.Or(missed, s.report.Judge(p.Target(), limit))
}

// findModes enlarges the region and the basis until the rates stand still.
func (p *Problem) findModes(ctx context.Context) (best *spectrum, limit string, err error) {
	ground, err := region.NewGround(pde.Domain{Dim: 1})
	var surveys [2]*region.Survey
	for k := 0; k < 2 && err == nil; k++ {
		surveys[k], err = ground.Survey(ctx, region.Density{Key: marginalKey(k), Log: p.logDensity(k)})
	}
	if err != nil {
		return nil, "", err
	}
	if best, err = p.spectrumAt(ctx, surveys, [refinements]int{}, 0); err != nil {
		return nil, "", err
	}
	for kind := range refinements {
		if best, err = p.refine(ctx, surveys, best, kind); err != nil {
			return nil, "", err
		}
	}
	return pde.Converge(ctx, best, func(last *spectrum) (*spectrum, error) {
		var largest []float64
		for _, changes := range last.changes {
			largest = append(largest, floats.Max(changes))
		}
		return p.refine(ctx, surveys, last, floats.MaxIdx(largest))
	})
}

// refine returns the spectrum after one more refinement of a kind. Its errors are from the last change of each kind.
func (p *Problem) refine(ctx context.Context, surveys [2]*region.Survey, last *spectrum, kind int) (*spectrum, error) {
	// An error that falls only as the square of the region's size is about this many times its last change.
	const safety, roundOff = 3, 1e-8
	steps := last.steps
	steps[kind]++
	next, err := p.spectrumAt(ctx, surveys, steps, last.rates[0].Value)
	if err != nil {
		return nil, err
	}
	for k := range p.Steady.Modes {
		rate := &next.rates[k]
		change := math.Abs(last.rates[k].Value/rate.Value - 1)
		for other, changes := range last.changes {
			own := change
			if other != kind && changes != nil {
				// The mode may be another one now, of which an earlier refinement says nothing.
				own = max(changes[k], min(change, p.Target())/safety/2)
			}
			next.changes[other], rate.Error = append(next.changes[other], own), rate.Error+(safety*own+roundOff)*rate.Value
		}
	}
	_, next.excess = (&pde.Report{HasErrors: true, Results: next.rates}).Worst(p.Target())
	return next, nil
}

// spectrumAt returns the spectrum after some refinements of each kind. guess is near its first rate, or zero.
func (p *Problem) spectrumAt(ctx context.Context, surveys [2]*region.Survey, steps [refinements]int, guess float64) (*spectrum, error) {
	const mostFunctions, mostNodes, firstDepth, growth = 2200, 1500, 14, 1.3
	first, err := p.span(0, surveys[0], firstDepth)
	var ends [2][2]float64
	for k := 0; k < 2 && err == nil; k++ {
		ends[k], err = p.span(k, surveys[k], firstDepth*math.Pow(growth, float64(steps[byDepth])))
	}
	if err != nil {
		return nil, err
	}
	along := int(float64(20+p.Steady.Modes) * math.Pow(growth, float64(steps[byAlong])) * (ends[0][1] - ends[0][0]) / (first[1] - first[0]))
	across := 2 * (1 + steps[byAcross] + steps[byAcross]/4 + p.Steady.Modes/8)
	for nodes := max(2*along, 4*across); along*across <= mostFunctions && nodes <= mostNodes; {
		r, err := p.newRitz(ctx, ends, nodes)
		if err != nil {
			return nil, err
		}
		// The sums must be right for the polynomials of the highest degree too.
		if lack := r.coarseness() * (1 + math.Sqrt(float64(across))/3); !(lack < 1) {
			nodes = int(float64(nodes) * min(2.5, 1.1*lack))
			continue
		}
		r.setBasis(along, across)
		rates, modes, err := r.slowest(ctx, p.Steady.Modes, guess, min(p.Target(), 1e-4))
		return &spectrum{ritz: r, steps: steps, rates: estimate.Rates(rates, nil), modes: modes}, err
	}
	return nil, &pde.ToleranceError{Limit: "the modes are too fine or too far out, as they are at a small epsilon, at a kink, or where there is no spectral gap"}
}

// span returns the ends between which marginal k is within some depth of any of its modes.
func (p *Problem) span(k int, survey *region.Survey, depth float64) ([2]float64, error) {
	const samples = 1000
	level := survey.Level(depth)
	for _, mode := range survey.Modes {
		level = max(survey.Deepest(), min(level, mode.Peak-depth))
	}
	cover, err := survey.Cover(level)
	if err != nil {
		return [2]float64{}, err
	}
	x := floats.Span(make([]float64, samples), cover.Mesh.Bounds().Min[0], cover.Mesh.Bounds().Max[0])
	logs, first, last := p.valuesAt(p.logDensity(k), pde.Points{x}), 0, samples-1
	for first+2 < last && !(logs[first+1] > level) {
		first++
	}
	for first+2 < last && !(logs[last-1] > level) {
		last--
	}
	return [2]float64{x[first], x[last]}, nil
}

// newRitz finds the plan on a grid with so many nodes between each pair of ends.
func (p *Problem) newRitz(ctx context.Context, ends [2][2]float64, nodes int) (*ritz, error) {
	var lines []line
	var logs [][]float64
	for k, end := range ends {
		x, w := quad.Gauss(nodes)
		x, w = floats.ScaleTo(make([]float64, nodes), end[1]-end[0], x), floats.ScaleTo(make([]float64, nodes), end[1]-end[0], w)
		floats.AddConst(end[0], x)
		lines, logs = append(lines, line{Line: grading.Line{Nodes: x, Widths: w}}), append(logs, p.valuesAt(p.logDensity(k), pde.Points{x}))
		for i := range w {
			logs[k][i] += math.Log(w[i])
		}
		if floats.AddConst(-floats.LogSumExp(logs[k]), logs[k]); slices.ContainsFunc(logs[k], scalar.NotFinite) {
			return nil, &pde.ToleranceError{Limit: "the rates are not found for a marginal that vanishes within its range"}
		}
	}
	r := &ritz{grid: fullGrid(lines), epsilon: p.Epsilon, ends: ends, logMu: logs[0], nu: make([]float64, nodes), potentialSlope: p.valuesAt(p.Marginals[0].Gradient.Components(1)[0], pde.Points{lines[0].Nodes})}
	plan, err := sinkhorn.Solve(ctx, sinkhorn.Problem{LogWeights: logs, Cost: r.tabulate(p.Cost, 0), Epsilon: p.Epsilon})
	if err != nil {
		return nil, err
	}
	r.given, r.costSlope = mat.NewDense(nodes, nodes, plan.LogMass), mat.NewDense(nodes, nodes, r.tabulate(p.CostGradient.Components(2)[0], 0))
	for i, logMu := range r.logMu {
		row := r.given.RawRowView(i)
		floats.AddConst(-floats.LogSumExp(row), row)
		copy(row, exponentials(row))
		floats.AddScaled(r.nu, math.Exp(logMu), row)
	}
	floats.AddConst(1e-300, r.nu)
	return r, nil
}

// coarseness returns the largest ratio of the nodes' spacing to the width of one coordinate given the other.
func (r *ritz) coarseness() (worst float64) {
	var joint mat.Dense
	joint.Apply(func(i, _ int, mass float64) float64 { return mass * math.Exp(r.logMu[i]) }, r.given)
	for k, masses := range []*mat.Dense{mat.DenseCopyOf(joint.T()), r.given} {
		for i := range r.nu {
			if own := masses.RawRowView(i); floats.Sum(own) > 1e-250 {
				worst = max(worst, stat.Mean(r.lines[k].Widths, own)/(stat.PopStdDev(r.lines[k].Nodes, own)+1e-300))
			}
		}
	}
	return worst
}

// on returns the modes on another grid. The size of each integrates to 1, and it is positive at its peak.
func (s *spectrum) on(g *grid) (modes [][]float64) {
	var maps [2]*mat.Dense
	for k, end := range s.ends {
		// On a span of 4 the products of the nodes' distances stay in range.
		scaled := func(x float64) float64 { return 4 * (x - end[0]) / (end[1] - end[0]) }
		nodes := slices.Clone(s.lines[k].Nodes)
		for i, x := range nodes {
			nodes[i] = scaled(x)
		}
		basis := quad.NewLagrange(nodes)
		maps[k] = mat.NewDense(g.factors[k].size(), len(nodes), nil)
		for i, x := range g.factors[k].points[0] {
			if end[0] <= x && x <= end[1] {
				basis.Values(maps[k].RawRowView(i), scaled(x))
			}
		}
	}
	for _, mode := range s.modes {
		var moved mat.Dense
		moved.Product(maps[0], mode, maps[1].T())
		values := moved.RawMatrix().Data
		floats.Scale(math.Copysign(1/distance(values, make([]float64, g.size), g.volumes()), floats.Max(values)+floats.Min(values)), values)
		modes = append(modes, values)
	}
	return modes
}
