package region

import (
	"math"
	"slices"

	"github.com/fempde/fempde/mesh"
	"github.com/fempde/fempde/pde"
)

// zeros is a function in a frame's coordinates, as a mesh is cut along it.
type zeros struct {
	seam
	// ground and heart are those of the density.
	ground *Ground
	heart  point
}

func (s *Survey) zerosOf(function pde.Func, f frame, box mesh.Box) *zeros {
	return &zeros{seam{s.alone(function), f, box}, s.ground, s.heart}
}

// Zeros returns a function of so many coordinates, at one time, as a mesh is cut along it.
func Zeros(f pde.Func, dim int, t float64) mesh.Level {
	return &zeros{seam: seam{source: &Survey{ground: wholeSpace(dim), density: Density{Log: f, Time: t}}, frame: identity}}
}

func (z *zeros) At(x, y float64) float64 {
	p := z.frame.apply(point{x, y})
	values := [3]float64{p[0], p[1]}
	z.source.density.Log(values[2:], pde.Points{values[:1], values[1:2]}[:z.source.ground.Dim], z.source.density.Time)
	return values[2]
}

func (z *zeros) Bounds(box mesh.Box) (lo, hi float64) {
	first, d := z.frame.apply(box.Min), &z.source.density
	image := mesh.Box{Min: first, Max: first}
	for _, corner := range []point{box.Max, {box.Min[0], box.Max[1]}, {box.Max[0], box.Min[1]}} {
		image.Include(z.frame.apply(corner))
	}
	return d.Log.Bounds(image.Min[:], image.Max[:], d.Time, d.Time)
}

// coarsest is a region's first mesh before it follows any curve, in a frame's coordinates.
type coarsest struct {
	plain *mesh.Mesh
	shape mesh.Shape
}

// lay returns the mesh with edges along the seams and, as far as the budget allows it, layers along the guides.
// It returns the mesh without the layers too.
func (s *Survey) lay(c coarsest, f frame, level float64, b budget) (m, bare *mesh.Mesh) {
	if c.plain.Dim == 1 {
		m = s.alignedLine(c.plain, f)
		return m, m
	}
	var guides, beside, seams []*zeros
	box := c.plain.Bounds()
	if b.layered {
		guides, beside, seams = s.guides(box, f, level)
	} else {
		for _, function := range s.switches {
			seams = append(seams, s.zerosOf(function, f, box))
		}
	}
	m, curved := s.aligned(c, seams[:min(len(seams), maxSeamsInPlane)])
	if len(guides) > 0 {
		if finer, err := m.Triangulate(distance(box.Min, box.Max) / layeredCells); err == nil {
			m = finer
		}
	}
	// A curve that cannot be followed is left to refinement.
	cut := func(z *zeros) bool {
		const mostRounds = 24
		finer, err := m.CutWithin(z, mostRounds, m.NumCells()+maxAlignedCells)
		if err == nil {
			m = finer
		}
		return err == nil
	}
	var levels []mesh.Level
	for _, z := range guides {
		if cut(z) {
			levels = append(levels, z)
		}
	}
	for k := 0; k < len(curved) && b.curved; k++ {
		cut(curved[k])
	}
	if levels == nil {
		return m, m
	}
	return m.Layered(levels, func(path func(float64) [2]float64) []mesh.Rung { return s.profileOn(path, f, level).rungs(beside) }), m
}

// corners returns, in ascending order, the vertices at which a wall turns so that a solution can be singular.
func corners(m *mesh.Mesh) (vertices []int32) {
	for _, corner := range m.Corners() {
		if corner.Angle > 0.505*math.Pi {
			vertices = append(vertices, corner.Vertex)
		}
	}
	slices.Sort(vertices)
	return vertices
}
