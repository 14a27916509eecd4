package transport

import (
	"cmp"
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"

	"github.com/fempde/fempde/internal/audit"
	"github.com/fempde/fempde/internal/region"
	"github.com/fempde/fempde/pde"
)

// scene is the density and some rates at one time, with what is wanted of them.
// That decides how much of the density is meshed.
type scene struct {
	*run
	time   float64
	survey *region.Survey
	rates  rates
	// tolerance applies to the transport form and to the velocity at probes.
	tolerance float64
	probes    pde.Points
	// field is true if the whole velocity is to meet the tolerance, in L²(ρ).
	field bool
	// candidate, unless nil, is a velocity whose mismatch is wanted.
	candidate pde.VectorFunc
}

// frameScene returns the scene of a frame.
func (r *run) frameScene(survey *region.Survey, t float64, field bool) *scene {
	return &scene{run: r, time: t, survey: survey, rates: r.frameRates(survey, t), tolerance: r.Target(), probes: r.Probes, field: field}
}

// firstLevel returns the log-density down to which the region first reaches.
func (sc *scene) firstLevel() float64 {
	survey, margin := sc.survey, max(marginFor(sc.tolerance), sc.margin)
	level := min(survey.Level(margin), survey.IsolatedLevel(margin)-margin, sc.sourceLevel(margin)-margin)
	if sc.field {
		// Near the cut the velocity is wholly wrong, which costs the root of the mass there.
		level = min(level, survey.Top-max(32, 2*margin-8))
		if root := sc.ground.Root; root != nil {
			if lowest := sc.lowest(root, sc.time); lowest > survey.Top-120 {
				level = min(level, lowest-10)
			}
		}
	}
	return max(min(level, sc.probeLevel(&region.Tilt{})), survey.Deepest())
}

// probeLevel returns the level that is well below all probes, in a region with some tilt.
func (sc *scene) probeLevel(tilt *region.Tilt) float64 {
	level, margin := math.Inf(1), max(marginFor(sc.tolerance), sc.margin)
	for i, h := range sc.logDensities(sc.probes, sc.time) {
		if h += tilt.Of(sc.probes, i); h > sc.survey.Top-region.MaxDepth+margin {
			level = min(level, h-margin-2)
		}
	}
	return level
}

// logDensities returns the log-density at any number of points.
func (p *Problem) logDensities(x pde.Points, t float64) []float64 {
	h := make([]float64, x.Len())
	if len(h) > 0 {
		p.LogDensity(h, x, t)
	}
	return h
}

// sourceLevel returns the lowest log-density at a mode of another time into
// which mass is already flowing, as it is when a mixture's share starts from zero.
func (sc *scene) sourceLevel(margin float64) float64 {
	modes := append([]region.Mode{sc.survey.Modes[0]}, sc.hints...)
	x := pde.NewPoints(sc.Domain.Dim, len(modes))
	for i, mode := range modes {
		for k := range x {
			x[k][i] = mode.At[k]
		}
	}
	h, rate := make([]float64, len(modes)), make([]float64, len(modes))
	sc.Path(h, rate, x, sc.time)
	level := math.Inf(1)
	for i := 1; i < len(h); i++ {
		flow := math.Log(math.Abs(rate[i]-rate[0])*cmp.Or(sc.Time.End-sc.Time.Start, 1)) + h[i] - sc.survey.Top
		if h[i] < sc.survey.Top-margin && flow > -margin/2 {
			level = min(level, h[i])
		}
	}
	return level
}

func (sc *scene) weighting(level float64) *weighting {
	return newWeighting(sc.rates, sc.time, sc.survey.Top, level, sc.survey.Heart())
}

// resolving returns the region with cells that show every feature of the density and the rates.
func (sc *scene) resolving(r *region.Region) (*region.Region, error) {
	terms := []audit.Term{{Func: sc.LogDensity}}
	for k, f := range sc.rates.sources {
		if f == nil {
			continue
		}
		// A rate that is level among the mass may be nothing but a feature.
		const faint = 1e-9
		scale := faint * max(sc.rates.units[k], 1/cmp.Or(sc.Time.End-sc.Time.Start, 1))
		if values := aboutModes(f, sc.survey, sc.time); len(values) > 0 {
			scale = max(scale, slices.Max(values)-slices.Min(values))
		}
		terms = append(terms, audit.Term{Func: f, Scale: scale})
	}
	for k := 0; sc.candidate != nil && k < len(sc.CandidateVelocity); k++ {
		// The loss may be far below the speed's square, so a feature counts against the speed's error.
		f, speed := sc.CandidateVelocity[k], sc.survey.Modes[0].Width/cmp.Or(sc.Time.End-sc.Time.Start, 1)
		if size := floats.Norm(aboutModes(f, sc.survey, sc.time), math.Inf(1)); size > 0 {
			speed = size
		}
		terms = append(terms, audit.Term{Func: f, Scale: speed * math.Sqrt(sc.tolerance)})
	}
	return r.Resolving(sc.tolerance, terms...)
}
