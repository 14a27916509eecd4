package solvers

import (
	"math"

	"github.com/fempde/fempde/internal/par"
)

var (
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

func split(a *blockCSR, diagonal []float64) *splitting {
	s := &splitting{a: a, strong: make([]float64, a.rows), role: make([]int32, a.rows)}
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
	return s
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
func (s *splitting) interpolation() *transfer {
	p := newTransfer(s.a.rows)
	scratch := make([]*stencil, par.Workers())
	par.For(s.a.rows, rowGrain, func(worker, lo, hi int) {
		if scratch[worker] == nil {
			scratch[worker] = &stencil{splitting: s, slot: make([]int32, s.a.rows)}
		}
		t := scratch[worker]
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

// A stencil builds rows of the interpolation.
type stencil struct {
	*splitting
	slot    []int32 // of a row among the sources, from 1
	sources []int32
	weights []float64
	through []int // entries of the row that lead to strong fine neighbours
	out     termRows
}

func (t *stencil) addSource(j int32, weight float64) {
	t.sources, t.weights = append(t.sources, j), append(t.weights, weight)
	t.slot[j] = int32(len(t.sources))
}

// interpolate solves row i's equation for a smooth error. A strong fine neighbour
// is replaced by a mean of the sources and of i, a weak neighbour by i.
func (t *stencil) interpolate(i int32) {
	t.sources, t.weights, t.through = t.sources[:0], t.weights[:0], t.through[:0]
	t.addSource(i, 0)
	cols, vals := t.a.row(i)
	leak := 0.0
	for k, j := range cols {
		leak += vals[k]
		if vals[k] > t.strong[i] {
			continue
		}
		if t.role[j] >= 0 {
			t.addSource(j, -vals[k])
		} else {
			t.through = append(t.through, k)
		}
	}
	for _, k := range t.through {
		t.reach(cols[k])
	}
	for _, k := range t.through {
		t.distribute(cols[k], -vals[k])
	}
	for _, j := range t.sources {
		t.slot[j] = 0
	}
	t.emit(leak)
}

// reach adds the coarse rows on which j depends, unless it depends on a source already.
func (t *stencil) reach(j int32) {
	cols, vals := t.a.row(j)
	for k, m := range cols {
		if t.slot[m] > 1 && vals[k] <= t.strong[j] && !extendAll {
			return
		}
	}
	for k, m := range cols {
		if t.role[m] >= 0 && vals[k] <= t.strong[j] && t.slot[m] == 0 {
			t.addSource(m, 0)
		}
	}
}

var extendAll = false

// distribute shares a weight among the sources as row j is coupled to them.
func (t *stencil) distribute(j int32, weight float64) {
	cols, vals := t.a.row(j)
	total := 0.0
	for k, m := range cols {
		if t.slot[m] > 0 && vals[k] < 0 {
			total += vals[k]
		}
	}
	weight /= total
	for k, m := range cols {
		if slot := t.slot[m]; slot > 0 && vals[k] < 0 {
			t.weights[slot-1] += weight * vals[k]
		}
	}
}

// emit writes the larger weights, scaled to sum to 1 if the row does not leak.
func (t *stencil) emit(leak float64) {
	var total, largest, kept float64
	weights := t.weights[1:]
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
			t.out.terms = append(t.out.terms, term{t.role[t.sources[k+1]], float32(w / kept)})
		}
	}
}
