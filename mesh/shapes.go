package mesh

import (
	"context"
	"math"
)

// Polygon is the region inside Vertices and outside each of the Holes. Each list
// may run either way round and may repeat its first vertex at the end. Sides may
// touch in a point, but not cross or overlap.
type Polygon struct {
	Vertices [][2]float64
	Holes    [][][2]float64
}

// Dimension is 2.
func (Polygon) Dimension() int { return 2 }

// Bounds returns the smallest box around the polygon.
func (s Polygon) Bounds() Box {
	box := emptyBox()
	for _, p := range s.Vertices {
		box.include(vecOf(p))
	}
	return box
}

// Validate returns a *GeometryError that names the sides that cross, the hole
// that lies outside, or whatever else keeps the polygon from being a region.
func (s Polygon) Validate() error {
	d, err := s.draw()
	if err != nil {
		return err
	}
	pieces, err := d.arrange()
	if err != nil {
		return err
	}
	_, err = d.carve(pieces, nil)
	return err
}

// Triangulate is Generate with a size alone.
func (s Polygon) Triangulate(size float64) (*Mesh, error) { return generateUniform(s, size) }

func (s Polygon) draw() (*drawing, error) {
	d := newDrawing(s.Bounds())
	for ring, vertices := range append([][][2]float64{s.Vertices}, s.Holes...) {
		if err := d.addRing(ring, vertices); err != nil {
			return nil, err
		}
	}
	return d, nil
}

// Disc is the region inside a circle. Its meshes have curved cells along the rim.
type Disc struct {
	Center [2]float64
	Radius float64
}

// Dimension is 2.
func (Disc) Dimension() int { return 2 }

// Bounds returns the smallest box around the disc.
func (s Disc) Bounds() Box {
	x, y := s.Center[0], s.Center[1]
	return Box{Min: [2]float64{x - s.Radius, y - s.Radius}, Max: [2]float64{x + s.Radius, y + s.Radius}}
}

// Validate returns a *GeometryError unless the center is finite and the radius positive.
func (s Disc) Validate() error {
	switch {
	case !vecOf(s.Center).inRange():
		return invalid("center", "the center is %v; give two numbers below %g in size", vecOf(s.Center), maxCoordinate)
	case !(s.Radius >= 1/maxCoordinate && s.Radius <= maxCoordinate):
		return invalid("radius", "the radius is %g; it must be positive, between %g and %g", s.Radius, 1/maxCoordinate, maxCoordinate)
	case s.Radius < 1e4*s.Bounds().roundoff():
		return invalid("radius", "the radius %g is lost in the round-off of the center %v; move the origin nearer", s.Radius, vecOf(s.Center))
	}
	return nil
}

// Triangulate is Generate with a size alone.
func (s Disc) Triangulate(size float64) (*Mesh, error) { return generateUniform(s, size) }

func (s Disc) draw() (*drawing, error) {
	d := newDrawing(s.Bounds())
	d.strokes = []stroke{{curve: Circle(s), winding: 1}}
	d.area, d.perimeter = math.Pi*s.Radius*s.Radius, 2*math.Pi*s.Radius
	return d, s.Validate()
}

func (s Rectangle) draw() (*drawing, error) {
	if err := s.Validate(); err != nil {
		return nil, err
	}
	return Polygon{Vertices: [][2]float64{s.Min, {s.Max[0], s.Min[1]}, s.Max, {s.Min[0], s.Max[1]}}}.draw()
}

func generateUniform(shape Shape, size float64) (*Mesh, error) {
	if err := checkSize(size); err != nil {
		return nil, err
	}
	return Generate(context.Background(), shape, Options{Size: size})
}
