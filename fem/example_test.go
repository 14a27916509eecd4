package fem_test

import (
	"context"
	"fmt"
	"log"
	"math"

	"github.com/fempde/fempde/fem"
	"github.com/fempde/fempde/mesh"
	"github.com/fempde/fempde/solvers"
)

// This solves −∇·(ρ∇u) = ρx with zero flux, for a standard Gaussian ρ on a
// square so large that u = x, up to a constant.
func Example() {
	ctx := context.Background()
	square := mesh.Rectangle{Min: [2]float64{-8, -8}, Max: [2]float64{8, 8}}
	V, err := fem.NewLagrange(square.Grid(24, 24), 4)
	if err != nil {
		log.Fatal(err)
	}
	load, weights := V.NewVector(), V.NewVector()
	A, err := V.Quadrature(12).Assemble(func(b *fem.Batch) {
		rho, source := b.Array(), b.Array()
		for i, x := range b.X[0] {
			y := b.X[1][i]
			rho[i] = math.Exp(-(x*x+y*y)/2) / (2 * math.Pi)
			source[i] = rho[i] * x
		}
		b.AddDiffusion(rho)       // ∫ ρ ∇u·∇v
		b.AddSource(load, source) // ∫ ρ x v
		b.AddSource(weights, rho) // ∫ ρ v
	})
	if err != nil {
		log.Fatal(err)
	}
	solver, err := A.Neumann(ctx, solvers.Options{})
	if err != nil {
		log.Fatal(err)
	}
	solver.Centre(load, weights)
	u, energy, err := solver.Solve(ctx, load)
	if err != nil {
		log.Fatal(err)
	}
	values := make([]float64, 2)
	u.Evaluate(values, nil, [][]float64{{-1, 2}, {0.5, 0.3}})
	fmt.Printf("energy %.6f, u(2, 0.3) − u(−1, 0.5) = %.6f\n", energy, values[1]-values[0])
	// Output: energy 1.000000, u(2, 0.3) − u(−1, 0.5) = 3.000000
}
