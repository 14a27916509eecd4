package langevin

import (
	"slices"

	"gonum.org/v1/gonum/floats"

	"github.com/fempde/fempde/internal/par"
	"github.com/fempde/fempde/pde"
	"github.com/fempde/fempde/pde/langevin/internal/slab"
)

// factor is the mesh of one marginal: a line, or the nodes of a rectangular grid
// that carry mass. Cut along diagonals, that grid is a mesh of right triangles,
// whose linear elements with lumped mass couple only neighbours along the axes.
type factor struct {
	lines []line
	// index gives the node at each place of the full grid, row-major, or −1.
	index []int32
	// places gives each node's place on each line.
	places [][2]int
	points pde.Points
	volume []float64
}

// newFactor returns the nodes of the lines' grid at whose places keep is true.
func newFactor(lines []line, keep func(at int) bool) *factor {
	f := &factor{lines: lines, points: make(pde.Points, len(lines))}
	for at := range len(lines[0].Nodes) * f.columns() {
		if !keep(at) {
			f.index = append(f.index, -1)
			continue
		}
		place, volume := [2]int{at / f.columns(), at % f.columns()}, 1.0
		for a, l := range lines {
			f.points[a], volume = append(f.points[a], l.Nodes[place[a]]), volume*l.Widths[place[a]]
		}
		f.index = append(f.index, int32(len(f.places)))
		f.places, f.volume = append(f.places, place), append(f.volume, volume)
	}
	return f
}

func everywhere(int) bool { return true }

func (f *factor) size() int { return len(f.places) }

// columns returns the number of places on the second line, or 1 if there is none.
func (f *factor) columns() int {
	if len(f.lines) == 1 {
		return 1
	}
	return len(f.lines[1].Nodes)
}

// node returns the node at a place, or −1.
func (f *factor) node(place [2]int) int {
	if min(place[0], place[1]) < 0 || place[0] >= len(f.lines[0].Nodes) || place[1] >= f.columns() {
		return -1
	}
	return int(f.index[place[0]*f.columns()+place[1]])
}

// neighbour returns the node that lies some steps from node i along an axis, or −1.
func (f *factor) neighbour(i, axis, steps int) int {
	place := f.places[i]
	place[axis] += steps
	return f.node(place)
}

// grid is a product of factors. Arrays over it are row-major.
type grid struct {
	factors []*factor
	views   []slab.View
	size    int
	// lines has the line of every coordinate.
	lines []line
	// diagonals lists pairs of coordinates with the same line, on whose diagonal
	// the density has a kink.
	diagonals [][2]int
}

func newGrid(factors []*factor) *grid {
	g, shape := &grid{factors: factors, size: 1}, make([]int, len(factors))
	for k, f := range factors {
		shape[k], g.size = f.size(), g.size*f.size()
		g.lines = append(g.lines, f.lines...)
	}
	for k := range factors {
		g.views = append(g.views, slab.NewView(shape, k))
	}
	return g
}

// fullGrid returns the grid of all places of the lines.
func fullGrid(lines []line) *grid {
	factors := make([]*factor, len(lines))
	for a := range lines {
		factors[a] = newFactor(lines[a:a+1], everywhere)
	}
	return newGrid(factors)
}

func (g *grid) dim() int { return len(g.lines) }

// fill sets x to the nodes that are numbered from lo on.
func (g *grid) fill(x pde.Points, lo int) {
	run := g.size // the number of successive nodes that share a node of the factor
	for _, f := range g.factors {
		run /= f.size()
		for _, coordinate := range f.points {
			out, i, left := x[0], lo/run%f.size(), run-lo%run
			for j := range out {
				out[j] = coordinate[i]
				if left--; left == 0 {
					if i, left = i+1, run; i == len(coordinate) {
						i = 0
					}
				}
			}
			x = x[1:]
		}
	}
}

// point returns the coordinates of a node.
func (g *grid) point(at int) []float64 {
	x := pde.NewPoints(g.dim(), 1)
	g.fill(x, at)
	return x.At(0)
}

// batch is the number of nodes at which a function is called at a time.
const batch = 4096

// tabulate returns f at every node and the time t.
func (g *grid) tabulate(f pde.Func, t float64) []float64 {
	values, points := make([]float64, g.size), make([]pde.Points, par.Workers())
	par.For(g.size, batch, func(worker, lo, hi int) {
		if points[worker] == nil {
			points[worker] = pde.NewPoints(g.dim(), min(batch, g.size))
		}
		x := points[worker].Slice(0, hi-lo)
		g.fill(x, lo)
		f(values[lo:hi], x, t)
	})
	return values
}

// volumes returns the volume of each node's cell.
func (g *grid) volumes() []float64 {
	volumes := make([][]float64, len(g.factors))
	for k, f := range g.factors {
		volumes[k] = f.volume
	}
	return slab.OuterProduct(nil, volumes...)
}

// spread returns the array that has, at each node, the value at its node of factor k.
func (g *grid) spread(k int, values []float64) []float64 {
	terms := make([][]float64, len(g.factors))
	for l, f := range g.factors {
		terms[l] = make([]float64, f.size())
	}
	terms[k] = values
	return slab.OuterSum(nil, terms...)
}

// points returns every node.
func (g *grid) points() pde.Points {
	x := pde.NewPoints(g.dim(), g.size)
	g.fill(x, 0)
	return x
}

// pairDensity returns the joint density of two coordinates under masses on g, and
// the grid that it is on.
func (g *grid) pairDensity(masses []float64, axes [2]int) (*grid, []float64) {
	pair := fullGrid([]line{g.lines[axes[0]], g.lines[axes[1]]})
	if slices.Contains(g.diagonals, axes) {
		pair.diagonals = [][2]int{{0, 1}}
	}
	// Each node's number on the pair's grid is a sum over the factors.
	numbers := make([][]float64, len(g.factors))
	for k, f := range g.factors {
		numbers[k] = make([]float64, f.size())
		for a, stride := range []int{pair.factors[1].size(), 1} {
			for i := 0; i < f.size() && axes[a]/len(f.lines) == k; i++ {
				numbers[k][i] += float64(stride * f.places[i][axes[a]%len(f.lines)])
			}
		}
	}
	density := make([]float64, pair.size)
	for at, number := range slab.OuterSum(nil, numbers...) {
		density[int(number)] += masses[at]
	}
	floats.Div(density, pair.volumes())
	return pair, density
}
