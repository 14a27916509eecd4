package flow

import (
	"context"
	"math"
	"slices"
	"sync"

	"github.com/fempde/fempde/internal/par"
	"github.com/fempde/fempde/pde"
	"github.com/fempde/fempde/pde/internal/grading"
)

// plan chooses the family of meshes, by rough trial runs.
func (s *solver) plan(ctx context.Context) (err error) {
	s.Tell("finding the region", 0)
	s.family, s.rough, s.sharp = nil, make([]bool, len(s.Observables)), s.Potential == nil
	var axes []grading.Axis
	switch {
	case s.onGrids():
		axes, err = s.planGrids(ctx)
	case s.Domain.Dim == 1:
		return pde.Refuse("domain", "on the line, give an interval")
	default:
		axes, err = s.axesAbout(s.Domain.Shape.Bounds(), s.start.modes, 0), s.planTriangles(ctx)
	}
	if err != nil {
		return err
	}
	return s.judgeTextures(ctx, axes)
}

// judgeTextures finds the observables and coefficients that are not smooth, and puts grid lines on the kinks.
func (s *solver) judgeTextures(ctx context.Context, axes []grading.Axis) error {
	l, functions := sync.OnceValue(func() *lattice { return newLattice(axes, s.ground.Contains) }), slices.Concat(s.coefficients(), s.observed())
	textures, space := make([]texture, len(functions)), s.within(boxOf(axes))
	// switches reports whether a comparison, or the like, may switch within the region.
	switches := func(f pde.Func) bool { return space.MayVanish(ctx, []pde.Func{f}, 0, s.Time.Start, s.end()) }
	par.For(len(functions), 1, func(_, k, _ int) {
		if !s.polynomial(functions[k], tameDegree) {
			textures[k] = l().texture(functions[k], s.end())
		}
	})
	for k, observable := range textures[len(s.coefficients()):] {
		s.rough[k] = s.rough[k] || observable != smooth || slices.ContainsFunc(spaceSwitches(s.Observables[k].Func), switches)
	}
	roughest := slices.Max(textures[:len(s.coefficients())])
	s.kinked, s.irregular, s.jumps = s.Potential != nil && roughest != smooth, roughest >= kinked, roughest == broken
	g, ok := s.family.(*grids)
	if !ok || g.fixed != nil {
		return nil
	}
	// The coefficients' kinks come first. Without those, the start's get the lines.
	if roughest == smooth {
		if s.start.texture == smooth || s.Even || s.Degenerate {
			return nil
		}
		_, err := s.align(ctx, g, switches, s.LogInitial)
		return err
	}
	aligned, err := s.align(ctx, g, switches, s.coefficients()...)
	s.irregular = s.irregular && !aligned
	return err
}

// align puts grid lines on the functions' switches that lie across one axis. It reports
// whether there are some, all have their lines and stay there, and no other switches within the region.
func (s *solver) align(ctx context.Context, g *grids, switches func(pde.Func) bool, functions ...pde.Func) (bool, error) {
	aligned, count := !slices.ContainsFunc(spaceSwitches(functions...), func(f pde.Func) bool {
		return (f.Uses(pde.TimeAxis) || f.Uses(0) && f.Uses(1)) && switches(f)
	}), 0
	for k, a := range g.axes {
		kinks, err := s.space.Breaks(ctx, functions, s.Time.Start, k, a.Lo, a.Hi)
		if err != nil {
			return false, err
		}
		same := func(x, y float64) bool { return math.Abs(y-x) < 1e-9/a.Slope(x) }
		kinks = slices.DeleteFunc(slices.CompactFunc(kinks, same), func(x float64) bool { return same(x, a.Lo) || same(x, a.Hi) })
		aligned, count = g.alignWith(k, kinks, s.Even) && aligned, count+len(kinks)
	}
	return aligned && count > 0, nil
}

// spaceSwitches returns the functions' switches that depend on the place.
func spaceSwitches(functions ...pde.Func) []pde.Func {
	return slices.DeleteFunc(pde.Switches(functions...), func(f pde.Func) bool { return !f.Uses(0) && !f.Uses(1) })
}
