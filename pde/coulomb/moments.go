package coulomb

import (
	"math"

	"gonum.org/v1/gonum/floats"

	"github.com/fempde/fempde/pde"
)

// The integrals over a droplet that a reading needs. The observables follow them.
const (
	bulkMass = iota
	bulkPotential
	bulkNegative
	bulkObservables
)

func (d *droplet) read() (*reading, error) {
	totals, singular, err := d.integrateMoments()
	if err != nil {
		return nil, err
	}
	// Mass that the flux through the edge shows, but the density does not, lies on a kink.
	flux := floats.Sum(d.layer.trace(d.function()).flux) / (4 * math.Pi)
	defect := math.Abs(flux - totals[bulkMass].Value)
	if !(defect <= totals[bulkMass].Error+max(d.misfit, d.allowed())) || !finite(totals[bulkPotential].Value) {
		return nil, errNoDroplet
	}
	if d.depth == 0 && !d.continuous() {
		return nil, errNoDroplet
	}
	r := &reading{robin: d.robin, mass: flux + floats.Sum(d.outcome.mass), unknowns: len(d.front.at), gain: 16}
	r.doubt = d.misfit + d.violation + d.quadrature + d.lag + defect + totals[bulkNegative].Value
	for p, panel := range d.layer.panels {
		if miss := math.Abs(d.outcome.gap[p]); panel.role != loose || d.outcome.mass[p] != 0 {
			r.complementarity = max(r.complementarity, miss)
		}
	}
	potential := totals[bulkPotential]
	d.addCharges(&potential, d.Potential.Value, d.typical)
	r.energy, r.energyError = (d.robin+d.typical+potential.Value)/2, potential.Error/2
	for i, t := range d.terms {
		r.energy += d.alpha[i] * (d.target(i) + d.outcome.excess[i]) / 2
		r.statistics = append(r.statistics, t.Bound+d.outcome.excess[i])
	}
	for k, o := range d.Observables {
		moment := totals[bulkObservables+k]
		if d.addCharges(&moment, o.Func, 0); !finite(moment.Value) {
			return nil, undefinedObservable(o)
		}
		r.observables = append(r.observables, moment)
	}
	var places []well
	for c := 0; c < d.front.NumCells() && len(d.barriers) > 0; c++ {
		if t := d.front.triangle(c); d.barred(d.front.zones[c]) && (c%4 == 0 || t.diameter() > d.radius/16) {
			places = append(places, well{t.centroid(), t.diameter()})
		}
	}
	r.multipliers = d.multipliers(d.gapAt(), append(places, well{width: d.radius}))
	if !singular {
		for _, rho := range d.front.atKnots(func(zs []point) []float64 { return d.values(d.density, zs) },
			func(k int) bool { return d.front.knots[k].level < 0 }) {
			if rho > r.peak {
				r.peak = rho
			}
		}
	}
	return r, nil
}

func (d *droplet) integrateMoments() (totals []integral, singular bool, err error) {
	totals = make([]integral, bulkObservables+len(d.Observables))
	allowed := func(k int, size float64) float64 {
		switch {
		case k == bulkNegative:
			return math.Inf(1)
		case k < bulkNegative:
			return d.allowed()
		}
		return d.allowed() * size
	}
	for _, piece := range d.pieces {
		parts, rough, err := d.integrate(piece.triangles, integrand{len(totals), func(out [][]float64, x pde.Points) {
			rho := out[bulkMass]
			d.density(rho, x, 0)
			d.Potential.Value(out[bulkPotential], x, 0)
			for i, density := range rho {
				out[bulkPotential][i], out[bulkNegative][i] = (out[bulkPotential][i]-d.typical)*density, max(0, -density)
			}
			x = d.confine(piece.zone, x)
			for k, o := range d.Observables {
				o.Func(out[bulkObservables+k], x, 0)
				floats.Mul(out[bulkObservables+k], rho)
			}
		}, allowed, d.pairs.grain()})
		if err != nil {
			return nil, false, err
		}
		accumulate(totals, parts)
		singular = singular || rough
	}
	return totals, singular, nil
}

// addCharges adds the integral of f − shift under the panels' charges. Each is taken a
// hair inside the zone in which it counts.
func (d *droplet) addCharges(sum *integral, f pde.Func, shift float64) {
	segments, masses := map[zone][]segment{}, map[zone][]float64{}
	var zones []zone
	for p, panel := range d.layer.panels {
		if mass := d.outcome.mass[p]; mass != 0 {
			if segments[panel.zone] == nil {
				zones = append(zones, panel.zone)
			}
			inward := times(-1e-12*(d.radius+norm(panel.a)), panel.normal())
			segments[panel.zone] = append(segments[panel.zone], segment{panel.a + inward, panel.b + inward})
			masses[panel.zone] = append(masses[panel.zone], mass)
		}
	}
	for _, z := range zones {
		confined := func(out []float64, x pde.Points, t float64) { f(out, d.confine(z, x), t) }
		for i, mean := range d.means(confined, segments[z], d.allowed()/100) {
			sum.Value, sum.Size = sum.Value+masses[z][i]*(mean-shift), sum.Size+masses[z][i]*math.Abs(mean)
		}
	}
}

// continuous reports whether the field has no jump within the support, by the divergence
// theorem for (x − c)·(F − C), with c a point that no symmetry favours.
func (d *droplet) continuous() bool {
	f, l := d.function(), d.layer
	centre, sum := l.at[0], integral{}
	for _, piece := range d.pieces {
		totals, _, err := d.integrate(piece.triangles, integrand{1, func(out [][]float64, x pde.Points) {
			gradient := pde.NewPoints(2, x.Len())
			f.Value(out[0], x, 0)
			f.Gradient(gradient, x, 0)
			for i, value := range out[0] {
				out[0][i] = 2*(value-d.robin) + dot(pointAt(x, i)-centre, pointAt(gradient, i))
			}
		}, func(_ int, size float64) float64 { return d.allowed() * size }, d.pairs.grain()})
		if err != nil {
			return false
		}
		sum = accumulate([]integral{sum}, totals)[0]
	}
	for i, value := range l.trace(f).value {
		sum.Value -= (value - d.robin) * dot(l.at[i]-centre, complex(l.nx[i], l.ny[i]))
	}
	return math.Abs(sum.Value) <= sum.Error+max(d.allowed(), d.misfit/10)*sum.Size
}

func (d *droplet) measure() measure {
	var charges []Charge
	for p, panel := range d.layer.panels {
		if mass := d.outcome.mass[p]; panel.role != free && mass > 0 {
			charges = append(charges, Charge{coordinates(panel.a), coordinates(panel.b), mass})
		}
	}
	return d.newPlanar(d.front.sketch, d.alpha, d.pairs.splines, charges)
}
