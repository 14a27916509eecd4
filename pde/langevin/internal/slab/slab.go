// Package slab works on arrays over a product of node sets, one factor at a time.
//
// The slab of a node is every entry that has that node as its index in one
// factor. A [View] makes the slabs of one factor contiguous, so that whatever
// concerns a node or an edge of that factor is a sweep along whole rows.
package slab

import (
	"slices"

	"github.com/fempde/fempde/internal/par"
	"github.com/fempde/fempde/internal/simd"
)

// lanes is the multiple to which rows are padded.
const lanes = 8

// chunk is the least number of entries that is worth another core.
const chunk = 1 << 14

// View is a row-major array seen from one factor, as [before][Rows][after].
type View struct {
	// Rows is the factor's number of nodes, and Width the entries of each slab.
	Rows, Width int
	// Stride is Width with the padding.
	Stride int

	before, after int
}

// NewView returns the view from factor k of an array of the given shape.
func NewView(shape []int, k int) View {
	v := View{Rows: shape[k], before: 1, after: 1}
	for _, n := range shape[:k] {
		v.before *= n
	}
	for _, n := range shape[k+1:] {
		v.after *= n
	}
	v.Width = v.before * v.after
	v.Stride = (v.Width + lanes - 1) / lanes * lanes
	return v
}

// Len returns the length of an array of slabs.
func (v *View) Len() int { return v.Rows * v.Stride }

// Row returns slab i with its padding.
func (v *View) Row(slabs []float64, i int) []float64 { return slabs[i*v.Stride : (i+1)*v.Stride] }

// Grain returns the number of rows to hand to a core at a time.
func (v *View) Grain() int { return max(lanes, chunk/v.Stride) }

// Slabs returns the array a, slab by slab.
func (v *View) Slabs(a []float64) []float64 {
	slabs := make([]float64, v.Len())
	v.Gather(slabs, a)
	return slabs
}

// Gather copies the array a into slabs, and zeroes their padding.
func (v *View) Gather(slabs, a []float64) {
	par.For(v.Rows, v.Grain(), func(_, lo, hi int) {
		if v.after == 1 {
			transpose(slabs[lo*v.Stride:], v.Stride, a[lo:], v.Rows, hi-lo, v.before)
		}
		for i := lo; i < hi; i++ {
			row := v.Row(slabs, i)
			for b := 0; b < v.before && v.after > 1; b++ {
				copy(row[b*v.after:(b+1)*v.after], a[(b*v.Rows+i)*v.after:])
			}
			clear(row[v.Width:])
		}
	})
}

// Scatter copies slabs into the array a.
func (v *View) Scatter(a, slabs []float64) {
	par.For(v.before, max(lanes, chunk/(v.Rows*v.after)), func(_, lo, hi int) {
		if v.after == 1 {
			transpose(a[lo*v.Rows:], v.Rows, slabs[lo:], v.Stride, hi-lo, v.Rows)
			return
		}
		for b := lo; b < hi; b++ {
			for i := range v.Rows {
				copy(a[(b*v.Rows+i)*v.after:][:v.after], slabs[i*v.Stride+b*v.after:])
			}
		}
	})
}

// transpose sets dst[i][j] to src[j][i] for i < rows and j < columns, four rows
// at a time, so that each line of the cache is fetched few times.
func transpose(dst []float64, dstStride int, src []float64, srcStride, rows, columns int) {
	i := 0
	for ; i+4 <= rows; i += 4 {
		d0, d1 := dst[i*dstStride:][:columns], dst[(i+1)*dstStride:][:columns]
		d2, d3 := dst[(i+2)*dstStride:][:columns], dst[(i+3)*dstStride:][:columns]
		for j := range d0 {
			s := (*[4]float64)(src[j*srcStride+i:])
			d0[j], d1[j], d2[j], d3[j] = s[0], s[1], s[2], s[3]
		}
	}
	for ; i < rows; i++ {
		for j := range columns {
			dst[i*dstStride+j] = src[j*srcStride+i]
		}
	}
}

// OuterSum returns the row-major array whose entry (i, j, …) is
// factors[0][i] + factors[1][j] + …, in the storage of dst if that suffices.
func OuterSum(dst []float64, factors ...[]float64) []float64 {
	return outer(simd.OpAdd, 0, dst, factors)
}

// OuterProduct is [OuterSum] for products.
func OuterProduct(dst []float64, factors ...[]float64) []float64 {
	return outer(simd.OpMul, 1, dst, factors)
}

func outer(op simd.Op, neutral float64, dst []float64, factors [][]float64) []float64 {
	size := 1
	for _, factor := range factors {
		size *= len(factor)
	}
	if cap(dst) < size {
		dst = make([]float64, size)
	}
	dst = dst[:size]
	dst[0], size = neutral, 1
	for _, factor := range factors {
		for i := size - 1; i >= 0; i-- {
			op.Apply(dst[i*len(factor):][:len(factor)], factor, []float64{dst[i]}, nil)
		}
		size *= len(factor)
	}
	return dst
}

// Sums returns the sum of each slab of the array a.
func (v *View) Sums(a []float64) []float64 {
	sums := make([]float64, v.Rows)
	for block := range slices.Chunk(a, v.Rows*v.after) {
		if v.after == 1 {
			simd.OpAdd.Apply(sums, sums, block, nil)
			continue
		}
		for i := range sums {
			sums[i] += simd.Sum(block[i*v.after:][:v.after])
		}
	}
	return sums
}
