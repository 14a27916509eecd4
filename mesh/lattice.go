package mesh

import (
	"math"
	"slices"
)

const (
	// latticeSpacing is the lattice's edge as a fraction of the size. Below √3/2,
	// every chord of a lattice cell's circumcircle is short enough, so refinement
	// near the walls cannot spread inwards.
	latticeSpacing = 0.86
	// latticeClearance is how far nodes keep from the walls, in edges. Above 1/√3, no
	// wall reaches the circumcircle of three nodes, so their cell is Delaunay.
	latticeClearance = 0.62
	rowHeight        = 2 * equilateralArea
)

// lattice fills the inside of a region with equilateral cells, which leaves only a
// band along the walls to triangulate and refine.
type lattice struct {
	origin        vec
	edge          float64
	columns, rows int
	// nodes holds the vertex at column i of row j, at j·columns + i. Odd rows are
	// shifted right by half an edge. The outermost nodes are always absent.
	nodes []int32
}

const (
	absent     = -1
	unnumbered = -2
)

// newLattice returns nil if the region is too small or thin for a lattice to pay.
func newLattice(d *drawing, size float64) *lattice {
	edge := latticeSpacing * size
	width, height := d.box.Max[0]-d.box.Min[0], d.box.Max[1]-d.box.Min[1]
	if d.area < 1.5*d.perimeter*edge || width*height > 16*d.area {
		return nil
	}
	l := &lattice{edge: edge, columns: int(width/edge) + 5, rows: int(height/(rowHeight*edge)) + 5}
	span := vec{float64(l.columns - 1), rowHeight * float64(l.rows-1)}.scale(edge)
	l.origin = vecOf(d.box.Min).mid(vecOf(d.box.Max)).sub(span.scale(0.5))
	return l
}

func (l *lattice) position(i, j int) vec {
	return l.origin.add(vec{float64(i) + 0.5*float64(j&1), rowHeight * float64(j)}.scale(l.edge))
}

// row and column return where a point lies, in steps of the lattice.
func (l *lattice) row(y float64) float64           { return (y - l.origin.y) / (rowHeight * l.edge) }
func (l *lattice) column(x float64, j int) float64 { return (x-l.origin.x)/l.edge - 0.5*float64(j&1) }

// mesh returns the region's constrained Delaunay triangulation with the lattice's
// nodes. The cells of the band come first, and their number is returned.
func (l *lattice) mesh(d *drawing, whole []piece) (m *Mesh, band int, err error) {
	var parts []piece
	for _, p := range whole {
		parts = d.appendParts(parts, p, pieces(d.points[p.A].sub(d.points[p.B]).norm(), l.edge))
	}
	l.nodes = unset(l.rows * l.columns)
	l.markInside(d, parts)
	for _, p := range parts {
		l.clearAlong(d.points[p.A], d.points[p.B])
	}
	rim, inner := l.numberRim()
	coarse, err := d.carve(parts, rim)
	if err != nil {
		return nil, 0, err
	}
	spare := 2*len(parts) + len(rim) + inner // vertices, with room for those that refinement adds
	m = &Mesh{Dim: 2, Points: slices.Grow(coarse.Points, 2*spare), Cells: make([]int32, 0, len(coarse.Cells)+6*spare), Arcs: coarse.Arcs}
	for c := range coarse.NumCells() {
		if !l.covers(coarse.centroid(c)) {
			m.Cells = append(m.Cells, coarse.Cell(c)...)
		}
	}
	band = m.NumCells()
	l.appendTo(m)
	return m, band, nil
}

// markInside marks the nodes that have an odd number of walls to their left.
func (l *lattice) markInside(d *drawing, parts []piece) {
	crossings := make([][]float64, l.rows)
	for _, p := range parts {
		if p.stroke.winding == 0 {
			continue
		}
		a, b := d.points[p.A], d.points[p.B]
		from, to := l.row(a.y), l.row(b.y)
		for j := int(math.Ceil(min(from, to))); float64(j) < max(from, to); j++ {
			crossings[j] = append(crossings[j], l.column(a.x+(b.x-a.x)*(float64(j)-from)/(to-from), j))
		}
	}
	for j, columns := range crossings {
		slices.Sort(columns)
		for span := range slices.Chunk(columns, 2) {
			for i := int(math.Ceil(span[0])); float64(i) < span[1]; i++ {
				l.nodes[j*l.columns+i] = unnumbered
			}
		}
	}
}

// clearAlong removes the nodes near the segment from a to b.
func (l *lattice) clearAlong(a, b vec) {
	reach := latticeClearance * l.edge
	for j := max(0, int(l.row(min(a.y, b.y)-reach))); j < l.rows && float64(j) <= l.row(max(a.y, b.y)+reach); j++ {
		for i := max(0, int(l.column(min(a.x, b.x)-reach, j))); i < l.columns && float64(i) <= l.column(max(a.x, b.x)+reach, j); i++ {
			if _, distance := nearestOnSegment(a, b, l.position(i, j)); distance < reach {
				l.nodes[j*l.columns+i] = absent
			}
		}
	}
}

// upLeft returns the index of the node above and to the left of node k in row j.
func (l *lattice) upLeft(k, j int) int { return k + l.columns + j&1 - 1 }

// numberRim numbers the nodes that lack a neighbour, and counts the others.
func (l *lattice) numberRim() (rim []vec, inner int) {
	for j := range l.rows {
		for i := range l.columns {
			k := j*l.columns + i
			if l.nodes[k] == absent {
				continue
			}
			up := l.upLeft(k, j)
			down := up - 2*l.columns
			if l.present(k-1, up, up+1) && l.present(k+1, down, down+1) {
				inner++
				continue
			}
			l.nodes[k], rim = int32(len(rim)), append(rim, l.position(i, j))
		}
	}
	return rim, inner
}

func (l *lattice) present(a, b, c int) bool {
	return l.nodes[a] != absent && l.nodes[b] != absent && l.nodes[c] != absent
}

// covers reports whether p lies in a cell of the lattice.
func (l *lattice) covers(p vec) bool {
	row := l.row(p.y)
	j := int(row)
	rise := row - float64(j)
	column := l.column(p.x, j) - rise/2
	k := j*l.columns + int(column)
	upRight := l.upLeft(k, j) + 1
	if column-math.Floor(column)+rise <= 1 {
		return l.present(k, k+1, upRight)
	}
	return l.present(k+1, upRight+1, upRight)
}

// appendTo adds the inner nodes and all cells to a mesh that has the rim's nodes.
func (l *lattice) appendTo(m *Mesh) {
	points, cells, nodes := m.Points, m.Cells, l.nodes
	for j := range l.rows {
		for i := range l.columns {
			k := j*l.columns + i
			if nodes[k] == absent {
				continue
			}
			if nodes[k] == unnumbered {
				p := l.position(i, j)
				nodes[k], points = int32(len(points)/2), append(points, p.x, p.y)
			}
			downLeft := l.upLeft(k, j) - 2*l.columns
			if l.present(k-1, downLeft, k) {
				cells = append(cells, nodes[k-1], nodes[downLeft], nodes[k])
			}
			if l.present(downLeft, downLeft+1, k) {
				cells = append(cells, nodes[downLeft], nodes[downLeft+1], nodes[k])
			}
		}
	}
	m.Points, m.Cells = points, cells
}
