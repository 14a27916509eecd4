package langevin

import (
	"math"
	"slices"
	"sync"

	"gonum.org/v1/gonum/floats"

	"github.com/fempde/fempde/internal/simd"
	"github.com/fempde/fempde/pde"
	"github.com/fempde/fempde/pde/internal/grading"
	"github.com/fempde/fempde/pde/langevin/internal/band"
	"github.com/fempde/fempde/pde/langevin/internal/slab"
)

// tiled is a solution by elements: each frame on tiles of its own, and the plan by its potentials.
type tiled struct {
	frames []band.Density
	// lines has the nodes of the potentials. Both are nil at ε = 0.
	lines      []line
	potentials [][]float64
}

// solution returns the run as one, or nil if it has no frame.
func (p *passage) solution(problem *Problem) *Solution {
	if p.frames == nil {
		return nil
	}
	t := &tiled{frames: p.frames}
	if p.plan != nil {
		t.lines, t.potentials = p.plan.lines, p.plan.potentials
	}
	s := t.solution(problem, &p.report)
	s.report.NoteUnaudited(problem.functions()...)
	if problem.Exact.LogDensity != nil {
		s.stored().annotate(problem, s.report)
	}
	return s
}

func (t *tiled) solution(p *Problem, report *pde.Report) *Solution {
	return &Solution{problem: p, report: report, tiled: t, stored: sync.OnceValue(func() *store { return t.store(p) })}
}

// store returns all frames and the plan on one grid.
func (t *tiled) store(p *Problem) *store {
	s := &store{grid: fullGrid([]line{t.common(p, 0), t.common(p, 1)})}
	volumes, columns := s.volumes(), len(s.lines[1].Nodes)
	keep := func(density []float64) []float64 {
		simd.OpMax.Apply(density, density, []float64{0}, nil)
		floats.Scale(1/floats.Dot(density, volumes), density)
		return density
	}
	for _, frame := range t.frames {
		density := make([]float64, s.size)
		for i, row := range frame.On(s.lines[0].Nodes, s.lines[1].Nodes) {
			copy(density[i*columns+row.First:], row.Values)
		}
		s.densities = append(s.densities, keep(density))
	}
	if t.lines == nil {
		return s
	}
	var logs [][]float64
	for k, l := range t.lines {
		s.potentials, logs = append(s.potentials, l.interpolate(t.potentials[k], s.lines[k].Nodes)), append(logs, p.logMarginal(k, l, s.lines[k].Nodes))
		floats.AddScaled(logs[k], 1/p.Epsilon, s.potentials[k])
	}
	plan := slab.OuterSum(nil, logs...)
	floats.AddScaled(plan, -1/p.Epsilon, s.tabulate(p.Cost, p.Time.Start))
	s.plan = keep(exponentials(plan))
	return s
}

// common returns a line along axis a on which every frame and the plan can be summed and drawn.
func (t *tiled) common(p *Problem, a int) line {
	// Sums need cells about as wide as a ridge, which is widest of the elements'. A picture
	// needs fewest of them, and is no better for more than enough.
	const widest, fewest, enough = 2.5, 90, 250
	lines := []grading.Line{}
	for _, frame := range t.frames {
		lines = append(lines, frame.Axes[a].Line)
	}
	if p.Mesh.Fixed() {
		return line{Line: lines[0]}
	}
	if t.lines != nil {
		lines = append(lines, grading.Line{Nodes: t.lines[a].Nodes, Widths: floats.ScaleTo(make([]float64, len(t.lines[a].Widths)), 1/widest, t.lines[a].Widths)})
	}
	var places []float64
	for _, l := range lines {
		places = append(places, l.Nodes...)
	}
	slices.Sort(places)
	sizes, cells := slices.Repeat([]float64{math.Inf(1)}, len(places)), 0.0
	for i, x := range places {
		for _, l := range lines {
			sizes[i] = min(sizes[i], l.Widths[l.Nearest(x)])
		}
		cells += (x - places[max(0, i-1)]) / sizes[i]
	}
	floats.Scale(cells/max(fewest, min(cells, max(enough, cells/widest))), sizes)
	first, last := lines[0], len(lines[0].Nodes)-1
	return line{Line: grading.Fit(first.Nodes[0]-first.Widths[0]/2, first.Nodes[last]+first.Widths[last]/2, places, sizes, p.Target())}
}
