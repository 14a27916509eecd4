package formula

import "github.com/fempde/fempde/internal/simd"

// Hollows adds to [Expr.Terms] the formulas whose maxima are likely places of a potential's
// own: the minima of what a min chooses from, and the zeros of a denominator and of the
// argument of a logarithm or a sigmoid.
func (e Expr) Hollows() (hollows []Expr) {
	g := e.scope.graph
	add := func(n *node) {
		if n.variables != 0 && n.op != simd.OpMin {
			hollows = append(hollows, Expr{e.scope, g.neg(n)})
		}
	}
	e.walk(func(n *node) {
		switch n.op {
		case simd.OpMin:
			add(n.a)
			add(n.b)
		case simd.OpDiv:
			add(g.call(simd.OpAbs, n.b))
		case simd.OpPow:
			if n.b.op == opNumber && n.b.value() < 0 {
				add(g.call(simd.OpAbs, n.a))
			}
		case simd.OpLog, simd.OpCosh, simd.OpTanh, simd.OpErf, simd.OpAtan:
			add(g.call(simd.OpAbs, n.a))
		}
	})
	return hollows
}

// IsIndicator reports whether a formula is built from comparisons so that it is always 0 or 1.
func (e Expr) IsIndicator() bool {
	indicators := map[*node]bool{}
	e.walk(func(n *node) {
		switch n.op {
		case simd.OpLess, simd.OpLessEqual, simd.OpEqual:
			indicators[n] = true
		case simd.OpMul, simd.OpMulZero, simd.OpMin, simd.OpMax:
			indicators[n] = indicators[n.a] && indicators[n.b]
		case simd.OpSub:
			indicators[n] = n.a.is(1) && indicators[n.b]
		}
	})
	return indicators[e.node]
}
