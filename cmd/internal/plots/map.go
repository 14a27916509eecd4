package plots

import (
	"cmp"
	"fmt"
	"image/color"
	"math"
	"slices"

	"gonum.org/v1/gonum/stat"
	"gonum.org/v1/plot/text"
	"gonum.org/v1/plot/vg"
	"gonum.org/v1/plot/vg/draw"

	"github.com/fempde/fempde/internal/scalar"
	"github.com/fempde/fempde/mesh"
)

// Map is a panel that shows a field on a mesh of triangles, with equal scales
// on the axes unless the window is very thin.
type Map struct {
	// X and Y label the axes; by default x and y.
	Title, X, Y string
	Mesh        *mesh.Mesh
	Window      mesh.Box
	// Values holds the field at the vertices. Without it there is no colour bar.
	Values []float64
	Scale  Scale
	// Unbounded paints what lies off the mesh as zero.
	Unbounded bool
	// Arrows holds two components for each vertex. They are drawn where Values is
	// at least a fiftieth of its peak.
	Arrows []float64
	// Wires, unless transparent, is the colour in which the mesh is drawn.
	Wires color.RGBA
	// Over is drawn last.
	Over []Over

	// legend explains some of the lines.
	legend []entry
	// outline is that of the domain.
	outline outline
	// wiresOnly draws the wires in their place, and nothing else.
	wiresOnly bool
}

// aspect returns the width of the data's canvas over its height. That is the window's,
// unless that would leave no room for the labels or the picture.
func (m Map) aspect() float64 {
	const tallest, widest, stretched = 0.45, 5, 1.4
	switch aspect := (m.Window.Max[0] - m.Window.Min[0]) / (m.Window.Max[1] - m.Window.Min[1]); {
	case aspect < tallest:
		return 1 / stretched
	case aspect > widest:
		return stretched * stretched
	default:
		return aspect
	}
}

func (m Map) barRoom() vg.Length {
	if m.Values == nil {
		return 0
	}
	return barRoom
}

// Size implements [Panel].
func (m Map) Size(side vg.Length) (width, height vg.Length) {
	const labels = 50
	stretch := vg.Length(math.Sqrt(m.aspect()))
	data := (side - labels) / max(1, max(stretch, 1/stretch)/1.3)
	return max(data*stretch, 60) + labels + m.barRoom(), data/stretch + labels
}

// Draw implements [Panel].
func (m Map) Draw(c draw.Canvas) {
	p := newAxes(m.Title, cmp.Or(m.X, "x"), cmp.Or(m.Y, "y"))
	p.X.Min, p.X.Max, p.Y.Min, p.Y.Max = m.Window.Min[0], m.Window.Max[0], m.Window.Min[1], m.Window.Max[1]
	c.Max.X -= m.barRoom()
	// The labels' room depends a little on the size, so the fit is made twice.
	for range 2 {
		size, aspect := p.DataCanvas(c).Size(), vg.Length(m.aspect())
		dx, dy := max(0, size.X-size.Y*aspect)/2, max(0, size.Y-size.X/aspect)/2
		c = draw.Crop(c, dx, -dx, dy, -dy)
	}
	data := p.DataCanvas(c)
	at := placing(data, p, false, false)
	if m.wiresOnly {
		m.drawWires(data, at)
		return
	}
	p.Draw(c)
	m.drawField(data)
	m.drawWires(data, at)
	frame(data)
	for _, layer := range append([]Over{m.outline.draw, m.drawArrows}, m.Over...) {
		layer(data, at)
	}
	m.drawLegend(data)
}

// entry is a line of a map's legend.
type entry struct {
	label string
	style draw.LineStyle
}

// drawLegend writes on a dark ground in the top left corner.
func (m Map) drawLegend(c draw.Canvas) {
	const inset, row, sample = 3, 9, 14
	style, width := textStyle(tickSize-1, text.XLeft, text.YCenter), vg.Length(0)
	for _, e := range m.legend {
		width = max(width, sample+3*inset+style.Width(e.label))
	}
	style.Color = color.White
	for k, e := range m.legend {
		top := c.Max.Y - inset - row*vg.Length(k)
		c.SetColor(color.Gray{Y: 50})
		c.Fill(vg.Rectangle{Min: vg.Point{X: c.Min.X + inset, Y: top - row}, Max: vg.Point{X: c.Min.X + inset + width, Y: top + 0.3}}.Path())
		left, middle := c.Min.X+2*inset, top-row/2.0
		c.StrokeLine2(e.style, left, middle, left+sample, middle)
		c.FillText(style, vg.Point{X: left + sample + inset, Y: middle}, e.label)
	}
}

func (m Map) raster(c draw.Canvas) raster {
	width, height := pixels(c)
	return raster{m.Window, width, height}
}

func (m Map) drawField(c draw.Canvas) {
	if m.Values == nil {
		return
	}
	off := math.NaN()
	if m.Unbounded {
		off = 0
	}
	r := m.raster(c)
	c.DrawImage(c.Rectangle, r.paint(r.sample(m.Mesh, m.Values, 1), m.Scale, off))
	m.Scale.drawBar(c)
}

func (m Map) drawWires(c draw.Canvas, at func(x, y float64) vg.Point) {
	const mostVectorCells = 20_000
	switch {
	case m.Wires.A == 0:
	case isPixels(c) || m.Mesh.NumCells() > mostVectorCells:
		c.DrawImage(c.Rectangle, m.raster(c).wires(m.Mesh, m.Wires))
	default:
		var edges []polyline
		for ends := range slices.Chunk(m.Mesh.Edges().Vertices, 2) {
			edges = append(edges, polyline{[2]float64(m.Mesh.Point(ends[0])), [2]float64(m.Mesh.Point(ends[1]))})
		}
		stroke(c, at, edges, draw.LineStyle{Color: m.Wires, Width: 0.25})
	}
}

// drawArrows puts arrows on a grid. That of a speed somewhat above the mean fills
// a grid cell, and none is drawn much longer, since velocities may be singular.
func (m Map) drawArrows(c draw.Canvas, at func(x, y float64) vg.Point) {
	if m.Arrows == nil {
		return
	}
	const spacing, fine = 11, 7
	size := c.Size()
	grid := raster{m.Window, fine * max(1, int(size.X/spacing)), fine * max(1, int(size.Y/spacing))}
	weight, vx, vy := grid.sample(m.Mesh, m.Values, 1), grid.sample(m.Mesh, m.Arrows, 2), grid.sample(m.Mesh, m.Arrows[1:], 2)
	var shown []int
	var speeds, masses []float64
	for _, i := range arrowPlaces(weight, grid.width, fine) {
		if speed := math.Hypot(vx[i], vy[i]); scalar.Finite(speed) && speed > 0 {
			shown, speeds, masses = append(shown, i), append(speeds, speed), append(masses, weight[i])
		}
	}
	if shown == nil {
		return
	}
	typical := 1.3 * stat.Mean(speeds, masses)
	unit := at(m.Window.Min[0]+1, m.Window.Min[1]+1).Sub(c.Min)
	var path vg.Path
	for k, i := range shown {
		centre := vg.Point{X: c.X((float64(i%grid.width) + 0.5) / float64(grid.width)), Y: c.Y(1 - (float64(i/grid.width)+0.5)/float64(grid.height))}
		angle := math.Atan2(vy[i]*float64(unit.Y), vx[i]*float64(unit.X))
		addArrow(&path, centre, angle, vg.Length(spacing*min(0.9*speeds[k]/typical, 1.3)))
	}
	c.SetLineStyle(draw.LineStyle{Color: color.Gray{Y: 40}, Width: 0.7})
	c.Stroke(path)
	c.SetColor(color.White)
	c.Fill(path)

	var key vg.Path
	addArrow(&key, c.Max.Add(vg.Point{X: -spacing / 2, Y: 6}), 0, 0.9*spacing)
	c.SetColor(color.Black)
	c.Fill(key)
	c.FillText(textStyle(tickSize, text.XRight, text.YBottom), c.Max.Add(vg.Point{X: -spacing - 2, Y: 2.5}), fmt.Sprintf("speed %.2g", typical))
}

// arrowPlaces returns a pixel with weight from each square block of a raster that has one.
// It is the middle one or, where a thin ridge passes that by, the heaviest.
func arrowPlaces(weight []float64, width, block int) (places []int) {
	var weights extent
	weights.add(weight...)
	for top := 0; top < len(weight); top += block * width {
		for corner := top; corner < top+width; corner += block {
			place, least := corner+block/2*(width+1), weights.hi/50
			if !(weight[place] >= least) {
				least = weights.hi / 5
				for k := range block * block {
					if i := corner + k/block*width + k%block; weight[i] >= least {
						place, least = i, weight[i]
					}
				}
			}
			if weight[place] >= least {
				places = append(places, place)
			}
		}
	}
	return places
}

// addArrow adds the outline of an arrow around the given centre.
func addArrow(path *vg.Path, centre vg.Point, angle float64, length vg.Length) {
	sin, cos := math.Sincos(angle)
	along, across := vg.Point{X: vg.Length(cos), Y: vg.Length(sin)}, vg.Point{X: vg.Length(-sin), Y: vg.Length(cos)}
	head := min(3.6, 0.6*length)
	tip, shaft, barb := length/2, head/8, head/2.4
	path.Move(centre.Add(along.Scale(tip)))
	for _, p := range [][2]vg.Length{{tip - head, barb}, {tip - head, shaft}, {-tip, shaft}, {-tip, -shaft}, {tip - head, -shaft}, {tip - head, -barb}} {
		path.Line(centre.Add(along.Scale(p[0])).Add(across.Scale(p[1])))
	}
	path.Close()
}
