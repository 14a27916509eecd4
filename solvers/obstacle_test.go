package solvers_test

import (
	"math"
	"testing"

	"github.com/fempde/fempde/solvers"
)

// membrane returns the five-point Laplacian on n×n nodes inside (−2, 2)², and a load and an
// obstacle. The solution is 1 − r² out to r = 1, and −2 ln r beyond.
func membrane(n int) (a *solvers.CSR, load, obstacle, exact []float64) {
	solution := func(x, y float64) float64 {
		if squared := x*x + y*y; squared > 1 {
			return -math.Log(squared)
		}
		return 1 - x*x - y*y
	}
	builder, h := solvers.NewBuilder(n*n, n*n), 4/float64(n+1)
	load = make([]float64, n*n)
	for k := range n * n {
		i, j := k%n, k/n
		x, y := float64(i+1)*h-2, float64(j+1)*h-2
		builder.Add(k, k, 4)
		for _, d := range [][2]int{{1, 0}, {-1, 0}, {0, 1}, {0, -1}} {
			if p, q := i+d[0], j+d[1]; min(p, q) >= 0 && max(p, q) < n {
				builder.Add(k, q*n+p, -1)
			} else {
				load[k] += solution(x+float64(d[0])*h, y+float64(d[1])*h)
			}
		}
		obstacle, exact = append(obstacle, 1-x*x-y*y), append(exact, solution(x, y))
	}
	return builder.CSR(), load, obstacle, exact
}

// bilinear interpolates from n×n inner nodes to the 2n+1 by 2n+1 of the next grid.
func bilinear(n int) *solvers.CSR {
	fine := 2*n + 1
	builder := solvers.NewBuilder(fine*fine, n*n)
	for k := range n * n {
		for p := range 3 {
			for q := range 3 {
				builder.Add((2*(k/n)+q)*fine+2*(k%n)+p, k, float64((1+p%2)*(1+q%2))/4)
			}
		}
	}
	return builder.CSR()
}

func TestObstacleTakesTheSameStepsOnEveryGrid(t *testing.T) {
	var coarse *solvers.Obstacle
	for n := 9; n < 200; n = 2*n + 1 {
		a, load, obstacle, exact := membrane(n)
		o := solvers.NewObstacle(a, solvers.Options{Dim: 2})
		if coarse != nil {
			o.StartFrom(coarse, bilinear(n/2))
		}
		u, multiplier, product := make([]float64, n*n), make([]float64, n*n), make([]float64, n*n)
		stats, err := o.Solve(t.Context(), u, multiplier, load, obstacle)
		if err != nil || coarse != nil && stats.Iterations > 4 {
			t.Fatalf("n = %d: %d steps, error %v", n, stats.Iterations, err)
		}
		a.MulVec(product, u)
		for k := range u {
			if multiplier[k] < 0 || u[k] < obstacle[k] || multiplier[k]*(u[k]-obstacle[k]) != 0 || math.Abs(product[k]-load[k]-multiplier[k]) > 1e-12 {
				t.Fatalf("n = %d, row %d: u − g = %g with multiplier %g", n, k, u[k]-obstacle[k], multiplier[k])
			}
			if math.Abs(u[k]-exact[k]) > 6/float64(n*n) {
				t.Fatalf("n = %d, row %d: u = %g, want %g", n, k, u[k], exact[k])
			}
		}
		coarse = o
	}
}

func TestObstacleAbsentInEveryRow(t *testing.T) {
	a, load, obstacle, _ := membrane(5)
	for k := range obstacle {
		obstacle[k] = math.Inf(-1)
	}
	u, multiplier, product := make([]float64, 25), make([]float64, 25), make([]float64, 25)
	if _, err := solvers.NewObstacle(a, solvers.Options{}).Solve(t.Context(), u, multiplier, load, obstacle); err != nil {
		t.Fatal(err)
	}
	a.MulVec(product, u)
	for k := range u {
		if multiplier[k] != 0 || math.Abs(product[k]-load[k]) > 1e-13 {
			t.Errorf("row %d: residual %g, multiplier %g", k, product[k]-load[k], multiplier[k])
		}
	}
}
