package audit

import (
	"context"
	"fmt"
	"math"

	"gonum.org/v1/gonum/floats"

	"github.com/fempde/fempde/internal/formula"
	"github.com/fempde/fempde/internal/taylor"
	"github.com/fempde/fempde/pde"
)

// The most boxes that one audit looks at, and the most operations on them. Each is a few seconds' work.
const (
	mostBoxes      = 400_000
	mostOperations = 100_000_000
)

// Frame gives coordinates in which a density is not stretched: u stands for the point
// Origin + Σ u[k]·Axes[k].
type Frame struct {
	Origin Point
	Axes   [taylor.MaxAxes]Point
}

func (f *Frame) place(u Point) Point {
	if f == nil {
		return u
	}
	p := f.Origin
	for k, axis := range f.Axes {
		for j := range p {
			p[j] += u[k] * axis[j]
		}
	}
	return p
}

// component returns coordinate j of axis k.
func (f *Frame) component(k, j int) float64 {
	switch {
	case f != nil:
		return f.Axes[k][j]
	case k == j:
		return 1
	}
	return 0
}

// frameAlong returns an orthonormal frame whose first axis lies along the line from origin to
// a point: the Householder reflection that takes the first coordinate axis there.
func frameAlong(origin, to Point, dim int) *Frame {
	var v Point
	floats.SubTo(v[:], to[:], origin[:])
	v[0] += math.Copysign(floats.Norm(v[:], 2), v[0])
	f := &Frame{Origin: origin}
	for k := range dim {
		f.Axes[k][k] = 1
		floats.AddScaled(f.Axes[k][:], -2*v[k]/floats.Dot(v[:], v[:]), v[:])
	}
	return f
}

// bounder bounds formulas on the boxes of one audit. If it has one more axis than the
// space, that is time.
type bounder struct {
	*Space
	taylor.Algebra
	ctx    context.Context
	frame  *Frame
	time   float64
	motion motion
	lines  [taylor.MaxAxes + 1]formula.Line
	// task says, for when the work runs out, what it was for.
	task              string
	boxes, operations int
}

func (s *Space) bounder(ctx context.Context, t float64, task string) *bounder {
	return &bounder{Space: s, ctx: ctx, time: t, task: task, Algebra: taylor.Algebra{N: s.Dim, Along: 1<<s.Dim - 1}}
}

// bounded is a function with its bounds, which are nil if it is no formula.
type bounded struct {
	pde.Func
	enclosure *formula.Enclosure
	// dim counts the formula's own coordinates.
	dim, cost int
}

func boundedOf(f pde.Func) (b bounded) {
	if b.enclosure, b.dim = f.Enclosure(); b.enclosure != nil {
		b.cost = b.enclosure.Cost()
	}
	b.Func = f
	return b
}

// bound sets m to the model of a formula on a box.
func (b *bounder) bound(m *taylor.Model, f bounded, box Box) {
	centre := box.centre()
	origin := b.frame.place(b.motion.place(centre, centre[min(b.Dim, b.N-1)]))
	clear(b.lines[:])
	for j := range min(f.dim, b.Dim) {
		b.lines[j].Centre = origin[j]
		for k := range b.Dim {
			along := b.frame.component(k, j)
			if b.lines[j].Slope[k] = along * box.width(k) / 2; b.N > b.Dim {
				b.lines[j].Slope[b.Dim] += along * b.motion.velocity[k] * box.width(b.Dim) / 2
			}
		}
	}
	if t := &b.lines[f.dim]; b.N > b.Dim {
		t.Centre, t.Slope[b.Dim] = centre[b.Dim], box.width(b.Dim)/2
	} else {
		t.Centre = b.time
	}
	b.operations += f.cost
	f.enclosure.Bound(m, &b.Algebra, b.lines[:f.dim+1])
}

// valuesAt samples a function at points of the frame.
func (b *bounder) valuesAt(f pde.Func, t float64, points ...Point) []float64 {
	if b.frame == nil && b.motion == (motion{}) {
		return b.sample(f, t, points...)
	}
	placed := make([]Point, len(points))
	for i, p := range points {
		clear(p[b.Dim:])
		placed[i] = b.frame.place(b.motion.place(p, t))
	}
	return b.sample(f, t, placed...)
}

// spend counts a box, and returns an error if the audit must end.
func (b *bounder) spend(box Box) error {
	if b.boxes++; b.boxes%256 == 0 && b.ctx.Err() != nil {
		return b.ctx.Err()
	}
	if b.boxes <= mostBoxes && b.operations <= mostOperations {
		return nil
	}
	near := b.frame.place(box.centre())
	return &pde.ToleranceError{Limit: fmt.Sprintf("the audit ran out of work after %d boxes, near %s, so it cannot show %s: "+
		"simplify the formula, give a smaller domain, or ask for a looser tolerance", b.boxes, Format(near[:b.Dim]), b.task)}
}

// Format writes a point as messages show it.
func Format(x []float64) string {
	if len(x) == 1 {
		return fmt.Sprintf("x = %.6g", x[0])
	}
	text := ""
	for _, v := range x {
		text += fmt.Sprintf(", %.6g", v)
	}
	return "(" + text[2:] + ")"
}

// node is a box of a tree, with its halves if it has been cut.
type node[T any] struct {
	Box
	// cuts counts the cuts along each axis that have made it.
	cuts   [taylor.MaxAxes]int16
	halves [2]*node[T]
	data   T
}

// vast is the ratio of the ends of an axis past which it is cut at their geometric mean.
const vast = 16

// isVast reports whether axis k of the box spans many orders of magnitude of the whole space.
func (b *bounder) isVast(box Box, k int) bool {
	return b.whole && k < b.Dim && max(-box.Min[k], box.Max[k]) > vast*max(1, box.Min[k], -box.Max[k])
}

func (b *bounder) vastAxes(box Box) (axes taylor.Axes) {
	for k := range b.Dim {
		if b.isVast(box, k) {
			axes |= 1 << k
		}
	}
	return axes
}

// cut halves a node along that of the axes which has been cut least. It reports false if none can be cut.
func cut[T any](b *bounder, n *node[T], axes taylor.Axes) bool {
	best := -1
	for k := range b.N {
		if axes.Has(k) && n.divisible(k) && (best < 0 || n.cuts[k] < n.cuts[best]) {
			best = k
		}
	}
	if best < 0 {
		return false
	}
	// No cut falls on a round number, where formulas are often special.
	lo, hi := n.Min[best], n.Max[best]
	at := lo + 0.49713*(hi-lo)
	switch {
	case !b.isVast(n.Box, best):
	case lo < -vast && hi > vast:
		at = -3.0123
	case hi > -lo:
		at = math.Sqrt(max(1, lo) * hi)
	default:
		at = -math.Sqrt(max(1, -hi) * -lo)
	}
	n.split(best, at)
	return true
}

// split cuts a node where coordinate k has the given value.
func (n *node[T]) split(k int, at float64) {
	for side := range n.halves {
		n.halves[side] = &node[T]{Box: n.Box, cuts: n.cuts}
		n.halves[side].cuts[k]++
	}
	n.halves[0].Max[k], n.halves[1].Min[k] = at, at
}

// leaves visits the leaves under n that meet a box, for as long as visit returns true.
func (n *node[T]) leaves(box Box, visit func(*node[T]) bool) bool {
	switch {
	case !n.meets(box):
		return true
	case n.halves[0] == nil:
		return visit(n)
	}
	return n.halves[0].leaves(box, visit) && n.halves[1].leaves(box, visit)
}

// longest returns the longest of the first dim axes of a box.
func longest(box Box, dim int) taylor.Axes {
	best := 0
	for k := range dim {
		if box.width(k) > box.width(best) {
			best = k
		}
	}
	return 1 << best
}
