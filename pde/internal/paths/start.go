package paths

import (
	"cmp"
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"

	"github.com/fempde/fempde/mesh"
	"github.com/fempde/fempde/pde"
)

// Start is a density to be carried.
type Start struct {
	Dim  int
	Log  pde.Func
	Time float64
	// Top is about the highest log-density, and Boxes holds the mass. On the line they ascend.
	Top   float64
	Boxes []mesh.Box
}

// NewCloud returns the start on its boxes, halved until they meet a standard. It is nil if no few enough do.
func NewCloud(start Start, standard Standard) *Cloud {
	r := references()[start.Dim-1]
	sample := func(box mesh.Box) *Cloud {
		c, volume := &Cloud{X: pde.NewPoints(r.dim, r.size), Log: make([]float64, r.size), Labels: []mesh.Box{box}}, 1.0
		for k, coordinate := range c.X {
			half := (box.Max[k] - box.Min[k]) / 2
			for i := range coordinate {
				coordinate[i] = box.Min[k] + half*(1+r.nodes[[2]int{i % r.n, i / r.n}[k]])
			}
			volume *= half
		}
		start.Log(c.Log, c.X, start.Time)
		for i, w := range r.volumes {
			c.Log[i] -= start.Top
			c.Mass = append(c.Mass, w*volume*math.Exp(c.Log[i]))
		}
		return c
	}
	total := 0.0
	for _, box := range start.Boxes {
		total += floats.Sum(sample(box).Mass)
	}
	start.Top += math.Log(total)
	c, pending := &Cloud{X: make(pde.Points, r.dim)}, slices.Clone(start.Boxes)
	for slices.Reverse(pending); len(pending) > 0; {
		box := pending[len(pending)-1]
		pending = pending[:len(pending)-1]
		one := sample(box)
		if axis := standard.worstAxis(one, 0, field{}, math.Inf(1)); axis < 0 {
			c.add(one, 0)
		} else if pending = append(pending, halfOf(box, axis, 1), halfOf(box, axis, 0)); len(pending)+c.Cells() > maxCells[r.dim-1] {
			return nil
		}
	}
	total = floats.Sum(c.Mass)
	floats.Scale(1/total, c.Mass)
	floats.AddConst(-math.Log(total), c.Log)
	return c
}

// halfOf returns the lower or the upper half of a box along an axis.
func halfOf(box mesh.Box, axis, side int) mesh.Box {
	if middle := (box.Min[axis] + box.Max[axis]) / 2; side == 0 {
		box.Max[axis] = middle
	} else {
		box.Min[axis] = middle
	}
	return box
}

// BoxesOf returns boxes that hold a mesh, in the plane only as far as it lies within all. They are no larger
// than a few of its cells where it is fine.
func BoxesOf(m *mesh.Mesh, all mesh.Box) (boxes []mesh.Box) {
	const cellsPerBox = 48
	for c := range m.NumCells() {
		box := mesh.Box{Min: [2]float64{math.Inf(1), math.Inf(1)}, Max: [2]float64{math.Inf(-1), math.Inf(-1)}}
		for _, v := range m.Cell(c) {
			box.Include([2]float64{m.Point(v)[0], float64(m.Dim-1) * m.Point(v)[m.Dim-1]})
		}
		boxes = append(boxes, box)
	}
	if m.Dim == 1 {
		slices.SortFunc(boxes, func(a, b mesh.Box) int { return cmp.Compare(a.Min[0], b.Min[0]) })
		return boxes
	}
	var divide func(box mesh.Box, cells []mesh.Box, axis int) []mesh.Box
	divide = func(box mesh.Box, cells []mesh.Box, axis int) []mesh.Box {
		cells = slices.DeleteFunc(slices.Clone(cells), func(c mesh.Box) bool {
			return c.Min[0] >= box.Max[0] || c.Max[0] <= box.Min[0] || c.Min[1] >= box.Max[1] || c.Max[1] <= box.Min[1]
		})
		small := func(c mesh.Box) bool {
			return cellsPerBox*(c.Max[0]-c.Min[0])*(c.Max[1]-c.Min[1]) < (box.Max[0]-box.Min[0])*(box.Max[1]-box.Min[1])
		}
		if !slices.ContainsFunc(cells, small) {
			return []mesh.Box{box}[:min(1, len(cells))]
		}
		return append(divide(halfOf(box, axis, 0), cells, 1-axis), divide(halfOf(box, axis, 1), cells, 1-axis)...)
	}
	return divide(all, boxes, 0)
}
