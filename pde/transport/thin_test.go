package transport

import (
	"math"
	"strings"
	"testing"

	"github.com/fempde/fempde/pde"
)

// Each density is carried by a gradient field that is known: a shift, a dilation, or a stretch across the funnel.
func TestThinAndKinkedDensities(t *testing.T) {
	const funnel = "-u^2/18 - u/2 - v^2*exp(-u - 2*t)/2"
	turned := strings.NewReplacer("u", "(0.6*x + 0.8*y)", "v", "(0.8*x - 0.6*y)")
	for name, c := range map[string]struct {
		log      string
		energy   float64
		probe    []float64
		velocity [2]float64
	}{
		"funnel":        {strings.NewReplacer("u", "x", "v", "y").Replace(funnel), math.Exp(4.5), []float64{2, 1.5}, [2]float64{0, 1.5}},
		"turned funnel": {turned.Replace(funnel), math.Exp(4.5), []float64{2, 1}, [2]float64{0.8, -0.6}},
		"ring":          {"-(hypot(x, y)/(1 + t) - 1)^2/2e-6", 1 + 3e-6, []float64{0.6, 0.8}, [2]float64{0.6, 0.8}},
		"barrier":       {"-((x - t)^2 + y^2)/2 - 4*exp(-((y - (x - t)^2/3)/1e-3)^2)", 1, []float64{0.5, 1}, [2]float64{1, 0}},
		"small ring":    {"-((x - t)^2 + y^2)/2 - 3*exp(-(((x - t)^2 + y^2 - 0.1)/2e-4)^2)", 1, []float64{0.5, 1}, [2]float64{1, 0}},
		"curved kink":   {"-((x - t)^2 + y^2)/2 - abs(y - sin(x - t))", 1, []float64{0.5, 1}, [2]float64{1, 0}},
	} {
		t.Run(name, func(t *testing.T) {
			if testing.Short() && name != "ring" {
				t.Skip()
			}
			p := Problem{LogDensity: plane(c.log), Settings: pde.Settings{Domain: pde.Plane(), Tolerance: 1e-5, Probes: pde.PointsOf(c.probe)}}
			s := solve(t, p)
			honest(t, s.Report().Frames[0].Quantities, "kinetic_energy", c.energy, p.Tolerance)
			if s.Report().Unknowns > 200_000 {
				t.Errorf("it takes %d unknowns", s.Report().Unknowns)
			}
			restored, err := Restore(p, s.Report(), s.State())
			if err != nil {
				t.Fatal(err)
			}
			values, err := restored.Evaluate(t.Context(), p.Probes, 0)
			if err != nil {
				t.Fatal(err)
			}
			if v := values.Field("velocity"); !(math.Hypot(v[0]-c.velocity[0], v[1]-c.velocity[1]) < 2e-5*math.Sqrt(c.energy)) {
				t.Errorf("the stored velocity is %v, want %v", v, c.velocity)
			}
		})
	}
}
