// Package band evolves a coupling of two marginals on the line by elements of high degree,
// on those tiles of a graded grid on which it has mass.
//
// The elements are Galerkin differences (Banks and Hagstrom, J. Comput. Phys. 313, 2016): one
// unknown at each node, and between two nodes the polynomial through the 2p nodes about them.
// With the mass lumped, and the midpoint rule between nodes, they are of order 2p. A ridge takes
// two nodes to its width, and no node is nearer to the next, so explicit steps can be long.
//
// Their products hold the functions of either coordinate alone. So a multiplier on each line
// of faces, the conditional drift, makes the flux through it the marginal's own, to round-off.
//
// A [Run] grades both axes by the highest differences of the density, and again when that
// has changed its shape.
package band
