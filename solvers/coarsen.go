package solvers

import (
	"math"

	"github.com/fempde/fempde/internal/par"
)

const (
	// strongFraction of a row's most negative entry is where strong dependence begins.
	strongFraction = 0.25
	// smallWeight is the fraction of a row's largest weight below which one is dropped.
	smallWeight = 0.1
)

// The roles of rows that are not coarse; a coarse row's role is its index on the next level.
const (
	fine      = -1
	undecided = -2
)

// A splitting divides a level's rows into coarse and fine ones, after Ruge and
// Stüben. Every test compares entries within one row, so the result does not change
// when the weight falls by hundreds of orders of magnitude across the mesh.
type splitting struct {
	a      *blockCSR
	strong []float64 // row i depends strongly on j if aᵢⱼ ≤ strong[i]
	role   []int32
	coarse int
}

// split divides the rows of a, reusing the storage of the level above.
func (s *splitting) split(a *blockCSR, diagonal []float64) {
	*s = splitting{a: a, strong: resized(s.strong, a.rows), role: resized(s.role, a.rows)}
	par.For(a.rows, rowGrain, func(_, lo, hi int) {
		for i := lo; i < hi; i++ {
			_, vals := a.row(int32(i))
			least := 0.0
			for _, v := range vals {
				if v < least {
					least = v
				}
			}
			s.strong[i], s.role[i] = strongFraction*least, undecided
			if least >= -1e-3*diagonal[i] { // smoothing alone solves this row
				s.strong[i], s.role[i] = math.Inf(-1), fine
			}
		}
	})
	s.choose()
	for i, role := range s.role {
		if role >= 0 {
			s.role[i] = int32(s.coarse)
			s.coarse++
		}
	}
}

// choose makes rows coarse until every row is coarse or depends on a coarse one.
func (s *splitting) choose() {
	for i := range int32(s.a.rows) {
		if s.role[i] != undecided {
			continue
		}
		// Where the weight is steep, dependence runs one way: choose the heavy end.
		chosen := i
		cols, vals := s.a.row(i)
		for k, j := range cols {
			if s.role[j] == undecided && vals[k] <= s.strong[i] && vals[k] > s.strong[j] {
				chosen = j
				cols, vals = s.a.row(j)
				s.role[i] = fine
				break
			}
		}
		s.role[chosen] = 0
		for k, j := range cols {
			if s.role[j] == undecided && vals[k] <= s.strong[j] {
				s.role[j] = fine
			}
		}
	}
}

// interpolation returns the matrix that fills in the fine rows from the coarse ones.
func (s *splitting) interpolation(scratch []rowScratch) *transfer {
	p := newTransfer(s.a.rows)
	par.For(s.a.rows, rowGrain, func(worker, lo, hi int) {
		t := stencil{splitting: s, rowScratch: &scratch[worker]}
		t.fine.widen(s.a.rows)
		t.out.reset()
		for i := int32(lo); i < int32(hi); i++ {
			if s.role[i] >= 0 {
				t.out.terms = append(t.out.terms, term{s.role[i], 1})
			} else {
				t.interpolate(i)
			}
			t.out.endRow()
		}
		p.blocks[lo/rowGrain] = t.out.clone()
	})
	return p
}

// A stencil builds rows of the interpolation. Its fine accumulator holds the row
// itself and then the sources, with their weights.
type stencil struct {
	*splitting
	*rowScratch
	through []int // entries of the row that lead to strong fine neighbours
	shares  []share
}

type share struct {
	source int32
	value  float64
}

// interpolate solves row i's equation for a smooth error. A strong fine neighbour
// is replaced by a mean of the sources and of i, a weak neighbour by i.
func (t *stencil) interpolate(i int32) {
	t.fine.reset()
	t.fine.add(i, 0)
	t.through = t.through[:0]
	cols, vals := t.a.row(i)
	leak, strong := 0.0, t.strong[i]
	for k, j := range cols {
		leak += vals[k]
		if vals[k] > strong {
			continue
		}
		if t.role[j] >= 0 {
			t.fine.add(j, -vals[k])
		} else {
			t.through = append(t.through, k)
		}
	}
	for _, k := range t.through {
		if !t.distribute(cols[k], -vals[k]) && t.reach(cols[k]) {
			t.distribute(cols[k], -vals[k])
		}
	}
	t.emit(leak)
}

// distribute shares a weight among the sources as row j is coupled to them, if it
// depends strongly on any.
func (t *stencil) distribute(j int32, weight float64) (done bool) {
	cols, vals := t.a.row(j)
	total, strong, shares := 0.0, t.strong[j], t.shares[:0]
	for k, m := range cols {
		if source := t.fine.find(m); source >= 0 && vals[k] < 0 {
			shares, total = append(shares, share{source, vals[k]}), total+vals[k]
			done = done || source > 0 && vals[k] <= strong
		}
	}
	if t.shares = shares; done {
		weight /= total
		for _, e := range shares {
			t.fine.vals[e.source] += weight * e.value
		}
	}
	return done
}

// reach makes sources of the coarse rows on which j depends, if there are any.
func (t *stencil) reach(j int32) (found bool) {
	cols, vals := t.a.row(j)
	for k, m := range cols {
		if t.role[m] >= 0 && vals[k] <= t.strong[j] {
			t.fine.add(m, 0)
			found = true
		}
	}
	return found
}

// emit writes the larger weights, scaled to sum to 1 if the row does not leak.
func (t *stencil) emit(leak float64) {
	var total, largest, kept float64
	weights := t.fine.vals[1:]
	for _, w := range weights {
		total += w
		if w > largest {
			largest = w
		}
	}
	for _, w := range weights {
		if w > smallWeight*largest {
			kept += w
		}
	}
	if leak > 0 {
		kept *= 1 + leak/total
	}
	for k, w := range weights {
		if w > smallWeight*largest {
			t.out.terms = append(t.out.terms, term{t.role[t.fine.cols[k+1]], float32(w / kept)})
		}
	}
}
