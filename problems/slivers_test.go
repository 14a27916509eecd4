package problems

import (
	"fmt"
	"math"
	"testing"

	"gonum.org/v1/gonum/integrate/quad"
	"gonum.org/v1/gonum/stat/distuv"
)

// normalMassOfDisc returns the chance that a standard normal point lies within r of (a, b).
func normalMassOfDisc(a, b, r float64) float64 {
	return quad.Fixed(func(angle float64) float64 {
		half, n := r*math.Cos(angle), distuv.UnitNormal
		return half * n.Prob(a+r*math.Sin(angle)) * (n.CDF(b+half) - n.CDF(b-half))
	}, -math.Pi/2, math.Pi/2, 60, nil, 0)
}

// Each of these discs cuts a sliver off a cell of its solver's quadrature.
func TestASliverOfADiscIsCounted(t *testing.T) {
	const disc = "'(x - %g)^2 + (y - %g)^2 < %g^2'"
	t.Run("coupling", func(t *testing.T) {
		_, solution := solveText(t, posed("projected-langevin", "tolerance = 1e-6\ntime.outputs = [0.1]\nobservables.disc = "+fmt.Sprintf(disc, -0.1347, 0.35, 0.8446),
			"marginals = ['x^2/2', 'y^2/2']; cost = '0'; epsilon = 1"))
		checkHonest(t, solution.Report(), "observables.disc", normalMassOfDisc(-0.1347, 0.35, 0.8446))
	})
	t.Run("feature", func(t *testing.T) {
		if testing.Short() {
			t.Skip()
		}
		report, err := solveBeside(t, posed("inverse", "tolerance = 1e-6\ndomain = {shape = 'rectangle', x = [-7, 7], y = [-7, 7]}",
			"data = 'data'; basis = ['x']; offset = '-(x^2 + y^2)'; lambda = 0.1; mu = 0.01; features = ["+fmt.Sprintf(disc, -0.3586, 0.5859, 0.9825)+"]"), "0,0.45\n1,0.45\n")
		if err != nil {
			t.Fatal(err)
		}
		mean := report.Frames[0].Value("coefficients.0") / 2
		checkHonest(t, report, "fitted.0", normalMassOfDisc(math.Sqrt2*(-0.3586-mean), math.Sqrt2*0.5859, math.Sqrt2*0.9825))
	})
}
