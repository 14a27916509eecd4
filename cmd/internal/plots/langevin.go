package plots

import (
	"slices"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/plot/vg"
	"gonum.org/v1/plot/vg/draw"

	"github.com/fempde/fempde/internal/output"
	"github.com/fempde/fempde/mesh"
	"github.com/fempde/fempde/pde/langevin"
)

// addCoupling draws a projected Langevin run: the coupling, or its marginals on
// pairs of coordinates, then the plan, and the decay of the divergence between them.
func addCoupling(s *Solved) {
	solution, ok := s.Solution.(*langevin.Solution)
	frames := len(s.Fields.Frames)
	if !ok || frames == 0 {
		return
	}
	pairs := coordinatePairs(s.Fields.Dim)
	panels := func(frame int, title string) (panels []Panel) {
		for _, pair := range pairs {
			panels = append(panels, pair.panel(solution, frame, title))
		}
		return panels
	}
	for i := range pairs {
		pairs[i].fit(solution, frames, s.log)
	}
	s.Frame = func(k int) Panel { return pairs[0].panel(solution, k, s.title(k)) }
	var course []Panel
	const mostPanels = 6
	for _, k := range output.Spread(frames, mostPanels) {
		course = append(course, s.Frame(k))
	}
	s.add(NewFigure("density", "The coupling of "+pairs[0].x+" and "+pairs[0].y+", with its marginals at the sides."+Some(mostPanels, frames, "frames"), course...))
	if len(pairs) > 1 {
		s.add(NewFigure("pairs", "The marginals on pairs of coordinates, in the last frame.", panels(frames-1, s.title(frames-1))...))
	}
	if !solution.HasPlan() {
		return
	}
	s.add(NewFigure("plan", "The entropic optimal transport plan π.", panels(langevin.PlanFrame, "π")...))
	s.addDivergence("decay", "The divergence H(P | π), and the rate at which its logarithm falls.")
}

// coordinatePair is two coordinates of a coupling, and the window that shows them.
type coordinatePair struct {
	a, b   int
	x, y   string
	window mesh.Box
	scale  *Scale
}

// coordinatePairs lists the pairs, beginning with those that the cost is apt to couple.
func coordinatePairs(dim int) (pairs []coordinatePair) {
	names, numbers := []string{"x", "y", "z"}, [][2]int{{0, 1}}
	switch dim {
	case 3:
		numbers = append(numbers, [2]int{0, 2}, [2]int{1, 2})
	case 4:
		names, numbers = []string{"x1", "x2", "y1", "y2"}, [][2]int{{0, 2}, {0, 3}, {0, 1}, {1, 2}, {1, 3}, {2, 3}}
	}
	for _, n := range numbers {
		pairs = append(pairs, coordinatePair{a: n[0], b: n[1], x: names[n[0]], y: names[n[1]]})
	}
	return pairs
}

// fit sets the window and the scale to what can be seen of the frames and the plan.
func (p *coordinatePair) fit(solution *langevin.Solution, frames int, log bool) {
	const visible = 2e-3
	var seen [2]extent
	var peaks []float64
	shown := output.Spread(frames, frames)
	if solution.HasPlan() {
		shown = append(shown, langevin.PlanFrame)
	}
	for _, frame := range shown {
		pair := solution.Pair(frame, p.a, p.b)
		peaks = append(peaks, slices.Max(pair.Density))
		threshold := visible * peaks[len(peaks)-1]
		for at, density := range pair.Density {
			if density > threshold {
				seen[0].add(pair.X[at/len(pair.Y)])
				seen[1].add(pair.Y[at%len(pair.Y)])
			}
		}
	}
	p.scale = sharedScale(2, peaks, peaks, log)
	for axis := range seen {
		lo, hi := seen[axis].padded(0)
		p.window.Min[axis], p.window.Max[axis] = lo-(hi-lo)/20, hi+(hi-lo)*sideBand/(1-sideBand)
	}
}

// sideBand is the share of a panel that a marginal takes, at its top or right.
const sideBand = 0.15

func (p *coordinatePair) panel(solution *langevin.Solution, frame int, title string) Map {
	pair := solution.Pair(frame, p.a, p.b)
	m := Map{Title: title, X: p.x, Y: p.y, Mesh: mesh.NewGrid(pair.X, pair.Y), Window: p.window, Unbounded: true,
		Values: make([]float64, len(pair.Density)), Scale: *p.scale}
	top, right := make([]float64, len(pair.X)), make([]float64, len(pair.Y))
	for i := range pair.X {
		row := pair.Density[i*len(pair.Y):][:len(pair.Y)]
		for j, density := range row {
			m.Values[j*len(pair.X)+i] = density
		}
		top[i] = floats.Dot(row, pair.YWidths)
		floats.AddScaled(right, pair.XWidths[i], row)
	}
	m.Over = []Over{func(c draw.Canvas, at func(x, y float64) vg.Point) {
		size := c.Size()
		corner := vg.Point{X: c.Max.X - sideBand*size.X, Y: c.Max.Y - sideBand*size.Y}
		c.FillPolygon(rgb(0xffffff), []vg.Point{corner, {X: c.Min.X, Y: corner.Y}, {X: c.Min.X, Y: c.Max.Y}, c.Max, {X: c.Max.X, Y: c.Min.Y}, {X: corner.X, Y: c.Min.Y}})
		fillProfile(c, top, func(i int, height vg.Length) vg.Point {
			return vg.Point{X: min(corner.X, at(pair.X[i], 0).X), Y: corner.Y + height*size.Y}
		})
		fillProfile(c, right, func(j int, height vg.Length) vg.Point {
			return vg.Point{X: corner.X + height*size.X, Y: min(corner.Y, at(0, pair.Y[j]).Y)}
		})
	}}
	return m
}

// fillProfile draws a marginal, whose value i lies at place(i, its share of the panel).
func fillProfile(c draw.Canvas, values []float64, place func(i int, height vg.Length) vg.Point) {
	outline, peak := []vg.Point{place(0, 0)}, slices.Max(values)
	for i, value := range values {
		outline = append(outline, place(i, vg.Length(0.88*sideBand*value/peak)))
	}
	c.FillPolygon(Colour(0), c.ClipPolygonXY(append(outline, place(len(values)-1, 0))))
}
