package solvers

import (
	"github.com/fempde/fempde/internal/dense"
	"github.com/fempde/fempde/internal/par"
)

func (m *multifrontal) solve(x, b []float64) {
	scratch := borrow(&m.vectors, m.vectorLen)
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
	dense.Forward(f.own(), m.factors[len(m.factors)-1][f.factorAt:], w)
}

// backward applies U⁻¹.
func (m *multifrontal) backward(f *front, scratch, x []float64, workers int) {
	w := f.vector(scratch)
	dense.Backward(f.own(), m.factors[0][f.factorAt:], w)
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
