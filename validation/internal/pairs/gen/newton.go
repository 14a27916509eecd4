package main

import (
	"github.com/mmcloughlin/avo/build"
	"github.com/mmcloughlin/avo/operand"

	"github.com/fempde/fempde/internal/simd/gen/vec"
)

func newtonRow(b vec.Builder, mask operand.Mem) {
	begin(b, "newtonRow", "(x, y, z, fx, fy, fz []float64, xi, yi, zi float64) (sx, sy, sz, inverses float64)")
	j, left := build.GP64(), length("x")
	var at, fields [3]operand.Mem
	var own, sums [3]vec.Vec
	for k, name := range []string{"x", "y", "z"} {
		at[k], fields[k], own[k], sums[k] = base(name).Idx(j, 8), base("f"+name).Idx(j, 8), b.Parameter(name+"i"), b.Copy(b.Const(0))
	}
	inverses := b.Copy(b.Const(0))
	// Lanes that are not live are given a squared distance of at least one, and no weight.
	body := func(live func() vec.Vec) {
		var d [3]vec.Vec
		squared := b.Sub(b.Const(1), live())
		for k := range d {
			d[k] = b.Sub(own[k], b.At(at[k]))
			b.Accumulate(squared, d[k], d[k])
		}
		inverse := b.Div(live(), b.Sqrt(squared))
		b.Accumulate(inverses, inverse, live())
		cube := b.Mul(b.Mul(inverse, inverse), inverse)
		for k := range d {
			b.Accumulate(sums[k], d[k], cube)
			b.Store(fields[k], b.NegMulAdd(d[k], cube, b.At(fields[k])))
		}
	}
	step := operand.U8(b.Lanes)
	build.XORQ(j, j)
	build.Label("loop")
	build.CMPQ(left, step)
	build.JL(operand.LabelRef("tail"))
	body(func() vec.Vec { return b.Const(1) })
	build.ADDQ(step, j)
	build.SUBQ(step, left)
	build.JMP(operand.LabelRef("loop"))

	build.Label("tail")
	ones := build.GP64()
	build.LEAQ(mask.Offset(8*width), ones)
	build.NEGQ(left)
	body(func() vec.Vec { return b.At(operand.Mem{Base: ones, Index: left, Scale: 8}) })
	end(b, sums[0], sums[1], sums[2], inverses)
}
