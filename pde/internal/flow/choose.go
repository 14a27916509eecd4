package flow

import (
	"context"
	"errors"
	"math"
	"slices"

	"github.com/fempde/fempde/pde"
)

// method is one discretisation's solve. Its solution may be nil.
type method func(context.Context) (*solution, error)

// faintest is the least share of the mass that elements of high degree can follow to relative accuracy.
const faintest = 1e-6

// quickWork is about a tenth of a second's on one level of the grids.
const quickWork = 1.5e7

// methods returns the discretisations to try, in order.
//
// Elements of high degree win in the plane, if the coefficients are smooth. The grids win on
// the line, and on a mild flow of degenerate diffusion. They also keep a density positive in
// every tail and follow jumps in a potential, so they are the second choice wherever they can be had.
func (s *solver) methods(ctx context.Context) ([]method, error) {
	grids := func(work float64) method {
		return func(ctx context.Context) (*solution, error) { return s.fresh().byGrids(ctx, work) }
	}
	// obstacle says why there are no elements of high degree for this flow, if there are none.
	obstacle := ""
	switch {
	case s.Even:
		obstacle = "the equation is not local"
	case s.Potential != nil && s.Gradient == nil:
		obstacle = "the potential is no formula and has no gradient"
	case (s.Model == nil || s.Mesh.Degree > 1) && len(spaceSwitches(s.Potential)) > 0 && s.lattice().jumps(s.Potential, s.end()):
		obstacle = "the potential jumps"
	}
	local := obstacle == ""
	switch {
	case local && s.MeanField.breeds():
		return s.breeding(), nil
	case local && s.Velocity != nil && s.Mesh.Degree == 0:
		return []method{s.fresh().carry, s.byElements}, nil
	case local && (s.Model == nil || s.Mesh.Degree > 1):
		return []method{s.byElements}, nil
	case s.Model == nil:
		return nil, pde.Refuse(s.driver(), "%s, which continuous elements cannot follow", obstacle)
	case s.Mesh.Degree > 1 && s.Mesh.Fixed():
		return nil, pde.Refuse("mesh.degree", "only degree 1 can be had, since %s: remove the degree", obstacle)
	case !local || s.Domain.Dim == 1 || s.Mesh.Fixed() || s.Mesh.Degree == 1 || s.Time.Step > 0 || s.Weight != nil || !s.suitsElements(ctx):
		return []method{s.fresh().carry, grids(s.budget())}, nil
	case s.Degenerate:
		return []method{grids(quickWork), s.byElements, grids(s.budget())}, nil
	}
	return []method{s.byElements, grids(s.budget())}, nil
}

// lattice returns one within the walls, or where the mass begins.
func (s *solver) lattice() *lattice {
	box := s.start.box
	if s.Domain.Bounded() {
		box = s.Domain.Shape.Bounds()
	}
	return newLattice(s.axesAbout(box, s.start.modes, 0.15), s.ground.Contains)
}

// suitsElements reports whether the coefficients are smooth, and no observable grows so fast that it is made in a far tail.
func (s *solver) suitsElements(ctx context.Context) bool {
	rough := func(f pde.Func) bool {
		return !s.polynomial(f, tameDegree) && (!f.IsFormula() ||
			slices.ContainsFunc(spaceSwitches(f), func(g pde.Func) bool { return s.space.MayVanish(ctx, []pde.Func{g}, 0, s.Time.Start, s.end()) }))
	}
	return !slices.ContainsFunc(s.coefficients(), rough) && !slices.ContainsFunc(s.observed(), s.growsFast) && s.start.faintness > faintest
}

// growsFast reports whether a formula has a pole, or outgrows the tame polynomials.
func (s *solver) growsFast(f pde.Func) bool {
	if !f.IsFormula() || s.polynomial(f, tameDegree) {
		return false
	}
	size := func(factor float64) float64 {
		from, to := s.space.Box.Min, s.space.Box.Max
		for k := range s.Domain.Dim {
			middle, half := s.start.box.Min[k]/2+s.start.box.Max[k]/2, s.start.box.Max[k]/2-s.start.box.Min[k]/2
			from[k], to[k] = max(from[k], middle-factor*half), min(to[k], middle+factor*half)
		}
		lo, hi := f.Bounds(from[:], to[:], s.Time.Start, s.end())
		return max(-lo, hi)
	}
	const far = 1 << 20
	return !(size(far*far) <= math.Pow(far, tameDegree)*size(far) && size(far) < 1e100)
}

// firstThatServes returns the first solution that meets the tolerance, or a refusal. Failing that it is
// the one that has got farthest, or is the most accurate.
func firstThatServes(ctx context.Context, methods []method, tolerance float64) (best *solution, failure error) {
	for k, solve := range methods {
		solution, err := solve(ctx)
		switch stop := (*pde.ToleranceError)(nil); {
		case solution == nil && err == nil:
			continue
		case !errors.As(err, &stop) && (err == nil || k == len(methods)-1 || ctx.Err() != nil):
			return solution, err
		case failure == nil || solution != nil && (best == nil || solution.beats(best, tolerance)) || best == nil && k == len(methods)-1:
			best, failure = solution, err
		}
		if ctx.Err() != nil {
			return best, pde.Overdue(ctx, failure)
		}
	}
	return best, failure
}

func (s *solution) beats(other *solution, tolerance float64) bool {
	if a, b := len(s.report.Frames), len(other.report.Frames); a != b || s.report.HasErrors != other.report.HasErrors {
		return a > b || a == b && s.report.HasErrors
	}
	_, mine := s.report.Worst(tolerance)
	_, theirs := other.report.Worst(tolerance)
	return mine < theirs
}
