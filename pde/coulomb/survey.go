package coulomb

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"

	"github.com/fempde/fempde/internal/audit"
	"github.com/fempde/fempde/mesh"
	"github.com/fempde/fempde/pde"
)

const (
	// nearlyCharged is the gap below which a well must be resolved by the mesh.
	nearlyCharged = 0.3
	// finest is the least width of a well, over its distance, that a mesh can resolve.
	finest = 1e-10
)

// well is a place that a mesh must resolve if mass comes near it. Most are local minima
// of a field, and their width is the distance at which it has risen by about 1.
type well struct {
	at    point
	width float64
	// detail marks a part of a dip, bump or rim that a coarse mesh would step over.
	detail bool
	// ofMoment marks a detail that a statistic or an observable has, whatever the field does there.
	ofMoment bool
	// floor leads from the middle to where charge is likeliest.
	floor point
}

func placesOf(wells []well) []point {
	at := make([]point, len(wells))
	for k, w := range wells {
		at[k] = w.at
	}
	return at
}

func placeOf(p audit.Point) point { return complex(p[0], p[1]) }

var (
	errEscapes   = errors.New("the field does not confine the gas")
	errUndefined = errors.New("the field is undefined on a region")
)

// explainPotential turns a failure of the potential's survey into a refusal.
func (g *gas) explainPotential(err error) error {
	need := "be bounded below, and keep up with 2 ln|x|"
	switch {
	case errors.Is(err, errUndefined):
		return pde.Refuse("coulomb.potential", "the formula is undefined or infinite on a whole region: change it, or restrict the domain")
	case !errors.Is(err, errEscapes):
		return err
	case g.Temperature > 0 && g.solid:
		need = "make exp(−V/T) integrable"
	case g.Temperature > 0:
		need = "make exp(−(V − 2 ln|x|)/T) integrable"
	case g.solid:
		need = "be bounded below, and rise above the Robin constant"
	}
	return pde.Refuse("coulomb.potential", "the potential is not confining: it must %s "+
		"in every direction that no wall bars, or the gas escapes. Make it steeper, or give a bounded domain", need)
}

// surveyPotential sets the gas's length and the wells of its potential.
func (g *gas) surveyPotential() (err error) {
	free := g.unconstrained()
	g.freeWells, err = free.wells(g.Potential.Value)
	if g.length, g.tail = free.length, free.tail; err == nil && g.Temperature > 0 {
		return g.surveyObservables()
	}
	return g.explainPotential(err)
}

// formula returns a formula in x and, in the plane, y.
func (g *gas) formula(format string, args ...any) pde.Func {
	return pde.MustFormula(fmt.Sprintf(format, args...), []string{"x", "y"}[:g.dim]...)
}

// copyOf returns f in a graph of its own, so that what is built on it does not pile up in the problem's.
func (g *gas) copyOf(f pde.Func) pde.Func {
	if !f.IsFormula() {
		return f
	}
	return f.Embedded(g.dim, []int{0, 1}[:g.dim]...)
}

// localFormula returns the field at some multipliers, without the regions' steps and the pair terms.
func (g *gas) localFormula(alpha []float64) pde.Func {
	local := g.copyOf(g.Potential.Value)
	for i, t := range g.terms {
		if alpha[i] != 0 && t.Statistic.Value != nil {
			local = local.Plus(g.copyOf(t.Statistic.Value).Scaled(-alpha[i]))
		}
	}
	return local
}

// formulas returns the field at some multipliers, without the regions' steps, as the audit needs
// it. local leaves the pair terms out. In whole they count as if the gas sat at four points, which
// is right from afar.
func (s *sites) formulas(alpha []float64) (local, whole pde.Func) {
	local = s.localFormula(alpha)
	whole = local
	for i, t := range s.terms {
		if alpha[i] == 0 || !t.isPair() {
			continue
		}
		centre, radius := s.charged().spread()
		k, sources := s.copyOf(t.Pair.Value), ring(s.dim, centre, radius, 4)
		for _, z := range sources {
			whole = whole.Plus(k.Moved(1, -real(z), -imag(z)).Plus(k.Moved(-1, real(z), imag(z))).Scaled(-alpha[i] / float64(len(sources))))
		}
	}
	return local, whole
}

// squaredDistance is the text of the formula for |x − z|².
func (g *gas) squaredDistance(z point) string {
	if g.dim == 1 {
		return fmt.Sprintf("(x - (%v))^2", real(z))
	}
	return fmt.Sprintf("((x - (%v))^2 + (y - (%v))^2)", real(z), imag(z))
}

// fenced returns a log-density that is −Inf behind the barriers. It leaves out those whose
// shapes have no formula, and reports whether there are none.
func (g *gas) fenced(log pde.Func) (_ pde.Func, whole bool) {
	whole = true
	for _, t := range g.barriers {
		inside := t.Statistic.Value
		switch shape := t.Inside.(type) {
		case nil:
		case mesh.Interval:
			inside = g.formula("(x > %v)*(x < %v)", shape.Min, shape.Max)
		case mesh.Rectangle:
			inside = g.formula("(x > %v)*(x < %v)*(y > %v)*(y < %v)", shape.Min[0], shape.Max[0], shape.Min[1], shape.Max[1])
		case mesh.Disc:
			inside = g.formula("%s < %v", g.squaredDistance(pointOf(shape.Center)), shape.Radius*shape.Radius)
		default:
			whole = false
			continue
		}
		log = log.Plus(g.formula("%v", t.Bound-1).Plus(inside).LogAbs())
	}
	return log, whole
}

// farDimension returns the dimension that the domain has from afar, which for a strip is 1.
func (g *gas) farDimension() float64 {
	own := g.Domain.Box()
	if !g.Domain.Bounded() && min(own.Max[0]-own.Min[0], own.Max[1]-own.Min[1]) < math.Inf(1) {
		return 1
	}
	return float64(g.dim)
}

// wells returns the minima of f, the one that draws the most mass first. The cold gas is confined if
// f − 2 ln|x| grows without bound, which is to say that exp(−f·d/2) is integrable in d dimensions.
// If a little more growth would make it so, and f keeps up with the logarithm, the error is [errWeak].
func (g *gas) wells(f pde.Func) ([]well, error) {
	if g.Temperature > 0 {
		tails, err := g.tailsOf(f, g.Temperature)
		if tails == nil {
			return nil, cmp.Or(err, errEscapes)
		}
		g.reachFor(tails)
	}
	wells, err := g.findWells(f, g.horizon.Radius > 0)
	if !errors.Is(err, errEscapes) || g.Domain.Bounded() || !g.holds(f) {
		return wells, err
	}
	if wells, err = g.findWells(f, true); err == nil && g.Temperature == 0 {
		return nil, errWeak
	}
	return wells, err
}

// findWells audits exp(−f·d/2) or, if its tails are heavy, that under a weight.
func (g *gas) findWells(f pde.Func, heavy bool) ([]well, error) {
	own, whole := g.fenced(g.copyOf(f).Scaled(-min(g.farDimension()/2, 1/g.Temperature)))
	log := own
	if heavy {
		log = log.Plus(g.taming())
	}
	// A well of width w at the distance r can draw charge if it holds (w/r)ᵈ of the integral.
	depth := -float64(g.dim) * math.Log(finest)
	mass, err := g.space.Mass(g.ctx, audit.Density{Key: "coulomb.potential", Log: log, Depth: depth})
	if pde.IsRefusal(err) && !whole {
		// The way out may be barred by a polygon, which only samples can tell.
		mass, err = g.space.Mass(g.ctx, audit.Density{Key: "coulomb.potential", Depth: depth, Log: func(out []float64, x pde.Points, t float64) {
			log(out, x, t)
			for i, z := range g.zonesAt(pointsOf(x)...) {
				if g.barred(z) {
					out[i] = math.Inf(-1)
				}
			}
		}})
	}
	switch {
	case pde.IsRefusal(err):
		return nil, errEscapes
	case err != nil:
		return nil, err
	case len(mass.Peaks) == 0:
		return nil, errUndefined
	}
	if log = own; heavy {
		mass.Peaks = g.summits(log, mass.Peaks)
	}
	// A well's pull is its depth and its width together.
	pull := func(p audit.Peak) float64 { return p.Log + math.Log(p.Width[0]*p.Width[g.dim-1])*g.farDimension()/2 }
	slices.SortStableFunc(mass.Peaks, func(a, b audit.Peak) int { return cmp.Compare(pull(b), pull(a)) })
	var wells []well
	const climbed = 16
	for k, peak := range mass.Peaks {
		w := well{at: placeOf(peak.At), width: math.Sqrt(peak.Width[0] * peak.Width[g.dim-1])}
		if k < climbed {
			w.floor = placeOf(g.space.Climb(log, 0, peak, roundOff).At) - w.at
		}
		if k > 0 && norm(w.floor) > w.width/math.Sqrt(finest) {
			continue // it is no more than a place on the way to another
		}
		if g.length == 0 {
			g.length = w.width
		}
		// The width of a peak against a barrier is its distance from that, and says nothing of the field.
		if g.dim == 2 && len(g.barriers) > 0 && slices.ContainsFunc(g.zonesAt(ring(2, w.at, w.width, 8)...), g.barred) {
			w.width = max(w.width, g.length)
		}
		w.width = max(w.width, finest*(g.length+norm(w.at)))
		wells = append(wells, w)
	}
	// Far from the wells, NaN is only the overflow of terms that cancel.
	const near = 100
	if slices.ContainsFunc(mass.Undefined, func(p audit.Point) bool {
		return norm(placeOf(p)-wells[0].at) < near*g.length && g.open(g.zonesAt(placeOf(p))[0])
	}) {
		return nil, errUndefined
	}
	if slices.ContainsFunc(wells[:min(len(wells), climbed)], func(w well) bool { return g.plunges(f, w.at+w.floor, g.open) }) {
		return nil, errEscapes
	}
	return wells, nil
}

// plunges reports whether f falls toward z like a logarithm, or faster, in the zones that count. A mass
// m at the distance ε then gains m·c ln(1/ε) and pays m² ln(1/ε), so for a small m the energy has no bottom.
func (g *gas) plunges(f pde.Func, z point, counts func(zone) bool) bool {
	var lows [3]float64
	for k := range lows {
		around := ring(g.dim, z, math.Pow(100, float64(k))*(100*g.hair(z)), 8)
		around = slices.DeleteFunc(around, func(z point) bool { return !counts(g.zonesAt(z)[0]) })
		values := slices.DeleteFunc(g.values(f, around), math.IsNaN)
		if len(values) == 0 {
			return false
		}
		lows[k] = slices.Min(values)
	}
	inner, outer := lows[1]-lows[0], lows[2]-lows[1]
	if g.solid && imag(z) < 1e4*g.hair(z) {
		outer *= 100 // a point of the axis must draw like 1/r
	}
	return g.Temperature == 0 && outer > 1e-9*(1+math.Abs(lows[2])) && inner > 0.9*outer
}

// hidesPole reports whether a barrier keeps the gas from a place toward which the field plunges.
func (g *gas) hidesPole(barrier term, s *sites) bool {
	if barrier.Inside == nil && len(s.terms) == 1 || len(s.terms) == 0 {
		return false // the potential alone has none
	}
	local, _ := s.formulas(s.alpha)
	log := local.Scaled(-1)
	barred := func(z zone) bool { return z&beyondWall == 0 && barrier.bars(z) }
	places := slices.DeleteFunc(s.places(400), func(w well) bool { return !barred(g.zonesAt(w.at)[0]) })
	if len(places) == 0 {
		return false
	}
	lowest := places[floats.MinIdx(g.values(local, placesOf(places)))]
	start := audit.Peak{At: audit.Point{real(lowest.at), imag(lowest.at)}, Width: audit.Point{lowest.width, lowest.width}}
	return g.plunges(local, placeOf(g.space.Climb(log, 0, start, roundOff).At), barred)
}

// relevantWells returns the wells that mass comes near, of those that are picked.
func relevantWells(f field, gap gapFunc, wells []well, pick func(well) bool) (relevant []well) {
	gap = f.within(gap, f.open)
	for _, w := range wells {
		if !pick(w) {
			continue
		}
		if gap([]point{w.at + w.floor})[0] < nearlyCharged {
			relevant = append(relevant, w)
		}
	}
	return relevant
}
