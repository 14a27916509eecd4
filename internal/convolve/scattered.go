package convolve

import (
	"math"
)

// Scattered finds the median distance between two independent draws from a density in the plane,
// which is given by a quadrature rule. The rule is smoothed by a filter of order 8, so that the median moves
// smoothly with the points. The zero value is ready. It is not safe for concurrent use.
type Scattered struct {
	splines
	distances Distances
	// gains takes the power of each wave along an axis to that of the points themselves.
	gains [2][]float64
}

// Median returns that of the points x, whose masses sum to one, to about a relative accuracy.
// guess should be near it. It is NaN if the points lie hundreds of times that far apart.
func (s *Scattered) Median(x [][]float64, mass []float64, guess, accuracy float64) float64 {
	const mostRounds, near = 30, 1.1
	for range mostRounds {
		r := s.about(x, mass, guess, accuracy)
		if !(r > near*guess || r < guess/near) {
			return r
		}
		guess = r
	}
	return math.NaN()
}

// about returns the median on a grid that suits a guess, or a better guess.
func (s *Scattered) about(x [][]float64, mass []float64, guess, accuracy float64) float64 {
	// The filter is exp(−(k/cutoff)⁸), with the cutoff in radians a node. It is negligible from highest times that.
	const cutoff, highest, binsPerRadian = 1.7, 1.45, 12
	nodes := min(1.2*math.Pow(accuracy, -0.2), 60)
	if !s.fit(x, guess/nodes) {
		return math.NaN()
	}
	grids := s.spread([][]float64{mass}, mass, 0)
	d, padded := &s.distances, [2]int{smoothSize(s.size[0] + 2*int(nodes)), smoothSize(s.size[1] + 2*int(nodes))}
	px, py := padded[0], padded[1]
	if d.fourier == nil || d.fourier.size != s.size || d.fourier.padded != padded {
		d.fourier, d.spectrum, s.gains = newTransform(s.size, padded), newBlock(px*py), [2][]float64{damping(px), damping(py)}
	}
	waves := int(highest*cutoff/(2*math.Pi)*float64(py)) + 1
	d.fourier.spectrum(d.spectrum, grids[0], waves)
	// The waves are gathered in rings, by cubic interpolation in their length.
	bin := 1 / (binsPerRadian * nodes)
	rings, dx, dy := make([]float64, int(highest*cutoff/bin)+5), 2*math.Pi/float64(px)/bin, 2*math.Pi/float64(py)/bin
	for i := range px / 2 {
		kx, row, mirror := float64(i)*dx, d.spectrum.slice(i*py, i*py+waves), d.spectrum.slice((px-i)%px*py, (px-i)%px*py+waves)
		for j, re := range row.re {
			place := math.Sqrt(kx*kx + float64(j*j)*dy*dy)
			if place >= highest*cutoff/bin {
				break
			}
			power := re*re + row.im[j]*row.im[j] + mirror.re[j]*mirror.re[j] + mirror.im[j]*mirror.im[j]
			power *= float64((1+min(i, 1))*(1+min(j, 1))) / (12 * s.gains[0][i] * s.gains[1][j])
			first := max(int(place)-1, 0)
			u, ring := place-float64(first), rings[first:][:4]
			low, high := power*u*(u-1), power*(u-2)*(u-3)
			ring[0], ring[1], ring[2], ring[3] = ring[0]-high*(u-1), ring[1]+3*high*u, ring[2]-3*low*(u-3), ring[3]+low*(u-2)
		}
	}
	d.power, d.wave, d.last = rings, d.wave[:0], nodes
	for i := range rings {
		k := float64(i) * bin
		fourth := k * k * k * k / (cutoff * cutoff * cutoff * cutoff)
		d.wave, rings[i] = append(d.wave, k), rings[i]*math.Exp(-fourth*fourth)/float64(px*py)
	}
	return guess / nodes * d.solve(1.5*nodes)
}
