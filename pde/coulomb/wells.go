package coulomb

import (
	"errors"
	"math"
	"slices"
	"strings"

	"gonum.org/v1/gonum/floats"

	"github.com/fempde/fempde/internal/region"
	"github.com/fempde/fempde/internal/scalar"
	"github.com/fempde/fempde/pde"
)

// nearlyCharged is the gap below which a well must be resolved by the mesh.
const nearlyCharged = 0.3

// well is a place that a mesh must resolve if mass comes near it. Most are local minima
// of a field, and their width is the distance at which it has risen by about 1.
type well struct {
	at    point
	width float64
	// detail marks a dip, bump or rim that a coarse mesh would step over. It need be no minimum.
	detail bool
}

func placesOf(wells []well) []point {
	at := make([]point, len(wells))
	for k, w := range wells {
		at[k] = w.at
	}
	return at
}

var (
	errEscapes   = errors.New("the field does not confine the gas")
	errUndefined = errors.New("the field is undefined on a region")
)

func notConfining() error {
	return pde.Refuse("coulomb.potential", "the potential is not confining: it must be bounded below and outgrow 2 ln|x| "+
		"in every direction, or the gas escapes. Make it steeper, or give a bounded domain")
}

// surveyPotential sets the gas's landmarks, its length and the wells of its potential.
func (g *gas) surveyPotential() error {
	free := g.unconstrained()
	wells, err := free.wells(g.Potential.Value)
	if g.length = free.length; err == nil && len(g.Beacons) > 0 {
		g.findLandmarks(wells[0].at)
		free.landmarks, free.freeWells = g.landmarks, wells
		wells, err = free.wells(g.Potential.Value)
	}
	g.freeWells = wells
	switch {
	case errors.Is(err, errEscapes):
		return notConfining()
	case errors.Is(err, errUndefined):
		return pde.Refuse("coulomb.potential", "the formula is undefined or infinite on a whole region: change it, or restrict the domain")
	}
	return err
}

// wells returns the minima of f, the one that draws the most mass first, and then its
// details. The gas is confined if f − 2 ln|x| grows without bound, which is to say that
// exp(−f·d/2) is integrable in d dimensions.
func (g *gas) wells(f pde.Func, hints ...region.Mode) ([]well, error) {
	details := g.details(f)
	for _, w := range details {
		hints = append(hints, region.Mode{At: coordinates(w.at), Width: w.width / 4})
	}
	survey, err := g.ground.Survey(region.Density{Beacons: g.Beacons, Log: func(out []float64, x pde.Points, t float64) {
		f(out, x, t)
		floats.Scale(-float64(g.dim)/2, out)
		if len(g.barriers) == 0 {
			return
		}
		for i, z := range g.zonesAt(pointsOf(x)...) {
			if g.barred(z) {
				out[i] = math.Inf(-1)
			}
		}
	}}, hints...)
	if refusal, ok := errors.AsType[*pde.InputError](err); ok && strings.Contains(refusal.Cause, "not integrable") {
		return nil, errEscapes
	} else if ok {
		return nil, errUndefined
	} else if err != nil {
		return nil, err
	}
	if g.length == 0 {
		g.length = survey.Modes[0].Width
	}
	// Without a landmark, a faint singularity shows only as one of the deepest wells.
	const deepest = 4
	var wells []well
	for i, mode := range survey.Modes {
		at := pointOf(mode.At)
		if (mode.Singular || i < deepest) && g.collapses(f, g.bottom(f, at, mode.Width)) {
			return nil, errEscapes
		}
		wells = append(wells, well{at: at, width: mode.Width})
	}
	if slices.ContainsFunc(g.landmarks, func(z point) bool { return g.collapses(f, z) }) {
		return nil, errEscapes
	}
	return append(wells, details...), nil
}

// details returns the landmarks at which f or a statistic has a detail.
func (g *gas) details(f pde.Func) (wells []well) {
	for _, z := range g.landmarks {
		width := g.finestScale(f, z)
		for _, t := range g.terms {
			if t.Statistic.Value != nil {
				width = min(width, g.finestScale(t.Statistic.Value, z))
			}
		}
		if scalar.Finite(width) {
			wells = append(wells, well{z, width, true})
		}
	}
	return wells
}

// findLandmarks climbs each beacon from afar, and from its peaks on a polar grid about the
// gas. A climb that goes on for ever marks no place.
func (g *gas) findLandmarks(centre point) {
	const longestStep, mostPeaks = 1 << 30, 12
	var grid [][]point
	for radius := g.length / 20; radius < 1e7*g.length; radius *= 1.25 {
		grid = append(grid, ring(g.dim, centre, radius, 24))
	}
	for _, beacon := range g.Beacons {
		depth := func(zs []point) []float64 {
			values := g.values(beacon, zs)
			floats.Scale(-1, values)
			return values
		}
		climb := func(start point, step float64, halvings int) {
			top, _ := descend(depth, g.dim, start, step, halvings)
			known := slices.ContainsFunc(g.landmarks, func(z point) bool { return norm(z-top) < 1e-7*g.length })
			if !known && norm(top-start) < 10*step {
				g.landmarks = append(g.landmarks, top)
			}
		}
		climb(centre, longestStep*g.length, 90)
		starts := polarDips(grid, depth)
		for _, z := range starts[:min(len(starts), mostPeaks)] {
			climb(z, norm(z-centre)/8, 60)
		}
	}
}

// polarDips returns the points of the rings, but for the last, at which f is below that at all
// the neighbours.
func polarDips(rings [][]point, f func([]point) []float64) (dips []point) {
	n, values := len(rings[0]), f(slices.Concat(rings...))
	// The two points of a ring on the line are no neighbours.
	turns := min(1, n-2)
	for k, value := range values[:len(values)-n] {
		lowest := scalar.Finite(value)
		for i := max(0, k/n-1); i <= k/n+1; i++ {
			for j := k - turns; j <= k+turns; j++ {
				other := i*n + (j+n)%n
				lowest = lowest && (other == k || !(values[other] <= value))
			}
		}
		if lowest {
			dips = append(dips, rings[k/n][k%n])
		}
	}
	return dips
}

// inDomain returns f at the points, and NaN at those where no mass may lie for a wall.
func (g *gas) inDomain(f pde.Func, zs []point) []float64 {
	values := slices.Repeat([]float64{math.NaN()}, len(zs))
	scatter(values, func(i int) bool { return g.ground.Contains(real(zs[i]), imag(zs[i])) }, zs,
		func(inside []point) []float64 { return g.values(f, inside) })
	return values
}

// bottom returns the minimum of f near z, as closely as the coordinates allow.
func (g *gas) bottom(f pde.Func, z point, width float64) point {
	z, _ = descend(func(zs []point) []float64 { return g.inDomain(f, zs) }, g.dim, z, width/16, 44)
	return z
}

// collapses reports whether f falls toward z like a logarithm, or faster. A mass m at the
// distance ε then gains m·c ln(1/ε) and pays m² ln(1/ε), so for a small m the energy has no bottom.
func (g *gas) collapses(f pde.Func, z point) bool {
	return g.plunges(f, z) && slices.ContainsFunc(g.zonesAt(ring(g.dim, z, 1e4*g.hair(z), 8)...), g.open)
}

// plunges is [gas.collapses] whether or not a barrier keeps the gas from z.
func (g *gas) plunges(f pde.Func, z point) bool {
	var lows [3]float64
	for k := range lows {
		around := ring(g.dim, z, math.Pow(100, float64(k))*(100*g.hair(z)), 8)
		values := slices.DeleteFunc(g.inDomain(f, around), math.IsNaN)
		if len(values) == 0 {
			return false
		}
		lows[k] = slices.Min(values)
	}
	inner, outer := lows[1]-lows[0], lows[2]-lows[1]
	return outer > 1e-9*(1+math.Abs(lows[2])) && inner > 0.9*outer
}

// finestScale returns the size of the smallest detail of f about z, or +Inf if there is none
// well below the size of the gas or its distance. The slope in ln r of f's mean on a circle is the charge
// within. Where f is smooth that falls as r², and at a detail it rises.
func (g *gas) finestScale(f pde.Func, z point) float64 {
	var radii, means []float64
	var at []point
	for r := (g.length + norm(z-g.freeWells[0].at)) / 2; r > 1e4*g.hair(z); r /= 2 {
		radii, at = append(radii, r), append(at, ring(g.dim, z, r, 8)...)
	}
	if len(radii) < 3 {
		return math.Inf(1)
	}
	for values := range slices.Chunk(g.inDomain(f, at), len(at)/len(radii)) {
		means = append(means, floats.Sum(values)/float64(len(values)))
	}
	scale, largest := math.Inf(1), 0.0
	for k := 2; k < len(radii); k++ {
		outer, inner := math.Abs(means[k-2]-means[k-1]), math.Abs(means[k-1]-means[k])
		if !scalar.Finite(outer + inner) {
			continue
		}
		if largest = max(largest, outer); inner > 1.2*outer+1e-7*largest+1e-11*(1+math.Abs(means[k])) {
			scale = radii[k-1]
		}
	}
	return scale
}

// relevantWells returns the wells that mass comes near, of those that are picked.
func relevantWells(f field, gap gapFunc, wells []well, pick func(well) bool) (relevant []well) {
	gap = f.within(gap, f.open)
	for _, w := range wells {
		at := []point{w.at}
		if w.detail {
			at = append(at, ring(f.dim, w.at, 3*w.width, 4)...) // the gas may keep off its middle
		}
		if pick(w) && slices.Min(gap(at)) < nearlyCharged {
			relevant = append(relevant, w)
		}
	}
	return relevant
}
