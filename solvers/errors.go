package solvers

import "fmt"

// A MatrixError says that a matrix is not of the kind that the solver needs.
type MatrixError struct {
	Row    int // where the fault shows, or −1
	Reason string
}

func (e *MatrixError) Error() string {
	if e.Row < 0 {
		return "sparse matrix: " + e.Reason
	}
	return fmt.Sprintf("sparse matrix, row %d: %s", e.Row, e.Reason)
}

// A PivotError says that elimination broke down: the matrix is singular to working
// precision, is not positive definite where it must be, or needs row exchanges.
type PivotError struct {
	Row int // a row of the dense block in which the pivot lies
}

func (e *PivotError) Error() string {
	return fmt.Sprintf("elimination broke down near row %d: the matrix is numerically singular or indefinite", e.Row)
}

// An AccuracyError says that a solve ended short of its tolerance. The solution
// vector holds the last iterate.
type AccuracyError struct {
	Iterations int
	Reached    float64 // the backward error, or a Krylov method's relative residual
	Wanted     float64
}

func (e *AccuracyError) Error() string {
	return fmt.Sprintf("linear solve reached an error of %.1e after %d iterations, not %.1e: the matrix is too ill-conditioned or a value is not finite",
		e.Reached, e.Iterations, e.Wanted)
}
