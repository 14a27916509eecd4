package grading

import (
	"math"
	"slices"
)

// Axis grades the interval from Lo to Hi. Its nodes are evenly spaced, but for a
// warp, in a coordinate ξ(x) that counts the solution's own lengths.
type Axis struct {
	Lo, Hi float64
	Map
	// warp takes [0, 1] to itself. The zero one stands for the identity.
	warp newton
}

// leastWidth is the least width of a focus, in the lengths that it asks for.
// It keeps neighbouring cells alike.
const leastWidth = 2.5

// FocusOn gives the axis the resolution of the given length at centre.
func (a *Axis) FocusOn(centre, length float64) {
	a.Foci = append(a.Foci, Focus{Centre: centre, Width: leastWidth * length, Peak: 1 / length})
}

// Span returns the length of the axis in ξ.
func (a Axis) Span() float64 { return a.Xi(a.Hi) - a.Xi(a.Lo) }

// Grid returns the nodes of that many cells, and their trapezoid weights in ξ.
func (a Axis) Grid(cells int) (nodes, widths []float64) {
	nodes, widths = make([]float64, cells+1), make([]float64, cells+1)
	first, span := a.Xi(a.Lo), a.Span()
	nodes[0], nodes[cells] = a.Lo, a.Hi
	for i := range nodes {
		share, stretch := float64(i)/float64(cells), 1.0
		if a.warp.knots != nil {
			share, stretch = a.warp.at(share)
		}
		if i > 0 && i < cells {
			nodes[i] = a.invert(first+share*span, nodes[i-1], nodes[i-1], a.Hi)
		}
		widths[i] = span / float64(cells) * stretch / a.Slope(nodes[i])
	}
	widths[0], widths[cells] = widths[0]/2, widths[cells]/2
	return nodes, widths
}

// Beyond returns the point that lies distance further in ξ than x, but no more
// than the axis's own length away.
func (a Axis) Beyond(x, distance float64) float64 {
	far := x + math.Copysign(a.Hi-a.Lo, distance)
	if math.Abs(a.Xi(far)-a.Xi(x)) < math.Abs(distance) {
		return far
	}
	return a.invert(a.Xi(x)+distance, x, min(x, far), max(x, far))
}

// LeastSpan is the least length of an axis in ξ.
const LeastSpan = 6

// Fit grades the axis so that dξ/dx is at least about need[i] at nodes[i].
func (a *Axis) Fit(nodes, need []float64) {
	const enough, maxFoci = 0.8, 64
	a.Even, a.Foci = 0, nil
	lack := slices.Clone(need)
	for len(a.Foci) < maxFoci {
		worst := -1
		for i, x := range nodes {
			if lack[i] = need[i] - a.Slope(x); lack[i] > (1-enough)*need[i] && (worst < 0 || lack[i] > lack[worst]) {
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
		a.Foci = append(a.Foci, Focus{
			Centre: (nodes[left] + nodes[right]) / 2,
			Width:  max(leastWidth/need[worst], 0.4*(nodes[right]-nodes[left])),
			Peak:   lack[worst],
		})
	}
	a.Even = max(0, LeastSpan-a.Span()) / (a.Hi - a.Lo)
}

// Flatten makes the axis even, with the given dξ/dx.
func (a *Axis) Flatten(slope float64) { a.Even, a.Foci = max(slope, LeastSpan/(a.Hi-a.Lo)), nil }

// Pin warps the axis so that the points are nodes of every grid whose cells are a
// multiple of units. It reports whether a gentle warp does that.
func (a *Axis) Pin(points []float64, units int) bool {
	w := newton{knots: []float64{0, 1}, terms: []float64{0, 1}}
	for _, x := range points {
		share := (a.Xi(x) - a.Xi(a.Lo)) / a.Span()
		w.knots, w.terms = append(w.knots, math.Round(share*float64(units))/float64(units)), append(w.terms, share)
	}
	w.divide()
	for u := 0.0; u <= 1; u += 1. / 64 {
		if _, slope := w.at(u); !(slope > 0.5 && slope < 1.6) { // two points on one knot leave NaN
			return false
		}
	}
	a.warp = w
	return true
}

// Cells carries a line on the unit interval to the axis, in proportion to ξ. It reuses that line's memory.
func (a Axis) Cells(unit Line) Line {
	first, span, x := a.Xi(a.Lo), a.Span(), a.Lo
	for i, share := range unit.Nodes {
		x = a.invert(first+share*span, x, x, a.Hi)
		unit.Nodes[i], unit.Widths[i] = x, unit.Widths[i]*span/a.Slope(x)
	}
	return unit
}
