package galerkin

import (
	"fmt"
	"math"

	"gonum.org/v1/gonum/floats"

	"github.com/fempde/fempde/internal/scalar"
	"github.com/fempde/fempde/internal/simd"
	"github.com/fempde/fempde/pde"
)

// Equation holds the coefficients of the package's form. Any function may be nil.
type Equation struct {
	// Response gives P′, P″, m and m′ as functions of a positive ρ. If it is nil the equation
	// is linear: P′ is the Temperature, and m = ρ.
	Response    pde.VectorFunc
	Temperature float64
	// Diffusion is K, by its entries xx, xy and yy, or the one on the line. By default it is the identity.
	Diffusion pde.VectorFunc
	// Gradient is ∇V, Drift b and Reaction r.
	Gradient, Drift pde.VectorFunc
	Reaction        pde.Func
	// MeanField, if set, takes the place of a linear equation's coefficients, which are then those at its start.
	MeanField *MeanField
	// Logarithmic makes the unknown the logarithm of the density, in a mean field.
	Logarithmic bool
	// Exits is the number of those by which mass may leave a linear equation, through the sides that have their labels.
	Exits int
	// Autonomous says that none of them depends on time.
	Autonomous bool
}

// UndefinedError reports a coefficient that is not finite where there is mass.
type UndefinedError struct {
	Point []float64
	Time  float64
}

func (e *UndefinedError) Error() string {
	return fmt.Sprintf("at t = %g, a coefficient is undefined or infinite around %.6g, which the density reaches", e.Time, e.Point)
}

// field is the coefficients at some points. On the line the entries for y are zero.
type field struct {
	// diffusion is K, pull is −K∇V and drift b. In a linear equation, drift holds both.
	diffusion   [3][]float64
	pull, drift [2][]float64
	reaction    []float64
}

func newField(n int) *field {
	a := pde.NewPoints(8, n)
	return &field{[3][]float64(a[:3]), [2][]float64(a[3:5]), [2][]float64(a[5:7]), a[7]}
}

func (f *field) arrays() [8][]float64 {
	return [8][]float64{f.diffusion[0], f.diffusion[1], f.diffusion[2], f.pull[0], f.pull[1], f.drift[0], f.drift[1], f.reaction}
}

func (f *field) slice(lo, hi int) *field {
	a := f.arrays()
	for k := range a {
		a[k] = a[k][lo:hi]
	}
	return &field{[3][]float64(a[:3]), [2][]float64(a[3:5]), [2][]float64(a[5:7]), a[7]}
}

// sample sets f to the coefficients at x. It zeroes those that are not finite, and calls undefined with their places.
func (e *Equation) sample(f *field, x pde.Points, t float64, undefined func(i int)) {
	dim := len(x)
	if e.Diffusion != nil {
		e.Diffusion(f.diffusion[:2*dim-1], x, t)
	} else {
		for k, entry := range [3]float64{1, 0, float64(dim - 1)} {
			simd.OpCopy.Apply(f.diffusion[k], []float64{entry}, nil, nil)
		}
	}
	for k := range f.drift {
		clear(f.drift[k])
		clear(f.pull[k])
	}
	if e.Drift != nil {
		e.Drift(f.drift[:dim], x, t)
	}
	if e.Reaction != nil {
		e.Reaction(f.reaction, x, t)
	}
	if e.Gradient != nil {
		e.Gradient(f.pull[:dim], x, t)
		pull, xx, xy, yy := f.pull, f.diffusion[0], f.diffusion[1], f.diffusion[2]
		if e.Response == nil {
			pull = f.drift
		}
		for i, vx := range f.pull[0] {
			vy := f.pull[1][i]
			f.pull[0][i], f.pull[1][i] = 0, 0
			pull[0][i], pull[1][i] = pull[0][i]-xx[i]*vx-xy[i]*vy, pull[1][i]-xy[i]*vx-yy[i]*vy
		}
	}
	for _, values := range f.arrays() {
		if scalar.Finite(simd.Sum(values)) {
			continue
		}
		for i, value := range values {
			if !scalar.Finite(value) {
				values[i] = 0
				undefined(i)
			}
		}
	}
}

// respond returns P′, P″, m and m′ for the densities σ/volume, with P′(−ρ) = P′(ρ) and
// m(−ρ) = −m(ρ). They are scaled so as to be those of σ. It overwrites five arrays of scratch.
func (e *Equation) respond(scratch pde.Points, sigma []float64, volume float64) (r pde.Points) {
	// A formula such as ρ²/ρ has no value at zero.
	const least = 1e-30
	scratch = scratch.Slice(0, len(sigma))
	r, rho := scratch[:4], scratch[4]
	for i, s := range sigma {
		rho[i] = math.Abs(s)/volume + least
	}
	e.Response(r, scratch[4:5], 0)
	for i, s := range sigma {
		sign := math.Copysign(1, s)
		r[1][i], r[2][i] = r[1][i]*sign/volume, r[2][i]*sign*volume
	}
	return r
}

// flux overwrites the gradient of a density with its flux, where the coefficients are
// those of f from place first on. viscosity, if it is not nil, is a further diffusion.
func (e *Equation) flux(f *field, first int, sigma []float64, gradient [][]float64, volume float64, viscosity *[3][]float64) {
	n := len(sigma)
	work := borrow(n)
	defer work.release()
	f, scratch := f.slice(first, first+n), work.arrays
	slope, mobility := []float64{-e.Temperature}, []float64(nil)
	if e.Response != nil {
		r := e.respond(scratch, sigma, volume)
		slope, mobility = r[0], r[2]
		floats.Scale(-1, slope)
	}
	for k := range gradient {
		flux := scratch[5+k]
		simd.OpMul.Apply(flux, f.diffusion[k], gradient[0], nil)
		if len(gradient) == 2 {
			simd.OpMulAdd.Apply(flux, f.diffusion[k+1], gradient[1], flux)
		}
		simd.OpMul.Apply(flux, flux, slope, nil)
		simd.OpMulAdd.Apply(flux, f.drift[k], sigma, flux)
		if mobility != nil {
			simd.OpMulAdd.Apply(flux, f.pull[k], mobility, flux)
		}
		for j := 0; viscosity != nil && j < len(gradient); j++ {
			simd.OpNegMulAdd.Apply(flux, viscosity[k+j][first:][:n], gradient[j], flux)
		}
	}
	for k := range gradient {
		copy(gradient[k], scratch[5+k])
	}
}

// Flux overwrites the gradient of a density at the points x with its flux.
func (e *Equation) Flux(x pde.Points, t float64, density []float64, gradient [][]float64) {
	f := newField(len(density))
	e.sample(f, x, t, func(int) {})
	e.flux(f, 0, density, gradient, 1, nil)
}

// Dissipation returns each point's part in the fall of the free energy ∫U + ρV that the flux without
// its drift causes, and what their sum would be without the potential. Where a linear equation's density is
// below floor, it is taken for noise.
func (e *Equation) Dissipation(s *Samples, t, floor float64) (parts []float64, ofDiffusion float64) {
	const atOnce = 4096
	parts = make([]float64, len(s.W))
	work, f := borrow(atOnce), newField(atOnce)
	defer work.release()
	plain := Equation{Diffusion: e.Diffusion}
	for lo := 0; lo < len(s.W); lo += atOnce {
		hi, last := min(lo+atOnce, len(s.W)), len(s.X)-1
		x, k, slopes := s.X.Slice(lo, hi), f.slice(0, hi-lo), work.arrays[5:].Slice(0, hi-lo)
		plain.sample(k, x, t, func(int) {})
		clear(slopes[0])
		if clear(slopes[1]); e.Gradient != nil {
			e.Gradient(slopes[:len(x)], x, t)
		}
		var r pde.Points
		if e.Response != nil {
			r = e.respond(work.arrays, s.Density[lo:hi], 1)
		}
		for i, rho := range s.Density[lo:hi] {
			slope, mobility := e.Temperature, rho
			if r != nil {
				slope, mobility = r[0][i], r[2][i]
			} else if rho < floor {
				continue
			}
			square := func(x, y float64) float64 {
				return s.W[lo+i] * (k.diffusion[0][i]*x*x + 2*k.diffusion[1][i]*x*y + k.diffusion[2][i]*y*y) / math.Abs(mobility)
			}
			gx, gy := slope*s.Gradient[0][lo+i], slope*float64(last)*s.Gradient[last][lo+i]
			if part := square(gx+mobility*slopes[0][i], gy+mobility*slopes[1][i]); scalar.Finite(part) {
				parts[lo+i], ofDiffusion = part, ofDiffusion+square(gx, gy)
			}
		}
	}
	return parts, ofDiffusion
}
