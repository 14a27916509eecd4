// Package field takes the fields of a cloud of particles at those particles: the sum of an even
// kernel over the others, and the logarithm of their density. Both go through a lattice that
// follows the cloud, so the cost is near linear in the number of particles.
package field

import (
	"cmp"
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"

	"github.com/fempde/fempde/internal/convolve"
	"github.com/fempde/fempde/internal/par"
	"github.com/fempde/fempde/pde"
)

// outline is where a cloud lies along each axis.
type outline struct {
	low, high [2]float64
	// width is that of its denser parts, as a Gaussian's standard deviation.
	width [2]float64
}

// outlineOf returns that of all the points x but so many at each end of each axis. It is empty if they coincide.
func outlineOf(x pde.Points, strays int) (o outline) {
	for k, coordinate := range x {
		if o.low[k], o.high[k] = extremes(coordinate); strays > 0 {
			sorted := slices.Sorted(slices.Values(coordinate))
			o.low[k], o.high[k] = sorted[strays], sorted[len(sorted)-1-strays]
		}
		o.width[k] = cmp.Or(denseWidth(coordinate), o.high[k]-o.low[k])
	}
	for k := range x {
		o.width[k] = cmp.Or(o.width[k], o.width[1-k])
	}
	return o
}

func (o outline) empty() bool { return o.width[0] == 0 }

func extremes(values []float64) (least, most float64) {
	least, most = values[0], values[0]
	for _, v := range values {
		if v < least {
			least = v
		} else if v > most {
			most = v
		}
	}
	return least, most
}

// denseWidth returns the standard deviation of a Gaussian that is as dense as the values are, where a quarter
// of them are denser. Unlike their own, it is not widened by a tail or by the gap between two modes.
func denseWidth(values []float64) float64 {
	const mostPoints, normalGap = 512, 2.64
	var some, gaps []float64
	for i := 0; i < len(values); i += par.Chunks(len(values), mostPoints) {
		some = append(some, values[i])
	}
	slices.Sort(some)
	lag := min(len(some)-1, int(2*math.Sqrt(float64(len(some)))))
	for i := 0; i+lag < len(some); i += 1 + lag/4 {
		gaps = append(gaps, some[i+lag]-some[i])
	}
	slices.Sort(gaps)
	return gaps[len(gaps)/4] * float64(len(some)) / float64(max(lag, 1)) / normalGap
}

// mostCells bounds the cells along an axis, for n points.
func mostCells(dim, n int) float64 {
	if dim == 1 {
		return 1 << 14
	}
	return max(128, math.Sqrt(float64(n)))
}

// survey returns the outline of the points x, without a few strays if those would call for too many cells.
// fineness is the spacing that is wanted, over the width.
func survey(x pde.Points, fineness float64) outline {
	const mostStrays, worthwhile = 256, 1.5
	cells := func(o outline) (most float64) {
		for k := range x {
			most = max(most, (o.high[k]-o.low[k])/(fineness*o.width[k]))
		}
		return most
	}
	o := outlineOf(x, 0)
	// Each stray costs a pass over the points, so the more it takes, the wider the cells may first become.
	for strays := 1; strays <= min(mostStrays, x.Len()/16) && cells(o) > (1+float64(strays)/64)*mostCells(len(x), x.Len()); strays *= 4 {
		if bulk := outlineOf(x, strays); worthwhile*cells(bulk) < cells(o) {
			o = bulk
		}
	}
	return o
}

// cover returns a lattice over an outline and a margin of so many cells, with about the given spacing
// if that takes no more than the most cells. It wraps along the periodic axes of the domain.
func cover(domain pde.Domain, o outline, spacing [2]float64, margin int, most float64) convolve.Lattice {
	l, box := convolve.Lattice{Dim: domain.Dim, Cells: [2]int{1, 1}}, domain.Box()
	for k := range l.Dim {
		if l.Wraps[k] = domain.Periodic[k]; l.Wraps[k] {
			period := box.Max[k] - box.Min[k]
			l.Cells[k] = convolve.Rounded(int(min(most, period/spacing[k])))
			l.Low[k], l.Spacing[k] = box.Min[k], period/float64(l.Cells[k])
			continue
		}
		l.Spacing[k] = max(spacing[k], (o.high[k]-o.low[k])/most)
		l.Low[k], l.Cells[k] = o.low[k]-float64(margin)*l.Spacing[k], int((o.high[k]-o.low[k])/l.Spacing[k])+1+2*margin
	}
	return l
}

// halo is the number of nodes past each end of an axis that a point in the lattice may touch.
const halo = 2

// haloed holds values at the centres of a lattice's cells, and in a halo about them.
type haloed struct {
	convolve.Lattice
	// stride is from one row to the next, and zero on the line.
	stride int
	values []float64
}

func newHaloed(l convolve.Lattice) haloed {
	width := l.Cells[0] + 2*halo
	return haloed{l, (l.Dim - 1) * width, make([]float64, width*(l.Cells[1]+2*halo*(l.Dim-1)))}
}

// locate returns the node before a coordinate along axis k, and the share of the way to the next. One beyond the lattice is taken to its edge.
func (h *haloed) locate(k int, c float64) (node int, u float64) {
	place := (c-h.Low[k])/h.Spacing[k] + halo - 0.5
	if last := float64(h.Cells[k]) + halo - 0.5; place > last {
		place = last
	} else if !(place >= halo-0.5) {
		place = halo - 0.5
	}
	return int(place), place - float64(int(place))
}

// cell returns the cell that a node stands for: its image along an axis that wraps, and else the nearest.
func (h *haloed) cell(node int) (cell int) {
	width := h.Cells[0] + 2*halo
	index := [2]int{node%width - halo, node/width - halo}
	for k := h.Dim - 1; k >= 0; k-- {
		if h.Wraps[k] {
			index[k] = (index[k] + h.Cells[k]) % h.Cells[k]
		}
		cell = cell*h.Cells[k] + min(max(index[k], 0), h.Cells[k]-1)
	}
	return cell
}

// density returns that of masses at the points x, at the centres. Each is shared out by the weights of
// cubic interpolation, so it keeps its first three moments.
func (h *haloed) density(x pde.Points, masses []float64) []float64 {
	clear(h.values)
	for i, mass := range masses {
		node, u := h.locate(0, x[0][i])
		a, b, c, d := cubic(u, mass)
		if h.Dim == 1 {
			row := h.values[node-1:][:4]
			row[0], row[1], row[2], row[3] = row[0]+a, row[1]+b, row[2]+c, row[3]+d
			continue
		}
		var across [4]float64
		line, v := h.locate(1, x[1][i])
		across[0], across[1], across[2], across[3] = cubic(v, 1)
		for j, w := range across {
			row := h.values[(line-1+j)*h.stride+node-1:][:4]
			row[0], row[1], row[2], row[3] = row[0]+w*a, row[1]+w*b, row[2]+w*c, row[3]+w*d
		}
	}
	density := make([]float64, h.Cells[0]*h.Cells[1])
	for node, mass := range h.values {
		if mass != 0 {
			density[h.cell(node)] += mass
		}
	}
	floats.Scale(1/floats.Prod(h.Spacing[:h.Dim]), density)
	return density
}

// cubic returns a multiple of Lagrange's weights at u, for the nodes −1 to 2.
func cubic(u, factor float64) (a, b, c, d float64) {
	inner, outer := factor*(1.0/6)*u*(u-1), factor*0.5*(u+1)*(u-2)
	return -inner * (u - 2), outer * (u - 1), -outer * u, inner * (u + 1)
}

// interpolate sets out to the linear interpolant of values at the centres, at the points x.
func (h *haloed) interpolate(out, centres []float64, x pde.Points) {
	for node := range h.values {
		h.values[node] = centres[h.cell(node)]
	}
	for i := range out {
		node, u := h.locate(0, x[0][i])
		if h.Dim == 1 {
			out[i] = (1-u)*h.values[node] + u*h.values[node+1]
			continue
		}
		line, v := h.locate(1, x[1][i])
		below, above := h.values[line*h.stride+node:], h.values[(line+1)*h.stride+node:]
		out[i] = (1-v)*((1-u)*below[0]+u*below[1]) + v*((1-u)*above[0]+u*above[1])
	}
}
