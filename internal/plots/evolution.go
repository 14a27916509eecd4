package plots

import (
	"bytes"
	"cmp"
	"image"
	"image/color"
	"image/draw"
	"image/gif"
	"image/png"
	"io"
	"slices"

	"github.com/fempde/fempde/internal/par"
)

// addDecay adds what shows a gradient flow's progress, and asks for an animation.
func addDecay(s *Solved) {
	report := s.Solution.Report()
	s.Animated = s.Frame != nil && len(report.Frames) > 1
	if kl := OverTime(report, "kl"); len(kl.X) > 1 && slices.Max(kl.Y) > 0 {
		rate := aboveError(OverTime(report, "decay_rate"))
		s.Add(NewFigure("kl", "The divergence from the target, and its rate of decay. Exponential decay is a straight line.",
			Chart{X: "t", Y: "KL divergence", LogY: true, Curves: []Curve{aboveError(kl)}},
			Chart{X: "t", Y: "decay rate", LogY: rate.SpansDecades(), Curves: []Curve{rate}}))
	}
	if fall := OverTime(report, "dissipation"); len(fall.X) > 1 {
		s.Add(NewFigure("dissipation", "The free energy, and the rate at which it falls.",
			Chart{X: "t", Y: "free energy", Curves: []Curve{OverTime(report, "free_energy")}},
			Chart{X: "t", Y: "dissipation", LogY: fall.SpansDecades(), Curves: []Curve{fall}}))
	}
}

// aboveError leaves out the points whose error is as large as they are.
func aboveError(curve Curve) Curve {
	kept := Curve{Marks: curve.Marks}
	for i, y := range curve.Y {
		if curve.Low == nil {
			return curve
		}
		if curve.Low[i]*curve.High[i] > 0 {
			kept.X, kept.Y = append(kept.X, curve.X[i]), append(kept.Y, y)
			kept.Low, kept.High = append(kept.Low, curve.Low[i]), append(kept.High, curve.High[i])
		}
	}
	return kept
}

// WriteGIF writes figures of one size as an animation that loops.
func WriteGIF(w io.Writer, figures []*Figure) error {
	const hundredths, slowest, pause = 400, 60, 100
	animation := gif.GIF{Image: make([]*image.Paletted, len(figures))}
	animation.Delay = slices.Repeat([]int{min(slowest, hundredths/len(figures))}, len(figures))
	animation.Delay[len(figures)-1] = pause
	err := par.Each(len(figures), func(k int) error {
		file, err := figures[k].PNG()
		if err != nil {
			return err
		}
		picture, err := png.Decode(bytes.NewReader(file))
		if err == nil {
			animation.Image[k] = reduce(picture)
		}
		return err
	})
	if err != nil {
		return err
	}
	return gif.EncodeAll(w, &animation)
}

// reduce paints a picture in its 256 commonest colours, told apart by 5 bits a channel.
func reduce(picture image.Image) *image.Paletted {
	pixels := image.NewRGBA(picture.Bounds())
	draw.Draw(pixels, pixels.Rect, picture, pixels.Rect.Min, draw.Src)
	type bin struct {
		count  int
		colour color.RGBA
		index  uint8
	}
	bins, used := make([]bin, 1<<15), []*bin(nil)
	binOf := func(p []uint8) *bin { return &bins[int(p[0]>>3)<<10|int(p[1]>>3)<<5|int(p[2]>>3)] }
	for p := range slices.Chunk(pixels.Pix, 4) {
		b := binOf(p)
		if b.count++; b.count == 1 {
			b.colour, used = color.RGBA{p[0], p[1], p[2], 255}, append(used, b)
		}
	}
	slices.SortStableFunc(used, func(a, b *bin) int { return cmp.Compare(b.count, a.count) })
	reduced := image.NewPaletted(pixels.Rect, nil)
	for _, b := range used[:min(len(used), 256)] {
		reduced.Palette = append(reduced.Palette, b.colour)
	}
	for _, b := range used {
		b.index = uint8(reduced.Palette.Index(b.colour))
	}
	for i := range reduced.Pix {
		reduced.Pix[i] = binOf(pixels.Pix[4*i:]).index
	}
	return reduced
}
