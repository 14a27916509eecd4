package langevin

import (
	"math"

	"gonum.org/v1/gonum/floats"

	"github.com/fempde/fempde/internal/simd"
	"github.com/fempde/fempde/pde/evolve"
	"github.com/fempde/fempde/pde/langevin/internal/slab"
)

// edge joins a node of a marginal to the next along an axis.
type edge struct {
	tail, head, axis int
	// share turns the geometric mean of the masses at the ends into the edge's weight
	// in an integral, over the square of its length.
	share float64
	// fromTail and fromHead are the rates of jumping across by diffusion alone.
	fromTail, fromHead float64
	// rise is that of the potential U, and forward and backward are the rates at
	// which the marginal's own mass jumps.
	rise, forward, backward float64
	// lowest and highest bound the rise of c/ε over the other variables, and
	// planRise is its mean under the plan.
	lowest, highest, planRise float64
}

// flux returns the net flux across e of a marginal with the masses p.
func (e *edge) flux(p []float64) float64 { return e.forward*p[e.tail] - e.backward*p[e.head] }

// marginal is one marginal on its mesh, with the cost as seen from its nodes.
type marginal struct {
	*factor
	slab.View
	// logMass is ln μ at each node, with a total mass of one.
	logMass []float64
	// walled tells, for each line, which ends are walls.
	walled [2][2]bool
	// edges are in the order of their tails, and then of their axes.
	edges []edge
	// rim lists the places where a tail is cut off.
	rim []cut
	// beyond is the mass that is cut off beyond each node, over the node's own.
	beyond []float64
	// potential is c/ε, slab by slab.
	potential []float64
}

// newMarginal returns the marginal whose log-density, up to a constant, has the
// given values at the nodes of f.
func newMarginal(f *factor, logDensity []float64, axes []axis, epsilon float64) *marginal {
	m := &marginal{factor: f, logMass: make([]float64, f.size()), beyond: make([]float64, f.size())}
	for a := range f.lines {
		m.walled[a] = axes[a].walled
	}
	simd.Log(m.logMass, f.volume)
	floats.Add(m.logMass, logDensity)
	floats.AddConst(-floats.LogSumExp(m.logMass), m.logMass)
	for tail, place := range f.places {
		for a, l := range f.lines {
			m.findCuts(tail, a)
			head, i := f.neighbour(tail, a, 1), place[a]
			if head < 0 {
				continue
			}
			e := edge{tail: tail, head: head, axis: a, rise: logDensity[tail] - logDensity[head]}
			length := l.Nodes[i+1] - l.Nodes[i]
			e.fromTail, e.fromHead = epsilon/(length*l.Widths[i]), epsilon/(length*l.Widths[i+1])
			e.share = 1 / (length * math.Sqrt(l.Widths[i]*l.Widths[i+1]))
			var up, down [1]float64
			evolve.Bernoulli(up[:], down[:], []float64{e.rise})
			e.forward, e.backward = e.fromTail*up[0], e.fromHead*down[0]
			m.edges = append(m.edges, e)
		}
	}
	masses := m.masses()
	for _, c := range m.rim {
		m.beyond[c.node] += c.beyond(masses)
	}
	return m
}

// cut is a node past which a tail is left out, and its neighbour on the other side.
type cut struct{ node, inner int }

// findCuts adds node i to the rim for each side, along an axis, on which it is the
// last although the support goes on.
func (m *marginal) findCuts(i, axis int) {
	for side, direction := range []int{-1, 1} {
		if m.atFace(i, axis, side) || m.neighbour(i, axis, direction) >= 0 {
			continue
		}
		if inner := m.neighbour(i, axis, -direction); inner >= 0 {
			m.rim = append(m.rim, cut{i, inner})
		}
	}
}

// beyond returns the sum of the terms that are left out, over the last one, taking
// them for a geometric series.
func (c cut) beyond(terms []float64) float64 {
	const slowest = 0.95
	ratio := min(slowest, terms[c.node]/(terms[c.inner]+slab.Vacuum))
	return ratio / (1 - ratio)
}

// face attaches the cost, as the view shows it.
func (m *marginal) face(view slab.View, cost []float64, epsilon float64) {
	m.View, m.potential = view, view.Slabs(cost)
	floats.Scale(1/epsilon, m.potential)
	rises := make([]float64, m.Width)
	for i := range m.edges {
		e := &m.edges[i]
		ends := m.Pair(m.potential, e.tail, e.head)
		floats.SubTo(rises, ends.Head[:m.Width], ends.Tail[:m.Width])
		e.lowest, e.highest = floats.Min(rises), floats.Max(rises)
	}
}

// meanRise returns the mean rise of c/ε along e, given that the marginal's
// variable lies on e, under the masses at its ends. It stands for E[∇c | x]·length/ε.
func (m *marginal) meanRise(e *edge, mass slab.Pair) float64 {
	mean := slab.MeanStep(m.Pair(m.potential, e.tail, e.head), mass)
	return max(e.lowest, min(e.highest, mean))
}

// masses returns μ at each node.
func (m *marginal) masses() []float64 { return exponentials(m.logMass) }
