// Package solvers holds sparse matrices and the linear solvers for them. It knows
// nothing of meshes or elements.
//
// [SPD], [Neumann] and [LU] choose their method, keep their symbolic work across
// updates, and check each answer's backward error. [Krylov] iterates on any
// [Operator]. [Obstacle] solves with a lower bound on the unknowns.
//
// Results do not depend on the number of threads. Bad matrices and failures to
// converge return typed errors; only slices of the wrong length panic.
package solvers
