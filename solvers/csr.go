package solvers

import (
	"slices"

	"gonum.org/v1/gonum/mat"

	"github.com/fempde/fempde/internal/huge"
	"github.com/fempde/fempde/internal/par"
)

// rowGrain is the number of rows in one parallel chunk of a pass over a matrix.
const rowGrain = 8192

// CSR is a sparse matrix in compressed rows: row i has the values
// Val[Start[i]:Start[i+1]] in the columns Col[Start[i]:Start[i+1]], which
// increase strictly. It implements gonum's [mat.Matrix].
type CSR struct {
	Rows, Cols int
	Start      []int32
	Col        []int32
	Val        []float64
}

// Dims returns the numbers of rows and columns.
func (a *CSR) Dims() (rows, cols int) { return a.Rows, a.Cols }

// At returns the entry (i, j).
func (a *CSR) At(i, j int) float64 {
	if k := a.Find(i, j); k >= 0 {
		return a.Val[k]
	}
	return 0
}

// T returns a transposed view, for gonum. [CSR.Transpose] makes a sparse copy.
func (a *CSR) T() mat.Matrix { return mat.Transpose{Matrix: a} }

// Row returns the columns and values of row i, which share the matrix's storage.
func (a *CSR) Row(i int) (cols []int32, vals []float64) {
	lo, hi := a.Start[i], a.Start[i+1]
	return a.Col[lo:hi], a.Val[lo:hi]
}

// Find returns the position in Col and Val of the entry (i, j), or −1 if it is not stored.
func (a *CSR) Find(i, j int) int {
	lo := a.Start[i]
	if k, found := slices.BinarySearch(a.Col[lo:a.Start[i+1]], int32(j)); found {
		return int(lo) + k
	}
	return -1
}

// Clone returns a matrix with its own values and the same, shared, pattern.
func (a *CSR) Clone() *CSR {
	b := *a
	b.Val = huge.Clone(a.Val)
	return &b
}

// MulVec sets dst to A·x. The two must not overlap.
func (a *CSR) MulVec(dst, x []float64) {
	if len(dst) != a.Rows || len(x) != a.Cols {
		panic(mat.ErrShape)
	}
	if a.Rows <= rowGrain {
		a.mulRows(dst, x, 0, a.Rows)
		return
	}
	par.For(a.Rows, rowGrain, func(_, lo, hi int) { a.mulRows(dst, x, lo, hi) })
}

func (a *CSR) mulRows(dst, x []float64, lo, hi int) {
	for i := lo; i < hi; i++ {
		dst[i] = a.dotRow(i, x)
	}
}

func (a *CSR) dotRow(i int, x []float64) (sum float64) {
	lo, hi := a.Start[i], a.Start[i+1]
	vals := a.Val[lo:hi]
	for k, j := range a.Col[lo:hi] {
		sum += vals[k] * x[j]
	}
	return sum
}

// Transpose returns Aᵀ.
func (a *CSR) Transpose() *CSR {
	t := &CSR{Rows: a.Cols, Cols: a.Rows, Col: huge.Make[int32](len(a.Col)), Val: huge.Make[float64](len(a.Col))}
	next := bucketStarts(a.Col, a.Cols)
	for i := range a.Rows {
		cols, vals := a.Row(i)
		for k, j := range cols {
			at := next[j+1]
			t.Col[at], t.Val[at] = int32(i), vals[k]
			next[j+1]++
		}
	}
	t.Start = next[:a.Cols+1]
	return t
}

// bucketStarts prepares a counting sort of keys in [0, n). Entry j+1 of the result
// is where bucket j starts. Once the caller has advanced it past each of the
// bucket's items, the first n+1 entries are the buckets' bounds.
func bucketStarts(keys []int32, n int) []int32 {
	next := huge.Make[int32](n + 2)
	for _, j := range keys {
		next[j+2]++
	}
	for j := range n {
		next[j+2] += next[j+1]
	}
	return next
}

// sortByKey sorts indices stably by their keys in [0, n): those with key j are
// order[start[j]:start[j+1]].
func sortByKey(keys []int32, n int) (order, start []int32) {
	order, start = huge.Make[int32](len(keys)), bucketStarts(keys, n)
	for i, j := range keys {
		order[start[j+1]] = int32(i)
		start[j+1]++
	}
	return order, start[:n+1]
}

// Mul returns the product A·B. The zeros stored in B leave no entries.
func (a *CSR) Mul(b *CSR) *CSR {
	if a.Cols != b.Rows {
		panic(mat.ErrShape)
	}
	return buildRows(a.Rows, b.Cols, func(row *accumulator, i int) {
		cols, vals := a.Row(i)
		for k, j := range cols {
			inner, factors := b.Row(int(j))
			row.addRow(vals[k], inner, factors, 0)
		}
	})
}

// A Builder collects the entries of a sparse matrix in any order.
type Builder struct {
	rows, cols int
	i, j       []int32
	v          []float64
}

// NewBuilder returns a builder of a rows×cols matrix.
func NewBuilder(rows, cols int) *Builder { return &Builder{rows: rows, cols: cols} }

// Add adds v to the entry (i, j). A zero is stored too.
func (b *Builder) Add(i, j int, v float64) {
	if i < 0 || i >= b.rows || j < 0 || j >= b.cols {
		panic(mat.ErrIndexOutOfRange)
	}
	b.i, b.j, b.v = append(b.i, int32(i)), append(b.j, int32(j)), append(b.v, v)
}

// CSR returns the matrix. Repeated entries are summed in the order of their addition.
func (b *Builder) CSR() *CSR {
	order, start := sortByKey(b.i, b.rows)
	return buildRows(b.rows, b.cols, func(row *accumulator, i int) {
		for _, k := range order[start[i]:start[i+1]] {
			row.add(b.j[k], b.v[k])
		}
	})
}

// buildRows returns the matrix whose row i is what fill adds up, on all cores.
func buildRows(rows, cols int, fill func(row *accumulator, i int)) *CSR {
	a := &CSR{Rows: rows, Cols: cols, Start: huge.Make[int32](rows + 1)}
	colParts, valParts := make([][]int32, par.Chunks(rows, rowGrain)), make([][]float64, par.Chunks(rows, rowGrain))
	scratch := make([]accumulator, par.Workers())
	par.For(rows, rowGrain, func(worker, lo, hi int) {
		row := &scratch[worker]
		row.widen(cols)
		var col []int32
		var val []float64
		for i := lo; i < hi; i++ {
			row.reset()
			fill(row, i)
			col = append(col, row.cols...)
			sorted := col[len(val):]
			slices.Sort(sorted)
			for _, j := range sorted {
				val = append(val, row.vals[row.find(j)])
			}
			a.Start[i+1] = int32(len(row.cols))
		}
		colParts[lo/rowGrain], valParts[lo/rowGrain] = col, val
	})
	for i := range rows {
		a.Start[i+1] += a.Start[i]
	}
	a.Col, a.Val = slices.Concat(colParts...), slices.Concat(valParts...)
	return a
}
