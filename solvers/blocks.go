package solvers

import (
	"slices"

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

// A term is an entry in single precision, which is enough for a preconditioner and
// halves its traffic. Terms are ratios of entries, so they never overflow.
type term struct {
	col   int32
	value float32
}

// termRows is a block of sparse rows: row k is terms[start[k]:start[k+1]].
type termRows struct {
	start []int32
	terms []term
}

func (b *termRows) reset() { b.start, b.terms = append(b.start[:0], 0), b.terms[:0] }

func (b *termRows) endRow() { b.start = append(b.start, int32(len(b.terms))) }

func (b *termRows) clone() termRows { return termRows{slices.Clone(b.start), slices.Clone(b.terms)} }

// A transfer carries vectors from one level to another.
type transfer struct {
	rows   int
	blocks []termRows
}

func newTransfer(rows int) *transfer {
	return &transfer{rows, make([]termRows, par.Chunks(rows, rowGrain))}
}

func (t *transfer) row(i int32) []term {
	b, k := &t.blocks[uint32(i)/rowGrain], uint32(i)%rowGrain
	return b.terms[b.start[k]:b.start[k+1]]
}

// transferOf rounds a matrix to single precision.
func transferOf(a *CSR) *transfer {
	t := newTransfer(a.Rows)
	scratch := make([]termRows, par.Workers())
	par.For(a.Rows, rowGrain, func(worker, lo, hi int) {
		b := scratch[worker]
		b.reset()
		for i := lo; i < hi; i++ {
			cols, vals := a.Row(i)
			for k, j := range cols {
				if vals[k] != 0 {
					b.terms = append(b.terms, term{j, float32(vals[k])})
				}
			}
			b.endRow()
		}
		scratch[worker], t.blocks[lo/rowGrain] = b, b.clone()
	})
	return t
}

func (t *transfer) transpose(cols int) *transfer {
	next := make([]int32, cols+2) // as in bucketStarts
	for _, b := range t.blocks {
		for _, e := range b.terms {
			next[e.col+2]++
		}
	}
	for j := range cols {
		next[j+2] += next[j+1]
	}
	terms := make([]term, next[cols+1])
	for i := range int32(t.rows) {
		for _, e := range t.row(i) {
			terms[next[e.col+1]] = term{i, e.value}
			next[e.col+1]++
		}
	}
	u := newTransfer(cols)
	for k := range u.blocks {
		u.blocks[k] = termRows{next[k*rowGrain : min(cols, (k+1)*rowGrain)+1], terms}
	}
	return u
}

// addTo adds T·x to dst.
func (t *transfer) addTo(dst, x []float32) {
	par.For(t.rows, rowGrain, func(_, lo, hi int) {
		b, out := &t.blocks[lo/rowGrain], dst[lo:hi]
		from, terms := b.start[0], b.terms
		for k, to := range b.start[1:][:len(out)] {
			out[k] += dotTerms(terms[from:to], x)
			from = to
		}
	})
}

func dotTerms(terms []term, x []float32) (sum float32) {
	for _, e := range terms {
		sum += e.value * x[e.col]
	}
	return sum
}
