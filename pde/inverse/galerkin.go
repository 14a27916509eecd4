package inverse

import (
	"math"

	"gonum.org/v1/gonum/floats"

	"github.com/fempde/fempde/internal/dense"
	"github.com/fempde/fempde/pde"
	"github.com/fempde/fempde/pde/transport"
)

// galerkinCurvature approximates the matrix of [transport.Energy.Curvature] on n
// functions, taken first as η and then as ζ, in which χ too is kept to their span.
// values, and each axis of gradients, hold a row of n numbers for each point. The
// result is nil if rounding defeats it.
func galerkinCurvature(e *transport.Energy, n int, values []float64, gradients [][]float64) []float64 {
	// Points with under leastMass of the largest mass are left out, and ridge is the
	// share of the trace that is added to the diagonal.
	const chunk, leastMass, ridge = 128, 1e-7, 1e-12
	// The system holds the stiffness of the functions, bordered by their loads.
	size, means, least := 3*n, make([]float64, n), leastMass*floats.Max(e.Mass)
	system, arrays := make([]float64, size*size), pde.NewPoints(2+len(gradients), chunk*n)
	dense.Gemm(1, n, len(e.Mass), 1, e.Mass, len(e.Mass), values, n, means, n)
	centred, tested, slopes, count := arrays[0], arrays[1], arrays[2:], 0
	for i, mass := range e.Mass {
		if root, at := math.Sqrt(mass), count*n; mass > least {
			floats.Scale(root, floats.SubTo(centred[at:][:n], values[i*n:][:n], means))
			floats.ScaleTo(tested[at:][:n], e.Rate[i], centred[at:][:n])
			for k, slope := range slopes {
				floats.AddScaled(tested[at:][:n], -e.Velocity[k][i], floats.ScaleTo(slope[at:][:n], root, gradients[k][i*n:][:n]))
			}
			count++
		}
		if count == chunk || i == len(e.Mass)-1 {
			for _, slope := range slopes {
				addUpper(system, size, slope, count, n)
			}
			dense.GemmTN(n, n, count, 1, tested, n, centred, n, system[n:], size)
			addUpper(system[2*n:], size, centred, count, n)
			count = 0
		}
	}
	// Constants, and functions that live away from the mass, have no stiffness.
	trace := 0.0
	for k := range n {
		trace += system[k*(size+1)]
		for l := range k {
			system[k*size+2*n+l] = system[l*size+2*n+k]
		}
	}
	for k := range n {
		system[k*(size+1)] += ridge * trace
	}
	if !dense.Eliminate(size, n, system, size) {
		return nil
	}
	model := make([]float64, 4*n*n)
	for i := range 2 * n {
		for j := range 2 * n {
			model[i*2*n+j] = -2 * system[(n+min(i, j))*size+n+max(i, j)]
		}
	}
	return model
}

// addUpper adds AᵀA, for A with n columns, to at least the upper triangle of sum.
func addUpper(sum []float64, stride int, a []float64, rows, n int) {
	const strip = 24
	for i := 0; i < n; i += strip {
		dense.GemmTN(min(strip, n-i), n-i, rows, 1, a[i:], n, a[i:], n, sum[i*stride+i:], stride)
	}
}
