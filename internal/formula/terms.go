package formula

import (
	"slices"

	"github.com/fempde/fempde/internal/simd"
)

// Terms returns the parts of a formula whose maxima are likely places of its own:
// the exponents of a mixture, what a max chooses from, and the margin by which a
// comparison holds. Like [Expr.Seams], it leaves out sums over data and tables.
func (e Expr) Terms() (terms []Expr) {
	e.walk(func(n *node) {
		var parts []*node
		switch n.op {
		case simd.OpExp, simd.OpMax, opLogAddExp:
			parts = n.operands()
		case simd.OpLess, simd.OpLessEqual:
			parts = []*node{e.scope.graph.sub(n.b, n.a)}
		}
		for _, part := range parts {
			part = unscaled(part)
			term := Expr{e.scope, part}
			if part.variables != 0 && part.op != simd.OpMax && part.op != opLogAddExp && !slices.Contains(terms, term) {
				terms = append(terms, term)
			}
		}
	})
	return terms
}

// Exponents returns the logarithms of the parts of a formula that may be narrow
// bumps: what is exponentiated, and −ln|d| for what d divides.
func (e Expr) Exponents() (exponents []Expr) {
	g := e.scope.graph
	e.walk(func(n *node) {
		var parts []*node
		switch {
		case n.op == simd.OpExp || n.op == opLogAddExp:
			parts = n.operands()
		case n.op == simd.OpDiv && n.b.variables != 0 && !n.b.steep:
			parts = []*node{g.apply(simd.OpNeg, g.apply(simd.OpLog, g.apply(simd.OpAbs, n.b, nil), nil), nil)}
		}
		for _, part := range parts {
			part = unscaled(part)
			if exponent := (Expr{e.scope, part}); part.variables != 0 && part.op != opLogAddExp && !slices.Contains(exponents, exponent) {
				exponents = append(exponents, exponent)
			}
		}
	})
	return exponents
}

// unscaled returns an exponent without the common one that a sum of exponentials takes
// off each. That is the largest of them all, so it would flatten the top of every term.
func unscaled(n *node) *node {
	if n.op == simd.OpSub && n.b.op == opFrozen {
		return n.a
	}
	return n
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
