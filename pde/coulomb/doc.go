// Package coulomb finds the equilibrium measure of a Coulomb gas in the plane, or
// of a log-gas on the line, conditioned on constraints. It minimises
//
//	E(μ) = ∬ −ln|x − x′| dμ dμ′ + ∫ V dμ
//
// over probability measures. With U = −ln|·| ∗ μ, a multiplier αᵢ for each
// constraint's statistic Sᵢ, and the field F = V − Σ αᵢ δSᵢ/δμ, the minimiser has
//
//	2U + F = C on its support, and 2U + F ≥ C elsewhere.
//
// C is the Robin constant, 2U + F − C is called the gap, and αᵢ = dE/d(bound).
//
// In weak form, ∫(2U + F) d(ν − μ) ≥ 0 for every probability measure ν (Saff and Totik,
// Logarithmic Potentials with External Fields, 1997).
//
// In the plane this is an obstacle problem. Linear elements on a disc, closed by
// the exact Dirichlet-to-Neumann map, find the support and the multipliers. Inside the
// support the density is ΔF/4π, so all that is left to know is the support's edge. Newton's
// method moves that through the mesh until boundary elements find no charge on it. If
// this fails, as it does where F has a kink, the linear elements are refined instead.
//
// A thin support is followed along the floor of its valley of F.
//
// On the line, Galerkin's method with a constant density on each cell finds the cuts, by the
// primal–dual active set. Spectral elements then solve on those, while Newton's method moves their ends.
//
// A gas in three dimensions that is symmetric about an axis is the planar one in a conducting medium. A
// weakly confined one is solved within a far wall that recedes. A temperature T adds T∫μ ln μ, which
// gives the Poisson–Boltzmann equation: that has no free boundary, and is solved by elements of high degree.
//
// Formulas are audited for wells and narrow features wherever charge could lie.
package coulomb
