package flow

import (
	"context"
	"errors"
	"math"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"

	"github.com/fempde/fempde/fem"
	"github.com/fempde/fempde/internal/audit"
	"github.com/fempde/fempde/internal/region"
	"github.com/fempde/fempde/internal/scalar"
	"github.com/fempde/fempde/internal/simd"
	"github.com/fempde/fempde/pde"
)

// Begin returns the means at the start of a flow, of which only the settings, the start and the exits are read. It sets the
// targets. It refuses a mean that is infinite, and statistics that depend on one another.
func (m *MeanField) Begin(ctx context.Context, f Flow) (means []float64, err error) {
	if len(m.Means)+len(m.Conserved) == 0 {
		return nil, nil
	}
	expect, err := f.expectation(ctx)
	if err != nil {
		return nil, early(ctx, err)
	}
	for _, mean := range m.Means {
		value, err := expect(pde.MeanGroup+"."+mean.Name, mean.Func.Given(m.Means, means))
		if err != nil {
			return nil, early(ctx, err)
		}
		means = append(means, value)
	}
	const dependent = 1e-9
	key, n := f.key("conserve"), len(m.Conserved)
	m.Targets = make([]float64, n)
	gram := mat.NewSymDense(max(n, 1), nil)
	for j, statistic := range m.Conserved {
		m.Targets[j], err = expect(key, statistic)
		for k := 0; k <= j && err == nil; k++ {
			product, entry := statistic.Derivative(0).Times(m.Conserved[k].Derivative(0)), 0.0
			if f.Domain.Dim == 2 {
				product = product.Plus(statistic.Derivative(1).Times(m.Conserved[k].Derivative(1)))
			}
			entry, err = expect(key, product)
			gram.SetSym(j, k, entry)
		}
		var cholesky mat.Cholesky
		switch {
		case err != nil:
			return nil, early(ctx, err)
		case !(gram.At(j, j) > 0):
			return nil, pde.Refuse(key, "statistic %d has no gradient where the start has mass, so no drift can keep it: use a smooth one that varies", j+1)
		case !cholesky.Factorize(gram.SliceSym(0, j+1)) || math.Pow(cholesky.RawU().At(j, j), 2) < dependent*gram.At(j, j):
			return nil, pde.Refuse(key, "statistic %d depends on those before it, where the start has mass: remove it", j+1)
		}
	}
	return means, nil
}

// expectation returns the function that finds one under the start, without what lies in an exit. It refuses, under a key, one that is not finite.
func (f *Flow) expectation(ctx context.Context) (func(key string, g pde.Func) (float64, error), error) {
	if err := f.validate(); err != nil {
		return nil, err
	}
	finite := func(key string, value float64) (float64, error) {
		if !scalar.Finite(value) {
			return 0, pde.Refuse(key, "it is undefined or infinite where the start has mass")
		}
		return value, nil
	}
	if len(f.Point) == f.Domain.Dim {
		return func(key string, g pde.Func) (float64, error) {
			return finite(key, valueAt(g, f.Domain.Wrapped(pde.PointsOf(f.Point)), f.Time.Start))
		}, nil
	} else if f.Point != nil {
		return nil, pde.Refuse(f.key("initial"), "the point has %d coordinates, but the domain has %d", len(f.Point), f.Domain.Dim)
	}
	ground, err := region.NewGround(f.Domain)
	if err != nil {
		return nil, err
	}
	survey, err := ground.Survey(ctx, f.startDensity())
	if err != nil {
		return nil, err
	}
	accuracy := max(f.Target()/1000, 1e-14)
	cover, err := survey.Cover(survey.Level(-math.Log(accuracy / 1000)))
	if err != nil {
		return nil, err
	}
	return func(key string, g pde.Func) (float64, error) {
		if !f.polynomial(g, 2) || !f.polynomial(f.LogInitial, 2) {
			_, err := ground.Space().Expectation(ctx, audit.Density{Log: f.LogInitial, Time: f.Time.Start, Depth: 1}, pde.Observable{Func: g})
			if refusal, ok := errors.AsType[*pde.InputError](err); ok {
				return 0, pde.Refuse(key, "%s", refusal.Cause)
			}
		}
		if f.Exits != nil {
			g = g.Plus(g.Times(f.anyExit()).Scaled(-1))
		}
		integrals, err := fem.Integrate(ctx, cover.Mesh, 2, accuracy, func(out, x [][]float64) {
			f.LogInitial(out[0], x, f.Time.Start)
			floats.AddConst(-survey.Top, out[0])
			simd.Exp(out[0], out[0])
			g(out[1], x, f.Time.Start)
			simd.OpMulZero.Apply(out[1], out[1], out[0], nil)
		})
		if err != nil && ctx.Err() == nil {
			return finite(key, math.NaN())
		} else if err != nil {
			return 0, err
		}
		return finite(key, integrals[1].Value/integrals[0].Value)
	}, nil
}
