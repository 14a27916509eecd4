package solvers

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"sync"

	"github.com/fempde/fempde/internal/dense"
	"github.com/fempde/fempde/internal/huge"
	"github.com/fempde/fempde/internal/par"
)

// Subtrees with fewer entries than these are not worth a goroutine.
const (
	forkFactor = 30_000
	forkSolve  = 300_000
)

// multifrontal is a Cholesky or LU factorisation by Duff and Reid's method. Each
// front adds up its rows of the matrix and its children's Schur complements, in a
// fixed order, eliminates its own unknowns, and hands its complement to its parent.
type multifrontal struct {
	*symbolic
	mirror  []int32     // see mirrorEntries; nil for Cholesky
	factors [][]float64 // the trapezoids of U, and for LU those of Lᵀ
	vectors sync.Pool
}

// maxFactorEntries keeps a factor within 16 GB.
const maxFactorEntries = 2_000_000_000

func newMultifrontal(a *CSR, o Options, symmetric bool) (*multifrontal, error) {
	m := &multifrontal{}
	if !symmetric {
		m.mirror = huge.Make[int32](len(a.Col))
	}
	if err := mirrorEntries(a, m.mirror); err != nil {
		return nil, err
	}
	m.symbolic = analyse(a, o)
	if m.root.weight > maxFactorEntries {
		return nil, &MatrixError{Row: -1, Reason: fmt.Sprintf("its factor of %.3g entries is past the limit of %.3g", float64(m.root.weight), float64(maxFactorEntries))}
	}
	m.factors = [][]float64{huge.Make[float64](m.root.weight)}
	if !symmetric {
		m.factors = append(m.factors, huge.Make[float64](m.root.weight))
	}
	return m, nil
}

// A frontScratch serves one goroutine: the front at hand, the complements that
// wait for their parents, and each unknown's index within the front.
type frontScratch struct {
	block, stack []float64
	index        []int32
	targets      []int
}

var frontScratches = sync.Pool{New: func() any { return new(frontScratch) }}

func getFrontScratch(rows int) *frontScratch {
	w := frontScratches.Get().(*frontScratch)
	w.index, w.stack = resized(w.index, rows), w.stack[:0]
	return w
}

// resized returns a slice of length n with any contents, reusing s if it can.
func resized[T any](s []T, n int) []T {
	if cap(s) < n {
		return huge.Make[T](max(n, 2*cap(s)))[:n]
	}
	return s[:n]
}

// An elimination is one numerical factorisation in progress.
type elimination struct {
	*multifrontal
	ctx  context.Context
	a    *CSR
	pins []int32 // places, increasing
}

func (m *multifrontal) factor(ctx context.Context, a *CSR, pins []int32) error {
	e := &elimination{m, ctx, a, placesOf(pins, m.place)}
	w := getFrontScratch(a.Rows)
	defer frontScratches.Put(w)
	_, err := e.subtree(m.root, w, forks())
	return err
}

// forks returns into how many tasks a tree is cut: more than there are workers,
// since its halves are never quite equal.
func forks() int { return 4*par.Workers() - 3 }

func placesOf(rows, place []int32) []int32 {
	places := make([]int32, len(rows))
	for k, i := range rows {
		places[k] = place[i]
	}
	slices.Sort(places)
	return places
}

// subtree factors f's subtree and returns its Schur complement, which lies on w's
// stack as one packed triangle for each factor.
func (e *elimination) subtree(f *front, w *frontScratch, tasks int) ([]float64, error) {
	var complements [2][]float64
	var err error
	base := len(w.stack)
	if !f.leaf() && tasks > 1 && f.weight > forkFactor {
		other := getFrontScratch(e.a.Rows)
		defer frontScratches.Put(other)
		complements, err = e.fork(f, other, w, tasks)
	} else {
		for c, child := range f.below() {
			if complements[c], err = e.subtree(child, w, 1); err != nil {
				break
			}
		}
	}
	if err == nil && f.weight > forkFactor {
		err = e.ctx.Err()
	}
	if err != nil {
		return nil, err
	}

	if !e.eliminate(f, w, complements) {
		return nil, &PivotError{int(e.order[f.first])}
	}
	w.stack = w.stack[:base]
	for side, factor := range e.factors {
		w.stack = w.triangle(f, side).unload(f, factor[f.factorAt:], w.stack)
	}
	return w.stack[base:], nil
}

// eliminate assembles f and eliminates its own unknowns.
func (e *elimination) eliminate(f *front, w *frontScratch, complements [2][]float64) bool {
	n, own := f.size(), f.own()
	w.block = resized(w.block, len(e.factors)*n*stride(n))
	clear(w.block)
	e.findTargets(f, w)
	for side := range e.factors {
		t := w.triangle(f, side)
		e.assemble(t, f, w.targets, side == 1)
		for c, child := range f.below() {
			complements[c] = t.extendAdd(child.inParent, complements[c])
		}
	}
	if e.mirror == nil {
		return dense.Eliminate(n, own, w.block, stride(n))
	}
	return dense.EliminateLU(n, own, w.block, w.triangle(f, 1).entries, stride(n))
}

func (e *elimination) fork(f *front, v, w *frontScratch, tasks int) (complements [2][]float64, err error) {
	var errs [2]error
	both(func() { complements[0], errs[0] = e.subtree(f.children[0], v, tasks/2) },
		func() { complements[1], errs[1] = e.subtree(f.children[1], w, tasks/2) })
	return complements, cmp.Or(errs[0], errs[1])
}

// A triangle is the upper triangle of a front or, on side 1, of its transpose. What
// lies below the diagonal is scratch.
type triangle struct {
	entries []float64
	ld      int
}

// stride is odd, since an even one would crowd a column into few sets of the cache,
// and leaves a spare column.
func stride(n int) int { return (n + 1) | 1 }

func (w *frontScratch) triangle(f *front, side int) triangle {
	ld := stride(f.size())
	return triangle{w.block[side*f.size()*ld:], ld}
}

// findTargets lists where each entry of f's own rows goes in the front. Those in earlier
// columns go to the spare one. Looking up first and storing later is twice as fast
// on processors that let no load overtake a store to an unknown address.
func (e *elimination) findTargets(f *front, w *frontScratch) {
	index, place, targets, first, ld := w.index, e.place, w.targets[:0], int32(f.first), int32(stride(f.size()))
	for k := range f.own() {
		index[f.first+k] = int32(k)
	}
	for k, p := range f.rest {
		index[p] = int32(f.own() + k)
	}
	for r, i := range e.order[f.first:f.end] {
		for _, j := range e.a.Col[e.a.Start[i]:e.a.Start[i+1]] {
			p := place[j]
			at := index[p]
			at += (ld - 1 - at) & ((p - first) >> 31) // a branch could not be predicted
			targets = append(targets, r*int(ld)+int(at))
		}
	}
	w.targets = targets
}

// assemble puts f's own rows of the matrix, or of its transpose, into t.
func (e *elimination) assemble(t triangle, f *front, targets []int, transposed bool) {
	a, first := e.a, int32(f.first)
	for _, i := range e.order[f.first:f.end] {
		lo, hi := a.Start[i], a.Start[i+1]
		if transposed {
			for k, from := range e.mirror[lo:hi] {
				t.entries[targets[k]] = a.Val[from]
			}
		} else {
			for k, v := range a.Val[lo:hi] {
				t.entries[targets[k]] = v
			}
		}
		targets = targets[hi-lo:]
	}
	k, _ := slices.BinarySearch(e.pins, first)
	for ; k < len(e.pins) && int(e.pins[k]) < f.end; k++ {
		t.entries[int(e.pins[k]-first)*(t.ld+1)] = rigid
	}
}

// extendAdd adds the triangle at the head of a child's complement, and returns what follows it.
func (t triangle) extendAdd(indices []int32, complement []float64) []float64 {
	for r, i := range indices {
		row, cols := t.entries[int(i)*t.ld:][:t.ld], indices[r:]
		for k, v := range complement[:len(cols)] {
			row[cols[k]] += v
		}
		complement = complement[len(cols):]
	}
	return complement
}

// unload packs the eliminated rows into the factor, and appends the others to the stack.
func (t triangle) unload(f *front, factor, stack []float64) []float64 {
	n := f.size()
	for i := range n {
		row := t.entries[i*t.ld+i : i*t.ld+n]
		if i >= f.own() {
			stack = append(stack, row...)
			continue
		}
		copy(factor, row)
		factor[0], factor = 1/row[0], factor[len(row):]
	}
	return stack
}
