package transport

import (
	"cmp"
	"context"
	"math"
	"slices"

	"github.com/fempde/fempde/fem"
	"github.com/fempde/fempde/internal/audit"
	"github.com/fempde/fempde/internal/region"
	"github.com/fempde/fempde/pde"
)

// expectAll finds the mass and every observable's integral at time t. The audit says where
// each is made. Those that are made among the mass share its region, and any other gets its own.
func (r *run) expectAll(ctx context.Context, s *region.Survey, t float64, first *region.Region) (*expectations, string, error) {
	// The shells that estimate a tail lie this far above the region's level.
	const headroom, negligible = innerShell + 2*shellWidth, 0.01
	near, far := r.Problem, []int(nil)
	near.Observables = nil
	var terms []audit.Term
	for k, o := range r.Observables {
		d := audit.Density{Key: key, Log: r.LogDensity, Time: t, Depth: 2 - math.Log(negligible*r.Target()), Near: s.Peaks(), Frame: s.Frame}
		mass, err := r.ground.Space().Expectation(ctx, d, o)
		if err != nil {
			return nil, "", err
		}
		if r.shareBelow(mass, t, first, headroom) > negligible*r.Target() {
			far = append(far, k)
			continue
		}
		var term audit.Term
		if len(mass.Peaks) > 0 {
			term = audit.Term{Func: o.Func, Scale: math.Exp(mass.Log - s.LogMass)}
		}
		near.Observables, terms = append(near.Observables, o), append(terms, term)
	}
	e, limit, err := near.expect(ctx, s, first, t, terms)
	if err != nil {
		return nil, "", err
	}
	for _, k := range far {
		integral, stop, err := r.expectAlone(ctx, r.Observables[k], t, e.shift)
		if err != nil {
			return nil, "", err
		}
		e.integrals, limit = slices.Insert(e.integrals, 1+k, integral), cmp.Or(limit, stop)
	}
	return e, limit, nil
}

// shareBelow returns the share of an expectation that is made where the log-density is below a height over the level of a region.
func (r *run) shareBelow(mass *audit.Mass, t float64, cover *region.Region, height float64) (share float64) {
	parts := mass.Parts()
	x := pde.NewPoints(r.Domain.Dim, len(parts))
	for i, part := range parts {
		for k := range x {
			x[k][i] = part.At[k]
		}
	}
	for i, h := range r.logDensities(x, t) {
		if cover.Height(h, x, i) < height && parts[i].Mass > math.Inf(-1) {
			share += math.Exp(parts[i].Mass - mass.Log)
		}
	}
	return share
}

// expectAlone integrates an observable times exp(h − shift), as the mean of its sign under
// the density |f|·ρ.
func (r *run) expectAlone(ctx context.Context, o pde.Observable, t, shift float64) (fem.Integral, string, error) {
	own := r.Problem
	own.LogDensity = r.LogDensity.Plus(o.Func.LogAbs())
	own.Observables = []pde.Observable{{Name: o.Name, Func: func(out []float64, x pde.Points, t float64) {
		o.Func(out, x, t)
		for i, v := range out {
			if out[i] = 1; v < 0 {
				out[i] = -1
			}
		}
	}}}
	s, err := r.ground.Survey(ctx, region.Density{Key: pde.Observables + "." + o.Name, Log: own.LogDensity, Time: t, Tilted: true})
	if err != nil {
		return fem.Integral{}, "", err
	}
	first, err := own.firstCover(s)
	if err != nil {
		return fem.Integral{}, "", err
	}
	e, limit, err := own.expect(ctx, s, first, t, nil)
	if err != nil {
		return fem.Integral{}, "", err
	}
	integral, logFactor := e.integrals[1], e.shift-shift
	for _, v := range []*float64{&integral.Value, &integral.Error, &integral.Size} {
		*v = math.Copysign(math.Exp(math.Log(math.Abs(*v))+logFactor), *v)
	}
	if !(integral.Size > 1e-300 && integral.Size < 1e300) {
		return fem.Integral{}, "", pde.Refuse(pde.Observables+"."+o.Name, "at t = %g, its expectation is about exp(%.4g), past the range of floats: rescale it", t, logFactor)
	}
	return integral, limit, nil
}
