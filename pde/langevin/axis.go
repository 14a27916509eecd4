package langevin

import "math"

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

// span returns the length of the axis in ξ.
func (a *axis) span() float64 { return a.stretch(a.hi) - a.stretch(a.lo) }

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

// line is a mesh of one coordinate: its nodes and the widths of their cells.
type line struct{ nodes, widths []float64 }

// graded returns the family's mesh of n cells.
func (a *axis) graded(n int) line {
	l := line{make([]float64, n), make([]float64, n)}
	first, step, x := a.stretch(a.lo), a.span()/float64(n), a.lo
	for i := range n {
		x = a.locate(first+(float64(i)+0.5)*step, x)
		l.nodes[i], l.widths[i] = x, step/a.density(x)
	}
	return l
}

// evenLine returns the mesh of n equal cells.
func evenLine(lo, hi float64, n int) line {
	l := line{make([]float64, n), make([]float64, n)}
	for i := range n {
		l.widths[i] = (hi - lo) / float64(n)
		l.nodes[i] = lo + (float64(i)+0.5)*l.widths[i]
	}
	return l
}
