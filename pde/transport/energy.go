package transport

import (
	"context"
	"math"

	"gonum.org/v1/gonum/floats"

	"github.com/fempde/fempde/fem"
	"github.com/fempde/fempde/internal/scalar"
	"github.com/fempde/fempde/pde"
	"github.com/fempde/fempde/solvers"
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
	// Rate is ξ̃ at the points, and Velocity is ∇ψ.
	Rate     []float64
	Velocity pde.Points

	system *system
	// rho is Mass without the quadrature's weights, in the system's units.
	rho []float64
	psi []float64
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
	e := &Energy{Mass: arrays[0], rho: arrays[1], Rate: arrays[2], psi: arrays[3], surplus: arrays[4], Velocity: arrays[5:]}
	options := solveOptions{Options: solvers.Options{Method: solvers.Direct}, clock: new(clock)}
	options.visit = func(b *fem.Batch, c coefficients) {
		copy(within(b, e.rho), c.rho)
		copy(within(b, e.Rate), c.rates[0])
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
	e.centre(e.Rate)
	e.centre(e.psi)
	for i := range e.surplus {
		e.surplus[i] = 2 * e.Rate[i] * e.psi[i]
		for _, v := range e.Velocity {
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
	v := make([][]float64, len(e.Velocity))
	for k := range v {
		v[k] = within(b, e.Velocity[k])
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
		addChange(b, load, within(b, e.rho), within(b, e.Rate), e.velocityOn(b), within(b, eta), within(b, zeta))
	})
	s.solver.Centre(load, s.weights)
	chi, _, err := s.solver.Solve(ctx, load)
	if err != nil {
		return err
	}
	mean := s.mean(chi)
	s.q.ForBatches(func(b *fem.Batch) {
		ofH, ofRate, rate, slope := within(b, dst.H), within(b, dst.Rate), within(b, e.Rate), b.Vector()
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
		withRate += mass * eta[i] * e.Rate[i]
		withPsi += mass * eta[i] * e.psi[i]
	}
	for i, psi := range e.psi {
		dst.H[i] = eta[i]*e.surplus[i] + 2*((zeta[i]-withRate)*psi-withPsi*e.Rate[i])
		dst.Rate[i] = 2 * eta[i] * psi
	}
	e.weigh(dst.H)
	e.weigh(dst.Rate)
}
