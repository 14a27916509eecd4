package gmsh

import (
	"fmt"
	"io"
	"slices"

	"gonum.org/v1/gonum/spatial/r2"

	"github.com/fempde/fempde/mesh"
)

const (
	// affineEntries is the size of a link's transformation, a 4 × 4 matrix by rows.
	affineEntries = 16
	// mismatch is by how much of their length two translations may differ and be one.
	mismatch = 1e-6
)

// link is an entry of $Periodic: one entity is the image of another, its master.
type link struct {
	offset, dimension, entity, master int
	affine                            []float64
	// nodes holds the places of the entity's nodes, and masters those that they are the images of.
	nodes, masters []r2.Vec
}

// Periodic reports whether the file has a $Periodic section.
func (f *File) Periodic() bool { return f.reader.periodicAt > 0 }

// Joined returns the mesh with the periods that join the curves of $Periodic. It gives an *Error
// unless these are straight edges of the boundary that translations take to each other.
func (f *File) Joined() (*mesh.Mesh, error) {
	if !f.Periodic() {
		return nil, &Error{Reason: "the file has no $Periodic section; pair its sides with Periodic Curve in Gmsh, and put them in physical groups if it has any"}
	}
	r := *f.reader
	links := r.readLinks()
	curves := slices.DeleteFunc(slices.Clone(links), func(l link) bool { return l.dimension != 1 })
	if len(curves) == 0 {
		r.failAt(r.periodicAt, "$Periodic pairs no curves; pair the sides with Periodic Curve in Gmsh")
	}
	var periods [][2]float64
	for _, l := range curves {
		period := r.translation(l)
		if !slices.ContainsFunc(periods, func(p [2]float64) bool { return alike(vec(p[:]), period) || alike(vec(p[:]), r2.Scale(-1, period)) }) {
			periods = append(periods, [2]float64{period.X, period.Y})
		}
	}
	if r.err != nil {
		return nil, r.err
	}
	m := f.Mesh.Periodic(periods...)
	edges := rimOf(m)
	for _, l := range curves {
		r.checkJoined(l, edges)
	}
	if r.checkListed(links, edges); r.err != nil {
		return nil, r.err
	}
	return m, nil
}

func vec(p []float64) r2.Vec { return r2.Vec{X: p[0], Y: p[1]} }

func alike(a, b r2.Vec) bool { return r2.Norm(r2.Sub(a, b)) <= mismatch*r2.Norm(b) }

// readLinks reads $Periodic, which in version 2 is text even in a binary file.
func (r *reader) readLinks() (links []link) {
	if r.at, r.section = r.periodicAt, "Periodic"; r.version == 2 {
		r.order = nil
	}
	index := r.indexNodes()
	for left := r.checked(r.size(), 4, "links"); left > 0 && r.err == nil; left-- {
		l := link{offset: r.at}
		l.dimension, l.entity, l.master = r.int(), r.int(), r.int()
		for range r.affineCount() {
			l.affine = append(l.affine, r.float())
		}
		for range r.checked(r.size(), 2, "pairs of nodes") {
			// Gmsh also lists the nodes of entities that it has not saved.
			if node, master := index.find(r.size()), index.find(r.size()); node >= 0 && master >= 0 {
				l.nodes, l.masters = append(l.nodes, vec(r.points[2*node:])), append(l.masters, vec(r.points[2*master:]))
			}
		}
		links = append(links, l)
	}
	r.endSection()
	return links
}

// affineCount reads up to a link's transformation, and returns how many entries that has.
func (r *reader) affineCount() int {
	if r.version == 4 {
		return r.checked(r.size(), 1, "entries of a transformation")
	}
	start := r.at
	if string(r.word()) == "Affine" {
		return affineEntries
	}
	r.at = start
	return 0
}

func (r *reader) failLink(l link, format string, args ...any) {
	r.failAt(l.offset, "curves %d and %d cannot be joined: %s", l.master, l.entity, fmt.Sprintf(format, args...))
}

// translation returns the one that takes a link's master to its entity.
func (r *reader) translation(l link) (period r2.Vec) {
	const only = "only a translation can join sides"
	if a := l.affine; len(a) == affineEntries && !(alike(vec(a), r2.Vec{X: 1}) && alike(vec(a[4:]), r2.Vec{Y: 1})) {
		r.failLink(l, "one is a rotation, a mirror image or a scaling of the other, and %s", only)
	}
	if len(l.nodes) == 0 {
		r.failLink(l, "none of their nodes are paired; save the mesh again, with -save_all")
		return period
	}
	period = r2.Sub(l.nodes[0], l.masters[0])
	for i, node := range l.nodes {
		if move := r2.Sub(node, l.masters[i]); !alike(move, period) {
			r.failLink(l, "one node is moved by (%.6g, %.6g) and another by (%.6g, %.6g), as in a rotation or a mirror image, and %s",
				period.X, period.Y, move.X, move.Y, only)
		}
	}
	return period
}

// rimEdge is an edge of the boundary, or of a seam.
type rimEdge struct {
	from, to     r2.Vec
	seam, curved bool
}

func (e rimEdge) String() string {
	return fmt.Sprintf("the edge from (%.6g, %.6g) to (%.6g, %.6g)", e.from.X, e.from.Y, e.to.X, e.to.Y)
}

func rimOf(m *mesh.Mesh) (edges []rimEdge) {
	curved := map[[2]int32]bool{}
	for _, arc := range m.Arcs {
		curved[[2]int32{arc.A, arc.B}], curved[[2]int32{arc.B, arc.A}] = true, true
	}
	for _, s := range m.Sides() {
		edges = append(edges, rimEdge{vec(m.Point(s.From)), vec(m.Point(s.To)), s.Seam, curved[[2]int32{s.From, s.To}]})
	}
	return edges
}

// among returns the test of whether both ends of an edge are among some places.
func among(places []r2.Vec) func(rimEdge) bool {
	set := make(map[r2.Vec]bool, len(places))
	for _, p := range places {
		set[p] = true
	}
	return func(e rimEdge) bool { return set[e.from] && set[e.to] }
}

// checkJoined refuses a link unless its edges are straight and have all found their images.
func (r *reader) checkJoined(l link, edges []rimEdge) {
	onEntity, onMaster, joined := among(l.nodes), among(l.masters), false
	for _, e := range edges {
		switch {
		case !onEntity(e) && !onMaster(e):
		case e.curved:
			r.failLink(l, "%v is curved, and only straight edges can be joined; save the mesh at first order", e)
		case !e.seam:
			r.failLink(l, "they do not match, since %v has no image that faces it; mesh again after Periodic Curve", e)
		default:
			joined = true
		}
	}
	if !joined {
		r.failLink(l, "they do not match in any edge of the boundary")
	}
}

// checkListed refuses a seam that the periods make of a side which no link names.
func (r *reader) checkListed(links []link, edges []rimEdge) {
	var places []r2.Vec
	for _, l := range links {
		places = append(append(places, l.nodes...), l.masters...)
	}
	listed := among(places)
	if i := slices.IndexFunc(edges, func(e rimEdge) bool { return e.seam && !listed(e) }); i >= 0 {
		r.failAt(r.periodicAt, "$Periodic leaves out %v, which its translation would join too; pair the whole side, or mesh the walls differently", edges[i])
	}
}

// writePeriodic writes a link for each period, from curve 2k + 1 to curve 2k + 2.
func writePeriodic(w io.Writer, m *mesh.Mesh) {
	number := m.Topology(false).Number
	joined := make([][]int32, len(number))
	for v, n := range number {
		joined[n] = append(joined[n], int32(v))
	}
	fmt.Fprintf(w, "$Periodic\n%d\n", len(m.Periods))
	for k, period := range m.Periods {
		var pairs [][2]int32
		for v, n := range number {
			for _, master := range joined[n] {
				if alike(r2.Sub(vec(m.Point(int32(v))), vec(m.Point(master))), vec(period[:])) {
					pairs = append(pairs, [2]int32{int32(v), master})
				}
			}
		}
		fmt.Fprintf(w, "1 %d %d\n%d 1 0 0 %g 0 1 0 %g 0 0 1 0 0 0 0 1\n%d\n", 2*k+2, 2*k+1, affineEntries, period[0], period[1], len(pairs))
		for _, pair := range pairs {
			fmt.Fprintln(w, pair[0]+1, pair[1]+1)
		}
	}
	fmt.Fprint(w, "$EndPeriodic\n")
}
