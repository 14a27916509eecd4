// Package grading spaces the nodes of a line by a smooth map.
//
// Nodes are evenly spaced in a coordinate ξ(x) that counts the solution's own
// lengths: dξ/dx is about 1/σ at a Gaussian of width σ. The map is analytic, so on
// a family of grids the error of a scheme remains a series in h².
package grading

import "math"

// Focus adds Peak/√(1 + ((x − Centre)/Width)²) to dξ/dx. Away from it cells grow
// geometrically, so heavy tails and separate scales cost only their logarithm.
type Focus struct{ Centre, Width, Peak float64 }

// Cusp adds 1/√(d(d + Width)) to dξ/dx, at a distance d from At. Then d grows as ξ²,
// which doubles the order of the error that a power of d causes. It belongs on a face
// of every grid.
type Cusp struct{ At, Width float64 }

// Map is the coordinate ξ. Its parts add up to dξ/dx.
type Map struct {
	Even  float64
	Foci  []Focus
	Cusps []Cusp
}

// Slope returns dξ/dx.
func (m Map) Slope(x float64) float64 {
	slope := m.Even
	for _, f := range m.Foci {
		u := (x - f.Centre) / f.Width
		slope += f.Peak / math.Sqrt(1+u*u)
	}
	for _, c := range m.Cusps {
		d := math.Abs(x - c.At)
		slope += 1 / math.Sqrt(d*(d+c.Width))
	}
	return slope
}

// Xi returns ξ(x).
func (m Map) Xi(x float64) float64 {
	xi := m.Even * x
	for _, f := range m.Foci {
		xi += f.Peak * f.Width * math.Asinh((x-f.Centre)/f.Width)
	}
	for _, c := range m.Cusps {
		xi += math.Copysign(2*math.Asinh(math.Sqrt(math.Abs(x-c.At)/c.Width)), x-c.At)
	}
	return xi
}

// Invert returns the x between lo and hi that has the given ξ, by Newton's method
// from a first guess, kept within a bracket.
func (m Map) Invert(xi, guess, lo, hi float64) float64 {
	x := guess
	for range 200 {
		miss, slope := m.Xi(x)-xi, m.Slope(x)
		if miss < 0 {
			lo = x
		} else {
			hi = x
		}
		next := x - miss/slope
		if math.Abs(miss) < 1e-9 || next == x && !math.IsInf(slope, 1) {
			return next
		}
		if x = next; !(x > lo && x < hi) {
			x = (lo + hi) / 2
		}
	}
	return x
}
