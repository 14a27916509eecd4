package solvers

import (
	"math"
	"slices"

	"github.com/fempde/fempde/internal/par"
)

// negligible is the fraction of the smaller of two diagonal entries below which the
// smoother moves the entry between them onto the diagonals.
var negligible = 2e-3
var useCF = true

// A smoother is Gauss–Seidel iteration for x = r + Nx, where N = I − D⁻¹A. It
// sweeps the coarse rows and then the fine ones. Blocks of rows that do not touch
// make up a phase and run at the same time, so it is the same true Gauss–Seidel
// sweep on any number of cores.
type smoother struct {
	phases [][]*sweep
	all    []*sweep
}

// A sweep is some rows of N, split into the columns that are swept earlier and later.
type sweep struct {
	rows           []int32
	earlier, later termRows
}

// newSmoother takes each row's role in the splitting, or nil if there is none.
func newSmoother(a *blockCSR, diagonal []float64, role []int32) *smoother {
	colour, colours := colourBlocks(a)
	phase := make([]int32, a.rows)
	par.For(a.rows, rowGrain, func(_, lo, hi int) {
		for i := lo; i < hi; i++ {
			phase[i] = colour[lo/rowGrain]
			if role != nil && role[i] < 0 && useCF {
				phase[i] += colours
			}
		}
	})
	sweeps, scratch := make([]sweep, 2*len(colour)), make([]sweep, par.Workers())
	par.For(len(sweeps), 1, func(worker, k, _ int) {
		w, block := scratch[worker], k/2
		w.rows = w.rows[:0]
		w.earlier.reset()
		w.later.reset()
		for i := block * rowGrain; i < min(a.rows, (block+1)*rowGrain); i++ {
			if phase[i] == colour[block]+int32(k%2)*colours {
				w.addRow(a, diagonal, phase, int32(i))
			}
		}
		scratch[worker], sweeps[k] = w, sweep{slices.Clone(w.rows), w.earlier.clone(), w.later.clone()}
	})
	s := &smoother{phases: make([][]*sweep, 2*colours)}
	for k := range sweeps {
		if w := &sweeps[k]; len(w.rows) > 0 {
			p := phase[w.rows[0]]
			s.phases[p], s.all = append(s.phases[p], w), append(s.all, w)
		}
	}
	return s
}

func (w *sweep) addRow(a *blockCSR, diagonal []float64, phase []int32, i int32) {
	cols, vals := a.row(i)
	scale, own, lumped := inverse(diagonal[i]), phase[i], 0.0
	earlier, later := w.earlier.terms, w.later.terms
	for k, j := range cols {
		v := -vals[k] * scale
		switch {
		case j == i:
		case math.Abs(v) < negligible && math.Abs(vals[k]) <= negligible*diagonal[j]:
			lumped += v
		case phase[j] < own || phase[j] == own && j < i:
			earlier = append(earlier, term{j, float32(v)})
		default:
			later = append(later, term{j, float32(v)})
		}
	}
	if lumped != 0 { // keep the row's sum, on which smooth errors depend
		scale := float32(1 / (1 - lumped))
		for k := len(w.earlier.terms); k < len(earlier); k++ {
			earlier[k].value *= scale
		}
		for k := len(w.later.terms); k < len(later); k++ {
			later[k].value *= scale
		}
	}
	w.rows, w.earlier.terms, w.later.terms = append(w.rows, i), earlier, later
	w.earlier.endRow()
	w.later.endRow()
}

// colourBlocks gives different colours to blocks that share an entry.
func colourBlocks(a *blockCSR) (colour []int32, colours int32) {
	n := len(a.blocks)
	touches := make([]bool, n*n)
	par.For(a.rows, rowGrain, func(_, lo, hi int) {
		b, seen := &a.blocks[lo/rowGrain], make([]bool, n)
		for _, j := range b.Col[b.Start[0]:b.Start[hi-lo]] {
			seen[uint32(j)/rowGrain] = true
		}
		copy(touches[lo/rowGrain*n:], seen)
	})
	colour = make([]int32, n)
	taken := make([]bool, n)
	for k := range colour {
		clear(taken)
		for l, c := range colour[:k] {
			taken[c] = taken[c] || touches[k*n+l] || touches[l*n+k]
		}
		colour[k] = int32(slices.Index(taken, false))
		colours = max(colours, colour[k]+1)
	}
	return colour, colours
}

// forward makes one sweep from x = 0 and sets the residual that it leaves. Each of
// the two reads only half of the matrix.
func (s *smoother) forward(x, residual, r []float32) {
	for _, phase := range s.phases {
		par.For(len(phase), 1, func(_, k, _ int) { phase[k].forward(x, r) })
	}
	par.For(len(s.all), 1, func(_, k, _ int) { s.all[k].residual(residual, x) })
}

// backward makes one sweep in the reverse order.
func (s *smoother) backward(x, r []float32) {
	for _, phase := range slices.Backward(s.phases) {
		par.For(len(phase), 1, func(_, k, _ int) { phase[k].backward(x, r) })
	}
}

func (w *sweep) forward(x, r []float32) {
	from, ends, terms := int32(0), w.earlier.start[1:][:len(w.rows)], w.earlier.terms
	for k, i := range w.rows {
		x[i] = r[i] + dotTerms(terms[from:ends[k]], x)
		from = ends[k]
	}
}

func (w *sweep) residual(residual, x []float32) {
	from, ends, terms := int32(0), w.later.start[1:][:len(w.rows)], w.later.terms
	for k, i := range w.rows {
		residual[i] = dotTerms(terms[from:ends[k]], x)
		from = ends[k]
	}
}

func (w *sweep) backward(x, r []float32) {
	earlier, later := &w.earlier, &w.later
	for k := len(w.rows) - 1; k >= 0; k-- {
		i := w.rows[k]
		x[i] = r[i] + dotTerms(earlier.terms[earlier.start[k]:earlier.start[k+1]], x) +
			dotTerms(later.terms[later.start[k]:later.start[k+1]], x)
	}
}
