package plots

import (
	"math"
	"slices"

	"github.com/fempde/fempde/pde"
)

// OverTime returns the curve of the quantity with the given path, with its
// estimated error as a band.
func OverTime(r *pde.Report, path string) Curve {
	const mostMarks = 25
	curve := Curve{Marks: len(r.Frames) <= mostMarks}
	for _, frame := range r.Frames {
		if q, ok := frame.Find(path); ok {
			curve.X, curve.Y = append(curve.X, frame.Time), append(curve.Y, q.Value)
			if r.HasErrors {
				curve.Low, curve.High = append(curve.Low, q.Value-q.Error), append(curve.High, q.Value+q.Error)
			}
		}
	}
	return curve
}

// timeCharts returns a panel for each scalar quantity, on a
// logarithmic axis if it is positive and spans decades.
func timeCharts(r *pde.Report) []Panel {
	if len(r.Frames) < 2 {
		return nil
	}
	var panels []Panel
	for _, q := range r.Frames[len(r.Frames)-1].Quantities {
		// The exits have figures of their own.
		if q.Role == pde.Diagnostic || q.Index != nil || q.Group == pde.Exited || q.Group == pde.ExitRate {
			continue
		}
		curve := OverTime(r, q.Path())
		chart := Chart{X: "t", Y: spaced(q.Name), Curves: []Curve{curve}}
		if q.Group == pde.Observables || q.Group == pde.MeanGroup {
			chart.Y = q.Name // the user's own
		}
		lo, hi := slices.Min(curve.Y), slices.Max(curve.Y)
		chart.LogY = q.Group != pde.Observables && curve.SpansDecades()
		// What is constant but for its error should look so.
		if scale := max(math.Abs(lo), q.Scale); hi-lo < max(10*q.Error, 1e-9*scale) {
			chart.YRange = [2]float64{lo - scale/10, hi + scale/10}
		}
		panels = append(panels, chart)
	}
	return panels
}
