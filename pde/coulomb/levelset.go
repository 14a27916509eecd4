package coulomb

import "slices"

// levelSet is a region given by a level set function on a mesh, with a value for each corner of each cell.
type levelSet struct {
	chart
	// level is about the distance from the region's edge, and negative inside. It is
	// linear on each cell, and may jump across a rim.
	level []float64
	// charged is about 1 where a rim last carried charge, and 0 where it did not.
	charged []float64
}

// isCut reports whether the edge crosses cell c.
func (s levelSet) isCut(c int) bool {
	level := s.level[3*c:][:3]
	return min(level[0], level[1], level[2]) < 0 && max(level[0], level[1], level[2]) >= 0
}

// levelIn returns the level at the reference coordinates (r, t) of cell c.
func (s levelSet) levelIn(c int, r, t float64) float64 {
	return (1-r-t)*s.level[3*c] + r*s.level[3*c+1] + t*s.level[3*c+2]
}

// refined bisects cells for as long as mark asks. mark is also told the cell of s that
// holds each one. The region stays as it is.
func (s levelSet) refined(mark func(fine levelSet, c, origin int) bool) levelSet {
	origins := make([]int, s.NumCells())
	for c := range origins {
		origins[c] = c
	}
	for range 60 {
		marked := make([]bool, s.NumCells())
		for c := range marked {
			marked[c] = mark(s, c, origins[c])
		}
		if !slices.Contains(marked, true) {
			break
		}
		m, parents := s.Bisect(marked)
		fine := levelSet{chart{m, make([]zone, len(parents))}, make([]float64, len(m.Cells)), make([]float64, len(m.Cells))}
		inherited := make([]int, len(parents))
		for c, parent := range parents {
			fine.zones[c], inherited[c] = s.zones[parent], origins[parent]
			for k, v := range m.Cell(c) {
				a, b := s.between(int(parent), v, fine.vertex(v))
				fine.level[3*c+k], fine.charged[3*c+k] = (s.level[a]+s.level[b])/2, (s.charged[a]+s.charged[b])/2
			}
		}
		s, origins = fine, inherited
	}
	return s
}

// between returns the two corners of cell c whose middle is vertex v of a bisection,
// which lies at z. They are the same if v is one of the cell's own.
func (s levelSet) between(c int, v int32, z point) (a, b int) {
	if k := slices.Index(s.Cell(c), v); k >= 0 {
		return 3*c + k, 3*c + k
	}
	weights := s.triangle(c).weights(z)
	k := slices.Index(weights[:], slices.Min(weights[:]))
	return 3*c + (k+1)%3, 3*c + (k+2)%3
}

// leastShare is the least part that is cut from an edge, so that no piece of the support's edge has no length.
const leastShare = 1e-8

// crossing returns the zero of the level between a point inside and one outside.
func crossing(inside, outside point, below, above float64) point {
	return segment{inside, outside}.at(min(1-leastShare, max(leastShare, below/(below-above))))
}

// divide cuts a triangle at the zero of the level. It passes each part to keep, and
// returns the edge, with the inside on its left, if there is one.
func divide(t triangle, level [3]float64, keep func(part triangle, inside bool)) (edge segment, cut bool) {
	for k := range 3 {
		next, last, inside := (k+1)%3, (k+2)%3, level[k] < 0
		if level[next] < 0 == inside || level[last] < 0 == inside {
			continue
		}
		var p, q point
		if inside {
			p, q = crossing(t[k], t[next], level[k], level[next]), crossing(t[k], t[last], level[k], level[last])
			edge = segment{p, q}
		} else {
			p, q = crossing(t[next], t[k], level[next], level[k]), crossing(t[last], t[k], level[last], level[k])
			edge = segment{q, p}
		}
		keep(triangle{t[k], p, q}, inside)
		keep(triangle{p, t[next], t[last]}, !inside)
		keep(triangle{p, t[last], q}, !inside)
		return edge, true
	}
	keep(t, level[0] < 0)
	return segment{}, false
}

// parts passes on the triangles of the domain, cut along the support's edge.
func (s levelSet) parts(keep func(part triangle, inside bool)) {
	for c, z := range s.zones {
		if z&beyondWall == 0 {
			divide(s.triangle(c), [3]float64(s.level[3*c:]), keep)
		}
	}
}
