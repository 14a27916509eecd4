package pde

import (
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/fempde/fempde/internal/scalar"
)

// Role says what is promised of a reported number.
type Role uint8

const (
	// Held numbers have an error estimate that must meet the tolerance.
	Held Role = iota
	// Estimated numbers have an error estimate, which may be of any size.
	Estimated
	// Diagnostic numbers describe the discrete solution and have no estimate.
	Diagnostic
)

// The groups into which a frame's quantities fall.
const (
	Observables = "observables"
	Probes      = "probes"
	ExactErrors = "exact_errors"
	// Exited and ExitRate hold a number for each exit of a diffusion.
	Exited   = "exited"
	ExitRate = "exit_rate"
)

// Quantity is one reported number.
type Quantity struct {
	// Group is empty, or a constant such as [Observables].
	Group string
	Name  string
	// Index is the number's place in a list or matrix of that name.
	Index []int
	Value float64
	// Error estimates the absolute error of Value.
	Error float64
	// Scale is what the tolerance is relative to.
	Scale float64
	Role  Role
}

// Path returns the dotted name of q, such as "probes.velocity.0.1".
func (q Quantity) Path() string {
	parts := []string{q.Group, q.Name}
	if q.Group == "" {
		parts = parts[1:]
	}
	for _, i := range q.Index {
		parts = append(parts, strconv.Itoa(i))
	}
	return strings.Join(parts, ".")
}

// Excess returns q's error as a multiple of what tolerance allows: q meets the
// tolerance if that is at most 1. It is +Inf for a number that is not finite.
func (q Quantity) Excess(tolerance float64) float64 {
	switch {
	case q.Role != Held:
		return 0
	case math.IsNaN(q.Error) || !scalar.Finite(q.Value):
		return math.Inf(1)
	case q.Error == 0:
		return 0
	}
	return q.Error / (tolerance * q.Scale)
}

// Quantities is a list of reported numbers.
type Quantities []Quantity

// Find returns the quantity with the given path.
func (qs Quantities) Find(path string) (Quantity, bool) {
	if i := slices.IndexFunc(qs, func(q Quantity) bool { return q.Path() == path }); i >= 0 {
		return qs[i], true
	}
	return Quantity{}, false
}

// Value returns the value with the given path, or NaN if there is none.
func (qs Quantities) Value(path string) float64 {
	if q, ok := qs.Find(path); ok {
		return q.Value
	}
	return math.NaN()
}

// Worst returns the quantity of the largest [Quantity.Excess], and that excess.
func (qs Quantities) Worst(tolerance float64) (worst Quantity, excess float64) {
	for _, q := range qs {
		if e := q.Excess(tolerance); e > excess {
			worst, excess = q, e
		}
	}
	return worst, excess
}

// Frame holds the numbers reported at one time.
type Frame struct {
	Time float64
	Quantities
}

// Seconds is the time that a solve spent in each phase.
type Seconds struct{ Total, Mesh, Assemble, Solve float64 }

// Report holds every number that a solve reports.
type Report struct {
	Equation string
	// Converged is false if a number misses the tolerance or the run ended early.
	Converged bool
	// HasErrors is false on a fixed mesh, where nothing is estimated.
	HasErrors bool
	// Discretisation names the method.
	Discretisation string
	// Unknowns is the size of the largest discretisation used.
	Unknowns int
	Seconds  Seconds
	Results  Quantities
	Frames   []Frame
	// Notes are sentences for the reader, such as the conventions in use.
	Notes []string
}

// Worst returns the largest [Quantity.Excess] in r, and a phrase that names
// its quantity and error.
func (r *Report) Worst(tolerance float64) (phrase string, excess float64) {
	worst, excess := r.Results.Worst(tolerance)
	where := ""
	for _, frame := range r.Frames {
		if q, e := frame.Worst(tolerance); e > excess {
			worst, excess, where = q, e, fmt.Sprintf(" at t = %g", frame.Time)
		}
	}
	return fmt.Sprintf("%s%s has an error of %.1g where %.1g is allowed",
		worst.Path(), where, worst.Error, tolerance*worst.Scale), excess
}

// Excuse makes an observable [Estimated] in a frame where it misses the tolerance, if its
// scale there is under a hundredth of a later frame's. A mode's weight that starts at 10⁻¹⁴
// then fails no run.
func (r *Report) Excuse(tolerance float64) {
	const negligible = 0.01
	later := map[string]float64{}
	for _, frame := range slices.Backward(r.Frames) {
		for i := range frame.Quantities {
			q := &frame.Quantities[i]
			if q.Group != Observables {
				continue
			}
			if q.Scale+q.Error < negligible*later[q.Name] && q.Excess(tolerance) > 1 {
				q.Role = Estimated
			}
			later[q.Name] = max(later[q.Name], q.Scale)
		}
	}
}

// Judge sets r.Converged, after [Report.Excuse]. If a number misses the tolerance it returns a
// [*ToleranceError] that names the number and the limit that the solver met.
func (r *Report) Judge(tolerance float64, limit string) error {
	r.Excuse(tolerance)
	phrase, excess := r.Worst(tolerance)
	if r.Converged = !r.HasErrors || excess <= 1; r.Converged {
		return nil
	}
	return &ToleranceError{Limit: phrase + "; " + limit}
}
