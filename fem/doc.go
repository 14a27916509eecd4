// Package fem has continuous Lagrange elements on intervals and triangles.
//
// A solve reads: mesh, [Space], [Quadrature], forms, [Matrix], solve. Forms are
// stated a [Batch] of cells at a time, with each coefficient an array over the
// batch's quadrature points. Batches run on all cores, and contributions are
// summed in an order that does not depend on how many there are.
//
// Unknowns are numbered vertices first, as the mesh numbers them, then edges,
// then cell interiors. Interior unknowns are eliminated cell by cell during
// assembly, so the sparse solvers see only the rest. Boundary conditions are the
// natural ones: zero flux, unless a form says otherwise, a [Rim] adds a term or [Factors] fixes unknowns.
// The sides that a mesh's periods join share their unknowns, and are no boundary.
package fem
