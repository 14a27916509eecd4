package langevin

import (
	"math"

	"gonum.org/v1/gonum/floats"

	"github.com/fempde/fempde/internal/par"
	"github.com/fempde/fempde/internal/simd"
	"github.com/fempde/fempde/pde/langevin/internal/slab"
)

// flow is the equation on one grid, as a system for the evolution engine. Its
// state is the coupling's masses, followed by those of each marginal evolved
// alone. The latter have no effect on the former: they are there to be compared.
//
// Across an edge of one marginal's mesh, every node of the other variables sends
// a Scharfetter–Gummel flux in the potential c/ε + U, less its conditional mean.
// All forward fluxes of the edge are then multiplied by one number θ = 1 + O(h³)
// and all backward fluxes divided by it, so that their net total is exactly the
// marginal's own flux. That is the multiplier; it solves a quadratic. It keeps the
// rates positive and in detailed balance with a Gibbs density, so the energy falls
// and the grid's own entropic plan is stationary.
type flow struct {
	*grid
	marginals []*marginal
	// projectors has one for each marginal under the gradient projection.
	projectors []*projector

	// mass and rate are the slabs of the marginal in hand, and sums its masses.
	mass, rate, sums []float64
	crossings        []crossing
	fluxes, padded   []slab.Pair // one for each worker
	// ballast is nil for explicit steps.
	ballast *ballast
	// weightless is the mass of a slab whose marginal may be left inexact.
	weightless float64
	// outflow bounds the rate at which mass leaves a node, as of the last Rate.
	outflow float64
	// These, with sweeps by marginal and axis, make up the preconditioner.
	sweeps [][]sweep
	whole  whole
	// stiffness is that of the last step, and tooStiff, unless it is zero, one at which the sweeps converged slowly.
	stiffness, tooStiff float64
	damping             float64
}

// crossing is what an edge carries in the current state.
type crossing struct {
	// shift is taken off the rise of c/ε.
	shift float64
	// extra is the net flux beyond the marginal's own. It has no divergence.
	extra float64
	// forward and backward multiply the one-way fluxes.
	forward, backward float64
}

func newFlow(l *level) *flow {
	f := &flow{grid: l.grid, marginals: l.marginals, weightless: lightest * math.Exp(-l.lift)}
	var slabs, stride, rows, edges int
	for _, m := range l.marginals {
		slabs, stride, rows, edges = max(slabs, m.Len()), max(stride, m.Stride), max(rows, m.Rows), max(edges, len(m.edges))
		if l.problem.Projection == Gradient && len(m.lines) > 1 {
			f.projectors = append(f.projectors, newProjector(m))
		}
	}
	f.mass, f.rate, f.sums = make([]float64, slabs), make([]float64, slabs), make([]float64, rows)
	f.crossings = make([]crossing, edges)
	for range par.Workers() {
		pair := func() slab.Pair { return slab.Pair{Tail: make([]float64, stride), Head: make([]float64, stride)} }
		f.fluxes, f.padded = append(f.fluxes, pair()), append(f.padded, pair())
	}
	return f
}

// state returns the state that starts at the given masses.
func (f *flow) state(masses []float64) []float64 {
	y := masses[:f.size:f.size]
	var alone []float64
	for _, m := range f.marginals {
		alone = append(alone, m.Sums(y)...)
	}
	return append(y, alone...)
}

// alone returns the part of a state that is marginal k evolved alone.
func (f *flow) alone(y []float64, k int) []float64 {
	y = y[f.size:]
	for _, m := range f.marginals[:k] {
		y = y[m.Rows:]
	}
	return y[:f.marginals[k].Rows]
}

// Rate implements [evolve.System].
func (f *flow) Rate(dst, y []float64, _ float64) {
	f.outflow = 0
	last := len(f.marginals) - 1
	for k := last; k >= 0; k-- { // the last needs a transposition: spare it one
		m := f.marginals[k]
		if k == last {
			clear(f.rate[:m.Len()])
		} else {
			m.Gather(f.rate, dst)
		}
		f.load(k, y)
		f.eachEdge(m, func(worker, i int) { f.send(k, i, worker) })
		m.Scatter(dst, f.rate)
		f.outflow += f.fastest(m)

		p, rate := f.alone(y, k), f.alone(dst, k)
		clear(rate)
		for i := range m.edges {
			e := &m.edges[i]
			rate[e.tail] -= e.flux(p)
			rate[e.head] += e.flux(p)
		}
	}
}

// load takes marginal k in hand, at the state y.
func (f *flow) load(k int, y []float64) {
	m := f.marginals[k]
	m.Gather(f.mass, y)
	par.For(m.Rows, m.Grain(), func(_, lo, hi int) {
		for i := lo; i < hi; i++ {
			f.sums[i] = simd.Sum(m.Row(f.mass, i))
		}
	})
	if f.projectors != nil {
		f.projectors[k].steer(f.crossings, func(e *edge, worker int) slab.Pair { return f.ends(k, e, worker) }, f.sums)
	}
}

// eachEdge calls visit for the edges of m, at once only for such as share no node.
func (f *flow) eachEdge(m *marginal, visit func(worker, i int)) {
	block := max(m.Grain(), 2*m.columns()) * len(m.lines)
	for parity := range 2 {
		par.For((par.Chunks(len(m.edges), block)+1-parity)/2, 1, func(worker, b, _ int) {
			first := (2*b + parity) * block
			for i := first; i < min(first+block, len(m.edges)); i++ {
				visit(worker, i)
			}
		})
	}
}

// trim returns a pair of scratch rows at the length of m's slabs.
func (m *marginal) trim(room slab.Pair) slab.Pair {
	return slab.Pair{Tail: room.Tail[:m.Stride], Head: room.Head[:m.Stride]}
}

// ends returns the masses from which fluxes leave across edge e of marginal k.
func (f *flow) ends(k int, e *edge, worker int) slab.Pair {
	m := f.marginals[k]
	mass := m.Pair(f.mass, e.tail, e.head)
	if f.ballast == nil {
		return mass
	}
	return f.ballast.add(m.trim(f.padded[worker]), mass, k, e)
}

// send adds what crosses edge i of marginal k to f.rate.
func (f *flow) send(k, i, worker int) {
	m := f.marginals[k]
	e, c, flux := &m.edges[i], &f.crossings[i], m.trim(f.fluxes[worker])
	mass, rate := f.ends(k, e, worker), m.Pair(f.rate, e.tail, e.head)
	missing := f.balance(m, e, c, mass, flux)
	slab.Exchange(rate, flux, c.forward, c.backward)
	if missing != 0 {
		simd.OpAbs.Apply(flux.Tail, mass.Tail, nil, nil)
		simd.OpAbs.Apply(flux.Head, mass.Head, nil, nil)
		share := missing / (simd.Sum(flux.Tail) + simd.Sum(flux.Head))
		slab.Exchange(rate, flux, share, -share)
	}
}

const (
	// maxTilt is the largest θ that is taken as it is. A larger one means that the
	// conditional mean is a poor guess of the multiplier, as in unresolved tails.
	maxTilt = 2
	// recentrings is how often the guess may then be corrected.
	recentrings = 30
	// lightest is the mass of a slab that no result notices, unless it is made in the tails.
	lightest = 1e-20
)

// balance sets the one-way fluxes across e, and in c the factors that give them
// the right net total. An iterate with negative masses may have none: the flux
// that is then missing is returned.
func (f *flow) balance(m *marginal, e *edge, c *crossing, mass, flux slab.Pair) (missing float64) {
	potential := m.Pair(m.potential, e.tail, e.head)
	if f.projectors == nil {
		c.shift = m.meanRise(e, mass) - e.rise
	}
	net := e.flux(f.sums) + c.extra
	for try := 0; ; try++ {
		a, b := slab.OneWay(flux, potential, mass, c.shift)
		a, b = a*e.fromTail, b*e.fromHead
		theta := tilt(a, b, net)
		if !(theta <= maxTilt && theta >= 1./maxTilt) {
			switch {
			case floats.Min(mass.Tail) < -slab.Vacuum || floats.Min(mass.Head) < -slab.Vacuum:
				theta, missing = 1, net-(a-b)
			case math.IsNaN(theta):
				theta = 1
			case f.sums[e.tail]+f.sums[e.head] < f.weightless:
				theta = max(1./maxTilt, min(maxTilt, theta))
			case try < recentrings:
				c.shift += max(-20, min(20, math.Log(theta)))
				continue
			default:
				theta = max(lightest, min(1/lightest, theta))
			}
		}
		c.forward, c.backward = theta*e.fromTail, e.fromHead/theta
		return missing
	}
}

// tilt returns the positive θ for which θa − b/θ = net.
func tilt(a, b, net float64) float64 {
	scale := 1 / (a + b)
	a, b, net = a*scale, b*scale, net*scale
	if a < 0 || b < 0 || scale < 0 {
		return math.NaN()
	}
	root := math.Sqrt(net*net + 4*a*b)
	if net >= 0 {
		return (net + root) / (2 * a)
	}
	return 2 * b / (root - net)
}

// fastest bounds the rate at which mass leaves a node along the axes of m, by
// B(z) + B(−z) ≤ √(4 + z²) and taking a node's two edges on an axis to be alike.
func (f *flow) fastest(m *marginal) float64 {
	var squares [2]float64
	for i := range m.edges {
		e, c := &m.edges[i], &f.crossings[i]
		z, rate := max(e.highest-c.shift, c.shift-e.lowest), max(c.forward, c.backward)
		squares[e.axis] = max(squares[e.axis], rate*rate*(4+z*z))
	}
	return math.Sqrt(squares[0]) + math.Sqrt(squares[1])
}

// eulerStep returns the longest forward Euler step that keeps y positive. It goes
// by the last rate, which belongs to the step before.
func (f *flow) eulerStep(y []float64, t float64) float64 {
	if f.outflow == 0 {
		f.Rate(make([]float64, len(y)), y, t)
	}
	return 1 / f.outflow
}
