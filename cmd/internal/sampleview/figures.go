package sampleview

import (
	"fmt"
	"image/color"
	"math"
	"slices"
	"strings"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/stat"
	"gonum.org/v1/plot/vg"

	"github.com/fempde/fempde/cmd/internal/plots"
	"github.com/fempde/fempde/cmd/internal/report"
	"github.com/fempde/fempde/internal/output"
	"github.com/fempde/fempde/mesh"
	"github.com/fempde/fempde/pde"
	"github.com/fempde/fempde/validation"
)

const mostDots = 1000

// pick returns at most count of the survivors of frame k, from all over, each as often as its
// weight calls for.
func pick(s *validation.Samples, k, count int) pde.Points {
	s = s.Survivors(k)
	x := s.Frames[0]
	rows := output.Spread(x.Len(), count)
	if s.Weights != nil {
		below := floats.CumSum(make([]float64, x.Len()), s.Weights[0])
		for j := range rows {
			rows[j], _ = slices.BinarySearch(below, (float64(j)+0.5)/float64(len(rows))*below[len(below)-1])
		}
	}
	picked := pde.NewPoints(len(x), len(rows))
	for axis := range x {
		for j, i := range rows {
			picked[axis][j] = x[axis][min(i, x.Len()-1)]
		}
	}
	return picked
}

// dots returns the layer that shows frame k over two of its coordinates. Of several large
// systems it shows the last, since how the particles of one keep apart is lost in a mixture.
func dots(s *validation.Samples, domain pde.Domain, k, across, up int, shade color.Color) plots.Over {
	const enough = 100
	if s.Systems > 1 && s.Particles() >= enough && s.Weights == nil {
		s = s.System(s.Systems - 1)
	}
	x := domain.Wrapped(pick(s, k, mostDots))
	return plots.Dots(x[across], x[up], vg.Points(min(1.8, 0.4+18/math.Sqrt(float64(x.Len())))), shade)
}

// bulk returns a range that holds all but the outermost of some sorted values.
func bulk(sorted []float64) (lo, hi float64) {
	lo, hi = stat.Quantile(0.001, stat.Empirical, sorted, nil), stat.Quantile(0.999, stat.Empirical, sorted, nil)
	room := 0.1 * (hi - lo)
	if room == 0 {
		room = max(1, math.Abs(lo))
	}
	return lo - room, hi + room
}

// Particles returns the picture of samples in their first, middle and last frames.
func Particles(s *validation.Samples, names []string) *plots.Figure {
	const mostCounted, mostPanels = 100_000, 3
	var panels []plots.Panel
	for _, k := range output.Spread(len(s.Frames), mostPanels) {
		title, sorted := "", pick(s, k, mostCounted)
		if s.Times != nil {
			title = fmt.Sprintf("t = %.6g", s.Times[k])
		}
		if sorted.Len() == 0 {
			panels = append(panels, plots.Chart{Title: title + ": no survivors", X: names[0], XRange: [2]float64{0, 1}, YRange: [2]float64{0, 1}})
			continue
		}
		for _, values := range sorted {
			slices.Sort(values)
		}
		if len(sorted) == 1 {
			panels = append(panels, plots.Chart{Title: title, X: names[0], Y: "density", Curves: []plots.Curve{histogram(sorted[0])}})
			continue
		}
		up := len(sorted) / 2 // the first coordinate of a coupling's second marginal
		m := plots.Map{Title: title, X: names[0], Y: names[up], Over: []plots.Over{dots(s, pde.Domain{}, k, 0, up, plots.Colour(0))}}
		m.Window.Min[0], m.Window.Max[0] = bulk(sorted[0])
		m.Window.Min[1], m.Window.Max[1] = bulk(sorted[up])
		panels = append(panels, m)
	}
	return plots.NewFigure("particles", "The particles."+plots.Some(mostPanels, len(s.Frames), "frames"), panels...)
}

func histogram(sorted []float64) plots.Curve {
	first, last := bulk(sorted)
	edges := floats.Span(make([]float64, 10+int(2*math.Cbrt(float64(len(sorted))))), first, last)
	shares := make([]float64, len(edges)-1)
	for b := range shares {
		lo, _ := slices.BinarySearch(sorted, edges[b])
		hi, _ := slices.BinarySearch(sorted, edges[b+1])
		shares[b] = float64(hi-lo) / float64(len(sorted))
	}
	return staircase("", edges, shares, 1/(edges[1]-edges[0]))
}

// staircase returns the outline of bars of the heights scale·values.
func staircase(label string, edges, values []float64, scale float64) plots.Curve {
	curve := plots.Curve{Label: label}
	for b, v := range values {
		curve.X, curve.Y = append(curve.X, edges[b], edges[b+1]), append(curve.Y, scale*v, scale*v)
	}
	return curve
}

// Illustrate puts a validation's pictures on a page: the worst frame, the distance
// over time, and each frame under the slider.
func Illustrate(page *report.Page, result *validation.Result, s *validation.Samples, solved *plots.Solved, names []string) {
	const mostFrames = 21
	unnamed := func(name string) bool { return strings.HasPrefix(name, "column ") || strings.Contains(name, "…") }
	if len(s.Read) > 0 && len(s.Read[0].Coordinates) == len(names) && !slices.ContainsFunc(s.Read[0].Coordinates, unnamed) {
		names = s.Read[0].Coordinates
	}
	panels := func(k int) []plots.Panel {
		return comparison{result.Frames[k], s, k, solved, names}.panels()
	}
	k := worst(result)
	caption := fmt.Sprintf("The samples against the mesh solution at t = %.6g, and where they are too many (positive) or too few, in standard deviations of a right sampler.", result.Frames[k].Time)
	page.Figures = []*plots.Figure{plots.NewFigure("validation", caption, panels(k)...)}
	if len(result.Frames) == 1 {
		return
	}
	curves := []plots.Curve{{Label: "distance", Marks: true}, {Label: "threshold", Dashed: true}, {Label: "noise floor", Dashed: true}}
	for _, f := range result.Frames {
		if f.Views == nil {
			continue
		}
		for j, y := range []float64{f.Distance, f.DistanceThreshold, f.NoiseFloor} {
			curves[j].X, curves[j].Y = append(curves[j].X, f.Time), append(curves[j].Y, y)
		}
	}
	chart := plots.Chart{X: "t", Y: "distance", LogY: true, Curves: curves}
	if curves[0].X != nil {
		page.Figures = append(page.Figures, plots.NewFigure("distance", "The distance from the mesh solution in each frame.", chart))
	}
	for _, k := range output.Spread(len(result.Frames), mostFrames) {
		label := report.FrameLabel(result.Frames[k].Time, k, len(result.Frames), mostFrames)
		page.Frames = append(page.Frames, report.Frame{Label: label, Figure: plots.NewFigure("frame", label, panels(k)...)})
	}
}

// comparison is one frame to draw.
type comparison struct {
	validation.Frame
	// samples has it as frame k.
	samples *validation.Samples
	k       int
	solved  *plots.Solved
	names   []string
}

const excessLabel, fewSurvivors = "excess / noise", "too few survivors to compare"

func (c comparison) panels() (panels []plots.Panel) {
	switch dim := len(c.names); {
	case c.Views == nil && dim == 1:
		density := c.solved.Profiles("density", c.Index)
		density.Title = fewSurvivors
		return []plots.Panel{density}
	case c.Views == nil:
		density := c.solved.Map("density", c.Index)
		density.Title = fewSurvivors
		return []plots.Panel{density}
	case dim == 1:
		return c.line(c.Views[0])
	case dim == 2:
		density := c.solved.Map("density", c.Index)
		density.X, density.Y = c.names[0], c.names[1]
		density.Title, density.Window, density.Arrows = "samples over the mesh solution", window(c.Views[0]), nil
		density.Over = append(density.Over, dots(c.samples, c.solved.Settings.Domain, c.k, 0, 1, color.RGBA{R: 0xe6, G: 0x4b, B: 0x35, A: 0xff}))
		panels = append(panels, density)
	}
	for _, v := range c.Views {
		panels = append(panels, c.excessMap(v))
	}
	return panels
}

func (c comparison) line(v validation.View) []plots.Panel {
	edges := v.Edges[0]
	ends, height := [2]float64{edges[0], edges[len(edges)-1]}, 1/(edges[1]-edges[0])
	if c.Survival != nil {
		height *= float64(c.Survival.Sample)
	}
	density := c.solved.Profiles("density", c.Index)
	density.Title, density.X, density.XRange, density.Bar = "samples and the mesh solution", c.names[0], ends, nil
	density.YRange = [2]float64{0, 1.3 * height * max(floats.Max(v.Found), floats.Max(v.Expected))}
	density.Curves[0].Label, density.Curves[0].Colour = "mesh", plots.Colour(0)
	bars := staircase("samples", edges, v.Found, height)
	bars.Colour = plots.Colour(1)
	density.Curves = append(density.Curves, bars)
	reach := 1.1 * max(4, floats.Norm(v.Excess, math.Inf(1)))
	band := plots.Curve{X: ends[:], Y: []float64{0, 0}, Low: []float64{-2, -2}, High: []float64{2, 2}}
	excess := plots.Chart{Title: "too many or too few", X: c.names[0], YRange: [2]float64{-reach, reach}, Y: excessLabel, XRange: ends, Curves: []plots.Curve{band, staircase("", edges, v.Excess, 1)}}
	return []plots.Panel{density, excess}
}

func window(v validation.View) (box mesh.Box) {
	for j, edges := range v.Edges {
		box.Min[j], box.Max[j] = edges[0], edges[len(edges)-1]
	}
	return box
}

func (c comparison) excessMap(v validation.View) plots.Map {
	// Each bin is a square of one colour, with corners of its own.
	z, bins := v.Excess, len(v.Edges[0])-1
	m := plots.Map{Title: "too many or too few", X: c.names[v.Axes[0]], Y: c.names[v.Axes[1]], Mesh: &mesh.Mesh{Dim: 2}, Window: window(v)}
	for b, value := range z {
		x, y, first := v.Edges[0][b%bins:], v.Edges[1][b/bins:], int32(4*b)
		m.Mesh.Points = append(m.Mesh.Points, x[0], y[0], x[1], y[0], x[1], y[1], x[0], y[1])
		m.Mesh.Cells = append(m.Mesh.Cells, first, first+1, first+2, first, first+2, first+3)
		m.Values = append(m.Values, value, value, value, value)
	}
	reach := max(5, floats.Norm(z, math.Inf(1)))
	m.Scale = plots.Scale{Label: excessLabel, Min: -reach, Max: reach, Signed: true}
	return m
}
