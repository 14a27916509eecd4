package flow

import (
	"math"
	"slices"
)

// axis grades the interval from lo to hi. Its nodes are evenly spaced in a
// coordinate ξ(x) that counts the solution's own lengths: dξ/dx is about 1/σ at
// a Gaussian of width σ. The map is analytic, so on a family of grids the error
// remains a series in h².
type axis struct {
	lo, hi float64
	// even and the foci add up to dξ/dx.
	even float64
	foci []focus
}

// focus adds peak/√(1 + ((x − centre)/width)²) to dξ/dx. Away from it cells grow
// geometrically, so heavy tails and separate scales cost only their logarithm.
type focus struct{ centre, width, peak float64 }

// leastWidth is the least width of a focus, in the lengths that it asks for.
// It keeps neighbouring cells alike.
const leastWidth = 2.5

func newFocus(centre, length float64) focus { return focus{centre, leastWidth * length, 1 / length} }

// slope returns dξ/dx.
func (a axis) slope(x float64) float64 {
	slope := a.even
	for _, f := range a.foci {
		u := (x - f.centre) / f.width
		slope += f.peak / math.Sqrt(1+u*u)
	}
	return slope
}

func (a axis) xi(x float64) float64 {
	xi := a.even * (x - a.lo)
	for _, f := range a.foci {
		xi += f.peak * f.width * math.Asinh((x-f.centre)/f.width)
	}
	return xi
}

// span returns the length of the axis in ξ.
func (a axis) span() float64 { return a.xi(a.hi) - a.xi(a.lo) }

// invert returns the x between lo and hi that has the given ξ, starting at x.
func (a axis) invert(xi, x, lo, hi float64) float64 {
	for range 200 {
		miss := a.xi(x) - xi
		if miss < 0 {
			lo = x
		} else {
			hi = x
		}
		next := x - miss/a.slope(x)
		if math.Abs(miss) < 1e-8 {
			return next
		}
		if x = next; !(x > lo && x < hi) {
			x = (lo + hi) / 2
		}
	}
	return x
}

// grid returns the nodes of that many cells, and their trapezoid weights in ξ.
func (a axis) grid(cells int) (nodes, widths []float64) {
	nodes, widths = make([]float64, cells+1), make([]float64, cells+1)
	first, step := a.xi(a.lo), a.span()/float64(cells)
	nodes[0], nodes[cells] = a.lo, a.hi
	for i := 1; i < cells; i++ {
		nodes[i] = a.invert(first+float64(i)*step, nodes[i-1], nodes[i-1], a.hi)
	}
	for i, x := range nodes {
		widths[i] = step / a.slope(x)
	}
	widths[0], widths[cells] = widths[0]/2, widths[cells]/2
	return nodes, widths
}

// beyond returns the point that lies distance further in ξ than x, but no more
// than the axis's own length away.
func (a axis) beyond(x, distance float64) float64 {
	far := x + math.Copysign(a.hi-a.lo, distance)
	if math.Abs(a.xi(far)-a.xi(x)) < math.Abs(distance) {
		return far
	}
	return a.invert(a.xi(x)+distance, x, min(x, far), max(x, far))
}

// leastSpan is the least length of an axis in ξ.
const leastSpan = 6

// fit grades the axis so that dξ/dx is at least about need[i] at nodes[i].
func (a *axis) fit(nodes, need []float64) {
	const enough, maxFoci = 0.8, 64
	a.even, a.foci = 0, nil
	lack := slices.Clone(need)
	for len(a.foci) < maxFoci {
		worst := -1
		for i, x := range nodes {
			if lack[i] = need[i] - a.slope(x); lack[i] > (1-enough)*need[i] && (worst < 0 || lack[i] > lack[worst]) {
				worst = i
			}
		}
		if worst < 0 {
			break
		}
		// One wide focus over the whole plateau leaves no ripples.
		left, right := worst, worst
		for left > 0 && lack[left-1] > lack[worst]/2 {
			left--
		}
		for right+1 < len(nodes) && lack[right+1] > lack[worst]/2 {
			right++
		}
		a.foci = append(a.foci, focus{
			centre: (nodes[left] + nodes[right]) / 2,
			width:  max(leastWidth/need[worst], 0.4*(nodes[right]-nodes[left])),
			peak:   lack[worst],
		})
	}
	a.even = max(0, leastSpan-a.span()) / (a.hi - a.lo)
}

// flatten makes the axis even, with the given dξ/dx.
func (a *axis) flatten(slope float64) { a.even, a.foci = max(slope, leastSpan/(a.hi-a.lo)), nil }

// newTensor returns the grid with the given number of cells along each axis.
func newTensor(axes []axis, cells func(k int) int) *Network {
	nodes, widths := make([][]float64, len(axes)), make([][]float64, len(axes))
	for k, a := range axes {
		nodes[k], widths[k] = a.grid(cells(k))
	}
	return newGrid(nodes, widths)
}
