package plots

import (
	"image/color"

	"gonum.org/v1/plot/vg"
	"gonum.org/v1/plot/vg/draw"

	"github.com/fempde/fempde/mesh"
	"github.com/fempde/fempde/pde"
)

type polyline [][2]float64

// Ground returns a mesh of few cells that has a domain's sides, with those of a box in
// place of any infinite ends. It is nil if the domain cannot be meshed.
func Ground(domain pde.Domain, box mesh.Box) (m *mesh.Mesh) {
	switch shape := domain.Part(box).Shape.(type) {
	case mesh.Interval:
		return shape.Grid(1).Periodic(domain.Periods()...)
	case mesh.Rectangle:
		return shape.Grid(1, 1).Periodic(domain.Periods()...)
	}
	m, _ = domain.Mesh()
	return m
}

// outline holds the sides of a domain.
type outline struct{ walls, seams []polyline }

func outlineOf(m *mesh.Mesh) (o outline) {
	const piecesOfCurve = 16
	var seams []mesh.Side
	for _, side := range m.Sides() {
		if side.Seam {
			seams = append(seams, side)
			continue
		}
		pieces := 1
		if m.Curved(side.Cell) {
			pieces = piecesOfCurve
		}
		wall := make(polyline, pieces+1)
		for i := range wall {
			wall[i], _ = m.Along(side, float64(i)/float64(pieces))
		}
		o.walls = append(o.walls, wall)
	}
	o.seams = chained(m, seams)
	return o
}

// chained joins sides end to end, so that dashes run on from one to the next.
func chained(m *mesh.Mesh, sides []mesh.Side) (lines []polyline) {
	next, reached := map[int32]int32{}, map[int32]bool{}
	for _, side := range sides {
		next[side.From], reached[side.To] = side.To, true
	}
	// Open lines come first, from their starts. What is left is loops.
	for _, loops := range []bool{false, true} {
		for _, side := range sides {
			if _, left := next[side.From]; !left || reached[side.From] && !loops {
				continue
			}
			var line polyline
			for v, more := side.From, true; more; {
				line = append(line, [2]float64(m.Point(v)))
				from := v
				v, more = next[from]
				delete(next, from)
			}
			lines = append(lines, line)
		}
	}
	return lines
}

// draw puts the seams' dashes on white, so that they show on the frame and beside any colour.
func (o outline) draw(c draw.Canvas, at func(x, y float64) vg.Point) {
	stroke(c, at, o.walls, draw.LineStyle{Color: color.Black, Width: 0.8})
	stroke(c, at, o.seams, draw.LineStyle{Color: color.White, Width: 1.8})
	stroke(c, at, o.seams, draw.LineStyle{Color: color.Black, Width: 1.1, Dashes: []vg.Length{4, 3}})
}

// stroke draws what the canvas and its frame hold of some lines.
func stroke(c draw.Canvas, at func(x, y float64) vg.Point, lines []polyline, style draw.LineStyle) {
	const frameWidth = 0.5
	c = draw.Crop(c, -frameWidth, frameWidth, -frameWidth, frameWidth)
	var path vg.Path
	for _, line := range lines {
		points := make([]vg.Point, len(line))
		for i, p := range line {
			points[i] = at(p[0], p[1])
		}
		for _, piece := range c.ClipLinesXY(points) {
			path.Move(piece[0])
			for _, point := range piece[1:] {
				path.Line(point)
			}
		}
	}
	if len(path) > 0 {
		c.SetLineStyle(style)
		c.Stroke(path)
	}
}

// uprights returns the layer that draws lines up a share of a chart's height, as the given function would in a map.
func uprights(places []float64, height float64, drawLines func(lines []polyline) Over) Over {
	return func(c draw.Canvas, at func(x, y float64) vg.Point) {
		lines := make([]polyline, len(places))
		for i, x := range places {
			lines[i] = polyline{{x, 0}, {x, height}}
		}
		drawLines(lines)(c, func(x, y float64) vg.Point { return vg.Point{X: at(x, 0).X, Y: c.Y(y)} })
	}
}

func seamLines(lines []polyline) Over { return outline{seams: lines}.draw }
