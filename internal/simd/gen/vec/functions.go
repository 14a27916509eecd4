package vec

import (
	"math"

	"github.com/mmcloughlin/avo/operand"
)

const (
	// Adding rounder to a number below 2⁵¹ rounds it to an integer, which is then
	// in the low bits of the sum.
	rounder = 0x1.8p52
	// ln2High has so few bits that its multiples by exponents are exact.
	ln2High = 0x1.62e42fefp-1
	ln2Low  = math.Ln2 - ln2High
)

// taylor returns the coefficients scale·signᵏ/(first + step·k)! for k below count.
func taylor(scale, sign float64, first, step, count int) []float64 {
	c := make([]float64, count)
	for k := range c {
		c[k] = scale / math.Round(math.Gamma(float64(first+step*k+1)))
		scale *= sign
	}
	return c
}

// splitExp writes x as k·ln 2 + r with |r| ≤ ln(2)/2, and returns r and 2^(k + shift).
// That power is 0 when its exponent is −1023 and +Inf when it is 1024.
func (b Builder) splitExp(x Vec, shift float64) (r, power Vec) {
	biased := b.Const(rounder + 1023 + shift)
	rounded := b.MulAdd(x, b.Const(math.Log2E), biased)
	r = b.Each(func(k int) operand.Op {
		one := b.Bundled(1)
		multiple := one.Sub(rounded[k:], biased)
		r := one.Copy(x[k:])
		one.Accumulate(r, multiple, one.Const(-ln2High))
		one.Accumulate(r, multiple, one.Const(-ln2Low))
		return r[0]
	})
	return r, b.shiftLeft(rounded, 52)
}

// Exp returns eˣ within 1 ulp, or zero if that is below 2^−1021.5. It needs three
// registers for each of the bundle, and two more.
func (b Builder) Exp(x Vec) Vec {
	// With 2·eʳ times 2^(k−1), both ends of the range come out of the product.
	r, power := b.splitExp(b.Clamp(x, -1022*math.Ln2, 1025*math.Ln2), -1)
	return b.Mul(b.Polynomial(r, taylor(2, 1, 0, 1, 14)), power)
}

// Tanh returns tanh x = m/(m + 2), where m = e²ˣ − 1 is found without cancellation.
func (b Builder) Tanh(x Vec) Vec {
	x = b.Clamp(x, -20, 20)
	r, power := b.splitExp(b.Add(x, x), 0)
	m := b.MulAdd(b.Mul(b.Polynomial(r, taylor(1, 1, 1, 1, 13)), r), power, b.Sub(power, b.Const(1)))
	return b.Div(m, b.Add(m, b.Const(2)))
}

// Log returns ln x within 1 ulp, for any x. It needs five registers for each of
// the bundle if x is in memory, and one more.
func (b Builder) Log(x Vec) Vec {
	const smallestNormal = 0x1p-1022
	scaled := b.Where(x, Less, b.Const(smallestNormal), b.Mul(x, b.Const(0x1p54)), x)
	ordinary := b.logScaled(scaled, func() Vec {
		return b.Where(x, Less, b.Const(smallestNormal), b.Const(0x1p52+1023+54), b.Const(0x1p52+1023))
	})
	special := b.Where(x, Equal, b.Const(0), b.Const(math.Inf(-1)), b.Const(math.NaN()))
	return b.Where(x, Greater, b.Const(0), b.Where(x, Less, b.Const(math.Inf(1)), ordinary, x), special)
}

// logScaled writes x as 2ᵏ(1 + f) with 1 + f in [√½, √2), and sums the series
// ln(1 + f) = 2 artanh s = f − s(f − 2s²/3 − 2s⁴/5 − …) in s = f/(2 + f).
// bias gives what to take from 2⁵² plus the exponent field to get k.
func (b Builder) logScaled(x Vec, bias func() Vec) Vec {
	low := math.Float64bits(math.Sqrt2 / 2)
	shifted := b.addBits(x, math.Float64bits(1)-low)
	f := b.Sub(b.addBits(b.And(shifted, b.Bits(1<<52-1)), low), b.Const(1))
	s := b.Div(f, b.Add(f, b.Const(2)))
	series := make([]float64, 10)
	for n := range series {
		series[n] = 2 / float64(2*n+3)
	}
	z := b.Mul(s, s)
	tail := b.Mul(s, b.NegMulAdd(z, b.Polynomial(z, series), f))
	k := b.Sub(b.Or(b.shiftRight(shifted, 52), b.Const(0x1p52)), bias())
	return b.MulAdd(k, b.Const(ln2High), b.Add(f, b.MulSub(k, b.Const(ln2Low), tail)))
}

// Sin returns sin(x + quarters·π/2), within 2 ulp for |x| up to 2⁴⁰ and within
// [−1, 1] beyond.
func (b Builder) Sin(x Vec, quarters int) Vec {
	biased := b.Const(rounder + float64(quarters))
	rounded := b.MulAdd(x, b.Const(2/math.Pi), biased)
	k, r := b.Sub(rounded, biased), b.Copy(x)
	for _, part := range []float64{0x1.921fb54442d18p0, 0x1.1a62633145c07p-54, -0x1.f1976b7ed8fbcp-110} { // of π/2
		b.Accumulate(r, k, b.Const(-part))
	}
	r = b.Clamp(r, -1, 1)
	z := b.Mul(r, r)
	sine := b.MulAdd(b.Mul(b.Polynomial(z, taylor(-1, -1, 3, 2, 8)), z), r, r)
	cosine := b.Polynomial(z, taylor(1, -1, 0, 2, 9))
	odd := b.Or(b.shiftLeft(rounded, 63), b.Const(1)) // −1 in the odd quadrants
	return b.Xor(b.Where(odd, Less, b.Const(0), cosine, sine), b.And(b.shiftLeft(rounded, 62), b.Bits(SignBit)))
}

// Hypot returns √(x² + y²), scaled so that the squares stay in range.
func (b Builder) Hypot(x, y Vec) Vec {
	size := b.Max(b.Abs(x), b.Abs(y))
	scale := func(large, small float64) Vec {
		return b.Where(size, Greater, b.Const(0x1p400), b.Const(large), b.Where(size, Less, b.Const(0x1p-400), b.Const(small), b.Const(1)))
	}
	down := scale(0x1p-600, 0x1p600)
	x, y = b.Mul(down, x), b.Mul(down, y)
	return b.Mul(b.Sqrt(b.MulAdd(x, x, b.Mul(y, y))), scale(0x1p600, 0x1p-600))
}
