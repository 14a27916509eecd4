package problems

import (
	"context"
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"

	"github.com/fempde/fempde/internal/scalar"
	"github.com/fempde/fempde/pde"
)

// checkExact refuses an [exact] that has no value where the solution has mass. Only if it
// lacks one somewhere does that take a rough solve, to find the mass.
func (p *Problem) checkExact(ctx context.Context) error {
	const rough = 0.03
	s := p.Settings()
	if s.Exact.LogDensity == nil && s.Exact.Velocity == nil || s.Domain.Dim != len(p.Coordinates) || !lacksValues(s) {
		return nil
	}
	defer func(kept pde.Settings) { *s = kept }(*s)
	s.Tolerance, s.Mesh, s.Observables, s.Probes, s.NumbersOnly = max(rough, s.Tolerance), pde.Resolution{}, nil, nil, true
	if solution, _ := p.model.solve(ctx); solution != nil { // any fault is for the real solve to tell
		return undefinedExact(solution.Report())
	}
	return nil
}

// lacksValues looks for NaN in the exact fields at the first and last times, on a grid that widens toward infinite ends.
func lacksValues(s *pde.Settings) bool {
	const side, far = 48, 30.0
	box, x := s.Domain.Box(), pde.NewPoints(s.Domain.Dim, side*side)
	for axis := range x {
		lo, hi := box.Min[axis], box.Max[axis]
		for i := range x[axis] {
			share := (float64([]int{i % side, i / side}[axis]) + 0.5) / side
			if x[axis][i] = lo + share*(hi-lo); !scalar.Finite(hi - lo) {
				from, to := math.Asinh(max(lo, min(hi, 0)-far)), math.Asinh(min(hi, max(lo, 0)+far))
				x[axis][i] = math.Sinh(from + share*(to-from))
			}
		}
	}
	log, velocity := make([]float64, x.Len()), pde.NewPoints(len(x), x.Len())
	return slices.ContainsFunc([]float64{s.Time.Start, s.Time.End}, func(t float64) bool {
		if s.Exact.LogDensity != nil {
			s.Exact.LogDensity(log, x, t)
		}
		if s.Exact.Velocity != nil {
			s.Exact.Velocity(velocity, x, t)
		}
		return floats.HasNaN(log) || slices.ContainsFunc(velocity, floats.HasNaN)
	})
}

// undefinedExact says why an error against [exact] is missing, if one is.
func undefinedExact(report *pde.Report) error {
	for _, frame := range report.Frames {
		for _, q := range frame.Quantities {
			if q.Group == pde.ExactErrors && math.IsNaN(q.Value) {
				return pde.Refuse("exact."+q.Name, "at t = %g, it is undefined, or is no density, where the solution has mass: check its formula", frame.Time)
			}
		}
	}
	return nil
}
