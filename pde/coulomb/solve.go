package coulomb

import (
	"context"
	"errors"
	"fmt"
	"math"
	"slices"
	"sync"
	"time"

	"github.com/fempde/fempde/internal/huge"
	"github.com/fempde/fempde/mesh"
	"github.com/fempde/fempde/pde"
)

// Solve finds the equilibrium measure of p. If it misses the tolerance, it returns the
// best solution found together with a [*pde.ToleranceError].
func Solve(ctx context.Context, p Problem) (*Solution, error) {
	began := time.Now()
	s, limit, err := solveWithin(ctx, p, mesh.Disc{})
	if errors.Is(err, errWeak) {
		s, limit, err = solveWeak(ctx, p)
	}
	if errors.Is(err, context.DeadlineExceeded) {
		return nil, &pde.ToleranceError{Limit: "the support was not yet found; " + pde.TimeLimit}
	} else if err != nil {
		return nil, err
	}
	s.report.Seconds.Total = time.Since(began).Seconds()
	s.report.Seconds.Solve = s.report.Seconds.Total
	return s, s.report.Judge(p.Target(), limit)
}

// solveWithin returns the best solution that is found, and the limit that has kept it from the tolerance, if any.
func solveWithin(ctx context.Context, p Problem, horizon mesh.Disc) (_ *Solution, limit string, err error) {
	ctx, cancel := context.WithCancel(ctx)
	var beside sync.WaitGroup
	defer beside.Wait()
	defer cancel()

	g, err := newGas(ctx, p, horizon)
	if err != nil {
		return nil, "", err
	}
	if err := g.checkFixedMesh(); err != nil {
		return nil, "", err
	}
	if g.ground.Root != nil {
		if err := p.CheckProbes(g.ground.Root); err != nil {
			return nil, "", err
		}
	}
	if err := g.surveyPotential(); err != nil {
		return nil, "", err
	}
	if err := g.checkConvex(); err != nil {
		return nil, "", err
	}
	r := &run{gas: g, wells: g.freeWells}
	if g.raiseFences(); len(g.fences) > 0 {
		if r.wells, err = g.wells(g.Potential.Value); errors.Is(err, errUndefined) {
			return nil, "", noRoom()
		} else if err != nil {
			return nil, "", err
		}
	}
	if len(g.terms)+len(g.barriers) > 0 {
		r.free = sync.OnceValues((&run{gas: g.unconstrained(), wells: g.freeWells, energyOnly: true}).solve)
		beside.Go(func() { _, _ = r.free() })
	}
	best, err := r.solve()
	if err == nil {
		err = g.checkExact(best.reading, g.Target())
	}
	if err != nil {
		return nil, "", err
	}
	// What is left takes little time, and is owed even at the deadline.
	if pde.OutOfTime(ctx) {
		beside.Wait()
		g.ctx = context.WithoutCancel(ctx)
	}
	s, err := r.solution(best)
	return s, r.limit, err
}

// unconstrained returns the gas without its constraints and with nothing to report.
func (g *gas) unconstrained() *gas {
	free := &gas{Problem: g.Problem, ctx: g.ctx, dim: g.dim, solid: g.solid, ground: g.ground, space: g.space, length: g.length, freeWells: g.freeWells,
		tail: g.tail, horizon: g.horizon, posed: g.posed}
	free.Constraints, free.Observables, free.Probes, free.Progress = nil, nil, nil, nil
	free.findBorders()
	return free
}

// scouting is how closely the constraints are met on the first mesh.
const scouting = 1e-3

func isLimit(err error) bool {
	_, is := errors.AsType[*pde.ToleranceError](err)
	return is
}

// checkMemory stops the refinement short of a mesh that the system has no room for.
func checkMemory(bytes float64) error {
	if err := huge.Check(bytes); err != nil {
		return &pde.ToleranceError{Limit: fmt.Sprintf("for a finer mesh %v: ask for a looser tolerance", err)}
	}
	return nil
}

// precision is how closely a discretisation's constraints are met.
func (g *gas) precision() float64 { return max(1e-12, 1e-4*g.Target()) }

// run is the solve of one gas to its tolerance.
type run struct {
	*gas
	wells []well
	// free solves the unconstrained gas, if this one has constraints. energyOnly marks that run.
	free       func() (*attempt, error)
	energyOnly bool
	// loose says, for each constraint whose multiplier has no one value, why not.
	loose map[int]string
	// expected says that the observables have been checked for poles.
	expected bool
	// limit is what stopped the refinement short of the tolerance.
	limit string
}

// solve scouts the gas on a coarse mesh, and then refines.
func (r *run) solve() (*attempt, error) {
	r.Tell("finding the support", 0)
	first := r.firstNodal
	if r.Temperature > 0 {
		first = r.firstWarm
	} else if r.dim == 1 {
		first = r.firstLine
	}
	d, err := first(r.wells)
	if err == nil {
		d, err = meet(d, scouting, true)
	}
	if err == nil {
		d, err = r.cool(d)
	}
	if err != nil {
		return nil, err
	}
	if d, err = r.findLoose(d); err != nil {
		return nil, err
	}
	switch {
	case r.Mesh.Fixed():
		return r.solveFixed(d)
	case d.base().details.unresolved != "":
		r.limit = d.base().details.unresolved
		return r.judge(d, nil)
	case r.Temperature > 0:
		return r.refineWarm(d.(*warm))
	case r.dim == 1:
		return r.refineLine(d.(*line))
	}
	best, err := r.refinePlane(d.(*nodal))
	if errors.Is(err, context.DeadlineExceeded) {
		r.limit = pde.TimeLimit
		return r.judge(d, nil)
	}
	return best, err
}

// findLoose notes the multipliers that have no one value. Those that may be as large as they
// like are given a margin, since what just does on a coarse mesh lets mass through on a fine one.
func (r *run) findLoose(d discretisation) (discretisation, error) {
	s, margin := d.base(), false
	r.loose, s.alpha = map[int]string{}, slices.Clone(s.alpha)
	for _, barrier := range r.barriers {
		if r.Temperature > 0 {
			r.loose[barrier.index] = "the entropy of the last mass to leave is infinite, and so is the multiplier"
		} else if r.hidesPole(barrier, s) {
			r.loose[barrier.index] = "it keeps the gas from an attracting singularity, so its multiplier is infinite"
		}
	}
	for i, t := range r.terms {
		if s.alpha[i] != 0 && s.flat(i) {
			r.loose[t.index] = "its statistic is constant on the support, so any larger multiplier gives the same measure"
			s.alpha[i], margin = 1.5*s.alpha[i], true
		}
	}
	if !margin {
		return d, nil
	}
	return meet(d, scouting, false)
}

// refinePlane refines until the support is some cells thick everywhere, and then follows
// its edge. If that fails, or a thin support does not need it, linear elements are refined instead.
func (r *run) refinePlane(n *nodal) (*attempt, error) {
	const many, most = 600, 8000
	// Cells that are wider than the support give moments to a percent, and no density.
	coarseWillDo := r.Target() >= 5e-3 && r.Probes.Len() == 0
	for thin := n.thinPart(); thin.mass > leftOut; thin = n.thinPart() {
		switch {
		case len(thin.vertices) > many && coarseWillDo:
			return r.refineNodal(n)
		case len(thin.vertices) > most:
			r.limit = "the support is thousands of times as long as it is wide: ask for a looser tolerance, or solve on the line"
			return r.judge(n, nil)
		}
		d, err := n.refined(thin.cells)
		if err == nil {
			d, err = meet(d, scouting, false)
		}
		if err != nil {
			return nil, err
		}
		n = d.(*nodal)
	}
	followed, err := r.followEdge(n)
	if err != nil || followed != nil && (followed.excess <= 1 || followed.changes != nil && followed.reading.errorBound < 1e-4 || pde.OutOfTime(r.ctx)) {
		return followed, err
	}
	limit := r.limit
	best, err := r.refineNodal(n)
	if followed != nil && errors.Is(err, context.DeadlineExceeded) {
		r.limit = pde.TimeLimit
		return followed, nil
	}
	if followed != nil && err == nil && followed.excess < best.excess {
		best, r.limit = followed, limit
	}
	return best, err
}

// followEdge refines the droplet of the first nodal solution that shows the edge well
// enough. It returns nil if none does.
func (r *run) followEdge(n *nodal) (*attempt, error) {
	const tries = 3
	for try := 1; ; try++ {
		var followed *attempt
		d, err := n.follow()
		if err == nil {
			followed, err = r.refine(d)
		}
		if errors.Is(err, errNoDroplet) && try < tries {
			if d, err = n.finer(); err == nil {
				n = d.(*nodal)
				continue
			}
		}
		if errors.Is(err, errNoDroplet) || isLimit(err) {
			return nil, r.ctx.Err()
		}
		return followed, err
	}
}

func (r *run) refineNodal(n *nodal) (*attempt, error) {
	n.frozen = true
	d, err := meet(n, r.precision(), false)
	if err != nil {
		return nil, err
	}
	return r.refine(d)
}

func (r *run) refine(l level) (*attempt, error) {
	first, err := r.judge(l, nil)
	if err != nil {
		return nil, err
	}
	before := math.Inf(1)
	best, limit, err := pde.Converge(r.ctx, first, func(a *attempt) (*attempt, error) {
		r.Tell("refining", 1/(1+math.Log10(max(1, a.excess))))
		if err := r.checkReach(a, before/a.excess); err != nil {
			return nil, err
		}
		before = a.excess
		finer, err := a.level.(halvable).finer()
		if a.level = nil; err != nil {
			return nil, err
		}
		return r.judge(finer, a)
	})
	if r.limit = limit; err != nil {
		return nil, err
	}
	best.level = nil // its matrices are no longer needed
	return best, nil
}

// checkReach gives up if the refinements that the limits leave room for cannot meet the
// tolerance. The last one has lowered the error by the factor gain.
func (r *run) checkReach(a *attempt, gain float64) error {
	if a.early {
		return nil
	}
	if r.Target() <= roundOff {
		return &pde.ToleranceError{Limit: "round-off allows no tolerance below about 1e-10: ask for a looser one"}
	}
	switch l := a.level.(type) {
	case *nodal:
		if a.excess > 5*maxVertices/float64(len(l.at)) { // at second order
			return errVertexLimit
		}
	case *droplet:
		// Errors fall unevenly, so they are taken at their word only once a step is costly.
		panels, most := float64(len(l.layer.panels)), float64(r.mostPanels())
		if panels > min(3000, most/4) && a.excess > math.Pow(1.5*max(1, gain), math.Log2(most/panels)) {
			return &pde.ToleranceError{Limit: "it falls too slowly as the support's edge is refined: ask for a looser tolerance"}
		}
	}
	return nil
}
