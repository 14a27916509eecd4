package formula

import (
	"math"

	"github.com/fempde/fempde/internal/simd"
)

// derivative returns ∂n/∂v.
func (g *graph) derivative(n, v *node) *node {
	switch {
	case n == nil || !n.uses(v):
		return g.zero
	case n == v:
		return g.one
	}
	key := [2]*node{n, v}
	if g.derivatives[key] == nil {
		g.derivatives[key] = g.differentiate(n, v)
	}
	return g.derivatives[key]
}

// isStepwise reports whether n counts as constant under a small change of its operands.
func isStepwise(n *node) bool {
	switch n.op {
	case opFrozen, simd.OpSign, simd.OpPowSign, simd.OpLess, simd.OpLessEqual, simd.OpEqual:
		return true
	}
	return false
}

func (g *graph) differentiate(n, v *node) *node {
	if isStepwise(n) {
		return g.zero
	}
	da, db := g.derivative(n.a, v), g.derivative(n.b, v)
	switch n.op {
	case opMixture:
		return da
	case opSum:
		sum := g.sum(n.data, da)
		if sum.id > n.id { // so that no sum is its own origin
			g.origins[sum] = [2]*node{n, v}
		}
		return sum
	case simd.OpDiv:
		return g.quotient(g.sub(da, g.mulZero(n, db)), n.b)
	case simd.OpLog:
		return g.quotient(da, n.a)
	}
	total := g.zero
	for k, d := range []*node{da, db, g.derivative(n.c, v)} {
		if d != g.zero {
			total = g.add(total, g.mulZero(g.partial(n, k), d))
		}
	}
	return total
}

// quotient returns a/b, but zero where a is.
func (g *graph) quotient(a, b *node) *node { return g.mulZero(a, g.div(g.one, b)) }

func (g *graph) logistic(a *node) *node { return g.intern(recipe{op: opLogistic, a: a}) }

// partial returns the derivative of n with respect to its operand k.
func (g *graph) partial(n *node, k int) *node {
	if n.op == opSpline {
		r := n.recipe
		r.order[k] = min(r.order[k], splineDegree) + 1
		return g.intern(r)
	}
	if n.b == nil {
		return g.slope(n)
	}
	own, other := n.a, n.b
	sign := g.one
	if k == 1 {
		own, other, sign = n.b, n.a, g.number(-1)
	}
	switch n.op {
	case simd.OpAdd, opMixture:
		return g.one
	case simd.OpSub:
		return sign
	case simd.OpMul, simd.OpMulZero:
		return other
	case simd.OpDiv:
		return g.div([]*node{g.one, g.neg(n)}[k], n.b)
	case simd.OpMin, simd.OpMax:
		secondWins := g.less(n.a, n.b)
		if n.op == simd.OpMin {
			secondWins = g.less(n.b, n.a)
		}
		if k == 0 {
			return g.not(secondWins)
		}
		return secondWins
	case opLogAddExp:
		return g.logistic(g.sub(own, other))
	case simd.OpHypot:
		return g.quotient(own, n)
	case simd.OpAtan2:
		return g.quotient(g.mul(sign, other), g.add(g.square(own), g.square(other)))
	case simd.OpPow:
		if k == 0 {
			return g.mulZero(n.b, g.pow(n.a, g.sub(n.b, g.one)))
		}
		return g.mulZero(n, g.call(simd.OpLog, n.a))
	}
	panic("formula: an operation without a derivative")
}

// slope returns the derivative of a function of one operand.
func (g *graph) slope(n *node) *node {
	switch a := n.a; n.op {
	case simd.OpNeg:
		return g.number(-1)
	case simd.OpAbs:
		return g.call(simd.OpSign, a)
	case simd.OpSqrt:
		return g.div(g.number(0.5), n)
	case simd.OpExp:
		return n
	case simd.OpLog:
		return g.div(g.one, a)
	case simd.OpSin:
		return g.call(simd.OpCos, a)
	case simd.OpCos:
		return g.neg(g.call(simd.OpSin, a))
	case simd.OpTan:
		return g.add(g.one, g.square(n))
	case simd.OpSinh:
		return g.call(simd.OpCosh, a)
	case simd.OpCosh:
		return g.call(simd.OpSinh, a)
	case simd.OpTanh:
		return g.sub(g.one, g.square(n))
	case opLogistic:
		return g.mul(n, g.logistic(g.neg(a)))
	case simd.OpAtan:
		return g.div(g.one, g.add(g.one, g.square(a)))
	case simd.OpErf:
		return g.mul(g.number(2/math.SqrtPi), g.call(simd.OpExp, g.neg(g.square(a))))
	}
	panic("formula: a function without a derivative")
}
