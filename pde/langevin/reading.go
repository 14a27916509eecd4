package langevin

import (
	"context"
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"

	"github.com/fempde/fempde/internal/scalar"
	"github.com/fempde/fempde/internal/simd"
	"github.com/fempde/fempde/pde"
	"github.com/fempde/fempde/pde/langevin/internal/band"
	"github.com/fempde/fempde/pde/langevin/internal/slab"
)

// read returns every number of a run of the elements at time t. plan is nil at ε = 0.
func (d *elements) read(ctx context.Context, run *band.Run, plan *level, t float64) (pde.Quantities, error) {
	p := d.problem
	qs := append(pde.Quantities{
		{Name: "mass", Value: simd.Sum(run.Masses), Role: pde.Diagnostic},
		{Name: "min_density", Role: pde.Diagnostic}, // off the tiles
	}, d.energiesOf(run, plan)...)
	qs = append(qs, pde.Quantity{Name: "marginal_error", Value: run.MarginalError(), Role: pde.Diagnostic})
	for i, o := range p.Observables {
		q := pde.Quantity{Group: pde.Observables, Name: o.Name}
		if own := d.patches[i]; own == nil {
			q.Value, q.Scale = meanOf(run.Density, run.Tabulate(o.Func, t))
		} else {
			var err error
			if q.Value, q.Scale, err = own.meanOnTiles(ctx, run, t); err != nil {
				return nil, err
			}
			q.Error = own.tolerance / 3 * q.Scale
		}
		qs = append(qs, q)
	}
	if p.Probes.Len() > 0 {
		values, _ := run.At(p.Probes)
		for i, value := range values {
			qs = append(qs, pde.Quantity{Group: pde.Probes, Name: "density", Index: []int{i}, Value: value, Scale: run.Peak()})
		}
	}
	return slices.DeleteFunc(qs, func(q pde.Quantity) bool { return !scalar.Finite(q.Value) }), nil
}

// meanOf returns the mean of values at the nodes, which it overwrites, and that of their size.
func meanOf(d band.Density, values []float64) (mean, size float64) {
	simd.OpMulZero.Apply(values, values, d.Masses, nil)
	return simd.Sum(values), floats.Norm(values, 1)
}

// energiesOf returns the cost, the energy, the divergence and what goes with them.
func (d *elements) energiesOf(run *band.Run, plan *level) pde.Quantities {
	p := d.problem
	costs := run.Tabulate(p.Cost, p.Time.Start)
	cost, size := meanOf(run.Density, slices.Clone(costs))
	qs := pde.Quantities{{Name: "cost", Value: cost, Scale: max(size, math.Abs(cost))}, {Name: "energy", Value: cost, Scale: size}}
	if plan == nil {
		return qs
	}
	// With the plan's potentials, J(P) = εH(P|π) + ∑ₖ∫φₖ dP.
	var logs [2][]float64
	energy, missed := 0.0, 0.0
	for a, axis := range run.Axes {
		potential := plan.potentialAt(a, axis.Nodes)
		sum := floats.Dot(potential, run.Marginal(a))
		// A potential bends sharply between two modes, before the coupling does.
		mean := run.Mean(a, func(x float64) float64 {
			value, _ := plan.lines[a].Interpolate(plan.potentials[a], x)
			return value
		}, plan.lines[a].Nodes)
		energy, missed = energy+mean, missed+mean-sum
		logs[a] = plan.logMarginalAt(a, axis.Nodes)
		for i, width := range axis.Widths {
			logs[a][i] += math.Log(width) + potential[i]/p.Epsilon
		}
	}
	kl := divergenceOf(run.Density, logs, floats.ScaleTo(costs, 1/p.Epsilon, costs), p.Target()) - missed/p.Epsilon
	fisher, relaxation, drift := d.gradientsOf(run, plan)
	qs[1].Value = energy + p.Epsilon*kl
	qs[1].Scale = max(size, math.Abs(qs[1].Value))
	for _, q := range (pde.Quantities{
		{Name: "kl", Value: max(0, kl), Error: max(0, -kl)},
		{Name: "projected_fisher", Value: fisher},
		{Name: "decay_rate", Value: p.Epsilon * (fisher + relaxation) / kl, Role: pde.Estimated},
		{Name: "drift_error", Value: drift.value, Error: drift.beyond, Role: pde.Estimated},
	}) {
		if q.Scale = math.Abs(q.Value); d.atRest {
			q.Role, q.Error = pde.Estimated, q.Error+q.Scale
		}
		qs = append(qs, q)
	}
	return qs
}

// divergenceOf returns H(P|π), where the logarithm of the plan's masses is the sum of one term
// on each axis, less an exponent at each node.
func divergenceOf(d band.Density, logs [2][]float64, exponents []float64, tolerance float64) (kl float64) {
	plan, sizes := slices.Repeat([]float64{math.Inf(-1)}, d.Size()), make([]float64, d.Size())
	simd.OpAbs.Apply(sizes, d.Masses, nil, nil)
	simd.OpMax.Apply(sizes, sizes, []float64{slab.Vacuum}, nil)
	simd.Log(sizes, sizes)
	// A mass that is negative is noise, and counts with its sign, so that the noise cancels.
	d.Each(func(at, i, j int) {
		if plan[at] = logs[0][i] + logs[1][j] - exponents[at]; plan[at] > math.Inf(-1) {
			kl += d.Masses[at] * (sizes[at] - plan[at])
		}
	})
	// If the grid holds and resolves the plan, a mass other than one is the potentials' error.
	if excess := simd.Sum(exponentials(plan)) - simd.Sum(d.Masses); math.Abs(excess) < tolerance*firstAccuracy {
		kl += excess
	}
	return kl
}

// gradientsOf is [meter.gradients] for the elements.
func (d *elements) gradientsOf(run *band.Run, plan *level) (fisher, relaxation float64, drift integral) {
	p := d.problem
	for a := range run.Axes {
		lines := run.Slices(a)
		places, forces := make([]float64, len(lines)), pde.NewPoints(1, len(lines))
		for f, s := range lines {
			places[f] = s.At
		}
		p.Marginals[a].Gradient(forces, pde.Points{places}, p.Time.Start)
		targets, covered := exponentials(plan.logMarginalAt(a, places)), 0.0
		for f, s := range lines {
			_, planPull := plan.lines[a].Interpolate(plan.potentials[a], s.At)
			weight, miss := s.Width*targets[f], math.Abs(s.Pull-planPull)
			fisher += s.Width * s.Squares / (p.Epsilon * p.Epsilon)
			if !run.Holds(a) {
				relaxation += s.Width * ((s.Mean-planPull)/p.Epsilon + forces[0][f]) * (s.Slope + s.Marginal*forces[0][f])
			}
			// The drift is weighed by μ, even where P has too little mass to define it.
			doubt := s.Range * min(1, s.Noise/math.Abs(s.Marginal))
			drift.value, drift.beyond, covered = drift.value+weight*miss*miss, drift.beyond+weight*doubt*doubt, covered+weight
		}
		drift.beyond += max(0, 1-covered) * drift.value / covered
	}
	return fisher, relaxation, drift
}

// potentialAt returns the plan's potential on the line of marginal k at some places.
func (l *level) potentialAt(k int, places []float64) []float64 {
	return l.lines[k].interpolate(l.potentials[k], places)
}

func (l line) interpolate(values, places []float64) []float64 {
	out := make([]float64, len(places))
	for i, x := range places {
		out[i], _ = l.Interpolate(values, x)
	}
	return out
}

// logMarginalAt returns the logarithm of the density of marginal k, on the line, at some places.
func (l *level) logMarginalAt(k int, places []float64) []float64 {
	return l.problem.logMarginal(k, l.lines[k], places)
}

// logMarginal returns the same, with a mass of one on the given line.
func (p *Problem) logMarginal(k int, l line, places []float64) []float64 {
	logs, masses := p.valuesAt(p.logDensity(k), pde.Points{places}), p.valuesAt(p.logDensity(k), pde.Points{l.Nodes})
	for i, width := range l.Widths {
		masses[i] += math.Log(width)
	}
	floats.AddConst(-floats.LogSumExp(masses), logs)
	return logs
}
