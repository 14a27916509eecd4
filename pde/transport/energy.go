package transport

import (
	"context"
	"math"

	"github.com/fempde/fempde/fem"
	"github.com/fempde/fempde/internal/dense"
	"github.com/fempde/fempde/internal/scalar"
	"github.com/fempde/fempde/pde"
	"github.com/fempde/fempde/solvers"
	"gonum.org/v1/gonum/floats"
)

// Energy is the kinetic energy g_h(ξ, ξ) as an optimiser needs it. Where [Form]
// takes a formula for each direction, Energy takes arrays over the points of a
// quadrature and gives the derivatives in all directions at once, as weights on
// those points. They are the exact derivatives of the discrete energy.
//
// Below, h moves by η and ξ by ζ, and a tilde means "less its mean under ρ". The
// energy is the maximum over ψ of L = 2 E[ξ̃ ψ̃] − E|∇ψ|².
type Energy struct {
	Value float64
	// Mass is each point's share of the density.
	Mass []float64

	system *system
	// rho is Mass without the quadrature's weights, in the system's units.
	rho       []float64
	rate, psi []float64
	velocity  pde.Points
	// surplus is 2 ξ̃ ψ̃ − |∇ψ|², less its mean.
	surplus []float64
}

// Covector is the linear function Σ H[i]·η[i] + Rate[i]·ζ[i], summed over the points.
type Covector struct{ H, Rate []float64 }

// within returns a batch's part of an array over all the points.
func within(b *fem.Batch, values []float64) []float64 {
	return values[b.First*(len(b.W)/b.Cells):][:len(b.W)]
}

// NewEnergy solves for the potential of the rate ξ under the density exp(h). Both
// are given at the points of q, cell after cell; q is a rule on V, whose mesh
// must be connected.
func NewEnergy(ctx context.Context, V *fem.Space, q *fem.Quadrature, h, rate []float64) (*Energy, error) {
	n, heaviest := len(h), floats.MaxIdx(h)
	if !scalar.Finite(h[heaviest]) {
		return nil, pde.Refuse(key, "the density is zero, infinite or undefined")
	}
	w := &weighting{rates: rates{keys: []string{key}, units: []float64{0}},
		shift: h[heaviest], typical: []float64{rate[heaviest]}, tabulated: [][]float64{h, rate}}
	arrays := pde.NewPoints(5+V.Mesh.Dim, n)
	e := &Energy{Mass: arrays[0], rho: arrays[1], rate: arrays[2], psi: arrays[3], surplus: arrays[4], velocity: arrays[5:]}
	options := solveOptions{Options: solvers.Options{Method: solvers.Direct}, clock: new(clock)}
	options.visit = func(b *fem.Batch, c coefficients) {
		copy(within(b, e.rho), c.rho)
		copy(within(b, e.rate), c.rates[0])
		floats.MulTo(within(b, e.Mass), c.rho, b.W)
	}
	var err error
	if e.system, err = solveSystem(ctx, V, q, w, options); err != nil {
		return nil, err
	}
	floats.Scale(1/e.system.mass, e.Mass)
	q.ForBatches(func(b *fem.Batch) {
		b.Values(within(b, e.psi), e.Potential())
		b.Gradient(e.velocityOn(b), e.Potential())
	})
	e.Value = e.system.energy(0)
	e.centre(e.rate)
	e.centre(e.psi)
	for i := range e.surplus {
		e.surplus[i] = 2 * e.rate[i] * e.psi[i]
		for _, v := range e.velocity {
			e.surplus[i] -= v[i] * v[i]
		}
	}
	if math.IsNaN(e.centre(e.surplus)) {
		return nil, pde.Refuse(key, "the velocity overflows")
	}
	return e, nil
}

// Potential returns ψ, up to a constant. Its gradient is the velocity.
func (e *Energy) Potential() *fem.Function { return e.system.potentials[0] }

func (e *Energy) velocityOn(b *fem.Batch) [][]float64 {
	v := make([][]float64, len(e.velocity))
	for k := range v {
		v[k] = within(b, e.velocity[k])
	}
	return v
}

// centre takes the mean out of f, and returns it.
func (e *Energy) centre(f []float64) (mean float64) {
	mean = floats.Dot(e.Mass, f)
	floats.AddConst(-mean, f)
	return mean
}

// weigh turns a function into the weights that take its covariance with another.
func (e *Energy) weigh(f []float64) {
	mean, mass := floats.Dot(e.Mass, f), e.Mass[:len(f)]
	for i, value := range f {
		f[i] = mass[i] * (value - mean)
	}
}

// Gradient sets dst to the derivative, E[η̃ (2 ξ̃ ψ̃ − |∇ψ|²)] + 2 E[ζ̃ ψ̃].
func (e *Energy) Gradient(dst Covector) {
	for i, mass := range e.Mass {
		dst.H[i], dst.Rate[i] = mass*e.surplus[i], 2*mass*e.psi[i]
	}
}

// Curvature sets dst to the Gauss–Newton part of the second derivative, applied
// to (η, ζ), both of which it centres. That part is the positive form 2 E|∇χ|²,
// where χ is the change of ψ, found with the same factorisation:
//
//	E[∇χ·∇φ] = E[(ζ̃ + η̃ ξ̃) φ̃] − E[η̃ ∇ψ·∇φ]   for all φ.
func (e *Energy) Curvature(ctx context.Context, dst Covector, eta, zeta []float64) error {
	s := e.system
	e.centre(eta)
	e.centre(zeta)
	load := s.space.NewVector()
	s.q.ForBatches(func(b *fem.Batch) {
		addChange(b, load, within(b, e.rho), within(b, e.rate), e.velocityOn(b), within(b, eta), within(b, zeta))
	})
	s.solver.Centre(load, s.weights)
	chi, _, err := s.solver.Solve(ctx, load)
	if err != nil {
		return err
	}
	mean := s.mean(chi)
	s.q.ForBatches(func(b *fem.Batch) {
		ofH, ofRate, rate, slope := within(b, dst.H), within(b, dst.Rate), within(b, e.rate), b.Vector()
		b.Values(ofRate, chi)
		b.Gradient(slope, chi)
		for i, value := range ofRate {
			ofRate[i] = 2 * (value - mean)
			ofH[i] = ofRate[i] * rate[i]
		}
		for k, v := range e.velocityOn(b) {
			for i, dv := range slope[k] {
				ofH[i] -= 2 * v[i] * dv
			}
		}
	})
	e.weigh(dst.H)
	e.weigh(dst.Rate)
	return nil
}

// Remainder sets dst to what [Energy.Curvature] leaves out of the second
// derivative, for the same centred η and ζ. It is the second derivative of L at
// fixed ψ: a sum of cumulants, which needs no solve.
func (e *Energy) Remainder(dst Covector, eta, zeta []float64) {
	var withRate, withPsi float64
	for i, mass := range e.Mass {
		withRate += mass * eta[i] * e.rate[i]
		withPsi += mass * eta[i] * e.psi[i]
	}
	for i, psi := range e.psi {
		dst.H[i] = eta[i]*e.surplus[i] + 2*((zeta[i]-withRate)*psi-withPsi*e.rate[i])
		dst.Rate[i] = 2 * eta[i] * psi
	}
	e.weigh(dst.H)
	e.weigh(dst.Rate)
}

// Model returns a cheap likeness of the matrix of [Energy.Curvature] on n
// functions, taken first as η and then as ζ, in which χ too is kept to their span.
// values, and each axis of gradients, hold a row of n numbers for each point. The
// result is nil if rounding defeats it.
func (e *Energy) Model(n int, values []float64, gradients [][]float64) []float64 {
	const chunk = 128
	// The system holds the stiffness of the functions, bordered by their loads.
	size, means, least := 3*n, make([]float64, n), 1e-7*floats.Max(e.Mass)
	system, arrays := make([]float64, size*size), pde.NewPoints(2+len(gradients), chunk*n)
	dense.Gemm(1, n, len(e.Mass), 1, e.Mass, len(e.Mass), values, n, means, n)
	centred, tested, slopes, count := arrays[0], arrays[1], arrays[2:], 0
	for i, mass := range e.Mass {
		if root, at := math.Sqrt(mass), count*n; mass > least {
			floats.Scale(root, floats.SubTo(centred[at:][:n], values[i*n:][:n], means))
			floats.ScaleTo(tested[at:][:n], e.rate[i], centred[at:][:n])
			for k, slope := range slopes {
				floats.AddScaled(tested[at:][:n], -e.velocity[k][i], floats.ScaleTo(slope[at:][:n], root, gradients[k][i*n:][:n]))
			}
			count++
		}
		if count == chunk || i == len(e.Mass)-1 {
			for _, slope := range slopes {
				addUpper(system, size, slope, count, n)
			}
			dense.GemmTN(n, n, count, 1, tested, n, centred, n, system[n:], size)
			addUpper(system[2*n:], size, centred, count, n)
			count = 0
		}
	}
	// Constants, and functions that live away from the mass, have no stiffness.
	trace := 0.0
	for k := range n {
		trace += system[k*(size+1)]
		for l := range k {
			system[k*size+2*n+l] = system[l*size+2*n+k]
		}
	}
	for k := range n {
		system[k*(size+1)] += 1e-12 * trace
	}
	if !dense.Eliminate(size, n, system, size) {
		return nil
	}
	model := make([]float64, 4*n*n)
	for i := range 2 * n {
		for j := range 2 * n {
			model[i*2*n+j] = -2 * system[(n+min(i, j))*size+n+max(i, j)]
		}
	}
	return model
}

// addUpper adds AᵀA, for A with n columns, to at least the upper triangle of sum.
func addUpper(sum []float64, stride int, a []float64, rows, n int) {
	const strip = 24
	for i := 0; i < n; i += strip {
		dense.GemmTN(min(strip, n-i), n-i, rows, 1, a[i:], n, a[i:], n, sum[i*stride+i:], stride)
	}
}
