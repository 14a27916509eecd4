package pde

import (
	"errors"

	"github.com/fempde/fempde/fem"
	"github.com/fempde/fempde/internal/scalar"
	"github.com/fempde/fempde/mesh"
)

// MinTolerance is the smallest tolerance that double precision can honour.
const MinTolerance = 1e-13

// Validate returns an [*InputError] if the settings contradict each other.
func (s *Settings) Validate() error {
	if s.Tolerance != 0 && !(s.Tolerance >= MinTolerance && s.Tolerance < 1) {
		return Refuse("tolerance", "%g is not between %g and 1", s.Tolerance, MinTolerance)
	}
	return firstError(s.Domain.validate, s.Time.validate, s.validateSteady, s.Mesh.validate, s.validateProbes)
}

func firstError(checks ...func() error) error {
	for _, check := range checks {
		if err := check(); err != nil {
			return err
		}
	}
	return nil
}

func (t Time) validate() error {
	switch {
	case !scalar.Finite(t.Start) || !scalar.Finite(t.End):
		return Refuse("time", "start and end must be finite")
	case t.End < t.Start:
		return Refuse("time.end", "%g is before the start, %g", t.End, t.Start)
	case t.Step < 0 || !scalar.Finite(t.Step):
		return Refuse("time.step", "%g is not a positive number", t.Step)
	}
	for k, time := range t.Outputs {
		if !(time >= t.Start && time <= t.End) {
			return Refuse("time.outputs", "%g is outside the run, from %g to %g", time, t.Start, t.End)
		}
		if k > 0 && time <= t.Outputs[k-1] {
			return Refuse("time.outputs", "%g follows %g: list each time once, in ascending order", time, t.Outputs[k-1])
		}
	}
	return nil
}

func (r Resolution) validate() error {
	given := 0
	for _, set := range []bool{r.Size != 0, len(r.Cells) > 0, r.Refine != nil} {
		if set {
			given++
		}
	}
	switch {
	case r.Degree < 0 || r.Degree > fem.MaxDegree:
		return Refuse("mesh.degree", "%d is not between 1 and the limit of %d", r.Degree, fem.MaxDegree)
	case given > 1:
		return Refuse("mesh", "give only one of size, cells and refine")
	case r.Size < 0 || !scalar.Finite(r.Size):
		return Refuse("mesh.size", "%g is not a positive number", r.Size)
	case r.Refine != nil && *r.Refine < 0:
		return Refuse("mesh.refine", "%d is negative", *r.Refine)
	}
	for _, cells := range r.Cells {
		if cells < 1 {
			return Refuse("mesh.cells", "%d is not positive", cells)
		}
	}
	return nil
}

func (s *Settings) validateProbes() error {
	if s.Probes.Len() == 0 {
		return nil
	}
	if len(s.Probes) != s.Domain.Dim {
		return Refuse("probes", "a probe has %d coordinates, but the domain has %d", len(s.Probes), s.Domain.Dim)
	}
	for i := range s.Probes.Len() {
		for k, x := range s.Probes.At(i) {
			if !scalar.Finite(x) {
				return Refuse("probes", "%v is not a finite point", s.Probes.At(i))
			} else if d := s.Domain; d.Shape != nil && !d.Bounded() && !d.Periodic[k] && (x < d.Box().Min[k] || x > d.Box().Max[k]) {
				return s.strayProbe(i)
			}
		}
	}
	return nil
}

// ShapeError turns an error from meshing a domain into an [*InputError].
func ShapeError(err error) error {
	var geometry *mesh.GeometryError
	var limit *mesh.LimitError
	switch {
	case errors.As(err, &limit):
		return Refuse("mesh", "%v", err)
	case errors.As(err, &geometry):
		return Refuse("domain", "%v", err)
	}
	return err
}

// CheckProbes refuses a probe that lies outside m, a mesh of the whole domain.
func (s *Settings) CheckProbes(m *mesh.Mesh) error {
	if s.Probes.Len() == 0 {
		return nil
	}
	locator := mesh.NewLocator(m)
	for i := range s.Probes.Len() {
		if cell, _, _ := locator.Locate(s.Probes[0][i], s.Probes[m.Dim-1][i]); cell < 0 {
			return s.strayProbe(i)
		}
	}
	return nil
}

func (s *Settings) strayProbe(i int) error {
	return Refuse("probes", "%v is outside the domain: move it inside or remove it", s.Probes.At(i))
}
