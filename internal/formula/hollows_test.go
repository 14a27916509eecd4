package formula_test

import (
	"testing"

	"github.com/fempde/fempde/internal/formula"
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
		e, err := formula.NewScope("x", "y").Parse(c.text)
		if err != nil {
			t.Fatal(err)
		}
		if len(e.Hollows()) != c.hollows || len(e.Seams()) != c.seams || e.IsIndicator() != c.indicator {
			t.Errorf("%s has %d hollows and %d seams; indicator: %v", c.text, len(e.Hollows()), len(e.Seams()), e.IsIndicator())
		}
	}
}
