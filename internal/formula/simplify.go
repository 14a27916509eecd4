package formula

import (
	"math"

	"github.com/fempde/fempde/internal/simd"
)

func (g *graph) call(op simd.Op, a *node) *node { return g.apply(op, a, nil) }
func (g *graph) neg(a *node) *node              { return g.call(simd.OpNeg, a) }
func (g *graph) add(a, b *node) *node           { return g.apply(simd.OpAdd, a, b) }
func (g *graph) sub(a, b *node) *node           { return g.apply(simd.OpSub, a, b) }
func (g *graph) mul(a, b *node) *node           { return g.apply(simd.OpMul, a, b) }
func (g *graph) div(a, b *node) *node           { return g.apply(simd.OpDiv, a, b) }
func (g *graph) pow(a, b *node) *node           { return g.apply(simd.OpPow, a, b) }
func (g *graph) less(a, b *node) *node          { return g.apply(simd.OpLess, a, b) }
func (g *graph) not(a *node) *node              { return g.apply(simd.OpEqual, a, g.zero) }
func (g *graph) square(a *node) *node           { return g.pow(a, g.number(2)) }

// mulZero is the product in which zero absorbs infinity and NaN.
func (g *graph) mulZero(a, b *node) *node { return g.apply(simd.OpMulZero, a, b) }

// apply returns an operation of package simd on a and b (nil if it takes one
// operand), folded if they are numbers and otherwise simplified.
func (g *graph) apply(op simd.Op, a, b *node) *node {
	if n := g.fold(op, a, b); n != nil {
		return n
	}
	commutes := op == simd.OpAdd || op == simd.OpMul || op == simd.OpMulZero
	if commutes && a.op != opNumber && (b.op == opNumber || b.id < a.id) {
		a, b = b, a // a number comes first
	}
	if n := g.simplify(op, a, b); n != nil {
		return n
	}
	return g.intern(recipe{op: op, a: a, b: b})
}

// fold returns the number that an operation on numbers gives, or nil.
func (g *graph) fold(op simd.Op, a, b *node) *node {
	if a.op != opNumber || b != nil && b.op != opNumber {
		return nil
	}
	if op == simd.OpExp && a.finite && math.Abs(a.value()) > 300 {
		return nil // kept as it is, so that a logarithm can still undo it
	}
	v := []float64{0, a.value(), 0}
	if b != nil {
		v[2] = b.value()
	}
	op.Apply(v[:1], v[1:2], v[2:], nil)
	return g.number(v[0])
}

// simplify returns a cheaper form of an operation, or nil.
func (g *graph) simplify(op simd.Op, a, b *node) *node {
	switch op {
	case simd.OpNeg:
		return g.simplifyNeg(a)
	case simd.OpAbs: // so that |u| and |−u| are one node
		if a.op == simd.OpNeg {
			return g.call(op, a.a)
		}
		if a.op == simd.OpSub && a.b.id < a.a.id {
			return g.call(op, g.sub(a.b, a.a))
		}
	case simd.OpSqrt: // so that the kink of √(u²) has a seam
		if a.op == simd.OpPow && a.b.is(2) || a.op == simd.OpMul && a.a == a.b {
			return g.call(simd.OpAbs, a.a)
		}
	case simd.OpAdd:
		return g.simplifyAdd(a, b)
	case simd.OpSub:
		return g.simplifySub(a, b)
	case simd.OpMul:
		return g.simplifyMul(a, b)
	case simd.OpMulZero:
		if a.is(0) || a.op == opNumber && a.finite || a.finite && b.finite {
			return g.mul(a, b)
		}
	case simd.OpDiv:
		return g.simplifyDiv(a, b)
	case simd.OpPow:
		switch {
		case b.is(0) || a.is(1):
			return g.one
		case b.is(1):
			return a
		case b.is(0.5):
			return g.simplify(simd.OpSqrt, a, nil)
		}
	}
	return nil
}

func (g *graph) simplifyNeg(a *node) *node {
	switch {
	case a.op == simd.OpNeg:
		return a.a
	case a.op == simd.OpMul && a.a.op == opNumber:
		return g.mul(g.neg(a.a), a.b)
	}
	return nil
}

func (g *graph) simplifyAdd(a, b *node) *node {
	switch {
	case a.is(0):
		return b
	case b.op == simd.OpNeg:
		return g.sub(a, b.a)
	case a.op == simd.OpNeg:
		return g.sub(b, a.a)
	}
	return nil
}

func (g *graph) simplifySub(a, b *node) *node {
	switch {
	case b.is(0):
		return a
	case a.is(0):
		return g.neg(b)
	case b.op == simd.OpNeg:
		return g.add(a, b.a)
	}
	return nil
}

func (g *graph) simplifyMul(a, b *node) *node {
	switch {
	case a.is(0):
		return a
	case a.is(1):
		return b
	case a.is(-1):
		return g.neg(b)
	case a.op == opNumber && b.op == simd.OpNeg:
		return g.mul(g.neg(a), b.a)
	case a.op == opNumber && b.op == simd.OpMul && b.a.op == opNumber && (isPowerOfTwo(a) || isPowerOfTwo(b.a)):
		return g.mul(g.mul(a, b.a), b.b)
	case a.op != opNumber && (a.gate && !b.finite || b.gate && !a.finite):
		// A comparison that fails switches off what it multiplies: (x > 0)*log(x).
		return g.mulZero(a, b)
	}
	return nil
}

func (g *graph) simplifyDiv(a, b *node) *node {
	if a.is(0) {
		return a
	}
	if isPowerOfTwo(b) || a.gate && b.op != opNumber {
		return g.mul(a, g.div(g.one, b))
	}
	return nil
}

// isPowerOfTwo reports whether n is a number by which products are exact.
func isPowerOfTwo(n *node) bool {
	fraction, exponent := math.Frexp(n.value())
	return n.op == opNumber && math.Abs(fraction) == 0.5 && -64 < exponent && exponent < 64
}
