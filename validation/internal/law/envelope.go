package law

import (
	"math"
	"slices"
	"sort"
)

// envelope is a function that is constant on each cell of a mesh, at the highest
// value that a density has at the cell's corners.
type envelope interface {
	mass() float64
	// place maps u from the unit cube, in place, so that uniform points come to be
	// distributed as the envelope. It returns the envelope's height there.
	place(u []float64) (height float64)
}

// simplices is the envelope on intervals or triangles.
type simplices struct {
	dim             int
	points          []float64
	cells           []int32
	heights, masses []float64 // masses is a running sum from zero
}

func newSimplices(dim int, points []float64, cells []int32, density []float64) *simplices {
	s := &simplices{dim: dim, points: points, masses: []float64{0}}
	for _, c := range alongCurve(dim, points, cells) {
		cell := cells[c*(dim+1):][:dim+1]
		height := 0.0
		for _, v := range cell {
			if density[v] > height && !math.IsInf(density[v], 1) {
				height = density[v]
			}
		}
		a, b := points[dim*int(cell[0]):], points[dim*int(cell[1]):]
		measure := b[0] - a[0]
		if dim == 2 {
			c := points[dim*int(cell[2]):]
			measure = ((b[0]-a[0])*(c[1]-a[1]) - (b[1]-a[1])*(c[0]-a[0])) / 2
		}
		if mass := height * math.Abs(measure); mass > 0 {
			s.cells, s.heights, s.masses = append(s.cells, cell...), append(s.heights, height), append(s.masses, s.mass()+mass)
		}
	}
	return s
}

// alongCurve returns the cells in the order of a Z-shaped curve, so that a run of them
// lies close together. That is what keeps a lattice evenly spread.
func alongCurve(dim int, points []float64, cells []int32) []int {
	const bits = 16
	lo, hi := [2]float64{math.Inf(1), math.Inf(1)}, [2]float64{math.Inf(-1), math.Inf(-1)}
	for i, v := range points {
		lo[i%dim], hi[i%dim] = min(lo[i%dim], v), max(hi[i%dim], v)
	}
	keys := make([]uint64, len(cells)/(dim+1))
	for c := range keys {
		for k := range dim {
			center := 0.0
			for _, v := range cells[c*(dim+1):][:dim+1] {
				center += points[dim*int(v)+k] / float64(dim+1)
			}
			place := uint64((center - lo[k]) / (hi[k] - lo[k]) * (1<<bits - 1))
			for bit := range bits {
				keys[c] |= place >> bit & 1 << (32 + 2*bit + k)
			}
		}
		keys[c] |= uint64(c)
	}
	slices.Sort(keys)
	order := make([]int, len(keys))
	for j, key := range keys {
		order[j] = int(uint32(key))
	}
	return order
}

func (s *simplices) mass() float64 { return s.masses[len(s.masses)-1] }

func (s *simplices) place(u []float64) float64 {
	c, r := invert(s.masses, u[0])
	cell := s.cells[c*(s.dim+1):]
	a, b := s.points[s.dim*int(cell[0]):], s.points[s.dim*int(cell[1]):]
	if s.dim == 1 {
		u[0] = a[0] + r*(b[0]-a[0])
		return s.heights[c]
	}
	r, across, third := math.Sqrt(r), u[1], s.points[2*cell[2]:]
	for k := range u {
		u[k] = a[k] + r*(b[k]-a[k]+across*(third[k]-b[k]))
	}
	return s.heights[c]
}

// boxes is the envelope on a tensor grid. A box has the number of its lowest node,
// and the last coordinate runs fastest.
type boxes struct {
	axes            [][]float64
	heights, masses []float64
}

// boxesOfNodes returns the envelope for some of the nodes of a tensor grid. The
// density is zero at the others.
func boxesOfNodes(dim int, points, density []float64) *boxes {
	axes, total := make([][]float64, dim), 1
	for k := range axes {
		for i := k; i < len(points); i += dim {
			if j, found := slices.BinarySearch(axes[k], points[i]); !found {
				axes[k] = slices.Insert(axes[k], j, points[i])
			}
		}
		total *= len(axes[k])
	}
	values := make([]float64, total)
	for i, rho := range density {
		node := 0
		for k, axis := range axes {
			node = node*len(axis) + sort.SearchFloat64s(axis, points[i*dim+k])
		}
		values[node] = max(0, rho)
	}
	return newBoxes(axes, values)
}

// newBoxes takes over the values at all the nodes of a grid.
func newBoxes(axes [][]float64, values []float64) *boxes {
	volumes, stride := slices.Repeat([]float64{1}, len(values)+1), len(values)
	for _, axis := range axes {
		stride /= len(axis)
		for first := 0; first < len(values); first += stride {
			j := first / stride % len(axis)
			if j == len(axis)-1 {
				clear(volumes[first+1:][:stride])
				continue
			}
			for i := first; i < first+stride; i++ {
				values[i] = max(values[i], values[i+stride])
				volumes[i+1] *= axis[j+1] - axis[j]
			}
		}
	}
	volumes[0] = 0
	for i, height := range values {
		volumes[i+1] = volumes[i] + height*volumes[i+1]
	}
	return &boxes{axes: axes, heights: values, masses: volumes}
}

func (b *boxes) mass() float64 { return b.masses[len(b.heights)] }

// place is Rosenblatt's map: each coordinate in turn inverts its distribution
// given those before. Being monotone, it keeps a lattice evenly spread.
func (b *boxes) place(u []float64) float64 {
	first, stride := 0, len(b.heights)
	for k, axis := range b.axes {
		lo, hi := b.masses[first], b.masses[first+stride]
		stride /= len(axis)
		target := min(lo+u[k]*(hi-lo), math.Nextafter(hi, math.Inf(-1)))
		j := sort.Search(len(axis)-2, func(j int) bool { return b.masses[first+(j+1)*stride] > target })
		first += j * stride
		lo, hi = b.masses[first], b.masses[first+stride]
		if hi > lo {
			u[k] = (target - lo) / (hi - lo)
		}
		u[k] = axis[j] + u[k]*(axis[j+1]-axis[j])
	}
	return b.heights[first]
}
