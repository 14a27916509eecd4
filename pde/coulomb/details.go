package coulomb

import (
	"errors"
	"fmt"
	"math"
	"slices"

	"github.com/fempde/fempde/internal/audit"
	"github.com/fempde/fempde/internal/scalar"
	"github.com/fempde/fempde/pde"
)

const (
	// detailCell is the size of a first mesh's cells at a detail, over its width.
	detailCell = 0.45
	// mostDetails bounds those that the plane's first mesh resolves, to some tens of thousands of vertices.
	mostDetails = 2500
	// firstCells is the least number of a first mesh's cells along the support's radius.
	firstCells = 4
	// headroom is how far the gap may fall on finer meshes, and again before the field is audited anew.
	headroom = 0.1
	// roomy is the factor by which the audited radius exceeds the support's, and core is ρ over
	// that radius: with it the bound is within ⅓ of the potential of a uniform disc.
	roomy, core = 1.25, 0.5
)

// details are the narrow features of the field wherever charge could lie, and those of the
// statistics and the observables about the support.
//
// Let L be the largest value of C − 2U − ln(|x − c|² + ρ²), for c and ρ that fit the support. Charge
// can lie only where F − ln(|x − c|² + ρ²) ≤ L, and there the audit bounds F on boxes until none can hide a pit.
// A pit counts however narrow it is, since the charge that it draws falls only as 1/ln(1/width).
type details struct {
	wells []well
	// pairs has the roughness of each term that is a pair.
	pairs []roughness
	// moments holds the sizes that the observables need, and scales their mean absolute values.
	// unmeshed says that these are too many for wells, so that only a cubature follows them.
	moments  *audit.Sizes
	scales   []float64
	unmeshed bool
	// centre and level are the c and L that were audited. The disc of the radius about c
	// holds the support. That is zero if there has been no audit.
	centre        point
	radius, level float64
	// unresolved says why no mesh can show all of them, if none can.
	unresolved string
}

// reach returns the distance from c within which the masses lie.
func (s *sites) reach(c point) (radius float64) {
	for k, m := range s.mass {
		if m > 0 {
			radius = max(radius, norm(s.at[k]-c)+s.width[k])
		}
	}
	return radius
}

// levelOf returns L for the present masses, less the regions' steps. Far away it is C.
func (d details) levelOf(s *sites) float64 {
	level := s.robin
	for k, z := range s.at {
		if value := s.smoothField(k) - s.gap[k] + 2*d.background(s.gas).potential(z); scalar.Finite(value) {
			level = max(level, value)
		}
	}
	return level
}

// smoothField returns F at site k, without the regions' steps.
func (s *sites) smoothField(k int) float64 {
	value := s.potential[k]
	for i := range s.terms {
		if s.terms[i].bit == 0 {
			value -= s.alpha[i] * s.slope[i][k]
		}
	}
	return value
}

// cover reports whether the audit still holds for the present masses.
func (d details) cover(s *sites) bool {
	return d.unresolved != "" || s.Temperature > 0 && d.radius > 0 || s.reach(d.centre) <= d.radius && d.levelOf(s) <= d.level+headroom
}

// audit audits the formulas for the present masses and multipliers.
func (s *sites) audit() error {
	centre, _ := s.charged().spread()
	if s.solid {
		centre = complex(real(centre), 0)
	}
	found := details{centre: centre, radius: roomy * s.reach(centre)}
	found.level = found.levelOf(s)
	local, whole := s.formulas(s.alpha)
	reach, _ := s.fenced(found.background(s.gas).field(found.level + 2*headroom + s.pairMisfit(whole)).Plus(whole.Scaled(-1)))
	// The audit lets a box hide a hundredth of its tolerance, and the solver allows a tenth of its own.
	// A narrow pit draws a charge of about a tenth of its depth.
	tolerance := 100 * s.allowed()
	sizes, err := s.space.Features(s.ctx, audit.Query{Terms: []audit.Term{{Func: local}}, Tolerance: 10 * tolerance, Weight: reach, Undiluted: true})
	if err == nil {
		err = found.add(s.gas, sizes, local)
	}
	if err == nil {
		found.addCreases(s.gas, local)
		err = found.addMoments(s, local, tolerance)
	}
	if err == nil {
		err = found.addPairs(s.gas, found.radius)
	}
	return s.keep(found, err)
}

// addPairs audits the pair functions on the differences of points within a radius.
func (d *details) addPairs(g *gas, radius float64) (err error) {
	d.pairs = make([]roughness, len(g.terms))
	for i, t := range g.terms {
		if t.isPair() && err == nil {
			d.pairs[i], err = g.auditPair(t.Pair.Value, radius, 100*g.allowed())
		}
	}
	return err
}

// keep keeps what an audit has found, or the limit that it has met.
func (s *sites) keep(found details, err error) error {
	if limit, is := errors.AsType[*pde.ToleranceError](err); is {
		found.wells, found.unresolved, err = nil, limit.Limit, nil
	}
	s.details = found
	return err
}

// pairMisfit returns how far the field as a formula lies above the true one at the sites.
func (s *sites) pairMisfit(whole pde.Func) (most float64) {
	if !s.coupled() {
		return 0
	}
	for k, value := range s.values(whole, s.at) {
		if value -= s.smoothField(k); scalar.Finite(value) {
			most = max(most, value)
		}
	}
	return most
}

// addMoments adds the details of the statistics and the observables. They count by their share
// of the mean of each one's absolute value about the support.
func (d *details) addMoments(s *sites, field pde.Func, tolerance float64) (err error) {
	var hull box
	hull.include(d.centre, d.radius)
	space, charged := s.spaceIn(hull), s.charged()
	termOf := func(f pde.Func) audit.Term {
		scale := charged.meanSize(s.gas, f)
		// The sites may have missed all of it, and in the plane its tails take too many cells.
		if s.dim == 2 && f.IsFormula() {
			if mean, err := s.meanSize(space, f); err == nil {
				scale = max(scale, negligibleShare*mean)
			}
		}
		return audit.Term{Func: f, Scale: scale}
	}
	var statistics, observables []audit.Term
	for _, t := range s.terms {
		if t.Statistic.Value == nil {
			continue
		}
		whole := termOf(t.Statistic.Value)
		if s.dim == 1 || len(s.seams) == 0 || !whole.Func.IsIndicator() {
			statistics = append(statistics, whole)
			continue
		}
		// Meshes follow each seam of an indicator by itself, however close they come to each other.
		for _, seam := range whole.Func.Switches() {
			statistics = append(statistics, audit.Term{Func: seam.Sign(), Scale: whole.Scale})
		}
	}
	for k, o := range s.Observables {
		observables = append(observables, termOf(o.Func))
		d.scales = append(d.scales, observables[k].Scale)
	}
	sizes, err := space.Features(s.ctx, audit.Query{Terms: statistics, Tolerance: tolerance})
	if err != nil {
		return err
	}
	if d.moments, err = space.Features(s.ctx, audit.Query{Terms: observables, Tolerance: tolerance}); err != nil {
		return err
	}
	ofField := len(d.wells)
	if err := d.add(s.gas, sizes, field); err != nil {
		return err
	}
	before := len(d.wells)
	if err = d.add(s.gas, d.moments, field); s.dim == 2 && (err != nil || len(d.wells)-before > mostDetails/8) {
		d.wells, d.unmeshed, err = d.wells[:before], true, nil
	}
	for k := ofField; k < len(d.wells); k++ {
		d.wells[k].ofMoment = true
	}
	return err
}

// negligibleShare is how far a function's mean size on the support may be below that about it.
const negligibleShare = 1e-3

// meanSize returns the mean of |f| over a box, to within a few factors of e. It refuses one that is infinite.
func (g *gas) meanSize(space *audit.Space, f pde.Func) (float64, error) {
	even := -math.Log(space.Box.Max[0] - space.Box.Min[0])
	if g.dim == 2 {
		even -= math.Log(space.Box.Max[1] - space.Box.Min[1])
	}
	mass, err := space.Expectation(g.ctx, audit.Density{Key: "the gas", Log: g.formula("%v", even), Depth: 1}, pde.Observable{Func: f})
	if err != nil {
		return 0, err
	}
	return math.Exp(mass.Log), nil
}

// add tiles the boxes that have a size with wells. field is F.
func (d *details) add(g *gas, sizes *audit.Sizes, field pde.Func) error {
	// A cell of the line is half of a size long, since its density is constant. A triangle's
	// sides are half as long again as a size, since its rules have many points.
	perSize := [...]float64{1: 0.5, 2: 1.5}[g.dim] / detailCell
	type tile struct {
		at    point
		width float64
	}
	places := map[tile]int{}
	var samples []point
	var owners []int
	for b, size := range sizes.All {
		lo, hi := placeOf(b.Min), placeOf(b.Max)
		middle, least := segment{lo, hi}.middle(), slices.Min(size[:g.dim])
		if floor := finest * (g.length + norm(middle)); least < floor {
			if least < 100*g.hair(middle) && g.plunges(field, middle, g.open) {
				return errEscapes
			}
			least = floor
		}
		if norm(middle-d.centre) < d.radius && least*perSize*detailCell > d.radius/firstCells {
			continue // any mesh shows it
		}
		// Widths are powers of √2, so that the tiles of neighbouring boxes coincide.
		width := math.Exp2(math.Round(2*math.Log2(least*perSize)) / 2)
		step := width * 2 / math.Sqrt(float64(g.dim))
		for i := math.Round(real(lo) / step); i <= math.Round(real(hi)/step); i++ {
			for j := math.Round(imag(lo) / step); j <= math.Round(imag(hi)/step); j++ {
				at := complex(i*step, j*step)
				k, known := places[tile{at, width}]
				if !known {
					k, places[tile{at, width}] = len(d.wells), len(d.wells)
					d.wells = append(d.wells, well{at: at, width: width, detail: true})
				}
				if len(d.wells) > mostTiles {
					return tooNarrow(g, d.wells[k])
				}
				from := complex(max(real(lo), real(at)-step/2), max(imag(lo), imag(at)-step/2))
				to := complex(min(real(hi), real(at)+step/2), min(imag(hi), imag(at)+step/2))
				samples = append(samples, from, to, complex(real(from), imag(to)), complex(real(to), imag(from)), segment{from, to}.middle())
				owners = append(owners, k, k, k, k, k)
			}
		}
	}
	// Each tile's floor is the open sample at which the gap's lower bound is least.
	lowest, zones := map[int]float64{}, g.zonesAt(samples...)
	for i, value := range g.values(field, samples) {
		value += 2 * d.background(g).potential(samples[i])
		if least, known := lowest[owners[i]]; g.open(zones[i]) && scalar.Finite(value) && (!known || value < least) {
			w := &d.wells[owners[i]]
			lowest[owners[i]], w.floor = value, samples[i]-w.at
		}
	}
	return nil
}

// addCreases adds a well at the floor of each detail that has a kink for one. The audit gives a
// lone kink no size, but the sides of a pit may be too steep for the cells beside it to show its depth.
func (d *details) addCreases(g *gas, field pde.Func) {
	if len(g.switches) == 0 || len(d.wells) > mostDetails {
		return
	}
	for _, w := range d.wells {
		at, lowest := descend(func(zs []point) []float64 {
			values := g.values(field, zs)
			for i, z := range zs {
				if norm(z-w.at) > w.width || !g.contains(z) {
					values[i] = math.Inf(1)
				}
			}
			return values
		}, g.dim, w.at+w.floor, w.width/4, 12)
		width := w.width
		for width > finest*(g.length+norm(at)) && slices.Min(g.values(field, ring(g.dim, at, detailCell*width, 8)))-lowest > nearlyCharged/2 {
			width /= 2
		}
		if width < w.width {
			d.wells = append(d.wells, well{at: at, width: width, detail: true})
		}
	}
}

// background returns the unit charge that stands for the gas from afar.
func (d details) background(g *gas) background { return background{g, d.centre, core * d.radius} }

// mostTiles bounds the details that are kept, of which only some are near the charge and in no valley.
const mostTiles = 40 * mostDetails

func tooNarrow(g *gas, w well) *pde.ToleranceError {
	return &pde.ToleranceError{Limit: fmt.Sprintf("a formula has more narrow features than a mesh can resolve, such as one about %.1g wide near %s: "+
		"widen them, or solve on the line", w.width, g.describe(w.at))}
}
