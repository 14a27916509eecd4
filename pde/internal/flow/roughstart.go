package flow

import (
	"context"
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"

	"github.com/fempde/fempde/fem"
	"github.com/fempde/fempde/internal/audit"
	"github.com/fempde/fempde/internal/par"
	"github.com/fempde/fempde/internal/simd"
	"github.com/fempde/fempde/pde"
)

// startIntegrals returns the start's mass, and the integral of its density times a
// function that may depend on that. It integrates on one mesh after another until two
// agree, because a corner of a jump can hide between the points of any one. It is nil on failure.
// windows are those of the function, on the line.
func (s *solver) startIntegrals(ctx context.Context, windows []audit.Piece, f func(out, density []float64, x pde.Points)) []fem.Integral {
	var spacing func(from, to [2]float64) [2]float64
	if len(windows) > 0 {
		spacing = func(from, to [2]float64) [2]float64 {
			gaps := [2]float64{math.Inf(1), math.Inf(1)}
			for _, w := range meeting(windows, from[0], to[0]) {
				gaps[0] = min(gaps[0], w.Size/3)
			}
			return gaps
		}
	}
	var last []fem.Integral
	for k := range 4 {
		integrals, err := fem.IntegrateSpaced(ctx, s.forQuadrature(k), 2, s.Target()/20, spacing, func(out, x [][]float64) {
			s.initial(out[0], x, s.Time.Start)
			f(out[1], out[0], x)
			simd.OpMulZero.Apply(out[1], out[1], out[0], nil)
		}, pde.SwitchesAt(s.Time.Start, s.LogInitial)...)
		if err != nil {
			break
		}
		agree := last != nil
		for i, before := range last {
			integrals[i].Error += math.Abs(integrals[i].Value - before.Value)
			agree = agree && integrals[i].Error <= s.Target()/5*integrals[i].Size
		}
		if last = integrals; agree {
			return integrals
		}
	}
	return nil
}

// meanOf returns the second of the start's integrals over the first, and the relative error of that.
func (s *solver) meanOf(integrals []fem.Integral) (mean pde.Quantity, relative float64) {
	total, part := integrals[0], integrals[1]
	relative, whole := total.Error/total.Value+s.tail, total.Value/s.start.survivors()
	return pde.Quantity{Value: part.Value / whole, Error: (part.Error + relative*part.Size) / whole}, relative
}

// observeStart replaces the start's expectations that the meshes see only to first order
// by adaptive quadrature, each by itself. If that fails, one keeps its own estimate.
func (s *solver) observeStart(ctx context.Context, frame *pde.Frame) {
	par.For(len(frame.Quantities), 1, func(_, i, _ int) {
		q := &frame.Quantities[i]
		k := slices.IndexFunc(s.Observables, func(o pde.Observable) bool { return q.Group == pde.Observables && o.Name == q.Name })
		if k < 0 || s.start.texture == smooth && !s.integratedAtStart(k) {
			return
		}
		if integrals := s.startIntegrals(ctx, s.windowsOf(k, frame.Time), func(out, _ []float64, x pde.Points) { s.Observables[k].Func(out, x, frame.Time) }); integrals != nil {
			mean, _ := s.meanOf(integrals)
			q.Value, q.Error, q.Role = mean.Value, mean.Error+s.startCut(s.Observables[k].Func)/integrals[0].Value, pde.Held
		}
	})
}

// startCut bounds what the integral of f times the start's density loses to the cut of the whole space.
func (s *solver) startCut(f pde.Func) float64 {
	g, ok := s.family.(*grids)
	if !ok || s.Domain.Shape != nil {
		return 0
	}
	net, _, err := g.network(0)
	if err != nil {
		return math.Inf(1)
	}
	mass, values := net.NewNodal(), net.NewNodal()
	net.Sample(mass, s.initial, s.Time.Start, 0)
	net.Sample(values, f, s.Time.Start, 0)
	floats.Mul(mass, net.Volume)
	return g.fringe(net).cut(weigh(mass, values))
}

// integratedAtStart reports whether observable k of a smooth start is left to quadrature.
func (s *solver) integratedAtStart(k int) bool {
	return s.Domain.Dim == 2 && s.rough[k]
}

// integrateStart replaces the other numbers of a start that is not smooth by adaptive
// quadrature of its formula. If that fails, they keep their own estimates.
func (s *solver) integrateStart(ctx context.Context, solution *solution, frame *pde.Frame) {
	integrals := s.startIntegrals(ctx, nil, func(out, density []float64, x pde.Points) {
		if clear(out); s.Potential != nil {
			s.logTarget(out, x, s.Time.Start)
		}
		for i := range out {
			out[i] = math.Log(density[i]) - out[i]
		}
	})
	if integrals == nil {
		return
	}
	free, relative := s.meanOf(integrals)
	free.Value -= math.Log(integrals[0].Value)
	solution.logStart = s.start.top + math.Log(integrals[0].Value/s.start.survivors())
	probes := solution.startAt(s.Probes)
	for i := range frame.Quantities {
		switch q := &frame.Quantities[i]; {
		case q.Group == pde.Probes && !math.IsInf(probes[q.Index[0]], 0):
			q.Value, q.Error, q.Role = probes[q.Index[0]], relative*probes[q.Index[0]], pde.Held
		case q.Name == "free_energy" && s.MeanField == nil:
			q.Value, q.Error, q.Role = free.Value, free.Error+relative, pde.Held
		case q.Name == "kl":
			if target := s.targetAt(frame.Time); target.apart || s.integrate(ctx, target, frame.Time) == nil {
				q.Value, q.Error, q.Role = max(0, free.Value+target.logMass), free.Error+relative+target.logError, pde.Held
			}
		}
	}
}
