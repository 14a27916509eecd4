package transport

import (
	"context"
	"fmt"
	"maps"
	"math"
	"slices"

	"github.com/fempde/fempde/internal/audit"
	"github.com/fempde/fempde/internal/quad"
	"github.com/fempde/fempde/pde"
)

const (
	// stepsPerPanel is how many of the audit's time steps a first panel may span. Its rule has more points than that.
	stepsPerPanel = 6
	// maxPanels bounds the first panels.
	maxPanels = 2000
	// breakWidth is that of the panel which holds a kink in time, so that its neighbours' ends lie on their own sides.
	breakWidth = 4e-14
)

// firstPanels cuts the run at the path's kinks in time, and until no pulse fits between a panel's points.
func (q *timeQuadrature) firstPanels(ctx context.Context) (panels []*panel, err error) {
	space, span := q.ground.Space(), q.Time
	terms := []audit.Term{{Func: q.LogDensity}, {Func: q.Candidate, Scale: 1 / (span.End - span.Start)}}
	for _, f := range q.CandidateVelocity {
		terms = append(terms, audit.Term{Func: f, Scale: math.Sqrt(q.Target()) * q.hints[0].Width / (span.End - span.Start)})
	}
	steps, err := space.Features(ctx, audit.Query{Terms: terms, Start: span.Start, End: span.End, Along: audit.Steps, Integrals: true, Lift: true,
		Tolerance: q.Target(), Weight: q.LogDensity, LogMass: q.leastLogMass, Frame: q.axes})
	if err != nil {
		return nil, err
	}
	breaks, err := space.Breaks(ctx, append([]pde.Func{q.LogDensity}, q.candidates()...), span.Start, pde.TimeAxis, span.Start, span.End)
	if err != nil {
		return nil, err
	}
	ends := []float64{0}
	for _, t := range breaks {
		if s := q.stretch.parameter(t); s > ends[len(ends)-1]+breakWidth && s < 1-breakWidth {
			ends = append(ends, s-breakWidth/2, s+breakWidth/2)
		}
	}
	var add func(from, to float64)
	add = func(from, to float64) {
		start, _ := q.stretch.at(from)
		end, _ := q.stretch.at(to)
		if end-start > stepsPerPanel*steps.Step(start, end) && to-from > 100*breakWidth && len(panels) <= maxPanels {
			add(from, (from+to)/2)
			add((from+to)/2, to)
			return
		}
		panels = append(panels, &panel{from: from, to: to, rule: quad.ClenshawCurtis(firstRule)})
	}
	for k, to := range append(ends[1:], 1) {
		add(ends[k], to)
	}
	if len(panels) > maxPanels {
		return nil, &pde.ToleranceError{Limit: fmt.Sprintf("the path has so many pulses, waves or kinks in time that the action needs over %d panels: shorten the run", maxPanels)}
	}
	return panels, nil
}

// leastLogMass returns the least logarithm of the mass in the surveys about some times.
func (r *run) leastLogMass(from, to float64) float64 {
	times := slices.Sorted(maps.Keys(r.surveys))
	first, _ := slices.BinarySearch(times, from)
	least := math.Inf(1)
	for _, t := range times[max(first-1, 0):] {
		if least = min(least, r.surveys[t].LogMass); t >= to {
			break
		}
	}
	return least
}

// parameter is the inverse of at.
func (m stretch) parameter(t float64) float64 {
	share := (t - m.start) / (m.end - m.start)
	return (math.Log1p(share/m.before) - math.Log1p(-share/(1+m.after))) / (math.Log1p(1/m.before) + math.Log1p(1/m.after))
}
