package validation

import (
	"context"
	"errors"
	"fmt"
	"math"
	"strings"
	"sync"

	"gonum.org/v1/gonum/floats"

	"github.com/fempde/fempde/internal/missed"
	"github.com/fempde/fempde/pde"
	"github.com/fempde/fempde/pde/fokkerplanck"
	"github.com/fempde/fempde/problems"
	"github.com/fempde/fempde/validation/internal/law"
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

// Tolerance returns that to which p need be solved for a comparison with so many points. For SVGD, whose
// solves are the dearest, it is a hundredth of their noise, if that is looser than the problem's own.
func Tolerance(p *problems.Problem, points int) float64 {
	if p.Equation != "svgd" {
		return p.Settings().Target()
	}
	return max(p.Settings().Target(), 0.01/math.Sqrt(float64(points)))
}

// solveReference solves p. A solution that misses its tolerance will do, since its
// errors are allowed for.
func solveReference(ctx context.Context, p *problems.Problem) (*Reference, error) {
	solution, err := p.Solve(ctx)
	if _, err := missed.Tolerance(solution, err); err != nil {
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

// Fields returns the solution's fields, which it computes only once.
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

func (r *Reference) wrapped(x pde.Points) pde.Points { return r.problem.Settings().Domain.Wrapped(x) }

// estimating returns a reference that estimates its errors, and has the given frame. That is r itself,
// unless its mesh or its step is fixed.
func (r *Reference) estimating(ctx context.Context, frame int) (*Reference, error) {
	if settings := r.problem.Settings(); !settings.Mesh.Fixed() && settings.Time.Step == 0 {
		return r, nil
	}
	finer, err := r.finer.get(struct{}{}, func() (*Reference, error) {
		p, err := r.problem.With(problems.Options{})
		if err != nil {
			return nil, err
		}
		p.Settings().Mesh, p.Settings().Time.Step = pde.Resolution{}, 0
		return solveReference(ctx, p)
	})
	if err == nil && frame >= len(finer.times()) {
		return nil, errors.New("the error of the fixed mesh or step is unknown: a solve to the tolerance ended early")
	}
	return finer, err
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
	if err := s.check(len(Coordinates(r.problem)), len(exitsOf(r.problem))); err != nil {
		return nil, err
	}
	times := r.times()
	if len(times) == 0 {
		return nil, errNoFrames
	}
	planned, reached := r.problem.Settings().Time.Frames(), times[len(times)-1]
	wanted := s.Times
	if wanted == nil {
		wanted = []float64{max(reached, planned[len(planned)-1])}
	}
	frames := make([]int, len(wanted))
	for k, t := range wanted {
		if j, err := frameAt(t, planned); err == nil && planned[j] > reached {
			return nil, fmt.Errorf("the samples belong to t = %g, but the solve ended after t = %g: run solve to see why", t, reached)
		}
		var err error
		if frames[k], err = frameAt(t, times); err != nil {
			return nil, err
		}
	}
	return frames, nil
}

// isNear reports whether t is one of the times. It may have been stored in single
// precision, or summed step by step.
func isNear(t float64, times []float64) bool {
	nearest := times[floats.NearestIdx(times, t)]
	return math.Abs(nearest-t) <= 2e-7*math.Abs(nearest)+1e-12*(floats.Max(times)-floats.Min(times))
}

// frameAt returns the place of t among the times.
func frameAt(t float64, times []float64) (int, error) {
	if isNear(t, times) {
		return floats.NearestIdx(times, t), nil
	}
	const mostShown = 11
	shown := strings.ReplaceAll(strings.Trim(fmt.Sprintf("%.8g", times[:min(len(times), mostShown)]), "[]"), " ", ", ")
	if len(times) > mostShown {
		shown += ", …"
	}
	return 0, pde.Refuse("time", "there is no frame at %g; the frames are at %s", t, shown)
}

// densityConverged reports whether the density meets the tolerance. That of a transport
// is its formula, whatever has become of the velocity.
func (r *Reference) densityConverged() bool {
	return r.solution.Report().Converged || r.problem.Equation == "transport"
}

// accuracy returns the tolerance, or what was reached instead.
func (r *Reference) accuracy() float64 {
	tolerance := r.problem.Settings().Target()
	_, excess := r.solution.Report().Worst(tolerance)
	return min(1, tolerance*max(1, excess))
}

// Distance returns the distance of each frame of the samples from the solution: the
// Wasserstein-1 distance along several directions, in units of the solution's spread,
// and averaged. For n independent draws it falls as 1/√n, in any dimension. With exits it
// is that of the survivors, and NaN if there are none.
func (r *Reference) Distance(ctx context.Context, s *Samples) ([]float64, error) {
	frames, err := r.framesOf(s)
	if err != nil {
		return nil, err
	}
	distances := make([]float64, len(frames))
	for k, frame := range frames {
		alive := s.InCoordinatesOf(r.problem).Survivors(k)
		if distances[k] = math.NaN(); alive.Frames[0].Len() == 0 || !r.known(frame) {
			continue
		}
		const finest = 1 << 17 // one target serves samples of every size
		t, err := r.target(ctx, request{frame: frame, particles: finest, total: finest})
		if err != nil {
			return nil, err
		}
		x := alive.Frames[0]
		distances[k] = t.Distance(t.Gaps(t.Sort(x, make([]float64, x.Len())).Histogram(alive.shares(0))))
	}
	return distances, nil
}

// CheckTimes refuses, without solving, a time at which p's solution will have no frame.
func CheckTimes(p *problems.Problem, times ...float64) error {
	span := p.Settings().Time
	frames := span.Frames()
	if diffusion, ok := problems.As[fokkerplanck.Problem](p); ok && diffusion.Point != nil && len(span.Outputs) == 0 && len(frames) > 1 {
		frames = frames[1:] // a point has no density
	}
	for _, t := range times {
		if _, err := frameAt(t, frames); err != nil {
			return err
		}
	}
	return nil
}
