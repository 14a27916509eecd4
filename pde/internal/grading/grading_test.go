package grading

import (
	"math"
	"testing"
)

func TestSlopeAndInverseAgreeWithTheMap(t *testing.T) {
	m := Map{Even: 0.1, Foci: []Focus{{0, 2, 1}, {5, 0.01, 300}}}
	for _, x := range []float64{-2.9, -1, 1, 4.98, 5, 70} {
		const h = 1e-7
		if got, want := m.Slope(x), (m.Xi(x+h)-m.Xi(x-h))/(2*h); math.Abs(got/want-1) > 1e-6 {
			t.Errorf("the slope at %g is %g, want %g", x, got, want)
		}
		if got := m.Invert(m.Xi(x), -3, -3, 100); math.Abs(got-x) > 1e-12 {
			t.Errorf("the inverse gives %.15g, want %g", got, x)
		}
	}
}
