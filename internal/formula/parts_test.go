package formula

import (
	"math"
	"slices"
	"testing"
)

func TestHollowsAndIndicators(t *testing.T) {
	for _, c := range []struct {
		text           string
		hollows, seams int
		indicator      bool
	}{
		{"x^2/2 + exp(y)", 0, 0, false},
		{"min(x^2, y^2, 3) - log(x - 1) + 1/(1 + y^2)", 4, 2, false},
		{"sqrt((x - 1)^2) + (y^2)^0.5", 0, 2, false},
		{"1 - (0 < x < 1)*(y > 0)", 0, 3, true},
		{"(x > 0) + (y > 0)", 0, 2, false},
		{"x*(x > 0)", 0, 1, false},
	} {
		e, err := NewScope("x", "y").Parse(c.text)
		if err != nil {
			t.Fatal(err)
		}
		if len(e.Hollows()) != c.hollows || len(e.Seams()) != c.seams || e.IsIndicator() != c.indicator {
			t.Errorf("%s has %d hollows and %d seams; indicator: %v", c.text, len(e.Hollows()), len(e.Seams()), e.IsIndicator())
		}
	}
}

func TestSeams(t *testing.T) {
	for text, seams := range map[string][]string{
		"x^2 + hypot(x, y) + logsumexp(x, y)": nil,
		"abs(x*y) + abs(x)":                   {"x", "y"},
		"max(abs(x), y)":                      {"x", "abs(x) - y"},
		"(x < 1)*exp(y)":                      {"x - 1"},
	} {
		scope := NewScope("x", "y")
		parse := func(text string) Expr {
			e, err := scope.Parse(text)
			if err != nil {
				t.Fatal(err)
			}
			return e
		}
		same := func(got Expr, want string) bool {
			return got == parse(want) || got == parse("-("+want+")") || got.Neg() == parse(want)
		}
		if got := parse(text).Seams(); !slices.EqualFunc(got, seams, same) {
			t.Errorf("%s has %d seams that are not %q", text, len(got), seams)
		}
	}
}

func TestTheTermsOfAMixtureAreItsOwnExponents(t *testing.T) {
	s := NewScope("x")
	mixture, _ := s.Parse("logsumexp(-x^2, -(x - 1)^2, -(x - 2)^2)")
	want, _ := s.Parse("-(x - 1)^2")
	for _, parts := range [][]Expr{mixture.Terms(), mixture.Exponents()} {
		if len(parts) != 3 || !slices.Contains(parts, want) {
			t.Errorf("got %d parts, without the second exponent or with others", len(parts))
		}
	}
}

func TestAWindowIsTheLeastMarginOfItsComparisons(t *testing.T) {
	e, err := NewScope("x").Parse("x^2 + 3*(x > 7)*sin(x)*(x < 7.01)")
	if err != nil {
		t.Fatal(err)
	}
	windows := e.Windows()
	if len(windows) != 1 {
		t.Fatalf("got %d windows", len(windows))
	}
	for x, want := range map[float64]float64{6: -1, 7.004: 0.004, 8: -0.99} {
		if got, _ := windows[0].Substitute("x", e.scope.Number(x)).Constant(); math.Abs(got-want) > 1e-12 {
			t.Errorf("at %g the margin is %g, want %g", x, got, want)
		}
	}
}
