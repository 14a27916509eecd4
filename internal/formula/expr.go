// Package formula turns the formulas of a problem file into batch evaluators.
//
// A [Scope] holds the variables and parameters, and one graph in which equal
// subexpressions are one node. An [Expr] is a node of that graph; it can be
// differentiated exactly and combined with others. [Compile] schedules several
// of them into a [Program] of vector operations. All are safe for concurrent use.
package formula

import (
	"slices"

	"github.com/fempde/fempde/internal/simd"
)

// Expr is a formula of a [Scope]. Equal formulas compare equal.
type Expr struct {
	scope *Scope
	node  *node
}

// Constant returns the value of a formula that uses no variable.
func (e Expr) Constant() (float64, bool) {
	if e.node.variables != 0 {
		return 0, false
	}
	e.scope.mu.Lock()
	defer e.scope.mu.Unlock()
	return e.scope.graph.evaluate(e.node), true
}

// Uses reports whether the formula depends on the variable.
func (e Expr) Uses(variable string) bool {
	v := e.scope.variables[variable]
	return v != nil && e.node.uses(v)
}

// Variables returns the variables that the formula uses, in the scope's order.
func (e Expr) Variables() []string {
	var used []string
	for _, name := range e.scope.order {
		if e.Uses(name) {
			used = append(used, name)
		}
	}
	return used
}

// Derivative returns the exact partial derivative. In its products zero times
// infinity is zero, so it is finite where a factor switches a singular one off:
// under max(0, ·), in a logsumexp with a term of −∞, or for hypot at the origin.
func (e Expr) Derivative(variable string) Expr {
	v := e.scope.Variable(variable).node
	return e.scope.build(func(g *graph) *node { return g.derivative(e.node, v) })
}

// Substitute returns the formula with value in place of the variable.
func (e Expr) Substitute(variable string, value Expr) Expr {
	done := map[*node]*node{e.scope.Variable(variable).node: e.peer(value)}
	return e.scope.build(func(g *graph) *node { return g.rewrite(e.node, done, g.rebuild) })
}

// Log returns the logarithm of a density, in a form that neither underflows nor
// overflows far from the mass. It is −∞ where the density is zero and NaN where
// it is negative.
func (e Expr) Log() Expr { return e.scope.build(func(g *graph) *node { return g.log(e.node) }) }

// Add returns e + f.
func (e Expr) Add(f Expr) Expr { return e.binary(simd.OpAdd, f) }

// Sub returns e − f.
func (e Expr) Sub(f Expr) Expr { return e.binary(simd.OpSub, f) }

// Mul returns e·f.
func (e Expr) Mul(f Expr) Expr { return e.binary(simd.OpMul, f) }

// Div returns e/f.
func (e Expr) Div(f Expr) Expr { return e.binary(simd.OpDiv, f) }

// Neg returns −e.
func (e Expr) Neg() Expr { return e.scope.build(func(g *graph) *node { return g.neg(e.node) }) }

func (e Expr) binary(op simd.Op, f Expr) Expr {
	return e.scope.build(func(g *graph) *node { return g.apply(op, e.node, e.peer(f)) })
}

// peer returns the node of f, which must share e's scope.
func (e Expr) peer(f Expr) *node {
	if f.scope != e.scope {
		panic("formula: expressions of different scopes")
	}
	return f.node
}

// Abs returns |e|.
func (e Expr) Abs() Expr {
	return e.scope.build(func(g *graph) *node { return g.call(simd.OpAbs, e.node) })
}

// Sign returns −1, 0 or 1 as e is negative, zero or positive.
func (e Expr) Sign() Expr {
	return e.scope.build(func(g *graph) *node { return g.call(simd.OpSign, e.node) })
}

// Scope returns the scope that the formula belongs to.
func (e Expr) Scope() *Scope { return e.scope }

// In returns the formula in a scope, which may be another, with the named variables
// replaced at once by those of the same place in to. It must use no others.
func (e Expr) In(s *Scope, from, to []string) Expr {
	if s == e.scope && slices.Equal(from, to) {
		return e
	}
	return e.Lifted(s, from, to)
}

// Lifted is [Expr.In], and also replaces some parts of the formula by the variables that follow in to.
func (e Expr) Lifted(s *Scope, from, to []string, parts ...Expr) Expr {
	done := map[*node]*node{}
	for k, name := range from {
		if v := e.scope.variables[name]; v != nil {
			done[v] = s.Variable(to[k]).node
		}
	}
	for k, part := range parts {
		done[e.peer(part)] = s.Variable(to[len(from)+k]).node
	}
	return s.build(func(g *graph) *node {
		return g.rewrite(e.node, done, func(_ *node, r recipe) *node { return g.intern(r) })
	})
}
