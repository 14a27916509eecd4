package convolve

import (
	"math"

	"gonum.org/v1/gonum/floats"

	"github.com/fempde/fempde/internal/par"
)

// Stein sums the field by which weighted points of Stein variational gradient descent move, for any
// smooth kernel, in near-linear time. The zero value is ready. It is not safe for concurrent use.
type Stein struct {
	splines
	grid Grid
	// shape holds the values, at some nodes and over the peak, of the kernel that the grid has.
	shape []float64
	// slopes is each worker's scratch.
	slopes [][grain]float64
}

// Sum sets field to Σⱼ k(x − xⱼ) aⱼ − wⱼ ∇k(x − xⱼ) at each of the points x, and divergence, unless it
// is nil, to that of the field. It reports whether a grid of that spacing can hold the points. field may be a.
func (s *Stein) Sum(field [][]float64, divergence []float64, x, a [][]float64, w []float64, k Profile, spacing float64) bool {
	if !s.fit(x, spacing) {
		return false
	}
	peak, grids := s.setKernel(k, spacing), s.spread(a, w, 1/spacing)
	if s.grid.Apply(grids[0], grids[1]); len(s.slopes) < par.Workers() {
		s.slopes = make([][grain]float64, par.Workers())
	}
	par.For(len(s.first), grain, func(worker, lo, hi int) {
		slopes := s.slopes[worker][:hi-lo]
		for axis := range x {
			gathers[axis](grids[axis], s.stride, s.first[lo:hi], s.places[0][lo:], s.places[1][lo:], coefficients(), field[axis][lo:], slopes)
			if floats.Scale(peak, field[axis][lo:hi]); divergence != nil && axis == 0 {
				floats.ScaleTo(divergence[lo:hi], peak/spacing, slopes)
			} else if divergence != nil {
				floats.AddScaled(divergence[lo:hi], peak/spacing, slopes)
			}
		}
	})
	return true
}

// setKernel gives the grid the kernel over its peak, which it returns, and undoes the splines' damping.
// A kernel that has only been scaled along with the grid is kept.
func (s *Stein) setKernel(k Profile, spacing float64) (peak float64) {
	// Beyond the grid a heavy tail is tapered off within half a margin, since undoing the damping would spread any kink.
	const margin, negligible = 80, 1e-13
	r := floats.Span(make([]float64, max(s.size[0], s.size[1])), 0, spacing*float64(max(s.size[0], s.size[1])-1))
	shape := k.at(r...)
	peak = shape[0]
	if floats.Scale(1/peak, shape); s.grid.size == s.size && floats.EqualApprox(shape, s.shape, 1e-11) {
		return peak
	}
	reach, padded := len(shape), s.size
	for math.Abs(shape[reach-1]) < negligible {
		reach--
	}
	if reach == len(shape) {
		reach += margin
	}
	for axis, n := range s.size {
		if n > 1 {
			padded[axis] = smoothSize(n + min(reach, n+margin))
		}
	}
	px, py := padded[0], padded[1]
	samples, distances, tapers := make([]float64, px*py), make([]float64, px), make([]float64, px)
	taper := func(i, n int) float64 { return math.Erfc(20*float64(i-n-margin/4)/margin) / 2 }
	for i := range tapers {
		tapers[i] = taper(min(i, px-i), s.size[0])
	}
	for j := range py/2 + 1 {
		for i := range distances {
			distances[i] = spacing * math.Sqrt(float64(min(i, px-i)*min(i, px-i)+j*j))
		}
		k(samples[j*px:][:px], distances)
		floats.Mul(samples[j*px:][:px], tapers)
		floats.Scale(taper(j, s.size[1]), samples[j*px:][:px])
		copy(samples[(py-j)%py*px:][:px], samples[j*px:])
	}
	s.shape, s.grid.size = shape, s.size
	s.grid.setSamples(padded, samples)
	alongY := damping(py)
	for i, factor := range damping(px) {
		for j, other := range alongY {
			s.grid.symbol[i*py+j] /= peak * factor * other
		}
	}
	return peak
}
