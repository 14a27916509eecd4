package plots

import (
	"slices"

	"gonum.org/v1/plot/vg"
	"gonum.org/v1/plot/vg/draw"

	"github.com/fempde/fempde/mesh"
	"github.com/fempde/fempde/pde"
)

// addExits adds the figures of what has left by each exit, and of when it leaves.
func (s *Solved) addExits() {
	report := s.Solution.Report()
	shares := []Curve{OverTime(report, "survival")}
	shares[0].Label, shares[0].Colour = "survival", rgb(0)
	var rates []Curve
	for k, exit := range s.exits {
		share, rate := OverTime(report, pde.Exited+"."+exit.Name), OverTime(report, pde.ExitRate+"."+exit.Name)
		share.Label = "exit “" + exit.Name + "”"
		share.Colour, rate.Label = Colour(k), share.Label
		shares, rates = append(shares, share), append(rates, rate)
	}
	if rates == nil {
		return
	}
	s.add(NewFigure("survival", "The share that survives, and the share that has left by each exit.",
		Chart{X: "t", Y: "probability", YRange: [2]float64{-0.02, 1.02}, Curves: shares}))
	if rates[0].X != nil {
		s.add(NewFigure(pde.ExitRate, "The density of the time of leaving, for each exit.", Chart{X: "t", Y: "exit rate", Curves: rates}))
	}
}

func exitLines(lines []polyline) Over {
	return func(c draw.Canvas, at func(x, y float64) vg.Point) {
		stroke(c, at, lines, draw.LineStyle{Color: rgb(0xe0202a), Width: 1.6})
	}
}

// exitEdges returns the layers that show the edges of the exits in frame k. They are
// looked for a little beyond the window, since an exit may lie on a wall. On the
// line they rise to a share of the chart's height.
func (s *Solved) exitEdges(k int, height float64) (layers []Over) {
	const level, cellsOfLine = 0.5, 2000
	box, time := s.paddedWindow(0.5/contourCells), s.Fields.Times[k]
	for _, exit := range s.exits {
		layers = append(layers, func(c draw.Canvas, at func(x, y float64) vg.Point) {
			if s.Fields.Dim == 1 {
				ends := sampleOn(mesh.Interval{Min: box.Min[0], Max: box.Max[0]}.Grid(cellsOfLine), exit.Set, time).crossings(level)
				uprights(slices.Concat(ends...), height, exitLines)(c, at)
				return
			}
			edge := sampleOn(mesh.Rectangle(box).Grid(contourCells, contourCells), exit.Set, time).levelLine(level)
			exitLines(slices.DeleteFunc(edge, func(piece polyline) bool {
				cell, _, _ := s.shown.Locate((piece[0][0]+piece[1][0])/2, (piece[0][1]+piece[1][1])/2)
				return cell < 0
			}))(c, at)
		})
	}
	return layers
}
