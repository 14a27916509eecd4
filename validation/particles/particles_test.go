package particles

import (
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"strings"
	"testing"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/stat"

	"github.com/fempde/fempde/mesh"
	"github.com/fempde/fempde/pde"
	"github.com/fempde/fempde/pde/coulomb"
	"github.com/fempde/fempde/pde/fokkerplanck"
)

func TestEachFrameEndsAStep(t *testing.T) {
	for want, o := range map[string]Options{
		"[{0 0 0} {0 0.01 1} {0.01 0.5 4} {0.5 1 5}]": {Steps: 10},
		"[{0 0 0} {0 0.01 1} {0.01 0.5 2} {0.5 1 2}]": {Step: 0.25},
		"[{0 0 0} {0 0.01 0} {0.01 0.5 0} {0.5 1 0}]": {},
	} {
		o.Times = []float64{0, 0.01, 0.5, 1}
		if legs, err := (&plan{Options: o}).legs(); err != nil || fmt.Sprint(legs) != want {
			t.Errorf("got %v, %v; want %s", legs, err, want)
		}
	}
}

func TestRefusals(t *testing.T) {
	problem := fokkerplanck.Problem{
		Settings: pde.Settings{Domain: pde.Within(mesh.Interval{Min: 0, Max: 1}), Time: pde.Time{End: 1}},
		Drift:    pde.Stack(pde.Pointwise(func(_, _, _ float64) float64 { return 0 })),
		Point:    []float64{0.5},
	}
	for words, o := range map[string]Options{
		"at least one":     {},
		"must hold 2":      {Particles: 2, From: pde.Points{{0.5}}},
		"row 2":            {Particles: 2, From: pde.Points{{0.5, 1.5}}},
		"10 frames":        {Particles: 1, Steps: 3},
		"1e+12 steps":      {Particles: 1, Step: 1e-12},
		"coordinates are ": {Particles: 1 << 30},
	} {
		_, err := Diffusion(t.Context(), problem, o)
		if refusal := (*pde.InputError)(nil); !errors.As(err, &refusal) || !strings.Contains(err.Error(), words) {
			t.Errorf("got %v, want a refusal with %q", err, words)
		}
	}
}

// Of a gradient and a rotation, the nearest gradient under a round density is the first.
func TestRegressionProjectsOnGradients(t *testing.T) {
	const n = 20_000
	rng, x := rand.New(rand.NewPCG(1, 2)), pde.NewPoints(2, n)
	independently(rng)(x, nil)
	for _, gradient := range []bool{false, true} {
		field, want := pde.NewPoints(2, n), pde.NewPoints(2, n)
		for i := range n {
			u, v := x[0][i], x[1][i]
			if field[0][i], field[1][i] = 2*u*v+1-v, u*u+u; gradient {
				want[0][i], want[1][i] = -v, u
			}
		}
		new(regression).removeFit(field, x, gradient)
		if addScaled(field, field, -1, want); !(rootMeanSquare(field) < 0.2) {
			t.Errorf("with gradient = %v the rest is off by %.2g", gradient, rootMeanSquare(field))
		}
	}
}

// In V = x on the half-line the log-gas is Laguerre's ensemble, with a hard edge at zero. Its
// least particle is exponential with the mean 1/n², and the mean of all is 1 ± 1/n.
func TestLogGasMixesAtAWall(t *testing.T) {
	const n, snapshots = 30, 400
	problem := coulomb.Problem{Settings: pde.Settings{Domain: pde.Within(mesh.Interval{Min: 0, Max: 10}), Tolerance: 1e-2}}
	problem.Potential.Value = pde.Pointwise(func(x, _, _ float64) float64 { return x })
	problem.Potential.Gradient = pde.Stack(pde.Pointwise(func(_, _, _ float64) float64 { return 1 }))
	result, err := Gas(t.Context(), problem, Options{Particles: n}, Chain{Snapshots: snapshots})
	if err != nil {
		t.Fatal(err)
	}
	var least, means []float64
	for j := range snapshots {
		x := result.Frames[0][0][j*n:][:n]
		least, means = append(least, n*n*floats.Min(x)), append(means, n*(stat.Mean(x, nil)-1))
	}
	mean, spread := stat.MeanStdDev(means, nil)
	memory := stat.Correlation(means[1:], means[:snapshots-1], nil)
	if edge := stat.Mean(least, nil); math.Abs(edge-1) > 0.2 || math.Abs(mean) > 0.25 || math.Abs(spread-1) > 0.15 || memory > 0.4 || result.Thin > 300 {
		t.Errorf("the edge is at %.2f and the mean %.2f ± %.2f, with a correlation of %.2f after %d steps", edge, mean, spread, memory, result.Thin)
	}
}
