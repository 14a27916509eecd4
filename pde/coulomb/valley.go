package coulomb

import (
	"math"
	"slices"

	"github.com/fempde/fempde/internal/scalar"
	"github.com/fempde/fempde/mesh"
)

// A support that is far longer than wide lies along the floor of a narrow valley of the field.
// Meshes follow that floor, so that their cells need not resolve the support's width. The floor
// is where F is least along the axis of its largest curvature: a height ridge of −F (Eberly,
// Ridges in Image and Data Analysis, 1996). It is traced by predictor–corrector continuation.

const (
	// narrow is the least ratio of F's curvature across a valley to that along it.
	narrow = 16
	// slender is the ratio of length to width, for a unit mass spread along a valley, from which
	// meshes follow it. Below that, cells as small as the width cost no more.
	slender = 200
	// chordRise is how far F may rise above the floor on a chord. It must be well below the mass
	// of a vertex, or the rise would decide where the mass lies.
	chordRise = 3e-4
	// chordTurn is the most angle between two chords, and longestChord their most length over the disc's radius.
	chordTurn, longestChord = 0.1, 1.0 / 16
	// flank is the distance from the floor, in a well's widths, within which the well may be part of the valley.
	flank = 8
)

// section is a valley's cross-section through a point of its floor.
type section struct {
	at, across point
	// curvature is that of F across the valley. It is zero if no floor was found.
	curvature float64
}

// localField returns the field without what shapes no valley: the pair terms, which are too smooth, and the
// indicators, which only step.
func (g *gas) localField(alpha []float64) field {
	alpha = slices.Clone(alpha)
	for i, t := range g.terms {
		if t.Statistic.Value != nil && len(g.seams) > 0 && t.Statistic.Value.IsIndicator() {
			alpha[i] = 0
		}
	}
	return g.newField(alpha, func(int) Function { return Function{} })
}

// sections goes from each point to the floor of its valley, by Newton's method across it.
func (f field) sections(zs []point) []section {
	const mostSteps = 8
	// In units of 1/√ΔF, over which F rises by about 1: the step of a difference, and a shift that ends the search.
	const difference, arrived = 1e-3, 1e-7
	found, gradient := make([]section, len(zs)), f.function().Gradient
	var open []int
	for i, rho := range f.values(f.density, f.walledIn(zs)) {
		if found[i].at = zs[i]; rho > 0 && scalar.Finite(rho) {
			open, found[i].curvature = append(open, i), 4*math.Pi*rho
		}
	}
	for step := 0; step < mostSteps && len(open) > 0; step++ {
		var at []point
		for _, i := range open {
			z, h := found[i].at, complex(difference/math.Sqrt(found[i].curvature), 0)
			at = append(at, z, z+h, z-h, z+1i*h, z-1i*h)
		}
		slopes, unsettled := batchOf(2, at), open[:0]
		gradient(slopes, batchOf(2, f.walledIn(at)), 0)
		for k, i := range open {
			s := &found[i]
			x := times(1/real(at[5*k+1]-at[5*k+2]), pointAt(slopes, 5*k+1)-pointAt(slopes, 5*k+2))
			y := times(1/imag(at[5*k+3]-at[5*k+4]), pointAt(slopes, 5*k+3)-pointAt(slopes, 5*k+4))
			// The Hessian's eigenvalues are mean ± |deviator|, and its axis has half of the deviator's angle.
			mean, deviator := (real(x)+imag(y))/2, times(0.5, x+1i*y)
			s.curvature, s.across = mean+norm(deviator), direction(math.Atan2(imag(deviator), real(deviator))/2)
			shift := -dot(pointAt(slopes, 5*k), s.across) / s.curvature
			if !(s.curvature > narrow*math.Abs(mean-norm(deviator))) || !scalar.Finite(shift) {
				*s = section{at: zs[i]}
				continue
			}
			if s.at += times(shift, s.across); math.Abs(shift) > arrived/math.Sqrt(s.curvature)+f.hair(s.at) {
				unsettled = append(unsettled, i)
			}
		}
		open = unsettled
	}
	for _, i := range open {
		found[i] = section{at: zs[i]}
	}
	return found
}

// aspect returns the ratio of length to width of a unit mass that is spread along so much of the valley.
func (s section) aspect(length float64) float64 { return s.curvature * length * length / (4 * math.Pi) }

// valleys is a set of chords of floors, made ready to be searched.
type valleys struct {
	chords []panel
	tree   tree
}

func newValleys(chords []segment) (v valleys) {
	for _, chord := range chords {
		v.chords = append(v.chords, panel{segment: chord})
	}
	if len(chords) > 0 {
		v.tree = gather(v.chords)
	}
	return v
}

// nearest returns the chord that is nearest to z, or −1 if none is within reach.
func (v valleys) nearest(z point, reach float64) int {
	best := -1
	if len(v.chords) == 0 {
		return best
	}
	v.tree.walk(0, z, func(n int) bool {
		c := &v.tree[n]
		if norm(z-c.centre)-c.radius > reach {
			return false
		}
		for i := c.lo; i < c.hi && c.halves == nil; i++ {
			if distance := v.chords[i].distance(z); distance <= reach {
				best, reach = i, distance
			}
		}
		return true
	})
	return best
}

// traceValleys returns the chords of the slender valleys, within a disc, that pass by the wells.
func (f field) traceValleys(wells []well, disc mesh.Disc) (chords []segment) {
	if f.solid {
		return nil // its strips are those of the plane
	}
	starts := make([]point, len(wells))
	for k, w := range wells {
		starts[k] = w.at + w.floor
	}
	seeds := slices.DeleteFunc(f.sections(starts), func(s section) bool { return !s.within(disc) })
	for len(seeds) > 0 && f.ctx.Err() == nil {
		seed, others := seeds[0], newValleys(chords)
		path, closed := f.trace(seed, 1i*seed.across, disc, others)
		if !closed {
			back, _ := f.trace(seed, -1i*seed.across, disc, newValleys(slices.Concat(chords, path[min(1, len(path)):])))
			path = append(path, back...)
		}
		length := 0.0
		for _, chord := range path {
			length += chord.length()
		}
		if seed.aspect(length) >= slender {
			chords = append(chords, path...)
		}
		traced := newValleys(path)
		seeds = slices.DeleteFunc(seeds[1:], func(s section) bool { return traced.nearest(s.at, 1/math.Sqrt(s.curvature)) >= 0 })
	}
	return chords
}

// within reports whether a valley that may be slender passes here, clear of a disc's circle.
func (s section) within(disc mesh.Disc) bool {
	return s.aspect(2*math.Pi*disc.Radius) >= slender && norm(s.at-pointOf(disc.Center)) < (1-longestChord)*disc.Radius
}

// trace follows a floor one way until the valley ends, closes, meets one of the others or runs along a rim.
func (f field) trace(start section, heading point, disc mesh.Disc, others valleys) (path []segment, closed bool) {
	const mostChords = maxPanels / 16
	longest := longestChord * disc.Radius
	for here, step := start, longest; len(path) < mostChords && step*step*here.curvature > chordRise; {
		if ahead := start.at - here.at; len(path) > 2 && norm(ahead) < 1.5*step && dot(ahead, heading) > (1-chordTurn*chordTurn)*norm(ahead) {
			return append(path, segment{here.at, start.at}), true
		}
		next := f.sections([]point{here.at + times(step, heading)})[0]
		chord := segment{here.at, next.at}
		middle := f.sections([]point{chord.middle()})[0]
		sag, turn := norm(middle.at-chord.middle()), max(math.Abs(dot(heading, next.across)), math.Abs(dot(heading, chord.normal())))
		// Both grow in proportion to the step.
		excess := max(turn/chordTurn, math.Pow(middle.curvature*sag*sag/(2*chordRise), 0.25))
		if !next.within(disc) || middle.curvature == 0 || !(excess <= 1) {
			if step /= 1.5; next.curvature > 0 && !next.within(disc) {
				break
			}
			continue
		}
		if others.nearest(next.at, 1/math.Sqrt(next.curvature)) >= 0 || f.alongRim(here, middle, next) {
			break
		}
		path, here = append(path, chord), next
		heading, step = times(math.Copysign(1, dot(heading, 1i*next.across)), 1i*next.across), min(longest, step/max(0.7, 1.15*excess))
	}
	return path, false
}

// alongRim reports whether a wall, a rim or a seam runs so close beside a piece of a floor that no cell fits between.
func (f field) alongRim(from, middle, to section) bool {
	var beside []point
	for _, s := range []section{from, middle, to} {
		aside := times(chordTurn*norm(to.at-from.at), s.across)
		beside = append(beside, s.at+aside, s.at-aside)
	}
	zones := f.zonesAndSidesAt(beside)
	return zones[2] != zones[3] && (zones[0] != zones[1] || zones[4] != zones[5])
}

// apart sorts out the wells that are only the walls or the floor of a valley, which its chords resolve. Such
// a well is no lower than the floor beside it, and the floor there is what its chord makes one expect.
func (f field) apart(v valleys, wells []well) (own, parts []well) {
	var places []point
	var beside []well
	for _, w := range wells {
		z := w.at + w.floor
		k := v.nearest(z, flank*w.width)
		if k < 0 || w.ofMoment {
			own = append(own, w)
			continue
		}
		chord := v.chords[k].segment
		beside, places = append(beside, w), append(places, chord.a, chord.middle(), chord.b, chord.at(chord.share(z)), chord.at(chord.share(w.at)), z)
	}
	const each = 6
	// The places of a chord come back for every well beside it, and are found once.
	numbers, distinct := map[point]int{}, []point(nil)
	for i, z := range places {
		if _, known := numbers[z]; !known && i%each < each-1 {
			numbers[z], distinct = len(distinct), append(distinct, z)
		}
	}
	sections := f.sections(distinct)
	for i, z := range places {
		if i%each < each-1 {
			places[i] = sections[numbers[z]].at
		}
	}
	// The gas screens a dent of the depth d, which then changes the energy by less than d².
	values, dent := f.values(f.value, f.walledIn(places)), math.Sqrt(f.allowed())
	for k, w := range beside {
		at, value := places[each*k:], values[each*k:]
		plain := value[each-1] >= value[3]-dent
		for j := 3; j < each-1; j++ {
			t := segment{at[0], at[2]}.share(at[j])
			plain = plain && math.Abs(value[j]-(value[0]*(1-t)*(1-2*t)+4*value[1]*t*(1-t)+value[2]*t*(2*t-1))) <= dent
		}
		if plain {
			parts = append(parts, w)
		} else {
			own = append(own, w)
		}
	}
	return own, parts
}
