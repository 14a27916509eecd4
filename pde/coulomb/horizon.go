package coulomb

import (
	"context"
	"errors"
	"fmt"
	"math"
	"slices"

	"github.com/fempde/fempde/internal/audit"
	"github.com/fempde/fempde/internal/region"
	"github.com/fempde/fempde/mesh"
	"github.com/fempde/fempde/pde"
)

// A field that only just confines may spread the gas over all of the space (Hardy and Kuijlaars, J. Approx. Theory
// 164, 2012). It is solved within a horizon: a far wall, on to which the mass beyond is swept. Sweeping changes the
// potential within by a constant alone, so only the statistics and the energy feel it, and little. The horizon
// recedes until they no longer do.

// errWeak says that a field may confine the gas, but not by a margin that an audit can show.
var errWeak = errors.New("the field confines weakly at most")

// farOff is a distance at which only the growth of a formula is left.
const farOff = 1e30

// lowestAfar returns the least of f + 2U on a wide circle, for a unit charge within it.
func (g *gas) lowestAfar(f pde.Func, radius float64) float64 {
	own, lowest := g.posedBox(), math.Inf(1)
	around := ring(g.dim, 0, radius, 64)
	for i, z := range around {
		around[i] = complex(min(max(real(z), own.Min[0]), own.Max[0]), min(max(imag(z), own.Min[1]), own.Max[1]))
	}
	for i, value := range g.values(f, around) {
		if z := around[i]; norm(z) > radius/100 && !math.IsNaN(value) && !g.fencedOff(z) {
			lowest = min(lowest, value+2*g.afar(norm(z)))
		}
	}
	return lowest
}

// fencedOff reports whether a barrier keeps the gas from z, wherever the horizon is.
func (g *gas) fencedOff(z point) bool {
	endless := *g
	endless.ground, _ = region.NewGround(pde.Domain{Dim: g.dim})
	return endless.barred(endless.zonesAt(z)[0])
}

// holds reports whether f + 2U is bounded below far away, as it must be if the energy is.
func (g *gas) holds(f pde.Func) bool {
	near, far := g.lowestAfar(f, farOff), g.lowestAfar(f, farOff*farOff)
	return far == math.Inf(1) || far >= near-1e-9*(1+math.Abs(near))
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
	const clearance = 30
	wells, err := g.wellsIn(g.capped(), g.Potential.Value)
	if err != nil {
		return mesh.Disc{}, g.explainPotential(err)
	}
	if g.solid && g.lowestAfar(g.Potential.Value, farOff) <= g.values(g.Potential.Value, []point{wells[0].at + wells[0].floor})[0] {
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

// capped returns the part of the space in which wells are looked for, if its tails are too heavy for an audit.
func (g *gas) capped() *audit.Space {
	if g.Domain.Bounded() {
		return g.space
	}
	var all box
	all.include(0, 1e12)
	return g.spaceIn(all)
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
	const ratio, most = 8, 7
	g, err := newGas(ctx, p, mesh.Disc{})
	if err != nil {
		return nil, "", err
	}
	horizon, err := g.firstHorizon()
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
		if err := g.checkHeld(s, before); err != nil || s.swept == 0 || p.Mesh.Fixed() {
			return s, limit, err
		}
		own := s.numbers()
		for i, q := range own {
			// The change of an observable's size shows a tail whose two sides cancel.
			if before == nil {
				q.Error += q.Scale
			} else if old := before.numbers()[i]; q.Role != pde.Diagnostic {
				if q.Error += math.Abs(q.Value - old.Value); q.Group == pde.Observables {
					q.Error = max(q.Error, math.Abs(q.Scale-old.Scale))
				}
			}
		}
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

// numbers returns those of the report, to be changed.
func (s *Solution) numbers() (all []*pde.Quantity) {
	for _, list := range []pde.Quantities{s.report.Results, s.report.Frames[0].Quantities} {
		for i := range list {
			all = append(all, &list[i])
		}
	}
	return all
}

// checkHeld refuses a gas that only its horizon holds.
func (g *gas) checkHeld(s, before *Solution) error {
	if before != nil && s.swept > max(scouting, 0.9*before.swept) {
		return g.explainPotential(errEscapes)
	}
	alpha, first := make([]float64, len(g.terms)), -1
	for i, t := range g.terms {
		if q := s.report.Results[multipliersPlace+t.index]; math.Abs(q.Value) > q.Error && t.Statistic.Value != nil {
			if alpha[i] = q.Value; first < 0 || !g.holds(g.Potential.Value.Plus(t.Statistic.Value.Scaled(-q.Value))) {
				first = t.index
			}
		}
	}
	if first >= 0 && !g.holds(g.localFormula(alpha)) {
		return escapesUnder(constraintKey(first), g.Constraints[first].name(first))
	}
	return nil
}

// sweptMass returns the mass on the horizon and near it. That is positive too if the gap is negative anywhere beyond.
func (r *run) sweptMass(a *attempt, s *Solution) (swept float64) {
	if r.horizon.Radius == 0 {
		return 0
	}
	for _, c := range a.measure.singular() {
		if r.onHorizon(pointOf(c.A)) {
			swept += c.Mass
		}
	}
	fields := s.table()
	for v, rho := range fields.Field(0, "density") {
		var p [2]float64
		if copy(p[:], fields.Points[r.dim*v:][:r.dim]); norm(pointOf(p)-pointOf(r.horizon.Center)) > r.horizon.Radius/2 {
			swept += rho * fields.Weights[v]
		}
	}
	alpha := make([]float64, len(r.terms))
	for i, t := range r.terms {
		alpha[i] = a.reading.multipliers[t.index]
	}
	field := r.localFormula(alpha)
	for radius := 2 * (r.horizon.Radius + norm(pointOf(r.horizon.Center))); radius < farOff && swept == 0; radius *= 2 {
		swept = max(0, a.reading.robin-r.lowestAfar(field, radius)-1e-9)
	}
	return swept
}

// ownCharges returns the charges that are not on the horizon.
func (g *gas) ownCharges(charges []Charge) []Charge {
	return slices.DeleteFunc(slices.Clone(charges), func(c Charge) bool { return g.onHorizon(pointOf(c.A)) })
}
