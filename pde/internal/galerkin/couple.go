package galerkin

import (
	"gonum.org/v1/gonum/floats"

	"github.com/fempde/fempde/fem"
	"github.com/fempde/fempde/pde"
)

// densityOf returns the nodal values of the density, given those of the unknown.
func (s *system) densityOf(u []float64) []float64 {
	if s.Logarithmic {
		return read(s.Operator, u, true).nodal
	}
	return u
}

// outline returns about each cell's share of a density's mass, in a way that does not depend on the degree.
func outline(V *fem.Space, u []float64) (shares []float64) {
	for c, tail := range V.Tails(u) {
		shares = append(shares, tail.Mean*V.Mesh.Measure(c))
	}
	floats.Scale(1/floats.Sum(shares), shares)
	return shares
}

// movable reports whether a frame may carry a system's mesh, which has the given load. The sums of a rough kernel would cost too much there.
func (s *system) movable(load []float64, t float64) bool {
	c := s.closure
	if c != nil && (c.BirthDeath > 0 || len(c.Conserved) > 0) {
		return false
	} else if c == nil || c.sums == nil {
		return true
	}
	u, err := s.project(load, make([]float64, s.count), t)
	if err != nil {
		return false
	}
	s.couple(u, t, identity, affine{})
	return c.sums.sampler == nil && c.sums.logarithm == 0
}

// couple finds a system's coefficients for the nodal values u, in its frame.
func (s *system) couple(u []float64, t float64, place, rate affine) {
	at := read(s.Operator, u, s.Logarithmic)
	if s.unit != 1 {
		at.nodal = floats.ScaleTo(make([]float64, len(u)), s.unit, u)
		floats.Scale(s.unit, at.Density)
	}
	if s.motion != nil {
		at.X, at.frame = pde.NewPoints(len(s.X), len(s.W)), place
		place.apply(at.X, s.X)
	}
	s.reading = at
	if err := s.closure.update(s.field, at, t, func(i int) { s.undefinedAt(i, at.X.At(i), t) }); err != nil {
		s.fail(err)
	}
	linear := s.closure.Linear
	if s.Temperature, s.Diffusion, s.Gradient, s.Drift = linear.Temperature, linear.Diffusion, linear.Gradient, linear.Drift; s.motion != nil {
		s.field.pullBack(s.X, place.inverse(), rate)
	}
}
