package flow

import (
	"math"
	"slices"

	"github.com/fempde/fempde/mesh"
	"github.com/fempde/fempde/pde/internal/grading"
)

// axis grades the interval from lo to hi. Its nodes are evenly spaced, but for a
// warp, in a coordinate ξ(x) that counts the solution's own lengths.
type axis struct {
	lo, hi float64
	grading.Map
	warp warp
}

// leastWidth is the least width of a focus, in the lengths that it asks for.
// It keeps neighbouring cells alike.
const leastWidth = 2.5

// focusOn gives the axis the resolution of the given length at centre.
func (a *axis) focusOn(centre, length float64) {
	a.Foci = append(a.Foci, grading.Focus{Centre: centre, Width: leastWidth * length, Peak: 1 / length})
}

// span returns the length of the axis in ξ.
func (a axis) span() float64 { return a.Xi(a.hi) - a.Xi(a.lo) }

// grid returns the nodes of that many cells, and their trapezoid weights in ξ.
func (a axis) grid(cells int) (nodes, widths []float64) {
	nodes, widths = make([]float64, cells+1), make([]float64, cells+1)
	first, span := a.Xi(a.lo), a.span()
	nodes[0], nodes[cells] = a.lo, a.hi
	for i := range nodes {
		share, stretch := a.warp.at(float64(i) / float64(cells))
		if i > 0 && i < cells {
			nodes[i] = a.Invert(first+share*span, nodes[i-1], nodes[i-1], a.hi)
		}
		widths[i] = span / float64(cells) * stretch / a.Slope(nodes[i])
	}
	widths[0], widths[cells] = widths[0]/2, widths[cells]/2
	return nodes, widths
}

// beyond returns the point that lies distance further in ξ than x, but no more
// than the axis's own length away.
func (a axis) beyond(x, distance float64) float64 {
	far := x + math.Copysign(a.hi-a.lo, distance)
	if math.Abs(a.Xi(far)-a.Xi(x)) < math.Abs(distance) {
		return far
	}
	return a.Invert(a.Xi(x)+distance, x, min(x, far), max(x, far))
}

// leastSpan is the least length of an axis in ξ.
const leastSpan = 6

// fit grades the axis so that dξ/dx is at least about need[i] at nodes[i].
func (a *axis) fit(nodes, need []float64) {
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
		a.Foci = append(a.Foci, grading.Focus{
			Centre: (nodes[left] + nodes[right]) / 2,
			Width:  max(leastWidth/need[worst], 0.4*(nodes[right]-nodes[left])),
			Peak:   lack[worst],
		})
	}
	a.Even = max(0, leastSpan-a.span()) / (a.hi - a.lo)
}

// flatten makes the axis even, with the given dξ/dx.
func (a *axis) flatten(slope float64) { a.Even, a.Foci = max(slope, leastSpan/(a.hi-a.lo)), nil }

// newTensor returns the grid with the given number of cells along each axis.
func newTensor(axes []axis, cells func(k int) int) *Network {
	nodes, widths := make([][]float64, len(axes)), make([][]float64, len(axes))
	for k, a := range axes {
		nodes[k], widths[k] = a.grid(cells(k))
	}
	return newGrid(nodes, widths)
}

func boxOf(axes []axis) (box mesh.Box) {
	for k, a := range axes {
		box.Min[k], box.Max[k] = a.lo, a.hi
	}
	return box
}
