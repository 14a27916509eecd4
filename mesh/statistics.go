package mesh

import (
	"math"
	"slices"

	"github.com/fempde/fempde/internal/par"
)

// Statistics describes a mesh, with all sides taken straight.
type Statistics struct {
	Vertices int `json:"vertices"`
	Cells    int `json:"cells"`
	// Area is the length of an interval mesh.
	Area       float64 `json:"area"`
	Components int     `json:"components"`
	// MinAngle is the smallest angle in degrees. An interval mesh has none.
	MinAngle float64 `json:"min_angle,omitzero"`
}

// Statistics measures the mesh.
func (m *Mesh) Statistics() Statistics {
	s := Statistics{Vertices: m.NumVertices(), Cells: m.NumCells()}
	both(func() {
		for v, parent := range m.connectVertices() {
			if int(parent) == v {
				s.Components++
			}
		}
	}, func() {
		s.Area = par.Sum(s.Cells, 1024, func(lo, hi int) (sum float64) {
			for c := lo; c < hi; c++ {
				sum += m.Measure(c)
			}
			return sum
		})
		if m.Dim == 2 && s.Cells > 0 {
			s.MinAngle = m.minAngle() * 180 / math.Pi
		}
	})
	return s
}

func (m *Mesh) minAngle() float64 {
	cotangents := make([]float64, par.Chunks(m.NumCells(), grain))
	par.For(m.NumCells(), grain, func(_, lo, hi int) {
		largest := 0.0
		for c := lo; c < hi; c++ {
			p, q, r := m.triangle(c)
			u, v, w := q.sub(p), r.sub(q), p.sub(r)
			twiceArea := u.cross(v)
			if bound := -largest * twiceArea; u.dot(v) < bound || v.dot(w) < bound || w.dot(u) < bound {
				largest = -min(u.dot(v), v.dot(w), w.dot(u)) / twiceArea
			}
		}
		cotangents[lo/grain] = largest
	})
	return math.Atan2(1, slices.Max(cotangents))
}
