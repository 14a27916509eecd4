// Package evolve is the engine behind the evolution equations.
//
// An equation discretises itself in space as a [System] of nodal masses. A
// [Stepper] advances one system in time. A [Ladder] runs a family of systems on
// finer and finer meshes, extrapolates their numbers to mesh size zero and
// estimates the errors in space and in time.
//
// For densities on the line and the plane, a [Flow] does all of that: it finds
// the region that holds the mass, grades the meshes and builds each [Network]
// of nodes and edges, so that an equation has only to state its fluxes.
package evolve
