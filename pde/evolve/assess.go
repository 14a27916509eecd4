package evolve

import (
	"math"
	"slices"

	"github.com/fempde/fempde/pde"
)

const (
	// roundOff is the error below which a number of order one never fails a run.
	roundOff = 2e-13
	// timeGain turns the change from halving the steps into the whole error in time.
	timeGain = 1 / (1 - 1./(1<<Order))
	// timeDoubt is the part of that correction, made on a coarse mesh, that may be wrong.
	timeDoubt = 0.5
)

// assess extrapolates the finest runs, and estimates every error.
func (c *climb) assess() *Result {
	runs := c.runs[max(0, len(c.runs)-window):]
	finest := runs[len(runs)-1]
	result := c.single(finest)
	result.Report.HasErrors = true
	c.scaleByRun(result.Report.Frames, finest.start.Quantities)
	result.Runs = slices.Clone(runs)
	if c.pilot != nil {
		result.Runs = slices.Concat([]*Run{c.pilot, c.halved}, runs)
	}
	tolerance, fields := c.Settings.Target(), 0.0
	for f, frame := range result.Report.Frames {
		e := newEvidence(runs, f, frame.Quantities)
		if c.pilot != nil {
			e.compareSteps(c.pilot.readings[f], c.halved.readings[f], frame.Quantities)
			e.doubtDivided(runs, c.pilot)
		}
		if finest.Level.EulerStep == nil {
			e.correction = 1
		}
		for i := range frame.Quantities {
			if q := &frame.Quantities[i]; q.Role != pde.Diagnostic {
				inTime := e.settle(i, q, tolerance)
				result.timeOnly = max(result.timeOnly, inTime.Excess(tolerance))
			}
		}
		column, err := table{change: e.pool, earlier: make([]float64, len(e.pool))}.estimate(e.pool, 1, e.spacing)
		fields = max(fields, err/tolerance)
		if result.Weights[f] = columnWeights(column, e.spacing); c.pilot != nil {
			result.Weights[f] = slices.Concat([]float64{-e.correction * timeGain, e.correction * timeGain}, result.Weights[f])
		}
	}
	_, result.excess = result.Report.Worst(tolerance)
	// The fields are worth one more level, but never a failure.
	if !c.Settings.NumbersOnly && result.excess <= 1 && fields > 1 && !c.polished {
		c.polished, result.excess = true, math.Nextafter(1, 2)
	}
	return result
}

// scaleByRun gives each run-scaled quantity its largest size as its scale.
func (l *Ladder) scaleByRun(frames []pde.Frame, start pde.Quantities) {
	for _, name := range l.RunScaled {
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

// evidence is what the runs say of one frame.
type evidence struct {
	spacing []float64
	// tables and inTime, the corrections for the steps, run over the quantities.
	tables []table
	inTime []float64
	pool   pool
	// pooledTime is the mean correction for the steps, relative to the scales.
	pooledTime float64
	// correction is 1 if the corrections are applied. It is 0 for explicit steps,
	// which stability makes shorter on every level than on the one before.
	correction float64
	// divided is, for each column, the weight of the runs that took steps of their own.
	divided []float64
}

// valuesIn returns what a reading gives for each of qs, or NaN.
func valuesIn(r Reading, qs pde.Quantities) []float64 {
	byPath := make(map[string]float64, len(r.Quantities))
	for _, q := range r.Quantities {
		byPath[q.Path()] = q.Value
	}
	values := make([]float64, len(qs))
	for i, q := range qs {
		var ok bool
		if values[i], ok = byPath[q.Path()]; !ok {
			values[i] = math.NaN()
		}
	}
	return values
}

// pooled reports whether q says anything of the accuracy of other numbers.
func pooled(q pde.Quantity) bool { return q.Role == pde.Held && q.Scale > 1e-9 }

func newEvidence(runs []*Run, frame int, qs pde.Quantities) *evidence {
	e := &evidence{inTime: make([]float64, len(qs)), divided: make([]float64, len(runs))}
	var rows [][]float64
	for _, r := range runs {
		e.spacing = append(e.spacing, r.Level.Spacing)
		rows = append(rows, append(valuesIn(r.readings[frame], qs), r.readings[frame].Witnesses...))
	}
	var members []table
	var scales []float64
	for i := range rows[0] {
		s := make(series, len(rows))
		for k, row := range rows {
			s[k] = row[i]
		}
		t, scale := newTable(s, e.spacing), 1.0
		if i < len(qs) {
			if e.tables, scale = append(e.tables, t), qs[i].Scale; !pooled(qs[i]) {
				continue
			}
		}
		if !math.IsNaN(t.best[len(runs)-1]) {
			members, scales = append(members, t), append(scales, scale)
		}
	}
	e.pool = newPool(members, scales, len(runs)-1)
	return e
}

func (e *evidence) compareSteps(whole, halved Reading, qs pde.Quantities) {
	before, after := valuesIn(whole, qs), valuesIn(halved, qs)
	sum, count := 0.0, 0.0
	for i, q := range qs {
		if change := after[i] - before[i]; change-change == 0 {
			if e.inTime[i] = timeGain * change; pooled(q) {
				sum, count = sum+math.Abs(change)/q.Scale, count+1
			}
		}
	}
	for i, w := range whole.Witnesses {
		if change := math.Abs(halved.Witnesses[i] - w); !math.IsNaN(change) {
			sum, count = sum+change, count+1
		}
	}
	e.pooledTime = sum / max(1, count)
}

// doubtDivided allows for runs that divided the pilot's steps. Their error in
// time is not the pilot's, and extrapolation magnifies the difference.
func (e *evidence) doubtDivided(runs []*Run, pilot *Run) {
	for column := range runs {
		for k, weight := range columnWeights(column, e.spacing) {
			if len(runs[k].times) != len(pilot.times) {
				e.divided[column] += math.Abs(weight)
			}
		}
	}
}

// settle gives q, the quantity numbered i, its best value and its error. It
// returns q with the error in time alone.
func (e *evidence) settle(i int, q *pde.Quantity, tolerance float64) (inTime pde.Quantity) {
	column, inSpace := e.tables[i].estimate(e.pool, q.Scale, e.spacing)
	if math.IsInf(inSpace, 1) && q.Role == pde.Estimated {
		inSpace = math.Abs(q.Value)
	}
	q.Value = e.tables[i].best[column] + e.correction*e.inTime[i]
	noise := roundOff * max(math.Abs(q.Value), q.Scale) / 10
	inTime = *q
	inTime.Error = (timeDoubt + e.divided[column]/2) * max(math.Abs(e.inTime[i]), 2*poolShare*e.pooledTime*q.Scale)
	if q.Error += inSpace + inTime.Error + noise; q.Group == "" && q.Error <= roundOff {
		q.Scale = max(q.Scale, roundOff/tolerance)
	}
	inTime.Scale = q.Scale
	return inTime
}
