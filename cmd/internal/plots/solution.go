package plots

import (
	"cmp"
	"fmt"
	"image/color"
	"slices"
	"strings"

	"gonum.org/v1/plot/vg"
	"gonum.org/v1/plot/vg/draw"

	"github.com/fempde/fempde/internal/output"
	"github.com/fempde/fempde/mesh"
	"github.com/fempde/fempde/pde"
	"github.com/fempde/fempde/pde/fokkerplanck"
)

// Solved is a solution to be drawn, and its pictures.
type Solved struct {
	Solution pde.Solution
	Settings *pde.Settings
	Fields   *pde.Fields

	// Figures are written as files.
	Figures []*Figure
	// Frame returns the panel for one frame of the report's slider. It is nil if
	// there is nothing to show.
	Frame func(k int) Panel
	// Animated asks for those panels as a GIF too.
	Animated bool

	mesh   *mesh.Mesh
	window mesh.Box
	// outline is the domain's, and shown finds points in it. Both are for the plane.
	outline outline
	shown   *mesh.Locator
	exits   []fokkerplanck.Exit
	// densities is the scale that all frames share. Without it, each has its own.
	densities *Scale
	// log asks for logarithmic scales.
	log bool
	// order lists the points of a line from left to right.
	order []int
}

// particular returns what an equation adds to, or changes in, the pictures that
// every solution gets.
func particular(equation string) func(*Solved) {
	return map[string]func(*Solved){
		// One line for each equation that has pictures of its own.
		"projected-langevin": addCoupling,
		"fokker-planck":      addDecay,
		"svgd":               addDecay,
		"coulomb":            addGas,
		"inverse":            addFit,
	}[equation]
}

// Prepare readies a solution's fields for [Solved.Map] and [Solved.Profiles].
func Prepare(solution pde.Solution, settings *pde.Settings, fields *pde.Fields) *Solved {
	s := &Solved{Solution: solution, Settings: settings, Fields: fields}
	if fields.Dim > 2 || len(fields.Frames) == 0 {
		return s
	}
	s.mesh = &mesh.Mesh{Dim: fields.Dim, Points: fields.Points, Cells: fields.Cells}
	s.window = s.findWindow()
	if s.frameDomain(); fields.Dim == 1 {
		s.order = make([]int, len(fields.Points))
		for i := range s.order {
			s.order[i] = i
		}
		slices.SortStableFunc(s.order, func(a, b int) int { return cmp.Compare(fields.Points[a], fields.Points[b]) })
	}
	return s
}

// Pictures returns a solution with the figures of a solve. Densities have a logarithmic
// scale if log is set, or if that shows more.
func Pictures(solution pde.Solution, settings *pde.Settings, fields *pde.Fields, exits []fokkerplanck.Exit, log bool) *Solved {
	s := Prepare(solution, settings, fields)
	s.exits, s.log = exits, log
	var peaks, bulks []float64
	for k := range fields.Frames {
		density := fields.Field(k, "density")
		peaks, bulks = append(peaks, s.peak(density)), append(bulks, s.peakOf(density, 0.5))
	}
	// A gas has one frame, in which a pile at a wall says nothing of the rest.
	if solution.Report().Equation == "coulomb" {
		bulks = peaks
	}
	if s.densities = sharedScale(fields.Dim, peaks, bulks, log); s.mesh != nil && fields.Dim == 1 {
		s.addProfiles()
	} else if s.mesh != nil {
		s.addMaps()
	}
	if panels := timeCharts(solution.Report()); panels != nil {
		const mostPanels = 9
		s.add(NewFigure("curves", "The reported quantities over time."+Some(mostPanels, len(panels), "quantities"), panels[:min(len(panels), mostPanels)]...))
	}
	if settings.Steady != nil {
		s.addSteady()
	} else {
		s.addExits()
	}
	if adjust := particular(solution.Report().Equation); adjust != nil {
		adjust(s)
	}
	return s
}

// sharedScale returns the scale for densities of these peaks, half of whose masses lie near the bulks or above.
func sharedScale(dim int, peaks, bulks []float64, log bool) *Scale {
	const depth, height = 1e-3, 1e4
	contrast := 4.5
	if dim == 1 {
		contrast = 20 // a low curve is easier to see than a dark colour
	}
	scale := scaleOf("density", []float64{0}, peaks)
	var bulk extent
	bulk.add(slices.DeleteFunc(slices.Clone(bulks), func(b float64) bool { return b <= 0 })...)
	if bulk.filled && (log || scale.Max > contrast*bulk.lo) {
		scale.Log, scale.Min, scale.Max = true, depth*bulk.lo, min(scale.Max, height*bulk.lo)
	}
	return &scale
}

// Some returns the sentence that a caption needs if it shows at most so many of some things.
func Some(most, all int, things string) string {
	if all <= most {
		return ""
	}
	return fmt.Sprintf(" Of %d %s, %d are shown.", all, things, most)
}

// add adds a figure, in the place of any other of its name.
func (s *Solved) add(figure *Figure) {
	if i := slices.IndexFunc(s.Figures, func(f *Figure) bool { return f.Name == figure.Name }); i >= 0 {
		s.Figures[i] = figure
	} else {
		s.Figures = append(s.Figures, figure)
	}
}

func (s *Solved) title(k int) string {
	if len(s.Fields.Times) == 1 && s.Fields.Times[0] == 0 {
		return ""
	}
	return fmt.Sprintf("t = %.4g", s.Fields.Times[k])
}

// key returns the sentences that explain the lines of seams and exits, for a caption.
func (s *Solved) key() (key string) {
	if s.Settings.Domain.Periods() != nil {
		key += " Dashed sides are periodic."
	}
	if s.exits != nil {
		key += " The edges of the exits are red."
	}
	return key
}

func spaced(name string) string { return strings.ReplaceAll(name, "_", " ") }

// Map returns the panel of a scalar field in frame k of a solution in the plane.
func (s *Solved) Map(name string, k int) Map {
	m := Map{Title: s.title(k), Mesh: s.mesh, Window: s.window, outline: s.outline, Over: s.exitEdges(k, 1), Values: s.Fields.Field(k, name)}
	if name == "density" {
		if s.densities != nil {
			m.Scale = *s.densities
		} else {
			m.Scale = scaleOf(name, []float64{0, s.peak(m.Values)})
		}
		m.Unbounded, m.Over = !s.Settings.Domain.Bounded(), append(s.targetLines(k), m.Over...)
		return m
	}
	m.Scale = scaleOf(spaced(name), raster{s.window, 64, 64}.sample(s.mesh, m.Values, 1))
	return m
}

func (s *Solved) addMaps() {
	const mostPanels = 6
	frames := len(s.Fields.Frames)
	var panels []Panel
	for _, k := range output.Spread(frames, mostPanels) {
		panels = append(panels, s.Map("density", k))
	}
	caption := "The density."
	if s.targetLines(0) != nil {
		caption = "The density, and level lines of the target."
	}
	s.add(NewFigure("density", caption+s.key()+Some(mostPanels, frames, "frames"), panels...))
	s.Frame = func(k int) Panel {
		m := s.Map("density", k)
		m.Arrows = s.Fields.Field(k, "velocity")
		return m
	}
	if s.Fields.Field(0, "velocity") != nil {
		s.add(NewFigure("velocity", "The velocity, over the density.", s.Frame(frames/2)))
	}
	if s.Fields.Field(0, "potential") != nil {
		s.add(NewFigure("potential", "The potential.", s.Map("potential", frames/2)))
	}
}

// Profiles returns the panel of a field of a solution on the line, with a curve
// for each of the given frames.
func (s *Solved) Profiles(name string, frames ...int) Chart {
	chart := Chart{X: "x", Y: spaced(name), XRange: [2]float64{s.window.Min[0], s.window.Max[0]}}
	if chart.Title = s.title(frames[0]); len(frames) > 1 {
		chart.Title, chart.Bar = "", &Scale{Label: "t", Min: s.Fields.Times[0], Max: slices.Max(s.Fields.Times), onWhite: true}
	}
	if domain := s.Settings.Domain; domain.Periodic[0] {
		chart.Over = []Over{uprights([]float64{domain.Box().Min[0], domain.Box().Max[0]}, 1, seamLines)}
	}
	peak := 0.0
	for _, k := range frames {
		// The more frames there are, the shorter their exits' edges, which would hide the curves.
		chart.Over = append(chart.Over, s.exitEdges(k, 1/float64(len(frames)))...)
		curve, values := Curve{}, s.Fields.Field(k, name)
		for _, i := range s.order {
			curve.X, curve.Y = append(curve.X, s.Fields.Points[i]), append(curve.Y, values[i])
		}
		if chart.Bar != nil {
			curve.Colour = chart.Bar.Colour(s.Fields.Times[k])
		}
		if chart.Curves = append(chart.Curves, curve); name == "density" {
			peak = max(peak, s.peak(values))
		}
	}
	chart.YRange = [2]float64{0, 1.05 * peak}
	if scale := s.densities; name == "density" && scale != nil && scale.Log {
		chart.LogY, chart.YRange = true, [2]float64{scale.Min, 1.5 * scale.Max}
	}
	return chart
}

func (s *Solved) addProfiles() {
	const mostCurves = 11
	frames := output.Spread(len(s.Fields.Frames), mostCurves)
	for _, name := range []string{"density", "velocity", "potential"} {
		if s.Fields.Field(0, name) != nil {
			chart := s.Profiles(name, frames...)
			if name == "density" {
				s.addTarget(&chart, frames[len(frames)-1])
			}
			s.add(NewFigure(name, "The "+name+"."+s.key()+Some(mostCurves, len(s.Fields.Frames), "frames"), chart))
		}
	}
	all := s.Profiles("density", frames...).YRange
	s.Frame = func(k int) Panel {
		chart := s.Profiles("density", k)
		chart.YRange = all
		s.addTarget(&chart, k)
		return chart
	}
}

// MeshOverlay returns a transparent figure that shows the fields' mesh when laid
// over the figure of the panel alone, or nil if the panel has no place for it.
func (s *Solved) MeshOverlay(panel Panel) *Figure {
	switch p := panel.(type) {
	case Map:
		p.Wires, p.wiresOnly = color.RGBA{255, 255, 255, 255}, true
		panel = p
	case Chart:
		if s.order == nil {
			return nil
		}
		p.Over, p.Bar, p.overOnly = []Over{rug(s.Fields.Points)}, nil, true
		panel = p
	default:
		return nil
	}
	overlay := NewFigure("mesh", "", panel)
	overlay.transparent = true
	return overlay
}

// rug marks points of the line along the foot of the axes.
func rug(points []float64) Over {
	return func(c draw.Canvas, at func(x, y float64) vg.Point) {
		taken := map[int]bool{}
		for _, point := range points {
			if x := at(point, 0).X; c.ContainsX(x) && !taken[dots(x, printDPI)] {
				taken[dots(x, printDPI)] = true
				c.StrokeLine2(draw.LineStyle{Color: Colour(1), Width: 0.4}, x, c.Min.Y, x, c.Min.Y+12)
			}
		}
	}
}

// Mesh returns the picture of a mesh.
func Mesh(m *mesh.Mesh) *Figure {
	title, box := fmt.Sprintf("%d cells", m.NumCells()), m.Bounds()
	if m.Dim == 1 {
		var widths Curve
		for c := range m.NumCells() {
			a, b := m.Points[m.Cell(c)[0]], m.Points[m.Cell(c)[1]]
			widths.X, widths.Y = append(widths.X, (a+b)/2), append(widths.Y, b-a)
		}
		widths.Marks, widths.NoLine = true, true
		chart := Chart{Title: title, X: "x", Y: "cell size", Curves: []Curve{widths}, XRange: [2]float64{box.Min[0], box.Max[0]}}
		chart.YRange, chart.Over = [2]float64{0, 1.2 * slices.Max(widths.Y)}, []Over{rug(m.Points)}
		if m.Periods != nil {
			chart.Over = append(chart.Over, uprights(chart.XRange[:], 1, seamLines))
		}
		return NewFigure("mesh", "The mesh.", chart)
	}
	for axis := range 2 {
		box.Min[axis], box.Max[axis] = extent{box.Min[axis], box.Max[axis], true}.padded(0.03)
	}
	return NewFigure("mesh", "The mesh.", Map{Title: title, Mesh: m, Window: box, Wires: rgb(0x003a66), outline: outlineOf(m)})
}
