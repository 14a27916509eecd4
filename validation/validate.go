package validation

import (
	"cmp"
	"context"
	"errors"
	"math/rand/v2"
	"slices"

	"gonum.org/v1/gonum/floats"

	"github.com/fempde/fempde/internal/output"
	"github.com/fempde/fempde/internal/par"
	"github.com/fempde/fempde/internal/table"
	"github.com/fempde/fempde/pde"
	"github.com/fempde/fempde/pde/coulomb"
	"github.com/fempde/fempde/pde/svgd"
	"github.com/fempde/fempde/problems"
	"github.com/fempde/fempde/validation/internal/limit"
	"github.com/fempde/fempde/validation/internal/random"
)

// Null says what a right sampler is.
type Null string

const (
	// Independent is as many independent draws as the samples are worth.
	Independent Null = "independent"
	// Particles is the problem's built-in method, with as many particles and systems.
	Particles Null = "particles"
)

// Check refuses a null that is neither of those, nor empty for the default.
func (n Null) Check() error {
	if n != "" && n != Independent && n != Particles {
		return pde.Refuse("null", "it is %q or %q, not %q", Independent, Particles, n)
	}
	return nil
}

// MinSamples is the least effective number of samples that gets a verdict.
const MinSamples = table.Enough

// Options says how samples are compared.
type Options struct {
	// Null is by default Particles for a nonlocal SVGD or a Coulomb gas, and otherwise
	// Independent, as it is for weighted samples and for those that [Sample] has made.
	// In a mean field it is Particles for those too, unless they are exact draws.
	// Projected Langevin particles pass by default if they pass under either.
	Null Null
	// Chain says that the rows are successive states of a Markov chain.
	Chain bool
	// Seed starts the simulation of the null.
	Seed uint64

	// beta, unless zero, is the Dyson index of the null in place of the problem's.
	beta float64
}

// Result is the content of validation.json.
type Result struct {
	// Format is the version of the document.
	Format   int    `json:"format"`
	Equation string `json:"equation"`
	// Consistent says that the samples are no farther from the solution than a right
	// sampler's would be, at the 1% level over all frames together.
	Consistent bool `json:"consistent"`
	// PValue is the least of the frames'. It allows for their number, so compare it with 0.01.
	PValue float64 `json:"p_value"`
	// Converged is false if the solution's density missed its tolerance. The error that it
	// reached is allowed for.
	Converged bool `json:"converged"`
	Null      Null `json:"null"`
	// SlowChain says that the default null would have been Particles, but that the built-in
	// chain mixed too slowly to stand for a right sampler.
	SlowChain bool `json:"slow_chain,omitempty"`
	// Replicas is the number of systems that were simulated for the null Particles.
	Replicas int `json:"replicas,omitempty"`
	// DysonIndex, unless zero, is another sampler.beta under which the samples of a gas pass.
	DysonIndex float64 `json:"dyson_index,omitempty"`
	Chain      bool    `json:"chain"`
	// Particles is the number in each of the samples' Systems, or the mean of their Lengths.
	Particles int     `json:"particles"`
	Systems   int     `json:"systems"`
	Lengths   []int   `json:"lengths,omitempty"`
	Seed      uint64  `json:"seed"`
	Frames    []Frame `json:"frames"`
}

// Frame is the comparison at one time.
type Frame struct {
	Time       float64 `json:"time"`
	Consistent bool    `json:"consistent"`
	// Distance is that of [Reference.Distance]. NoiseFloor is a right sampler's, and
	// MeshError is the solution's own.
	Distance   float64 `json:"distance"`
	NoiseFloor float64 `json:"noise_floor"`
	MeshError  float64 `json:"mesh_error"`
	// DistanceThreshold is the largest distance that passes the check of that name, the
	// mesh's error included. Threshold is the same, but lies below the distance whenever
	// any check fails.
	DistanceThreshold float64 `json:"distance_threshold"`
	Threshold         float64 `json:"threshold"`
	// Rounding, unless zero, is the step to which the samples were rounded when they were
	// saved. It is allowed for.
	Rounding float64 `json:"rounding,omitempty"`
	// PValue is the least of the checks'.
	PValue float64 `json:"p_value"`
	Checks []Check `json:"checks"`
	// Effective is the number of independent draws, or of particles, that the samples are worth.
	Effective float64 `json:"effective_samples"`
	// Outside counts the points where the solution has no density, and Far those that
	// the check of that name objects to. All of them take part in every statistic.
	Outside int `json:"outside"`
	Far     int `json:"far"`
	// Explanation is nil unless the frame fails, and a shift or a scale accounts for that.
	Explanation *Explanation `json:"explanation,omitempty"`
	// Observables holds the problem's own by name or, if it has none, the first two moments.
	// With exits they are means over the survivors.
	Observables map[string]Observable `json:"observables"`
	// Survival is nil without exits. Exited holds each exit's share, if the samples name their exits.
	// If too few survive to compare, nothing else is: the distances are zero, and there are no Views.
	Survival *Observable           `json:"survival,omitempty"`
	Exited   map[string]Observable `json:"exited,omitempty"`
	// Index is the number of the solution's frame.
	Index int `json:"-"`
	// Views hold what a picture of the comparison needs.
	Views []View `json:"-"`
}

// interacts reports whether the particles of p's method depend on each other.
func interacts(p *problems.Problem) bool {
	return slices.Contains([]string{"svgd", "projected-langevin", "coulomb"}, p.Equation) || meanFieldOf(p) != nil
}

// made reports whether [Sample] has made s, for this very problem or as exact draws.
func (r *Reference) made(s *Samples) bool {
	return s.maker == exactDraws || s.maker == makerOf(r.problem)
}

// likeBuiltin reports whether the built-in method can give samples of the same kind as s:
// it has no weights, its systems are of one size, and its rows are no chain.
func likeBuiltin(s *Samples, chain bool) bool {
	weighted := slices.ContainsFunc(s.Weights, func(w []float64) bool { return floats.Min(w) < floats.Max(w) })
	return !weighted && s.Lengths == nil && (!chain || s.systems() > 1)
}

func (r *Reference) chooseNull(s *Samples, o Options) (Null, error) {
	stein, isStein := problems.As[svgd.Problem](r.problem)
	rigid := r.problem.Equation == "coulomb" || isStein && stein.Kernel != svgd.Local
	switch {
	case s.Lengths != nil && interacts(r.problem) && !o.Chain:
		return "", pde.Refuse("samples", "these particles interact, so systems of %d and of %d are no replicas: validate each alone or, if their rows are chains, pass --chain",
			slices.Min(s.Lengths), slices.Max(s.Lengths))
	case o.Null == Particles && !likeBuiltin(s, o.Chain):
		return "", pde.Refuse("null", "the built-in method has no weights, and its rows are no chain: use the null %q", Independent)
	case o.Null == Particles && exitsOf(r.problem) != nil && meanFieldOf(r.problem) == nil:
		return "", pde.Refuse("null", "absorbed particles are independent, and their replicas differ in size: use the null %q", Independent)
	case o.Null == Particles && onlyDraws(r.problem):
		return "", pde.Refuse("null", "no particles are run for this steady state: use the null %q, or give [time]", Independent)
	case o.Null != "" || onlyDraws(r.problem):
		return cmp.Or(o.Null, Independent), o.Null.Check()
	case (rigid && !r.made(s) || meanFieldOf(r.problem) != nil && s.maker != exactDraws) && likeBuiltin(s, o.Chain):
		return Particles, nil
	}
	return Independent, nil
}

// Validate tells whether the samples agree with the solution. Samples without times
// belong to the last frame. Too few of them are refused with a [*pde.InputError].
func (r *Reference) Validate(ctx context.Context, s *Samples, o Options) (*Result, error) {
	frames, err := r.framesOf(s)
	if err != nil {
		return nil, err
	}
	asked := o.Null
	if o.Null, err = r.chooseNull(s, o); err != nil {
		return nil, err
	}
	if total := s.Frames[0].Len(); total < MinSamples {
		return nil, tooFew(total, float64(total))
	}
	const bytesPerPoint = 40 // for its share, its density, its bins and a chance
	if err := limit.Memory(bytesPerPoint * float64(s.Frames[0].Len())); err != nil {
		return nil, err
	}
	result, err := r.compare(ctx, s, frames, o)
	gas, isGas := problems.As[coulomb.Problem](r.problem)
	switch {
	case err == nil && isGas && gas.Temperature == 0 && o.Null == Particles && !result.Consistent && !result.hopeless():
		result.DysonIndex = r.fitDysonIndex(ctx, s, frames, o)
		return result, ctx.Err()
	case asked != "" || onlyDraws(r.problem):
	case errors.Is(err, errSlowChain):
		o.Null = Independent
		if result, err = r.compare(ctx, s, frames, o); err == nil {
			result.SlowChain = true
		}
	case err == nil && r.mayBeNoisier(s, result):
		o.Null = Particles
		// The first verdict stands if the replicas cannot be made.
		if second, err := r.compare(ctx, s, frames, o); err == nil && second.Consistent {
			return second, nil
		}
		return result, ctx.Err()
	}
	return result, err
}

// mayBeNoisier reports whether samples that are no independent draws may yet be right
// particles of the projected Langevin dynamics. Each of their marginals fluctuates by
// itself, which across a sharp coupling is several times the noise of independent draws.
// A steep edge of nonlocal SVGD moves as a whole too, which the built-in particles are forgiven if their distance is right.
func (r *Reference) mayBeNoisier(s *Samples, result *Result) bool {
	if stein, ok := problems.As[svgd.Problem](r.problem); ok && stein.Kernel != svgd.Local && result.Null == Independent && r.made(s) {
		return !result.Consistent && !slices.ContainsFunc(result.Frames, func(f Frame) bool { return f.Distance > f.DistanceThreshold })
	}
	return r.problem.Equation == "projected-langevin" && !result.Consistent && !r.made(s) && likeBuiltin(s, result.Chain) && !result.hopeless()
}

// hopeless reports whether the samples are too far off for any other null to forgive.
func (r *Result) hopeless() bool {
	const floors = 30
	return slices.ContainsFunc(r.Frames, func(f Frame) bool { return f.Distance > floors*f.NoiseFloor+f.MeshError })
}

// fitDysonIndex returns the classical index, other than the problem's, under which the
// samples of a gas pass best, or zero. The limit is the same for all, but not the noise.
func (r *Reference) fitDysonIndex(ctx context.Context, s *Samples, frames []int, o Options) (index float64) {
	best := 0.0
	for _, o.beta = range []float64{1, 2, 4} {
		if o.beta == cmp.Or(r.problem.Sampler.Beta, 2) {
			continue
		}
		if result, err := r.compare(ctx, s, frames, o); err == nil && result.Consistent && result.PValue > best {
			index, best = o.beta, result.PValue
		}
	}
	return index
}

var errSlowChain = errors.New("the built-in chain mixes too slowly here to stand for a right sampler: use the null \"independent\"")

func (r *Reference) compare(ctx context.Context, s *Samples, frames []int, o Options) (_ *Result, err error) {
	result := &Result{Format: output.Format, Equation: r.problem.Equation, Consistent: true, PValue: 1, Null: o.Null, Chain: o.Chain,
		Converged: r.densityConverged(), Particles: s.Particles(), Systems: s.systems(), Lengths: s.Lengths, Seed: o.Seed, Frames: make([]Frame, len(frames))}
	rng := random.New(o.Seed, random.Null)
	var simulated *Samples
	if o.Null == Particles {
		if simulated, err = simulate(ctx, r, s, frames, o.beta, rng); err != nil {
			return nil, err
		}
		result.Replicas, simulated = simulated.Systems, simulated.InCoordinatesOf(r.problem)
	}
	streams := random.Forks(rng, len(frames))
	err = par.Each(len(frames), func(k int) (err error) {
		r.problem.Settings().Tell("comparing", float64(k)/float64(len(frames)))
		result.Frames[k], err = r.compareFrame(ctx, s, simulated, k, frames[k], o, streams[k])
		return err
	})
	if err != nil {
		return nil, err
	}
	for _, frame := range result.Frames {
		result.Consistent, result.PValue = result.Consistent && frame.Consistent, min(result.PValue, frame.PValue)
	}
	return result, nil
}

func tooFew(points int, effective float64) error {
	if effective+0.5 < float64(points) {
		return pde.Refuse("samples", "too few to decide anything: the %d points are worth %.3g independent draws, and at least %d are needed", points, effective, MinSamples)
	}
	return pde.Refuse("samples", "too few to decide anything: there are %d, and at least %d are needed", points, MinSamples)
}

// compareFrame compares frame k of s with the given frame of the solution. simulated
// is nil under the null Independent.
func (r *Reference) compareFrame(ctx context.Context, s, simulated *Samples, k, frame int, o Options, rng *rand.Rand) (f Frame, err error) {
	if exitsOf(r.problem) != nil {
		f, err = r.compareAbsorbed(ctx, s, simulated, k, frame, o, rng)
	} else if f, err = r.compareCloud(ctx, s.InCoordinatesOf(r.problem), simulated, k, frame, float64(len(s.Frames)), o, rng); err == nil && !f.decided(o.Chain) {
		err = tooFew(s.Frames[k].Len(), f.Effective)
	} else if err == nil && isSolid(r.problem) {
		f.checkSymmetry(s.Frames[k], s.shares(k))
	}
	if f.Time, f.Index, f.Threshold = r.times()[frame], frame, f.DistanceThreshold; !f.Consistent && f.Distance <= f.Threshold {
		f.Threshold = cmp.Or(min(f.NoiseFloor, f.Distance/2), -1)
	}
	return f, err
}

// decided reports whether the points that were compared are worth enough for a verdict. A chain that is too
// short to pass can still fail by its faster statistics, once it has crossed its slowest direction often
// enough to show how they depend on that.
func (f *Frame) decided(chain bool) bool {
	const crossings = 8
	return !(f.Effective < MinSamples) || f.Far > 0 || chain && !f.Consistent && f.Effective >= crossings
}

// compareCloud is compareFrame for points that are all there, with the level divided into so many parts.
func (r *Reference) compareCloud(ctx context.Context, s, simulated *Samples, k, frame int, parts float64, o Options, rng *rand.Rand) (Frame, error) {
	t, err := r.target(ctx, request{frame, s.Particles(), s.Frames[k].Len(), o.Null, roundingOf(s.Frames[k])})
	if err != nil {
		return Frame{}, err
	}
	c, err := t.sortCloud(ctx, s.Frames[k], s.shares(k), s.spans())
	if err != nil {
		return Frame{}, err
	}
	c.rows = s.rows
	j := judge{target: t, parts: parts}
	if simulated == nil {
		j.noise = newIndependent(t, c, interacts(r.problem) && s.Lengths == nil, o.Chain, rng)
	} else {
		others, err := t.sortCloud(ctx, simulated.Frames[k], simulated.shares(k), simulated.spans())
		if err != nil {
			return Frame{}, err
		}
		const leastReplicas = 8
		replicas := newReplicas(t, c, others, meanFieldOf(r.problem) != nil)
		if j.noise = replicas; replicas.count < leastReplicas && r.problem.Equation == "coulomb" {
			return Frame{}, errSlowChain
		}
	}
	f := j.report(c)
	// A shift or a wrong scale shows in the distance, a mean or a variance. Any other
	// failure might vanish by chance if the points were moved.
	if !f.Consistent && f.decided(o.Chain) && (f.Distance > f.DistanceThreshold || j.displaced(c)) {
		f.Explanation, err = j.explain(ctx, c, f.Distance)
	}
	return f, err
}

func (j judge) report(c *cloud) Frame {
	f := j.compare(c)
	f.MeshError, f.Rounding, f.Views = j.meshError, j.rounding, slices.Clone(j.views)
	f.NoiseFloor, f.Effective = j.noise.distance().typical, j.noise.effective()
	f.DistanceThreshold = j.threshold()
	f.Outside = floats.Count(func(rho float64) bool { return rho == 0 }, c.density)
	for k := range f.Views {
		v := &f.Views[k]
		v.Found = v.count(c.x, c.shares)
		v.Excess = j.noise.excess(v)
	}
	return f
}
