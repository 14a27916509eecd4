// Command gen writes the AVX2 and AVX-512 kernels of package simd.
package main

import (
	"math"
	"strings"

	"github.com/mmcloughlin/avo/build"
	"github.com/mmcloughlin/avo/operand"
	"github.com/mmcloughlin/avo/reg"

	"github.com/fempde/fempde/internal/simd/gen/vec"
)

// kernel is an operation on slices, element by element.
type kernel struct {
	name     string
	operands int
	bundle   int // the most that fits in 16 registers, up to 4
	body     func(b vec.Builder, x, y, z vec.Vec) vec.Vec
}

func unary(name string, bundle int, f func(vec.Builder, vec.Vec) vec.Vec) kernel {
	return kernel{name, 1, bundle, func(b vec.Builder, x, _, _ vec.Vec) vec.Vec { return f(b, x) }}
}

func binary(name string, bundle int, f func(b vec.Builder, x, y vec.Vec) vec.Vec) kernel {
	return kernel{name, 2, bundle, func(b vec.Builder, x, y, _ vec.Vec) vec.Vec { return f(b, x, y) }}
}

// strict makes an operation give NaN if either operand is.
func strict(f func(b vec.Builder, x, y vec.Vec) vec.Vec) func(b vec.Builder, x, y vec.Vec) vec.Vec {
	return func(b vec.Builder, x, y vec.Vec) vec.Vec {
		return b.Where(x, vec.Unordered, y, b.Const(math.NaN()), f(b, x, y))
	}
}

func comparison(name string, c vec.Comparison) kernel {
	return binary(name, 2, strict(func(b vec.Builder, x, y vec.Vec) vec.Vec {
		return b.Where(x, c, y, b.Const(1), b.Const(0))
	}))
}

func sign(b vec.Builder, x vec.Vec) vec.Vec {
	return b.Where(x, vec.Less, b.Const(0), b.Const(-1), b.Where(x, vec.Greater, b.Const(0), b.Const(1), x))
}

func mulZero(b vec.Builder, x, y vec.Vec) vec.Vec {
	x, y = b.Copy(x), b.Copy(y)
	return b.Where(x, vec.Equal, b.Const(0), x, b.Where(y, vec.Equal, b.Const(0), y, b.Mul(x, y)))
}

func kernels() []kernel {
	return []kernel{
		unary("copy", 4, vec.Builder.Copy),
		unary("neg", 4, func(b vec.Builder, x vec.Vec) vec.Vec { return b.Xor(x, b.Bits(vec.SignBit)) }),
		unary("abs", 4, vec.Builder.Abs),
		unary("sign", 2, sign),
		unary("sqrt", 2, vec.Builder.Sqrt),
		unary("exp", 4, vec.Builder.Exp),
		unary("log", 3, vec.Builder.Log),
		unary("sin", 2, func(b vec.Builder, x vec.Vec) vec.Vec { return b.Sin(x, 0) }),
		unary("cos", 2, func(b vec.Builder, x vec.Vec) vec.Vec { return b.Sin(x, 1) }),
		unary("tanh", 4, vec.Builder.Tanh),
		binary("add", 4, vec.Builder.Add),
		binary("sub", 4, vec.Builder.Sub),
		binary("mul", 4, vec.Builder.Mul),
		binary("mulZero", 4, mulZero),
		binary("div", 2, vec.Builder.Div),
		binary("min", 4, strict(vec.Builder.Min)),
		binary("max", 4, strict(vec.Builder.Max)),
		comparison("less", vec.Less),
		comparison("lessEqual", vec.LessEqual),
		comparison("equal", vec.Equal),
		binary("hypot", 2, vec.Builder.Hypot),
		{"mulAdd", 3, 4, vec.Builder.MulAdd},
		{"mulSub", 3, 4, vec.Builder.MulSub},
		{"negMulAdd", 3, 4, vec.Builder.NegMulAdd},
	}
}

func main() {
	build.ConstraintExpr("amd64,!noasm")
	for _, b := range vec.Builders() {
		for _, k := range kernels() {
			k.emit(b.Bundled(k.bundle))
		}
		b = b.Bundled(4)
		emitReduction(b, "sum", 0, func(sum, x operand.Op) { build.VADDPD(x, sum, sum) }, b.Total)
		emitReduction(b, "compound", 1, func(product, x operand.Op) { build.VFMADD231PD(x, product, product) }, b.Product)
	}
	build.Generate()
}

// stream is a pointer that walks along a slice.
type stream struct {
	at   operand.Mem
	step operand.Op // bytes to a bundle
}

func openSlice(b vec.Builder, name string) stream {
	base := build.Load(build.Param(name).Base(), build.GP64())
	return stream{operand.Mem{Base: base}, operand.U32(b.Bundle * b.Bytes())}
}

// openOperand turns an operand of length one into a bundle on the stack, over
// which the stream stands still. So one loop serves every kind of operand.
func openOperand(b vec.Builder, name string) stream {
	s, step, ready := openSlice(b, name), build.GP64(), name+"_ready"
	build.MOVQ(s.step, step)
	build.CMPQ(build.Load(build.Param(name).Len(), build.GP64()), operand.U8(1))
	build.JNE(operand.LabelRef(ready))
	repeated := build.AllocLocal(b.Bundle * b.Bytes())
	b.Store(repeated, b.Broadcast(s.at))
	build.LEAQ(repeated, s.at.Base)
	build.XORQ(step, step)
	build.Label(ready)
	return stream{s.at, step}
}

// loop covers n elements: whole bundles first, then the rest by masked vectors.
// The body gets a function that reads a stream, and one that writes the first.
func loop(b vec.Builder, n reg.Register, streams []stream, body func(b vec.Builder, read func(stream) vec.Vec, write func(vec.Vec))) {
	width := operand.U8(b.Bundle * b.Lanes)
	build.SUBQ(width, n)
	build.JL(operand.LabelRef("rest"))
	build.Label("bundles")
	body(b, func(s stream) vec.Vec { return b.At(s.at) }, func(v vec.Vec) { b.Store(streams[0].at, v) })
	for _, s := range streams {
		build.ADDQ(s.step, s.at.Base)
	}
	build.SUBQ(width, n)
	build.JGE(operand.LabelRef("bundles"))
	build.Label("rest")
	build.ADDQ(width, n)
	build.JE(operand.LabelRef("done"))
	build.Label("masked")
	mask := b.FirstLanes(n)
	body(b.Bundled(1), func(s stream) vec.Vec { return b.LoadMasked(s.at, mask) }, func(v vec.Vec) { b.StoreMasked(streams[0].at, mask, v) })
	for _, s := range streams {
		build.ADDQ(operand.U8(b.Bytes()), s.at.Base)
	}
	build.SUBQ(operand.U8(b.Lanes), n)
	build.JG(operand.LabelRef("masked"))
	build.Label("done")
}

func (k kernel) emit(b vec.Builder) {
	names := []string{"a", "b", "c"}[:k.operands]
	build.TEXT(k.name+b.Name, 0, "func(dst, "+strings.Join(names, ", ")+" []float64)")
	build.Pragma("noescape")
	streams := []stream{openSlice(b, "dst")}
	for _, name := range names {
		streams = append(streams, openOperand(b, name))
	}
	n := build.Load(build.Param("dst").Len(), build.GP64())
	loop(b, n, streams, func(b vec.Builder, read func(stream) vec.Vec, write func(vec.Vec)) {
		var operands [3]vec.Vec
		for j, s := range streams[1:] {
			operands[j] = read(s)
		}
		write(k.body(b, operands[0], operands[1], operands[2]))
	})
	build.VZEROUPPER()
	build.RET()
}

// emitReduction writes a function of one slice. Its accumulators begin at start,
// and update must leave them as they are for an element of zero.
func emitReduction(b vec.Builder, name string, start float64, update func(accumulator, x operand.Op), finish func(vec.Vec) reg.Register) {
	build.TEXT(name+b.Name, build.NOSPLIT, "func(x []float64) float64")
	build.Pragma("noescape")
	x, accumulators := openSlice(b, "x"), b.Copy(b.Const(start))
	n := build.Load(build.Param("x").Len(), build.GP64())
	loop(b, n, []stream{x}, func(_ vec.Builder, read func(stream) vec.Vec, _ func(vec.Vec)) {
		for k, v := range read(x) {
			update(accumulators[k], v)
		}
	})
	result := finish(accumulators)
	build.VZEROUPPER()
	build.Store(result, build.ReturnIndex(0))
	build.RET()
}
