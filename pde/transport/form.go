package transport

import (
	"context"
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"

	"github.com/fempde/fempde/fem"
	"github.com/fempde/fempde/internal/scalar"
	"github.com/fempde/fempde/pde"
)

// Form is the transport form of one density on some rates, discretised on one
// space with one factorisation.
type Form struct {
	system    *system
	weighting *weighting
}

// NewForm solves for the potential of each rate under the density exp(logDensity),
// all at time t. On each component of the mesh, a rate's mean there is removed.
func NewForm(ctx context.Context, V *fem.Space, t float64, logDensity pde.Func, of ...pde.Func) (*Form, error) {
	r := rates{keys: slices.Repeat([]string{"rate"}, len(of)), units: make([]float64, len(of))}
	r.eval = func(h []float64, rates [][]float64, x pde.Points) {
		logDensity(h, x, t)
		pde.Stack(of...)(rates, x, t)
	}
	nodes, h := pde.Points(V.Nodes()), V.NewVector()
	logDensity(h, nodes, t)
	heaviest := slices.IndexFunc(h, scalar.Finite)
	if heaviest < 0 {
		return nil, pde.Refuse(key, "the density is zero or undefined at every node")
	}
	for i := range h {
		if scalar.Finite(h[i]) && h[i] > h[heaviest] {
			heaviest = i
		}
	}
	w := newWeighting(r, t, h[heaviest], math.Inf(1), nodes.At(heaviest))
	f := &Form{weighting: w}
	err := w.retry(func() (err error) {
		f.system, err = solveSystem(ctx, V, V.Quadrature(2*V.Degree+4), w, solveOptions{clock: new(clock)})
		return err
	})
	if err != nil {
		return nil, err
	}
	return f, nil
}

// Matrix returns g(ξₖ, ξₗ) for the rates.
func (f *Form) Matrix() *mat.SymDense {
	return mat.NewSymDense(len(f.system.loads), slices.Clone(f.system.form))
}

// Potential returns ψ for rate k, up to a constant. Its gradient is the velocity.
func (f *Form) Potential(k int) *fem.Function { return f.system.potentials[k] }

// perturbed calls body for each batch with ρ normalised, and with η and the
// rates less their means.
func (f *Form) perturbed(eta pde.Func, n int, body func(b *fem.Batch, c coefficients, eta, sums []float64)) []float64 {
	s := f.system
	on := func(b *fem.Batch) (coefficients, []float64) {
		// NewForm has already met any error.
		c, _ := f.weighting.on(b)
		values := b.Array()
		eta(values, b.X, f.weighting.time)
		for i := range c.rho {
			c.rho[i] /= s.mass
			for k, rate := range c.rates {
				rate[i] -= s.means[k]
			}
		}
		return c, values
	}
	mean := s.q.Integrate(1, func(b *fem.Batch, sums []float64) {
		c, eta := on(b)
		for i, w := range b.W {
			sums[0] += w * c.rho[i] * eta[i]
		}
	})[0]
	return s.q.Integrate(n, func(b *fem.Batch, sums []float64) {
		c, eta := on(b)
		for i := range eta {
			eta[i] -= mean
		}
		body(b, c, eta, sums)
	})
}

// Derivative returns the derivative of Matrix as the log-density moves in the
// direction η. It needs no solve: with tildes for "less its mean", the diagonal
// is E[η̃ (2 ξ̃ ψ̃ − |∇ψ|²)].
func (f *Form) Derivative(eta pde.Func) *mat.SymDense {
	s, n := f.system, len(f.system.loads)
	means := make([]float64, n)
	for k, psi := range s.potentials {
		means[k] = s.mean(psi)
	}
	return mat.NewSymDense(n, f.perturbed(eta, n*n, func(b *fem.Batch, c coefficients, eta, sums []float64) {
		psi, velocity := make([][]float64, n), make([][][]float64, n)
		for k := range n {
			psi[k], velocity[k] = b.Array(), b.Vector()
			b.Values(psi[k], s.potentials[k])
			b.Gradient(velocity[k], s.potentials[k])
			for l := range k + 1 {
				for i, w := range b.W {
					term := c.rates[k][i]*(psi[l][i]-means[l]) + c.rates[l][i]*(psi[k][i]-means[k])
					for axis := range b.X {
						term -= velocity[k][axis][i] * velocity[l][axis][i]
					}
					sums[l*n+k] += w * c.rho[i] * eta[i] * term
				}
			}
		}
	}))
}

// Linearise returns χ, the derivative of the potential of rate k as the
// log-density moves in the direction η. It solves
//
//	∫ ∇χ·∇φ ρ = ∫ (η̃ ξ̃ − Cov(η, ξ)) φ ρ − ∫ η̃ ∇ψ·∇φ ρ   for all φ.
func (f *Form) Linearise(ctx context.Context, k int, eta pde.Func) (*fem.Function, error) {
	s := f.system
	load := s.space.NewVector()
	f.perturbed(eta, 0, func(b *fem.Batch, c coefficients, eta, _ []float64) {
		velocity := b.Vector()
		b.Gradient(velocity, s.potentials[k])
		floats.Scale(s.mass, c.rho)
		addChange(b, load, c.rho, c.rates[k], velocity, eta, b.Array())
	})
	s.solver.Centre(load, s.weights)
	chi, _, err := s.solver.Solve(ctx, load)
	return chi, err
}

// addChange adds the load of the potential's change, ∫ (ζ + η ξ) φ ρ − ∫ η v·∇φ ρ, as the
// log-density moves by η and the rate ξ by ζ. All three have mean zero.
func addChange(b *fem.Batch, load, rho, rate []float64, velocity [][]float64, eta, zeta []float64) {
	source, weight, flux := b.Array(), b.Array(), b.Vector()
	for i := range source {
		source[i], weight[i] = rho[i]*(zeta[i]+eta[i]*rate[i]), -rho[i]*eta[i]
	}
	for k, v := range velocity {
		floats.MulTo(flux[k], weight, v)
	}
	b.AddSource(load, source)
	b.AddFlux(load, flux)
}
