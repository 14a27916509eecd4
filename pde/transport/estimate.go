package transport

import (
	"math"

	"github.com/fempde/fempde/fem"
	"github.com/fempde/fempde/pde"
)

// estimates is what an attempt knows of its errors.
type estimates struct {
	// numbers holds the transport form on the rates, then the probed velocities.
	numbers pde.Quantities
	// fieldError is the error of the velocity in L²(ρ).
	fieldError float64
	// energyTail is the share of the kinetic energy that the region leaves out.
	energyTail float64
	// deepen, if positive, is how much lower the region's level must be.
	deepen float64
	// blame gives each cell's part of the errors that are too large, in units of
	// what is allowed, and ratios how fast its error falls from rung to rung.
	blame, ratios []float64
}

// tailShare is the part of the tolerance that cutting off the tails may take.
const tailShare = 0.2

func (a *attempt) estimate() {
	d := a.differences()
	n, cells := len(d.changes), a.region.Mesh.NumCells()
	a.blame, a.ratios = make([]float64, cells), make([]float64, cells)
	var mass shells
	for c, change := range d.changes[0] {
		a.ratios[c] = change.ratio()
		mass.add(d.mass[c], 1)
	}
	massTail := mass.tail(a.region) / a.rungs[2].mass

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
			if scale != 0 {
				relativeK, relativeL := errs[k]/result.energy(k), errs[l]/result.energy(l)
				q.Error = scale * (relativeK + relativeL) / 2
			}
			a.numbers = append(a.numbers, q)
		}
	}
	a.probeErrors(d)
}

// cellError returns the square of the reported rung's error in a cell.
func (a *attempt) cellError(c change) float64 {
	square := c.second * c.remaining() * c.remaining()
	if a.ladder.reported == 0 {
		square += c.first + c.second
	}
	return square
}

// energyError estimates the error of the energy of rate k, and shares out the blame.
func (a *attempt) energyError(k int, changes []change, massTail float64) float64 {
	top := &a.rungs[2]
	energy := top.energy(k)
	if energy == 0 {
		return 0
	}
	quadrature, ratio := a.quadratureErrors(k, top.potentials[k], changes)
	var space, step, squares float64
	var outside shells
	for c, change := range changes {
		quadrature[c] /= top.mass
		space, step = space+a.cellError(change)/top.mass, step+change.second/top.mass
		squares = math.Hypot(squares, quadrature[c])
		outside.add(change.shells, 1/top.mass)
	}
	// With exact integrals the energy would rise by just the square of the last
	// difference. What it did besides is the error of the lower rung's rule.
	rules := max(squares, math.Abs(energy-a.rungs[1].energy(k)-step)) * ratio
	if a.ladder.reported == 0 {
		rules += math.Abs(energy - a.rungs[0].energy(k) - space)
	}
	tail := outside.tail(a.region) + massTail*energy
	allowed := a.tolerance * energy
	if tail > tailShare*allowed {
		a.deepen = max(a.deepen, outside.deepening(tail/(tailShare*allowed)))
	}

	weight := 0.0
	if space+rules > 0.5*allowed {
		weight = 1 / allowed
	}
	spaceWeight := weight
	if k == 0 {
		a.energyTail, a.fieldError = tail/energy, math.Sqrt(space)
		if a.field && a.fieldExcess() > 0.7 {
			spaceWeight += 1 / (a.tolerance * allowed)
		}
	}
	for c, change := range changes {
		a.blame[c] += spaceWeight * a.cellError(change) / top.mass
		if squares > 0 {
			a.blame[c] += weight * rules * (quadrature[c] / squares) * (quadrature[c] / squares)
		}
	}
	return space + rules + tail + (5*roundOff+1e-17*math.Abs(a.survey.Top))*energy
}

// quadratureErrors returns, for each cell, how much the last change of rule
// changed the equation of rate k as tested with u, and the top rung's error as a
// multiple of such a change.
func (a *attempt) quadratureErrors(k int, u *fem.Function, changes []change) (errs []float64, ratio float64) {
	top, m, n := &a.rungs[2], a.region.Mesh, 1+len(a.rates.keys)
	mean := top.mean(u)
	errs = make([]float64, m.NumCells())
	var totals [2]float64
	for c := range errs {
		height := 0.0
		for _, v := range m.Cell(c) {
			height += math.Abs(u.Node(v)-mean) / float64(m.Dim+1)
		}
		for j := range totals {
			lower, upper := a.rungs[j].sums[n*c:], a.rungs[j+1].sums[n*c:]
			mass := upper[0] - lower[0]
			errs[c] = 2 * height * math.Abs(upper[1+k]-lower[1+k]-top.means[k]*mass)
			if mass != 0 {
				errs[c] += math.Abs(mass) / max(upper[0], lower[0]) * changes[c].speed
			}
			totals[j] = math.Hypot(totals[j], errs[c])
		}
	}
	if ratio = 4 * totals[1] / totals[0]; !(ratio < 1.5) {
		ratio = 1.5
	}
	return errs, max(ratio, 0.1)
}

// probeErrors estimates the errors of the probed velocities, and blames the
// cells in which both the solution and the adjoints are in doubt.
func (a *attempt) probeErrors(d *differences) {
	if len(a.probed) == 0 {
		return
	}
	var source shells
	spread := 0.0
	for c := range d.source {
		source.add(d.source[c], 1)
		spread += d.spread[c]
	}
	// A source that is cut off is a flux that is missing, and the lighter the
	// probe, the more velocity that is.
	missing := source.tail(a.region) / spread
	rms, worst := math.Sqrt(a.rungs[2].energy(0)), 0.0
	for i := range a.probed {
		p := &a.probed[i]
		var uncertainty float64
		if p.cell >= 0 && p.scale > 0 && !p.massless() {
			c, v := d.changes[0][p.cell], p.velocities
			uncertainty = max(0.4, c.remaining()) * max(apart(v[2], v[1]), 0.3*c.largest)
			if a.ladder.reported == 0 {
				uncertainty += 1.2 * max(apart(v[2], v[0]), 0.1*c.largestFirst)
			}
			allowed := a.tolerance * p.scale
			worst = max(worst, uncertainty/allowed)
			tail := rms * math.Exp(math.Log(missing)+max(0, a.survey.Top-p.height))
			if tail > tailShare*allowed {
				a.deepen = max(a.deepen, source.deepening(tail/(tailShare*allowed)))
			}
			uncertainty += tail + p.noise + 20*roundOff*p.scale
		}
		a.numbers = append(a.numbers, p.quantities(i, a.Domain.Dim, p.velocities[a.ladder.reported], uncertainty)...)
	}
	if worst > 0.5 {
		a.blameForProbes(d, worst)
	}
}

func (a *attempt) blameForProbes(d *differences, excess float64) {
	changes := d.changes[0]
	parts, total := make([]float64, len(changes)), 0.0
	for _, adjoint := range a.rungs[2].adjoints {
		errs, ratio := a.quadratureErrors(0, adjoint, make([]change, len(changes)))
		for c := range parts {
			parts[c] += ratio * errs[c] / 2
		}
	}
	for c, change := range changes {
		parts[c] += math.Sqrt(a.cellError(change)) * math.Sqrt(d.adjoint[c])
		total += parts[c]
	}
	// The products bound the sum of all errors, so they are scaled to the one found.
	for c := 0; c < len(parts) && total > 0; c++ {
		a.blame[c] += parts[c] / total * excess * math.Sqrt(min(4, max(1, total/(a.tolerance*excess))))
	}
}
