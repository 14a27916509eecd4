package langevin

import (
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"

	"github.com/fempde/fempde/internal/par"
	"github.com/fempde/fempde/internal/simd"
	"github.com/fempde/fempde/pde"
	"github.com/fempde/fempde/pde/langevin/internal/slab"
)

// stencil interpolates on a factor at one point. It is empty outside the mesh.
type stencil struct {
	nodes   []int
	weights []float64
	// corners are the nodes that lie right around the point.
	corners []int
}

// places is a run of a line's places, from lo up to hi.
type places struct{ lo, hi int }

func (p places) has(i int) bool { return i >= p.lo && i < p.hi }

// piece returns the places that no break parts from x.
func (l line) piece(x float64) places {
	p := places{0, len(l.nodes)}
	k, _ := slices.BinarySearch(l.breaks, x)
	if k > 0 {
		p.lo, _ = slices.BinarySearch(l.nodes, l.breaks[k-1])
	}
	if k < len(l.breaks) {
		p.hi, _ = slices.BinarySearch(l.nodes, l.breaks[k])
	}
	return p
}

// nearest returns the place that is nearest to x.
func (l line) nearest(x float64) int {
	i, _ := slices.BinarySearch(l.nodes, x)
	if i == len(l.nodes) || i > 0 && x-l.nodes[i-1] < l.nodes[i]-x {
		i--
	}
	return i
}

// covers reports whether x lies in one of the cells, or a hair beyond.
func (l line) covers(x float64) bool {
	const reach = 0.6
	last := len(l.nodes) - 1
	return x >= l.nodes[0]-reach*l.widths[0] && x <= l.nodes[last]+reach*l.widths[last]
}

// window returns a run of at most count nodes about x along an axis, within the
// given places. It passes through the place at, which has a node.
func (f *factor) window(at [2]int, axis int, x float64, count int, within places) places {
	has := func(i int) bool {
		place := at
		place[axis] = i
		return within.has(i) && f.node(place) >= 0
	}
	run := places{at[axis], at[axis] + 1}
	for below := x < f.lines[axis].nodes[run.lo]; run.hi-run.lo < count; below = !below {
		if (below || !has(run.hi)) && has(run.lo-1) {
			run.lo--
		} else if has(run.hi) {
			run.hi++
		} else {
			break
		}
	}
	return run
}

// smoothPlaces sets, for each coordinate, the places from which the point x may be
// interpolated: those on its own side of every kink.
func (g *grid) smoothPlaces(within []places, x []float64) {
	for a, l := range g.lines {
		within[a] = l.piece(x[a])
	}
	for _, pair := range g.diagonals {
		low, high := pair[0], pair[1]
		if x[low] > x[high] {
			low, high = high, low
		}
		if parting := g.lines[low].nearest((x[low] + x[high]) / 2); parting >= within[low].lo && parting < within[high].hi {
			within[low].hi, within[high].lo = min(within[low].hi, parting+1), max(within[high].lo, parting)
		}
	}
}

// maxOrder is the most nodes that a stencil has along an axis.
const maxOrder = 12

// lagrange returns the weights at x of the polynomial through the nodes.
func lagrange(nodes []float64, x float64) (weights [maxOrder]float64) {
	for i, own := range nodes {
		above, below := 1.0, 1.0
		for j, other := range nodes {
			if j != i {
				above, below = above*(x-other), below*(own-other)
			}
		}
		weights[i] = above / below
	}
	return weights
}

// aim points s at x, in the factor's own coordinates, from within the given places.
func (f *factor) aim(s *stencil, x []float64, within []places, order int) {
	s.nodes, s.weights, s.corners = s.nodes[:0], s.weights[:0], s.corners[:0]
	var at [2]int
	for a, l := range f.lines {
		if at[a] = max(within[a].lo, min(within[a].hi-1, l.nearest(x[a]))); !l.covers(x[a]) {
			return
		}
	}
	if f.node(at) < 0 {
		return
	}
	s.corners = append(s.corners, f.node(at))
	for a, l := range f.lines {
		side := int(math.Copysign(1, x[a]-l.nodes[at[a]]))
		for _, corner := range s.corners {
			if next := f.neighbour(corner, a, side); next >= 0 {
				s.corners = append(s.corners, next)
			}
		}
	}
	rows, columns := f.window(at, 0, x[0], order, within[0]), places{0, 1}
	down, across := lagrange(f.lines[0].nodes[rows.lo:rows.hi], x[0]), [maxOrder]float64{1}
	for at[0] = rows.lo; at[0] < rows.hi; at[0]++ {
		// Only near the rim does one row need other columns than the row before.
		if len(f.lines) > 1 && (at[0] == rows.lo || !f.spans(at[0], columns, order)) {
			columns = f.window(at, 1, x[1], order, within[1])
			across = lagrange(f.lines[1].nodes[columns.lo:columns.hi], x[1])
		}
		first := f.node([2]int{at[0], columns.lo})
		for j, weight := range across[:columns.hi-columns.lo] {
			s.nodes, s.weights = append(s.nodes, first+j), append(s.weights, down[at[0]-rows.lo]*weight)
		}
	}
}

// spans reports whether a row has count nodes in the columns.
func (f *factor) spans(row int, columns places, count int) bool {
	first := f.node([2]int{row, columns.lo})
	return first >= 0 && f.node([2]int{row, columns.hi - 1})-first+1 == count
}

// overshoot is the most by which an interpolated logarithm exceeds those around it.
// A polynomial does so only near a jump, or in tails that the grid does not resolve,
// and that must not be exponentiated.
const overshoot = 1

// field is a density that can be read between the nodes of a grid. What is
// interpolated is its logarithm, which keeps it positive and is exact on a Gaussian.
// Where the density has zeros or noise, a floor is added first.
type field struct {
	*grid
	logs        []float64
	floor, peak float64
	order       int
}

// newField returns the field of the density at the nodes, which it overwrites. Values
// below noise times the peak are not to be trusted.
func newField(g *grid, density []float64, tolerance, noise float64) *field {
	f := &field{grid: g, logs: density, peak: floats.Max(density), order: 8}
	switch {
	case g.dim() == maxDim:
		f.order = 6
	case tolerance < 1e-6:
		f.order = maxOrder
	}
	if floats.Min(density) <= 0 {
		noise = max(noise, 1e-6*tolerance)
	}
	f.floor = max(noise, slab.Vacuum) * f.peak
	simd.OpAdd.Apply(density, density, []float64{f.floor}, nil)
	simd.Log(density, density)
	return f
}

func (f *field) density(log float64) float64 { return max(0, math.Exp(log)-f.floor) }

// at returns the density at the points x, and which of them the mesh covers.
func (f *field) at(x pde.Points) (density []float64, inside []bool) {
	density, inside = make([]float64, x.Len()), make([]bool, x.Len())
	par.For(x.Len(), 1024, func(_, lo, hi int) {
		stencils, point, within := make([]stencil, len(f.factors)), make([]float64, f.dim()), make([]places, f.dim())
		for i := lo; i < hi; i++ {
			for a := range point {
				point[a] = x[a][i]
			}
			f.smoothPlaces(within, point)
			inside[i] = true
			for k, factor := range f.factors {
				first := k * len(factor.lines)
				factor.aim(&stencils[k], point[first:], within[first:], f.order)
				inside[i] = inside[i] && len(stencils[k].nodes) > 0
			}
			if inside[i] {
				density[i] = f.density(min(f.contract(stencils, 0, 0), f.highest(stencils, 0, 0)+overshoot))
			}
		}
	})
	return density, inside
}

// contract applies the stencils from factor k on, within the given block of the
// factors before it.
func (f *field) contract(stencils []stencil, k, block int) (sum float64) {
	s := stencils[k]
	block *= f.factors[k].size()
	if k < len(stencils)-1 {
		for j, node := range s.nodes {
			sum += s.weights[j] * f.contract(stencils, k+1, block+node)
		}
		return sum
	}
	// Four sums, so that no addition waits for the one before.
	logs, nodes, weights := f.logs[block:], s.nodes, s.weights
	var b, c, d float64
	for ; len(nodes) >= 4 && len(weights) >= 4; nodes, weights = nodes[4:], weights[4:] {
		sum, b = sum+weights[0]*logs[nodes[0]], b+weights[1]*logs[nodes[1]]
		c, d = c+weights[2]*logs[nodes[2]], d+weights[3]*logs[nodes[3]]
	}
	for j, node := range nodes {
		sum += weights[j] * logs[node]
	}
	return sum + b + c + d
}

// highest returns the largest logarithm at the stencils' corners, likewise.
func (f *field) highest(stencils []stencil, k, block int) float64 {
	if k == len(stencils) {
		return f.logs[block]
	}
	top := math.Inf(-1)
	for _, node := range stencils[k].corners {
		top = max(top, f.highest(stencils, k+1, block*f.factors[k].size()+node))
	}
	return top
}

// on returns the density at every node of another grid: a factor at a time,
// unless a kink ties the factors together.
func (f *field) on(target *grid) []float64 {
	if len(f.diagonals) > 0 {
		density, _ := f.at(target.points())
		return density
	}
	values, factors := f.logs, slices.Clone(f.factors)
	for k, to := range target.factors {
		from := newGrid(factors).views[k]
		factors[k] = to
		view := newGrid(factors).views[k]
		source, slabs := from.Slabs(values), make([]float64, view.Len())
		par.For(view.Rows, view.Grain(), func(_, lo, hi int) {
			s, ceiling := stencil{}, make([]float64, view.Stride)
			for i := lo; i < hi; i++ {
				point, within := to.points.At(i), [2]places{}
				for a, l := range f.factors[k].lines {
					within[a] = l.piece(point[a])
				}
				f.factors[k].aim(&s, point, within[:], f.order)
				f.combine(view.Row(slabs, i), ceiling, s, from, source)
			}
		})
		values = make([]float64, view.Rows*view.Width)
		view.Scatter(values, slabs)
	}
	for i, log := range values {
		values[i] = f.density(log)
	}
	return values
}

// combine applies s to the slabs of source, into row, which is zero.
func (f *field) combine(row, ceiling []float64, s stencil, view slab.View, source []float64) {
	if len(s.nodes) == 0 {
		floats.AddConst(math.Log(f.floor), row)
		return
	}
	for j, node := range s.nodes {
		simd.OpMulAdd.Apply(row, view.Row(source, node), s.weights[j:j+1], row)
	}
	copy(ceiling, view.Row(source, s.corners[0]))
	for _, node := range s.corners[1:] {
		simd.OpMax.Apply(ceiling, ceiling, view.Row(source, node), nil)
	}
	simd.OpAdd.Apply(ceiling, ceiling, []float64{overshoot}, nil)
	simd.OpMin.Apply(row, row, ceiling, nil)
}
