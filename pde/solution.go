package pde

import "context"

// Solution is a solved problem.
type Solution interface {
	// Report returns the numbers and their error estimates.
	Report() *Report
	// Fields returns every frame's fields at the vertices of one mesh.
	Fields(ctx context.Context) (*Fields, error)
	// Evaluate returns the fields at the points x, as accurate as probes, in
	// the frame at time t.
	Evaluate(ctx context.Context, x Points, t float64) (*Values, error)
	// State returns the arrays from which the equation's Restore function,
	// given the same problem and report, rebuilds the solution without solving.
	State() State
}

// Density is [Solution.Evaluate] for a caller that needs only the density. A solution that
// can find that sooner has a method of this name, and then leaves the other fields out.
func Density(ctx context.Context, s Solution, x Points, t float64) (*Values, error) {
	if alone, ok := s.(interface {
		Density(context.Context, Points, float64) (*Values, error)
	}); ok {
		return alone.Density(ctx, x, t)
	}
	return s.Evaluate(ctx, x, t)
}

// Field holds one frame of a named field.
type Field struct {
	Name string
	// Components is zero for a scalar field, and the dimension for a vector field.
	Components int
	// Values runs over the points, then over each point's components.
	Values []float64
}

// Values holds the fields at a list of points.
type Values struct {
	// Inside tells which points lie where the solution is known.
	Inside []bool
	// Fields begins with "density".
	Fields []Field
}

// Field returns the values of the named field, or nil.
func (v *Values) Field(name string) []float64 { return find(v.Fields, name) }

// Fields holds a solution's frames on one mesh, for files and pictures.
type Fields struct {
	// Dim is the number of coordinates of a point.
	Dim    int
	Points []float64
	// Cells holds Dim+1 point numbers a cell. It is empty above two dimensions.
	Cells []int32
	// Weights times a frame's density sum to its mass, less any singular mass.
	Weights []float64
	Times   []float64
	// Frames holds the fields at each time, beginning with "density".
	Frames [][]Field
	// Extra holds further arrays that belong to no frame.
	Extra State
}

// Field returns the values of the named field in one frame, or nil.
func (f *Fields) Field(frame int, name string) []float64 { return find(f.Frames[frame], name) }

func find(fields []Field, name string) []float64 {
	for _, field := range fields {
		if field.Name == name {
			return field.Values
		}
	}
	return nil
}

// Array is a row-major array of floats or, if Floats is nil, of integers.
type Array struct {
	Shape  []int
	Floats []float64
	Ints   []int32
}

// State is a set of named arrays.
type State map[string]Array
