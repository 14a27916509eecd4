package flow

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"slices"

	"github.com/fempde/fempde/internal/audit"
	"github.com/fempde/fempde/mesh"
	"github.com/fempde/fempde/pde"
	"github.com/fempde/fempde/pde/evolve"
	"github.com/fempde/fempde/pde/internal/grading"
)

// A thin barrier, a narrow window or a short pulse can slip between the nodes or the steps
// of every level, which then all agree on a wrong answer. The audit says how small cells and
// steps must be to show them, and the trial runs then add what the density needs.

const (
	// hiddenFrom is the size of a cell of level 0, in the sizes that the audit asks for, from which
	// it is refined, and hopelessFrom that from which the finer levels might all miss a feature.
	hiddenFrom, hopelessFrom = 2, 6
	// Tails are heavy if they reach heavyTails times as far as the bulk.
	heavyTails = 10
	// mostFoci bounds the places toward which an axis is graded.
	mostFoci = 1000
	// mostAudited bounds the frames at which an observable that moves is audited one by one.
	mostAudited = 200
)

// window names an observable in a frame, or in all frames if its time is infinite.
type window struct {
	observable int
	time       float64
}

func (s *solver) windowsOf(k int, t float64) []audit.Piece {
	if pieces, ok := s.windows[window{k, t}]; ok {
		return pieces
	}
	return s.windows[window{k, math.Inf(1)}]
}

// within returns the audit's space for a region.
func (s *solver) within(box mesh.Box) *audit.Space {
	if s.Domain.Bounded() {
		return s.space
	}
	return audit.Within(s.Domain.Dim, audit.BoxOf(box))
}

// query returns an audit of the whole run, in which a place counts by its share of the grid's cells,
// and the less the farther it is beyond the bulk of the mass.
func (s *solver) query(axes []grading.Axis, terms ...audit.Term) audit.Query {
	core := audit.BoxOf(s.bulk)
	q := audit.Query{Terms: terms, Start: s.Time.Start, End: s.end(), Tolerance: s.Target(), Core: &core}
	if !slices.ContainsFunc(terms, func(term audit.Term) bool { return term.Func.Uses(pde.TimeAxis) }) {
		q.End = q.Start
	}
	logCells := 0.0
	for _, a := range axes {
		logCells += math.Log(a.Span())
	}
	q.LogMass = func(_, _ float64) float64 { return logCells }
	q.Weight = func(out []float64, x pde.Points, _ float64) {
		for i := range out {
			slope := 1.0
			for k, a := range axes {
				slope *= a.Slope(x[k][i]) / (1 + max(0, core.Min[k]-x[k][i], x[k][i]-core.Max[k])/(core.Max[k]-core.Min[k]))
			}
			out[i] = math.Log(slope)
		}
	}
	return q
}

// coefficientQuery audits what drives the density. A drift counts by the rise of its potential across the bulk.
func (s *solver) coefficientQuery(axes []grading.Axis) audit.Query {
	terms := []audit.Term{{Func: s.Weight}}
	if s.Potential != nil {
		terms = append(terms, audit.Term{Func: s.Potential.Scaled(-1 / s.Temperature)})
	}
	for k, b := range s.Drift {
		terms = append(terms, audit.Term{Func: b, Scale: s.diffusivityAcross(k) / (s.bulk.Max[k] - s.bulk.Min[k])})
	}
	if s.Model == nil {
		terms = append(terms, audit.Term{Func: s.Reaction, Scale: 1 / (s.end() - s.Time.Start)})
		for k, entry := range s.Diffusion.Components(2*s.Domain.Dim - 1) {
			box := boxOf(axes)
			if least, _ := entry.Bounds(box.Min[:], box.Max[:], s.Time.Start, s.end()); k == 1 || entry.IsFormula() && !(least > 0) {
				terms = append(terms, audit.Term{Func: entry, Scale: s.diffusivityAcross(k/2) / s.Temperature})
			} else {
				terms = append(terms, audit.Term{Func: entry.LogAbs()})
			}
		}
	}
	q := s.query(axes, terms...)
	if q.Along = audit.CellsAndSteps; s.Autonomous {
		q.End = q.Start
	}
	return q
}

// diffusivityAcross returns the typical diffusivity or, if there is less, one that would hardly widen the bulk along an axis in the whole run.
func (s *solver) diffusivityAcross(k int) float64 {
	const slight = 1e-3
	if s.Diffusion == nil {
		return s.Temperature
	}
	length := slight * (s.bulk.Max[k] - s.bulk.Min[k])
	return max(s.diffusivity[1], min(length*length/(s.end()-s.Time.Start), math.MaxFloat32))
}

// pulsesOf returns the stretches of time that need steps shorter than the longest.
func pulsesOf(sizes *audit.Sizes, longest float64) (pulses []evolve.Pulse) {
	for _, p := range sizes.Along(pde.TimeAxis) {
		if p.Size < longest {
			pulses = append(pulses, evolve.Pulse{From: p.From, To: p.To, Step: p.Size})
		}
	}
	return pulses
}

// startQuery audits the start, where places count by its own mass.
func (s *solver) startQuery(axes []grading.Axis) audit.Query {
	q := s.query(axes, audit.Term{Func: s.LogInitial})
	q.End, q.Core, q.Weight, q.LogMass = q.Start, nil, s.LogInitial, func(_, _ float64) float64 { return s.start.logMass + math.Log(s.start.faintness) }
	return q
}

// auditTime sets the timeline, given the sizes that the coefficients ask for within a region.
func (s *solver) auditTime(ctx context.Context, axes []grading.Axis, sizes *audit.Sizes) (err error) {
	if s.timeline = (evolve.Timeline{MaxStep: s.maxStep()}); s.timeline.MaxStep == 0 {
		return nil
	}
	space := s.within(boxOf(axes))
	if s.Rule.Uses(pde.TimeAxis) {
		q := s.coefficientQuery(axes)
		q.Terms, q.End, q.Along = append(q.Terms, audit.Term{Func: s.Rule.LogAbs().Embedded(s.Domain.Dim, 0)}), s.end(), audit.Steps
		if sizes, err = space.Features(ctx, q); err != nil {
			return err
		}
	}
	s.timeline.Pulses = pulsesOf(sizes, s.timeline.MaxStep)
	s.timeline.Breaks, err = space.Breaks(ctx, append(slices.Clone(s.coefficients()), s.Weight, s.Rule), s.Time.Start, pde.TimeAxis, s.Time.Start, s.end())
	return err
}

// auditSpace returns the sizes that the cells need. On the line it leaves the observables' features
// to quadrature, and sets the windows for that. It also sets the timeline.
func (s *solver) auditSpace(ctx context.Context, axes []grading.Axis) (all []*audit.Sizes, err error) {
	s.unresolved = 0
	space, queries := s.within(boxOf(axes)), []audit.Query{s.coefficientQuery(axes)}
	if s.LogInitial != nil {
		queries = append(queries, s.startQuery(axes))
	}
	for _, q := range queries {
		sizes, err := space.Features(ctx, q)
		if err != nil {
			return nil, err
		}
		all, s.unresolved = append(all, sizes), max(s.unresolved, sizes.Unresolved)
	}
	s.windows = map[window][]audit.Piece{}
	for k, o := range s.Observables {
		// On a grid, the first trial shows the sizes of the observables.
		if s.plain(o) || s.scales == nil && s.onGrids() {
			continue
		}
		q, times := s.query(axes, audit.Term{Func: o.Func, Scale: s.scaleOf(ctx, k, space)}), []float64{math.Inf(1)}
		if q.End > q.Start && o.Func.IsFormula() && len(s.frames) <= mostAudited {
			times = s.frames
		}
		for _, t := range times {
			if t < math.Inf(1) {
				q.Start, q.End = t, t
			}
			sizes, err := space.Features(ctx, q)
			if err != nil {
				return nil, err
			}
			if s.unresolved = max(s.unresolved, sizes.Unresolved); len(axes) > 1 {
				all = append(all, sizes)
			} else if pieces := sizes.Along(0); slices.ContainsFunc(pieces, func(p audit.Piece) bool { return hides(axes[0], p) }) {
				s.windows[window{k, t}], s.rough[k] = pieces, true
			}
		}
	}
	return all, s.auditTime(ctx, axes, all[0])
}

// scaleOf returns the size of observable k's expectation, as far as the trials have shown it.
// Without one, it is the mean size of the observable in the region.
func (s *solver) scaleOf(ctx context.Context, k int, space *audit.Space) float64 {
	const least = 1e-300
	if k < len(s.scales) && s.scales[k] > 0 {
		return s.scales[k]
	}
	box := mesh.Box{Min: [2]float64(space.Box.Min[:]), Max: [2]float64(space.Box.Max[:])}
	made, err := space.Expectation(ctx, audit.Density{Log: s.bowl("0", box), Time: s.end(), Depth: 1}, s.Observables[k])
	if err != nil {
		return 1 // it has a pole, which no mesh overlooks
	}
	for k := range space.Dim {
		made.Log -= math.Log(box.Max[k] - box.Min[k])
	}
	return max(least, math.Exp(made.Log))
}

// featuresAlong returns, for each axis, the stretches that need cells of some size.
func (s *solver) featuresAlong(ctx context.Context, axes []grading.Axis) ([][]audit.Piece, error) {
	all, err := s.auditSpace(ctx, axes)
	pieces := make([][]audit.Piece, len(axes))
	for k := range axes {
		for _, sizes := range all {
			pieces[k] = append(pieces[k], sizes.Along(k)...)
		}
		slices.SortStableFunc(pieces[k], func(a, b audit.Piece) int { return cmp.Compare(a.Size, b.Size) })
	}
	return pieces, err
}

// coarsest returns the place in a stretch where the axis's cells are longest, and their length on level 0.
func coarsest(a grading.Axis, p audit.Piece) (at, cell float64) {
	const samples = 4
	for i := range samples + 1 {
		x := p.From + (p.To-p.From)*float64(i)/samples
		if length := 1 / (cellsPerLength * a.Slope(x)); length > cell {
			at, cell = x, length
		}
	}
	return at, cell
}

// hides reports whether the cells of level 0 are too long for a stretch.
func hides(a grading.Axis, p audit.Piece) bool {
	_, cell := coarsest(a, p)
	return cell > hiddenFrom*p.Size
}

// showFeatures grades the axes toward the features that they would hide. It gives up
// if a grid with all of those would have too many cells.
func (s *solver) showFeatures(ctx context.Context, g *grids) error {
	pieces, err := s.featuresAlong(ctx, g.axes)
	if err != nil {
		return err
	}
	for k := range g.axes {
		a := &g.axes[k]
		for _, p := range pieces[k] {
			if !hides(*a, p) || len(a.Foci) > mostFoci {
				continue
			}
			if s.Even {
				a.Flatten(1 / (cellsPerLength * hiddenFrom * p.Size))
			} else { // a slight focus, since the trials add what the density needs
				a.Foci = append(a.Foci, grading.Focus{Centre: (p.From + p.To) / 2, Width: max(2*p.Size, p.To-p.From), Peak: 1 / (cellsPerLength * p.Size)})
			}
		}
	}
	for k, cells := range cellsFor(g.axes) {
		for _, p := range pieces[k] {
			at, cell := coarsest(g.axes[k], p)
			if !s.Mesh.Fixed() && p.Size < finestLength/100*math.Abs(at) {
				return &pde.ToleranceError{Limit: fmt.Sprintf("a formula has a feature about %.1g wide at %c = %.6g, where floats are too coarse for a mesh of it: widen it", p.Size, "xy"[k], at)}
			}
			if !s.Mesh.Fixed() && cell*cellsPerLength*g.axes[k].Span()/float64(cells) > hopelessFrom*p.Size {
				if a := g.axes[k]; s.Even && a.Hi-a.Lo > heavyTails*(s.bulk.Max[k]-s.bulk.Min[k]) {
					return &pde.ToleranceError{Limit: fmt.Sprintf("the tails reach over a length of %.2g, too far for the even grid that a kernel needs: cut off the start's tails", a.Hi-a.Lo)}
				}
				return tooThin(p.Size, fmt.Sprintf("%c = %.6g", "xy"[k], at))
			}
		}
	}
	return nil
}

// showFeaturesOn is showFeatures for triangles.
func (s *solver) showFeaturesOn(ctx context.Context, m *mesh.Mesh) (*mesh.Mesh, error) {
	all, err := s.auditSpace(ctx, s.axesAbout(m.Bounds(), s.start.modes, 0))
	if err != nil {
		return nil, err
	}
	sizeIn := func(m *mesh.Mesh, c int) float64 {
		box, size := emptyBox(), math.Inf(1)
		for _, v := range m.Cell(c) {
			box.Include([2]float64(m.Point(v)))
		}
		for _, sizes := range all {
			in := sizes.In(audit.BoxOf(box))
			size = min(size, in[0], in[1])
		}
		return size
	}
	if m, err = refineUntil(m, func(m *mesh.Mesh, c int) bool { return m.Diameter(c) > hiddenFrom*sizeIn(m, c) }); err != nil {
		return nil, err
	}
	for c := 0; c < m.NumCells() && !s.Mesh.Fixed(); c++ {
		if size, centre := sizeIn(m, c), m.Centroid(c); m.Diameter(c) > hopelessFrom*size {
			return nil, tooThin(size, audit.Format(centre[:]))
		}
	}
	return m, nil
}

// tooThin gives up on a feature that no mesh within the limits is sure to see.
func tooThin(size float64, place string) error {
	return &pde.ToleranceError{Limit: fmt.Sprintf("a formula has a feature about %.1g wide at %s, and there are too many such places for a mesh to follow: widen it", size, place)}
}
