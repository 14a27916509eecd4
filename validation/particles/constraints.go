package particles

import (
	"fmt"
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"

	"github.com/fempde/fempde/internal/par"
	"github.com/fempde/fempde/internal/scalar"
	"github.com/fempde/fempde/pde"
	"github.com/fempde/fempde/pde/coulomb"
	"github.com/fempde/fempde/validation/internal/wall"
)

// statistic is a smooth constraint: on the mean of a function over the particles, or
// over their pairs.
type statistic struct {
	coulomb.Constraint
	// even says that the pair function is, which halves the work.
	even bool
	// diagonal is the pair function at zero, or zero if that is not finite.
	diagonal float64
}

// quota bounds the number of particles in a region.
type quota struct {
	*wall.Wall
	least, most int
	// number is that of the constraint, and share what an equality asks for.
	number int
	share  float64
}

func (g *gas) readConstraints() error {
	for i, c := range g.problem.Constraints {
		switch {
		case c.Inside != nil:
			rim, err := wall.New(c.Inside)
			if err != nil {
				return err
			}
			g.quotas = append(g.quotas, newQuota(rim, i, c, g.Particles))
		case c.Statistic.Gradient == nil && c.Pair.Gradient == nil:
			return pde.Refuse(fmt.Sprint("coulomb.constraint.", i), "particles need its gradient")
		default:
			g.statistics = append(g.statistics, newStatistic(c, g.dim))
		}
	}
	return nil
}

func newQuota(rim *wall.Wall, number int, c coulomb.Constraint, n int) quota {
	const rounding = 1e-9
	q, count := quota{Wall: rim, most: n, number: number, share: math.NaN()}, min(max(c.Bound, 0), 1)*float64(n)
	switch c.Relation {
	case coulomb.AtLeast:
		q.least = int(math.Ceil(count - rounding))
	case coulomb.AtMost:
		q.most = int(count + rounding)
	default:
		q.least, q.most, q.share = int(math.Round(count)), int(math.Round(count)), c.Bound
	}
	return q
}

func newStatistic(c coulomb.Constraint, dim int) statistic {
	s := statistic{Constraint: c}
	if c.Pair.Value == nil {
		return s
	}
	// Differences of many sizes and directions, then their opposites, then zero.
	const probes = 64
	d, values := pde.NewPoints(dim, 2*probes+1), make([]float64, 2*probes+1)
	for k := range d {
		for i := range probes {
			d[k][i] = math.Exp(float64(i-probes/2)/4) * math.Cos(float64(i+2*k))
			d[k][probes+i] = -d[k][i]
		}
	}
	c.Pair.Value(values, d, 0)
	if s.even = floats.Same(values[:probes], values[probes:2*probes]); scalar.Finite(values[2*probes]) {
		s.diagonal = values[2*probes]
	}
	return s
}

// slack turns a bound into an equality: the statistic exceeds the bound by scale·|u|, for
// a further coordinate u that feels no force. Integrating u out leaves exactly the
// conditioning on the bound, whether that is active or not.
type slack struct {
	scale float64
	// typical is the running mean of the excess.
	typical float64
}

// constrain sets the residuals and normals of s.
func (w *walker) constrain(s *state) {
	n := w.Particles
	for a, c := range w.statistics {
		slopes, value, size := w.points(s.normals[a]), 0.0, 0.0
		if c.Pair.Value != nil {
			value, size = c.overPairs(slopes, s.x)
		} else {
			values := w.scratch[0]
			c.Statistic.Value(values, s.x, 0)
			c.Statistic.Gradient(slopes, s.x, 0)
			floats.Scale(1/float64(n), s.normals[a])
			value, size = floats.Sum(values)/float64(n), floats.Norm(values, 1)/float64(n)
		}
		w.spacing.pullBack(s.normals[a])
		u := s.q[w.dim*n+a]
		s.normals[a][w.dim*n+a] = -float64(c.Relation) * math.Copysign(w.slacks[a].scale, u)
		s.residuals[a], s.sizes[a] = value-c.Bound+s.normals[a][w.dim*n+a]*u, size+math.Abs(c.Bound)
	}
}

// overPairs returns the mean of the pair function over all n² pairs, and of its absolute
// value. It sets slopes to the mean's gradient.
func (c *statistic) overPairs(slopes, x pde.Points) (value, size float64) {
	const bands, leastBand = 8, 64
	n, dim := x.Len(), len(x)
	// Pairing each particle with the one a fixed shift ahead makes whole rows of work.
	shifts, factor := n-1, 1/float64(n*n)
	if c.even {
		shifts, factor = n/2, 2*factor
	}
	grain := max(par.Chunks(shifts, bands), leastBand)
	parts, totals := make([]pde.Points, par.Chunks(shifts, grain)), make([][2]float64, par.Chunks(shifts, grain))
	par.For(shifts, grain, func(_, lo, hi int) {
		sum, d, gradient, values := pde.NewPoints(dim, n), pde.NewPoints(dim, n), pde.NewPoints(dim, n), make([]float64, n)
		for shift := lo + 1; shift <= hi; shift++ {
			for k := range d {
				floats.SubTo(d[k][:n-shift], x[k][:n-shift], x[k][shift:])
				floats.SubTo(d[k][n-shift:], x[k][n-shift:], x[k][:shift])
			}
			c.Pair.Value(values, d, 0)
			c.Pair.Gradient(gradient, d, 0)
			weight := factor
			if c.even && 2*shift == n {
				weight /= 2 // this row holds each of its pairs twice
			}
			totals[lo/grain][0] += weight * floats.Sum(values)
			totals[lo/grain][1] += weight * floats.Norm(values, 1)
			for k := range sum {
				floats.AddScaled(sum[k], weight, gradient[k])
				floats.AddScaled(sum[k][shift:], -weight, gradient[k][:n-shift])
				floats.AddScaled(sum[k][:shift], -weight, gradient[k][n-shift:])
			}
		}
		parts[lo/grain] = sum
	})
	assign(slopes, parts[0])
	for band, part := range parts {
		if value, size = value+totals[band][0], size+totals[band][1]; band > 0 {
			addScaled(slopes, slopes, 1, part)
		}
	}
	return value + c.diagonal/float64(n), size
}

// openSlacks gives each bound the excess that the start has, or a small one.
func (w *walker) openSlacks() {
	w.constrain(w.now)
	for a, c := range w.statistics {
		if c.Relation != coulomb.Equals {
			excess := max(float64(c.Relation)*w.now.residuals[a], w.now.sizes[a]/w.beta)
			// So small a scale leaves it to the particles to meet the bound.
			w.slacks[a] = slack{scale: 1e-3 * floats.Norm(w.now.normals[a], 2), typical: excess}
			w.now.q[w.dim*w.Particles+a] = excess / w.slacks[a].scale
		}
	}
	w.constrain(w.now)
}

// scaleSlacks makes step k of the warm-up change each excess by a small share of its
// typical size. That size is of order 1/n² for an active bound, and 1 for an idle one.
func (w *walker) scaleSlacks(k int) {
	const share = 0.1
	for a, c := range w.statistics {
		if c.Relation == coulomb.Equals {
			continue
		}
		s, place := &w.slacks[a], w.dim*w.Particles+a
		s.typical += (s.scale*math.Abs(w.now.q[place]) - s.typical) / (8 + float64(k)/4)
		change := share * s.typical * math.Sqrt(w.beta) / w.dt / s.scale
		s.scale *= change
		w.now.q[place] /= change
		w.now.normals[a][place] *= change
	}
}

// count counts the particles in each region, and reports whether every quota is met.
func (w *walker) count(s *state) bool {
	met := true
	for j, q := range w.quotas {
		s.counts[j] = len(q.members(s.x, true))
		met = met && q.least <= s.counts[j] && s.counts[j] <= q.most
	}
	return met
}

// members returns the numbers of the particles that are inside the region, or outside it.
func (q quota) members(x pde.Points, inside bool) []int {
	numbers := make([]int, 0, x.Len())
	for i := range x.Len() {
		if q.Contains(wall.At(x, i)) == inside {
			numbers = append(numbers, i)
		}
	}
	return numbers
}

// raiseMirrors lists what reflects in a step from s: any wall, and the rim of a region
// that is full, or that has none to spare.
func (w *walker) raiseMirrors(s *state) {
	if w.mirrors = w.mirrors[:0]; w.wall != nil {
		w.mirrors = append(w.mirrors, wall.Mirror{Wall: w.wall, Side: wall.Inner})
	}
	for j, q := range w.quotas {
		if s.counts[j] == q.most {
			w.mirrors = append(w.mirrors, wall.Mirror{Wall: q.Wall, Side: wall.Outer})
		}
		if s.counts[j] == q.least {
			w.mirrors = append(w.mirrors, wall.Mirror{Wall: q.Wall, Side: wall.Inner})
		}
	}
}

// constraintError returns the most by which the chain's state misses a constraint. The
// share of particles in a region can equal only a multiple of 1/n.
func (w *walker) constraintError() float64 {
	misses := slices.Clone(w.now.residuals)
	for j, q := range w.quotas {
		if !math.IsNaN(q.share) {
			misses = append(misses, float64(w.now.counts[j])/float64(w.Particles)-q.share)
		}
	}
	return floats.Norm(misses, math.Inf(1))
}
