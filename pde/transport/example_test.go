package transport_test

import (
	"context"
	"fmt"
	"log"

	"github.com/fempde/fempde/pde"
	"github.com/fempde/fempde/pde/transport"
)

// Annealing between two Gaussians of the same width only moves the mean, here
// from (0, 0) to (3, 4), so the action is 25.
func ExampleSolve() {
	from := pde.Pointwise(func(x, y, _ float64) float64 { return -(x*x + y*y) / 2 })
	to := pde.Pointwise(func(x, y, _ float64) float64 { return -((x-3)*(x-3) + (y-4)*(y-4)) / 2 })
	solution, err := transport.Solve(context.Background(), transport.Problem{
		Settings: pde.Settings{Domain: pde.Plane(), Time: pde.Time{End: 1, Outputs: []float64{0.5}}, Tolerance: 1e-6},
		Path:     transport.Anneal(from, to, 0, 1),
	})
	if err != nil {
		log.Fatal(err)
	}
	values, err := solution.Evaluate(context.Background(), pde.PointsOf([]float64{1, 1}), 0.5)
	if err != nil {
		log.Fatal(err)
	}
	fmt.Printf("action %.4f, velocity %.4f\n", solution.Report().Results.Value("action"), values.Field("velocity"))
	// Output: action 25.0000, velocity [3.0000 4.0000]
}
