package coulomb

import (
	"errors"
	"math"
	"slices"

	"github.com/fempde/fempde/internal/scalar"
	"github.com/fempde/fempde/pde"
)

const (
	// heaviestVertex is the mass that a vertex of the first mesh may carry.
	heaviestVertex = 1.0 / 120
	// leastAside is the mass of a blob on a thin support below which it gets fewer vertices than a whole gas.
	leastAside = 0.05
	// maxVertices bounds the meshes that the solver chooses itself, to about 1 GB.
	maxVertices = 500_000
	// bytesPerVertex is a low estimate.
	bytesPerVertex = 2000
)

var errVertexLimit = &pde.ToleranceError{Limit: "the support's edge could not be followed, as where the field has a kink that is " +
	"not written with abs, min, max or a comparison, and linear elements cannot get there: ask for a looser tolerance"}

// firstNodal returns a mesh about the deepest well.
func (g *gas) firstNodal(wells []well) (discretisation, error) {
	c, disc, err := g.localField(make([]float64, len(g.terms))).chartAbout(box{}, wells[:1])
	if err != nil {
		return nil, err
	}
	n, err := newNodal(g, c, disc, nil)
	if err != nil {
		return nil, err
	}
	n.known = wells
	return n, nil
}

// central reports whether z is well inside the disc.
func (n *nodal) central(z point) bool {
	return n.Domain.Bounded() || norm(z-pointOf(n.disc.Center)) < 0.8*n.disc.Radius
}

// adapt moves the disc to a well that it has missed, enlarges it if the support nears
// the circle, and else refines where the mass is.
func (n *nodal) adapt(wells []well) (discretisation, error) {
	charged := n.charged()
	centre, radius := charged.spread()
	escapes := slices.ContainsFunc(charged.at, func(z point) bool { return !n.central(z) })
	local := n.localField(n.alpha)
	own, parts := local.apart(n.slid().floors(), wells)
	missed := relevantWells(fieldOf(n), n.gapAt, own, func(w well) bool {
		at := w.at
		if w.detail {
			at += w.floor
		}
		c, _, _ := n.locator.Locate(real(at), imag(at))
		return c < 0 || !n.central(at) || n.chart.Diameter(int(c)) >= w.width
	})
	var unfollowed []well
	if len(missed) == 0 && !escapes && !n.strayed() {
		if next, err := n.lighten(parts); next != nil || err != nil {
			return next, err
		}
		if unfollowed = n.unfollowed(local); unfollowed == nil {
			return nil, nil
		}
	}
	if len(missed) == 0 && escapes && !slices.ContainsFunc(wells, func(w well) bool {
		return !w.detail && (radius < 1e3*w.width || norm(w.at-centre) > radius/10)
	}) {
		return nil, errEscapes // along a valley that no survey meets
	}
	var bounds box
	if len(missed) == 0 || !escapes {
		bounds = charged.bounds()
		bounds.include(bounds.centre(), 0.6*bounds.width())
		missed = append(missed, well{at: centre, width: max(radius, n.mean(n.width))})
	}
	seen := map[well]bool{}
	for _, w := range missed {
		seen[w] = true
	}
	missed = append(missed, relevantWells(fieldOf(n), n.gapAt, wells, func(w well) bool { return !seen[w] && (!escapes || n.central(w.at)) })...)
	c, disc, err := local.chartAbout(bounds, missed, slices.Concat(n.spineWells(), unfollowed)...)
	if limit, is := errors.AsType[*pde.ToleranceError](err); is && n.details.wells != nil {
		n.details.wells, n.details.unresolved = nil, limit.Limit
		return n.adapt(n.known)
	}
	if err != nil {
		return nil, err
	}
	return newNodal(n.gas, c, disc, n)
}

// lighten refines about the vertices that carry too much mass, and the parts of valleys
// that have mass off their floors, if there are any.
func (n *nodal) lighten(parts []well) (discretisation, error) {
	marked, heaviest := make([]bool, n.chart.NumCells()), n.heaviestIn()
	n.markTips(marked)
	for _, w := range parts {
		if c, _, _ := n.locator.Locate(real(w.at+w.floor), imag(w.at+w.floor)); c >= 0 && n.chart.Diameter(int(c)) >= w.width {
			marked[c] = marked[c] || slices.ContainsFunc(n.chart.Cell(int(c)), func(v int32) bool { return n.mass[v] > 0 && !n.spine.marks[v] })
		}
	}
	// What lies off the spine gets as many vertices as if it were alone.
	aside := 1.0
	for _, v := range n.spine.vertices {
		aside -= n.mass[v]
	}
	heaviestAside := heaviestVertex * max(aside, leastAside)
	for corner, v := range n.chart.Cells {
		if (n.mass[v] > heaviest(n.chart.zones[corner/3]) || n.mass[v] > heaviestAside && !n.spine.marks[v]) && n.width[v] > 1e-9*(n.length+norm(n.at[v])) {
			marked[corner/3] = true
		}
	}
	if !slices.Contains(marked, true) {
		return nil, nil
	}
	return n.refined(marked)
}

// thinPart is where the support is too thin for any vertex nearby to be filled, so that its
// edge cannot be drawn.
type thinPart struct {
	// cells marks those in it or beside it.
	cells []bool
	// vertices holds those that carry its mass.
	vertices []int
	mass     float64
}

func (n *nodal) thinPart() thinPart {
	rho, onRim, thick := n.densities(), n.onRims(), make([]bool, len(n.at))
	for c := range n.chart.NumCells() {
		cell := n.chart.Cell(c)
		if slices.ContainsFunc(cell, func(v int32) bool {
			return n.mass[v] > max(0, 0.8*rho[v]*n.area[v]) || (onRim[v] || n.spine.marks[v]) && n.mass[v] > 0
		}) {
			thick[cell[0]], thick[cell[1]], thick[cell[2]] = true, true, true
		}
	}
	thin := thinPart{cells: make([]bool, n.chart.NumCells())}
	for v, m := range n.mass {
		if m > 0 && !thick[v] {
			thin.vertices, thin.mass = append(thin.vertices, v), thin.mass+m
		}
	}
	for corner, v := range n.chart.Cells {
		// The gap is 2πρd² at a distance d, so a vertex beside the support has one of about this size.
		if !thick[v] && (n.mass[v] > 0 || n.gap[v]*n.conductance[v] < 2*rho[v]*n.area[v]) {
			thin.cells[corner/3] = true
		}
	}
	return thin
}

// leftOut is the mass that may lie in the thin part when the support's edge is first drawn.
const leftOut = 0.002

// unfollowed returns a well on each chord of the slender valleys in which the thin part lies.
func (n *nodal) unfollowed(f field) (wells []well) {
	if n.sought != nil && slices.Equal(n.sought, n.alpha) {
		return nil
	}
	n.sought = append([]float64{}, n.alpha...)
	thin := n.thinPart()
	if thin.mass <= leftOut {
		return nil
	}
	floors, seeds := n.slid().floors(), []well(nil)
	for _, v := range thin.vertices {
		if floors.nearest(n.at[v], 2*n.width[v]) < 0 {
			seeds = append(seeds, well{at: n.at[v]})
		}
	}
	for _, chord := range f.traceValleys(seeds, n.disc) {
		wells = append(wells, well{at: chord.a, width: chord.length()})
	}
	return wells
}

// refined returns the mesh with the marked cells refined, or all if marked is nil.
func (n *nodal) refined(marked []bool) (discretisation, error) {
	m, err := n.slid().RefineDelaunay(marked)
	if err != nil {
		return nil, err
	}
	return newNodal(n.gas, n.newChart(m), n.disc, n)
}

func (n *nodal) finer() (level, error) {
	if 4*len(n.at) > maxVertices {
		return nil, errVertexLimit
	}
	if err := checkMemory(4 * bytesPerVertex * float64(len(n.at))); err != nil {
		return nil, err
	}
	n.frozen = true
	next, err := n.refined(nil)
	if err != nil {
		return nil, err
	}
	return meet(next, n.precision(), false)
}

func (n *nodal) read() (*reading, error) {
	r, err := readSites(n, n.gapAt, n.vertexValues)
	if err != nil {
		return nil, err
	}
	r.gain, r.safetyFactor, r.errorBound = 3, 1, n.details.pairError(n.terms, r, n.lattice.spacing)
	for k := 0; k < len(r.observables) && n.details.unmeshed; k++ {
		r.observables[k].Error += max(r.observables[k].Size, n.details.scales[k]/negligibleShare)
	}
	return r, nil
}

// densities returns ΔF/4π at the vertices, or zero where that has no value.
func (n *nodal) densities() []float64 {
	rho := n.vertexValues(fieldOf(n).perVolume, 1)
	for v, value := range rho {
		if !scalar.Finite(value) {
			rho[v] = 0
		} else if n.solid {
			rho[v] *= 2 * n.conductance[v]
		}
	}
	return rho
}

// onRims marks the vertices on a wall, a kink, or the rim of a region whose bound is active.
func (n *nodal) onRims() []bool {
	return n.chart.endsOf(n.rimsOf(n.chart, n.activeTerms(n.alpha)))
}

// levelSet places the support's edge within the cells. A vertex in contact is as far
// inside as its mass fills its cell, and the gap is 2πρd² at a distance d outside. On
// a rim, mass says nothing of the area beside it, so the neighbours decide.
func (n *nodal) levelSet() levelSet {
	rho, onRim := n.densities(), n.onRims()
	mass, depth := n.flooded(rho), make([]float64, len(n.at))
	for v, m := range mass {
		switch h := n.width[v]; {
		case m > 0 && rho[v] > 0:
			depth[v] = h * (0.5 - min(1.2, m/(rho[v]*math.Abs(n.area[v]))))
		case m > 0:
			depth[v] = -h / 2
		default:
			depth[v] = min(1.5*h, max(h/2, math.Sqrt(n.gap[v]*n.conductance[v]/(2*math.Pi*max(rho[v], 1e-300)))))
		}
	}
	slid := n.slid()
	n.placeRibbons(slid, depth)
	type place struct {
		vertex int32
		zone   zone
	}
	touched := map[place]bool{}
	for c, z := range n.chart.zones {
		for _, v := range n.chart.Cell(c) {
			if onRim[v] && mass[v] > 0 && slices.ContainsFunc(n.chart.Cell(c), func(w int32) bool { return !onRim[w] && mass[w] > 0 }) {
				touched[place{v, z}] = true
			}
		}
	}
	s := levelSet{slid, make([]float64, len(n.chart.Cells)), make([]float64, len(n.chart.Cells))}
	for corner, v := range n.chart.Cells {
		if s.level[corner] = depth[v]; mass[v] > 0 {
			s.charged[corner] = 1
		}
		if z := n.chart.zones[corner/3]; touched[place{v, z}] && n.open(z) {
			s.level[corner] = -n.width[v] / 2
		} else if onRim[v] || !n.open(z) {
			s.level[corner] = n.width[v] / 2
		}
	}
	return s
}

// measure counts as singular what a vertex carries beyond the density about it, if it
// lies on a rim or carries far too much, as it does on a kink.
func (n *nodal) measure() measure {
	rho, onRim := n.densities(), n.onRims()
	filled, whole := make([]float64, len(n.at)), make([]float64, len(n.at))
	for c, z := range n.chart.zones {
		full := n.open(z) && !slices.ContainsFunc(n.chart.Cell(c), func(v int32) bool { return n.mass[v] == 0 })
		for _, v := range n.chart.Cell(c) {
			if whole[v] += n.chart.Measure(c); full {
				filled[v] += n.chart.Measure(c)
			}
		}
	}
	var charges []Charge
	for v, m := range n.mass {
		bulk := max(0, rho[v]*n.area[v])
		if onRim[v] {
			bulk *= filled[v] / whole[v]
		}
		if m > bulk && (onRim[v] || m > 2*bulk+0.2*n.area[v]/(n.length*n.length)) {
			charges = append(charges, Charge{coordinates(n.at[v]), coordinates(n.at[v]), m - bulk})
		}
	}
	return n.newPlanar(n.levelSet(), n.alpha, n.splines(n.spline), charges)
}
