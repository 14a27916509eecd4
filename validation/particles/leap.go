package particles

import (
	"math"

	"gonum.org/v1/gonum/spatial/r2"

	"github.com/fempde/fempde/internal/simd"
	"github.com/fempde/fempde/pde"
	"github.com/fempde/fempde/validation/internal/wall"
)

// marginalWeight returns the factor of V in a gas that it only just confines, without which n particles have no law.
// With it, V = ln(1 + |x|²) gives the spherical ensemble in the plane, and the circular one on the line.
func marginalWeight(n, dim int, dysonIndex float64) float64 {
	return (float64(n-1) + 2*float64(dim)/dysonIndex) / float64(n)
}

// leapEvery is the number of steps from one round of leaps to the next.
const leapEvery = 8

// loose reports whether the gas is so warm that neighbours pass each other, and their near misses keep the step short.
func (g *gas) loose() bool { return g.problem.Temperature*float64(g.Particles) > 2 }

// leaps reports whether single particles are moved too. No such move keeps a statistic.
func (w *walker) leaps() bool {
	return (w.heavy || w.loose()) && len(w.statistics) == 0 && w.spacing == nil
}

// leap offers some particles a long move each, by Metropolis's rule. In a loose gas that is as long as the
// gas is wide. In heavy tails it is as long as their distance, which steps that suit the bulk would never cover.
func (w *walker) leap() {
	const picked = 0.25
	n, x, moved := float64(w.Particles), w.now.x, 0
	ends, values := pde.NewPoints(w.dim, 2), make([]float64, 2)
	for range 1 + int(picked*n) {
		i := w.rng.IntN(w.Particles)
		logJacobian, offered := w.offer(ends, i)
		from, to := wall.At(ends, 0), wall.At(ends, 1)
		if !offered || w.wall != nil && !w.wall.Contains(to) || !w.keepsQuotas(from, to) {
			continue
		}
		w.problem.Potential.Value(values, ends, 0)
		if rise := w.weight*(values[1]-values[0])/n + w.repulsion(ends, i)/(n*n); math.Log(w.rng.Float64()) < logJacobian-w.beta*rise {
			for k := range x {
				x[k][i] = ends[k][1]
			}
			w.recount(from, to)
			moved++
		}
	}
	if w.leapt += (float64(moved)/n - w.leapt) / min(50, float64(w.done.Steps/leapEvery)); moved > 0 {
		w.weigh(w.now)
	}
}

// offer sets ends to where particle i is and where it may go. It offers nothing within the bulk of a cold gas.
func (w *walker) offer(ends pde.Points, i int) (logJacobian float64, offered bool) {
	const tails = 2
	stretch, before, after := w.rng.NormFloat64(), 0.0, 0.0
	for k, end := range ends {
		end[0], end[1] = w.now.x[k][i], w.rng.NormFloat64()
		before, after = math.Hypot(before, end[0]-w.centre[k][0]), math.Hypot(after, end[1])
	}
	for k, end := range ends {
		if w.heavy {
			end[1] = w.centre[k][0] + end[1]/after*before*math.Exp(stretch)
		} else {
			end[1] = end[0] + w.core*end[1]
		}
	}
	if w.heavy {
		return float64(w.dim) * stretch, before*min(1, math.Exp(stretch)) > tails*w.core
	}
	return 0, true
}

// repulsion returns twice the rise of the interaction of particle i with the others, from one of the ends to the other.
func (w *walker) repulsion(ends pde.Points, i int) float64 {
	work := w.scratch[0]
	for end, squares := range w.squares {
		clear(squares)
		for k, x := range w.now.x {
			simd.OpSub.Apply(work, x, ends[k][end:end+1], nil)
			simd.OpMulAdd.Apply(squares, work, work, squares)
		}
		squares[i] = 1
	}
	before, after := w.squares[0], w.squares[1]
	if w.dim < 3 {
		simd.OpDiv.Apply(work, before, after, nil)
		simd.Log(work, work)
		return simd.Sum(work)
	}
	for _, squares := range w.squares {
		simd.OpSqrt.Apply(squares, squares, nil, nil)
		simd.OpDiv.Apply(squares, []float64{2}, squares, nil)
	}
	return simd.Sum(after) - simd.Sum(before)
}

// crossing returns by how much a move changes the number of particles in a region.
func (q quota) crossing(from, to r2.Vec) int {
	switch before, after := q.Contains(from), q.Contains(to); {
	case before == after:
		return 0
	case after:
		return 1
	}
	return -1
}

func (w *walker) keepsQuotas(from, to r2.Vec) bool {
	for j, q := range w.quotas {
		if count := w.now.counts[j] + q.crossing(from, to); count < q.least || count > q.most {
			return false
		}
	}
	return true
}

func (w *walker) recount(from, to r2.Vec) {
	for j, q := range w.quotas {
		w.now.counts[j] += q.crossing(from, to)
	}
}
