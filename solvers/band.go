package solvers

import (
	"context"
	"math"
	"slices"
	"sync"
)

// widestBand is the half-width up to which plain band elimination beats fronts.
const widestBand = 8

// band is an LU factorisation, without exchanges, of a matrix whose entries lie
// near the diagonal, as those of one dimension do.
type band struct {
	width        int
	definite     bool
	order, place []int32
	// Row i holds columns i−width to i+width: L, the pivot's inverse, and U with
	// its rows divided by their pivots.
	entries []float64
	vectors sync.Pool
}

// newBand returns nil unless the matrix is a narrow band, as it is numbered or,
// in one dimension, when it is numbered from one end to the other.
func newBand(a *CSR, o Options, definite bool) *band {
	b := &band{definite: definite, order: make([]int32, a.Rows), place: make([]int32, a.Rows)}
	for i := range b.order {
		b.order[i] = int32(i)
	}
	if b.measure(a); b.width > widestBand && o.Dim == 1 {
		d := dissector{skeleton: &skeleton{start: a.Start, adjacent: a.Col}, side: make([]uint8, a.Rows)}
		d.cutByDistance(slices.Clone(b.order), b.order)
		b.measure(a)
	}
	if b.width > widestBand {
		return nil
	}
	b.entries = make([]float64, a.Rows*(2*b.width+1))
	return b
}

// measure finds the half-width under b.order, or stops once it is too wide.
func (b *band) measure(a *CSR) {
	for p, i := range b.order {
		b.place[i] = int32(p)
	}
	b.width = 0
	for i := 0; i < a.Rows && b.width <= widestBand; i++ {
		for _, j := range a.Col[a.Start[i]:a.Start[i+1]] {
			gap := int(b.place[i] - b.place[j])
			b.width = max(b.width, gap, -gap)
		}
	}
}

func (b *band) factor(ctx context.Context, a *CSR, pins []int32) error {
	w, stride := b.width, 2*b.width+1
	entries, place := b.entries, b.place
	clear(entries)
	for p, i := range b.order {
		cols, vals := a.Row(int(i))
		for k, j := range cols {
			entries[p*stride+w+int(place[j])-p] = vals[k]
		}
	}
	for _, i := range pins {
		b.entries[int(b.place[i])*stride+w] = rigid
	}
	for p, i := range b.order {
		row := entries[p*stride:][:stride]
		for k := max(0, w-p); k < w; k++ {
			factor, above := row[k], (p-w+k)*stride+w
			for c := 1; c <= w; c++ {
				row[k+c] -= factor * entries[above+c]
			}
		}
		if size := math.Abs(row[w]); !(size > 0 && size <= math.MaxFloat64) || b.definite && row[w] < 0 {
			return &PivotError{int(i)}
		}
		row[w] = 1 / row[w]
		for k := w + 1; k < stride; k++ {
			row[k] *= row[w]
		}
	}
	return ctx.Err()
}

func (b *band) solve(x, rhs []float64) {
	w, stride := b.width, 2*b.width+1
	scratch := borrow(&b.vectors, len(x)+2*w)
	y := *scratch // unknown p is y[w+p], between margins of zeros
	for p, i := range b.order {
		row, sum := b.entries[p*stride:][:stride], rhs[i]
		for k, v := range y[p : p+w] {
			sum -= row[k] * v
		}
		y[w+p] = sum * row[w]
	}
	for p := len(x) - 1; p >= 0; p-- {
		row, later, sum := b.entries[p*stride+w+1:][:w], y[w+p+1:][:w], y[w+p]
		for k := w - 1; k >= 0; k-- {
			sum -= row[k] * later[k]
		}
		y[w+p], x[b.order[p]] = sum, sum
	}
	b.vectors.Put(scratch)
}
