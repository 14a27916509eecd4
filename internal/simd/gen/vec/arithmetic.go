package vec

import (
	"github.com/mmcloughlin/avo/build"
	"github.com/mmcloughlin/avo/operand"
)

// SignBit is the bit that holds a float's sign.
const SignBit = 1 << 63

// binary emits "x instruction y" into new registers. y may stay in memory.
func (b Builder) binary(instruction func(...operand.Op), x, y Vec) Vec {
	return b.Each(func(k int) operand.Op {
		left, r := b.inRegister(x[k]), b.Register()
		instruction(y[k], left, r)
		return r
	})
}

// Add returns x + y.
func (b Builder) Add(x, y Vec) Vec { return b.binary(build.VADDPD, x, y) }

// Sub returns x − y.
func (b Builder) Sub(x, y Vec) Vec { return b.binary(build.VSUBPD, x, y) }

// Mul returns x·y.
func (b Builder) Mul(x, y Vec) Vec { return b.binary(build.VMULPD, x, y) }

// Div returns x/y.
func (b Builder) Div(x, y Vec) Vec { return b.binary(build.VDIVPD, x, y) }

// Min returns the smaller of x and y, or y if either is NaN.
func (b Builder) Min(x, y Vec) Vec { return b.binary(build.VMINPD, x, y) }

// Max returns the larger of x and y, or y if either is NaN.
func (b Builder) Max(x, y Vec) Vec { return b.binary(build.VMAXPD, x, y) }

// Clamp returns x, brought into [lo, hi] unless it is NaN.
func (b Builder) Clamp(x Vec, lo, hi float64) Vec { return b.Min(b.Const(hi), b.Max(b.Const(lo), x)) }

// And returns the bits that x and y share.
func (b Builder) And(x, y Vec) Vec { return b.binary(build.VANDPD, x, y) }

// Or returns the bits of x or y.
func (b Builder) Or(x, y Vec) Vec { return b.binary(build.VORPD, x, y) }

// Xor returns the bits in which x and y differ.
func (b Builder) Xor(x, y Vec) Vec { return b.binary(build.VXORPD, x, y) }

// Abs returns |x|.
func (b Builder) Abs(x Vec) Vec { return b.And(x, b.Bits(SignBit-1)) }

// Sqrt returns √x.
func (b Builder) Sqrt(x Vec) Vec {
	return b.Each(func(k int) operand.Op {
		r := b.Register()
		build.VSQRTPD(x[k], r)
		return r
	})
}

func (b Builder) addBits(x Vec, bits uint64) Vec { return b.binary(build.VPADDQ, x, b.Bits(bits)) }

func (b Builder) shiftLeft(x Vec, n uint8) Vec {
	return b.binary(build.VPSLLQ, x, b.Repeat(operand.U8(n)))
}

func (b Builder) shiftRight(x Vec, n uint8) Vec {
	return b.binary(build.VPSRLQ, x, b.Repeat(operand.U8(n)))
}

// fused emits a fused instruction of the 231 form on a copy of z. y may stay in memory.
func (b Builder) fused(instruction func(...operand.Op), x, y, z Vec) Vec {
	return b.Each(func(k int) operand.Op {
		r := b.copy(z[k])
		instruction(y[k], b.inRegister(x[k]), r)
		return r
	})
}

// MulAdd returns x·y + z, rounded once.
func (b Builder) MulAdd(x, y, z Vec) Vec { return b.fused(build.VFMADD231PD, x, y, z) }

// MulSub returns x·y − z, rounded once.
func (b Builder) MulSub(x, y, z Vec) Vec { return b.fused(build.VFMSUB231PD, x, y, z) }

// NegMulAdd returns z − x·y, rounded once.
func (b Builder) NegMulAdd(x, y, z Vec) Vec { return b.fused(build.VFNMADD231PD, x, y, z) }

// Accumulate adds x·y to the registers of sum, in place.
func (b Builder) Accumulate(sum, x, y Vec) {
	for k := range sum {
		build.VFMADD231PD(y[k], b.inRegister(x[k]), sum[k])
	}
}

// Polynomial returns Σ c[n]·xⁿ by Horner's rule. x is in registers.
func (b Builder) Polynomial(x Vec, c []float64) Vec {
	p := b.Copy(b.Const(c[len(c)-1]))
	for n := len(c) - 2; n >= 0; n-- {
		for k, coefficient := range b.Const(c[n]) {
			build.VFMADD213PD(coefficient, x[k], p[k])
		}
	}
	return p
}

// Comparison is a relation between floats. Only Unordered holds for NaN.
type Comparison uint8

// The comparisons, numbered as the instruction VCMPPD does.
const (
	Equal     Comparison = 0x00
	Unordered Comparison = 0x03
	Less      Comparison = 0x11
	LessEqual Comparison = 0x12
	Greater   Comparison = 0x1e
)

// Where returns then in the lanes in which x compares so with y, and otherwise in the rest.
func (b Builder) Where(x Vec, c Comparison, y, then, otherwise Vec) Vec {
	return b.Each(func(k int) operand.Op {
		mask, r := b.mask(), b.Register()
		build.VCMPPD(operand.U8(c), y[k], b.inRegister(x[k]), mask)
		if b.Wide() {
			build.VMOVUPD(otherwise[k], r)
			build.VMOVUPD(then[k], mask, r)
		} else {
			build.VBLENDVPD(mask, then[k], b.inRegister(otherwise[k]), r)
		}
		return r
	})
}
