package problems_test

import (
	"strings"
	"testing"

	"github.com/fempde/fempde/pde"
	"github.com/fempde/fempde/problems"
)

func TestAnExactFieldIsRefusedOnlyIfUndefinedOnTheMass(t *testing.T) {
	for velocity, refused := range map[string]bool{"sqrt(x)": true, "sqrt(x + 25)": false} {
		p, err := problems.Load("two-modes", problems.Options{Set: []string{"time.end=0", "exact.velocity=[" + velocity + "]"}})
		if err != nil {
			t.Fatal(err)
		}
		tolerance := p.Settings().Tolerance
		_, err = p.Solve(t.Context())
		named := pde.IsRefusal(err) && strings.Contains(err.Error(), "exact.velocity")
		if refused != (err != nil) || refused != named || p.Settings().Tolerance != tolerance {
			t.Errorf("%s: %v, with the tolerance left at %g", velocity, err, p.Settings().Tolerance)
		}
	}
}
