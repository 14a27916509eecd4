package coulomb

import (
	"math"

	"gonum.org/v1/gonum/floats"

	"github.com/fempde/fempde/internal/par"
	"github.com/fempde/fempde/internal/quad"
	"github.com/fempde/fempde/internal/simd"
)

// In a solid each point of a panel is a ring about the axis, whose potential takes the place of −ln r.

// rings holds some rings by a point of each, and a direction for each unless nx is nil.
type rings struct{ x, y, nx, ny []float64 }

func (r *rings) add(z point) { r.x, r.y = append(r.x, real(z)), append(r.y, imag(z)) }

// potentials sets value to the potential at z of a unit charge on each ring and slope, unless it is nil, to its derivative
// as the ring moves in its direction. The complete elliptic integrals come from Gauss's arithmetic–geometric
// mean (Abramowitz and Stegun, 17.6), whose steps leave an error of 10⁻¹⁰ at 10⁻⁵ of a ring's radius, or with close at 10⁻¹⁰.
func (r rings) potentials(value, slope []float64, z point, close bool) {
	const piece = 256
	s := borrow(8, piece)
	defer s.release()
	one := func(v float64) []float64 { return []float64{v} }
	for lo := 0; lo < len(r.x); lo += piece {
		n := min(piece, len(r.x)-lo)
		work := s.arrays.Slice(0, n)
		dx, dy, near, mirrored, a, b, c, sum := work[0], work[1], work[2], work[3], work[4], work[5], work[6], work[7]
		y, g := r.y[lo:][:n], value[lo:][:n]
		simd.OpSub.Apply(dx, one(real(z)), r.x[lo:][:n], nil)
		simd.OpSub.Apply(dy, one(imag(z)), y, nil)
		simd.OpMul.Apply(near, dx, dx, nil)
		simd.OpMulAdd.Apply(near, dy, dy, near)
		simd.OpMul.Apply(sum, y, one(2*imag(z)), nil)
		simd.OpMulAdd.Apply(mirrored, sum, one(2), near)
		simd.OpSqrt.Apply(a, mirrored, nil, nil)
		simd.OpSqrt.Apply(b, near, nil, nil)
		// The means are not halved, so they are 2ᵏ times Gauss's after k steps.
		scale := 1.0
		for last := false; !last; {
			scale *= 2
			last = scale == 64 || scale == 32 && !close
			simd.OpSub.Apply(c, a, b, nil)
			simd.OpMul.Apply(g, a, b, nil)
			simd.OpAdd.Apply(a, a, b, nil)
			simd.OpMul.Apply(c, c, c, nil)
			if simd.OpMulAdd.Apply(sum, c, one(0.5/scale), sum); !last {
				simd.OpMul.Apply(g, g, one(4), nil)
				simd.OpSqrt.Apply(b, g, nil, nil)
			}
		}
		simd.OpMul.Apply(b, a, a, nil)
		simd.OpNegMulAdd.Apply(b, c, one(0.25), b)
		simd.OpMul.Apply(a, a, one(scale), nil)
		if simd.OpDiv.Apply(g, a, b, nil); slope == nil {
			continue
		}
		// With sum = 1 − E/K, the slope is g·((1 − sum)·d·n/|d|² − sum·ny/2y).
		ny := r.ny[lo:][:n]
		simd.OpDiv.Apply(sum, sum, mirrored, nil)
		simd.OpMul.Apply(dx, dx, r.nx[lo:][:n], nil)
		simd.OpMulAdd.Apply(dx, dy, ny, dx)
		simd.OpDiv.Apply(dx, dx, near, nil)
		simd.OpDiv.Apply(dy, ny, y, nil)
		simd.OpMulAdd.Apply(dy, dy, one(0.5), dx)
		simd.OpNegMulAdd.Apply(dx, sum, dy, dx)
		simd.OpMul.Apply(slope[lo:][:n], g, dx, nil)
	}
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

// band is a rule on the band that a segment sweeps out, with the potentials of its rings.
type band struct {
	rings
	// along holds each point's place on the segment, and weight its share of the area.
	along, weight, value, slope []float64
}

// look sets the rule for z, and the potentials there. normal is the rings' direction.
func (b *band) look(s segment, normal, z point) {
	b.x, b.y, b.nx, b.ny, b.along, b.weight = b.x[:0], b.y[:0], b.nx[:0], b.ny[:0], b.along[:0], b.weight[:0]
	middle := imag(s.middle())
	s.about(z, func(t, weight float64) {
		if source := s.at(t); source != z {
			b.add(source)
			b.nx, b.ny = append(b.nx, real(normal)), append(b.ny, imag(normal))
			b.along, b.weight = append(b.along, t), append(b.weight, weight*imag(source)/middle)
		}
	})
	b.value, b.slope = resized(b.value, len(b.x)), resized(b.slope, len(b.x))
	b.potentials(b.value, b.slope, z, true)
}

// ringSums is [layer.planarSums] for a solid, by direct sums.
func (l *layer) ringSums(sums [][]float64, at []point, of []potential) {
	par.For(len(at), 16, func(_, lo, hi int) {
		s := borrow(2, len(l.at))
		defer s.release()
		single, double := s.arrays[0], s.arrays[1]
		var near band
		for i := lo; i < hi; i++ {
			z := complex(real(at[i]), math.Abs(imag(at[i])))
			rings{l.x, l.y, l.nx, l.ny}.potentials(single, double, z, false)
			for p := range l.panels {
				if d := z - l.at[3*p+1]; dot(d, d) < l.near[p] {
					l.closeRings(single[3*p:][:3], double[3*p:][:3], p, z, &near)
				}
			}
			for j, t := range of {
				sums[j][i] = floats.Dot(double, t.value) - floats.Dot(single, t.flux)
			}
		}
	})
}

// closeRings sets the kernels on panel p to those that integrate every quadratic against them, as seen from z.
func (l *layer) closeRings(single, double []float64, p int, z point, b *band) {
	panel, normal := l.panels[p], point(0)
	if panel.role < buried {
		normal = panel.normal()
	}
	clear(single)
	clear(double)
	b.look(panel.segment, normal, z)
	for i, t := range b.along {
		u := (t - 0.5) / (gaussPoints[2] - 0.5)
		for q, share := range [3]float64{u * (u - 1) / 2, 1 - u*u, u * (u + 1) / 2} {
			single[q] += b.weight[i] * share * b.value[i]
			double[q] += b.weight[i] * share * b.slope[i]
		}
	}
	floats.Div(single, l.share[3*p:][:3])
	floats.Scale(floats.Sum(l.weight[3*p:][:3]), double)
}

// resetRings makes k the matrix of the bands that a layer's panels sweep out, each with a unit charge spread evenly.
func (k *matrix) resetRings(l *layer) {
	n := len(l.panels)
	k.n, k.entries, k.logLength = n, resized(k.entries, n*n), 0
	par.For(n, 8, func(_, lo, hi int) {
		s := borrow(1, len(l.at))
		defer s.release()
		values := s.arrays[0]
		var near band
		for i := lo; i < hi; i++ {
			row := k.row(i)
			clear(row)
			for a := 3 * i; a < 3*i+3; a++ {
				rings{x: l.x[3*i:], y: l.y[3*i:]}.potentials(values[3*i:], nil, l.at[a], false)
				for j := i; j < n; j++ {
					row[j] += l.share[a] * (l.share[3*j]*values[3*j] + l.share[3*j+1]*values[3*j+1] + l.share[3*j+2]*values[3*j+2])
				}
			}
			for j := i; j < n; j++ {
				if d := l.at[3*i+1] - l.at[3*j+1]; dot(d, d) < max(l.near[i], l.near[j]) {
					row[j] = near.energy(l.panels[i].segment, l.panels[j].segment)
				}
			}
		}
	})
}

var outerNodes, outerWeights = quad.Gauss(12)

// energy returns the mean of 1/|x − x′| over the bands of two segments, which may touch or be equal.
func (b *band) energy(s, t segment) (sum float64) {
	if s.length() > t.length() {
		s, t = t, s
	}
	mean := func(z point) float64 {
		b.look(t, 0, z)
		return floats.Dot(b.weight, b.value) * imag(z) / imag(s.middle())
	}
	if t.distance(s.middle()) > 3*s.length() {
		for q, u := range gaussPoints {
			sum += gaussWeights[q] * mean(s.at(u))
		}
		return sum
	}
	for q, u := range outerNodes {
		// The points crowd toward the ends, where the other's potential has an infinite slope.
		sum += outerWeights[q] * 6 * u * (1 - u) * mean(s.at(u*u*(3-2*u)))
	}
	return sum
}
