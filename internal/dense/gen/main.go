// Command gen writes the vector kernels of package dense.
package main

import (
	"fmt"

	"github.com/mmcloughlin/avo/build"
	"github.com/mmcloughlin/avo/operand"
	"github.com/mmcloughlin/avo/reg"
)

// tileRows is the height of a tile of C. Two vectors wide, it fills twelve of
// AVX2's sixteen registers and leaves two for B, one for A and one for a mask.
const tileRows = 6

func main() {
	build.ConstraintExpr("amd64,!noasm")
	ramp := build.GLOBL("maskRamp", build.RODATA|build.NOPTR)
	for i := range 8 {
		build.DATA(8*i, operand.I64(i/4-1))
	}
	product(&kernel{name: "AVX2", lanes: 4, ramp: ramp})
	product(&kernel{name: "AVX512", lanes: 8})
	forward()
	backward()
	build.Generate()
}

// kernel holds the registers of one instruction set's matrix product.
type kernel struct {
	name   string
	lanes  int
	ramp   operand.Mem // four set words and four clear ones, from which AVX2 cuts masks
	mask   reg.Register
	labels int

	aRow, aCol, bRow, cRow reg.Register // strides in bytes
	b, c                   reg.Register // the current strip of columns
}

func (k *kernel) vector() reg.VecVirtual {
	if k.lanes == 8 {
		return build.ZMM()
	}
	return build.YMM()
}

func (k *kernel) label() operand.LabelRef {
	k.labels++
	return operand.LabelRef(fmt.Sprintf("l%d", k.labels))
}

// setMask selects the first count lanes.
func (k *kernel) setMask(count reg.Register) {
	scratch := build.GP64()
	if k.lanes == 8 {
		build.XORQ(scratch, scratch)
		build.BTSQ(count, scratch)
		build.DECQ(scratch)
		k.mask = build.K()
		build.KMOVW(scratch.As32(), k.mask)
		return
	}
	build.LEAQ(k.ramp.Offset(32), scratch)
	build.NEGQ(count)
	k.mask = k.vector()
	build.VMOVUPD(operand.Mem{Base: scratch, Index: count, Scale: 8}, k.mask)
}

func (k *kernel) load(from operand.Mem, masked bool) reg.Register {
	v := k.vector()
	switch {
	case !masked:
		build.VMOVUPD(from, v)
	case k.lanes == 8:
		build.VMOVUPD_Z(from, k.mask, v)
	default:
		build.VMASKMOVPD(from, k.mask, v)
	}
	return v
}

func (k *kernel) store(v reg.Register, to operand.Mem, masked bool) {
	if !masked {
		build.VMOVUPD(v, to)
	} else if k.lanes == 8 {
		build.VMOVUPD(v, k.mask, to)
	} else {
		build.VMASKMOVPD(v, k.mask, to)
	}
}

func argument(name string) reg.Register { return build.Load(build.Param(name), build.GP64()) }

func stride(name string) reg.Register {
	r := argument(name)
	build.SHLQ(operand.U8(3), r)
	return r
}

func clone(r reg.Register) reg.Register {
	c := build.GP64()
	build.MOVQ(r, c)
	return c
}

// product emits C += alpha·A·B as strips of two vectors and one narrower strip.
func product(k *kernel) {
	build.TEXT("product"+k.name, build.NOSPLIT,
		"func(m, n, k int, alpha float64, a *float64, aRow, aCol int, b *float64, ldb int, c *float64, ldc int)")
	build.Pragma("noescape")
	k.aRow, k.aCol, k.bRow, k.cRow = stride("aRow"), stride("aCol"), stride("ldb"), stride("ldc")
	k.b, k.c = argument("b"), argument("c")
	left := build.AllocLocal(8)
	build.MOVQ(argument("n"), left)

	wide, rest, whole, narrow, done := k.label(), k.label(), k.label(), k.label(), k.label()
	build.Label(string(wide))
	build.CMPQ(left, operand.U8(2*k.lanes))
	build.JL(rest)
	k.strip(2, false)
	build.ADDQ(operand.U8(16*k.lanes), k.b)
	build.ADDQ(operand.U8(16*k.lanes), k.c)
	build.SUBQ(operand.U8(2*k.lanes), left)
	build.JMP(wide)

	build.Label(string(rest))
	count := build.GP64()
	build.MOVQ(left, count)
	build.TESTQ(count, count)
	build.JE(done)
	build.ANDQ(operand.U8(k.lanes-1), count)
	build.JE(whole)
	k.setMask(count)
	build.CMPQ(left, operand.U8(k.lanes))
	build.JL(narrow)
	k.strip(2, true)
	build.JMP(done)
	build.Label(string(narrow))
	k.strip(1, true)
	build.JMP(done)
	build.Label(string(whole))
	k.strip(1, false)
	build.Label(string(done))
	build.VZEROUPPER()
	build.RET()
}

// strip walks down all rows of C in tiles, the last of which may be short.
func (k *kernel) strip(vectors int, masked bool) {
	rows, a, c := argument("m"), argument("a"), clone(k.c)
	full, short, done := k.label(), k.label(), k.label()
	build.Label(string(full))
	build.CMPQ(rows, operand.U8(tileRows))
	build.JL(short)
	k.tile(tileRows, vectors, masked, a, c)
	build.LEAQ(operand.Mem{Base: a, Index: k.aRow, Scale: 4}, a)
	build.LEAQ(operand.Mem{Base: a, Index: k.aRow, Scale: 2}, a)
	build.SUBQ(operand.U8(tileRows), rows)
	build.JMP(full)
	build.Label(string(short))
	for height := 1; height < tileRows; height++ {
		taller := k.label()
		build.CMPQ(rows, operand.U8(height))
		build.JG(taller)
		build.JL(done)
		k.tile(height, vectors, masked, a, c)
		build.JMP(done)
		build.Label(string(taller))
	}
	build.Label(string(done))
}

// tile updates height rows of the strip and moves c past them.
func (k *kernel) tile(height, vectors int, masked bool, a, c reg.Register) {
	sums := make([]reg.Register, height*vectors)
	for i := range sums {
		sums[i] = k.vector()
		build.VXORPD(sums[i], sums[i], sums[i])
	}
	halves := []reg.Register{clone(a)} // each addresses three rows of A
	if height > 3 {
		lower := build.GP64()
		build.LEAQ(operand.Mem{Base: a, Index: k.aRow, Scale: 2}, lower)
		build.ADDQ(k.aRow, lower)
		halves = append(halves, lower)
	}
	b, depth, loop := clone(k.b), argument("k"), k.label()
	build.Label(string(loop))
	row := make([]reg.Register, vectors)
	for v := range row {
		row[v] = k.load(operand.Mem{Base: b, Disp: 8 * k.lanes * v}, masked && v == vectors-1)
	}
	for i := range height {
		from := operand.Mem{Base: halves[i/3]}
		if i%3 > 0 {
			from = from.Idx(k.aRow, uint8(i%3))
		}
		entry := k.vector()
		build.VBROADCASTSD(from, entry)
		for v := range row {
			build.VFMADD231PD(row[v], entry, sums[i*vectors+v])
		}
	}
	for _, half := range halves {
		build.ADDQ(k.aCol, half)
	}
	build.ADDQ(k.bRow, b)
	build.DECQ(depth)
	build.JNE(loop)

	alpha := k.vector()
	build.VBROADCASTSD(operand.NewParamAddr("alpha", 24), alpha)
	for i, sum := range sums {
		v := i % vectors
		last := v == vectors-1
		at := operand.Mem{Base: c, Disp: 8 * k.lanes * v}
		build.VFMADD213PD(k.load(at, masked && last), alpha, sum)
		k.store(sum, at, masked && last)
		if last {
			build.ADDQ(k.cRow, c)
		}
	}
}
