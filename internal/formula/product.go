package formula

import (
	"slices"

	"github.com/fempde/fempde/internal/simd"
)

// Product is [Expr.Mul] for two entries of a matrix's square root. A root that both have as a factor
// gives way to its argument, so that the product is smooth where that vanishes.
func (e Expr) Product(f Expr) Expr {
	return e.scope.build(func(g *graph) *node {
		product, others := g.number(1), multiplicands(e.peer(f))
		for _, n := range multiplicands(e.node) {
			if i := slices.Index(others, n); i >= 0 && g.radicand(n) != nil {
				n, others = g.radicand(n), slices.Delete(others, i, i+1)
			}
			product = g.mul(product, n)
		}
		for _, n := range others {
			product = g.mul(product, n)
		}
		return product
	})
}

// radicand returns the square of a root, a length or an absolute value, and nil for any other node.
func (g *graph) radicand(n *node) *node {
	switch n.op {
	case simd.OpSqrt:
		return n.a
	case simd.OpAbs:
		return g.mul(n.a, n.a)
	case simd.OpHypot:
		return g.add(g.mul(n.a, n.a), g.mul(n.b, n.b))
	}
	return nil
}

func multiplicands(n *node) []*node {
	if n.op != simd.OpMul {
		return []*node{n}
	}
	return append(multiplicands(n.a), multiplicands(n.b)...)
}
