package solvers

import (
	"slices"

	"github.com/fempde/fempde/internal/dense"
	"github.com/fempde/fempde/internal/par"
)

// A front is a dense block of the elimination: its own unknowns, which are a
// separator or a leaf of the dissection, and the later ones that they touch.
// Unknowns are named by their place in the order of elimination.
type front struct {
	first, end int       // its own unknowns
	children   [2]*front // both or neither
	rest       []int32   // the later unknowns, increasing
	inParent   []int32   // their indices within the parent front

	factorAt int // where its trapezoid begins in the factor
	vectorAt int // where its vector begins in a substitution's scratch
	weight   int // entries of the factor in its whole subtree
}

func (f *front) own() int   { return f.end - f.first }
func (f *front) size() int  { return f.own() + len(f.rest) }
func (f *front) leaf() bool { return f.children[0] == nil }

// below returns the children, if there are any.
func (f *front) below() []*front {
	if f.leaf() {
		return nil
	}
	return f.children[:]
}

// each visits the subtree, children first.
func (f *front) each(visit func(*front)) {
	for _, child := range f.below() {
		child.each(visit)
	}
	visit(f)
}

// symbolic is all that elimination needs to know of a pattern.
type symbolic struct {
	order, place []int32 // the row in each place, and its inverse
	root         *front
	vectorLen    int
}

func analyse(a *CSR, o Options) *symbolic {
	s := &symbolic{place: make([]int32, a.Rows)}
	s.order, s.root = dissect(a, o)
	for p, i := range s.order {
		s.place[i] = int32(p)
	}
	s.findRest(a, s.root, newRestScratch(a.Rows), par.Workers())
	factorLen := 0
	s.root.each(func(f *front) {
		f.factorAt, f.vectorAt = factorLen, s.vectorLen
		f.weight = dense.TrapezoidLen(f.size(), f.own())
		factorLen += f.weight
		s.vectorLen += f.size()
		for _, child := range f.below() {
			f.weight += child.weight
		}
	})
	return s
}

type restScratch struct {
	seen                []bool
	fresh, merged, both []int32
	arena               []int32
}

func newRestScratch(rows int) *restScratch { return &restScratch{seen: make([]bool, rows)} }

// take cuts a list from a larger block, to spare the allocator.
func (r *restScratch) take(n int) []int32 {
	if len(r.arena) < n {
		r.arena = make([]int32, max(n, min(len(r.seen), 1<<14)))
	}
	list := r.arena[:n:n]
	r.arena = r.arena[n:]
	return list
}

// findRest fills rest and inParent in f's subtree. A front touches what its rows
// of the matrix and its children touch.
func (s *symbolic) findRest(a *CSR, f *front, r *restScratch, workers int) {
	if !f.leaf() && workers > 1 && f.end-f.children[0].end > 2000 {
		both(func() { s.findRest(a, f.children[0], newRestScratch(a.Rows), workers/2) },
			func() { s.findRest(a, f.children[1], r, workers-workers/2) })
	} else {
		for _, child := range f.below() {
			s.findRest(a, child, r, 1)
		}
	}
	r.fresh = r.fresh[:0]
	for _, i := range s.order[f.first:f.end] {
		for _, j := range a.Col[a.Start[i]:a.Start[i+1]] {
			if p := s.place[j]; int(p) >= f.end && !r.seen[p] {
				r.seen[p] = true
				r.fresh = append(r.fresh, p)
			}
		}
	}
	for _, p := range r.fresh {
		r.seen[p] = false
	}
	slices.Sort(r.fresh)
	rest := r.fresh
	if !f.leaf() {
		r.both = union(r.both[:0], f.children[0].rest, f.children[1].rest)
		later, _ := slices.BinarySearch(r.both, int32(f.end))
		r.merged = union(r.merged[:0], r.both[later:], r.fresh)
		rest = r.merged
	}
	f.rest = r.take(len(rest))
	copy(f.rest, rest)
	for _, child := range f.below() {
		child.inParent = r.take(len(child.rest))
		f.locate(child.inParent, child.rest)
	}
}

// locate finds the indices within f of increasing unknowns.
func (f *front) locate(indices, unknowns []int32) {
	at := 0
	for k, p := range unknowns {
		if int(p) < f.end {
			indices[k] = p - int32(f.first)
			continue
		}
		for f.rest[at] != p {
			at++
		}
		indices[k] = int32(f.own() + at)
	}
}

// union appends the union of two increasing lists to dst.
func union(dst, s, t []int32) []int32 {
	for len(s) > 0 && len(t) > 0 {
		least := min(s[0], t[0])
		dst = append(dst, least)
		if s[0] == least {
			s = s[1:]
		}
		if t[0] == least {
			t = t[1:]
		}
	}
	return append(append(dst, s...), t...)
}
