package solvers

import (
	"math"
	"testing"
)

func TestDissectionOfAStretchedAndTurnedGrid(t *testing.T) {
	const n = 100
	builder := NewBuilder(n*n, n*n)
	for i := range n * n {
		builder.Add(i, i, 4)
		for _, j := range []int{i + 1, i + n} {
			if j < n*n && (j == i+n || j%n != 0) {
				builder.Add(i, j, -1)
				builder.Add(j, i, -1)
			}
		}
	}
	fill := func(stretch, angle float64) float64 {
		sin, cos := math.Sincos(angle)
		var coords []float64
		for i := range n * n {
			u, v := float64(i%n), stretch*float64(i/n)
			coords = append(coords, cos*u-sin*v, sin*u+cos*v)
		}
		return float64(analyse(builder.CSR(), Options{Dim: 2, Coords: coords}).root.weight)
	}
	if plain, stretched := fill(1, 0), fill(1e-4, 0.2); stretched > 1.5*plain {
		t.Errorf("the factor has %g entries, against %g on a square grid", stretched, plain)
	}
}
