package region

import (
	"cmp"
	"math"
	"slices"

	"github.com/fempde/fempde/mesh"
)

// firstStarts returns the places from which to climb when nothing is known.
func (s *Survey) firstStarts() []Mode {
	g := s.ground
	if g.Root != nil {
		// Centroids reach the parts of a domain that are too thin for a grid.
		stride := 1 + g.Root.NumCells()/4096
		starts := s.scanBox(g.bounds, 48)
		return append(starts, s.scan((g.Root.NumCells()+stride-1)/stride, 1, func(i, _ int) point { return g.Root.Centroid(i * stride) })...)
	}
	const rings = 120
	angles := []int{2, 24}[g.Dim-1]
	starts := s.scan(rings, angles, func(i, j int) point {
		return s.outward(point{}, math.Pow(2, float64(i-50)/2), j, angles)
	})
	for _, half := range []float64{4, 32, 256} {
		starts = append(starts, s.scanBox(mesh.Box{Min: point{-half, -half}, Max: point{half, half}}, 32)...)
	}
	return starts
}

// comb looks for the support of a density that was zero at every first start, on
// ever finer grids. On the plane the finest finds a disc whose radius is 1/200 of
// its distance from the origin.
func (s *Survey) comb() (starts []Mode) {
	for n := 256; n <= 1024 && len(starts) == 0; n *= 2 {
		if s.ground.Root != nil {
			starts = s.scanBox(s.ground.bounds, n)
			continue
		}
		rings, angles := n/8, n
		if s.ground.Dim == 1 {
			rings, angles = 16*n, 2
		}
		directions, radii := make([]point, angles), make([]float64, rings)
		for j := range directions {
			directions[j] = s.outward(point{}, 1, j, angles)
		}
		for octave := -14.0; octave < 24; octave++ {
			for i := range radii {
				radii[i] = math.Exp2(octave + float64(i)/float64(rings))
			}
			starts = append(starts, s.scan(rings, angles, func(i, j int) point { return between(point{}, directions[j], radii[i]) })...)
		}
	}
	return starts
}

// outward returns the point at a distance from p in direction j of n. No
// direction is an axis or a diagonal, along which formulas are often special.
func (s *Survey) outward(p point, distance float64, j, n int) point {
	if s.ground.Dim == 1 {
		return point{p[0] + distance*float64(1-2*j), 0}
	}
	sin, cos := math.Sincos(0.1234 + 2*math.Pi*float64(j)/float64(n))
	return point{p[0] + distance*cos, p[1] + distance*sin}
}

// scanBox scans n × n points of a box, or as many on an interval.
func (s *Survey) scanBox(box mesh.Box, n int) []Mode {
	nx, ny := n, n
	if s.ground.Dim == 1 {
		nx, ny, box.Min[1], box.Max[1] = n*n/4, 1, 0, 0
	}
	dx, dy := (box.Max[0]-box.Min[0])/float64(nx), (box.Max[1]-box.Min[1])/float64(ny)
	return s.scan(nx, ny, func(i, j int) point {
		return point{box.Min[0] + (float64(i)+0.4871)*dx, box.Min[1] + (float64(j)+0.5219)*dy}
	})
}

// scan returns the highest local maxima on a grid, with its spacing as their width.
func (s *Survey) scan(nx, ny int, at func(i, j int) point) []Mode {
	points := make([]point, 0, nx*ny)
	for i := range nx {
		for j := range ny {
			points = append(points, at(i, j))
		}
	}
	h := s.sample(points)
	for k, value := range h {
		if h[k] = usable(value); math.IsNaN(value) {
			s.undefined = append(s.undefined, points[k])
		}
	}
	// Of equal neighbours the first wins, so that a plateau gives few maxima.
	highest := func(i, j int) bool {
		for a := max(0, i-1); a < min(nx, i+2); a++ {
			for b := max(0, j-1); b < min(ny, j+2); b++ {
				if other, own := a*ny+b, i*ny+j; h[other] > h[own] || h[other] == h[own] && other < own {
					return false
				}
			}
		}
		return true
	}
	var maxima []Mode
	for i := range nx {
		for j := range ny {
			if k := i*ny + j; !math.IsInf(h[k], -1) && highest(i, j) {
				neighbour := points[(k+ny)%len(points)]
				if i == nx-1 && i > 0 {
					neighbour = points[k-ny]
				}
				maxima = append(maxima, Mode{At: points[k], Peak: h[k], Width: distance(points[k], neighbour) / 2})
			}
		}
	}
	slices.SortStableFunc(maxima, func(a, b Mode) int { return cmp.Compare(b.Peak, a.Peak) })
	return maxima[:min(len(maxima), 48)]
}

// climbFrom adds the modes that lie uphill of starts.
func (s *Survey) climbFrom(starts []Mode) error {
	for _, start := range starts {
		if len(s.Modes) == maxModes || s.known(start.At) {
			continue
		}
		mode := s.climb(start, modeAccuracy)
		if len(s.Modes) > 0 && s.ground.Dim == 2 && !s.known(mode.At) {
			// A rough climb can stall on a thin, curved ridge.
			mode = s.climb(mode, 1e-9)
		}
		if math.Hypot(mode.At[0], mode.At[1]) > farthest {
			return s.notIntegrable(mode.At)
		}
		if math.IsInf(mode.Peak, -1) || s.known(mode.At) {
			continue
		}
		if err := s.sound(mode); err != nil {
			return err
		}
	}
	return nil
}

// known reports whether the density rises all the way from p to a nearby mode.
func (s *Survey) known(p point) bool {
	nearest := slices.Clone(s.Modes)
	slices.SortStableFunc(nearest, func(a, b Mode) int { return cmp.Compare(distance(a.At, p), distance(b.At, p)) })
	for _, mode := range nearest[:min(len(nearest), 2)] {
		h := s.profile(p, mode.At)
		highest, rises := h[0], true
		for _, value := range h {
			highest, rises = max(highest, value), rises && value > highest-0.01
		}
		if rises {
			return true
		}
	}
	return false
}

// profile returns the log-density from a to b, sampled more finely near a.
func (s *Survey) profile(a, b point) []float64 {
	points := []point{a}
	for k := 14; k > 4; k-- {
		points = append(points, between(a, b, math.Ldexp(1, -k)))
	}
	for k := 1; k <= 16; k++ {
		points = append(points, between(a, b, float64(k)/16))
	}
	h := s.sample(points)
	for i := range h {
		h[i] = usable(h[i])
	}
	return h
}

// modeAccuracy is how near to its peak a log-density is climbed.
const modeAccuracy = 1e-3

// climb goes uphill by Nelder and Mead's method, which needs no derivative and
// does not mind how the axes are scaled. A restart frees a simplex that has
// collapsed on a ridge.
func (s *Survey) climb(start Mode, accuracy float64) Mode {
	at := func(p point) Mode { return Mode{At: p, Peak: usable(s.sample([]point{p})[0])} }
	best, size := at(start.At), cmp.Or(start.Width, 1e-3)
	for range 8 {
		simplex := []Mode{best}
		for k := range s.ground.Dim {
			p := best.At
			p[k] += size
			simplex = append(simplex, at(p))
		}
		for range 200 {
			slices.SortStableFunc(simplex, func(a, b Mode) int { return cmp.Compare(b.Peak, a.Peak) })
			if !(simplex[0].Peak-simplex[len(simplex)-1].Peak > accuracy) {
				break
			}
			improve(simplex, at)
		}
		gain := simplex[0].Peak - best.Peak
		best, size = simplex[0], 4*distance(simplex[0].At, simplex[1].At)
		if best.Width = size; !(gain > 0.01) || math.Hypot(best.At[0], best.At[1]) > farthest {
			break
		}
	}
	return best
}

// improve takes one step with a simplex that is sorted from the highest down.
func improve(simplex []Mode, at func(point) Mode) {
	last := len(simplex) - 1
	worst, centre := simplex[last], between(simplex[0].At, simplex[last-1].At, 0.5)
	next := at(between(worst.At, centre, 2))
	switch {
	case next.Peak > simplex[0].Peak:
		if farther := at(between(worst.At, centre, 3)); farther.Peak > next.Peak {
			next = farther
		}
	case next.Peak <= simplex[last-1].Peak:
		if next = at(between(worst.At, centre, 0.5)); next.Peak <= worst.Peak && last > 1 {
			simplex[1] = at(between(simplex[0].At, simplex[1].At, 0.5))
			next = at(between(simplex[0].At, worst.At, 0.5))
		}
	}
	simplex[last] = next
}
