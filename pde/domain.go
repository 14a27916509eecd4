package pde

import (
	"math"
	"slices"

	"github.com/fempde/fempde/internal/scalar"
	"github.com/fempde/fempde/mesh"
)

// Domain is where an equation is posed: a shape with zero-flux walls, or the whole space.
// An end of an interval or a rectangle may be infinite. Of a domain that is not bounded
// the solver meshes as much as the tolerance needs.
type Domain struct {
	Dim int
	// Shape is nil for the whole space. A mesh may have periods of its own.
	Shape mesh.Shape
	// Periodic joins the two ends of an interval, or of a rectangle along each axis.
	Periodic [2]bool
}

// Line returns the whole real line.
func Line() Domain { return Domain{Dim: 1} }

// Plane returns the whole plane.
func Plane() Domain { return Domain{Dim: 2} }

// Within returns the domain that shape bounds.
func Within(shape mesh.Shape) Domain {
	whole := Domain{Dim: shape.Dimension()}
	if isBox(shape) && shape.Bounds() == whole.Box() {
		return whole
	}
	return Domain{Dim: whole.Dim, Shape: shape}
}

func isBox(shape mesh.Shape) bool {
	switch shape.(type) {
	case mesh.Interval, mesh.Rectangle:
		return true
	}
	return false
}

// IsBox reports whether the domain is the whole space, an interval or a rectangle.
func (d Domain) IsBox() bool { return d.Shape == nil || isBox(d.Shape) }

// Box returns the smallest box around a domain of one or two dimensions. Its ends may be infinite.
func (d Domain) Box() (box mesh.Box) {
	if d.Shape != nil {
		return d.Shape.Bounds()
	}
	for k := range min(d.Dim, 2) {
		box.Min[k], box.Max[k] = math.Inf(-1), math.Inf(1)
	}
	return box
}

// Bounded reports whether the domain has no infinite end.
func (d Domain) Bounded() bool {
	if !isBox(d.Shape) {
		return d.Shape != nil
	}
	box := d.Box()
	return !slices.ContainsFunc(append(box.Min[:], box.Max[:]...), func(end float64) bool { return math.IsInf(end, 0) })
}

// Part returns the bounded domain that has the ends of a box in place of any infinite ones.
func (d Domain) Part(box mesh.Box) Domain {
	if d.Bounded() {
		return d
	}
	own := d.Box()
	for k := range d.Dim {
		if scalar.Finite(own.Min[k]) {
			box.Min[k] = own.Min[k]
		}
		if scalar.Finite(own.Max[k]) {
			box.Max[k] = own.Max[k]
		}
	}
	if d.Shape = mesh.Rectangle(box); d.Dim == 1 {
		d.Shape = mesh.Interval{Min: box.Min[0], Max: box.Max[0]}
	}
	return d
}

// Periods returns the translations that join the domain's sides.
func (d Domain) Periods() (periods [][2]float64) {
	if m, ok := d.Shape.(*mesh.Mesh); ok {
		return m.Periods
	}
	for k, periodic := range d.Periodic {
		if period := [2]float64{}; periodic {
			period[k] = d.Box().Max[k] - d.Box().Min[k]
			periods = append(periods, period)
		}
	}
	return periods
}

// Mesh returns the coarsest mesh of a bounded domain, with its periods.
func (d Domain) Mesh() (*mesh.Mesh, error) {
	m, err := d.Shape.Triangulate(math.Inf(1))
	if err != nil {
		return nil, ShapeError(err)
	}
	return m.Periodic(d.Periods()...), nil
}

// Wrapper returns the function that moves points by whole periods into the domain, in place. It
// is safe for concurrent use, and nil if the domain has no periods.
func (d Domain) Wrapper() func(x Points) {
	if m, ok := d.Shape.(*mesh.Mesh); ok && len(m.Periods) > 0 {
		wrap := m.Wrapper()
		return func(x Points) {
			for i := range x.Len() {
				x[0][i], x[1][i] = wrap(x[0][i], x[1][i])
			}
		}
	} else if d.Periodic == [2]bool{} {
		return nil
	}
	box := d.Box()
	return func(x Points) {
		for k, coordinate := range x {
			lo, hi := box.Min[k], box.Max[k]
			for i, at := range coordinate {
				if d.Periodic[k] && (at < lo || at > hi) {
					coordinate[i] = min(max(at-(hi-lo)*math.Floor((at-lo)/(hi-lo)), lo), hi)
				}
			}
		}
	}
}

// Wrapped returns some points moved by whole periods into the domain. They are x itself if there are no periods.
func (d Domain) Wrapped(x Points) Points {
	wrap := d.Wrapper()
	if wrap == nil || len(x) != d.Dim {
		return x
	}
	wrapped := make(Points, len(x))
	for k := range x {
		wrapped[k] = slices.Clone(x[k])
	}
	wrap(wrapped)
	return wrapped
}

func (d Domain) validate() error {
	if d.Dim < 1 {
		return Refuse("domain", "none is given")
	}
	if d.Periodic != [2]bool{} && (!isBox(d.Shape) || d.Dim == 1 && d.Periodic[1]) {
		return Refuse("domain.periodic", "only the axes of an interval or a rectangle with finite ends can be periodic")
	}
	for k := 0; k < d.Dim && isBox(d.Shape); k++ {
		lo, hi, name := d.Box().Min[k], d.Box().Max[k], "xy"[k:k+1]
		if !(lo < hi) {
			return Refuse("domain."+name, "%s runs from %g to %g; give two ends, the smaller first", name, lo, hi)
		} else if d.Periodic[k] && !scalar.Finite(hi-lo) {
			return Refuse("domain.periodic", "%s runs from %g to %g, but a periodic axis cannot have an infinite end", name, lo, hi)
		}
	}
	return nil
}

// CheckAperiodic refuses periodic sides, for an equation that has none.
func (d Domain) CheckAperiodic() error {
	if d.Periods() != nil {
		return Refuse("domain.periodic", "only transport, fokker-planck and local svgd take periodic sides")
	}
	return nil
}
