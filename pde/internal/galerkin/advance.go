package galerkin

import (
	"context"
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"

	"github.com/fempde/fempde/fem"
	"github.com/fempde/fempde/internal/simd"
	"github.com/fempde/fempde/pde"
	"github.com/fempde/fempde/pde/evolve"
)

func sum(x []float64) float64 { return simd.Sum(x) }

const (
	// looks is the number of snapshots, frames apart, in a slab that one exponential spans.
	looks = 8
	// mostShots bounds the snapshots of any slab.
	mostShots = 64
)

// selfSimilar is the least gain of a frame that may keep a front still.
const selfSimilar = 1e3

var errShape = &pde.ToleranceError{Limit: "the support changes its shape"}

// byExponential reports whether a slab's equation is linear and does not change.
func (r *run) byExponential(s *slab) bool {
	return r.Response == nil && r.MeanField == nil && r.Autonomous && s.motion == nil && r.Step == 0
}

// choose gives a slab its frame and its end. span is how long an exponential should be; if it is zero, it is guessed.
func (r *run) choose(s *slab, y *system, load []float64, span *float64) error {
	// A moving frame must slow the density's change by leastGain. In place of an exponential,
	// which costs a tenth of the steps, or of sums that stand still, it must do so by bigGain over a travel of farTravel widths.
	const leastGain, bigGain, farTravel = 1.5, 15.0, 6.0
	end := r.Frames[len(r.Frames)-1]
	s.to, s.motion = end, nil
	survey, err := r.Survey(s.mesh.Bounds())
	if err != nil || s.from == end {
		return err
	}
	if r.Moving != nil {
		if err := r.followExits(r.ctx, s); err != nil {
			return err
		}
		box, _ := s.motion.sweep(s.mesh, 1)
		if survey, err = r.Survey(box); err != nil {
			return err
		}
		// The steps follow the exits' pulses, and are everywhere short enough for the coefficients'.
		survey.Timeline.MaxStep = r.Moving.Timeline.MaxStep
		for _, pulse := range survey.Timeline.Pulses {
			survey.Timeline.MaxStep = min(survey.Timeline.MaxStep, pulse.Step)
		}
		survey.Timeline.Pulses = r.Moving.Timeline.Pulses
	}
	var at *Samples
	still := r.byExponential(s)
	// Noise from a front would travel upstream in a frame.
	free := r.Carried || !r.Still && r.Domain == nil && r.Response == nil && y.movable(load, s.from)
	if r.state != nil && free && (r.mayMove || !still) {
		at = r.state.Sample()
	} else if r.state == nil {
		at = sampleOf(y.Operator, y.Space.Interpolate(func(out []float64, x [][]float64) { r.startAt(out, x) }).Values)
		unit := 1 / floats.Dot(at.W, at.Density)
		for _, values := range append(at.Gradient, at.Density) {
			floats.Scale(unit, values)
		}
	}
	if at != nil {
		m := newMotion(&r.Equation, at, within(s.from, s.from, end))
		if *span == 0 {
			if *span = min(end-s.from, 1/m.pace); r.Smallest > 0 && r.Response == nil {
				*span = min(end-s.from, max(*span, r.Smallest*r.Smallest/r.Diffusivity)) // the detail of a rough start is not followed
			}
		}
		r.mayMove = m.gain > bigGain/4
		if r.Carried && !(m.gain > selfSimilar) {
			return errShape
		}
		if free && (m.gain > bigGain || m.gain > leastGain && !still && (r.MeanField == nil || r.MeanField.Interaction == nil)) {
			// A frame is smooth only between the breaks.
			if i := slices.IndexFunc(survey.Timeline.Breaks, func(t float64) bool { return t > s.from+1e-12*(end-s.from) }); i >= 0 {
				end = min(end, survey.Timeline.Breaks[i])
			}
			if reached, travel := m.follow(r.ctx, pde.Time{Start: s.from, End: end}, survey.Timeline, 1e-3); reached > s.from && (travel > max(2, farTravel*bigGain/m.gain) || !still) {
				// The frame's own wiggles are errors that both runs share, so it is followed far more closely than the density.
				reached, _ = m.follow(r.ctx, pde.Time{Start: s.from, End: reached}, survey.Timeline, r.InTime*3e-4)
				if reached > s.from {
					r.adopt(s, m, reached, &survey)
				}
			}
		}
	}
	if r.byExponential(s) {
		// A frame must not come so early that the exponential cannot reach it.
		next := r.Frames[len(r.frames):]
		s.to = min(end, s.from+*span, next[min(mostShots, len(next)-1)])
		if i := slices.IndexFunc(next, func(t float64) bool { return t > s.from }); s.to-s.from > 2*shiftsPerSpan*(next[i]-s.from) {
			s.to = s.from + 2*shiftsPerSpan*(next[i]-s.from)
		}
	}
	for c := 0; c < s.mesh.NumCells() && (s.motion == nil || r.Moving != nil) && survey.Longest != nil; c++ {
		y.blind = append(y.blind, overlong(s.mesh, c, alongAxes(survey.Longest(boxOf(s.mesh, c, identity)), r.Dim)) > ample)
	}
	s.timeline = survey.Timeline
	return nil
}

// adopt makes a slab move with a frame until a time, unless its cells could then pass over a feature.
func (r *run) adopt(s *slab, m *motion, until float64, survey *Survey) {
	box, _ := m.sweep(s.mesh, 1)
	swept, err := r.Survey(box)
	if err != nil {
		return // the slabs that stand still find what is wrong, if the mass gets there
	}
	if swept.Longest != nil {
		lengths := swept.Longest(box)
		length := slices.Min(lengths[:r.Dim])
		// The frame serves for as long as its cells are short enough.
		long := slices.IndexFunc(m.times, func(t float64) bool {
			place, _ := m.at(t)
			shape := place.after(m.round).matrix
			return widthsPerCell*floats.Norm(shape[:r.Dim*r.Dim], 2) > length
		})
		if long == 0 || long == 1 {
			return
		} else if long > 0 {
			until = m.times[long-1]
		}
		_, least := m.sweep(s.mesh, length)
		if swept.Timeline.MaxStep == 0 || least < swept.Timeline.MaxStep {
			swept.Timeline.MaxStep = least
		}
	}
	s.motion, s.to, *survey = m, until, swept
}

// widthsPerCell is about the length of the longest cells with mass, in a cloud's own widths.
const widthsPerCell = 2

// advance solves a slab from a load. It returns snapshots in order, frames among them, of which
// the first good may be kept. If judging, those are the ones that the mesh resolves, and the rest look ahead.
func (r *run) advance(y *system, load []float64, s *slab, judging bool) (shots []*snapshot, good int, err error) {
	if s.to > s.from {
		y.from, y.to = s.from, s.to
	}
	look := func(values []float64, t, lenience float64) *snapshot {
		// The survivors keep their relative accuracy down to this share of a slab's mass.
		const fewest = 1e-5
		var log []float64
		if r.Logarithmic {
			log, values = values, y.densityOf(values)
		}
		u, left := y.parts(values)
		if r.Reaction == nil && len(left) == y.count {
			y.Mass(y.load, nil, u)
			floats.Scale(r.mass/(sum(y.load)+floats.Sum(left)), values)
		}
		y.tilt(u)
		shot := &snapshot{time: t, u: u, log: log}
		if judging {
			r.assess(y, shot, lenience)
		}
		if shot.left = left; judging && (len(left) > 0 && sum(y.load) < fewest*r.mass || log != nil && y.hasRisen(log)) {
			shot.excess = max(shot.excess, 2)
		}
		return shot
	}
	defer func() {
		if r.work += float64(y.Space.Len() * y.solves); err == nil && r.work > r.MostWork {
			err = evolve.ErrBudget
		}
	}()
	times := slices.DeleteFunc(slices.Clone(r.Frames[len(r.frames):]), func(t float64) bool { return t > s.to })
	if len(times) > 0 && times[0] == s.from {
		left := make([]float64, y.count)
		u, err := y.project(load, left, s.from)
		if err != nil {
			return nil, 0, err
		}
		shots, times, good = append(shots, look(append(u, left...), s.from, 1)), times[1:], 1
	}
	if s.to == s.from {
		return shots, good, nil
	}
	var more []*snapshot
	var count int
	if times = append(times, s.to); r.byExponential(s) {
		for k := 1; k < looks && judging; k++ {
			times = append(times, s.from+(s.to-s.from)*float64(k)/looks)
		}
		slices.Sort(times)
		more, count, err = r.leap(y, load, s.from, slices.Compact(times), look)
	} else {
		more, count, err = r.walk(y, load, s.from, slices.Compact(times), s, look)
	}
	return append(shots, more...), good + count, err
}

// looker makes a snapshot, as [run.assess] does, from nodal values and what has left by each exit.
type looker func(u []float64, t, lenience float64) *snapshot

// leap is advance by one exponential.
func (r *run) leap(y *system, load []float64, from float64, times []float64, look looker) (shots []*snapshot, good int, err error) {
	elapsed := slices.Clone(times)
	floats.AddConst(-from, elapsed)
	values, good, mean, err := y.exponential(load, from, elapsed, r.inTime*0.6)
	if err != nil {
		return nil, 0, err
	}
	// The mean shows what has come and gone before the first snapshot. Most of its detail has died away.
	const passing = 20
	early := look(mean, from, passing)
	for k, u := range values {
		if shots = append(shots, look(u, times[k], 1)); !(max(shots[k].excess, early.excess) <= 1) {
			good = min(good, k)
		}
	}
	if len(shots) == 0 || !(shots[0].excess < max(hopeless, early.excess)) {
		early.time = times[0]
		return []*snapshot{early}, 0, nil
	}
	shots[0].start, shots[0].cut = early, max(shots[0].cut, early.cut)
	return shots, good, nil
}

// walk is advance by steps.
func (r *run) walk(y *system, load []float64, from float64, times []float64, slab *slab, look looker) (shots []*snapshot, good int, err error) {
	// Steps that only look ahead are this much looser, and end at this excess.
	const looser, farEnough = 30, 30
	left := make([]float64, y.count)
	u, err := y.project(load, left, from)
	if err != nil {
		return nil, 0, err
	}
	start := look(slices.Concat(u, left), from, 1)
	if r.Logarithmic {
		y.weighByDepth(u)
	}
	// With exits the stepper counts in units of the survivors, who may be few.
	unit, u := 1.0, append(floats.MulTo(u, u, y.volumes), left...)
	if y.count > 0 {
		unit, y.unit = r.mass, r.mass
		defer func() { y.unit = 1 }()
		floats.Scale(1/unit, u)
	}
	s := evolve.StepperFor(y, u, pde.Time{Start: from, End: times[len(times)-1]})
	s.Tolerance, s.Residual, s.Timeline, s.Next = r.inTime*r.mass/unit, 0.05*r.inTime*r.mass/unit, slab.timeline, r.step
	if s.Budget = r.MostWork - r.work + 1; r.Step > 0 {
		s.Tolerance, s.Residual, s.Timeline, s.Next = math.Inf(1), 1e-11*r.mass/unit, evolve.Timeline{MaxStep: r.Step}, r.Step
	}
	ctx, stop := context.WithCancel(r.ctx)
	defer stop()
	s.Observe = func(state []float64, t float64) {
		nodes, left := y.parts(state)
		if y.count > 0 && r.Step == 0 && good == len(shots) {
			s.Tolerance = r.inTime * min(1, floats.Norm(nodes, 1))
			s.Residual = 0.05 * s.Tolerance
		}
		if first := slab.outlines[t]; first != nil {
			r.parted = max(r.parted, floats.Distance(first, outline(y.Space, y.densityOf(y.valuesOf(state))), 1))
		}
		if s.T == times[0]-s.Origin {
			t = times[0]
		} else if start.levels == nil && !r.Carried {
			return
		}
		values := slices.Concat(y.valuesOf(state), left)
		floats.Scale(unit, values)
		shot := look(values, t, 1)
		shot.parted = r.parted
		if shots = append(shots, shot); good == len(shots)-1 && shot.excess <= 1 {
			if good, r.step = good+1, s.Next; good >= mostShots && start.levels != nil {
				stop()
			}
			return
		}
		if len(shots) == good+1 {
			s.Tolerance, s.Residual = looser*s.Tolerance, looser*s.Residual
		}
		if good == 0 {
			r.step = (shots[0].time - from) / 2
		}
		if !(shot.excess < farEnough) || len(shots) > good+2 && (good == 0 || t-from > 2*(shots[good-1].time-from)) {
			stop()
		}
	}
	for steps := slab.steps; len(times) > 0 && err == nil; times = times[1:] {
		// The second run halves the first one's steps. If both chose their own, they might make the same error.
		for ; len(steps) > 0 && steps[0] <= times[0] && err == nil; steps = steps[1:] {
			if end := steps[0] - s.Origin; end > s.T {
				if err = s.Step(ctx, s.T+(end-s.T)/2); err == nil {
					err = s.Step(ctx, end)
				}
			}
		}
		if err == nil {
			err = s.Advance(ctx, times[0]-s.Origin)
		}
	}
	if failure := y.failure.Load(); failure != nil {
		return nil, 0, *failure
	}
	if len(shots) > 0 && r.ctx.Err() == nil && (ctx.Err() != nil || good < len(shots)) {
		err = nil
	}
	if len(shots) > 0 {
		shots[0].start = start
	}
	return shots, good, err
}

// stateOf returns a snapshot as it lies in space.
func (r *run) stateOf(y *system, shot *snapshot) *State {
	if shot.log != nil {
		return &State{Time: shot.time, U: &fem.Function{Space: y.Space, Values: shot.u}, Log: &fem.Function{Space: y.Space, Values: shot.log}}
	} else if y.motion == nil {
		return &State{Time: shot.time, U: &fem.Function{Space: y.Space, Values: shot.u}}
	}
	place, _ := y.motion.at(shot.time)
	V, _ := fem.NewLagrange(place.of(y.Space.Mesh), r.degree) // it is as large as the system's
	return &State{Time: shot.time, U: &fem.Function{Space: V, Values: floats.ScaleTo(V.NewVector(), 1/place.det(), shot.u)}}
}
