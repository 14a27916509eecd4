package problems

import (
	"fmt"
	"math"
	"testing"
)

// Under this potential x is a standard normal, so a tilt by m·x has the divergence m²/2.
func TestAStartAtOrNearItsTarget(t *testing.T) {
	const banana = "x^2/2 + 2*(y - x^2/2)^2"
	for _, c := range []struct {
		equation, keys string
		tilts          []float64
	}{
		{"fokker-planck", "", []float64{0, 1e-3}},
		{"svgd", "kernel = 'rbf'; bandwidth = 1", []float64{0, 1e-3}},
		{"svgd", "kernel = 'bessel'; bandwidth = 0.5", []float64{0, 0.03}},
	} {
		for _, m := range c.tilts {
			t.Run(fmt.Sprint(c.equation, c.keys, m), func(t *testing.T) {
				if testing.Short() && c.equation == "svgd" {
					t.Skip()
				}
				times := "[0, 0.3]"
				if m == 0 {
					times = "[0.3, 2]"
				}
				_, solution := solveText(t, posed(c.equation, "time.outputs = "+times, fmt.Sprintf("potential = '%s'; log_initial = '%g*x - (%[1]s)'; %[3]s", banana, m, c.keys)))
				if kl, _ := solution.Report().Frames[0].Find("kl"); !(math.Abs(kl.Value-m*m/2) <= 1e-4*m*m/2+1e-13) {
					t.Errorf("kl is %.8g ± %.1g, want %g", kl.Value, kl.Error, m*m/2)
				}
			})
		}
	}
}
