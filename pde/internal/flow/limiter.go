package flow

import (
	"cmp"
	"math"
	"slices"
)

// limiter corrects a step's fluxes so that no node gives away more than it has.
//
// The semi-discrete schemes are positive, so only the error of a high-order step
// can overdraw a node, in practice one in a far tail or just ahead of a front.
// Its neighbours then return the overdraft along their edges, in proportion to
// what they hold. Whatever they cannot return is charged to the next node on the
// way to the bulk. No mass is made, lost or rescaled.
type limiter struct {
	net *Network
	// order lists the nodes by their distance from the heaviest of their
	// component, and parent gives each one's next node toward it, or −1.
	order, parent []int32
}

// limit returns the mass moved, or +Inf if the bulk itself is overdrawn.
func (l *limiter) limit(y []float64) float64 {
	if !slices.ContainsFunc(y, func(m float64) bool { return m < 0 }) {
		return 0
	}
	if l.order == nil || y[l.order[0]] < 0.1/float64(len(y)) {
		l.orient(y)
	}
	moved := 0.0
	for _, m := range y {
		if m < 0 {
			moved -= m
		}
	}
	if l.settle(y) {
		return moved
	}
	if l.orient(y); l.settle(y) {
		return moved
	}
	return math.Inf(1)
}

func (l *limiter) settle(y []float64) (settled bool) {
	settled = true
	for _, v := range slices.Backward(l.order) {
		if y[v] >= 0 {
			continue
		}
		if l.recall(y, v); l.parent[v] >= 0 {
			y[l.parent[v]], y[v] = y[l.parent[v]]+y[v], 0
		}
		settled = settled && y[v] == 0
	}
	return settled
}

// recall takes as much of v's overdraft from its neighbours as they can give.
func (l *limiter) recall(y []float64, v int32) {
	held := 0.0
	for _, e := range l.net.edgesAt(v) {
		held += max(0, y[l.net.across(e, v)])
	}
	if held == 0 {
		return
	}
	kept := max(0, 1+y[v]/held)
	for _, e := range l.net.edgesAt(v) {
		if u := l.net.across(e, v); y[u] > 0 {
			y[u] *= kept
		}
	}
	y[v] = min(0, y[v]+held)
}

// orient grows a breadth-first tree from the heaviest node of each component.
func (l *limiter) orient(y []float64) {
	const unseen = -2
	l.order, l.parent = make([]int32, 0, len(y)), slices.Repeat([]int32{unseen}, len(y))
	grow := func(root int32) {
		l.parent[root] = -1
		next := len(l.order)
		for l.order = append(l.order, root); next < len(l.order); next++ {
			v := l.order[next]
			for _, e := range l.net.edgesAt(v) {
				if u := l.net.across(e, v); l.parent[u] == unseen {
					l.parent[u], l.order = v, append(l.order, u)
				}
			}
		}
	}
	grow(int32(max(0, slices.Index(y, slices.Max(y)))))
	var rest []int32
	for v, parent := range l.parent {
		if parent == unseen {
			rest = append(rest, int32(v))
		}
	}
	slices.SortStableFunc(rest, func(a, b int32) int { return cmp.Compare(y[b], y[a]) })
	for _, v := range rest {
		if l.parent[v] == unseen {
			grow(v)
		}
	}
}
