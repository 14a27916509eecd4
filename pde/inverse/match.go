package inverse

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"

	"github.com/fempde/fempde/internal/quad"
	"github.com/fempde/fempde/pde"
	"github.com/fempde/fempde/pde/transport"
)

// Match is flow matching in a basis. It finds the rates β(t) that minimise
//
//	½ ∫ g(Σ βₖφₖ − ξ, Σ βₖφₖ − ξ) dt,
//
// where ξ and the form g are those of the target's path: at each time, the
// velocity in the basis that is nearest the target's in L²(ρ). The path
// offset + Σ aₖ(t)φₖ has these rates, and starts at the nearest such function to
// the target's log-density, in the same form. offset may be nil.
//
// The report's results are "flow_matching_loss" and the target's "action", to
// which the loss's tolerance is relative. Each frame has the lists "coefficients"
// and "rates". As with [Solve], a report may come with a [*pde.ToleranceError].
func Match(ctx context.Context, target transport.Problem, basis []pde.Func, offset pde.Func) (*pde.Report, error) {
	if err := target.Validate(); err != nil {
		return nil, err
	}
	if len(basis) == 0 || len(basis) > MaxBasis || target.Path == nil {
		return nil, pde.Refuse("basis", "give a path, and from 1 to %d functions", MaxBasis)
	}
	m := &matcher{target: target, basis: basis, offset: offset, accuracy: target.Target() / 30}
	first, err := m.match(ctx)
	if err != nil {
		return nil, asLimit(ctx, err)
	}
	best, limit, err := pde.Converge(ctx, first, func(last matching) (matching, error) {
		if m.accuracy /= 10 * last.Excess(); m.accuracy < pde.MinTolerance {
			return last, &pde.ToleranceError{Limit: "the basis is too near to dependent, or the path too rough in time"}
		}
		return m.match(ctx)
	})
	if err != nil {
		return nil, err
	}
	return best.Report, best.Judge(target.Target(), limit)
}

type matcher struct {
	target transport.Problem
	basis  []pde.Func
	offset pde.Func
	// accuracy is the tolerance of the solves and of the quadrature in time.
	accuracy float64
}

type matching struct {
	*pde.Report
	tolerance float64
}

func (m matching) Excess() float64 {
	_, excess := m.Worst(m.tolerance)
	return excess
}

// estimates is a list of numbers with errors: the basis's coefficients, then half
// the square of what they leave out, then the square of the whole. units holds the
// size that each would have if it alone made up the whole.
type estimates struct{ values, errors, units []float64 }

func (m *matcher) zero() estimates {
	arrays := pde.NewPoints(3, len(m.basis)+2)
	return estimates{arrays[0], arrays[1], arrays[2]}
}

func (e estimates) add(factor float64, other estimates) {
	floats.AddScaled(e.values, factor, other.values)
	floats.AddScaled(e.errors, factor, other.errors)
	floats.AddScaled(e.units, factor, other.units)
}

// project returns the projection of f on the basis, at each of the times.
func (m *matcher) project(ctx context.Context, f pde.Func, times []float64) (projections []estimates, err error) {
	p := transport.Problem{Path: m.target.Path, LogDensity: m.target.LogDensity, FramesOnly: true, Directions: append(slices.Clip(m.basis), f)}
	p.Settings = pde.Settings{Domain: m.target.Domain, Mesh: m.target.Mesh, Tolerance: max(m.accuracy, pde.MinTolerance), NumbersOnly: true,
		Time: pde.Time{Start: times[0], End: times[len(times)-1], Outputs: times}}
	solution, err := transport.Solve(ctx, p)
	if solution == nil || ctx.Err() != nil {
		return nil, cmp.Or(ctx.Err(), err)
	}
	for _, frame := range solution.Report().Frames {
		var form, errs []float64
		for _, q := range frame.Quantities {
			if q.Name == "transport_form" {
				form, errs = append(form, q.Value), append(errs, q.Error)
			}
		}
		n := len(p.Directions)
		e, ok := m.solve(mat.NewSymDense(n, form), mat.NewSymDense(n, errs))
		if !ok {
			return nil, pde.Refuse("basis", "at t = %g the functions are dependent, or one is constant", frame.Time)
		}
		projections = append(projections, e)
	}
	return projections, nil
}

// solve projects the last direction of a form on the others.
func (m *matcher) solve(form, errs *mat.SymDense) (estimates, bool) {
	n, e := len(m.basis), m.zero()
	var factor mat.Cholesky
	var inverse mat.SymDense
	if !factor.Factorize(form.SliceSym(0, n)) {
		return e, false
	}
	// A warning of ill conditioning may come from the functions' units alone.
	_ = factor.InverseTo(&inverse)
	load, whole := mat.Row(nil, n, form)[:n], form.At(n, n)
	sizes, residuals := unit(n+1, n), make([]float64, n+1)
	for k := range n {
		if !(inverse.At(k, k)*form.At(k, k) < 1e12) {
			return e, false
		}
		e.values[k], e.units[k] = floats.Dot(mat.Row(nil, k, &inverse), load), math.Sqrt(whole/form.At(k, k))
		sizes[k] = math.Abs(e.values[k])
	}
	for k := range residuals {
		residuals[k] = floats.Dot(mat.Row(nil, k, errs), sizes)
	}
	for k := range n {
		e.errors[k] = meanSize(mat.Row(nil, k, &inverse), residuals)
	}
	e.values[n], e.errors[n], e.units[n] = max(0, whole-floats.Dot(load, e.values[:n]))/2, floats.Dot(residuals, sizes)/2, whole/2
	e.values[n+1], e.errors[n+1], e.units[n+1] = whole, errs.At(n, n), whole
	return e, true
}

func (m *matcher) rate(out []float64, x pde.Points, t float64) {
	m.target.Path(make([]float64, len(out)), out, x, t)
}

// free is the target's log-density less the offset.
func (m *matcher) free(out []float64, x pde.Points, t float64) {
	other := make([]float64, len(out))
	if m.target.Path(out, other, x, t); m.offset != nil {
		m.offset(other, x, t)
		floats.Sub(out, other)
	}
}

// integrate adds to sum the integral of the rate's projection, by adaptive quadrature.
func (m *matcher) integrate(ctx context.Context, sum estimates, from, to float64, depth int) error {
	const maxDepth = 8
	rule := quad.ClenshawCurtis(12)
	times, column := make([]float64, len(rule.X)), make([]float64, len(rule.X))
	for i, u := range rule.X {
		times[i] = from*(1-u) + to*u
	}
	at, err := m.project(ctx, m.rate, times)
	if err != nil {
		return err
	}
	panel, rough := m.zero(), false
	for i, w := range rule.W {
		panel.add(w, at[i])
	}
	for k := range panel.values {
		for i := range column {
			column[i] = at[i].values[k]
		}
		rough = rough || rule.Error(column) > 10*m.accuracy*panel.units[k]+panel.errors[k]
		panel.errors[k] += rule.Error(column)
	}
	if !rough || depth == maxDepth {
		sum.add(to-from, panel)
		return nil
	}
	if err := m.integrate(ctx, sum, from, (from+to)/2, depth+1); err != nil {
		return err
	}
	return m.integrate(ctx, sum, (from+to)/2, to, depth+1)
}

func (m *matcher) match(ctx context.Context) (matching, error) {
	span, n := m.target.Time, len(m.basis)
	rates, err := m.project(ctx, m.rate, span.Frames())
	if err != nil {
		return matching{}, err
	}
	start, err := m.project(ctx, m.free, []float64{span.Start})
	if err != nil {
		return matching{}, fmt.Errorf("projecting the start: %w", err)
	}
	report := &pde.Report{Equation: "inverse", HasErrors: !m.target.Mesh.Fixed(), Discretisation: "your basis in space, and an ODE for its coefficients"}
	report.NoteUnaudited(append(slices.Clip(m.basis), m.offset)...)
	sum, reached := m.zero(), span.Start
	quantity := func(name string, e estimates, k int, index ...int) pde.Quantity {
		return pde.Quantity{Name: name, Index: index, Value: e.values[k], Error: e.errors[k], Scale: max(math.Abs(e.values[k]), e.units[k])}
	}
	for i, t := range append(slices.Clip(span.Frames()), span.End) {
		if t > reached {
			if err := m.integrate(ctx, sum, reached, t, 0); err != nil {
				return matching{}, err
			}
		}
		if reached = t; i == len(rates) {
			break
		}
		frame, a := pde.Frame{Time: t}, m.zero()
		a.add(1, start[0])
		a.add(1, sum)
		for k := range n {
			frame.Quantities = append(frame.Quantities, quantity("coefficients", a, k, k), quantity("rates", rates[i], k, k))
		}
		report.Frames = append(report.Frames, frame)
	}
	report.Results = pde.Quantities{quantity("flow_matching_loss", sum, n), quantity("action", sum, n+1)}
	return matching{report, m.target.Target()}, nil
}
