package langevin_test

import (
	"context"
	"fmt"
	"math"

	"github.com/fempde/fempde/pde"
	"github.com/fempde/fempde/pde/langevin"
)

// Two standard Gaussians start independent. Their covariance s then obeys
// ṡ = 2(1 − s(s + ε)), which for ε = 3/2 gives s = 2(1 − e⁻⁵ᵗ)/(4 + e⁻⁵ᵗ).
func ExampleSolve() {
	gaussian := langevin.Marginal{Potential: pde.Pointwise(func(x, _, _ float64) float64 { return x * x / 2 })}
	p := langevin.Problem{Marginals: []langevin.Marginal{gaussian, gaussian}, Epsilon: 1.5}
	p.Time, p.Tolerance = pde.Time{End: 0.4, Outputs: []float64{0.4}}, 1e-6
	p.Observables = []pde.Observable{{Name: "xy", Func: pde.Pointwise(func(x, y, _ float64) float64 { return x * y })}}

	solution, err := langevin.Solve(context.Background(), p)
	if err != nil {
		panic(err)
	}
	report := solution.Report()
	fmt.Printf("covariance %.5f, exactly %.5f\n", report.Frames[0].Value("observables.xy"), 2*(1-math.Exp(-2))/(4+math.Exp(-2)))
	fmt.Printf("optimal cost %.5f\n", report.Results.Value("optimal_cost"))
	// Output:
	// covariance 0.41818, exactly 0.41818
	// optimal cost 0.50000
}
