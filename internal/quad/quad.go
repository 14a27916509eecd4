// Package quad has quadrature rules: Gauss's, Lobatto's, Radon's, and Clenshaw–Curtis
// rules that estimate their own error. It also has the Lagrange basis on their nodes,
// and the adaptive cubature [Iterated].
//
// Clenshaw–Curtis rules include both ends of the interval, so a jump cannot hide between
// the last point and the end, and doubling a rule keeps its points.
package quad

import "math"

// Rule is a rule on [0, 1].
type Rule struct {
	X, W []float64
	// tail turns values into their last three Chebyshev coefficients.
	tail [3][]float64
}

// ClenshawCurtis returns the rule of n+1 points, for even n of at least 4.
func ClenshawCurtis(n int) *Rule {
	r := &Rule{X: make([]float64, n+1), W: make([]float64, n+1)}
	// coefficient is the share of value j in Chebyshev coefficient k.
	coefficient := func(k, j int) float64 {
		c := 2 * math.Cos(math.Pi*float64(k*j%(2*n))/float64(n)) / float64(n)
		if j == 0 || j == n {
			c /= 2
		}
		if k == 0 || k == n {
			c /= 2
		}
		return c
	}
	for j := range r.X {
		sine := math.Sin(math.Pi / 2 * (float64(j) / float64(n)))
		r.X[j] = sine * sine
		for k := 0; k <= n; k += 2 {
			r.W[j] += coefficient(k, j) / float64(1-k*k)
		}
		for k := range r.tail {
			r.tail[k] = append(r.tail[k], coefficient(n-k, j))
		}
	}
	r.X[n/2] = 0.5
	return r
}

// Sum returns the integral of the function with values f at the points.
func (r *Rule) Sum(f []float64) (sum float64) {
	for j, w := range r.W {
		sum += w * f[j]
	}
	return sum
}

// Error estimates the error of Sum by the largest of the last three Chebyshev
// coefficients. That is about right at a jump or a kink, and generous otherwise.
func (r *Rule) Error(f []float64) float64 {
	var a, b, c float64
	for j, value := range f[:len(r.W)] {
		a, b, c = a+r.tail[0][j]*value, b+r.tail[1][j]*value, c+r.tail[2][j]*value
	}
	return max(math.Abs(a), math.Abs(b), math.Abs(c))
}
