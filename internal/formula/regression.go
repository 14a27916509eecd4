package formula

import (
	"math"
	"slices"
	"sync"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/lapack"
	"gonum.org/v1/gonum/lapack/gonum"

	"github.com/fempde/fempde/internal/scalar"
	"github.com/fempde/fempde/internal/simd"
)

// regression is the sum that a logistic likelihood with one covariate v has:
//
//	∑ᵢ wᵢ ln(1 + exp dᵢ),  dᵢ = ±(offset + slope·vᵢ).
//
// Each term is dᵢ/2, whose sum is known, plus ln(2 cosh(dᵢ/2)), which is a smooth function
// of vᵢ alone. So a short Gauss rule for the weights wᵢ at the points vᵢ gives the sum to
// round-off, however many rows there are, unless the slope is steep.
type regression struct {
	// weights is nil if they are all 1. signs holds each ±1, and signed each ±vᵢ.
	weights, signs, signed []float64
	// signSum and signedSum are their weighted sums.
	signSum, signedSum float64
	// reach is half the range of the covariate.
	reach float64
	// rules are in ascending order of size, and made when first needed.
	rules []gaussRule
	room  sync.Pool
}

// gaussRule integrates polynomials of a degree below twice its size exactly.
type gaussRule struct {
	size int
	get  func() (nodes, weights []float64)
}

// rowsPerNode is how many rows cost as much as a node of a rule, and a little more.
const rowsPerNode = 4

// lowerRegression returns the sum of weight·ln(eᵃ + eᵇ) over many rows of data, if it is a
// regression; otherwise nil. None of the nodes is lowered yet.
func (g *graph) lowerRegression(data *Data, weight, a, b *node) *node {
	const fewestRows = 32 * rowsPerNode
	c := newCondenser(g, data)
	if c.separate(b) == nil || b.perRow && !a.perRow {
		a, b = b, a // so that what is left over is simple
	}
	terms := c.separate(g.sub(a, b))
	if terms == nil || data.rows() < fewestRows {
		return nil
	}
	columns, signs := make([][]float64, len(terms)), slices.Repeat([]float64{1}, data.rows())
	for k, t := range terms {
		columns[k] = c.column(t.ofRow)
		if first := columns[k][0]; first != 0 && !slices.ContainsFunc(columns[k], func(v float64) bool { return math.Abs(v) != math.Abs(first) }) {
			simd.OpSign.Apply(signs, columns[k], nil, nil) // the labels
		}
	}
	var signed []float64
	offset, slope := g.zero, g.zero
	for k, column := range columns {
		switch unsigned := floats.MulTo(make([]float64, len(column)), column, signs); {
		case slices.Min(unsigned) == slices.Max(unsigned):
			offset = g.add(offset, g.mul(g.number(unsigned[0]), terms[k].ofPoint))
		case signed == nil || slices.Equal(signed, column):
			signed, slope = column, g.add(slope, terms[k].ofPoint)
		default:
			return nil
		}
	}
	weights := c.column(weight)
	if signed == nil || slices.Min(weights) < 0 || !(floats.Sum(weights) > 0) || !scalar.Finite(floats.Dot(weights, signed)) {
		return nil
	}
	sum := g.intern(recipe{op: opRegression, a: g.lowered(offset), b: g.lowered(slope), regression: newRegression(weights, signs, signed)})
	return g.add(g.lowered(c.weightedSum(weight, b)), sum)
}

func newRegression(weights, signs, signed []float64) *regression {
	covariate := floats.MulTo(make([]float64, len(signs)), signed, signs)
	r := &regression{signs: signs, signed: signed, signSum: floats.Dot(weights, signs), signedSum: floats.Dot(weights, signed),
		reach: (slices.Max(covariate) - slices.Min(covariate)) / 2}
	if slices.Min(weights) != 1 || slices.Max(weights) != 1 {
		r.weights = weights
	}
	for _, size := range []int{8, 16, 24, 32, 48, 64, 96, 128, 192, 256} {
		if rowsPerNode*size <= len(signs) {
			r.rules = append(r.rules, gaussRule{size, sync.OnceValues(func() ([]float64, []float64) { return gauss(covariate, weights, size) })})
		}
	}
	r.room.New = func() any { return new([2][chunk]float64) }
	return r
}

// gauss returns the Gauss rule of at most n nodes for weights at points, by Lanczos's
// process. Rounding lets that repeat nodes, but leaves the rule as accurate.
func gauss(points, weights []float64, n int) (nodes, shares []float64) {
	total, centre := floats.Sum(weights), (slices.Min(points)+slices.Max(points))/2
	centred, q, before := slices.Clone(points), make([]float64, len(points)), make([]float64, len(points))
	floats.AddConst(-centre, centred)
	simd.OpSqrt.Apply(q, weights, nil, nil)
	floats.Scale(1/math.Sqrt(total), q)
	var beside []float64 // the Jacobi matrix has nodes on its diagonal, and these next to it
	for coupling, least := 0.0, 1e-15*slices.Max(centred); len(nodes) < n; q, before = before, q {
		floats.Scale(-coupling, before)
		simd.OpMulAdd.Apply(before, centred, q, before)
		nodes = append(nodes, floats.Dot(before, q))
		floats.AddScaled(before, -nodes[len(nodes)-1], q)
		if coupling = math.Sqrt(floats.Dot(before, before)); coupling <= least {
			break // there are no more distinct points
		}
		beside = append(beside, coupling)
		floats.Scale(1/coupling, before)
	}
	n = len(nodes)
	vectors := make([]float64, n*n)
	gonum.Implementation{}.Dsteqr(lapack.EVTridiag, n, nodes, beside, vectors, n, make([]float64, 2*n))
	floats.AddConst(centre, nodes)
	shares = floats.MulTo(make([]float64, n), vectors[:n], vectors[:n])
	floats.Scale(total, shares)
	return nodes, shares
}

// eval sets dst to the sum at each offset and slope, either of which may be a single value.
func (r *regression) eval(dst, offsets, slopes []float64) {
	const digits = 35 // in natural logarithms
	room := r.room.Get().(*[2][chunk]float64)
	for i := range dst {
		offset, slope := element(offsets, i), element(slopes, i)
		// The terms have their nearest singularities at d = ±iπ, and a rule of n nodes
		// errs by the 2n-th power of the ellipse through those.
		needed := digits / (2 * math.Asinh(math.Pi/(math.Abs(slope)*r.reach)))
		if k := slices.IndexFunc(r.rules, func(rule gaussRule) bool { return float64(rule.size) >= needed }); k >= 0 {
			dst[i] = r.byRule(r.rules[k], offset, slope, room)
		} else {
			dst[i] = r.byRows(offset, slope, room)
		}
	}
	r.room.Put(room)
}

func (r *regression) byRule(rule gaussRule, offset, slope float64, room *[2][chunk]float64) float64 {
	nodes, weights := rule.get()
	size, logs := room[0][:len(nodes)], room[1][:len(nodes)]
	simd.OpMulAdd.Apply(size, nodes, []float64{slope}, []float64{offset})
	simd.OpAbs.Apply(size, size, nil, nil)
	decay(logs, size)
	log1p(logs)
	return floats.Dot(weights, logs) + (floats.Dot(weights, size)+offset*r.signSum+slope*r.signedSum)/2
}

func (r *regression) byRows(offset, slope float64, room *[2][chunk]float64) (sum float64) {
	for lo := 0; lo < len(r.signs); lo += chunk {
		hi := min(len(r.signs), lo+chunk)
		d, small := room[0][:hi-lo], room[1][:hi-lo]
		simd.OpMul.Apply(d, r.signs[lo:hi], []float64{offset}, nil)
		simd.OpMulAdd.Apply(d, r.signed[lo:hi], []float64{slope}, d)
		simd.OpAbs.Apply(small, d, nil, nil)
		decay(small, small)
		simd.OpMax.Apply(d, d, []float64{0}, nil)
		if r.weights == nil {
			sum += simd.Sum(d) + math.Log(simd.Compound(small))
			continue
		}
		log1p(small)
		sum += floats.Dot(r.weights[lo:hi], d) + floats.Dot(r.weights[lo:hi], small)
	}
	return sum
}

// decay sets dst to exp(−x).
func decay(dst, x []float64) {
	simd.OpNeg.Apply(dst, x, nil, nil)
	simd.Exp(dst, dst)
}

// log1p replaces x by ln(1 + x), to an absolute accuracy.
func log1p(x []float64) {
	simd.OpAdd.Apply(x, x, []float64{1}, nil)
	simd.Log(x, x)
}
