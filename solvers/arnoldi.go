package solvers

import (
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"
)

// Arnoldi builds a basis of the Krylov space of S = P⁻¹M that is orthonormal in the inner
// product of the positive definite matrix M. With P = M + γA that is the shift-and-invert
// method for exponentials and slow modes of M⁻¹A (van den Eshof and Hochbruck, SIAM J. Sci.
// Comput. 27, 2006).
type Arnoldi struct {
	// Norm is that of the first vector, before it was scaled.
	Norm float64

	mass          Operator
	inverse       Preconditioner
	basis, images [][]float64 // the vectors, and M times each
	columns       [][]float64 // of the Hessenberg matrix
}

// NewArnoldi begins with the vector P⁻¹·load.
func NewArnoldi(mass Operator, inverse Preconditioner, load []float64) *Arnoldi {
	a := &Arnoldi{mass: mass, inverse: inverse}
	a.Norm = a.extend(load)[0]
	return a
}

// extend adds P⁻¹·load to the basis, and returns its coefficients.
func (a *Arnoldi) extend(load []float64) []float64 {
	v, image, column := make([]float64, len(load)), make([]float64, len(load)), make([]float64, len(a.basis)+1)
	a.inverse.Precondition(v, load)
	// Modified Gram–Schmidt takes the largest part, the latest, first. It is repeated after heavy cancellation.
	const cancelled, passes = 1e-3, 3
	norm := 0.0
	for range passes {
		removed := 0.0
		for j, earlier := range slices.Backward(a.basis) {
			c := floats.Dot(a.images[j], v)
			floats.AddScaled(v, -c, earlier)
			column[j], removed = column[j]+c, math.Hypot(removed, c)
		}
		a.mass.MulVec(image, v)
		if norm = math.Sqrt(max(0, floats.Dot(image, v))); norm >= cancelled*removed {
			break
		}
	}
	if column[len(a.basis)] = norm; norm > 0 {
		floats.Scale(1/norm, v)
		floats.Scale(1/norm, image)
	}
	a.basis, a.images = append(a.basis, v), append(a.images, image)
	return column
}

// Grow extends the space to n vectors, unless it is invariant before that, and returns
// the matrix of S in it.
func (a *Arnoldi) Grow(n int) *mat.Dense {
	for len(a.columns) < n && (len(a.columns) == 0 || a.columns[len(a.columns)-1][len(a.columns)] > 0) {
		a.columns = append(a.columns, a.extend(a.images[len(a.columns)]))
	}
	n = min(n, len(a.columns))
	h := mat.NewDense(n, n, nil)
	for j, column := range a.columns[:n] {
		for i, entry := range column[:min(n, len(column))] {
			h.Set(i, j, entry)
		}
	}
	return h
}

// Combine returns the combination of the first vectors with the given coefficients.
func (a *Arnoldi) Combine(coefficients []float64) []float64 {
	sum := make([]float64, len(a.basis[0]))
	for j, c := range coefficients {
		floats.AddScaled(sum, c, a.basis[j])
	}
	return sum
}
