package flow

import (
	"math"
	"slices"

	"github.com/fempde/fempde/internal/audit"
	"github.com/fempde/fempde/pde"
)

// trace is the least mass at a node where the formulas have to make sense.
const trace = 1e-9

// check refuses formulas that have no value where the mass is.
func (l *level) check(y []float64, t float64) error {
	x, count := pde.NewPoints(len(l.net.X), len(y)), 0
	for v := range int32(len(y)) {
		if y[v] > trace || slices.ContainsFunc(l.net.edgesAt(v), func(e int32) bool { return y[l.net.across(e, v)] > trace }) {
			l.net.moveInward(x, count, v, 0.01)
			count++
		}
	}
	x = x.Slice(0, count)
	for _, f := range l.coefficients() {
		if err := Defined(l.driver(), f, x, t); err != nil {
			return err
		}
	}
	for _, o := range l.Observables {
		if err := Defined(pde.Observables+"."+o.Name, o.Func, x, t); err != nil {
			return err
		}
	}
	if err := l.checkFinite(y, t); err != nil {
		return err
	}
	if l.Check == nil {
		return nil
	}
	return l.Check(x, t)
}

// checkFinite refuses a start that has mass where the potential is infinite.
func (l *level) checkFinite(y []float64, t float64) error {
	if l.Potential == nil || l.LogInitial == nil || t != l.Time.Start {
		return nil
	}
	density := l.net.NewNodal()
	evaluate(density, l.initial, l.net.X, t)
	for v, potential := range l.potentialAt(t) {
		if potential == highest && y[v] > trace && density[v] > trace {
			return pde.Refuse(l.key("potential"), "it is infinite at %s, where the start has mass: change either, or restrict the domain",
				audit.Format(l.net.X.At(v)))
		}
	}
	return nil
}

// Defined refuses, under key, a function that is NaN at one of the points x.
func Defined(key string, f pde.Func, x pde.Points, t float64) error {
	values := make([]float64, x.Len())
	evaluate(values, f, x, t)
	if i := slices.IndexFunc(values, math.IsNaN); i >= 0 {
		return pde.Refuse(key, "at t = %g, it is undefined around %s, which the density reaches: change the formula, or restrict the domain",
			t, audit.Format(x.At(i)))
	}
	return nil
}
