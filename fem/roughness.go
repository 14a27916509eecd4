package fem

import (
	"math"
	"slices"

	"github.com/fempde/fempde/internal/dense"
)

// rimNudges keep the points of the rim just inside their cell, in each dimension, so that a jump
// which follows an edge is not taken for one that crosses it. An arc follows its curve less closely than a vertex.
var rimNudges = [...]float64{1: 1e-11, 2: 1e-7}

var closedRules memo[*rule, *rule]

// ClosedQuadrature is [Space.Quadrature] with further points, of no weight, at
// each cell's vertices and on its sides. They let [Batch.Roughness] see a jump
// that lies between the rule's outermost points and the cell's boundary.
func (V *Space) ClosedQuadrature(order int) *Quadrature {
	open := ruleOf(V.Mesh.Dim, order)
	return V.quadrature(closedRules.get(open, func() *rule {
		q := &rule{slices.Clone(open.r), slices.Clone(open.s), slices.Clone(open.w)}
		rim := [][2]float64{{0, 0}, {1, 0}, {0, 1}, {0.5, 0}, {0, 0.5}, {0.5, 0.5}}[:4*V.Mesh.Dim-2]
		centre := [2]float64{1 / float64(V.Mesh.Dim+1), float64(V.Mesh.Dim-1) / 3}
		rimNudge := rimNudges[V.Mesh.Dim]
		for _, p := range rim {
			q.r, q.s, q.w = append(q.r, p[0]+rimNudge*(centre[0]-p[0])), append(q.s, p[1]+rimNudge*(centre[1]-p[1])), append(q.w, 0)
		}
		return q
	}))
}

var residualTables memo[tableKey, []float64]

// residuals returns the matrix that takes a row of values at a rule's points to
// what is left after their projection on the element's polynomials.
func (e *element) residuals(q *rule) []float64 {
	return residualTables.get(tableKey{e, q}, func() []float64 {
		nq := len(q.w)
		modes, duals, unused := make([]float64, nq*e.n), make([]float64, nq*e.n), make([]float64, e.n)
		norms := make([]float64, e.n)
		for i, w := range q.w {
			e.eval(modes[i*e.n:], unused, unused, q.r[i], q.s[i])
			for k, value := range modes[i*e.n:][:e.n] {
				norms[k] += w * value * value
			}
		}
		for i, value := range modes {
			duals[i] = q.w[i/e.n] * value / norms[i%e.n]
		}
		matrix := make([]float64, nq*nq)
		for i := range nq {
			matrix[i*nq+i] = 1
		}
		dense.GemmNT(nq, nq, e.n, -1, duals, e.n, modes, e.n, matrix, nq)
		return matrix
	})
}

// Roughness returns, for each of the batch's cells, an estimate of the part of
// the error in ∫ weight·f that is due to f being far from a polynomial, as at a
// jump or a kink. A nil weight is 1. The space's degree must be at least 4, and
// the rule exact to twice that.
//
// It compares what is left of f by projections of two degrees. If that falls
// fast, f is smooth and the rule, of a much higher degree, has little error.
func (b *Batch) Roughness(f, weight []float64) []float64 {
	errs := b.scratch(b.Cells)
	defer b.release(b.used)
	V, nq := b.q.space, b.q.PerCell()
	var left [2][]float64
	for k, degree := range [2]int{max(2, V.Degree-3), V.Degree} {
		left[k] = b.Array()
		dense.Gemm(b.Cells, nq, nq, 1, f, nq, elementOf(V.Mesh.Dim, degree).residuals(b.q.rule), nq, left[k], nq)
	}
	// A point of the rim stands for the sliver that the rule does not reach.
	sliver := 1 / float64(V.Degree*V.Degree)
	for c := range errs {
		var low, high, measure float64
		for i := c * nq; i < (c+1)*nq; i++ {
			w := b.W[i]
			if measure += w; w == 0 {
				w = sliver * measure
			}
			if weight != nil {
				w *= weight[i]
			}
			low, high = low+w*math.Abs(left[0][i]), high+w*math.Abs(left[1][i])
		}
		if errs[c] = 0; high != 0 {
			errs[c] = high * min(0.4, 2*math.Pow(high/low, 4))
		}
	}
	return errs
}
