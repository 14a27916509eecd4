package problems_test

import (
	"strings"
	"testing"

	"github.com/fempde/fempde/problems"
)

func TestAnUndefinedExactFieldIsNamed(t *testing.T) {
	p, err := problems.Load("two-modes", problems.Options{Set: []string{"time.end=0", "exact.velocity=[sqrt(x)]"}})
	if err != nil {
		t.Fatal(err)
	}
	solution, err := p.Solve(t.Context())
	if err != nil {
		t.Fatal(err)
	}
	if notes := strings.Join(solution.Report().Notes, " "); !strings.Contains(notes, "exact.velocity is undefined") {
		t.Errorf("the notes are %q", notes)
	}
}
