package particles_test

import (
	"context"
	"fmt"
	"log"

	"gonum.org/v1/gonum/stat"

	"github.com/fempde/fempde/pde"
	"github.com/fempde/fempde/pde/fokkerplanck"
	"github.com/fempde/fempde/validation/particles"
)

// The Ornstein–Uhlenbeck process from x = 2 has the mean 2/e = 0.74 at t = 1, and the
// variance 1 − 1/e² = 0.86.
func ExampleDiffusion() {
	problem := fokkerplanck.Problem{
		Settings: pde.Settings{Domain: pde.Line(), Time: pde.Time{End: 1, Outputs: []float64{1}}},
		Drift:    pde.Stack(pde.Pointwise(func(x, _, _ float64) float64 { return -x })),
		Point:    []float64{2},
	}
	result, err := particles.Diffusion(context.Background(), problem, particles.Options{Particles: 100_000, Seed: 1})
	if err != nil {
		log.Fatal(err)
	}
	mean, variance := stat.MeanVariance(result.Frames[0][0], nil)
	fmt.Printf("mean %.1f, variance %.1f\n", mean, variance)
	// Output: mean 0.7, variance 0.9
}
