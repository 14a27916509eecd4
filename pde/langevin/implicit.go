package langevin

import (
	"slices"

	"gonum.org/v1/gonum/floats"

	"github.com/fempde/fempde/internal/simd"
	"github.com/fempde/fempde/pde/langevin/internal/jump"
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
	stiffness, positive := shift*f.outflow, make([]float64, f.size)
	f.whole.inUse, f.damping = f.dim() == 2 && stiffness > f.tooStiff && f.tooStiff > 0, 1
	f.stiffness = stiffness
	if f.dim() > 2 {
		f.damping = max(leastDamping, min(1, splitUpTo/stiffness))
		shift *= f.damping
	}
	simd.OpMax.Apply(positive, y[:f.size], []float64{2 * slab.Vacuum}, nil)
	for k, m := range f.marginals {
		if k == len(f.sweeps) {
			f.sweeps = append(f.sweeps, newSweeps(m))
		}
		sweeps, ones := f.sweeps[k], slices.Repeat([]float64{1}, m.Stride)
		f.load(k, positive)
		for i := range m.Rows {
			simd.OpMulAdd.Apply(m.Row(sweeps[0].law, i), m.Row(f.ballast.plans[k], i), []float64{f.ballast.factor(k, i, i)}, m.Row(f.mass, i))
			sweeps[0].sums[i] = simd.Sum(m.Row(sweeps[0].law, i))
		}
		f.eachEdge(m, func(worker, i int) {
			e, c := &m.edges[i], &f.crossings[i]
			s := &sweeps[e.axis]
			f.balance(m, e, c, f.ends(k, e, worker), m.trim(f.fluxes[worker]))
			rates := slab.Pair{Tail: m.Row(s.joint.down, e.tail), Head: m.Row(s.joint.up, e.tail)}
			slab.OneWay(rates, m.Pair(m.potential, e.tail, e.head), slab.Pair{Tail: ones, Head: ones}, c.shift)
			floats.Scale(shift*c.forward, rates.Tail)
			floats.Scale(shift*c.backward, rates.Head)
			s.single.down[e.tail], s.single.up[e.tail] = shift*e.forward, shift*e.backward
		})
	}
	if f.whole.parted = -1; f.whole.inUse {
		if depths := []float64{f.sweeps[0][0].barrier(), f.sweeps[1][0].barrier()}; floats.Max(depths) > highBarrier {
			f.whole.parted = floats.MaxIdx(depths)
		}
		if err := f.whole.factor(f.sweeps[0][0], f.sweeps[1][0]); err != nil {
			return err
		}
	}
	for _, s := range slices.Concat(f.sweeps...) {
		s.joint.factor(s.edges)
		s.single.factor(s.edges)
		s.findHeaviest()
	}
	return nil
}

// Strengthen implements [tuning.Strengthener].
func (f *flow) Strengthen(int) {
	if !f.whole.inUse {
		f.tooStiff = max(splitUpTo, f.stiffness/2)
	}
}

// dropPreconditioner frees most of the flow's memory, until the next Prepare.
func (f *flow) dropPreconditioner() { f.sweeps, f.whole = nil, whole{} }

// findHeaviest sets s.heaviest.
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
	floats.ScaleTo(dst, f.damping, r)
	if f.whole.inUse {
		f.whole.Solve(dst[:f.size], r[:f.size])
	}
	for turn := range f.marginals {
		k := (turn + max(0, f.whole.parted)) % len(f.marginals)
		m := f.marginals[k]
		m.Gather(f.rate, dst)
		owed := m.Sums(r[:f.size])
		floats.Scale(f.damping, owed)
		for _, s := range f.sweeps[k] {
			s.single.solve(s.edges, owed)
			s.single.solve(s.edges, f.alone(dst, k))
			if !f.whole.inUse {
				s.joint.solve(s.edges, f.rate)
			}
			if k == f.whole.parted {
				s.rescale(f.rate, owed)
			} else {
				s.restore(f.rate, append(f.sums[:0], owed...))
			}
		}
		m.Scatter(dst, f.rate)
	}
}

// restore gives the slabs z the sums in owed, which it overwrites. A solve with fixed
// rates misses them; as the multiplier would, a flux in proportion to the coupling makes
// up for that. It is gathered toward the heaviest node, which keeps round-off out of the tails.
func (s *sweep) restore(z, owed []float64) {
	view := s.joint.View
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

// rescale gives the slabs z the sums in owed without any flux, which across a barrier could
// be far more than the mass on it. That changes the other marginal, which must be restored after.
func (s *sweep) rescale(z, owed []float64) {
	for i, sum := range owed {
		row := s.joint.Row(z, i)
		floats.AddScaled(row, (sum-simd.Sum(row))/s.sums[i], s.joint.Row(s.law, i))
	}
}

// barrier returns the largest factor by which a slab on the line is lighter than one on each side of it.
func (s *sweep) barrier() (depth float64) {
	before := 0.0
	for i, sum := range s.sums {
		before = max(before, sum)
		depth = max(depth, min(before, floats.Max(s.sums[i:]))/sum)
	}
	return depth
}

const (
	// highBarrier is the depth past which a marginal is rescaled instead of restored.
	highBarrier = 10
	// splitUpTo is the product of the shift and the fastest rate up to which the
	// product of the axes' factors is close enough to the whole matrix. Past it, two
	// dimensions are factored whole once the iteration is slow. In more, the factors take a shorter shift, and the
	// result is damped in proportion, which is right for all but the slowest modes.
	splitUpTo = 30
	// leastDamping bounds how far the iteration underrates those.
	leastDamping = 1. / 30
)

// whole is I − shift·A in two dimensions, factored without splitting it by axis.
type whole struct {
	inUse bool
	// parted is the number of the marginal with the highest barrier, or −1 if none is high.
	parted int
	jump.Step
}

// factor takes the rates from the sweeps of both axes, which are not yet factored.
func (w *whole) factor(x, y sweep) error {
	rows, columns := x.joint.Rows, y.joint.Rows
	jumps := func(visit func(from, to int, rate float64)) {
		for axis, s := range []sweep{x, y} {
			along, across := []int{columns, 1}[axis], []int{1, columns}[axis]
			for _, e := range s.edges {
				down, up := s.joint.Row(s.joint.down, e.tail), s.joint.Row(s.joint.up, e.tail)
				for j := range s.joint.Width {
					tail, head := e.tail*along+j*across, e.head*along+j*across
					visit(tail, head, down[j])
					visit(head, tail, up[j])
				}
			}
		}
	}
	return w.Factor(rows*columns, func(at int) (int, int) { return at / columns, at % columns }, jumps)
}
