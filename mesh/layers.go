package mesh

import (
	"math"
	"slices"
)

// Rung is where a layer ends on an edge that leaves a curve.
type Rung struct {
	// Share is the part of the edge that lies before it.
	Share float64
	// Kink, unless nil, is a function that changes sign there, and whose zeros the layer's side is to follow.
	Kink Level
}

// Ladder returns the rungs of an edge, in ascending order between 0 and 1. path leads along it from the curve.
type Ladder func(path func(share float64) [2]float64) []Rung

// Layered returns the mesh with thin layers of cells on both sides of the zeros of some functions,
// along which it has been cut: the boundary-layer mesh of the hp method (Melenk and Schwab, SIAM
// J. Numer. Anal. 35, 1998). The result is embedded in the mesh, and keeps the numbers of its vertices.
func (m *Mesh) Layered(levels []Level, ladder Ladder) *Mesh {
	m = m.withoutChords(levels)
	var on [][]float64
	for _, level := range levels {
		on = append(on, m.signs(level))
	}
	return m.layered(on, levels, ladder)
}

// LayeredAt is [Mesh.Layered] for the curves that join the marked vertices.
func (m *Mesh) LayeredAt(marked []bool, ladder Ladder) *Mesh {
	on := make([]float64, len(marked))
	for v, is := range marked {
		if !is {
			on[v] = 1
		}
	}
	return m.layered([][]float64{on}, []Level{nil}, ladder)
}

func (m *Mesh) layered(on [][]float64, levels []Level, ladder Ladder) *Mesh {
	l := &layering{chart: m, ladder: ladder, on: on, patchwork: patchwork{vertices: int32(m.NumVertices()), arcs: map[[2]int32]Arc{}}}
	for c := range int32(m.NumCells()) {
		v := m.Cell(int(c))
		l.add(c, [3]node{{vertex: v[0], at: corners[0]}, {vertex: v[1], at: corners[1]}, {vertex: v[2], at: corners[2]}})
	}
	for k, level := range levels {
		l.lay(k, level)
	}
	return l.mesh(m, m.Periods)
}

// withoutChords bisects the cells that have an edge which joins two zeros of a function and does not follow them.
func (m *Mesh) withoutChords(levels []Level) *Mesh {
	const mostRounds, off = 8, 1e-6
	for range mostRounds {
		marked := make([]bool, m.NumCells())
		for _, level := range levels {
			signs := m.signs(level)
			size := func(c int32, at vec) float64 {
				x, y, _ := m.Map(int(c), at.x, at.y)
				return math.Abs(level.At(x, y))
			}
			for h := range int32(len(m.Cells)) {
				if a, b := m.ends(h); signs[a] == 0 && signs[b] == 0 && size(h/3, corners[next(h)%3].mid(corners[prev(h)%3])) > off*size(h/3, vec{1. / 3, 1. / 3}) {
					marked[h/3] = true
				}
			}
		}
		if !slices.Contains(marked, true) {
			break
		}
		m, _ = m.Bisect(marked)
	}
	return m
}

// layering is one call of [Mesh.Layered].
type layering struct {
	patchwork
	chart  *Mesh
	ladder Ladder
	// on holds, for each function, a zero for the vertices at which it vanishes.
	on [][]float64
	// rays holds the edges that leave the present curve, by their ends from there on.
	rays map[[2]int32]ray
}

// ray is the rungs of an edge, whose vertices are numbered from first on.
type ray struct {
	rungs []Rung
	first int32
	// rise is the size of the curve's function at the far end, or the length if it has none.
	rise float64
}

func (l *layering) place(patch int32, at vec) vec {
	x, y, _ := l.chart.Map(int(patch), at.x, at.y)
	return vec{x, y}
}

// add adds a cell that is to be bisected at its longest side.
func (l *layering) add(patch int32, nodes [3]node) {
	length := func(k int) float64 {
		return l.place(patch, nodes[(k+1)%3].at).sub(l.place(patch, nodes[(k+2)%3].at)).norm2()
	}
	k := 0
	for other := 1; other < 3; other++ {
		if length(other) > length(k) {
			k = other
		}
	}
	l.cells = append(l.cells, tile{patch, [3]node{nodes[k], nodes[(k+1)%3], nodes[(k+2)%3]}})
}

// path returns the edge between two nodes, in their patch.
func (l *layering) path(from, to node) Arc {
	arc, curved := l.arcs[pair(from.vertex, to.vertex)]
	if !curved {
		return Arc{A: from.vertex, B: to.vertex, Curve: Segment{from.at.array(), to.at.array()}, To: 1}
	} else if arc.A != from.vertex {
		return Arc{A: arc.B, B: arc.A, Curve: arc.Curve, From: arc.To, To: arc.From}
	}
	return arc
}

// lay adds the layers of curve k.
func (l *layering) lay(k int, level Level) {
	l.findRays(k, level)
	cells := l.cells
	l.cells = nil
	for _, t := range cells {
		n, on := t.nodes, func(n node) bool { return l.on[k][n.vertex] == 0 }
		for turns := 0; turns < 3 && (!on(n[0]) || on(n[2])); turns++ {
			n = [3]node{n[1], n[2], n[0]}
		}
		switch {
		case !on(n[0]) || on(n[2]):
			l.cells = append(l.cells, t)
		case on(n[1]):
			left, right := l.row(n[0], n[2]), l.row(n[1], n[2])
			left, right = left[:len(left)-1], right[:len(right)-1]
			l.add(t.patch, [3]node{left[len(left)-1], right[len(right)-1], n[2]})
			l.fill(t.patch, left, right, n[2].at.sub(n[0].at.mid(n[1].at)))
		default:
			left, right := l.row(n[0], n[2])[1:], l.row(n[0], n[1])[1:]
			l.add(t.patch, [3]node{n[0], right[0], left[0]})
			l.fill(t.patch, left, right, n[1].at.mid(n[2].at).sub(n[0].at))
		}
	}
}

// fill lays cells between two rows, and joins the kinks that both meet in the same order. away
// leads from the curve, and is as long as the rows.
func (l *layering) fill(patch int32, left, right []node, away vec) {
	first, smooth := len(l.cells), func(n node) bool { return n.kink == nil }
	leftKinks, rightKinks := slices.DeleteFunc(slices.Clone(left), smooth), slices.DeleteFunc(slices.Clone(right), smooth)
	var swelling map[float64]float64
	restLeft, restRight := left, right
	for k := 0; k < min(len(leftKinks), len(rightKinks)) && leftKinks[k].kink == rightKinks[k].kink; k++ {
		i, j := slices.Index(restLeft, leftKinks[k]), slices.Index(restRight, rightKinks[k])
		l.zip(patch, restLeft[:i+1], restRight[:j+1])
		restLeft, restRight = restLeft[i:], restRight[j:]
		if own := l.follow(patch, leftKinks[k], rightKinks[k], away); swelling == nil {
			swelling = own
		}
	}
	l.zip(patch, restLeft, restRight)
	// The other edges across swell as a kink's does, or it could cross them.
	for _, t := range l.cells[first:] {
		for k, a := range t.nodes {
			b := t.nodes[(k+1)%3]
			if _, curved := l.arcs[pair(a.vertex, b.vertex)]; swelling != nil && !curved && left[0].share == 0 && a.share+b.share > 0 && slices.Contains(left, a) != slices.Contains(left, b) {
				if slices.Contains(left, b) {
					a, b = b, a
				}
				l.bend(a, b, away, func(s float64) float64 { return swelling[s] * (1 - max(a.share, b.share)) })
			}
		}
	}
}

// bend curves the edge between two nodes. At parameter s it lies 1 + swelling(s) times as far from the curve as its chord.
func (l *layering) bend(a, b node, away vec, swelling func(s float64) float64) {
	bow := NewBow(a.at.array(), b.at.array(), away.array(), func(s float64) float64 { return swelling(s) * (a.share + s*(b.share-a.share)) })
	l.arcs[pair(a.vertex, b.vertex)] = Arc{A: a.vertex, B: b.vertex, Curve: bow, To: 1}
}

// follow lays the edge between two nodes along the zeros of their kink, and returns its swelling
// at a bow's points. If that is too much for the cells beside it, the edge stays straight.
func (l *layering) follow(patch int32, a, b node, away vec) map[float64]float64 {
	const most = 0.6
	swelling, fits := map[float64]float64{}, true
	l.bend(a, b, away, func(s float64) float64 {
		reach := most * 4 * s * (1 - s)
		path := func(share float64) vec {
			return l.place(patch, a.at.add(b.at.sub(a.at).scale(s)).add(away.scale(reach*(2*share-1)*(a.share+s*(b.share-a.share)))))
		}
		sign := signOf(a.kink.At(path(0).x, path(0).y))
		fits = fits && sign != signOf(a.kink.At(path(1).x, path(1).y))
		swelling[s] = reach * (2*crossing(a.kink, sign, path) - 1)
		return swelling[s]
	})
	if !fits {
		delete(l.arcs, pair(a.vertex, b.vertex))
		return nil
	}
	return swelling
}

// findRays climbs the edges that leave curve k, and makes the vertices of their rungs.
func (l *layering) findRays(k int, level Level) {
	l.rays = map[[2]int32]ray{}
	var seams map[int32]int32
	if l.chart.Periods != nil {
		seams = l.mesh(l.chart, l.chart.Periods).seams()
	}
	for h := range int32(3 * len(l.cells)) {
		t := l.cells[h/3]
		from, to, image := t.nodes[next(h)%3], t.nodes[prev(h)%3], [2]func(int32) int32{prev, next}
		if l.on[k][from.vertex] != 0 {
			from, to, image = to, from, [2]func(int32) int32{next, prev}
		}
		if _, known := l.rays[[2]int32{from.vertex, to.vertex}]; known || l.on[k][from.vertex] != 0 || l.on[k][to.vertex] == 0 {
			continue
		}
		// The two sides of a seam must have the same rungs.
		var r ray
		var known bool
		if other, isSeam := seams[h]; isSeam {
			nodes := l.cells[other/3].nodes
			r, known = l.rays[[2]int32{nodes[image[0](other)%3].vertex, nodes[image[1](other)%3].vertex}]
		}
		if path, end := l.path(from, to), l.place(t.patch, to.at); !known {
			if r.rise = end.sub(l.place(t.patch, from.at)).norm(); level != nil {
				r.rise = math.Abs(level.At(end.x, end.y))
			}
			r.rungs = l.ladder(func(share float64) [2]float64 {
				p, _ := path.at(2*share - 1)
				return l.place(t.patch, p).array()
			})
		}
		r.first, l.vertices = l.vertices, l.vertices+int32(len(r.rungs))
		l.rays[[2]int32{from.vertex, to.vertex}] = r
		for j, signs := range l.on {
			l.on[j] = append(signs, slices.Repeat([]float64{math.Abs(signs[from.vertex]) + math.Abs(signs[to.vertex])}, len(r.rungs))...)
		}
	}
}

// row returns the nodes of a ray, with its ends. If it is curved, its parts become arcs.
func (l *layering) row(from, to node) []node {
	r, path := l.rays[[2]int32{from.vertex, to.vertex}], l.path(from, to)
	parameter := func(n node) float64 { return path.From + n.share*(path.To-path.From) }
	nodes := []node{{vertex: from.vertex, at: from.at}}
	for i, rung := range r.rungs {
		n := node{vertex: r.first + int32(i), height: rung.Share * r.rise, share: rung.Share, kink: rung.Kink}
		n.at = pointOn(path.Curve, parameter(n))
		nodes = append(nodes, n)
	}
	nodes = append(nodes, node{vertex: to.vertex, at: to.at, height: r.rise, share: 1})
	for i := 1; i < len(nodes) && !path.straight(); i++ {
		a, b := nodes[i-1], nodes[i]
		l.arcs[pair(a.vertex, b.vertex)] = Arc{A: a.vertex, B: b.vertex, Curve: path.Curve, From: parameter(a), To: parameter(b)}
	}
	return nodes
}
