package langevin

import (
	"context"
	"math"

	"github.com/fempde/fempde/internal/par"
	"github.com/fempde/fempde/pde/langevin/internal/slab"
	"github.com/fempde/fempde/solvers"
)

// projector takes a field on the edges of a marginal in the plane to the nearest
// gradient, by a weighted Neumann solve.
type projector struct {
	*marginal
	// weights and values are the problem, by edge.
	weights, values []float64

	laplacian *solvers.CSR
	solver    *solvers.Neumann
	load      []float64
}

func newProjector(m *marginal) *projector {
	pattern := solvers.NewBuilder(m.Rows, m.Rows)
	for _, e := range m.edges {
		for _, i := range []int{e.tail, e.head} {
			pattern.Add(i, e.tail, 0)
			pattern.Add(i, e.head, 0)
		}
	}
	return &projector{marginal: m, laplacian: pattern.CSR(), load: make([]float64, m.Rows),
		weights: make([]float64, len(m.edges)), values: make([]float64, len(m.edges))}
}

// leastWeight keeps a vacuum connected.
const leastWeight = 1e-200

// project replaces p.values by what must be added to them to make a gradient.
// Times the weights, that has no divergence. A solve that fails leaves NaN, which
// fails the step or the quantity.
func (p *projector) project() {
	potential, err := p.solve()
	for i, e := range p.edges {
		if err != nil {
			p.values[i] = math.NaN()
		} else {
			p.values[i] = potential.Difference(int32(e.head), int32(e.tail)) - p.values[i]
		}
	}
}

func (p *projector) solve() (*solvers.Potential, error) {
	a := p.laplacian
	clear(a.Val)
	clear(p.load)
	for i, e := range p.edges {
		w := max(leastWeight, p.weights[i])
		a.Val[a.Find(e.tail, e.tail)] += w
		a.Val[a.Find(e.head, e.head)] += w
		a.Val[a.Find(e.tail, e.head)], a.Val[a.Find(e.head, e.tail)] = -w, -w
		p.load[e.head] += w * p.values[i]
		p.load[e.tail] -= w * p.values[i]
	}
	// The solve is far too short to be worth interrupting.
	ctx, err := context.Background(), error(nil)
	if p.solver == nil {
		p.solver, err = solvers.NewNeumann(ctx, a, solvers.Options{Dim: 2, Method: solvers.Direct})
	} else {
		err = p.solver.Update(a)
	}
	if err != nil {
		return nil, err
	}
	return p.solver.Solve(ctx, p.load)
}

// steer sets each edge's shift and extra flux for the gradient projection, at the
// masses at the edges' ends, whose marginal is sums. What is projected is the conditional
// mean less the plan's. That is a gradient in the limit, and leaving it out keeps
// the plan exactly stationary.
func (p *projector) steer(crossings []crossing, ends func(e *edge, worker int) slab.Pair, sums []float64) {
	par.For(len(p.edges), p.Grain(), func(worker, lo, hi int) {
		for i := lo; i < hi; i++ {
			e := &p.edges[i]
			mean := p.meanRise(e, ends(e, worker))
			crossings[i].shift, p.values[i], p.weights[i] = mean-e.rise, mean-e.planRise, 0
			// A harmonic mean never asks a light node for more than it can send.
			if a, b := e.forward*sums[e.tail], e.backward*sums[e.head]; a > 0 && b > 0 {
				p.weights[i] = 2 / (1/a + 1/b)
			}
		}
	})
	p.project()
	for i, change := range p.values {
		crossings[i].shift += change
		crossings[i].extra = p.weights[i] * change
	}
}
