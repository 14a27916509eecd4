package inverse

import (
	"context"
	"fmt"
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"

	"github.com/fempde/fempde/internal/par"
	"github.com/fempde/fempde/pde"
	"github.com/fempde/fempde/pde/internal/estimate"
)

// attempt is the optimum at two levels, and the finer one's numbers with their errors.
type attempt struct {
	// coarse is nil if no errors are estimated.
	coarse, fine *optimum
	*reading
	report    *pde.Report
	tolerance float64
	// quadrature holds each cell's part of the errors of the integrals.
	quadrature []float64
	// before is the excess of the attempt that this one refines, or zero.
	before float64
}

// Excess is the largest error over what the tolerance allows.
func (a *attempt) Excess() float64 {
	if a.fine.lost() {
		return math.Inf(1)
	}
	_, excess := a.report.Worst(a.tolerance)
	return excess
}

// conclude reports on the fine optimum. coarse may be nil.
func (r *run) conclude(ctx context.Context, coarse, fine *optimum) (a *attempt, err error) {
	a = &attempt{coarse: coarse, fine: fine, tolerance: r.Target()}
	var other *reading
	err = par.Each(2, func(i int) (err error) {
		if i == 0 {
			a.reading, err = r.read(ctx, fine, r.NumbersOnly)
		} else if coarse != nil {
			other, err = r.read(ctx, coarse, true)
		}
		return err
	})
	if err != nil {
		return nil, err
	}
	if coarse != nil {
		a.estimate(other)
	}
	a.report = &pde.Report{Equation: "inverse", HasErrors: coarse != nil, Notes: r.notes(fine)}
	if a.report.Discretisation = "your basis in space, and polynomials on elements of time"; r.ambient() {
		a.report.Discretisation = "C⁰ interior-penalty elements in space, and polynomials on elements of time"
	}
	a.report.NoteUnaudited(slices.Concat(valuesOf(r.Features), valuesOf(r.Basis), []pde.Func{r.Offset.Value})...)
	for _, o := range r.Observables {
		a.report.NoteUnaudited(o.Func)
	}
	a.report.Unknowns = len(fine.values)
	if !r.ambient() {
		a.report.Unknowns = max(a.report.Unknowns, a.frames.Report().Unknowns)
	}
	for k, list := range a.lists {
		qs := make(pde.Quantities, len(list))
		for i, n := range list {
			qs[i] = n.Quantity
		}
		if k == 0 {
			a.report.Results = qs
		} else {
			a.report.Frames = append(a.report.Frames, pde.Frame{Time: r.Data[k-1].Time, Quantities: qs})
		}
	}
	a.report.Excuse(a.tolerance)
	return a, nil
}

func (r *run) notes(o *optimum) []string {
	notes := r.unseen(o)
	if h, ok := o.model.(*hessian); ok && h.pinned > 0 {
		notes = append(notes, fmt.Sprintf("To the tolerance, the objective is flat in %d direction(s), so this path is one of many that minimise it, "+
			"and the errors are those of this one. A positive mu picks one.", h.pinned))
	}
	return notes
}

// estimate adds to each number's error its difference from the coarse level's,
// which differs in the mesh's degree, the quadrature and the degree in time, and
// adds what the optimiser has left.
func (a *attempt) estimate(coarse *reading) {
	var changes []estimate.Change
	for k := range a.lists {
		a.lists[k] = a.lists[k][:min(len(a.lists[k]), len(coarse.lists[k]))]
		list := a.lists[k]
		for i := range list {
			n := &list[i]
			difference := math.Abs(n.Value - coarse.lists[k][i].Value)
			if n.Group == pde.Probes && a.fine.scheme.ambient() {
				// At a point, beside an observation, an ambient path converges only slowly.
				difference *= 2
			}
			if n.Scale < 3*(difference+n.Error)+1e-10*n.unit && difference < a.tolerance*n.unit {
				n.Scale = max(n.Scale, n.unit)
			}
			changes = append(changes, estimate.Change{Quantity: &n.Quantity, Difference: difference})
		}
	}
	const roundOff = 2e-14
	// Where the basis is rough, its integrals converge too erratically for one difference.
	ofFeatures, ofBasis := a.ruleErrors()
	a.quadrature = floats.AddTo(ofFeatures, ofFeatures, ofBasis)
	shared := floats.Sum(ofBasis) + a.fine.slack + a.fine.family.norms().relativeError + 2*a.unseen + a.fine.scheme.tail() + floats.Max(a.fine.scheme.sensors.unresolved) + roundOff
	estimate.Add(changes, a.tolerance, shared)
}
