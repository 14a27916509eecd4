package coulomb

import (
	"math"
	"slices"
	"sync"

	"github.com/fempde/fempde/fem"
	"github.com/fempde/fempde/internal/par"
	"github.com/fempde/fempde/internal/quad"
	"github.com/fempde/fempde/mesh"
	"github.com/fempde/fempde/pde"
)

type integral = fem.Integral

// The three-point Gauss rule on [0, 1].
var (
	gaussPoints  = [3]float64{0.1127016653792583, 0.5, 0.8872983346207417}
	gaussWeights = [3]float64{5.0 / 18, 8.0 / 18, 5.0 / 18}
)

// node is a point of the reference triangle, with its weight as a share of the area.
type node struct{ r, s, weight float64 }

func orbit(a, weight float64) []node {
	return []node{{a, a, weight}, {1 - 2*a, a, weight}, {a, 1 - 2*a, weight}}
}

// openRule is Radon's, of degree 5.
var openRule = sync.OnceValue(func() []node {
	root := math.Sqrt(15)
	return slices.Concat([]node{{1.0 / 3, 1.0 / 3, 9.0 / 40}}, orbit((6-root)/21, (155-root)/1200), orbit((6+root)/21, (155+root)/1200))
})

// closedRule is Mulder's, of degree 7. It has points on the sides and at the corners,
// so a jump that only clips the triangle is seen.
var closedRule = sync.OnceValue(func() []node {
	root, a := math.Sqrt(7), (1-1/math.Sqrt(3))/2
	rule := slices.Concat(orbit(0, 2.0/315), orbit(0.5, 8.0/315),
		orbit((5-root)/18, 163.0/1260-47*root/4410), orbit((5+root)/18, 163.0/1260+47*root/4410))
	for _, t := range []float64{a, 1 - a} {
		rule = append(rule, node{t, 0, 3.0 / 140}, node{0, t, 3.0 / 140}, node{t, 1 - t, 3.0 / 140})
	}
	return rule
})

// inset returns the triangle drawn in by a hair, so that no point of it lies on a rim
// along which an integrand may jump.
func (t triangle) inset() triangle {
	centre := t.centroid()
	for k := range t {
		t[k] += times(1e-11, centre-t[k])
	}
	return t
}

// integrand is n functions to be integrated together.
type integrand struct {
	n int
	f func(out [][]float64, x pde.Points)
	// allowed is the error that component k may have, given the integral of its
	// absolute value. It is +Inf for one that only rides along.
	allowed func(k int, size float64) float64
	// grain is the size down to which triangles are quartered even if that gains little.
	grain float64
}

// rules returns n integrals for each triangle, with the difference of the two rules as error.
func (in integrand) rules(triangles []triangle) []integral {
	const batch = 24
	rule, check := slices.Concat(closedRule(), openRule()), len(closedRule())
	results := make([]integral, in.n*len(triangles))
	scratch := make([]pde.Points, par.Workers())
	par.For(len(triangles), batch, func(worker, lo, hi int) {
		if scratch[worker] == nil {
			scratch[worker] = pde.NewPoints(2+in.n, batch*len(rule))
		}
		arrays := scratch[worker].Slice(0, (hi-lo)*len(rule))
		for c, t := range triangles[lo:hi] {
			t = t.inset()
			for q, p := range rule {
				z := t.at(p.r, p.s)
				arrays[0][c*len(rule)+q], arrays[1][c*len(rule)+q] = real(z), imag(z)
			}
		}
		in.f(arrays[2:], arrays[:2])
		for c, t := range triangles[lo:hi] {
			for k, values := range arrays[2:] {
				var closed, open, size float64
				values = values[c*len(rule):][:len(rule)]
				for q, value := range values[:check] {
					closed += rule[q].weight * value
				}
				for q := check; q < len(rule); q++ {
					open, size = open+rule[q].weight*values[q], size+rule[q].weight*math.Abs(values[q])
				}
				area := math.Abs(t.area())
				result := integral{Value: area * closed, Error: area * math.Abs(closed-open), Size: area * size}
				if !(result.Error <= result.Size) {
					// The closed rule has met a singularity.
					if result.Value = area * open; !finite(size) {
						result = integral{Error: math.Inf(1)}
					}
				}
				results[(lo+c)*in.n+k] = result
			}
		}
	})
	return results
}

func accumulate(totals, parts []integral) []integral {
	for i, part := range parts {
		total := &totals[i%len(totals)]
		total.Value, total.Error, total.Size = total.Value+part.Value, total.Error+part.Error, total.Size+part.Size
	}
	return totals
}

// integrate returns the integrals over the triangles, and whether component 0 is
// singular. Triangles are quartered while that pays as it does for a smooth function;
// the rest, with a jump, a kink or a singularity, go to [fem.Integrate].
func (g *gas) integrate(triangles []triangle, in integrand) (totals []integral, singular bool, err error) {
	n, parts := in.n, in.rules(triangles)
	budget := make([]float64, n)
	for k, total := range accumulate(make([]integral, n), parts) {
		budget[k] = max(in.allowed(k, total.Size), 1e-14*total.Size)
	}
	totals = make([]integral, n)
	var rough []triangle
	var roughParts []integral
	failed := make([]bool, n)
	for round := 0; len(triangles) > 0 && g.ctx.Err() == nil; round++ {
		sums := accumulate(slices.Clone(totals), parts)
		over := func(c, k int) bool {
			return sums[k].Error > budget[k] && parts[c*n+k].Error > budget[k]/float64(len(triangles)*(round+2))
		}
		var parents []int
		var children []triangle
		for c, t := range triangles {
			split := false
			for k := range n {
				split = split || over(c, k)
			}
			if quarters := t.quarters(); split && round < 8 {
				parents, children = append(parents, c), append(children, quarters[:]...)
			} else {
				accumulate(totals, parts[c*n:][:n])
			}
		}
		childParts := in.rules(children)
		var next []triangle
		var nextParts []integral
		for i, c := range parents {
			family, stubborn := childParts[4*i*n:][:4*n], false
			for k, sum := range accumulate(make([]integral, n), family) {
				if over(c, k) && !(sum.Error < parts[c*n+k].Error/12) && sum.Error > budget[k]/float64(len(children)*(round+2)) &&
					(round > 0 || !finite(sum.Error)) && (in.grain == 0 || triangles[c].diameter() < in.grain) {
					stubborn, failed[k] = true, true
				}
			}
			if stubborn {
				rough, roughParts = append(rough, triangles[c]), append(roughParts, parts[c*n:][:n]...)
			} else {
				next, nextParts = append(next, children[4*i:][:4]...), append(nextParts, family...)
			}
		}
		triangles, parts = next, nextParts
	}
	rest := accumulate(make([]integral, n), roughParts)
	for k := range rest {
		if failed[k] {
			tolerance := min(1e-3, budget[k]/2/rest[k].Size)
			if rest[k], err = g.integrateRough(rough, in, k, tolerance); err != nil {
				return nil, false, err
			}
		}
	}
	return accumulate(totals, rest), failed[0], g.ctx.Err()
}

// soup returns the mesh whose cells are the triangles, joined nowhere.
func soup(triangles []triangle) *mesh.Mesh {
	m := &mesh.Mesh{Dim: 2}
	for _, t := range triangles {
		for _, z := range t.inset() {
			m.Cells, m.Points = append(m.Cells, int32(len(m.Cells))), append(m.Points, real(z), imag(z))
		}
	}
	return m
}

// integrateRough integrates component k alone. One that is undefined gives NaN.
func (g *gas) integrateRough(triangles []triangle, in integrand, k int, tolerance float64) (integral, error) {
	spare := sync.Pool{New: func() any { return new(pde.NewPoints(in.n, 512)) }}
	return g.integrateOver(soup(triangles), tolerance, func(out []float64, x pde.Points, _ float64) {
		arrays := spare.Get().(*pde.Points)
		defer spare.Put(arrays)
		if arrays.Len() < len(out) {
			*arrays = pde.NewPoints(in.n, len(out))
		}
		in.f(arrays.Slice(0, len(out)), x)
		copy(out, (*arrays)[k])
	})
}

// integrateOver integrates f over m. A function that is undefined on a region gives NaN.
func (g *gas) integrateOver(m *mesh.Mesh, tolerance float64, f pde.Func) (integral, error) {
	results, err := fem.Integrate(g.ctx, m, 1, tolerance, func(out, x [][]float64) { f(out[0], x, 0) })
	if err != nil {
		return integral{Value: math.NaN(), Size: math.NaN()}, g.ctx.Err()
	}
	return results[0], nil
}

var segmentRule = sync.OnceValue(func() *quad.Rule { return quad.ClenshawCurtis(16) })

// means returns the mean of f along each segment, whatever its jumps and integrable
// singularities, or NaN where it is undefined.
func (g *gas) means(f pde.Func, segments []segment, tolerance float64) []float64 {
	rule, out := segmentRule(), make([]float64, len(segments))
	var at []point
	for _, s := range segments {
		for _, t := range rule.X {
			at = append(at, s.at(t))
		}
	}
	all, unit := g.values(f, at), mesh.Interval{Max: 1}.Grid(1)
	for i, s := range segments {
		values := all[i*len(rule.X):][:len(rule.X)]
		if out[i] = rule.Sum(values); rule.Error(values) <= tolerance*(math.Abs(slices.Max(values))+math.Abs(slices.Min(values))) && finite(out[i]) {
			continue
		}
		mean, _ := g.integrateOver(unit, tolerance, func(out []float64, t pde.Points, _ float64) {
			along := make([]point, len(out))
			for k := range along {
				along[k] = s.at(t[0][k])
			}
			f(out, batchOf(g.dim, along), 0)
		})
		out[i] = mean.Value
	}
	return out
}
