package transport

import (
	"context"
	"math"

	"gonum.org/v1/gonum/floats"

	"github.com/fempde/fempde/fem"
	"github.com/fempde/fempde/internal/par"
	"github.com/fempde/fempde/internal/region"
	"github.com/fempde/fempde/internal/scalar"
	"github.com/fempde/fempde/internal/simd"
	"github.com/fempde/fempde/pde"
)

// A candidate velocity u has the mismatch E|u − ∇ψ|², which is summed as it stands, so nothing
// cancels when it is small. An error e in ψ changes it by |e|² − 2(∇χ, ∇e), in L²(ρ), where the
// adjoint χ is the projection of u − ∇ψ on gradients. By Galerkin orthogonality only χ's own error
// counts in that product: the dual-weighted residual (Becker and Rannacher, Acta Numerica 10, 2001).

// candidateKey names a candidate in refusals.
const candidateKey = "transport.candidate"

// lossScale returns what the tolerance of a loss is relative to. A velocity that is good to the
// tolerance leaves tolerance²·energy in the loss of a perfect candidate.
func (p *Problem) lossScale(loss, energy float64) float64 { return loss + p.Target()*energy }

// mismatch is ρ|u − ∇ψ|² as one rule integrates it.
type mismatch struct {
	// cells holds its integral over each cell, and rough the error that a jump or a kink of u leaves there.
	cells, rough []float64
	// shells holds its part near the region's level.
	shells []shells
	// load is that of the adjoint.
	load    []float64
	adjoint *fem.Function
}

// measureMismatch integrates the mismatch of psi by the rule of a system. Shells lie above the level of r, unless it is nil.
func (sc *scene) measureMismatch(s *system, w *weighting, psi *fem.Function, r *region.Region) (*mismatch, error) {
	cells, nq := s.space.Mesh.NumCells(), s.q.PerCell()
	m := &mismatch{cells: make([]float64, cells), rough: make([]float64, cells), shells: make([]shells, cells), load: s.space.NewVector()}
	var refusal firstError
	s.q.ForBatches(func(b *fem.Batch) {
		c, _ := w.on(b) // the solve has refused what is undefined
		u, v, square, speed := b.Vector(), b.Vector(), b.Array(), b.Array()
		sc.candidate(u, b.X, sc.time)
		b.Gradient(v, psi)
		b.Soften(v)
		for k, flux := range v {
			if !scalar.Finite(simd.Sum(u[k])) {
				refusal.note(b.First, w.mend(b, candidateKey, u[k], c.rho))
			}
			sensitivity := b.Array()
			for i, rho := range c.rho {
				apart := u[k][i] - flux[i]
				square[i], speed[i] = square[i]+rho*apart*apart, speed[i]+rho*flux[i]*flux[i]
				flux[i], sensitivity[i] = rho*apart, 2*rho*math.Abs(apart)
			}
			floats.Add(m.rough[b.First:][:b.Cells], b.Roughness(u[k], sensitivity))
		}
		b.Soften(v)
		b.AddFlux(m.load, v)
		for i, weight := range b.W {
			if m.cells[b.First+i/nq] += weight * square[i]; c.rho[i] > 0 && r != nil {
				// The cut spoils ∇ψ beside it, however good the candidate is there.
				m.shells[b.First+i/nq].add(windows(r.Height(c.h[i]+w.shift, b.X, i)), weight*(square[i]+speed[i]))
			}
		}
	})
	return m, refusal.err
}

// solveAdjoints measures the top tier's mismatch by the rules of the two upper tiers, and solves for its adjoint on each.
func (a *attempt) solveAdjoints(ctx context.Context) error {
	if a.candidate == nil {
		return nil
	}
	return par.Each(2, func(j int) (err error) {
		tier := &a.tiers[2-j]
		if tier.mismatch, err = a.measureMismatch(tier.system, a.weighting, a.tiers[2].potentials[0], a.region); err == nil {
			tier.mismatch.adjoint, _, err = tier.solver.Solve(ctx, tier.mismatch.load)
		}
		return err
	})
}

// adjointChanges returns how the mismatch's adjoint differs between the upper tiers in each cell, and
// what cutting off the source does to the mismatch.
func (a *attempt) adjointChanges() []change {
	top, lower := &a.tiers[2], &a.tiers[1]
	changes, nq, mean := make([]change, a.region.Mesh.NumCells()), top.q.PerCell(), top.mean(top.mismatch.adjoint)
	top.q.ForBatches(func(b *fem.Batch) {
		chi, fine, coarse := b.Array(), b.Vector(), b.Vector()
		b.Values(chi, top.mismatch.adjoint)
		b.Gradient(fine, top.mismatch.adjoint)
		b.Gradient(coarse, lower.mismatch.adjoint)
		for i, w := range b.W {
			at, c := b.First*nq+i, &changes[b.First+i/nq]
			rho, conductance := a.samples.rho[at], a.samples.conductance[at]
			c.second += w * conductance * squareApart(fine, coarse, i)
			for _, slope := range fine {
				c.floored += w * (conductance - rho) * slope[i] * slope[i]
			}
			if rho > 0 {
				source := (a.samples.rates[0][at] - top.means[0]) * (chi[i] - mean)
				c.shells.add(windows(a.region.Height(math.Log(rho)+a.weighting.shift, b.X, i)), 2*w*rho*math.Abs(source))
			}
		}
	})
	return changes
}

// estimateLoss adds the mismatch to the numbers, and its errors to the indicators.
func (a *attempt) estimateLoss(changes []change, massTail float64) {
	top, lower, n := &a.tiers[2], &a.tiers[1], 1+len(a.rates.keys)
	loss, energy := floats.Sum(top.mismatch.cells)/top.mass, top.energy(0)
	parts, steps := make([]float64, len(changes)), make([]float64, len(changes))
	rules := a.ruleErrors(0, top.mismatch.adjoint, nil)
	var outside shells
	for c, adjoint := range a.adjointChanges() {
		own, mass := a.cellError(changes[c]), top.sums[n*c]
		parts[c] = own + 2*math.Sqrt(own)*math.Sqrt(adjoint.second) + changes[c].floored + 2*math.Sqrt(changes[c].floored)*math.Sqrt(adjoint.floored)
		rough := top.mismatch.rough[c]
		if mass > 0 {
			rough += a.roughness[n*c] * math.Abs(top.mismatch.cells[c]/mass-loss)
		}
		if rough > parts[c] && rough > a.survey.RoundOff()*loss*top.mass {
			a.ratios[c] = max(a.ratios[c], 1.5*roughRatio)
		}
		parts[c] = (parts[c]+rough)/top.mass + rules.in(c)
		steps[c] = (top.mismatch.cells[c] - lower.mismatch.cells[c] - loss*(mass-lower.sums[n*c])) / top.mass
		outside.add(top.mismatch.shells[c], 1/top.mass)
		outside.add(adjoint.shells, 1/top.mass)
	}
	// The changes of rule have random signs.
	for c, step := 0, floats.Norm(steps, 2); c < len(parts) && step > 0; c++ {
		parts[c] += steps[c] * (steps[c] / step)
	}
	q := pde.Quantity{Value: loss, Scale: a.lossScale(loss, energy)}
	if result := a.result(); result != top.system {
		reported, _ := a.measureMismatch(top.system, a.weighting, result.potentials[0], nil)
		if q.Value = floats.Sum(reported.cells) / top.mass; q.Value != loss {
			floats.Scale(1+math.Abs(q.Value-loss)/floats.Sum(parts), parts)
		}
	}
	tail, allowed := outside.tail(a.region)+massTail*loss, a.tolerance*q.Scale
	if tail > tailShare*allowed {
		a.deepen = max(a.deepen, outside.deepening(tail/(tailShare*allowed)))
	}
	if floats.Sum(parts) > 0.5*allowed {
		floats.AddScaled(a.indicators, 1/allowed, parts)
	}
	// A relative error δ in the velocity moves the mismatch by 2δ√(loss·energy).
	delta := a.rounding + a.region.Unresolved
	q.Error = floats.Sum(parts) + tail + delta*(loss+2*math.Sqrt(loss)*math.Sqrt(energy)+delta*energy)
	a.numbers = append(a.numbers, q)
}
