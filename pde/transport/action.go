package transport

import (
	"cmp"
	"context"
	"maps"
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"

	"github.com/fempde/fempde/internal/quad"
	"github.com/fempde/fempde/pde"
)

const (
	// A panel's rule is doubled from firstRule up to lastRule intervals, for as
	// long as that pays; then the panel is halved.
	firstRule, lastRule = 8, 32
	// maxNodes bounds the solves of a time quadrature, beside those that its first panels
	// may need, and maxSteps those of a fixed step.
	maxNodes, maxSteps = 700, 100_000
)

// node is what the time quadrature needs of one time.
type node struct {
	// energies holds the kinetic energy and, with a candidate, that of β − ξ or its mismatch. For the length, the speed comes last.
	energies, errors []float64
	// means and rates are the features'. Each has an error.
	means, rates, meanErrors, rateErrors [featureCount]float64
	limit                                string
}

// stretch maps [0, 1] to the run, so that points crowd geometrically toward an
// end where the energy has a layer, as it has when a posterior is tempered. The
// logarithm of (t − start + before)/(end − t + after) is linear in the parameter.
type stretch struct {
	start, end float64
	// before and after are the layers' widths, in units of the run.
	before, after float64
}

// noLayer is so wide a layer that the map is all but linear.
const noLayer = 50

func (m stretch) at(s float64) (t, slope float64) {
	low, high := math.Log(m.before/(1+m.after)), math.Log((1+m.before)/m.after)
	growth := math.Exp(s * (high - low))
	ratio := growth * m.before / (1 + m.after)
	share := m.before * math.Expm1(s*(high-low)) / (1 + ratio)
	span := m.end - m.start
	if t = m.start + span*share; s == 1 {
		t = m.end
	}
	return min(t, m.end), span * (1 + m.before + m.after) * (high - low) * ratio / ((1 + ratio) * (1 + ratio))
}

// panel is a part of the stretch's parameter with a rule on it.
type panel struct {
	from, to float64
	rule     *quad.Rule
	// values and errors hold the integral of each energy, the error of the rule,
	// and the error from the solves.
	values, errors, spaceErrors []float64
	// unseen is the change in each feature's mean that its rate does not explain,
	// and blur how much of that the error of the rate explains.
	unseen, blur [featureCount]float64
	// speeds holds the last of the energies at the rule's points, for each unit of the rule's own variable.
	speeds []float64
	// before is the excess of the panel with half the points.
	before float64
}

func (p *panel) parameter(j int) float64 { return p.from*(1-p.rule.X[j]) + p.to*p.rule.X[j] }

// timeQuadrature integrates the energies over the run.
type timeQuadrature struct {
	*run
	stretch stretch
	nodes   map[float64]*node
	// panels holds those of the latest sum.
	panels []*panel
}

// action returns the results that are integrals over time. It adds any arc length to the frames.
func (r *run) action(ctx context.Context, frames []*frame) (results pde.Quantities, limit string, err error) {
	results = pde.Quantities{{Name: "action"}}
	if r.candidates() != nil {
		results = append(results, pde.Quantity{Name: "flow_matching_loss"})
	}
	if r.Length {
		results = append(results, pde.Quantity{Name: "length"})
	}
	if r.Time.End == r.Time.Start {
		return results, "", nil
	}
	q := &timeQuadrature{run: r, nodes: map[float64]*node{}}
	var total *panel
	if r.Time.Step > 0 {
		total, err = q.simpson(ctx)
	} else {
		total, limit, err = q.adapt(ctx)
	}
	if err != nil {
		return nil, "", err
	}
	for k := range results {
		factor := 1.0
		if results[k].Name == "flow_matching_loss" {
			factor = 0.5
		}
		results[k].Value, results[k].Scale = factor*total.values[k], factor*q.scale(total, k)
		results[k].Error = factor * (total.errors[k] + total.spaceErrors[k])
	}
	for k := 0; k < len(frames) && r.Length; k++ {
		frames[k].numbers = slices.Insert(frames[k].numbers, 0, q.lengthUntil(frames[k].time))
	}
	for _, t := range slices.Sorted(maps.Keys(q.nodes)) {
		if q.nodes[t] != nil {
			limit = cmp.Or(limit, q.nodes[t].limit)
		}
	}
	return results, limit, nil
}

// scale returns what the tolerance of integral k is relative to.
func (q *timeQuadrature) scale(total *panel, k int) float64 {
	if k == 1 && q.CandidateVelocity != nil {
		return q.lossScale(total.values[1], total.values[0])
	}
	return total.values[k]
}

// visit solves at those of the times that are new.
func (q *timeQuadrature) visit(ctx context.Context, times []float64) error {
	slices.Sort(times)
	times = slices.DeleteFunc(slices.Compact(times), func(t float64) bool { return q.nodes[t] != nil })
	nodes := make([]*node, len(times))
	err := q.each("action", len(times), func(i int) (err error) {
		nodes[i], err = q.node(ctx, times[i])
		// An end may be singular, as where a width is √t, and yet integrable.
		if inward := (q.Time.End - q.Time.Start) * 1e-12; pde.IsRefusal(err) && (times[i] == q.Time.Start || times[i] == q.Time.End) {
			if near, failure := q.node(ctx, min(max(times[i], q.Time.Start+inward), q.Time.End-inward)); failure == nil {
				nodes[i], err = near, nil
			}
		}
		if err == nil && q.Length {
			nodes[i].addSpeed()
		}
		return err
	})
	for i, t := range times {
		q.nodes[t] = nodes[i]
	}
	return err
}

func newPanel(energies int) *panel {
	return &panel{values: make([]float64, energies), errors: make([]float64, energies), spaceErrors: make([]float64, energies)}
}

// simpson integrates with the fixed step, whose error is not estimated.
func (q *timeQuadrature) simpson(ctx context.Context) (*panel, error) {
	span := q.Time.End - q.Time.Start
	steps := math.Ceil(span/q.Time.Step - 1e-9)
	times := make([]float64, 2*max(1, int(steps))+1)
	last := len(times) - 1
	for j := range times {
		times[j] = min(q.Time.End, q.Time.Start+span*float64(j)/float64(last))
	}
	if err := q.visit(ctx, slices.Clone(times)); err != nil {
		return nil, err
	}
	count := len(q.nodes[times[0]].energies)
	total := newPanel(count)
	for first := 0; first < last; first += 2 {
		p := newPanel(count)
		p.from, p.to, p.rule = times[first], times[first+2], simpsonRule
		for j, weight := range p.rule.W {
			n, step := q.nodes[times[first+j]], 2*span/float64(last)
			floats.AddScaled(p.values, weight*step, n.energies)
			floats.AddScaled(p.spaceErrors, weight*step, n.errors)
			p.speeds = append(p.speeds, step*n.energies[count-1])
		}
		floats.Add(total.values, p.values)
		floats.Add(total.spaceErrors, p.spaceErrors)
		q.panels = append(q.panels, p)
	}
	return total, nil
}

// findLayers sets the stretch from the energies at the ends and near the middle.
func (q *timeQuadrature) findLayers(ctx context.Context) error {
	q.stretch = stretch{q.Time.Start, q.Time.End, noLayer, noLayer}
	middle, _ := q.stretch.at(0.5)
	if err := q.visit(ctx, []float64{q.Time.Start, middle, q.Time.End}); err != nil {
		return err
	}
	before, err := q.layerWidth(ctx, q.Time.Start, middle)
	if err != nil {
		return err
	}
	q.stretch.before = before
	q.stretch.after, err = q.layerWidth(ctx, q.Time.End, middle)
	return err
}

// layerWidth returns the width of the energy's layer at an end, in units of the run.
func (q *timeQuadrature) layerWidth(ctx context.Context, end, middle float64) (float64, error) {
	// Energy that falls as a power between 2 and 3 of the time gives the width. Below doubtful that is too long
	// an extrapolation, since toward a funnel the power drops: the width shrinks until the energy is flat
	// over it, or until it is thinnest, which is a hundred roundings of the time.
	const power, steep, doubtful, flat, thinnest = 2.5, 0.05, 1e-6, 0.5, 1e-14
	ratio := q.nodes[middle].energies[0] / q.nodes[end].energies[0]
	if !(ratio < steep && ratio > 1e-40) {
		return noLayer, nil
	}
	width := 0.5 * math.Pow(ratio, 1/power)
	for width < doubtful && width > thinnest && ratio < flat {
		inner := end + 2*width*(middle-end)
		if err := q.visit(ctx, []float64{inner}); err != nil {
			return 0, err
		}
		ratio = q.nodes[inner].energies[0] / q.nodes[end].energies[0]
		width *= min(ratio, 1)
	}
	return max(width, thinnest), nil
}

// adapt refines panels until the errors of their rules are within the tolerance.
func (q *timeQuadrature) adapt(ctx context.Context) (total *panel, limit string, err error) {
	if err := q.findLayers(ctx); err != nil {
		return nil, "", err
	}
	panels, err := q.firstPanels(ctx)
	if err != nil {
		return nil, "", err
	}
	mostNodes := maxNodes + 2*lastRule*(len(panels)-1)
	for {
		next, err := q.sum(ctx, panels)
		if total != nil && err != nil && pde.OutOfTime(ctx) {
			return total, pde.TimeLimit, nil
		} else if total = next; err != nil {
			return nil, "", err
		}
		excess := func(p *panel) (excess float64) {
			for k := range total.values {
				// Below the noise of the solves, a finer rule shows nothing.
				if p.errors[k] > 0 {
					excess = max(excess, p.errors[k]/max(0.55*q.Target()*q.scale(total, k), 0.5*total.spaceErrors[k]))
				}
			}
			return excess
		}
		if !(excess(total) > 1) {
			return total, "", q.checkMotion(total)
		}
		if len(q.nodes) > mostNodes || q.fixed != nil && len(q.nodes) > 4*lastRule+mostNodes-maxNodes {
			return total, "the integral over time does not settle: the action may be infinite", nil
		}
		worst := 0.0
		for _, p := range panels {
			worst = max(worst, excess(p))
		}
		var finer []*panel
		for _, p := range panels {
			n, middle := len(p.rule.X)-1, (p.from+p.to)/2
			switch {
			case excess(p) < worst/4:
				finer = append(finer, p)
			case p.to-p.from < 1e-13:
				return nil, "", q.jump(p)
			case n < lastRule && (p.before == 0 || excess(p) < p.before/8):
				finer = append(finer, &panel{from: p.from, to: p.to, rule: quad.ClenshawCurtis(2 * n), before: excess(p)})
			default:
				rule := quad.ClenshawCurtis(firstRule)
				finer = append(finer, &panel{from: p.from, to: middle, rule: rule, before: excess(p)}, &panel{from: middle, to: p.to, rule: rule, before: excess(p)})
			}
		}
		panels = finer
	}
}

// sum solves at the panels' points, applies their rules and adds them up.
func (q *timeQuadrature) sum(ctx context.Context, panels []*panel) (*panel, error) {
	var times []float64
	for _, p := range panels {
		for j := range p.rule.X {
			t, _ := q.stretch.at(p.parameter(j))
			times = append(times, t)
		}
	}
	if err := q.visit(ctx, times); err != nil {
		return nil, err
	}
	total := newPanel(len(q.nodes[q.Time.Start].energies))
	q.panels = panels
	for _, p := range panels {
		q.apply(p)
		for k := range total.values {
			total.values[k] += p.values[k]
			total.errors[k] += p.errors[k]
			total.spaceErrors[k] += p.spaceErrors[k]
		}
		for k := range total.unseen {
			total.unseen[k] += p.unseen[k]
			total.blur[k] += p.blur[k]
		}
	}
	return total, nil
}

// apply applies a panel's rule.
func (q *timeQuadrature) apply(p *panel) {
	n := len(p.rule.X)
	p.speeds = make([]float64, n)
	nodes, times, slopes := make([]*node, n), make([]float64, n), make([]float64, n)
	for j := range nodes {
		times[j], slopes[j] = q.stretch.at(p.parameter(j))
		nodes[j] = q.nodes[times[j]]
		p.speeds[j] = nodes[j].energies[len(nodes[j].energies)-1] * slopes[j] * (p.to - p.from)
	}
	integrate := func(f func(*node) float64) (value, uncertainty float64) {
		values := make([]float64, n)
		for j, node := range nodes {
			values[j] = f(node) * slopes[j] * (p.to - p.from)
		}
		return p.rule.Sum(values), p.rule.Error(values)
	}
	fresh := newPanel(len(nodes[0].energies))
	p.values, p.errors, p.spaceErrors = fresh.values, fresh.errors, fresh.spaceErrors
	for k := range p.values {
		p.values[k], p.errors[k] = integrate(func(n *node) float64 { return n.energies[k] })
		p.spaceErrors[k], _ = integrate(func(n *node) float64 { return n.errors[k] })
	}
	first, last, span := nodes[0], nodes[n-1], max(times[n-1]-times[0], 1e-300)
	for k := range p.unseen {
		change, blur := integrate(func(n *node) float64 { return n.rates[k] })
		rateError, _ := integrate(func(n *node) float64 { return n.rateErrors[k] })
		p.unseen[k] = last.means[k] - first.means[k] - change
		p.blur[k] = 3 * (blur + rateError)
		if delta := math.Abs(p.unseen[k]) - p.blur[k] - 3*(first.meanErrors[k]+last.meanErrors[k]); delta > 0 {
			p.errors[0] += delta * (delta + 2*math.Sqrt(p.values[0]*span)) / span
		}
	}
}

// checkMotion refuses a path that moves in a way its rate does not show.
func (q *timeQuadrature) checkMotion(total *panel) error {
	first, last := q.nodes[q.Time.Start], q.nodes[q.Time.End]
	for k, unseen := range total.unseen {
		if math.Abs(unseen) > total.blur[k]+3*(first.meanErrors[k]+last.meanErrors[k])+0.01*math.Sqrt(total.values[0]*(q.Time.End-q.Time.Start)) {
			return pde.Refuse(key, "the density has a jump that moves, and there its rate of change is not a function: smooth the jump, as with tanh")
		}
	}
	return nil
}

func (q *timeQuadrature) jump(p *panel) error {
	t, _ := q.stretch.at(p.from)
	return pde.Refuse(key, "near t = %.6g the density jumps in time, or changes so fast that the action is infinite: smooth the path there", t)
}
