// Package sinkhorn finds the entropic optimal transport plan between two or more
// discrete measures μₖ: the minimiser of ∑cπ + εH(π | ⊗μₖ) among their couplings,
//
//	π = exp((∑ₖ φₖ − c)/ε) ⊗μₖ.
//
// It works in logarithms throughout, so neither a small ε nor a node of little or
// no mass underflows. ε is lowered in stages, and where Sinkhorn's sweeps are slow
// they give way to Newton's method, whose matrix is sparse just then.
package sinkhorn

import (
	"context"
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"

	"github.com/fempde/fempde/internal/par"
	"github.com/fempde/fempde/internal/scalar"
	"github.com/fempde/fempde/internal/simd"
	"github.com/fempde/fempde/pde"
	"github.com/fempde/fempde/pde/langevin/internal/slab"
)

// Problem is a discrete entropic transport problem.
type Problem struct {
	// LogWeights holds the logarithm of each measure's masses, which need not be
	// normalised. A node of no mass has −Inf.
	LogWeights [][]float64
	// Cost is row-major, with an index for each measure. It must be finite.
	Cost    []float64
	Epsilon float64
}

// Plan is the solution of a [Problem].
type Plan struct {
	// Potentials holds each φₖ, also at nodes of no mass. Their means are equal.
	Potentials [][]float64
	// LogMass is ln π, laid out as the cost is.
	LogMass []float64
	// MarginalError bounds the L¹ distance of each of π's marginals from its measure.
	MarginalError float64
}

const (
	// cooling is the ratio of ε from one stage to the next.
	cooling = 4
	// stageError is the marginal error, relative to ε over the cost's spread, at
	// which a stage before the last ends.
	stageError = 0.05
	// tailError is the relative error at which the lightest nodes count as solved.
	tailError = 1e-8
	// slowSweeps is the number of sweeps that cost as much as Newton's method.
	slowSweeps = 200
	maxRounds  = 2000
)

// Solve returns the plan, with marginals right to round-off. It returns a
// [*pde.InputError] for an ill-formed problem, and a [*pde.ToleranceError], with
// the last plan, if the iteration stalls.
func Solve(ctx context.Context, p Problem) (*Plan, error) {
	s, err := newSolver(p)
	if err != nil {
		return nil, err
	}
	spread := s.spread()
	if hopeless := 1e30 * p.Epsilon; spread > hopeless {
		return nil, pde.Refuse("cost", "it is over 1e30 times epsilon, so rounding hides the plan: take any large constant out of it, or raise epsilon")
	}
	for s.epsilon = spread; s.epsilon > cooling*p.Epsilon/2; s.epsilon /= cooling {
		if _, err := s.converge(ctx, stageError*s.epsilon/spread, stageError); err != nil {
			return nil, err
		}
	}
	s.epsilon = p.Epsilon
	left, err := s.converge(ctx, 0, tailError)
	if err != nil {
		return nil, err
	}
	plan := s.plan(p.Cost, left.mean)
	if !(left.mean <= 1000*s.roundOff()) {
		return plan, &pde.ToleranceError{Limit: "Sinkhorn's iteration stalls: the nodes lie too far apart to resolve the plan at this epsilon"}
	}
	return plan, nil
}

// measure is one marginal, with the cost as seen from its nodes.
type measure struct {
	slab.View
	cost, logWeight, weight []float64
	potential               []float64
}

type solver struct {
	measures []measure
	epsilon  float64
	// others is ∑(φ/ε + ln μ) over all measures but the one in hand.
	others []float64
	// rows holds a slab for each worker.
	rows [][]float64
}

func newSolver(p Problem) (*solver, error) {
	shape, size := make([]int, len(p.LogWeights)), 1
	for k, weights := range p.LogWeights {
		shape[k], size = len(weights), size*len(weights)
	}
	switch {
	case len(shape) < 2 || size == 0 || size != len(p.Cost):
		return nil, pde.Refuse("cost", "%d entries do not fit measures of %v nodes: give two or more measures, and a cost for each tuple", len(p.Cost), shape)
	case !(p.Epsilon > 0) || math.IsInf(p.Epsilon, 0):
		return nil, pde.Refuse("epsilon", "%g is not a positive number", p.Epsilon)
	case !scalar.Finite(simd.Sum(p.Cost)):
		return nil, pde.Refuse("cost", "an entry is not finite")
	}
	s := &solver{measures: make([]measure, len(shape)), rows: make([][]float64, par.Workers())}
	for k, weights := range p.LogWeights {
		total := floats.LogSumExp(weights)
		if !scalar.Finite(total) {
			return nil, pde.Refuse("weights", "measure %d has no finite, positive mass", k)
		}
		m := measure{View: slab.NewView(shape, k), logWeight: slices.Clone(weights)}
		m.cost, m.weight, m.potential = m.Slabs(p.Cost), make([]float64, m.Rows), make([]float64, m.Rows)
		floats.AddConst(-total, m.logWeight)
		simd.Exp(m.weight, m.logWeight)
		s.measures[k] = m
	}
	for w := range s.rows {
		s.rows[w] = make([]float64, size/slices.Min(shape))
	}
	return s, nil
}

// spread returns the mean deviation of the cost within a slab, under the product
// of the measures: the ε above which the plan is close to that product.
func (s *solver) spread() float64 {
	s.epsilon = 1
	s.lookFrom(0)
	simd.Exp(s.others, s.others)
	m, spread := &s.measures[0], 0.0
	row := s.rows[0][:m.Width]
	for i, weight := range m.weight {
		cost := m.Row(m.cost, i)[:m.Width]
		simd.OpSub.Apply(row, cost, []float64{floats.Dot(cost, s.others)}, nil)
		simd.OpAbs.Apply(row, row, nil, nil)
		spread += weight * floats.Dot(row, s.others)
	}
	return spread
}

// exponents returns φ/ε + ln μ for each measure.
func (s *solver) exponents() [][]float64 {
	all := make([][]float64, len(s.measures))
	for k, m := range s.measures {
		all[k] = floats.AddScaledTo(make([]float64, m.Rows), m.logWeight, 1/s.epsilon, m.potential)
	}
	return all
}

// lookFrom sets s.others for measure k.
func (s *solver) lookFrom(k int) {
	s.others = slab.OuterSum(s.others, slices.Delete(s.exponents(), k, k+1)...)
}

// conditional returns the plan's slab at node i of m, scaled, with its sum and the
// logarithm of the ratio of the plan's marginal to m there.
func (s *solver) conditional(m *measure, i, worker int) (row []float64, sum, excess float64) {
	const safe = 1e100
	row = s.rows[worker][:m.Width]
	own := m.potential[i] / s.epsilon
	for shift, again := own, false; ; again = true {
		simd.OpNegMulAdd.Apply(row, m.Row(m.cost, i)[:m.Width], []float64{1 / s.epsilon}, s.others)
		if again {
			shift = -floats.Max(row)
		}
		simd.OpAdd.Apply(row, row, []float64{shift}, nil)
		simd.Exp(row, row)
		if sum = simd.Sum(row); again || sum < safe && sum > 1/safe {
			return row, sum, math.Log(sum) + (own - shift)
		}
	}
}

// misfit is the relative error of the marginals: its mean and its largest value.
type misfit struct{ mean, worst float64 }

// sweep fits each marginal in turn, and returns the misfit that it met.
func (s *solver) sweep() (met misfit) {
	for k := range s.measures {
		m := &s.measures[k]
		s.lookFrom(k)
		sizes := make([]float64, m.Rows)
		par.For(m.Rows, m.Grain(), func(worker, lo, hi int) {
			for i := lo; i < hi; i++ {
				_, _, excess := s.conditional(m, i, worker)
				m.potential[i] -= s.epsilon * excess
				sizes[i] = math.Abs(excess)
			}
		})
		met = misfit{max(met.mean, floats.Dot(sizes, m.weight)), max(met.worst, floats.Max(sizes))}
	}
	return met
}

// roundOff returns the mean misfit that rounding the exponents causes.
func (s *solver) roundOff() float64 {
	size := 10.0
	for _, m := range s.measures {
		for i, weight := range m.weight {
			size += weight * math.Abs(m.potential[i]) / s.epsilon
		}
	}
	return 4e-16 * size
}

// converge lowers the misfit to the given mean and worst, or until it stalls.
func (s *solver) converge(ctx context.Context, mean, worst float64) (misfit, error) {
	const warmUp, patience = 5, 25
	now, slow := s.sweep(), false
	before, record, idle := math.Inf(1), math.Inf(1), 0
	for round := 0; round < maxRounds && idle < patience && ctx.Err() == nil; round++ {
		excess := max(now.mean/max(mean, s.roundOff()), now.worst/worst)
		if excess <= 1 {
			break
		}
		if idle++; excess < 0.9*record || !slow {
			record, idle = min(record, excess), 0
		}
		slow = slow || round >= warmUp && math.Log(excess) > slowSweeps*math.Log(before/excess)
		if before = excess; slow {
			now = s.newton(ctx, now)
		} else {
			now = s.sweep()
		}
	}
	return now, ctx.Err()
}

// dual returns ∑ₖ∫φₖ dμₖ, which after a sweep is the objective that the plan maximises.
func (s *solver) dual() (total float64) {
	for _, m := range s.measures {
		total += floats.Dot(m.weight, m.potential)
	}
	return total
}

func (s *solver) plan(cost []float64, marginalError float64) *Plan {
	plan := &Plan{MarginalError: marginalError, LogMass: slab.OuterSum(nil, s.exponents()...)}
	floats.AddScaled(plan.LogMass, -1/s.epsilon, cost)
	share := s.dual() / float64(len(s.measures))
	for _, m := range s.measures {
		floats.AddConst(share-floats.Dot(m.weight, m.potential), m.potential)
		plan.Potentials = append(plan.Potentials, m.potential)
	}
	return plan
}
