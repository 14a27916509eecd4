package problems_test

import (
	"math"
	"strings"
	"testing"

	"github.com/fempde/fempde/problems"
)

const gasFile = "equation = 'coulomb'\n[coulomb]\npotential = 'x^2 + y^2'\n[[coulomb.constraint]]\n"

// A comparison in a statistic must reach the solver as a seam, or its rim is not resolved.
func TestGasWithAComparisonForARegion(t *testing.T) {
	const mass = 0.1
	want := 0.25 - mass - mass*math.Log(0.25/mass)
	for _, constraint := range []string{"statistic = 'x^2 + y^2 < 0.25'", "inside = { shape = 'disc', radius = 0.5 }"} {
		p, err := problems.Parse("gas.toml", []byte(gasFile+constraint+"\nat_most = 0.1"), problems.Options{})
		if err != nil {
			t.Fatal(err)
		}
		solution, err := p.Solve(t.Context())
		if err != nil {
			t.Fatal(err)
		}
		if got := solution.Report().Results.Value("multipliers.0"); math.Abs(got+want) > 1e-5 {
			t.Errorf("%s: the multiplier is %g, want %g", constraint, got, -want)
		}
	}
}

func TestGasConstraintsThatCannotBeRead(t *testing.T) {
	for constraint, want := range map[string]string{
		"statistic = 'x'": "the bound is missing",
		"at_least = 1":    "say what is bounded",
		"statistic = 'x'\nat_least = 1\nequals = 1":                "not both",
		"statistic = 'dx'\nat_least = 1":                           "only on x, y",
		"pair = 'abs(x)'\nat_least = 1":                            "only on dx, dy",
		"statistic = 'x'\nat_leest = 1":                            "at_least",
		"inside = { radius = 1 }\nat_most = 0":                     "inside.shape",
		"inside = { shape = 'interval', x = [0, 1] }\nat_most = 0": "rectangle",
	} {
		if _, err := problems.Parse("gas.toml", []byte(gasFile+constraint), problems.Options{}); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q gives %v, want %q", constraint, err, want)
		}
	}
}
