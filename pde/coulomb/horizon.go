package coulomb

import (
	"context"
	"errors"
	"fmt"
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"

	"github.com/fempde/fempde/internal/audit"
	"github.com/fempde/fempde/internal/region"
	"github.com/fempde/fempde/internal/scalar"
	"github.com/fempde/fempde/mesh"
	"github.com/fempde/fempde/pde"
	"github.com/fempde/fempde/solvers"
)

// A field that only just confines may spread the gas over all of the space (Hardy and Kuijlaars, J. Approx. Theory
// 164, 2012). It is solved within a horizon: a far wall, on to which the mass beyond is swept. Sweeping changes the
// potential within by a constant alone, so only the statistics and the energy feel it, and little. The horizon
// recedes until they no longer do.

// errWeak says that a field may confine the gas, but not by a margin that an audit can show.
var errWeak = errors.New("the field confines weakly at most")

// farOff is a distance at which only the growth of a formula is left.
const farOff = 1e30

// lowestAfar returns the least of f + 2U on a wide circle, for a unit charge at its centre.
func (g *gas) lowestAfar(f pde.Func, centre point, radius float64) float64 {
	own, lowest := g.posedBox(), math.Inf(1)
	around := ring(g.dim, centre, radius, 64)
	for i, z := range around {
		around[i] = complex(min(max(real(z), own.Min[0]), own.Max[0]), min(max(imag(z), own.Min[1]), own.Max[1]))
	}
	// Barriers count wherever the horizon is.
	endless := *g
	endless.ground, _ = region.NewGround(pde.Domain{Dim: g.dim})
	for i, value := range g.values(f, around) {
		if z := around[i]; norm(z-centre) > radius/100 && !math.IsNaN(value) && !endless.barred(endless.zonesAt(z)[0]) {
			lowest = min(lowest, value+2*g.afar(norm(z-centre)))
		}
	}
	return lowest
}

// holds reports whether f + 2U is bounded below far away, as it must be if the energy is.
func (g *gas) holds(f pde.Func) bool {
	near, far := g.lowestAfar(f, 0, farOff), g.lowestAfar(f, 0, farOff*farOff)
	return far == math.Inf(1) || far >= near-1e-9*(1+math.Abs(near))
}

// Marginal reports whether the potential only just confines the cold gas: V − 2 ln|x| stays bounded in a direction that no wall bars.
func (p *Problem) Marginal() bool {
	if p.Solid() || p.Temperature > 0 || p.Domain.Bounded() {
		return false
	}
	g, err := newGas(context.Background(), *p, mesh.Disc{})
	return err == nil && g.lowestAfar(p.Potential.Value, 0, farOff*farOff)-g.lowestAfar(p.Potential.Value, 0, farOff) < 1e-6
}

// posedBox returns the box of the domain as it was posed, or of its section.
func (g *gas) posedBox() mesh.Box {
	box := g.posed.Box()
	if g.solid {
		box.Min[1] = max(0, box.Min[1])
	}
	return box
}

// within returns the problem with a horizon.
func (p Problem) within(horizon mesh.Disc) Problem {
	if p.Domain.Dim == 2 && p.Domain.Shape == nil {
		p.Domain = pde.Within(horizon)
	} else {
		p.Domain = p.Domain.Part(horizon.Bounds())
	}
	return p
}

// firstHorizon returns one that is far from the wells, the walls, the regions and the probes.
func (g *gas) firstHorizon() (mesh.Disc, error) {
	const clearance = 20
	wells, err := g.unconstrained().findWells(g.Potential.Value, true)
	if err != nil {
		return mesh.Disc{}, g.explainPotential(err)
	}
	if g.solid && g.lowestAfar(g.Potential.Value, 0, farOff)-1e-9 <= g.values(g.Potential.Value, []point{wells[0].at + wells[0].floor})[0] {
		return mesh.Disc{}, g.explainPotential(errEscapes)
	}
	var hull box
	for _, w := range wells {
		hull.include(w.at, w.width)
	}
	for _, z := range pointsOf(g.Probes) {
		hull.include(z, 0)
	}
	g.enclose(&hull)
	centre := wells[0].at
	if g.solid {
		centre = complex(real(centre), 0)
	}
	return mesh.Disc{Center: coordinates(centre), Radius: clearance * max(hull.width()/2, norm(hull.centre()-centre))}, nil
}

// taming is the logarithm of a weight under which the tails of any gas that is confined are light enough for an audit.
func (g *gas) taming() pde.Func {
	power := 0.15 * g.farDimension() / 2
	if g.solid {
		power++
	}
	return g.formula("-%v*log(1 + %s)", power, g.squaredDistance(0))
}

// summits returns the maxima of a log-density to which some peaks lead, each once. Heavy tails have peaks that are none.
func (g *gas) summits(log pde.Func, peaks []audit.Peak) (tops []audit.Peak) {
	for _, peak := range peaks {
		top := g.space.Climb(log, 0, peak, roundOff)
		z := placeOf(top.At)
		// Far enough out the tails are level to within round-off, and a climb ends where it began.
		if norm(z) > 1e8*(1+norm(placeOf(peaks[0].At))) || slices.ContainsFunc(tops, func(other audit.Peak) bool { return norm(placeOf(other.At)-z) < other.Width[0]/2 }) {
			continue
		}
		width := finest * (1 + norm(z))
		for ; width < 1/finest; width *= math.Sqrt2 {
			around := slices.DeleteFunc(g.values(log, ring(g.dim, z, width, 8)), func(v float64) bool { return !scalar.Finite(v) })
			// A gas of this width raises the potential by about 1, or in a solid by 1/width.
			if len(around) == 0 || top.Log-floats.Sum(around)/float64(len(around)) > min(1, 1/g.conductivity(complex(0, width/math.Pi))) {
				break
			}
		}
		top.Width[0], top.Width[1] = width, width
		tops = append(tops, top)
	}
	return tops
}

// onHorizon reports whether z lies on the horizon, or beyond.
func (g *gas) onHorizon(z point) bool {
	return g.horizon.Radius > 0 && norm(z-pointOf(g.horizon.Center)) > 0.9*g.horizon.Radius
}

// beyondHorizon reports whether z lies there, but in the domain as it was posed.
func (g *gas) beyondHorizon(z point) bool {
	own := g.posedBox()
	return g.onHorizon(z) && box{pointOf(own.Min), pointOf(own.Max), true}.holds(z)
}

// solveWeak solves within horizons that recede, until the gas leaves one alone or no number feels it.
func solveWeak(ctx context.Context, p Problem) (_ *Solution, limit string, err error) {
	const ratio, most = 6, 9
	g, err := newGas(ctx, p, mesh.Disc{})
	if err != nil {
		return nil, "", err
	}
	horizon, err := g.firstHorizon()
	if err == nil && g.solid {
		err = g.checkBound(horizon)
	}
	if err != nil {
		return nil, "", err
	}
	p.Tolerance = p.Target() / 2
	var before *Solution
	for k, excess := 1, math.Inf(1); ; k, horizon.Radius = k+1, ratio*horizon.Radius {
		s, limit, err := solveWithin(ctx, p, horizon)
		if stop, is := errors.AsType[*pde.ToleranceError](pde.Overdue(ctx, err)); is && before != nil {
			return before, stop.Limit, nil
		} else if err != nil {
			return nil, "", err
		}
		if err := g.checkHeld(s); err != nil || s.swept == 0 || p.Mesh.Fixed() {
			return s, limit, err
		}
		s.allowForHorizon(before)
		s.report.Notes = append(s.report.Notes, fmt.Sprintf("The support is unbounded, or very wide. The mass beyond a distance of %.3g, "+
			"about %.1g, is put at that distance, and the errors allow for it.", horizon.Radius, s.swept))
		last := excess
		_, excess = s.report.Worst(g.Target())
		switch {
		case excess <= 1:
			return s, "", nil
		case limit != "" && before != nil:
			return s, limit, nil
		case k == most || k > 2 && excess > math.Pow(last/excess, float64(most-k)):
			return s, "the tails of the gas are too heavy for it, and it may be infinite", nil
		}
		before = s
	}
}

// allowForHorizon adds to each error what is left of its change from a nearer horizon. Most numbers move as the swept mass does.
func (s *Solution) allowForHorizon(before *Solution) {
	var earlier []*pde.Quantity
	if before != nil {
		earlier = before.numbers()
	}
	for i, q := range s.numbers() {
		if before == nil {
			q.Error += q.Scale
			continue
		}
		old := earlier[i]
		switch change := math.Abs(q.Value - old.Value); {
		case q.Group == pde.Observables:
			// An observable may grow. The change of its size shows a tail whose two sides cancel.
			q.Error += max(change, math.Abs(q.Scale-old.Scale))
		case q.Role != pde.Diagnostic:
			q.Error += change * min(1, 2*s.swept/before.swept)
		}
	}
	// The Robin constant is the slowest of them. If it is on its way to the limit of F + 2U at infinity, the support
	// reaches there, and that is its value.
	robin := &s.report.Results[len(s.report.Results)-1]
	limit, lowest := s.beyond()
	if s.aboveLimit = robin.Value - limit; before == nil || s.gas.hasPairs() {
		return
	}
	if expected := before.aboveLimit * s.swept / before.swept; before.aboveLimit > 0 && s.aboveLimit > -robin.Error && s.aboveLimit < 2*expected+robin.Error/4 {
		miss := limit - lowest + roundOff
		for _, t := range s.gas.terms {
			if t.Statistic.Value != nil {
				for _, value := range s.gas.values(t.Statistic.Value, ring(s.gas.dim, 0, farOff, 8)) {
					miss = max(miss, limit-lowest+math.Abs(value)*s.report.Results[multipliersPlace+t.index].Error)
				}
			}
		}
		if miss < robin.Error {
			robin.Value, robin.Error = limit, miss
		}
	}
}

// numbers returns those of the report, to be changed.
func (s *Solution) numbers() (all []*pde.Quantity) {
	for _, list := range []pde.Quantities{s.report.Results, s.report.Frames[0].Quantities} {
		for i := range list {
			all = append(all, &list[i])
		}
	}
	return all
}

// checkBound refuses a solid of which a part escapes, as it does from a well that is too shallow. That part stays at the horizon, however far that is.
func (g *gas) checkBound(horizon mesh.Disc) error {
	const ratio = 30
	var swept [2]float64
	for k := range swept {
		walled, err := newGas(g.ctx, g.Problem, horizon)
		if err == nil {
			err = walled.surveyPotential()
		}
		if err != nil {
			return err
		}
		d, err := walled.unconstrained().firstNodal(walled.freeWells)
		if err == nil {
			d, err = meet(d, scouting, false)
		}
		if err != nil {
			return err
		}
		for v, z := range d.base().at {
			if walled.onHorizon(z) {
				swept[k] += d.base().mass[v]
			}
		}
		if horizon.Radius *= ratio; swept[k] < 10*scouting {
			return nil
		}
	}
	if swept[1] > 0.9*swept[0] {
		return g.explainPotential(errEscapes)
	}
	return nil
}

// checkHeld refuses multipliers under which only the horizon holds the gas.
func (g *gas) checkHeld(s *Solution) error {
	for _, t := range g.terms {
		if q := s.report.Results[multipliersPlace+t.index]; math.Abs(q.Value) > q.Error && t.Statistic.Value != nil &&
			!g.holds(s.farField()) && !g.holds(g.Potential.Value.Plus(t.Statistic.Value.Scaled(-q.Value))) {
			return escapesUnder(constraintKey(t.index), g.Constraints[t.index].name(t.index))
		}
	}
	if !g.holds(s.farField()) {
		return escapesUnder("coulomb.constraint", "the constraints together")
	}
	return nil
}

// correctedLoad returns the load under which the background's potential has its own masses. On cells that
// grow with distance, the error of linear elements would otherwise be far more than the mass in the tails.
func (n *nodal) correctedLoad(stiffness *solvers.CSR) []float64 {
	b := background{n.gas, pointOf(n.horizon.Center), n.length}
	potential, mass, load := make([]float64, len(n.at)), make([]float64, len(n.at)), make([]float64, len(n.at))
	for v, z := range n.at {
		potential[v], mass[v] = b.potential(z), b.density(z)*n.area[v]
		if n.solid {
			mass[v] *= 2 * n.conductance[v]
		}
	}
	within := b.massWithin(n.disc.Radius)
	stiffness.MulVec(load, potential)
	floats.AddScaled(load, -2*math.Pi*within/floats.Sum(mass), mass)
	floats.AddScaled(load, 1-within, n.flux)
	return load
}

// flooded returns the masses, with those of the densities rho in the tails, wherever the gap is within its error of zero.
func (n *nodal) flooded(rho []float64) []float64 {
	const tails, doubt = 3, 0.02
	mass := slices.Clone(n.mass)
	for v, z := range n.at {
		if far := norm(z-pointOf(n.horizon.Center)) / n.length; n.horizon.Radius > 0 && far > tails && n.gap[v] < doubt/far/n.conductivity(complex(0, n.length/math.Pi)) {
			mass[v] = max(mass[v], rho[v]*n.area[v])
		}
	}
	return mass
}

// sweptMass returns the mass on the horizon and near it. That is positive too if the gap is negative anywhere beyond.
func (r *run) sweptMass(a *attempt, s *Solution) (swept float64) {
	if r.horizon.Radius == 0 {
		return 0
	}
	c := s.cloud()
	for k, z := range c.at {
		if norm(z-pointOf(r.horizon.Center)) > r.horizon.Radius/2 {
			swept += c.mass[k]
		}
	}
	if _, lowest := s.beyond(); swept == 0 {
		return max(0, a.reading.robin-lowest-1e-9)
	}
	return swept
}

// cloud returns the measure as the masses of its table and its charges.
func (s *Solution) cloud() (c cloud) {
	fields := s.table()
	for v, rho := range fields.Field(0, "density") {
		var p [2]float64
		copy(p[:], fields.Points[fields.Dim*v:][:fields.Dim])
		c.add(pointOf(p), rho*fields.Weights[v])
	}
	for _, q := range s.measure.singular() {
		c.add(segment{pointOf(q.A), pointOf(q.B)}.middle(), q.Mass)
	}
	return c
}

// farField returns the field under the reported multipliers, without those that may be zero.
func (s *Solution) farField() pde.Func {
	alpha := make([]float64, len(s.gas.terms))
	for i, t := range s.gas.terms {
		if q := s.report.Results[multipliersPlace+t.index]; math.Abs(q.Value) > q.Error {
			alpha[i] = q.Value
		}
	}
	return s.gas.localFormula(alpha)
}

// beyond returns the least of F + 2U at infinity, and anywhere past the horizon, as if the gas were a point.
func (s *Solution) beyond() (limit, lowest float64) {
	field := s.farField()
	centre, _ := s.cloud().spread()
	if s.gas.solid {
		centre = complex(real(centre), 0)
	}
	lowest = math.Inf(1)
	for radius := 2 * s.gas.horizon.Radius; radius < farOff; radius *= 2 {
		limit = s.gas.lowestAfar(field, centre, radius)
		lowest = min(lowest, limit)
	}
	return limit, lowest
}

// ownCharges returns the charges that are not on the horizon.
func (g *gas) ownCharges(charges []Charge) []Charge {
	return slices.DeleteFunc(slices.Clone(charges), func(c Charge) bool { return g.onHorizon(pointOf(c.A)) })
}
