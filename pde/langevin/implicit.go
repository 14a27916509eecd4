package langevin

import (
	"slices"

	"gonum.org/v1/gonum/floats"

	"github.com/fempde/fempde/internal/simd"
	"github.com/fempde/fempde/pde/langevin/internal/slab"
)

// The preconditioner is a product of one factor for each axis. A factor moves mass
// along its own axis only, so it leaves the other marginals as they are, and it
// ends by giving its own marginal exactly what that would get if solved alone.

// sweep is I − shift·A along one axis of a marginal, for fixed jump rates A: a
// tridiagonal matrix for each entry of a slab, factored by Thomas's algorithm.
type sweep struct {
	edges []*edge
	// joint is for the coupling, and single for the marginal, as slabs of one entry.
	joint, single tridiagonal
	// law is the coupling that the sweep was made for, in slabs, and sums its marginal.
	law, sums []float64
	// heaviest is that marginal's largest mass on each node's line.
	heaviest []int
}

// tridiagonal holds, slab by slab, the factors of a matrix that couples each
// node to the ones before and after it.
type tridiagonal struct {
	slab.View
	// down and up are by the tail of an edge. They hold shift times the rates of
	// jumping forward and backward, over the tail's pivot.
	down, up []float64
	inverse  []float64 // of the pivots
}

func newTridiagonal(v slab.View) tridiagonal {
	return tridiagonal{v, make([]float64, v.Len()), make([]float64, v.Len()), make([]float64, v.Len())}
}

// factor turns the rates in down and up into the factors. Columns sum to one, which
// gives each pivot without a subtraction.
func (t tridiagonal) factor(edges []*edge) {
	for i := range t.inverse {
		t.inverse[i] = 1
	}
	last := slices.Repeat([]bool{true}, t.Rows)
	for _, e := range edges {
		rest, down, up := t.Pair(t.inverse, e.tail, e.head), t.Row(t.down, e.tail), t.Row(t.up, e.tail)
		for j, kept := range rest.Tail {
			inverse := 1 / (kept + down[j])
			down[j], up[j] = down[j]*inverse, up[j]*inverse
			rest.Tail[j], rest.Head[j] = inverse, 1+up[j]*kept
		}
		last[e.tail] = false
	}
	for i, isLast := range last {
		if row := t.Row(t.inverse, i); isLast {
			simd.OpDiv.Apply(row, []float64{1}, row, nil)
		}
	}
}

// solve overwrites the slabs z with the solution.
func (t tridiagonal) solve(edges []*edge, z []float64) {
	for _, e := range edges {
		ends := t.Pair(z, e.tail, e.head)
		simd.OpMulAdd.Apply(ends.Head, t.Row(t.down, e.tail), ends.Tail, ends.Head)
	}
	simd.OpMul.Apply(z[:t.Len()], z[:t.Len()], t.inverse, nil)
	for _, e := range slices.Backward(edges) {
		ends := t.Pair(z, e.tail, e.head)
		simd.OpMulAdd.Apply(ends.Tail, t.Row(t.up, e.tail), ends.Head, ends.Tail)
	}
}

func newSweeps(m *marginal) []sweep {
	sweeps, law, sums := make([]sweep, len(m.lines)), make([]float64, m.Len()), make([]float64, m.Rows)
	for a := range sweeps {
		sweeps[a] = sweep{law: law, sums: sums, heaviest: make([]int, m.Rows),
			joint: newTridiagonal(m.View), single: newTridiagonal(slab.View{Rows: m.Rows, Width: 1, Stride: 1})}
	}
	for i := range m.edges {
		s := &sweeps[m.edges[i].axis]
		s.edges = append(s.edges, &m.edges[i])
	}
	return sweeps
}

// Prepare implements [evolve.System].
func (f *flow) Prepare(y []float64, _, shift float64) error {
	positive := make([]float64, f.size)
	simd.OpMax.Apply(positive, y[:f.size], []float64{2 * slab.Vacuum}, nil)
	for k, m := range f.marginals {
		if k == len(f.sweeps) {
			f.sweeps = append(f.sweeps, newSweeps(m))
		}
		sweeps, ones := f.sweeps[k], slices.Repeat([]float64{1}, m.Stride)
		f.load(k, positive)
		copy(sweeps[0].law, f.mass)
		copy(sweeps[0].sums, f.sums)
		f.eachEdge(m, func(worker, i int) {
			e, c := &m.edges[i], &f.crossings[i]
			s := &sweeps[e.axis]
			f.balance(m, e, c, f.fluxesOf(m, worker))
			rates := slab.Pair{Tail: m.Row(s.joint.down, e.tail), Head: m.Row(s.joint.up, e.tail)}
			slab.OneWay(rates, m.Pair(m.potential, e.tail, e.head), slab.Pair{Tail: ones, Head: ones}, c.shift)
			floats.Scale(shift*c.forward, rates.Tail)
			floats.Scale(shift*c.backward, rates.Head)
			s.single.down[e.tail], s.single.up[e.tail] = shift*e.forward, shift*e.backward
		})
		for _, s := range sweeps {
			s.joint.factor(s.edges)
			s.single.factor(s.edges)
			s.findHeaviest()
		}
	}
	return nil
}

func (s *sweep) findHeaviest() {
	for i := range s.heaviest {
		s.heaviest[i] = i
	}
	for _, e := range s.edges {
		if best := s.heaviest[e.tail]; s.sums[best] > s.sums[e.head] {
			s.heaviest[e.head] = best
		}
	}
	for _, e := range slices.Backward(s.edges) {
		s.heaviest[e.tail] = s.heaviest[e.head]
	}
}

// Precondition implements [evolve.System].
func (f *flow) Precondition(dst, r []float64) {
	copy(dst, r)
	for k, m := range f.marginals {
		m.Gather(f.rate, dst)
		for _, s := range f.sweeps[k] {
			s.apply(f.rate, f.sums[:m.Rows])
			s.single.solve(s.edges, f.alone(dst, k))
		}
		m.Scatter(dst, f.rate)
	}
}

// apply solves in the slabs z. With its rates fixed, the solve misses the marginal;
// as the multiplier would, a flux in proportion to the coupling then makes up for
// that. It is gathered toward the heaviest node, which keeps round-off out of the tails.
func (s *sweep) apply(z, owed []float64) {
	view := s.joint.View
	for i := range owed {
		owed[i] = simd.Sum(view.Row(z, i))
	}
	s.single.solve(s.edges, owed)
	s.joint.solve(s.edges, z)
	for i := range owed {
		owed[i] -= simd.Sum(view.Row(z, i))
	}
	move := func(e *edge, flux float64) {
		owed[e.tail], owed[e.head] = owed[e.tail]+flux, owed[e.head]-flux
		share := flux / (s.sums[e.tail] + s.sums[e.head])
		slab.Exchange(view.Pair(z, e.tail, e.head), view.Pair(s.law, e.tail, e.head), share, -share)
	}
	for _, e := range s.edges {
		if e.tail < s.heaviest[e.tail] {
			move(e, -owed[e.tail])
		}
	}
	for _, e := range slices.Backward(s.edges) {
		if e.tail >= s.heaviest[e.tail] {
			move(e, owed[e.head])
		}
	}
}

// Limit implements [evolve.System]. It fills each negative entry from the slabs that
// pass through it. That takes too much from other slabs, and a product measure gives
// it back, so that no marginal changes unless it is negative itself.
func (f *flow) Limit(y []float64) (moved float64) {
	if floats.Min(y) >= 0 {
		return 0
	}
	masses, before := y[:f.size], slices.Clone(y[:f.size])
	owed := make([][]float64, len(f.marginals))
	for k, m := range f.marginals {
		owed[k] = m.Sums(masses)
		fillHoles(owed[k])
		fillHoles(f.alone(y, k))
	}
	simd.OpMax.Apply(masses, masses, []float64{0}, nil)
	for k, m := range f.marginals {
		kept := m.Sums(masses)
		for i, have := range kept {
			if kept[i] = 1; have > owed[k][i] {
				kept[i] = owed[k][i] / have
			}
		}
		m.Scale(masses, kept)
	}
	for k, m := range f.marginals {
		floats.Sub(owed[k], m.Sums(masses))
		simd.OpMax.Apply(owed[k], owed[k], []float64{0}, nil)
		if total := simd.Sum(owed[k]); k > 0 && total > slab.Vacuum {
			floats.Scale(1/total, owed[k])
		}
	}
	floats.Add(masses, slab.OuterProduct(nil, owed...))
	return floats.Distance(masses, before, 1)
}

// fillHoles fills a marginal's negative entries from all the others.
func fillHoles(p []float64) {
	if floats.Min(p) < 0 {
		total := simd.Sum(p)
		simd.OpMax.Apply(p, p, []float64{0}, nil)
		floats.Scale(total/simd.Sum(p), p)
	}
}
