// Package vec writes vector arithmetic for avo generators once, for both AVX2
// and AVX-512.
//
// A [Builder] works on bundles of several registers, and emits each operation
// for all of them in turn. That interleaves independent chains of instructions,
// which is what keeps the processor busy through a long polynomial.
//
// avo never spills, and under AVX2 must not be driven past 16 live registers:
// it would go on to Y16, which only AVX-512 has. Look for it in the
// output, as the tests of package simd do.
package vec

import (
	"fmt"
	"math"

	"github.com/mmcloughlin/avo/attr"
	"github.com/mmcloughlin/avo/build"
	"github.com/mmcloughlin/avo/operand"
	"github.com/mmcloughlin/avo/reg"
)

// Vec is a bundle of vectors, each a register or a place in memory.
type Vec []operand.Op

// Builder emits the instructions of one instruction set.
type Builder struct {
	// Name is "AVX2" (with FMA) or "AVX512" (F and DQ).
	Name string
	// Lanes is the number of floats in a vector.
	Lanes int
	// Bundle is the number of vectors in each Vec.
	Bundle int

	constants map[uint64]operand.Mem
}

const wideLanes = 8

// Builders returns a builder for each instruction set, with bundles of one. They
// share their constants, so a generator calls it once.
func Builders() []Builder {
	constants := map[uint64]operand.Mem{}
	return []Builder{{"AVX2", 4, 1, constants}, {"AVX512", wideLanes, 1, constants}}
}

// Bundled returns the builder with bundles of n vectors.
func (b Builder) Bundled(n int) Builder {
	b.Bundle = n
	return b
}

// Bytes returns the size of one vector.
func (b Builder) Bytes() int { return 8 * b.Lanes }

// Wide reports whether the instruction set is AVX-512.
func (b Builder) Wide() bool { return b.Lanes == wideLanes }

// Register returns a new vector register.
func (b Builder) Register() reg.VecVirtual {
	if b.Wide() {
		return build.ZMM()
	}
	return build.YMM()
}

// Each returns the bundle whose member k is f(k).
func (b Builder) Each(f func(k int) operand.Op) Vec {
	v := make(Vec, b.Bundle)
	for k := range v {
		v[k] = f(k)
	}
	return v
}

// Repeat returns the bundle whose members are all one vector.
func (b Builder) Repeat(v operand.Op) Vec { return b.Each(func(int) operand.Op { return v }) }

// Const returns a constant in every lane. It lies in memory and takes no register.
func (b Builder) Const(v float64) Vec { return b.Bits(math.Float64bits(v)) }

// Bits is [Builder.Const] for a pattern of bits.
func (b Builder) Bits(bits uint64) Vec {
	if _, ok := b.constants[bits]; !ok {
		b.constants[bits] = table(fmt.Sprintf("c%016x", bits), func(int) uint64 { return bits })
	}
	return b.Repeat(b.constants[bits])
}

func table(name string, lane func(int) uint64) operand.Mem {
	m := build.GLOBL(name, attr.RODATA|attr.NOPTR)
	for k := range wideLanes {
		build.DATA(8*k, operand.U64(lane(k)))
	}
	return m
}

// At returns the bundle of consecutive vectors that begins at m, still in memory.
func (b Builder) At(m operand.Mem) Vec {
	return b.Each(func(k int) operand.Op { return m.Offset(k * b.Bytes()) })
}

// Copy returns x in new registers.
func (b Builder) Copy(x Vec) Vec { return b.Each(func(k int) operand.Op { return b.copy(x[k]) }) }

// Store writes x to consecutive vectors from m on.
func (b Builder) Store(m operand.Mem, x Vec) {
	for k, to := range b.At(m) {
		build.VMOVUPD(b.inRegister(x[k]), to)
	}
}

// Broadcast returns the float at m in every lane of one register.
func (b Builder) Broadcast(m operand.Mem) Vec {
	r := b.Register()
	build.VBROADCASTSD(m, r)
	return b.Repeat(r)
}

func (b Builder) copy(x operand.Op) operand.Op {
	r := b.Register()
	build.VMOVUPD(x, r)
	return r
}

func (b Builder) inRegister(x operand.Op) operand.Op {
	if operand.IsMem(x) {
		return b.copy(x)
	}
	return x
}

// FirstLanes returns the mask of the first n lanes, which is all if n is large.
func (b Builder) FirstLanes(n reg.Register) operand.Op {
	const key = 0x7ff0_1234_5678_9abc // no constant has these bits
	if _, ok := b.constants[key]; !ok {
		b.constants[key] = table("lanes", func(k int) uint64 { return uint64(k) })
	}
	count, mask := b.Register(), b.mask()
	build.VMOVQ(n, count.AsX())
	build.VPBROADCASTQ(count.AsX(), count)
	build.VPCMPGTQ(b.constants[key], count, mask)
	return mask
}

func (b Builder) mask() operand.Op {
	if b.Wide() {
		return build.K()
	}
	return build.YMM()
}

// LoadMasked reads the lanes of a mask into a bundle of one. The others are zero.
func (b Builder) LoadMasked(m operand.Mem, mask operand.Op) Vec {
	r := b.Register()
	if b.Wide() {
		build.VMOVUPD_Z(m, mask, r)
	} else {
		build.VMASKMOVPD(m, mask, r)
	}
	return Vec{r}
}

// StoreMasked writes the lanes of a mask from a bundle of one.
func (b Builder) StoreMasked(m operand.Mem, mask operand.Op, x Vec) {
	if b.Wide() {
		build.VMOVUPD(b.inRegister(x[0]), mask, m)
	} else {
		build.VMASKMOVPD(b.inRegister(x[0]), mask, m)
	}
}

// Total adds up all lanes of a bundle of registers, into the low lane of the result.
func (b Builder) Total(x Vec) reg.Register { return b.reduce(build.VADDPD, x) }

// Product is [Builder.Total] for multiplication.
func (b Builder) Product(x Vec) reg.Register { return b.reduce(build.VMULPD, x) }

func (b Builder) reduce(instruction func(...operand.Op), x Vec) reg.Register {
	all := b.Register()
	build.VMOVUPD(x[0], all)
	for _, v := range x[1:] {
		instruction(v, all, all)
	}
	half := b.Register()
	if b.Wide() {
		build.VEXTRACTF64X4(operand.U8(1), all, half.AsY())
		instruction(half.AsY(), all.AsY(), all.AsY())
	}
	build.VEXTRACTF128(operand.U8(1), all.AsY(), half.AsX())
	instruction(half.AsX(), all.AsX(), all.AsX())
	build.VUNPCKHPD(all.AsX(), all.AsX(), half.AsX())
	instruction(half.AsX(), all.AsX(), all.AsX())
	return all.AsX()
}
