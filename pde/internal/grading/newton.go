package grading

import "slices"

// newton is a polynomial in Newton's form.
type newton struct{ knots, terms []float64 }

// divide turns terms that are the values at the knots into their divided differences.
func (p newton) divide() {
	for order := 1; order < len(p.knots); order++ {
		for k := len(p.knots) - 1; k >= order; k-- {
			p.terms[k] = (p.terms[k] - p.terms[k-1]) / (p.knots[k] - p.knots[k-order])
		}
	}
}

func (p newton) at(x float64) (value, slope float64) {
	for k, knot := range slices.Backward(p.knots) {
		value, slope = p.terms[k]+(x-knot)*value, value+(x-knot)*slope
	}
	return value, slope
}

// through returns, at x, the polynomial through at most window values, and its slope.
func through(knots, values []float64, x float64) (value, slope float64) {
	var terms [window]float64
	copy(terms[:], values)
	p := newton{knots, terms[:]}
	p.divide()
	return p.at(x)
}
