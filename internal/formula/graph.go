package formula

import (
	"math"

	"github.com/fempde/fempde/internal/scalar"
	"github.com/fempde/fempde/internal/simd"
)

// The operations of the graph are those of package simd, and these.
const (
	opNumber     = simd.NumOps + iota
	opVariable   // index is its place in the scope
	opColumn     // column index of data, in the current row
	opSum        // the sum of a over the rows of data
	opSpline     // the derivative of spline at (a, b, c) whose orders are in order
	opFrozen     // a, kept finite and treated as a constant by derivatives: see combine
	opMixture    // a, which is the mantissa that goes with the frozen exponent b
	opList       // a, followed by the list b
	opLogAddExp  // log(eᵃ + eᵇ) of finite operands
	opLogistic   // 1/(1 + e⁻ᵃ)
	opRegression // regression, or its derivative of some order, at the offset a and the slope b; only in lowered nodes
)

// sumOfLog1p, as the index of a lowered opSum, makes it the sum of log(1 + a) for a in [0, 1].
const sumOfLog1p = 1

// recipe is all that tells one node from another.
type recipe struct {
	op         simd.Op
	order      orders
	index      int
	bits       uint64 // of a number
	a, b, c    *node  // only a spline has a third operand
	data       *Data
	spline     *spline
	regression *regression
}

// node is an immutable subexpression.
type node struct {
	recipe
	id        int
	variables uint64 // a bit for each variable that it uses
	perRow    bool   // it reads columns that no sum has bound yet
	sumDepth  int    // how deeply sums nest in it
	finite    bool   // it is finite wherever its variables are of ordinary size
	gate      bool   // it is a comparison or a multiple of one
	frozen    bool   // it holds a frozen exponent
	steep     bool   // it is made of exponentials, which scaled can take apart
}

func (n *node) value() float64    { return math.Float64frombits(n.bits) }
func (n *node) is(v float64) bool { return n.op == opNumber && n.value() == v }
func (n *node) uses(v *node) bool { return n.variables&v.variables != 0 }

func (n *node) operands() []*node {
	switch {
	case n.a == nil:
		return nil
	case n.b == nil:
		return []*node{n.a}
	case n.c == nil:
		return []*node{n.a, n.b}
	}
	return []*node{n.a, n.b, n.c}
}

// graph makes each distinct subexpression once.
type graph struct {
	nodes       map[recipe]*node
	derivatives map[[2]*node]*node
	scalings    map[*node]scaled
	lowerings   map[*node]*node
	rowBounds   map[*node]*boundRows
	// origins holds, for a sum that is a derivative, of what and by which variable.
	origins   map[*node][2]*node
	zero, one *node
}

func newGraph() *graph {
	g := &graph{nodes: map[recipe]*node{}, derivatives: map[[2]*node]*node{}, scalings: map[*node]scaled{}, lowerings: map[*node]*node{},
		rowBounds: map[*node]*boundRows{}, origins: map[*node][2]*node{}}
	g.zero, g.one = g.number(0), g.number(1)
	return g
}

func (g *graph) number(v float64) *node {
	if v == 0 {
		v = 0 // one zero, without a sign
	}
	return g.intern(recipe{op: opNumber, bits: math.Float64bits(v)})
}

// intern returns the node with the given recipe, unsimplified.
func (g *graph) intern(r recipe) *node {
	if n := g.nodes[r]; n != nil {
		return n
	}
	n := &node{recipe: r, id: len(g.nodes), finite: true}
	for _, operand := range n.operands() {
		n.variables |= operand.variables
		n.perRow = n.perRow || operand.perRow
		n.sumDepth = max(n.sumDepth, operand.sumDepth)
		n.finite, n.frozen = n.finite && operand.finite, n.frozen || operand.frozen
	}
	n.classify()
	g.nodes[r] = n
	return n
}

// classify sets the properties that depend on the node's own operation.
func (n *node) classify() {
	switch n.op {
	case opNumber:
		n.finite = scalar.Finite(n.value())
	case opVariable:
		n.variables = 1 << n.index
	case opColumn:
		n.perRow = true
	case opFrozen, opMixture:
		n.frozen, n.finite = true, n.a.finite
	case opSum:
		n.perRow = false
		n.sumDepth++
	case simd.OpLess, simd.OpLessEqual, simd.OpEqual:
		n.gate = true
	case simd.OpMul, simd.OpMulZero:
		n.gate, n.steep = n.a.gate || n.b.gate, n.a.steep || n.b.steep
	case simd.OpNeg, simd.OpAbs:
		n.gate, n.steep = n.a.gate, n.a.steep
	case simd.OpAdd, simd.OpSub, simd.OpMin, simd.OpMax:
		n.steep = n.a.steep || n.b.steep
	case simd.OpDiv:
		n.finite = n.finite && n.b.op == opNumber && n.b.value() != 0
		n.gate, n.steep = n.a.gate, n.a.steep || n.b.steep
	case simd.OpPow:
		n.finite = n.finite && isSmallInteger(n.b) && n.b.value() > 0
		n.steep = n.a.steep || n.b.op != opNumber
	case simd.OpSqrt:
		n.finite, n.steep = false, n.a.steep
	case simd.OpExp, simd.OpSinh, simd.OpCosh:
		n.finite, n.steep = false, true
	case simd.OpLog, simd.OpTan, simd.OpPowSign, opSpline:
		n.finite = false
	}
}

// isSmallInteger reports whether n is an exponent that keeps ordinary numbers in range.
func isSmallInteger(n *node) bool {
	return n.op == opNumber && math.Abs(n.value()) <= 4 && n.value() == math.Round(n.value())
}

// rewrite rebuilds n from the leaves up: visit gets each node, and its recipe with the
// operands rewritten. done holds the nodes whose replacements are known.
func (g *graph) rewrite(n *node, done map[*node]*node, visit func(n *node, r recipe) *node) *node {
	if n == nil {
		return nil
	}
	if done[n] == nil {
		r := n.recipe
		r.a, r.b, r.c = g.rewrite(n.a, done, visit), g.rewrite(n.b, done, visit), g.rewrite(n.c, done, visit)
		done[n] = visit(n, r)
	}
	return done[n]
}

// rebuild returns the node of r, which is the recipe of n with other operands.
func (g *graph) rebuild(n *node, r recipe) *node {
	switch {
	case r == n.recipe:
		return n
	case n.op < simd.NumOps:
		return g.apply(n.op, r.a, r.b)
	}
	return g.intern(r)
}
