package solvers

import (
	"slices"

	"github.com/fempde/fempde/internal/huge"
	"github.com/fempde/fempde/internal/par"
)

// The matrices of a hierarchy are kept in blocks of rowGrain rows, so that each
// core builds its own and nothing is counted first or joined afterwards.

// blockCSR is a square matrix in blocks, whose columns are in no order.
type blockCSR struct {
	rows   int
	blocks []CSR
}

// inBlocks returns a view of a.
func inBlocks(a *CSR) *blockCSR {
	m := &blockCSR{rows: a.Rows}
	for lo := 0; lo < a.Rows; lo += rowGrain {
		m.blocks = append(m.blocks, CSR{Start: a.Start[lo:], Col: a.Col, Val: a.Val})
	}
	return m
}

func (m *blockCSR) row(i int32) ([]int32, []float64) {
	b, k := &m.blocks[uint32(i)/rowGrain], uint32(i)%rowGrain
	lo, hi := b.Start[k], b.Start[k+1]
	return b.Col[lo:hi], b.Val[lo:hi]
}

// A term is a weight of an interpolation, for which single precision is enough.
type term struct {
	col   int32
	value float32
}

// termRows is a block of sparse rows: row k is terms[start[k]:start[k+1]].
type termRows struct {
	start []int32
	terms []term
}

func (b *termRows) row(k int) []term { return b.terms[b.start[k]:b.start[k+1]] }

func (b *termRows) reset() { b.start, b.terms = append(b.start[:0], 0), b.terms[:0] }

func (b *termRows) endRow() { b.start = append(b.start, int32(len(b.terms))) }

func (b *termRows) clone() termRows { return termRows{slices.Clone(b.start), huge.Clone(b.terms)} }

// A transfer is an interpolation from one level to the next finer one.
type transfer struct {
	rows   int
	blocks []termRows
}

func newTransfer(rows int) *transfer {
	return &transfer{rows, make([]termRows, par.Chunks(rows, rowGrain))}
}

func (t *transfer) row(i int32) []term {
	return t.blocks[uint32(i)/rowGrain].row(int(uint32(i) % rowGrain))
}

// transferOf rounds a matrix to single precision.
func transferOf(a *CSR) *transfer {
	t := newTransfer(a.Rows)
	par.For(a.Rows, rowGrain, func(_, lo, hi int) {
		b, first := termRows{make([]int32, hi-lo+1), huge.Make[term](int(a.Start[hi] - a.Start[lo]))}, a.Start[lo]
		for k := range b.start {
			b.start[k] = a.Start[lo+k] - first
		}
		for k := range b.terms {
			b.terms[k] = term{a.Col[int(first)+k], float32(a.Val[int(first)+k])}
		}
		t.blocks[lo/rowGrain] = b
	})
	return t
}

// transposeInto stores the transpose as a single block, reusing u's storage.
func (t *transfer) transposeInto(u *termRows, cols int) {
	next := resized(u.start, cols+2) // as in bucketStarts
	clear(next)
	for _, b := range t.blocks {
		for _, e := range b.terms {
			next[e.col+2]++
		}
	}
	for j := range cols {
		next[j+2] += next[j+1]
	}
	terms := resized(u.terms, int(next[cols+1]))
	for block, b := range t.blocks {
		for k := range len(b.start) - 1 {
			for _, e := range b.row(k) {
				terms[next[e.col+1]] = term{int32(block*rowGrain + k), e.value}
				next[e.col+1]++
			}
		}
	}
	u.start, u.terms = next[:cols+1], terms
}

// addTo adds T·x to dst.
func (t *transfer) addTo(dst, x []float64) {
	par.For(t.rows, rowGrain, func(_, lo, hi int) {
		b, out := t.blocks[lo/rowGrain], dst[lo:hi]
		for k, sum := range out {
			for _, e := range b.row(k) {
				sum += float64(e.value) * x[e.col]
			}
			out[k] = sum
		}
	})
}
