package audit

import (
	"math"

	"gonum.org/v1/gonum/floats"

	"github.com/fempde/fempde/internal/taylor"
)

// mostProbes bounds the boxes that are probed, since one pole may cross many.
const mostProbes = 64

// probe narrows a box down to the pole that its bounds have left out, and tells whether
// that is integrable.
func (m *Mass) probe(r *region) *divergence {
	m.poles++
	// height returns the bound on a box without the pole, or −Inf if the pole is not in it.
	height := func(half *region) float64 {
		var model taylor.Model
		m.SkipPoles = false
		if m.bound(&model, m.sum, half.Box); model.Hi < math.Inf(1) || m.overlap(half.Box) == outside {
			return math.Inf(-1)
		}
		m.SkipPoles = true
		m.bound(&model, m.sum, half.Box)
		return model.Hi
	}
	small := &region{Box: r.Box}
	for cut(m.bounder, small, 1<<m.Dim-1) {
		heights := []float64{height(small.halves[0]), height(small.halves[1])}
		if floats.Max(heights) == math.Inf(-1) {
			return nil
		}
		small = small.halves[floats.MaxIdx(heights)]
	}
	return m.growth(small.centre(), r.Box, 1)
}

// diverges tells whether the pole in a box that can be cut no further is integrable.
func (m *Mass) diverges(r *region) *divergence {
	// Near zero an axis can be cut on, though a step along it leads away from the pole as well.
	const far, fall = 1e3, 2
	across, step := 0, 0.0
	for k := range m.Dim {
		if !r.divisible(k) {
			step = max(step, far*r.width(k))
		}
	}
	for k := range m.Dim {
		beside := r.Max
		beside[k] += step
		if v := m.valuesAt(m.sum.Func, m.time, r.Max, beside); !r.divisible(k) || r.width(k) < step && v[0]-v[1] > fall {
			across++
		}
	}
	return m.growth(r.centre(), m.Box, max(across, 1))
}

// growth measures the power by which the density rises toward a pole at p, in a box. The pole
// is a point, a line or a surface, from which it takes so many directions to get away.
func (m *Mass) growth(p Point, box Box, directions int) *divergence {
	const ratio, margin = 32, 0.01
	size := 1e-15
	for k := range m.Dim {
		size = max(size, math.Abs(p[k]))
	}
	for _, sign := range []float64{-1, 1} {
		points := []Point{p, p, p}
		for k := range m.Dim {
			step := sign * min(1e-10*size, box.width(k)/(16*ratio*ratio)) / math.Sqrt(float64(2+k))
			points[0][k], points[1][k], points[2][k] = p[k]+step, p[k]+ratio*step, p[k]+ratio*ratio*step
		}
		// The logarithm is −power·ln(distance) and a linear function, which this combination removes.
		v := m.valuesAt(m.sum.Func, m.time, points...)
		power := (ratio*(v[0]-v[1]) - (v[1] - v[2])) / ((ratio - 1) * math.Log(ratio))
		if legible := math.Abs(v[2]) < 1e12; legible && (power > float64(directions)-margin || v[0] == math.Inf(1)) {
			return &divergence{at: tidy(p)}
		}
	}
	return nil
}

// tidy returns p with zero for each coordinate that is only the width of the last box.
func tidy(p Point) Point {
	for k := range taylor.MaxAxes {
		if math.Abs(p[k]) < 1e-28 {
			p[k] = 0
		}
	}
	return p
}
