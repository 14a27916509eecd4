package flow

import (
	"math"
	"slices"

	"github.com/fempde/fempde/internal/audit"
	"github.com/fempde/fempde/internal/par"
	"github.com/fempde/fempde/internal/region"
	"github.com/fempde/fempde/internal/scalar"
	"github.com/fempde/fempde/pde"
	"github.com/fempde/fempde/pde/internal/galerkin"
)

// relaxes reports whether the flow can be written for ρ over its equilibrium, once it is near that.
func (e *elements) relaxes() bool {
	return e.Response == nil && e.MeanField == nil && e.Autonomous && e.Time.Step == 0 && e.targetAt(e.end()) != nil
}

// bulkShare is the density, over the peak, down to which a state is compared with the equilibrium.
const bulkShare = 1e-3

// settled reports whether a state is near the equilibrium or, in a long run, near that of its own wells.
func (e *elements) settled(state *galerkin.State, vacuum float64) bool {
	// A run is long if it lasts longAfter times as long as it has taken to get so near, and as a well takes to even out.
	const near, longAfter = 0.02, 1000
	if e.normalised() != nil || !e.relaxes() {
		return false
	}
	s, target, left := state.Sample(), e.targetAt(state.Time), e.end()-state.Time
	r := e.energiesOf(state, s, bulkShare)
	if !(r.free+target.logMass < near || len(e.wells()) > 1 && r.dissipation < near/2*r.fisher && left > longAfter*max(state.Time-e.Time.Start, 1/r.fisher)) {
		return false
	}
	// A tail that is far heavier than the equilibrium's, and than the noise there, would be lost.
	const noise = 30
	weight, values := galerkin.Weight{Log: e.logTarget, Shift: target.survey.Top}, make([]float64, len(s.W))
	local, peak := galerkin.Local(s.W, s.Density, weight.At(s.X), vacuum), slices.Max(s.Density)
	return !slices.ContainsFunc(append(e.observed(), nil), func(f pde.Func) bool {
		if f != nil {
			f(values, s.X, state.Time)
		}
		lost, size := 0.0, 0.0
		for i, rho := range s.Density {
			part := s.W[i]
			if f != nil {
				part *= math.Abs(values[i])
			}
			if size += part * math.Abs(rho); rho-local[i] > noise*vacuum*peak {
				lost += part * rho
			}
		}
		return lost > e.Target()/20*size && (f == nil || e.boundOf(f, state.Time) == math.Inf(1))
	})
}

// handoverError returns a function that bounds what an observable's mean at a later time has lost with the tails of a settled state.
func (e *elements) handoverError(state *galerkin.State, vacuum float64) func(f pde.Func, t float64) float64 {
	// Most of a tail would have come back in this many times as long as the state took to settle.
	const returnsAfter = 100
	v, weight := e.viewOf(state), galerkin.Weight{Log: e.logTarget, Shift: e.targetAt(state.Time).survey.Top}
	local, values := galerkin.Local(v.W, v.Samples.Density, weight.At(v.X), vacuum), make([]float64, len(v.W))
	return func(f pde.Func, t float64) float64 {
		evaluate(values, f, v.X, t)
		dropped := 0.0
		for i, value := range values {
			if part := v.W[i] * (v.Samples.Density[i] - local[i]) * math.Abs(value); scalar.Finite(part) {
				dropped += part
			}
		}
		return (math.Abs(dropped) + v.fringeError(values)) * min(1, returnsAfter*(state.Time-e.Time.Start)/(t-e.Time.Start))
	}
}

// relax takes both runs from their settled states through the remaining frames.
func (e *elements) relax(result *galerkin.Result, p precision) error {
	survey, from := e.targetAt(e.end()).survey, result.Last[0]
	cover, err := e.coverWells(survey, from, p)
	if err != nil {
		return err
	}
	const belowLevel, mostRounds = 3, 5
	// The start, if it is the state handed over, is read again as one more frame.
	frames, starts := e.frames[len(result.Frames[0]):], 0
	if from == result.First {
		frames, starts = append([]float64{from.Time}, frames...), 1
	}
	weight := &galerkin.Weight{Log: e.logTarget, Shift: survey.Top, Floor: math.Exp(max(cover.Level-belowLevel-survey.Top, -600))}
	var states [2][]*galerkin.State
	run := func(k int) (err error) {
		states[k], err = galerkin.Relax(e.ctx, galerkin.Relaxation{Equation: e.equation(), Weight: weight, Mesh: cover.Mesh,
			Degree: e.degrees()[k], From: result.Last[k], Frames: frames, Accuracy: min(1e-7, p.inTime/100), Vacuum: p.vacuum * e.start.faintness})
		return err
	}
	for round, before := 0, math.Inf(1); err == nil; round++ {
		if err = par.Each(2, run); err != nil || round == mostRounds {
			break
		}
		halvings, excess := galerkin.Halvings(states, from.Time, p.inTime)
		if excess <= 1 || excess > before/2 || len(halvings) > mostCells/8 {
			break
		}
		before = excess
		cover, err = cover.Refine(halvings, halvings)
	}
	for k, states := range states {
		if len(states) > 0 {
			if result.Frames[k] = append(result.Frames[k], states[starts:]...); starts > 0 {
				result.First = states[0]
			}
			result.Unknowns = max(result.Unknowns, states[0].U.Space.Len())
		}
	}
	if err != nil {
		return early(e.ctx, &pde.ToleranceError{Limit: "near equilibrium, " + err.Error()})
	}
	return nil
}

// coverWells meshes the equilibrium, deep enough for the places where a state has mass, and for
// every barrier that mass may cross in the rest of the run.
func (e *elements) coverWells(survey *region.Survey, from *galerkin.State, p precision) (*region.Region, error) {
	// The flow over a saddle is carried within this depth of it.
	margin := 3 - math.Log(p.vacuum)
	samples := from.Sample()
	h, peak := make([]float64, len(samples.W)), slices.Max(samples.Density)
	e.logTarget(h, samples.X, from.Time)
	// own is the log-weight that the state's peak would have, where it stands highest above the weight.
	own := survey.Top
	for i, rho := range samples.Density {
		if rho > 1e-2*peak {
			own = min(own, h[i]-math.Log(rho/peak))
		}
	}
	level := min(survey.Level(margin), own-margin)
	deepest := max(survey.Deepest(), own-margin-math.Log1p(e.energiesOf(from, samples, bulkShare).fisher*(e.end()-from.Time)))
	var cover *region.Region
	for joined := len(survey.Modes) == 1; ; {
		var err error
		if cover, err = survey.CoverBent(max(level, survey.Deepest())); err != nil {
			return nil, err
		}
		if joined || level <= deepest || cover.Whole() {
			break
		}
		// Once a mesh holds all the wells in one piece, one more step holds the saddles.
		_, pieces := cover.Mesh.Components()
		joined = pieces == 1 && !slices.ContainsFunc(survey.Modes, func(m region.Mode) bool { return m.Peak < level && m.Peak > deepest })
		level = max(deepest, level-margin)
	}
	return cover.Resolving(e.Target(), audit.Term{Func: e.Potential.Scaled(-1 / e.Temperature)})
}
