package mesh

import (
	"cmp"
	"math"
)

// Forecast returns about how many cells shape.Triangulate(size) would have,
// without making them. It is exact for an interval or a rectangle, and otherwise
// a low estimate that is close for a fine mesh.
func Forecast(shape Shape, size float64) (cells float64, err error) {
	if err := checkSize(size); err != nil {
		return 0, err
	}
	switch s := shape.(type) {
	case Interval:
		return pieces(s.Max-s.Min, size), s.Validate()
	case Rectangle:
		nx, ny := s.boxes(size)
		return 2 * nx * ny, s.Validate()
	case outlined:
		// A drawing's area means nothing until it is known not to cross itself.
		_, invalid := shape.Triangulate(math.Inf(1))
		d, err := s.draw()
		if err := cmp.Or(err, invalid); err != nil {
			return 0, err
		}
		return d.cells(size), nil
	}
	coarsest, err := shape.Triangulate(math.Inf(1))
	if err != nil {
		return 0, err
	}
	return coarsest.cellsAfterBisection(size), nil
}

// cells counts the lattice's cells in the drawing, or the edges around it.
func (d *drawing) cells(size float64) float64 {
	spacing := latticeSpacing * size
	return max(d.area/(equilateralArea*spacing*spacing), d.perimeter/size)
}

// cellsAfterBisection counts the pieces of each cell by itself, and so leaves out
// the cuts that keep neighbours conforming.
func (m *Mesh) cellsAfterBisection(size float64) (cells float64) {
	for c := range m.NumCells() {
		halvings := max(0, math.Ceil(math.Log2(m.Diameter(c)/size*(1-1e-14))))
		if m.Dim == 1 {
			cells += math.Exp2(halvings)
			continue
		}
		// The pieces soon repeat their shapes, and then each halving of the size makes four of one.
		skipped := max(0, halvings-3)
		a, b, d := m.triangle(c)
		cells += math.Exp2(2*skipped) * bisections(a, b, d, size*math.Exp2(skipped)*(1+1e-14))
	}
	return cells
}

// bisections counts the pieces that cutting longest edges leaves of a triangle.
func bisections(a, b, c vec, size float64) float64 {
	switch ab, bc, ca := b.sub(a).norm2(), c.sub(b).norm2(), a.sub(c).norm2(); {
	case !(max(ab, bc, ca) > size*size):
		return 1
	case ab < max(bc, ca):
		return bisections(b, c, a, size)
	}
	return bisections(a, a.mid(b), c, size) + bisections(a.mid(b), b, c, size)
}
