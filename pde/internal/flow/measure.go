package flow

import (
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"

	"github.com/fempde/fempde/internal/scalar"
	"github.com/fempde/fempde/internal/simd"
	"github.com/fempde/fempde/pde"
	"github.com/fempde/fempde/pde/evolve"
)

// integral is a reported number that is a sum over the nodes.
type integral struct {
	pde.Quantity
	parts []float64
}

func sumOf(group, name string, parts []float64) integral {
	return integral{pde.Quantity{Group: group, Name: name, Value: simd.Sum(parts)}, parts}
}

// weigh returns y·values, which is zero where there is no mass to speak of.
func weigh(y, values []float64) []float64 {
	for v, m := range y {
		if values[v] *= m; m < 1e-30 && !scalar.Finite(values[v]) {
			values[v] = 0
		}
	}
	return values
}

// integrals returns the observables and the energies of a state.
func (l *level) integrals(y []float64, t float64) []integral {
	var all []integral
	for k, o := range l.Observables {
		mean := sumOf(pde.Observables, o.Name, l.observe(k, y, t))
		mean.Scale = floats.Norm(mean.parts, 1)
		all = append(all, mean)
	}
	if l.Potential == nil {
		return all
	}
	mu := l.net.NewNodal()
	l.chemical(mu, y, t)
	dissipation := l.dropCapped(l.dissipation(y, mu, t), t)
	if l.ReportsEnergy {
		all = append(all, sumOf("", "free_energy", weigh(y, slices.Clone(mu))), dissipation)
	}
	if target := l.targetAt(t); target != nil {
		all = append(all, l.divergence(y, mu, target, t, dissipation.Value)...)
	}
	return all
}

// dropCapped leaves out the dissipation where the model bounds its mobility. That
// place has been swept empty once the run has begun. If it counts at the start,
// the true dissipation is larger there, and may be infinite.
func (l *level) dropCapped(parts []float64, t float64) integral {
	thresholds, least := l.thresholds()
	dropped := 0.0
	for v, threshold := range thresholds {
		if threshold <= least {
			dropped, parts[v] = dropped+math.Abs(parts[v]), 0
		}
	}
	sum := sumOf("", "dissipation", parts)
	if t == l.Time.Start && dropped > l.Target()/10*math.Abs(sum.Value)+1e-20 {
		sum.Value = math.NaN()
	} else if t == l.Time.Start {
		sum.Error = dropped
	}
	return sum
}

// divergence returns kl and its rate of decay. It overwrites mu.
func (l *level) divergence(y, mu []float64, target *target, t, dissipation float64) []integral {
	equilibrium, logMass := l.equilibrium(target, t)
	excess, logError := 0.0, target.logError
	if target.apart {
		excess, logError = target.renormalised(simd.Sum(equilibrium), 2*l.tail)
	}
	floats.AddConst(logMass+excess, mu)
	parts := weigh(y, mu)
	if !target.apart {
		// These add up to zero, and make each node's part of second order.
		for v := range parts {
			parts[v] = max(0, parts[v]+(equilibrium[v]-y[v]))
		}
	}
	kl := sumOf("", "kl", parts)
	kl.Error = logError
	if !l.Autonomous {
		// A moving target adds the difference of the two means of ∂ₜV/T.
		rate := l.net.NewNodal()
		evaluate(rate, l.potentialRate, l.net.X, t)
		dissipation -= simd.Sum(weigh(y, slices.Clone(rate))) - target.meanRate
		if !target.apart {
			dissipation += simd.Sum(weigh(equilibrium, rate))
		}
	}
	if kl.Value < 1e-14 { // its rate would be a ratio of rounding errors
		return []integral{kl}
	}
	rate := dissipation / kl.Value
	return []integral{kl, {Quantity: pde.Quantity{Name: "decay_rate", Value: rate, Scale: math.Abs(rate), Role: pde.Estimated}}}
}

// firstObservable is its place in a reading, after the two diagnostics.
const firstObservable = 2

// measure reads a state for the ladder.
func (l *level) measure(y []float64, t float64) evolve.Reading {
	l.watchFringe(y)
	density := l.net.NewNodal()
	floats.DivTo(density, y, l.net.Volume)
	qs := pde.Quantities{
		{Name: "mass", Value: simd.Sum(y), Role: pde.Diagnostic},
		{Name: "min_density", Value: slices.Min(density), Role: pde.Diagnostic},
	}
	for _, integral := range l.integrals(y, t) {
		qs = append(qs, l.withCut(integral))
	}
	for _, q := range l.discrepancy(l.net.X, y, t) {
		qs = append(qs, l.withCut(integral{Quantity: q}))
	}
	peak := slices.Max(density)
	for i, value := range l.net.interpolate(density, l.Probes, l.kinksAt(t)) {
		if math.IsNaN(value) {
			value = 0
		}
		qs = append(qs, pde.Quantity{Group: pde.Probes, Name: "density", Index: []int{i}, Value: value, Scale: peak, Error: l.blur() * peak})
	}
	witnesses := l.net.interpolate(density, l.witnesses[t].x, l.kinksAt(t))
	floats.Scale(1/l.witnesses[t].peak, witnesses)
	l.spillOn(l.index, l.escaped/l.Target())
	return evolve.Reading{Quantities: l.excuseStart(qs, t), Witnesses: witnesses, Front: l.hasFront(density, peak, t)}
}

// hasFront reports whether a density of some size drops many times over along one
// edge, without a potential to hold it back.
func (l *level) hasFront(density []float64, peak, t float64) bool {
	const drop, size = 8, 3e-4
	if !l.Degenerate || t == l.Time.Start {
		return false
	}
	if _, nonlocal := l.model.(Nonlocal); nonlocal && l.solver.start.texture != smooth {
		return true // nothing smooths the start
	}
	for e, high := range l.net.From {
		low := l.net.To[e]
		if density[low] > density[high] {
			high, low = low, high
		}
		if density[high] > max(size*peak, drop*density[low]) && l.net.Conductance[e] > 0 &&
			density[high] > drop*density[low]*math.Exp(l.potential[low]-l.potential[high]) {
			return true
		}
	}
	return false
}

// blur returns the relative error that refinement does not show in any number: the mass that the cut
// has turned back, features too slight to follow and, in the plane, the quadrature's noise in a rough start.
func (l *level) blur() float64 {
	if l.Domain.Dim == 2 && l.Point == nil && l.solver.start.texture != smooth {
		return l.escaped + l.lost + l.unresolved + 3*startShare*l.Target()
	}
	return l.escaped + l.lost + l.unresolved
}

// withCut adds the error of cutting off the tails: their own part of the
// integral, and the effect of the mass that the cut has turned back.
func (l *level) withCut(i integral) pde.Quantity {
	cut := 0.0
	if i.parts != nil {
		cut = l.fringe.cut(i.parts)
	}
	if i.Group == pde.Observables && i.Scale > 0 {
		l.spillOn(l.index, cut/i.Scale/l.Target())
	}
	if i.Group == pde.Observables && i.Scale == 0 && l.escaped > 0 {
		// It is zero wherever the mass is, but may not be beyond.
		i.Error, i.Role = l.escaped, pde.Estimated
	}
	i.Error += cut + l.blur()*max(i.Scale, math.Abs(i.Value))
	return i.Quantity
}

// excuseStart allows for a start that is not smooth. The meshes see its
// integrals only to first order, so they are computed apart; and if it is
// broken, its dissipation is infinite, as is the divergence of a point.
func (l *level) excuseStart(qs pde.Quantities, t float64) pde.Quantities {
	if l.solver.start.texture == smooth {
		// So are those of an observable that is not.
		for k := range l.Observables {
			if l.integratedAtStart(k) && t == l.Time.Start {
				qs[firstObservable+k].Role = pde.Estimated
			}
		}
		return qs
	}
	for i := range qs {
		switch q := &qs[i]; {
		case q.Role == pde.Diagnostic:
		case t > l.Time.Start:
			if q.Path() == "dissipation" {
				q.Scale = l.startDissipation
			}
		case q.Path() == "decay_rate" || l.Point != nil:
			q.Value = math.NaN()
		case q.Path() == "dissipation" && l.solver.start.texture == broken:
			l.startDissipation, q.Value = q.Value, math.NaN()
		default:
			q.Role = pde.Estimated
		}
	}
	return qs
}
