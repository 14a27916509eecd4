// Package langevin solves the Fokker–Planck equation of the projected Langevin
// dynamics, which carries a coupling P of two marginals μ ∝ exp(−U) and
// ν ∝ exp(−V) toward their entropic optimal transport plan π:
//
//	∂ₜP = εΔP − div(Pb),  b = (E[∇ₓc | x] − ∇ₓc − ε∇U, E[∇ᵧc | y] − ∇ᵧc − ε∇V).
//
// The conditional expectations are under P itself, and make each marginal follow
// its own Fokker–Planck equation: one that starts right stays right. There may be
// two or three marginals on the line, or two on the plane.
package langevin
