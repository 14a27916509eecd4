package main

import (
	"github.com/mmcloughlin/avo/build"
	"github.com/mmcloughlin/avo/operand"
	"github.com/mmcloughlin/avo/reg"
)

// The substitutions are bound by memory, so AVX2 serves AVX-512 machines too.
// Vectors are counted from the end of w, which keeps them in the same place from
// row to row, so that a store can be forwarded to the next row's load.

func at(base, index reg.Register, offset int) operand.Mem {
	return operand.Mem{Base: base, Index: index, Scale: 8, Disp: 8 * offset}
}

// loop emits body for as long as the jump that test emits is not taken.
func loop(name string, test func(done operand.Op), body func()) {
	build.Label(name)
	test(operand.LabelRef(name + "Done"))
	body()
	build.JMP(operand.LabelRef(name))
	build.Label(name + "Done")
}

func atLeast(r reg.Register, bound uint8) func(operand.Op) {
	return func(done operand.Op) {
		build.CMPQ(r, operand.U8(bound))
		build.JL(done)
	}
}

func forward() {
	build.TEXT("forwardAVX2", build.NOSPLIT, "func(n, k int, u, w *float64)")
	build.Pragma("noescape")
	n, k, u, w := argument("n"), argument("k"), argument("u"), argument("w")
	end := build.GP64()
	build.LEAQ(at(w, n, 0), end)
	loop("row", atLeast(k, 1), func() {
		pivot, v, i := build.YMM(), build.YMM(), build.GP64()
		build.VMOVSD(operand.Mem{Base: w}, pivot.AsX())
		build.VMULSD(operand.Mem{Base: u}, pivot.AsX(), pivot.AsX())
		build.VMOVSD(pivot.AsX(), operand.Mem{Base: w})
		build.VBROADCASTSD(pivot.AsX(), pivot)
		build.LEAQ(at(u, n, 0), u)
		build.DECQ(n)
		build.MOVQ(n, i)
		build.NEGQ(i)
		loop("head", func(done operand.Op) { build.TESTQ(operand.U32(3), i); build.JE(done) }, func() {
			build.VMOVSD(at(end, i, 0), v.AsX())
			build.VFNMADD231SD(at(u, i, 0), pivot.AsX(), v.AsX())
			build.VMOVSD(v.AsX(), at(end, i, 0))
			build.INCQ(i)
		})
		loop("body", func(done operand.Op) { build.TESTQ(i, i); build.JE(done) }, func() {
			build.VMOVUPD(at(end, i, 0), v)
			build.VFNMADD231PD(at(u, i, 0), pivot, v)
			build.VMOVUPD(v, at(end, i, 0))
			build.ADDQ(operand.U8(4), i)
		})
		build.ADDQ(operand.U8(8), w)
		build.DECQ(k)
	})
	build.VZEROUPPER()
	build.RET()
}

func backward() {
	build.TEXT("backwardAVX2", build.NOSPLIT, "func(tail, k int, u, w *float64)")
	build.Pragma("noescape")
	build.Doc("u and w point at the last row's diagonal, which tail entries follow.")
	tail, k, u, w := argument("tail"), argument("k"), argument("u"), argument("w")
	loop("row", atLeast(k, 1), func() {
		sums, v, i := []reg.VecVirtual{build.YMM(), build.YMM()}, build.YMM(), clone(tail)
		for _, sum := range sums {
			build.VXORPD(sum, sum, sum)
		}
		step := func(sum reg.Register) {
			build.VMOVUPD(at(w, i, -3), v)
			build.VFNMADD231PD(at(u, i, -3), v, sum)
			build.SUBQ(operand.U8(4), i)
		}
		loop("pairs", atLeast(i, 8), func() { step(sums[0]); step(sums[1]) })
		loop("single", atLeast(i, 4), func() { step(sums[0]) })
		sum := sums[0].AsX()
		build.VADDPD(sums[1], sums[0], sums[0])
		build.VEXTRACTF128(operand.U8(1), sums[0], v.AsX())
		build.VADDPD(v.AsX(), sum, sum)
		build.VUNPCKHPD(sum, sum, v.AsX())
		build.VADDSD(v.AsX(), sum, sum)
		build.VADDSD(operand.Mem{Base: w}, sum, sum)
		loop("head", atLeast(i, 1), func() {
			build.VMOVSD(at(w, i, 0), v.AsX())
			build.VFNMADD231SD(at(u, i, 0), v.AsX(), sum)
			build.DECQ(i)
		})
		build.VMULSD(operand.Mem{Base: u}, sum, sum)
		build.VMOVSD(sum, operand.Mem{Base: w})
		build.INCQ(tail)
		build.MOVQ(tail, i)
		build.NEGQ(i)
		build.LEAQ(at(u, i, -1), u)
		build.SUBQ(operand.U8(8), w)
		build.DECQ(k)
	})
	build.VZEROUPPER()
	build.RET()
}
