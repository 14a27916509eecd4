package coulomb

import (
	"math"
	"slices"
	"sync"

	"gonum.org/v1/gonum/floats"

	"github.com/fempde/fempde/fem"
	"github.com/fempde/fempde/internal/par"
	"github.com/fempde/fempde/internal/quad"
	"github.com/fempde/fempde/internal/scalar"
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
	centre, a, weights := quad.Radon()
	return slices.Concat([]node{{1.0 / 3, 1.0 / 3, centre}}, orbit(a[0], weights[0]), orbit(a[1], weights[1]))
})

// spreadOn makes c the area of the triangles, at the points of the open rule.
func (c *cloud) spreadOn(triangles []triangle) {
	c.at, c.mass = c.at[:0], c.mass[:0]
	for _, t := range triangles {
		for _, q := range openRule() {
			c.add(t.at(q.r, q.s), q.weight*t.area())
		}
	}
}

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
	// f leaves out the components for which it is given no array.
	f pde.VectorFunc
	// allowed is the error that component k may have, given the integral of its
	// absolute value. It is +Inf for one that only rides along.
	allowed func(k int, size float64) float64
	// grain is the size down to which triangles are quartered even if that gains little.
	grain float64
	// seams holds those of some components, whose triangles need not follow them.
	seams map[int][]quad.Seam
}

// rules returns n integrals for each triangle, with the difference of the two rules as error.
func (in integrand) rules(triangles []triangle) []integral {
	const batch = 24
	rule := slices.Concat(closedRule(), openRule())
	results := make([]integral, in.n*len(triangles))
	par.For(len(triangles), batch, func(_, lo, hi int) {
		s := borrow(2+in.n, (hi-lo)*len(rule))
		defer s.release()
		arrays := s.arrays
		for c, t := range triangles[lo:hi] {
			t = t.inset()
			for q, p := range rule {
				z := t.at(p.r, p.s)
				arrays[0][c*len(rule)+q], arrays[1][c*len(rule)+q] = real(z), imag(z)
			}
		}
		in.f(arrays[2:], arrays[:2], 0)
		for c, t := range triangles[lo:hi] {
			for k, values := range arrays[2:] {
				results[(lo+c)*in.n+k] = weigh(rule, values[c*len(rule):][:len(rule)], math.Abs(t.area()))
			}
		}
	})
	return results
}

// weigh integrates the values at the points of both rules. In case these agree by chance,
// the error is no less than what a rule of degree 3 on the same points predicts.
func weigh(rule []node, values []float64, area float64) integral {
	const closedPoints = 18
	var closed, open, size float64
	for q, value := range values[:closedPoints] {
		closed += rule[q].weight * value
	}
	for q := closedPoints; q < len(rule); q++ {
		open, size = open+rule[q].weight*values[q], size+rule[q].weight*math.Abs(values[q])
	}
	switch {
	case !scalar.Finite(size):
		return integral{Error: math.Inf(1)}
	case !scalar.Finite(closed), size > 0 && math.Abs(values[0])+math.Abs(values[1])+math.Abs(values[2]) > 1e4*size:
		// A corner sits on a singularity.
		return integral{Value: area * open, Error: 2 * area * size, Size: area * size}
	}
	crude := math.Abs((values[0]+values[1]+values[2])/20 + (values[3]+values[4]+values[5])*2/15 + values[closedPoints]*9/20 - closed)
	predicted := 0.5 * crude * math.Sqrt(crude/(crude+size+1e-300))
	miss := max(math.Abs(closed-open), predicted)
	// Rules that disagree widely may both have missed a peak.
	miss *= 1 + min(7, 3000*miss/(size+1e-300))
	return integral{Value: area * closed, Error: area * miss, Size: area * size}
}

func accumulate(totals, parts []integral) []integral {
	for i, part := range parts {
		total := &totals[i%len(totals)]
		total.Value, total.Error, total.Size = total.Value+part.Value, total.Error+part.Error, total.Size+part.Size
	}
	return totals
}

// edgewise integrates f over each triangle by the tanh–sinh rule along both directions, which
// does not mind a singularity on a side. The error is +Inf if f is undefined within.
func edgewise(triangles []triangle, f pde.Func) []integral {
	const half, step = 13, 0.23
	var nodes, weights [2*half + 1]float64
	for i := range nodes {
		t := float64(i-half) * step
		nodes[i] = 1 / (1 + math.Exp(-math.Pi*math.Sinh(t)))
		weights[i] = step * math.Pi * math.Cosh(t) * nodes[i] / (1 + math.Exp(math.Pi*math.Sinh(t)))
	}
	parts := make([]integral, len(triangles))
	par.For(len(triangles), 1, func(_, c, _ int) {
		s := borrow(3, len(nodes)*len(nodes))
		defer s.release()
		for k := range s.arrays[0] {
			u, v := nodes[k/len(nodes)], nodes[k%len(nodes)]
			z := triangles[c].at(u*(1-v), v)
			s.arrays[0][k], s.arrays[1][k] = real(z), imag(z)
		}
		f(s.arrays[2], s.arrays[:2], 0)
		// The four rules of twice the step take the points of each parity.
		var coarse [4]float64
		part := &parts[c]
		for k, value := range s.arrays[2] {
			i, j := k/len(nodes), k%len(nodes)
			if value *= 2 * triangles[c].area() * weights[i] * weights[j] * (1 - nodes[j]); scalar.Finite(value) {
				part.Value, part.Size, coarse[i%2*2+j%2] = part.Value+value, part.Size+math.Abs(value), coarse[i%2*2+j%2]+4*value
			} else if min(i, j) > 2 && max(i, j) < 2*half-2 {
				part.Error = math.Inf(1)
			}
		}
		// Halving the step squares the relative error of a singularity on a side, but not of a jump.
		spread := slices.Max(coarse[:]) - slices.Min(coarse[:])
		singular := !(floats.Norm(s.arrays[2], math.Inf(1))*triangles[c].area() < 30*part.Size)
		if part.Error += spread; singular && spread < 2e-4*part.Size {
			part.Error -= 0.99 * spread
		}
	})
	return parts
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

// integrateOver integrates f over m. A function that is undefined on a region gives NaN.
func (g *gas) integrateOver(m *mesh.Mesh, tolerance float64, f pde.Func, seams ...quad.Seam) (integral, error) {
	results, err := fem.Integrate(g.ctx, m, 1, tolerance, func(out, x [][]float64) {
		if g.ctx.Err() != nil {
			clear(out[0]) // a singular cell may take seconds, and zeros end it at once
			return
		}
		f(out[0], x, 0)
	}, seams...)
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
		if out[i] = rule.Sum(values); rule.Error(values) <= tolerance*(math.Abs(slices.Max(values))+math.Abs(slices.Min(values))) && scalar.Finite(out[i]) {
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
