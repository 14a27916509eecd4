package pde

import (
	"cmp"
	"math"

	"github.com/fempde/fempde/internal/huge"
	"github.com/fempde/fempde/mesh"
)

// CheckSize refuses a fixed mesh that region cannot have, or one with more than
// [MaxUnknowns] unknowns, without building it. If the region is nil, only a grid's size can be told.
func (s *Settings) CheckSize(region mesh.Shape) error {
	_, _, err := s.checkedSize(region)
	return err
}

// checkedSize is CheckSize, with the cells that it has counted and the key that fixes them.
func (s *Settings) checkedSize(region mesh.Shape) (key string, cells float64, err error) {
	key, cells, unknowns, err := s.size(region)
	if err == nil && (unknowns > MaxUnknowns || mesh.CheckLimit(cells) != nil) {
		err = Refuse(key, "%.3g cells with %.3g unknowns are past the limit of %d cells or %d unknowns: use a coarser mesh",
			cells, unknowns, mesh.MaxCells, MaxUnknowns)
	}
	return key, cells, err
}

// LeastUnknowns returns a close lower bound on the unknowns of the fixed mesh of region,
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
	} else if region != nil && r.Fixed() && (Domain{Shape: region}).Bounded() {
		if key, cells, err = r.count(region); err != nil {
			return "", 0, 0, ShapeError(err)
		}
	}
	return key, cells, cells * math.Pow(float64(max(1, r.Degree)), float64(dim)) / float64(dim), nil
}

// count returns the cells that Size or Refine makes of region, and the key that says so.
func (r Resolution) count(region mesh.Shape) (key string, cells float64, err error) {
	if r.Size > 0 {
		cells, err = mesh.Forecast(region, r.Size)
		return "mesh.size", cells, err
	}
	m, err := region.Triangulate(math.Inf(1))
	if err != nil {
		return "", 0, err
	}
	return "mesh.refine", float64(m.NumCells()) * math.Pow(2, float64(m.Dim)*float64(*r.Refine)), nil
}

// FixedMesh returns the mesh of region that s.Mesh fixes, unless
// [Settings.CheckSize] refuses it or the memory cannot hold it.
func (s *Settings) FixedMesh(region mesh.Shape) (*mesh.Mesh, error) {
	key, cells, err := s.checkedSize(region)
	if err != nil {
		return nil, err
	}
	// A mesh's edges, which nearly every use of it needs, take most of this.
	const bytesPerCell = 60
	if err := huge.Check(bytesPerCell * cells); err != nil {
		return nil, Refuse(key, "%v: use a coarser mesh", err)
	}
	if len(s.Mesh.Cells) > 0 {
		return grid(region, s.Mesh.Cells).Periodic(s.Domain.Periods()...), nil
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
	return m.Periodic(s.Domain.Periods()...), nil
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
