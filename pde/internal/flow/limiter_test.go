package flow

import (
	"math"
	"slices"
	"testing"

	"gonum.org/v1/gonum/floats"
)

func TestOverdraftBeyondTheNeighboursIsChargedToTheBulk(t *testing.T) {
	nodes := [][]float64{{0, 1, 2, 3, 4}}
	l := limiter{net: newGrid(nodes, nodes)}
	y := []float64{0.9, 0.12, 0.01, -0.04, 0.01}
	if moved, want := l.limit(y), []float64{0.9, 0.1, 0, 0, 0}; math.Abs(moved-0.04) > 1e-15 || !floats.EqualApprox(y, want, 1e-15) || slices.Min(y) < 0 {
		t.Errorf("moved %g, leaving %v", moved, y)
	}
}
