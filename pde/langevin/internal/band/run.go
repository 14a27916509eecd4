package band

import (
	"cmp"
	"context"
	"errors"
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"

	"github.com/fempde/fempde/internal/quad"
	"github.com/fempde/fempde/internal/simd"
	"github.com/fempde/fempde/pde"
	"github.com/fempde/fempde/pde/evolve"
	"github.com/fempde/fempde/pde/internal/grading"
)

// Equation is a projected Langevin dynamics of two marginals on the line, and what is known of its region.
type Equation struct {
	Time    pde.Time
	Epsilon float64
	// LogMarginals holds −U and −V, and Gradients the slopes of U and V.
	LogMarginals [2]pde.Func
	Gradients    [2]pde.VectorFunc
	CostGradient pde.VectorFunc
	// LogStart is nil for the product of the marginals.
	LogStart pde.Func
	// Ends are those of each axis, and Walls tells which are no cut tails.
	Ends  [2][2]float64
	Walls [2][2]bool
	// Widest gives the widest cell that shows the coefficients about a place on each axis.
	Widest [2]func(x float64) float64
	// Rarity is the least share of a marginal's peak at which the density must be right beside itself.
	Rarity float64
	// Budget bounds a run's work, in unknowns times evaluations of the rate.
	Budget float64
}

// Run is one passage of an equation through time.
type Run struct {
	*Equation
	// Density is the coupling now. Its masses change with the next step.
	Density
	// Largest is the most unknowns so far.
	Largest int
	// accuracy is the roughness that is allowed, and the error of a step.
	accuracy float64
	// fixed is whether the axes stay as they are.
	fixed bool
	// held tells which marginals start at their targets, and marginals holds the targets' masses.
	held      [2]bool
	marginals [2][]float64
	flow      *flow
	stepper   *evolve.Stepper
	// strayed is how far the marginals came from their own evolution on earlier grids.
	strayed float64
	work    float64
	// last is the density before the last step.
	last     Density
	lastTime float64
	pacer
}

const (
	// mostUnknowns bounds the grid of a run that chooses its own, and mostNodes each of its axes.
	mostUnknowns, mostNodes = 1 << 20, 6000
)

var (
	// ErrThin is the error of a run whose coupling no grid within the limits resolves.
	ErrThin = errors.New("the coupling is too thin or too rough for any mesh within the limit")
)

// Start returns a run of a degree that keeps its density's roughness below accuracy.
func (e *Equation) Start(ctx context.Context, degree int, accuracy float64) (*Run, error) {
	// In each round a cell may halve, and a kink needs them about as narrow as the accuracy.
	const rounds = 30
	r := &Run{Equation: e, accuracy: accuracy}
	var axes [2]*Axis
	for a, ends := range e.Ends {
		places, sizes := []float64{ends[0]}, []float64{e.Widest[a](ends[0])}
		for x := ends[0]; x < ends[1]; {
			x += sizes[len(sizes)-1] / 2
			places, sizes = append(places, x), append(sizes, e.Widest[a](min(x, ends[1])))
		}
		axes[a] = NewAxis(grading.Fit(ends[0], ends[1], places, sizes, accuracy), degree)
	}
	for range rounds {
		if axes[0].size()*axes[1].size() > 4*mostUnknowns || ctx.Err() != nil {
			break
		}
		d, changed := r.begin(axes), false
		peak := d.Peak()
		for a := range axes {
			if excess := r.excess(d, a, peak); floats.Max(excess) > 3./headroom {
				axes[a], changed = NewAxis(r.regrade(axes[a], a, excess), degree), true
			}
		}
		if !changed {
			r.settle(d)
			return r, nil
		}
	}
	return nil, cmp.Or(ctx.Err(), ErrThin)
}

// StartOn returns a run on fixed axes, whose steps have the given accuracy.
func (e *Equation) StartOn(axes [2]*Axis, accuracy float64) *Run {
	r := &Run{Equation: e, accuracy: accuracy, fixed: true}
	r.settle(r.begin(axes))
	return r
}

// begin returns the start on all tiles of some axes, and finds which marginals are held.
func (r *Run) begin(axes [2]*Axis) Density {
	g := fullGrid(axes)
	d := Density{g, make([]float64, g.Size())}
	r.aim(axes)
	if r.held = [2]bool{true, true}; r.LogStart == nil {
		g.Each(func(at, i, j int) { d.Masses[at] = r.marginals[0][i] * r.marginals[1][j] })
		return d
	}
	densities := g.Tabulate(r.LogStart, r.Time.Start)
	exponentiate(densities)
	g.Each(func(at, i, j int) { d.Masses[at] = densities[at] * axes[0].Widths[i] * axes[1].Widths[j] })
	floats.Scale(1/simd.Sum(d.Masses), d.Masses)
	for a := range axes {
		r.held[a] = floats.Distance(d.Marginal(a), r.marginals[a], 1) < r.accuracy/headroom
	}
	return d
}

// exponentiate turns logarithms into values whose largest is one. One that is not finite is none.
func exponentiate(logs []float64) {
	for i, log := range logs {
		if !(log < math.Inf(1)) {
			logs[i] = math.Inf(-1)
		}
	}
	floats.AddConst(-floats.Max(logs), logs)
	simd.Exp(logs, logs)
}

// aim sets the targets' masses on some axes.
func (r *Run) aim(axes [2]*Axis) {
	for a, axis := range axes {
		masses := make([]float64, axis.size())
		r.LogMarginals[a](masses, pde.Points{axis.Nodes}, r.Time.Start)
		exponentiate(masses)
		floats.Mul(masses, axis.Widths)
		floats.Scale(1/simd.Sum(masses), masses)
		r.marginals[a] = masses
	}
}

// settle goes on from a density, on the tiles that it needs.
func (r *Run) settle(d Density) {
	tiles, _ := r.cover(d, d.Peak())
	d = d.onTiles(tiles)
	for a, held := range r.held {
		if held {
			d.restore(a, r.marginals[a])
		}
	}
	step := 0.0
	if r.stepper != nil {
		r.strayed, step = r.MarginalError(), r.stepper.Next
	}
	r.flow, r.Largest = r.newFlow(d.Grid, r.held), max(r.Largest, d.Size())
	r.restart(r.flow.state(d.Masses), step)
}

// Holds reports whether marginal a started at its target, and so stays there.
func (r *Run) Holds(a int) bool { return r.held[a] }

// Mean returns the mean, under marginal a, of a function that changes no faster than its values at some
// ascending places. It is the sum over the nodes, whose error cancels that of other such sums, unless
// the nodes are too few for the function.
func (r *Run) Mean(a int, f func(x float64) float64, places []float64) float64 {
	axis, masses := r.Axes[a], r.Marginal(a)
	var sum, size, integral, mass float64
	for i, x := range axis.Nodes {
		term := masses[i] * f(x)
		sum, size = sum+term, size+math.Abs(term)
	}
	cuts := slices.Concat(axis.Nodes, places, r.Ends[a][:])
	slices.Sort(cuts)
	nodes, weights := quad.Gauss(4)
	for i, to := range cuts[1:] {
		for q, node := range nodes {
			x := cuts[i] + node*(to-cuts[i])
			s, _ := axis.stencil(x)
			own := 0.0
			for k, j := range s.nodes {
				own += s.weights[k] * masses[j] * weights[q] * (to - cuts[i])
			}
			integral, mass = integral+own*f(x), mass+own
		}
	}
	if !r.fixed && math.Abs(integral/mass-sum) > r.accuracy*size {
		return integral / mass
	}
	return sum
}

// Now returns the time that the run has reached.
func (r *Run) Now() float64 { return r.stepper.Origin + r.stepper.T }

// MarginalError returns the largest L¹ distance between a marginal and that marginal evolved alone.
func (r *Run) MarginalError() (distance float64) {
	for a, axis := range r.Axes {
		distance = max(distance, floats.Distance(r.Marginal(a), r.flow.alone(r.stepper.Y, a)[:axis.size()], 1))
	}
	return max(r.strayed, distance)
}

// Advance takes the run to time t.
func (r *Run) Advance(ctx context.Context, t float64) error {
	for to := t - r.stepper.Origin; r.stepper.T < to; {
		s, before := r.stepper, r.flow.work
		longest := min(s.Next, eulerSteps*r.flow.eulerStep(nil, 0))
		if r.implicit {
			longest = s.Next
			r.flow.drop(s.Y, r.accuracy*r.Rarity)
		}
		steps := max(1, math.Ceil((to-s.T)/longest))
		end := to - (to-s.T)*(steps-1)/steps
		if r.work > r.Budget || !(end > s.T) {
			return evolve.ErrBudget
		}
		r.last.Grid, r.last.Masses, r.lastTime = r.Grid, append(r.last.Masses[:0], r.Masses...), s.T
		if err := s.Advance(ctx, end); err != nil {
			return err
		}
		r.flow.sides[0].light, r.flow.sides[1].light = nil, nil
		r.Masses, r.work = s.Y[:r.Size()], r.work+(r.flow.work-before)*float64(r.Size())
		if was := r.implicit; r.Epsilon > 0 && s.T < to {
			if r.choose(r.flow.work-before, min(s.Accurate, to-s.T), eulerSteps*r.flow.eulerStep(nil, 0)); r.implicit != was {
				r.restart(s.Y, min(s.Accurate, to-s.T))
			}
		}
		if err := r.adapt(); err != nil {
			return err
		}
	}
	return nil
}

// restart goes on from a state with a new stepper, which first tries the given step.
func (r *Run) restart(y []float64, step float64) {
	// residualShare is the accuracy of an implicit stage, over that of the step.
	const residualShare = 0.1
	s := evolve.StepperFor(r.flow, y, r.Time)
	s.Tolerance, s.Residual, s.MaxStep, s.Next = r.accuracy, residualShare*r.accuracy, r.Time.Step, cmp.Or(step, r.flow.eulerStep(nil, 0))
	if !r.implicit {
		s.EulerStep = r.flow.eulerStep
	}
	if r.stepper != nil {
		s.T = r.stepper.T
	}
	r.stepper, r.Density = s, Density{r.flow.Grid, s.Y[:r.flow.Size()]}
}

// adapt changes the axes or the tiles, if the density has outgrown them or left them.
func (r *Run) adapt() error {
	// A grid is replaced by one that is this much smaller. A step is taken again if it left an excess above overshot.
	const smaller, overshot = 0.8, 4
	peak, axes := r.Peak(), r.Axes
	if !r.fixed {
		excess := [2][]float64{r.excess(r.Density, 0, peak), r.excess(r.Density, 1, peak)}
		worst := max(floats.Max(excess[0]), floats.Max(excess[1]))
		if worst > 1 || worst < 1./(headroom*headroom) && !r.coarsest() {
			for a, old := range axes {
				if axes[a] = NewAxis(r.regrade(old, a, excess[a]), old.degree); axes[a].size() > mostNodes || r.Size() > mostUnknowns {
					return ErrThin
				}
			}
			from := r.Density
			if r.aim(axes); worst > overshot {
				from, r.stepper.T = r.last, r.lastTime
			}
			r.settle(from.carried(axes))
			return nil
		}
	}
	if tiles, spills := r.cover(r.Density, peak); spills || float64(tile*tile*len(tiles)) < smaller*float64(r.Size()) {
		r.settle(r.Density)
	}
	return nil
}

// coarsest reports whether no axis can lose many nodes.
func (r *Run) coarsest() bool {
	for a, axis := range r.Axes {
		needed := 0.0
		for f, gap := range axis.gaps {
			needed += gap / r.Widest[a](axis.faces[f])
		}
		if needed < 0.7*float64(axis.size()) {
			return false
		}
	}
	return true
}
