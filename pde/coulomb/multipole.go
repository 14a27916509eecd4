package coulomb

import (
	"context"
	"errors"
	"math"
	"math/bits"
	"slices"
	"sync"

	"gonum.org/v1/gonum/floats"

	"github.com/fempde/fempde/internal/dense"
	"github.com/fempde/fempde/internal/par"
	"github.com/fempde/fempde/solvers"
)

const (
	// opening is the largest sum of two clusters' radii, over their distance, at which
	// they act on each other by series.
	opening = 0.45
	// screening is the number of neighbours by which the preconditioner screens a segment.
	screening = 10
)

// multipole is an [interaction] that is never formed: the fast multipole method applies it,
// and conjugate gradients solve with it. Time and memory grow as the number of segments.
type multipole struct {
	ctx      context.Context
	segments []segment
	tree     tree
	// logLength is ln ℓ, and terms the length of a series.
	logLength float64
	terms     int
	// near and far list each pair of clusters once.
	near []block
	far  [][2]int
	// powers holds the means of ((z − centre)/radius)ᵏ on each segment, for its leaf.
	powers []point
	// moments and locals are the series that each cluster sends and receives.
	moments, locals []series

	charged       []bool
	inverseFactor []inverseColumn
	krylov        solvers.Krylov
}

// block holds the entries between two leaves, by rows.
type block struct {
	rows, cols *cluster
	entries    []float64
}

// newMultipole takes the segments in the order of their tree, and the tolerance of the results.
func newMultipole(ctx context.Context, segments []segment, t tree, tolerance float64) *multipole {
	k := &multipole{
		ctx: ctx, segments: segments, tree: t, logLength: logLengthOf(segments),
		terms:   min(mostTerms, int(math.Log(tolerance/200)/math.Log(opening))),
		moments: make([]series, len(t)), locals: make([]series, len(t)),
		krylov: solvers.Krylov{MaxIterations: 200},
	}
	k.pair(0, 0)
	par.For(len(k.near), 8, func(_, lo, hi int) {
		for b := lo; b < hi; b++ {
			k.fill(&k.near[b])
		}
	})
	k.powers = make([]point, len(segments)*k.terms)
	for _, c := range t {
		for i := c.lo; i < c.hi && c.halves == nil; i++ {
			// The mean of zᵏ from a to b is (aᵏ + aᵏ⁻¹b + … + bᵏ)/(k + 1).
			a, b := times(1/c.radius, segments[i].a-c.centre), times(1/c.radius, segments[i].b-c.centre)
			sum, power := point(1), point(1)
			for p := range k.terms {
				k.powers[i*k.terms+p] = times(1/float64(p+1), sum)
				power *= a
				sum = sum*b + power
			}
		}
	}
	return k
}

// pair sorts what lies between clusters a and b into near and far.
func (k *multipole) pair(a, b int) {
	s, t := &k.tree[a], &k.tree[b]
	switch {
	case s.radius+t.radius < opening*norm(s.centre-t.centre):
		k.far = append(k.far, [2]int{a, b})
	case s.halves == nil && t.halves == nil:
		k.near = append(k.near, block{rows: s, cols: t})
	case a == b:
		k.pair(s.halves[0], s.halves[0])
		k.pair(s.halves[0], s.halves[1])
		k.pair(s.halves[1], s.halves[1])
	case t.halves == nil || s.halves != nil && s.radius > t.radius:
		k.pair(s.halves[0], b)
		k.pair(s.halves[1], b)
	default:
		k.pair(a, t.halves[0])
		k.pair(a, t.halves[1])
	}
}

func (k *multipole) entry(i, j int) float64 {
	return k.logLength - meanLog(k.segments[i], k.segments[j])
}

// fill sets the entries of a block. One on the diagonal gets half of them, since every
// block acts together with its transpose.
func (k *multipole) fill(b *block) {
	b.entries = make([]float64, 0, (b.rows.hi-b.rows.lo)*(b.cols.hi-b.cols.lo))
	for i := b.rows.lo; i < b.rows.hi; i++ {
		for j := b.cols.lo; j < b.cols.hi; j++ {
			switch {
			case i < j:
				b.entries = append(b.entries, k.entry(i, j))
			case i == j:
				b.entries = append(b.entries, k.entry(i, j)/2)
			default:
				b.entries = append(b.entries, 0)
			}
		}
	}
}

func (k *multipole) addProduct(sum, mass []float64) {
	for _, b := range k.near {
		from, to := mass[b.cols.lo:b.cols.hi], sum[b.cols.lo:b.cols.hi]
		for i := b.rows.lo; i < b.rows.hi; i++ {
			row := b.entries[(i-b.rows.lo)*len(from):][:len(from)]
			sum[i] += 2 * floats.Dot(row, from)
			floats.AddScaled(to, 2*mass[i], row)
		}
	}
	k.sendUp(mass)
	clear(k.locals)
	for _, pair := range k.far {
		k.translate(pair[0], pair[1])
	}
	k.sendDown(sum)
}

// placeIn returns the s and t for which a half's variable u is s·u + t to its parent.
func (c *cluster) placeIn(parent *cluster) (s float64, t point) {
	return c.radius / parent.radius, times(1/parent.radius, c.centre-parent.centre)
}

// scale multiplies term p of a series by ratioᵖ.
func scale(terms []point, ratio point) {
	power := point(1)
	for p := range terms {
		terms[p], power = terms[p]*power, power*ratio
	}
}

// sendUp sets each cluster's moments ∫((z − centre)/radius)ᵖ dm.
func (k *multipole) sendUp(mass []float64) {
	clear(k.moments)
	for n, c := range slices.Backward(k.tree) {
		own := k.moments[n][:k.terms]
		for i := c.lo; i < c.hi && c.halves == nil; i++ {
			for p, power := range k.powers[i*k.terms:][:len(own)] {
				own[p] += times(mass[i], power)
			}
		}
		for _, half := range c.halves {
			s, t := k.tree[half].placeIn(&c)
			shifted := k.moments[half]
			scale(shifted[:k.terms], complex(s, 0))
			for row := range own { // of Pascal's triangle
				own[row] += shifted[row]
				for p := k.terms - 1; p > row; p-- {
					shifted[p] += t * shifted[p-1]
				}
			}
		}
	}
}

// sendDown is the transpose of sendUp: it adds twice the real part of the local series to sum.
func (k *multipole) sendDown(sum []float64) {
	for n, c := range k.tree {
		own := k.locals[n][:k.terms]
		for i := c.lo; i < c.hi && c.halves == nil; i++ {
			sum[i] += 2 * realProduct(own, k.powers[i*k.terms:])
		}
		for _, half := range c.halves {
			s, t := k.tree[half].placeIn(&c)
			shifted := k.locals[n]
			for row := range own {
				for p := k.terms - 1; p > row; p-- {
					shifted[p-1] += t * shifted[p]
				}
			}
			scale(shifted[:k.terms], complex(s, 0))
			for p := range own {
				k.locals[half][p] += shifted[p]
			}
		}
	}
}

// logCoefficients holds those of uⁱvʲ in −ln(1 − u − v).
var logCoefficients = sync.OnceValue(func() *[mostTerms][mostTerms]float64 {
	var table [mostTerms][mostTerms]float64
	for i := range table {
		binomial := 1.0
		for j := range table[i] {
			table[i][j] = binomial / float64(max(1, i+j))
			binomial *= float64(i+j+1) / float64(j+1)
		}
	}
	table[0][0] = 0
	return &table
})

// translate lets two clusters act on each other. With d between their centres,
// −ln|x − y| = −ln|d| − Re ln(1 − u − v), where u and v are the places within them over ∓d.
func (k *multipole) translate(a, b int) {
	s, t, table := &k.tree[a], &k.tree[b], logCoefficients()
	d := s.centre - t.centre
	ratios := [2]point{over(complex(-s.radius, 0), d), over(complex(t.radius, 0), d)}
	terms := min(k.terms, 1+int(float64(k.terms)*math.Log(opening)/math.Log((s.radius+t.radius)/norm(d))))
	sent, monopole := [2]series{k.moments[a], k.moments[b]}, k.logLength-math.Log(norm(d))
	scale(sent[0][:terms], ratios[0])
	scale(sent[1][:terms], ratios[1])
	received := [2]*series{&k.locals[a], &k.locals[b]}
	received[0][0] += times(monopole, sent[1][0])
	received[1][0] += times(monopole, sent[0][0])
	powers := [2]point{1, 1}
	for i := range terms {
		var first, second point
		for j, coefficient := range table[i][:terms-i] {
			first, second = first+times(coefficient, sent[1][j]), second+times(coefficient, sent[0][j])
		}
		received[0][i], powers[0] = received[0][i]+first*powers[0], powers[0]*ratios[0]
		received[1][i], powers[1] = received[1][i]+second*powers[1], powers[1]*ratios[1]
	}
}

// inverseColumn is a column of a sparse inverse Cholesky factor: a unit charge on a segment, which comes last, with the charges on a few
// coarser neighbours that screen it best, scaled to unit energy. These barely feel each
// other, so the sum of their outer products is close to K⁻¹.
type inverseColumn struct {
	members []int
	charges []float64
}

func (k *multipole) restrict(charged []bool) error {
	k.charged, k.inverseFactor = slices.Clone(charged), make([]inverseColumn, len(charged))
	par.For(len(charged), 128, func(_, lo, hi int) {
		for i := lo; i < hi; i++ {
			if charged[i] {
				k.inverseFactor[i] = k.inverseColumnOf(append(k.coarserNeighbours(i), i))
			}
		}
	})
	if !slices.Contains(charged, true) {
		return errIndefinite
	}
	return nil
}

// coarserNeighbours returns the charged segments nearest to segment i among those that come
// before it, in the order that takes first the indices that are divisible by a higher power of two.
func (k *multipole) coarserNeighbours(i int) []int {
	nearest, distances := make([]int, 0, screening+1), make([]float64, 0, screening+1)
	if i == 0 {
		return nearest
	}
	z, stride := k.segments[i].middle(), 1<<bits.TrailingZeros(uint(i))
	k.tree.walk(0, z, func(n int) bool {
		c := &k.tree[n]
		if len(nearest) == screening && norm(z-c.centre)-c.radius > distances[screening-1] {
			return false
		}
		if c.halves != nil && c.hi-c.lo > 4*stride {
			return true
		}
		for j := (c.lo + stride - 1) / stride * stride; j < c.hi; j += stride {
			if k.charged[j] && (j < i || j%(2*stride) == 0) {
				distance := norm(z - k.segments[j].middle())
				place, _ := slices.BinarySearch(distances, distance)
				keep := min(screening, len(nearest)+1)
				nearest, distances = slices.Insert(nearest, place, j)[:keep], slices.Insert(distances, place, distance)[:keep]
			}
		}
		return false
	})
	return nearest
}

// inverseColumnOf returns the last column of U⁻¹, where UᵀU is the members' interaction.
func (k *multipole) inverseColumnOf(members []int) inverseColumn {
	n := len(members)
	var upper [(screening + 1) * (screening + 1)]float64
	for a, i := range members {
		for b := a; b < n; b++ {
			upper[a*n+b] = k.entry(i, members[b])
		}
	}
	if !dense.Eliminate(n, n, upper[:], n) {
		return k.inverseColumnOf(members[n-1:]) // two neighbours all but coincide
	}
	charges := make([]float64, n)
	charges[n-1] = 1
	substituteBack(upper[:], charges)
	return inverseColumn{members, charges}
}

func (k *multipole) precondition(dst, residual []float64) {
	clear(dst)
	for _, s := range k.inverseFactor {
		amount := 0.0
		for a, i := range s.members {
			amount += s.charges[a] * residual[i]
		}
		for a, i := range s.members {
			dst[i] += amount * s.charges[a]
		}
	}
}

// solve returns the masses with 2Km = load on the charged segments, but for what project takes
// from both sides, to within the given relative residual. It gives NaN if the iteration fails.
func (k *multipole) solve(load []float64, slack float64, project func([]float64)) []float64 {
	mask := func(values []float64) []float64 {
		project(values)
		for i, charged := range k.charged {
			if !charged {
				values[i] = 0
			}
		}
		return values
	}
	operator := solvers.Func(func(dst, mass []float64) {
		clear(dst)
		k.addProduct(dst, mass)
		mask(dst)
	})
	mass := make([]float64, len(load))
	k.krylov.Tolerance = max(1e-12, slack)
	_, err := k.krylov.CG(k.ctx, operator, solvers.Func(k.precondition), mass, mask(slices.Clone(load)))
	if short, ok := errors.AsType[*solvers.AccuracyError](err); err != nil && (!ok || !(short.Reached < 100*k.krylov.Tolerance)) {
		mass[0] = math.NaN()
	}
	return mass
}
