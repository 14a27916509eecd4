package solvers

import (
	"math"
	"runtime"
	"slices"

	"github.com/fempde/fempde/internal/par"
)

// A level is a matrix, its Gauss–Seidel sweep and the interpolation from below.
//
// A sweep goes colour by colour. Blocks of one colour do not touch and run at the
// same time, so it is the same true Gauss–Seidel sweep on any number of cores.
type level struct {
	a           *blockCSR
	inverse     []float64 // of the diagonal
	interpolate *transfer
	sweeps      []sweep // of each block
	colours     [][]int // the blocks of each
}

// A sweep is the order of a block's rows, counted from its first.
type sweep struct {
	order     []uint16
	scattered bool
}

// contacts says whether one block of rows reads what another writes.
type contacts [][]bool

// planSweeps orders each block's rows, given their roles in a splitting or nil.
func (l *level) planSweeps(diagonal []float64, role []int32) contacts {
	blocks := len(l.a.blocks)
	l.sweeps = make([]sweep, blocks)
	touches := make(contacts, blocks)
	par.For(l.a.rows, rowGrain, func(_, lo, hi int) {
		l.sweeps[lo/rowGrain] = sweepOrder(diagonal[lo:hi], role[min(lo, len(role)):])
		b, seen := &l.a.blocks[lo/rowGrain], make([]bool, blocks)
		for _, j := range b.Col[b.Start[0]:b.Start[hi-lo]] {
			seen[uint32(j)/rowGrain] = true
		}
		touches[lo/rowGrain] = seen
	})
	return touches
}

// sweepOrder puts a block's coarse rows before its fine ones. Under a steep weight,
// information flows from heavy rows to light ones as in convection, and taking the
// heavy ones first halves the cycles that the tails need. Elsewhere that would only
// scatter the reads.
func sweepOrder(diagonal []float64, role []int32) sweep {
	const binades, steep = 2048, 48
	var storage [rowGrain]uint16
	keys := storage[:len(diagonal)]
	for k, d := range diagonal {
		keys[k] = binades - 1 - uint16(math.Float64bits(d)>>52)%binades
	}
	scattered := slices.Max(keys)-slices.Min(keys) >= steep
	if !scattered {
		clear(keys)
	}
	var next [2*binades + 1]uint16 // a counting sort
	for k := range keys {
		if len(role) > 0 && role[k] < 0 {
			keys[k] += binades
		}
		next[keys[k]+1]++
	}
	for key := range 2 * binades {
		next[key+1] += next[key]
	}
	rows := make([]uint16, len(keys))
	for k, key := range keys {
		rows[next[key]] = uint16(k)
		next[key]++
	}
	return sweep{rows, scattered}
}

// colourBlocks parts the blocks that touch, and those that restrict to the same coarse row.
func (l *level) colourBlocks(touches contacts, restrict *termRows) {
	var met []int32
	for i := range len(restrict.start) - 1 {
		met = met[:0]
		for _, e := range restrict.row(i) {
			if block := e.col / rowGrain; len(met) == 0 || block != met[len(met)-1] {
				for _, other := range met {
					touches[block][other] = true
				}
				met = append(met, block)
			}
		}
	}
	for block := range touches {
		colour := slices.IndexFunc(l.colours, func(others []int) bool {
			return !slices.ContainsFunc(others, func(other int) bool { return touches[block][other] || touches[other][block] })
		})
		if colour < 0 {
			colour, l.colours = len(l.colours), append(l.colours, nil)
		}
		l.colours[colour] = append(l.colours[colour], block)
	}
}

// forward makes one sweep from x = 0.
func (l *level) forward(x, r []float64) {
	par.For(len(x), rowGrain, func(_, lo, hi int) { clear(x[lo:hi]) })
	for _, blocks := range l.colours {
		par.For(len(blocks), 1, func(_, k, _ int) { l.relax(x, r, blocks[k], 1) })
	}
}

// backward makes one sweep in the reverse order.
func (l *level) backward(x, r []float64) {
	for _, blocks := range slices.Backward(l.colours) {
		par.For(len(blocks), 1, func(_, k, _ int) { l.relax(x, r, blocks[k], -1) })
	}
}

func (l *level) relax(x, r []float64, block, step int) {
	b, rows, first := &l.a.blocks[block], l.sweeps[block], block*rowGrain
	own, r, inverse := x[first:], r[first:], l.inverse[first:]
	if rows.scattered {
		n := len(rows.order)
		prefetch(b.Col[b.Start[0]:b.Start[n]])
		for _, values := range [...][]float64{b.Val[b.Start[0]:b.Start[n]], own[:n], r[:n], inverse[:n]} {
			prefetch(values)
		}
	}
	at := 0
	if step < 0 {
		at = len(rows.order) - 1
	}
	for ; at >= 0 && at < len(rows.order); at += step {
		k := int(rows.order[at])
		own[k] += (r[k] - b.dotRow(k, x)) * inverse[k]
	}
}

// prefetch streams some values into the cache, which is far faster than missing it on each.
func prefetch[T int32 | float64](values []T) {
	var sum T
	for k := 0; k < len(values); k += 8 {
		sum += values[k]
	}
	runtime.KeepAlive(sum)
}

// restrictResidual sets coarse to Pᵀ(r − Ax).
func (l *level) restrictResidual(coarse, x, r []float64) {
	clear(coarse)
	for _, blocks := range l.colours {
		par.For(len(blocks), 1, func(_, at, _ int) {
			block := blocks[at]
			b, p := &l.a.blocks[block], &l.interpolate.blocks[block]
			for k, load := range r[block*rowGrain:][:len(p.start)-1] {
				residual := load - b.dotRow(k, x)
				for _, e := range p.row(k) {
					coarse[e.col] += float64(e.value) * residual
				}
			}
		})
	}
}
