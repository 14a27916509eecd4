package coulomb

import (
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"

	"github.com/fempde/fempde/internal/scalar"
)

// outcome solves a system or, for a change of the multipliers alone, is what that adds to a solution.
type outcome struct {
	mass, gap []float64
	// change is that of each multiplier, and robin that of the Robin constant.
	change []float64
	robin  float64
	// excess is each statistic less its bound.
	excess []float64
	// dual is the dual function of the active terms without a region, with the regions' masses held.
	dual *model
}

func (o *outcome) add(times float64, other outcome) {
	floats.AddScaled(o.mass, times, other.mass)
	floats.AddScaled(o.gap, times, other.gap)
	floats.AddScaled(o.change, times, other.change)
	floats.AddScaled(o.excess, times, other.excess)
	o.robin += times * other.robin
}

// solveSystem finds the loose panels that carry charge, by an active set that starts from charged.
func (d *droplet) solveSystem(s *system, charged []bool) (outcome, error) {
	const eager, most = 12, 60
	panels := d.layer.panels
	for step := range most {
		if err := s.kernel.restrict(charged); err != nil {
			return outcome{}, errNoDroplet
		}
		o, moved, negative := d.solveOn(s), false, false
		if !scalar.Finite(o.robin) {
			break
		}
		for p, panel := range panels {
			negative = negative || panel.role == loose && o.mass[p] < -1e-14
		}
		for p, panel := range panels {
			if panel.role == loose && (o.mass[p] < -1e-14 || !charged[p] && o.gap[p] < -s.noise && (step < eager || !negative)) {
				charged[p], moved = !charged[p], true
			}
		}
		if !moved {
			return o, nil
		}
	}
	return outcome{}, errNoDroplet
}

// schur eliminates from a system the charges, the Robin constant and the multipliers of the
// regions. That leaves those of the other terms, which may nearly repeat each other.
type schur struct {
	*system
	// bordered holds the total mass, and then that of each of the regions.
	bordered *bordered
	regions  []int
}

// respond returns the outcome of column j, with the given total mass. Its gap lacks the charges' own potential.
func (s schur) respond(j int, total, slack float64) outcome {
	c, totals := s.columns[j], []float64{total - s.columns[j].mass}
	for _, i := range s.regions {
		totals = append(totals, -s.bulk[i][j])
	}
	mass, multipliers := s.bordered.solve(c.gap, totals, slack)
	o := outcome{mass: mass, gap: slices.Clone(c.gap), change: make([]float64, len(s.bulk)), robin: multipliers[0]}
	floats.AddConst(-o.robin, o.gap)
	for k, i := range s.regions {
		o.change[i] = multipliers[1+k]
		floats.AddScaled(o.gap, -o.change[i], s.columns[1+i].gap)
	}
	for i, bulk := range s.bulk {
		o.excess = append(o.excess, floats.Dot(mass, s.columns[1+i].mean)+bulk[j])
	}
	return o
}

// activeLists returns the places of the active terms without a region, and of those with one.
func (d *droplet) activeLists() (smooth, regions []int) {
	for i, t := range d.terms {
		if d.active[i] && t.bit == 0 {
			smooth = append(smooth, i)
		} else if d.active[i] {
			regions = append(regions, i)
		}
	}
	return smooth, regions
}

// solveOn solves with charge on the panels that have been factored.
func (d *droplet) solveOn(s *system) outcome {
	smooth, regions := d.activeLists()
	rows := [][]float64{slices.Repeat([]float64{1}, len(d.layer.panels))}
	for _, i := range regions {
		rows = append(rows, s.columns[1+i].mean)
	}
	reduced := schur{s, newBordered(s.kernel, rows), regions}
	o := reduced.respond(0, 1, s.slack)
	if len(smooth) > 0 && scalar.Finite(o.robin) {
		d.meetBounds(reduced, smooth, &o)
	}
	o.robin -= 2 * s.logLength
	s.kernel.addProduct(o.gap, o.mass)
	return o
}

// meetBounds adds to an outcome the change of the terms' multipliers that maximises the dual function.
func (d *droplet) meetBounds(s schur, terms []int, o *outcome) {
	n := len(d.terms)
	responses := make([]outcome, n)
	curvature := mat.NewDense(n, n, nil)
	for _, j := range terms {
		// This counts only times the change of a multiplier, so a loose solve will do.
		responses[j] = s.respond(1+j, 0, 1e4*s.slack)
		curvature.SetCol(j, negated(responses[j].excess))
	}
	alpha, m := d.maximiseDual(terms, d.alpha, o.excess, d.units, curvature, 0)
	if o.dual = m; m == nil {
		o.robin = math.NaN()
		return
	}
	for _, j := range terms {
		o.add(d.alpha[j]-alpha[j], responses[j])
		o.change[j] = alpha[j] - d.alpha[j]
	}
}

func negated(values []float64) []float64 {
	return floats.ScaleTo(make([]float64, len(values)), -1, values)
}

// binds reports whether a term's statistic is held at its bound.
func (d *droplet) binds(i int) bool { return d.alpha[i] != 0 || d.terms[i].Relation == Equals }

// switchTerms takes up the bounds that are broken, releases those of regions whose multipliers have the
// wrong sign by more than the edge's misfit explains, and reports whether there were any.
// Other terms stay active, with or without a multiplier, so
// those that nearly repeat each other cannot cycle. A statistic is taken up if it only may be broken.
func (d *droplet) switchTerms() (switched bool) {
	for i, t := range d.terms {
		slack := t.sign() * d.outcome.excess[i] / d.units[i]
		switch {
		case d.active[i] && t.sign()*d.alpha[i] < -d.misfit:
			d.active[i], d.alpha[i], switched = false, 0, true
		case d.active[i]:
		case slack < -max(d.misfit, d.allowed()/10), t.Statistic.Value != nil && slack < max(d.misfit, d.Target()):
			d.active[i], switched = true, true
		}
	}
	return switched
}
