package formula

import (
	"iter"
	"math"
	"slices"

	"github.com/fempde/fempde/internal/simd"
	"github.com/fempde/fempde/internal/taylor"
)

// A spline lies in the hull of its coefficients, and each of its derivatives in the hull of
// their differences (de Boor, A Practical Guide to Splines, chapters IX and X).

// index is a place on a grid. It is zero along the axes that the grid lacks.
type index [MaxGridAxes]int

// upTo yields the places from first to last.
func (first index) upTo(last index) iter.Seq[index] {
	return func(yield func(index) bool) {
		for at := first; yield(at) && at != last; {
			k := len(at) - 1
			for ; at[k] == last[k]; k-- {
				at[k] = first[k]
			}
			at[k]++
		}
	}
}

// block returns the place of the block of side 2ˢʰⁱᶠᵗ that holds this one.
func (at index) block(shift int) index {
	for k := range at {
		at[k] >>= shift
	}
	return at
}

// offset returns the row-major position of a place on a grid that ends at last.
func (at index) offset(last index) (offset int) {
	for k := range at {
		offset = offset*(last[k]+1) + at[k]
	}
	return offset
}

// along returns the orders of a derivative along the axes in turn.
func along(axes ...int) (order orders) {
	for _, k := range axes {
		order[k]++
	}
	return order
}

// pyramid holds the hulls of blocks of coefficients. The blocks of a level are twice as wide
// as those of the one before. A hull has the largest of each difference that starts in the block.
type pyramid struct {
	// The first two differences are the coefficient and its negative. The others count by size.
	differences []orders
	empty       []float64 // the hull of nothing
	last        index     // of the coefficients
	levels      [][]float64
}

// firstShift gives the blocks of the first level a side of four.
const firstShift = 2

// hulls returns those of a level, from that of a block on.
func (p *pyramid) hulls(level int, block index) []float64 {
	return p.levels[level][block.offset(p.last.block(firstShift+level))*len(p.empty):]
}

// include widens h to hold the hull of a block.
func (p *pyramid) include(h []float64, level int, block index) {
	h = h[:len(p.empty)]
	simd.OpMax.Apply(h, h, p.hulls(level, block)[:len(h)], nil)
}

func (sp *spline) buildPyramid() *pyramid {
	p := &pyramid{differences: []orders{{}, {}}}
	for i, axis := range sp.axes {
		p.last[i], p.differences = axis.Count+1, append(p.differences, along(i, i), along(i, i, i, i))
		for j := range i + 1 {
			for k := range j + 1 {
				p.differences = append(p.differences, along(i, j, k))
			}
		}
	}
	p.empty = append([]float64{math.Inf(-1), math.Inf(-1)}, make([]float64, len(p.differences)-2)...)
	for level, blocks := 0, 0; blocks != 1; level++ {
		last := p.last.block(firstShift + level)
		blocks = last.offset(last) + 1
		p.levels = append(p.levels, slices.Repeat(p.empty, blocks))
	}
	for d := range p.differences {
		p.enter(sp, d)
	}
	for level := range len(p.levels) - 1 {
		for block := range (index{}).upTo(p.last.block(firstShift + level)) {
			p.include(p.hulls(level+1, block.block(1)), level, block)
		}
	}
	return p
}

// enter puts difference d in the hulls of the first level, a line along the last axis at a time.
func (p *pyramid) enter(sp *spline, d int) {
	binomials := [...][]float64{{1}, {1, -1}, {1, -2, 1}, {1, -3, 3, -1}, {1, -4, 6, -4, 1}}
	var reach, last index
	for k, order := range p.differences[d] {
		reach[k], last[k] = int(order), p.last[k]-int(order)
	}
	var factors []float64
	var offsets []int
	for term := range (index{}).upTo(reach) {
		factor := [2]float64{1, -1}[d%2]
		for k := range term {
			factor *= binomials[reach[k]][term[k]]
		}
		factors, offsets = append(factors, factor), append(offsets, term.offset(p.last))
	}
	line := make([]float64, last[len(sp.axes)-1]+1)
	last[len(sp.axes)-1] = 0
	for at := range (index{}).upTo(last) {
		c, hulls, width := sp.coefficients[at.offset(p.last):], p.hulls(0, at.block(firstShift))[d:], len(p.empty)
		clear(line)
		for k, offset := range offsets {
			simd.OpMulAdd.Apply(line, c[offset:][:len(line)], factors[k:k+1], line)
		}
		if d >= 2 {
			simd.OpAbs.Apply(line, line, nil, nil)
		}
		for i, v := range line {
			if h := &hulls[(i>>firstShift)*width]; !(v <= *h) {
				*h = max(*h, v)
			}
		}
	}
}

// over appends to room a hull that holds the coefficients from first to last.
func (p *pyramid) over(room []float64, first, last index) []float64 {
	const mostBlocks = 81
	for level, h := 0, append(room, p.empty...); ; level++ {
		from, to, blocks := first.block(firstShift+level), last.block(firstShift+level), 1
		for k := range from {
			blocks *= to[k] - from[k] + 1
		}
		if blocks <= mostBlocks {
			for block := range from.upTo(to) {
				p.include(h, level, block)
			}
			return h
		}
	}
}

// bound sets m to the model of the spline's derivative of the given orders.
func (sp *spline) bound(m *taylor.Model, g *taylor.Algebra, arguments []*taylor.Model, order orders) {
	var models [MaxGridAxes]taylor.Model
	var inside [MaxGridAxes]*taylor.Model
	var first, last index
	var centre, step [MaxGridAxes]float64
	n, farthest := len(sp.axes), 0
	for k, axis := range sp.axes {
		step[k] = (axis.Hi - axis.Lo) / float64(axis.Count-1)
		lo, hi := axis.Lo-slack*step[k], axis.Hi+slack*step[k]
		a := &models[k]
		if *a = *arguments[k]; a.Hi < lo || a.Lo > hi {
			g.Constant(m, math.NaN())
			return
		} else if a.Lo < lo || a.Hi > hi {
			a.Partial = true
			g.Within(a, lo, hi)
		}
		cell := func(v float64) int { return min(max(int((v-axis.Lo)/step[k]), 0), axis.Count-2) }
		first[k], last[k], centre[k] = cell(a.Lo), cell(a.Hi)+splineDegree, min(max(taylor.Centre(a), axis.Lo), axis.Hi)
		inside[k], farthest = a, farthest+last[k]
	}
	axis := slices.Index(order[:], 1)
	if order != (orders{}) && (axis < 0 || order != along(axis)) {
		g.Range(m, math.Inf(-1), math.Inf(1), inside[:n]...)
		return
	}
	p := sp.pyramid()
	h := p.over(make([]float64, 0, 32), first, last)
	lo, hi := -h[1], h[0]
	difference := func(axes ...int) float64 { return h[slices.Index(p.differences, along(axes...))] }
	if axis >= 0 {
		// A slope strays from that at the centre by the second derivatives there, and by the bounds on the third.
		reach := func(k int) float64 { return max(inside[k].Hi-centre[k], centre[k]-inside[k].Lo) }
		slope, stray := sp.derivative(centre[:], axis), 0x1p-44*max(-lo, hi)/step[axis]
		for j := range n {
			stray += math.Abs(sp.derivative(centre[:], axis, j)) * reach(j)
			for k := range n {
				stray += difference(axis, j, k) / (step[axis] * step[j] * step[k]) * reach(j) * reach(k) / 2
			}
		}
		g.Range(m, slope-stray, slope+stray, inside[:n]...)
		return
	}
	// Just outside the grid the end pieces go on, and leave the hull by a little.
	margin := 2 * MaxGridAxes * slack * (hi - lo)
	patch := taylor.Patch{Lo: lo - margin, Hi: hi + margin, Value: sp.derivative(centre[:])}
	for i := range n {
		patch.First[i] = sp.derivative(centre[:], i)
		for j := range n {
			if patch.Second[i][j] = patch.Second[j][i]; j >= i {
				patch.Second[i][j] = sp.derivative(centre[:], i, j)
			}
			for k := range n {
				patch.Third[i][j][k] = difference(i, j, k) / (step[i] * step[j] * step[k])
			}
		}
	}
	g.Compose(m, &patch, inside[:n]...)
	rounding := 0x1p-48 * (max(-lo, hi) + (hi-lo)*float64(farthest))
	m.Lo, m.Hi, m.Remainder = m.Lo-rounding, m.Hi+rounding, m.Remainder+rounding
	for k, a := range inside[:n] {
		// The ratio of the second difference to the fourth gives the shortest wavelength. What
		// has that wavelength is no larger than the error of a cubic through samples of the box.
		cells, fourth := a.Width()/step[k], difference(k, k, k, k)
		g.Require(m, a, step[k]*max(4, 2*math.Pi*math.Sqrt(difference(k, k)/fourth)), fourth*math.Pow(cells/2, 4)/24)
	}
}

// derivative returns that along the axes in turn, at a point of the grid.
func (sp *spline) derivative(point []float64, axes ...int) float64 {
	var at [1]stencil
	factor, order := 1.0, along(axes...)
	for k := range sp.axes {
		factor *= sp.weigh(at[:], k, point[k:k+1], order[k])
	}
	return factor * contract(sp.coefficients[at[0].start:], sp.strides[:], at[0].weights[:len(sp.axes)])
}
