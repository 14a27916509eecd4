package formula

import (
	"cmp"

	"github.com/fempde/fempde/internal/simd"
)

// Windows returns, for each product of comparisons in a formula, the least margin by
// which they hold. That is highest inside the window, however narrow it is.
func (e Expr) Windows() (windows []Expr) {
	g, margins := e.scope.graph, map[*node]*node{}
	e.walk(func(n *node) {
		a, b := margins[n.a], margins[n.b]
		switch isProduct := n.op == simd.OpMul || n.op == simd.OpMulZero; {
		case n.op == simd.OpLess || n.op == simd.OpLessEqual:
			margins[n] = g.sub(n.b, n.a)
		case isProduct && a != nil && b != nil:
			margins[n] = g.apply(simd.OpMin, a, b)
			windows = append(windows, Expr{e.scope, margins[n]})
		case isProduct:
			margins[n] = cmp.Or(a, b)
		}
	})
	return windows
}
