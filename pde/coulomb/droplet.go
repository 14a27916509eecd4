package coulomb

import (
	"math"
	"slices"

	"github.com/fempde/fempde/pde"
)

const (
	// maxPanels bounds the segments of the edge and the rims.
	maxPanels = 60_000
	// bytesPerPanel is a low estimate.
	bytesPerPanel = 3000
)

// droplet is the gas in the plane as the exact density ΔF/4π on a polygon, plus the
// charges on the polygon's sides and on the rims that make the gap vanish there.
//
// A charge σ on a free side stands for a strip of the support of width σ/ρ. Moving the
// side by that much is Newton's method, and what is left is wrong only by the square
// of the strips' widths: by h⁴, on a mesh of size h.
type droplet struct {
	field
	front  *front
	active []bool
	pairs  *pairState
	robin  float64
	// units are the statistics' deviations, radius is that of the gas, and typical is
	// the potential's mean, all roughly.
	units           []float64
	radius, typical float64
	// depth counts the refinements so far.
	depth int
	// suspects are the local minima of the gap, where new pieces may appear.
	suspects []well
	details  details

	storage *storage
	layer   *layer
	pieces  []piece
	outcome outcome
	// These are relative errors: of the statistics' integrals, from the strips, from a
	// density or a gap that is negative somewhere, and of the pair fields.
	quadrature, misfit, violation, lag float64
	// jump is the size of a jump of the field within the support, if it seems to have one.
	jump float64
}

// follow returns the droplet that a nodal solution outlines.
func (n *nodal) follow() (level, error) {
	d := &droplet{active: n.activeTerms(n.alpha), robin: n.robin, typical: n.mean(n.potential), suspects: slices.Clone(n.known)}
	d.storage, d.details = newStorage(), n.details
	_, d.radius = n.charged().spread()
	answer, err := pushBack(n)
	if err != nil {
		return nil, err
	}
	d.pairs = &pairState{gas: n.gas, splines: n.splines(n.spline), damping: 1 / (1 + 0.7*answer), plans: plans{}}
	for i := range n.terms {
		d.units, d.pairs.statistics = append(d.units, n.unit(i)), append(d.pairs.statistics, n.statistic(i))
	}
	d.field = n.newField(slices.Clone(n.alpha), d.pairs.slope)
	d.front = d.newFront(n.levelSet(), d.active)
	if !n.followsSeams(n.chart, func(c int) bool { return slices.Min(d.front.level[3*c:][:3]) < 0 }) {
		return nil, errNoDroplet
	}
	return d, d.settle()
}

// allowed is the relative error that one source of it may add.
func (g *gas) allowed() float64 { return max(g.Target()/10, roundOff) }

// quadratureSlack is that of an integral. On the first meshes it need not be small.
func (d *droplet) quadratureSlack() float64 {
	return max(min(d.allowed(), 1e-5), math.Ldexp(3e-5, -4*d.depth))
}

func (d *droplet) finer() (level, error) {
	next := *d
	next.depth, next.active, next.suspects = d.depth+1, slices.Clone(d.active), slices.Clone(d.suspects)
	next.pairs = d.pairs.finer()
	next.field = d.newField(slices.Clone(d.alpha), next.pairs.slope)
	next.front = next.newFront(d.refinement(), d.active)
	return &next, next.settle()
}

// isLong reports whether the edge has so many panels that each step takes noticeable time.
func (d *droplet) isLong() bool { return len(d.layer.panels) > 1000 }

// settle moves the edge until it is as good as the mesh allows, and makes sure that no
// hole or piece is missing.
func (d *droplet) settle() error {
	const plantings = 3
	for planted := 0; ; planted++ {
		if err := d.relax(); err != nil {
			return err
		}
		seeds := d.inspect()
		negligible := max(d.misfit, d.allowed())
		if !d.isLong() {
			negligible /= 10
		}
		if d.violation < negligible || len(seeds) == 0 || planted == plantings {
			return nil
		}
		d.plant(seeds)
	}
}

// relax is Newton's method for the edge, with the active bounds and the pair fields
// brought up to date at each step.
func (d *droplet) relax() error {
	const most, patience = 60, 3
	best, idle, steps, switches := math.Inf(1), 0, 0, 0
	// It is enough to be well within the tolerance, and well ahead of the coarser mesh.
	// A strip that is nothing to the gas's radius may be much to a ribbon's width.
	enough := min(d.allowed()/3*min(1, d.front.ribbonHalfWidth()/d.radius), d.misfit/4)
	for round := range most {
		if err := d.balance(); err != nil {
			return err
		}
		strips := d.strips()
		d.misfit = strips.misfit
		if !(d.misfit < 1+10*best) {
			break // Newton's method diverges, as it does where the edge has met a singularity
		}
		if idle++; d.misfit < 0.8*best {
			best, idle = d.misfit, 0
		}
		placed := round > 0 && (strips.movable <= 0.3*d.misfit || d.misfit < enough || idle >= patience && d.misfit < 2*best || idle > 3*patience)
		placed = placed || d.misfit == 0
		switched := switches < 3+len(d.terms) && d.switchTerms()
		settled, err := d.pairs.update(d, placed && !switched)
		if err != nil || placed && settled && !switched {
			return err
		}
		d.field = d.newField(d.alpha, d.pairs.slope)
		if !placed {
			d.front.move(strips, steps == 0)
			steps++
		}
		if switched {
			d.front, best, switches = d.newFront(d.front.levelSet, d.active), math.Inf(1), switches+1
		}
	}
	return errNoDroplet
}

// mostPanels is the limit of the edge and the rims. A solid's are coupled by a dense matrix.
func (g *gas) mostPanels() int {
	if g.solid {
		return maxDense
	}
	return maxPanels
}

// balance solves for the charges and the multipliers, with the edge held.
func (d *droplet) balance() error {
	var panels []panel
	panels, d.pieces = d.front.cut()
	if len(panels) > d.mostPanels() {
		return &pde.ToleranceError{Limit: "the mesh of the support's edge is at its limit: ask for a looser tolerance"}
	}
	if err := checkMemory(bytesPerPanel * float64(len(panels))); err != nil {
		return err
	}
	if len(panels) == 0 || d.front.reachesCircle() || d.front.isFolded() {
		return errNoDroplet
	}
	d.layer = newLayer(d.front, panels, &d.storage.neighbourhoods)
	s, err := d.assemble()
	if err != nil {
		return err
	}
	charged := make([]bool, len(panels))
	for p, panel := range panels {
		charged[p] = panel.role != loose || d.front.wasCharged(panel.rim)
	}
	if d.outcome, err = d.solveSystem(s, charged); err != nil {
		return err
	}
	d.front.noteCharges(panels, charged)
	d.robin += d.outcome.robin
	for i, change := range d.outcome.change {
		d.alpha[i] += change
		d.robin -= change * d.target(i)
	}
	return d.ctx.Err()
}

// gapAt returns the gap, with value for the field. To it, the panels' charges are more flux.
func (d *droplet) gapAt(value pde.Func) gapFunc { return d.gaps()(value) }

// gaps returns [droplet.gapAt] with the charges' potential made once.
func (d *droplet) gaps() func(value pde.Func) gapFunc {
	l := d.layer
	t := l.trace(d.function())
	for i := range t.flux {
		t.value[i] -= d.robin
		t.flux[i] += 4 * math.Pi * d.outcome.mass[i/3] * l.share[i]
	}
	whole := []potential{l.newPotential(t)}
	return func(value pde.Func) gapFunc {
		return func(zs []point) []float64 {
			values := d.values(value, zs)
			for i := range values {
				values[i] -= d.robin
			}
			return l.potentials(zs, 1, [][]float64{values}, whole)[0]
		}
	}
}

// reachesCircle reports whether the region touches the boundary of the mesh.
func (f *front) reachesCircle() bool {
	edges := f.Edges()
	for corner, e := range edges.OfCell {
		if edges.Cells[2*e+1] < 0 && f.level[nextCorner(corner)] < 0 && !f.onAxis(f.side(corner).a, f.side(corner).b) {
			return true
		}
	}
	return false
}

func (f *front) wasCharged(rim int) bool {
	corners := ends(f.rims[rim].corners[0])
	return f.charged[corners[0]]+f.charged[corners[1]] > 1
}

func (f *front) noteCharges(panels []panel, charged []bool) {
	f.charged = make([]float64, len(f.Cells))
	for p, panel := range panels {
		if panel.role != free && charged[p] {
			for _, corner := range ends(f.rims[panel.rim].corners[0]) {
				f.charged[corner] = 1
			}
		}
	}
}
