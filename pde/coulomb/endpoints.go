package coulomb

import (
	"cmp"
	"math"
	"slices"

	"github.com/fempde/fempde/internal/scalar"
)

// cut holds the ends of an interval of the support.
type cut [2]float64

// beside returns the point just to one side of a break.
func (s *spectral) beside(x, side float64) point {
	return complex(x+side*5*s.hair(complex(x, 0)), 0)
}

// zoneAt returns the zone between the breaks about x. A shape by itself cannot tell the sides of its rim apart.
func (s *spectral) zoneAt(x float64) zone {
	if k := cellOf(s.breaks, x); k >= 0 {
		return s.zones[k]
	}
	if walls := s.Domain.Box(); x < walls.Min[0] || x > walls.Max[0] {
		return beyondWall
	}
	return s.zonesAt(complex(x, 0))[0]
}

// withSteps adds the regions' steps to values at some points. They become +Inf where no mass may lie.
func (s *spectral) withSteps(at []point, values []float64) []float64 {
	for i, z := range at {
		in := s.zoneAt(real(z))
		if values[i] += s.step(in); s.barred(in) || math.IsNaN(values[i]) {
			values[i] = math.Inf(1)
		}
	}
	return values
}

// jump returns by how much the field rises across x, toward a side. It is infinite at a wall, and zero where the field is continuous.
func (s *spectral) jump(x, side float64) float64 {
	if !s.isBreak(x) {
		return 0
	}
	at := []point{s.beside(x, -side), s.beside(x, side)}
	values := s.withSteps(at, s.values(s.value, s.walledIn(at)))
	if rise := values[1] - values[0]; math.Abs(rise) > 1e-9*(1+min(math.Abs(values[0]), math.Abs(values[1]))) {
		return rise
	}
	return 0
}

// kindAt returns that of an edge at x, whose outside is toward a side.
func (s *spectral) kindAt(x, side float64) kind {
	if s.jump(x, side) > 0 {
		return hardEdge
	}
	return softEdge
}

// trueGaps returns the gap with the regions' steps.
func (s *spectral) trueGaps(zs ...point) []float64 { return s.withSteps(zs, s.gapAt(s.walledIn(zs))) }

// parted returns the cuts with a gap on the high side of each jump of the field. In a density ρ, a small jump J
// opens one of the width J/(π²ρ).
func (s *spectral) parted(cuts []cut, density func(x float64) float64) (parted []cut) {
	for _, rest := range cuts {
		for _, x := range s.breaks {
			if x < rest[0] || x > rest[1] {
				continue
			}
			rise := s.jump(x, 1)
			width := func(side, room float64) float64 {
				return min(room/grading, max(100*s.hair(complex(x, 0)), math.Abs(rise)/(math.Pi*math.Pi*density(real(s.beside(x, side))))))
			}
			ends := [2]float64{x, x}
			switch {
			case rise > 0 && x < rest[1]:
				ends[1] += width(1, rest[1]-x)
			case rise < 0 && x > rest[0]:
				ends[0] -= width(-1, x-rest[0])
			default:
				continue
			}
			if ends[0] > rest[0] {
				parted = append(parted, cut{rest[0], ends[0]})
			}
			rest[0] = ends[1]
		}
		if rest[1] > rest[0] {
			parted = append(parted, rest)
		}
	}
	return parted
}

// shift returns Newton's step outward for the edge of element k: a density √(d + δ) is √d + δ/(2√d) to first order.
// It is at most the element's length, and zero at a wall that the gas presses on or if the series is too short to tell.
func (s *spectral) shift(k int) float64 {
	e := s.elements[k]
	u, rise := s.edgeTerms(k)
	missing, _ := s.missing(k)
	if e.kind == hardEdge && u > 0 && s.kindAt(e.origin, math.Copysign(1, e.origin-e.end)) == hardEdge || math.Abs(u) < missing && rise < 100*missing {
		return 0
	}
	return e.length() * 2 * u / max(rise, 2*math.Abs(u), 1e-300)
}

// misplacement returns the relative error from the edges that should yet move.
func (s *spectral) misplacement() (sum float64) {
	for k, e := range s.elements {
		if e.kind != inner {
			u, _ := s.edgeTerms(k)
			sum += math.Abs(u * s.shift(k) / e.length())
		}
	}
	return sum
}

// movedCuts returns the cuts after a step of Newton's method for the edges, without the stretches where the
// density is negative and with those where the gap is. placed reports that none of this is needed.
func (s *spectral) movedCuts() (moved []cut, placed bool) {
	edges := s.edges()
	s.violation = 0
	holes, pieces := s.negativeDensities(), s.negativeGaps()
	placed = s.misplacement()+s.violation <= s.accuracy/10
	for c, pair := range edges {
		var ends cut
		for side, k := range pair {
			outward, e := float64(2*side-1), s.elements[k]
			neighbour := math.Inf(2*side - 1)
			if other := c + 2*side - 1; other >= 0 && other < len(edges) {
				neighbour = s.elements[edges[other][1-side]].origin
			}
			ends[side] = s.advanced(e.origin, outward, s.shift(k), neighbour)
			placed = placed && s.jump(e.origin, outward) >= 0 && e.kind == s.kindAt(e.origin, outward)
		}
		for _, hole := range holes {
			if hole[0] < ends[1] && hole[1] > ends[0] {
				// A hole that reaches an edge as it was takes all that the edge would gain.
				if hole[0] > max(ends[0], s.elements[pair[0]].origin) {
					moved = append(moved, cut{ends[0], hole[0]})
				}
				if ends[0] = hole[1]; hole[1] >= s.elements[pair[1]].origin {
					ends[1] = ends[0]
				}
			}
		}
		moved = append(moved, ends)
	}
	moved = s.joined(append(moved, pieces...))
	count := len(moved)
	moved = s.parted(moved, s.densityAt)
	return moved, placed && len(moved) == count
}

// joined sorts the cuts, joins those that meet, and drops those that round-off would blur.
func (s *spectral) joined(cuts []cut) (joined []cut) {
	slices.SortFunc(cuts, func(a, b cut) int { return cmp.Compare(a[0], b[0]) })
	for _, c := range cuts {
		switch last := len(joined) - 1; {
		case c[1]-c[0] < 100*s.hair(complex(c[0], 0)):
		case last >= 0 && c[0] <= joined[last][1]:
			joined[last][1] = max(joined[last][1], c[1])
		default:
			joined = append(joined, c)
		}
	}
	return joined
}

// advanced returns where an edge at x gets by a shift outward. It stops short of the middle of the
// gap to its neighbour, and of a jump of the field, unless the gap is negative there.
func (s *spectral) advanced(x, outward, shift, neighbour float64) float64 {
	if shift <= 0 {
		return x + outward*shift
	}
	obstacle, room := neighbour, math.Abs(neighbour-x)
	tested := complex((x+neighbour)/2, 0)
	passable := true
	for _, at := range s.breaks {
		if distance := outward * (at - x); distance > 0 && distance <= min(room, 2*shift) {
			if rise := s.jump(at, outward); rise != 0 {
				obstacle, room, tested, passable = at, distance, s.beside(at, -outward), rise > 0
			}
		}
	}
	if short := room * (1 - 1.0/grading); shift > short {
		if passable && s.trueGaps(tested)[0] < 0 {
			return obstacle
		}
		shift = short
	}
	return x + outward*shift
}

// negativeDensities returns the holes that the cuts lack, and adds their negative mass to the violation.
// A hole reaches about √2 times as far as the density is negative.
func (s *spectral) negativeDensities() (holes []cut) {
	const perNode = 3
	var run cut
	mass, certain := 0.0, false
	end := func() {
		if certain {
			middle, half := (run[0]+run[1])/2, (run[1]-run[0])/math.Sqrt2
			if s.violation += mass; mass > s.accuracy/1e3 {
				holes = append(holes, cut{middle - half, middle + half})
			}
		}
		mass, certain = 0, false
	}
	for k, e := range s.elements {
		missing, _ := s.missing(k)
		n := perNode * e.nodes
		for i := range n {
			if e.end < e.origin {
				i = n - 1 - i
			}
			weight := s.weight(k, (float64(i)+0.5)/float64(n))
			if weight >= 0 {
				end()
				continue
			}
			a, b := e.origin+e.offset(float64(i)/float64(n)), e.origin+e.offset(float64(i+1)/float64(n))
			if run[1] = max(a, b); mass == 0 {
				run[0] = min(a, b)
			}
			mass, certain = mass-weight/float64(n), certain || -weight > 2*missing+s.noise*float64(e.nodes*e.nodes)
		}
		if e.end < e.origin {
			end()
		}
	}
	return holes
}

// gapSamples returns, in order, the points outside the cuts at which the gap may have a dip, with the edges among them.
func (s *spectral) gapSamples() []point {
	var xs []float64
	for c, gap := range s.scout.gap {
		if gap < nearlyCharged {
			xs = append(xs, real(s.scout.at[c]))
		}
	}
	for _, w := range slices.Concat(s.scout.known, s.scout.details.wells) {
		xs = append(xs, real(w.at+w.floor))
	}
	for _, x := range s.breaks {
		xs = append(xs, real(s.beside(x, -1)), real(s.beside(x, 1)))
	}
	var edges []float64
	for _, e := range s.elements {
		for t := 1.0; t > 0.1 && e.kind != inner; t /= 2 {
			xs = append(xs, e.origin-e.offset(t))
		}
		if e.kind != inner {
			edges = append(edges, e.origin)
		}
	}
	xs = append(slices.DeleteFunc(xs, func(x float64) bool { return s.elements[s.nearest(x)].distance(x) == 0 }), edges...)
	slices.Sort(xs)
	return pointsOf([][]float64{slices.Compact(xs)})
}

// negativeGaps returns the cuts that are missing, and adds about their mass to the violation.
func (s *spectral) negativeGaps() (pieces []cut) {
	at := s.gapSamples()
	gaps := s.trueGaps(at...)
	for i, z := range at {
		if s.elements[s.nearest(real(z))].origin == real(z) {
			gaps[i] = math.Inf(-1) // what falls toward an edge is no dip
		}
	}
	for i := 1; i+1 < len(at); i++ {
		rise := max(gaps[i-1], gaps[i+1]) - gaps[i]
		if !(scalar.Finite(gaps[i]) && gaps[i] < gaps[i-1] && gaps[i] <= gaps[i+1] && gaps[i] < min(rise, nearlyCharged)) {
			continue
		}
		lo, hi := real(at[i-1]), real(at[i+1])
		z, depth := descend(func(zs []point) []float64 {
			values := s.trueGaps(zs...)
			for k, z := range zs {
				if real(z) <= lo || real(z) >= hi {
					values[k] = math.Inf(1)
				}
			}
			return values
		}, 1, at[i], (hi-lo)/4, 16)
		k := s.nearest(real(z))
		missing, _ := s.missing(k)
		// The dip that lies before an edge which is about to advance is that edge's own.
		if depth > -missing-10*s.noise || s.elements[k].distance(real(z)) < 2*s.shift(k) && !s.jumpsBetween(s.elements[k].origin, real(z)) {
			continue
		}
		if s.violation -= depth; -depth > s.accuracy/1e3 {
			pieces = append(pieces, s.pieceAbout(real(z), min(hi-lo, s.elements[k].distance(real(z)))))
		}
	}
	return pieces
}

func (s *spectral) jumpsBetween(a, b float64) bool {
	return slices.ContainsFunc(s.breaks, func(x float64) bool { return (x-a)*(x-b) < 0 && s.jump(x, 1) != 0 })
}

// pieceAbout returns a first guess of the cut about a dip of the gap, within a distance: half of where that is negative.
func (s *spectral) pieceAbout(x, distance float64) (piece cut) {
	for side, outward := range [2]float64{-1, 1} {
		reach := distance
		for reach > s.hair(complex(x, 0)) && (s.jumpsBetween(x, x+outward*reach) || s.trueGaps(complex(x+outward*reach, 0))[0] >= 0) {
			reach /= 2
		}
		piece[side] = x + outward*reach/2
	}
	return piece
}
