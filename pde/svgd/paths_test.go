package svgd_test

import (
	"math"
	"testing"

	"github.com/fempde/fempde/pde"
	"github.com/fempde/fempde/pde/internal/flow/flowtest"
	"github.com/fempde/fempde/pde/svgd"
)

// Only a problem that gives the gradient can be followed along its paths, so these two
// solves share no discretisation.
func TestPathsAgreeWithTheGrid(t *testing.T) {
	const tolerance = 1e-5
	p := toward(1, tolerance, 0, 0.5, 2)
	t.Run("plain", func(t *testing.T) { pathsAgreeWithTheGrid(t, p, tolerance) })
	p.Minorant = pde.MustFormula("0.45*x^2", "x")
	t.Run("weighted", func(t *testing.T) { pathsAgreeWithTheGrid(t, p, tolerance) })
}

func pathsAgreeWithTheGrid(t *testing.T, p svgd.Problem, tolerance float64) {
	p.Kernel, p.NumbersOnly, p.Probes = svgd.RBF, false, pde.Points{{-0.3, 0.8}}
	p.Bandwidth = svgd.Bandwidth{UsesMedian: true, At: func(_, median float64) float64 { return median * median }}
	onGrid := flowtest.Solve(t, svgd.Solve, p)
	p.Gradient = func(out [][]float64, x pde.Points, _ float64) { copy(out[0], x[0]) }
	onPaths := flowtest.Solve(t, svgd.Solve, p)
	if onPaths.Report().Unknowns == onGrid.Report().Unknowns {
		t.Fatal("both took the grid")
	}
	restored, err := svgd.Restore(p, onPaths.Report(), onPaths.State())
	if err != nil {
		t.Fatal(err)
	}
	for f, frame := range onPaths.Report().Frames {
		for _, want := range onGrid.Report().Frames[f].Quantities {
			got, found := frame.Find(want.Path())
			if !found || got.Role != want.Role || want.Role != pde.Diagnostic && math.Abs(got.Value-want.Value) > 2*(got.Error+want.Error) {
				t.Errorf("t = %g: %+v along the paths, %+v on the grid", frame.Time, got, want)
			}
		}
		values, err := restored.Evaluate(t.Context(), p.Probes, frame.Time)
		if err != nil {
			t.Fatal(err)
		}
		if probe, _ := frame.Find("probes.density.1"); math.Abs(values.Field("density")[1]-probe.Value) > tolerance*probe.Scale {
			t.Errorf("t = %g: the stored density is %g, and the probe %g", frame.Time, values.Field("density")[1], probe.Value)
		}
	}
}
