package coulomb

import (
	"maps"
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"

	"github.com/fempde/fempde/internal/quad"
	"github.com/fempde/fempde/internal/scalar"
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
	if !(defect <= 3*totals[bulkMass].Error+max(d.misfit, 5*d.quadratureSlack())) || !scalar.Finite(totals[bulkPotential].Value) {
		return nil, errNoDroplet
	}
	if before := d.jump; d.depth == 0 || before > 0 {
		if d.jump = d.jumps(); d.depth > 0 && d.jump > before/2 || math.IsNaN(d.jump) {
			return nil, errNoDroplet
		}
	}
	r := &reading{method: "linear elements for the obstacle problem, and boundary elements on the support's edge",
		robin: d.robin, mass: flux + floats.Sum(d.outcome.mass), unknowns: len(d.front.at), gain: 16, safetyFactor: 0.35}
	if !(math.Abs(r.mass-1) < 1e-9) {
		return nil, errNoDroplet // its equation was lost among those of the constraints
	}
	if d.pairs.first() != nil {
		r.safetyFactor = 0.7 // a kink of the pair function that is oblique to the lattice leaves second order
	}
	r.errorBound = d.misfit/2 + d.violation + d.quadrature + 3*d.lag + d.jump + defect + math.Abs(totals[bulkNegative].Value)
	for p, panel := range d.layer.panels {
		if miss := math.Abs(d.outcome.gap[p]); panel.role != loose || d.outcome.mass[p] != 0 {
			r.complementarity = max(r.complementarity, miss)
		}
		if panel.role == free && d.front.touchesRim(panel.cell) {
			r.singularError += math.Abs(d.outcome.mass[p]) / 2 // it may belong to the rim
		}
	}
	r.errorBound += r.complementarity + seriesShare*d.Target()
	// The strips measure the error of a free edge, and on a long one they do so closely.
	r.selfChecked = d.isLong() && r.errorBound < 3*d.Target() && d.pairs.first() == nil && len(d.front.rims) == 0
	r.crowded = d.isLong() && d.pairs.first() == nil && len(d.front.rims) > 0
	r.alpha, r.dual = slices.Clone(d.alpha), d.outcome.dual
	potential := totals[bulkPotential]
	d.addCharges(&potential, d.Potential.Value, d.typical)
	r.energy, r.energyError = (d.robin+d.typical+potential.Value)/2, potential.Error/2
	misses := make([]float64, len(d.terms))
	for i, t := range d.terms {
		r.energy += d.alpha[i] * (d.target(i) + d.outcome.excess[i]) / 2
		// A bound at the very value of the free gas may end just on its wrong side.
		if misses[i] = max(0, -t.sign()*d.outcome.excess[i]); d.binds(i) {
			misses[i] = math.Abs(d.outcome.excess[i])
		}
		r.errorBound += max(0, -t.sign()*d.alpha[i])
		r.statistics = append(r.statistics, t.Bound+d.outcome.excess[i])
	}
	r.errorBound += d.effect(misses)
	for k, o := range d.Observables {
		moment := totals[bulkObservables+k]
		if d.addCharges(&moment, o.Func, 0); !scalar.Finite(moment.Value) {
			return nil, undefinedObservable(o)
		}
		r.observables = append(r.observables, moment)
	}
	var places []well
	for c := 0; c < d.front.NumCells() && len(d.barriers) > 0; c++ {
		if t := d.front.triangle(c); d.barred(d.front.zones[c]) && (c%4 == 0 || t.diameter() > d.radius/16) {
			places = append(places, well{at: t.centroid(), width: t.diameter()})
		}
	}
	r.multipliers = d.multipliers(d.gapAt(d.value), places)
	r.errorBound += d.details.pairError(d.terms, r, 2*d.pairs.grain())
	if !singular {
		for _, rho := range d.front.atKnots(func(zs []point) []float64 { return d.values(d.perVolume, zs) },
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
			return d.quadratureSlack()
		}
		return d.quadratureSlack() * size
	}
	seams := map[int][]quad.Seam{}
	for k, o := range d.Observables {
		seams[bulkObservables+k] = pde.SwitchesAt(0, o.Func)
	}
	for _, piece := range d.pieces {
		triangles, err := d.resolved(piece.triangles)
		if err != nil {
			return nil, false, err
		}
		parts, rough, err := d.integrate(triangles, integrand{len(totals), d.front.extend(piece.zone, d.momentIntegrand), allowed, d.pairs.grain(), seams})
		if err != nil {
			return nil, false, err
		}
		accumulate(totals, parts)
		singular = singular || rough
	}
	return totals, singular, nil
}

func (d *droplet) momentIntegrand(out [][]float64, x pde.Points, _ float64) {
	s := borrow(1, x.Len())
	defer s.release()
	rho := s.arrays[0]
	d.density(rho, x, 0)
	copy(out[bulkMass], rho)
	if potential := out[bulkPotential]; potential != nil {
		d.Potential.Value(potential, x, 0)
		floats.AddConst(-d.typical, potential)
		floats.Mul(potential, rho)
	}
	for i := range out[bulkNegative] {
		out[bulkNegative][i] = max(0, -rho[i])
	}
	for k, o := range d.Observables {
		if moment := out[bulkObservables+k]; moment != nil {
			o.Func(moment, x, 0)
			floats.Mul(moment, rho)
		}
	}
}

// addCharges adds the integral of f − shift under the panels' charges. Each is taken a
// hair inside the zone in which it counts.
func (d *droplet) addCharges(sum *integral, f pde.Func, shift float64) {
	segments, masses := map[zone][]segment{}, map[zone][]float64{}
	values := d.layer.sample(pde.Stack(f), 1, func(p panel) int {
		if p.role != free {
			return -1
		}
		return p.cell
	})[0]
	for p, panel := range d.layer.panels {
		if mass, in := d.outcome.mass[p], d.front.zones[panel.cell]; panel.role == free {
			sum.Value += mass * (d.layer.mean(values, p) - shift)
		} else if mass != 0 {
			inward := times(-d.hair(panel.a), panel.normal())
			d.resolve(segment{panel.a + inward, panel.b + inward}, func(part segment) {
				segments[in], masses[in] = append(segments[in], part), append(masses[in], mass*part.length()/(panel.length()*d.conductivity(panel.middle())))
			})
		}
	}
	for _, in := range slices.Sorted(maps.Keys(segments)) {
		for i, mean := range d.means(d.weighted(d.front.extendScalar(in, f), d.conductivity), segments[in], d.allowed()/10) {
			sum.Value, sum.Size = sum.Value+masses[in][i]*(mean-shift*d.conductivity(segments[in][i].middle())), sum.Size+masses[in][i]*math.Abs(mean)
		}
	}
}

// jumps returns the relative size of any jump of the field within the support, or zero. It
// is what fails of the divergence theorem for (x − c)(F − C), with c a point that no
// symmetry favours.
func (d *droplet) jumps() float64 {
	f, l := d.function(), d.layer
	centre, sum, dimension := l.at[0], integral{}, 2.0
	if d.solid {
		centre, dimension = complex(real(centre), 0), 3
	}
	for _, piece := range d.pieces {
		totals, _, err := d.integrate(piece.triangles, integrand{1, d.front.extend(piece.zone, func(out [][]float64, x pde.Points, _ float64) {
			s := borrow(2, x.Len())
			defer s.release()
			gradient := s.arrays
			f.Value(out[0], x, 0)
			f.Gradient(gradient, x, 0)
			for i, value := range out[0] {
				out[0][i] = d.conductivity(pointAt(x, i)) * (dimension*(value-d.robin) + dot(pointAt(x, i)-centre, pointAt(gradient, i)))
			}
		}), func(_ int, size float64) float64 { return d.allowed() * size }, d.pairs.grain(), nil})
		if err != nil {
			return math.NaN()
		}
		sum = accumulate([]integral{sum}, totals)[0]
	}
	for i, value := range l.trace(f).value {
		sum.Value -= (value - d.robin) * dot(l.at[i]-centre, complex(l.nx[i], l.ny[i]))
	}
	if math.Abs(sum.Value) <= sum.Error+d.allowed()*sum.Size {
		return 0
	}
	return math.Abs(sum.Value) / sum.Size
}

func (d *droplet) measure() measure {
	var charges []Charge
	for p, panel := range d.layer.panels {
		if mass := d.outcome.mass[p]; panel.role != free && mass > 0 {
			charges = append(charges, Charge{coordinates(panel.a), coordinates(panel.b), mass})
		}
	}
	p := d.newPlanar(d.front.levelSet, d.alpha, d.pairs.splines, charges)
	p.doubts = d.ribbonDoubts()
	return p
}
