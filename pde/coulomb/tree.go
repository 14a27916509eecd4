package coulomb

import (
	"cmp"
	"slices"
)

// leafSize is the most panels in a cluster that is not split.
const leafSize = 24

// cluster is a run of neighbouring panels, which lie within radius of centre.
type cluster struct {
	lo, hi int
	centre point
	radius float64
	// halves are the places in the tree of the two clusters that make up this one, or nil.
	halves []int
}

// tree lists clusters, each before its halves. The first holds every panel.
type tree []cluster

// gather reorders the panels so that each cluster is a run of them.
func gather(panels []panel) (t tree) {
	t.split(panels, 0, len(panels))
	return t
}

// split adds the cluster of panels lo to hi−1, halved across its longer side, and returns its place.
func (t *tree) split(panels []panel, lo, hi int) int {
	var b box
	for _, p := range panels[lo:hi] {
		b.include(p.a, 0)
		b.include(p.b, 0)
	}
	c, place := cluster{lo: lo, hi: hi, centre: b.centre()}, len(*t)
	for _, p := range panels[lo:hi] {
		c.radius = max(c.radius, norm(p.a-c.centre), norm(p.b-c.centre))
	}
	if *t = append(*t, c); hi-lo <= leafSize {
		return place
	}
	axis := point(1)
	if imag(b.hi-b.lo) > real(b.hi-b.lo) {
		axis = 1i
	}
	slices.SortFunc(panels[lo:hi], func(p, q panel) int { return cmp.Compare(dot(p.a+p.b, axis), dot(q.a+q.b, axis)) })
	halves := []int{t.split(panels, lo, (lo+hi)/2), t.split(panels, (lo+hi)/2, hi)}
	(*t)[place].halves = halves
	return place
}

// walk visits cluster c and, for as long as visit returns true, its halves: first the one nearer to z.
func (t tree) walk(c int, z point, visit func(c int) bool) {
	if !visit(c) || t[c].halves == nil {
		return
	}
	first, second := t[c].halves[0], t[c].halves[1]
	if a, b := z-t[first].centre, z-t[second].centre; dot(a, a) > dot(b, b) {
		first, second = second, first
	}
	t.walk(first, z, visit)
	t.walk(second, z, visit)
}
