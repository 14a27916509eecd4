package convolve

import (
	"math"
	"slices"
	"sync"

	"gonum.org/v1/gonum/floats"

	"github.com/fempde/fempde/internal/par"
)

// Sums over scattered points go through an even grid by B-splines, as in the smooth
// particle-mesh Ewald method (Essmann and others, J. Chem. Phys. 103, 1995).

const (
	// order is the number of nodes along an axis that a point touches.
	order = 8
	// A grid has at most mostNodes, or nodesPerPoint for each point.
	mostNodes, nodesPerPoint = 1 << 20, 16
	// grain is a number of points that is worth a core.
	grain = 1024
)

type row = [order]float64

// coefficients takes the powers of a point's place in its cell to the splines' values there, and then their slopes.
var coefficients = sync.OnceValue(func() []float64 {
	pieces := [order]row{{1}}
	for n := 1; n < order; n++ { // de Boor's recurrence
		var next [order]row
		for i := range n {
			for k, c := range pieces[i][:n] {
				c /= float64(n)
				next[i][k], next[i][k+1] = next[i][k]+float64(i+1)*c, next[i][k+1]-c
				next[i+1][k], next[i+1][k+1] = next[i+1][k]+float64(n-i-1)*c, next[i+1][k+1]+c
			}
		}
		pieces = next
	}
	matrix := make([]float64, 2*order*order)
	for i, piece := range pieces {
		for k, c := range piece {
			if matrix[2*order*k+i] = c; k > 0 {
				matrix[2*order*(k-1)+order+i] = float64(k) * c
			}
		}
	}
	return matrix
})

// splines places some points on a grid.
type splines struct {
	size [2]int
	// stride is from one row of a point's window to the next. On the line they are all one, so the weights across it sum to 1.
	stride int
	// first holds each point's first node, and places where it lies in its cell.
	first  []int
	places [2][]float64
	// copies holds a grid for each axis and share of the points.
	copies [][]float64
}

// fit lays a grid over the points, and reports whether one of that spacing can be had.
func (s *splines) fit(x [][]float64, spacing float64) bool {
	const step = 16 // sizes come from a ladder, so that transforms are reused
	var low [2]float64
	n, nodes := len(x[0]), 1.0
	s.size[1] = 1
	for k, coordinate := range x {
		least, most := math.Inf(1), math.Inf(-1)
		for _, c := range coordinate {
			if !(c >= least && c <= most) {
				least, most = min(least, c), max(most, c)
			}
		}
		count := step * math.Ceil(((most-least)/spacing+order+1)/step)
		if nodes *= count; !(nodes <= float64(max(mostNodes, nodesPerPoint*n))) {
			return false
		}
		low[k], s.size[k] = least, int(count)
	}
	s.place(x, low, [2]float64{spacing, spacing})
	return true
}

// place puts the points on a grid whose first cell begins at low. One beyond it is taken to its edge.
func (s *splines) place(x [][]float64, low, spacing [2]float64) {
	n := len(x[0])
	s.first, s.stride = resized(s.first, n), (len(x)-1)*s.size[0]
	s.places = [2][]float64{resized(s.places[0], n), resized(s.places[1], n)}
	par.For(n, 8*grain, func(_, lo, hi int) {
		first := s.first[lo:hi]
		clear(first)
		for k, coordinate := range x {
			stride, places, scale, last := [2]int{1, s.stride}[k], s.places[k][lo:hi], 1/spacing[k], float64(s.size[k]-order)+0.5
			for i, c := range coordinate[lo:hi] {
				place := (c - low[k]) * scale
				if !(place >= 0) {
					place = 0
				} else if place > last {
					place = last
				}
				first[i], places[i] = first[i]+stride*int(place), place-float64(int(place))
			}
		}
	})
}

func resized[T int | float64](values []T, n int) []T { return slices.Grow(values[:0], n)[:n] }

// spread returns a grid for each of a, as a [spreadKernel] makes it along that axis.
func (s *splines) spread(a [][]float64, w []float64, push float64) (grids [2][]float64) {
	const mostShares, leastShare = 8, 8 * grain
	n, nodes := len(s.first), s.size[0]*s.size[1]
	share := max(leastShare, nodes, par.Chunks(n, mostShares))
	tasks := par.Chunks(n, share) * len(a)
	for len(s.copies) < tasks {
		s.copies = append(s.copies, nil)
	}
	par.For(tasks, 1+tasks*(grain/n), func(_, from, to int) {
		for task := from; task < to; task++ {
			axis, lo := task%len(a), task/len(a)*share
			s.copies[task] = resized(s.copies[task], nodes)
			clear(s.copies[task])
			spreads[axis](s.copies[task], s.stride, s.first[lo:min(n, lo+share)], s.places[0][lo:], s.places[1][lo:], coefficients(), a[axis][lo:], w[lo:], push)
		}
	})
	for task := len(a); task < tasks; task++ {
		floats.Add(s.copies[task%len(a)], s.copies[task])
	}
	copy(grids[:], s.copies[:len(a)])
	return grids
}

// damping returns the factor by which going to the grid and back damps each wave along an axis of n nodes.
func damping(n int) []float64 {
	factors := slices.Repeat([]float64{1}, n)
	for i := 1; i < n; i++ {
		half := math.Pi * float64(min(i, n-i)) / float64(n)
		factors[i] = math.Pow(math.Sin(half)/half, 2*order)
	}
	return factors
}
