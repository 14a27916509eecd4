package fem

import (
	"math/bits"
	"sync"

	"github.com/fempde/fempde/internal/par"
)

// batchPoints is about how many points a batch has: enough to hide the cost of
// a call, and few enough for its arrays to stay in the cache.
const batchPoints = 1024

// Quadrature is a rule on every cell of a space's mesh.
type Quadrature struct {
	space *Space
	rule  *rule
	// cells is the number of cells in a full batch.
	cells int
	// rounds lists the batches, so that no two in a round share a vertex.
	rounds [][]int32
}

// Quadrature returns a rule that is exact to the given degree, at most
// [MaxOrder], on each straight cell.
func (V *Space) Quadrature(order int) *Quadrature { return V.quadrature(ruleOf(V.Mesh.Dim, order)) }

func (V *Space) quadrature(r *rule) *Quadrature {
	q := &Quadrature{space: V, rule: r}
	q.cells = max(12, batchPoints/len(q.rule.w))
	q.rounds = colour(V.joined.Cells, q.cells*(V.Mesh.Dim+1), V.joined.Vertices)
	return q
}

// PerCell returns the number of points in each cell.
func (q *Quadrature) PerCell() int { return len(q.rule.w) }

// colour groups runs of the given length in cells greedily. A run that meets all
// 64 colours gets a round to itself.
func colour(cells []int32, run, vertices int) [][]int32 {
	rounds := make([][]int32, 64)
	used := make([]uint64, vertices)
	for k := range par.Chunks(len(cells), run) {
		touched := cells[k*run : min(len(cells), (k+1)*run)]
		var taken uint64
		for _, v := range touched {
			taken |= used[v]
		}
		free := bits.TrailingZeros64(^taken)
		if free == 64 {
			rounds = append(rounds, []int32{int32(k)})
			continue
		}
		rounds[free] = append(rounds[free], int32(k))
		for _, v := range touched {
			used[v] |= 1 << free
		}
	}
	return rounds
}

var batches = sync.Pool{New: func() any { return new(Batch) }}

// ForBatches calls body for every batch, on all cores. Batches that run at the
// same time share no unknown, so body may add to vectors freely.
func (q *Quadrature) ForBatches(body func(b *Batch)) {
	for _, round := range q.rounds {
		par.For(len(round), 1, func(_, k, _ int) {
			b := batches.Get().(*Batch)
			first := int(round[k]) * q.cells
			b.reset(q, first, min(q.cells, q.space.Mesh.NumCells()-first))
			body(b)
			b.q = nil
			batches.Put(b)
		})
	}
}

// Integrate returns n integrals at once: body adds its batch's part of each to
// sums, usually with [Batch.Sum].
func (q *Quadrature) Integrate(n int, body func(b *Batch, sums []float64)) []float64 {
	parts := make([]float64, n*par.Chunks(q.space.Mesh.NumCells(), q.cells))
	q.ForBatches(func(b *Batch) { body(b, parts[b.First/q.cells*n:][:n]) })
	sums := make([]float64, n)
	for i, part := range parts {
		sums[i%n] += part
	}
	return sums
}
