package formula

import (
	"math"

	"github.com/fempde/fempde/internal/simd"
)

// lowered returns n with the operations that have no fast kernel replaced by ones
// that have. The result is for evaluation only: its derivatives may be wrong.
func (g *graph) lowered(n *node) *node { return g.rewrite(n, g.lowerings, g.lower) }

func (g *graph) lower(n *node, r recipe) *node {
	const huge = 1e300
	switch a, b := r.a, r.b; n.op {
	case opFrozen:
		return g.apply(simd.OpMin, g.apply(simd.OpMax, a, g.number(-huge)), g.number(huge))
	case opMixture:
		return a
	case simd.OpPow:
		return g.lowerPow(a, b)
	case opLogAddExp:
		return g.add(g.apply(simd.OpMax, a, b), g.call(simd.OpLog, g.add(g.one, g.decay(g.sub(a, b)))))
	case opLogistic:
		return g.div(g.apply(simd.OpMax, g.decay(a), g.less(g.zero, a)), g.add(g.one, g.decay(a)))
	case opSum:
		if sum := g.lowerLogistic(n.data, n.a); sum != nil {
			return sum
		} else if sum := g.lowerScore(n); sum != nil {
			return sum
		}
	}
	return g.rebuild(n, r)
}

// lowerLogistic returns the sum of a summand that is that of a logistic likelihood, or nil.
func (g *graph) lowerLogistic(data *Data, summand *node) *node {
	weight, n := g.one, summand
	if n.op == simd.OpMul && n.a.variables == 0 {
		weight, n = n.a, n.b
	} else if n.op == simd.OpMul && n.b.variables == 0 {
		weight, n = n.b, n.a
	}
	if n.op != opLogAddExp {
		return nil
	}
	if sum := g.lowerRegression(data, weight, n.a, n.b); sum != nil || weight != g.one {
		return sum
	}
	// One logarithm serves many rows.
	a, b := g.lowered(n.a), g.lowered(n.b)
	logs := g.intern(recipe{op: opSum, index: sumOfLog1p, a: g.decay(g.sub(a, b)), data: data})
	return g.add(g.sum(data, g.apply(simd.OpMax, a, b)), logs)
}

// decay returns exp(−|a|).
func (g *graph) decay(a *node) *node { return g.call(simd.OpExp, g.neg(g.call(simd.OpAbs, a))) }

func (g *graph) lowerPow(a, p *node) *node {
	v := p.value()
	switch {
	case p.op != opNumber || math.Abs(v) > 64:
		size := g.call(simd.OpExp, g.mulZero(p, g.logAbs(a)))
		return g.mul(g.powSign(a, p), size)
	case 4*v != math.Round(4*v):
		return g.call(simd.OpExp, g.mul(p, g.call(simd.OpLog, a)))
	case v < 0:
		return g.div(g.one, g.lowerPow(a, g.number(-v)))
	case v != math.Round(v):
		return g.lowerPow(g.call(simd.OpSqrt, a), g.number(2*v))
	}
	power := g.one
	for k := int(v); k > 0; k /= 2 {
		if k%2 == 1 {
			power = g.mul(power, a)
		}
		a = g.mul(a, a)
	}
	return power
}

// powSign returns the factor by which aᵖ differs from |a|ᵖ.
func (g *graph) powSign(a, p *node) *node {
	if a.op == opNumber && a.value() >= 0 || p.op == opNumber && math.Mod(p.value(), 2) == 0 {
		return g.one
	}
	return g.apply(simd.OpPowSign, a, p)
}

func (g *graph) logAbs(a *node) *node { return g.call(simd.OpLog, g.call(simd.OpAbs, a)) }
