package pde

import (
	"slices"
)

// DefaultTolerance is the tolerance of a [Settings] that gives none.
const DefaultTolerance = 1e-4

// MaxUnknowns is the most unknowns that a solve may have.
const MaxUnknowns = 50_000_000

// Resolution overrides the solver's choice of discretisation. Degree alone
// fixes the degree and keeps the refinement. Size, Cells or Refine fixes the
// mesh: there is then one solve, and no error estimate.
type Resolution struct {
	Degree int
	// Size is the longest edge.
	Size float64
	// Cells is the number of grid cells along each axis; one entry serves all.
	Cells []int
	// Refine, if set, is the number of uniform refinements of the shape's
	// coarsest mesh.
	Refine *int
}

// Fixed reports whether r fixes the mesh.
func (r Resolution) Fixed() bool { return r.Size > 0 || len(r.Cells) > 0 || r.Refine != nil }

// Time is the span of a run and the times of its frames.
type Time struct {
	Start, End float64
	// Outputs are the frames' times, ascending. None means 11 even times.
	Outputs []float64
	// Step, if positive, fixes the time step, whose error is then not estimated.
	Step float64
}

// Frames returns the times of the frames.
func (t Time) Frames() []float64 {
	if len(t.Outputs) > 0 {
		return t.Outputs
	}
	if t.End == t.Start {
		return []float64{t.Start}
	}
	times := make([]float64, 11)
	for k := range times {
		times[k] = t.Start + (t.End-t.Start)*float64(k)/10
	}
	times[10] = t.End
	return slices.Compact(times) // a run may be only a few floats long
}

// Exact holds known fields, against which errors are reported.
type Exact struct {
	// LogDensity is the logarithm of the density, which need not be normalised.
	LogDensity Func
	Velocity   VectorFunc
}

// Settings is the part of a problem that every equation has.
type Settings struct {
	Domain Domain
	Time   Time
	// Steady, if set, takes the place of Time.
	Steady *Steady
	// Tolerance bounds each reported number's error, relative to its scale.
	Tolerance   float64
	Mesh        Resolution
	Probes      Points
	Observables []Observable
	Exact       Exact
	// NumbersOnly says that only the report will be read, so the solver need not
	// refine for the sake of the fields.
	NumbersOnly bool
	// Progress, if set, is told the current stage and the share of it that is
	// done. It may be called from several goroutines.
	Progress func(stage string, done float64)
}

// Target returns the tolerance in force.
func (s *Settings) Target() float64 {
	if s.Tolerance > 0 {
		return s.Tolerance
	}
	return DefaultTolerance
}

// Tell passes progress on, if anyone listens.
func (s *Settings) Tell(stage string, done float64) {
	if s.Progress != nil {
		s.Progress(stage, done)
	}
}
