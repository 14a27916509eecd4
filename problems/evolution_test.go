package problems_test

import (
	"fmt"
	"math"
	"os"
	"path/filepath"
	"testing"

	"github.com/fempde/fempde/problems"
)

// Each formula is far narrower than any cell, and has the given integral about x = 0.9.
func TestThinDetailsAreFoundInFormulas(t *testing.T) {
	const file = `equation = "fokker-planck"
domain.shape = "line"
time.end = 0
parameters.u = "(x - 0.9)/1e-5"
observables.thin = %q
fokker-planck = { potential = "x^2/2", initial = "exp(-x^2/2)" }`
	for formula, integral := range map[string]float64{
		"exp(-u^2)":                           math.Sqrt(math.Pi),
		"abs(u) < 1":                          2,
		"(u > 0) - (u > 3)":                   3,
		"1/cosh(u)^2":                         2,
		"1/(1 + u^2)^2":                       math.Pi / 2,
		"1/(1 + exp(u - 9)) - 1/(exp(u) + 1)": 9,
	} {
		path := filepath.Join(t.TempDir(), "thin.toml")
		if err := os.WriteFile(path, fmt.Appendf(nil, file, formula), 0o644); err != nil {
			t.Fatal(err)
		}
		p, err := problems.Load(path, problems.Options{})
		if err != nil {
			t.Fatal(err)
		}
		solution, err := p.Solve(t.Context())
		if err != nil {
			t.Fatal(formula, err)
		}
		got, want := solution.Report().Frames[0].Value("observables.thin"), 1e-5*integral*math.Exp(-0.405)/math.Sqrt(2*math.Pi)
		if !(math.Abs(got/want-1) < 1e-4) {
			t.Errorf("%s: %g, want %g", formula, got, want)
		}
	}
}
