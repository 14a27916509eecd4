package plots

import (
	"image"
	imagedraw "image/draw"
	"math"
	"strings"
	"unicode/utf8"

	"golang.org/x/image/font/sfnt"
	"golang.org/x/image/math/fixed"
	"golang.org/x/text/encoding/charmap"
	"golang.org/x/text/transform"
	"gonum.org/v1/plot/font"
	"gonum.org/v1/plot/vg"
	"gonum.org/v1/plot/vg/draw"
	"gonum.org/v1/plot/vg/vgimg"
)

// The resolution of a PNG file, and of the images inside SVG and PDF files.
const (
	screenDPI = 150
	printDPI  = 300
)

// pixelCanvas copies images pixel for pixel, which is many times faster than
// the resampling of the canvas that it wraps. They must have the size that
// [pixels] gives.
type pixelCanvas struct{ *vgimg.Canvas }

func (c pixelCanvas) DrawImage(area vg.Rectangle, picture image.Image) {
	target := c.Image()
	corner := image.Pt(dots(area.Min.X, screenDPI), target.Bounds().Dy()-dots(area.Max.Y, screenDPI))
	imagedraw.Draw(target, picture.Bounds().Add(corner), picture, image.Point{}, imagedraw.Over)
}

func dots(length vg.Length, dpi float64) int { return int(math.Round(length.Dots(dpi))) }

// isPixels reports whether c draws on pixels rather than in a vector format.
func isPixels(c vg.Canvas) bool {
	if nested, ok := c.(draw.Canvas); ok {
		return isPixels(nested.Canvas)
	}
	_, ok := c.(pixelCanvas)
	return ok
}

// pixels returns the size of an image that fills c.
func pixels(c draw.Canvas) (width, height int) {
	dpi := float64(printDPI)
	if isPixels(c) {
		dpi = screenDPI
	}
	return max(1, dots(c.Max.X, dpi)-dots(c.Min.X, dpi)), max(1, dots(c.Max.Y, dpi)-dots(c.Min.Y, dpi))
}

// pdfCanvas mends the library's, which draws images upside down and knows only the letters of Windows-1252.
type pdfCanvas struct{ vg.CanvasWriterTo }

func (c pdfCanvas) DrawImage(area vg.Rectangle, picture image.Image) {
	c.Push()
	defer c.Pop()
	c.Translate(vg.Point{Y: area.Min.Y + area.Max.Y})
	c.Scale(1, -1)
	c.CanvasWriterTo.DrawImage(area, picture)
}

// FillString writes what it can as text, with a dash for a minus sign, and draws the outlines of the rest.
func (c pdfCanvas) FillString(face font.Face, at vg.Point, text string) {
	text = strings.ReplaceAll(text, "−", "–")
	for text != "" {
		encoded, n, _ := transform.String(charmap.Windows1252.NewEncoder(), text) // it stops at a letter that it lacks
		if n > 0 {
			c.CanvasWriterTo.FillString(face, at, encoded)
		} else {
			_, n = utf8.DecodeRuneInString(text)
			c.outline(face, at, text[:n])
		}
		at.X, text = at.X+face.Width(text[:n]), text[n:]
	}
}

func (c pdfCanvas) outline(face font.Face, at vg.Point, text string) {
	const unitsPerEm = 2048
	scale := face.Font.Size / unitsPerEm / 64
	point := func(p fixed.Point26_6) vg.Point {
		return at.Add(vg.Point{X: vg.Length(p.X) * scale, Y: -vg.Length(p.Y) * scale})
	}
	var buffer sfnt.Buffer
	var path vg.Path
	for _, r := range text {
		// A glyph that the font lacks is left blank.
		glyph, _ := face.Face.GlyphIndex(&buffer, r)
		segments, _ := face.Face.LoadGlyph(&buffer, glyph, fixed.I(unitsPerEm), nil)
		var pen vg.Point
		for _, s := range segments {
			switch end := point(s.Args[0]); s.Op {
			case sfnt.SegmentOpMoveTo:
				path.Move(end)
				pen = end
			case sfnt.SegmentOpLineTo:
				path.Line(end)
				pen = end
			default: // TrueType curves are quadratic, and PDF's are cubic.
				control, end := end.Scale(2.0/3), point(s.Args[1])
				path.CubeTo(pen.Scale(1.0/3).Add(control), end.Scale(1.0/3).Add(control), end)
				pen = end
			}
		}
		at.X += face.Width(string(r))
	}
	if len(path) > 0 {
		c.Fill(path)
	}
}
