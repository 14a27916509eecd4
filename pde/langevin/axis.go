package langevin

import (
	"math"
	"slices"

	"github.com/fempde/fempde/pde/internal/grading"
)

// axis is a smooth family of meshes of one coordinate. Their nodes are the midpoints
// of equal cells in a stretched coordinate ξ, in which the coarsest mesh has cells of
// about unit length. Sums over them are spectrally accurate, and the scheme's error is
// a series in h².
type axis struct {
	lo, hi float64
	// walled tells which ends are those of the marginal's support, not cut tails.
	walled [2]bool
	// target serves the plan, and start the start where that needs more.
	target, start grading.Focus
	// details serve features that are too narrow for those two.
	details []grading.Focus
	// breaks are the points within that are faces of every mesh, in ascending order.
	breaks []float64
	// cusps are the walls and breaks at which a density is not smooth even from one side.
	cusps []float64
	// sumsOnly is whether the meshes carry no fluxes, so that walls and breaks may have Gauss's nodes.
	sumsOnly bool
}

// stretch returns ξ.
func (a *axis) stretch() grading.Map {
	foci := slices.Concat([]grading.Focus{a.target, a.start}, a.details)
	return grading.Map{Foci: slices.DeleteFunc(foci, func(f grading.Focus) bool { return f.Peak == 0 })}
}

// density returns the number of the coarsest mesh's cells per unit length about x.
func (a *axis) density(x float64) float64 { return a.stretch().Slope(x) }

// shows reports whether the first few grids have a node in any feature of a width about x.
func (a *axis) shows(x, width float64) bool {
	const widestCell = 4 // in widths
	return a.density(x)*width >= 1./widestCell
}

// attend adds a detail if cells about x are much wider than width, within the reach.
func (a *axis) attend(x, width, reach float64) {
	if have := a.density(x); !a.shows(x, width) {
		a.details = append(a.details, grading.Focus{Centre: x, Width: reach, Peak: 1/width - have})
	}
}

// ends returns the ends of the pieces between the breaks.
func (a *axis) ends() []float64 { return slices.Concat([]float64{a.lo}, a.breaks, []float64{a.hi}) }

// cuspsAt tells which ends of a piece are cusps.
func (a *axis) cuspsAt(lo, hi float64) [2]bool {
	return [2]bool{slices.Contains(a.cusps, lo), slices.Contains(a.cusps, hi)}
}

// roots returns the number of root cells in each piece. Every grid divides them
// into equal parts, so the grids' spacings are exactly proportional.
func (a *axis) roots() []float64 {
	const fewest = 3
	ends, xi := a.ends(), a.stretch()
	roots := make([]float64, len(ends)-1)
	for i := range roots {
		span := xi.Xi(ends[i+1]) - xi.Xi(ends[i])
		if a.cuspsAt(ends[i], ends[i+1]) != [2]bool{} {
			span *= math.Pi / 2
		}
		roots[i] = max(math.Ceil(fewest/float64(len(roots))), math.Ceil(span/coarsest-0.25))
	}
	return roots
}

// join returns an axis that serves what a and b both serve.
func (a *axis) join(b *axis) axis {
	join := func(f, g grading.Focus) grading.Focus {
		both := around(f.Centre, f.Width).hull(around(g.Centre, g.Width))
		return grading.Focus{Centre: both.centre(), Width: both.half(), Peak: max(f.Peak, g.Peak)}
	}
	union := func(lists ...[]float64) []float64 {
		return slices.Compact(slices.Sorted(slices.Values(slices.Concat(lists...))))
	}
	joined := axis{lo: min(a.lo, b.lo), hi: max(a.hi, b.hi), target: join(a.target, b.target), start: join(a.start, b.start)}
	var walls []float64
	for _, own := range []*axis{a, b} {
		for side, end := range []float64{own.lo, own.hi} {
			if outer := end == joined.lo || end == joined.hi; own.walled[side] && outer {
				joined.walled[side] = true
			} else if own.walled[side] {
				walls = append(walls, end)
			}
		}
		for _, detail := range own.details {
			joined.attend(detail.Centre, 1/own.density(detail.Centre), detail.Width)
		}
	}
	joined.breaks, joined.cusps = union(a.breaks, b.breaks, walls), union(a.cusps, b.cusps)
	return joined
}

// line is a mesh of one coordinate: its nodes, the widths of their cells, and the
// faces across which nothing is interpolated.
type line struct {
	grading.Line
	breaks []float64
}

// graded returns the family's mesh with the root cells in so many parts.
func (a *axis) graded(parts int) line {
	l, ends := line{breaks: a.breaks}, a.ends()
	for i, roots := range a.roots() {
		unit := grading.Even(0, 1, int(roots)*parts)
		if a.sumsOnly && (len(a.breaks) > 0 || a.walled != [2]bool{}) {
			unit = grading.Gauss(len(unit.Nodes) * 3 / 2) // as fine in the middle
		}
		piece := a.between(ends[i], ends[i+1]).Cells(grading.Crowded(unit, a.cuspsAt(ends[i], ends[i+1])))
		l.Nodes, l.Widths = append(l.Nodes, piece.Nodes...), append(l.Widths, piece.Widths...)
	}
	return l
}

// unbroken returns n cells along the whole axis, which heed neither breaks nor cusps.
func (a *axis) unbroken(n int) line {
	return line{Line: a.between(a.lo, a.hi).Cells(grading.Even(0, 1, n))}
}

func (a *axis) between(lo, hi float64) grading.Axis {
	return grading.Axis{Lo: lo, Hi: hi, Map: a.stretch()}
}
