package flow

import (
	"context"
	"math"
	"slices"

	"github.com/fempde/fempde/fem"
	"github.com/fempde/fempde/internal/simd"
	"github.com/fempde/fempde/pde"
)

// The integrals of a start: its mass, its free energy, and then its observables.
const startMass, startEnergy, startObservables = 0, 1, 2

func (s *solver) startIntegrands(out, x [][]float64) {
	s.initial(out[startMass], x, s.Time.Start)
	if clear(out[startEnergy]); s.Potential != nil {
		s.logTarget(out[startEnergy], x, s.Time.Start)
	}
	for i, density := range out[startMass] {
		out[startEnergy][i] = math.Log(density) - out[startEnergy][i]
	}
	for k, o := range s.Observables {
		o.Func(out[startObservables+k], x, s.Time.Start)
	}
	for _, f := range out[startEnergy:] {
		simd.OpMulZero.Apply(f, f, out[startMass], nil)
	}
}

// startIntegrals integrates on one mesh after another until two agree, because a
// corner of a jump can hide between the points of any one. It is nil on failure.
func (s *solver) startIntegrals(ctx context.Context) []fem.Integral {
	var last []fem.Integral
	for k := range 4 {
		integrals, err := fem.Integrate(ctx, s.family.forQuadrature(k), startObservables+len(s.Observables), s.Target()/20, s.startIntegrands)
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

// integrateStart replaces the numbers of a start that is not smooth by adaptive
// quadrature of its formula. If that fails, they keep their own estimates.
func (s *solver) integrateStart(ctx context.Context, solution *solution, frame *pde.Frame) {
	integrals := s.startIntegrals(ctx)
	if integrals == nil {
		return
	}
	total := integrals[startMass]
	doubt := total.Error/total.Value + s.tail
	set := func(q *pde.Quantity, i fem.Integral, offset float64) {
		q.Value, q.Error, q.Role = i.Value/total.Value+offset, (i.Error+doubt*i.Size)/total.Value, pde.Held
	}
	solution.logStart = s.start.top + math.Log(total.Value)
	probes, free := solution.startAt(s.Probes), pde.Quantity{}
	set(&free, integrals[startEnergy], -math.Log(total.Value))
	for i := range frame.Quantities {
		switch q := &frame.Quantities[i]; {
		case q.Group == pde.Observables:
			set(q, integrals[startObservables+slices.IndexFunc(s.Observables, func(o pde.Observable) bool { return o.Name == q.Name })], 0)
		case q.Group == pde.Probes && !math.IsInf(probes[q.Index[0]], 0):
			q.Value, q.Error, q.Role = probes[q.Index[0]], doubt*probes[q.Index[0]], pde.Held
		case q.Name == "free_energy":
			q.Value, q.Error, q.Role = free.Value, free.Error+doubt, pde.Held
		case q.Name == "kl":
			if target := s.targetAt(frame.Time); target.apart || s.integrate(ctx, target, frame.Time) == nil {
				q.Value, q.Error, q.Role = max(0, free.Value+target.logMass), free.Error+doubt+target.logError, pde.Held
			}
		}
	}
}
