package convolve

import (
	"math"
	"math/rand/v2"
	"testing"

	"gonum.org/v1/gonum/floats"
)

func profileOf(k func(r float64) float64) Profile {
	return func(out, r []float64) {
		for i := range r {
			out[i] = k(r[i])
		}
	}
}

func TestSteinAgainstAllPairs(t *testing.T) {
	kernels := map[string]func(float64) float64{
		"gaussian": func(r float64) float64 { return 3 * math.Exp(-r*r/0.3) },
		"imq":      func(r float64) float64 { return 1 / math.Sqrt(1+r*r/0.3) },
		"matern":   func(r float64) float64 { return (1 + 2*r + 1.6*r*r + 8*r*r*r/15) * math.Exp(-2*r) },
	}
	const n, accuracy, step = 60, 1e-6, 1e-3
	rng := rand.New(rand.NewPCG(1, 2))
	random := func(rows int) (x [][]float64) {
		for range rows {
			x = append(x, make([]float64, n))
			for i := range n {
				x[len(x)-1][i] = rng.NormFloat64()
			}
		}
		return x
	}
	for name, k := range kernels {
		for dim := 1; dim <= 2; dim++ {
			x, a, w, field, divergence := random(dim), random(dim), random(1)[0], random(dim), random(1)[0]
			if !new(Stein).Sum(field, divergence, x, a, w, profileOf(k), profileOf(k).Spacing(profileOf(k).Width(), accuracy)) {
				t.Fatalf("%s has no grid", name)
			}
			worst, worstDivergence := 0.0, 0.0
			for i := range n {
				wanted := 0.0
				for axis := range dim {
					want := 0.0
					for j := range n {
						at := func(shift float64) float64 {
							lag := [2]float64{x[0][i] - x[0][j], float64(dim-1) * (x[dim-1][i] - x[dim-1][j])}
							lag[axis] += shift * step
							return k(math.Hypot(lag[0], lag[1]))
						}
						slope := (8*(at(1)-at(-1)) - at(2) + at(-2)) / (12 * step)
						want += at(0)*a[axis][j] - w[j]*slope
						wanted += slope*a[axis][j] - w[j]*(16*(at(1)+at(-1))-30*at(0)-at(2)-at(-2))/(12*step*step)
					}
					worst = max(worst, math.Abs(field[axis][i]-want)/floats.Norm(field[axis], math.Inf(1)))
				}
				worstDivergence = max(worstDivergence, math.Abs(divergence[i]-wanted)/floats.Norm(divergence, math.Inf(1)))
			}
			if !(worst < 3*accuracy && worstDivergence < 30*accuracy) {
				t.Errorf("%s in %d dimensions: errors of %.1e, and %.1e in the divergence", name, dim, worst, worstDivergence)
			}
		}
	}
	if spacing := profileOf(func(r float64) float64 { return math.Exp(-r) }).Spacing(0.5, accuracy); !math.IsNaN(spacing) {
		t.Errorf("a kernel with a kink has the spacing %g", spacing)
	}
}

// Between two standard Gaussians the squared distance is exponential, with mean 4. On a circle the median is √2 radii.
func TestScatteredMedian(t *testing.T) {
	x, circle := make([][]float64, 2), make([][]float64, 2)
	var mass, even []float64
	for i := range 61 * 61 {
		a, b := 0.2*float64(i%61-30), 0.2*float64(i/61-30)
		x[0], x[1], mass = append(x[0], a), append(x[1], b), append(mass, 0.04*math.Exp(-(a*a+b*b)/2)/(2*math.Pi))
		sin, cos := math.Sincos(2 * math.Pi * float64(i) / (61 * 61))
		circle[0], circle[1], even = append(circle[0], cos), append(circle[1], sin), append(even, 1./(61*61))
	}
	for _, guess := range []float64{0.3, 1.7, 50} {
		if got, want := new(Scattered).Median(x, mass, guess, 1e-6), math.Sqrt(4*math.Ln2); !(math.Abs(got/want-1) < 1e-6) {
			t.Errorf("from %g the Gaussian's median is %.8g, not %.8g", guess, got, want)
		}
		if got := new(Scattered).Median(circle, even, guess, 1e-6); !(math.Abs(got/math.Sqrt2-1) < 1e-3) {
			t.Errorf("from %g the circle's median is %.8g", guess, got)
		}
	}
}
