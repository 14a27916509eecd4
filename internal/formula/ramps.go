package formula

import (
	"slices"

	"github.com/fempde/fempde/internal/simd"
)

// Ramps returns −u² for each smooth step or hump in a formula, such as tanh(u),
// 1/cosh(u) or 1/(1 + exp(u)). It peaks in the middle of the step, as an exponent of
// [Expr.Exponents] does at its bump.
func (e Expr) Ramps() (ramps []Expr) {
	g := e.scope.graph
	e.walk(func(n *node) {
		var u *node
		switch {
		case n.op == simd.OpTanh || n.op == simd.OpErf || n.op == simd.OpAtan || n.op == simd.OpCosh:
			u = n.a
		case n.op == simd.OpAdd && n.a.variables == 0 && n.b.op == simd.OpExp:
			u = n.b.a
		case n.op == simd.OpAdd && n.b.variables == 0 && n.a.op == simd.OpExp:
			u = n.a.a
		default:
			return
		}
		if ramp := (Expr{e.scope, g.apply(simd.OpNeg, g.apply(simd.OpMul, u, u), nil)}); u.variables != 0 && !slices.Contains(ramps, ramp) {
			ramps = append(ramps, ramp)
		}
	})
	return ramps
}
