package formula_test

import (
	"slices"
	"testing"

	"github.com/fempde/fempde/internal/formula"
)

func TestSeams(t *testing.T) {
	for text, seams := range map[string][]string{
		"x^2 + hypot(x, y) + logsumexp(x, y)": nil,
		"abs(x*y) + abs(x)":                   {"x", "y"},
		"max(abs(x), y)":                      {"x", "abs(x) - y"},
		"(x < 1)*exp(y)":                      {"x - 1"},
	} {
		scope := formula.NewScope("x", "y")
		parse := func(text string) formula.Expr {
			e, err := scope.Parse(text)
			if err != nil {
				t.Fatal(err)
			}
			return e
		}
		same := func(got formula.Expr, want string) bool {
			return got == parse(want) || got == parse("-("+want+")") || got.Neg() == parse(want)
		}
		if got := parse(text).Seams(); !slices.EqualFunc(got, seams, same) {
			t.Errorf("%s has %d seams that are not %q", text, len(got), seams)
		}
	}
}
