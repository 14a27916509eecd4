package flow

import (
	"context"
	"math"
	"slices"
	"sync"

	"gonum.org/v1/gonum/floats"

	"github.com/fempde/fempde/internal/simd"
	"github.com/fempde/fempde/pde"
	"github.com/fempde/fempde/pde/evolve"
)

// conclude turns the ladder's result into a solution.
func (s *solver) conclude(ctx context.Context, result *evolve.Result) *solution {
	finest := result.Runs[len(result.Runs)-1]
	n := &nodal{net: networkOf(finest), times: s.frames, kinksAt: s.kinksAt}
	solution := &solution{flow: s.Flow, report: &result.Report, frames: n, logStart: math.NaN()}
	for _, mass := range finest.States {
		n.stored = append(n.stored, floats.DivTo(n.net.NewNodal(), mass, n.net.Volume))
	}
	var passes []pass
	for _, r := range result.Runs {
		passes = append(passes, pass{networkOf(r), r.States})
	}
	weights := result.Weights
	n.best = sync.OnceValue(func() (best [][]float64) {
		for f, stored := range n.stored {
			best = append(best, n.extrapolate(passes, weights[f], f, n.net.X, stored))
		}
		return best
	})
	for f := range result.Report.Frames {
		frame := &result.Report.Frames[f]
		for i := range frame.Quantities {
			// Extrapolation may overshoot a zero of what cannot be negative.
			if q := &frame.Quantities[i]; q.Group == pde.Probes || q.Group == "" && (q.Name == "kl" || q.Name == "dissipation") {
				q.Value = max(0, q.Value)
			}
		}
		if result.Report.HasErrors {
			frame.Quantities = append(frame.Quantities, n.fieldError(passes, weights[f], f))
		}
		if frame.Time == s.Time.Start && result.Report.HasErrors {
			if s.start.texture != smooth {
				s.integrateStart(ctx, solution, frame)
			}
			s.observeStart(ctx, frame)
		}
	}
	cells := "a grid"
	if n.net.Axes == nil {
		cells = "triangles"
	}
	if result.Report.Discretisation = "lumped linear elements on " + cells; result.Report.HasErrors {
		result.Report.Discretisation += ", with Richardson extrapolation"
	}
	s.annotate(solution)
	return solution
}

// judgeStart judges the report again, since conclude has replaced numbers of its start.
func (s *solver) judgeStart(ctx context.Context, report *pde.Report) error {
	limit := "the start is too rough to integrate more finely: smooth it, leave out the frame at the start, or ask for a looser tolerance"
	if pde.OutOfTime(ctx) {
		limit = pde.TimeLimit
	}
	return report.Judge(s.Target(), limit)
}

// annotate adds to the report what does not depend on the method.
func (s *solver) annotate(solution *solution) {
	solution.report.Equation = s.Equation
	solution.report.NoteUnaudited(slices.Concat(s.coefficients(), s.observed(), []pde.Func{s.LogInitial, s.Weight})...)
	n, isNodal := solution.frames.(*nodal)
	for f := 0; isNodal && f < len(solution.report.Frames) && s.Exact.LogDensity != nil; f++ {
		frame, exact := &solution.report.Frames[f], n.net.NewNodal()
		n.net.Sample(exact, s.Exact.LogDensity, frame.Time, 1)
		frame.Quantities = append(frame.Quantities, distanceFromExact(exact, n.best()[f], n.net.Volume))
	}
	if _, isTraced := solution.frames.(*traced); (isNodal || isTraced) && s.Mesh.Degree > 1 {
		solution.report.Notes = append(solution.report.Notes, "The degree cannot be chosen for a kernel or a potential that jumps, so mesh.degree is not used.")
	}
}

func networkOf(r *evolve.Run) *Network { return r.Level.System.(*level).net }

// pass is what is kept of a run: its masses in each frame.
type pass struct {
	net    *Network
	masses [][]float64
}

// extrapolate combines the runs' densities in frame f at the points x, where the
// finest has the given values. A sum that falls far below those is not in the
// range of the expansion, and is bent smoothly so that it stays positive.
func (s *nodal) extrapolate(passes []pass, weights []float64, f int, x pde.Points, finest []float64) []float64 {
	best, kinked := slices.Clone(finest), s.kinksAt(s.times[f])
	for k, p := range passes[:len(passes)-1] {
		if weights[k] == 0 {
			continue
		}
		for i, value := range p.net.interpolate(floats.DivTo(p.net.NewNodal(), p.masses[f], p.net.Volume), x, kinked) {
			if !math.IsNaN(value) {
				best[i] += weights[k] * (value - finest[i])
			}
		}
	}
	for i, value := range best {
		if half := finest[i] / 2; value < half {
			best[i] = half * half / (2*half - value)
		}
	}
	return best
}

// fieldError estimates the stored density's L¹ error from a sample of its nodes.
func (s *nodal) fieldError(passes []pass, weights []float64, f int) pde.Quantity {
	const samples = 256
	stored := s.stored[f]
	cumulative := floats.CumSum(s.net.NewNodal(), passes[len(passes)-1].masses[f])
	x, values := pde.NewPoints(len(s.net.X), samples), make([]float64, samples)
	for i := range values {
		v := quantile(cumulative, i)
		for k := range x {
			x[k][i] = s.net.X[k][v]
		}
		values[i] = stored[v]
	}
	if weights[len(weights)-1] == 1 {
		// Nothing was extrapolated: take the change from the level before.
		weights = make([]float64, len(weights))
		weights[len(weights)-2] = -1
	}
	sum := 0.0
	for i, best := range s.extrapolate(passes, weights, f, x, values) {
		sum += min(2, math.Abs(best/values[i]-1))
	}
	return pde.Quantity{Name: "field_error", Value: sum / samples, Role: pde.Diagnostic}
}

// distanceFromExact returns the L¹ distance of a density from one that is given by its
// logarithm, which it overwrites, and is scaled to the same mass.
func distanceFromExact(exact, density, weights []float64) pde.Quantity {
	for v, h := range exact {
		if math.IsNaN(h) {
			exact[v] = math.Inf(-1)
		}
	}
	floats.AddConst(-slices.Max(exact), exact)
	simd.Exp(exact, exact)
	floats.Scale(floats.Dot(density, weights)/floats.Dot(exact, weights), exact)
	distance := 0.0
	for v, weight := range weights {
		distance += weight * math.Abs(density[v]-exact[v])
	}
	return pde.Quantity{Group: pde.ExactErrors, Name: "density", Value: distance, Role: pde.Diagnostic}
}
