package langevin

import (
	"math"
	"slices"

	"github.com/fempde/fempde/pde"
)

// What is much narrower than the cells can lie between the nodes of every grid, and no
// comparison of grids would show it. So it gets nodes of its own from the outset.

// detailReach is how far a detail's nodes stay dense, in the feature's own spreads.
const detailReach = 3

// attendModes gives the axes details for the modes of a density that has several. A
// single mode is what the axes are aimed at.
func attendModes(axes []axis, modes []mode) {
	if len(modes) < 2 {
		return
	}
	for _, m := range modes {
		for a, at := range m.at {
			axes[a].attend(at, m.widths[a], detailReach*m.spreads[a])
		}
	}
}

// attendBumps gives the axes details for the narrow bumps, dips and windows that any of
// the problem's functions has at the marked places within the region.
func (d *design) attendBumps(marks [][]float64) {
	p := d.problem
	functions := []pde.Func{p.Cost}
	for k := range p.Marginals {
		functions = append(functions, p.jointLogDensity(k))
	}
	if p.LogInitial != nil {
		functions = append(functions, p.LogInitial)
	}
	for _, observable := range p.Observables {
		functions = append(functions, observable.Func)
	}
	for _, mark := range marks {
		if !d.covers(mark) {
			continue
		}
		for _, f := range functions {
			for a, at := range mark {
				s, cell := section{f, mark, a, p.Time.Start}, 1/d.axes[a].density(at)
				width := min(s.bumpWidth(at, cell), s.bumpWidth(at, -cell))
				d.axes[a].attend(at, width, detailReach*width)
			}
		}
	}
}

// covers reports whether a point lies within the axes.
func (d *design) covers(x []float64) bool {
	for a, axis := range d.axes {
		if x[a] < axis.lo || x[a] > axis.hi {
			return false
		}
	}
	return true
}

// bumpWidth returns the distance from x, up to about a step, at which the section
// leaves a bump or a window; or +Inf if it is in none.
//
// It looks at distances that halve, and takes differences that a parabola lacks. Those
// of a smooth function or a power fall all the way in. Those of a bump have a peak.
func (s section) bumpWidth(x, step float64) float64 {
	const octaves, roundOff, deepest = 30, 1e-9, 1000
	xs := make([]float64, octaves)
	for k := range xs {
		xs[k] = x + math.Ldexp(16*step, -k)
	}
	values, size := s.at(xs), 0.0
	for k, value := range values {
		if math.IsInf(value, -1) { // a gap in a support
			values[k] = -deepest
		}
		size = max(size, math.Abs(values[k]))
	}
	bends := make([]float64, octaves-3)
	for k := range bends {
		bends[k] = math.Abs(values[k] - 7*values[k+1] + 14*values[k+2] - 8*values[k+3])
	}
	width, highest := math.Inf(1), roundOff*size
	// A pole at x bends ever more toward it.
	for k := 2; k+4 < len(bends); k++ {
		if bends[k] > max(highest, 2*bends[k-2], 2*slices.Min(bends[k+1:])) {
			width, highest = math.Abs(xs[k+3]-x), bends[k]
		}
	}
	return width
}
