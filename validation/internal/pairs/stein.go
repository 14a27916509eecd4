package pairs

import (
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"

	"github.com/fempde/fempde/internal/convolve"
	"github.com/fempde/fempde/internal/par"
	"github.com/fempde/fempde/internal/simd"
)

// Stein sums the fields by which particles of Stein variational gradient descent move
// each other. It keeps its memory from call to call, and is not safe for concurrent use.
//
// Where the particles are dense, a grid carries the smooth part of the kernel, which
// for a Gaussian is all of it. The rest, and any pair with a stray particle, is summed
// directly over the pairs within reach. The error is below 10⁻⁵ of the typical field.
type Stein struct {
	// Bessel chooses the Green's function of 1 − σ²Δ instead of the density of N(0, σ²I).
	Bessel bool

	sources []source
	out     [][2]float64
	cells   cells
	// smooth sums the part that the grid carries, from the sources' columns.
	smooth  convolve.Stein
	columns [5][]float64
}

// Sum sets field to Σⱼ k(xᵢ − xⱼ) aⱼ − wⱼ ∇k(xᵢ − xⱼ) at each of the points x, which are
// finite. A nil w stands for ones. The plane's Bessel kernel, being singular, leaves out j = i.
func (s *Stein) Sum(field, x, a [][]float64, w []float64, sigma float64) {
	const grain = 1 << 14
	dim, n := len(x), len(x[0])
	s.sources, s.out = slices.Grow(s.sources[:0], n)[:n], slices.Grow(s.out[:0], n)[:n]
	par.For(n, grain, func(_, lo, hi int) {
		clear(s.out[lo:hi])
		for i := lo; i < hi; i++ {
			p := source{x: (x[0][i] - x[0][0]) / sigma, ax: a[0][i], w: 1 / sigma, number: i}
			if dim == 2 {
				p.y, p.ay = (x[1][i]-x[1][0])/sigma, a[1][i]
			}
			if w != nil {
				p.w *= w[i]
			}
			s.sources[i] = p
		}
	})
	factor := math.Pow(sigma, -float64(dim))
	switch {
	case !s.Bessel:
		factor /= gaussianMass(dim)
		s.gaussian(dim)
	case dim == 1:
		exponentials(s.out, s.sources)
	default:
		s.bessel()
	}
	par.For(n, grain, func(_, lo, hi int) {
		for k := range field {
			for i := lo; i < hi; i++ {
				field[k][i] = factor * s.out[i][k]
			}
		}
	})
}

func gaussianMass(dim int) float64 { return math.Pow(2*math.Pi, float64(dim)/2) }

type box struct{ lo, hi [2]float64 }

// split moves the stray particles to the end: those far from the bulk, in units of its
// width. It returns the box of the others.
func split(all []source, slack float64) (core, strays []source, b box) {
	const sample, outermost = 256, 0.02
	var allowed box
	for k := range 2 {
		var some []float64
		for i := 0; i < len(all); i += par.Chunks(len(all), sample) {
			some = append(some, [2]float64{all[i].x, all[i].y}[k])
		}
		first := int(outermost * float64(len(some)))
		partition(some, first, identity)
		lo := some[first]
		partition(some, len(some)-1-first, identity)
		hi := some[len(some)-1-first]
		allowed.lo[k], allowed.hi[k] = lo-(hi-lo)-slack, hi+(hi-lo)+slack
	}
	b, count := box{allowed.hi, allowed.lo}, 0
	for i := range all {
		x, y := all[i].x, all[i].y
		if x < allowed.lo[0] || x > allowed.hi[0] || y < allowed.lo[1] || y > allowed.hi[1] {
			continue
		}
		if x < b.lo[0] || x > b.hi[0] || y < b.lo[1] || y > b.hi[1] {
			b = box{[2]float64{min(b.lo[0], x), min(b.lo[1], y)}, [2]float64{max(b.hi[0], x), max(b.hi[1], y)}}
		}
		if i != count {
			all[i], all[count] = all[count], all[i]
		}
		count++
	}
	return all[:count], all[count:], b
}

// fewParticles is the most, on the line and in the plane, for which it is fastest to take every pair.
var fewParticles = [2]int{64, 250}

// withStrays adds the pairs of which one or both are strays.
func (s *Stein) withStrays(core, strays []source, p *profile) {
	near(s.out, core, strays, p)
	near(s.out, strays, strays, p)
	if len(strays) > fewParticles[0] {
		near(s.out, strays, core, p)
		return
	}
	// Sorting the core would cost more than trying all of it.
	for _, stray := range strays {
		var within []source
		for i := range core {
			if dx, dy := core[i].x-stray.x, core[i].y-stray.y; dx*dx+dy*dy < p.reach {
				within = append(within, core[i])
			}
		}
		near(s.out, []source{stray}, within, p)
	}
}

// addOwn adds each particle's field at itself, for a kernel that is k at the origin.
func (s *Stein) addOwn(some []source, k float64) {
	for _, p := range some {
		s.out[p.number][0] += k * p.ax
		s.out[p.number][1] += k * p.ay
	}
}

// nodesPerSigma resolves a Gaussian on the grid.
const nodesPerSigma = 2.6

// addSmooth adds the fields of a smooth kernel among some sources, their own included. It reports whether a grid can hold them.
func (s *Stein) addSmooth(dim int, some []source, k convolve.Profile, spacing float64) bool {
	const grain = 1 << 14
	c := &s.columns
	for j := range c {
		c[j] = slices.Grow(c[j][:0], len(some))[:len(some)]
	}
	par.For(len(some), grain, func(_, lo, hi int) {
		for i := lo; i < hi; i++ {
			p := &some[i]
			c[0][i], c[1][i], c[2][i], c[3][i], c[4][i] = p.x, p.y, p.ax, p.ay, p.w
		}
	})
	if !s.smooth.Sum(c[2:2+dim], nil, c[:dim], c[2:2+dim], c[4], k, spacing) {
		return false
	}
	par.For(len(some), grain, func(_, lo, hi int) {
		for i := lo; i < hi; i++ {
			out := &s.out[some[i].number]
			out[0], out[1] = out[0]+c[2][i], out[1]+c[3][i]
		}
	})
	return true
}

func (s *Stein) gaussian(dim int) {
	const mostNodesEach, slack = 60, 8
	p := gaussianProfile()
	if len(s.sources) <= fewParticles[dim-1] {
		allPairs(s.out, s.sources, p)
		s.addOwn(s.sources, 1)
		return
	}
	core, strays, b := split(s.sources, slack)
	nodes := (1 + nodesPerSigma*(b.hi[0]-b.lo[0])) * (1 + nodesPerSigma*(b.hi[1]-b.lo[1]))
	bell := func(out, r []float64) {
		floats.Scale(-0.5, floats.MulTo(out, r, r))
		simd.Exp(out, out)
	}
	if nodes > mostNodesEach*float64(len(core)) || !s.addSmooth(dim, core, bell, 1/nodesPerSigma) {
		core, strays = nil, s.sources // the particles are sparse
	}
	s.withStrays(core, strays, p)
	s.addOwn(strays, 1)
}

// bessel splits the kernel, a mixture of Gaussians of variance 2s, at the least s that
// the grid resolves. The narrower ones are summed directly.
func (s *Stein) bessel() {
	const directParticles, mostSide, resolved = 1500, 3000, 1.9
	whole := besselProfile(math.Inf(1))
	if len(s.sources) <= directParticles {
		allPairs(s.out, s.sources, whole)
		return
	}
	core, strays, b := split(s.sources, 0)
	// This balances the grid against the near pairs. Spacings come from a ladder, so that tables are reused.
	side := min(2.5*math.Sqrt(float64(len(core))), mostSide)
	spacing := max(math.Sqrt((b.hi[0]-b.lo[0])*(b.hi[1]-b.lo[1])), max(b.hi[0]-b.lo[0], b.hi[1]-b.lo[1])/8, 1e-3) / side
	spacing = math.Exp2(math.Ceil(3*math.Log2(spacing)) / 3)

	at := resolved * resolved * spacing * spacing / 2
	narrow, peak := besselProfile(at), besselRest(at)
	s.cells.sort(core, b, math.Sqrt(narrow.reach))
	s.cells.addPairs(s.out, narrow)
	core = s.cells.sorted // in this order they meet the grid where it is in the cache
	s.addSmooth(2, core, func(out, r []float64) {
		for i, r := range r {
			all, _ := whole.at(r * r)
			part, _ := narrow.at(r * r)
			if out[i] = all - part; r == 0 {
				out[i] = peak
			}
		}
	}, spacing)
	s.addOwn(core, -peak)
	s.withStrays(core, strays, whole)
}
