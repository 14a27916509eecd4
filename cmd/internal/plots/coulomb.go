package plots

import (
	"fmt"
	"image/color"
	"math"
	"slices"

	"gonum.org/v1/plot/vg"
	"gonum.org/v1/plot/vg/draw"

	"github.com/fempde/fempde/pde/coulomb"
)

// addGas draws an equilibrium measure with the edge of its support, beside that of the
// gas without its constraints.
func addGas(s *Solved) {
	gas, ok := s.Solution.(*coulomb.Solution)
	if !ok || s.mesh == nil {
		return
	}
	var free []coulomb.Curve
	if gas.Report().Results.Value("excess_energy") > 0 {
		free = gas.UnconstrainedBoundary()
	}
	if !gas.Tailed() {
		s.fitGas(free, gas.Singular())
	} else if s.Fields.Dim == 1 {
		free = nil
	}
	if gas.Solid() {
		s.window.Min[1] = max(0, s.window.Min[1])
	}
	var panel Panel
	caption := "The density"
	if s.Fields.Dim == 1 {
		chart := s.Profiles("density", 0)
		var ends Curve
		for _, cut := range free {
			ends.X, ends.Y = append(ends.X, cut[0][0], cut[1][0], math.NaN()), append(ends.Y, chart.YRange[1]/50, chart.YRange[1]/50, math.NaN())
		}
		if ends.Label, ends.Dashed = "support without the constraints", true; free != nil {
			chart.Curves[0].Label = "density"
			chart.Curves, chart.YRange[1] = append(chart.Curves, ends), 1.2*chart.YRange[1]
		}
		panel = chart
	} else {
		m := s.Map("density", 0)
		if m.Scale.Min < 0 {
			m.Scale.Min = 0 // all the mass is singular
		}
		edge := entry{"edge of the support", draw.LineStyle{Color: color.White, Width: 0.7}}
		freeEdge := entry{"without the constraints", draw.LineStyle{Color: Colour(1), Width: 1.1, Dashes: []vg.Length{4, 3}}}
		m.Over = []Over{outlines(gas.Boundary(), edge.style), outlines(free, freeEdge.style), charges(gas.Singular())}
		if gas.Solid() {
			m.Y, caption = "y, the distance from the axis", "The density per unit volume"
		}
		m.legend = append(m.legend, entry{"level lines of the potential", contourStyle})
		if len(gas.Boundary()) > 0 {
			m.legend, caption = append(m.legend, edge), caption+", with the edge of its support in white"
		}
		if len(free) > 0 {
			m.legend, caption = append(m.legend, freeEdge), caption+" and, dashed, the edge without the constraints"
		}
		if mass := gas.Report().Frames[0].Value("singular_mass"); mass >= faintestCharge {
			m.legend = append(m.legend, entry{fmt.Sprintf("charge of %.3g on curves", mass), draw.LineStyle{Color: chargeColour, Width: 2}})
			caption += ". Charge on curves is red, and wider where there is more"
		}
		m.Window.Max[1] += 0.05 * float64(len(m.legend)) * (m.Window.Max[0] - m.Window.Min[0])
		m.Over = slices.Insert(m.Over, 0, s.contours(gas.Potential(), 0, m.Window, func(values []float64) []float64 {
			return []float64{values[len(values)/16], values[len(values)/4], values[len(values)*9/16]}
		}))
		panel = m
	}
	s.Frame = func(int) Panel { return panel }
	s.add(NewFigure("density", caption+".", panel))
}

// fitGas widens the window to hold the curves and the charges.
func (s *Solved) fitGas(curves []coulomb.Curve, charges []coulomb.Charge) {
	for axis := range s.Fields.Dim {
		var seen extent
		for i, rho := range s.Fields.Field(0, "density") {
			if rho > 0 {
				seen.add(s.Fields.Points[i*s.Fields.Dim+axis])
			}
		}
		for _, curve := range curves {
			for _, p := range curve {
				seen.add(p[axis])
			}
		}
		for _, c := range charges {
			seen.add(c.A[axis], c.B[axis])
		}
		s.window.Min[axis], s.window.Max[axis] = seen.lo, seen.hi
	}
	margin := 0.07 * max(s.window.Max[0]-s.window.Min[0], s.window.Max[1]-s.window.Min[1])
	for axis := range s.Fields.Dim {
		s.window.Min[axis], s.window.Max[axis] = s.window.Min[axis]-margin, s.window.Max[axis]+margin
	}
	s.frameDomain()
}

func outlines(curves []coulomb.Curve, style draw.LineStyle) Over {
	return func(c draw.Canvas, at func(x, y float64) vg.Point) {
		for _, curve := range curves {
			points := make([]vg.Point, len(curve))
			for i, p := range curve {
				points[i] = at(p[0], p[1])
			}
			c.StrokeLines(style, points)
		}
	}
}

// faintestCharge is the least that is drawn.
const faintestCharge = 1e-4

var chargeColour = rgb(0xe0202a)

// charges draws singular charges, with widths that go as the square root of the charge
// per length.
func charges(charges []coulomb.Charge) Over {
	return func(c draw.Canvas, at func(x, y float64) vg.Point) {
		length := func(q coulomb.Charge) float64 { return math.Hypot(q.B[0]-q.A[0], q.B[1]-q.A[1]) }
		var mass, total float64
		for _, q := range charges {
			mass, total = mass+q.Mass, total+length(q)
		}
		if mass < faintestCharge {
			return
		}
		for _, q := range charges {
			a, b := at(q.A[0], q.A[1]), at(q.B[0], q.B[1])
			if total == 0 {
				c.DrawGlyph(draw.GlyphStyle{Color: chargeColour, Radius: 1, Shape: draw.CircleGlyph{}}, a)
			} else if share := q.Mass / length(q) * total / mass; share > 1e-3 {
				c.StrokeLines(draw.LineStyle{Color: chargeColour, Width: vg.Length(min(5, 2*math.Sqrt(share)))}, []vg.Point{a, b})
			}
		}
	}
}
