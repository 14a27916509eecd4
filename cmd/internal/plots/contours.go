package plots

import (
	"image/color"
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/plot/vg"
	"gonum.org/v1/plot/vg/draw"

	"github.com/fempde/fempde/internal/scalar"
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

func (s *Solved) logTarget() pde.Func {
	if solution, ok := s.Solution.(targeted); ok {
		return solution.LogTarget()
	}
	return nil
}

// targetLines returns the layer that shows where the target is e⁻¹, e⁻⁴ and e⁻⁹ of its peak in the window, or nil if there is none to show.
func (s *Solved) targetLines(k int) []Over {
	if s.logTarget() == nil {
		return nil
	}
	return []Over{s.contours(s.logTarget(), s.Fields.Times[k], s.window, func(logs []float64) []float64 {
		top := logs[len(logs)-1]
		return []float64{top - 1, top - 4, top - 9}
	})}
}

var contourStyle = draw.LineStyle{Color: color.Gray{Y: 160}, Width: 0.4}

// contours returns the layer of some level lines of f. levels chooses them from its finite values in the window and the domain, which ascend.
func (s *Solved) contours(f pde.Func, t float64, window mesh.Box, levels func(values []float64) []float64) Over {
	outside := func(p [2]float64) bool {
		if s.shown == nil {
			return false
		}
		cell, _, _ := s.shown.Locate(p[0], p[1])
		return cell < 0
	}
	return func(c draw.Canvas, at func(x, y float64) vg.Point) {
		field := sampleOn(mesh.Rectangle(window).Grid(contourCells, contourCells), f, t)
		var values []float64
		for v, value := range field.values {
			if scalar.Finite(value) && !outside([2]float64(field.grid.Point(int32(v)))) {
				values = append(values, value)
			}
		}
		if slices.Sort(values); values == nil {
			return
		}
		for _, level := range levels(values) {
			stroke(c, at, slices.DeleteFunc(field.levelLine(level), func(line polyline) bool { return outside(line[0]) }), contourStyle)
		}
	}
}

// addTarget adds the target's density to a chart of the line, unless it has mass too far from the window to be normalised.
func (s *Solved) addTarget(chart *Chart, k int) {
	const points, faint = 4000, 1e-3
	if s.logTarget() == nil {
		return
	}
	wide, walls := s.paddedWindow(3), s.Settings.Domain.Box()
	ends := [2]float64{max(wide.Min[0], walls.Min[0]), min(wide.Max[0], walls.Max[0])}
	width := (ends[1] - ends[0]) / points
	target := Curve{Label: "target", Dashed: true, Colour: color.Gray{Y: 90}, Y: make([]float64, points),
		X: floats.Span(make([]float64, points), ends[0]+width/2, ends[1]-width/2)}
	s.logTarget()(target.Y, pde.Points{target.X}, s.Fields.Times[k])
	total := floats.LogSumExp(target.Y)
	for i, log := range target.Y {
		target.Y[i] = math.Exp(log-total) / width
	}
	peak := floats.Max(target.Y)
	if (ends[0] == walls.Min[0] || target.Y[0] < faint*peak) && (ends[1] == walls.Max[0] || target.Y[points-1] < faint*peak) {
		chart.Curves, chart.YRange[1] = append(chart.Curves, target), max(chart.YRange[1], min(1.05*peak, 2*chart.YRange[1]))
	}
}
