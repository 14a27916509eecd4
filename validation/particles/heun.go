package particles

import (
	"cmp"
	"context"
	"fmt"
	"math"

	"gonum.org/v1/gonum/spatial/r2"
	"gonum.org/v1/gonum/stat"

	"github.com/fempde/fempde/pde"
)

// heun is the stochastic Heun scheme for a group of particles. Unless the step is
// fixed, it is chosen from how fast the drift changes along the predicted paths.
type heun struct {
	*plan
	drift       func(out, x pde.Points, t float64)
	temperature float64
	// shake draws the standard normal noise for the particles x.
	shake func(noise, x pde.Points)
	// supports, if there are any, holds one or nil for each equal group of the coordinates.
	supports []*support
	// kicks, unless nil, takes the place of the temperature. absorber is nil without exits.
	kicks    *kicks
	absorber *absorber
	// field is nil for independent particles, and births and projection unless it has those terms.
	field      *meanField
	births     *births
	projection *projection
	// x is the state. The rest is scratch, with the drift before and after a step. kick is for
	// kicks, and free, which is next before any reflection, for an absorber.
	x, next, noise, before, after, kick, free pde.Points
	// narrowest is the least variance of a coordinate of x, when last there were enough particles to tell.
	step, narrowest float64
	// latest is the length of the last step, and longest the most that a mean field allows the next.
	latest, longest float64
	done            Work
}

func newHeun(p *plan, x pde.Points, drift func(out, x pde.Points, t float64), temperature float64, shake func(noise, x pde.Points)) *heun {
	scratch := func() pde.Points { return pde.NewPoints(len(x), x.Len()) }
	return &heun{plan: p, drift: drift, temperature: temperature, shake: shake, x: x,
		next: scratch(), noise: scratch(), before: scratch(), after: scratch(), step: math.Inf(1), longest: math.Inf(1)}
}

func (s *heun) work() Work { return s.done }

// advance ends with a short step of Euler's method, which keeps the order. Heun's steps
// heap particles up where the drift jumps, and noise that comes last smooths that out.
func (s *heun) advance(ctx context.Context, l leg) error {
	const eulerShare = 0.2
	if s.absorber != nil {
		defer func() { s.absorber.publish(s.x) }()
	}
	for t, taken := l.from, 0; s.x.Len() > 0; taken++ {
		if err := ctx.Err(); err != nil {
			return err
		}
		if err := s.react(t, l); err != nil {
			return err
		}
		s.prepare(t)
		left := float64(l.steps - taken)
		if l.steps == 0 {
			if left = s.choose(t, l.to); math.IsNaN(left) || taken > mostSteps {
				return diverged(t, l)
			}
		}
		h := (l.to - t) / left
		if left == 1 {
			h *= 1 - eulerShare
		}
		if left == 1 || l.steps > 0 {
			s.predict(t, h)
		}
		addScaled(s.before, s.before, 1, s.after)
		if s.projection != nil {
			addScaled(s.projection.along, s.projection.along, 1, s.projection.slopes)
		}
		s.move(h, h/2)
		if err := s.complete(t, t+h, h/2, l); err != nil {
			return err
		}
		t, s.latest = t+h, h
		if s.done.Steps++; left == 1 {
			return s.finish(t, l)
		}
	}
	return nil
}

// finish takes the step of Euler's method from t to the end of a leg.
func (s *heun) finish(t float64, l leg) error {
	if s.x.Len() == 0 {
		return nil
	}
	if s.births != nil && !s.births.catchUp(s.x, l.to) {
		return diverged(t, l)
	}
	s.prepare(t)
	s.euler(t, l.to-t)
	return s.complete(t, l.to, l.to-t, l)
}

// react lets any particles be born until about the middle of the step from t, and sets the longest that a mean field allows.
func (s *heun) react(t float64, l leg) error {
	switch {
	case s.field == nil:
	case s.field.interaction.Collapsed():
		return fmt.Errorf("the particles collapse at about t = %.3g: they gather too tightly to follow, as they do where the density blows up", t)
	case s.births != nil && !s.births.catchUp(s.x, min(t+s.latest/2, l.to)):
		return diverged(t, l)
	case l.steps == 0:
		if s.longest = s.field.pace(s.x, t); s.births != nil {
			s.longest = min(s.longest, s.births.longest)
		}
	}
	return nil
}

// complete projects and accepts a step, in which the drift before has acted for the given time.
func (s *heun) complete(from, to, acting float64, l leg) error {
	const mostRounds = 60
	if s.projection != nil && finite(s.next) && !s.project(to-from, acting, mostRounds) {
		return fmt.Errorf("the particles cannot keep the conserved statistics at t = %.6g: they are too few, the step is too long, or the statistics have no slope where they are", to)
	}
	if !s.accept(from, to) {
		return diverged(to, l)
	}
	return nil
}

// accept moves the particles to next, if that is finite.
func (s *heun) accept(from, to float64) bool {
	if !finite(s.next) {
		return false
	}
	if s.absorber != nil {
		s.absorber.follow(s.x, s.free, from, to)
	}
	if assign(s.x, s.next); s.wrap != nil {
		s.wrap(s.x)
	}
	if s.absorber != nil {
		s.narrow(s.absorber.sift(s.x, to))
	}
	return true
}

// narrow makes the survivors x the state.
func (s *heun) narrow(x pde.Points) {
	s.x = x
	for _, scratch := range []pde.Points{s.next, s.noise, s.before, s.after, s.kick, s.free} {
		for k := range scratch {
			scratch[k] = scratch[k][:x.Len()]
		}
	}
}

// prepare draws the noise of a step, and sets before to the drift at its start.
func (s *heun) prepare(t float64) {
	s.shake(s.noise, s.x)
	s.drift(s.before, s.x, t)
	if s.done.ForceEvaluations++; s.projection != nil {
		assign(s.projection.free, s.before)
		s.projection.aim(s.projection.along, s.x, t)
	}
	if s.field != nil {
		s.field.begin()
	}
}

// move sets next to the end of a step h, in which the drift before acts for the given time.
func (s *heun) move(h, acting float64) {
	addScaled(s.next, s.x, acting, s.before)
	var conormal func(p, normal r2.Vec) r2.Vec
	if s.kicks == nil {
		addScaled(s.next, s.next, math.Sqrt(2*s.temperature*h), s.noise)
	} else if addScaled(s.next, s.next, 1, s.kick); s.dim > 1 {
		conormal = s.kicks.conormal
	}
	assign(s.free, s.next)
	s.wall.KeepAlong(s.x, s.next, conormal)
	for m, support := range s.supports {
		if d := s.dim / len(s.supports); support != nil {
			support.keep(s.x[m*d:][:d], s.next[m*d:][:d])
		}
	}
}

// euler sets next to the end of a step with the drift at its start.
func (s *heun) euler(t, h float64) {
	if s.kicks != nil {
		s.kicks.draw(s.kick, s.x, s.before, s.noise, t, h)
		s.temperature = s.kicks.temperature
	}
	s.move(h, h)
}

// predict takes an Euler step, and sets after to the drift at its end.
func (s *heun) predict(t, h float64) {
	if s.field != nil {
		s.field.rewind()
	}
	if s.projection != nil {
		s.predictProjected(t, h)
	} else {
		s.euler(t, h)
		s.drift(s.after, s.next, t+h)
	}
	if s.done.ForceEvaluations++; s.kicks != nil && s.kicks.follows {
		// Now the means are known throughout the step.
		s.kicks.draw(s.kick, s.x, s.before, s.noise, t, h)
	}
}

// choose predicts with a step that is short enough, and returns how many of those
// are left until end. It is NaN if there is none.
func (s *heun) choose(t, end float64) (left float64) {
	for range 200 {
		left = max(1, math.Ceil((end-t)/s.step-1e-9))
		h := (end - t) / left
		s.predict(t, h)
		ideal := s.ideal(h, end-s.start)
		if !(ideal > h/4) {
			ideal = h / 4
		}
		if s.step = min(ideal, 2*max(h, min(s.step, end-s.start)/2)); h <= 1.5*ideal && t+h > t {
			return left
		}
	}
	return math.NaN()
}

// ideal returns the step that a prediction of step h calls for. With L the drift's rate
// of change, the bias is about (hL)²/4 of the spread, which is to stay below a fifth of
// the sampling noise; and the stiffest particle must be stable. span is the time from the start to the next frame.
func (s *heun) ideal(h, span float64) float64 {
	var moved, changed, worst, strength float64
	for k := range s.x {
		next, before, after := s.next[k], s.before[k], s.after[k]
		for i, x := range s.x[k] {
			dx, db := next[i]-x, after[i]-before[i]
			moved, changed, strength = moved+dx*dx, changed+db*db, strength+before[i]*before[i]
			if db*db > worst {
				worst = db * db
			}
		}
	}
	n, noise := float64(s.x.Len()), samplingNoise(s.Particles)
	s.measure()
	// A group that drifts fast as a whole must still resolve how the drift spreads it.
	resolved := 16 * (2 * s.temperature * h * n * float64(s.dim))
	if s.kicks != nil || s.temperature == 0 {
		// Without noise, the group's own width is what must be resolved.
		resolved = cmp.Or(resolved+noise*n*s.narrowest, moved)
	}
	typical, stiffest := math.Sqrt(ratio(changed, min(moved, resolved))), math.Sqrt(ratio(worst*n, moved))
	step := min(0.7*math.Sqrt(noise)/typical, 1/stiffest, s.longest)
	if s.kicks != nil {
		step = min(step, s.kicks.ideal(h, noise))
	}
	if s.kicks != nil || s.field != nil {
		// Where the noise or the motion sets in from zero, or a pole from a point, no step is short beside its change.
		const shortest = 1e-4
		step = max(step, shortest*noise*span)
	}
	return min(step, s.atEdges(strength, noise, span))
}

// measure sets narrowest, if the steps depend on it.
func (s *heun) measure() {
	const enough = 16
	if s.x.Len() < enough || s.kicks == nil && s.absorber == nil {
		return
	}
	s.narrowest = math.Inf(1)
	for _, coordinate := range s.x {
		s.narrowest = min(s.narrowest, stat.Variance(coordinate, nil))
	}
}

// atEdges returns the step that walls, supports and exits call for, given the sum of the squares of the drift.
func (s *heun) atEdges(strength, noise, span float64) float64 {
	const shortest, leastWithExits = 1e-2, 32
	step, least := math.Inf(1), shortest*noise*span
	if s.wall != nil && s.temperature > 0 {
		// Reflection is exact for a flat wall and no drift; the error is first order in either.
		size := cmp.Or(s.wall.Size, math.Inf(1))
		if step = min(3*noise*s.temperature*float64(s.x.Len())/strength, noise*size*size/(40*s.temperature)); s.kicks != nil {
			step = max(step, least)
		}
	}
	if s.absorber != nil {
		// A bridge knows no walls and no seams, so a step must not reach from those to an exit.
		if step = min(step, span/leastWithExits); s.wall != nil || s.wrap != nil {
			step = min(step, max(ratio(math.Sqrt(noise)*s.narrowest, 2*s.temperature), least))
		}
	}
	for _, support := range s.supports {
		if support != nil {
			step = min(step, support.layer*support.layer/(2*s.temperature))
		}
	}
	return step
}

// samplingNoise returns the relative noise of n particles, below which a bias is kept.
func samplingNoise(n int) float64 { return 1 / math.Sqrt(float64(max(n, 2000))) }
