package galerkin

import (
	"math"
	"math/cmplx"
	"slices"

	"gonum.org/v1/gonum/floats"

	"github.com/fempde/fempde/fem"
	"github.com/fempde/fempde/pde/internal/estimate"
	"github.com/fempde/fempde/solvers"
)

// Spectrum is a stationary density and the slowest modes about it. With exits the
// density is the quasi-stationary one, which is also the first mode.
type Spectrum struct {
	Density *State
	// Order is that of the rule under which the density has unit mass.
	Order int
	// Values holds the eigenvalues in order, and Errors the relative ones that no other degree would show.
	Values []complex128
	Errors []float64
	// Modes holds each one's change of the density, over any weight that the density has: its real part and, unless
	// that is zero, its imaginary part. Its size integrates to 1, and its real part is as large as can be, and positive at its peak.
	Modes [][]*fem.Function
	// Passages holds, with exits, the mean time until one is reached and then the committor of each.
	Passages []*fem.Function
}

// residualFor returns the relative residual that a symmetric pencil's eigenvectors may have.
func residualFor(tolerance float64) float64 { return min(max(tolerance/100, 1e-13), 1e-6) }

// eigenAccuracy is that of any other pencil, whose density must be told from a mode that is far slower than the shift.
const eigenAccuracy = 1e-11

// listed returns the first count of some modes, in order. A pair whose frequency is within the tolerance is two real modes.
func listed(found []solvers.Mode, count int, tolerance float64) (modes []solvers.Mode) {
	var all []solvers.Mode
	var values []complex128
	for _, mode := range found {
		if rate := complex(real(mode.Value), 0); mode.Imag != nil && imag(mode.Value) < tolerance/4*cmplx.Abs(mode.Value) {
			all, values = append(all, solvers.Mode{Value: rate, Real: mode.Real}, solvers.Mode{Value: rate, Real: mode.Imag}), append(values, rate, rate)
		} else {
			all, values = append(all, mode), append(values, mode.Value)
		}
	}
	for _, k := range estimate.Order(values, count, tolerance) {
		modes = append(modes, all[k])
	}
	return modes
}

// add appends a mode of a system.
func (s *Spectrum) add(y *system, mode solvers.Mode) {
	parts, at := [][]float64{slices.Clone(mode.Real)}, [][]float64{y.densityAt(mode.Real)}
	if mode.Imag != nil {
		parts, at = append(parts, slices.Clone(mode.Imag)), append(at, y.densityAt(mode.Imag))
	}
	value := func(i int) complex128 { return complex(at[0][i], at[len(at)-1][i]*float64(len(at)-1)) }
	size, square := 0.0, complex(0, 0)
	for i, w := range y.W {
		size, square = size+w*cmplx.Abs(value(i)), square+complex(w, 0)*value(i)*value(i)
	}
	factor, peak := cmplx.Rect(1/size, -cmplx.Phase(square)/2), 0.0
	for i := range y.W {
		if own := real(factor * value(i)); math.Abs(own) > math.Abs(peak) {
			peak = own
		}
	}
	factor *= complex(math.Copysign(1, peak), 0)
	var functions []*fem.Function
	for k, part := range parts {
		if floats.Scale(real(factor), part); mode.Imag != nil {
			floats.AddScaled(part, float64(2*k-1)*imag(factor), [][]float64{mode.Imag, mode.Real}[k])
		}
		functions = append(functions, &fem.Function{Space: y.Space, Values: part})
	}
	s.Values, s.Errors, s.Modes = append(s.Values, mode.Value), append(s.Errors, 0), append(s.Modes, functions)
}

// densityAt returns the density of some nodal values at the points.
func (s *system) densityAt(u []float64) []float64 {
	density := sampleOf(s.Operator, u).Density
	if s.weight != nil {
		floats.Mul(density, s.weight)
	}
	return density
}

// stateFrom returns the state of unit mass that is a multiple of some nodal values.
func (s *system) stateFrom(u []float64, weight *Weight) *State {
	s.Mass(s.load, s.weight, u)
	return &State{U: &fem.Function{Space: s.Space, Values: floats.ScaleTo(s.Space.NewVector(), 1/sum(s.load), u)}, Weight: weight}
}

// pencil returns that of a system's mass matrix, and an inverse with a shift.
func (s *system) pencil(inverse solvers.Func, shift float64) solvers.Pencil {
	diagonal := slices.Clone(s.volumes)
	if s.weight != nil {
		s.Mass(diagonal, s.weight, nil)
	}
	return solvers.Pencil{Mass: solvers.Func(func(dst, u []float64) { s.Mass(dst, s.weight, u) }), Inverse: inverse, Shift: shift, Symmetric: s.weight != nil, Diagonal: diagonal}
}

// lift returns the nodal values that are an exit's share of each fixed unknown, and zero elsewhere.
func (s *system) lift(exit int) []float64 {
	u := s.Space.NewVector()
	for k, unknown := range s.factors.Fixed {
		u[unknown] = s.shares[k][exit]
	}
	return u
}

// passages returns the mean exit time and the committors, which solve the backward equation. solve inverts
// that operator for functions that are zero on the exits, and residual sets the load that a committor's lift leaves.
func (s *system) passages(solve solvers.Func, residual func(load, lift []float64, exit int)) (functions []*fem.Function) {
	for exit := -1; exit < s.count; exit++ {
		u, load, lift := s.Space.NewVector(), s.Space.NewVector(), s.Space.NewVector()
		if exit < 0 {
			s.Mass(load, s.weight, nil)
		} else {
			lift = s.lift(exit)
			residual(load, lift, exit)
		}
		solve(u, load)
		functions = append(functions, &fem.Function{Space: s.Space, Values: floats.AddTo(u, u, lift)})
	}
	return functions
}
