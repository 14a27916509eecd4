package coulomb

import (
	"errors"
	"math"
	"slices"

	"github.com/fempde/fempde/internal/audit"
	"github.com/fempde/fempde/mesh"
	"github.com/fempde/fempde/pde"
)

// checkExpectations refuses an observable that has a pole where the measure cannot make up for it.
func (g *gas) checkExpectations(m measure) error {
	for _, o := range g.Observables {
		if !o.Func.IsFormula() {
			continue
		}
		if refusal, is := errors.AsType[*pde.InputError](m.expect(g, o)); is {
			return refusal
		}
	}
	return nil
}

// expectIn audits an observable in a box, under a density that is right to within a bounded factor.
func (g *gas) expectIn(b box, log pde.Func, o pde.Observable) (*audit.Mass, error) {
	return g.spaceIn(b).Expectation(g.ctx, audit.Density{Key: "the gas", Log: log, Depth: 1}, o)
}

// spaceIn returns the part of a box that lies within the domain's.
func (g *gas) spaceIn(b box) *audit.Space {
	lo, hi, part := coordinates(b.lo), coordinates(b.hi), g.space.Box
	for k := range g.dim {
		part.Min[k], part.Max[k] = max(part.Min[k], lo[k]), min(part.Max[k], hi[k])
	}
	return audit.Within(g.dim, part)
}

// edgeCells is the number of cells by which a soft edge on the line may be off.
const edgeCells = 2

func (p *profile) expect(g *gas, o pde.Observable) error {
	density := func(c int) float64 { return p.mass[c] / (p.nodes[c+1] - p.nodes[c]) }
	for _, run := range cuts(p.mass) {
		if run[1]-run[0] <= 2*edgeCells {
			continue
		}
		var ends [2]float64
		var hard [2]bool
		for side, inward := range [2]int{edgeCells, -edgeCells} {
			c := run[side] - side
			ends[side] = p.nodes[run[side]]
			if hard[side] = slices.Contains(p.breaks, ends[side]) && density(c) > 2*density(c+inward); !hard[side] {
				ends[side] = p.nodes[run[side]+inward]
			}
		}
		if err := g.expectOnCut(ends, hard, o); err != nil {
			return err
		}
	}
	return nil
}

// expectOnCut audits an observable between two ends, with the density 1/√d at those that are hard.
func (g *gas) expectOnCut(ends [2]float64, hard [2]bool, o pde.Observable) error {
	log := g.formula("0")
	for side, end := range ends {
		if hard[side] {
			log = log.Plus(g.formula("-log(abs(x - (%v)))/2", end))
		}
	}
	_, err := g.expectIn(box{complex(ends[0], 0), complex(ends[1], 0), true}, log, o)
	return err
}

// expect audits a box about the support and, if that holds a pole, each cell within the support.
func (p *planar) expect(g *gas, o pde.Observable) error {
	// In a cell much smaller than room, as those at a pole are, round-off decides the level's sign.
	room := 1e-5 * g.length
	var cells []box
	var hull box
	for c, z := range p.levelSet.zones {
		if !g.open(z) || slices.Max(p.levelSet.level[3*c:][:3]) >= 0 && p.levelSet.Diameter(c) > room/100 {
			continue
		}
		var cell box
		for _, corner := range p.levelSet.triangle(c) {
			cell.include(corner, 0)
			hull.include(corner, 0)
		}
		cells = append(cells, cell)
	}
	if len(cells) == 0 {
		return nil
	}
	log := g.logGirth()
	if _, err := g.expectIn(hull, log, o); !pde.IsRefusal(err) {
		return err
	}
	if len(g.terms) == 0 && g.Potential.Laplacian.IsFormula() {
		log = g.Potential.Laplacian.LogAbs() // its zero may cancel the pole
	}
	for _, cell := range cells {
		lo, hi := coordinates(cell.lo), coordinates(cell.hi)
		if least, most := o.Func.Bounds(lo[:], hi[:], 0, 0); most-least < math.Inf(1) {
			continue
		}
		// The pole's power is measured with room about it. The box reaches past its cell, and so perhaps past the support.
		cell.include(cell.centre(), max(cell.width(), room))
		corners := []point{cell.lo, cell.hi, complex(real(cell.lo), imag(cell.hi)), complex(real(cell.hi), imag(cell.lo))}
		if _, err := g.expectIn(cell, log, o); err != nil && slices.Min(g.values(p.density, append(corners, cell.centre()))) > 0 {
			return err
		}
	}
	return nil
}

// fringe returns points of the cells beyond each soft edge.
func (p *profile) fringe() (at []point) {
	for _, run := range cuts(p.mass) {
		for side, outward := range [2]int{-edgeCells, edgeCells} {
			end, beyond := p.nodes[run[side]], p.nodes[min(max(run[side]+outward, 0), len(p.mass))]
			for _, t := range gaussPoints {
				if !slices.Contains(p.breaks, end) {
					at = append(at, complex(end+t*(beyond-end), 0))
				}
			}
		}
	}
	return at
}

// fringe returns a point beyond each side of the free edge, as far as the true edge may bulge.
func (p *planar) fringe() (at []point) {
	for c := range p.levelSet.NumCells() {
		if edge, cut := divide(p.levelSet.triangle(c), [3]float64(p.levelSet.level[3*c:]), func(triangle, bool) {}); cut {
			at = append(at, edge.middle()+times(p.doubt(c)/2, edge.normal()))
		}
	}
	return at
}

// boundZeros gives an error to each observable that vanishes on the support as it is drawn, but
// not just beyond its edge. It is a rare event, unless a finer mesh shows otherwise.
func (g *gas) boundZeros(r *reading, m measure) {
	for k, o := range g.Observables {
		if r.observables[k].Size != 0 {
			continue
		}
		at := slices.DeleteFunc(m.fringe(), func(z point) bool { return g.barred(g.zonesAt(z)[0]) })
		for _, value := range g.values(o.Func, at) {
			if !math.IsNaN(value) {
				r.observables[k].Error += math.Abs(value) / float64(max(len(at), r.unknowns))
			}
		}
	}
}

// hides reports whether the samples of a triangle, or of a segment as a flat one, may miss something of an observable.
func (d *droplet) hides(t triangle) bool {
	var b box
	for _, corner := range t {
		b.include(corner, 0)
	}
	lo, hi, diameter := coordinates(b.lo), coordinates(b.hi), t.diameter()
	if size := d.details.moments.In(audit.BoxOf(mesh.Box{Min: lo, Max: hi})); diameter <= 2*min(size[0], size[1]) {
		return false
	}
	// The cubature sees a pole from afar, and follows it itself.
	const poleCells = 64
	share := diameter / d.details.radius
	for k, o := range d.Observables {
		least, most := o.Func.Bounds(lo[:], hi[:], 0, 0)
		if span := most - least; span == math.Inf(1) && share*poleCells > 1 || span < math.Inf(1) && share*share*span > d.allowed()*d.details.scales[k] {
			return true
		}
	}
	return false
}

// resolved quarters triangles until none hides anything of an observable that the mesh does not follow.
func (d *droplet) resolved(triangles []triangle) (fine []triangle, err error) {
	if !d.details.unmeshed {
		return triangles, nil
	}
	for open := slices.Clone(triangles); len(open) > 0; {
		t := open[len(open)-1]
		if open = open[:len(open)-1]; !d.hides(t) {
			fine = append(fine, t)
		} else if quarters := t.quarters(); len(fine) < maxTriangles {
			open = append(open, quarters[:]...)
		} else {
			return nil, tooNarrow(d.gas, well{at: t.centroid(), width: t.diameter()})
		}
	}
	return fine, nil
}

// resolve passes on the parts of a segment that hide nothing of an observable.
func (d *droplet) resolve(s segment, keep func(segment)) {
	if d.details.unmeshed && s.length() > finest*d.radius && d.hides(triangle{s.a, s.b, s.b}) {
		d.resolve(segment{s.a, s.middle()}, keep)
		d.resolve(segment{s.middle(), s.b}, keep)
	} else {
		keep(s)
	}
}
