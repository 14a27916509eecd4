package solvers

import (
	"math"
	"math/cmplx"
	"slices"
	"testing"

	"gonum.org/v1/gonum/floats"
)

// ring returns the pencil of a walk on a circle that steps ahead and back at two rates, and its eigenvalue for each wave number.
func ring(t *testing.T, ahead, back float64) (Pencil, func(k float64) complex128) {
	const n, shift, mass = 60, 0.01, 2.0
	b := NewBuilder(n, n)
	for i := range n {
		b.Add(i, i, mass*(ahead+back+shift))
		b.Add(i, (i+1)%n, -mass*ahead)
		b.Add(i, (i+n-1)%n, -mass*back)
	}
	lu, err := NewLU(t.Context(), b.CSR(), Options{})
	if err != nil {
		t.Fatal(err)
	}
	return Pencil{Mass: Func(func(dst, x []float64) { floats.ScaleTo(dst, mass, x) }), Inverse: lu, Shift: shift, Symmetric: ahead == back, Diagonal: slices.Repeat([]float64{mass}, n)},
		func(k float64) complex128 {
			sin, cos := math.Sincos(2 * math.Pi * k / n)
			return complex((ahead+back)*(1-cos), (ahead-back)*sin)
		}
}

func TestSlowestModesOfARing(t *testing.T) {
	for ahead, waves := range map[float64][]float64{1: {0, 1, 1, 2, 2}, 1.5: {0, 1, 2}} {
		pencil, exact := ring(t, ahead, 1)
		modes, err := pencil.Slowest(t.Context(), len(waves), 1e-11)
		if err != nil || len(modes) != len(waves) {
			t.Fatalf("ahead at %g: %d modes, %v", ahead, len(modes), err)
		}
		for k, mode := range modes {
			if cmplx.Abs(mode.Value-exact(waves[k])) > 1e-10 {
				t.Errorf("ahead at %g: mode %d has %g, want %g", ahead, k, mode.Value, exact(waves[k]))
			}
		}
		if product := floats.Dot(modes[1].Real, modes[2].Real); ahead == 1 && math.Abs(product) > 1e-9 {
			t.Errorf("the two modes of one rate have a product of %g", product)
		}
	}
}
