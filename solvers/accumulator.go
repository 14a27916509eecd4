package solvers

import "github.com/fempde/fempde/internal/huge"

// An accumulator sums the entries of one sparse row at a time.
type accumulator struct {
	_    [128]byte // keeps workers' accumulators on different cache lines
	cols []int32   // in the order of their first appearance
	vals []float64
	// Column j is entry at[j] − base, if that is not negative. Raising base forgets
	// the row without visiting it.
	at   []int32
	base int32
}

// widen makes room for n columns.
func (r *accumulator) widen(n int) {
	if len(r.at) < n {
		r.at = huge.Make[int32](n)
	}
}

// reset begins a row.
func (r *accumulator) reset() {
	if r.base += int32(len(r.cols)) + 1; r.base > 1<<30 {
		clear(r.at)
		r.base = 1
	}
	r.cols, r.vals = r.cols[:0], r.vals[:0]
}

// find returns the entry of column j, or a negative number.
func (r *accumulator) find(j int32) int32 { return r.at[j] - r.base }

func (r *accumulator) add(j int32, v float64) {
	if k := r.find(j); k >= 0 {
		r.vals[k] += v
		return
	}
	r.at[j] = r.base + int32(len(r.cols))
	r.cols, r.vals = append(r.cols, j), append(r.vals, v)
}

// addRow adds a multiple of the entries of a row that are larger than floor.
func (r *accumulator) addRow(factor float64, cols []int32, vals []float64, floor float64) {
	for k, j := range cols {
		if v := vals[k]; !(v <= floor && v >= -floor) {
			r.add(j, factor*vals[k])
		}
	}
}

// addProduct adds row·P.
func (r *accumulator) addProduct(row *accumulator, p *transfer) {
	for k, j := range row.cols {
		for _, e := range p.row(j) {
			r.add(e.col, row.vals[k]*float64(e.value))
		}
	}
}
