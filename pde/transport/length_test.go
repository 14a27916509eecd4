package transport_test

import (
	"math"
	"testing"

	"github.com/fempde/fempde/pde"
	"github.com/fempde/fempde/pde/transport"
)

// Annealing one centred Gaussian into another only dilates it, so the length is the fall of the standard deviation.
func TestLengthOfAnAnnealedPath(t *testing.T) {
	deviation := func(t float64) float64 { return 1 / math.Sqrt(0.04+1.96*(t-1)/2) }
	for step, allowed := range map[float64]float64{0: 1e-7, 0.004: 1e-4} {
		p := transport.Problem{Settings: pde.Settings{Domain: pde.Line(), Time: pde.Time{Start: 1, End: 3, Outputs: []float64{1, 1.013, 2.2, 3}, Step: step}, Tolerance: 1e-7, NumbersOnly: true},
			LogDensity: pde.MustFormula("-(0.04 + 0.98*(t - 1))*x^2/2", "x"), Candidate: pde.MustFormula("0", "x"), Length: true}
		solution, err := transport.Solve(t.Context(), p)
		if err != nil {
			t.Fatal(err)
		}
		report, length := solution.Report(), deviation(1)-deviation(3)
		if got := report.Results.Value("length"); !(math.Abs(got-length) < allowed*length) || math.Abs(2*report.Results.Value("flow_matching_loss")/report.Results.Value("action")-1) > 1e-6 {
			t.Errorf("step %g: the length is %.10g, want %.10g, in %v", step, got, length, report.Results)
		}
		for _, frame := range report.Frames {
			q, _ := frame.Find("arc_length")
			if miss := math.Abs(q.Value - deviation(1) + deviation(frame.Time)); !(miss < allowed*length) || step == 0 && miss > 3*q.Error+1e-14 {
				t.Errorf("step %g, t = %g: the arc length is %.10g ± %.1g, off by %.1g", step, frame.Time, q.Value, q.Error, miss)
			}
		}
	}
}
