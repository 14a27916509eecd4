package langevin

import (
	"context"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/fempde/fempde/pde"
	"github.com/fempde/fempde/pde/evolve"
)

// budget is the most work for one grid, in nodes times evaluations of the rate:
// a minute or two.
const budget = 1e10

// Solve solves the problem to its tolerance. If that is missed, or the run is
// interrupted, it returns what it has together with a [*pde.ToleranceError]. What it
// has is nil if it saw at the outset that there was no hope.
//
// A problem whose time ends at its start costs no steps, and still has the plan.
func Solve(ctx context.Context, p Problem) (*Solution, error) {
	began := time.Now()
	p, err := p.Complete()
	if err != nil {
		return nil, err
	}
	p.Tell("choosing the meshes", 0)
	d, err := newDesign(ctx, &p)
	if err != nil {
		return nil, pde.Overdue(ctx, err)
	}
	designed := time.Since(began).Seconds()
	s, err := d.solve(ctx)
	if s != nil && p.Steady != nil {
		s, err = s.settle(ctx, err)
	}
	if s != nil {
		total := time.Since(began).Seconds()
		s.report.Seconds = pde.Seconds{Total: total, Mesh: designed, Solve: total - designed}
	}
	return s, err
}

// solveByVolumes extrapolates finite volumes over a sequence of grids.
func (d *design) solveByVolumes(ctx context.Context) (*Solution, error) {
	if err := d.prepareVolumes(ctx); err != nil {
		return nil, pde.Overdue(ctx, err)
	}
	p, c := d.problem, &climber{design: d, levels: map[int]*level{0: d.fixed}}
	ladder := evolve.Ladder{Settings: &p.Settings, First: p.firstLevels(), RunScaled: runScaled(), Budget: budget,
		Level: func(k int) (*evolve.Level, error) { return c.rung(ctx, k) }}
	result, err := ladder.Solve(ctx)
	if result == nil {
		return nil, err
	}
	return c.solution(ctx, result), err
}

// firstLevels returns the number of grids that are run before the first estimate.
func (p *Problem) firstLevels() int {
	if p.moves() {
		return 4
	}
	return 3
}

// climber builds the levels of a ladder, and keeps them.
type climber struct {
	*design
	mutex  sync.Mutex
	levels map[int]*level
}

// rung returns level k with a system of its own.
func (c *climber) rung(ctx context.Context, k int) (*evolve.Level, error) {
	l, err := c.numbered(ctx, k)
	if err != nil {
		return nil, err
	}
	f := newFlow(l)
	m := newMeter(l, f)
	rung := &evolve.Level{System: f, Start: f.state(l.start()), Spacing: 1 / float64(parts(k)), Done: f.dropPreconditioner,
		Measure: func(y []float64, t float64) evolve.Reading { return m.measure(ctx, y, t) }}
	if c.implicit {
		f.ballast = newBallast(l)
	} else {
		rung.EulerStep = f.eulerStep
	}
	return rung, nil
}

func (c *climber) numbered(ctx context.Context, k int) (*level, error) {
	c.mutex.Lock()
	l := c.levels[k]
	c.mutex.Unlock()
	if l != nil {
		return l, nil
	}
	if err := c.checkNodes(c.nodes(parts(k))); err != nil {
		return nil, &pde.ToleranceError{Limit: fmt.Sprintf("%v: ask for a looser tolerance", err)}
	}
	l, err := c.level(ctx, c.linesAt(parts(k)))
	if ctx.Err() != nil {
		return nil, pde.Overdue(ctx, &pde.ToleranceError{Limit: "the run was interrupted while a plan was being found"})
	} else if err != nil {
		return nil, err
	}
	c.mutex.Lock()
	defer c.mutex.Unlock()
	c.levels[k] = l
	return l, nil
}

// solution returns the ladder's result as a solution.
func (c *climber) solution(ctx context.Context, result *evolve.Result) *Solution {
	p := c.problem
	finest := c.levels[result.Runs[len(result.Runs)-1].Index]
	s := &Solution{problem: p, report: &result.Report}
	s.report.Equation, s.report.Unknowns, s.report.Results = equation, finest.size, finest.optimum
	if s.report.Discretisation = "finite volumes on a grid"; s.report.HasErrors {
		s.report.Discretisation += ", with Richardson extrapolation"
	}
	// The plan's numbers rode along in every frame, to be extrapolated with the rest.
	for i := range s.report.Frames {
		frame := &s.report.Frames[i]
		s.report.Results = nil
		frame.Quantities = slices.DeleteFunc(frame.Quantities, func(q pde.Quantity) bool {
			_, isResult := finest.optimum.Find(q.Path())
			if isResult {
				s.report.Results = append(s.report.Results, q)
			}
			return isResult
		})
		for j := range frame.Quantities {
			// An extrapolation can overshoot zero, which is then nearer to the truth.
			if q := &frame.Quantities[j]; q.Group == "" && slices.Contains([]string{"kl", "projected_fisher", "drift_error"}, q.Name) {
				q.Value = max(0, q.Value)
			}
		}
	}
	s.report.NoteUnaudited(p.functions()...)
	if p.Mesh.Fixed() {
		s.report.Notes = append(s.report.Notes, finest.unresolved()...)
	}
	s.stored = sync.OnceValue(func() *store { return c.collapse(context.WithoutCancel(ctx), result, finest) })
	if !p.NumbersOnly || p.Exact.LogDensity != nil {
		s.stored().annotate(p, s.report)
	}
	return s
}

// unresolved returns a note if the level's cells are too wide for its plan.
func (l *level) unresolved() []string {
	const widest = 1.5
	worst := 0.0
	for _, m := range l.marginals {
		for a := range m.lines {
			worst = max(worst, m.cellOverWidth(l.logPlan, a))
		}
	}
	if worst <= widest {
		return nil
	}
	return []string{fmt.Sprintf("The mesh cannot resolve the plan at this epsilon: its cells are about %.2g times the plan's width.", worst)}
}
