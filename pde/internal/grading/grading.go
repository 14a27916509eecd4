// Package grading spaces the nodes of a line by a smooth map.
//
// Nodes are evenly spaced in a coordinate ξ(x) that counts the solution's own
// lengths: dξ/dx is about 1/σ at a Gaussian of width σ. The map is analytic, so on
// a family of grids the error of a scheme remains a series in h².
//
// A [Line] holds such nodes with their weights, and [Fit] makes one from the sizes that its
// cells may have. An [Axis] cuts a map at kinks and walls.
package grading

import "math"

// Focus adds Peak/√(1 + ((x − Centre)/Width)²) to dξ/dx. Away from it cells grow
// geometrically, so heavy tails and separate scales cost only their logarithm.
type Focus struct{ Centre, Width, Peak float64 }

// Map is the coordinate ξ. Its parts add up to dξ/dx.
type Map struct {
	Even float64
	Foci []Focus
}

// Slope returns dξ/dx.
func (m Map) Slope(x float64) float64 {
	slope := m.Even
	for _, f := range m.Foci {
		u := (x - f.Centre) / f.Width
		slope += f.Peak / math.Sqrt(1+u*u)
	}
	return slope
}

// Xi returns ξ(x).
func (m Map) Xi(x float64) float64 {
	xi := m.Even * x
	for _, f := range m.Foci {
		xi += f.Peak * f.Width * math.Asinh((x-f.Centre)/f.Width)
	}
	return xi
}

// invert returns the x between lo and hi that has the given ξ, by Newton's method
// from a first guess, kept within a bracket.
func (m Map) invert(xi, guess, lo, hi float64) float64 {
	x := guess
	for range 200 {
		miss := m.Xi(x) - xi
		if miss < 0 {
			lo = x
		} else {
			hi = x
		}
		next := x - miss/m.Slope(x)
		if math.Abs(miss) < 1e-9 || next == x {
			return next
		}
		if x = next; !(x > lo && x < hi) {
			x = (lo + hi) / 2
		}
	}
	return x
}
