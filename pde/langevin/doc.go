// Package langevin solves the Fokker–Planck equation of the projected Langevin
// dynamics, which carries a coupling P of two marginals μ ∝ exp(−U) and
// ν ∝ exp(−V) toward their entropic optimal transport plan π:
//
//	∂ₜP = εΔP − div(Pb),  b = (E[∇ₓc | x] − ∇ₓc − ε∇U, E[∇ᵧc | y] − ∇ᵧc − ε∇V).
//
// The conditional expectations are under P itself, and make each marginal follow
// its own Fokker–Planck equation: one that starts right stays right. There may be
// two or three marginals on the line, or two on the plane. In the weak form, for all
// test functions v of the coupling and q of one marginal,
//
//	d/dt ∫v dP = −∫∇v·(ε∇ln P + ∇c + ε∇(U + V) − λ) dP,  ∫∇q·(∇c − λ) dP = 0,
//
// so the conditional drift λ is a Lagrange multiplier.
//
// Two marginals on the line at a small ε, or at none, are discretised by Galerkin differences
// (Banks and Hagstrom, J. Comput. Phys. 313, 2016) where the coupling has mass. The rest is
// discretised by finite volumes on a tensor grid, with the fluxes of Scharfetter and
// Gummel (IEEE Transactions on Electron Devices 16, 1969), and the results are those of
// Richardson extrapolation over a sequence of grids. Implicit steps are preconditioned by the
// alternating direction (ADI) factors of Douglas and Gunn (Numerische Mathematik 6, 1964).
package langevin
