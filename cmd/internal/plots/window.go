package plots

import (
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"

	"github.com/fempde/fempde/internal/scalar"
	"github.com/fempde/fempde/mesh"
	"github.com/fempde/fempde/pde"
)

// findWindow returns the box that holds what can be seen of the density in any
// frame and of its modes, or the whole of a bounded axis unless that dwarfs it.
func (s *Solved) findWindow() (window mesh.Box) {
	const visible, unseen = 2e-3, 0.1
	dim := s.Fields.Dim
	seen := make([]bool, s.mesh.NumVertices())
	for k := range s.Fields.Frames {
		density := s.Fields.Field(k, "density")
		// A tall spike must not crowd out a low mode that holds the mass.
		threshold := visible * s.peak(density)
		for massBelow(density, s.Fields.Weights, threshold) > unseen {
			threshold /= 2
		}
		for i, rho := range density {
			seen[i] = seen[i] || rho > threshold
		}
	}
	for k := 0; s.Settings.Steady != nil && k < min(s.Settings.Steady.Modes, mostModes); k++ {
		mode := s.Fields.Field(0, pde.ModeName(k))
		peak := floats.Norm(mode, math.Inf(1))
		for i, change := range mode {
			seen[i] = seen[i] || math.Abs(change) > 10*visible*peak
		}
	}
	var mass, all [2]extent
	for c := range s.mesh.NumCells() {
		shown := slices.ContainsFunc(s.mesh.Cell(c), func(v int32) bool { return seen[v] })
		for _, v := range s.mesh.Cell(c) {
			for axis, x := range s.mesh.Point(v) {
				if all[axis].add(x); shown {
					mass[axis].add(x)
				}
			}
		}
	}
	own, dwarfed := s.Settings.Domain.Box(), false
	bounded := func(axis int) bool { return scalar.Finite(own.Max[axis] - own.Min[axis]) }
	for axis := range dim {
		dwarfed = dwarfed || bounded(axis) && mass[axis].filled && 5*(mass[axis].hi-mass[axis].lo) < all[axis].hi-all[axis].lo
	}
	for axis := range dim {
		lo, hi := all[axis].padded(0)
		near, far := mass[axis].padded(0.04)
		switch {
		case !bounded(axis) && mass[axis].filled:
			lo, hi = near, far
		case dwarfed:
			lo, hi = max(lo, near), min(hi, far)
		}
		window.Min[axis], window.Max[axis] = lo, hi
	}
	return window
}

// paddedWindow returns the window with a share of itself added at each end.
func (s *Solved) paddedWindow(share float64) (box mesh.Box) {
	for axis := range s.Fields.Dim {
		box.Min[axis], box.Max[axis] = extent{s.window.Min[axis], s.window.Max[axis], true}.padded(share)
	}
	return box
}

// frameDomain finds the sides that the window shows. It ends that at the walls of a domain
// that is not bounded, in which all that lies off the mesh is painted as zero.
func (s *Solved) frameDomain() {
	domain := s.Settings.Domain
	for axis := 0; axis < s.Fields.Dim && !domain.Bounded(); axis++ {
		s.window.Min[axis], s.window.Max[axis] = max(s.window.Min[axis], domain.Box().Min[axis]), min(s.window.Max[axis], domain.Box().Max[axis])
	}
	if ground := Ground(domain, s.paddedWindow(1)); ground != nil && s.Fields.Dim == 2 {
		s.outline, s.shown = outlineOf(ground), mesh.NewLocator(ground)
	}
}

// peak returns the largest value of a density, but for any spike that holds
// next to no mass, as at an integrable singularity.
func (s *Solved) peak(density []float64) float64 {
	const negligible = 0.005
	peak := s.peakOf(density, negligible)
	// A gas piles up at a wall, with so much mass there that the rest would lie flat.
	if s.Solution.Report().Equation == "coulomb" {
		if bulk := s.peakOf(density, 0.15); 10*bulk < peak {
			return bulk
		}
	}
	return peak
}

// peakOf halves the largest value of a density until the given share of the mass lies
// above half of it.
func (s *Solved) peakOf(density []float64, share float64) float64 {
	var values extent
	values.add(density...)
	for peak := values.hi; peak > 0 && len(s.Fields.Weights) == len(density); peak /= 2 {
		above, total := 0.0, 0.0
		for i, rho := range density {
			if mass := max(0, rho*s.Fields.Weights[i]); scalar.Finite(mass) {
				if total += mass; rho > peak/2 {
					above += mass
				}
			}
		}
		if above >= share*total {
			return peak
		}
	}
	return values.hi
}

func massBelow(density, weights []float64, level float64) (mass float64) {
	for i, weight := range weights {
		if density[i] < level {
			mass += weight * density[i]
		}
	}
	return mass
}
