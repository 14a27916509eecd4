package inverse

import (
	"context"
	"math"
	"slices"
	"sync"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/integrate/quad"

	"github.com/fempde/fempde/internal/audit"
	"github.com/fempde/fempde/internal/dense"
	"github.com/fempde/fempde/internal/scalar"
	"github.com/fempde/fempde/internal/simd"
	"github.com/fempde/fempde/pde"
)

// averaged returns Kf, to about the given relative accuracy. It takes the smallest Gauss–Hermite rule that a larger one
// confirms at the trial points, and else a [tiling] for a blur, or adaptive quadrature, which serve any f. extra
// raises the order, so that two solves show the error. unresolved returns, once
// the calls are over, the largest relative error that a part was left with.
func (r *run) averaged(ctx context.Context, f pde.Func, sizes *audit.Sizes, trial pde.Points, accuracy float64, extra int) (_ pde.Func, unresolved func() float64) {
	dim, k := len(trial), r.kernel
	previous, current := make([]float64, trial.Len()), make([]float64, trial.Len())
	orders := []int{2, 5, 8, 13, 20, 29}
	if r.Blur == 0 {
		orders = append(orders, 44, 64)
	}
	if narrowest(sizes) < hermiteSize*k.spread {
		orders = nil
	}
	for i, order := range orders {
		k.hermite(f, order)(current, trial, 0)
		agree, typical := i > 0, floats.Norm(current, 1)/float64(len(current))
		for k, value := range current {
			agree = agree && math.Abs(value-previous[k]) <= (accuracy+1e-14)*(math.Abs(value)+1e-2*typical)
		}
		if agree {
			return k.hermite(f, orders[i-1]+extra), func() float64 { return 0 }
		}
		previous, current = current, previous
	}
	if r.Blur == 0 {
		return k.integrated(ctx, f, sizes, accuracy)
	}
	nodes := 8 + 4*extra
	if accuracy < 3e-7 {
		nodes += 4
	}
	t := &tiling{f: f, seams: seamsOf(f, dim), gaps: gapsOf(sizes, 0, 0), sigma: r.Blur, origin: trial.At(0), rule: newProduct(dim, nodes), accuracy: accuracy}
	t.reach = blurReach(accuracy)
	return t.evaluate, func() float64 { return t.unresolved }
}

// hermiteSize is the least of the audit's sizes, in units of σ, that cannot pass between the points of a Gauss–Hermite rule.
const hermiteSize = 0.25

// blurReach returns for how many σ the kernel must be followed.
func blurReach(accuracy float64) float64 { return math.Ceil(math.Sqrt(-2 * math.Log(accuracy/10))) }

// hermite returns Kf by the tensor rule of n points for each noise.
func (k *kernel) hermite(f pde.Func, n int) pde.Func {
	z, w := make([]float64, n), make([]float64, n)
	quad.Hermite{}.FixedLocations(z, w, math.Inf(-1), math.Inf(1))
	floats.Scale(math.Sqrt2, z)
	floats.Scale(1/floats.Sum(w), w)
	return func(out []float64, x pde.Points, t float64) {
		seen, noise, values := pde.NewPoints(len(x), len(out)), pde.NewPoints(k.noises, len(out)), make([]float64, len(out))
		clear(out)
		for node := range []int{n, n * n}[k.noises-1] {
			weight := 1.0
			for j, i := range []int{node % n, node / n}[:k.noises] {
				simd.OpCopy.Apply(noise[j], z[i:i+1], nil, nil)
				weight *= w[i]
			}
			k.move(seen, x, noise)
			f(values, seen, t)
			floats.AddScaled(out, weight, values)
		}
	}
}

// tileSide is a tile's side in units of σ.
const tileSide = 2.0

// tiling blurs a rough function. On each tile of a grid, a [product] rule
// integrates it against the kernel, which is smooth there. A tile is prepared
// when it is first needed.
type tiling struct {
	f               pde.Func
	gaps            gaps
	seams           []func(out []float64, x [][]float64)
	sigma, accuracy float64
	// reach is how many σ the kernel is followed for.
	reach  float64
	origin []float64
	rule   *product
	tiles  sync.Map

	lock       sync.Mutex
	unresolved float64
}

// tile returns the values that stand for f on a tile, or NaN if f is undefined on part of it.
func (t *tiling) tile(index [2]int) []float64 {
	if known, ok := t.tiles.Load(index); ok {
		return known.([]float64)
	}
	dim, n := t.rule.dim, len(t.rule.weights)
	points := len(t.rule.check.X)
	x := pde.NewPoints(dim, []int{points, points * points}[dim-1])
	g := integrand{f: t.f, gaps: t.gaps, seams: t.seams}
	g.place = func(u, s []float64) pde.Points {
		for i := range u {
			for k, share := range []float64{u[i], s[i]}[:dim] {
				x[k][i] = t.origin[k] + (float64(index[k])+share)*tileSide*t.sigma
			}
		}
		return x.Slice(0, len(u))
	}
	values, size, bad := make([]float64, []int{n, n * n}[dim-1]), 0.0, 0
	for row := range len(values) / n {
		t.f(values[row*n:][:n], g.place(t.rule.basis.Nodes, slices.Repeat(t.rule.basis.Nodes[row:row+1], n)), 0)
	}
	for _, value := range values {
		if scalar.Finite(value) {
			size += math.Abs(value) / float64(len(values))
		} else {
			bad++
		}
	}
	if left := t.rule.means(values, g, 3*t.accuracy*size); left > 0 {
		t.lock.Lock()
		t.unresolved = max(t.unresolved, min(1, left*float64(len(values))/floats.Norm(values, 1)))
		t.lock.Unlock()
	}
	if bad > 1 {
		values[0] = math.NaN()
	}
	t.tiles.Store(index, values)
	return values
}

func (t *tiling) evaluate(out []float64, x pde.Points, _ float64) {
	dim, n, across := t.rule.dim, len(t.rule.weights), t.across()
	kernel, columns := pde.NewPoints(dim, across*n), make([]float64, across*n)
	// Neighbouring points mostly meet the same tiles.
	tiles, met := make([][]float64, []int{across, across * across}[dim-1]), map[[2]int][]float64{}
	var first, known [2]int
	for i := range out {
		for k := range dim {
			first[k] = t.weigh(kernel[k], (x[k][i]-t.origin[k])/t.sigma)
		}
		for j := 0; j < len(tiles) && (i == 0 || first != known); j++ {
			index := [2]int{first[0] + j%across, first[1] + j/across}
			if tiles[j] = met[index]; tiles[j] == nil {
				tiles[j] = t.tile(index)
				met[index] = tiles[j]
			}
		}
		known = first
		clear(columns)
		for j, values := range tiles {
			if dim == 1 {
				copy(columns[j*n:], values)
			} else {
				dense.Gemm(1, n, n, 1, kernel[1][j/across*n:], n, values, n, columns[j%across*n:], n)
			}
		}
		out[i] = floats.Dot(columns, kernel[0])
	}
}

// across returns the most tiles that the kernel meets along one axis.
func (t *tiling) across() int { return int(math.Ceil(2*t.reach/tileSide)) + 1 }

// weigh sets weights to the kernel about z, in units of σ, times the rule's
// weights along one axis. It returns the first of the tiles that they cover.
func (t *tiling) weigh(weights []float64, z float64) (first int) {
	n := len(t.rule.weights)
	first = int(math.Floor((z - t.reach) / tileSide))
	for i := range weights {
		apart := (float64(first+i/n)+t.rule.basis.Nodes[i%n])*tileSide - z
		weights[i] = -apart * apart / 2
	}
	simd.Exp(weights, weights)
	for i := range weights {
		weights[i] *= t.rule.weights[i%n] * tileSide / math.Sqrt(2*math.Pi)
	}
	return first
}
