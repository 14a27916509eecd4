package convolve

import (
	"slices"

	"gonum.org/v1/gonum/floats"

	"github.com/fempde/fempde/internal/par"
)

// Lattice cuts a box of the line or the plane into even cells.
type Lattice struct {
	Dim          int
	Low, Spacing [2]float64
	// Cells holds their number along each axis, which is 1 across the line.
	Cells [2]int
	// Wraps marks the axes along which the box is a period. Their cells must be as many as [Rounded] gives.
	Wraps [2]bool
}

// Rounded returns the least number of cells from n on that an axis which wraps may have.
func Rounded(n int) int { return smoothSize(max(n, 2*lanes)) }

// Centres returns those of the cells, row after row.
func (l Lattice) Centres() [][]float64 {
	x := make([][]float64, l.Dim)
	for i := range l.Cells[0] * l.Cells[1] {
		for k, j := range []int{i % l.Cells[0], i / l.Cells[0]}[:l.Dim] {
			x[k] = append(x[k], l.Low[k]+(float64(j)+0.5)*l.Spacing[k])
		}
	}
	return x
}

// Pairs sums an even kernel over the mass in a lattice, in near-linear time. The mass is either at scattered points, and the
// lattice resolves the kernel, or a density that the lattice resolves, and the kernel may be singular. The sum is
// a spline. Pairs is not safe for concurrent use, but for [Pairs.Read].
type Pairs struct {
	Lattice
	// size is that of the spline, which has a margin about the cells. The grid has it too, unless it wraps.
	size         [2]int
	grid         Grid
	coefficients []float64
}

// NewPairs returns the sums on a lattice. They have no kernel yet.
func NewPairs(l Lattice) *Pairs {
	p := &Pairs{Lattice: l, size: [2]int{1, 1}, grid: Grid{size: [2]int{1, 1}}}
	for k := range l.Dim {
		if p.size[k], p.grid.size[k] = l.Cells[k]+order, l.Cells[k]+order; l.Wraps[k] {
			p.grid.size[k] = l.Cells[k]
		}
	}
	p.coefficients = make([]float64, p.size[0]*p.size[1])
	return p
}

// Places is where some points lie in a lattice.
type Places struct{ splines }

// Place returns the places of some points. One beyond the lattice is taken to its edge.
func (p *Pairs) Place(x [][]float64) *Places {
	places := &Places{splines{size: p.size}}
	places.place(x, [2]float64{p.Low[0] - p.Spacing[0]/2, p.Low[1] - p.Spacing[1]/2}, p.Spacing)
	return places
}

// SetForPoints sets the kernel for [Pairs.SumPoints]. No axis may wrap.
func (p *Pairs) SetForPoints(k Kernel) { p.setTable(k, 0, 0, 1, 2*order) }

// SetForDensity sets the kernel for [Pairs.SumDensity]. It may have a kink or an integrable pole at zero.
// Elsewhere it is integrated at least with the spacing detail, if that can be afforded.
func (p *Pairs) SetForDensity(k Kernel, detail float64) {
	// Halved so often, a cell holds a negligible share of a logarithm's integral.
	p.setTable(k, [2]int{36, 14}[p.Dim-1], detail, floats.Prod(p.Spacing[:p.Dim]), order)
}

// setTable gives the grid a multiple of the kernel's weights, and undoes the damping of splines of so many orders in all.
func (p *Pairs) setTable(k Kernel, halvings int, detail, factor float64, orders int) {
	padded := p.grid.size
	for axis, n := range padded[:p.Dim] {
		if !p.Wraps[axis] {
			padded[axis] = smoothSize(2*n + 2*sharpeningTerms)
		}
	}
	px, py := padded[0], padded[1]
	weights, samples := k.weights(p.Dim, [2]int{px / 2, py / 2}, p.Spacing, halvings, detail), make([]float64, px*py)
	for j := range py {
		for i := range px {
			samples[(j+py-py/2)%py*px+(i+px-px/2)%px] = factor * weights.at(i-px/2, j-py/2)
		}
	}
	p.grid.setSamples(padded, samples)
	alongY := sharpening(py, orders)
	for i, along := range sharpening(px, orders) {
		for j, other := range alongY {
			p.grid.symbol[i*py+j] *= along * other
		}
	}
}

// SumPoints makes the sum that over masses at some places.
func (p *Pairs) SumPoints(at *Places, masses []float64) {
	copy(p.coefficients, at.spread([][]float64{masses}, masses, 0)[0])
	p.grid.Apply(p.coefficients, nil)
}

// SumDensity makes the sum the integral over a density, which is given at the [Lattice.Centres].
func (p *Pairs) SumDensity(density []float64) {
	var offset, shift [2]int
	nx, ny := p.grid.size[0], p.grid.size[1]
	for k := range p.Dim {
		if offset[k] = order / 2; p.Wraps[k] {
			offset[k], shift[k] = 0, p.Cells[k]-order/2
		}
	}
	values := make([]float64, nx*ny)
	for j := range p.Cells[1] {
		copy(values[(j+offset[1])*nx+offset[0]:], density[j*p.Cells[0]:][:p.Cells[0]])
	}
	p.grid.Apply(values, nil)
	for j := range p.size[1] {
		row, line := values[(j+shift[1])%ny*nx:][:nx], p.coefficients[j*p.size[0]:][:p.size[0]]
		copy(line[copy(line, row[shift[0]:]):], slices.Repeat(row, 2*min(shift[0], 1)))
	}
}

// Read sets the sum's values and its gradient at some places.
func (p *Pairs) Read(values []float64, gradient [][]float64, at *Places) {
	par.For(len(at.first), grain, func(_, lo, hi int) {
		for axis, slopes := range gradient {
			gathers[axis](p.coefficients, at.stride, at.first[lo:hi], at.places[0][lo:], at.places[1][lo:], coefficients(), values[lo:], slopes[lo:])
			floats.Scale(1/p.Spacing[axis], slopes[lo:hi])
		}
	})
}
