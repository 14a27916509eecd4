package coulomb

import (
	"fmt"
	"maps"
	"math"
	"slices"

	"github.com/fempde/fempde/internal/scalar"
	"github.com/fempde/fempde/pde"
	"github.com/fempde/fempde/pde/internal/estimate"
)

// level is a solved discretisation, one of a sequence that converges.
type level interface {
	read() (*reading, error)
	measure() measure
}

// halvable is a level that is compared with the one before.
type halvable interface {
	level
	// finer solves with cells of about half the size.
	finer() (level, error)
}

// reading holds the numbers of one level.
type reading struct {
	energy, robin float64
	// multipliers has one for each constraint, and statistics one for each term.
	multipliers, statistics []float64
	// alpha holds the terms' multipliers, and dual the dual function about them, unless none binds.
	alpha                 []float64
	dual                  *model
	observables           []integral
	mass, complementarity float64
	// peak is the largest density, or zero if that is not known to be finite.
	peak     float64
	unknowns int
	method   string

	// errorBound is a relative error that every number may have, and the next three those of
	// single numbers. They are what the level knows of itself, without a coarser one.
	errorBound, energyError, singularError float64
	probeErrors                            []float64
	// gain is the most by which one refinement may be believed to lower an error, and safetyFactor
	// the least share of a change that may be taken for the error.
	gain, safetyFactor float64
	// selfChecked says that the error bound is all of the error, and is about the tolerance.
	selfChecked bool
	// crowded says that the level has so many rims that two levels are enough.
	crowded bool
}

// roundOff is the relative error below which the kernels are not known.
const roundOff = 1e-11

// singularScale is the error that the singular mass may have, over the tolerance.
const singularScale = 10.0

// attempt is a level with its numbers and their estimated errors.
type attempt struct {
	level   level
	reading *reading
	measure measure
	// numbers holds the results, and from frameStart on those of the frame.
	numbers    pde.Quantities
	frameStart int
	// changes holds how far each number moved from the level before, or nil.
	changes []float64
	excess  float64
	// doubtful holds, by their places, what the probes on the plane's edge would read within the support.
	doubtful map[int]float64
	// dependent holds the places of the numbers that are too ill conditioned to be held to the tolerance.
	dependent []int
	// early marks a level that has too few before it to end the refinement.
	early bool
}

// Excess implements [pde.Attempt].
func (a *attempt) Excess() float64 {
	if a.early {
		return math.Inf(1)
	}
	return a.excess
}

// The places of the first results.
const (
	energyPlace = iota
	excessPlace
	multipliersPlace
)

// judge reads a level and estimates its errors.
func (r *run) judge(l level, before *attempt) (*attempt, error) {
	a := &attempt{level: l, measure: l.measure()}
	// A warm gas has the same tails and poles on every mesh.
	if r.Temperature == 0 || !r.expected {
		if err := r.checkExpectations(a.measure); err != nil {
			return nil, err
		}
		r.expected = true
	}
	read, err := l.read()
	if a.reading = read; err != nil {
		return nil, err
	}
	r.boundZeros(read, a.measure)
	peak := read.peak
	if before != nil && peak > 1.05*before.reading.peak {
		peak = 0 // it grows without bound
	}
	a.list(r.gas, peak)
	if r.energyOnly {
		// The unconstrained gas answers only for its part of the excess energy's error.
		for i := range a.numbers {
			a.numbers[i].Role = pde.Estimated
		}
		a.numbers[energyPlace].Role, a.numbers[energyPlace].Scale = pde.Held, 0.4
	}
	for i, q := range a.numbers {
		// These are no smooth moments, and converge less regularly.
		irregular := q.Group == pde.Probes || i == a.frameStart || q.Group == pde.Observables && r.Observables[i-a.frameStart-1].Func.Switches() != nil
		a.numbers[i].Error += a.change(before, i, irregular)
	}
	if err := r.compare(a); err != nil {
		return nil, err
	}
	for i := range a.numbers {
		a.numbers[i].Error += (read.errorBound + roundOff) * a.numbers[i].Scale
	}
	r.loosen(a)
	r.releaseDependent(a, before)
	crowded := before != nil && before.changes == nil && before.reading.crowded
	if crowded {
		a.shareChanges()
	}
	_, a.excess = a.numbers.Worst(r.Target())
	// Two levels may agree by chance, unless an error bound vouches for them. A droplet's energy is well inside its own.
	a.early = before == nil || before.changes == nil && !before.reading.selfChecked && !crowded && !(r.energyOnly && read.errorBound > 0)
	return a, nil
}

// change records how far number i has moved from the level before, and returns the error
// that follows. A single level gives no reason to believe any digit.
func (a *attempt) change(before *attempt, i int, irregular bool) float64 {
	q := a.numbers[i]
	if before == nil {
		return q.Scale
	}
	change := math.Abs(q.Value - before.numbers[i].Value)
	if was, onEdge := before.doubtful[i]; onEdge && q.Value > 0 {
		change = math.Abs(q.Value - was)
	}
	if a.changes = append(a.changes, change); before.changes == nil {
		return change
	}
	if irregular {
		return max(change, before.changes[i]/min(a.reading.gain, 6))
	}
	return estimate.Contracted(change, before.changes[i], a.reading.gain, a.reading.safetyFactor)
}

// shareChanges raises every error to what is left of the largest change, at second order. One number may
// agree between two levels by chance, but not all of them.
func (a *attempt) shareChanges() {
	largest := 0.0
	for i, q := range a.numbers {
		if q.Role == pde.Held && q.Scale > 0 {
			largest = max(largest, a.changes[i]/q.Scale)
		}
	}
	for i := range a.numbers {
		a.numbers[i].Error = max(a.numbers[i].Error, largest/3*a.numbers[i].Scale)
	}
}

// loosen releases the multipliers that have no one value, and the Robin constant with them.
func (r *run) loosen(a *attempt) {
	for _, i := range slices.Sorted(maps.Keys(r.loose)) {
		q, robin := &a.numbers[multipliersPlace+i], &a.numbers[a.frameStart-1]
		q.Role, q.Error = pde.Estimated, math.Abs(q.Value)
		if bound := r.Constraints[i].Bound; bound != 0 {
			robin.Role, robin.Error = pde.Estimated, robin.Error+math.Abs(bound*q.Value)
		}
	}
}

// compare gives an attempt its excess energy.
func (r *run) compare(a *attempt) error {
	energy, excess := a.numbers[energyPlace], &a.numbers[excessPlace]
	// Two barriers on one region each have the multiplier zero, and yet change the gas.
	conditioned := len(r.barriers) > 0 || slices.ContainsFunc(a.reading.multipliers, func(alpha float64) bool { return alpha != 0 })
	if excess.Value, excess.Error = 0, 0; !conditioned {
		return nil
	}
	free, err := r.free()
	if err != nil {
		return fmt.Errorf("without the constraints: %w", err)
	}
	excess.Value = max(0, energy.Value-free.numbers[energyPlace].Value)
	excess.Scale, excess.Error = max(1, excess.Value), energy.Error+free.numbers[energyPlace].Error
	return nil
}

// list names the numbers of a reading, with their scales and the errors of their integrals.
func (a *attempt) list(g *gas, peak float64) {
	read := a.reading
	result := func(name string, value float64, index ...int) {
		a.numbers = append(a.numbers, pde.Quantity{Name: name, Index: index, Value: value, Scale: max(1, math.Abs(value))})
	}
	result("energy", read.energy)
	result("excess_energy", 0)
	a.numbers[energyPlace].Error = read.energyError
	for i, alpha := range read.multipliers {
		result("multipliers", alpha, i)
	}
	result("robin_constant", read.robin)
	a.frameStart = len(a.numbers)
	a.numbers = append(a.numbers, pde.Quantity{Name: "singular_mass", Value: singularMass(g.ownCharges(a.measure.singular())), Error: read.singularError, Scale: singularScale})
	for k, moment := range read.observables {
		a.numbers = append(a.numbers, pde.Quantity{
			Group: pde.Observables, Name: g.Observables[k].Name, Value: moment.Value, Error: moment.Error, Scale: math.Abs(moment.Size),
		})
	}
	if g.Probes.Len() == 0 {
		return
	}
	first := len(a.numbers)
	a.doubtful = map[int]float64{}
	for i, rho := range sample(a.measure.density, g.Probes) {
		q := pde.Quantity{Group: pde.Probes, Name: "density", Index: []int{i}, Value: rho}
		if read.probeErrors != nil {
			q.Error = read.probeErrors[i]
		}
		if a.measure.onEdge(pointAt(g.Probes, i)) || !scalar.Finite(rho) {
			q.Role, q.Error = pde.Estimated, sample(a.measure.bulk, g.Probes.Slice(i, i+1))[0]
			if g.dim == 2 {
				a.doubtful[first+i] = q.Error
			}
		} else {
			peak = max(peak, rho)
		}
		a.numbers = append(a.numbers, q)
	}
	if g.Temperature == 0 {
		peak *= 10 // beside a free edge, probes may take ten times the tolerance
	}
	for i := range a.numbers[first:] {
		a.numbers[first+i].Scale = peak
	}
}
