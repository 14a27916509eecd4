package coulomb

import (
	"cmp"
	"errors"
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"

	"github.com/fempde/fempde/fem"
	"github.com/fempde/fempde/internal/audit"
	"github.com/fempde/fempde/internal/scalar"
	"github.com/fempde/fempde/mesh"
	"github.com/fempde/fempde/pde"
)

const (
	// scoutDegree is that of the elements that find the warm gas.
	scoutDegree = 4
	// widest is the most that the tails may reach, over the gas's radius.
	widest = 1e8
	// maxWarmUnknowns bounds them to about 2 GB.
	maxWarmUnknowns = 600_000
)

func checkWarmSize(space *fem.Space) error {
	if space.Len() > maxWarmUnknowns {
		return &pde.ToleranceError{Limit: "the mesh of the warm gas is at its limit, as it may be for the thin layer on a wall at a low temperature: " +
			"ask for a looser tolerance, or for the temperature 0"}
	}
	return checkMemory(3000 * float64(space.Len()))
}

// firstWarm returns a mesh about the deepest well, at a temperature at which it shows the gas.
func (g *gas) firstWarm(wells []well) (discretisation, error) {
	b := background{g, wells[0].at, wells[0].width}
	if g.solid {
		b.centre, b.radius = complex(real(b.centre), 0), b.radius+imag(b.centre)
	}
	c, err := b.chartAbout(wells[:1], 0)
	if err != nil {
		return nil, err
	}
	w, err := newWarm(b, c, scoutDegree, nil)
	if err != nil {
		return nil, err
	}
	w.known = wells
	for w.temperature = max(g.Temperature, 0.25/g.conductivity(complex(0, b.radius/math.Pi))); w.temperature > g.Temperature; w.temperature /= 2 {
		if tails, _ := g.tailsOf(g.Potential.Value, 2*w.temperature); tails != nil {
			break
		}
	}
	w.temperature = max(w.temperature, g.Temperature)
	return w, nil
}

// reflected bounds the error that comes back from the mesh's edge. The image of a dipole falls as the square of the radius.
func (g *gas) reflected() float64 { return g.allowed() / 100 }

// chartAbout meshes a disc that is so wide that its edge neither reflects nor cuts off anything that matters. Its cells
// grow away from the wells, in which they have the given size unless that is zero.
func (b background) chartAbout(wells []well, size float64) (chart, error) {
	if len(wells) > mostDetails {
		return chart{}, tooNarrow(b.gas, wells[len(wells)/2])
	}
	var hull box
	hull.include(b.centre, b.radius)
	for _, w := range wells {
		hull.include(w.at, w.width)
	}
	b.enclose(&hull)
	reach := max(norm(hull.lo-b.centre), norm(hull.hi-b.centre))
	inner := mesh.Disc{Center: coordinates(b.centre), Radius: max(2*reach, min(b.tail, widest*b.radius))}
	disc := mesh.Disc{Center: inner.Center, Radius: max(reach/math.Sqrt(b.reflected()), 15*inner.Radius)}
	options := mesh.Options{SizeAt: sizesAbout(wells, disc.Radius, 0.9, func(w well) float64 {
		if w.detail {
			return 3 * detailCell * w.width
		}
		return cmp.Or(size, w.width)
	})}
	if b.dim == 2 {
		// Seams that run close together take many cells, which those of observables are not worth.
		const many = 3000
		c, err := b.generate(inner, disc.Radius, options)
		if err == nil && c.NumCells() > many && len(b.seams) > b.fieldSeams {
			b.seams = b.seams[:b.fieldSeams]
			return b.generate(inner, disc.Radius, options)
		}
		return c, err
	}
	d, x := &drawing{Options: options}, disc.Center[0]
	lo, hi := max(x-disc.Radius/2, b.space.Box.Min[0]), min(x+disc.Radius/2, b.space.Box.Max[0])
	breaks := b.findBreaks(lo, hi)
	breaks = slices.Concat([]float64{x - 2*disc.Radius}, breaks, []float64{x + 2*disc.Radius})
	for k := range len(breaks) - 1 {
		d.add(segment{complex(breaks[k], 0), complex(breaks[k+1], 0)}, nil)
	}
	m, err := d.mesh(b.ctx, disc)
	if err != nil {
		return chart{}, pde.ShapeError(err)
	}
	return b.newChart(upperHalf(m, disc)), nil
}

// adapt meshes anew about any wells that it has missed, and else refines where a cell holds much or uneven mass.
func (w *warm) adapt(wells []well) (discretisation, error) {
	const heaviestCell, mostUneven = 0.15, 0.01
	locator, missed := mesh.NewLocator(w.chart.Mesh), false
	wells = relevantWells(fieldOf(w), func(zs []point) []float64 {
		gaps := w.gapAt(zs)
		floats.AddConst(w.temperature*(floats.Max(w.exponent)+faintest), gaps)
		return gaps
	}, wells, func(well) bool { return true })
	for _, v := range wells {
		c, _, _ := locator.Locate(real(v.at+v.floor), max(imag(v.at+v.floor), w.space.Box.Min[1]))
		missed = missed || c < 0 || w.chart.Diameter(int(c)) > 4*v.width
	}
	if missed {
		c, err := w.background.chartAbout(wells, 0)
		if limit, is := errors.AsType[*pde.ToleranceError](err); is && w.details.wells != nil {
			w.details.wells, w.details.unresolved = nil, limit.Limit
			return w.adapt(w.known)
		} else if err != nil {
			return nil, err
		}
		return newWarm(w.background, c, scoutDegree, w)
	}
	mass, uneven := w.cellMasses()
	halvings, onRim := make([]int, len(mass)), w.onRims()
	for c, m := range mass {
		// Beside a rim, what is uneven is left to the layers.
		if slices.ContainsFunc(w.chart.Cell(c), func(v int32) bool { return onRim[v] }) {
			uneven[c] = m / 3
		}
		if (m > heaviestCell || uneven[c] > mostUneven) && w.chart.Diameter(c) > finest*(w.length+norm(w.chart.triangle(c)[0])) {
			halvings[c] = 2
		}
	}
	if slices.Max(halvings) == 0 {
		return nil, nil
	}
	return newWarm(w.background, w.chart.bisected(halvings), scoutDegree, w)
}

// cellMasses returns the mass of each cell, and that times the squared coefficient of variation of its density.
func (w *warm) cellMasses() (mass, uneven []float64) {
	n := w.chart.NumCells()
	mass, uneven = make([]float64, n), make([]float64, n)
	volume := make([]float64, n)
	for k, c := range w.cell {
		mass[c], uneven[c], volume[c] = mass[c]+w.mass[k], uneven[c]+w.mass[k]*w.mass[k]/w.volume[k], volume[c]+w.volume[k]
	}
	for c, m := range mass {
		uneven[c] = uneven[c]*volume[c]/(m+1e-300) - m
	}
	return mass, uneven
}

// onRims marks the vertices at which the cold gas could have charge. On the line bisection gets there fast enough.
func (w *warm) onRims() []bool {
	if w.dim == 1 {
		return make([]bool, w.chart.NumVertices())
	}
	return w.chart.endsOf(w.rimsOf(w.chart, w.activeTerms(w.alpha)))
}

// layered returns the mesh with thin cells along the rims. A charge σ for each unit of a rim spreads
// over the Gouy–Chapman length T/2πσ, beyond which its density falls as the square of the distance.
func (w *warm) layered() chart {
	const ratio, widest = 4, 0.4
	mass, _ := w.cellMasses()
	onRim, locator := w.onRims(), mesh.NewLocator(w.chart.Mesh)
	charge := make([]float64, len(onRim))
	for corner, v := range w.chart.Cells {
		t := w.chart.triangle(corner / 3)
		charge[v] = max(charge[v], mass[corner/3]/(t.diameter()*w.conductivity(t.centroid())))
	}
	layers := 0
	m := w.chart.LayeredAt(onRim, func(path func(share float64) [2]float64) (rungs []mesh.Rung) {
		start, middle := pointOf(path(0)), path(0.5)
		c, _, _ := locator.Locate(middle[0], middle[1])
		if c < 0 || w.barred(w.chart.zones[c]) {
			return nil
		}
		v := slices.MinFunc(w.chart.Cell(int(c)), func(a, b int32) int { return cmp.Compare(norm(w.chart.vertex(a)-start), norm(w.chart.vertex(b)-start)) })
		for share := w.Temperature / (2 * math.Pi * charge[v] * norm(pointOf(path(1))-start)); share < widest; share *= ratio {
			rungs, layers = append(rungs, mesh.Rung{Share: share}), layers+1
		}
		return rungs
	})
	if layers == 0 {
		return w.chart
	}
	c := chart{m, make([]zone, m.NumCells())}
	for cell, patch := range m.Embedding.Patches {
		c.zones[cell] = w.chart.zones[patch]
	}
	return c
}

// bisected returns the chart with each cell bisected at least so many times.
func (c chart) bisected(halvings []int) chart {
	for slices.Max(halvings) > 0 {
		marked := make([]bool, len(halvings))
		for cell, n := range halvings {
			marked[cell] = n > 0
		}
		m, parents := c.Bisect(marked)
		zones, left, children := make([]zone, len(parents)), make([]int, len(parents)), make([]int, len(halvings))
		for _, parent := range parents {
			children[parent]++
		}
		for cell, parent := range parents {
			zones[cell], left[cell] = c.zones[parent], halvings[parent]-max(1, children[parent]/2)
		}
		c, halvings = chart{m, zones}, left
	}
	return c
}

// fixed returns a mesh that is even wherever there is mass that matters.
func (w *warm) fixed() (discretisation, bool, error) {
	hull := w.bulk(scouting).bounds()
	if w.Domain.Bounded() {
		hull = boxOf(w.Domain.Shape)
	}
	size, err := w.fixedSize(hull.width(), hull.width()/math.Sqrt2)
	if err != nil {
		return nil, false, err
	}
	c, err := w.background.chartAbout([]well{{at: hull.centre(), width: norm(hull.hi-hull.lo) / 2}}, size)
	if err != nil {
		return nil, false, err
	}
	next, err := newWarm(w.background, c, max(1, w.Mesh.Degree), w)
	return next, true, err
}

// logDensity returns that of the gas in a field at a temperature, to within a term that is bounded.
func (b background) logDensity(f pde.Func, temperature float64) pde.Func {
	log, _ := b.fenced(b.field(0).Plus(b.copyOf(f).Scaled(-1)).Scaled(1 / temperature))
	return log
}

// coldest is the least temperature at which tails are first audited. A lower one only makes them lighter, and the audit slower.
const coldest = 0.05

// fromAfar returns a density that has the tails and the poles of the gas in a field.
func (g *gas) fromAfar(f pde.Func, temperature float64) audit.Density {
	log := background{g, 0, cmp.Or(g.length, 1)}.logDensity(f, temperature).Plus(g.logGirth())
	return audit.Density{Key: "coulomb.potential", Log: log, Depth: -math.Log(g.allowed() / 100)}
}

// reachFor lengthens the gas's tail to hold all that matters of an integral.
func (g *gas) reachFor(integral *audit.Mass) {
	extent, err := integral.Extent(-math.Log(g.allowed() / 100))
	if g.tail = max(g.tail, 2*norm(placeOf(extent.Max)-placeOf(extent.Min))); err != nil {
		g.tail = math.Inf(1)
	}
}

// surveyObservables lengthens the tail for each observable. It refuses one whose expectation is infinite, unless a constraint may change that.
func (g *gas) surveyObservables() error {
	for _, o := range g.Observables {
		integral, err := g.space.Expectation(g.ctx, g.fromAfar(g.Potential.Value, max(g.Temperature, coldest)), o)
		if err == nil && scalar.Finite(integral.Log) {
			g.reachFor(integral)
		} else if pde.IsRefusal(err) && len(g.Constraints) == 0 && g.Temperature >= coldest {
			return err
		}
	}
	return g.ctx.Err()
}

// tailsOf audits the density of a warm gas from afar. It returns nil if that is not integrable, so that the gas escapes.
func (g *gas) tailsOf(f pde.Func, temperature float64) (*audit.Mass, error) {
	for _, T := range slices.Compact([]float64{max(temperature, coldest), temperature}) {
		mass, err := g.space.Mass(g.ctx, g.fromAfar(f, T))
		if !pde.IsRefusal(err) {
			return mass, err
		}
	}
	return nil, nil
}

// audit finds the narrow features of the field, the statistics and the observables, wherever the density may matter.
// Below the temperature of the first mesh they count as they do there, since a pit then draws as in the cold gas.
func (w *warm) audit() error {
	b, T := w.background, max(w.Temperature, 0.25/w.conductivity(complex(0, w.background.radius/math.Pi)))
	found := details{centre: b.centre, radius: b.radius * firstCells}
	local := w.localFormula(w.alpha)
	if tails, _ := w.tailsOf(local, T); tails == nil {
		T = w.Temperature
	}
	weight, bulk := b.logDensity(local, T), w.bulk(scouting)
	terms := []audit.Term{{Func: local.Scaled(1 / T)}}
	for _, t := range w.terms {
		terms = append(terms, w.sized(t.Statistic.Value))
	}
	for _, o := range w.Observables {
		terms = append(terms, w.sized(o.Func))
	}
	// The weight is levelled so that it is nowhere below the density in the bulk.
	level := math.Inf(1)
	for k, value := range w.values(weight, w.at) {
		if w.mass[k] > 0 && scalar.Finite(value) {
			level = min(level, value-w.exponent[k]*w.temperature/T-math.Log(w.girth(complex(0, b.radius))))
		}
	}
	sizes, err := w.space.Features(w.ctx, audit.Query{Terms: terms, Tolerance: 100 * w.allowed(), Weight: weight, LogMass: func(_, _ float64) float64 { return level }})
	if err == nil {
		err = found.add(w.gas, sizes, local)
	}
	if err == nil {
		err = found.addPairs(w.gas, bulk.bounds().width())
	}
	return w.keep(found, err)
}

// sized returns a function with the mean of its absolute value.
func (w *warm) sized(f pde.Func) audit.Term {
	if f == nil {
		return audit.Term{}
	}
	return audit.Term{Func: f, Scale: w.charged().meanSize(w.gas, f)}
}
