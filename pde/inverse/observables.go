package inverse

import (
	"context"
	"errors"
	"math"

	"gonum.org/v1/gonum/floats"

	"github.com/fempde/fempde/fem"
	"github.com/fempde/fempde/internal/audit"
	"github.com/fempde/fempde/internal/scalar"
	"github.com/fempde/fempde/internal/simd"
	"github.com/fempde/fempde/mesh"
	"github.com/fempde/fempde/pde"
)

// frame is the density of an optimum at one of the observations.
type frame struct {
	*optimum
	time float64
	// logMass is the logarithm of the integral of eʰ.
	logMass pde.Quantity
}

// expect returns the expectation of an observable. The audit says where that is made, and
// it is integrated adaptively over those cells alone, however little mass they hold.
func (f frame) expect(ctx context.Context, o pde.Observable) (pde.Quantity, error) {
	s, a := f.scheme, f.frame(f.time)
	if o.Func.IsFormula() && !scalar.Finite(boundOf(o.Func, s.domain.Box, f.time)) {
		if _, err := s.domain.Expectation(ctx, s.densityOf(f.path, f.time), o); err != nil {
			return pde.Quantity{}, err
		}
	}
	// reach bounds, for each cell, the logarithm of the density over the uniform one.
	heights := s.relief(a)
	reach, volume := make([]float64, s.mesh.NumCells()), floats.Sum(s.sensors.weights)
	for c := range reach {
		reach[c] = heights.highest(c) + heights.peak - f.logMass.Value + math.Log(volume)
	}
	concentration := math.Exp(floats.Max(reach))
	for c := range reach {
		reach[c] += math.Log(boundOf(o.Func, cellBox(s.mesh, c), f.time))
	}
	values := make([]float64, s.sensors.x.Len())
	o.Func(values, s.sensors.x, f.time)
	mend(values)
	sum := fem.Integral{Size: meanSize(values, s.sensors.masses(s.sensors.table.logDensity(a)))}
	w := watch{f: o.Func, space: s.domain, time: f.time}
	for {
		deepened, err := w.deepen(ctx, hiddenShare*s.Target()*sum.Size/concentration)
		if !deepened || err != nil {
			left := w.threshold * concentration
			if w.threshold < leastThreshold {
				left = 0
			}
			return pde.Quantity{Group: pde.Observables, Name: o.Name, Value: sum.Value, Scale: sum.Size,
				Error: sum.Error + left + math.Abs(sum.Value)*f.logMass.Error}, err
		}
		keep := make([]bool, len(reach))
		for c := range keep {
			keep[c] = reach[c] > math.Log(w.threshold*concentration)
		}
		m, _ := s.mesh.Subset(keep)
		if sum, err = f.integrate(ctx, m, o, gapsOf(w.sizes, 0, 0)); err != nil {
			return pde.Quantity{}, err
		}
	}
}

// integrate returns the integral over m of an observable times the density.
func (f frame) integrate(ctx context.Context, m *mesh.Mesh, o pde.Observable, spacing gaps) (fem.Integral, error) {
	a := f.frame(f.time)
	integrals, err := fem.IntegrateSpaced(ctx, m, 1, frameShare*frameShare*f.scheme.Target(), spacing, func(out, x [][]float64) {
		rho := logDensityAt(f.family, a, x)
		floats.AddConst(-f.logMass.Value, rho)
		simd.Exp(rho, rho)
		o.Func(out[0], x, f.time)
		for i, weight := range rho {
			if out[0][i] *= weight; weight == 0 {
				out[0][i] = 0
			}
		}
	}, pde.SwitchesAt(f.time, o.Func)...)
	if undefined, ok := errors.AsType[*fem.UndefinedError](err); ok {
		return fem.Integral{}, pde.Refuse(pde.Observables+"."+o.Name, "at t = %g, it is undefined on a region around %s", f.time, audit.Format(undefined.Point))
	} else if err != nil {
		return fem.Integral{}, err
	}
	return integrals[0], nil
}
