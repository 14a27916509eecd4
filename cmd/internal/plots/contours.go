package plots

import (
	"image/color"
	"math"
	"slices"

	"gonum.org/v1/plot/vg"
	"gonum.org/v1/plot/vg/draw"

	"github.com/fempde/fempde/mesh"
	"github.com/fempde/fempde/pde"
)

// contourCells is the number of cells along a side of the grid on which level lines are found.
const contourCells = 160

// sampled is a function at one time, with its values at the vertices of a grid.
type sampled struct {
	f      pde.Func
	time   float64
	grid   *mesh.Mesh
	values []float64
}

func sampleOn(grid *mesh.Mesh, f pde.Func, time float64) sampled {
	s := sampled{f, time, grid, make([]float64, grid.NumVertices())}
	f(s.values, pde.PointsOf(slices.Collect(slices.Chunk(grid.Points, grid.Dim))...), time)
	return s
}

// crossings returns points just below a level, on the sides of the cells that it passes through. In
// the plane each two of them are the ends of a piece of the level line. The function may jump there.
func (s sampled) crossings(level float64) pde.Points {
	const halvings = 8
	var below, above [][]float64
	for c := range s.grid.NumCells() {
		cell := s.grid.Cell(c)
		if slices.ContainsFunc(cell, func(v int32) bool { return math.IsNaN(s.values[v]) }) {
			continue
		}
		for _, a := range cell {
			for _, b := range cell {
				if s.values[a] < level && s.values[b] >= level {
					below, above = append(below, s.grid.Point(a)), append(above, s.grid.Point(b))
				}
			}
		}
	}
	lo, hi, middle, values := pde.PointsOf(below...), pde.PointsOf(above...), pde.NewPoints(s.grid.Dim, len(below)), make([]float64, len(below))
	for step := 0; step < halvings && below != nil; step++ {
		for k := range middle {
			for i := range values {
				middle[k][i] = (lo[k][i] + hi[k][i]) / 2
			}
		}
		s.f(values, middle, s.time)
		for k := range middle {
			for i, value := range values {
				if value < level {
					lo[k][i] = middle[k][i]
				} else {
					hi[k][i] = middle[k][i]
				}
			}
		}
	}
	return lo
}

// levelLine returns the pieces of a level line in the plane.
func (s sampled) levelLine(level float64) (pieces []polyline) {
	x := s.crossings(level)
	for i := 0; i < x.Len(); i += 2 {
		pieces = append(pieces, polyline{{x[0][i], x[1][i]}, {x[0][i+1], x[1][i+1]}})
	}
	return pieces
}

// targeted is a solution that may move toward a target.
type targeted interface {
	// LogTarget returns the logarithm of its density, up to a constant, or nil.
	LogTarget() pde.Func
}

// targetLines returns the layer that shows where the target is e⁻¹ and e⁻⁴ of its peak in the window, or nil if there is none to show.
func (s *Solved) targetLines(k int) []Over {
	solution, ok := s.Solution.(targeted)
	if !ok || solution.LogTarget() == nil || s.Settings.Domain.Bounded() {
		return nil
	}
	return []Over{func(c draw.Canvas, at func(x, y float64) vg.Point) {
		target := sampleOn(mesh.Rectangle(s.window).Grid(contourCells, contourCells), solution.LogTarget(), s.Fields.Times[k])
		var logs extent
		logs.add(target.values...)
		stroke(c, at, append(target.levelLine(logs.hi-1), target.levelLine(logs.hi-4)...), draw.LineStyle{Color: color.Gray{Y: 190}, Width: 0.4})
	}}
}
