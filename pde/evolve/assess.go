package evolve

import (
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"

	"github.com/fempde/fempde/pde"
	"github.com/fempde/fempde/pde/internal/estimate"
	"github.com/fempde/fempde/pde/internal/tuning"
)

const (
	// timeSafety is the least part of the correction for the steps that counts as an error.
	timeSafety = 0.05
	// cheapWork is about a tenth of a second's, in unknowns times evaluations.
	cheapWork = 3e6
)

// assess extrapolates the finest runs, and estimates every error.
func (c *climb) assess() *Result {
	runs := c.runs[max(0, len(c.runs)-window):]
	finest := runs[len(runs)-1]
	result := c.single(finest)
	result.Report.HasErrors = true
	ScaleByRun(result.Report.Frames, finest.start.Quantities, c.RunScaled)
	result.Runs = slices.Clone(runs)
	if c.halvings != nil {
		result.Runs = slices.Concat([]*Run{c.halvings[0].whole, c.halvings[0].halved}, runs)
	}
	tolerance, fields := c.Settings.Target(), 0.0
	inTime := make([][]float64, len(result.Report.Frames))
	for f, frame := range result.Report.Frames {
		e := newEvidence(runs, f, frame.Quantities)
		if (c.proportional || c.Irregular) && frame.Time > c.Settings.Time.Start || finest.records[f].front {
			e.estimate = estimate.Table.Erratic
		}
		if e.safety = finest.safety; c.halvings != nil {
			e.compareSteps(c.halvings, f, frame.Quantities)
			e.allowForDivided(runs, c.pilot)
		}
		if frame.Time > c.Settings.Time.Start {
			e.unseen = c.unseen()
		}
		column, err := e.estimate(estimate.Table{Change: e.pool, Earlier: make([]float64, len(e.pool))}, e.pool, 1, e.spacing)
		inTime[f] = make([]float64, len(frame.Quantities))
		for i := range frame.Quantities {
			if q := &frame.Quantities[i]; q.Role != pde.Diagnostic {
				inTime[f][i] = e.settle(i, q, column, len(e.safety.Erratic) > 0 && slices.Contains(e.safety.Erratic, q.Path()), tolerance).Excess(tolerance)
			}
		}
		fields, result.change = max(fields, err/tolerance), max(result.change, e.pool[0])
		if result.Weights[f] = estimate.ColumnWeights(column, e.spacing); c.halvings != nil {
			result.Weights[f] = slices.Concat([]float64{-e.gain, e.gain}, result.Weights[f])
		}
	}
	ForgiveRest(result.Report.Frames, c.RunScaled, tolerance)
	_, strict := result.Report.Worst(tolerance)
	result.Report.Excuse(tolerance)
	_, result.excess = result.Report.Worst(tolerance)
	for f, frame := range result.Report.Frames {
		for i, q := range frame.Quantities {
			if q.Role == pde.Held {
				result.timeOnly = max(result.timeOnly, inTime[f][i])
			}
		}
	}
	// Numbers that are excused are worth further levels while those are cheap.
	if result.excess <= 1 && strict > 1 && finest.work < cheapWork {
		result.excess = math.Nextafter(1, 2)
	}
	// The fields are worth one more level, but never a failure.
	if !c.Settings.NumbersOnly && result.excess <= 1 && fields > 1 && !c.polished {
		c.polished, result.excess = true, math.Nextafter(1, 2)
	}
	return result
}

// unseen returns the error of a step across a jump in a coefficient, if the pilot
// stumbled as it does there. Halving such a step changes its error at random.
func (c *climb) unseen() float64 {
	if c.MaxStep > 0 && c.pilot != nil && c.pilot.rejected > 2 {
		return 2 * c.plan.tolerance
	}
	return 0
}

// ScaleByRun gives each named quantity its largest size, in the frames and at the start, as its scale.
func ScaleByRun(frames []pde.Frame, start pde.Quantities, names []string) {
	for _, name := range names {
		largest := 0.0
		for _, frame := range append([]pde.Frame{{Quantities: finite(start)}}, frames...) {
			if q, ok := frame.Find(name); ok {
				largest = max(largest, math.Abs(q.Value))
			}
		}
		for _, frame := range frames {
			for i := range frame.Quantities {
				if q := &frame.Quantities[i]; q.Group == "" && q.Name == name {
					q.Scale = max(q.Scale, largest)
				}
			}
		}
	}
}

// ForgiveRest makes each named quantity [pde.Estimated] that cannot be told from zero in the whole run, as from a start
// at rest. Near rest these are squares of the density's deviation, so they must be known to the square of the tolerance.
func ForgiveRest(frames []pde.Frame, names []string, tolerance float64) {
	for _, frame := range frames {
		for i := range frame.Quantities {
			if q := &frame.Quantities[i]; q.Group == "" && slices.Contains(names, q.Name) && q.Scale < 3*q.Error && q.Error < tolerance*tolerance {
				q.Role = pde.Estimated
			}
		}
	}
}

// evidence is what the runs say of one frame.
type evidence struct {
	spacing  []float64
	estimate func(t estimate.Table, p estimate.Pool, scale float64, spacing []float64) (column int, err float64)
	// tables runs over the quantities, as do inTime, the change from halving the
	// steps, and unsteady, the part of that which follows no rule.
	tables           []estimate.Table
	inTime, unsteady []float64
	pool             estimate.Pool
	// gain turns inTime into the correction for the steps.
	gain float64
	// pooledTime and pooledUnsteady are means over all numbers, relative to their scales.
	pooledTime, pooledUnsteady float64
	// divided is, for each column, the weight of the runs that took steps of their own.
	divided []float64
	// unseen is a relative error that no comparison of runs would show.
	unseen float64
	safety tuning.Safety
}

// pooled reports whether q says anything of the accuracy of other numbers.
func pooled(q pde.Quantity) bool { return q.Role == pde.Held && q.Scale > 1e-9 }

func newEvidence(runs []*Run, frame int, qs pde.Quantities) *evidence {
	e := &evidence{estimate: estimate.Table.Regular, inTime: make([]float64, len(qs)), unsteady: make([]float64, len(qs)), divided: make([]float64, len(runs))}
	var rows [][]float64
	for _, r := range runs {
		e.spacing = append(e.spacing, r.Level.Spacing)
		rows = append(rows, r.records[frame].values(qs))
	}
	var members []estimate.Table
	var scales []float64
	for i := range rows[0] {
		s := make([]float64, len(rows))
		for k, row := range rows {
			s[k] = row[i]
		}
		t, scale := estimate.NewTable(s, e.spacing), 1.0
		if i < len(qs) {
			if e.tables, scale = append(e.tables, t), qs[i].Scale; !pooled(qs[i]) {
				continue
			}
		}
		if !math.IsNaN(t.Best[len(runs)-1]) {
			members, scales = append(members, t), append(scales, scale)
		}
	}
	e.pool = estimate.NewPool(members, scales, len(runs)-1)
	return e
}

// compareSteps measures the error in time, and how far it keeps to its order
// and is the same on two levels.
func (e *evidence) compareSteps(halvings []halving, frame int, qs pde.Quantities) {
	changeOn := func(h halving) []float64 {
		change := h.halved.records[frame].values(qs)
		floats.Sub(change, h.whole.records[frame].values(qs))
		return change
	}
	fine, coarse, again := changeOn(halvings[0]), changeOn(halvings[1]), changeOn(halvings[2])
	count := 0.0
	for i, change := range fine {
		unsteady, scale := math.Abs(change-coarse[i])+math.Abs(again[i]-coarse[i]/(1<<Order)), 1.0
		if math.IsNaN(unsteady) {
			continue
		}
		if i < len(qs) {
			if e.inTime[i], e.unsteady[i], scale = change, unsteady, qs[i].Scale; !pooled(qs[i]) {
				continue
			}
		}
		e.pooledTime, e.pooledUnsteady, count = e.pooledTime+math.Abs(change)/scale, e.pooledUnsteady+unsteady/scale, count+1
	}
	e.pooledTime, e.pooledUnsteady = e.pooledTime/max(1, count), e.pooledUnsteady/max(1, count)
	// Stability makes explicit steps shorter on each level, so they need no correction.
	if halvings[0].whole.Level.EulerStep == nil {
		e.gain = 1 / (1 - 1./(1<<Order))
	}
}

// allowForDivided allows for runs that divided the pilot's steps. Their error in
// time is not the pilot's, and extrapolation magnifies the difference.
func (e *evidence) allowForDivided(runs []*Run, pilot *Run) {
	for column := range runs {
		for k, weight := range estimate.ColumnWeights(column, e.spacing) {
			if len(runs[k].times) != len(pilot.times) {
				e.divided[column] += math.Abs(weight)
			}
		}
	}
}

// settle gives q, the quantity numbered i, its best value and its error. It
// returns q with the error in time alone.
func (e *evidence) settle(i int, q *pde.Quantity, fieldColumn int, erratic bool, tolerance float64) (inTime pde.Quantity) {
	column, inSpace := e.estimate(e.tables[i], e.pool, q.Scale, e.spacing)
	if erratic {
		column, inSpace = e.tables[i].Erratic(e.pool, q.Scale, e.spacing)
	}
	if math.IsInf(inSpace, 1) && q.Role == pde.Estimated {
		inSpace = math.Abs(q.Value)
	}
	changes := e.tables[i].Change
	if inSpace *= max(1, e.safety.Factor); e.safety.Floor > 0 {
		inSpace = max(inSpace, e.safety.Floor*slices.Max(changes[1:min(3, len(changes))]))
	}
	if q.Group == pde.Probes { // the fields should agree with it
		inSpace = max(inSpace, math.Abs(e.tables[i].Best[column]-e.tables[i].Best[fieldColumn]))
	}
	q.Value = e.tables[i].Best[column] + e.gain*e.inTime[i]
	noise := (estimate.RoundOff/10 + e.unseen) * max(math.Abs(q.Value), q.Scale)
	inTime = *q
	inTime.Error = (timeSafety+(1-min(1, e.gain)+e.divided[column])/2)*max(math.Abs(e.inTime[i]), e.pooledTime*q.Scale/2) +
		2*max(e.unsteady[i], e.pooledUnsteady*q.Scale/2)
	q.Error += inSpace + inTime.Error + noise
	estimate.ForgiveRoundOff(q, tolerance)
	inTime.Scale = q.Scale
	return inTime
}

func square(x float64) float64 { return x * x }
