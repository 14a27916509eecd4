package flow

import (
	"context"
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"

	"github.com/fempde/fempde/internal/simd"
	"github.com/fempde/fempde/pde"
)

// solution is a density in each frame.
type solution struct {
	flow   Flow
	report *pde.Report
	frames frames
	// modes is nil unless the solution is steady.
	modes *modes
	// logStart, unless NaN, normalises a start that is read from its formula.
	logStart float64
}

// frames is how a discretisation holds the densities.
type frames interface {
	// density returns that of frame f. It is NaN outside the domain, and may be so far from the mass.
	density(f int, x pde.Points) []float64
	// score returns the gradient of its logarithm.
	score(flow *Flow, f int, x pde.Points) pde.Points
	// fields returns all frames on one mesh, without their times. It may read them by density.
	fields(density func(f int, x pde.Points) []float64) (*pde.Fields, error)
	store(flow *Flow, state pde.State)
}

func (s *solution) Report() *pde.Report { return s.report }

// LogTarget returns −V/T, or nil if the flow has no kl.
func (s *solution) LogTarget() pde.Func {
	if _, ok := s.report.Frames[len(s.report.Frames)-1].Find("kl"); !ok {
		return nil
	}
	return s.flow.logTarget
}

func (s *solution) Fields(context.Context) (*pde.Fields, error) {
	fields, err := s.frames.fields(s.density)
	for f := 0; err == nil && f < len(s.report.Frames); f++ {
		fields.Times = append(fields.Times, s.report.Frames[f].Time)
	}
	if err == nil && s.modes != nil {
		fields.Frames[0] = append(fields.Frames[0], s.modes.at(pde.PointsOf(slices.Collect(slices.Chunk(fields.Points, fields.Dim))...))...)
	}
	return fields, err
}

// density returns that of frame f, which is NaN outside the domain.
func (s *solution) density(f int, x pde.Points) []float64 {
	density := s.frames.density(f, x)
	within := make(pde.Points, len(x))
	for i, value := range density {
		if math.IsNaN(value) && s.flow.Domain.Shape == nil {
			density[i] = 0 // beyond the region, it is zero to the tolerance
		} else if d := s.flow.Domain; d.Shape != nil && value == 0 && !d.Bounded() && !s.flow.inBox(x.At(i)) {
			density[i] = math.NaN()
		}
		for k := 0; s.readsStart(f) && !math.IsNaN(density[i]) && k < len(x); k++ {
			within[k] = append(within[k], x[k][i])
		}
	}
	if within.Len() > 0 {
		values := s.startAt(within)
		for i, value := range density {
			if !math.IsNaN(value) {
				density[i], values = values[0], values[1:]
			}
		}
	}
	return density
}

func (s *solution) readsStart(f int) bool {
	return s.report.Frames[f].Time == s.flow.Time.Start && !math.IsNaN(s.logStart)
}

// Density is [pde.Solution.Evaluate] for the density alone.
func (s *solution) Density(ctx context.Context, x pde.Points, t float64) (*pde.Values, error) {
	f := s.frameAt(t)
	if f < 0 {
		return nil, pde.Refuse("time", "there is no frame at t = %g: add it to time.outputs and solve again", t)
	}
	if x.Len() == 0 {
		x = pde.NewPoints(s.flow.Domain.Dim, 0)
	} else if len(x) != s.flow.Domain.Dim {
		return nil, pde.Refuse("points", "they have %d coordinates, but the domain has %d", len(x), s.flow.Domain.Dim)
	}
	values := &pde.Values{Inside: make([]bool, x.Len()), Fields: []pde.Field{{Name: "density", Values: s.density(f, s.flow.Domain.Wrapped(x))}}}
	for i, rho := range values.Fields[0].Values {
		values.Inside[i] = !math.IsNaN(rho)
	}
	return values, ctx.Err()
}

func (s *solution) frameAt(t float64) int {
	return slices.IndexFunc(s.report.Frames, func(frame pde.Frame) bool { return frame.Time == t })
}

// Evaluate gives the density, its logarithm and score, and the velocity of the probability flow.
// The last two are NaN where the density is zero.
func (s *solution) Evaluate(ctx context.Context, x pde.Points, t float64) (*pde.Values, error) {
	x = s.flow.Domain.Wrapped(x)
	values, err := s.Density(ctx, x, t)
	if err != nil {
		return nil, err
	}
	f, dim, density := s.frameAt(t), s.flow.Domain.Dim, values.Fields[0].Values
	log, score, velocity := make([]float64, len(density)), pde.NewPoints(dim, len(density)), pde.NewPoints(dim, len(density))
	if simd.Log(log, density); len(density) > 0 {
		if gradient := s.flow.LogInitial.Gradient(); s.readsStart(f) && gradient != nil {
			gradient(score, x, t)
		} else {
			score = s.frames.score(&s.flow, f, x)
		}
		velocity = s.velocity(f, x, density, score)
	}
	rows := func(name string, vector pde.Points) pde.Field {
		field := pde.Field{Name: name, Components: dim, Values: slices.Repeat([]float64{math.NaN()}, dim*len(density))}
		for i, rho := range density {
			for k := 0; k < dim && rho > 0; k++ {
				field.Values[i*dim+k] = vector[k][i]
			}
		}
		return field
	}
	values.Fields = append(values.Fields, pde.Field{Name: "log_density", Values: log}, rows("score", score), rows("velocity", velocity))
	values.Fields = append(values.Fields, s.modes.at(x)...)
	return values, ctx.Err()
}

// velocity returns the flux over the density.
func (s *solution) velocity(f int, x pde.Points, density []float64, score pde.Points) pde.Points {
	t, flux := s.report.Frames[f].Time, pde.NewPoints(len(x), x.Len())
	if nodal, ok := s.frames.(*nodal); ok && s.flow.Even {
		return nodal.velocity(&s.flow, f, x)
	} else if traced, ok := s.frames.(*traced); ok {
		return traced.velocity(&s.flow, f, x, density, t)
	}
	for k := range flux {
		floats.MulTo(flux[k], score[k], density)
	}
	equation := s.flow.equation()
	if frames, ok := s.frames.(*piecewise); ok && s.flow.MeanField != nil {
		v := view{State: frames.states[f]}
		if s.flow.close(&v) != nil {
			return slices.Repeat(pde.Points{slices.Repeat([]float64{math.NaN()}, x.Len())}, len(x))
		}
		equation = new(s.flow.frozen(v.closure)).equation()
	}
	if equation.Gradient == nil && s.flow.Potential != nil {
		equation.Gradient = func(out [][]float64, x pde.Points, t float64) {
			for k, slope := range differences(x, func(k, i int) float64 { return 1e-6 * max(1, math.Abs(x[k][i])) }, func(out []float64, x pde.Points) { s.flow.Potential(out, x, t) }) {
				copy(out[k], slope)
			}
		}
	}
	equation.Flux(x, t, density, flux)
	for _, component := range flux {
		floats.Div(component, density)
	}
	return flux
}

// differences returns the gradient of f by central differences, or by those on one side where the other is not defined.
func differences(x pde.Points, step func(k, i int) float64, f func(out []float64, x pde.Points)) pde.Points {
	gradient, values := pde.NewPoints(len(x), x.Len()), pde.NewPoints(3, x.Len())
	f(values[2], x)
	for k, slope := range gradient {
		moved := slices.Clone(x)
		moved[k] = slope
		for side, out := range values[:2] {
			for i, at := range x[k] {
				moved[k][i] = at + float64(2*side-1)*step(k, i)
			}
			f(out, moved)
		}
		for i, middle := range values[2] {
			back, ahead := (middle-values[0][i])/step(k, i), (values[1][i]-middle)/step(k, i)
			if slope[i] = (back + ahead) / 2; math.IsNaN(back) {
				slope[i] = ahead
			} else if math.IsNaN(ahead) {
				slope[i] = back
			}
		}
	}
	return gradient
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
	if simd.Exp(values, values); s.flow.Exits != nil {
		gone := make([]float64, len(values))
		evaluate(gone, s.flow.anyExit(), x, s.flow.Time.Start)
		for i := range values {
			if gone[i] > 0 {
				values[i] = 0
			}
		}
	}
	return values
}
