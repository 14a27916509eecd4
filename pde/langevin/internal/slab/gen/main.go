// Command gen writes the AVX2 and AVX-512 kernels of package slab. Each has a
// plain twin there, and takes slabs padded to a multiple of eight.
package main

import (
	"fmt"
	"strings"

	"github.com/mmcloughlin/avo/build"
	"github.com/mmcloughlin/avo/operand"

	"github.com/fempde/fempde/internal/simd/gen/vec"
)

// These are slab.Vacuum, its seriesBelow and the padding. The package cannot be
// imported, since it does not build without this command's output.
const (
	vacuum      = 1e-280
	seriesBelow = 1e-3
	lanes       = 8
)

func main() {
	build.ConstraintExpr("amd64,!noasm")
	for _, b := range vec.Builders() {
		b = b.Bundled(lanes / b.Lanes)
		meanStep(b)
		oneWay(b)
		exchange(b)
	}
	build.Generate()
}

// begin opens a kernel on the named slabs, and returns a function that emits
// a loop over them.
func begin(b vec.Builder, name, rest string, slabs ...string) (loop func(body func(at []operand.Mem))) {
	build.TEXT(name+b.Name, 0, "func("+strings.Join(slabs, ", ")+" []float64"+rest)
	build.Pragma("noescape")
	loops := 0
	return func(body func(at []operand.Mem)) {
		j, at := build.GP64(), make([]operand.Mem, len(slabs))
		for k, slab := range slabs {
			at[k] = operand.Mem{Base: build.Load(build.Param(slab).Base(), build.GP64()), Index: j, Scale: 8}
		}
		n := build.Load(build.Param(slabs[0]).Len(), build.GP64())
		build.XORQ(j, j)
		loops++
		label := fmt.Sprint("loop", loops)
		build.Label(label)
		body(at)
		build.ADDQ(operand.U8(lanes), j)
		build.CMPQ(j, n)
		build.JL(operand.LabelRef(label))
	}
}

// end returns the totals of the sums.
func end(b vec.Builder, sums ...vec.Vec) {
	for k, sum := range sums {
		build.VMOVSD(b.Total(sum), vec.Address(build.ReturnIndex(k).Resolve()))
	}
	build.VZEROUPPER()
	build.RET()
}

func add(sum, term vec.Vec) {
	for k := range sum {
		build.VADDPD(term[k], sum[k], sum[k])
	}
}

func meanStep(b vec.Builder) {
	loop := begin(b, "meanStep", ") (moment, total float64)", "c0", "c1", "p0", "p1")
	moment, total := b.Copy(b.Const(0)), b.Copy(b.Const(0))
	loop(func(at []operand.Mem) {
		both := b.Add(b.At(at[2]), b.At(at[3]))
		b.Accumulate(moment, both, b.Sub(b.At(at[1]), b.At(at[0])))
		add(total, both)
	})
	end(b, moment, total)
}

// oneWay parks exp(−|z|) in f0 and z in f1 between two loops. One long loop would
// leave the processor too few iterations to overlap.
func oneWay(b vec.Builder) {
	loop := begin(b, "oneWay", ", shift float64) (forward, backward float64)", "f0", "f1", "c0", "c1", "p0", "p1")
	shift := b.Parameter("shift")
	loop(func(at []operand.Mem) {
		z := b.Sub(b.Sub(b.At(at[3]), b.At(at[2])), shift)
		b.Store(at[1], z)
		b.Store(at[0], b.Exp(b.Or(z, b.Bits(vec.SignBit))))
	})
	forward, backward := b.Copy(b.Const(0)), b.Copy(b.Const(0))
	loop(func(at []operand.Mem) {
		e, z := b.At(at[0]), b.At(at[1])
		t := b.Abs(z)
		uphill := b.Div(b.Mul(t, e), b.Sub(b.Const(1), e))
		uphill = b.Where(t, vec.Less, b.Const(seriesBelow), b.Polynomial(t, []float64{1, -0.5, 1. / 12}), uphill)
		send := func(sum, rate vec.Vec, flux, mass operand.Mem) {
			sent := b.Where(b.Abs(b.At(mass)), vec.Less, b.Const(vacuum), b.Const(0), b.Mul(rate, b.At(mass)))
			b.Store(flux, sent)
			add(sum, sent)
		}
		send(forward, b.Sub(uphill, b.Min(z, b.Const(0))), at[0], at[4])
		send(backward, b.Add(uphill, b.Max(z, b.Const(0))), at[1], at[5])
	})
	end(b, forward, backward)
}

func exchange(b vec.Builder) {
	loop := begin(b, "exchange", ", forward, backward float64)", "r0", "r1", "f0", "f1")
	forward, backward := b.Parameter("forward"), b.Parameter("backward")
	loop(func(at []operand.Mem) {
		net := b.NegMulAdd(backward, b.At(at[3]), b.Mul(forward, b.At(at[2])))
		b.Store(at[0], b.Sub(b.At(at[0]), net))
		b.Store(at[1], b.Add(net, b.At(at[1])))
	})
	end(b)
}
