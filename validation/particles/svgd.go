package particles

import (
	"cmp"
	"context"
	"math"
	"math/rand/v2"
	"slices"

	"gonum.org/v1/gonum/floats"

	"github.com/fempde/fempde/internal/par"
	"github.com/fempde/fempde/internal/region"
	"github.com/fempde/fempde/internal/simd"
	"github.com/fempde/fempde/pde"
	"github.com/fempde/fempde/pde/svgd"
	"github.com/fempde/fempde/validation/internal/law"
	"github.com/fempde/fempde/validation/internal/limit"
	"github.com/fempde/fempde/validation/internal/pairs"
)

// SVGD moves particles by Stein variational gradient descent,
//
//	ẋᵢ = (1/N) Σⱼ −K(xᵢ, xⱼ) ∇V(xⱼ) + ∇₂K(xᵢ, xⱼ),  K(x, y) = w(x) k(x − y) w(y),
//
// with the Runge–Kutta pair of Bogacki and Shampine, of order 3. With a share of Langevin's
// dynamics they take the steps of [Diffusion].
//
// For the local equation k is a Gaussian. Unless the problem gives a bandwidth, that
// is σ = ℓ·N^(−1/4), which makes the bias as small as the noise. ℓ is the spread of a
// Gaussian with the entropy of the particles, and follows them as they move.
func SVGD(ctx context.Context, problem svgd.Problem, o Options) (*Result, error) {
	problem.Complete()
	if err := problem.Check(); err != nil && problem.Domain.Shape == nil {
		return nil, err
	}
	switch {
	case problem.Domain.Shape != nil:
		return nil, pde.Refuse("domain", "SVGD particles need the whole line or plane, since at a wall they disagree with the equation; exact draws can be had")
	case problem.Gradient == nil || problem.Minorant != nil && problem.MinorantGradient == nil:
		return nil, pde.Refuse("svgd.potential", "particles need its gradient, and that of any minorant")
	}
	p, err := newPlan(&problem.Settings, problem.Domain.Dim, o)
	if err != nil {
		return nil, err
	}
	// A system works with its pull, the next step and four stages, and sorted copies for its sums.
	const workingCopies = 9
	if err := limit.Memory(8 * float64(p.dim) * float64(p.total()*len(p.Times)+workingCopies*p.Particles)); err != nil {
		return nil, err
	}
	x, err := p.begin(ctx, func() (*law.Law, error) {
		return law.OfFormula(ctx, problem.Domain, region.Density{Key: "svgd.initial", Log: problem.LogInitial, Time: p.start})
	})
	if err != nil {
		return nil, err
	}
	// Where the paths are rough or only a device, it would be waste to follow them closely.
	tolerance := 3e-6
	if singular := problem.Kernel == svgd.Bessel && p.dim == 2; o.Plain || singular || problem.Kernel == svgd.Local || p.Particles > 20_000 {
		tolerance = min(5e-4, 0.02/math.Sqrt(float64(p.Particles)))
	}
	return p.run(ctx, x, p.Particles, func(_ int, x pde.Points, rng *rand.Rand) mover {
		s := &stein{Problem: &problem, sums: pairs.Stein{Bessel: problem.Kernel == svgd.Bessel}, pull: pde.NewPoints(len(x), x.Len())}
		if problem.Langevin > 0 {
			return newNoisy(s, p, x, rng)
		}
		return newIntegrator(s, x, tolerance)
	})
}

// stein is the velocity of one system of SVGD particles.
type stein struct {
	*svgd.Problem
	sums   pairs.Stein
	radial pairs.Radial
	median pairs.Median
	pull   pde.Points
	// weights holds w, and spare is scratch for it.
	weights, spare []float64
	bandwidth      float64
}

// velocity sets out to the velocity of the particles x, which are finite.
func (s *stein) velocity(out, x pde.Points, t float64) error {
	if rule := s.Bandwidth; rule.At != nil {
		median := 0.0
		if rule.UsesMedian {
			median = s.median.Of(x)
		}
		var err error
		if s.bandwidth, err = rule.Checked(t, median); err != nil {
			return err
		}
	}
	sigma, factor := s.bandwidth, 1/float64(x.Len())
	if s.Kernel == svgd.RBF {
		sigma, factor = math.Sqrt(s.bandwidth/2), factor*math.Pow(math.Pi*s.bandwidth, float64(len(x))/2)
	}
	s.weigh(x, t)
	if s.Kernel == svgd.IMQ || s.Kernel == svgd.Radial {
		s.radial.Sum(out, x, s.pull, s.weights, s.Profile, s.bandwidth)
	} else {
		s.sums.Sum(out, x, s.pull, s.weights, sigma)
	}
	for k := range out {
		if floats.Scale(factor, out[k]); s.weights != nil {
			floats.Mul(out[k], s.weights)
		}
	}
	return nil
}

// weigh sets the weights w = exp(V − 𝕍/2) and the pull ∇w − w∇V, which is −w∇𝕍/2. Without a
// minorant, w = 1 and the pull is −∇V.
func (s *stein) weigh(x pde.Points, t float64) {
	if s.Minorant == nil {
		evaluate(s.Gradient, s.pull, x, t)
		for k := range s.pull {
			floats.Scale(-1, s.pull[k])
		}
		return
	}
	if s.weights == nil {
		s.weights, s.spare = make([]float64, x.Len()), make([]float64, x.Len())
	}
	evaluate(pde.Stack(s.Potential, s.Minorant), pde.Points{s.weights, s.spare}, x, t)
	floats.AddScaled(s.weights, -0.5, s.spare)
	simd.Exp(s.weights, s.weights)
	evaluate(s.MinorantGradient, s.pull, x, t)
	for k := range s.pull {
		floats.Mul(s.pull[k], s.weights)
		floats.Scale(-0.5, s.pull[k])
	}
}

// adapt lets the local equation's own bandwidth follow the particles between steps. It
// reports whether that has changed.
func (s *stein) adapt(x pde.Points) bool {
	if s.Bandwidth.At != nil {
		return false
	}
	sigma := entropyLength(x) / math.Sqrt(math.Sqrt(float64(x.Len())))
	if math.Abs(sigma-s.bandwidth) < 0.1*sigma {
		return false
	}
	s.bandwidth = sigma
	return true
}

// entropyLength returns the spread of the round Gaussian whose entropy is that of x, as
// estimated from the distances of some of the points to their near neighbours.
func entropyLength(x pde.Points) float64 {
	const probes, others, rank = 96, 768, 4
	n, dim := x.Len(), float64(len(x))
	stride, logs, count := par.Chunks(n, others), 0.0, 0.0
	for i := 0; i < n; i += stride * par.Chunks(n/stride, probes) {
		nearest := slices.Repeat([]float64{math.Inf(1)}, rank+1) // the point itself is the first
		for j := 0; j < n; j += stride {
			squared := 0.0
			for _, coordinate := range x {
				squared += (coordinate[i] - coordinate[j]) * (coordinate[i] - coordinate[j])
			}
			for k := rank; k >= 0 && squared < nearest[k]; k-- {
				if k < rank {
					nearest[k+1] = nearest[k]
				}
				nearest[k] = squared
			}
		}
		if reach := nearest[rank]; reach > 0 && !math.IsInf(reach, 1) {
			logs, count = logs+math.Log(reach)/2, count+1
		}
	}
	if count == 0 {
		return cmp.Or(bulkSpread(x), 1)
	}
	ball := []float64{2, math.Pi}[len(x)-1]
	return math.Exp(logs/count) * math.Pow(ball*float64(n/stride)/(rank-0.5), 1/dim) / math.Sqrt(2*math.Pi*math.E)
}
