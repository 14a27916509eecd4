package mesh

import (
	"math/rand/v2"
	"slices"
)

// carve returns the constrained Delaunay triangulation of the region that the
// pieces bound. The free points, which lie inside it, become the first vertices.
// The mesh has an arc for each piece that touches the region.
func (d *drawing) carve(pieces []piece, free []vec) (*Mesh, error) {
	t := &triangulation{Mesh: Mesh{Dim: 2}}
	for _, p := range free {
		t.addVertex(p)
	}
	number := unset(len(d.points))
	pieces = slices.Clone(pieces)
	for i := range pieces {
		for _, v := range [2]*int32{&pieces[i].A, &pieces[i].B} {
			if number[*v] < 0 {
				number[*v] = t.addVertex(d.points[*v])
			}
			*v = number[*v]
		}
	}
	if !t.triangulateVertices() {
		return nil, invalid("vertices", "two sides or curves run too close together to mesh between them; move them apart")
	}
	c := newConstrainer(t)
	for _, p := range pieces {
		if p.straight() && p.stroke.winding != 0 {
			p.Curve = nil
		}
		if !c.force(p.Arc) {
			return nil, invalid(ringField(p.stroke.ring), "%v runs too close to another side or curve near %v to mesh between them; move them apart",
				p.stroke, t.xy(p.A))
		}
	}
	t.legalizeAll()
	inside, err := t.inside(pieces)
	if err != nil {
		return nil, err
	}
	m, _ := t.Subset(inside)
	return m, nil
}

// triangulateVertices makes the Delaunay triangulation of the vertices and of a
// large triangle round them. It reports whether the vertices were distinct.
//
// Vertices go in by random rounds of doubling size, which keeps the cavities
// small, and each round in spatial order, which keeps the walks short.
func (t *triangulation) triangulateVertices() bool {
	sites := make([]site, t.NumVertices())
	for v := range sites {
		sites[v] = site{[2]float64(t.Point(int32(v))), int32(v)}
	}
	box := boxOfSites(sites)
	random := rand.New(rand.NewPCG(1, 1))
	random.Shuffle(len(sites), func(i, j int) { sites[i], sites[j] = sites[j], sites[i] })
	for n := len(sites); n > 16; n /= 2 {
		sortSites(sites[n/2:n], box, 2)
	}
	center, far := vecOf(box.Min).mid(vecOf(box.Max)), 8*box.extent()
	t.addCell(t.addVertex(center.add(vec{-far, -far})), t.addVertex(center.add(vec{far, -far})), t.addVertex(center.add(vec{0, far})))
	for _, s := range sites {
		p := vecOf(s.at)
		if !t.dig(t.walk(int32(t.NumCells()-1), p), p) {
			return false
		}
		t.fill(s.id)
		t.changed = t.changed[:0]
	}
	return true
}

// walk goes from cell c to one that holds p, which cannot circle in a Delaunay
// triangulation.
func (t *triangulation) walk(c int32, p vec) int32 {
	for h, tried := 3*c, 0; tried < 3; h = next(h) {
		tried++
		if _, from, to := t.corners(h); orient(from, to, p) < 0 {
			h, tried = t.twins[h], 1
			c = h / 3
		}
	}
	return c
}

// constrainer forces edges into a triangulation by flips (Sloan).
type constrainer struct {
	*triangulation
	// at holds a position in Cells of each vertex.
	at []int32
}

func newConstrainer(t *triangulation) *constrainer {
	c := &constrainer{t, make([]int32, t.NumVertices())}
	for h, v := range t.Cells {
		c.at[v] = int32(h)
	}
	return c
}

// turn moves a vertex's position to the next cell counter-clockwise.
func (c *constrainer) turn(at int32) int32 { return next(c.twins[next(at)]) }

// sideOf returns a side of the edge between a and b, which must exist. It turns
// about the lower vertex, which is never on the hull.
func (c *constrainer) sideOf(a, b int32) int32 {
	at := c.at[min(a, b)]
	for c.Cells[next(at)] != max(a, b) {
		at = c.turn(at)
	}
	return prev(at)
}

// crossed lists the edges that the chord from a to b crosses, unless it meets a
// wall or a vertex on the way.
func (c *constrainer) crossed(a, b int32) (edges [][2]int32, free bool) {
	p, q := c.xy(a), c.xy(b)
	h := c.at[a]
	for ; ; h = c.turn(h) {
		right, left := c.ends(h)
		if right == b || left == b {
			return nil, true
		}
		if orient(p, q, c.xy(right)) < 0 && orient(p, q, c.xy(left)) > 0 {
			break
		}
		if c.turn(h) == c.at[a] {
			return nil, false
		}
	}
	for c.walls[h] == 0 {
		right, left := c.ends(h)
		edges = append(edges, [2]int32{right, left})
		h = c.twins[h]
		switch side := orient(p, q, c.xy(c.Cells[h])); {
		case side > 0:
			h = next(h)
		case side < 0:
			h = prev(h)
		default:
			return edges, c.Cells[h] == b
		}
	}
	return nil, false
}

// force makes the arc's chord an edge and a wall, and reports whether it could.
func (c *constrainer) force(arc Arc) bool {
	queue, free := c.crossed(arc.A, arc.B)
	if !free {
		return false
	}
	p, q := c.xy(arc.A), c.xy(arc.B)
	for ; len(queue) > 0; queue = queue[1:] {
		h := c.sideOf(queue[0][0], queue[0][1])
		twin := c.twins[h]
		near, far := c.Cells[h], c.Cells[twin]
		if !c.canSplit(h, c.xy(far)) { // the two cells are not convex together, yet
			queue = append(queue, queue[0])
			continue
		}
		c.flip(h)
		for _, at := range [4]int32{h, next(h), twin, next(twin)} {
			c.at[c.Cells[at]] = at
		}
		if opposed(orient(p, q, c.xy(near)), orient(p, q, c.xy(far))) {
			queue = append(queue, [2]int32{near, far})
		}
	}
	h := c.sideOf(arc.A, arc.B)
	if c.walls[h] != 0 {
		return false
	}
	c.addWall(h, arc)
	return true
}

// inside marks the cells that the boundary winds round once, and refuses a
// boundary that winds round any in another way. Wall i is piece i.
func (t *triangulation) inside(pieces []piece) ([]bool, error) {
	inside, seen := make([]bool, t.NumCells()), make([]bool, t.NumCells())
	start := int32(slices.Index(t.twins, -1)) / 3
	seen[start] = true
	for queue := []int32{start}; len(queue) > 0; queue = queue[1:] {
		c := queue[0]
		for h := 3 * c; h < 3*c+3; h++ {
			twin := t.twins[h]
			if twin < 0 || seen[twin/3] {
				continue
			}
			seen[twin/3], inside[twin/3], queue = true, inside[c], append(queue, twin/3)
			if t.walls[h] == 0 || pieces[t.walls[h]-1].stroke.winding == 0 {
				continue
			}
			p := pieces[t.walls[h]-1]
			if regionOnThisSide := (t.Cells[next(h)] == p.A) == (p.stroke.winding > 0); regionOnThisSide != inside[c] {
				return nil, windingError(p.stroke)
			}
			inside[twin/3] = !inside[c]
		}
	}
	return inside, nil
}

func windingError(s *stroke) error {
	if s.ring > 0 {
		return invalid("holes", "%v lies outside the polygon or inside another hole; keep each hole inside the polygon and apart from the others", s)
	}
	return invalid("vertices", "sides that cross at a vertex: %v belongs to a loop that runs the wrong way round; list the vertices in order along the boundary", s)
}
