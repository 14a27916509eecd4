package transport

import (
	"math"

	"gonum.org/v1/gonum/floats"

	"github.com/fempde/fempde/pde"
)

// estimates is what an attempt knows of its errors.
type estimates struct {
	// numbers holds the transport form on the rates, then the probed velocities, then any candidate's mismatch.
	numbers pde.Quantities
	// fieldError is the error of the velocity in L²(ρ).
	fieldError float64
	// pathExcess is the error that points along their paths would see, over that allowed.
	pathExcess float64
	// energyTail is the share of the kinetic energy that the region leaves out.
	energyTail float64
	// rounding is the relative error that round-off leaves. It includes noise, which is that of the
	// matrix, and softening, which is the price of keeping that down in very thin cells.
	rounding, noise, softening float64
	// deepen, if positive, is how much lower the region's level must be.
	deepen float64
	// indicators are each cell's part of the errors that are too large, in units of
	// what is allowed, and ratios how fast its error falls from degree to degree.
	indicators, ratios []float64
}

// tailShare is the part of the tolerance that cutting off the tails may take.
const tailShare = 0.2

// pollution is about the most energy that an error in the load gives the solution, over
// the square of that error's relative size.
const pollution = 10

func (a *attempt) estimate() {
	d := a.differences()
	n, cells := len(d.changes), a.region.Mesh.NumCells()
	a.indicators, a.ratios = make([]float64, cells), make([]float64, cells)
	var mass shells
	for c, change := range d.changes[0] {
		a.ratios[c] = change.ratio()
		mass.add(d.mass[c], 1)
	}
	massTail := mass.tail(a.region) / a.tiers[2].mass

	errs := make([]float64, n)
	for k := range errs {
		errs[k] = a.energyError(k, d.changes[k], massTail)
	}
	// The form's error is itself a positive form, so its diagonal bounds it. The
	// error of the quadrature is not, and is bounded by the relative errors.
	result := a.result()
	for k := range n {
		for l := range n {
			scale := math.Sqrt(result.energy(k)) * math.Sqrt(result.energy(l))
			q := pde.Quantity{Value: result.form[k*n+l], Scale: scale}
			if k == l && scale == 0 {
				q.Error = errs[k]
			} else if scale != 0 {
				relativeK, relativeL := errs[k]/result.energy(k), errs[l]/result.energy(l)
				q.Error = scale * (relativeK + relativeL) / 2
			}
			a.numbers = append(a.numbers, q)
		}
	}
	if a.probeErrors(d); a.candidate != nil {
		a.estimateLoss(d.changes[0], massTail)
	}
	if a.margin > 0 {
		a.indicatePaths(d.changes[0])
	}
	// A coarse mesh can fake energy in the tails, the more so the heavier they are.
	coarse := a.fieldError > 0.01*math.Sqrt(a.tiers[2].energy(0))
	if (coarse || a.energyTail > 1e-3) && floats.Sum(a.indicators) > 0 {
		a.deepen = 0
	}
}

// cellError returns the square of the reported tier's error in a cell.
func (a *attempt) cellError(c change) float64 {
	remaining := c.remaining(a.Domain.Dim)
	square := c.second * remaining * remaining
	if a.hierarchy.reported == 0 {
		square += c.first + c.second
	}
	return square
}

// energyError estimates the error of the energy of rate k, and adds to the indicators.
func (a *attempt) energyError(k int, changes []change, massTail float64) float64 {
	top := &a.tiers[2]
	energy := top.energy(k)
	if energy == 0 {
		return a.hiddenEnergy(k)
	}
	rules := a.ruleErrors(k, top.potentials[k], changes)
	var space, step, speed, softened float64
	var outside shells
	for _, change := range changes {
		space, step = space+a.cellError(change)/top.mass, step+change.second/top.mass
		speed, softened = speed+change.speed/top.mass, softened+change.softened/top.mass
		outside.add(change.shells, 1/top.mass)
	}
	// With exact integrals the energy would rise by just the square of the last
	// difference. What it did besides is the error of the lower tier's rule.
	rules.smooth = max(rules.smooth, math.Abs(energy-a.tiers[1].energy(k)-step)*rules.ratio)
	if a.hierarchy.reported == 0 {
		rules.smooth += math.Abs(energy - a.tiers[0].energy(k) - space)
	}
	tail := outside.tail(a.region) + massTail*energy
	allowed := a.tolerance * energy
	if tail > tailShare*allowed {
		a.deepen = max(a.deepen, outside.deepening(tail/(tailShare*allowed)))
	}

	weight := 0.0
	if space+rules.total() > 0.5*allowed {
		weight = 1 / allowed
	}
	spaceWeight := weight
	if k == 0 {
		a.energyTail, a.fieldError = tail/energy, math.Sqrt(space)
		if a.field && a.fieldExcess() > 0.7 {
			spaceWeight += 1 / (a.tolerance * allowed)
		}
	}
	// A load that the tiers integrate differently in one cell makes their solutions
	// differ in all. As far as that explains the difference, only that cell is marked.
	polluted := 0.0
	if step > 0 {
		polluted = min(1, pollution*rules.step*rules.step/(energy*step))
	}
	for c, change := range changes {
		own := (1-polluted)*a.cellError(change)/top.mass + polluted*space*rules.shares[c]
		a.indicators[c] += spaceWeight*own + weight*rules.in(c)
		if rules.rough[c] > rules.smooth*rules.shares[c]+a.cellError(change)/top.mass && rules.rough[c] > a.survey.RoundOff()*energy {
			a.ratios[c] = max(a.ratios[c], 1.5*roughRatio)
		}
	}
	// The energy is also ∫ρ|∇ψ|², unless rounding has spoilt the matrix, as it
	// does when cells are stretched a millionfold.
	a.noise, a.softening = max(a.noise, 2*math.Abs(speed/energy-1)), max(a.softening, 2*softened/energy)
	a.rounding = max(a.survey.RoundOff(), a.noise+a.softening)
	return space + rules.total() + tail + (a.rounding+a.region.Unresolved)*energy
}

// hiddenEnergy is the error of a rate that is constant at all the rule's points. It is
// infinite if the rate is otherwise on the side of a cell, which is then marked.
func (a *attempt) hiddenEnergy(k int) (err float64) {
	top, n := &a.tiers[2], 1+len(a.rates.keys)
	for c := range a.indicators {
		if a.roughness[n*c+1+k] > 1e4*top.noises[k]*top.mass {
			a.indicators[c], a.ratios[c], err = a.indicators[c]+10, 1.5*roughRatio, math.Inf(1)
		}
	}
	return err
}

// probeErrors estimates the errors of the probed velocities, and marks the
// cells in which both the solution and the adjoints are uncertain, as the dual-weighted residual
// method does (Becker and Rannacher, Acta Numerica 10, 2001).
func (a *attempt) probeErrors(d *differences) {
	if len(a.probed) == 0 {
		return
	}
	top := &a.tiers[2]
	// parts holds each cell's effect on the probes, relative to their scales.
	parts, rough := make([]float64, len(d.adjoint)), 0.0
	for _, adjoint := range top.adjoints {
		rules := a.ruleErrors(0, adjoint, nil)
		rough += floats.Sum(rules.rough) * top.mass / adjointSamples
		for c := range parts {
			parts[c] += rules.in(c) * top.mass / adjointSamples
		}
	}
	var source shells
	for c, change := range d.changes[0] {
		floored := math.Sqrt(change.floored) * math.Sqrt(d.adjoint[c].floored/adjointSamples)
		parts[c] += math.Sqrt(a.cellError(change))*math.Sqrt(d.adjoint[c].second/adjointSamples) + floored
		rough += floored / 2
		source.add(d.source[c], 1)
	}
	// A source that is cut off is a flux that is missing, and the lighter the
	// probe, the more velocity that is.
	missing := source.tail(a.region) / floats.Sum(d.spread)
	rms, worst := math.Sqrt(top.energy(0)), 0.0
	for i := range a.probed {
		p := &a.probed[i]
		var uncertainty float64
		if p.cell >= 0 && p.scale > 0 && !p.massless() {
			v := p.velocities
			uncertainty = d.changes[0][p.cell].remaining(a.Domain.Dim)*max(apart(v[2], v[1]), 0.5*p.around[1]) + rough*p.scale
			if a.hierarchy.reported == 0 {
				uncertainty += 1.2 * max(apart(v[2], v[0]), 0.2*p.around[0])
			}
			allowed := a.tolerance * p.scale
			worst = max(worst, uncertainty/allowed)
			tail := rms * math.Exp(math.Log(missing)+max(0, a.survey.Top-p.height))
			if tail > tailShare*allowed {
				a.deepen = max(a.deepen, source.deepening(tail/(tailShare*allowed)))
			}
			uncertainty += tail + p.noise + 4*a.rounding*p.scale
		}
		a.numbers = append(a.numbers, p.quantities(i, a.Domain.Dim, p.velocities[a.hierarchy.reported], uncertainty)...)
	}
	// The parts bound the sum of all errors, so they are scaled to the one found.
	if total := floats.Sum(parts); worst > 0.5 && total > 0 {
		floats.AddScaled(a.indicators, worst/total, parts)
	}
}
