package coulomb

import (
	"fmt"
	"math"
	"slices"
	"strings"

	"gonum.org/v1/gonum/floats"

	"github.com/fempde/fempde/pde"
)

// illConditioned is the factor by which other constraints may magnify a multiplier's error before it is no longer held
// to the tolerance. Its square is the variance inflation factor of regression: the multiplier is released if, in the
// Coulomb energy, other statistics that may bind reproduce 99% of its own.
const illConditioned = 10

// magnified returns how far weights·s may be from zero at the true maximum s of the dual function, or zero if
// that is well conditioned. miss is the error of the measure, in the norm of the energy.
//
// The true maximum loses at most miss²/2 in the model. So for any t > 0, weights·s is at most (g + miss²/2)/t,
// where g is the most that can be gained with t·weights added to the gradient. This heeds the signs of
// the multipliers, and the bounds that are all but active.
func (m *model) magnified(weights []float64, miss float64) (worst float64) {
	const tries = 4
	alone := 0.0
	for a, weight := range weights {
		alone += weight * weight / (m.curvature.At(a, a) + m.regularisation(a))
	}
	if alone = miss * math.Sqrt(alone); !(alone > 0) {
		return 0
	}
	for _, side := range []float64{-1, 1} {
		guess, bound := illConditioned*alone, math.Inf(1)
		for try := 1; bound > illConditioned*alone; try++ {
			t := miss * miss / guess
			gradient := floats.AddScaledTo(make([]float64, len(weights)), m.gradient, side*t, weights)
			step := m.maximise(gradient, 0)
			own, added := floats.Dot(step, m.times(step)), 0.0
			for a, s := range step {
				added += m.regularisation(a) * s * s
			}
			bound = min(bound, (floats.Dot(gradient, step)-(own+added)/2+miss*miss/2)/t)
			if bound > illConditioned*alone && (try == tries || bound < 1.5*guess && try > 1) {
				if worst = max(worst, bound); added > own {
					// Nothing but the regularisation limits the step, so the multipliers may be shared in any way.
					worst = max(worst, floats.Norm(m.floor, 1)*floats.Norm(weights, math.Inf(1)))
				}
				break
			}
			guess = math.Sqrt(guess * max(math.Abs(floats.Dot(weights, step)), guess/100))
		}
	}
	return worst
}

// releaseDependent estimates the errors of the multipliers of constraints that nearly repeat
// each other, and of the Robin constant. Those that then miss the tolerance are not held to it.
func (r *run) releaseDependent(a, before *attempt) {
	m := a.reading.dual
	if m == nil || before == nil || len(m.terms) < 2 {
		return
	}
	// The change from the level before shows the measure's error as the statistics see it.
	change, means := make([]float64, len(m.terms)), make([]float64, len(m.terms))
	weights := map[int][]float64{a.frameStart - 1: means} // a multiplier moves the Robin constant by its slope's mean
	for k, i := range m.terms {
		t, place := &r.terms[i], multipliersPlace+r.terms[i].index
		change[k] = (a.reading.alpha[i] - before.reading.alpha[i]) * m.units[k]
		means[k] = t.degree() * a.reading.statistics[i] / m.units[k]
		if weights[place] == nil {
			weights[place] = make([]float64, len(m.terms))
		}
		weights[place][k] = 1 / m.units[k]
	}
	miss := math.Sqrt(max(0, floats.Dot(change, m.times(change)))) + a.reading.errorBound + roundOff
	for place, weights := range weights {
		q := &a.numbers[place]
		if bound := m.magnified(weights, miss); bound > 0 {
			if q.Error = max(q.Error, bound); q.Excess(r.Target()) > 1 {
				q.Role, a.dependent = pde.Estimated, append(a.dependent, place)
			}
		}
	}
	slices.Sort(a.dependent)
}

// dependentNote names the numbers that [run.releaseDependent] has released.
func (a *attempt) dependentNote() string {
	var names, runs []string
	places, robin := slices.Clone(a.dependent), a.frameStart-1
	for places = slices.DeleteFunc(places, func(place int) bool { return place == robin }); len(places) > 0; {
		n := 1
		for n < len(places) && places[n] == places[0]+n {
			n++
		}
		run := fmt.Sprint(places[0] - multipliersPlace)
		if n > 1 {
			run += fmt.Sprintf("–%d", places[n-1]-multipliersPlace)
		}
		runs, places = append(runs, run), places[n:]
	}
	if len(runs) > 0 {
		names = append(names, "multipliers "+strings.Join(runs, ", "))
	}
	if slices.Contains(a.dependent, robin) {
		names = append(names, "the Robin constant")
	}
	return fmt.Sprintf("Some constraints nearly repeat each other, so these are ill conditioned, and estimated but not held to the tolerance: %s.",
		strings.Join(names, "; "))
}
