package coulomb

import (
	"math"
	"slices"

	"github.com/fempde/fempde/mesh"
	"github.com/fempde/fempde/pde"
)

// chart is a mesh of a disc whose edges follow the wall and the regions' rims.
type chart struct {
	*mesh.Mesh
	// zones holds the zone of each cell.
	zones []zone
}

func (g *gas) newChart(m *mesh.Mesh) chart {
	c := chart{m, make([]zone, m.NumCells())}
	if len(g.outlines()) > 0 {
		for cell := range c.zones {
			x, y, _ := m.Map(cell, 1.0/3, 1.0/3)
			c.zones[cell] = g.zoneAt(complex(x, y))
		}
	}
	return c
}

func (c chart) vertex(v int32) point { return complex(c.Points[2*v], c.Points[2*v+1]) }

func (c chart) triangle(cell int) triangle {
	v := c.Cells[3*cell:]
	return triangle{c.vertex(v[0]), c.vertex(v[1]), c.vertex(v[2])}
}

func (c chart) vertices() []point {
	at := make([]point, c.NumVertices())
	for v := range at {
		at[v] = c.vertex(int32(v))
	}
	return at
}

// isRim reports whether edge e lies between two zones.
func (c chart) isRim(e int32) bool {
	cells := c.Edges().Cells[2*e:]
	return cells[1] >= 0 && c.zones[cells[0]] != c.zones[cells[1]]
}

// straightened returns the vertices, with those on curved rims moved outward so far
// that the straight edges enclose the right area. That takes the error of treating
// every edge as straight from second order to third.
func (c chart) straightened() []point {
	at := c.vertices()
	bulges, lengths := map[int32]point{}, map[int32]float64{}
	for _, arc := range c.Arcs {
		if _, straight := arc.Curve.(mesh.Segment); straight || !c.isRim(c.Edges().Find(arc.A, arc.B)) {
			continue
		}
		chord := segment{at[arc.A], at[arc.B]}
		x, y, _, _ := arc.Curve.At((arc.From + arc.To) / 2)
		for _, v := range []int32{arc.A, arc.B} {
			bulges[v] += times(2.0/3*chord.length()*dot(complex(x, y)-chord.middle(), chord.normal()), chord.normal())
			lengths[v] += chord.length()
		}
	}
	for v, bulge := range bulges {
		at[v] += times(1/lengths[v], bulge)
	}
	return at
}

// generate meshes a disc along the gas's outlines.
func (g *gas) generate(disc mesh.Disc, options mesh.Options) (chart, error) {
	bends := map[mesh.Segment]mesh.Parabola{}
	roots := g.regions
	if g.Domain.Shape != nil {
		roots = slices.Insert(slices.Clone(roots), 0, g.ground)
	}
	for i, shape := range g.outlines() {
		if circle, ok := shape.(mesh.Disc); ok {
			options.Circles = append(options.Circles, mesh.Circle(circle))
		} else {
			options.Polylines = append(options.Polylines, sides(roots[i].Root, bends)...)
		}
	}
	m, err := mesh.Generate(g.ctx, disc, options)
	if err != nil {
		return chart{}, pde.ShapeError(err)
	}
	if len(bends) > 0 {
		m = bend(m, bends)
	}
	return g.newChart(m), nil
}

// sides returns the boundary edges of m. A curved one comes as several chords, for
// each of which bends gets the parabola that it stands for.
func sides(m *mesh.Mesh, bends map[mesh.Segment]mesh.Parabola) (lines [][][2]float64) {
	const chords = 4
	edges, curved := m.Edges(), map[int32]mesh.Arc{}
	for _, arc := range m.Arcs {
		if _, straight := arc.Curve.(mesh.Segment); !straight {
			curved[edges.Find(arc.A, arc.B)] = arc
		}
	}
	for e := range int32(edges.Len()) {
		arc, isCurved := curved[e]
		switch {
		case edges.Cells[2*e+1] >= 0:
		case !isCurved:
			lines = append(lines, [][2]float64{[2]float64(m.Point(edges.Vertices[2*e])), [2]float64(m.Point(edges.Vertices[2*e+1]))})
		default:
			at := func(k float64) (p [2]float64) {
				p[0], p[1], _, _ = arc.Curve.At(arc.From + (arc.To-arc.From)*k/chords)
				return p
			}
			for k := 0.0; k < chords; k++ {
				lines = append(lines, [][2]float64{at(k), at(k + 1)})
				bends[mesh.Segment{A: at(k), B: at(k + 1)}] = mesh.Parabola{A: at(k), Middle: at(k + 0.5), B: at(k + 1)}
			}
		}
	}
	return lines
}

// bend returns m with the edges on the given chords moved onto their parabolas.
func bend(m *mesh.Mesh, bends map[mesh.Segment]mesh.Parabola) *mesh.Mesh {
	bent := &mesh.Mesh{Dim: 2, Points: slices.Clone(m.Points), Cells: m.Cells, Arcs: slices.Clone(m.Arcs)}
	for i, arc := range bent.Arcs {
		chord, _ := arc.Curve.(mesh.Segment)
		if curve, ok := bends[chord]; ok {
			bent.Arcs[i].Curve = curve
			bent.Points[2*arc.A], bent.Points[2*arc.A+1], _, _ = curve.At(arc.From)
			bent.Points[2*arc.B], bent.Points[2*arc.B+1], _, _ = curve.At(arc.To)
		}
	}
	return bent
}

// discAbout returns a disc with room to spare about a box and the gas's outlines. A
// wall needs no box, since nothing gets past it.
func (g *gas) discAbout(b box, spare float64) mesh.Disc {
	if g.Domain.Shape != nil {
		b, spare = box{}, 0.9
	}
	g.enclose(&b)
	return mesh.Disc{Center: coordinates(b.centre()), Radius: spare * max(norm(b.hi-b.lo), b.width()) / math.Sqrt2}
}

// chartAbout meshes a disc about the box finely in the wells, and coarsely away from them.
func (g *gas) chartAbout(b box, wells []well) (chart, mesh.Disc, error) {
	for _, w := range wells {
		b.include(w.at, w.width)
	}
	disc := g.discAbout(b, 1.1)
	c, err := g.generate(disc, mesh.Options{SizeAt: func(x, y float64) float64 {
		size := disc.Radius / 4
		for _, w := range wells {
			size = min(size, 0.3*w.width+0.4*max(0, norm(complex(x, y)-w.at)-w.width))
		}
		return size
	}})
	return c, disc, err
}

// confine returns x with the points that a straightened rim has put on the wrong side
// of a circle moved just back into the zone. A formula that jumps at the circle, or
// ends there, then sees what it should.
func (g *gas) confine(in zone, x pde.Points) pde.Points {
	shapes, copied := g.outlines(), false
	for i, shape := range shapes {
		disc, ok := shape.(mesh.Disc)
		if !ok {
			continue
		}
		side := -1.0
		if bit := i - (len(shapes) - len(g.shapes)); bit >= 0 && in&(1<<bit) == 0 {
			side = 1
		}
		centre, limit := pointOf(disc.Center), disc.Radius*(1+side*1e-11)
		for k := range x.Len() {
			if d := pointAt(x, k) - centre; side*(limit*limit-dot(d, d)) > 0 {
				if !copied {
					x, copied = pde.Points{slices.Clone(x[0]), slices.Clone(x[1])}, true
				}
				z := centre + times(limit/norm(d), d)
				x[0][k], x[1][k] = real(z), imag(z)
			}
		}
	}
	return x
}
