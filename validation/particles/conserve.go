package particles

import (
	"math"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"

	"github.com/fempde/fempde/internal/scalar"
	"github.com/fempde/fempde/pde"
)

// projection keeps the cloud's means of some statistics f at their first values, by a drift Σ λₖ M∇fₖ. As in SHAKE,
// the multipliers of a step are those with which it ends on the constraints. So they also make up
// for walls and births, and need no second derivatives.
type projection struct {
	*meanField
	// statistics gives each f, and gradients each ∇f in turn.
	statistics, gradients pde.VectorFunc
	// wanted holds the first values, and sizes those of each |f|.
	wanted, sizes, multipliers []float64
	// along holds each M∇f as the step applies it, and slopes is scratch of that shape. free is the drift without them.
	along, slopes, values, free pde.Points
}

func newProjection(f *meanField, x pde.Points) *projection {
	var gradients []pde.Func
	for _, statistic := range f.problem.Conserve {
		gradients = append(gradients, statistic.Gradient().Components(f.dim)...)
	}
	n, count := x.Len(), len(f.problem.Conserve)
	p := &projection{meanField: f, statistics: pde.Stack(f.problem.Conserve...), gradients: pde.Stack(gradients...), multipliers: make([]float64, count),
		along: pde.NewPoints(len(gradients), n), slopes: pde.NewPoints(len(gradients), n), values: pde.NewPoints(count, n), free: pde.NewPoints(f.dim, n)}
	evaluate(p.statistics, p.values, x, f.start)
	for _, values := range p.values {
		p.wanted, p.sizes = append(p.wanted, floats.Sum(values)), append(p.sizes, floats.Norm(values, 1))
	}
	return p
}

// of returns the vectors of statistic k.
func (p *projection) of(all pde.Points, k int) pde.Points { return all[k*p.dim:][:p.dim] }

// aim sets each M∇f at the points x of the latest stage.
func (p *projection) aim(all, x pde.Points, t float64) {
	x = p.wrapped(x)
	evaluate(p.gradients, all, x, t)
	each := make([]pde.Points, len(p.wanted))
	for k := range each {
		each[k] = p.of(all, k)
	}
	p.mobilise(x, t, each...)
}

// push adds Σ λₖ times the vectors of statistic k to a drift.
func (p *projection) push(drift, all pde.Points, multipliers []float64) {
	for k, multiplier := range multipliers {
		addScaled(drift, drift, multiplier, p.of(all, k))
	}
}

// miss returns by how much the sums over x fall short, and the largest of those in its own size.
func (p *projection) miss(x pde.Points) (gaps []float64, worst float64) {
	evaluate(p.statistics, p.values, p.wrapped(x), p.start)
	for k, values := range p.values {
		gaps = append(gaps, p.wanted[k]-floats.Sum(values))
		if p.sizes[k] == 0 {
			p.sizes[k] = floats.Norm(values, 1)
		}
		worst = max(worst, ratio(math.Abs(gaps[k]), p.sizes[k]))
	}
	return gaps, worst
}

// newton returns the multipliers that close some gaps, if they act on x for the given time. It is nil if there are none.
func (p *projection) newton(x pde.Points, gaps []float64, acting float64) []float64 {
	const rounding = 1e-13
	count := len(gaps)
	evaluate(p.gradients, p.slopes, p.wrapped(x), p.start)
	jacobian, scales := mat.NewDense(count, count, nil), make([]float64, count)
	for k := range count {
		for l := range count {
			for axis := range p.dim {
				jacobian.Set(k, l, jacobian.At(k, l)+acting*floats.Dot(p.of(p.slopes, k)[axis], p.of(p.along, l)[axis]))
			}
		}
		if size := math.Abs(jacobian.At(k, k)); size > 0 {
			scales[k] = 1 / math.Sqrt(size)
		}
	}
	// Least squares on the scaled matrix, since the statistics may depend on each other at these points.
	jacobian.Apply(func(k, l int, v float64) float64 { return v * scales[k] * scales[l] }, jacobian)
	var svd mat.SVD
	if !scalar.Finite(mat.Sum(jacobian)) || !svd.Factorize(jacobian, mat.SVDThin) || svd.Rank(rounding) == 0 {
		return nil
	}
	change := make([]float64, count)
	svd.SolveVecTo(mat.NewVecDense(count, change), mat.NewVecDense(count, floats.MulTo(gaps, gaps, scales)), svd.Rank(rounding))
	return floats.MulTo(change, change, scales)
}

// project repeats the move of a step with better multipliers, up to so many times. It reports whether the statistics are then kept.
func (s *heun) project(h, acting float64, rounds int) bool {
	const rounding, enough = 1e-14, 1e-9
	p, last := s.projection, math.Inf(1)
	for range rounds {
		gaps, worst := p.miss(s.next)
		if worst <= rounding || worst <= enough && worst > last/2 {
			return true
		}
		change := p.newton(s.next, gaps, acting)
		if last = worst; change == nil {
			return false
		}
		floats.Add(p.multipliers, change)
		p.push(s.before, p.along, change)
		s.move(h, acting)
	}
	return last <= enough
}

// predictProjected is [heun.predict] with the multipliers of Euler's step, to first order, in both drifts.
func (s *heun) predictProjected(t, h float64) {
	p := s.projection
	clear(p.multipliers)
	assign(s.before, p.free)
	s.euler(t, h)
	s.project(h, h, 1)
	s.drift(s.after, s.next, t+h)
	p.aim(p.slopes, s.next, t+h)
	p.push(s.after, p.slopes, p.multipliers)
}
