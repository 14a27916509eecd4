package convolve

import (
	"math"
	"slices"
	"sync"

	"github.com/fempde/fempde/internal/dense"
	"github.com/fempde/fempde/internal/par"
)

// Sums over scattered points go through an even grid by B-splines, as in the smooth
// particle-mesh Ewald method (Essmann and others, J. Chem. Phys. 103, 1995).

const (
	// order is the number of nodes along an axis that a point touches.
	order = 8
	// mostNodes bounds a grid, and grain is a number of points that is worth a core.
	mostNodes, grain = 1 << 20, 512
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
	// first holds each point's first node, and weights its values and slopes along each axis.
	first   []int
	weights [2][]float64
	spare   [2][]float64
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
		if nodes *= count; !(nodes <= mostNodes) {
			return false
		}
		low[k], s.size[k], s.weights[k] = least, int(count), slices.Grow(s.weights[k][:0], 2*order*n)[:2*order*n]
	}
	s.first = slices.Grow(s.first[:0], n)[:n]
	par.For(n, grain, func(_, lo, hi int) {
		var powers [grain * order]float64
		clear(s.first[lo:hi])
		for k, coordinate := range x {
			stride := [2]int{1, s.size[0]}[k]
			for i, c := range coordinate[lo:hi] {
				place := (c - low[k]) / spacing
				u := place - float64(int(place))
				s.first[lo+i] += stride * int(place)
				u2 := u * u
				u4 := u2 * u2
				*(*row)(powers[order*i:]) = row{1, u, u2, u2 * u, u4, u4 * u, u4 * u2, u4 * u2 * u}
			}
			weights := s.weights[k][2*order*lo : 2*order*hi]
			clear(weights)
			dense.Gemm(hi-lo, 2*order, order, 1, powers[:], order, coefficients(), 2*order, weights, 2*order)
		}
	})
	return true
}

// at returns the values and slopes of point i along an axis.
func (s *splines) at(axis, i int) (value, slope *row) {
	return (*row)(s.weights[axis][2*order*i:]), (*row)(s.weights[axis][2*order*i+order:])
}

// add adds the product of a function of x and one of y to a grid, from a node on. The line has no y.
func (s *splines) add(grid []float64, first int, x, y *row) {
	if y == nil {
		for i, v := range x {
			grid[first+i] += v
		}
		return
	}
	a, b, c, d, e, f, g, h := x[0], x[1], x[2], x[3], x[4], x[5], x[6], x[7]
	for j, w := range y {
		r := (*row)(grid[first+j*s.size[0]:])
		r[0] += w * a
		r[1] += w * b
		r[2] += w * c
		r[3] += w * d
		r[4] += w * e
		r[5] += w * f
		r[6] += w * g
		r[7] += w * h
	}
}

// alongY returns a grid's columns from a node on, summed against a function of y.
func (s *splines) alongY(sums *row, grid []float64, first int, y *row) {
	var a, b, c, d, e, f, g, h float64
	for j, w := range y {
		r := (*row)(grid[first+j*s.size[0]:])
		a, b, c, d, e, f, g, h = a+w*r[0], b+w*r[1], c+w*r[2], d+w*r[3], e+w*r[4], f+w*r[5], g+w*r[6], h+w*r[7]
	}
	*sums = row{a, b, c, d, e, f, g, h}
}

// alongX returns a grid's rows from a node on, summed against a function of x.
func (s *splines) alongX(sums *row, grid []float64, first int, x *row) {
	a, b, c, d, e, f, g, h := x[0], x[1], x[2], x[3], x[4], x[5], x[6], x[7]
	for j := range sums {
		r := (*row)(grid[first+j*s.size[0]:])
		sums[j] = (a*r[0] + b*r[1] + (c*r[2] + d*r[3])) + (e*r[4] + f*r[5] + (g*r[6] + h*r[7]))
	}
}

func dot(a, b *row) float64 {
	return (a[0]*b[0] + a[1]*b[1] + (a[2]*b[2] + a[3]*b[3])) + (a[4]*b[4] + a[5]*b[5] + (a[6]*b[6] + a[7]*b[7]))
}

// blank returns grid k, set to zero.
func (s *splines) blank(k int) []float64 {
	n := s.size[0] * s.size[1]
	s.spare[k] = slices.Grow(s.spare[k][:0], n)[:n]
	clear(s.spare[k])
	return s.spare[k]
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
