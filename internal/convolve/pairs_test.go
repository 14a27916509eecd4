package convolve

import (
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"gonum.org/v1/gonum/integrate/quad"
)

func kernelOf(f func(x, y float64) float64) Kernel {
	return func(out []float64, d [][]float64) {
		for i := range out {
			out[i] = f(d[0][i], float64(len(d)-1)*d[len(d)-1][i])
		}
	}
}

// slopeAt returns the slope along x of a sum at (x, y).
func slopeAt(p *Pairs, x, y float64) float64 {
	value, gradient := []float64{0}, [][]float64{{0}, {0}}
	p.Read(value, gradient[:p.Dim], p.Place([][]float64{{x}, {y}}[:p.Dim]))
	return gradient[0][0]
}

func TestPairsSumPointsUnderAKernelThatGrows(t *testing.T) {
	random, x, masses, want := rand.New(rand.NewPCG(1, 2)), make([][]float64, 2), slices.Repeat([]float64{0.01}, 100), 0.0
	for range masses {
		a, b := 6*random.Float64(), 4*random.Float64()
		x[0], x[1], want = append(x[0], a), append(x[1], b), want+0.01*(4*(1-a)*(1-a)*(1-a)-math.Sin(1-a+2*(3-b)))
	}
	k := kernelOf(func(x, y float64) float64 { return x*x*x*x + math.Cos(x+2*y) })
	l := Lattice{Dim: 2}
	for axis, length := range [2]float64{6, 4} {
		l.Spacing[axis] = k.Spacing(2, axis, [2]float64{6, 4}, 0.01, 1e-7)
		l.Cells[axis] = int(length/l.Spacing[axis]) + 1
	}
	p := NewPairs(l)
	p.SetForPoints(k)
	if p.SumPoints(p.Place(x), masses); math.Abs(slopeAt(p, 1, 3)-want) > 1e-7 || l.Cells[0] > 40 {
		t.Errorf("on %v cells the slope is off by %.1g", l.Cells, slopeAt(p, 1, 3)-want)
	}
	if spacing := kernelOf(math.Hypot).Spacing(1, 0, [2]float64{6}, 0.01, 1e-5); spacing != 0 {
		t.Errorf("a kink is smooth at a spacing of %g", spacing)
	}
}

func TestPairsSumADensityUnderASingularKernel(t *testing.T) {
	const at = 0.77
	log := func(x, y float64) float64 { return math.Log(math.Hypot(x, y)) }
	gauss := func(x, y float64) float64 { return math.Exp(-(x*x + y*y) / 2) }
	line := Lattice{Dim: 1, Low: [2]float64{-7}, Spacing: [2]float64{0.2}, Cells: [2]int{70, 1}}
	for name, c := range map[string]struct {
		Lattice
		kernel, density func(x, y float64) float64
		want            float64
	}{
		"a kink": {line, math.Hypot, gauss, math.Sqrt(2*math.Pi) * math.Erf(at/math.Sqrt2)},
		"Dawson": {line, log, gauss, math.Sqrt(2*math.Pi) * gauss(at, 0) * quad.Fixed(func(u float64) float64 { return 1 / gauss(u, 0) }, 0, at, 20, nil, 0)},
		"Newton": {Lattice{Dim: 2, Low: [2]float64{-7, -7}, Spacing: [2]float64{0.2, 0.14}, Cells: [2]int{70, 100}}, log, gauss, 2 * math.Pi * (1 - gauss(at, 0)) / at},
		"circle": {Lattice{Dim: 1, Spacing: [2]float64{math.Pi / 32}, Cells: [2]int{Rounded(64), 1}, Wraps: [2]bool{true}},
			func(x, _ float64) float64 { return log(math.Sin(x/2), 0) }, func(x, _ float64) float64 { return math.Cos(2 * x) }, math.Pi * math.Sin(2*at)},
	} {
		p, centres := NewPairs(c.Lattice), c.Centres()
		density := make([]float64, len(centres[0]))
		kernelOf(c.density)(density, centres)
		p.SetForDensity(kernelOf(c.kernel), math.Inf(1))
		if p.SumDensity(density); !(math.Abs(slopeAt(p, at, 0)-c.want) < 3e-7) {
			t.Errorf("%s: the slope is off by %.1g", name, slopeAt(p, at, 0)-c.want)
		}
	}
}
