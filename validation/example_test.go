package validation_test

import (
	"context"
	"fmt"
	"log"
	"math"

	"github.com/fempde/fempde/pde"
	"github.com/fempde/fempde/problems"
	"github.com/fempde/fempde/validation"
)

// Points of your own, here 2000 evenly spaced quantiles of a Gaussian, go into a Samples
// by coordinate.
func ExampleReference_Validate() {
	ctx := context.Background()
	problem, err := problems.Parse("normal.toml", []byte(`
		equation = "transport"
		domain = { shape = "line" }
		time = { end = 0 }
		transport = { log_density = "-x^2/2" }`), problems.Options{})
	if err != nil {
		log.Fatal(err)
	}
	solution, err := problem.Solve(ctx)
	if err != nil {
		log.Fatal(err)
	}
	x := pde.NewPoints(1, 2000)
	for i := range x[0] {
		x[0][i] = 0.25 + math.Sqrt2*math.Erfinv((float64(i)+0.5)/1000-1)
	}
	result, err := validation.NewReference(problem, solution).Validate(ctx, &validation.Samples{Frames: []pde.Points{x}}, validation.Options{})
	if err != nil {
		log.Fatal(err)
	}
	fmt.Printf("consistent: %v, shifted by %.2f\n", result.Consistent, result.Frames[0].Explanation.Shift[0])
	// Output: consistent: false, shifted by 0.25
}

// A diffusion that is run at twice the temperature is caught, and the mismatch explained.
func Example() {
	ctx := context.Background()
	problem, err := problems.Parse("relaxing.toml", []byte(`
		equation = "fokker-planck"
		domain = { shape = "line" }
		time = { end = 8, outputs = [8] }
		fokker-planck = { potential = "x^2/2", initial = { point = [0] } }`), problems.Options{})
	if err != nil {
		log.Fatal(err)
	}
	solution, err := problem.Solve(ctx)
	if err != nil {
		log.Fatal(err)
	}
	reference := validation.NewReference(problem, solution)

	for _, setting := range []string{"fokker-planck.temperature=1", "fokker-planck.temperature=2"} {
		sampled, err := problem.With(problems.Options{Set: []string{setting}})
		if err != nil {
			log.Fatal(err)
		}
		samples, _, err := validation.Sample(ctx, sampled, validation.SampleOptions{Particles: 5000, Seed: 1})
		if err != nil {
			log.Fatal(err)
		}
		result, err := reference.Validate(ctx, samples, validation.Options{})
		if err != nil {
			log.Fatal(err)
		}
		fmt.Println("consistent:", result.Consistent)
		if e := result.Frames[0].Explanation; e != nil {
			fmt.Printf("too wide by a factor %.1f\n", e.Scale[0])
		}
	}
	// Output:
	// consistent: true
	// consistent: false
	// too wide by a factor 1.4
}
