package langevin

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"slices"

	"github.com/fempde/fempde/internal/par"
	"github.com/fempde/fempde/pde"
	"github.com/fempde/fempde/pde/evolve"
	"github.com/fempde/fempde/pde/internal/estimate"
	"github.com/fempde/fempde/pde/langevin/internal/band"
)

// elements solves a design by Galerkin differences. The design's axes only bound their cells.
type elements struct {
	*design
	// budget bounds the work of each run.
	budget float64
	// plans has the grids of the plan, of which firstPlan is that of the first run.
	plans     *climber
	firstPlan int
	// fixedAxes is nil unless the settings fix the mesh.
	fixedAxes []line
	// atRest is whether the start is the plan.
	atRest bool
}

// prepare finds the plan's grids and the observables' patches.
func (d *elements) prepare(ctx context.Context) (err error) {
	p := d.problem
	// The elements read only the gradients.
	if key, err := d.findJump(ctx); err != nil {
		return err
	} else if key != "" {
		return pde.Refuse(key, "it jumps, which takes an epsilon above 0 and a mesh.degree of 1")
	}
	if p.Mesh.Fixed() {
		d.implicit = true // which takes the most memory
		if d.fixedAxes, err = d.fixedLines(d.checkNodes); err != nil {
			return err
		}
	}
	if p.Epsilon > 0 {
		still, own := *p, *d.design
		still.Time, still.Mesh = pde.Time{Start: p.Time.Start, End: p.Time.Start}, pde.Resolution{}
		own.problem, own.axes = &still, slices.Clone(d.axes)
		coarse, err := own.resolve(ctx, d.coarse)
		if err != nil {
			return err
		}
		for a := range own.axes {
			own.axes[a].sumsOnly = true
		}
		d.plans, d.atRest = &climber{design: &own, levels: map[int]*level{}}, newMeter(coarse, nil).atRest
		if d.firstPlan, err = d.plans.settled(ctx); err != nil {
			return err
		}
	}
	d.onTiles = true
	return d.inspectObservables(ctx, d.masses)
}

// settled returns the first level whose plan the next confirms to a part of the tolerance,
// or the last one that a next follows.
func (c *climber) settled(ctx context.Context) (int, error) {
	if _, err := c.numbered(ctx, 0); err != nil {
		return 0, err
	}
	for k := 0; ; k++ {
		next, err := c.numbered(ctx, k+1)
		if stop := (*pde.ToleranceError)(nil); k > 0 && ctx.Err() == nil && errors.As(err, &stop) {
			return k - 1, nil
		} else if err != nil {
			return 0, err
		}
		changes := estimate.Changes([]pde.Frame{{Quantities: next.optimum}}, []pde.Frame{{Quantities: c.levels[k].optimum}})
		if !slices.ContainsFunc(changes, func(q estimate.Change) bool { return q.Difference > firstAccuracy*c.problem.Target()*q.Scale }) {
			return k, nil
		}
	}
}

// passage is one run of the elements through the frames.
type passage struct {
	// number counts the runs, each of which is more accurate than the last.
	number  int
	report  pde.Report
	frames  []band.Density
	plan    *level
	atStart pde.Quantities
	// stopped says why frames are missing.
	stopped   error
	tolerance float64
}

// Excess implements [pde.Attempt].
func (p *passage) Excess() float64 {
	_, excess := p.report.Worst(p.tolerance)
	return excess
}

const (
	// firstAccuracy is the roughness that the first run allows, over the tolerance, and gain
	// the factor by which that falls from run to run.
	firstAccuracy, gain = 0.1, 8
	// leastAccuracy is the roughness of round-off.
	leastAccuracy = 1e-14
)

// solveByElements runs the elements twice side by side, and then ever more finely until two
// runs agree. Their difference is the finer one's estimate.
func (d *design) solveByElements(ctx context.Context, budget float64) (*Solution, error) {
	p, e := d.problem, &elements{design: d, budget: budget}
	if err := e.prepare(ctx); err != nil {
		return nil, pde.Overdue(ctx, err)
	}
	first := make([]*passage, 2)
	if p.Mesh.Fixed() {
		first = first[:1]
	}
	err := par.Each(len(first), func(job int) (err error) {
		k := len(first) - 1 - job
		first[k], err = e.pass(ctx, k)
		return err
	})
	if err != nil {
		return nil, err
	}
	best := first[len(first)-1]
	if len(first) > 1 {
		best.compare(first[0], d.tail, p)
	}
	if best.stopped != nil || len(first) == 1 {
		best.report.Converged = best.stopped == nil
		return best.solution(p), best.stopped
	}
	best, limit, err := pde.Converge(ctx, best, func(last *passage) (*passage, error) {
		next, err := e.pass(ctx, last.number+1)
		if err != nil {
			return nil, err
		} else if next.stopped != nil {
			return nil, next.stopped
		}
		next.compare(last, d.tail, p)
		return next, nil
	})
	if err != nil {
		return nil, err
	}
	err = best.report.Judge(p.Target(), limit)
	return best.solution(p), err
}

// equation returns what the elements solve, on cells that are at most a share of the coarsest grid's.
func (d *elements) equation(share float64) *band.Equation {
	p := d.problem
	e := &band.Equation{Time: p.Time, Epsilon: p.Epsilon, CostGradient: p.CostGradient, LogStart: p.LogInitial, Rarity: 1, Budget: d.budget}
	if slices.ContainsFunc(d.masses.sources[:], func(at []float64) bool { return at != nil }) {
		e.Rarity = math.Exp(-d.lift)
	}
	for a, axis := range d.axes {
		stretch := axis.stretch()
		e.LogMarginals[a], e.Gradients[a] = p.logDensity(a), p.Marginals[a].Gradient
		e.Ends[a], e.Walls[a] = [2]float64{axis.lo, axis.hi}, axis.walled
		e.Widest[a] = func(x float64) float64 { return share / stretch.Slope(x) }
	}
	return e
}

// pass makes run number k. One that stops early keeps its frames.
func (d *elements) pass(ctx context.Context, k int) (*passage, error) {
	p := d.problem
	out := &passage{number: k, tolerance: p.Target(), report: pde.Report{Equation: equation, Discretisation: "Galerkin differences"}}
	accuracy := firstAccuracy * p.Target() / math.Pow(gain, float64(k))
	if accuracy < leastAccuracy {
		return nil, &pde.ToleranceError{Limit: "round-off hides any further gain: ask for a looser tolerance"}
	}
	var err error
	if p.Epsilon > 0 {
		if out.plan, err = d.plans.numbered(ctx, d.firstPlan+k); err != nil {
			return nil, err
		}
		out.report.Results = slices.Clone(out.plan.optimum)
	}
	var run *band.Run
	if e := d.equation(coarsest / float64(parts(k+1))); p.Mesh.Fixed() {
		var axes [2]*band.Axis
		for a, l := range d.fixedAxes {
			axes[a] = band.NewAxis(l.Line, max(1, p.Mesh.Degree))
		}
		run = e.StartOn(axes, accuracy/gain)
	} else if run, err = e.Start(ctx, cmp.Or(p.Mesh.Degree, band.MaxDegree), accuracy); err != nil {
		return nil, halted(ctx, err, p.Time.Start)
	}
	out.atStart = d.energiesOf(run, out.plan)
	for _, t := range p.Time.Frames() {
		if k > 0 || p.Mesh.Fixed() {
			p.Tell(fmt.Sprintf("t = %.4g", run.Now()), (run.Now()-p.Time.Start)/(p.Time.End-p.Time.Start))
		}
		frame, err := pde.Frame{Time: t}, run.Advance(ctx, t)
		if err == nil {
			frame.Quantities, err = d.read(ctx, run, out.plan, t)
		}
		if err != nil {
			out.stopped = halted(ctx, err, run.Now())
			break
		}
		out.frames = append(out.frames, run.Clone())
		out.report.Frames = append(out.report.Frames, frame)
	}
	out.report.Unknowns = run.Largest
	evolve.ScaleByRun(out.report.Frames, out.atStart, runScaled())
	return out, nil
}

// halted returns the error of a run that could not go on from time t.
func halted(ctx context.Context, cause error, t float64) error {
	switch {
	case ctx.Err() != nil:
		return pde.Overdue(ctx, &pde.ToleranceError{Limit: fmt.Sprintf("the run was interrupted at t = %.4g", t)})
	case errors.Is(cause, band.ErrThin):
		return &pde.ToleranceError{Limit: fmt.Sprintf("at t = %.4g %v: end the run sooner, raise epsilon or loosen the tolerance", t, cause)}
	}
	return &pde.ToleranceError{Limit: fmt.Sprintf("the run stopped at t = %.4g: %v", t, cause)}
}

// compare sets the errors from a coarser run, and keeps the frames that both have. tail is
// the share of a result that lies outside the region.
func (p *passage) compare(coarse *passage, tail float64, problem *Problem) {
	if n := len(coarse.frames); n < len(p.frames) {
		p.frames, p.report.Frames, p.stopped = p.frames[:n], p.report.Frames[:n], coarse.stopped
	}
	with := func(r *pde.Report) []pde.Frame { return append([]pde.Frame{{Quantities: r.Results}}, r.Frames...) }
	estimate.Add(estimate.Changes(with(&p.report), with(&coarse.report)), p.tolerance, tail+estimate.RoundOff)
	p.report.HasErrors = true
	for k := range p.report.Frames {
		doubtDecay(&p.report.Frames[k], coarse.report.Frames[k])
	}
	for k := 0; k < len(p.frames) && !problem.NumbersOnly; k++ {
		frame := &p.report.Frames[k]
		frame.Quantities = append(frame.Quantities, pde.Quantity{Name: "field_error", Value: p.frames[k].Distance(coarse.frames[k]), Role: pde.Diagnostic})
	}
}

// doubtDecay adds the relative error of a frame's divergence to that of its rate, and leaves the
// rate out if the divergence is lost in it.
func doubtDecay(frame *pde.Frame, coarse pde.Frame) {
	at := slices.IndexFunc(frame.Quantities, func(q pde.Quantity) bool { return q.Path() == "decay_rate" })
	if at < 0 {
		return
	}
	kl, _ := frame.Find("kl")
	other, _ := coarse.Find("kl")
	rate, doubt := &frame.Quantities[at], math.Abs(other.Value/kl.Value-1)
	if rate.Error += doubt * math.Abs(rate.Value); !(doubt < 1 && rate.Error < math.Abs(rate.Value)) {
		frame.Quantities = slices.Delete(frame.Quantities, at, at+1)
	}
}
