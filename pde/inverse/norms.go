package inverse

import (
	"context"
	"math"

	"gonum.org/v1/gonum/floats"

	"github.com/fempde/fempde/fem"
	"github.com/fempde/fempde/internal/dense"
	"github.com/fempde/fempde/internal/par"
	"github.com/fempde/fempde/internal/scalar"
	"github.com/fempde/fempde/mesh"
	"github.com/fempde/fempde/pde"
	"github.com/fempde/fempde/solvers"
)

// norms holds the terms in μ and γ, which are the integral over time of
//
//	½ aᵀ·value·a + linear·a + constant + ½ ȧᵀ·rate·ȧ.
type norms struct {
	value, rate *solvers.CSR
	// linear and constant come from the offset. linear may be nil.
	linear   []float64
	constant float64
	// relativeError is the relative error of the integrals, where no two solves show it.
	relativeError float64
}

// penalty is norms on a timeline.
type penalty struct {
	*norms
	mass, stiffness *solvers.CSR
}

func newPenalty(n *norms, line timeline) penalty {
	mass, stiffness := line.matrices()
	return penalty{n, mass, stiffness}
}

// apply sets dst to the second derivative times x.
func (p penalty) apply(dst, x []float64) {
	n := p.value.Rows
	par.For(p.mass.Rows, 1+4096/n, func(_, lo, hi int) {
		value, rate := make([]float64, n), make([]float64, n)
		for i := lo; i < hi; i++ {
			clear(value)
			clear(rate)
			columns, masses := p.mass.Row(i)
			_, stiffnesses := p.stiffness.Row(i)
			for k, j := range columns {
				floats.AddScaled(value, masses[k], x[int(j)*n:][:n])
				floats.AddScaled(rate, stiffnesses[k], x[int(j)*n:][:n])
			}
			p.value.MulVec(dst[i*n:][:n], value)
			p.rate.MulVec(value, rate)
			floats.Add(dst[i*n:][:n], value)
		}
	})
}

// evaluate returns the penalty of a path, and its gradient.
func (p penalty) evaluate(x []float64) (value float64, gradient []float64) {
	gradient = make([]float64, len(x))
	p.apply(gradient, x)
	value = floats.Dot(gradient, x) / 2
	for i, n := 0, len(p.linear); i < p.mass.Rows && n > 0; i++ {
		_, masses := p.mass.Row(i)
		share := floats.Sum(masses)
		value += share * (p.constant + floats.Dot(p.linear, x[i*n:][:n]))
		floats.AddScaled(gradient[i*n:][:n], share, p.linear)
	}
	return value, gradient
}

// integrateNorms sets the norms of a basis, by adaptive quadrature over m.
func (b *basis) integrateNorms(ctx context.Context, m *mesh.Mesh, mu, gamma, tolerance float64) error {
	n := b.size()
	value, rate := solvers.NewBuilder(n, n), solvers.NewBuilder(n, n)
	b.quadratic = &norms{}
	if gamma > 0 {
		if err := b.checkSmooth(ctx, m); err != nil {
			return err
		}
	}
	if mu > 0 || gamma > 0 {
		g, err := b.integrateProducts(ctx, m, gamma > 0, tolerance)
		if err != nil {
			return err
		}
		whole := func(k, l int) float64 { return (mu+gamma*g.volume)*g.covariance(k, l) + gamma*g.derivatives(k, l) }
		b.quadratic = &norms{constant: whole(n, n) / 2, relativeError: g.relativeError}
		for k := range n {
			b.quadratic.linear = append(b.quadratic.linear, whole(n, k))
			for l := range n {
				value.Add(k, l, whole(k, l))
				rate.Add(k, l, mu*g.covariance(k, l))
			}
		}
	}
	b.quadratic.value, b.quadratic.rate = value.CSR(), rate.CSR()
	return nil
}

// products holds integrals over the domain of the orthonormal functions, with
// the offset as the last of them.
type products struct {
	volume, relativeError float64
	// sums holds the integral of each. pairs holds, for each pair, that of their
	// product and that of their derivatives' products.
	sums, pairs []fem.Integral
}

func pairIndex(k, l int) int { return max(k, l)*(max(k, l)+1) + 2*min(k, l) }

func (g products) covariance(k, l int) float64 {
	return (g.pairs[pairIndex(k, l)].Value - g.sums[k].Value*g.sums[l].Value/g.volume) / g.volume
}

func (g products) derivatives(k, l int) float64 { return g.pairs[pairIndex(k, l)+1].Value }

func (b *basis) integrateProducts(ctx context.Context, m *mesh.Mesh, derivatives bool, tolerance float64) (products, error) {
	n, centroid := b.size()+1, m.Centroid(0)
	level := b.jets(pde.PointsOf(centroid[:m.Dim]), false, 0)[n-1][0]
	integrals, err := fem.Integrate(ctx, m, 1+n+n*(n+1), tolerance, func(out, x [][]float64) {
		jets, points := b.jets(x, derivatives, level), len(out[0])
		for i := range out[0] {
			out[0][i] = 1
		}
		for k, jet := range jets {
			copy(out[1+k], jet)
			for l, other := range jets[:k+1] {
				pair := out[1+n+pairIndex(k, l):]
				floats.MulTo(pair[0], jet[:points], other[:points])
				clear(pair[1])
				for lo := points; lo < len(jet); lo += points {
					for i := range pair[1] {
						pair[1][i] += jet[lo+i] * other[lo+i]
					}
				}
			}
		}
	})
	if ctx.Err() != nil {
		return products{}, ctx.Err()
	}
	var g products
	if err == nil {
		g = products{volume: integrals[0].Value, sums: integrals[1 : 1+n], pairs: integrals[1+n:]}
	}
	for k := range len(g.sums) {
		for _, own := range g.pairs[pairIndex(k, k):][:2] {
			if own.Size > 0 {
				g.relativeError = max(g.relativeError, own.Error/own.Size)
			}
		}
	}
	if err != nil || !(g.relativeError < max(1e-10, 10*tolerance)) || !scalar.Finite(level) {
		return g, pde.Refuse(map[bool]string{false: "inverse.mu", true: "inverse.gamma"}[derivatives],
			"the norm that it weighs is infinite for the basis or the offset, which has a singularity or is −∞ on a region: make it zero")
	}
	return g, nil
}

// jets returns, for each orthonormal function and then the offset less level, its
// values at x, followed if asked by its first and second derivatives there. The
// mixed one is times √2, as it counts twice.
func (b *basis) jets(x pde.Points, derivatives bool, level float64) [][]float64 {
	n, dim, points, parts := b.size(), len(x), x.Len(), 1
	if derivatives {
		parts = 3 * dim
	}
	width := parts * points
	raw, mixed := make([]float64, (n+1)*width), make([]float64, n*width)
	for k, f := range append(b.functions[:n:n], b.offset) {
		if f.Value == nil {
			continue
		}
		jet := make([][]float64, parts)
		for i := range jet {
			jet[i] = raw[k*width+i*points:][:points]
		}
		f.Value(jet[0], x, 0)
		floats.AddConst(-append(b.means[:n:n], level)[k], jet[0])
		if derivatives {
			f.Gradient(jet[1:1+dim], x, 0)
			f.Hessian(jet[1+dim:], x, 0)
		}
		if derivatives && dim == 2 {
			floats.Scale(math.Sqrt2, jet[4])
		}
	}
	dense.Gemm(n, width, n, 1, b.mixing, n, raw, width, mixed, width)
	jets := make([][]float64, n, n+1)
	for k := range jets {
		jets[k] = mixed[k*width:][:width]
	}
	return append(jets, raw[n*width:])
}
