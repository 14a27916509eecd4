package transport

import (
	"math"
	"testing"

	"github.com/fempde/fempde/mesh"
	"github.com/fempde/fempde/pde"
)

func plane(text string) pde.Func { return pde.MustFormula(text, "x", "y") }

// honest checks that a number is within the tolerance of its true value, and within three estimates.
func honest(t *testing.T, qs pde.Quantities, path string, want, tolerance float64) {
	t.Helper()
	q, _ := qs.Find(path)
	t.Logf("%s is off by %.1e and claims %.1e", path, q.Value-want, q.Error)
	if miss := math.Abs(q.Value - want); !(miss <= min(tolerance*q.Scale, 3*q.Error+1e-13*want)) {
		t.Errorf("%s = %.12g ± %.1g, want %.12g", path, q.Value, q.Error, want)
	}
}

func TestLossOfAVelocityField(t *testing.T) {
	const moving, logistic = "-((x - t)^2 + y^2)/2", "-2*log(cosh((x - t)/2)) - y^2/2"
	// Between these walls 1 + t·cos x has the energy 1/(1 + √(1 − t²)).
	walls := pde.Within(mesh.Rectangle{Max: [2]float64{math.Pi, 1}})
	for name, c := range map[string]struct {
		domain      pde.Domain
		path, u, w  string
		loss, until float64
	}{
		"rotation":     {pde.Plane(), moving, "-y", "x", 5.0 / 3, 1},
		"perfect":      {pde.Plane(), logistic, "1", "0", 0, 1},
		"near perfect": {pde.Plane(), logistic, "1 + 1e-4*y", "1e-4*t", 2e-8 / 3, 1},
		"growing":      {pde.Plane(), moving, "1", "exp(y^2/5)", math.Sqrt(5) / 2, 1},
		"jump":         {pde.Plane(), moving, "1", "y > 1", math.Erfc(1/math.Sqrt2) / 4, 1},
		"at rest":      {pde.Plane(), "-(x^2 + y^2)/2", "t*x", "0", 1.0 / 6, 1},
		"walls":        {walls, "log(1 + t*cos(x))", "0", "0", (math.Pi/6 - math.Tan(math.Pi/12)) / 2, 0.5},
	} {
		t.Run(name, func(t *testing.T) {
			if testing.Short() && name != "rotation" {
				t.Skip()
			}
			s := solve(t, Problem{LogDensity: plane(c.path), CandidateVelocity: []pde.Func{plane(c.u), plane(c.w)},
				Settings: pde.Settings{Domain: c.domain, Time: pde.Time{End: c.until, Outputs: []float64{0}}, Tolerance: 1e-4, NumbersOnly: true}})
			honest(t, s.Report().Results, "flow_matching_loss", c.loss, 1e-4)
		})
	}
}

func TestLossOfAVelocityFieldAtAGivenResolution(t *testing.T) {
	for _, resolution := range []pde.Resolution{{Degree: 4, Cells: []int{40}}, {Degree: 2}} {
		s := solve(t, Problem{LogDensity: pde.MustFormula("-(x/(1 + t))^2/2", "x"), CandidateVelocity: []pde.Func{pde.MustFormula("x/(1 + t) + t", "x")},
			Settings: pde.Settings{Domain: pde.Line(), Time: pde.Time{End: 1}, Mesh: resolution, NumbersOnly: true}})
		near(t, s.Report().Results, "flow_matching_loss", 1.0/6, 1e-5)
	}
}

func TestLossOfAPulseInAVelocityField(t *testing.T) {
	s := solve(t, Problem{LogDensity: pde.MustFormula("-(x - t)^2/2", "x"), CandidateVelocity: []pde.Func{pde.MustFormula("1 + exp(-((t - 0.37)/1e-3)^2/2)", "x")},
		Settings: pde.Settings{Domain: pde.Line(), Time: pde.Time{End: 1}, Tolerance: 1e-4, NumbersOnly: true}})
	honest(t, s.Report().Results, "flow_matching_loss", 1e-3*math.Sqrt(math.Pi)/2, 1e-4)
}

func TestRefusedCandidates(t *testing.T) {
	for _, velocity := range [][]pde.Func{{plane("x")}, {plane("x"), plane("sqrt(y)")}} {
		_, err := Solve(t.Context(), Problem{LogDensity: plane("-((x - t)^2 + y^2)/2"), CandidateVelocity: velocity,
			Settings: pde.Settings{Domain: pde.Plane(), Time: pde.Time{End: 1}, NumbersOnly: true}})
		if !pde.IsRefusal(err) {
			t.Errorf("got %v", err)
		}
	}
}
