package particles

import (
	"context"
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"

	"github.com/fempde/fempde/pde"
	"github.com/fempde/fempde/validation/internal/law"
)

// brisk returns a speed that carries a point several spreads within a panel.
func (f *flow) brisk(span panel) float64 { return 4 * f.spread / (span.to - span.from) }

// tame returns the velocities at node j in a form that can be interpolated even between
// modes, where they vary by orders of magnitude: v/s, and then ln s as a last component,
// for s² = |v|² + brisk².
func (f *flow) tame(ctx context.Context, x pde.Points, span panel, j int) (pde.Points, error) {
	v, err := f.solved(ctx, x, span.node(j))
	if err != nil {
		return nil, err
	}
	logs, brisk := lengths(v), f.brisk(span)
	for i, speed := range logs {
		speed = math.Hypot(speed, brisk)
		for k := range v {
			v[k][i] /= speed
		}
		logs[i] = math.Log(speed)
	}
	return append(v, logs), nil
}

// smooth reports whether the velocity at x can be interpolated across span. The error of
// that is a small part of the fourth difference. It is judged in the mean square over
// all the points, as the velocity itself is, and no few points decide.
func (f *flow) smooth(ctx context.Context, x pde.Points, span panel) (bool, error) {
	const part, loudest = 0.01, 10
	difference := pde.NewPoints(f.dim+1, x.Len())
	for j, weight := range []float64{1, -4, 6, -4, 1} {
		v, err := f.tame(ctx, x, span, j)
		if err != nil {
			return false, err
		}
		addScaled(difference, difference, weight, v)
	}
	sum, unit := 0.0, part*f.brisk(span)*(span.to-span.from)/f.allowed
	for _, size := range lengths(difference) {
		e := min(loudest, unit*size)
		sum += e * e
	}
	return sum <= float64(f.x.Len()), nil
}

// interpolate returns the velocity of each point of x at its own time.
func (f *flow) interpolate(ctx context.Context, x pde.Points, times []float64, span panel) (pde.Points, error) {
	f.evaluated += x.Len()
	sum, weights := pde.NewPoints(f.dim+1, x.Len()), make([]float64, x.Len())
	for j := range panelNodes {
		v, err := f.tame(ctx, x, span, j)
		if err != nil {
			return nil, err
		}
		for i, t := range times {
			weights[i] = 1
			for other := range panelNodes {
				if other != j {
					weights[i] *= ((t-span.from)/(span.to-span.from)*(panelNodes-1) - float64(other)) / float64(j-other)
				}
			}
		}
		for k := range sum {
			floats.Add(sum[k], floats.MulTo(v[k], v[k], weights))
		}
	}
	for i, logSpeed := range sum[f.dim] {
		weights[i] = math.Exp(logSpeed)
	}
	for k := range f.dim {
		floats.Mul(sum[k], weights)
	}
	return sum[:f.dim], nil
}

// tracks holds paths that each have their own time and step.
type tracks struct {
	points       []int
	x, slope     pde.Points
	times, steps []float64
}

// track carries the given points across span by the Bogacki–Shampine pair, with the
// velocity interpolated between the nodes of a panel. A step may be far below the resolution of the time, as it is for a point that races between modes.
func (f *flow) track(ctx context.Context, points []int, span, nodes panel) (err error) {
	const mostRounds = 20_000
	length := span.to - span.from
	p := tracks{points: points, x: law.Pick(f.x, points),
		times: slices.Repeat([]float64{span.from}, len(points)), steps: slices.Repeat([]float64{length}, len(points))}
	if p.slope, err = f.interpolate(ctx, p.x, p.times, nodes); err != nil {
		return err
	}
	for round := 0; len(p.points) > 0; round++ {
		if round == mostRounds || floats.Min(p.steps) < 1e-280*length {
			return f.lost(p.points[floats.MinIdx(p.steps)], p.times[floats.MinIdx(p.steps)])
		}
		if err := f.tryTracks(ctx, &p, span, nodes); err != nil {
			return err
		}
		var going []int
		for j, i := range p.points {
			for k := range p.x {
				f.x[k][i] = p.x[k][j]
			}
			if p.steps[j] = min(p.steps[j], span.to-p.times[j]); p.steps[j] > 0 {
				p.points[len(going)], going = i, append(going, j)
			}
		}
		clocks := law.Pick(pde.Points{p.times, p.steps}, going)
		p = tracks{p.points[:len(going)], law.Pick(p.x, going), law.Pick(p.slope, going), clocks[0], clocks[1]}
	}
	return nil
}

// tryTracks tries one step of each path, keeps those that are accurate, and sets the next steps.
//
// Between modes the speed varies by orders of magnitude and the direction hardly at all. A
// path that races is therefore stepped by its length, with time as one more unknown.
func (f *flow) tryTracks(ctx context.Context, p *tracks, span, nodes panel) (err error) {
	n, brisk := len(p.points), f.brisk(nodes)
	speeds, racing := lengths(p.slope), make([]bool, n)
	for j, speed := range speeds {
		racing[j] = speed > 2*brisk && p.steps[j] < (span.to-p.times[j])/4
	}
	// moves holds, for each stage, what a whole step at its velocity adds to the place and the time.
	var moves []pde.Points
	record := func(v pde.Points) {
		move := append(law.Clone(v), slices.Clone(p.steps))
		for j, speed := range lengths(v) {
			if racing[j] {
				move[f.dim][j] *= math.Hypot(speeds[j], brisk) / math.Hypot(speed, brisk)
			}
		}
		for k := range v {
			floats.Mul(move[k], move[f.dim])
		}
		moves = append(moves, move)
	}
	combine := func(sum pde.Points, weights []float64) pde.Points {
		for stage, weight := range weights {
			addScaled(sum, sum, weight, moves[stage])
		}
		return sum
	}
	var next, slope pde.Points
	record(p.slope)
	for _, weights := range bogackiShampine {
		next = combine(append(law.Clone(p.x), slices.Clone(p.times)), weights)
		f.wall.Keep(p.x, next[:f.dim])
		if slope, err = f.interpolate(ctx, next[:f.dim], next[f.dim], nodes); err != nil {
			return err
		}
		record(slope)
	}
	gaps := combine(pde.NewPoints(f.dim+1, n), bogackiShampineError)
	floats.Scale(brisk, gaps[f.dim])
	for j, gap := range lengths(gaps) {
		h, excess := p.steps[j], gap/(2*f.allowed) // the estimate is of the lower order, and so too large
		if racing[j] && next[f.dim][j] > span.to {
			excess = math.NaN()
		}
		if excess <= 1 {
			for k := range p.x {
				p.x[k][j], p.slope[k][j] = next[k][j], slope[k][j]
			}
			if h >= span.to-p.times[j] {
				next[f.dim][j] = span.to
			}
			p.times[j], h = next[f.dim][j], moves[len(moves)-1][f.dim][j]
			f.stepped++
		}
		if p.steps[j] = nextStep(h, excess); racing[j] { // a long step might jump a mode
			p.steps[j] = min(p.steps[j], f.spread/4/floats.Norm(p.slope.At(j), 2))
		}
	}
	return nil
}
