package inverse

import (
	"context"
	"math"

	"gonum.org/v1/gonum/floats"

	"github.com/fempde/fempde/fem"
	"github.com/fempde/fempde/internal/par"
	"github.com/fempde/fempde/internal/scalar"
	"github.com/fempde/fempde/mesh"
	"github.com/fempde/fempde/pde"
	"github.com/fempde/fempde/pde/transport"
)

// timeErrors returns, for each element, what the velocity at its ends would lose
// were the path of a lower degree, relative to the mean speed.
func (o *optimum) timeErrors(ctx context.Context, degree int) ([]float64, error) {
	s, line := o.scheme, o.line
	errs := make([]float64, line.elements())
	if degree == line.degree {
		return errs, nil
	}
	lost := o.plus(-1, o.on(newTimeline(line.breaks, degree)).on(line).values)
	return errs, par.Each(len(errs), func(e int) error {
		first, last := s.within(line, e)
		for end, nearest := range []int{first, last - 1} {
			a, _ := o.read(s.timePoints[nearest])
			_, rate := lost.read(line.timePoint(e, float64(end)))
			energy, _, err := s.energy(ctx, o.family, a, rate)
			if err != nil {
				return err
			}
			errs[e] = max(errs[e], math.Sqrt(energy.Value*s.span()/o.actionScale()))
		}
		return nil
	})
}

// trial is one of the two solves that potentialErrors compares.
type trial struct {
	*patch
	*transport.Energy
	// masses and moments hold each cell's integrals of exp(h − shift), and of that
	// times the rate less its typical value.
	masses, moments []float64
}

// potentialErrors returns each cell's part of the relative error of the kinetic
// energy at a time point, by comparing a level's degree with one that is two higher.
func potentialErrors(ctx context.Context, m *mesh.Mesh, x path, at timePoint, l level) ([]float64, error) {
	a, rate := x.read(at)
	heights := newCloud(m, lattice(m.Dim))
	support, cells, err := newRelief(m, logDensityAt(x.family, a, heights.x), l.margin()).support()
	if err != nil {
		return nil, err
	}
	var trials [2]trial
	var shift, typical float64
	for i, degree := range []int{min(l.space+2, fem.MaxDegree), l.space} {
		t := &trials[i]
		if t.patch, err = newPatch(support, degree); err != nil {
			return nil, err
		}
		h, xi := logDensityAt(x.family, a, t.x), make([]float64, t.x.Len())
		x.family.direction(xi, rate, t.x)
		mend(xi)
		if t.Energy, err = transport.NewEnergy(ctx, t.space, t.q, h, xi); err != nil {
			return nil, err
		}
		if i == 0 {
			shift, typical = floats.Max(h), floats.Dot(xi, t.Mass)
		}
		for k := range h {
			h[k] = t.weights[k] * math.Exp(h[k]-shift)
			xi[k] = h[k] * (xi[k] - typical)
		}
		t.masses, t.moments = t.perCell(h), t.perCell(xi)
	}
	errs := make([]float64, m.NumCells())
	if trials[0].Value > 0 {
		for c, e := range trials[0].differences(trials[1]) {
			errs[cells[c]] = e / trials[0].Value
		}
	}
	return errs, nil
}

// differences returns each cell's part of the error of a coarser trial's energy:
// that of its velocity, and those of its quadrature.
func (t trial) differences(coarse trial) []float64 {
	apart, speeds := make([]float64, len(t.Mass)), make([]float64, len(t.Mass))
	t.q.ForBatches(func(b *fem.Batch) {
		v, other := b.Vector(), b.Vector()
		b.Gradient(v, t.Potential())
		b.Gradient(other, coarse.Potential())
		for k := range v {
			for i, first := 0, b.First*t.q.PerCell(); i < len(b.W); i++ {
				apart[first+i] += t.Mass[first+i] * (v[k][i] - other[k][i]) * (v[k][i] - other[k][i])
				speeds[first+i] += t.Mass[first+i] * v[k][i] * v[k][i]
			}
		}
	})
	gradient := newCovector(len(t.Mass))
	t.Gradient(gradient)
	errs, energies, pulls, total := t.perCell(apart), t.perCell(speeds), t.perCell(gradient.Rate), floats.Sum(t.masses)
	for c, mass := range t.masses {
		if mass > 0 {
			errs[c] += (math.Abs(mass-coarse.masses[c])*(energies[c]+t.Value*mass/total) + math.Abs(pulls[c]*(t.moments[c]-coarse.moments[c]))) / mass
		}
	}
	return errs
}

// logDensityAt returns the log-density at x, with no mass where it has no value.
func logDensityAt(f family, a []float64, x pde.Points) []float64 {
	h := make([]float64, x.Len())
	f.logDensity(h, nil, a, x)
	for i, value := range h {
		if !scalar.Finite(value) {
			h[i] = math.Inf(-1)
		}
	}
	return h
}

// ruleErrors returns each cell's largest part of the relative difference between
// the two levels' integrals, for the same densities: of the features, and of the
// basis. Unlike the differences of whole numbers, these parts cannot cancel.
func (a *attempt) ruleErrors() (ofFeatures, ofBasis []float64) {
	coarse, fine := a.coarse.scheme, a.fine.scheme
	ofFeatures, ofBasis = make([]float64, fine.mesh.NumCells()), make([]float64, fine.mesh.NumCells())
	if coarse.mesh != fine.mesh {
		return ofFeatures, ofBasis
	}
	rules := [2]*sensors{fine.sensors, coarse.sensors}
	tables := [2]table{fine.sensors.table, a.fine.family.tabulate(coarse.sensors.cloud)}
	for _, observation := range fine.Data {
		h := a.fine.frame(observation.Time)
		masses := [2][]float64{tables[0].logDensity(h), tables[1].logDensity(h)}
		// Both rules' masses are shares of the fine one's whole.
		logMass := rules[0].normalise(masses[0])
		floats.Scale(math.Exp(rules[1].normalise(masses[1])-logMass), masses[1])
		compare := func(errs []float64, f [2][]float64) {
			var sums [2][]float64
			for i, rule := range rules {
				sums[i] = rule.perCell(floats.MulTo(make([]float64, len(f[i])), masses[i], f[i]))
			}
			for c, size := 0, meanSize(f[0], masses[0]); c < len(errs) && size > 0; c++ {
				errs[c] = max(errs[c], math.Abs(sums[0][c]-sums[1][c])/size)
			}
		}
		for j := range fine.Features {
			compare(ofFeatures, [2][]float64{rules[0].features[j], rules[1].features[j]})
		}
		for k := range fine.Basis {
			f := [2][]float64{tables[0].direction(unit(len(h), k)), tables[1].direction(unit(len(h), k))}
			floats.AddConst(-centre(f[0], masses[0]), f[1])
			compare(ofBasis, f)
		}
	}
	return ofFeatures, ofBasis
}

// slopeErrors returns, for each cell of an ambient problem, what the score would
// lose at the coarse level's degree, relative to its root mean square. Where there
// is little mass and no probe, that matters less.
func (a *attempt) slopeErrors() []float64 {
	s := a.fine.scheme
	errs := make([]float64, s.mesh.NumCells())
	coarse, ok := a.coarse.family.(*ambient)
	if !ok {
		return errs
	}
	probed := make([]bool, len(errs))
	for i := range s.Probes.Len() {
		c, _, _ := coarse.locator.Locate(s.Probes[0][i], s.Probes[s.mesh.Dim-1][i])
		probed[c] = true
	}
	nodes, c := coarse.space.Nodes(), s.sensors.cloud
	byFrame := make([][]float64, len(s.Data))
	par.For(len(s.Data), 1, func(_, k, _ int) {
		coefficients := a.fine.frame(s.Data[k].Time)
		h, score, lower := make([]float64, c.x.Len()), pde.NewPoints(len(c.x), c.x.Len()), pde.NewPoints(len(c.x), c.x.Len())
		coarse.logDensity(h, lower, logDensityAt(a.fine.family, coefficients, nodes), c.x)
		a.fine.family.logDensity(h, score, coefficients, c.x)
		peak, lost := floats.Max(h), make([]float64, len(errs))
		for i := range h {
			cell, share := i/len(c.r), max(0.03, math.Exp((h[i]-peak)/2))
			if probed[cell] {
				share = 1
			}
			for axis := range score {
				lost[cell] = max(lost[cell], share*math.Abs(score[axis][i]-lower[axis][i]))
			}
		}
		floats.Scale(1/max(rootMeanSquare(score, c.masses(h)), 1e-6/s.width), lost)
		byFrame[k] = lost
	})
	for _, lost := range byFrame {
		for cell := range errs {
			errs[cell] = max(errs[cell], lost[cell])
		}
	}
	return errs
}

// rootMeanSquare returns that of a vector field under mass.
func rootMeanSquare(v [][]float64, mass []float64) float64 {
	sum := 0.0
	for _, component := range v {
		for i, value := range component {
			if mass[i] > 0 && scalar.Finite(value) {
				sum += mass[i] * value * value
			}
		}
	}
	return math.Sqrt(sum)
}
