// Command gen writes the AVX2 and AVX-512 kernels of package pairs. Each has a plain
// twin there, which says what it does.
package main

import (
	"math"

	"github.com/mmcloughlin/avo/build"
	"github.com/mmcloughlin/avo/operand"
	"github.com/mmcloughlin/avo/reg"

	"github.com/fempde/fempde/internal/simd/gen/vec"
)

// width is the most lanes in two vectors.
const width = 16

func main() {
	build.ConstraintExpr("amd64,!noasm")
	mask := table("mask", 2*width, func(j int) float64 { return float64(1 - j/width) })
	for _, b := range vec.Builders() {
		logRow(b, mask)
		newtonRow(b, mask)
	}
	interact()
	build.Generate()
}

func table(name string, n int, entry func(int) float64) operand.Mem {
	m := build.GLOBL(name, build.RODATA|build.NOPTR)
	for j := range n {
		build.DATA(8*j, operand.U64(math.Float64bits(entry(j))))
	}
	return m
}

func begin(b vec.Builder, name, signature string) {
	build.TEXT(name+b.Name, build.NOSPLIT, "func"+signature)
	build.Pragma("noescape")
}

func end(b vec.Builder, sums ...vec.Vec) {
	for k, sum := range sums {
		build.VMOVSD(b.Total(sum), vec.Address(build.ReturnIndex(k).Resolve()))
	}
	build.VZEROUPPER()
	build.RET()
}

func base(name string) operand.Mem {
	return operand.Mem{Base: build.Load(build.Param(name).Base(), build.GP64())}
}

func length(name string) reg.Register { return build.Load(build.Param(name).Len(), build.GP64()) }

// repeat emits body count times, which is at least once.
func repeat(count reg.Register, body func()) {
	build.Label("loop")
	body()
	build.DECQ(count)
	build.JNZ(operand.LabelRef("loop"))
}

// logRow takes two vectors at a time, which share one division and one step of the product.
func logRow(one vec.Builder, mask operand.Mem) {
	begin(one, "logRow", "(x, y, fx, fy []float64, xi, yi float64, p *[17]uint64) (sx, sy float64)")
	b, j, left := one.Bundled(2), build.GP64(), length("x")
	at := map[string]operand.Mem{}
	for _, name := range []string{"x", "y", "fx", "fy"} {
		at[name] = base(name).Idx(j, 8)
	}
	state := operand.Mem{Base: build.Load(build.Param("p"), build.GP64())}
	mantissa, exponent := one.Copy(one.At(state)), one.Copy(one.At(state.Offset(64)))
	xi, yi, sx, sy := b.Parameter("xi"), b.Parameter("yi"), one.Copy(one.Const(0)), one.Copy(one.Const(0))
	body := func(dx, dy, squared vec.Vec) {
		b.Accumulate(squared, dy, dy)
		both := one.Mul(squared[:1], squared[1:])
		inverse, high := one.Div(one.Const(1), both), one.Register()
		build.VMULPD(both[0], mantissa[0], mantissa[0])
		build.VPSRLQ(operand.U8(52), mantissa[0], high)
		build.VPADDQ(high, exponent[0], exponent[0])
		build.VANDPD(one.Bits(1<<52 - 1)[0], mantissa[0], mantissa[0])
		build.VORPD(one.Const(1)[0], mantissa[0], mantissa[0])
		for k := range 2 {
			own := one.Mul(inverse, squared[1-k:])
			for axis, d := range []vec.Vec{dx, dy} {
				force := at[[]string{"fx", "fy"}[axis]].Offset(k * one.Bytes())
				one.Accumulate([]vec.Vec{sx, sy}[axis], d[k:], own)
				one.Store(force, one.NegMulAdd(d[k:], own, one.At(force)))
			}
		}
	}
	step := operand.U8(2 * b.Lanes)
	build.XORQ(j, j)
	build.Label("loop")
	build.CMPQ(left, step)
	build.JL(operand.LabelRef("tail"))
	dx, dy := b.Sub(xi, b.At(at["x"])), b.Sub(yi, b.At(at["y"]))
	body(dx, dy, b.Mul(dx, dx))
	build.ADDQ(step, j)
	build.SUBQ(step, left)
	build.JMP(operand.LabelRef("loop"))

	// Past the end, lanes are given no difference and a squared distance of one.
	build.Label("tail")
	ones := build.GP64()
	build.LEAQ(mask.Offset(8*width), ones)
	build.NEGQ(left)
	live := b.At(operand.Mem{Base: ones, Index: left, Scale: 8})
	dx, dy = b.Mul(b.Sub(xi, b.At(at["x"])), live), b.Mul(b.Sub(yi, b.At(at["y"])), live)
	squared := b.Sub(b.Const(1), live)
	b.Accumulate(squared, dx, dx)
	body(dx, dy, squared)
	one.Store(state, mantissa)
	one.Store(state.Offset(64), exponent)
	build.MOVQ(j, left)
	build.SHRQ(operand.U8(math.Ilogb(float64(step))), left)
	build.INCQ(left)
	build.IMUL3Q(operand.U32(1023*b.Lanes), left, left)
	build.ADDQ(left, state.Offset(128))
	end(one, sx, sy)
}
