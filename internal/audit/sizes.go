package audit

import (
	"math"
	"slices"

	"github.com/fempde/fempde/pde"
)

// Sizes says how large boxes may be, if their samples are to show every feature that matters.
// A Gaussian bump gets from half a standard deviation on its flanks to four at its top, a wave
// from half a period to one, and two switches that nearly coincide lie in different boxes. A lone kink or jump
// along a smooth curve sets no size, since samples on both sides show it.
type Sizes struct {
	// Unresolved is the relative error to allow for the features that were too slight to get a size.
	Unresolved float64
	// Lifted holds the formulas whose values follow the space's own coordinates, if [Query.Lift] has added any.
	Lifted []pde.Func

	root *node[Point]
	dim  int
	// timed says that the axis after the space's is time.
	timed bool
}

// Any reports whether there is a size anywhere.
func (z *Sizes) Any() bool {
	return !z.root.leaves(z.root.Box, func(n *node[Point]) bool { return n.data == unsized })
}

// All yields each box that has a size, with its sizes.
func (z *Sizes) All(yield func(Box, Point) bool) {
	z.root.leaves(z.root.Box, func(n *node[Point]) bool { return n.data == unsized || yield(n.Box, n.data) })
}

// least returns the least sizes in a box of space, at the times from start to end.
func (z *Sizes) least(box Box, start, end float64) Point {
	if clear(box.Min[z.dim:]); z.timed {
		box.Min[z.dim], box.Max[z.dim] = start, end
	}
	sizes := unsized
	z.root.leaves(box, func(n *node[Point]) bool {
		for k, size := range n.data {
			sizes[k] = min(sizes[k], size)
		}
		return true
	})
	return sizes
}

// In returns the least size along each axis of the space in a box, at any time. It is +Inf where there is none.
func (z *Sizes) In(box Box) Point { return z.least(box, math.Inf(-1), math.Inf(1)) }

// Step returns the least size of a time step anywhere between two times, or +Inf.
func (z *Sizes) Step(start, end float64) float64 {
	if !z.timed {
		return math.Inf(1)
	}
	return z.least(z.root.Box, start, end)[z.dim]
}

// Piece is a stretch of an axis, with the least size along it.
type Piece struct{ From, To, Size float64 }

// Along returns the pieces of an axis, or of [pde.TimeAxis], that have a size: in order, and
// not overlapping. They are what a tensor grid or a time stepper needs.
func (z *Sizes) Along(axis int) (pieces []Piece) {
	if axis == pde.TimeAxis && !z.timed {
		return nil
	} else if axis == pde.TimeAxis {
		axis = z.dim
	}
	var ends []float64
	var sized []*node[Point]
	z.root.leaves(z.root.Box, func(n *node[Point]) bool {
		if n.data[axis] < math.Inf(1) {
			ends, sized = append(ends, n.Min[axis], n.Max[axis]), append(sized, n)
		}
		return true
	})
	slices.Sort(ends)
	ends = slices.Compact(ends)
	sizes := slices.Repeat([]float64{math.Inf(1)}, len(ends))
	for _, n := range sized {
		for i, _ := slices.BinarySearch(ends, n.Min[axis]); ends[i] < n.Max[axis]; i++ {
			sizes[i] = min(sizes[i], n.data[axis])
		}
	}
	for i, size := range sizes {
		if size < math.Inf(1) {
			pieces = append(pieces, Piece{ends[i], ends[i+1], size})
		}
	}
	return pieces
}
