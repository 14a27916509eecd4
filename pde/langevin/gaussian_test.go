package langevin

import (
	"math"
	"slices"

	"gonum.org/v1/gonum/mat"
	"gonum.org/v1/gonum/stat/distmv"

	"github.com/fempde/fempde/pde"
)

// gaussian is a problem whose solution stays Gaussian: centred marginals, a cost
// zᵀCz/2 and a Gaussian start. Its covariance obeys an ordinary differential equation.
type gaussian struct {
	dimension  int
	epsilon    float64
	projection Projection
	// marginals is block diagonal. start is nil for the product.
	marginals, cost, start *mat.Dense
}

func square(entries ...float64) *mat.Dense {
	n := int(math.Sqrt(float64(len(entries))))
	return mat.NewDense(n, n, entries)
}

// twoOnTheLine has the quadratic cost, the variances 1 and b, and the covariance s at the start.
func twoOnTheLine(b, s, epsilon float64) gaussian {
	return gaussian{dimension: 1, epsilon: epsilon, marginals: square(1, 0, 0, b), cost: square(1, -1, -1, 1), start: square(1, s, s, b)}
}

func twoOnThePlane(projection Projection, marginals *mat.Dense) gaussian {
	return gaussian{dimension: 2, epsilon: 1.5, projection: projection, marginals: marginals,
		cost: square(1, 0, -1, 0, 0, 1, 0, -1, -1, 0, 1, 0, 0, -1, 0, 1)}
}

func inverse(a mat.Matrix) *mat.Dense {
	var b mat.Dense
	if err := b.Inverse(a); err != nil {
		panic(err)
	}
	return &b
}

func product(factors ...mat.Matrix) *mat.Dense {
	var p mat.Dense
	p.Product(factors...)
	return &p
}

// plus returns a + scale·b.
func plus(a mat.Matrix, scale float64, b mat.Matrix) *mat.Dense {
	var sum mat.Dense
	sum.Apply(func(i, j int, v float64) float64 { return v + scale*b.At(i, j) }, a)
	return &sum
}

// form returns the function scale·zᵀMz.
func form(scale float64, m mat.Matrix) pde.Func {
	return func(out []float64, x pde.Points, _ float64) {
		clear(out)
		for a := range x {
			for b := range x {
				entry := scale * m.At(a, b)
				for i := range out {
					out[i] += entry * x[a][i] * x[b][i]
				}
			}
		}
	}
}

func (g gaussian) size() int { return g.cost.RawMatrix().Rows }

func (g gaussian) block(m *mat.Dense, k int) *mat.Dense {
	return m.Slice(k*g.dimension, (k+1)*g.dimension, k*g.dimension, (k+1)*g.dimension).(*mat.Dense)
}

func (g gaussian) problem(tolerance float64, times ...float64) Problem {
	p := Problem{Dimension: g.dimension, Epsilon: g.epsilon, Projection: g.projection, Cost: form(0.5, g.cost)}
	for k := range g.size() / g.dimension {
		p.Marginals = append(p.Marginals, Marginal{Potential: form(0.5, inverse(g.block(g.marginals, k)))})
	}
	if g.start != nil {
		p.LogInitial = form(-0.5, inverse(g.start))
	}
	p.Tolerance, p.Time = tolerance, pde.Time{End: slices.Max(times), Outputs: times}
	p.Probes = pde.PointsOf(make([]float64, g.size()), []float64{0.6, 0.3, 0.7, -0.2}[:g.size()])
	p.Observables = []pde.Observable{{Name: "ends", Func: func(out []float64, x pde.Points, _ float64) {
		for i := range out {
			out[i] = x[0][i] * x[len(x)-1][i]
		}
	}}}
	return p
}

// project returns the matrix of the projection of the field z ↦ Mz, under the covariance s.
func (g gaussian) project(m, s *mat.Dense) *mat.Dense {
	all := mat.NewDense(g.size(), g.size(), nil)
	for k := range g.size() / g.dimension {
		own := g.block(s, k)
		mean := product(g.block(product(m, s), k), inverse(own))
		if g.projection == Gradient && g.dimension == 2 {
			// Take off the rotation that is orthogonal to every gradient.
			curl := product(square(0, 1, -1, 0), inverse(own))
			mean = plus(mean, -(mean.At(0, 1)-mean.At(1, 0))/(curl.At(0, 1)-curl.At(1, 0)), curl)
		}
		g.block(all, k).Copy(mean)
	}
	return all
}

func (g gaussian) rate(s *mat.Dense) *mat.Dense {
	half := product(plus(plus(g.project(g.cost, s), -1, g.cost), -g.epsilon, inverse(g.marginals)), s)
	rate := plus(half, 1, half.T())
	for a := range g.size() {
		rate.Set(a, a, rate.At(a, a)+2*g.epsilon)
	}
	return rate
}

// covariance returns that of the solution at time t, by the classical Runge–Kutta method.
func (g gaussian) covariance(t float64) *mat.Dense {
	s, steps := g.start, math.Ceil(200*min(t, 1)+10*t)
	if s == nil {
		s = g.marginals
	}
	for range int(steps) {
		h := t / steps
		k1 := g.rate(s)
		k2 := g.rate(plus(s, h/2, k1))
		k3 := g.rate(plus(s, h/2, k2))
		s = plus(s, h/6, plus(plus(k1, 1, g.rate(plus(s, h, k3))), 2, plus(k2, 1, k3)))
	}
	return s
}

// plan returns the plan's covariance, by Sinkhorn's iteration on its inverse.
func (g gaussian) plan() *mat.Dense {
	precision := plus(inverse(g.marginals), 1/g.epsilon, g.cost)
	for range 100 + int(20/g.epsilon) {
		for k := range g.size() / g.dimension {
			own := g.block(precision, k)
			own.Add(own, plus(inverse(g.block(g.marginals, k)), -1, inverse(g.block(inverse(precision), k))))
		}
	}
	return inverse(precision)
}

func normal(covariance *mat.Dense) *distmv.Normal {
	n := covariance.RawMatrix().Rows
	law, _ := distmv.NewNormal(make([]float64, n), mat.NewSymDense(n, covariance.RawMatrix().Data), nil)
	return law
}

func divergence(a, b *mat.Dense) float64 {
	return distmv.KullbackLeibler{}.DistNormal(normal(a), normal(b))
}

// numbers returns what a frame of covariance s should report.
func (g gaussian) numbers(s *mat.Dense, probes pde.Points) map[string]float64 {
	plan := g.plan()
	cost, score := mat.Trace(product(g.cost, s))/2, plus(inverse(plan), -1, inverse(s))
	projected := plus(score, -1, g.project(score, s))
	conditional := g
	conditional.projection = Conditional
	miss := plus(conditional.project(g.cost, s), -1, conditional.project(g.cost, plan))
	numbers := map[string]float64{
		"cost":             cost,
		"energy":           cost + g.epsilon*divergence(s, g.marginals),
		"kl":               divergence(s, plan),
		"projected_fisher": mat.Trace(product(projected, s, projected.T())),
		"drift_error":      mat.Trace(product(miss, g.marginals, miss.T())),
		"observables.ends": s.At(0, g.size()-1),
		"probes.density.0": normal(s).Prob(probes.At(0)),
		"probes.density.1": normal(s).Prob(probes.At(1)),
	}
	if numbers["kl"] > 1e-6 {
		numbers["decay_rate"] = -mat.Trace(product(score, g.rate(s))) / 2 / numbers["kl"]
	}
	return numbers
}
