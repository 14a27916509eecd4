package coulomb

import (
	"errors"
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"

	"github.com/fempde/fempde/mesh"
	"github.com/fempde/fempde/pde"
)

// cool lowers the temperature to the problem's in steps, at each of which the mesh and the multipliers follow.
func (r *run) cool(d discretisation) (_ discretisation, err error) {
	const ratio = 4
	for w, is := d.(*warm); is && w.temperature > r.Temperature; w = d.(*warm) {
		w.temperature, w.factored = max(r.Temperature, w.temperature/ratio), nil
		if d, err = meet(w, scouting, w.temperature == r.Temperature); err != nil {
			return nil, err
		}
	}
	return d, nil
}

// refineWarm solves on each mesh with two degrees. Their difference is the error, and is taken out by bisection.
func (r *run) refineWarm(w *warm) (*attempt, error) {
	w.frozen = true
	first, err := r.judgeWarm(w.layered(), w)
	if stop, is := errors.AsType[*pde.ToleranceError](pde.Overdue(r.ctx, err)); is {
		r.limit = stop.Limit
		return r.judge(w, nil)
	} else if err != nil {
		return nil, err
	}
	best, limit, err := pde.Converge(r.ctx, first, func(a *attempt) (*attempt, error) {
		r.Tell("refining", 1/(1+math.Log10(max(1, a.excess))))
		if err := r.checkReach(a, 0); err != nil {
			return nil, err
		}
		w := a.level.(*warm)
		a.level = nil
		return r.judgeWarm(w.chart.bisected(w.halvings(a.excess)), w)
	})
	r.limit, best.level = limit, nil
	return best, err
}

func (r *run) judgeWarm(c chart, previous *warm) (a *attempt, err error) {
	degree := 6
	if r.Target() < 3e-5 && !r.energyOnly {
		degree = 8
	}
	var lower *warm
	for _, degree := range []int{degree - 2, degree} {
		w, err := newWarm(previous.background, c, degree, previous)
		if err != nil {
			return nil, err
		}
		if _, err := meet(w, r.precision(), false); err != nil {
			return nil, err
		}
		w.lower = lower
		if a, err = r.judge(w, a); err != nil {
			return nil, err
		}
		lower, previous = w, w
	}
	return a, nil
}

// halvings returns how often to bisect each cell, so that the errors fall by the given factor or a large part of it.
func (w *warm) halvings(excess float64) []int {
	sorted := slices.Sorted(slices.Values(w.scores))
	kept, limit := floats.Sum(sorted)/min(300, 3*excess), 0.0
	for _, score := range sorted {
		if kept -= score; kept < 0 {
			break
		}
		limit = score
	}
	halvings := make([]int, len(w.scores))
	for c, score := range w.scores {
		if score > limit {
			// Two bisections halve a cell, and divide its error by 2 to about the degree.
			halvings[c] = int(min(3, 1+math.Log2(score/limit)/float64(w.operator.Space.Degree-2)))
		}
	}
	return halvings
}

func (w *warm) read() (*reading, error) {
	open := make([]bool, len(w.at))
	for k, m := range w.mass {
		open[k] = m > 0
	}
	r, err := readSites(w, w.gapAt, func(f pde.Func, _ float64) []float64 { return w.openValues(f, open) })
	if err != nil {
		return nil, err
	}
	r.method = "elements of high degree for the Poisson–Boltzmann equation"
	r.unknowns, r.complementarity, r.peak, r.selfChecked = len(w.u), w.residual, math.Exp(floats.Max(w.exponent)), true
	r.errorBound = w.details.pairError(w.terms, r, w.lattice.spacing)
	if w.lower != nil {
		w.estimate(r, open)
		w.lower = nil
	}
	return r, nil
}

// estimate scores the cells, and adds to a reading the errors that the two degrees might hide by chance or share.
// A cell's own error is what the lower degree cannot interpolate of u, and how far the two rules disagree on it.
func (w *warm) estimate(r *reading, open []bool) {
	// gain is a low figure for how much better the higher degree is.
	const gain = 10
	lower, space := w.lower, w.operator.Space
	rest := space.Interpolate(extension(lower.operator.Space.Interpolate(extension(w.function())))).Values
	floats.Sub(rest, w.u)
	w.scores = make([]float64, w.chart.NumCells())
	densities := make([]float64, len(w.scores))
	w.operator.Apply(nil, rest, func(first int, _ []float64, gradient [][]float64) {
		for i := range gradient[0] {
			slope := pointAt(gradient, i)
			w.scores[(first+i)/w.operator.PerCell()] += w.stiffness[first+i] * w.operator.W[first+i] * dot(slope, slope) / gain
		}
	})
	misplaced := w.atSites(rest)
	for k, c := range w.cell {
		misplaced[k] = w.mass[k] * math.Abs(misplaced[k]) * 2 / w.temperature / gain
		w.scores[c], densities[c] = w.scores[c]+misplaced[k], max(densities[c], misplaced[k]/w.volume[k])
	}
	r.errorBound += floats.Sum(w.scores)/gain + w.reflected()
	// compare scores the integrals of a function, and returns what lies so far out that more may lie beyond the mesh.
	outer := norm(w.at[farthest(w.at, w.background.centre)]-w.background.centre) / 30
	compare := func(f pde.Func, scale float64) (tail float64) {
		differences := make([]float64, len(w.scores))
		for k, value := range w.openValues(f, open) {
			differences[w.cell[k]] += w.mass[k] * value
			if w.scores[w.cell[k]] += misplaced[k] * math.Abs(value) / scale; norm(w.at[k]-w.background.centre) > outer {
				tail += w.mass[k] * math.Abs(value)
			}
		}
		for k, value := range lower.values(f, lower.at) {
			if lower.mass[k] > 0 {
				differences[lower.cell[k]] -= lower.mass[k] * value
			}
		}
		for c, difference := range differences {
			w.scores[c] += math.Abs(difference) / scale
		}
		return tail
	}
	centred := w.Potential.Value.Plus(w.formula("%v", -w.mean(w.potential)))
	r.errorBound += compare(centred, max(1, math.Abs(r.energy))) + compare(w.formula("1"), 1)
	for i, t := range w.terms {
		if t.Statistic.Value != nil && w.alpha[i] != 0 {
			r.errorBound += compare(t.Statistic.Value, w.unit(i)+math.Abs(t.Bound)) / w.unit(i)
		}
	}
	for k, o := range w.Observables {
		r.observables[k].Error += compare(o.Func, r.observables[k].Size+1e-300)
	}
	locator := mesh.NewLocator(w.chart.Mesh)
	r.probeErrors = make([]float64, w.Probes.Len())
	for i, z := range pointsOf(w.Probes) {
		if c, _, _ := locator.Locate(real(z), imag(z)); c >= 0 {
			r.probeErrors[i] = densities[c]
			w.scores[c] += gain * densities[c] / r.peak
		}
	}
}
