package langevin

import (
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"
)

// An integral over the edges is a trapezoid rule whose points are the cells' faces. Where
// the integrand ends or jumps, the edge across is of no use. The integrand is then
// extrapolated to the face from each side that has mass.

// atFace reports whether the cell of node i ends at a break or a wall, on the low (0) or
// high (1) side along an axis.
func (m *marginal) atFace(i, axis, side int) bool {
	l, next := m.lines[axis], m.places[i][axis]+2*side-1
	if next < 0 || next == len(l.Nodes) {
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

// jumpsAcross reports whether the potential rises much more along edge i than along the
// edges before and after it.
func (m *marginal) jumpsAcross(i int) bool {
	e, beside := m.edges[i], 0.0
	for _, j := range append(m.edgesFrom(e.tail, e.axis, 0, 1), m.edgesFrom(e.head, e.axis, 1, 1)...) {
		beside += math.Abs(m.edges[j].rise)
	}
	return math.Abs(e.rise) > 2*beside
}

// faceKind is a set of faces, each of which includes those before it.
type faceKind int

const (
	jumpFaces faceKind = iota // where the marginal jumps between positive values
	wallFaces                 // and where its support ends
	allFaces                  // and every other break
)

// shares returns each edge's share in an integral, if the integrand needs extrapolating
// to the faces of a kind. An edge across one of them has none.
func (m *marginal) shares(kind faceKind) []float64 {
	extra := []float64{1.5, -1.5, 0.5}
	shares := slices.Repeat([]float64{1}, len(m.edges))
	for node := range m.places {
		for a := range m.lines {
			for side := range 2 {
				if !m.atFace(node, a, side) {
					continue
				}
				across, inward := m.edgesFrom(node, a, side, 1), m.edgesFrom(node, a, 1-side, len(extra))
				included := kind == allFaces || across == nil && kind == wallFaces || across != nil && m.jumpsAcross(across[0])
				if !included || len(inward) < len(extra) {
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

// startHasInfiniteFisher reports whether the start jumps at a break by a factor that depends on the
// other marginals' coordinates. No projection removes that, so Ī is infinite there.
func (d *design) startHasInfiniteFisher() bool {
	const hair, same, stride = 1e-6, 1e-3, 8
	p := d.problem
	if p.LogInitial == nil {
		return false
	}
	// jumps returns the jumps across x on axis a, where its marginal is otherwise at own.
	jumps := func(a int, x float64, own []float64) []float64 {
		var sides [2][]float64
		for side, offset := range []float64{-hair, hair} {
			points, first := slices.Clone(d.witnesses), a-a%p.Dimension
			own[a] = x + offset/d.axes[a].density(x)
			for b := first; b < first+p.Dimension; b++ {
				points[b] = slices.Repeat(own[b:b+1], d.witnesses.Len())
			}
			sides[side] = p.valuesAt(p.LogInitial, points)
		}
		floats.Sub(sides[1], sides[0])
		return slices.DeleteFunc(sides[1], math.IsNaN) // there is no mass on either side
	}
	for a, axis := range d.axes {
		for _, x := range axis.breaks {
			for i := 0; i < d.witnesses.Len(); i += stride {
				if found := jumps(a, x, d.witnesses.At(i)); len(found) > 0 && slices.Max(found)-slices.Min(found) > same {
					return true
				}
			}
		}
	}
	return false
}
