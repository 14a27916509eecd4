package flow_test

import (
	"context"
	"fmt"
	"math"

	"github.com/fempde/fempde/pde"
	"github.com/fempde/fempde/pde/flow"
)

// The porous-medium equation ∂ₜρ = Δρ² is the flow of the energy ρ² with the mobility ρ.
// From a paraboloid it has Barenblatt's solution, whose radius grows as (1 + 32t/π)^¼.
func Example_porousMedium() {
	solution, err := flow.Solve(context.Background(), flow.Problem{
		Settings: pde.Settings{
			Domain:      pde.Plane(),
			Time:        pde.Time{End: 1, Outputs: []float64{0.25, 1}},
			Tolerance:   1e-5,
			Observables: []pde.Observable{{Name: "r2", Func: pde.MustFormula("x^2 + y^2", "x", "y")}},
		},
		Energy:     pde.MustFormula("rho^2", "rho"),
		LogInitial: pde.MustFormula("log(max(0, 1 - x^2 - y^2))", "x", "y"),
	})
	if err != nil {
		fmt.Println(err)
		return
	}
	for _, frame := range solution.Report().Frames {
		exact := math.Sqrt(1+32*frame.Time/math.Pi) / 3
		fmt.Printf("t = %.2f: E r² = %.4f, exactly %.4f\n", frame.Time, frame.Value("observables.r2"), exact)
	}
	// Output:
	// t = 0.25: E r² = 0.6277, exactly 0.6277
	// t = 1.00: E r² = 1.1148, exactly 1.1148
}
