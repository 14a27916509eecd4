package pde

import (
	"cmp"
	"errors"
	"math"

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
	if s.Domain.Dim < 1 {
		return Refuse("domain", "none is given")
	}
	return firstError(s.Time.validate, s.Mesh.validate, s.validateProbes)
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
		for _, x := range s.Probes.At(i) {
			if !scalar.Finite(x) {
				return Refuse("probes", "%v is not a finite point", s.Probes.At(i))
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
			return Refuse("probes", "%v is outside the domain: move it inside or remove it", s.Probes.At(i))
		}
	}
	return nil
}

// CheckSize refuses a fixed mesh that region cannot have, or one with more than
// [MaxUnknowns] unknowns, without building it. If the region is nil, only a grid's size can be told.
func (s *Settings) CheckSize(region mesh.Shape) error {
	key, cells, unknowns, err := s.size(region)
	if err == nil && (unknowns > MaxUnknowns || mesh.CheckLimit(cells) != nil) {
		return Refuse(key, "%.3g cells with %.3g unknowns are past the limit of %d cells or %d unknowns: use a coarser mesh",
			cells, unknowns, mesh.MaxCells, MaxUnknowns)
	}
	return err
}

// LeastUnknowns returns a lower bound on the unknowns of the fixed mesh of region,
// without building it, for an equation with a limit of its own. It is zero if
// there is no such mesh.
func (s *Settings) LeastUnknowns(region mesh.Shape) float64 {
	_, _, unknowns, _ := s.size(region) // FixedMesh tells why there is none
	return unknowns
}

// size returns the fewest cells and unknowns of the fixed mesh, and the key that fixes it.
func (s *Settings) size(region mesh.Shape) (key string, cells, unknowns float64, err error) {
	r, dim := s.Mesh, min(s.Domain.Dim, 2)
	if region != nil {
		dim = region.Dimension()
	}
	if n := len(r.Cells); n > 0 {
		if err := checkGrid(region, r.Cells); err != nil {
			return "", 0, 0, err
		}
		key, cells = "mesh.cells", []float64{float64(r.Cells[0]), 2 * float64(r.Cells[0]) * float64(r.Cells[n-1])}[dim-1]
	} else if region != nil && r.Fixed() {
		m, err := region.Triangulate(math.Inf(1))
		if err != nil {
			return "", 0, 0, ShapeError(err)
		}
		key, cells = r.count(m)
	}
	return key, cells, cells * math.Pow(float64(max(1, r.Degree)), float64(dim)) / float64(dim), nil
}

// count returns the fewest cells that Size or Refine makes of the coarsest mesh
// m, and the key that says so.
func (r Resolution) count(m *mesh.Mesh) (key string, cells float64) {
	if r.Size == 0 {
		return "mesh.refine", float64(m.NumCells()) * math.Pow(2, float64(m.Dim)*float64(*r.Refine))
	}
	measure := 0.0
	for c := range m.NumCells() {
		measure += m.Measure(c)
	}
	// An equilateral triangle is the largest cell with no longer edge.
	return "mesh.size", measure / []float64{r.Size, math.Sqrt(3) / 4 * r.Size * r.Size}[m.Dim-1]
}

// FixedMesh returns the mesh of region that s.Mesh fixes, unless
// [Settings.CheckSize] refuses it.
func (s *Settings) FixedMesh(region mesh.Shape) (*mesh.Mesh, error) {
	if err := s.CheckSize(region); err != nil {
		return nil, err
	}
	if len(s.Mesh.Cells) > 0 {
		return grid(region, s.Mesh.Cells), nil
	}
	m, err := region.Triangulate(cmp.Or(s.Mesh.Size, math.Inf(1)))
	if err != nil {
		return nil, ShapeError(err)
	}
	if s.Mesh.Refine != nil {
		for range *s.Mesh.Refine {
			m, _ = m.Refine()
		}
	}
	return m, nil
}

func checkGrid(region mesh.Shape, cells []int) error {
	switch region.(type) {
	case nil:
	case mesh.Interval, mesh.Rectangle:
		if len(cells) > region.Dimension() {
			return Refuse("mesh.cells", "%d counts are given for %d axes", len(cells), region.Dimension())
		}
	default:
		return Refuse("mesh.cells", "only an interval, a rectangle or the whole space has a grid: give size or refine")
	}
	return nil
}

// grid divides a region that checkGrid has passed.
func grid(region mesh.Shape, cells []int) *mesh.Mesh {
	if interval, ok := region.(mesh.Interval); ok {
		return interval.Grid(cells[0])
	}
	return region.(mesh.Rectangle).Grid(cells[0], cells[len(cells)-1])
}
