package inverse_test

import (
	"context"
	"fmt"
	"log"
	"math"

	"github.com/fempde/fempde/mesh"
	"github.com/fempde/fempde/pde"
	"github.com/fempde/fempde/pde/inverse"
	"github.com/fempde/fempde/pde/transport"
)

// A Gaussian's mean and variance are measured at two times, and nothing in
// between. The path of least action moves its mean and its width evenly.
func ExampleSolve() {
	x := inverse.Function{Name: "x", Value: pde.Pointwise(func(x, _, _ float64) float64 { return x })}
	square := inverse.Function{Name: "x^2", Value: pde.Pointwise(func(x, _, _ float64) float64 { return x * x })}
	solution, err := inverse.Solve(context.Background(), inverse.Problem{
		Settings: pde.Settings{Domain: pde.Within(mesh.Interval{Min: -15, Max: 20})},
		Features: []inverse.Function{x, square},
		Data: []inverse.Observation{
			{Time: 0, Values: []float64{0, 1}}, // N(0, 1)
			{Time: 1, Values: []float64{2, 8}}, // N(2, 2²)
		},
		Basis:  []inverse.Function{x, square},
		Lambda: 1e-6,
	})
	if err != nil {
		log.Fatal(err)
	}
	a := solution.Coefficients(0.5)
	fmt.Printf("action %.3f\n", solution.Report().Results.Value("action"))
	fmt.Printf("halfway: mean %.3f, width %.3f\n", -a[0]/(2*a[1]), math.Sqrt(-0.5/a[1]))
	// Output:
	// action 5.000
	// halfway: mean 1.000, width 1.500
}

// N(t, (1 + t)²) both moves and spreads. The function x can only move it, and
// leaves half the action unmatched.
func ExampleMatch() {
	target := transport.Problem{
		Settings: pde.Settings{Domain: pde.Line(), Time: pde.Time{End: 1, Outputs: []float64{1}}},
		Path: func(h, rate []float64, x pde.Points, t float64) {
			for i, x := range x[0] {
				z := (x - t) / (1 + t)
				h[i], rate[i] = -z*z/2, z*(1+z)/(1+t)
			}
		},
	}
	basis := []pde.Func{pde.Pointwise(func(x, _, _ float64) float64 { return x })}
	report, err := inverse.Match(context.Background(), target, basis, nil)
	if err != nil {
		log.Fatal(err)
	}
	fmt.Printf("loss %.4f of an action of %.4f\n", report.Results.Value("flow_matching_loss"), report.Results.Value("action"))
	fmt.Printf("at t = 1: coefficient %.4f, rate %.4f\n", report.Frames[0].Value("coefficients.0"), report.Frames[0].Value("rates.0"))
	// Output:
	// loss 0.5000 of an action of 2.0000
	// at t = 1: coefficient 0.5000, rate 0.2500
}
