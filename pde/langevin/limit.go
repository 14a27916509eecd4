package langevin

import (
	"slices"

	"gonum.org/v1/gonum/floats"

	"github.com/fempde/fempde/internal/simd"
	"github.com/fempde/fempde/pde/langevin/internal/slab"
)

// Limit implements [evolve.System]. Only an implicit step can go negative, and only
// by its own error. The holes are filled from all other nodes, and mass is then
// passed between neighbouring slabs until each marginal is what the step made it,
// but for any holes of its own.
func (f *flow) Limit(y []float64) (moved float64) {
	if floats.Min(y) >= 0 {
		return 0
	}
	masses, before := y[:f.size], slices.Clone(y[:f.size])
	fillHoles(masses)
	for k, m := range f.marginals {
		wanted := m.Sums(before)
		fillHoles(wanted)
		fillHoles(f.alone(y, k))
		surplus := m.Sums(masses)
		floats.Sub(surplus, wanted)
		m.Gather(f.mass, masses)
		passAlong(m.View, f.mass, surplus, floats.MaxIdx(wanted))
		m.Scatter(masses, f.mass)
	}
	return floats.Distance(masses, before, 1)
}

func fillHoles(masses []float64) {
	if floats.Min(masses) < 0 {
		total := simd.Sum(masses)
		simd.OpMax.Apply(masses, masses, []float64{0}, nil)
		floats.Scale(total/simd.Sum(masses), masses)
	}
}

// passAlong rids each slab of its surplus, which may be negative, by handing a share
// of it to the next, entry by entry. That changes no other marginal. A slab receives
// before it gives, so it never gives more than it has. Round-off ends in the heaviest.
func passAlong(view slab.View, slabs, surplus []float64, heaviest int) {
	// flux[i] goes from slab i to slab i+1.
	flux := make([]float64, view.Rows-1)
	floats.CumSum(flux[:heaviest], surplus[:heaviest])
	for i, sum := view.Rows-1, 0.0; i > heaviest; i-- {
		sum += surplus[i]
		flux[i-1] = -sum
	}
	give := func(from, to int, mass float64) {
		if ends := view.Pair(slabs, from, to); mass > 0 {
			slab.Exchange(ends, ends, min(1, mass/simd.Sum(ends.Tail)), 0)
		}
	}
	for i, mass := range flux {
		give(i, i+1, mass)
	}
	for i, mass := range slices.Backward(flux) {
		give(i+1, i, -mass)
	}
}
