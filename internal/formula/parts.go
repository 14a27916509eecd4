package formula

import (
	"cmp"
	"slices"

	"github.com/fempde/fempde/internal/simd"
)

// A narrow feature of a formula can lie between any samples, but the parts that it is
// made from are not narrow. These methods return such parts. All leave out what lies
// in a sum over data or depends on a table.

// Exponents returns the logarithms of the parts of a formula that may be narrow
// bumps: what is exponentiated, and −ln|d| for what d divides.
func (e Expr) Exponents() []Expr {
	return e.parts(func(g *graph, n *node) []*node {
		if n.op == simd.OpDiv && n.b.variables != 0 && !n.b.steep {
			return []*node{g.neg(g.call(simd.OpLog, g.call(simd.OpAbs, n.b)))}
		}
		return choices(n, simd.OpExp, opLogAddExp)
	})
}

// Terms returns the parts of a formula whose maxima are likely places of its own:
// the exponents of a mixture, what a max chooses from, and the margin by which a
// comparison holds.
func (e Expr) Terms() []Expr {
	return e.parts(func(g *graph, n *node) []*node {
		if margin := g.margin(n); margin != nil {
			return []*node{margin}
		}
		return choices(n, simd.OpExp, opLogAddExp, simd.OpMax)
	})
}

// Hollows adds to [Expr.Terms] the formulas whose maxima are likely places of a potential's
// own: the minima of what a min chooses from, and the zeros of a denominator, of the
// argument of a logarithm, and of a front.
func (e Expr) Hollows() []Expr {
	return e.parts(func(g *graph, n *node) (hollows []*node) {
		for _, choice := range choices(n, simd.OpMin) {
			hollows = append(hollows, g.neg(choice))
		}
		vanishing := front(n)
		switch {
		case n.op == simd.OpDiv:
			vanishing = n.b
		case n.op == simd.OpLog, n.op == simd.OpPow && n.b.op == opNumber && n.b.value() < 0:
			vanishing = n.a
		}
		if vanishing != nil {
			hollows = append(hollows, g.neg(g.call(simd.OpAbs, vanishing)))
		}
		return hollows
	})
}

// Fronts returns u for each smooth step or hump in a formula, such as tanh(u),
// 1/cosh(u) or 1/(1 + exp(u)). It changes sign where the formula may be all but sharp.
func (e Expr) Fronts() []Expr {
	return e.parts(func(_ *graph, n *node) []*node { return []*node{front(n)} })
}

// Windows returns, for each product of comparisons in a formula, the least margin by
// which they hold. That is highest inside the window, however narrow it is.
func (e Expr) Windows() []Expr {
	margins := map[*node]*node{}
	return e.parts(func(g *graph, n *node) []*node {
		a, b := margins[n.a], margins[n.b]
		switch {
		case n.op != simd.OpMul && n.op != simd.OpMulZero:
			margins[n] = g.margin(n)
		case a == nil || b == nil:
			margins[n] = cmp.Or(a, b)
		default:
			margins[n] = g.apply(simd.OpMin, a, b)
			return []*node{margins[n]}
		}
		return nil
	})
}

// Seams returns formulas whose changes of sign hold the kinks and jumps that come from
// abs, sign, min, max and comparisons. Those that others are built on come first.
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

// choices returns the operands of n if it has one of the operations, but for those that
// have one too and so stand for their own operands.
func choices(n *node, ops ...simd.Op) (operands []*node) {
	if !slices.Contains(ops, n.op) {
		return nil
	}
	for _, operand := range n.operands() {
		// A sum of exponentials takes the largest exponent off each, which would flatten its top.
		if operand.op == simd.OpSub && operand.b.op == opFrozen {
			operand = operand.a
		}
		if operand.op == simd.OpExp || !slices.Contains(ops, operand.op) {
			operands = append(operands, operand)
		}
	}
	return operands
}

// margin returns by how much the comparison n holds, or nil if it is none.
func (g *graph) margin(n *node) *node {
	if n.op != simd.OpLess && n.op != simd.OpLessEqual {
		return nil
	}
	return g.sub(n.b, n.a)
}

// front returns the argument of a smooth step or hump, or nil if n is none.
func front(n *node) *node {
	switch {
	case slices.Contains([]simd.Op{simd.OpTanh, simd.OpErf, simd.OpAtan, simd.OpCosh}, n.op):
		return n.a
	case n.op == simd.OpAdd && n.a.variables == 0 && n.b.op == simd.OpExp:
		return n.b.a
	case n.op == simd.OpAdd && n.b.variables == 0 && n.a.op == simd.OpExp:
		return n.a.a
	}
	return nil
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
