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
// In the plane this is an obstacle problem. Linear elements on a disc, closed by
// the exact exterior condition, find the support and the multipliers. Inside the
// support the density is ΔF/4π, so all that is left to know is the support's edge,
// which Newton's method then moves through the mesh until it carries no charge. If
// that fails, as it does where F has a kink, the linear elements are refined instead.
//
// On the line the density is constant on the cells of a mesh that is graded toward
// the ends of each cut.
package coulomb
