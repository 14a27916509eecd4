package sinkhorn_test

import (
	"context"
	"errors"
	"fmt"
	"math"
	"testing"

	"gonum.org/v1/gonum/floats"

	"github.com/fempde/fempde/internal/scalar"
	"github.com/fempde/fempde/pde"
	"github.com/fempde/fempde/pde/langevin/sinkhorn"
)

// gaussians returns N(0, 1) and N(0, ½), on n nodes each, with the quadratic cost.
func gaussians(n int, epsilon float64) (p sinkhorn.Problem, x, y []float64) {
	x, y = floats.Span(make([]float64, n), -6.5, 6.5), floats.Span(make([]float64, n), -4.6, 4.6)
	p = sinkhorn.Problem{LogWeights: make([][]float64, 2), Epsilon: epsilon}
	for i := range n {
		p.LogWeights[0] = append(p.LogWeights[0], -x[i]*x[i]/2)
		p.LogWeights[1] = append(p.LogWeights[1], -y[i]*y[i])
		for j := range n {
			p.Cost = append(p.Cost, (x[i]-y[j])*(x[i]-y[j])/2)
		}
	}
	return p, x, y
}

func TestGaussianCovariance(t *testing.T) {
	for epsilon, n := range map[float64]int{10: 40, 0.5: 40, 0.01: 150, 1e-4: 1100} {
		if testing.Short() && n > 200 {
			continue
		}
		p, x, y := gaussians(n, epsilon)
		plan, err := sinkhorn.Solve(t.Context(), p)
		if err != nil {
			t.Fatal(epsilon, err)
		}
		covariance, marginal := 0.0, make([]float64, n)
		for at, logMass := range plan.LogMass {
			covariance += math.Exp(logMass) * x[at/n] * y[at%n]
			marginal[at/n] += math.Exp(logMass)
		}
		if want := math.Sqrt(0.5+epsilon*epsilon/4) - epsilon/2; math.Abs(covariance-want) > 1e-8 {
			t.Errorf("ε = %g: covariance %.10f, want %.10f", epsilon, covariance, want)
		}
		total := floats.LogSumExp(p.LogWeights[0])
		for i, mass := range marginal {
			if off := math.Log(mass) - p.LogWeights[0][i] + total; math.Abs(off) > 1e-7 {
				t.Fatalf("ε = %g: the marginal at %g is off by a share of %g", epsilon, x[i], off)
			}
		}
	}
}

// With ε far below the square of the spacing, the plan is the monotone one.
func TestCoarseNodesGiveTheUnregularisedPlan(t *testing.T) {
	p := sinkhorn.Problem{
		LogWeights: [][]float64{{math.Log(0.3), math.Inf(-1), math.Log(0.7)}, {math.Log(0.6), math.Log(0.4), math.Inf(-1)}},
		Cost:       []float64{0, 1, 4, 1, 0, 1, 4, 1, 0},
		Epsilon:    1e-4,
	}
	plan, err := sinkhorn.Solve(t.Context(), p)
	if err != nil {
		t.Fatal(err)
	}
	for at, want := range []float64{0.3, 0, 0, 0, 0, 0, 0.3, 0.4, 0} {
		if got := math.Exp(plan.LogMass[at]); !(math.Abs(got-want) < 1e-10) {
			t.Errorf("entry %d is %g, want %g", at, got, want)
		}
	}
	if phi := plan.Potentials[0][1]; !scalar.Finite(phi) {
		t.Errorf("the potential at a node of no mass is %g", phi)
	}
}

// A chain cost c(x, y) + c(y, z) glues two plans of two marginals along y.
func TestThreeMarginals(t *testing.T) {
	const n, epsilon = 70, 0.04
	pair, x, y := gaussians(n, epsilon)
	p := sinkhorn.Problem{LogWeights: append(pair.LogWeights, pair.LogWeights[0]), Epsilon: epsilon}
	for at := range n * n * n {
		p.Cost = append(p.Cost, pair.Cost[at/n]+pair.Cost[at%n*n+at/n%n])
	}
	plan, err := sinkhorn.Solve(t.Context(), p)
	if err != nil {
		t.Fatal(err)
	}
	xy, xz := 0.0, 0.0
	for at, logMass := range plan.LogMass {
		xy += math.Exp(logMass) * x[at/n/n] * y[at/n%n]
		xz += math.Exp(logMass) * x[at/n/n] * x[at%n]
	}
	s := math.Sqrt(0.5+epsilon*epsilon/4) - epsilon/2
	if math.Abs(xy-s) > 1e-7 || math.Abs(xz-2*s*s) > 1e-7 {
		t.Errorf("covariances %g and %g, want %g and %g", xy, xz, s, 2*s*s)
	}
}

func TestRefusals(t *testing.T) {
	two := [][]float64{{0, 0}, {0}}
	for name, p := range map[string]sinkhorn.Problem{
		"shape":   {LogWeights: two, Cost: []float64{0}, Epsilon: 1},
		"epsilon": {LogWeights: two, Cost: []float64{0, 1}},
		"cost":    {LogWeights: two, Cost: []float64{0, math.NaN()}, Epsilon: 1},
		"mass":    {LogWeights: [][]float64{{0}, {math.Inf(-1)}}, Cost: []float64{0}, Epsilon: 1},
	} {
		if _, err := sinkhorn.Solve(t.Context(), p); !errors.As(err, new(*pde.InputError)) {
			t.Errorf("%s: got %v", name, err)
		}
	}
}

func BenchmarkSolve(b *testing.B) {
	for epsilon, n := range map[float64]int{0.5: 64, 0.01: 200, 1e-4: 1100} {
		p, _, _ := gaussians(n, epsilon)
		b.Run(fmt.Sprint(epsilon), func(b *testing.B) {
			for b.Loop() {
				if _, err := sinkhorn.Solve(b.Context(), p); err != nil {
					b.Fatal(err)
				}
			}
		})
	}
}

// Between two fair coins, with a cost of 1 for differing, the chance to differ is
// 1/(1 + exp(1/ε)).
func ExampleSolve() {
	plan, err := sinkhorn.Solve(context.Background(), sinkhorn.Problem{
		LogWeights: [][]float64{{0, 0}, {0, 0}},
		Cost:       []float64{0, 1, 1, 0},
		Epsilon:    0.5,
	})
	if err != nil {
		panic(err)
	}
	fmt.Printf("%.6f %.6f\n", 2*math.Exp(plan.LogMass[1]), 1/(1+math.Exp(2)))
	// Output: 0.119203 0.119203
}
