package mesh

import (
	"cmp"
	"fmt"
)

// MaxCells is the largest number of cells that a shape is meshed into.
const MaxCells = 50_000_000

// LimitError reports a request for more than MaxCells cells.
type LimitError struct {
	// Cells is about how many cells the request needs.
	Cells float64
	// Thin says that narrow parts of the region need them, whatever the size.
	Thin bool

	// limit is set where [Options] lowered it.
	limit int
}

func (e *LimitError) Error() string {
	advice := "ask for larger cells"
	if e.Thin {
		advice = "well-shaped cells must be as small as the region is narrow, so widen or close its thin parts"
	}
	return fmt.Sprintf("a mesh of about %.3g cells is past the limit of %d; %s", e.Cells, cmp.Or(e.limit, MaxCells), advice)
}

// CheckLimit returns a *LimitError if cells exceeds MaxCells. Call it before
// Grid and Refine when the size comes from a user.
func CheckLimit(cells float64) error {
	if cells <= MaxCells {
		return nil
	}
	return &LimitError{Cells: cells}
}

// GeometryError reports a shape, a list of triangles or a size that describes
// no mesh.
type GeometryError struct {
	// Field names the argument at fault, such as "vertices", "holes" or "radius".
	Field string
	// Reason says what was found and what to do about it.
	Reason string
}

func (e *GeometryError) Error() string { return e.Reason }

func invalid(field, format string, args ...any) error {
	return &GeometryError{Field: field, Reason: fmt.Sprintf(format, args...)}
}

// checkSize refuses an edge length that is not positive.
func checkSize(size float64) error {
	if size > 0 {
		return nil
	}
	return invalid("size", "the mesh size is %g; it must be positive", size)
}
