package transport

import (
	"context"
	"fmt"
	"math"
	"slices"
	"sync"

	"github.com/fempde/fempde/internal/par"
	"github.com/fempde/fempde/internal/region"
	"github.com/fempde/fempde/pde"
)

// Solution is a solved path. It implements [pde.Solution].
type Solution struct {
	run    *run
	report *pde.Report
	frames []*frame

	// between keeps the latest solves at times that are no frame's.
	lock    sync.Mutex
	between []*frame
}

// Report returns the numbers and their error estimates.
func (s *Solution) Report() *pde.Report { return s.report }

// Evaluate returns the density, its logarithm, the score if the problem has
// one, the velocity and its potential ψ, whose mean is zero. At a time that is
// no frame's it first solves there.
//
// The velocity meets the tolerance in L²(ρ). Where the density is too small for
// it to have been computed, it is NaN and the point is not Inside.
func (s *Solution) Evaluate(ctx context.Context, x pde.Points, t float64) (*pde.Values, error) {
	if dim := s.run.Domain.Dim; len(x) != dim {
		return nil, pde.Refuse("points", "they have %d coordinates, but the domain has %d", len(x), dim)
	}
	f, err := s.frameAt(ctx, t)
	if err != nil {
		return nil, err
	}
	return s.run.evaluate(f, s.run.Domain.Wrapped(x), s.run.Score != nil), nil
}

func (s *Solution) frameAt(ctx context.Context, t float64) (*frame, error) {
	at := func(f *frame) bool { return f.time == t && f.potential != nil }
	if k := slices.IndexFunc(s.frames, at); k >= 0 {
		return s.frames[k], nil
	}
	span := s.run.Time
	if !(t >= span.Start && t <= span.End) {
		return nil, pde.Refuse("time", "%g is outside the run, from %g to %g", t, span.Start, span.End)
	}
	s.lock.Lock()
	k := slices.IndexFunc(s.between, at)
	if k >= 0 {
		defer s.lock.Unlock()
		return s.between[k], nil
	}
	s.lock.Unlock()
	f, err := s.solveAt(ctx, t)
	if err != nil {
		return nil, err
	}
	s.lock.Lock()
	defer s.lock.Unlock()
	s.between = append(s.between[max(0, len(s.between)-7):], f)
	return f, nil
}

// solveAt solves for the fields alone at time t.
func (s *Solution) solveAt(ctx context.Context, t float64) (*frame, error) {
	old := s.run
	r := &run{Problem: old.Problem, ground: old.ground, rate: old.rate, rateRounding: old.rateRounding, hints: slices.Clip(old.hints), margin: old.margin, surveys: map[float64]*region.Survey{}}
	r.NumbersOnly, r.Observables, r.Directions, r.CandidateVelocity, r.Exact = false, nil, nil, nil, pde.Exact{}
	if r.Mesh.Fixed() {
		if err := r.refix(ctx, s.frames[0]); err != nil {
			return nil, err
		}
	}
	f, err := r.frame(ctx, t)
	if err != nil {
		return nil, err
	}
	report := pde.Report{HasErrors: r.fixed == nil, Frames: []pde.Frame{{Time: t, Quantities: f.numbers}}}
	return f, report.Judge(r.Target(), f.limit)
}

// evaluate returns a frame's fields at x.
func (r *run) evaluate(f *frame, x pde.Points, withScore bool) *pde.Values {
	n, dim := x.Len(), len(x)
	values := &pde.Values{Inside: make([]bool, n)}
	add := func(name string, components int) []float64 {
		field := pde.Field{Name: name, Components: components, Values: make([]float64, n*max(1, components))}
		values.Fields = append(values.Fields, field)
		return field.Values
	}
	density, logDensity, velocity, potential := add("density", 0), add("log_density", 0), add("velocity", dim), add("potential", 0)
	var score []float64
	if withScore {
		score = add("score", dim)
	}
	par.For(n, 256, func(_, lo, hi int) {
		part, gradient := x.Slice(lo, hi), pde.NewPoints(dim, hi-lo)
		f.potential.Evaluate(potential[lo:hi], gradient, part)
		// Formulas are read only inside the domain.
		var places []int
		within := make(pde.Points, dim)
		for i := lo; i < hi; i++ {
			logDensity[i] = math.Inf(-1)
			if !math.IsNaN(potential[i]) || r.ground.Contains(x[0][i], x[dim-1][i]) {
				places = append(places, i)
				for k := range within {
					within[k] = append(within[k], x[k][i])
				}
			}
		}
		h, slopes := make([]float64, len(places)), pde.NewPoints(dim, len(places))
		if len(places) > 0 {
			r.LogDensity(h, within, f.time)
		}
		if len(places) > 0 && score != nil {
			r.Score(slopes, within, f.time)
		}
		for i := lo * dim; i < hi*dim; i++ {
			if velocity[i] = math.NaN(); score != nil {
				score[i] = math.NaN()
			}
		}
		for j, i := range places {
			if !math.IsNaN(h[j]) {
				logDensity[i], density[i] = h[j]-f.logNormalizer, math.Exp(h[j]-f.logNormalizer)
			}
			values.Inside[i] = h[j]+f.tilt.Of(x, i) >= f.floor && !math.IsNaN(potential[i])
			for k := range dim {
				if values.Inside[i] {
					velocity[i*dim+k] = gradient[k][i-lo]
				}
				if score != nil {
					score[i*dim+k] = slopes[k][j]
				}
			}
		}
		for i := lo; i < hi; i++ {
			if potential[i] -= f.mean; !values.Inside[i] {
				potential[i] = math.NaN()
			}
		}
	})
	return values
}

// modeColumns is the width of a stored mode: its place and its width.
const modeColumns = 3

// State returns, for each frame k, the potential and its mesh under "frameK_".
func (s *Solution) State() pde.State {
	state := pde.State{}
	for k, f := range s.frames {
		if f.potential == nil {
			continue
		}
		prefix := fmt.Sprintf("frame%d_", k)
		state.PutFunction(prefix, f.potential)
		state.PutFloats(prefix+"constants", []float64{f.time, f.logNormalizer, f.mean, f.floor}, 1)
		var modes []float64
		for _, mode := range f.modes {
			modes = append(modes, mode.At[0], mode.At[1], mode.Width)
		}
		state.PutFloats(prefix+"modes", modes, modeColumns)
		if f.tilt.Places != nil {
			state.PutFloats(prefix+"tilt", slices.Concat(f.tilt.Axis[:1], f.tilt.Places, f.tilt.Axis[1:], f.tilt.Values), 1+len(f.tilt.Places))
		}
	}
	return state
}

// Restore returns the solution of p that gave report and state.
func Restore(p Problem, report *pde.Report, state pde.State) (*Solution, error) {
	r, err := newRun(p)
	if err != nil {
		return nil, err
	}
	s := &Solution{run: r, report: report}
	for k := range report.Frames {
		prefix := fmt.Sprintf("frame%d_", k)
		potential, err := state.Function(prefix)
		if err != nil {
			return nil, err
		}
		constants, modes := state[prefix+"constants"].Floats, state[prefix+"modes"].Floats
		if len(constants) != 4 || len(modes) < modeColumns || potential.Space.Mesh.Dim != p.Domain.Dim {
			return nil, pde.Damaged(prefix + "constants")
		}
		f := &frame{time: constants[0], logNormalizer: constants[1], mean: constants[2], floor: constants[3], potential: potential}
		for ; len(modes) >= modeColumns; modes = modes[modeColumns:] {
			f.modes = append(f.modes, region.Mode{At: [2]float64(modes), Width: modes[2]})
		}
		if rows := state[prefix+"tilt"].Floats; len(rows) >= 6 {
			n := len(rows) / 2
			f.tilt = region.Tilt{Axis: [2]float64{rows[0], rows[n]}, Places: rows[1:n], Values: rows[n+1:]}
		}
		s.frames, r.hints = append(s.frames, f), append(r.hints, f.modes...)
	}
	return s, nil
}
