package flow

import (
	"context"
	"slices"

	"github.com/fempde/fempde/internal/par"
	"github.com/fempde/fempde/pde"
)

// plan chooses the family of meshes, by rough trial runs.
func (s *solver) plan(ctx context.Context) (err error) {
	s.Tell("finding the region", 0)
	s.family, s.rough, s.sharp, s.pulses = nil, nil, s.Potential == nil, s.findPulses()
	var axes []axis
	switch {
	case s.onGrids():
		axes, err = s.planGrids(ctx)
	case s.Domain.Dim == 1:
		return pde.Refuse("domain", "on the line, give an interval")
	default:
		axes, err = s.axesAbout(s.Domain.Shape.Bounds(), s.start.modes, 0), s.planTriangles(ctx)
	}
	if ctx.Err() != nil {
		return &pde.ToleranceError{Limit: "the run was interrupted before its first frame"}
	}
	if err != nil {
		return err
	}
	s.judgeTextures(newLattice(axes, s.ground.Contains))
	if s.Domain.Dim == 1 {
		s.noteWindows(axes[0])
	}
	return nil
}

// noteWindows marks for quadrature the observables' details that are shorter than a cell.
func (s *solver) noteWindows(a axis) {
	var found []detail
	found, s.windowsMove = s.findWindows(boxOf([]axis{a}))
	s.windows = map[int][]detail{}
	for _, d := range found {
		if d.length*cellsPerLength*a.Slope(d.at[0]) < 1 {
			s.rough[d.of], s.windows[d.of] = true, append(s.windows[d.of], d)
		}
	}
}

// judgeTextures finds the observables and coefficients that are not smooth.
func (s *solver) judgeTextures(l *lattice) {
	functions := slices.Concat(s.coefficients(), s.observed())
	textures := make([]texture, len(functions))
	par.For(len(functions), 1, func(_, k, _ int) { textures[k] = l.texture(functions[k], s.frames[len(s.frames)-1]) })
	for _, observable := range textures[len(s.coefficients()):] {
		s.rough = append(s.rough, observable != smooth)
	}
	roughest := slices.Max(textures[:len(s.coefficients())])
	s.kinked, s.irregular = s.Potential != nil && roughest != smooth, roughest >= kinked
	if g, ok := s.family.(*grids); ok && roughest != smooth && g.fixed == nil && s.pinKinks(g) {
		s.irregular = false
	}
}
