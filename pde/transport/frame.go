package transport

import (
	"cmp"
	"context"
	"math"

	"github.com/fempde/fempde/fem"
	"github.com/fempde/fempde/internal/par"
	"github.com/fempde/fempde/internal/region"
	"github.com/fempde/fempde/pde"
)

// frame is the solution at one time.
type frame struct {
	time          float64
	logNormalizer float64
	// potential less mean is ψ. It is known where the log-density plus tilt is above floor.
	potential   *fem.Function
	mean, floor float64
	tilt        region.Tilt
	modes       []region.Mode

	numbers pde.Quantities
	// limit says what stopped the refinement, if the tolerance did not.
	limit string
}

// cutLayer is the depth of the layer at a region's cut in which the velocity is wrong.
const cutLayer = 5

func (r *run) frame(ctx context.Context, t float64) (*frame, error) {
	survey, err := r.survey(ctx, t)
	if err != nil {
		return nil, err
	}
	f := &frame{time: t, modes: survey.Modes}
	var s *system
	if r.fixed != nil {
		s, err = r.fillFixed(ctx, f, survey)
	} else {
		s, err = r.fillAdaptive(ctx, f, survey)
	}
	if err != nil {
		return nil, err
	}
	r.count(s.space.Len())
	f.potential, f.mean = s.potentials[0], s.mean(s.potentials[0])
	f.numbers = append(f.numbers, r.exactErrors(f)...)
	if r.NumbersOnly && r.fixed != nil {
		f.potential = nil
	}
	return f, nil
}

func (r *run) fillAdaptive(ctx context.Context, f *frame, survey *region.Survey) (*system, error) {
	plain, err := r.firstCover(survey)
	if err != nil {
		return nil, err
	}
	var e *expectations
	var a *attempt
	var limit, stop string
	in := &instant{scene: r.frameScene(survey, f.time, !r.NumbersOnly || r.Exact.Velocity != nil), maxUnknowns: frameUnknowns}
	// The expectations need no velocity, so they are found beside it. Their failure is the one to tell.
	solving, abandon := context.WithCancel(ctx)
	defer abandon()
	err = par.Each(2, func(job int) (err error) {
		if job == 1 {
			a, stop, err = in.solve(solving, plain)
		} else if e, limit, err = r.expectAll(ctx, survey, f.time, plain); err != nil {
			abandon()
		}
		return err
	})
	if err != nil {
		return nil, err
	}
	f.logNormalizer, f.limit, f.floor = e.logNormalizer(), cmp.Or(stop, limit), a.region.Level+cutLayer
	if f.tilt = a.region.Tilt; a.region.Whole() {
		f.floor = math.Inf(-1)
	}
	n := len(in.rates.keys)
	f.numbers = append(r.quantities(e, survey, a.region.Mesh, f.time), formQuantities(n, a.form)...)
	f.numbers = append(f.numbers, a.numbers[n*n:]...)
	f.numbers = append(f.numbers, pde.Quantity{Name: "velocity_error", Role: pde.Diagnostic,
		Value: math.Hypot(a.fieldError, math.Sqrt(a.energyTail*a.result().energy(0)))})
	return a.result(), nil
}

// formQuantities names the entries of the form on ξ and the directions.
func formQuantities(n int, entry func(k, l int) pde.Quantity) pde.Quantities {
	qs := pde.Quantities{entry(0, 0)}
	qs[0].Name, qs[0].Index = "kinetic_energy", nil
	for k := 1; k < n; k++ {
		for l := 1; l < n; l++ {
			q := entry(k, l)
			q.Name, q.Index = "transport_form", []int{k - 1, l - 1}
			qs = append(qs, q)
		}
	}
	return qs
}

// exactErrors returns a frame's distances from the fields that are known: in L¹
// for the density, and in L²(ρ) for the velocity.
func (r *run) exactErrors(f *frame) (qs pde.Quantities) {
	if r.Exact.LogDensity == nil && r.Exact.Velocity == nil {
		return nil
	}
	V := f.potential.Space
	q := V.Quadrature(min(fem.MaxOrder, 2*V.Degree+6))
	add := func(name string, value float64) {
		qs = append(qs, pde.Quantity{Group: pde.ExactErrors, Name: name, Value: value, Role: pde.Diagnostic})
	}
	if r.Exact.LogDensity != nil {
		shift := make([]float64, 1)
		r.Exact.LogDensity(shift, pde.PointsOf(f.modes[0].At[:V.Mesh.Dim]), f.time)
		exact := func(b *fem.Batch) []float64 { return densities(r.Exact.LogDensity, b.X, f.time, shift[0]) }
		shift[0] += math.Log(q.Integrate(1, func(b *fem.Batch, sums []float64) { sums[0] = b.Sum(exact(b)) })[0])
		add("density", q.Integrate(1, func(b *fem.Batch, sums []float64) {
			want := exact(b)
			for i, rho := range densities(r.LogDensity, b.X, f.time, f.logNormalizer) {
				sums[0] += b.W[i] * math.Abs(rho-want[i])
			}
		})[0])
	}
	if r.Exact.Velocity != nil {
		add("velocity", math.Sqrt(q.Integrate(1, func(b *fem.Batch, sums []float64) {
			got, want := b.Vector(), b.Vector()
			b.Gradient(got, f.potential)
			r.Exact.Velocity(want, b.X, f.time)
			for i, rho := range densities(r.LogDensity, b.X, f.time, f.logNormalizer) {
				if rho > 0 {
					sums[0] += b.W[i] * rho * squareApart(got, want, i)
				}
			}
		})[0]))
	}
	return qs
}
