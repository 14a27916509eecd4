package band

import (
	"slices"

	"github.com/fempde/fempde/internal/dense"
	"github.com/fempde/fempde/internal/simd"
	"github.com/fempde/fempde/pde"
)

// place is that of a tile. Places sort by their number along the first axis, and then the second.
type place int64

func placeOf(row, column int) place { return place(row)<<32 | place(column) }

// on returns the tile's number along axis a.
func (p place) on(a int) int32 { return int32(p >> (32 * (1 - a))) }

// Grid is some tiles of the product of two axes. Arrays over it are laid out as its first view.
type Grid struct {
	Axes  [2]*Axis
	views [2]view
	// turned gives, for each entry of the second view, its place in the first.
	turned []int32
}

// view lays out the tiles by the rows of one axis. The tiles that share a place on that axis
// make a panel: a dense matrix, whose rows are whole lines of nodes.
type view []panel

type panel struct {
	offset, width int
	// columns holds each tile's place on the other axis, ascending.
	columns []int32
	// shared lists the columns that the panel shares with the one before, itself and the next.
	shared [3][]overlap
}

// overlap is a run of columns that begins at own in one panel, and at other in another.
type overlap struct{ own, other, width int }

// distinct sorts tiles, and drops those that repeat.
func distinct(tiles []place) []place {
	slices.Sort(tiles)
	return slices.Compact(tiles)
}

// newGrid returns the grid of some tiles, which are sorted and distinct.
func newGrid(axes [2]*Axis, tiles []place) *Grid {
	g := &Grid{Axes: axes}
	for a := range g.views {
		v := make(view, axes[a].tiles())
		for _, at := range tiles {
			v[at.on(a)].columns = append(v[at.on(a)].columns, at.on(1-a))
		}
		v.arrange(tile)
		g.views[a] = v
	}
	g.turned = make([]int32, len(tiles)*tile*tile)
	for _, at := range tiles {
		from, to := g.views[0].corner(at.on(0), at.on(1)), g.views[1].corner(at.on(1), at.on(0))
		for k := range tile * tile {
			g.turned[to+k/tile*g.views[1][at.on(1)].width+k%tile] = int32(from + k%tile*g.views[0][at.on(0)].width + k/tile)
		}
	}
	return g
}

// fullGrid returns the grid of all tiles.
func fullGrid(axes [2]*Axis) *Grid {
	tiles := make([]place, axes[0].tiles()*axes[1].tiles())
	for k := range tiles {
		tiles[k] = placeOf(k/axes[1].tiles(), k%axes[1].tiles())
	}
	return newGrid(axes, tiles)
}

// Size returns the number of unknowns.
func (g *Grid) Size() int { return len(g.turned) }

// has reports whether the grid has a tile.
func (g *Grid) has(at place) bool { return g.views[0].corner(at.on(0), at.on(1)) >= 0 }

// lineView returns the view of an array over one axis.
func lineView(a *Axis) view {
	v := slices.Repeat(view{{columns: []int32{0}}}, a.tiles())
	v.arrange(1)
	return v
}

// arrange sets all but the panels' columns, for tiles of a width.
func (v view) arrange(width int) {
	offset := 0
	for r := range v {
		p := &v[r]
		p.offset, p.width = offset, width*len(p.columns)
		offset += tile * p.width
		for neighbour := max(0, 1-r); neighbour < 3 && r+neighbour <= len(v); neighbour++ {
			var runs []overlap
			for own, column := range p.columns {
				other, found := slices.BinarySearch(v[r+neighbour-1].columns, column)
				if !found {
					continue
				}
				if n := len(runs) - 1; n >= 0 && runs[n].own+runs[n].width == own*width && runs[n].other+runs[n].width == other*width {
					runs[n].width += width
				} else {
					runs = append(runs, overlap{own * width, other * width, width})
				}
			}
			p.shared[neighbour] = runs
		}
	}
}

// corner returns the place in an array of a tile's first entry, or −1.
func (v view) corner(r, column int32) int {
	k, found := slices.BinarySearch(v[r].columns, column)
	if !found {
		return -1
	}
	return v[r].offset + k*tile
}

// row returns line i of an array.
func (v view) row(values []float64, i int) []float64 { return values[v.start(i):][:v[i/tile].width] }

// start returns the place of line i in an array.
func (v view) start(i int) int { return v[i/tile].offset + i%tile*v[i/tile].width }

// column returns the node of the other axis at which entry k of line i lies. It may lie past the end.
func (v view) column(i, k int) int { return int(v[i/tile].columns[k/tile])*tile + k%tile }

// across returns the runs that the lines on both sides of face f share.
func (v view) across(f int) []overlap { return v[f/tile].shared[1+(f%tile+1)/tile] }

// apply sets out to the rows of panel r in an operator's product with an array.
func (v view) apply(out []float64, o operator, r int, values []float64) {
	p := &v[r]
	clear(out[:o.outputs*tile*p.width])
	for neighbour, runs := range p.shared {
		for _, run := range runs {
			from := &v[r+neighbour-1]
			dense.Gemm(o.outputs*tile, run.width, tile, 1, o.block(r, neighbour), tile, values[from.offset+run.other:], from.width, out[run.own:], p.width)
		}
	}
}

// widest returns the most entries of a line.
func (v view) widest() int {
	return slices.MaxFunc(v, func(p, q panel) int { return p.width - q.width }).width
}

// sums returns that of each line of an array, and zeros up to the end of the last tile.
func (v view) sums(values []float64) []float64 {
	sums := make([]float64, tile*len(v))
	for i := range sums {
		sums[i] = simd.Sum(v.row(values, i))
	}
	return sums
}

// seen returns an array as view a lays it out: itself, or a copy in room, which may be nil.
func (g *Grid) seen(a int, values, room []float64) []float64 {
	if a == 0 {
		return values[:g.Size()]
	}
	if room == nil {
		room = make([]float64, g.Size())
	}
	for k, at := range g.turned {
		room[k] = values[at]
	}
	return room
}

// put undoes [Grid.seen]: it sets an array from its copy in view a.
func (g *Grid) put(a int, values, seen []float64) {
	for k := 0; a == 1 && k < len(g.turned); k++ {
		values[g.turned[k]] = seen[k]
	}
}

// product returns, in view a, the array of own[i] along that axis and other[j] along the
// other. Entries past an end repeat the last.
func (g *Grid) product(a int, own, other []float64) (along, across []float64) {
	v, along, across := g.views[a], make([]float64, g.Size()), make([]float64, g.Size())
	for i := range tile * len(v) {
		first, second := v.row(along, i), v.row(across, i)
		for k := range first {
			first[k], second[k] = own[min(i, len(own)-1)], other[min(v.column(i, k), len(other)-1)]
		}
	}
	return along, across
}

// points returns, in view a, the grid's nodes with the given places on that axis.
func (g *Grid) points(a int, own []float64) pde.Points {
	x := make(pde.Points, 2)
	x[a], x[1-a] = g.product(a, own, g.Axes[1-a].Nodes)
	return x
}

// Tabulate returns f at each node.
func (g *Grid) Tabulate(f pde.Func, t float64) []float64 {
	values := make([]float64, g.Size())
	f(values, g.points(0, g.Axes[0].Nodes), t)
	return values
}

// Each calls visit with the place in an array of each node, and its number on each axis.
func (g *Grid) Each(visit func(at, i, j int)) {
	v := g.views[0]
	for i := range g.Axes[0].size() {
		p := &v[i/tile]
		for k := range p.width {
			if j := v.column(i, k); j < g.Axes[1].size() {
				visit(p.offset+i%tile*p.width+k, i, j)
			}
		}
	}
}
