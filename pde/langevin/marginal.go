package langevin

import (
	"math"

	"gonum.org/v1/gonum/floats"

	"github.com/fempde/fempde/internal/simd"
	"github.com/fempde/fempde/pde/langevin/internal/slab"
)

// edge joins a node of a marginal to the next along an axis.
type edge struct {
	tail, head, axis int
	length           float64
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
	// edges are in the order of their tails.
	edges []edge
	// beyond is the mass that is cut off beyond each node, over the node's own.
	beyond []float64
	// potential is c/ε, slab by slab.
	potential []float64
}

// newMarginal returns the marginal whose log-density, up to a constant, has the
// given values at the nodes of f.
func newMarginal(f *factor, logDensity []float64, axes []axis, epsilon float64) *marginal {
	m := &marginal{factor: f, logMass: make([]float64, f.size()), beyond: make([]float64, f.size())}
	simd.Log(m.logMass, f.volume)
	floats.Add(m.logMass, logDensity)
	floats.AddConst(-floats.LogSumExp(m.logMass), m.logMass)
	for tail, place := range f.places {
		for a, l := range f.lines {
			m.beyond[tail] += m.cutOff(tail, a, -1, axes[a].walled[0]) + m.cutOff(tail, a, 1, axes[a].walled[1])
			head, i := f.neighbour(tail, a, 1), place[a]
			if head < 0 {
				continue
			}
			e := edge{tail: tail, head: head, axis: a, length: l.nodes[i+1] - l.nodes[i], rise: logDensity[tail] - logDensity[head]}
			e.fromTail, e.fromHead = epsilon/(e.length*l.widths[i]), epsilon/(e.length*l.widths[i+1])
			up, down := slab.Bernoulli(e.rise)
			e.forward, e.backward = e.fromTail*up, e.fromHead*down
			m.edges = append(m.edges, e)
		}
	}
	return m
}

// cutOff returns the mass beyond node i in one direction, over the node's own,
// taking the tail for a geometric series.
func (m *marginal) cutOff(i, axis, direction int, walled bool) float64 {
	const slowest = 0.95
	if walled || m.neighbour(i, axis, direction) >= 0 {
		return 0
	}
	ratio := slowest
	if inner := m.neighbour(i, axis, -direction); inner >= 0 {
		ratio = min(slowest, math.Exp(m.logMass[i]-m.logMass[inner]))
	}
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

// share turns the geometric mean of the masses at the ends of e into the edge's
// weight in an integral, over the square of its length.
func (e *edge) share(epsilon float64) float64 { return math.Sqrt(e.fromTail*e.fromHead) / epsilon }

// masses returns μ at each node.
func (m *marginal) masses() []float64 { return exponentials(m.logMass) }
