package flow

import (
	"context"
	"math"
	"slices"

	"github.com/fempde/fempde/internal/region"
	"github.com/fempde/fempde/mesh"
	"github.com/fempde/fempde/pde"
	"github.com/fempde/fempde/pde/internal/grading"
)

// axesAbout returns a first guess at axes for a density with the given box and
// modes. They reach beyond the box by pad times its length, but not past a wall.
func (s *solver) axesAbout(box mesh.Box, modes []region.Mode, pad float64) []grading.Axis {
	axes := make([]grading.Axis, s.Domain.Dim)
	for k := range axes {
		length := box.Max[k] - box.Min[k]
		a := grading.Axis{Lo: box.Min[k] - pad*length, Hi: box.Max[k] + pad*length}
		if s.Domain.Shape != nil {
			walls := s.Domain.Shape.Bounds()
			a.Lo, a.Hi = max(a.Lo, walls.Min[k]), min(a.Hi, walls.Max[k])
		}
		a.Foci = []grading.Focus{{Centre: (box.Min[k] + box.Max[k]) / 2, Width: length / 3, Peak: 10 / length}}
		for _, mode := range modes[:min(len(modes), mostModes)] {
			if width := max(mode.Width, 1e-9*length); a.Slope(mode.At[k]) < 0.5/width {
				a.FocusOn(mode.At[k], width)
			}
		}
		axes[k] = a
	}
	return axes
}

const (
	// cellsPerLength is the resolution of trial runs, and of level 0 in the plane.
	cellsPerLength = 2
	// maxTrials bounds the trial runs, and maxTrialCells their cells.
	maxTrials     = 24
	maxTrialCells = 14_000
	// mostExtensions is how often an axis may be extended: some 10¹⁶-fold in all.
	mostExtensions = 16
	// mostChases is the same for a drift that runs away with the mass.
	mostChases = 3
	// underResolved is the ratio of need to resolution that calls for another trial.
	underResolved = 1.6
	// sharpFrom is the ratio of the drift's need to the solution's that calls for the second flux.
	sharpFrom = 2.5
	// fringeLengths is the fringe's thickness, in ξ.
	fringeLengths = 0.6
)

// bonus multiplies the cells on the line, where they cost next to nothing.
func bonus(dim int) int {
	if dim == 1 {
		return 3
	}
	return 1
}

// cellsFor returns the cells along each axis for a trial run.
func cellsFor(axes []grading.Axis) []int {
	cells, total := make([]float64, len(axes)), 1.0
	for k, a := range axes {
		cells[k] = cellsPerLength * a.Span()
		total *= cells[k]
	}
	shrink := math.Pow(min(1, maxTrialCells/total), 1/float64(len(axes)))
	counts := make([]int, len(axes))
	for k := range counts {
		counts[k] = firstMultiple * max(3, int(math.Round(cells[k]*shrink/firstMultiple)))
	}
	return counts
}

// planGrids repeats a trial run until its grid holds and resolves the solution.
func (s *solver) planGrids(ctx context.Context) ([]grading.Axis, error) {
	g := &grids{axes: s.firstAxes(), admit: s.admit}
	var d *demand
	// held holds the far places at which observables are made.
	held := emptyBox()
	for trial, settled := 0, false; ; trial++ {
		rough := slices.Clone(s.rough)
		if err := s.showFeatures(ctx, g); err != nil && d != nil && d.unheld != "" && ctx.Err() == nil {
			return nil, s.unheld(ctx, d) // the region has been chasing it
		} else if err != nil {
			return nil, err
		}
		// A trial that has missed an observable says nothing of where that is made.
		missed := trial == 1 && slices.Contains(s.scales, 0) || !slices.Equal(rough, s.rough)
		if settled && !missed || trial == maxTrials {
			break
		}
		cells := cellsFor(g.axes)
		d = newDemand(newTensor(g.axes, func(k int) int { return cells[k] }))
		if err := s.trial(ctx, d.net, d.add); err != nil {
			return nil, err
		}
		if trial > 0 && d.time < s.end()-1e-9*(s.end()-s.Time.Start) {
			break // a run that has failed shows only part of the need, and the levels will say why it did
		}
		copy(rough, s.rough)
		if err := s.lookBeyond(ctx, d, &held); err != nil {
			return nil, err
		}
		if extensions := slices.Max(g.extensions[:]); d.overflows || extensions == mostExtensions && d.reachesEdge() ||
			extensions >= mostChases && d.runaway {
			return nil, s.unheld(ctx, d)
		}
		rarity := s.rarity
		s.rarity = d.followTails()
		settled = s.regrade(g, d) && (rarity < 1 || s.rarity == 1) && slices.Equal(rough, s.rough) || s.Mesh.Fixed() && s.Domain.Shape != nil
	}
	if s.Domain.Shape == nil {
		if err := s.holdTargets(ctx, g); err != nil {
			return nil, err
		}
	}
	for _, cells := range cellsFor(g.axes) {
		g.units = append(g.units, bonus(len(g.axes))*cells/firstMultiple)
	}
	if s.family = g; s.Mesh.Fixed() {
		s.sharp = false
		return g.axes, s.fixGrid(g)
	}
	s.explicit = s.prefersExplicit(ctx, g, d.travel)
	return g.axes, nil
}

// unheld refuses a problem that no finite region holds.
func (s *solver) unheld(ctx context.Context, d *demand) error {
	k := slices.IndexFunc(s.Observables, func(o pde.Observable) bool { return pde.Observables+"."+o.Name == d.unheld })
	if k >= 0 && !d.overflows && s.LogInitial.IsFormula() && !s.infinite(ctx, s.LogInitial, s.Time.Start, s.Observables[k]) &&
		!(s.infinite(ctx, s.gaussian(d), s.end(), s.Observables[k]) && s.inherits(ctx, s.Observables[k])) {
		return &pde.ToleranceError{Limit: d.unheld + " is made so far out in the tails that no mesh holds it: cut it off, or ask for a looser tolerance"}
	}
	if d.unheld != "" {
		return pde.Refuse(d.unheld, "it is not integrable under the density, or overflows in its tails: remove it, or bound the domain")
	}
	return pde.Refuse(s.Equation, "either the drift is not confining and the mass escapes to infinity, or the start's tails make the free energy not integrable: change that, or bound the domain")
}

func (s *solver) firstAxes() []grading.Axis {
	pad := 0.4
	if s.Even {
		pad = 0.12
	}
	axes := s.axesAbout(s.start.box, s.start.modes, pad)
	for k := range axes {
		if a := &axes[k]; s.Domain.Shape != nil {
			a.Lo, a.Hi = s.Domain.Shape.Bounds().Min[k], s.Domain.Shape.Bounds().Max[k]
		} else if s.Even {
			a.Flatten(a.Slope(s.start.modes[0].At[k]))
		}
	}
	return axes
}

// regrade fits the axes to a trial's demand, and reports whether the trial's own
// were good enough to believe it.
func (s *solver) regrade(g *grids, d *demand) (settled bool) {
	settled, g.core = true, d.reach
	sharp := false
	for k := range g.axes {
		old, nodes, need := g.axes[k], d.net.Axes[k], d.along(k, d.lengths, d.sections[k].lengths)
		a := &g.axes[k]
		if s.Domain.Shape == nil {
			if s.leaks() && d.trim(k, s.tail, s.room) {
				g.core.Min[k], g.core.Max[k] = d.reach.Min[k], d.reach.Max[k]
			} else if g.extend(k, nodes, need) {
				settled = false
			}
			a.Lo, a.Hi = g.core.Min[k], g.core.Max[k]
		}
		if s.Even {
			a.Flatten(slices.Max(need))
		} else {
			a.Fit(nodes, need)
		}
		if s.Domain.Shape == nil {
			g.addFringe(k)
		}
		for i, drift := range d.along(k, d.drift, d.sections[k].drift) {
			settled = settled && need[i] <= underResolved*old.Slope(nodes[i])
			sharp = sharp || drift > sharpFrom*a.Slope(nodes[i])
		}
		// Cells far out are large, and spread the tails too far.
		settled = settled && a.Hi-a.Lo > (old.Hi-old.Lo)/3
	}
	// The first flux would have smeared this trial.
	settled, s.sharp = settled && (s.sharp || !sharp), sharp || s.sharp && !settled
	return settled
}

// extend moves the core's ends along axis k outward wherever the mass reached the
// last nodes, and reports whether it did. What piled up there needs no resolving.
func (g *grids) extend(k int, nodes, need []float64) (extended bool) {
	const pile = 3
	last := len(nodes) - 1
	further := (nodes[last] - nodes[0]) * math.Pow(1.4, float64(g.extensions[k])) / 2
	if g.core.Min[k] <= nodes[0] {
		clear(need[:pile])
		g.core.Min[k], extended = nodes[0]-further, true
	}
	if g.core.Max[k] >= nodes[last] {
		clear(need[last+1-pile:])
		g.core.Max[k], extended = nodes[last]+further, true
	}
	if extended {
		g.extensions[k]++
	}
	return extended
}

func (g *grids) addFringe(k int) {
	a := &g.axes[k]
	a.Lo, a.Hi = a.Beyond(g.core.Min[k], -fringeLengths), a.Beyond(g.core.Max[k], fringeLengths)
}

// holdTargets extends the grids over each target that they nearly hold and
// resolve already. The others are normalised by quadrature.
func (s *solver) holdTargets(ctx context.Context, g *grids) error {
	core := g.core
	for t, target := range s.targets {
		if target.apart = false; !g.nearlyHolds(target) {
			if err := s.integrate(ctx, target, t); err != nil {
				delete(s.targets, t)
			}
			continue
		}
		for k := range g.axes {
			core.Min[k], core.Max[k] = min(core.Min[k], target.box.Min[k]), max(core.Max[k], target.box.Max[k])
		}
	}
	g.core = core
	for k := range g.axes {
		g.addFringe(k)
	}
	return ctx.Err()
}

func (g *grids) nearlyHolds(target *target) bool {
	for k, a := range g.axes {
		if a.Xi(max(a.Hi, target.box.Max[k]))-a.Xi(min(a.Lo, target.box.Min[k])) > 1.2*a.Span() ||
			a.Xi(target.box.Max[k])-a.Xi(target.box.Min[k]) < grading.LeastSpan {
			return false
		}
		for _, mode := range target.survey.Modes {
			if mode.Singular || a.Slope(mode.At[k])*mode.Width < 0.5 {
				return false
			}
		}
	}
	return true
}

// fixGrid makes the family the one even grid that the settings ask for.
func (s *solver) fixGrid(g *grids) error {
	var shape mesh.Shape = mesh.Interval{Min: g.axes[0].Lo, Max: g.axes[0].Hi}
	if len(g.axes) == 2 {
		shape = mesh.Rectangle(boxOf(g.axes))
	}
	m, err := s.fixedMesh(shape)
	if err != nil {
		return err
	}
	row := 0
	for v := range int32(m.NumVertices()) {
		if m.Dim == 1 || m.Point(v)[1] == m.Points[1] {
			row++
		}
	}
	g.fixed = []int{row - 1, m.NumVertices()/row - 1}[:m.Dim]
	if slices.Min(g.fixed) < 2 {
		return pde.Refuse("mesh", "the grid has a single cell along an axis: use a finer mesh")
	}
	for k := range g.axes {
		g.axes[k].Flatten(0)
	}
	return nil
}
