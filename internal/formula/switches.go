package formula

import (
	"slices"

	"github.com/fempde/fempde/internal/simd"
)

// Seams returns formulas whose changes of sign hold the kinks and jumps that come from
// abs, sign, min, max and comparisons. Those that others are built on come first. It leaves
// out what lies in a sum over data or depends on a table.
func (e Expr) Seams() []Expr {
	return e.parts(func(g *graph, n *node) []*node {
		switch n.op {
		case simd.OpAbs, simd.OpSign:
			return factors(n.a)
		case simd.OpMin, simd.OpMax, simd.OpLess, simd.OpLessEqual:
			return factors(g.sub(n.a, n.b))
		}
		return nil
	})
}

// Arguments returns formulas along whose zeros e may be far narrower than they are: the factors of what its
// powers, elementary functions and switches are applied to. Those that others are built on come first.
func (e Expr) Arguments() []Expr {
	return e.parts(func(g *graph, n *node) []*node {
		switch n.op {
		case simd.OpAdd, simd.OpSub, simd.OpNeg, simd.OpDiv, simd.OpLog, simd.OpSqrt, simd.OpMulZero, opMixture, opList:
			return nil
		case simd.OpMul:
			return slices.DeleteFunc(numerators(n.a), func(factor *node) bool { return !slices.Contains(numerators(n.b), factor) })
		case simd.OpMin, simd.OpMax, simd.OpLess, simd.OpLessEqual, opLogAddExp:
			return numerators(g.sub(n.a, n.b))
		case simd.OpHypot:
			return append(numerators(n.a), numerators(n.b)...)
		}
		if n.a == nil {
			return nil
		}
		return numerators(n.a)
	})
}

// numerators is factors, without what they are divided by or raised to.
func numerators(n *node) (found []*node) {
	for _, factor := range factors(n) {
		if factor.op == simd.OpDiv || factor.op == simd.OpPow {
			found = append(found, numerators(factor.a)...)
		} else {
			found = append(found, factor)
		}
	}
	return found
}

// Stripped returns e without the constants that are last added to it, or that multiply it.
func (e Expr) Stripped() Expr {
	for {
		switch n := e.node; {
		case n.op != simd.OpAdd && n.op != simd.OpSub && n.op != simd.OpMul && n.op != simd.OpDiv && n.op != simd.OpNeg:
			return e
		case n.b == nil || n.b.variables == 0:
			e.node = n.a
		case n.a.variables == 0 && n.op != simd.OpDiv:
			e.node = n.b
		default:
			return e
		}
	}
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

// factors takes a product apart. Each factor has a smooth zero set, where the
// product's may cross itself.
func factors(n *node) (found []*node) {
	seen := map[*node]bool{}
	var descend func(n *node)
	descend = func(n *node) {
		if seen[n] {
			return
		}
		if seen[n] = true; n.op != simd.OpNeg && n.op != simd.OpMul {
			found = append(found, n)
			return
		}
		for _, operand := range n.operands() {
			descend(operand)
		}
	}
	descend(n)
	return found
}

// parts returns the distinct nodes, but for nil and constants, that of gives for those of e.
func (e Expr) parts(of func(g *graph, n *node) []*node) (parts []Expr) {
	seen := map[*node]bool{}
	e.walk(func(n *node) {
		for _, part := range of(e.scope.graph, n) {
			if part != nil && part.variables != 0 && !seen[part] {
				seen[part], parts = true, append(parts, Expr{e.scope, part})
			}
		}
	})
	return parts
}

// walk visits each node of e once, after its operands, but for those that lie in
// a sum over data or depend on one or on a table.
func (e Expr) walk(visit func(n *node)) {
	e.scope.mu.Lock()
	defer e.scope.mu.Unlock()
	tabulated := map[*node]bool{}
	var descend func(n *node) bool
	descend = func(n *node) bool {
		if is, seen := tabulated[n]; seen || n == nil || n.op == opFrozen {
			return is
		}
		if n.op == opSum || n.op == opSpline {
			return true
		}
		first, second := descend(n.a), descend(n.b)
		if tabulated[n] = first || second; !tabulated[n] {
			visit(n)
		}
		return tabulated[n]
	}
	descend(e.node)
}
