package formula

import (
	"slices"

	"github.com/fempde/fempde/internal/simd"
)

// Seams returns formulas whose changes of sign hold the kinks and jumps that come from
// abs, sign, min, max and comparisons. Those that others are built on come first. It
// leaves out what lies in a sum over data or depends on a table.
func (e Expr) Seams() []Expr {
	var seams []Expr
	var add func(n *node)
	add = func(n *node) {
		switch {
		case n.variables == 0:
		case n.op == simd.OpNeg:
			add(n.a)
		case n.op == simd.OpMul:
			// Each factor has a smooth zero set, where the product's may cross itself.
			add(n.a)
			add(n.b)
		case !slices.Contains(seams, Expr{e.scope, n}):
			seams = append(seams, Expr{e.scope, n})
		}
	}
	e.walk(func(n *node) {
		switch n.op {
		case simd.OpAbs, simd.OpSign:
			add(n.a)
		case simd.OpMin, simd.OpMax, simd.OpLess, simd.OpLessEqual:
			add(e.scope.graph.sub(n.a, n.b))
		}
	})
	return seams
}

// Fronts returns formulas that change sign where a formula may be all but sharp:
// the arguments of its sigmoids, and of cosh.
func (e Expr) Fronts() (fronts []Expr) {
	e.walk(func(n *node) {
		if slices.Contains([]simd.Op{simd.OpTanh, simd.OpErf, simd.OpAtan, simd.OpCosh}, n.op) {
			fronts = append(fronts, Expr{e.scope, n.a})
		}
	})
	return fronts
}
