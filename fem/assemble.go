package fem

import (
	"fmt"
	"math"
	"sync/atomic"

	"github.com/fempde/fempde/internal/dense"
	"github.com/fempde/fempde/internal/huge"
	"github.com/fempde/fempde/internal/par"
	"github.com/fempde/fempde/solvers"
)

// Matrix is a symmetric positive form on a space, with the unknowns inside cells
// eliminated.
type Matrix struct {
	// Condensed is the Schur complement on the vertex and edge unknowns.
	Condensed *solvers.CSR

	space *Space
	// factors holds the interior rows [U11 U12] of each cell's Cholesky factor.
	factors []float64
}

// CellError reports a cell whose element matrix is not positive definite to
// working precision.
type CellError struct{ Cell int }

func (e *CellError) Error() string {
	return fmt.Sprintf("fem: the matrix of cell %d is not positive definite: "+
		"a coefficient is not positive there, or varies too much for this degree", e.Cell)
}

// Assemble is [Quadrature.ForBatches] for a body that also states a bilinear
// form, with [Batch.AddDiffusion] and [Batch.AddMass]. It returns its matrix.
func (q *Quadrature) Assemble(body func(b *Batch)) (*Matrix, error) {
	V, e := q.space, q.space.element
	if entries := float64(V.Mesh.NumCells()) * math.Pow(float64(e.n-e.interior), 2); entries > math.MaxInt32 {
		return nil, fmt.Errorf("fem: a matrix of %.3g entries is past the limit of %d", entries, math.MaxInt32)
	}
	A := &Matrix{Condensed: V.newMatrix(), space: V, factors: huge.Make[float64](V.Mesh.NumCells() * e.interior * e.n)}
	var failure atomic.Pointer[CellError]
	q.ForBatches(func(b *Batch) {
		b.matrices = b.zeros(b.Cells * e.packed())
		body(b)
		local, unknowns := b.scratch(e.n*e.n), b.cellUnknowns()
		for k := range b.Cells {
			if !A.condense(local, b.matrices[k*e.packed():], b.First+k, !b.hasMass) {
				failure.CompareAndSwap(nil, &CellError{b.First + k})
			}
			A.scatter(local[e.interior*(e.n+1):], e.n, unknowns[k*e.n:][e.interior:e.n])
		}
	})
	if err := failure.Load(); err != nil {
		return nil, err
	}
	return A, nil
}

// condense unpacks the matrix of cell c into local, eliminates its interior and
// leaves the whole Schur complement in the trailing block. If constants are the
// form's kernel, the diagonal is taken from the rows' zero sums: rounding would
// otherwise act as a leak that swamps the light side of a steep coefficient.
func (A *Matrix) condense(local, packed []float64, c int, balance bool) bool {
	n, k := A.space.element.n, A.space.element.interior
	for i := range n {
		row := local[i*n+i : (i+1)*n]
		for j, value := range packed[:len(row)] {
			row[j] = value
		}
		packed = packed[len(row):]
	}
	if k > 0 {
		if !dense.Eliminate(n, k, local, n) {
			return false
		}
		copy(A.factors[c*k*n:], local[:k*n])
	}
	for i := k; i < n; i++ {
		row, sum := local[i*n:][:n], 0.0
		for j := k; j < i; j++ {
			row[j] = local[j*n+i]
			sum += row[j]
		}
		for _, value := range row[i+1:] {
			sum += value
		}
		if balance {
			row[i] = -sum
		}
	}
	return true
}

// scatter adds a cell's Schur complement, whose rows are stride apart, to the condensed matrix.
func (A *Matrix) scatter(local []float64, stride int, unknowns []int32) {
	a, V := A.Condensed, A.space
	corners := V.Mesh.Dim + 1
	var buffer [3 * MaxDegree]int32
	places := buffer[:len(unknowns)]
	// The unknowns of an edge are consecutive, and their rows are alike, so one
	// search serves each pair of entities.
	next := func(i int) int {
		if i < corners {
			return i + 1
		}
		return i + V.Degree - 1
	}
	for i := 0; i < len(unknowns); {
		columns := a.Col[a.Start[unknowns[i]]:]
		for j := 0; j < len(unknowns); {
			place := int32(0)
			for columns[place] != unknowns[j] {
				place++
			}
			for shift, end := place-unknowns[j], next(j); j < end; j++ {
				places[j] = unknowns[j] + shift
			}
		}
		for end := next(i); i < end; i++ {
			values, row := a.Val[a.Start[unknowns[i]]:], local[i*stride:][:len(places)]
			for j, place := range places {
				values[place] += row[j]
			}
		}
	}
}

// reduce returns the load of the condensed system, followed by U11⁻ᵀ times each
// cell's interior load.
func (A *Matrix) reduce(load []float64) []float64 {
	V := A.space
	n, k := V.element.n, V.element.interior
	reduced := huge.Clone(load)
	var buffer [maxNodes]float64
	var unknowns []int32
	for c := 0; c < V.Mesh.NumCells() && k > 0; c++ {
		interior, rest := reduced[V.skeleton+c*k:][:k], buffer[:n]
		copy(rest, interior)
		clear(rest[k:])
		for i := range k {
			row := A.factors[(c*k+i)*n:][:n]
			y := rest[i] / row[i]
			interior[i] = y
			for j := i + 1; j < len(row); j++ {
				rest[j] -= row[j] * y
			}
		}
		unknowns = V.skeletonUnknowns(unknowns[:0], c)
		for j, unknown := range unknowns {
			reduced[unknown] += rest[k+j]
		}
	}
	return reduced
}

// extend solves for u inside the cells. Its values there are those that reduce
// left, and the rest are final. If constants are the form's kernel, it works
// with differences from each cell's first vertex.
func (A *Matrix) extend(u *Function, singular bool) {
	V := A.space
	n, k := V.element.n, V.element.interior
	if k == 0 {
		return
	}
	par.For(V.Mesh.NumCells(), 4096/k, func(_, lo, hi int) {
		var buffer [maxNodes]float64
		var numbers [maxNodes]int32
		local := buffer[:n]
		for c := lo; c < hi; c++ {
			unknowns := V.CellUnknowns(numbers[:0], c)
			level := 0.0
			for j := k; j < n; j++ {
				local[j] = u.Values[unknowns[j]]
				if singular {
					local[j], level = u.difference(unknowns[j], unknowns[k]), u.Values[unknowns[k]]
				}
			}
			for i := k - 1; i >= 0; i-- {
				row, sum := A.factors[(c*k+i)*n:][:n], u.Values[unknowns[i]]
				for j := i + 1; j < len(row); j++ {
					sum -= row[j] * local[j]
				}
				local[i] = sum / row[i]
				u.Values[unknowns[i]] = local[i] + level
				if u.Basin != nil {
					u.Basin[unknowns[i]] = u.Basin[unknowns[k]]
				}
			}
		}
	})
}
