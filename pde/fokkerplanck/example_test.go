package fokkerplanck_test

import (
	"context"
	"fmt"
	"log"
	"math"

	"github.com/fempde/fempde/pde"
	"github.com/fempde/fempde/pde/fokkerplanck"
)

// A double well evens out at nearly Kramers' rate, however small that is.
func Example_steady() {
	const temperature = 0.02
	solution, err := fokkerplanck.Solve(context.Background(), fokkerplanck.Problem{
		Settings:    pde.Settings{Domain: pde.Domain{Dim: 1}, Steady: &pde.Steady{Modes: 1}},
		Potential:   pde.MustFormula("(x^2 - 1)^2", "x"),
		Temperature: temperature,
	})
	if err != nil {
		log.Fatal(err)
	}
	fmt.Printf("%.2e, and by Kramers %.2e\n", solution.Report().Results.Value("rates.0"), 4*math.Sqrt2/math.Pi*math.Exp(-1/temperature))
	// Output: 3.45e-22, and by Kramers 3.47e-22
}
