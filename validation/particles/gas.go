package particles

import (
	"cmp"
	"context"
	"math"
	"math/rand/v2"

	"gonum.org/v1/gonum/stat"

	"github.com/fempde/fempde/internal/par"
	"github.com/fempde/fempde/pde"
	"github.com/fempde/fempde/pde/coulomb"
	"github.com/fempde/fempde/validation/internal/law"
	"github.com/fempde/fempde/validation/internal/limit"
	"github.com/fempde/fempde/validation/internal/pairs"
	"github.com/fempde/fempde/validation/internal/random"
)

// Chain holds the settings of the Markov chain of [Gas]. A zero field is left to the method.
type Chain struct {
	// Beta is the Dyson index, by default 2. A warm gas has none.
	Beta float64
	// Friction is the rate at which the momentum is refreshed, by default the frequency of
	// the slowest motion.
	Friction float64
	// Warmup is the number of steps in which the step is tuned and nothing is kept.
	Warmup *int
	// Thin is the number of steps from one snapshot to the next. By default the slowest
	// motion of the gas forgets its past in that time.
	Thin int
	// Snapshots is the number that each replica gives, unless [Options.Steps] is set.
	Snapshots int
	// Equilibrium, if set, returns the problem's mesh solution, in place of solving.
	Equilibrium func(context.Context) (pde.Solution, error)
}

// Gas samples n particles from the density exp(−βH), β = n²·Beta/2, where
//
//	H = (1/n) Σ V(xᵢ) − (1/n²) Σ_{i≠j} ln|xᵢ − xⱼ|,
//
// conditioned on the constraints. In three dimensions 1/|xᵢ − xⱼ| stands for −ln|xᵢ − xⱼ|, and the points have three
// coordinates. At a temperature T, β = n/T. A potential that only just confines is weighted so that the
// particles have a law: in the plane by (n + 1)/n, if Beta is 2.
//
// It uses generalised Hamiltonian Monte Carlo on the
// manifold where they hold: RATTLE steps, each checked by its reverse and then by a
// Metropolis test. The result has one frame, with each replica's snapshots in turn.
//
// No chain moves mass between wells, so the particles start spread over the mesh
// solution. A convex potential in the plane, with linear equalities, needs none.
func Gas(ctx context.Context, problem coulomb.Problem, o Options, c Chain) (*Result, error) {
	if err := problem.Validate(); err != nil {
		return nil, err
	}
	problem = problem.Differentiated()
	dim := problem.Domain.Dim
	if problem.Solid() {
		dim = 3
	}
	o.Times = []float64{problem.Time.Start} // a gas has one frame
	p, err := newPlan(&problem.Settings, dim, o)
	if err != nil {
		return nil, err
	}
	g, err := newGas(p, &problem, c)
	if err != nil {
		return nil, err
	}
	starts, settled, err := g.starts(ctx)
	if err != nil {
		return nil, err
	}
	streams := random.Forks(p.rng, p.Replicas)
	snapshots, works := make([]pde.Points, p.Replicas), make([]Work, p.Replicas)
	err = par.Each(p.Replicas, func(j int) error {
		walker, err := g.newWalker(starts(j), streams[j])
		if err == nil {
			snapshots[j], err = walker.run(ctx, settled, func(done float64) { p.tell((float64(j) + done) / float64(p.Replicas)) })
			works[j] = walker.done
		}
		return err
	})
	if err != nil {
		return nil, err
	}
	x := law.Join(snapshots...)
	return &Result{Frames: []pde.Points{x}, Systems: x.Len() / p.Particles, Work: pool(works)}, nil
}

// pool returns the first replica's work, with the rejections and errors of all.
func pool(works []Work) Work {
	all, share := *works[0].ChainWork, 1/float64(len(works))
	all.Rejection = Rejection{}
	for _, w := range works {
		all.ConstraintError = max(all.ConstraintError, w.ConstraintError)
		all.Rejection.add(share, w.Rejection)
		all.ByReplica = append(all.ByReplica, w.Rejection)
	}
	works[0].ChainWork = &all
	return works[0]
}

func (r *Rejection) add(share float64, other Rejection) {
	r.Forward += share * other.Forward
	r.Backward += share * other.Backward
	r.Reversibility += share * other.Reversibility
	r.Region += share * other.Region
	r.Metropolis += share * other.Metropolis
	r.Total = r.Forward + r.Backward + r.Reversibility + r.Region + r.Metropolis
}

// gas is what the chains of a run share.
type gas struct {
	*plan
	Chain
	// problem takes the particles' coordinates, and posed is the one that is solved on a mesh.
	problem, posed *coulomb.Problem
	// weight is that of the potential.
	beta, weight float64
	// heavy says that the tails reach to infinity.
	heavy      bool
	statistics []statistic
	quotas     []quota
}

func newGas(p *plan, problem *coulomb.Problem, c Chain) (*gas, error) {
	n := float64(p.Particles)
	g := &gas{plan: p, Chain: c, problem: problem, posed: problem, beta: n * n * cmp.Or(c.Beta, 2) / 2, weight: 1}
	switch {
	case problem.Temperature > 0 && c.Beta != 0:
		return nil, pde.Refuse("sampler.beta", "the temperature fixes β = n/T: remove one of the two")
	case problem.Temperature > 0:
		g.beta = n / problem.Temperature
	case problem.Marginal():
		g.weight = marginalWeight(p.Particles, p.dim, cmp.Or(c.Beta, 2))
		g.heavy = true
	}
	if problem.Solid() {
		g.problem = new(revolved(*problem))
	}
	if g.Snapshots = cmp.Or(c.Snapshots, 20); p.Steps > 0 {
		g.Warmup = cmp.Or(c.Warmup, new(p.Steps/4))
		if *g.Warmup > p.Steps {
			return nil, pde.Refuse("sampler.warmup", "it is %d, but the %d steps count the warm-up too", *g.Warmup, p.Steps)
		}
		kept := p.Steps - *g.Warmup
		g.Thin = min(cmp.Or(c.Thin, max(1, kept/100)), kept)
		g.Snapshots = max(1, kept/max(1, g.Thin))
	}
	switch {
	case p.Particles < 2+len(problem.Constraints):
		return nil, pde.Refuse("particles", "this gas needs at least %d", 2+len(problem.Constraints))
	case problem.Potential.Gradient == nil:
		return nil, pde.Refuse("coulomb.potential", "particles need its gradient")
	}
	return g, cmp.Or(limit.Gas(p.Particles, p.dim, g.Warmup, g.Thin, g.Snapshots),
		limit.Values(float64(g.Snapshots)*float64(p.total()*p.dim)), g.readConstraints())
}

// run warms the chain up, and returns its snapshots. Unless the start is settled, it is
// first let sink toward equilibrium.
func (w *walker) run(ctx context.Context, settled bool, tell func(done float64)) (pde.Points, error) {
	if err := w.warmUp(ctx, settled); err != nil {
		return nil, err
	}
	const mostThin = 4000
	w.done.Warmup, w.done.Thin = w.done.Steps, w.Thin
	if w.Steps == 0 && w.Thin == 0 {
		w.done.Thin = int(min(math.Ceil(w.memory()/w.dt), mostThin))
	}
	steps, kept := w.Snapshots*w.done.Thin, make(pde.Points, w.dim)
	if w.Steps > 0 {
		steps = w.Steps - w.done.Steps
	}
	for left := steps; ; left-- {
		if left < w.Snapshots*max(1, w.done.Thin) && left%max(1, w.done.Thin) == 0 {
			tell(1 - float64(left)/float64(max(1, steps)))
			for k := range kept {
				kept[k] = append(kept[k], w.now.x[k]...)
			}
		}
		w.done.ConstraintError = max(w.done.ConstraintError, w.constraintError())
		if err := ctx.Err(); err != nil || left == 0 {
			w.done.Step, w.done.Friction = w.dt, w.friction()
			return kept, err
		}
		w.done.Rejection.add(1/float64(steps), w.step())
	}
}

// measure finds the frequency of the slowest motion, a sloshing of the whole gas. By the
// virial theorem, it follows from the spread.
func (w *walker) measure() (spread float64) {
	for _, coordinate := range w.now.x {
		spread = max(spread, stat.StdDev(coordinate, nil))
	}
	if w.heavy {
		spread = bulkSpread(w.now.x)
	}
	w.centre, w.core = medians(w.now.x), spread
	if w.spacing != nil {
		spread = w.spacing.spread()
	}
	virial := 1.0
	if w.dim == 3 {
		virial = 1.2 / (math.Sqrt(5) * spread) // the Coulomb energy of a ball
	}
	w.frequency = math.Sqrt((virial/float64(w.dim)+w.problem.Temperature)/float64(w.Particles)) / spread
	return spread
}

func (w *walker) friction() float64 { return cmp.Or(w.Friction, w.frequency) }

// memory returns the time in which the slowest motion forgets its past. Rejections
// turn the momentum round, and so act as more friction.
func (w *walker) memory() float64 {
	drag := w.friction() + reversalDrag*w.rejecting/w.dt
	memory := max(3/w.frequency, 2/w.friction(), 2*drag/(w.frequency*w.frequency))
	if w.loose() && w.leaps() {
		const rounds = 8 // of leaps for each particle
		return min(memory, rounds*leapEvery*w.dt/w.leapt)
	}
	return memory
}

const reversalDrag = 0.65

// bestRejection returns the rate of rejection at which the memory is fewest steps long.
// If that rate goes as dt³, rejections then drag as much as friction does. A bounce has an
// error of first order, so with walls in the plane a shorter step gains much less. So it is with a near miss.
func (w *walker) bestRejection() float64 {
	if len(w.mirrors) > 0 && w.dim > 1 || w.loose() && w.dim == 1 {
		return 0.2
	}
	return min(max(w.friction()*w.dt/reversalDrag, 0.01), 0.1)
}

// warmUp runs until the gas has forgotten its start. Meanwhile it tunes the step.
func (w *walker) warmUp(ctx context.Context, settled bool) error {
	const leastSteps, mostSteps, memories = 600, 12_000, 3
	steps := mostSteps
	if w.Warmup != nil {
		steps = *w.Warmup
	}
	w.dt = w.measure() * []float64{0.05, 0.5, 0.5}[w.dim-1]
	if !settled {
		w.sink(ctx, min(steps/3, 300))
	}
	w.dt = cmp.Or(w.Step, w.dt)
	w.refresh(0)
	for k, elapsed := 0, 0.0; w.done.Steps < steps && (w.Warmup != nil || k < leastSteps || elapsed < memories*w.memory()); k++ {
		if err := ctx.Err(); err != nil {
			return err
		}
		if k%32 == 0 {
			w.respace()
			w.measure()
		}
		if w.spacing != nil {
			w.spacing.follow(w.now.x[0], 1/(4+float64(k)/4))
		}
		rejected := w.step().Total
		if w.rejecting += (rejected - w.rejecting) / (1 + float64(k)/2); w.Step == 0 {
			w.dt *= math.Exp(max(1-rejected/w.bestRejection(), -10) * 0.03 / math.Sqrt(1+float64(k)/4))
		}
		w.scaleSlacks(k)
		elapsed += w.dt
	}
	return nil
}

// sink lowers the energy by steps without noise, whose momentum is dropped whenever it
// leads uphill.
func (w *walker) sink(ctx context.Context, steps int) {
	dt := w.dt
	for ; steps > 0 && ctx.Err() == nil && w.dt > 1e-4*dt; steps-- {
		w.done.Steps++
		if w.propose() != (Rejection{}) || !(w.next.energy < w.now.energy) {
			clear(w.momentum)
			w.dt /= 2
			continue
		}
		w.accept()
		w.dt *= 1.1
	}
	w.dt = dt
}

// newWalker returns a chain that starts at the point nearest x where the constraints hold.
func (g *gas) newWalker(x pde.Points, rng *rand.Rand) (*walker, error) {
	size := g.dim*g.Particles + len(g.statistics)
	w := &walker{gas: g, rng: rng, now: g.newState(), next: g.newState(), back: g.newState(), dt: 1,
		momentum: make([]float64, size), proposed: make([]float64, size), reversed: make([]float64, size),
		scratch: pde.NewPoints(g.dim+1, g.Particles), squares: pde.NewPoints(2, g.Particles), slacks: make([]slack, len(g.statistics)),
		matrix: make([]float64, len(g.statistics)*len(g.statistics)), multipliers: make([]float64, len(g.statistics)),
		uniform: 2*rng.Float64() - 1, done: Work{ChainWork: &ChainWork{}}}
	if w.sums = new(pairs.Coulomb); g.dim == 3 {
		w.sums = new(pairs.Newton)
	}
	assign(w.now.x, x)
	return w, w.settle()
}
