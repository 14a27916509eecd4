package langevin

import (
	"context"
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"

	"github.com/fempde/fempde/internal/audit"
	"github.com/fempde/fempde/pde"
)

// A kink that lies anywhere in a cell leaves an error that follows no series. So
// kinks across an axis are put on faces of every grid, and one along the diagonal,
// as of the cost |x − y|, on nodes.

// scatter appends n points of the box to some others: the next of a Kronecker sequence, so
// that none lies on a line of symmetry or shares a coordinate with another.
func (b box) scatter(points []audit.Point, n int) []audit.Point {
	for range n {
		var point audit.Point
		for a, v := range b {
			_, share := math.Modf(0.53 + float64(len(points))*math.Sqrt([...]float64{2, 3, 5, 7}[a]) + float64(a)/59)
			point[a] = v.lo + share*(v.hi-v.lo)
		}
		points = append(points, point)
	}
	return points
}

// straightBreaks returns the places within a span of axis a at which f has a kink or a jump
// that lies square to the axis: the same on two of the lines through some points.
func (d *design) straightBreaks(ctx context.Context, f pde.Func, t float64, a int, span interval, through []audit.Point) ([]float64, error) {
	space := audit.Whole(len(d.axes))
	breaks, err := space.Breaks(ctx, []pde.Func{f}, t, a, span.lo, span.hi)
	if err != nil {
		return nil, err
	}
	const hair = 1e-9 // in cells
	same := func(x, y float64) bool { return math.Abs(x-y)*d.axes[a].density(x) < hair }
	for _, s := range f.Switches() {
		if !s.Uses(a) || len(d.axesRead(s)) == 1 {
			continue
		}
		var roots []float64
		for _, point := range through {
			own, err := space.Roots(ctx, s, point, t, a, span.lo, span.hi)
			if err != nil {
				return nil, err
			}
			roots = append(roots, own...)
		}
		slices.Sort(roots)
		for i := 1; i < len(roots); i++ {
			if same(roots[i-1], roots[i]) {
				breaks = append(breaks, roots[i])
			}
		}
	}
	slices.Sort(breaks)
	return slices.CompactFunc(breaks, same), nil
}

// findJump returns the key of a potential or of the cost, if that jumps on a line of the coarse level.
func (d *design) findJump(ctx context.Context) (key string, err error) {
	// Two points a hair apart, in cells, differ by less than the share least if f is continuous.
	const hair, least = 1e-11, 1e-5
	p, space := d.problem, audit.Whole(2)
	jumps := func(f pde.Func, a int, through []float64) bool {
		axis := &d.axes[a]
		for _, s := range f.Switches() {
			for k := 0; k < len(through) && err == nil; k++ {
				var point audit.Point
				point[1-a] = through[k]
				var roots []float64
				roots, err = space.Roots(ctx, s, point, p.Time.Start, a, d.coarse.lines[a].Nodes[0], slices.Max(d.coarse.lines[a].Nodes))
				for _, x := range roots {
					below, above := point, point
					step := hair * (1/axis.density(x) + math.Abs(x))
					below[a], above[a] = x-step, x+step
					if v := p.valuesAt(f, pde.PointsOf(below[:2], above[:2])); !(math.Abs(v[1]-v[0]) <= least*(1+math.Abs(v[0]))) {
						return true
					}
				}
			}
		}
		return false
	}
	for a, m := range p.Marginals {
		if jumps(m.Potential.Embedded(2, a), a, []float64{0}) {
			return marginalKey(a), err
		} else if jumps(p.Cost, a, d.coarse.lines[1-a].Nodes) {
			return costKey, err
		}
	}
	return "", err
}

// axesRead returns the coordinates that f may depend on.
func (d *design) axesRead(f pde.Func) []int {
	return slices.DeleteFunc(count(0, len(d.axes)), func(a int) bool { return !f.Uses(a) })
}

// breakAtKinks gives each axis the kinks of its potential, the start and the cost.
func (d *design) breakAtKinks(ctx context.Context, m *masses) error {
	const lines, mostModes = 6, 8
	p := d.problem
	functions, through := []pde.Func{p.Cost}, m.cores.scatter(nil, lines)
	if m.start != nil {
		functions, through = append(functions, p.LogInitial), m.start.core.scatter(through, lines)
		for _, mode := range m.start.modes[:min(mostModes, len(m.start.modes))] {
			var top box
			for a := range d.axes {
				top = append(top, around(mode.At[a], mode.Width[a]/2))
			}
			through = top.scatter(through, lines)
		}
	}
	for a := range d.axes {
		axis, k := &d.axes[a], a/p.Dimension
		marginal := m.marginals[k].Log.Embedded(len(d.axes), count(k*p.Dimension, p.Dimension)...)
		var kinks []float64
		for _, f := range append([]pde.Func{marginal}, functions...) {
			own, err := d.straightBreaks(ctx, f, p.Time.Start, a, interval{axis.lo - 3*room/axis.density(axis.lo), axis.hi + 3*room/axis.density(axis.hi)}, through)
			if err != nil {
				return err
			}
			kinks = append(kinks, own...)
		}
		axis.setBreaks(kinks)
		if axis.cusps = nil; p.Dimension > 1 {
			continue
		}
		sections := []section{{marginal, through[0], a, p}}
		if m.start != nil {
			sections = append(sections, section{p.LogInitial, through[lines], a, p}, section{p.LogInitial, m.start.mass.Peaks[0].At, a, p})
		}
		axis.findCusps(sections)
	}
	return nil
}

// room is the number of cells that lie between a kink and an end.
const room = 2

// setBreaks sets the breaks to some kinks. An end that cuts off a tail steps back from a
// kink, since the density may be high right up to it.
func (a *axis) setBreaks(kinks []float64) {
	// Kinks that are nearer than sliver, in cells, count as one. More than mostBreaks would
	// set the size of the coarsest grid.
	const sliver, mostBreaks = 1e-6, 24
	a.breaks = nil
	// Stepping back from one kink may take in another.
	slices.Sort(kinks)
	for i := range kinks {
		if kink := kinks[len(kinks)-1-i]; !a.walled[0] && kink > a.lo {
			a.lo = min(a.lo, kink-room/a.density(kink))
		}
		if kink := kinks[i]; !a.walled[1] && kink < a.hi {
			a.hi = max(a.hi, kink+room/a.density(kink))
		}
	}
	for _, kink := range kinks {
		near := func(x float64) bool { return math.Abs(x-kink)*a.density(kink) < sliver }
		if len(a.breaks) < mostBreaks && kink > a.lo && kink < a.hi && !slices.ContainsFunc(a.ends(), near) {
			a.breaks = append(a.breaks, kink)
		}
	}
	slices.Sort(a.breaks)
	// The cells must shrink gradually toward a short piece.
	for ends := a.ends(); len(ends) > 1; ends = ends[1:] {
		piece := interval{ends[0], ends[1]}
		a.attend(piece.centre(), piece.half(), detailReach*piece.half())
	}
}

// section is a function of the problem along one axis.
type section struct {
	f       pde.Func
	through audit.Point
	axis    int
	problem *Problem
}

// hasCusp reports whether the section fails to be smooth from x on, in the direction
// of the step. A smooth function's second differences fall as the step's square.
func (s section) hasCusp(x, step float64) bool {
	const closer, roundOff = 64, 1e-11
	bend := func(h float64) (size, noise float64) {
		points := pde.NewPoints(s.problem.Domain.Dim, 3)
		for a := range points {
			floats.AddConst(s.through[a], points[a])
		}
		points[s.axis] = []float64{x + h, x + 2*h, x + 3*h}
		v := s.problem.valuesAt(s.f, points)
		return math.Abs(v[0] - 2*v[1] + v[2]), roundOff * (1 + math.Abs(v[1]) + math.Abs(x*(v[1]-v[0])/h)/100)
	}
	far, _ := bend(step / closer)
	near, noise := bend(step / closer / closer)
	return near > 2*far/(closer*closer)+noise
}

// findCusps lists the walls and breaks at which one of the sections has a cusp.
func (a *axis) findCusps(sections []section) {
	faces := slices.Clone(a.breaks)
	for side, end := range []float64{a.lo, a.hi} {
		if a.walled[side] {
			faces = append(faces, end)
		}
	}
	for _, x := range faces {
		cell := 1 / a.density(x)
		if slices.ContainsFunc(sections, func(s section) bool { return x < a.hi && s.hasCusp(x, cell) || x > a.lo && s.hasCusp(x, -cell) }) {
			a.cusps = append(a.cusps, x)
		}
	}
}

// findDiagonals lists the pairs of axes along whose diagonal the cost has a kink.
func (d *design) findDiagonals(m *masses) {
	const points, roundOff = 3, 1e-9
	p := d.problem
	for a := range d.axes {
		for b := a + p.Dimension; b < len(d.axes); b += p.Dimension {
			// vanishes reports whether a switch is zero on the diagonal, and not beside it.
			vanishes := func(s pde.Func) bool {
				return !slices.ContainsFunc(m.cores.scatter(nil, points), func(on audit.Point) bool {
					off := on
					on[a], off[a] = on[b], on[b]+m.cores[a].half()
					v := p.valuesAt(s, pde.PointsOf(on[:len(d.axes)], off[:len(d.axes)]))
					return !(math.Abs(v[0]) < roundOff*math.Abs(v[1]))
				})
			}
			if slices.ContainsFunc(p.Cost.Switches(), vanishes) {
				d.matched = append(d.matched, [2]int{a, b})
			}
		}
	}
}

// matchDiagonals gives both axes of each such pair the same meshes.
func (d *design) matchDiagonals() {
	for range d.matched { // often enough for three axes to agree
		for _, pair := range d.matched {
			if a, b := &d.axes[pair[0]], &d.axes[pair[1]]; !slices.Equal(a.graded(1).Nodes, b.graded(1).Nodes) {
				*a = a.join(b)
				*b = *a
				b.details = slices.Clone(a.details)
			}
		}
	}
}
