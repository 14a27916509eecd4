package inverse

import (
	"context"
	"math"
	"slices"
	"sync"

	"gonum.org/v1/gonum/floats"

	"github.com/fempde/fempde/fem"
	"github.com/fempde/fempde/internal/audit"
	"github.com/fempde/fempde/internal/scalar"
	"github.com/fempde/fempde/internal/simd"
	"github.com/fempde/fempde/mesh"
	"github.com/fempde/fempde/pde"
)

// Noises is the number of independent standard normals that a channel may use.
const Noises = 2

// kernel is a Markov kernel K: the features see a point that depends on x and on some standard normals.
type kernel struct {
	// move sets where the features look from the points x, given an array of the same length for each noise.
	move   func(seen, x, noise pde.Points)
	noises int
	// spread is the most by which a unit of noise moves a point that is seen, and stretch the most that a unit of x does.
	spread, stretch float64
	// seen holds all the points that are seen from the domain.
	seen audit.Box
}

// isotropic returns s if the channel is x + s·n, to which a blur's faster quadrature applies, and otherwise zero.
func (p *Problem) isotropic() (s float64) {
	dim := p.Domain.Dim
	from, to := slices.Repeat([]float64{-audit.Farthest}, dim+Noises), slices.Repeat([]float64{audit.Farthest}, dim+Noises)
	for k, f := range p.Channel {
		atZero := []float64{0}
		if f(atZero, pde.NewPoints(dim+Noises, 1), 0); !f.IsFormula() || f.Switches() != nil || atZero[0] != 0 {
			return 0
		}
		for axis := range dim + Noises {
			lo, hi := f.Derivative(axis).Bounds(from, to, 0, 0)
			if k == 0 && axis == dim {
				s = hi
			}
			if want := map[int]float64{k: 1, dim + k: s}[axis]; !(math.Abs(lo-want)+math.Abs(hi-want) <= 1e-14*math.Abs(want)) {
				return 0
			}
		}
	}
	return math.Abs(s)
}

// newKernel returns nil if the features see x itself. Noise is followed for reach standard deviations.
func (p *Problem) newKernel(domain audit.Box, reach float64) (*kernel, error) {
	dim := p.Domain.Dim
	if p.Blur > 0 {
		return &kernel{noises: dim, spread: p.Blur, stretch: 1, seen: widened(domain, dim, reach*p.Blur), move: func(seen, x, noise pde.Points) {
			for k := range seen {
				simd.OpMulAdd.Apply(seen[k], noise[k], []float64{p.Blur}, x[k])
			}
		}}, nil
	}
	if p.Channel == nil {
		return nil, nil
	}
	var used []int
	for axis := dim; axis < dim+Noises; axis++ {
		if slices.ContainsFunc(p.Channel, func(f pde.Func) bool { return f.Uses(axis) }) {
			used = append(used, axis)
		}
	}
	k := &kernel{noises: max(1, len(used)), move: func(seen, x, noise pde.Points) {
		all := slices.Concat(x, noise[:1], noise[:1])
		for i, axis := range used {
			all[axis] = noise[i]
		}
		for axis, f := range p.Channel {
			f(seen[axis], all, 0)
		}
	}}
	return k, k.measure(p.Domain, domain, reach)
}

// measure sets the kernel's sizes from a grid of points and noises.
func (k *kernel) measure(domain pde.Domain, box audit.Box, reach float64) error {
	const side, typical, step = 9, 2.0, 1e-3
	dim := domain.Dim
	space, err := audit.NewSpace(domain)
	if err != nil {
		return err
	}
	var rows [][]float64
	for number := range int(math.Pow(side, float64(dim+k.noises))) {
		var row audit.Point
		for axis := 0; axis < dim+k.noises; axis, number = axis+1, number/side {
			share := min(max(float64(number%side)/(side-1), 2*step), 1-2*step)
			if row[axis] = reach * (2*share - 1); axis < dim {
				row[axis] = box.Min[axis] + share*(box.Max[axis]-box.Min[axis])
			}
		}
		if space.Contains(row) || len(rows) == 0 {
			rows = append(rows, row[:dim+k.noises])
		}
	}
	at := pde.PointsOf(rows...)
	seen, moved := pde.NewPoints(dim, len(rows)), pde.NewPoints(dim, len(rows))
	k.move(seen, at[:dim], at[dim:])
	for axis, values := range seen {
		if i := slices.IndexFunc(values, scalar.NotFinite); i >= 0 && floats.Count(scalar.NotFinite, values) > len(rows)/side {
			return pde.Refuse("inverse.channel", "it is undefined at %s, with the noise %.3g: it needs a value for every noise", audit.Format(rows[i][:dim]), rows[i][dim:])
		}
		mend(values)
		margin := (floats.Max(values) - floats.Min(values)) / 8
		k.seen.Min[axis], k.seen.Max[axis] = floats.Min(values)-margin*step*side, floats.Max(values)+margin*step*side
	}
	for axis := range at {
		h, most := step, &k.spread
		if axis < dim {
			h, most = step*(box.Max[axis]-box.Min[axis]), &k.stretch
		}
		floats.AddConst(h, at[axis])
		k.move(moved, at[:dim], at[dim:])
		floats.AddConst(-h, at[axis])
		for i, row := range rows {
			if change := floats.Distance(moved.At(i), seen.At(i), 2) / h; floats.Norm(row[dim:], math.Inf(1)) <= typical && scalar.Finite(change) {
				*most = max(*most, change)
			}
		}
	}
	return nil
}

// narrowest returns the least of the audit's sizes, which is +Inf if it has none.
func narrowest(sizes *audit.Sizes) float64 {
	if sizes == nil || !sizes.Any() {
		return math.Inf(1)
	}
	all := sizes.In(widened(audit.Box{}, 2, audit.Farthest))
	return min(all[0], all[1])
}

// integrated returns Kf for any f, by adaptive quadrature over the noise from each point.
func (k *kernel) integrated(ctx context.Context, f pde.Func, sizes *audit.Sizes, accuracy float64) (_ pde.Func, unresolved func() float64) {
	reach := blurReach(accuracy) + 1
	noises := mesh.Interval{Min: -reach, Max: reach}.Grid(3)
	if k.noises == 2 {
		noises = mesh.Rectangle{Min: [2]float64{-reach, -reach}, Max: [2]float64{reach, reach}}.Grid(1, 1)
	}
	gap := narrowest(sizes) / pointsPerSize / k.spread
	var lock sync.Mutex
	var worst, largest float64
	return func(out []float64, x pde.Points, t float64) {
			for i := range out {
				from := x.At(i)
				integrals, err := fem.IntegrateSpaced(ctx, noises, 1, accuracy, func(_, _ [2]float64) [2]float64 { return [2]float64{gap, gap} }, func(values, noise [][]float64) {
					n := len(values[0])
					work := pde.NewPoints(2*len(x)+1, n)
					points, seen, weight := work[:len(x)], work[len(x):2*len(x)], work[2*len(x)]
					for axis, coordinate := range from {
						floats.AddConst(coordinate, points[axis])
					}
					k.move(seen, points, noise)
					f(values[0], seen, t)
					for _, z := range noise {
						simd.OpMulAdd.Apply(weight, z, z, weight)
					}
					simd.OpMulAdd.Apply(weight, weight, []float64{-0.5}, []float64{-float64(len(noise)) * math.Log(2*math.Pi) / 2})
					simd.Exp(weight, weight)
					floats.Mul(values[0], weight)
				})
				if out[i] = math.NaN(); err == nil {
					out[i] = integrals[0].Value
					lock.Lock()
					worst, largest = max(worst, integrals[0].Error-accuracy*integrals[0].Size), max(largest, integrals[0].Size)
					lock.Unlock()
				}
			}
		}, func() float64 {
			return worst / (largest + leastThreshold)
		}
}

// gapsOf returns those that show every narrow feature of Kf, given the audit's sizes for f.
func (r *run) gapsOf(sizes *audit.Sizes, accuracy float64) gaps {
	if r.Channel == nil {
		return gapsOf(sizes, r.Blur, blurReach(accuracy))
	}
	least := narrowest(sizes) / r.kernel.stretch
	if math.IsInf(least, 1) {
		return nil
	}
	// Where the noise spreads a point in every direction, it smooths by as much.
	return func(from, to [2]float64) [2]float64 {
		gap := max(least, r.kernel.leastSpread(pde.PointsOf(from[:r.Domain.Dim], to[:r.Domain.Dim]))/r.kernel.stretch) / pointsPerSize
		return [2]float64{gap, gap}
	}
}

// leastSpread returns about the least by which a unit of noise moves what is seen from some points, in any direction.
func (k *kernel) leastSpread(x pde.Points) float64 {
	if k.noises < len(x) {
		return 0
	}
	var moves [Noises]pde.Points
	for j := range k.noises {
		noise, other := pde.NewPoints(k.noises, x.Len()), pde.NewPoints(len(x), x.Len())
		moves[j] = pde.NewPoints(len(x), x.Len())
		k.move(other, x, noise)
		floats.AddConst(1, noise[j])
		k.move(moves[j], x, noise)
		for axis := range other {
			floats.Sub(moves[j][axis], other[axis])
		}
	}
	least := math.Inf(1)
	for i := range x.Len() {
		a := moves[0].At(i)
		if spread := math.Abs(a[0]); len(x) == 1 {
			least = min(least, spread)
		} else {
			b := moves[1].At(i)
			least = min(least, math.Abs(a[0]*b[1]-a[1]*b[0])/(floats.Norm(append(a, b...), 2)+leastThreshold))
		}
	}
	return least
}
