package convolve

import (
	"errors"
	"fmt"
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"

	"github.com/fempde/fempde/internal/scalar"
)

// Profile sets out to a radial kernel's values at the distances r. The kernel is highest at 0.
type Profile func(out, r []float64)

func (k Profile) at(r ...float64) []float64 {
	values := make([]float64, len(r))
	k(values, r)
	return values
}

// Width returns the distance at which the kernel has first fallen as far as a Gaussian has at σ, or NaN if it never falls.
func (k Profile) Width() float64 {
	const octaves, parts, rounds = 700, 32, 9
	r := make([]float64, octaves/2+1)
	for i := range r[1:] {
		r[i+1] = math.Ldexp(1, 4*i-octaves)
	}
	values := k.at(r...)
	far := values[0]
	for _, value := range values {
		if value < far {
			far = max(value, 0)
		}
	}
	level := far + math.Exp(-0.5)*(values[0]-far)
	for range rounds {
		i := slices.IndexFunc(values, func(value float64) bool { return value < level })
		if i < 1 {
			return math.NaN()
		}
		r = floats.Span(make([]float64, parts+1), r[i-1], r[i])
		values = k.at(r...)
		values[0], values[parts] = level, math.Inf(-1) // whatever rounding has done to the ends
	}
	return r[parts/2]
}

// Spacing returns that of a grid on which splines give a kernel of that width and two of its derivatives to a
// relative accuracy, as its eighth differences show. It is NaN for a kernel that is not smooth enough.
func (k Profile) Spacing(width, accuracy float64) float64 {
	const steps, stepsPerOctave, errorPerDifference = 28, 4, 1e-4
	r := make([]float64, 4*order)
	for j := range steps {
		share := math.Exp2(-float64(j) / stepsPerOctave)
		for i := range r {
			r[i] = math.Abs(float64(i-order/2)) * share * width
		}
		d := k.at(r...)
		peak := d[order/2]
		if errorPerDifference*roughness(d) < accuracy*peak*share*share {
			return share * width
		}
	}
	return math.NaN()
}

// Check returns an error unless the kernel is finite and positive definite in some dimensions. By Bochner's
// theorem its transform is then nowhere negative, nor is that of its samples under a Gaussian window.
func (k Profile) Check(dim int) error {
	const n, window, rounding = 96, 12, 1e-9
	if peak := k.at(0)[0]; !(peak > 0 && scalar.Finite(peak)) {
		return fmt.Errorf("at r = 0 it is %g, but a kernel is finite and positive there", peak)
	}
	width := k.Width()
	if math.IsNaN(width) {
		return errors.New("it never falls below its value at r = 0, as a positive definite kernel does unless it is constant")
	}
	for _, spacing := range []float64{width / 16, width / 4, width} {
		g := NewGrid([2]int{n, 1 + (dim-1)*(n-1)}, [2]float64{spacing, spacing})
		undefined := math.NaN()
		g.SetProfile(func(out, r []float64) {
			k(out, r)
			for i, z := range r {
				if out[i] *= math.Exp(-z * z / (2 * window * window * spacing * spacing)); !scalar.Finite(out[i]) {
					undefined = z
				}
			}
		}, 1)
		if !math.IsNaN(undefined) {
			return fmt.Errorf("it is not finite at r = %.3g", undefined)
		}
		if floats.Min(g.symbol) < -rounding*floats.Max(g.symbol) {
			return fmt.Errorf("it is not positive definite in %s, since its Fourier transform is negative somewhere", [2]string{"one dimension", "the plane"}[dim-1])
		}
	}
	return nil
}
