package coulomb

import (
	"math"
	"slices"

	"github.com/fempde/fempde/pde"
)

// level is a solved discretisation, one of a sequence that converges.
type level interface {
	read() (*reading, error)
	measure() measure
	// finer solves with cells of about half the size.
	finer() (level, error)
}

// reading holds the numbers of one level.
type reading struct {
	energy, robin float64
	// multipliers has one for each constraint, and statistics one for each term.
	multipliers, statistics []float64
	observables             []integral
	mass, complementarity   float64
	// peak is the largest density, or zero if that is not known to be finite.
	peak     float64
	unknowns int

	// doubt is a relative error that every number may have, and the next two those of
	// single numbers. They are what the level knows of itself, without a coarser one.
	doubt, energyError, singularError float64
	// gain is the most by which one refinement may be believed to lower an error.
	gain float64
}

// roundOff is the relative error below which the kernels are not known.
const roundOff = 1e-11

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
}

// Excess implements [pde.Attempt].
func (a *attempt) Excess() float64 { return a.excess }

// The places of the first results.
const (
	energyPlace = iota
	excessPlace
	multipliersPlace
)

// judge reads a level and estimates its errors. Each is the change from the level before,
// which is several times too large, but no less than the change before that allows.
func (r *run) judge(l level, before *attempt) (*attempt, error) {
	read, err := l.read()
	if err != nil {
		return nil, err
	}
	a := &attempt{level: l, reading: read, measure: l.measure()}
	if before != nil && read.peak > 1.05*before.reading.peak {
		a.reading, read = read, new(*read)
		read.peak = 0
	}
	a.list(r.gas, read)
	for i := range a.numbers {
		q := &a.numbers[i]
		q.Error += (read.doubt + roundOff) * q.Scale
		if before == nil {
			continue
		}
		change := math.Abs(q.Value - before.numbers[i].Value)
		if a.changes = append(a.changes, change); before.changes != nil {
			gain := read.gain
			if q.Group == pde.Probes || i == a.frameStart {
				gain = min(gain, 6) // these are no moments, and converge more slowly
			}
			change = max(change, before.changes[i]/gain)
		}
		q.Error += change
	}
	for _, i := range r.loose {
		q := &a.numbers[multipliersPlace+i]
		q.Role, q.Error = pde.Estimated, math.Abs(q.Value)
		robin := &a.numbers[a.frameStart-1]
		if bound := r.Constraints[i].Bound; bound != 0 {
			robin.Role, robin.Error = pde.Estimated, robin.Error+math.Abs(bound*q.Value)
		}
	}
	if err := r.compare(a); err != nil {
		return nil, err
	}
	if _, a.excess = a.numbers.Worst(r.Target()); before == nil || before.changes == nil && !(r.energyOnly && read.doubt > 0) {
		// Two levels may agree by chance. Only a droplet's energy is well inside its own doubt.
		a.excess = math.Inf(1)
	}
	return a, nil
}

// list names the numbers of a reading, with their scales and the errors of their integrals.
func (a *attempt) list(g *gas, read *reading) {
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
	// The singular mass and the probes may take ten times the tolerance.
	a.numbers = append(a.numbers, pde.Quantity{Name: "singular_mass", Value: singularMass(a.measure.singular()), Error: read.singularError, Scale: 10})
	for k, moment := range read.observables {
		a.numbers = append(a.numbers, pde.Quantity{
			Group: pde.Observables, Name: g.Observables[k].Name, Value: moment.Value, Error: moment.Error, Scale: math.Abs(moment.Size),
		})
	}
	if g.Probes.Len() == 0 {
		return
	}
	densities := sample(a.measure.density, g.Probes)
	scale := slices.Max(append(slices.DeleteFunc(slices.Clone(densities), func(rho float64) bool { return !finite(rho) }), read.peak))
	for i, rho := range densities {
		q := pde.Quantity{Group: pde.Probes, Name: "density", Index: []int{i}, Value: rho, Scale: 10 * scale}
		if a.measure.onEdge(pointAt(g.Probes, i)) || !finite(rho) {
			q.Role, q.Error = pde.Estimated, sample(a.measure.bulk, g.Probes.Slice(i, i+1))[0]
		}
		a.numbers = append(a.numbers, q)
	}
}
