package mesh

import (
	"cmp"
	"context"
	"math"

	"github.com/fempde/fempde/internal/par"
)

// Options says how Generate meshes a shape. The zero value asks for the coarsest
// mesh of good quality.
type Options struct {
	// Size, unless it is 0, is the longest edge allowed.
	Size float64
	// SizeAt, unless it is nil, is the longest edge allowed in a cell whose centroid
	// is (x, y). Keep its slope below about ½: a narrow dip between centroids is missed.
	SizeAt func(x, y float64) float64
	// Circles and Polylines are curves for edges to follow, and are kept as Arcs. They
	// may cross each other and the boundary; what lies outside the shape is dropped.
	// A closed polyline repeats its first point.
	Circles   []Circle
	Polylines [][][2]float64
	// MaxCells, unless it is 0, lowers the limit at which refinement gives up.
	MaxCells int
}

// outlined is a shape that is given by its boundary.
type outlined interface{ draw() (*drawing, error) }

// equilateralArea is the area of the largest triangle with no edge longer than 1.
const equilateralArea = 0.4330127018922193

// Generate meshes a Polygon, Disc or Rectangle by Delaunay refinement. No angle is
// below 28°, except near corners sharper than 60°, and no boundary edge or arc
// faces an obtuse angle, so the mesh is as Delaunay would leave it.
//
// Bad input gives a *GeometryError, and too small a size a *LimitError.
func Generate(ctx context.Context, shape Shape, options Options) (*Mesh, error) {
	outline, ok := shape.(outlined)
	if !ok {
		return nil, invalid("shape", "a %T cannot be meshed anew; give a polygon, a disc or a rectangle", shape)
	}
	d, err := outline.draw()
	if err != nil {
		return nil, err
	}
	size := cmp.Or(options.Size, math.Inf(1))
	if err := cmp.Or(checkSize(size), d.addCurves(options.Circles, options.Polylines)); err != nil {
		return nil, err
	}
	pieces, err := d.arrange()
	if err != nil {
		return nil, err
	}
	coarse, err := d.carve(pieces, nil)
	if err != nil {
		return nil, err
	}
	if err := d.checkFeasible(size); err != nil {
		return nil, err
	}
	unchecked, seeds := coarse.NumCells(), newLattice(d, size)
	seeded := seeds != nil && options.SizeAt == nil
	if seeded {
		if coarse, unchecked, err = seeds.mesh(d, pieces); err != nil {
			return nil, err
		}
	}
	r := newRefiner(edit(coarse, coarse.Edges()), d.box)
	r.size, r.sizeAt, r.changed = size, options.SizeAt, identity(unchecked)
	r.maxCells = min(cmp.Or(options.MaxCells, MaxCells), MaxCells)
	if err := cmp.Or(r.refine(ctx), ctx.Err()); err != nil {
		return nil, err
	}
	if seeded {
		return r.finish(), nil // nearly all of it is in the order of the lattice's rows
	}
	return r.finish().sorted(), nil
}

// checkFeasible refuses a size that gives too many cells, or edges that round-off blurs.
func (d *drawing) checkFeasible(size float64) error {
	if err := CheckLimit(d.cells(size)); err != nil {
		return err
	}
	if size < 1e3*d.box.roundoff() {
		return invalid("size", "the mesh size %g is lost in the round-off of coordinates near %v; move the origin nearer", size, vecOf(d.box.Max))
	}
	return nil
}

// sorted returns the mesh with its cells in spatial order, and its vertices in the
// order in which those cells first use them.
func (m *Mesh) sorted() *Mesh {
	sites := m.centroids()
	sortSites(sites, boxOfSites(sites), 8)
	out := &Mesh{Dim: 2, Points: make([]float64, 0, len(m.Points)), Cells: make([]int32, len(m.Cells))}
	par.For(len(sites), grain, func(_, lo, hi int) {
		for c := lo; c < hi; c++ {
			copy(out.Cells[3*c:], m.Cell(int(sites[c].id)))
		}
	})
	number := unset(m.NumVertices())
	for h, v := range out.Cells {
		if number[v] < 0 {
			number[v] = int32(len(out.Points) / 2)
			out.Points = append(out.Points, m.Points[2*v], m.Points[2*v+1])
		}
		out.Cells[h] = number[v]
	}
	for _, arc := range m.Arcs {
		arc.A, arc.B = number[arc.A], number[arc.B]
		out.Arcs = append(out.Arcs, arc)
	}
	return out
}
