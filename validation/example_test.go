package validation_test

import (
	"context"
	"fmt"
	"log"

	"github.com/fempde/fempde/problems"
	"github.com/fempde/fempde/validation"
)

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
