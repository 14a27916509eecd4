package flow

import (
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"

	"github.com/fempde/fempde/internal/scalar"
	"github.com/fempde/fempde/internal/simd"
	"github.com/fempde/fempde/pde"
	"github.com/fempde/fempde/pde/internal/grading"
)

// texture says how smooth a function is. Values at nodes serve a smooth one best.
// For the others their error jumps about from mesh to mesh, and cannot be
// extrapolated, so those are integrated against the elements instead.
type texture int

const (
	smooth texture = iota
	bent           // a higher derivative jumps, as in a spline
	kinked
	broken // it jumps, or is unbounded
)

// lattice is a fine grid over the region, on which textures are judged.
type lattice struct {
	row, size int
	// x holds the points that lie in the domain, and places their numbers.
	x      pde.Points
	places []int
}

func newLattice(axes []grading.Axis, contains func(x, y float64) bool) *lattice {
	nodes := [2][]float64{1: {0}}
	for k, a := range axes {
		cells := 8191
		if len(axes) == 2 {
			cells = max(127, min(int(10*a.Span()), 600))
		}
		nodes[k], _ = a.Grid(cells)
	}
	l := &lattice{row: len(nodes[0]), size: len(nodes[0]) * len(nodes[1])}
	l.x = pde.NewPoints(len(axes), l.size)
	for j, y := range nodes[1] {
		for i, x := range nodes[0] {
			if contains(x, y) {
				l.x[len(axes)-1][len(l.places)], l.x[0][len(l.places)] = y, x
				l.places = append(l.places, j*l.row+i)
			}
		}
	}
	l.x = l.x.Slice(0, len(l.places))
	return l
}

// texture compares eighth differences at several spacings. Doubling the
// spacing multiplies their sum by 256 if f is smooth, by 8 or more at a bend, 4 at a
// kink and 2 at a jump.
func (l *lattice) texture(f pde.Func, t float64) texture {
	values, padded := make([]float64, l.x.Len()), l.row+1
	evaluate(values, f, l.x, t)
	// A column of NaN keeps the rows apart: no difference reaches across two.
	all := slices.Repeat([]float64{math.NaN()}, (padded+1)*(l.size/l.row))
	size := 0.0
	for i, place := range l.places {
		if v := values[i]; scalar.Finite(v) {
			all[place+2*(place/l.row)], size = v, size+math.Abs(v)
		}
	}
	scratch := make([]float64, 2*len(all))
	differences := func(spacing int) (sum float64) {
		for _, stride := range []int{1, padded + 1}[:len(l.x)] {
			sum += eighthDifferences(all, scratch, spacing*stride)
		}
		return sum
	}
	near := differences(1)
	if near < 1e-9*size {
		return smooth
	}
	middle := differences(2)
	if middle >= 40*near {
		return smooth
	}
	// At one spacing the sum depends too much on where in its cell a kink lies.
	switch growth := differences(4) / middle; {
	case growth > 5.6:
		return bent
	case growth > 2.8:
		return kinked
	}
	return broken
}

// eighthDifferences sums the sizes of those that are defined.
func eighthDifferences(u, scratch []float64, stride int) (sum float64) {
	halves := [2][]float64{scratch[:len(u)], scratch[len(u):]}
	for pass := range 8 {
		next := halves[pass%2][:max(0, len(u)-stride)]
		simd.OpSub.Apply(next, u[len(u)-len(next):], u[:len(next)], nil)
		u = next
	}
	for _, d := range u {
		if !math.IsNaN(d) {
			sum += math.Abs(d)
		}
	}
	return sum
}

// jumps reports whether a formula takes two values at a place where one of its switches changes sign.
func (l *lattice) jumps(f pde.Func, t float64) bool {
	const halvings, apart = 36, 1e-7
	for _, g := range f.Switches() {
		signs, ends := make([]float64, l.x.Len()), [2]pde.Points{make(pde.Points, len(l.x)), make(pde.Points, len(l.x))}
		evaluate(signs, g, l.x, t)
		for i, place := range l.places {
			for _, stride := range []int{1, l.row}[:len(l.x)] {
				if j, ok := slices.BinarySearch(l.places, place+stride); ok && signs[i] > 0 != (signs[j] > 0) && (stride > 1 || (place+1)%l.row > 0) {
					for k, x := range l.x {
						positive, other := x[i], x[j]
						if signs[j] > 0 {
							positive, other = other, positive
						}
						ends[0][k], ends[1][k] = append(ends[0][k], positive), append(ends[1][k], other)
					}
				}
			}
		}
		n := ends[0].Len()
		middle, values := pde.NewPoints(len(l.x), n), pde.NewPoints(2, n)
		for range halvings {
			for k := range middle {
				floats.Scale(0.5, floats.AddTo(middle[k], ends[0][k], ends[1][k]))
			}
			evaluate(values[0], g, middle, t)
			for i, sign := range values[0] {
				side := ends[1]
				if sign > 0 {
					side = ends[0]
				}
				for k := range side {
					side[k][i] = middle[k][i]
				}
			}
		}
		for k, x := range ends[1] { // which may lie on the switch itself
			floats.AddScaled(x, 1, floats.SubTo(middle[k], x, ends[0][k]))
		}
		evaluate(values[0], f, ends[0], t)
		evaluate(values[1], f, ends[1], t)
		for i, value := range values[0] {
			if math.Abs(value-values[1][i]) > apart*(1+min(math.Abs(value), math.Abs(values[1][i]))) {
				return true
			}
		}
	}
	return false
}
