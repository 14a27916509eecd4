package validation

import (
	"context"
	"math"
	"math/rand/v2"
	"slices"

	"github.com/fempde/fempde/pde"
	"github.com/fempde/fempde/validation/internal/law"
	"github.com/fempde/fempde/validation/internal/random"
	"github.com/fempde/fempde/validation/particles"
)

func (j *job) exact(ctx context.Context) (*particles.Result, error) {
	r, err := j.solved(ctx)
	if err != nil {
		return nil, err
	}
	result, rng := &particles.Result{Times: r.times(), Systems: j.Replicas}, random.New(j.Seed, random.Sampling)
	n := j.Particles * j.Replicas
	if exitsOf(j.problem) != nil {
		result.Departures = r.drawDepartures(n, rng)
	}
	for frame := range result.Times {
		j.problem.Settings().Tell("drawing", float64(frame)/float64(len(result.Times)))
		x, err := r.draw(ctx, frame, n, result.ExitTime, rng)
		if err != nil {
			return nil, err
		}
		if isSolid(j.problem) {
			x = law.Revolve(x, rng)
		}
		result.Frames = append(result.Frames, x)
	}
	if len(result.Frames) == 0 {
		return nil, errNoFrames
	}
	if j.problem.Equation == "coulomb" {
		result.Times = nil
	}
	return result, nil
}

// draw returns n draws of a frame. Those that have left by its time are NaN.
func (r *Reference) draw(ctx context.Context, frame, n int, exitTimes []float64, rng *rand.Rand) (x pde.Points, err error) {
	t := r.times()[frame]
	if exitTimes == nil || slices.ContainsFunc(exitTimes, func(left float64) bool { return !(left <= t) }) {
		l, err := r.law(ctx, frame)
		if err != nil {
			return nil, err
		}
		if x, err = l.Draw(ctx, n, rng); err != nil {
			return nil, err
		}
	} else {
		x = pde.NewPoints(len(r.problem.Coordinates), n)
	}
	for i, left := range exitTimes {
		for k := 0; k < len(x) && left <= t; k++ {
			x[k][i] = math.NaN()
		}
	}
	return x, nil
}

// drawDepartures draws for each of n particles its exit, and the first frame in which it is missing.
func (r *Reference) drawDepartures(n int, rng *rand.Rand) particles.Departures {
	type way struct {
		exit int32
		time float64
	}
	exits := exitsOf(r.problem)
	ways, below, before, total := []way(nil), []float64(nil), make([]float64, len(exits)), 0.0
	for frame, t := range r.times() {
		for e, exit := range exits {
			rise := max(0, r.quantity(frame, pde.Exited+"."+exit.Name).Value-before[e])
			before[e], total = before[e]+rise, total+rise
			ways, below = append(ways, way{int32(e), t}), append(below, total)
		}
	}
	d := particles.NewDepartures(n)
	for i := range n {
		if k, _ := slices.BinarySearch(below, rng.Float64()); k < len(ways) {
			d.Exit[i], d.ExitTime[i] = ways[k].exit, ways[k].time
		}
	}
	return d
}
