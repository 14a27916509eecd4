package inverse

import (
	"context"
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"

	"github.com/fempde/fempde/internal/par"
	"github.com/fempde/fempde/internal/quad"
	"github.com/fempde/fempde/mesh"
	"github.com/fempde/fempde/pde"
)

// firstAttempt solves from a rough optimum, on a mesh adapted at a few of its times.
func (r *run) firstAttempt(ctx context.Context, o *optimum) (*attempt, error) {
	const sampledTimes = 4
	target := r.Target() / 2
	levels := r.levels(target)
	m, err := r.cover(ctx, o.scheme.mesh, o.path, levels)
	if err != nil {
		return nil, err
	}
	timePoints := r.timePointsOf(o.line, levels[0].time)
	for i := range min(sampledTimes, len(timePoints)) {
		at := timePoints[i*(len(timePoints)-1)/max(1, min(sampledTimes, len(timePoints))-1)]
		if m, err = r.adaptTo(ctx, m, o.path, at, levels[0], target); err != nil {
			return nil, err
		}
	}
	return r.attempt(ctx, o.path, m, o.line.breaks, levels)
}

// cover makes m resolve the path wherever either level looks at it.
func (r *run) cover(ctx context.Context, m *mesh.Mesh, x path, levels [2]level) (*mesh.Mesh, error) {
	if !r.follows() {
		return m, nil
	}
	m, err := r.fitFrames(ctx, m, x)
	if err != nil {
		return nil, err
	}
	return r.fitMesh(ctx, m, x.family, r.visited(x, levels[0].time, levels[1].time), levels[1].margin())
}

// attempt solves at both levels.
func (r *run) attempt(ctx context.Context, x path, m *mesh.Mesh, breaks []float64, levels [2]level) (*attempt, error) {
	r.Tell("solving", 0)
	coarse, err := r.optimiseOn(ctx, x, m, breaks, levels[0])
	if err != nil {
		return nil, err
	}
	if coarse.lost() {
		return r.conclude(ctx, nil, coarse)
	}
	r.Tell("solving", 0.3)
	fine, err := r.optimiseOn(ctx, coarse.path, coarse.scheme.mesh, breaks, levels[1])
	if err != nil {
		return nil, err
	}
	r.Tell("solving", 0.8)
	return r.conclude(ctx, coarse, fine)
}

// indicators holds the error indicators of an attempt's coarse level. Each is about the
// relative error that one element of time, one potential or one cell causes.
type indicators struct {
	// time is by element, and potentials by the time points in at.
	time, potentials []float64
	at               []timePoint
	// sensors holds the cells' parts of a sum, and slopes each cell's own error.
	sensors, slopes []float64
}

func (d indicators) largest() float64 {
	return slices.Max(slices.Concat(d.time, d.potentials, d.slopes, []float64{floats.Sum(d.sensors)}))
}

func (r *run) indicators(ctx context.Context, a *attempt) (d indicators, err error) {
	if d.time, err = a.fine.timeErrors(ctx, a.coarse.line.degree); err != nil {
		return d, err
	}
	d.sensors, d.slopes = a.quadrature, a.slopeErrors()
	d.at = r.timePointsOf(a.fine.line, a.coarse.line.degree)
	if r.ambient() {
		d.at = a.fine.line.quadrature(quad.Gauss(1))
	}
	d.potentials = make([]float64, len(d.at))
	return d, par.Each(len(d.at), func(i int) error {
		errs, err := potentialErrors(ctx, a.fine.scheme.mesh, a.fine.path, d.at[i], a.coarse.scheme.level)
		d.potentials[i] = floats.Sum(errs)
		return err
	})
}

// improve divides the largest indicator by the factor by which the errors must fall,
// and refines wherever an indicator is above that.
func (r *run) improve(ctx context.Context, a *attempt) (*attempt, error) {
	if a.fine.lost() {
		return nil, &pde.ToleranceError{Limit: "on a finer mesh the optimiser stalled: " + a.fine.stall}
	}
	singular := slices.Max(a.singular)
	if left := a.fine.scheme.sensors.unresolved; floats.Max(left) > r.Target() {
		singular = "the feature " + nameOf(r.Features, floats.MaxIdx(left))
	}
	if singular != "" {
		return nil, &pde.ToleranceError{Limit: singular + " is too singular or too rough for the quadrature: smooth it, or ask for a looser tolerance"}
	}
	// Errors as small as this that refinement has failed to lower come from rounding.
	const noiseLevel = 1e-8
	if excess := a.Excess(); a.before > 0 && excess > 0.7*a.before && excess*r.Target() < noiseLevel {
		return nil, &pde.ToleranceError{Limit: atRoundOff}
	}
	if a.fine.scheme.mesh.NumCells() > maxCells/2 {
		return nil, errTooFine
	}
	d, err := r.indicators(ctx, a)
	if err != nil {
		return nil, err
	}
	mostGain := 300.0
	if r.ambient() {
		mostGain = []float64{30, 6}[r.Domain.Dim-1]
	}
	target := d.largest() / min(3*a.Excess(), mostGain)
	if !(target > 1e-16) {
		return nil, &pde.ToleranceError{Limit: atRoundOff}
	}
	levels := r.levels(target)
	breaks := split(a.fine.line, d.time, target, float64(levels[0].time))
	if r.ambient() {
		breaks = r.graded(a.fine.line, d.time, target)
	}
	if err := r.checkSize(newTimeline(breaks, levels[1].time)); err != nil {
		return nil, &pde.ToleranceError{Limit: err.Error() + ": ask for a looser tolerance"}
	}
	x := a.fine.on(newTimeline(breaks, levels[1].time))

	worst := bulk(d.sensors, target)
	m, err := r.quarter(a.fine.scheme.mesh, func(c int) bool { return worst[c] || d.slopes[c] > target })
	if err == nil {
		m, err = r.cover(ctx, m, x, levels)
	}
	for i := 0; i < len(d.at) && err == nil; i++ {
		if d.potentials[i] > target {
			m, err = r.adaptTo(ctx, m, a.fine.path, d.at[i], levels[0], target)
		}
	}
	if err != nil {
		return nil, err
	}
	return r.attempt(ctx, x, m, breaks, levels)
}

// quarter halves the size of the wanted cells, which in the plane takes two bisections.
func (r *run) quarter(m *mesh.Mesh, wanted func(c int) bool) (*mesh.Mesh, error) {
	fine, err := r.bisect(m, wanted)
	if err != nil || m.Dim == 1 || fine == m {
		return fine, err
	}
	locator := mesh.NewLocator(m)
	return r.bisect(fine, func(c int) bool {
		at := fine.Centroid(c)
		parent, _, _ := locator.Locate(at[0], at[1])
		return parent >= 0 && wanted(int(parent)) && fine.Measure(c) > 0.4*m.Measure(int(parent))
	})
}

// split returns the breaks with each element cut finely enough for an error of
// the given order to fall to target.
func split(line timeline, errs []float64, target, order float64) []float64 {
	return line.divided(func(e int) int {
		if !(errs[e] > target) {
			return 1
		}
		return int(min(max(2, math.Ceil(math.Pow(errs[e]/target, 1/order))), 4))
	})
}

// graded is split for an ambient path. Its fine features fade quickly on both
// sides of an observation, so an element is cut close to those that it touches.
func (r *run) graded(line timeline, errs []float64, target float64) []float64 {
	const share = 0.2
	breaks := slices.Clone(line.breaks)
	for e, indicator := range errs {
		from, to, known := line.breaks[e], line.breaks[e+1], len(breaks)
		for _, ends := range [][2]float64{{from, to}, {to, from}} {
			if _, observed := slices.BinarySearch(r.Time.Outputs, ends[0]); observed && indicator > target {
				breaks = append(breaks, ends[0]+share*(ends[1]-ends[0]))
			}
		}
		if indicator > target && len(breaks) == known {
			breaks = append(breaks, (from+to)/2)
		}
	}
	slices.Sort(breaks)
	return slices.Compact(breaks)
}

// bulk is Dörfler marking: it marks the fewest cells that hold most of the errors,
// unless these sum to less than target.
func bulk(errs []float64, target float64) []bool {
	marked, total := make([]bool, len(errs)), floats.Sum(errs)
	sorted, order := slices.Clone(errs), make([]int, len(errs))
	floats.Argsort(sorted, order)
	for i, left := len(errs)-1, total; i >= 0 && total > target && left > max(0.1*total, 0.7*target); i-- {
		marked[order[i]], left = true, left-sorted[i]
	}
	return marked
}

// adaptTo bisects m until the energy at one time point is within target.
func (r *run) adaptTo(ctx context.Context, m *mesh.Mesh, x path, at timePoint, l level, target float64) (*mesh.Mesh, error) {
	defer r.clock.charge(&r.clock.Mesh)()
	const mostRounds, patience = 60, 6
	best, idle := math.Inf(1), 0
	for range mostRounds {
		errs, err := potentialErrors(ctx, m, x, at, l)
		if err != nil {
			return nil, err
		}
		if total := floats.Sum(errs); total < 0.8*best {
			best, idle = total, 0
		}
		marked := bulk(errs, max(target, 1e-13))
		fine, err := r.bisect(m, func(c int) bool { return marked[c] })
		if idle++; fine == m || idle > patience || err != nil {
			return m, nil
		}
		m = fine
	}
	return m, nil
}
