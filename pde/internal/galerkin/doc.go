// Package galerkin evolves a density by continuous elements of high degree, on meshes that
// follow it. It knows no equation but the form
//
//	∂ₜρ = −div F + rρ,   F = −K(P′(ρ)∇ρ + m(ρ)∇V) + ρb,
//
// whose weak form is ∫∂ₜρ η = ∫F·∇η + rρη for every η. So no mass crosses a wall, unless that is an exit.
//
// A run is cut into slabs of time. Each has its own mesh, which stands still or moves with an
// affine frame. A slab is solved for longer than its mesh serves. The part that is resolved is
// kept, and the rest shows what the next mesh needs: its cells are sized, turned and stretched
// by the highest derivatives of the solution. Far from the mass they are left out, and in a
// band before that an artificial diffusion keeps a strong drift stable.
//
// A second run of a higher degree, with tighter steps and less of that diffusion, follows the
// first through the same slabs on another core. Their difference estimates the error.
package galerkin
