package formula

import (
	"math"
	"testing"
)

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
