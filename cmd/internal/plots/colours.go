package plots

import (
	"image"
	"image/color"
	"math"
	"sync"

	"gonum.org/v1/plot/palette"
	"gonum.org/v1/plot/palette/moreland"
	"gonum.org/v1/plot/text"
	"gonum.org/v1/plot/vg"
	"gonum.org/v1/plot/vg/draw"
)

// Colour returns the i-th of a cycle of colours for curves, which readers with
// a colour deficiency can tell apart (Okabe and Ito's).
func Colour(i int) color.RGBA {
	cycle := [...]uint32{0x0072b2, 0xd55e00, 0x009e73, 0xcc79a7, 0xe69f00, 0x56b4e9, 0x000000}
	return rgb(cycle[i%len(cycle)])
}

func rgb(hex uint32) color.RGBA {
	return color.RGBA{uint8(hex >> 16), uint8(hex >> 8), uint8(hex), 255}
}

type shades [256]color.RGBA

var tables struct {
	once                  sync.Once
	sequential, diverging shades
}

// tabulate fills the tables. The sequential one passes through colours of the
// viridis map with a lightness that rises evenly.
func tabulate() {
	rising, err := moreland.NewLuminance([]color.Color{
		rgb(0x440154), rgb(0x46327e), rgb(0x365c8d), rgb(0x277f8e), rgb(0x1fa187), rgb(0x4ac16d), rgb(0xa0da39), rgb(0xfde725),
	})
	if err != nil {
		panic(err) // the lightness of these colours rises
	}
	for table, colours := range map[*shades]palette.ColorMap{&tables.sequential: rising, &tables.diverging: moreland.SmoothBlueRed()} {
		colours.SetMin(0)
		colours.SetMax(float64(len(table)))
		for i := range table {
			c, _ := colours.At(float64(i) + 0.5) // within the range just set
			table[i] = color.RGBAModel.Convert(c).(color.RGBA)
		}
	}
}

// Scale maps values to perceptually uniform colours.
type Scale struct {
	// Label stands beside the colour bar.
	Label    string
	Min, Max float64
	// Signed chooses blue to red, for a range around zero.
	Signed bool
	// Log spaces the colours by logarithms. What is below Min has its colour.
	Log bool
	// onWhite leaves out the palest colours, in which a line could not be seen.
	onWhite bool
}

// scaleOf returns a scale for all the finite values. It is symmetric if they
// have both signs.
func scaleOf(label string, values ...[]float64) Scale {
	var e extent
	for _, v := range values {
		e.add(v...)
	}
	s := Scale{Label: label, Signed: min(-e.lo, e.hi) > 0.1*max(-e.lo, e.hi)}
	if s.Signed {
		e.add(-e.lo, -e.hi)
	}
	s.Min, s.Max = e.padded(0)
	return s
}

// Colour returns the colour of a value; transparent for NaN.
func (s Scale) Colour(v float64) color.RGBA { return s.shade(s.share(v)) }

// share returns the place of a value, from 0 at Min to 1 at Max.
func (s Scale) share(v float64) float64 {
	if s.Log {
		return math.Log(max(v, s.Min)/s.Min) / math.Log(s.Max/s.Min)
	}
	return (v - s.Min) / (s.Max - s.Min)
}

func (s Scale) shade(share float64) color.RGBA {
	tables.once.Do(tabulate)
	table := &tables.sequential
	if s.Signed {
		table = &tables.diverging
	}
	if math.IsNaN(share) {
		return color.RGBA{}
	}
	if s.onWhite {
		share *= 0.82
	}
	return table[int(min(max(share*256, 0), 255))]
}

// barRoom is the width that a colour bar takes, with its labels.
const barRoom = 58

// drawBar draws the colour bar to the right of the canvas of the data.
func (s Scale) drawBar(data draw.Canvas) {
	bar := data
	bar.Min.X, bar.Max.X = data.Max.X+6, data.Max.X+14
	width, height := pixels(bar)
	picture := image.NewRGBA(image.Rect(0, 0, width, height))
	for j := range height {
		shade := s.shade(1 - (float64(j)+0.5)/float64(height))
		for i := range width {
			picture.SetRGBA(i, j, shade)
		}
	}
	bar.DrawImage(bar.Rectangle, picture)
	frame(bar)
	style, widest := textStyle(tickSize, text.XLeft, text.YCenter), vg.Length(0)
	ticks := linearTicks
	if s.Log {
		ticks = logTicks
	}
	for _, tick := range ticks(s.Min, s.Max) {
		y := bar.Y(s.share(tick.Value))
		bar.StrokeLine2(thinLine(), bar.Max.X, y, bar.Max.X+2, y)
		bar.FillText(style, vg.Point{X: bar.Max.X + 3, Y: y}, tick.Label)
		widest = max(widest, style.Width(tick.Label))
	}
	style = textStyle(labelSize, text.XCenter, text.YTop)
	style.Rotation = math.Pi / 2
	bar.FillText(style, vg.Point{X: bar.Max.X + 7 + widest, Y: bar.Center().Y}, s.Label)
}
