package solvers

import "fmt"

// Method names a way to solve a symmetric system.
type Method int

const (
	// Auto chooses by the size, the dimension and the number of solves.
	Auto Method = iota
	// Direct is sparse elimination with iterative refinement.
	Direct
	// Multigrid is conjugate gradients preconditioned by algebraic multigrid. It
	// gives way to Direct on a system that it cannot solve in every row.
	Multigrid
)

// String returns "auto", "direct" or "multigrid".
func (m Method) String() string {
	switch m {
	case Direct:
		return "direct"
	case Multigrid:
		return "multigrid"
	}
	return "auto"
}

// Options tell a solver what is known of its system. The zero value works.
type Options struct {
	// Dim is the dimension of the space in which the unknowns lie, or 0 if unknown.
	Dim int
	// Coords optionally places row i at Coords[i*Dim:(i+1)*Dim], for a faster and better ordering.
	Coords []float64
	// Coarse optionally interpolates from the elements of degree 1: a row for each
	// unknown, summing to 1, and a column for each vertex. Multigrid needs it at
	// higher degrees.
	Coarse *CSR
	// Tolerance is the relative error that multigrid may leave, both in the energy
	// norm and in every row; the error of the energy bᵀx is about its square. The
	// default is 1e-10. Direct solves are accurate to round-off whatever it is.
	Tolerance float64
	// EnergyOnly spares multigrid the test of every row. Where the weight is negligible, x may then be far off.
	EnergyOnly bool
	Method     Method
	// Solves is the number of right-hand sides expected for each matrix.
	Solves int
}

// Stats describe one solve.
type Stats struct {
	Method     Method // the one that gave the answer
	Iterations int    // multigrid cycles, Krylov steps or substitutions
	// BackwardError is the largest |b − Ax|ᵢ / (|A||x| + |b|)ᵢ. After multigrid,
	// |x| is the largest entry in every row. Krylov methods give ‖b − Ax‖₂/‖b‖₂.
	BackwardError float64
}

const defaultTolerance = 1e-10

func (o Options) tolerance() float64 {
	if o.Tolerance > 0 {
		return max(o.Tolerance, 1e-13)
	}
	return defaultTolerance
}

// multigridFrom is the size from which multigrid is faster for one right-hand side.
const multigridFrom = 200_000

// wantsMultigrid weighs the methods. Each further right-hand side favours
// elimination, until its factor grows too large to keep.
func (o Options) wantsMultigrid(rows int) bool {
	if o.Method != Auto {
		return o.Method == Multigrid
	}
	return o.Dim != 1 && rows > multigridFrom*min(max(o.Solves, 1), 4)
}

func (o Options) check(rows int) error {
	if len(o.Coords) > 0 && len(o.Coords) != o.Dim*rows {
		return &MatrixError{-1, fmt.Sprintf("%d coordinates for %d rows in dimension %d", len(o.Coords), rows, o.Dim)}
	}
	if o.Coarse != nil && o.Coarse.Rows != rows {
		return &MatrixError{-1, fmt.Sprintf("the coarse interpolation has %d rows, not %d", o.Coarse.Rows, rows)}
	}
	return nil
}
