package langevin

import (
	"math"
	"slices"
)

// focus asks for nodes about a centre: density of them per unit length within
// its reach, and ever fewer beyond, so that long tails cost only a logarithm.
type focus struct{ centre, reach, density float64 }

// axis is a smooth family of meshes of one coordinate. Their nodes are the
// midpoints of equal cells in a stretched coordinate ξ, so that sums over them
// are spectrally accurate and the scheme's error is a series in h².
type axis struct {
	lo, hi float64
	// walled tells which ends are those of the marginal's support, not cut tails.
	walled [2]bool
	// target serves the plan, and start the start where that needs more.
	target, start focus
	// breaks are the points within that are faces of every mesh, in ascending order.
	breaks []float64
}

// stretch returns ξ(x), in which the coarsest mesh has cells of about unit length.
func (a *axis) stretch(x float64) (xi float64) {
	for _, f := range []focus{a.target, a.start} {
		if f.density > 0 {
			xi += f.density * f.reach * math.Asinh((x-f.centre)/f.reach)
		}
	}
	return xi
}

// density returns ξ′(x).
func (a *axis) density(x float64) (density float64) {
	for _, f := range []focus{a.target, a.start} {
		if f.density > 0 {
			density += f.density / math.Hypot(1, (x-f.centre)/f.reach)
		}
	}
	return density
}

// ends returns the ends of the pieces between the breaks.
func (a *axis) ends() []float64 { return slices.Concat([]float64{a.lo}, a.breaks, []float64{a.hi}) }

// roots returns the number of root cells in each piece. Every grid divides them
// into equal parts, so the grids' spacings are exactly proportional.
func (a *axis) roots() []float64 {
	const fewest = 3
	ends := a.ends()
	roots := make([]float64, len(ends)-1)
	for i := range roots {
		span := a.stretch(ends[i+1]) - a.stretch(ends[i])
		roots[i] = max(math.Ceil(fewest/float64(len(roots))), math.Ceil(span/coarsest-0.25))
	}
	return roots
}

// join returns an axis that serves what a and b both serve.
func (a *axis) join(b *axis) axis {
	join := func(f, g focus) focus {
		both := interval{f.centre - f.reach, f.centre + f.reach}.hull(interval{g.centre - g.reach, g.centre + g.reach})
		return focus{both.centre(), both.half(), max(f.density, g.density)}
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
	}
	joined.breaks = slices.Compact(slices.Sorted(slices.Values(slices.Concat(a.breaks, b.breaks, walls))))
	return joined
}

// locate returns the x above lo at which ξ has the given value, by Newton's
// method within a bracket.
func (a *axis) locate(xi, lo float64) float64 {
	x, hi := lo, a.hi
	for range 200 {
		miss := a.stretch(x) - xi
		if miss < 0 {
			lo = x
		} else {
			hi = x
		}
		next := x - miss/a.density(x)
		if math.Abs(miss) < 1e-9 || next == x {
			return next
		}
		if x = next; !(x > lo && x < hi) {
			x = (lo + hi) / 2
		}
	}
	return x
}

// line is a mesh of one coordinate: its nodes, the widths of their cells, and the
// faces across which nothing is interpolated.
type line struct{ nodes, widths, breaks []float64 }

// graded returns the family's mesh with the root cells in so many parts.
func (a *axis) graded(parts int) line {
	l, ends := line{breaks: a.breaks}, a.ends()
	for i, roots := range a.roots() {
		piece := a.cells(ends[i], ends[i+1], int(roots)*parts)
		l.nodes, l.widths = append(l.nodes, piece.nodes...), append(l.widths, piece.widths...)
	}
	return l
}

// cells returns n cells from lo to hi that are equal in ξ.
func (a *axis) cells(lo, hi float64, n int) line {
	l := line{nodes: make([]float64, n), widths: make([]float64, n)}
	first, x := a.stretch(lo), lo
	step := (a.stretch(hi) - first) / float64(n)
	for i := range n {
		x = a.locate(first+(float64(i)+0.5)*step, x)
		l.nodes[i], l.widths[i] = x, step/a.density(x)
	}
	return l
}

// sample returns n points along the whole axis, evenly spaced in ξ.
func (a *axis) sample(n int) []float64 { return a.cells(a.lo, a.hi, n).nodes }

// evenLine returns the mesh of n equal cells.
func evenLine(lo, hi float64, n int) line {
	l := line{nodes: make([]float64, n), widths: make([]float64, n)}
	for i := range n {
		l.widths[i] = (hi - lo) / float64(n)
		l.nodes[i] = lo + (float64(i)+0.5)*l.widths[i]
	}
	return l
}
