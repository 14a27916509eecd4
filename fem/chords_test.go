package fem

import (
	"math"
	"math/rand/v2"
	"testing"

	"github.com/fempde/fempde/mesh"
)

func TestACapThatJustEntersACellIsFound(t *testing.T) {
	m := mesh.Rectangle{Max: [2]float64{1, 1}}.Grid(1, 1)
	for _, centre := range [][2]float64{{0.45, -0.9999}, {-0.9999, 0.36}, {1.9999, 0.64}, {0.55, 1.9999}} {
		circle := circleAbout(centre, 1)
		got, err := Integrate(t.Context(), m, 1, 1e-5, inside(circle), circle)
		if want := math.Acos(0.9999) - 0.9999*math.Sqrt(1-0.9999*0.9999); err != nil || math.Abs(got[0].Value-want) > 1e-4*want {
			t.Errorf("about %v the cap is %v, want %g: %v", centre, got, want, err)
		}
	}
}

func TestTheTipsOfDiscsAreFound(t *testing.T) {
	if testing.Short() {
		t.Skip()
	}
	m, random := mesh.Rectangle{Min: [2]float64{-2, -2}, Max: [2]float64{2, 2}}.Grid(4, 4), rand.New(rand.NewPCG(1, 2))
	discs := [][3]float64{{0.4052, 0.2138, 1.1021}, {0.4135, -0.1940, 0.6053}, {0.4436, 0.4656, 0.7515}, {0.1420, 0.0756, 1.2187}}
	for range 20 {
		discs = append(discs, [3]float64{random.Float64() - 0.5, random.Float64() - 0.5, 0.4 + random.Float64()})
	}
	for _, d := range discs {
		circle := circleAbout([2]float64(d[:]), d[2])
		got, err := Integrate(t.Context(), m, 1, 1e-8, inside(circle), circle)
		if want := math.Pi * d[2] * d[2]; err != nil || math.Abs(got[0].Value-want) > 3*got[0].Error {
			t.Errorf("the disc %v has the area %v, want %.12g: %v", d, got, want, err)
		}
	}
}

func circleAbout(centre [2]float64, radius float64) func(out []float64, x [][]float64) {
	return func(out []float64, x [][]float64) {
		for i := range out {
			out[i] = math.Hypot(x[0][i]-centre[0], x[1][i]-centre[1]) - radius
		}
	}
}

func inside(curve func(out []float64, x [][]float64)) func(out, x [][]float64) {
	return func(out, x [][]float64) {
		curve(out[0], x)
		for i, v := range out[0] {
			out[0][i] = (1 - math.Copysign(1, v)) / 2
		}
	}
}
