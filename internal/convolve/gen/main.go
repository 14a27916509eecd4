// Command gen writes the AVX2 and AVX-512 kernels of package convolve. Each has a plain
// twin there, which says what it does.
package main

import (
	"github.com/mmcloughlin/avo/build"
	"github.com/mmcloughlin/avo/operand"
	"github.com/mmcloughlin/avo/reg"

	"github.com/fempde/fempde/internal/simd/gen/vec"
)

// order is the splines', and rowBytes the size of their values at a point.
const order, rowBytes = 8, 8 * order

func main() {
	build.ConstraintExpr("amd64,!noasm")
	for _, b := range vec.Builders() {
		b = b.Bundled(order / b.Lanes)
		for axis := range 2 {
			spread(b, axis)
			gather(b, axis)
		}
	}
	build.Generate()
}

func base(name string) operand.Mem {
	return operand.Mem{Base: build.Load(build.Param(name).Base(), build.GP64())}
}

// point is the state of the loop over the points.
type point struct {
	vec.Builder
	// i counts the points, and line is the next row of the window.
	i, line, stride reg.Register
	table           operand.Mem
	places          [2]operand.Mem
}

// eachPoint emits a kernel, whose body sees one point.
func eachPoint(b vec.Builder, name string, axis int, more string, prepare func(i reg.Register) (body func(p point))) {
	build.TEXT(name+"XY"[axis:axis+1]+b.Name, build.NOSPLIT, "func(grid []float64, stride int, first []int, u, v, table []float64, "+more+")")
	build.Pragma("noescape")
	p := point{Builder: b, i: build.GP64(), line: build.GP64(), stride: build.Load(build.Param("stride"), build.GP64()), table: base("table")}
	p.places = [2]operand.Mem{base("u").Idx(p.i, 8), base("v").Idx(p.i, 8)}
	grid, first, count, body := base("grid"), base("first"), build.Load(build.Param("first").Len(), build.GP64()), prepare(p.i)
	build.XORQ(p.i, p.i)
	build.Label("loop")
	build.MOVQ(first.Idx(p.i, 8), p.line)
	build.LEAQ(grid.Idx(p.line, 8), p.line)
	body(p)
	build.INCQ(p.i)
	build.CMPQ(p.i, count)
	build.JL(operand.LabelRef("loop"))
	build.VZEROUPPER()
	build.RET()
}

// splines returns their values along an axis by Horner's rule, or their slopes if derivative is 1.
func (p point) splines(axis, derivative int) vec.Vec {
	row := func(power int) vec.Vec { return p.At(p.table.Offset((2*power + derivative) * rowBytes)) }
	u, sum := p.Broadcast(p.places[axis]), p.Copy(row(order-1-derivative))
	for power := order - 2 - derivative; power >= 0; power-- {
		sum = p.MulAdd(sum, u, row(power))
	}
	return sum
}

// rows emits body for each row of the window, with its entry of a column that is kept on the stack.
func (p point) rows(body func(line operand.Mem, entries []vec.Vec), columns ...vec.Vec) {
	stack := build.AllocLocal(len(columns) * rowBytes)
	for k, column := range columns {
		p.Store(stack.Offset(k*rowBytes), column)
	}
	for j := range order {
		var entries []vec.Vec
		for k := range columns {
			entries = append(entries, p.Broadcast(stack.Offset(k*rowBytes+8*j)))
		}
		line := operand.Mem{Base: p.line}
		body(line, entries)
		build.LEAQ(line.Idx(p.stride, 8), p.line)
	}
}

func spread(b vec.Builder, axis int) {
	eachPoint(b, "spread", axis, "a, w []float64, push float64", func(i reg.Register) func(point) {
		a, w, push := base("a").Idx(i, 8), base("w").Idx(i, 8), b.Parameter("push")
		return func(p point) {
			var along [2]vec.Vec
			along[axis] = b.Mul(b.Mul(p.splines(axis, 1), b.Broadcast(w)), push)
			b.Accumulate(along[axis], p.splines(axis, 0), b.Broadcast(a))
			along[1-axis] = p.splines(1-axis, 0)
			p.rows(func(line operand.Mem, entries []vec.Vec) { b.Store(line, b.MulAdd(entries[0], along[0], b.At(line))) }, along[1])
		}
	})
}

func gather(b vec.Builder, axis int) {
	eachPoint(b, "gather", axis, "values, slopes []float64", func(i reg.Register) func(point) {
		results := []operand.Mem{base("values").Idx(i, 8), base("slopes").Idx(i, 8)}
		return func(p point) {
			var columns, sums []vec.Vec
			for derivative := range 1 + axis {
				columns, sums = append(columns, p.splines(1, derivative)), append(sums, b.Copy(b.Const(0)))
			}
			p.rows(func(line operand.Mem, entries []vec.Vec) {
				for k, entry := range entries {
					b.Accumulate(sums[k], entry, b.At(line))
				}
			}, columns...)
			across := p.splines(0, 0)
			build.VMOVSD(b.Total(b.Mul(sums[0], across)), results[0])
			if axis == 0 {
				across = p.splines(0, 1)
			}
			build.VMOVSD(b.Total(b.Mul(sums[axis], across)), results[1])
		}
	})
}
