package audit

import (
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"

	"github.com/fempde/fempde/internal/taylor"
	"github.com/fempde/fempde/pde"
)

// Directions returns the unit gradients of the linear forms among the [pde.Arguments] of some formulas
// in the plane, at time t. They are exact, as the axes of a very long funnel have to be.
func Directions(t float64, functions ...pde.Func) (directions []Point) {
	b := &bounder{Space: Whole(2), time: t, Algebra: taylor.Algebra{N: 2}}
	for _, f := range pde.Arguments(functions...) {
		var m taylor.Model
		b.bound(&m, boundedOf(f), Box{Point{-1, -1}, Point{1, 1}})
		d, length := m.Slope, floats.Norm(m.Slope[:], 2)
		if m.Curve == ([taylor.MaxAxes]Point{}) && m.Remainder < 1e-12*(length+math.Abs(m.Centre)) && length > 0 {
			floats.Scale(1/length, d[:])
			if !slices.Contains(directions, d) {
				directions = append(directions, d)
			}
		}
	}
	return directions
}
