package coulomb

import (
	"cmp"
	"context"
	"math"
	"math/cmplx"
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
	if g.Domain.Shape == nil && len(g.shapes)+len(g.seams)+len(g.fences) == 0 {
		return c
	}
	middles := make([]point, m.NumCells())
	for cell := range c.zones {
		x, y, _ := m.Map(cell, 1.0/3, 1.0/3)
		middles[cell] = complex(x, y)
	}
	c.zones = g.zonesAndSidesAt(middles)
	return c
}

// zonesAndSidesAt returns the zones of points, with the bits of the seams.
func (g *gas) zonesAndSidesAt(zs []point) []zone {
	zones := g.zonesAt(zs...)
	for _, seam := range g.seams {
		for i, value := range g.values(seam.Value, zs) {
			if value > 0 {
				zones[i] |= seam.bit
			}
		}
	}
	return zones
}

// floorLabel marks the arcs on the floor of a valley.
const floorLabel = 1

// floors returns the edges on the floors of valleys.
func (c chart) floors() valleys {
	var chords []segment
	for _, arc := range c.Arcs {
		if arc.Label == floorLabel {
			chords = append(chords, segment{c.vertex(arc.A), c.vertex(arc.B)})
		}
	}
	return newValleys(chords)
}

// moved returns the chart with other places for its vertices, of which only those on floors may differ.
func (c chart) moved(at []point) chart {
	m := &mesh.Mesh{Dim: 2, Points: make([]float64, 0, len(c.Points)), Cells: c.Cells, Arcs: slices.Clone(c.Arcs)}
	for _, z := range at {
		m.Points = append(m.Points, real(z), imag(z))
	}
	for i, arc := range m.Arcs {
		if arc.Label == floorLabel {
			m.Arcs[i].Curve, m.Arcs[i].From, m.Arcs[i].To = mesh.Segment{A: coordinates(at[arc.A]), B: coordinates(at[arc.B])}, 0, 1
		}
	}
	return chart{m, c.zones}
}

func isStraight(arc mesh.Arc) bool {
	_, straight := arc.Curve.(mesh.Segment)
	return straight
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
// every edge as straight from second order to third. sag is the farthest that a
// curve then strays.
func (g *gas) straightened(c chart) (at []point, sag float64) {
	at = c.vertices()
	bulges, lengths := map[int32]point{}, map[int32]float64{}
	for _, arc := range c.Arcs {
		if isStraight(arc) || !c.isRim(c.Edges().Find(arc.A, arc.B)) {
			continue
		}
		chord := segment{at[arc.A], at[arc.B]}
		x, y, _, _ := arc.Curve.At((arc.From + arc.To) / 2)
		bulge := dot(complex(x, y)-chord.middle(), chord.normal())
		sag = max(sag, 1.5*math.Abs(bulge))
		for _, v := range []int32{arc.A, arc.B} {
			bulges[v] += times(2.0/3*chord.length()*bulge, chord.normal())
			lengths[v] += chord.length()
		}
	}
	for v, bulge := range bulges {
		if g.solid && imag(at[v]) == 0 {
			bulge = complex(real(bulge), 0)
		}
		at[v] += times(1/lengths[v], bulge)
	}
	return at, sag
}

// drawing holds the curves for a mesh to follow.
type drawing struct {
	mesh.Options
	// bends holds the curve that a chord stands for, if it is not straight.
	bends map[mesh.Segment]mesh.Curve
}

func (d *drawing) add(chord segment, curve mesh.Curve) {
	line := mesh.Segment{A: coordinates(chord.a), B: coordinates(chord.b)}
	if d.Polylines = append(d.Polylines, [][2]float64{line.A, line.B}); curve != nil {
		d.bends[line] = curve
	}
}

// addSides draws the boundary of m. A curved edge comes as several chords.
func (d *drawing) addSides(m *mesh.Mesh) {
	const chords = 4
	edges, curved := m.Edges(), map[int32]mesh.Arc{}
	for _, arc := range m.Arcs {
		if !isStraight(arc) {
			curved[edges.Find(arc.A, arc.B)] = arc
		}
	}
	for e := range int32(edges.Len()) {
		arc, isCurved := curved[e]
		switch c := (chart{Mesh: m}); {
		case edges.Cells[2*e+1] >= 0:
		case !isCurved:
			d.add(segment{c.vertex(edges.Vertices[2*e]), c.vertex(edges.Vertices[2*e+1])}, nil)
		default:
			at := func(k float64) (p [2]float64) {
				p[0], p[1], _, _ = arc.Curve.At(arc.From + (arc.To-arc.From)*k/chords)
				return p
			}
			for k := 0.0; k < chords; k++ {
				d.add(segment{pointOf(at(k)), pointOf(at(k + 1))}, mesh.Parabola{A: at(k), Middle: at(k + 0.5), B: at(k + 1)})
			}
		}
	}
}

// mesh meshes a disc, and moves the edges that lie on chords onto their curves.
func (d *drawing) mesh(ctx context.Context, disc mesh.Disc) (*mesh.Mesh, error) {
	m, err := mesh.Generate(ctx, disc, d.Options)
	if err != nil || len(d.bends) == 0 {
		return m, err
	}
	bent := &mesh.Mesh{Dim: 2, Points: slices.Clone(m.Points), Cells: m.Cells, Arcs: slices.Clone(m.Arcs)}
	for i, arc := range bent.Arcs {
		chord, _ := arc.Curve.(mesh.Segment)
		if curve, ok := d.bends[chord]; ok {
			bent.Arcs[i].Curve = curve
			bent.Points[2*arc.A], bent.Points[2*arc.A+1], _, _ = curve.At(arc.From)
			bent.Points[2*arc.B], bent.Points[2*arc.B+1], _, _ = curve.At(arc.To)
		}
	}
	for c := range bent.NumCells() {
		if (chart{Mesh: bent}).triangle(c).area() <= 0 {
			return nil, &mesh.GeometryError{Reason: "two curves run too close together to be meshed"}
		}
	}
	return bent, nil
}

// generate meshes a disc along the gas's outlines and seams, and along the chords of some floors.
// Each seam is traced on a mesh that follows those before it, which puts vertices on its
// corners. Floors that cannot be meshed are given up, and then seams. The mesh
// goes on to the outer radius, but the curves need not.
func (g *gas) generate(disc mesh.Disc, outer float64, options mesh.Options, floors ...segment) (chart, error) {
	d := &drawing{options, map[mesh.Segment]mesh.Curve{}}
	roots := g.regions
	if g.Domain.Bounded() {
		roots = slices.Insert(slices.Clone(roots), 0, g.ground)
	} else if g.Domain.Shape != nil {
		// The sides of this box that are no walls lie outside every disc that is meshed.
		var about box
		about.include(pointOf(disc.Center), 2*disc.Radius)
		d.addSides(g.clipped(about).rectangle().Grid(1, 1))
	}
	if x := disc.Center[0]; g.solid {
		d.add(segment{complex(x-2*outer, 0), complex(x+2*outer, 0)}, nil)
	}
	for i, shape := range g.outlines() {
		if circle, ok := shape.(mesh.Disc); ok {
			d.Circles = append(d.Circles, mesh.Circle(circle))
		} else {
			d.addSides(roots[i].Root)
		}
	}
	var m *mesh.Mesh
	var err error
	for i := 0; i < len(g.seams) && err == nil; i++ {
		wider := mesh.Disc{Center: disc.Center, Radius: disc.Radius * (1.5 - 0.02*float64(i))}
		if m, err = d.mesh(g.ctx, wider); err == nil {
			if options.Size == 0 {
				m, _ = m.Refine()
			}
			g.traceSeam(&g.seams[i], m, d)
		}
	}
	onFloor := map[mesh.Segment]bool{}
	for _, chord := range floors {
		d.add(chord, nil)
		onFloor[mesh.Segment{A: coordinates(chord.a), B: coordinates(chord.b)}] = true
	}
	if err == nil {
		m, err = d.mesh(g.ctx, mesh.Disc{Center: disc.Center, Radius: outer})
	}
	switch {
	case err == nil:
		for i, arc := range m.Arcs {
			if chord, straight := arc.Curve.(mesh.Segment); straight && onFloor[chord] {
				m.Arcs[i].Label = floorLabel
			}
		}
		if g.solid {
			m = upperHalf(m, disc)
		}
		return g.newChart(m), nil
	case len(floors) > 0 && g.ctx.Err() == nil:
		return g.generate(disc, outer, options)
	case len(g.seams) == 0:
		return chart{}, pde.ShapeError(err)
	}
	g.seams = nil
	return g.generate(disc, outer, options)
}

// discAbout returns a disc with room to spare about a box and the gas's outlines. A
// bounded domain needs no box, since nothing gets past its wall.
func (g *gas) discAbout(b box, spare float64) mesh.Disc {
	if g.Domain.Bounded() {
		b, spare = box{}, 0.9
	}
	if g.enclose(&b); g.solid {
		b.include(cmplx.Conj(b.hi), 0)
	}
	return mesh.Disc{Center: coordinates(b.centre()), Radius: spare * max(norm(b.hi-b.lo), b.width()) / math.Sqrt2}
}

// chartAbout meshes a disc about the box along the valleys that pass by the wells or the seeds, finely in the
// other wells, and coarsely away from them. It gives a [*pde.ToleranceError] if those are too many.
func (f field) chartAbout(b box, wells []well, seeds ...well) (chart, mesh.Disc, error) {
	seeds = slices.Concat(wells, seeds)
	for _, w := range seeds {
		b.include(w.at, w.width)
	}
	disc := f.discAbout(b, 1.1)
	floors := f.traceValleys(seeds, disc)
	if wells, _ = f.apart(newValleys(floors), wells); len(wells) > mostDetails {
		return chart{}, disc, tooNarrow(f.gas, wells[len(wells)/2])
	}
	c, err := f.generate(disc, disc.Radius, mesh.Options{SizeAt: sizesAbout(wells, disc.Radius/4, 0.4, func(w well) float64 {
		if w.detail {
			return detailCell * w.width
		}
		return 0.3 * w.width
	})}, floors...)
	return c, disc, err
}

// sizesAbout returns sizes that grow from a cell in each well, at a slope, up to the largest.
func sizesAbout(wells []well, largest, slope float64, cell func(well) float64) func(x, y float64) float64 {
	// The wells are sorted along a line that no strip of them is likely to be square to.
	along := func(z point) float64 { return 0.8*real(z) + 0.6*imag(z) }
	wells = slices.SortedFunc(slices.Values(wells), func(a, b well) int { return cmp.Compare(along(a.at), along(b.at)) })
	least := slope
	for _, w := range wells {
		least = min(least, cell(w)/w.width)
	}
	return func(x, y float64) float64 {
		size, own := largest, along(complex(x, y))
		next, _ := slices.BinarySearchFunc(wells, own, func(w well, own float64) int { return cmp.Compare(along(w.at), own) })
		// No well asks for less than a share of its distance, so the far ones are passed over.
		for step, k := range [2]int{next - 1, next} {
			for ; k >= 0 && k < len(wells) && least*math.Abs(along(wells[k].at)-own) < size; k += 2*step - 1 {
				size = min(size, cell(wells[k])+slope*max(0, norm(complex(x, y)-wells[k].at)-wells[k].width))
			}
		}
		return size
	}
}
