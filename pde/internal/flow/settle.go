package flow

import (
	"math"
	"slices"

	"github.com/fempde/fempde/internal/audit"
	"github.com/fempde/fempde/internal/par"
	"github.com/fempde/fempde/internal/region"
	"github.com/fempde/fempde/mesh"
	"github.com/fempde/fempde/pde"
	"github.com/fempde/fempde/pde/internal/galerkin"
)

// relaxes reports whether the flow can be written for ρ over its equilibrium, once it is near that.
func (e *elements) relaxes() bool {
	return e.Response == nil && e.Autonomous && e.Time.Step == 0 && e.targetAt(e.end()) != nil
}

// settled reports whether a state is near the equilibrium or, in a long run, near that of its own wells.
func (e *elements) settled(state *galerkin.State) bool {
	// A run is long if it lasts longAfter times as long as it has taken to get so near, and as a well takes to even out.
	const near, longAfter = 0.02, 1000
	if e.normalised() != nil || state.Time == e.end() {
		return false
	}
	r := e.energiesOf(state, state.Sample())
	if r.free+e.targetAt(state.Time).logMass < near {
		return true
	}
	left := e.end() - state.Time
	return len(e.wells()) > 1 && r.dissipation < near*near*r.fisher && left > longAfter*max(state.Time-e.Time.Start, 1/r.fisher)
}

// relax takes both runs from their settled states through the remaining frames.
func (e *elements) relax(result *galerkin.Result, p precision) error {
	survey, from := e.targetAt(e.end()).survey, result.Last[0]
	m, err := e.coverWells(survey, from, p)
	if err != nil {
		return err
	}
	frames, logWeight := e.frames[len(result.Frames[0]):], shifted(e.logTarget, survey.Top)
	return par.Each(2, func(k int) error {
		states, err := galerkin.Relax(e.ctx, galerkin.Relaxation{Equation: e.equation(), LogWeight: logWeight, Shift: survey.Top, Mesh: m,
			Degree: e.degrees()[k], From: result.Last[k], Frames: frames, Accuracy: min(1e-7, p.inTime/100)})
		for _, state := range states {
			state.Cut, state.Leak = state.Cut+from.Cut, from.Leak
		}
		if result.Frames[k] = append(result.Frames[k], states...); k == 1 && len(states) > 0 {
			result.Unknowns = max(result.Unknowns, states[0].U.Space.Len())
		}
		if err != nil {
			return early(e.ctx, &pde.ToleranceError{Limit: "near equilibrium, " + err.Error()})
		}
		return nil
	})
}

func shifted(f pde.Func, by float64) pde.Func {
	return func(out []float64, x pde.Points, t float64) {
		f(out, x, t)
		for i := range out {
			out[i] = audit.Usable(out[i]) - by
		}
	}
}

// coverWells meshes the equilibrium, deep enough for the places where a state has mass, and for
// every barrier that mass may cross in the rest of the run.
func (e *elements) coverWells(survey *region.Survey, from *galerkin.State, p precision) (*mesh.Mesh, error) {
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
	deepest := max(survey.Deepest(), own-margin-math.Log1p(e.energiesOf(from, samples).fisher*(e.end()-from.Time)))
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
	cover, err := cover.Resolving(e.Target(), audit.Term{Func: e.Potential.Scaled(-1 / e.Temperature)})
	if err == nil && p.round > 0 {
		halvings := slices.Repeat([]int{p.round}, cover.Mesh.NumCells())
		cover, err = cover.Refine(halvings, slices.Repeat([]int{4 * p.round}, len(halvings)))
	}
	if err != nil {
		return nil, err
	}
	return cover.Mesh, nil
}
