package flow

import (
	"context"
	"math"
	"slices"

	"github.com/fempde/fempde/internal/simd"
	"github.com/fempde/fempde/pde"
)

// solution is a density in each frame, at the nodes of the finest network.
type solution struct {
	flow   Flow
	report *pde.Report
	net    *Network
	// stored is the scheme's own density, which has unit mass. best is the
	// extrapolated one, which is made when it is first asked for.
	stored [][]float64
	best   func() [][]float64
	// logStart, unless NaN, normalises a start that is read from its formula.
	logStart float64
}

func (s *solution) Report() *pde.Report { return s.report }

func (s *solution) Fields(context.Context) (*pde.Fields, error) {
	m := s.net.Mesh()
	fields := &pde.Fields{Dim: m.Dim, Points: m.Points, Cells: m.Cells, Weights: s.net.Volume}
	for f, frame := range s.report.Frames {
		fields.Times = append(fields.Times, frame.Time)
		fields.Frames = append(fields.Frames, []pde.Field{{Name: "density", Values: s.stored[f]}})
	}
	return fields, nil
}

func (s *solution) Evaluate(ctx context.Context, x pde.Points, t float64) (*pde.Values, error) {
	f := slices.IndexFunc(s.report.Frames, func(frame pde.Frame) bool { return frame.Time == t })
	if f < 0 {
		return nil, pde.Refuse("time", "there is no frame at t = %g: add it to time.outputs and solve again", t)
	}
	if x.Len() > 0 && len(x) != len(s.net.X) {
		return nil, pde.Refuse("points", "they have %d coordinates, but the domain has %d", len(x), len(s.net.X))
	}
	density, inside := s.net.interpolate(s.best()[f], x, s.flow.kinksAt(t)), make([]bool, x.Len())
	for i, value := range density {
		if inside[i] = !math.IsNaN(value); !inside[i] && s.flow.Domain.Shape == nil {
			inside[i], density[i] = true, 0 // beyond the region, it is zero to the tolerance
		}
	}
	if t == s.flow.Time.Start && !math.IsNaN(s.logStart) {
		s.readStart(density, x, inside)
	}
	return &pde.Values{Inside: inside, Fields: []pde.Field{{Name: "density", Values: density}}}, ctx.Err()
}

// readStart sets density from the start's formula, at the points inside.
func (s *solution) readStart(density []float64, x pde.Points, inside []bool) {
	within := make(pde.Points, len(x))
	for i, ok := range inside {
		for k := 0; ok && k < len(x); k++ {
			within[k] = append(within[k], x[k][i])
		}
	}
	values := s.startAt(within)
	for i, ok := range inside {
		if ok {
			density[i], values = values[0], values[1:]
		}
	}
}

// startAt returns the normalised start at points of the domain.
func (s *solution) startAt(x pde.Points) []float64 {
	values := make([]float64, x.Len())
	evaluate(values, s.flow.LogInitial, x, s.flow.Time.Start)
	for i, h := range values {
		if values[i] = h - s.logStart; math.IsNaN(h) {
			values[i] = math.Inf(-1)
		}
	}
	simd.Exp(values, values)
	return values
}
