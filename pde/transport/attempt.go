package transport

import (
	"cmp"
	"context"
	"math"

	"gonum.org/v1/gonum/floats"

	"github.com/fempde/fempde/fem"
	"github.com/fempde/fempde/internal/par"
	"github.com/fempde/fempde/internal/region"
	"github.com/fempde/fempde/pde"
	"github.com/fempde/fempde/solvers"
)

// attempt is the solves of one hierarchy on one mesh, with their error estimates.
type attempt struct {
	*instant
	region    *region.Region
	hierarchy hierarchy
	weighting *weighting
	tiers     [3]tier
	// samples holds the coefficients at the top tier's points.
	samples coefficients
	// roughness holds, for each cell, how far a jump or a kink may spoil its sums.
	roughness []float64
	probed    []probe

	estimates
}

// tier is the solve at one degree.
type tier struct {
	*system
	// sums holds, for each cell, the integrals of the weight and of the weight
	// times each rate. Each tier has its own rule, so they show its error.
	sums []float64
	// moments holds the integrals that the time quadrature is checked by, cell by cell.
	moments []moments
	// adjoints weigh the cells by their effect on the probes.
	adjoints []*fem.Function
	// mismatch is that of a candidate velocity.
	mismatch *mismatch
}

// result returns the solve whose numbers are reported.
func (a *attempt) result() *system { return a.tiers[a.hierarchy.reported].system }

// form returns an entry of the transport form on the rates.
func (a *attempt) form(k, l int) pde.Quantity { return a.numbers[k*len(a.rates.keys)+l] }

// Excess is the largest error over what the tolerance allows.
func (a *attempt) Excess() float64 {
	_, excess := a.numbers.Worst(a.tolerance)
	return excess
}

func (a *attempt) fieldExcess() float64 {
	if a.fieldError == 0 {
		return 0
	}
	return max(a.pathExcess, a.fieldError/(a.tolerance*math.Sqrt(a.result().energy(0))))
}

func (in *instant) attempt(ctx context.Context, r *region.Region, l hierarchy) (*attempt, error) {
	a := &attempt{instant: in, region: r, hierarchy: l, weighting: in.weighting(r.Level)}
	if a.weighting.stretch = cmp.Or(in.stretch, firstStretch); !r.Whole() {
		a.weighting.region = r
	}
	err := a.weighting.retry(func() error {
		solve := func(i int) error { return a.solveTier(ctx, 2-i) }
		if in.givenFine() {
			for i := range a.tiers {
				if err := solve(i); err != nil {
					return err
				}
			}
		} else if err := par.Each(3, solve); err != nil {
			return err
		}
		return cmp.Or(a.probe(ctx), a.solveAdjoints(ctx))
	})
	if err != nil {
		return nil, err
	}
	a.estimate()
	for i := range a.tiers {
		a.tiers[i].solver, a.tiers[i].adjoints, a.tiers[i].mismatch = nil, nil, nil
	}
	a.samples = coefficients{}
	return a, nil
}

// solveTier solves tier i.
func (a *attempt) solveTier(ctx context.Context, i int) error {
	m, n := a.region.Mesh, 1+len(a.rates.keys)
	V, err := fem.NewLagrange(m, a.hierarchy.degrees[i])
	if err != nil {
		return err
	}
	if m.Dim == 2 {
		V.MostStretch = a.weighting.stretch
	}
	q, r := V.Quadrature(2*V.Degree+4), &a.tiers[i]
	if i == 2 {
		q, a.roughness = V.ClosedQuadrature(2*V.Degree+4), make([]float64, n*m.NumCells())
	}
	nq := q.PerCell()
	*r = tier{}
	r.sums = make([]float64, n*m.NumCells())
	if a.features != nil {
		r.moments = make([]moments, m.NumCells())
	}
	if i == 2 {
		arrays := pde.NewPoints(n+1, nq*m.NumCells())
		a.samples = coefficients{rho: arrays[0], conductance: arrays[1], rates: arrays[2:]}
	}
	options := solveOptions{Options: solvers.Options{Method: solvers.Direct}, clock: &a.clock}
	options.visit = func(b *fem.Batch, c coefficients) {
		for cell := range b.Cells {
			sums := r.sums[n*(b.First+cell):][:n]
			for j := cell * nq; j < (cell+1)*nq; j++ {
				mass := b.W[j] * c.rho[j]
				sums[0] += mass
				for k, rate := range c.rates {
					sums[1+k] += mass * rate[j]
				}
			}
		}
		if r.moments != nil {
			a.features.add(r.moments[b.First:][:b.Cells], b, c)
		}
		if i == 2 {
			measureRoughness(a.roughness[n*b.First:], b, c)
			copy(a.samples.rho[b.First*nq:], c.rho)
			copy(a.samples.conductance[b.First*nq:], c.conductance)
			for k, rate := range c.rates {
				copy(a.samples.rates[k][b.First*nq:], rate)
			}
		}
	}
	r.system, err = solveSystem(ctx, V, q, a.weighting, options)
	return err
}

// measureRoughness estimates the errors that jumps and kinks leave in the
// integrals of the weight and of the weight times each rate. An integrand is
// smooth if it is so itself, as x² is, or if its logarithm is, as exp(−20x) is.
func measureRoughness(errs []float64, b *fem.Batch, c coefficients) {
	n, product := 1+len(c.rates), b.Array()
	// The minimum is taken so that a view that is NaN loses.
	keep := func(k int, direct, factored []float64) {
		for cell := range b.Cells {
			if errs[n*cell+k] = direct[cell]; factored[cell] < direct[cell] {
				errs[n*cell+k] = factored[cell]
			}
		}
	}
	keep(0, b.Roughness(c.rho, nil), b.Roughness(c.h, c.rho))
	for k, rate := range c.rates {
		floats.MulTo(product, c.rho, rate)
		keep(1+k, b.Roughness(product, nil), b.Roughness(rate, c.rho))
	}
}
