package solvers

import (
	"cmp"
	"context"
	"slices"
	"sync"

	"github.com/fempde/fempde/internal/dense"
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
	mirror       []int32   // see mirrorEntries; nil for Cholesky
	upper, lower []float64 // trapezoids of U and of Lᵀ, which are one for Cholesky
	vectors      sync.Pool
}

func newMultifrontal(a *CSR, o Options, symmetric bool) (*multifrontal, error) {
	m := &multifrontal{}
	if !symmetric {
		m.mirror = make([]int32, len(a.Col))
	}
	if err := mirrorEntries(a, m.mirror); err != nil {
		return nil, err
	}
	m.symbolic = analyse(a, o)
	m.upper = make([]float64, m.root.weight)
	m.lower = m.upper
	if !symmetric {
		m.lower = make([]float64, m.root.weight)
	}
	return m, nil
}

// A frontScratch serves one goroutine: the front at hand, the complements that
// wait for their parents, and each unknown's index within the front.
type frontScratch struct {
	block, stack []float64
	index        []int32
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
		return make([]T, n, max(n, 2*cap(s)))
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
// stack: by rows, and for Cholesky only from the diagonal on.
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

	n := f.size()
	ld := n | 1 // an even stride would crowd a column into few sets of the cache
	w.block = resized(w.block, n*ld)
	clear(w.block)
	e.assemble(f, w, ld)
	for c, child := range f.below() {
		e.extendAdd(w.block, ld, child.inParent, complements[c])
	}
	eliminate := dense.Eliminate
	if e.mirror != nil {
		eliminate = dense.EliminateLU
	}
	if !eliminate(n, f.own(), w.block, ld) {
		return nil, &PivotError{int(e.order[f.first])}
	}
	e.keep(f, w.block, ld)
	w.stack = w.stack[:base]
	for i := f.own(); i < n; i++ {
		from := i
		if e.mirror != nil {
			from = f.own()
		}
		w.stack = append(w.stack, w.block[i*ld+from:i*ld+n]...)
	}
	return w.stack[base:], nil
}

func (e *elimination) fork(f *front, v, w *frontScratch, tasks int) (complements [2][]float64, err error) {
	var errs [2]error
	both(func() { complements[0], errs[0] = e.subtree(f.children[0], v, tasks/2) },
		func() { complements[1], errs[1] = e.subtree(f.children[1], w, tasks/2) })
	return complements, cmp.Or(errs[0], errs[1])
}

// assemble puts the matrix's entries in f's own rows and columns into the block.
func (e *elimination) assemble(f *front, w *frontScratch, ld int) {
	own, index, a := f.own(), w.index, e.a
	for k := range own {
		index[f.first+k] = int32(k)
	}
	for k, p := range f.rest {
		index[p] = int32(own + k)
	}
	for r, i := range e.order[f.first:f.end] {
		row := w.block[r*ld:][:ld]
		cols, vals := a.Row(int(i))
		for k, j := range cols {
			p := int(e.place[j])
			if p < f.first {
				continue
			}
			row[index[p]] = vals[k]
			if e.mirror != nil && p >= f.end {
				w.block[int(index[p])*ld+r] = a.Val[e.mirror[int(a.Start[i])+k]]
			}
		}
	}
	k, _ := slices.BinarySearch(e.pins, int32(f.first))
	for ; k < len(e.pins) && int(e.pins[k]) < f.end; k++ {
		w.block[(int(e.pins[k])-f.first)*(ld+1)] = rigid
	}
}

// extendAdd adds a child's complement to the block.
func (e *elimination) extendAdd(block []float64, ld int, indices []int32, complement []float64) {
	for r, i := range indices {
		row, cols := block[int(i)*ld:][:ld], indices
		if e.mirror == nil {
			cols = indices[r:]
		}
		for k, v := range complement[:len(cols)] {
			row[cols[k]] += v
		}
		complement = complement[len(cols):]
	}
}

// keep packs the eliminated rows and columns of the block into the factor.
func (e *elimination) keep(f *front, block []float64, ld int) {
	n, at := f.size(), f.factorAt
	for i := range f.own() {
		copy(e.upper[at:], block[i*ld+i:i*ld+n])
		e.upper[at] = 1 / e.upper[at]
		if e.mirror != nil {
			column := e.lower[at:][:n-i]
			for k := range column {
				column[k] = block[(i+k)*ld+i]
			}
			column[0] = 1
		}
		at += n - i
	}
}

func (m *multifrontal) solve(x, b []float64) {
	scratch, _ := m.vectors.Get().(*[]float64)
	if scratch == nil {
		scratch = new(make([]float64, m.vectorLen))
	}
	workers := par.Workers()
	m.forward(m.root, *scratch, b, workers)
	m.backward(m.root, *scratch, x, workers)
	m.vectors.Put(scratch)
}

func (f *front) vector(scratch []float64) []float64 { return scratch[f.vectorAt:][:f.size()] }

// forward applies L⁻¹. As in the factorisation, children hand their updates to
// their parent, so subtrees share nothing.
func (m *multifrontal) forward(f *front, scratch, b []float64, workers int) {
	if !f.leaf() && workers > 1 && f.weight > forkSolve {
		both(func() { m.forward(f.children[0], scratch, b, workers/2) },
			func() { m.forward(f.children[1], scratch, b, workers-workers/2) })
	} else {
		for _, child := range f.below() {
			m.forward(child, scratch, b, 1)
		}
	}
	w := f.vector(scratch)
	for k, i := range m.order[f.first:f.end] {
		w[k] = b[i]
	}
	clear(w[f.own():])
	for _, child := range f.below() {
		for k, v := range child.vector(scratch)[child.own():] {
			w[child.inParent[k]] += v
		}
	}
	dense.Forward(f.own(), m.lower[f.factorAt:], w)
}

// backward applies U⁻¹.
func (m *multifrontal) backward(f *front, scratch, x []float64, workers int) {
	w := f.vector(scratch)
	dense.Backward(f.own(), m.upper[f.factorAt:], w)
	for k, i := range m.order[f.first:f.end] {
		x[i] = w[k]
	}
	for _, child := range f.below() {
		rest := child.vector(scratch)[child.own():]
		for k, i := range child.inParent {
			rest[k] = w[i]
		}
	}
	if !f.leaf() && workers > 1 && f.weight > forkSolve {
		both(func() { m.backward(f.children[0], scratch, x, workers/2) },
			func() { m.backward(f.children[1], scratch, x, workers-workers/2) })
	} else if !f.leaf() {
		m.backward(f.children[1], scratch, x, 1)
		m.backward(f.children[0], scratch, x, 1)
	}
}
