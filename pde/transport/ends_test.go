package transport_test

import (
	"math"
	"testing"

	"github.com/fempde/fempde/mesh"
	"github.com/fempde/fempde/pde"
	"github.com/fempde/fempde/pde/transport"
)

func TestPeriodicAndInfiniteEnds(t *testing.T) {
	// A von Mises law that turns has the velocity 1 − c/ρ, whose integral round the circle is zero.
	const besselI0 = 1.2660658777520084
	turning, inf := 1-1/(besselI0*besselI0), math.Inf(1)
	for name, c := range map[string]struct {
		shape      mesh.Shape
		periodic   bool
		logDensity string
		action     float64
	}{
		"circle":    {mesh.Interval{Min: -1, Max: 2*math.Pi - 1}, true, "cos(x - t)", turning},
		"half line": {mesh.Interval{Max: inf}, false, "-x/(1 + t)", 2},
		"cylinder":  {mesh.Rectangle{Max: [2]float64{2 * math.Pi, inf}}, true, "cos(x - t) - y/(1 + t)", turning + 2},
	} {
		p := transport.Problem{Settings: pde.Settings{Domain: pde.Within(c.shape), Time: pde.Time{End: 1}, Tolerance: 1e-6, NumbersOnly: true}}
		p.Domain.Periodic[0], p.LogDensity = c.periodic, pde.MustFormula(c.logDensity, []string{"x", "y"}[:p.Domain.Dim]...)
		solution, err := transport.Solve(t.Context(), p)
		if err != nil {
			t.Fatal(name, err)
		}
		if q, _ := solution.Report().Results.Find("action"); !(math.Abs(q.Value-c.action) <= min(3*q.Error+1e-12, 1e-6*c.action)) {
			t.Errorf("%s: the action is %.10g ± %.1g, want %.10g", name, q.Value, q.Error, c.action)
		}
	}
}
