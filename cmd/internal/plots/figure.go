// Package plots draws results: fields as colour maps with arrows, curves, and
// meshes. A [Map] or a [Chart] is one panel, and a [Figure] is a picture of
// panels that can be written as PNG, SVG or PDF.
package plots

import (
	"bytes"
	"fmt"
	"image/color"
	"image/png"
	"io"
	"sync"

	"gonum.org/v1/plot/vg"
	"gonum.org/v1/plot/vg/draw"
	"gonum.org/v1/plot/vg/vgimg"
	"gonum.org/v1/plot/vg/vgpdf"
	"gonum.org/v1/plot/vg/vgsvg"
)

// Panel is one pair of axes with what is drawn in them.
type Panel interface {
	// Size returns the room that the panel wants for the given height of a
	// square one.
	Size(side vg.Length) (width, height vg.Length)
	Draw(c draw.Canvas)
}

// Figure is a picture, which is drawn when it is first written.
type Figure struct {
	// Name is the file's name without its extension.
	Name    string
	Caption string

	panels      []Panel
	transparent bool
	once        sync.Once
	png         []byte
	err         error
}

// NewFigure returns a figure of one or more panels, in rows of up to three.
func NewFigure(name, caption string, panels ...Panel) *Figure {
	return &Figure{Name: name, Caption: caption, panels: panels}
}

// layout returns the number of columns and rows, and the size of each panel.
func (f *Figure) layout() (columns, rows int, width, height vg.Length) {
	n := len(f.panels)
	side := 2.7 * vg.Inch
	if n == 1 {
		side = 3.9 * vg.Inch
	}
	for _, panel := range f.panels {
		w, h := panel.Size(side)
		width, height = max(width, w), max(height, h)
	}
	if columns = min(n, 3); n == 4 {
		columns = 2
	}
	return columns, (n + columns - 1) / columns, width, height
}

func (f *Figure) size() (width, height vg.Length) {
	columns, rows, w, h := f.layout()
	return w * vg.Length(columns), h * vg.Length(rows)
}

func (f *Figure) draw(canvas vg.CanvasSizer) {
	const margin = 5
	columns, rows, w, h := f.layout()
	for i, panel := range f.panels {
		corner := vg.Point{X: w * vg.Length(i%columns), Y: h * vg.Length(rows-1-i/columns)}
		tile := draw.Canvas{Canvas: canvas, Rectangle: vg.Rectangle{Min: corner, Max: corner.Add(vg.Point{X: w, Y: h})}}
		panel.Draw(draw.Crop(tile, margin, -margin, margin, -margin))
	}
}

// PNG returns the figure as a PNG file.
func (f *Figure) PNG() ([]byte, error) {
	f.once.Do(func() {
		background := color.Color(color.White)
		if f.transparent {
			background = color.Transparent
		}
		canvas := pixelCanvas{vgimg.NewWith(vgimg.UseWH(f.size()), vgimg.UseDPI(screenDPI), vgimg.UseBackgroundColor(background))}
		f.draw(canvas)
		var file bytes.Buffer
		f.err = (&png.Encoder{CompressionLevel: png.BestSpeed}).Encode(&file, canvas.Image())
		f.png = file.Bytes()
	})
	return f.png, f.err
}

// Write writes the figure in a format: png, svg or pdf.
func (f *Figure) Write(w io.Writer, format string) error {
	var canvas vg.CanvasWriterTo
	switch format {
	case "png":
		data, err := f.PNG()
		if err == nil {
			_, err = w.Write(data)
		}
		return err
	case "svg":
		canvas = vgsvg.New(f.size())
	case "pdf":
		canvas = pdfCanvas{vgpdf.New(f.size())}
	default:
		return fmt.Errorf("unknown picture format %q", format)
	}
	f.draw(canvas)
	_, err := canvas.WriteTo(w)
	return err
}
