package evolve

import (
	"context"
	"fmt"
	"math"
	"slices"

	"github.com/fempde/fempde/pde"
	"github.com/fempde/fempde/pde/internal/tuning"
)

// Level is an equation on one mesh.
type Level struct {
	// System is the equation, discretised on this mesh.
	System System
	// Start is the state at the start of the run.
	Start []float64
	// Spacing is the mesh size h, in any unit that all levels share. Errors are
	// expected to be a series in h².
	Spacing float64
	// Energy, if set, is a function of the state that no step may raise.
	Energy func(y []float64) float64
	// EulerStep, if set, asks for explicit steps: see [Stepper]. Set it on every
	// level or on none. It is ignored when the settings fix the step.
	EulerStep func(y []float64, t float64) float64
	// Measure reads a state. It is called at the start and in every frame.
	Measure func(y []float64, t float64) Reading
	// Done, if set, is called when the run has ended, and may free what it needed.
	Done func()
}

// Reading is what one level says of one frame.
type Reading struct {
	// Quantities has each number's Value, Scale and Role. Its Error is any part
	// that refinement does not show, such as that of cutting off the tails.
	// Numbers that are not finite are left out of the report.
	Quantities pde.Quantities
	// Witnesses are further numbers of scale 1, the same on every level, such as
	// the density over its peak at a few hundred points in the mass. They are not
	// reported. They show how well extrapolation works, which a few numbers can
	// hide by chance.
	Witnesses []float64
	// Front says that the state has a moving front, which the mesh does not resolve.
	Front bool
}

// Run is one level's passage through the frames.
type Run struct {
	// Index is the level's number on the ladder.
	Index int
	Level *Level
	// States holds the state in each finished frame.
	States [][]float64

	start    Reading
	safety   tuning.Safety
	records  []record
	times    []float64 // the end of each step
	rejected int       // the number of steps tried in vain
	work     float64   // unknowns times evaluations
	stopped  error     // why the run ended early, or nil
}

// schedule says how a run chooses its steps.
type schedule struct {
	// times lists the steps' ends, frames included, from the stepper's origin. If nil, the run chooses.
	times               []float64
	tolerance, residual float64
	// spacing, if set, is the mesh size that the times suit. Other meshes take
	// steps in proportion to their own.
	spacing float64
	// budget, if set, bounds the run's work.
	budget float64
}

// on returns the times of the steps on a mesh of the given size.
func (p schedule) on(spacing, start float64, frames []float64) []float64 {
	if p.spacing == 0 {
		return p.times
	}
	times, rest := []float64{}, p.times
	for _, frame := range frames {
		steps := slices.Index(rest, frame) + 1
		old := append([]float64{start}, rest[:steps]...)
		count := int(math.Round(float64(steps) * p.spacing / spacing))
		for k := 1; k < count; k++ {
			i, share := math.Modf(float64(k*steps) / float64(count))
			times = append(times, old[int(i)]+share*(old[int(i)+1]-old[int(i)]))
		}
		times, start, rest = append(times, frame), frame, rest[steps:]
	}
	return times
}

// halved returns the schedule with every step cut in two.
func (p schedule) halved(start float64) schedule {
	var times []float64
	for _, t := range p.times {
		times = append(times, (start+t)/2, t)
		start = t
	}
	p.times = times
	return p
}

// maxSteps is the most steps that a fixed step size may ask for.
const maxSteps = 10_000_000

// fixedSchedule returns steps of the size that t fixes, shortened evenly where
// that is needed to meet a frame.
func fixedSchedule(t pde.Time, residual float64) (schedule, error) {
	t = elapsed(t)
	if count := (t.End - t.Start) / t.Step; count > maxSteps {
		return schedule{}, pde.Refuse("time.step", "%.3g steps are past the limit of %d: use a longer step", count, maxSteps)
	}
	p := schedule{times: []float64{}, tolerance: math.Inf(1), residual: residual}
	from := t.Start
	for _, to := range t.Frames() {
		count := math.Ceil((to - from) / t.Step * (1 - 1e-9))
		for left := count - 1; left >= 0; left-- {
			p.times = append(p.times, to-(to-from)*left/count)
		}
		from = to
	}
	return p, nil
}

// run takes level k through the frames. A run that fails on the way is
// returned with its finished frames.
func (l *Ladder) run(ctx context.Context, k int, plan schedule) (*Run, error) {
	level, err := l.Level(k)
	if pde.OutOfTime(ctx) {
		return nil, &pde.ToleranceError{Limit: pde.TimeLimit}
	} else if err != nil {
		return nil, err
	}
	span := elapsed(l.Settings.Time)
	start, frames := span.Start, span.Frames()
	r := &Run{Index: k, Level: level, start: level.Measure(level.Start, l.Settings.Time.Start), times: []float64{}}
	if system, ok := level.System.(tuning.Imperfect); ok {
		r.safety = system.Safety()
	}
	s := StepperFor(level.System, level.Start, l.Settings.Time)
	s.Tolerance, s.Residual, s.Energy, s.Budget = plan.tolerance, plan.residual, level.Energy, plan.budget
	if plan.spacing > 0 { // the nodes at a front hold masses of order h²
		s.Residual = min(s.Residual, residualShare*plan.tolerance/slack) * min(1, 20*square(level.Spacing/plan.spacing))
	}
	if l.Settings.Time.Step == 0 {
		s.EulerStep, s.Breaks = level.EulerStep, l.Breaks
	}
	if s.EulerStep != nil {
		s.Tolerance /= 30 // free, since stability keeps the finer levels' steps shorter still
	}
	stage := fmt.Sprintf("stepping %d unknowns", len(level.Start))
	s.Observe = func(_ []float64, _ float64) {
		r.times = append(r.times, s.T)
		l.Settings.Tell(stage, (s.T-start)/(frames[len(frames)-1]-start))
	}
	times := plan.on(level.Spacing, start, frames)
	for _, frame := range frames {
		if times == nil {
			s.Timeline = l.Timeline
			err = s.Advance(ctx, frame)
		}
		for ; err == nil && len(times) > 0 && times[0] <= frame; times = times[1:] {
			err = s.Step(ctx, times[0])
		}
		var reading Reading
		if err == nil {
			// A quadrature in Measure ends early with the context, and its result is then void.
			reading, err = level.Measure(s.Y, s.Origin+frame), ctx.Err()
		}
		if err != nil {
			r.stopped = stoppedAt(ctx, s.Origin+s.T, len(s.Y), err)
			break
		}
		r.States = append(r.States, slices.Clone(s.Y))
		r.keep(reading)
	}
	r.rejected = s.rejected
	r.work = float64(len(s.Y)) * float64(s.solver.evaluations)
	if level.Done != nil {
		level.Done()
	}
	return r, nil
}

func stoppedAt(ctx context.Context, t float64, unknowns int, cause error) error {
	if ctx.Err() != nil {
		return pde.Overdue(ctx, &pde.ToleranceError{Limit: fmt.Sprintf("the run was interrupted at t = %.6g, on a mesh of %d unknowns", t, unknowns)})
	}
	return &pde.ToleranceError{Limit: fmt.Sprintf("the run stopped at t = %.6g, on a mesh of %d unknowns, because %v", t, unknowns, cause)}
}
