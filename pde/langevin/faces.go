package langevin

import (
	"math"
	"slices"
)

// An integral over the edges is a trapezoid rule whose points are the cells' faces. Where
// the integrand ends or jumps, the edge across is of no use. The integrand is then
// extrapolated to the face from each side that has mass.

// atFace reports whether the cell of node i ends at a break or a wall, on the low (0) or
// high (1) side along an axis.
func (m *marginal) atFace(i, axis, side int) bool {
	l, next := m.lines[axis], m.places[i][axis]+2*side-1
	if next < 0 || next == len(l.nodes) {
		return m.walled[axis][side]
	}
	return !l.piece(m.points[axis][i]).has(next)
}

// edgesFrom returns the numbers of up to count edges in a row, from node i toward a side
// along an axis.
func (m *marginal) edgesFrom(i, axis, side, count int) (run []int) {
	for len(run) < count {
		next := m.neighbour(i, axis, 2*side-1)
		if next < 0 {
			break
		}
		at, _ := slices.BinarySearchFunc(m.edges, 2*min(i, next)+axis, func(e edge, key int) int { return 2*e.tail + e.axis - key })
		run, i = append(run, at), next
	}
	return run
}

// beside returns the sum of the sizes of the edges before and after edge i.
func (m *marginal) beside(i int, size func(i int) float64) (sum float64) {
	e := m.edges[i]
	for _, j := range append(m.edgesFrom(e.tail, e.axis, 0, 1), m.edgesFrom(e.head, e.axis, 1, 1)...) {
		sum += size(j)
	}
	return sum
}

// shares returns each edge's share in an integral, which is zero where the integrand may
// jump: where the marginal does or, if the density is rough, on every break.
func (m *marginal) shares(rough bool) []float64 {
	extra := []float64{1.5, -1.5, 0.5}
	steepness := func(i int) float64 { return math.Abs(m.edges[i].rise) }
	shares := slices.Repeat([]float64{1}, len(m.edges))
	for node := range m.places {
		for a := range m.lines {
			for side := range 2 {
				if !m.atFace(node, a, side) {
					continue
				}
				across, inward := m.edgesFrom(node, a, side, 1), m.edgesFrom(node, a, 1-side, len(extra))
				if len(inward) < len(extra) || across != nil && !rough && !(steepness(across[0]) > 2*m.beside(across[0], steepness)) {
					continue
				}
				for k, i := range inward {
					shares[i] += extra[k]
				}
				for _, i := range across {
					shares[i] -= 0.5 // and the other half from the other side
				}
			}
		}
	}
	for i, e := range m.edges {
		shares[i] *= e.share
	}
	return shares
}

// jump returns what edge i, which has no share, adds to Ī. That is nothing unless R
// itself jumps there, and then it grows without bound as the cells shrink.
func (m *marginal) jump(i int, spreads []spread) float64 {
	const standsOut = 10
	squares := func(i int) float64 { return spreads[i].squares }
	return m.edges[i].share * max(0, squares(i)-standsOut*m.beside(i, squares))
}
