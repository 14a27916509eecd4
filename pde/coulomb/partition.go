package coulomb

import (
	"cmp"
	"math"
	"slices"
	"sort"

	"gonum.org/v1/gonum/floats"
)

// grading is the most that an element may be longer than its distance from an end of a cut.
// The same ratio splits an element toward a singularity at its own end.
const grading = 4

// part is a stretch of the line with the number of nodes that it should have.
type part struct {
	lo, hi float64
	nodes  int
}

func (s *spectral) isBreak(x float64) bool {
	_, is := slices.BinarySearch(s.breaks, x)
	return is
}

// missing returns about the mass that the series of element k misplaces, less round-off, and the factor by which its terms fall.
func (s *spectral) missing(k int) (mass, decay float64) {
	mass, decay = s.elements[k].truncation(s.series[k])
	return max(0, 2*mass-s.noise*float64(s.elements[k].nodes)), decay
}

// densityError returns that of the series at x.
func (s *spectral) densityError(x float64) float64 {
	k := s.nearest(x)
	e := s.elements[k]
	mass, _ := s.missing(k)
	switch {
	case e.distance(x) > 0:
		return 0
	case e.kind == inner:
		return mass / e.length()
	}
	return mass / (2 * math.Sqrt(e.length()*max(math.Abs(x-e.origin), s.blur(k))))
}

// influence returns how much a mass that is misplaced within element k moves the moments: about as
// the element's share of the support's mass or length, which is that of a smooth function's variation.
func (s *spectral) influence(k int) float64 {
	whole := s.elements[len(s.elements)-1].origin - s.elements[0].origin
	return min(1, floats.Norm(s.on(k, s.mass), 1)+s.elements[k].length()/whole)
}

// indicators returns the relative errors that each element adds to the moments, and to the probes.
func (s *spectral) indicators() (moments, probes []float64) {
	moments, probes = make([]float64, len(s.elements)), make([]float64, len(s.elements))
	typical := 0.0
	for k, e := range s.elements {
		typical += math.Pow(floats.Sum(s.on(k, s.mass)), 2) / e.length()
	}
	probed := slices.DeleteFunc(slices.Clone(s.probes()), func(x float64) bool { return s.onEdge(complex(x, 0)) || s.densityAt(x) == 0 })
	for k, e := range s.elements {
		mass, _ := s.missing(k)
		moments[k] = mass * s.influence(k)
		for _, x := range probed {
			// The misplaced mass has no low moments, so its effect falls fast with distance.
			probes[k] = max(probes[k], mass/e.length()/typical*math.Pow(e.length()/(e.length()+2*e.distance(x)), 4))
		}
	}
	for i, t := range s.terms {
		if t.bit != 0 {
			continue
		}
		// A statistic must be integrated well if its bound may bind, however little it adds to the
		// field. Gauss's rule has twice the degree of the series, and so the square of its relative error.
		misses := make([]float64, len(s.elements))
		for k, e := range s.elements {
			masses := slices.Clone(s.on(k, s.slope[i]))
			floats.AddConst(-s.statistics[i], masses)
			floats.Mul(masses, s.on(k, s.mass))
			missing, _ := e.truncation(e.series(masses))
			misses[k] = 4 * missing * missing / (floats.Norm(masses, 1) + 1e-300) / s.units[i]
		}
		if t.sign()*(s.statistics[i]-t.Bound)/s.units[i] < 10*floats.Sum(misses)+s.accuracy {
			for k, miss := range misses {
				moments[k] = max(moments[k], miss)
			}
		}
	}
	return moments, probes
}

// refinement returns the parts that should meet an accuracy, each with some more nodes besides, and whether the elements
// meet it already. A series that converges is lengthened, and an element whose series does not is split, as in
// Mavriplis, Comput. Methods Appl. Mech. Engrg. 116 (1994).
func (s *spectral) refinement(accuracy float64, more int) (parts []part, resolved bool) {
	const converging = 0.75
	moments, probes := s.indicators()
	enough := floats.Sum(moments) <= accuracy && floats.Max(probes) <= accuracy
	resolved = true
	for k, e := range s.elements {
		lo, hi := e.span()
		excess, nodes := max(moments[k]*float64(len(moments)), probes[k])/accuracy, e.nodes+more
		if _, decay := s.missing(k); !enough && excess > 1 && e.length() > 100*s.hair(e.middle()) {
			singular := [2]bool{s.isBreak(lo) || e.kind != inner && lo == e.origin, s.isBreak(hi) || e.kind != inner && hi == e.origin}
			// A series that has not begun to fall may be too short for a wave.
			needed := 2 * e.nodes
			if resolved = false; decay < converging {
				needed = e.nodes + 2*int(math.Ceil(math.Log(2*excess)/-math.Log(max(decay, 0.1))/2))
			}
			if needed > min(2*e.nodes, mostNodes) || (singular[0] || singular[1]) && e.nodes > 2*fewestNodes && decay >= converging {
				at, fewer := (lo+hi)/2, max(fewestNodes, 2*((e.nodes+2)/3))
				if singular[0] && !singular[1] {
					at = lo + (hi-lo)/grading
				} else if singular[1] && !singular[0] {
					at = hi - (hi-lo)/grading
				}
				parts = append(parts, part{lo, at, fewer + more}, part{at, hi, fewer + more})
				continue
			}
			nodes = max(nodes, needed)
		}
		parts = append(parts, part{lo, hi, nodes})
	}
	return parts, resolved
}

// partition returns the elements of the cuts. They keep the knots and the nodes of the parts, end at the breaks, are
// graded toward the ends of the cuts, and have nodes enough to show each detail.
func (s *spectral) partition(cuts []cut, parts []part) (elements []element) {
	for c, ends := range cuts {
		// others are the ends of this cut and the nearest of its neighbours.
		others := []float64{ends[0], ends[1]}
		if c > 0 {
			others = append(others, cuts[c-1][1])
		}
		if c+1 < len(cuts) {
			others = append(others, cuts[c+1][0])
		}
		knots := s.knots(ends, parts)
		for k := 0; k+1 < len(knots); {
			e := element{origin: knots[k], end: knots[k+1], nodes: fewestNodes + 2}
			if k == 0 {
				e.kind = s.kindAt(e.origin, -1)
			} else if k+2 == len(knots) {
				e.origin, e.end, e.kind = e.end, e.origin, s.kindAt(e.end, 1)
			}
			middle := real(e.middle())
			if p := sort.Search(len(parts), func(p int) bool { return parts[p].hi > middle }); p < len(parts) && parts[p].lo <= middle {
				e.nodes = parts[p].nodes
			}
			at, whole := gradedSplit(e, others)
			if needed := s.nodesForDetails(e); whole && max(needed, e.nodes) > mostNodes {
				at, whole = middle, false
				if e.nodes > mostNodes {
					parts = halved(parts, middle)
				}
			} else {
				e.nodes = max(needed, e.nodes)
			}
			if whole || e.length() < 100*s.hair(e.middle()) {
				e.nodes = min(e.nodes, mostNodes)
				elements, k = append(elements, e), k+1
			} else {
				knots = slices.Insert(knots, k+1, at)
			}
			if len(elements)*fewestNodes > maxDense {
				return elements
			}
		}
	}
	return elements
}

// halved returns the parts with fewer nodes in the one about x, which is being split.
func halved(parts []part, x float64) []part {
	p := sort.Search(len(parts), func(p int) bool { return parts[p].hi > x })
	parts[p].nodes = 2 * (mostNodes * 3 / 8)
	return parts
}

// knots returns the ends of a cut and, between them, the breaks and at least one more point. Those
// where two parts meet are kept, unless an end has come much nearer to them than the next knot is.
func (s *spectral) knots(ends cut, parts []part) []float64 {
	knots := []float64{ends[0], ends[1]}
	for _, x := range s.breaks {
		if x > ends[0] && x < ends[1] {
			knots = append(knots, x)
		}
	}
	for p := 1; p < len(parts); p++ {
		if x := parts[p].lo; x == parts[p-1].hi && x-ends[0] > (x-parts[p-1].lo)/grading && ends[1]-x > (parts[p].hi-x)/grading {
			knots = append(knots, x)
		}
	}
	if len(knots) == 2 {
		knots = append(knots, (ends[0]+ends[1])/2)
	}
	slices.Sort(knots)
	return slices.Compact(knots)
}

// gradedSplit returns where to split an element that is too long for its distance from the nearest of some
// singular points, or else reports that it may stay whole. An edge's own variable squares that ratio.
func gradedSplit(e element, singular []float64) (at float64, whole bool) {
	lo, hi := e.span()
	ratio := func(x float64) float64 {
		switch {
		case e.kind != inner && x == e.origin:
			return 0
		case e.kind != inner && math.Abs(x-e.origin) < math.Abs(x-e.end):
			return math.Sqrt(e.length() / e.distance(x))
		}
		return e.length() / e.distance(x)
	}
	x := slices.MaxFunc(singular, func(a, b float64) int { return cmp.Compare(ratio(a), ratio(b)) })
	return x + math.Copysign(math.Sqrt((lo-x)*(hi-x)), lo+hi-2*x), ratio(x) <= grading
}

// nodesForDetails returns the number of nodes that are nowhere in an element farther apart than the cells at a detail.
func (s *spectral) nodesForDetails(e element) int {
	narrowest := math.Inf(1)
	for _, w := range s.scout.details.wells {
		if e.distance(real(w.at)) < w.width {
			narrowest = min(narrowest, w.width)
		}
	}
	// Gauss points are π/2 times as far apart in the middle as on average.
	return 2 * int(min(mostNodes, math.Ceil(math.Pi/4*e.length()/(detailCell*narrowest))))
}
