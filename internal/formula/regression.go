package formula

import (
	"math"
	"slices"
	"sync"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/lapack"
	"gonum.org/v1/gonum/lapack/gonum"
	"gonum.org/v1/gonum/stat"

	"github.com/fempde/fempde/internal/scalar"
	"github.com/fempde/fempde/internal/simd"
)

// regression is the sum that a logistic likelihood with one covariate v has:
//
//	∑ᵢ wᵢ ln(1 + exp dᵢ),  dᵢ = ±(offset + slope·vᵢ).
//
// Each term is dᵢ/2, whose sum is known, plus ln(2 cosh(dᵢ/2)), which is a smooth function
// of vᵢ alone. So short Gauss rules for the weights wᵢ at the points vᵢ give the sum to
// round-off, however many rows there are. Their panels shrink toward the place where d is zero.
type regression struct {
	// signSum and signedSum are Σ ±wᵢ and Σ ±wᵢvᵢ.
	signSum, signedSum float64
	// The covariate lies within reach of its mean, and moments holds Σ wᵢ|vᵢ − mean|ᵖ.
	mean, reach float64
	moments     [4]float64
	// The sum that it stands for is rest plus its value at offset and slope. These are not lowered.
	offset, slope, rest *node
	root                *panel
	room                sync.Pool
}

// panel is the rows whose covariates lie in [lo, hi]. Its rule and its halves are made when first needed.
type panel struct {
	lo, hi float64
	rule   func() (nodes, weights []float64)
	// halves is nil if the rows themselves are the rule.
	halves func() (below, above *panel)
}

// ruleSize is the number of nodes in a panel's rule. It errs by the 2·ruleSize-th power of the Bernstein ellipse
// through the nearest singularity, which is round-off if the ellipse is clearance times as long as the panel.
const (
	ruleSize  = 24
	clearance = 1.28
)

// newPanel takes the points in ascending order.
func newPanel(points, weights []float64) *panel {
	p := &panel{lo: points[0], hi: points[len(points)-1], rule: func() ([]float64, []float64) { return points, weights }}
	if len(points) <= 2*ruleSize {
		return p
	}
	p.rule = sync.OnceValues(func() ([]float64, []float64) { return gauss(points, weights, ruleSize) })
	p.halves = sync.OnceValues(func() (*panel, *panel) {
		k, _ := slices.BinarySearch(points, p.lo/2+p.hi/2)
		k = max(k, 1)
		return newPanel(points[:k], weights[:k]), newPanel(points[k:], weights[k:])
	})
	return p
}

// compositeRule is the rule for one offset and slope, with room for two functions at its nodes.
type compositeRule struct{ nodes, weights, first, second []float64 }

// gather adds the rules of a panel's parts that lie clear of the singularities at d = ±iπ.
func (c *compositeRule) gather(p *panel, offset, slope float64) {
	const square = math.Pi * math.Pi
	if from, to := offset+slope*p.lo, offset+slope*p.hi; p.halves != nil && math.Sqrt(from*from+square)+math.Sqrt(to*to+square) < clearance*math.Abs(to-from) {
		below, above := p.halves()
		c.gather(below, offset, slope)
		c.gather(above, offset, slope)
		return
	}
	nodes, weights := p.rule()
	c.nodes, c.weights = append(c.nodes, nodes...), append(c.weights, weights...)
}

// set leaves offset + slope·node in first.
func (c *compositeRule) set(root *panel, offset, slope float64) {
	c.nodes, c.weights = c.nodes[:0], c.weights[:0]
	c.gather(root, offset, slope)
	n := len(c.nodes)
	c.first, c.second = slices.Grow(c.first[:0], n)[:n], slices.Grow(c.second[:0], n)[:n]
	simd.OpMulAdd.Apply(c.first, c.nodes, []float64{slope}, []float64{offset})
}

// lowerRegression returns the sum of weight·ln(eᵃ + eᵇ) over many rows of data, if it is a
// regression; otherwise nil. None of the nodes is lowered yet.
func (g *graph) lowerRegression(data *Data, weight, a, b *node) *node {
	const fewestRows = 128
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
	r := newRegression(weights, signs, signed)
	r.offset, r.slope, r.rest = offset, slope, c.weightedSum(weight, b)
	return g.add(g.lowered(r.rest), g.intern(recipe{op: opRegression, a: g.lowered(offset), b: g.lowered(slope), regression: r}))
}

// regressionIn returns the node of a sum's regression, or nil if it is none.
func (g *graph) regressionIn(sum *node) *node {
	lowered := g.lowered(sum)
	for _, n := range append(lowered.operands(), lowered) {
		if n.op == opRegression && n.order == (orders{}) {
			return n
		}
	}
	return nil
}

// lowerScore returns a sum that is the derivative of a regression, by the chain rule; otherwise nil.
func (g *graph) lowerScore(sum *node) *node {
	of, v := g.origins[sum][0], g.origins[sum][1]
	if of == nil || g.regressionIn(of) == nil {
		return nil
	}
	value := g.regressionIn(of)
	r := value.regression
	score := g.lowered(g.derivative(r.rest, v))
	for k, operand := range []*node{r.offset, r.slope} {
		partial := value.recipe
		partial.order[k] = 1
		score = g.add(score, g.mulZero(g.intern(partial), g.lowered(g.derivative(operand, v))))
	}
	return score
}

func newRegression(weights, signs, signed []float64) *regression {
	covariate := floats.MulTo(make([]float64, len(signs)), signed, signs)
	r := &regression{signSum: floats.Dot(weights, signs), signedSum: floats.Dot(weights, signed), mean: stat.Mean(covariate, weights)}
	order := make([]int, len(covariate))
	floats.Argsort(covariate, order)
	var points, shares []float64
	for k, v := range covariate {
		distance, term := math.Abs(v-r.mean), weights[order[k]]
		if term == 0 {
			continue
		}
		points, shares, r.reach = append(points, v), append(shares, term), max(r.reach, distance)
		for p := range r.moments {
			r.moments[p], term = r.moments[p]+term, term*distance
		}
	}
	r.root, r.room.New = newPanel(points, shares), func() any { return new(compositeRule) }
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

// eval sets dst to the sum, or a first derivative, at each offset and slope, either of which may be a single value.
func (r *regression) eval(dst, offsets, slopes []float64, order orders) {
	if order != (orders{}) {
		for i := range dst {
			first := r.derivatives(element(offsets, i), element(slopes, i)).First
			if dst[i] = first[0]; order[1] > 0 {
				dst[i] = first[1] + r.mean*first[0]
			}
		}
		return
	}
	rule := r.room.Get().(*compositeRule)
	for i := range dst {
		offset, slope := element(offsets, i), element(slopes, i)
		rule.set(r.root, offset, slope)
		size, logs := rule.first, rule.second
		simd.OpAbs.Apply(size, size, nil, nil)
		simd.OpNeg.Apply(logs, size, nil, nil)
		simd.Exp(logs, logs)
		simd.OpAdd.Apply(logs, logs, []float64{1}, nil)
		simd.Log(logs, logs)
		dst[i] = floats.Dot(rule.weights, logs) + (floats.Dot(rule.weights, size)+offset*r.signSum+slope*r.signedSum)/2
	}
	r.room.Put(rule)
}
