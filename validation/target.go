package validation

import (
	"context"
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"

	"github.com/fempde/fempde/pde"
	"github.com/fempde/fempde/pde/svgd"
	"github.com/fempde/fempde/problems"
	"github.com/fempde/fempde/validation/internal/battery"
	"github.com/fempde/fempde/validation/internal/law"
	"github.com/fempde/fempde/validation/internal/random"
	"github.com/fempde/fempde/validation/internal/torus"
	"github.com/fempde/fempde/validation/internal/wall"
)

// target is one frame, made ready for samples of some size.
type target struct {
	*battery.Battery
	frame     int
	domain    pde.Domain
	chart     torus.Chart
	law       *law.Law
	wall      *wall.Wall
	outskirts *battery.Outskirts
	// spill is how far a finite gas reaches past its support, in units of its spread.
	spill float64
	// meshError is the distance within which the solution is known.
	meshError float64
	// rounding is the step of the samples' digits, if it is allowed for, and wallSlack
	// is how far it may carry a point.
	rounding, wallSlack float64
	observables         []observable
	views               []View
}

// request names a frame, and describes the samples to be compared with it.
type request struct {
	frame, particles, total int
	null                    Null
	rounding                rounding
}

func (r *Reference) target(ctx context.Context, q request) (*target, error) {
	return r.targets.get(q, func() (*target, error) { return r.newTarget(ctx, q) })
}

// ruleSize returns the number of points with which a law is integrated, for comparison
// with so many samples.
func ruleSize(dim, samples int) int {
	const most = 1 << 19
	least := 1 << 15
	if dim > 2 {
		least *= 4
	}
	return min(max(2*samples, least), most)
}

func (r *Reference) newTarget(ctx context.Context, q request) (t *target, err error) {
	t = &target{frame: q.frame, domain: r.problem.Settings().Domain}
	if t.law, err = r.law(ctx, q.frame); err != nil {
		return nil, err
	}
	if t.wall, err = wall.Of(r.problem.Domain()); err != nil {
		return nil, err
	}
	var rules [2]*law.Rule
	size, rng := ruleSize(t.law.Dim, q.total), random.New(uint64(q.frame), random.Quadrature)
	for k := range rules {
		if rules[k], err = t.law.Rule(ctx, size, rng); err != nil {
			return nil, err
		}
	}
	// The density of a gas is flat or jumps, so its levels say nothing of a finite one.
	gas := r.problem.Equation == "coulomb"
	t.chart = torus.New(t.domain, rules[0].X, rules[0].Weights)
	t.Battery = battery.New(rules, battery.Options{Names: r.problem.Coordinates, Draws: q.total, Levels: !gas, Chart: t.chart}, rng)
	t.outskirts = t.Outskirts(rules, rng)
	t.observables = r.observables(q.frame, rules, q.null)
	t.views = t.newViews(rules, q.total)
	if err := r.allowForMesh(ctx, t, rules, size); err != nil {
		return nil, err
	}
	if t.meshError = t.Error(); gas {
		t.spill = 6 / math.Sqrt(float64(q.particles))
	}
	if gas && q.null == Independent {
		t.allowForEdges(rules[0], q.particles, isSolid(r.problem))
	}
	// No particles resolve a front of the local equation more finely than their bandwidth.
	if p, ok := problems.As[svgd.Problem](r.problem); ok && p.Kernel == svgd.Local {
		t.allowForFronts(rules[0], 0.8/math.Sqrt(float64(q.particles)))
	}
	return t, t.allowForRounding(ctx, rules[0], q.rounding)
}

// allowForEdges widens the errors by what a small shift would change. A finite gas
// has a layer where the limit has an edge or a charged line, and an observable may
// single out the particles that spill past it. In three dimensions the outermost shell keeps
// about n^(−1/3) inside the edge, and holds as large a share of the charges.
func (t *target) allowForEdges(rule *law.Rule, n int, solid bool) {
	shifted := func(distance float64) (rules []*law.Rule) {
		for k, spread := range t.Spread() {
			for _, sign := range []float64{-1, 1} {
				x := slices.Clone(rule.X)
				x[k] = slices.Clone(x[k])
				floats.AddConst(sign*spread*distance, x[k])
				rules = append(rules, &law.Rule{X: x, Weights: rule.Weights})
			}
		}
		return rules
	}
	layer := min(10/float64(n), 0.3/math.Sqrt(float64(n)))
	if solid {
		layer = 0.4 / math.Cbrt(float64(n))
	}
	var histograms []battery.Histogram
	for _, other := range shifted(layer) {
		histograms = append(histograms, t.Sort(other.X, nil).Histogram(other.Weights))
	}
	t.AllowFor(histograms...)
	t.allowForOthers(shifted(t.spill / 4)...) // that moves as much past the edge as Ginibre's gas has there
}

// allowForFronts widens the errors by the loss of so much mass where the density is lowest.
func (t *target) allowForFronts(rule *law.Rule, mass float64) {
	t.Fray(mass)
	order, weights := make([]int, len(rule.Density)), slices.Clone(rule.Weights)
	floats.Argsort(slices.Clone(rule.Density), order)
	for k := 0; mass > 0 && k < len(order)-1; k++ {
		mass, weights[order[k]] = mass-weights[order[k]], 0
	}
	floats.Scale(1/floats.Sum(weights), weights)
	t.allowForOthers(&law.Rule{X: rule.X, Weights: weights})
}

// misplace widens the errors by the effect of putting so much mass in the wrong place.
func (t *target) misplace(mass float64) {
	t.Misplace(mass)
	for k := range t.observables {
		t.observables[k].allowance += 2 * mass * math.Sqrt(t.observables[k].variance)
	}
}

// allowForMesh widens the errors by those of the mesh solution. A solve with a fixed
// mesh or step estimates none, so it is compared with one that does.
func (r *Reference) allowForMesh(ctx context.Context, t *target, rules [2]*law.Rule, size int) error {
	t.misplace(math.Abs((rules[0].Mass+rules[1].Mass)/2 - 1))
	if r.problem.Equation == "transport" {
		return nil // the density is the formula
	}
	finer, err := r.estimating(ctx, t.frame)
	if err != nil {
		return err
	}
	// The tolerance is a share of all the mass, and so more of the survivors'.
	if t.misplace(min(1, finer.accuracy()/r.survival(t.frame))); finer == r {
		return nil
	}
	other, err := finer.law(ctx, t.frame)
	if err != nil {
		return err
	}
	rule, err := other.Rule(ctx, size, random.New(0, random.Quadrature))
	if err != nil {
		return err
	}
	density, err := t.law.Density(ctx, rule.X)
	if err != nil {
		return err
	}
	t.AllowFor(t.Sort(rule.X, density).Histogram(rule.Weights))
	t.allowForOthers(rule)
	return nil
}
