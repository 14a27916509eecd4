package validation

import (
	"context"
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"
	"sync"

	"gonum.org/v1/gonum/floats"

	"github.com/fempde/fempde/pde"
	"github.com/fempde/fempde/pde/svgd"
	"github.com/fempde/fempde/problems"
	"github.com/fempde/fempde/validation/internal/battery"
	"github.com/fempde/fempde/validation/internal/law"
	"github.com/fempde/fempde/validation/internal/random"
	"github.com/fempde/fempde/validation/internal/wall"
)

var errNoFrames = errors.New("the solve ended before its first frame")

// Reference is a mesh solution to draw from and to compare with. It keeps what it
// prepares, so use one for many comparisons. It is safe for concurrent use.
type Reference struct {
	problem  *problems.Problem
	solution pde.Solution

	fields  memo[struct{}, *pde.Fields]
	finer   memo[struct{}, *Reference]
	laws    memo[int, *law.Law]
	targets memo[request, *target]
}

// NewReference returns the reference for a solution of p.
func NewReference(p *problems.Problem, solution pde.Solution) *Reference {
	return &Reference{problem: p, solution: solution}
}

// solveReference solves p. A solution that misses its tolerance will do, since its
// errors are allowed for.
func solveReference(ctx context.Context, p *problems.Problem) (*Reference, error) {
	solution, err := p.Solve(ctx)
	if missed := (*pde.ToleranceError)(nil); err != nil && (solution == nil || !errors.As(err, &missed)) {
		return nil, err
	}
	return NewReference(p, solution), nil
}

// memo keeps the values that were made without an error.
type memo[K comparable, V any] struct {
	lock    sync.Mutex
	entries map[K]func() (V, error)
}

func (m *memo[K, V]) get(key K, create func() (V, error)) (V, error) {
	m.lock.Lock()
	if m.entries == nil {
		m.entries = map[K]func() (V, error){}
	}
	if m.entries[key] == nil {
		m.entries[key] = sync.OnceValues(create)
	}
	entry := m.entries[key]
	m.lock.Unlock()
	value, err := entry()
	if err != nil {
		m.lock.Lock()
		defer m.lock.Unlock()
		delete(m.entries, key)
	}
	return value, err
}

// Fields returns the solution's fields.
func (r *Reference) Fields(ctx context.Context) (*pde.Fields, error) {
	return r.fields.get(struct{}{}, func() (*pde.Fields, error) { return r.solution.Fields(ctx) })
}

func (r *Reference) law(ctx context.Context, frame int) (*law.Law, error) {
	return r.laws.get(frame, func() (*law.Law, error) {
		fields, err := r.Fields(ctx)
		if err != nil {
			return nil, err
		}
		return law.OfFrame(r.solution, fields, frame)
	})
}

func (r *Reference) times() []float64 {
	var times []float64
	for _, frame := range r.solution.Report().Frames {
		times = append(times, frame.Time)
	}
	return times
}

// framesOf returns the solution's frame for each of the samples'.
func (r *Reference) framesOf(s *Samples) ([]int, error) {
	if err := s.check(len(r.problem.Coordinates)); err != nil {
		return nil, err
	}
	times := r.times()
	if len(times) == 0 {
		return nil, errNoFrames
	}
	if s.Times == nil {
		return []int{len(times) - 1}, nil
	}
	frames := make([]int, len(s.Times))
	for k, t := range s.Times {
		var err error
		if frames[k], err = frameAt(t, times); err != nil {
			return nil, err
		}
	}
	return frames, nil
}

// frameAt returns the place of t among the times. It may have been stored in single
// precision, or summed step by step.
func frameAt(t float64, times []float64) (int, error) {
	if k := floats.NearestIdx(times, t); math.Abs(times[k]-t) <= 2e-7*math.Abs(times[k])+1e-12*(floats.Max(times)-floats.Min(times)) {
		return k, nil
	}
	const mostShown = 11
	shown := strings.ReplaceAll(strings.Trim(fmt.Sprintf("%.8g", times[:min(len(times), mostShown)]), "[]"), " ", ", ")
	if len(times) > mostShown {
		shown += ", …"
	}
	return 0, pde.Refuse("time", "there is no frame at %g; the frames are at %s", t, shown)
}

// target is one frame, made ready for samples of some size.
type target struct {
	*battery.Battery
	frame     int
	law       *law.Law
	wall      *wall.Wall
	outskirts *battery.Outskirts
	// spill is how far a finite gas reaches past its support, in units of its spread.
	spill float64
	// meshError is the distance within which the solution is known.
	meshError   float64
	observables []observable
	views       []View
}

// request names a frame, and describes the samples to be compared with it.
type request struct {
	frame, particles, total int
	null                    Null
}

func (r *Reference) target(ctx context.Context, q request) (*target, error) {
	return r.targets.get(q, func() (*target, error) {
		frame, total := q.frame, q.total
		t, rng := &target{frame: frame}, random.New(uint64(frame), random.Quadrature)
		var err error
		if t.law, err = r.law(ctx, frame); err != nil {
			return nil, err
		}
		if t.wall, err = wall.New(r.problem.Settings().Domain.Shape); err != nil {
			return nil, err
		}
		var rules [2]*law.Rule
		size := min(max(2*total, 1<<15<<(t.law.Dim/3*2)), 1<<19)
		for k := range rules {
			if rules[k], err = t.law.Rule(ctx, size, rng); err != nil {
				return nil, err
			}
		}
		// The density of a gas is flat or jumps, so its levels say nothing of a finite one.
		gas := r.problem.Equation == "coulomb"
		t.Battery = battery.New(rules, battery.Options{Names: r.problem.Coordinates, Draws: total, Levels: !gas}, rng)
		t.outskirts = t.Outskirts(rules, rng)
		t.observables = r.observables(frame, rules)
		t.views = t.newViews(rules, total)
		if err := r.allowForMesh(ctx, t, rules, size); err != nil {
			return nil, err
		}
		if t.meshError = t.Error(); gas {
			t.spill = 6 / math.Sqrt(float64(q.particles))
		}
		if gas && q.null == Independent {
			t.allowForEdges(rules[0], q.particles)
		}
		// No particles resolve a front of the local equation more finely than their bandwidth.
		if p, ok := problems.As[svgd.Problem](r.problem); ok && p.Kernel == svgd.Local {
			t.Fray(0.8 / math.Sqrt(float64(q.particles)))
		}
		return t, nil
	})
}

// allowForEdges widens the errors by what a small shift would change. A finite gas
// has a layer where the limit has an edge or a charged line.
func (t *target) allowForEdges(rule *law.Rule, n int) {
	var shifted []battery.Histogram
	for k, spread := range t.Spread() {
		for _, sign := range []float64{-1, 1} {
			x := slices.Clone(rule.X)
			x[k] = slices.Clone(x[k])
			floats.AddConst(sign*spread*min(10/float64(n), 0.3/math.Sqrt(float64(n))), x[k])
			shifted = append(shifted, t.Sort(x, nil).Histogram(rule.Weights))
		}
	}
	t.Doubt(shifted...)
}

// allowForMesh widens the errors by those of the mesh solution. A solve with a fixed
// mesh or step estimates none, so it is compared with one that does.
func (r *Reference) allowForMesh(ctx context.Context, t *target, rules [2]*law.Rule, size int) error {
	t.Misplace(math.Abs((rules[0].Mass+rules[1].Mass)/2 - 1))
	settings := r.problem.Settings()
	if r.problem.Equation == "transport" {
		return nil // the density is the formula
	}
	if !settings.Mesh.Fixed() && settings.Time.Step == 0 {
		t.Misplace(r.accuracy())
		return nil
	}
	finer, err := r.finer.get(struct{}{}, func() (*Reference, error) {
		p, err := r.problem.With(problems.Options{})
		if err != nil {
			return nil, err
		}
		p.Settings().Mesh, p.Settings().Time.Step = pde.Resolution{}, 0
		return solveReference(ctx, p)
	})
	if err != nil {
		return err
	}
	if t.frame >= len(finer.times()) {
		return errors.New("the error of the fixed mesh or step is unknown: a solve to the tolerance ended early")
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
	t.Doubt(t.Sort(rule.X, density).Histogram(rule.Weights))
	t.Misplace(finer.accuracy())
	return nil
}

// accuracy returns the tolerance, or what was reached instead.
func (r *Reference) accuracy() float64 {
	tolerance := r.problem.Settings().Target()
	_, excess := r.solution.Report().Worst(tolerance)
	return min(1, tolerance*max(1, excess))
}

// Distance returns the distance of each frame of the samples from the solution: the
// Wasserstein-1 distance along several directions, in units of the solution's spread,
// and averaged. For n independent draws it falls as 1/√n, in any dimension.
func (r *Reference) Distance(ctx context.Context, s *Samples) ([]float64, error) {
	frames, err := r.framesOf(s)
	if err != nil {
		return nil, err
	}
	distances := make([]float64, len(frames))
	for k, frame := range frames {
		const finest = 1 << 17 // one target serves samples of every size
		t, err := r.target(ctx, request{frame: frame, particles: finest, total: finest})
		if err != nil {
			return nil, err
		}
		x := s.Frames[k]
		distances[k] = t.Distance(t.Gaps(t.Sort(x, make([]float64, x.Len())).Histogram(s.shares(k))))
	}
	return distances, nil
}
