package inverse

import (
	"context"
	"errors"
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"

	"github.com/fempde/fempde/internal/par"
	"github.com/fempde/fempde/pde/transport"
)

// operator is the curvature of an ambient problem. It is never assembled: a
// product with it takes one solve at each time point, with the factors that the
// objective left. Its steps come from conjugate gradients.
type operator struct {
	*scheme
	line     timeline
	size     int
	energies []*transport.Energy
	frames   []sighting
	// full is the step that no radius limits, once it is known.
	full *step
	// negligible is a decrease of the objective that no step need find.
	negligible float64
}

// sighting is the misfit's curvature at one frame.
type sighting struct {
	*view
	jacobian [][]float64
	// pull is the sum of the features, each times the misfit's derivative in it.
	pull []float64
}

func newOperator(s *scheme, x path) *operator {
	return &operator{scheme: s, line: x.line, size: x.family.size(), energies: make([]*transport.Energy, len(s.timePoints)), frames: make([]sighting, len(s.Data))}
}

func (o *operator) addTimePoint(_ context.Context, i int, e *transport.Energy, _ table) error {
	o.energies[i] = e
	return nil
}

func (o *operator) addFrame(k int, v *view, pulls []float64) {
	o.frames[k] = sighting{v, v.jacobian(), v.combined(pulls)}
}

func (o *operator) jacobian(k int) [][]float64 { return o.frames[k].jacobian }

// atFrame returns the part of a path at frame k.
func (o *operator) atFrame(x []float64, k int) []float64 {
	return x[o.line.node(o.Data[k].Time)*o.size:][:o.size]
}

// sight is some paths' parts at the frames, with the expectations' derivatives in them.
type sight struct {
	part     func(x []float64, k int) []float64
	jacobian func(k int) [][]float64
}

func (o *operator) sight() sight { return sight{o.atFrame, o.jacobian} }

// addData adds factor·leftᵀ·W·right·x to dst at each frame, where W holds the
// features' weights, and left and right stand for their Jacobians.
func (o *operator) addData(dst []float64, factor float64, left, right sight, x []float64) {
	par.For(len(o.frames), 1, func(_, k, _ int) {
		into, from := left.part(dst, k), right.part(x, k)
		for j, row := range right.jacobian(k) {
			floats.AddScaled(into, factor*o.weight(k, j)*floats.Dot(row, from), left.jacobian(k)[j])
		}
	})
}

// apply sets dst to Gauss–Newton's matrix times x, or to Newton's.
func (o *operator) apply(ctx context.Context, dst, x []float64, newton bool) error {
	o.penalty.apply(dst, x)
	o.addData(dst, 1, o.sight(), o.sight(), x)
	if newton {
		par.For(len(o.frames), 1, func(_, k, _ int) { floats.Add(o.atFrame(dst, k), o.frames[k].bend(o.frames[k].pull, o.atFrame(x, k))) })
	}
	parts := make([][2][]float64, len(o.timePoints))
	scratch := make([][2]transport.Covector, par.Workers())
	errs := make([]error, len(parts))
	par.For(len(parts), 1, func(worker, i, _ int) {
		e, t := o.energies[i], o.table
		if scratch[worker][0].H == nil {
			scratch[worker] = [2]transport.Covector{newCovector(len(e.Mass)), newCovector(len(e.Mass))}
		}
		out, rest := scratch[worker][0], scratch[worker][1]
		value, rate := o.timePoints[i].read(x, o.size)
		eta, zeta := t.direction(value), t.direction(rate)
		if errs[i] = e.Curvature(ctx, out, eta, zeta); newton {
			e.Remainder(rest, eta, zeta)
			floats.Add(out.H, rest.H)
			floats.Add(out.Rate, rest.Rate)
		}
		parts[i] = [2][]float64{t.project(out.H), t.project(out.Rate)}
	})
	for i, at := range o.timePoints {
		if errs[i] != nil {
			return errs[i]
		}
		at.spread(dst, o.Lambda/2*at.weight, parts[i][0], parts[i][1])
	}
	return ctx.Err()
}

func (o *operator) measure(move []float64) (size float64) {
	for k, f := range o.frames {
		size = max(size, deviation(f.table.direction(o.atFrame(move, k)), f.mass))
	}
	for i, at := range o.timePoints {
		change, _ := at.read(move, o.size)
		size = max(size, deviation(o.table.direction(change), o.energies[i].Mass))
	}
	return size
}

const (
	// A linear solve may leave the share forcing of the residual, or as much as
	// laxForcing if that is negligible.
	forcing, laxForcing = 0.03, 0.5
	// maxProducts bounds its iterations, and maxFailures how often one scheme may meet that bound.
	maxProducts, maxFailures = 150, 8
	// nearSize is the size of step below which the next is Newton's.
	nearSize = 0.3
)

var errIndefinite = errors.New("the curvature is not positive")

func (o *operator) step(ctx context.Context, gradient []float64, radius float64) (*step, error) {
	if o.full == nil {
		if err := o.prepare(ctx); err != nil {
			return nil, err
		}
		newton := o.inverse.near
		move, err := o.solve(ctx, gradient, newton)
		if newton && errors.Is(err, errIndefinite) {
			move, err = o.solve(ctx, gradient, false)
		}
		if err != nil {
			return nil, err
		}
		o.full = &step{move: move, size: o.measure(move), solve: o.precondition}
		o.inverse.near, o.inverse.drift = o.full.size < nearSize, o.inverse.drift+o.full.size
	}
	if o.full.size <= radius {
		return o.full, nil
	}
	return &step{move: floats.ScaleTo(make([]float64, len(gradient)), radius/o.full.size, o.full.move), size: radius, damped: true, solve: o.precondition}, nil
}

// solve is the preconditioned conjugate gradient method. Unlike that of package
// solvers it looks out for negative curvature, and measures the residual through
// the preconditioner, as the rows' sizes differ by many orders.
func (o *operator) solve(ctx context.Context, gradient []float64, newton bool) ([]float64, error) {
	x, product := make([]float64, len(gradient)), make([]float64, len(gradient))
	residual := floats.ScaleTo(make([]float64, len(gradient)), -1, gradient)
	z := o.precondition(residual)
	direction, square := slices.Clone(z), floats.Dot(residual, z)
	count := 0
	for target := max(forcing*forcing*square, min(laxForcing*laxForcing*square, o.negligible)); square > target && count < maxProducts; count++ {
		if err := o.apply(ctx, product, direction, newton); err != nil {
			return nil, err
		}
		length := square / floats.Dot(direction, product)
		if !(length > 0) || math.IsInf(length, 1) {
			return nil, errIndefinite
		}
		floats.AddScaled(x, length, direction)
		floats.AddScaled(residual, -length, product)
		z = o.precondition(residual)
		before := square
		square = floats.Dot(residual, z)
		floats.AddScaledTo(direction, z, square/before, direction)
	}
	if o.inverse.products = count; count == maxProducts {
		if o.inverse.failures++; o.inverse.failures > maxFailures {
			return nil, errors.New("its linear solves do not converge, as when mass must cross a near vacuum")
		}
	}
	return x, nil
}
