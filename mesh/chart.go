package mesh

import "slices"

// Chart maps patches of a plane of coordinates (r, s) into the true plane. It is a [*Mesh], whose
// patches are its cells, or a [Ribbon].
type Chart interface {
	// Map returns the image of a point, and the Jacobian {x_r, x_s, y_r, y_s}.
	Map(patch int, r, s float64) (x, y float64, jacobian [4]float64)
	// Curved reports whether a patch's map is not affine.
	Curved(patch int) bool

	// inverse returns the function that undoes Map. Its patch is −1 for a point that is in none.
	inverse() func(x, y float64) (patch int32, r, s float64)
	// mapped is [Mesh.Mapped].
	mapped(origin [2]float64, a [4]float64) Chart
}

// Embedding makes each cell of a mesh the image under a chart of a cell of another. Such cells
// follow a curve however thin they are, and so do their parts. They are bisected at their side 0,
// which is Mitchell's newest-vertex bisection (J. Comput. Appl. Math. 36, 1991), and so stay thin.
//
// An embedded mesh has no arcs of its own. It can be refined, searched, mapped and taken apart, but
// not adapted, cut or labelled.
type Embedding struct {
	Chart Chart
	// Local has the same cells, in the coordinates of their patches. Cells of different patches share no vertex there.
	Local   *Mesh
	Patches []int32
}

func (m *Mesh) inverse() func(x, y float64) (int32, float64, float64) { return NewLocator(m).Locate }

func (m *Mesh) mapped(origin [2]float64, a [4]float64) Chart { return m.Mapped(origin, a) }

// Inverse returns the function that takes a point to its patch, or −1, and to its coordinates there.
func (e *Embedding) Inverse() func(x, y float64) (patch int32, r, s float64) {
	return e.Chart.inverse()
}

func (e *Embedding) curved(c int) bool { return e.Chart.Curved(int(e.Patches[c])) || e.Local.Curved(c) }

// at is [Mesh.Map].
func (e *Embedding) at(c int, r, s float64) (x, y float64, jacobian [4]float64) {
	u, v, b := e.Local.Map(c, r, s)
	x, y, a := e.Chart.Map(int(e.Patches[c]), u, v)
	return x, y, [4]float64{a[0]*b[0] + a[1]*b[2], a[0]*b[1] + a[1]*b[3], a[2]*b[0] + a[3]*b[2], a[2]*b[1] + a[3]*b[3]}
}

// with returns the embedding of other cells, each of which lies in the patch of its parent.
func (e *Embedding) with(local *Mesh, parents []int32) *Embedding {
	patches := make([]int32, len(parents))
	for c, parent := range parents {
		patches[c] = e.Patches[parent]
	}
	return &Embedding{e.Chart, local, patches}
}

// corners are those of the reference triangle.
var corners = [3]vec{{0, 0}, {1, 0}, {0, 1}}

// embed gives a mesh its embedding, and puts its vertices from the first on where that has them.
func (m *Mesh) embed(e *Embedding, first int) {
	m.Embedding = e
	for h, v := range m.Cells {
		if int(v) >= first {
			at := e.Local.xy(e.Local.Cells[h])
			m.Points[2*v], m.Points[2*v+1], _ = e.Chart.Map(int(e.Patches[h/3]), at.x, at.y)
		}
	}
}

// bisectEmbedded is [Mesh.Bisect].
func (m *Mesh) bisectEmbedded(marked []bool) (fine *Mesh, parent []int32) {
	newest, local := func(c int32) int32 { return 3 * c }, m.Embedding.Local
	cut, localCut := m.edgesToCut(marked, newest), make([]int32, local.Edges().Len())
	for h, e := range m.Edges().OfCell {
		localCut[local.Edges().OfCell[h]] = cut[e]
	}
	fine, parent = m.cutEdges(cut, newest)
	local, _ = local.cutEdges(localCut, newest)
	fine.embed(m.Embedding.with(local, parent), m.NumVertices())
	return fine, parent
}

// locator returns [Locator.Locate] for an embedded mesh.
func (e *Embedding) locator() func(x, y float64) (cell int32, r, s float64) {
	inverse, sites := e.Inverse(), make([][]site, slices.Max(append(e.Patches[:len(e.Patches):len(e.Patches)], 0))+1)
	for _, s := range e.Local.centroids() {
		sites[e.Patches[s.id]] = append(sites[e.Patches[s.id]], s)
	}
	within := make([]*Locator, len(sites))
	for patch := range within {
		if sites[patch] != nil {
			within[patch] = locatorOf(e.Local, sites[patch])
		}
	}
	return func(x, y float64) (int32, float64, float64) {
		if patch, r, s := inverse(x, y); patch >= 0 && int(patch) < len(within) && within[patch] != nil {
			return within[patch].Locate(r, s)
		}
		return -1, 0, 0
	}
}

// patchwork collects the cells of an embedded mesh.
type patchwork struct {
	vertices int32
	cells    []tile
	// arcs holds, by their ends, the edges that are curved in their patch.
	arcs map[[2]int32]Arc
}

// tile is a cell of a patchwork.
type tile struct {
	patch int32
	nodes [3]node
}

// node is a vertex, with its coordinates in a patch.
type node struct {
	vertex int32
	at     vec
	// height orders the nodes of two edges that run side by side.
	height float64
	// share is the part of its edge that lies before it, and kink that of its rung.
	share float64
	kink  Level
}

// zip fills the strip between two rows of nodes with cells, by merging them in order of height.
// The first row lies on the left. Each cell's side 0 is its steeper crossing of the strip, so that
// the halves of a quadrilateral are bisected together.
func (p *patchwork) zip(patch int32, left, right []node) {
	slant := func(a, b node) float64 { return max(a.height-b.height, b.height-a.height) }
	for len(left) > 1 || len(right) > 1 {
		l, r := left[0], right[0]
		var nodes [3]node
		if len(right) == 1 || len(left) > 1 && left[1].height <= right[1].height {
			if left, nodes = left[1:], [3]node{l, r, left[1]}; slant(left[0], r) < slant(l, r) {
				nodes = [3]node{left[0], l, r}
			}
		} else if right, nodes = right[1:], [3]node{r, right[1], l}; slant(l, right[0]) < slant(l, r) {
			nodes = [3]node{right[0], l, r}
		}
		p.cells = append(p.cells, tile{patch, nodes})
	}
}

// mesh returns the cells as a mesh on a chart.
func (p *patchwork) mesh(chart Chart, periods [][2]float64) *Mesh {
	m, e := &Mesh{Dim: 2, Points: make([]float64, 2*p.vertices), Periods: periods}, &Embedding{Chart: chart, Local: &Mesh{Dim: 2}}
	numbers, laid := map[[2]int32]int32{}, map[[2]int32]bool{}
	for _, t := range p.cells {
		for _, n := range t.nodes {
			if _, known := numbers[[2]int32{t.patch, n.vertex}]; !known {
				numbers[[2]int32{t.patch, n.vertex}], e.Local.Points = int32(e.Local.NumVertices()), append(e.Local.Points, n.at.x, n.at.y)
			}
			m.Cells, e.Local.Cells = append(m.Cells, n.vertex), append(e.Local.Cells, numbers[[2]int32{t.patch, n.vertex}])
		}
		for k, n := range t.nodes {
			ends := pair(n.vertex, t.nodes[(k+1)%3].vertex)
			if arc, curved := p.arcs[ends]; curved && !laid[ends] {
				arc.A, arc.B, laid[ends] = numbers[[2]int32{t.patch, arc.A}], numbers[[2]int32{t.patch, arc.B}], true
				e.Local.Arcs = append(e.Local.Arcs, arc)
			}
		}
		e.Patches = append(e.Patches, t.patch)
	}
	m.embed(e, 0)
	return m
}
