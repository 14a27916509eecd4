package plots

import (
	"fmt"

	"github.com/fempde/fempde/internal/output"
	"github.com/fempde/fempde/pde/inverse"
)

// addFit draws the data of an inverse problem against its fit, and the
// coefficients along the whole path.
func addFit(s *Solved) {
	solution, ok := s.Solution.(*inverse.Solution)
	if !ok {
		return
	}
	const mostPanels, mostCurves = 8, 8
	problem, report := solution.Problem(), solution.Report()
	all := Curve{Marks: true, NoLine: true}
	var panels []Panel
	for j, feature := range problem.Features {
		fit, data := OverTime(report, fmt.Sprint("fitted.", j)), Curve{Marks: true, NoLine: true}
		for _, observation := range problem.Data {
			data.X, data.Y = append(data.X, observation.Time), append(data.Y, observation.Values[j])
		}
		if fit.Marks = false; j == 0 {
			fit.Label, data.Label = "fit", "data"
		}
		all.X, all.Y = append(all.X, data.Y...), append(all.Y, fit.Y...)
		panels = append(panels, Chart{X: "t", Y: shortened(feature.Name), Curves: []Curve{fit, data}})
	}
	caption := "The data, and the features' expectations under the recovered densities."
	if len(panels) > mostPanels {
		var span extent
		span.add(all.X...)
		diagonal := Curve{X: []float64{span.lo, span.hi}, Y: []float64{span.lo, span.hi}, Dashed: true}
		shown := []Panel{Chart{Title: "all features", X: "data", Y: "fit", Curves: []Curve{diagonal, all}}}
		for _, j := range output.Spread(len(panels), mostPanels) {
			shown = append(shown, panels[j])
		}
		panels, caption = shown, caption+fmt.Sprintf(" Of %d features, %d have a panel of their own.", len(panels), mostPanels)
	}
	s.add(NewFigure("fit", caption, panels...))

	var curves []Curve
	for _, f := range problem.Basis[:min(len(problem.Basis), mostCurves)] {
		curves = append(curves, Curve{Label: shortened(f.Name)})
	}
	const samples = 400
	for i := 0; i <= samples && curves != nil; i++ {
		t := min(problem.Time.End, problem.Time.Start+(problem.Time.End-problem.Time.Start)*float64(i)/samples)
		for k, a := range solution.Coefficients(t)[:len(curves)] {
			curves[k].X, curves[k].Y = append(curves[k].X, t), append(curves[k].Y, a)
		}
	}
	if curves != nil {
		s.add(NewFigure("coefficients", "The coefficients of the basis, at the observations and between them."+Some(mostCurves, len(problem.Basis), "coefficients"), Chart{X: "t", Y: "coefficient", Curves: curves}))
	}
}

// shortened cuts a formula to the length of a label.
func shortened(text string) string {
	const longest = 36
	if runes := []rune(text); len(runes) > longest {
		return string(runes[:longest-1]) + "…"
	}
	return text
}
