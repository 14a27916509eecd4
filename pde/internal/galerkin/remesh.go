package galerkin

import (
	"fmt"
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"

	"github.com/fempde/fempde/fem"
	"github.com/fempde/fempde/mesh"
	"github.com/fempde/fempde/pde"
	"github.com/fempde/fempde/pde/evolve"
)

// slab is a stretch of time on one mesh.
type slab struct {
	from, to float64
	// mesh is as it lies at the start. It holds the cells of whole that kept lists.
	mesh, whole *mesh.Mesh
	kept        []int32
	// levels is the density that each cell was made for, or nil on a fixed mesh.
	levels []float64
	// atCut marks the cells beside those that are left out.
	atCut []bool
	// span is about how long it is meant to last, or zero on a fixed mesh.
	span float64
	// contrast is that of the first run at its end.
	contrast float64
	// motion is nil if the mesh stands still.
	motion   *motion
	timeline evolve.Timeline
	// steps holds the ends of the first run's steps, if it took any.
	steps []float64
	// outlines holds, in a mean field, the [outline] of its density after each of those.
	outlines map[float64][]float64
}

// vacuum sets each cell's share of the artificial diffusion, such that it acts on about the given density.
func (s *slab) vacuum(shares []float64, density float64) {
	const slight = 1e-4
	for c, level := range s.levels {
		if shares[c] = min(1, density/level); shares[c] < slight {
			shares[c] = 0
		}
	}
}

func centroids(m *mesh.Mesh) pde.Points {
	x := pde.NewPoints(m.Dim, m.NumCells())
	for c := range m.NumCells() {
		centre := m.Centroid(c)
		for k := range x {
			x[k][c] = centre[k]
		}
	}
	return x
}

// bandLayers is the number of layers of cells that are kept about those with mass.
const bandLayers = 1

// remesh returns a slab whose mesh meets the needs, which were found on the last slab. place takes that one's mesh to where it now lies.
func (r *run) remesh(last *slab, n *needs, V *fem.Space, place affine, t float64) (*slab, error) {
	wishes := make([]mesh.Metric, last.whole.NumCells())
	for c, inWhole := range last.kept {
		wishes[inWhole], _ = n.wish(c)
	}
	if _, err := r.showFeatures(wishes, last.whole, place); err != nil {
		return nil, err
	}
	sum, walker := &State{U: &fem.Function{Space: V, Values: n.sum}}, mesh.NewLocator(n.mesh).Walker()
	level := func(out []float64, x pde.Points) {
		sum.Density(out, x, t)
		for i := range out {
			// The sum tells where in a cell its level is reached.
			if c, _, _ := walker.Locate(x[0][i], x[len(x)-1][i]); c >= 0 {
				out[i] = n.levels[c] * min(1, math.Abs(out[i])/n.peakOfSum(V, int(c)))
			}
		}
	}
	for base := last.whole; ; base = widened(base) {
		wishes = append(wishes, make([]mesh.Metric, base.NumCells()-len(wishes))...)
		whole := base.Adapt(wishes)
		if whole.NumCells() > r.MostCells {
			return nil, &pde.ToleranceError{Limit: fmt.Sprintf("at t = %.6g, a mesh that follows the density would be past the limit of %d cells: ask for a looser tolerance", t, r.MostCells)}
		}
		if s, err := r.trim(whole, level); err != nil {
			return nil, err
		} else if s != nil {
			s.from, s.whole, s.mesh = t, place.of(s.whole), place.of(s.mesh)
			return s, nil
		}
	}
}

// widened returns a mesh of the whole space that reaches several times as far.
func widened(m *mesh.Mesh) *mesh.Mesh {
	var centre [2]float64
	for i, coordinate := range m.Points {
		centre[i%m.Dim] += coordinate / float64(m.NumVertices())
	}
	return m.Widened(centre, 4)
}

// peakOfSum returns the largest size of the sum in cell c.
func (n *needs) peakOfSum(V *fem.Space, c int) float64 {
	peak := 1e-300
	var buffer [(fem.MaxDegree + 1) * (fem.MaxDegree + 2) / 2]int32
	for _, i := range V.CellUnknowns(buffer[:0], c) {
		peak = max(peak, math.Abs(n.sum[i]))
	}
	return peak
}

// trim returns the slab on those cells of whole where a level is above the vacuum's, and a band
// about them. On the whole space it is nil if the band would reach the end of the mesh.
func (r *run) trim(whole *mesh.Mesh, level func(out []float64, x pde.Points)) (*slab, error) {
	x := centroids(whole)
	for i, coordinate := range whole.Points {
		x[i%whole.Dim] = append(x[i%whole.Dim], coordinate)
	}
	levels := make([]float64, x.Len())
	if level(levels, x); r.Logarithmic {
		floats.AddConst(spill*r.Vacuum, levels)
	}
	atVertex, keep, near := levels[whole.NumCells():], make([]bool, whole.NumCells()), make([]bool, whole.NumVertices())
	for c := range keep {
		for _, v := range whole.Cell(c) {
			levels[c] = max(levels[c], atVertex[v])
		}
		keep[c] = levels[c] > r.Vacuum
	}
	joined := whole.Topology(false)
	cell := func(c int) []int32 { return joined.Cells[c*(whole.Dim+1):][:whole.Dim+1] }
	for layer := 0; layer <= bandLayers; layer++ {
		for c := range keep {
			keep[c] = keep[c] || slices.ContainsFunc(cell(c), func(v int32) bool { return near[v] })
		}
		for i, v := range joined.Cells {
			near[v] = near[v] || keep[i/(whole.Dim+1)]
		}
	}
	sides := whole.Sides()
	if r.Domain == nil && slices.ContainsFunc(sides, func(side mesh.Side) bool { return near[side.From] }) {
		return nil, nil
	}
	s := &slab{whole: whole}
	s.mesh, s.kept = whole.Subset(keep)
	clear(near)
	for _, side := range sides {
		if side.Label == Open && levels[side.Cell] > r.Vacuum && !r.Logarithmic {
			return nil, &OpenError{whole.Centroid(side.Cell)}
		}
		near[cell(side.Cell)[0]] = near[cell(side.Cell)[0]] || side.Label == Open
	}
	for i, v := range joined.Cells {
		near[v] = near[v] || !keep[i/(whole.Dim+1)]
	}
	for _, c := range s.kept {
		s.levels, s.atCut = append(s.levels, levels[c]), append(s.atCut, slices.ContainsFunc(cell(int(c)), func(v int32) bool { return near[v] }))
	}
	return s, nil
}

func boxOf(m *mesh.Mesh, c int, place affine) (box mesh.Box) {
	for k, v := range m.Cell(c) {
		var p [2]float64
		copy(p[:], m.Point(v))
		if p = place.at(p); k == 0 {
			box = mesh.Box{Min: p, Max: p}
		}
		box.Include(p)
	}
	return box
}

// showFeatures makes the cells that have wishes short enough to show the coefficients' features,
// and reports whether one of them is not yet.
func (r *run) showFeatures(wishes []mesh.Metric, m *mesh.Mesh, place affine) (blind bool, err error) {
	var live []int
	var all mesh.Box
	for c, wish := range wishes {
		if wish != (mesh.Metric{}) {
			box := boxOf(m, c, place)
			if live = append(live, c); len(live) == 1 {
				all = box
			}
			all.Include(box.Min)
			all.Include(box.Max)
		}
	}
	if len(live) == 0 {
		return false, nil
	}
	survey, err := r.Survey(all)
	for i := 0; err == nil && survey.Longest != nil && i < len(live); i++ {
		c := live[i]
		metric := alongAxes(survey.Longest(boxOf(m, c, place)), m.Dim).Through(place.matrix)
		length := overlong(m, c, metric)
		if length > ample-1 { // its neighbours' wishes have watered down its own
			metric = mesh.Metric{4 * metric[0], 4 * metric[1], 4 * metric[2]}
		}
		wishes[c], blind = wishes[c].Intersect(shortened(m, c, metric)), blind || length > ample
	}
	return blind, err
}

// ample is how many times too long a cell may be, and still have points enough to show a feature.
const ample = 3

// overlong returns the length of a cell in a metric.
func overlong(m *mesh.Mesh, c int, metric mesh.Metric) float64 {
	metric = metric.Through(affine{matrix: m.Unit(c)}.inverse().matrix)
	if m.Dim == 1 {
		return math.Sqrt(metric[0])
	}
	high, _, _ := principal(metric)
	return math.Sqrt(high)
}

// alongAxes returns the metric of cells with the given lengths along the axes.
func alongAxes(lengths [2]float64, dim int) mesh.Metric {
	if dim == 1 {
		lengths[1] = 1
	}
	return mesh.Metric{1 / (lengths[0] * lengths[0]), 0, 1 / (lengths[1] * lengths[1])}
}

// shortened returns a metric, held to what cell c can become at a time.
func shortened(m *mesh.Mesh, c int, metric mesh.Metric) mesh.Metric {
	unit := m.Unit(c)
	if m.Dim == 1 {
		return mesh.Metric{min(metric[0], unit[0]*unit[0]/(finest*finest)) + 1e-6*unit[0]*unit[0], 0, 1}
	}
	high, low, axes := principal(metric.Through(affine{matrix: unit}.inverse().matrix))
	held := func(part float64) float64 { return min(max(part, 1e-4), 1/(finest*finest)) }
	return mesh.Metric{held(high), 0, held(low)}.Through(axes).Through(unit)
}
