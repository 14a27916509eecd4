package langevin

import (
	"math"
	"slices"
)

// stencil interpolates on a factor at one point. It is empty outside the mesh.
type stencil struct {
	nodes   []int
	weights []float64
	// corners are the nodes that lie right around the point.
	corners []int
}

// places is a run of a line's places, from lo up to hi.
type places struct{ lo, hi int }

func (p places) has(i int) bool { return i >= p.lo && i < p.hi }

// piece returns the places that no break parts from x.
func (l line) piece(x float64) places {
	p := places{0, len(l.Nodes)}
	k, _ := slices.BinarySearch(l.breaks, x)
	if k > 0 {
		p.lo, _ = slices.BinarySearch(l.Nodes, l.breaks[k-1])
	}
	if k < len(l.breaks) {
		p.hi, _ = slices.BinarySearch(l.Nodes, l.breaks[k])
	}
	return p
}

// window returns a run of at most count nodes about x along an axis, within the
// given places. It passes through the place at, which has a node.
func (f *factor) window(at [2]int, axis int, x float64, count int, within places) places {
	has := func(i int) bool {
		place := at
		place[axis] = i
		return within.has(i) && f.node(place) >= 0
	}
	run := places{at[axis], at[axis] + 1}
	for below := x < f.lines[axis].Nodes[run.lo]; run.hi-run.lo < count; below = !below {
		if (below || !has(run.hi)) && has(run.lo-1) {
			run.lo--
		} else if has(run.hi) {
			run.hi++
		} else {
			break
		}
	}
	return run
}

// smoothPlaces sets, for each coordinate, the places from which the point x may be
// interpolated: those on its own side of every kink.
func (g *grid) smoothPlaces(within []places, x []float64) {
	for a, l := range g.lines {
		within[a] = l.piece(x[a])
	}
	for _, pair := range g.diagonals {
		low, high := pair[0], pair[1]
		if x[low] > x[high] {
			low, high = high, low
		}
		if parting := g.lines[low].Nearest((x[low] + x[high]) / 2); parting >= within[low].lo && parting < within[high].hi {
			within[low].hi, within[high].lo = min(within[low].hi, parting+1), max(within[high].lo, parting)
		}
	}
}

// maxOrder is the most nodes that a stencil has along an axis.
const maxOrder = 12

// lagrange returns the weights at x of the polynomial through the nodes.
func lagrange(nodes []float64, x float64) (weights [maxOrder]float64) {
	for i, own := range nodes {
		above, below := 1.0, 1.0
		for j, other := range nodes {
			if j != i {
				above, below = above*(x-other), below*(own-other)
			}
		}
		weights[i] = above / below
	}
	return weights
}

// aim points s at x, in the factor's own coordinates, from within the given places.
func (f *factor) aim(s *stencil, x []float64, within []places, order int) {
	s.nodes, s.weights, s.corners = s.nodes[:0], s.weights[:0], s.corners[:0]
	var at [2]int
	for a, l := range f.lines {
		if at[a] = max(within[a].lo, min(within[a].hi-1, l.Nearest(x[a]))); !l.Covers(x[a]) {
			return
		}
	}
	if f.node(at) < 0 {
		return
	}
	s.corners = append(s.corners, f.node(at))
	for a, l := range f.lines {
		side := int(math.Copysign(1, x[a]-l.Nodes[at[a]]))
		for _, corner := range s.corners {
			if next := f.neighbour(corner, a, side); next >= 0 {
				s.corners = append(s.corners, next)
			}
		}
	}
	rows, columns := f.window(at, 0, x[0], order, within[0]), places{0, 1}
	down, across := lagrange(f.lines[0].Nodes[rows.lo:rows.hi], x[0]), [maxOrder]float64{1}
	for at[0] = rows.lo; at[0] < rows.hi; at[0]++ {
		// Only near the rim does one row need other columns than the row before.
		if len(f.lines) > 1 && (at[0] == rows.lo || !f.spans(at[0], columns, order)) {
			columns = f.window(at, 1, x[1], order, within[1])
			across = lagrange(f.lines[1].Nodes[columns.lo:columns.hi], x[1])
		}
		first := f.node([2]int{at[0], columns.lo})
		for j, weight := range across[:columns.hi-columns.lo] {
			s.nodes, s.weights = append(s.nodes, first+j), append(s.weights, down[at[0]-rows.lo]*weight)
		}
	}
}

// spans reports whether a row has count nodes in the columns.
func (f *factor) spans(row int, columns places, count int) bool {
	first := f.node([2]int{row, columns.lo})
	return first >= 0 && f.node([2]int{row, columns.hi - 1})-first+1 == count
}
