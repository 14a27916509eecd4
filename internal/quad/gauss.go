package quad

import (
	"math"

	"gonum.org/v1/gonum/integrate/quad"
)

// Gauss returns the Gauss–Legendre rule of n points on [0, 1].
func Gauss(n int) (x, w []float64) {
	x, w = make([]float64, n), make([]float64, n)
	quad.Legendre{}.FixedLocations(x, w, 0, 1)
	return x, w
}

// Lobatto returns the Gauss–Lobatto rule of n+1 points on [0, 1], ascending. For
// n = 0 it is the midpoint rule.
func Lobatto(n int) (x, w []float64) {
	if n == 0 {
		return []float64{0.5}, []float64{1}
	}
	x, w = make([]float64, n+1), make([]float64, n+1)
	for k := 0; 2*k <= n; k++ {
		// Newton's method finds a root of (1 − z²)·P′ₙ, from Chebyshev's.
		z, p := -math.Cos(math.Pi*float64(k)/float64(n)), 0.0
		for range 8 {
			before := 1.0
			p = z
			for j := 1.0; j < float64(n); j++ {
				before, p = p, ((2*j+1)*z*p-j*before)/(j+1)
			}
			z -= (z*p - before) / (float64(n+1) * p)
		}
		x[k], x[n-k] = (1+z)/2, (1-z)/2
		w[k] = 1 / (float64(n*(n+1)) * p * p)
		w[n-k] = w[k]
	}
	return x, w
}

// Radon returns his rule of degree 5 on a triangle. Its points are the centroid and the
// turns of two with the barycentric coordinates (a, a, 1 − 2a). The weights are shares of the area.
func Radon() (centre float64, a, weights [2]float64) {
	root := math.Sqrt(15)
	return 9.0 / 40, [2]float64{(6 - root) / 21, (6 + root) / 21}, [2]float64{(155 - root) / 1200, (155 + root) / 1200}
}
