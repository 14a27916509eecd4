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
		if got := m.invert(m.Xi(x), -3, -3, 100); math.Abs(got-x) > 1e-12 {
			t.Errorf("the inverse gives %.15g, want %g", got, x)
		}
	}
}

func TestFittedLineKeepsItsSizesAndSumsSpectrally(t *testing.T) {
	size := func(x float64) float64 { return 0.01 + 0.05*math.Abs(x-1) }
	places := Even(-8, 8, 4000).Nodes
	sizes := make([]float64, len(places))
	for i, x := range places {
		sizes[i] = size(x)
	}
	l, sum := Fit(-8, 8, places, sizes, 1e-9), 0.0
	for i, x := range l.Nodes {
		if ratio := l.Widths[i] / size(x); ratio > 1.3 || ratio < 0.8 {
			t.Errorf("the cell at %g is %g wide, want %g", x, l.Widths[i], size(x))
		}
		sum += l.Widths[i] * math.Exp(-x*x)
	}
	if math.Abs(sum-math.Sqrt(math.Pi)) > 1e-9 {
		t.Errorf("the sum is off by %g", sum-math.Sqrt(math.Pi))
	}
}
