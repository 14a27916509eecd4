package validation

import (
	"cmp"
	"context"
	"math"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/fempde/fempde/internal/output"
	"github.com/fempde/fempde/pde"
	"github.com/fempde/fempde/problems"
	"github.com/fempde/fempde/validation/internal/law"
	"github.com/fempde/fempde/validation/internal/limit"
	"github.com/fempde/fempde/validation/particles"
)

// Method is a way to make samples.
type Method string

const (
	// Builtin is the particle method of the problem's equation. For a steady state without a mean field it is Exact.
	Builtin Method = "builtin"
	// Exact draws independently from each frame of the mesh solution.
	Exact Method = "exact"
)

// MaxValues bounds the coordinates of all the points in all the frames of one call of [Sample].
const MaxValues = limit.MaxValues

// SampleOptions says what [Sample] makes. The rest is in the problem's [problems.Sampler].
type SampleOptions struct {
	// Particles is the number in each system. Read the problem with the same number, if
	// its formulas use it.
	Particles int
	Seed      uint64
	// Steps, if positive, fixes the number of steps, any warm-up included.
	Steps int
	// Method is Builtin by default.
	Method Method
	// From, if given, is one frame of points at which the particles start. Its weights are carried along.
	From *Samples
	// Reference, if given, is the problem's solution. Otherwise the problem is solved
	// if the method needs that.
	Reference *Reference
}

// Run is the content of sample.json.
type Run struct {
	Format   int    `json:"format"`
	Equation string `json:"equation"`
	Method   Method `json:"method"`
	Seed     uint64 `json:"seed"`
	// Converged is false if the samples rest on a mesh solution that missed its tolerance.
	Converged bool `json:"converged"`
	Particles int  `json:"particles"`
	Systems   int  `json:"systems"`
	particles.Work
	Seconds float64 `json:"seconds"`
}

// DefaultParticles returns a number of particles that suits p's method.
func DefaultParticles(p *problems.Problem) int {
	return cmp.Or(map[string]int{"coulomb": 300, "svgd": 1000}[p.Equation], 10_000)
}

// Check refuses, without solving or sampling, what [Sample] would refuse of these options,
// such as a run past its limits.
func (o SampleOptions) Check(p *problems.Problem) error {
	_, err := newJob(p, o)
	return err
}

// Sample runs the particle method of p, or draws from its mesh solution.
func Sample(ctx context.Context, p *problems.Problem, o SampleOptions) (*Samples, *Run, error) {
	began := time.Now()
	if onlyDraws(p) && cmp.Or(o.Method, Builtin) == Builtin {
		o.Method = Exact
	}
	j, err := newJob(p, o)
	if err != nil {
		return nil, nil, err
	}
	method, maker := j.builtin, makerOf(p)
	if o.Method == Exact {
		method, maker = j.exact, exactDraws
	}
	result, err := method(ctx)
	if err != nil {
		return nil, nil, p.Locate(err)
	}
	s := &Samples{Times: result.Times, Frames: result.Frames, Systems: result.Systems, LogJacobian: result.LogJacobian}
	s.Exits, s.ExitTimes = exitsIn(result, len(s.Frames)), result.ExitTime
	if o.From == nil {
		s.maker = maker
	} else if o.From.Weights != nil {
		weights := slices.Repeat(o.From.Weights[0], s.Frames[0].Len()/len(o.From.Weights[0]))
		s.Weights = slices.Repeat([][]float64{weights}, len(s.Frames))
	}
	converged := j.reference == nil || j.reference.solution.Report().Converged || o.Method == Exact && j.reference.densityConverged()
	return s, &Run{Format: output.Format, Equation: p.Equation, Method: cmp.Or(o.Method, Builtin), Seed: o.Seed,
		Converged: converged,
		Particles: j.Particles, Systems: s.systems(), Work: result.Work, Seconds: time.Since(began).Seconds()}, nil
}

// exitsIn returns the [Samples.Exits] of a result, for so many frames.
func exitsIn(result *particles.Result, frames int) [][]float64 {
	if result.Exit == nil {
		return nil
	}
	exits := make([]float64, len(result.Exit))
	for i, exit := range result.Exit {
		exits[i] = float64(exit)
	}
	return slices.Repeat([][]float64{exits}, frames)
}

// job is one run of a method.
type job struct {
	particles.Options
	problem   *problems.Problem
	reference *Reference
	// null says that the systems are to be independent replicas, for the null Particles.
	null bool
}

func newJob(p *problems.Problem, o SampleOptions) (*job, error) {
	if err := p.Check(); err != nil {
		return nil, err
	}
	j := &job{problem: p, reference: o.Reference, Options: particles.Options{
		Particles: cmp.Or(o.Particles, DefaultParticles(p)), Replicas: max(1, p.Sampler.Replicas),
		Steps: o.Steps, Step: p.Sampler.Step, Seed: o.Seed, Progress: p.Settings().Progress}}
	return j, p.Locate(j.take(o))
}

// take checks the options, and takes the start from them.
func (j *job) take(o SampleOptions) error {
	switch {
	case o.Method != "" && o.Method != Builtin && o.Method != Exact:
		return pde.Refuse("method", "it is %q or %q, not %q", Builtin, Exact, o.Method)
	case o.Particles < 0 || o.Steps < 0:
		return pde.Refuse("", "the numbers of particles and steps must be positive")
	case onlyDraws(j.problem) && (o.From != nil || o.Steps > 0):
		return pde.Refuse("steady", "its samples are exact draws, which have no start and take no steps: give [time] to run particles")
	case o.Method == Exact && (o.From != nil || o.Steps > 0):
		return pde.Refuse("method", "exact draws have no start and take no steps")
	}
	if from := o.From; from != nil {
		if err := from.check(len(Coordinates(j.problem)), 0); err != nil {
			return err
		}
		switch {
		case len(from.Frames) > 1:
			return pde.Refuse("from", "it holds %d times, but the particles start at one", len(from.Frames))
		case from.Lengths != nil:
			return pde.Refuse("from", "its chains differ in length, but the systems start with as many particles each")
		case o.Particles > 0 && o.Particles != from.Particles():
			return pde.Refuse("from", "it holds %d points, but %d particles are asked for", from.Particles(), o.Particles)
		case from.systems() > 1 && j.Replicas > 1 && j.Replicas != from.systems():
			return pde.Refuse("from", "it holds %d systems, but %d replicas are asked for", from.systems(), j.Replicas)
		}
		j.Particles, j.Replicas = from.Particles(), max(j.Replicas, from.systems())
	}
	if err := j.checkSize(o.Method); err != nil {
		return err
	}
	if from := o.From; from != nil {
		j.From = law.Join(slices.Repeat(from.Frames, j.Replicas/from.systems())...)
	}
	return nil
}

// checkSize refuses a job that is past the limits of its method.
func (j *job) checkSize(method Method) error {
	p, times := j.problem, j.Times
	if times == nil {
		times = p.Settings().Time.Frames()
	}
	values := float64(j.Particles) * float64(j.Replicas) * float64(len(times)*len(Coordinates(p)))
	switch err := limit.Values(values); {
	case err != nil || method == Exact:
		return err
	case p.Equation == "coulomb":
		return cmp.Or(limit.Steps(j.Steps, 0, 0), limit.Gas(j.Particles, len(Coordinates(p)), p.Sampler.Warmup, p.Sampler.Thin, 1))
	}
	// These are the fewest bytes that each method works with, for each particle of a system.
	scratch := map[string]float64{"svgd": 130, "projected-langevin": 100, "transport": 150, "inverse": 150}[p.Equation]
	if meanFieldOf(p) != nil {
		scratch = 90
	}
	return cmp.Or(limit.Steps(j.Steps, j.Step, times[len(times)-1]-p.Settings().Time.Start), limit.Memory(8*values+scratch*float64(j.Particles)))
}

// solved returns the mesh solution, which it computes on first use.
func (j *job) solved(ctx context.Context) (r *Reference, err error) {
	if j.reference == nil {
		j.reference, err = solveReference(ctx, j.problem)
	}
	return j.reference, err
}

// simulate returns independent systems like the given ones from the built-in method, in
// the given frames, and for a gas with any other Dyson index. It is a variable so that a test can stand in a chain that is stuck.
var simulate = func(ctx context.Context, r *Reference, like *Samples, frames []int, beta float64, rng *rand.Rand) (*Samples, error) {
	n := like.Particles()
	p, err := r.problem.With(problems.Options{Particles: n})
	if err != nil {
		return nil, err
	}
	p.Sampler.Beta = cmp.Or(beta, p.Sampler.Beta)
	const least, most, budget = 24, 160, 3000
	j := &job{problem: p, reference: r, null: true, Options: particles.Options{
		Particles: n, Replicas: int(min(max(budget/math.Sqrt(float64(n)), least), most)),
		Step: p.Sampler.Step, Plain: true, Seed: rng.Uint64(), Progress: r.problem.Settings().Progress}}
	// Many small systems are cheap to match, and fewer replicas would blunt the test.
	const mostMatched, matchedParticles = 1000, 30_000
	j.Replicas = max(j.Replicas, min(2*like.systems(), mostMatched, matchedParticles/n))
	times := r.times()
	j.Times = make([]float64, len(frames))
	for k, frame := range frames {
		j.Times[k] = times[frame]
	}
	j.Times = slices.Compact(slices.Sorted(slices.Values(j.Times)))
	if err := j.checkSize(Builtin); err != nil {
		return nil, err
	}
	result, err := j.builtin(ctx)
	if err != nil {
		return nil, p.Locate(err)
	}
	s := &Samples{Systems: result.Systems, Exits: exitsIn(result, len(frames))}
	for _, frame := range frames {
		s.Frames = append(s.Frames, result.Frames[slices.Index(j.Times, times[frame])])
	}
	return s, nil
}
