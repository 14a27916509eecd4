package transport

import (
	"context"
	"errors"
	"math"

	"github.com/fempde/fempde/fem"
	"github.com/fempde/fempde/internal/audit"
	"github.com/fempde/fempde/internal/huge"
	"github.com/fempde/fempde/internal/par"
	"github.com/fempde/fempde/internal/quad"
	"github.com/fempde/fempde/internal/region"
	"github.com/fempde/fempde/internal/scalar"
	"github.com/fempde/fempde/internal/simd"
	"github.com/fempde/fempde/mesh"
	"github.com/fempde/fempde/pde"
)

// expectationMargin is the least depth of the expectations' region. Depth is
// cheap without a solve, and the error of a cut is hard to estimate closely.
const expectationMargin = 26

// expectations are the integrals of exp(h − shift), alone and then times each
// observable. They need the formulas only, and no solve.
type expectations struct {
	shift     float64
	integrals []fem.Integral
	// deepen is how much lower the region's level should be.
	deepen float64
	// region has the cells that the features of the integrands call for.
	region *region.Region
	target float64
	// stop says why an observable could not be resolved.
	stop *pde.ToleranceError
}

func (e *expectations) logNormalizer() float64 { return e.shift + math.Log(e.integrals[0].Value) }

// Excess leaves room for the error of the mass, which every number shares.
func (e *expectations) Excess() (excess float64) {
	for _, integral := range e.integrals {
		if integral.Error > 0 {
			excess = max(excess, integral.Error/(0.4*e.target*integral.Size))
		}
	}
	return excess
}

// integrands fills in the weight, and the weight times each observable.
func (p *Problem) integrands(out, x [][]float64, t, shift float64) {
	rho := out[0]
	p.LogDensity(rho, x, t)
	simd.OpSub.Apply(rho, rho, []float64{shift}, nil)
	simd.Exp(rho, rho)
	for k, observable := range p.Observables {
		observable.Func(out[1+k], x, t)
		for i, weight := range rho {
			if out[1+k][i] *= weight; !(weight > 0) {
				out[1+k][i] = 0
			}
		}
	}
}

// integrate returns the integrals of the integrands over m. An observable that is
// rougher than the density is integrated by itself, or each would pay for the jumps of all.
func (p *Problem) integrate(ctx context.Context, m *mesh.Mesh, s *region.Survey, t float64) ([]fem.Integral, error) {
	tolerance := 0.1 * p.Target()
	if len(p.Observables) < 2 {
		return p.integrateTogether(ctx, m, s, t, tolerance, pde.SwitchesAt(t, p.observed()...))
	}
	integrals, err := p.integrateTogether(ctx, m, s, t, math.Inf(1), nil)
	if err != nil {
		return nil, err
	}
	// The first group goes with the density.
	groups, ofDensity := [][]int{nil}, integrals[0].Error/integrals[0].Size
	for k, integral := range integrals[1:] {
		switch relative := integral.Error / integral.Size; {
		case relative > max(tolerance, 30*ofDensity) || m.Dim == 2 && pde.SwitchesAt(t, p.Observables[k].Func) != nil:
			groups = append(groups, []int{k})
		case relative > tolerance:
			groups[0] = append(groups[0], k)
		}
	}
	return integrals, par.Each(len(groups), func(g int) error {
		if len(groups[g]) == 0 && !(ofDensity > tolerance) {
			return nil
		}
		part := *p
		part.Observables = nil
		for _, k := range groups[g] {
			part.Observables = append(part.Observables, p.Observables[k])
		}
		own, err := part.integrateTogether(ctx, m, s, t, tolerance, pde.SwitchesAt(t, part.observed()...))
		if err != nil {
			return err
		}
		if g == 0 {
			integrals[0] = own[0]
		}
		for i, k := range groups[g] {
			integrals[1+k] = own[1+i]
		}
		return nil
	})
}

func (p *Problem) integrateTogether(ctx context.Context, m *mesh.Mesh, s *region.Survey, t, tolerance float64, seams []quad.Seam) ([]fem.Integral, error) {
	integrals, err := fem.Integrate(ctx, m, 1+len(p.Observables), tolerance, func(out, x [][]float64) {
		p.integrands(out, x, t, s.Top)
	}, seams...)
	if undefined, ok := errors.AsType[*fem.UndefinedError](err); ok {
		if undefined.Component == 0 {
			return nil, s.Undefined(undefined.Point)
		}
		return nil, p.undefinedObservable(undefined.Component-1, t, undefined.Point)
	}
	return integrals, err
}

func (p *Problem) undefinedObservable(k int, t float64, x []float64) error {
	return pde.Refuse("observables."+p.Observables[k].Name, "at t = %g, it is undefined on a region around %s", t, audit.Format(x))
}

// firstCover returns the region on which the expectations are tried first.
func (p *Problem) firstCover(s *region.Survey) (*region.Region, error) {
	return s.CoverBent(s.Level(max(expectationMargin, marginFor(p.Target()))))
}

// expect finds the expectations at time t to the tolerance, deepening the
// region for as long as their tails matter. terms holds the first observables, as the audit takes them.
func (p *Problem) expect(ctx context.Context, s *region.Survey, cover *region.Region, t float64, terms []audit.Term) (*expectations, string, error) {
	on := func(plain *region.Region, err error) (*expectations, error) {
		if err != nil {
			return nil, err
		}
		e := &expectations{shift: s.Top, target: p.Target()}
		if e.region, err = plain.Resolving(p.Target(), audit.Term{Func: p.LogDensity}); err != nil {
			return nil, err
		}
		// An observable that cannot be resolved has no error bar, and leaves the others theirs.
		var unresolved []int
		for k, term := range terms {
			if fine, err := e.region.Resolving(p.Target(), term); errors.As(err, &e.stop) {
				unresolved = append(unresolved, k)
			} else if e.region = fine; err != nil {
				return nil, err
			}
		}
		if e.integrals, err = p.integrate(ctx, e.region.Mesh, s, t); err != nil {
			return nil, err
		}
		for _, k := range unresolved {
			e.integrals[1+k].Error = math.Inf(1)
		}
		return e, p.addTails(e, t, s.RoundOff()/4)
	}
	first, err := on(cover, nil)
	if err != nil {
		return nil, "", err
	}
	return pde.Converge(ctx, first, func(e *expectations) (*expectations, error) {
		if e.stop != nil {
			return nil, e.stop
		}
		if e.deepen == 0 {
			return nil, &pde.ToleranceError{Limit: "an integrand is too rough or too singular for the quadrature"}
		}
		if e.region.Level == s.Deepest() {
			return nil, &pde.ToleranceError{Limit: "the tails do not converge: the expectation may be infinite"}
		}
		return on(s.CoverBent(max(e.region.Level-e.deepen, s.Deepest())))
	})
}

func (p *Problem) addTails(e *expectations, t, roundOff float64) error {
	V, err := fem.NewLagrange(e.region.Mesh, 1)
	if err != nil {
		return err
	}
	n := len(e.integrals)
	sums := V.Quadrature([]int{fem.MaxOrder, 12}[V.Mesh.Dim-1]).Integrate(3*n, func(b *fem.Batch, sums []float64) {
		values := make([][]float64, n)
		for k := range values {
			values[k] = b.Array()
		}
		p.integrands(values, b.X, t, e.shift)
		for i, rho := range values[0] {
			if !(rho > 0) {
				continue
			}
			window := windows(e.region.Height(math.Log(rho)+e.shift, b.X, i))
			for k, value := range values {
				if f := b.W[i] * math.Abs(value[i]); scalar.Finite(f) {
					sums[3*k], sums[3*k+1], sums[3*k+2] = sums[3*k]+f*window.inner, sums[3*k+1]+f*window.outer, sums[3*k+2]+f*window.below
				}
			}
		}
	})
	for k := range e.integrals {
		integral, shells := &e.integrals[k], shells{sums[3*k], sums[3*k+1], sums[3*k+2]}
		tail := shells.tail(e.region)
		integral.Error += tail + (roundOff+e.region.Unresolved)*integral.Size
		if excess := tail / (0.1 * e.target * integral.Size); excess > 1 {
			e.deepen = max(e.deepen, shells.deepening(excess))
		}
	}
	return nil
}

// quantities returns the numbers of a frame that need no velocity.
func (p *Problem) quantities(e *expectations, s *region.Survey, m *mesh.Mesh, t float64) pde.Quantities {
	mass, logZ := e.integrals[0], e.logNormalizer()
	massError := mass.Error / mass.Value
	qs := pde.Quantities{
		{Name: "mass", Value: 1, Role: pde.Diagnostic},
		{Name: "min_density", Value: math.Exp(p.lowest(m, t) - logZ), Role: pde.Diagnostic},
		{Name: "log_normalizer", Value: logZ, Error: massError + 2e-16*math.Abs(logZ), Scale: max(1, math.Abs(logZ))},
	}
	for k, observable := range p.Observables {
		integral := e.integrals[1+k]
		mean := integral.Value / mass.Value
		qs = append(qs, pde.Quantity{Group: pde.Observables, Name: observable.Name, Value: mean,
			Error: integral.Error/mass.Value + math.Abs(mean)*massError, Scale: integral.Size / mass.Value})
	}
	probed := densities(p.LogDensity, p.Probes, t, logZ)
	peak := math.Exp(s.Peak() - logZ)
	if math.IsInf(peak, 1) {
		peak = 0
	}
	for _, density := range probed {
		if scalar.Finite(density) {
			peak = max(peak, density)
		}
	}
	for i, density := range probed {
		q := pde.Quantity{Group: pde.Probes, Name: "density", Index: []int{i}, Value: density, Error: density * massError, Scale: peak}
		if !scalar.Finite(density) {
			q.Role = pde.Estimated
		}
		qs = append(qs, q)
	}
	return qs
}

// densities returns the normalised density at x. NaN, which is overflow far
// from the mass, becomes zero.
func densities(logDensity pde.Func, x pde.Points, t, logZ float64) []float64 {
	rho := make([]float64, x.Len())
	if len(rho) > 0 {
		logDensity(rho, x, t)
	}
	for i, h := range rho {
		if rho[i] = h - logZ; math.IsNaN(h) {
			rho[i] = math.Inf(-1)
		}
	}
	simd.Exp(rho, rho)
	return rho
}

// atVertices returns the log-density at the vertices of m.
func (p *Problem) atVertices(m *mesh.Mesh, t float64) []float64 {
	const chunk = 2048
	h, scratch := huge.Make[float64](m.NumVertices()), make([]pde.Points, par.Workers())
	par.For(len(h), chunk, func(worker, lo, hi int) {
		if scratch[worker] == nil {
			scratch[worker] = pde.NewPoints(m.Dim, min(chunk, len(h)))
		}
		x := scratch[worker].Slice(0, hi-lo)
		for k := range x {
			for i := range x[k] {
				x[k][i] = m.Points[(lo+i)*m.Dim+k]
			}
		}
		p.LogDensity(h[lo:hi], x, t)
	})
	return h
}

// lowest returns the least log-density at the vertices of m.
func (p *Problem) lowest(m *mesh.Mesh, t float64) float64 {
	lowest := math.Inf(1)
	for _, h := range p.atVertices(m, t) {
		if h < lowest {
			lowest = h
		}
	}
	return lowest
}
