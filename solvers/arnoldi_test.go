package solvers

import (
	"math"
	"slices"
	"testing"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"
)

// With M = diag(1 + i) and A = diag(i²), the slowest rates are i²/(1 + i).
func TestArnoldiFindsTheSlowestRates(t *testing.T) {
	const n, shift = 200, 0.5
	mass, pencil := make([]float64, n), make([]float64, n)
	for i := range mass {
		mass[i], pencil[i] = float64(1+i), float64(1+i)+shift*float64(i*i)
	}
	space := NewArnoldi(Func(func(dst, x []float64) { floats.MulTo(dst, x, mass) }), Func(func(dst, r []float64) { floats.DivTo(dst, r, pencil) }), slices.Repeat([]float64{1}, n))
	var ritz mat.EigenSym
	if !ritz.Factorize(mat.NewSymDense(20, space.Grow(20).RawMatrix().Data), false) {
		t.Fatal("no eigenvalues")
	}
	for i, want := range []float64{0, 1. / 2, 4. / 3} {
		if got := (1/ritz.Values(nil)[19-i] - 1) / shift; math.Abs(got-want) > 1e-9 {
			t.Errorf("rate %d is %.12g, want %.12g", i, got, want)
		}
	}
	if first := space.Combine([]float64{space.Norm}); math.Abs(first[3]*pencil[3]-1) > 1e-14 {
		t.Errorf("the first vector is not P⁻¹ times the load: %v", first[:4])
	}
}

// Plain iteration of this map would take thousands of steps.
func TestAndersonSolvesASlowContraction(t *testing.T) {
	rates, x := []float64{0.999, 0.9, -0.5, 0.99}, make([]float64, 4)
	var mixer Anderson
	for range 6 {
		residual, image := mixer.Next(len(x))
		floats.AddConst(1, floats.MulTo(image, rates, x))
		floats.SubTo(residual, image, x)
		mixer.Mix(x)
	}
	for i, rate := range rates {
		if math.Abs(x[i]*(1-rate)-1) > 1e-6 {
			t.Errorf("entry %d is %v, want %v", i, x[i], 1/(1-rate))
		}
	}
}
