package langevin

import (
	"cmp"
	"context"
	"math"
	"slices"

	"github.com/fempde/fempde/internal/audit"
	"github.com/fempde/fempde/pde"
	"github.com/fempde/fempde/pde/internal/grading"
)

// What is much narrower than the cells can lie between the nodes of every grid, and no
// comparison of grids would show it. So it gets nodes of its own from the outset.

// detailReach is how far a detail's nodes stay dense, in the feature's own widths.
const detailReach = 3

// attendModes gives the axes details for the modes of a density that has several. A
// single mode is what the axes are aimed at.
func attendModes(axes []axis, d *density) {
	for i := 0; i < len(d.modes) && len(d.modes) > 1; i++ {
		for a, width := range d.modes[i].Width[:d.dim] {
			axes[a].attend(d.modes[i].At[a], width, detailReach*width)
		}
	}
}

// attendSources makes the cells twice as fine as the core's at the places in the tails where a
// result is made. Otherwise the first grids are too coarse there for the series in h².
func (d *design) attendSources(m *masses) {
	for a := range d.axes {
		axis := &d.axes[a]
		for _, x := range m.sources[a] {
			const mostCoarser = 8 // beyond which the tail is a heavy one, and smooth on the cells' scale
			if want, have := axis.target.Peak, axis.density(x); have < want && mostCoarser*have > want {
				axis.details = append(axis.details, grading.Focus{Centre: x, Width: axis.target.Width / 2, Peak: 2*want - have})
			}
		}
	}
}

// attendSizes gives the axes details wherever their cells are too wide for the audit's sizes.
func attendSizes(axes []axis, sizes *audit.Sizes) {
	for a := range axes {
		pieces := sizes.Along(a)
		slices.SortStableFunc(pieces, func(p, q audit.Piece) int { return cmp.Compare(p.Size, q.Size) })
		for _, piece := range pieces {
			axes[a].attend((piece.From+piece.To)/2, piece.Size, detailReach*piece.Size)
		}
	}
}

// features audits terms at time t on a box, where places count by a weight. So does all of
// the way from a start of its own to the marginals, whose coordinates begin at the first.
func (d *design) features(ctx context.Context, m *masses, first, dim int, w weight, t float64, terms ...audit.Term) (all []*audit.Sizes, err error) {
	q := audit.Query{Terms: terms, Start: t, End: t, Tolerance: d.problem.Target(),
		Weight: w.log, LogMass: func(_, _ float64) float64 { return w.logMass }}
	if m.start != nil && d.problem.moves() && !w.isStart {
		way := slices.Clone(m.cores)
		way.include(m.start.core)
		corners := way[first:][:dim].corners()
		q.Core = &corners
	}
	for _, b := range betweenBreaks(d.axes[first:][:dim]) {
		sizes, err := audit.Within(dim, b.corners()).Features(ctx, q)
		if err != nil {
			return nil, err
		}
		all = append(all, sizes)
	}
	return all, nil
}

// betweenBreaks cuts the axes' region at their breaks, since a jump that is on the cells' faces needs no finer cells.
func betweenBreaks(axes []axis) []box {
	// The boxes stay a hair clear of a break, in cells, and of its rounding.
	const hair, rounding, mostBoxes = 1e-9, 1e-13, 200
	boxes := []box{nil}
	for _, a := range axes {
		ends := a.ends()
		if len(boxes)*len(ends) > mostBoxes {
			ends = []float64{a.lo, a.hi}
		}
		gap := func(x float64) float64 {
			if slices.Contains(a.cusps, x) { // where a pole must be seen to be one
				return 0
			}
			return hair/a.density(x) + rounding*math.Abs(x)
		}
		var longer []box
		for _, b := range boxes {
			for i, hi := range ends[1:] {
				longer = append(longer, append(slices.Clone(b), interval{ends[i] + gap(ends[i]), hi - gap(hi)}))
			}
		}
		boxes = longer
	}
	return boxes
}

// attendFeatures gives the axes details for the narrow features of the marginals, the cost and the start.
func (d *design) attendFeatures(ctx context.Context, m *masses) error {
	p := d.problem
	attend := func(first, dim int, w weight, terms ...audit.Term) error {
		all, err := d.features(ctx, m, first, dim, w, p.Time.Start, terms...)
		for _, sizes := range all {
			attendSizes(d.axes[first:][:dim], sizes)
		}
		return err
	}
	for k, own := range m.marginals {
		if err := attend(k*own.dim, own.dim, weight{log: own.Log, logMass: own.mass.Log - m.lifts[k]}, audit.Term{Func: own.Log}); err != nil {
			return err
		}
	}
	for _, w := range m.weights {
		// The cost shapes the plan, and its mean is a result.
		terms := []audit.Term{{Func: p.Cost, Scale: m.costScale}}
		if p.Epsilon > 0 {
			terms = append(terms, audit.Term{Func: p.Cost.Scaled(-1 / p.Epsilon)})
		}
		if w.isStart {
			terms = append(terms, audit.Term{Func: w.log})
		}
		if err := attend(0, len(d.axes), w, terms...); err != nil {
			return err
		}
	}
	return nil
}

// auditFeaturesOf returns the sizes that observable i asks for, under each weight and in each frame.
func (d *design) auditFeaturesOf(ctx context.Context, m *masses, i int) (all []*audit.Sizes, err error) {
	f := d.problem.Observables[i].Func
	for _, w := range m.weights {
		for _, t := range d.problem.timesOf(f) {
			if math.IsInf(w.scales[i], 1) { // it is zero
				continue
			}
			sizes, err := d.features(ctx, m, 0, len(d.axes), w, t, audit.Term{Func: f, Scale: w.scales[i]})
			if err != nil {
				return nil, err
			}
			all = append(all, sizes...)
		}
	}
	return all, nil
}

// shows reports whether the axes' cells are narrow enough for the audit's sizes.
func (d *design) shows(sizes *audit.Sizes) bool {
	for a := range d.axes {
		if slices.ContainsFunc(sizes.Along(a), func(p audit.Piece) bool { return !d.axes[a].shows((p.From+p.To)/2, p.Size) }) {
			return false
		}
	}
	return true
}

// timesOf returns the frames' times, or just one if f does not read the time.
func (p *Problem) timesOf(f pde.Func) []float64 {
	if f.Uses(pde.TimeAxis) {
		return p.Time.Frames()
	}
	return p.Time.Frames()[:1]
}
