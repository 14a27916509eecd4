package band

import (
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"

	"github.com/fempde/fempde/internal/par"
	"github.com/fempde/fempde/internal/simd"
	"github.com/fempde/fempde/pde"
)

// Density is a coupling, by its masses at the nodes of a grid. Where it all but vanishes they
// may be slightly negative.
type Density struct {
	*Grid
	Masses []float64
}

// Marginal returns the masses at the nodes of axis a.
func (d Density) Marginal(a int) []float64 {
	return d.views[a].sums(d.seen(a, d.Masses, nil))[:d.Axes[a].size()]
}

// Peak returns the highest density at a node.
func (d Density) Peak() (peak float64) {
	d.Each(func(at, i, j int) {
		if volume := d.Axes[0].Widths[i] * d.Axes[1].Widths[j]; d.Masses[at] > peak*volume {
			peak = d.Masses[at] / volume
		}
	})
	return peak
}

// Row is a density on a run of points, and zero at the others.
type Row struct {
	First  int
	Values []float64
}

// At returns the density at point j.
func (r Row) At(j int) float64 {
	if j < r.First || j >= r.First+len(r.Values) {
		return 0
	}
	return r.Values[j-r.First]
}

// On returns the density on the product of two ascending lists of places, row by row.
func (d Density) On(x, y []float64) []Row {
	rows, v := make([]Row, len(x)), d.views[0]
	stencils, nearest := make([]stencil, len(y)), make([]int, len(y))
	for j, at := range y {
		stencils[j], _ = d.Axes[1].stencil(at)
		nearest[j] = d.Axes[1].Nearest(at)
	}
	lines := make([][]float64, par.Workers())
	par.For(len(x), 64, func(worker, from, to int) {
		if lines[worker] == nil {
			lines[worker] = make([]float64, tile*d.Axes[1].tiles())
		}
		line := lines[worker]
		for i := from; i < to; i++ {
			s, inside := d.Axes[0].stencil(x[i])
			own := v[d.Axes[0].Nearest(x[i])/tile].columns
			if !inside || own == nil {
				continue
			}
			lo, hi := len(line), 0
			for k, node := range s.nodes[:2*d.Axes[0].degree] {
				masses := v.row(d.Masses, int(node))
				for c, column := range v[node/tile].columns {
					lo, hi = min(lo, tile*int(column)), max(hi, tile*int(column+1))
					into := line[tile*column:][:tile]
					for e, mass := range masses[tile*c:][:tile] {
						into[e] += s.weights[k] * mass
					}
				}
			}
			first, _ := slices.BinarySearch(nearest, tile*int(own[0]))
			last, _ := slices.BinarySearch(nearest, tile*int(own[len(own)-1]+1))
			rows[i] = Row{first, make([]float64, last-first)}
			for j := range rows[i].Values {
				s, sum := &stencils[first+j], 0.0
				for k, node := range s.nodes {
					sum += s.weights[k] * line[node]
				}
				rows[i].Values[j] = sum
			}
			clear(line[lo:hi])
		}
	})
	return rows
}

// At returns the density at the points x, or zero where its noise is negative, and which of them lie between the ends of the axes.
func (d Density) At(x pde.Points) (density []float64, inside []bool) {
	density, inside = make([]float64, x.Len()), make([]bool, x.Len())
	v := d.views[0]
	par.For(x.Len(), 1024, func(_, lo, hi int) {
		for n := lo; n < hi; n++ {
			down, within := d.Axes[0].stencil(x[0][n])
			across, alsoWithin := d.Axes[1].stencil(x[1][n])
			if inside[n] = within && alsoWithin; !inside[n] {
				continue
			}
			// A stencil lies in three tiles at most.
			first, _ := across.span()
			var weights [3][tile]float64
			for k, j := range across.nodes {
				weights[int(j)/tile-first/tile][j%tile] += across.weights[k]
			}
			for k, i := range down.nodes[:2*d.Axes[0].degree] {
				columns, masses := v[i/tile].columns, v.row(d.Masses, int(i))
				c, _ := slices.BinarySearch(columns, int32(first/tile))
				for ; c < len(columns) && int(columns[c]) < first/tile+len(weights); c++ {
					density[n] += down.weights[k] * floats.Dot(weights[int(columns[c])-first/tile][:], masses[tile*c:][:tile])
				}
			}
			density[n] = max(0, density[n])
		}
	})
	return density, inside
}

// carried returns the density on other axes, on every tile that it reaches.
func (d Density) carried(axes [2]*Axis) Density {
	rows := d.On(axes[0].Nodes, axes[1].Nodes)
	var tiles []place
	for i, row := range rows {
		for j := row.First / tile; j*tile < row.First+len(row.Values); j++ {
			tiles = append(tiles, placeOf(i/tile, j))
		}
	}
	g := newGrid(axes, distinct(tiles))
	to := Density{g, make([]float64, g.Size())}
	g.Each(func(at, i, j int) {
		to.Masses[at] = rows[i].At(j) * axes[0].Widths[i] * axes[1].Widths[j]
	})
	return to
}

// onTiles returns the density on other tiles of its axes, with a mass of one.
func (d Density) onTiles(tiles []place) Density {
	g := newGrid(d.Axes, tiles)
	to := Density{g, make([]float64, g.Size())}
	for r, p := range g.views[0] {
		from := &d.views[0][r]
		for c, column := range p.columns {
			for k, at := 0, d.views[0].corner(int32(r), column); k < tile && at >= 0; k++ {
				copy(to.Masses[p.offset+k*p.width+c*tile:][:tile], d.Masses[at+k*from.width:])
			}
		}
	}
	floats.Scale(1/simd.Sum(to.Masses), to.Masses)
	return to
}

// Distance returns the L¹ distance from another density, on the nodes of this one.
func (d Density) Distance(other Density) (distance float64) {
	rows := other.On(d.Axes[0].Nodes, d.Axes[1].Nodes)
	d.Each(func(at, i, j int) {
		distance += math.Abs(d.Masses[at] - rows[i].At(j)*d.Axes[0].Widths[i]*d.Axes[1].Widths[j])
	})
	return distance
}

// Patches returns the grid cut into rectangles of so many cells a side, by their ends on each axis.
func (g *Grid) Patches(cells int, ends [2][2]float64) (patches [][2][2]float64) {
	g.Each(func(_, i, j int) {
		if i%cells != 0 || j%cells != 0 {
			return
		}
		patch := ends
		for a, first := range [2]int{i, j} {
			if first > 0 {
				patch[a][0] = g.Axes[a].faces[first-1]
			}
			if first+cells < g.Axes[a].size() {
				patch[a][1] = g.Axes[a].faces[first+cells-1]
			}
		}
		patches = append(patches, patch)
	})
	return patches
}
