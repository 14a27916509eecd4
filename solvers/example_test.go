package solvers_test

import (
	"context"
	"fmt"
	"log"

	"github.com/fempde/fempde/solvers"
)

// tridiagonal returns the n×n matrix with the given values below and on the diagonal, and −1 above.
func tridiagonal(n int, below, on float64) *solvers.CSR {
	b := solvers.NewBuilder(n, n)
	for i := range n {
		b.Add(i, i, on)
		if i > 0 {
			b.Add(i, i-1, below)
			b.Add(i-1, i, -1)
		}
	}
	return b.CSR()
}

// Differences solve −u″ = 2 on [0, 4], with u = 0 at the ends, exactly: u = x(4 − x).
func ExampleSPD() {
	ctx := context.Background()
	s, err := solvers.NewSPD(ctx, tridiagonal(3, -1, 2), solvers.Options{})
	if err != nil {
		log.Fatal(err)
	}
	u := make([]float64, 3)
	if _, err := s.Solve(ctx, u, []float64{2, 2, 2}); err != nil {
		log.Fatal(err)
	}
	fmt.Printf("%.6f\n", u)
	// Output: [3.000000 4.000000 3.000000]
}

// A unit current runs through three resistors in series, of 1, 10⁹⁰ and 0.5. The
// drop across the last survives beside a potential of 10⁹⁰.
func ExampleNeumann() {
	b := solvers.NewBuilder(4, 4)
	for i, conductance := range []float64{1, 1e-90, 2} {
		b.Add(i, i, conductance)
		b.Add(i+1, i+1, conductance)
		b.Add(i, i+1, -conductance)
		b.Add(i+1, i, -conductance)
	}
	ctx := context.Background()
	s, err := solvers.NewNeumann(ctx, b.CSR(), solvers.Options{})
	if err != nil {
		log.Fatal(err)
	}
	p, err := s.Solve(ctx, []float64{-1, 0, 0, 1})
	if err != nil {
		log.Fatal(err)
	}
	fmt.Printf("%.6g %.6g %.6g\n", p.Difference(1, 0), p.Difference(2, 1), p.Difference(3, 2))
	// Output: 1 1e+90 0.5
}

// Old factors precondition a matrix that has drifted.
func ExampleKrylov_GMRES() {
	ctx := context.Background()
	old, err := solvers.NewLU(ctx, tridiagonal(3, -1, 3), solvers.Options{})
	if err != nil {
		log.Fatal(err)
	}
	var krylov solvers.Krylov
	x := make([]float64, 3)
	if _, err := krylov.GMRES(ctx, tridiagonal(3, -2, 3), old, x, []float64{1, 1, 5}); err != nil {
		log.Fatal(err)
	}
	fmt.Printf("%.6f\n", x)
	// Output: [1.000000 2.000000 3.000000]
}

// A string of five beads, tied to zero at both ends, is pushed up to 3 in the middle.
func ExampleObstacle() {
	o := solvers.NewObstacle(tridiagonal(5, -1, 2), solvers.Options{})
	u, force := make([]float64, 5), make([]float64, 5)
	if _, err := o.Solve(context.Background(), u, force, make([]float64, 5), []float64{0, 0, 3, 0, 0}); err != nil {
		log.Fatal(err)
	}
	fmt.Printf("%.3g\n%.3g\n%v\n", u, force, o.Contact)
	// Output:
	// [1 2 3 2 1]
	// [0 0 2 0 0]
	// [false false true false false]
}
