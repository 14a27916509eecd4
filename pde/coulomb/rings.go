package coulomb

import (
	"math"

	"gonum.org/v1/gonum/floats"

	"github.com/fempde/fempde/internal/par"
	"github.com/fempde/fempde/internal/quad"
)

// In a solid each point of a panel is a ring about the axis, whose potential takes the place of −ln r.

// ringPotential returns that at z of a unit charge on the ring through source, and its derivative as the source
// moves along normal. The complete elliptic integrals come from Gauss's arithmetic–geometric mean
// (Abramowitz and Stegun, 17.6).
func ringPotential(z, source, normal point) (value, slope float64) {
	d, twice := z-source, 2*imag(z)*imag(source)
	near := dot(d, d)
	mirrored := near + 2*twice
	a, b := math.Sqrt(mirrored), math.Sqrt(near)
	sum, c := twice, 0.0
	for power := 1.0; ; power *= 2 {
		product := a * b
		a, c = (a+b)/2, (a-b)/2
		if sum += power * c * c; !(c > 1e-3*a) || power > 1e3 {
			break
		}
		b = math.Sqrt(product)
	}
	value = a / (a*a - c*c/4)
	if normal == 0 {
		return value, 0
	}
	lack := sum / mirrored // 1 − E/K
	return value, value * ((1-lack)*dot(d, normal)/near - imag(normal)*lack/(2*imag(source)))
}

var closeNodes, closeWeights = quad.Gauss(8)

// about visits the points and weights of a rule on [0, 1] for a function along s that is singular at z.
// Its pieces grow geometrically from the point that is nearest.
func (s segment) about(z point, visit func(t, weight float64)) {
	const ratio, shortest = 4, 1e-6
	piece := func(from, to float64) {
		for q, t := range closeNodes {
			visit(from+t*(to-from), closeWeights[q]*math.Abs(to-from))
		}
	}
	nearest, first := s.share(z), max(shortest, s.distance(z)/s.length())
	if first > 0.6 {
		piece(0, 1)
		return
	}
	for _, span := range [2]float64{-nearest, 1 - nearest} {
		for from, to := 0.0, first; from < math.Abs(span); from, to = to, ratio*to {
			piece(nearest+math.Copysign(from, span), nearest+math.Copysign(min(to, math.Abs(span)), span))
		}
	}
}

// ringSums is [layer.planarSums] for a solid, by direct sums.
func (l *layer) ringSums(sums [][]float64, at []point, of []potential) {
	normals := make([]point, len(l.at))
	for i := range normals {
		normals[i] = complex(l.nx[i], l.ny[i])
	}
	par.For(len(at), 16, func(_, lo, hi int) {
		s := borrow(2, len(l.at))
		defer s.release()
		single, double := s.arrays[0], s.arrays[1]
		for i := lo; i < hi; i++ {
			z := complex(real(at[i]), math.Abs(imag(at[i])))
			for p := range l.panels {
				if d := z - l.at[3*p+1]; dot(d, d) < l.near[p] {
					l.closeRings(single[3*p:][:3], double[3*p:][:3], p, z)
					continue
				}
				for q := 3 * p; q < 3*p+3; q++ {
					single[q], double[q] = ringPotential(z, l.at[q], normals[q])
				}
			}
			for j, t := range of {
				sums[j][i] = floats.Dot(double, t.value) - floats.Dot(single, t.flux)
			}
		}
	})
}

// closeRings sets the kernels on panel p to those that integrate every quadratic against them, as seen from z.
func (l *layer) closeRings(single, double []float64, p int, z point) {
	panel, normal := l.panels[p], point(0)
	if panel.role < buried {
		normal = panel.normal()
	}
	clear(single)
	clear(double)
	length := panel.length()
	panel.about(z, func(t, weight float64) {
		source, u := panel.at(t), (t-0.5)/(gaussPoints[2]-0.5)
		if source == z {
			return
		}
		value, slope := ringPotential(z, source, normal)
		weight *= length * math.Pi * imag(source)
		for q, share := range [3]float64{u * (u - 1) / 2, 1 - u*u, u * (u + 1) / 2} {
			single[q] += weight * share * value
			double[q] += weight * share * slope
		}
	})
	floats.Div(single, l.weight[3*p:][:3])
}

// resetRings makes k the matrix of the bands that a layer's panels sweep out, each with a unit charge spread evenly.
func (k *matrix) resetRings(l *layer) {
	n := len(l.panels)
	k.n, k.entries, k.logLength = n, resized(k.entries, n*n), 0
	par.For(n, 8, func(_, lo, hi int) {
		for i := lo; i < hi; i++ {
			for j, row := i, k.row(i); j < n; j++ {
				if d := l.at[3*i+1] - l.at[3*j+1]; dot(d, d) < max(l.near[i], l.near[j]) {
					row[j] = bandEnergy(l.panels[i].segment, l.panels[j].segment)
					continue
				}
				row[j] = 0
				for a := 3 * i; a < 3*i+3; a++ {
					for b := 3 * j; b < 3*j+3; b++ {
						value, _ := ringPotential(l.at[a], l.at[b], 0)
						row[j] += l.share[a] * l.share[b] * value
					}
				}
			}
		}
	})
}

var outerNodes, outerWeights = quad.Gauss(12)

// bandEnergy returns the mean of 1/|x − x′| over the bands of two segments, which may touch or be equal.
func bandEnergy(s, t segment) (sum float64) {
	if s.length() > t.length() {
		s, t = t, s
	}
	for q, u := range outerNodes {
		// The points crowd toward the ends, where the other's potential has an infinite slope.
		z, outer := s.at(u*u*(3-2*u)), outerWeights[q]*6*u*(1-u)
		t.about(z, func(at, weight float64) {
			if source := t.at(at); source != z {
				value, _ := ringPotential(z, source, 0)
				sum += outer * weight * imag(z) * imag(source) * value
			}
		})
	}
	return sum / (imag(s.middle()) * imag(t.middle()))
}
