package flow

import (
	"fmt"
	"slices"

	"github.com/fempde/fempde/internal/region"
	"github.com/fempde/fempde/mesh"
	"github.com/fempde/fempde/pde"
	"github.com/fempde/fempde/pde/evolve"
)

// A thin barrier, a narrow window or a short pulse can slip between the nodes of
// every level, which then all agree on a wrong answer. So the bumps and seams of the
// formulas are followed to the places where such a detail could be, and each function
// is sampled there on every scale.

// detail is a place where a function changes within the given length along an axis.
type detail struct {
	at     []float64
	axis   int
	length float64
	// of is the function's number among those that were scanned.
	of int
}

const (
	// finestDetail is the least length that is looked for, relative to the start's.
	finestDetail = 1e-9
	// hiddenFrom is the size of a cell of level 0, in a detail's lengths, from which
	// it is graded toward the detail, and hopelessFrom that from which the finer
	// levels might all miss it.
	hiddenFrom, hopelessFrom = 1.5, 4
	// mostScans bounds the searches after each of which a mesh is graded.
	mostScans = 8
)

// coefficients returns the functions that drive the density.
func (f *Flow) coefficients() []pde.Func {
	if f.Potential != nil {
		return []pde.Func{f.Potential}
	}
	return f.Drift
}

func (s *solver) newScanner(box mesh.Box) scanner {
	s.scans++
	return scanner{dim: s.Domain.Dim, box: box, round: s.scans,
		finest: finestDetail * (s.start.box.Max[0] - s.start.box.Min[0]), faintest: max(s.Target()/100, 1e-11)}
}

// findDetails returns details in a box. Each call finds other points of a thin
// line, and other places of a detail that moves.
func (s *solver) findDetails(box mesh.Box) (found []detail) {
	functions := append(slices.Clone(s.coefficients()), s.initial)
	if s.Point != nil {
		functions = s.coefficients()
	}
	if s.Domain.Dim == 2 { // on the line, quadrature sees to these
		found, _ = s.findWindows(box)
	}
	for _, t := range s.scanTimes() {
		scan := s.newScanner(box)
		found = append(found, scan.details(landmarks(s.Bumps, s.Seams), functions, t)...)
	}
	// The mesh need not resolve a start that is not smooth, but it has to see it.
	for _, mode := range s.start.modes {
		for k := 0; k < s.Domain.Dim && s.Point == nil && s.start.texture != smooth && !mode.Singular; k++ {
			found = append(found, detail{at: mode.At[:s.Domain.Dim], axis: k, length: 2 * mode.Width})
		}
	}
	return slices.DeleteFunc(found, func(d detail) bool { return !s.ground.Contains(d.at[0], d.at[len(d.at)-1]) })
}

// findWindows returns the details of the observables in the frames, and whether they move.
func (s *solver) findWindows(box mesh.Box) (found []detail, move bool) {
	const mostFrames = 200
	scan := s.newScanner(box)
	at := func(t float64) []detail { return scan.details(landmarks(s.Bumps, s.Seams), s.observed(), t) }
	if len(s.Observables) == 0 {
		return nil, false
	}
	found = at(s.frames[0])
	for _, t := range []float64{s.frames[len(s.frames)/3], s.frames[len(s.frames)-1]} {
		move = move || !slices.EqualFunc(found, at(t), func(a, b detail) bool { return slices.Equal(a.at, b.at) })
	}
	for i := 1; move && i < min(len(s.frames), mostFrames); i++ {
		found = append(found, at(s.frames[i])...)
	}
	return found, move
}

// observed returns the observables' functions.
func (s *solver) observed() (functions []pde.Func) {
	for _, o := range s.Observables {
		functions = append(functions, o.Func)
	}
	return functions
}

// scanTimes returns the start and, if coefficients move, the end of the run and some
// times within it that differ from call to call.
func (s *solver) scanTimes() []float64 {
	first, last := s.Time.Start, s.frames[len(s.frames)-1]
	if s.Autonomous {
		return []float64{first}
	}
	times := []float64{first, last}
	for i := range 6 {
		times = append(times, first+(last-first)*golden(s.scans+i))
	}
	return times
}

// findPulses returns the details in time of the coefficients, as seen from a few
// points about the start.
func (s *solver) findPulses() (pulses []evolve.Pulse) {
	first, last := s.Time.Start, s.frames[len(s.frames)-1]
	if s.Autonomous || last == first {
		return nil
	}
	places := s.newScanner(s.start.box).seeds(3)
	for i := range places.Len() {
		inTime := func(functions []pde.Func) (wrapped []pde.Func) {
			for _, f := range functions {
				wrapped = append(wrapped, func(out []float64, times pde.Points, _ float64) {
					place := places.Slice(i, i+1)
					for j, t := range times[0] {
						f(out[j:j+1], place, max(first, min(t, last)))
					}
				})
			}
			return wrapped
		}
		scan := s.newScanner(mesh.Box{Min: [2]float64{first}, Max: [2]float64{last}})
		scan.dim, scan.finest = 1, finestDetail*(last-first)
		for _, d := range scan.details(landmarks(inTime(s.Bumps), inTime(s.Seams)), inTime(s.coefficients()), 0) {
			if d.length < s.maxStep()/4 {
				pulses = append(pulses, evolve.Pulse{At: d.at[0], Length: d.length})
			}
		}
	}
	return pulses
}

// tooThin gives up on a detail that no mesh within the limits is sure to see.
func tooThin(d detail) error {
	return &pde.ToleranceError{Limit: fmt.Sprintf("a formula has a detail about %.1g wide at %s, and there are too many such places for a mesh to follow: widen it",
		d.length, region.Format(d.at))}
}
