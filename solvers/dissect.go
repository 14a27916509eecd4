package solvers

import (
	"math"
	"sync"

	"github.com/fempde/fempde/internal/par"
)

// leafRows is the size below which a part is eliminated as one dense block.
const leafRows = 20

// The side of each node in the cut at hand. A part's neighbours outside it all lie
// on earlier separators, so parts can be cut at the same time.
const (
	left uint8 = iota
	right
	separator
	unvisited
)

// A dissector orders a skeleton by nested dissection: two halves, each ordered in
// the same way, and then the separator between them.
type dissector struct {
	*skeleton
	axes           []axis
	nodes, scratch []int32
	side           []uint8
	leaf           int
}

// An axis holds one coordinate of each node, and how far its edges reach along it.
type axis []struct{ at, reach float64 }

// dissect returns an order of elimination and the tree of its dense blocks.
func dissect(a *CSR, o Options) (order []int32, root *front) {
	s := newSkeleton(a)
	n := len(s.row)
	d := &dissector{skeleton: s, nodes: make([]int32, n), scratch: make([]int32, n), side: make([]uint8, n)}
	d.leaf = max(2, leafRows*n/max(1, a.Rows))
	for v := range d.nodes {
		d.nodes[v] = int32(v)
	}
	if len(o.Coords) > 0 {
		d.axes = make([]axis, o.Dim)
		coords := aligned(s, o.Coords, o.Dim)
		for k := range d.axes {
			d.axes[k] = newAxis(s, coords[k:], o.Dim)
		}
	}
	root = d.split(0, n, par.Workers())
	order, start := s.expand(d.nodes, a.Rows)
	root.each(func(f *front) { f.first, f.end = int(start[f.first]), int(start[f.end]) })
	return order, root
}

// aligned returns plane coordinates turned to the direction in which the edges
// are stretched, if they are: only cuts along and across it are short.
func aligned(s *skeleton, coords []float64, dim int) []float64 {
	var xx, xy, yy float64
	for v := 0; v < len(s.row) && dim == 2; v += 1 + len(s.row)/500 {
		from := coords[2*s.row[v]:]
		for _, w := range s.neighbours(int32(v)) {
			x, y := coords[2*s.row[w]]-from[0], coords[2*s.row[w]+1]-from[1]
			xx, xy, yy = xx+x*x, xy+x*y, yy+y*y
		}
	}
	if xy*xy <= 0.6*xx*yy {
		return coords
	}
	sin, cos := math.Sincos(math.Atan2(2*xy, xx-yy) / 2)
	turned := make([]float64, len(coords))
	for i := 0; i < len(coords); i += 2 {
		turned[i], turned[i+1] = cos*coords[i]+sin*coords[i+1], cos*coords[i+1]-sin*coords[i]
	}
	return turned
}

func newAxis(s *skeleton, coords []float64, stride int) axis {
	x := make(axis, len(s.row))
	for v, i := range s.row {
		x[v].at = coords[int(i)*stride]
	}
	for v := range x {
		reach := 0.0
		for _, w := range s.neighbours(int32(v)) {
			if gap := math.Abs(x[w].at - x[v].at); gap > reach {
				reach = gap
			}
		}
		x[v].reach = reach
	}
	return x
}

// split orders nodes[lo:hi].
func (d *dissector) split(lo, hi, workers int) *front {
	if hi-lo <= d.leaf {
		return &front{first: lo, end: hi}
	}
	part, scratch := d.nodes[lo:hi], d.scratch[lo:hi]
	near := d.cutByPlane(part, scratch)
	if near == nil {
		near = d.cutByDistance(part, scratch)
	}
	d.markSeparator(near)
	mid, end := d.gather(part, scratch)
	f := &front{first: lo + end, end: hi}
	if workers > 1 && hi-lo > 2000 {
		both(func() { f.children[0] = d.split(lo, lo+mid, workers/2) },
			func() { f.children[1] = d.split(lo+mid, lo+end, workers-workers/2) })
	} else {
		f.children = [2]*front{d.split(lo, lo+mid, 1), d.split(lo+mid, lo+end, 1)}
	}
	return f
}

// both runs two functions at the same time.
func both(first, second func()) {
	var pending sync.WaitGroup
	pending.Go(first)
	second()
	pending.Wait()
}

// cutByPlane gives each node a side of a plane through the part's centre, across
// the axis that meets the fewest edges. It returns the nodes whose edges may cross
// the plane, or nil if no plane gives two fair sides and a short cut.
func (d *dissector) cutByPlane(part, scratch []int32) (near []int32) {
	var best axis
	cut, fewest := 0.0, math.Inf(1)
	// A plane that meets many more nodes than a cross-section has runs along
	// stretched cells, or along a line of refinement.
	most := 20 + 8*math.Pow(float64(len(part)), 1-1/float64(len(d.axes)))
	for _, x := range d.axes {
		centre := 0.0
		for _, v := range part {
			centre += x[v].at
		}
		centre /= float64(len(part))
		below, crossing := 0, 0
		for _, v := range part {
			if x[v].at < centre {
				below++
			}
			if gap := x[v].at - centre; gap >= -x[v].reach && gap < x[v].reach {
				crossing++
			}
		}
		above := len(part) - below
		cost := float64(crossing+1) / float64(below*above)
		if 16*min(below, above) >= len(part) && cost < fewest && float64(crossing) < most {
			best, cut, fewest = x, centre, cost
		}
	}
	if best == nil {
		return nil
	}
	near = scratch[:0]
	for _, v := range part {
		side := right
		if best[v].at < cut {
			side = left
		}
		d.side[v] = side
		if math.Abs(best[v].at-cut) <= best[v].reach {
			near = append(near, v)
		}
	}
	return near
}

// cutByDistance puts on the left the half of the part that is nearest, by edges,
// to one of its ends. It returns all the nodes.
func (d *dissector) cutByDistance(part, scratch []int32) []int32 {
	d.breadthFirst(part, scratch, part[0])
	d.breadthFirst(part, scratch, scratch[len(part)-1])
	for _, v := range scratch[len(part)/2:] {
		d.side[v] = right
	}
	return scratch
}

// breadthFirst lists all of part in queue, piece by piece, and leaves it on the left.
func (d *dissector) breadthFirst(part, queue []int32, from int32) {
	for _, v := range part {
		d.side[v] = unvisited
	}
	queue, d.side[from] = append(queue[:0], from), left
	for head, seed := 0, 0; len(queue) < len(part); head++ {
		for ; head == len(queue); seed++ {
			if v := part[seed]; d.side[v] == unvisited {
				queue, d.side[v] = append(queue, v), left
			}
		}
		for _, w := range d.neighbours(queue[head]) {
			if d.side[w] == unvisited {
				queue, d.side[w] = append(queue, w), left
			}
		}
	}
}

// markSeparator takes the shorter of the two sides' borders as the separator.
func (d *dissector) markSeparator(near []int32) {
	var length [2]int
	border := near[:0]
	for _, v := range near {
		other := d.side[v] ^ 1
		for _, w := range d.neighbours(v) {
			if d.side[w] == other {
				border = append(border, v)
				length[d.side[v]]++
				break
			}
		}
	}
	shorter := right
	if length[left] < length[right] {
		shorter = left
	}
	for _, v := range border {
		if d.side[v] == shorter {
			d.side[v] = separator
		}
	}
}

// gather sorts part stably by side, and returns where the right side begins and ends.
func (d *dissector) gather(part, scratch []int32) (mid, end int) {
	rights, last := 0, len(part)
	for _, v := range part {
		switch d.side[v] {
		case left:
			part[mid] = v
			mid++
		case right:
			scratch[rights] = v
			rights++
		default:
			last--
			scratch[last] = v
		}
	}
	copy(part[mid:], scratch[:rights])
	copy(part[mid+rights:], scratch[last:])
	return mid, mid + rights
}
