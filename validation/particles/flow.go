package particles

import (
	"context"
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"

	"gonum.org/v1/gonum/floats"

	"github.com/fempde/fempde/internal/audit"
	"github.com/fempde/fempde/internal/par"
	"github.com/fempde/fempde/internal/region"
	"github.com/fempde/fempde/pde"
	"github.com/fempde/fempde/pde/transport"
	"github.com/fempde/fempde/validation/internal/law"
	"github.com/fempde/fempde/validation/internal/torus"
)

// Flow carries points along the velocity of a solved path of densities, such as a
// transport. The solution's Evaluate must give the density and the velocity at any
// time of the run. logInitial is the log-density at the start, and may be nil if the
// start is a frame.
//
// Paths from given points are followed to about the problem's tolerance, in units of the
// density's spread, and those of draws to well below the sampling noise. Since the flow carries one density to the next, the log-Jacobian is
// ln ρ(start, x₀) − ln ρ(t, x).
func Flow(ctx context.Context, solution pde.Solution, settings *pde.Settings, logInitial pde.Func, o Options) (*Result, error) {
	frames := solution.Report().Frames
	if len(frames) == 0 {
		return nil, errors.New("the solve ended before its first frame")
	}
	if o.Times == nil {
		for _, frame := range frames {
			o.Times = append(o.Times, frame.Time)
		}
	}
	p, err := newPlan(settings, settings.Domain.Dim, o)
	if err != nil {
		return nil, err
	}
	if logInitial == nil {
		p.start = frames[0].Time
	}
	initial, err := initialLaw(ctx, solution, settings.Domain, region.Density{Key: "transport.log_density", Log: logInitial, Time: p.start})
	if err != nil {
		return nil, err
	}
	// Scouts are carried along, to measure the spread however few the points are.
	scouts, err := initial.Draw(ctx, 64, rand.New(rand.NewPCG(1, 2)))
	if err != nil {
		return nil, err
	}
	x, err := p.begin(ctx, func() (*law.Law, error) { return initial, nil })
	if err != nil {
		return nil, err
	}
	f := &flow{plan: p, domain: settings.Domain, solution: solution, tolerance: max(settings.Target(), 1e-10), x: law.Join(x, scouts)}
	if p.From == nil {
		f.tolerance = max(f.tolerance, min(pde.DefaultTolerance, 0.02/math.Sqrt(float64(p.total()))))
	}
	path, continuous := solution.(*transport.Solution)
	if f.jumps = !continuous; continuous {
		// The rarest of the draws must stay where the velocity is known.
		f.solution = path.ForPaths(f.tolerance, math.Log(float64(f.x.Len()))+9)
	}
	before, err := logDensity(ctx, solution, x, p.start)
	if err != nil {
		return nil, err
	}
	result, err := p.run(ctx, f.x, f.x.Len(), func(int, pde.Points, *rand.Rand) mover { return f })
	if err != nil {
		return nil, err
	}
	for k, t := range result.Times {
		result.Frames[k] = result.Frames[k].Slice(0, p.total())
		after, err := logDensity(ctx, solution, result.Frames[k], t)
		if err != nil {
			return nil, err
		}
		result.LogJacobian = append(result.LogJacobian, floats.SubTo(after, before, after))
	}
	return result, nil
}

func initialLaw(ctx context.Context, solution pde.Solution, domain pde.Domain, d region.Density) (*law.Law, error) {
	if d.Log != nil {
		return law.OfFormula(ctx, domain, d)
	}
	fields, err := solution.Fields(ctx)
	if err != nil {
		return nil, err
	}
	return law.OfFrame(solution, fields, 0)
}

// flow follows each path by Runge–Kutta steps of order 4, and halves the steps of
// those paths on which one step and two half steps disagree.
//
// The velocity at a new time costs a solve. So once the five times of a step show
// it to be smooth in time, those paths are tracked through its interpolant instead.
type flow struct {
	*plan
	domain    pde.Domain
	solution  pde.Solution
	tolerance float64
	x         pde.Points
	leg       leg
	// jumps says that the velocity may jump at the frames.
	jumps bool
	// wide is the latest panel over several legs, and bridged says that it is smooth.
	wide    panel
	bridged bool
	// spread is that of the density, and allowed the error of one step.
	spread, allowed float64
	// evaluated counts the points at which the velocity was taken, and stepped their steps.
	evaluated, stepped int
}

// panel is a stretch of time, at whose evenly spaced nodes the velocity is solved for.
type panel struct{ from, to float64 }

const (
	panelNodes = 5
	// deepestSolve bounds the halvings of a leg.
	deepestSolve = 9
)

func (p panel) node(j int) float64 {
	if j == panelNodes-1 {
		return p.to
	}
	return p.from + (p.to-p.from)*float64(j)/(panelNodes-1)
}

func (f *flow) work() Work {
	return Work{Steps: par.Chunks(f.stepped, f.x.Len()), ForceEvaluations: par.Chunks(f.evaluated, f.x.Len())}
}

func logDensity(ctx context.Context, solution pde.Solution, x pde.Points, t float64) ([]float64, error) {
	values, err := solution.Evaluate(ctx, x, t)
	if err != nil {
		return nil, err
	}
	return values.Field("log_density"), nil
}

// solved returns the velocity at time t.
func (f *flow) solved(ctx context.Context, x pde.Points, t float64) (pde.Points, error) {
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	if k := floats.NearestIdx(f.Times, t); math.Abs(f.Times[k]-t) < 1e-12*(f.leg.to-f.leg.from) {
		t = f.Times[k] // which may have been solved for already
	}
	if f.jumps {
		// A recovered velocity jumps at the frames: take it from within the leg.
		hair := 1e-7 * (f.leg.to - f.leg.from)
		t = min(max(t, f.leg.from+hair), f.leg.to-hair)
	}
	values, err := f.solution.Evaluate(ctx, x, t)
	if err != nil {
		return nil, err
	}
	v, rows := pde.NewPoints(f.dim, x.Len()), values.Field("velocity")
	for k := range v {
		for i := range v[k] {
			v[k][i] = rows[i*f.dim+k]
		}
	}
	return v, nil
}

func (f *flow) velocity(ctx context.Context, x pde.Points, t float64) (pde.Points, error) {
	f.evaluated += x.Len()
	return f.solved(ctx, x, t)
}

// step returns the end of one classical Runge–Kutta step through the given start,
// middle and end. slope is the velocity at the start, or nil.
func (f *flow) step(ctx context.Context, x, slope pde.Points, times [3]float64) (end pde.Points, err error) {
	if slope == nil {
		if slope, err = f.velocity(ctx, x, times[0]); err != nil {
			return nil, err
		}
	}
	h, stage, end := times[2]-times[0], pde.NewPoints(f.dim, x.Len()), law.Clone(x)
	addScaled(end, end, h/6, slope)
	for k, weight := range []float64{1. / 3, 1. / 3, 1. / 6} {
		t := times[1+k/2]
		addScaled(stage, x, t-times[0], slope)
		f.wall.Keep(x, stage)
		if slope, err = f.velocity(ctx, stage, t); err != nil {
			return nil, err
		}
		addScaled(end, end, h*weight, slope)
	}
	f.wall.Keep(x, end)
	return end, nil
}

func (f *flow) advance(ctx context.Context, l leg) error {
	scouts := f.x.Slice(f.total(), f.x.Len())
	f.leg, f.spread = l, bulkSpread(torus.New(f.domain, scouts, nil).Unroll(scouts))
	f.allowed = f.tolerance * f.spread
	all := make([]int, f.x.Len())
	for i := range all {
		all[i] = i
	}
	for k := range l.steps {
		at := func(share float64) float64 { return l.to - (l.to-l.from)*(1-(float64(k)+share)/float64(l.steps)) }
		end, err := f.step(ctx, f.x, nil, [3]float64{max(at(0), l.from), at(0.5), at(1)})
		if err != nil {
			return err
		}
		if !finite(end) {
			return diverged(at(0), l)
		}
		assign(f.x, end)
		f.stepped += f.x.Len()
	}
	if l.steps > 0 {
		return nil
	}
	span := panel{l.from, l.to}
	if err := f.bridge(ctx); err != nil {
		return err
	}
	if f.bridged {
		return f.track(ctx, all, span, f.wide)
	}
	return f.follow(ctx, all, span, 0)
}

// bridge tries to span the coming legs with one panel. That saves solves where frames
// are close together, unless the points are so many that interpolating costs more.
func (f *flow) bridge(ctx context.Context) (err error) {
	const manyPoints = 30_000
	if f.bridged = f.bridged && f.leg.to <= f.wide.to; f.bridged || f.jumps || f.x.Len() > manyPoints {
		return nil
	}
	// If the frames are evenly spaced, a panel that fails has wasted no solve.
	ahead := f.Times[slices.Index(f.Times, f.leg.to):]
	for legs := 4; legs > 1 && !f.bridged && err == nil; legs /= 2 {
		if legs > len(ahead) {
			continue
		}
		f.wide = panel{f.leg.from, ahead[legs-1]}
		if err = f.solveNodes(ctx, f.wide); err == nil {
			f.bridged, err = f.smooth(ctx, f.x, f.wide)
		}
	}
	return err
}

// solveNodes solves at the nodes of a panel side by side. The solution keeps them.
func (f *flow) solveNodes(ctx context.Context, span panel) error {
	return par.Each(panelNodes, func(j int) error {
		_, err := f.solved(ctx, f.x.Slice(0, 1), span.node(j))
		return err
	})
}

// follow carries the given points across a span of time.
func (f *flow) follow(ctx context.Context, points []int, span panel, depth int) error {
	x := law.Pick(f.x, points)
	whole, halves, err := f.tryBoth(ctx, x, points, span)
	if err != nil {
		return err
	}
	var failed []int
	for j, i := range points {
		gap := 0.0
		for k := range x {
			gap += math.Abs(halves[k][j] - whole[k][j])
		}
		// The error of the halves is about a fifteenth of the gap.
		if !(gap <= 5*f.allowed) {
			failed = append(failed, i)
			continue
		}
		for k := range x {
			f.x[k][i] = halves[k][j]
		}
		f.stepped += 2
	}
	if len(failed) == 0 {
		return nil
	}
	smooth, err := f.smooth(ctx, law.Pick(f.x, failed), span)
	switch {
	case err != nil:
		return err
	case smooth || depth == deepestSolve:
		return f.track(ctx, failed, span, span)
	}
	if err := f.follow(ctx, failed, panel{span.from, span.node(2)}, depth+1); err != nil {
		return err
	}
	return f.follow(ctx, failed, panel{span.node(2), span.to}, depth+1)
}

// tryBoth returns the ends of one step, and of two half steps, across span.
func (f *flow) tryBoth(ctx context.Context, x pde.Points, points []int, span panel) (whole, halves pde.Points, err error) {
	if err := f.solveNodes(ctx, span); err != nil {
		return nil, nil, err
	}
	slope, err := f.velocity(ctx, x, span.from)
	if err != nil {
		return nil, nil, err
	}
	if j := slices.IndexFunc(slope[0], math.IsNaN); j >= 0 {
		return nil, nil, f.lost(points[j], span.from)
	}
	if whole, err = f.step(ctx, x, slope, [3]float64{span.from, span.node(2), span.to}); err != nil {
		return nil, nil, err
	}
	if halves, err = f.step(ctx, x, slope, [3]float64{span.from, span.node(1), span.node(2)}); err != nil {
		return nil, nil, err
	}
	halves, err = f.step(ctx, halves, nil, [3]float64{span.node(2), span.node(3), span.to})
	return whole, halves, err
}

// lost returns the error for a path that has left the place where the velocity is known.
func (f *flow) lost(i int, t float64) error {
	where := fmt.Sprintf("at %s and t = %.6g the density is too small for the velocity to be known; a smaller tolerance reaches farther", audit.Format(f.x.At(i)), t)
	if f.From != nil && i < f.total() {
		return pde.Refuse("from", "row %d: %s", i+1, where)
	}
	return errors.New("a path was lost: " + where)
}
