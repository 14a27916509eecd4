package plots

import (
	"image/color"
	"math"

	"gonum.org/v1/plot/vg"
	"gonum.org/v1/plot/vg/draw"

	"github.com/fempde/fempde/mesh"
	"github.com/fempde/fempde/pde"
)

// targeted is a solution that may move toward a target.
type targeted interface {
	// LogTarget returns the logarithm of its density, up to a constant, or nil.
	LogTarget() pde.Func
}

// targetLines returns the layer that shows where the target is e⁻¹ and e⁻⁴ of its peak in the window, or nil if there is none to show.
func (s *Solved) targetLines(k int) []Over {
	const cells = 160
	solution, ok := s.Solution.(targeted)
	if !ok || solution.LogTarget() == nil || s.Settings.Domain.Shape != nil {
		return nil
	}
	return []Over{func(c draw.Canvas, at func(x, y float64) vg.Point) {
		grid := mesh.Rectangle(s.window).Grid(cells, cells)
		x, logs, top := pde.NewPoints(2, grid.NumVertices()), make([]float64, grid.NumVertices()), math.Inf(-1)
		for v := range logs {
			x[0][v], x[1][v] = grid.Points[2*v], grid.Points[2*v+1]
		}
		solution.LogTarget()(logs, x, s.Fields.Times[k])
		for _, log := range logs {
			if log > top && log < math.Inf(1) {
				top = log
			}
		}
		var path vg.Path
		for _, level := range []float64{top - 1, top - 4} {
			for cell := range grid.NumCells() {
				var ends []vg.Point
				for i, a := range grid.Cell(cell) {
					b := grid.Cell(cell)[(i+1)%3]
					if share := (level - logs[a]) / (logs[b] - logs[a]); logs[a] < level != (logs[b] < level) && !math.IsNaN(share) {
						ends = append(ends, at(x[0][a]+share*(x[0][b]-x[0][a]), x[1][a]+share*(x[1][b]-x[1][a])))
					}
				}
				if len(ends) == 2 {
					path.Move(ends[0])
					path.Line(ends[1])
				}
			}
		}
		if len(path) > 0 {
			c.SetLineStyle(draw.LineStyle{Color: color.Gray{Y: 190}, Width: 0.4})
			c.Stroke(path)
		}
	}}
}
