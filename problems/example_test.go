package problems_test

import (
	"context"
	"fmt"
	"log"

	"github.com/fempde/fempde/problems"
)

// A Gaussian that moves at speed 2 for a unit of time has action 4.
func ExampleLoad() {
	p, err := problems.Load("two-modes", problems.Options{Set: []string{"transport.log_density=-(x - 2*t)^2/2"}})
	if err != nil {
		log.Fatal(err)
	}
	solution, err := p.Solve(context.Background())
	if err != nil {
		log.Fatal(err)
	}
	fmt.Printf("%.4f\n", solution.Report().Results.Value("action"))
	// Output: 4.0000
}
