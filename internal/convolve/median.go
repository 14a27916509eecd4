package convolve

import (
	"math"

	"github.com/fempde/fempde/internal/simd"
)

// Distances finds the median distance between two independent draws from a
// density on an even grid. It is not safe for concurrent use.
//
// By Parseval's identity, the chance that they are within r of each other is
// the power spectrum summed against the transform of the ball of radius r. That
// is smooth in the density, and as accurate as the grid's trigonometric
// interpolant, where counting pairs of nodes would be neither.
type Distances struct {
	fourier  *transform
	spacing  [2]float64
	spectrum block
	// power and wave list the spectrum's terms that matter.
	power, wave []float64
	last        float64
}

// NewDistances prepares for a grid such as [NewGrid] takes.
func NewDistances(size [2]int, spacing [2]float64) *Distances {
	padded := [2]int{smoothSize(2 * size[0]), 1}
	if size[1] > 1 {
		// No image of the grid may come within the longest distance in it.
		span := max(float64(size[0])*spacing[0], float64(size[1])*spacing[1])
		for k := range padded {
			padded[k] = smoothSize(size[k] + int(span/spacing[k]))
		}
	}
	return &Distances{fourier: newTransform(size, padded), spacing: spacing, spectrum: newBlock(padded[0] * padded[1])}
}

// Median returns the median distance under the nodal masses, which sum to one.
func (d *Distances) Median(mass []float64) float64 {
	d.analyse(mass)
	size := d.fourier.size
	return d.solve(max(float64(size[0]-1)*d.spacing[0], float64(size[1]-1)*d.spacing[1]))
}

// solve returns the median under the spectrum, if that is below hi, and otherwise about hi.
func (d *Distances) solve(hi float64) float64 {
	lo, r := 0.0, d.last
	for range 100 {
		if !(r > lo && r < hi) {
			r = (lo + hi) / 2
		}
		chance, slope, curvature := d.within(r)
		if chance < 0.5 {
			lo = r
		} else {
			hi = r
		}
		// Halley's method leaves an error of about the step's cube.
		step := (0.5 - chance) / slope
		if r += step / (1 + step*curvature/(2*slope)); math.Abs(step) < 1e-4*r {
			break
		} else if hi-lo < 1e-9*hi {
			r = hi
			break
		}
	}
	if !(r > 0) {
		r = hi
	}
	d.last = r
	return r
}

// analyse lists the power spectrum, folded on to its first quadrant.
func (d *Distances) analyse(mass []float64) {
	t := d.fourier
	t.spectrum(d.spectrum, mass, t.padded[1])
	px, py := t.padded[0], t.padded[1]
	volume := float64(px) * d.spacing[0]
	if py > 1 {
		volume *= float64(py) * d.spacing[1]
	}
	square := func(i int) float64 { return d.spectrum.re[i]*d.spectrum.re[i] + d.spectrum.im[i]*d.spectrum.im[i] }
	d.power, d.wave = d.power[:0], d.wave[:0]
	for i := range px / 2 {
		kx := float64(i) / (float64(px) * d.spacing[0])
		for j := range max(1, py/2) {
			power, ky := square(i*py+j), 0.0
			if j > 0 {
				power, ky = power+square(i*py+py-j), float64(j)/(float64(py)*d.spacing[1])
			}
			if i > 0 {
				power *= 2
			}
			if power > 1e-13 {
				d.power, d.wave = append(d.power, power/volume), append(d.wave, 2*math.Pi*math.Sqrt(kx*kx+ky*ky))
			}
		}
	}
}

// within returns the chance of a distance below r, and its first two derivatives.
func (d *Distances) within(r float64) (chance, slope, curvature float64) {
	if d.fourier.padded[1] == 1 {
		return d.withinOnLine(r)
	}
	for i, k := range d.wave {
		ball, rim := r/2, 1.0 // both over 2πr
		if k > 0 {
			ball, rim = math.J1(k*r)/k, math.J0(k*r)
		}
		chance, slope, curvature = chance+d.power[i]*ball, slope+d.power[i]*rim, curvature+d.power[i]*(rim/r-k*k*ball)
	}
	return 2 * math.Pi * r * chance, 2 * math.Pi * r * slope, 2 * math.Pi * r * curvature
}

func (d *Distances) withinOnLine(r float64) (chance, slope, curvature float64) {
	n := len(d.wave)
	sines, cosines := d.spectrum.re[:n], d.spectrum.im[:n] // the spectrum has been read
	simd.OpMul.Apply(sines, d.wave, []float64{r}, nil)
	simd.OpCos.Apply(cosines, sines, nil, nil)
	simd.OpSin.Apply(sines, sines, nil, nil)
	for i, k := range d.wave {
		ball := r
		if k > 0 {
			ball = sines[i] / k
		}
		chance, slope, curvature = chance+d.power[i]*ball, slope+d.power[i]*cosines[i], curvature-d.power[i]*k*sines[i]
	}
	return 2 * chance, 2 * slope, 2 * curvature
}
