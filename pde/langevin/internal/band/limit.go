package band

import (
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"

	"github.com/fempde/fempde/internal/simd"
)

// Limit implements [evolve.System]. It clips the lines that are so light that noise fills them,
// where negative masses would otherwise feed on positive ones. Elsewhere their noise cancels, and
// clipping would bias it. What is moved shows in the difference between two runs, so it counts as none.
func (f *flow) Limit(y []float64) float64 {
	// noisy is the share of a line's mass that may be negative.
	const noisy = 0.1
	d, clipped := Density{f.Grid, y[:f.Size()]}, false
	var marginals [2][]float64
	f.eachSide(y, func(a int, masses []float64) { marginals[a] = f.views[a].sums(masses)[:f.Axes[a].size()] })
	for a, v := range f.views {
		masses, own := f.seen(a, y, f.masses), false
		for i := range marginals[a] {
			line := v.row(masses, i)
			if sum := simd.Sum(line); floats.Norm(line, 1) > (1+2*noisy)*sum {
				simd.OpMax.Apply(line, line, zero, nil)
				if kept := simd.Sum(line); kept > 0 {
					floats.Scale(positive(marginals[a][i])/kept, line)
				}
				own = true
			}
		}
		if clipped = clipped || own; own {
			f.put(a, y, masses)
		}
	}
	if clipped {
		floats.Scale(simd.Sum(marginals[0])/simd.Sum(d.Masses), d.Masses)
	}
	for a := 0; clipped && a < 2; a++ {
		d.restore(a, marginals[a])
	}
	return 0
}

// restore gives the density a marginal of the same total on axis a. It moves mass along that
// axis, in proportion to what the line that gives it has, so the other marginal stays.
func (d Density) restore(a int, marginal []float64) {
	v, masses := d.views[a], d.seen(a, d.Masses, nil)
	crossing := owed(v.sums(masses)[:len(marginal)], marginal, floats.MaxIdx(marginal))
	// A line gives only after it has received.
	for f, flux := range crossing {
		if flux > 0 {
			v.move(masses, f, flux, masses, 0)
		}
	}
	for f, flux := range slices.Backward(crossing) {
		if flux < 0 {
			v.move(masses, f, flux, masses, 1)
		}
	}
	d.put(a, d.Masses, masses)
}

// move takes a mass across face f, in proportion to the size of a law on the lines beside it, of which the second has the given share.
func (v view) move(masses []float64, f int, mass float64, law []float64, share float64) {
	tail, head, before, after, total := v.row(masses, f), v.row(masses, f+1), v.row(law, f), v.row(law, f+1), 0.0
	for _, run := range v.across(f) {
		total += (1-share)*floats.Norm(before[run.own:][:run.width], 1) + share*floats.Norm(after[run.other:][:run.width], 1)
	}
	for _, run := range v.across(f) {
		for k := 0; k < run.width && total > 0; k++ {
			i, j := run.own+k, run.other+k
			moved := mass * (((1-share)*math.Abs(before[i]) + share*math.Abs(after[j])) / total)
			tail[i], head[j] = tail[i]-moved, head[j]+moved
		}
	}
}

// owed returns the mass that must cross each face to turn one marginal into another. It is
// summed toward the heaviest node, which keeps round-off out of the tails.
func owed(have, want []float64, heaviest int) []float64 {
	crossing := make([]float64, len(want)-1)
	for f, sum := 0, 0.0; f < heaviest; f++ {
		sum += have[f] - want[f]
		crossing[f] = sum
	}
	for f, sum := len(crossing)-1, 0.0; f >= heaviest; f-- {
		sum += want[f+1] - have[f+1]
		crossing[f] = sum
	}
	return crossing
}
