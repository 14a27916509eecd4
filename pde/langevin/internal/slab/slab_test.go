package slab

import (
	"math"
	"math/rand/v2"
	"slices"
	"strconv"
	"testing"

	"gonum.org/v1/gonum/floats"
)

func TestViews(t *testing.T) {
	shape := []int{3, 5, 7}
	a := OuterSum(nil, []float64{0, 100, 200}, []float64{0, 10, 20, 30, 40}, []float64{0, 1, 2, 3, 4, 5, 6})
	for k, unit := range []int{100, 10, 1} {
		v := NewView(shape, k)
		slabs, sums := v.Slabs(a), v.Sums(a)
		for i := range v.Rows {
			row := v.Row(slabs, i)
			if slices.ContainsFunc(row[:v.Width], func(entry float64) bool { return int(entry)/unit%10 != i }) || floats.Sum(row) != sums[i] {
				t.Errorf("slab %d of factor %d is %v", i, k, row)
			}
		}
		back := make([]float64, len(a))
		if v.Scatter(back, slabs); !slices.Equal(back, a) {
			t.Errorf("factor %d does not come back", k)
		}
	}
}

func TestBernoulli(t *testing.T) {
	for _, z := range []float64{-40, -1, -1e-5, 9e-4, 2e-3, 3, 600} {
		if forward, backward := bernoulli(z); math.Abs(forward*math.Expm1(z)/z-1) > 1e-12 || math.Abs(backward*math.Expm1(-z)/z+1) > 1e-12 {
			t.Errorf("at %g: %g and %g", z, forward, backward)
		}
	}
}

func TestKernelsMatchTheirTwins(t *testing.T) {
	const n = 5 * lanes
	random := rand.New(rand.NewPCG(1, 2))
	pair := func(scale float64) Pair {
		p := Pair{make([]float64, n), make([]float64, n)}
		for j := range n {
			p.Tail[j], p.Head[j] = scale*random.Float64(), scale*random.Float64()
		}
		return p
	}
	same := func(name string, got, want []float64) {
		if !floats.EqualApprox(got, want, 1e-12) {
			t.Errorf("%s: got %v, want %v", name, got, want)
		}
	}
	for _, scale := range []float64{0, 2e-3, 3, 2000} {
		potential, mass, flux, plain := pair(scale), pair(1), pair(0), pair(0)
		mass.Tail[3], mass.Head[4] = Vacuum/2, -1e-3
		moment, total := meanStepPlain(potential, mass)
		same("mean", []float64{MeanStep(potential, mass)}, []float64{moment / total})
		a, b := OneWay(flux, potential, mass, scale/7)
		c, d := oneWayPlain(plain, potential, mass, scale/7)
		same("one way", slices.Concat(flux.Tail, flux.Head, []float64{a, b}), slices.Concat(plain.Tail, plain.Head, []float64{c, d}))
		rate, twin := pair(0), pair(0)
		Exchange(rate, flux, 2, 3)
		exchangePlain(twin, flux, 2, 3)
		same("exchange", slices.Concat(rate.Tail, rate.Head), slices.Concat(twin.Tail, twin.Head))
		if flux.Tail[3] != 0 {
			t.Errorf("a vacuum sends %g", flux.Tail[3])
		}
	}
}

func BenchmarkOneWay(b *testing.B) {
	for _, n := range []int{48, 1024} {
		pair := func() Pair { return Pair{floats.Span(make([]float64, n), 1, 2), floats.Span(make([]float64, n), 3, 1)} }
		flux, potential, mass := pair(), pair(), pair()
		b.Run(strconv.Itoa(n), func(b *testing.B) {
			for b.Loop() {
				OneWay(flux, potential, mass, 0.3)
			}
		})
	}
}
