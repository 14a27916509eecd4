package paths

import "math"

// poly is a polynomial on the reference cell, by powers.
type poly [perLine + 1]float64

func (p *poly) at(z float64) (value, slope float64) {
	for k := perLine; k >= 0; k-- {
		value, slope = value*z+p[k], slope*z+value
	}
	return value, slope
}

func (p *poly) value(z float64) float64 {
	value, _ := p.at(z)
	return value
}

// integral returns the antiderivative of an interpolant that is zero at −1.
func (p *poly) integral() (q poly) {
	for k := range perLine {
		q[k+1] = p[k] / float64(k+1)
	}
	q[0] = -q.value(-1)
	return q
}

// invert returns where in [−1, 1] an increasing polynomial has a value, or the nearer
// end, and its slope there.
func (p *poly) invert(value float64) (z, slope float64) {
	for range 30 {
		var at float64
		at, slope = p.at(z)
		next := min(max(z+(value-at)/slope, -1), 1)
		if !(math.Abs(next-z) > 1e-7) {
			if slope > 0 {
				z = next
			}
			break
		}
		z = next
	}
	return z, slope
}
