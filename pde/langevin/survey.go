package langevin

import (
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"

	"github.com/fempde/fempde/internal/region"
	"github.com/fempde/fempde/mesh"
	"github.com/fempde/fempde/pde"
)

// interval is a range of one coordinate, and a box has one for each.
type interval struct{ lo, hi float64 }

type box []interval

func (v interval) centre() float64 { return (v.lo + v.hi) / 2 }
func (v interval) half() float64   { return (v.hi - v.lo) / 2 }

func (v interval) hull(w interval) interval { return interval{min(v.lo, w.lo), max(v.hi, w.hi)} }

func boxOf(b mesh.Box, dim int) box {
	return box{{b.Min[0], b.Max[0]}, {b.Min[1], b.Max[1]}}[:dim]
}

// coreDepth is how far the log-density falls within its core: for a Gaussian, at
// two standard deviations.
const coreDepth = 2

// terrain is where the marginals and the start have their mass.
type terrain struct {
	problem *Problem
	surveys []*region.Survey
	// core and startCore are the cores of the marginals and of the start, if any.
	core, startCore box
	// startSeed is where the search for the start's mass begins.
	startSeed box
	// modes are the start's, heaviest first.
	modes []mode
}

// logDensity returns −U for marginal k.
func (p *Problem) logDensity(k int) pde.Func {
	return func(out []float64, x pde.Points, t float64) {
		p.Marginals[k].Potential(out, x, t)
		floats.Scale(-1, out)
	}
}

// survey finds the mass, and refuses a marginal or a start that is no density.
func survey(p *Problem) (*terrain, error) {
	t := &terrain{problem: p}
	for k := range p.Marginals {
		density := region.Density{Key: marginalKey(k), Log: p.logDensity(k), Time: p.Time.Start}
		s, core, err := findCore(density, p.Dimension)
		if err != nil {
			return nil, err
		}
		t.surveys, t.core = append(t.surveys, s), append(t.core, core...)
	}
	if p.LogInitial == nil {
		return t, nil
	}
	const seedDepth, seedCores = 20, 8
	for _, core := range t.core {
		t.startSeed = append(t.startSeed, interval{core.centre() - seedCores*core.half(), core.centre() + seedCores*core.half()})
	}
	if p.Domain.Dim == 2 {
		seed, _, err := region.Extent(pde.Plane(), region.Density{Key: initialKey, Log: p.LogInitial, Time: p.Time.Start}, seedDepth)
		if err != nil {
			return nil, err
		}
		t.startSeed = boxOf(seed, 2)
	}
	t.modes = t.startModes()
	core, _, _, err := t.enclose(coreDepth)
	t.startCore = core
	return t, err
}

// findCore surveys a marginal, and returns the box about the top of its heaviest mode
// and of any other that has a fair share of the mass.
func findCore(density region.Density, dim int) (*region.Survey, box, error) {
	const fairShare = 5 // in logarithms
	ground, err := region.NewGround(pde.Domain{Dim: dim})
	if err != nil {
		return nil, nil, err
	}
	s, err := ground.Survey(density)
	if err != nil {
		return nil, nil, err
	}
	top := s.Top
	for _, mode := range s.Modes {
		if mode.LogMass > s.Modes[0].LogMass-fairShare {
			top = min(top, mode.Peak)
		}
	}
	r, err := s.Cover(top - coreDepth)
	if err != nil {
		return nil, nil, err
	}
	return s, boxOf(r.Box(), dim), nil
}

// enclose returns a box about the place where the start's logarithm is within
// depth of its peak, and samples of that logarithm, less the peak, on a grid of
// the box. The box widens where that place meets its side, and shrinks slowly.
func (t *terrain) enclose(depth float64) (b box, g *grid, logs []float64, err error) {
	b = slices.Clone(t.startSeed)
	n := []int{2: 96, 3: 36, 4: 18}[len(b)]
	top := math.Inf(-1)
	for _, m := range t.modes {
		top = max(top, m.peak)
	}
	for range 60 {
		lines := make([]line, len(b))
		for a, v := range b {
			lines[a] = evenLine(v.lo, v.hi, n)
		}
		g = fullGrid(lines)
		if logs, err = t.problem.logStart(g); err != nil {
			return nil, nil, nil, err
		}
		above := make([]float64, g.size)
		for i, log := range logs {
			if log > -depth {
				above[i] = 1
			}
		}
		high, settled := make(box, len(b)), true
		for a, l := range lines {
			high[a] = highPart(l, g.views[a].Sums(above))
			// A narrow mode can fall between the samples.
			for _, m := range t.modes {
				if m.logMass() > t.modes[0].logMass()-depth && m.peak > top-depth {
					high[a] = high[a].hull(interval{m.at[a] - m.widths[a], m.at[a] + m.widths[a]})
				}
			}
			next := refit(b[a], high[a], l.widths[0])
			b[a], settled = next, settled && next == b[a]
		}
		if settled {
			return high, g, logs, nil
		}
	}
	return nil, nil, nil, pde.Refuse(initialKey, "the start is not integrable: it must decay in every direction")
}

// highPart returns the interval of l's cells that have a count.
func highPart(l line, counts []float64) interval {
	first, last := 0, len(counts)-1
	for counts[first] == 0 {
		first++
	}
	for counts[last] == 0 {
		last--
	}
	return interval{l.nodes[first] - l.widths[first]/2, l.nodes[last] + l.widths[last]/2}
}

// refit returns v if its high part is clear of its ends and not dwarfed by it, and
// otherwise the next interval to try.
func refit(v, high interval, cell float64) interval {
	below, above := high.lo < v.lo+cell/2, high.hi > v.hi-cell/2
	switch {
	case below && above:
		return interval{v.lo - v.half(), v.hi + v.half()}
	case below:
		return interval{v.lo - v.half(), v.hi}
	case above:
		return interval{v.lo, v.hi + v.half()}
	case high.half() < v.half()/3:
		return interval{(v.lo + high.lo) / 2, (v.hi + high.hi) / 2}
	}
	return v
}

// logStart returns the logarithm of the start at the nodes, less its peak.
func (p *Problem) logStart(g *grid) ([]float64, error) {
	// Beside values this low, NaN is what overflow leaves, and means no mass.
	const faint = 100
	logs := g.tabulate(p.LogInitial, p.Time.Start)
	peak := math.Inf(-1)
	for i, log := range logs {
		if math.IsInf(log, 1) {
			logs[i] = math.NaN()
		} else if log > peak {
			peak = log
		}
	}
	for i := 1; i < len(logs)-1; i++ {
		if math.IsNaN(logs[i]) && (math.IsNaN(logs[i+1]) && logs[i-1] > peak-faint || math.IsNaN(logs[i-1]) && logs[i+1] > peak-faint) {
			return nil, pde.Refuse(initialKey, "the start is negative or undefined around %.6g: change the formula", g.point(i))
		}
	}
	if math.IsInf(peak, -1) {
		return nil, pde.Refuse(initialKey, "the start is zero, negative or undefined wherever it was looked for: if its mass is narrow or far off, give its logarithm")
	}
	for i, log := range logs {
		if logs[i] = log - peak; math.IsNaN(log) {
			logs[i] = math.Inf(-1)
		}
	}
	return logs, nil
}

// cover is the region to be meshed.
type cover struct {
	box box
	// walled tells which ends of the box are ends of a marginal's support.
	walled [][2]bool
	// levels holds the log-density below which each marginal has no nodes.
	levels []float64
}

// cover returns a region outside which about exp(−margin) of the mass ever lies.
//
// Each marginal follows its own Langevin dynamics, which lifts mass by a potential
// u with a chance of exp(−u). So a start that lies higher in the potential than the
// marginal does calls for that much more depth. All marginals get it, since the
// plan pairs the tails of one with those of the others.
func (t *terrain) cover(margin float64) (*cover, error) {
	const deepest = 600
	p, c := t.problem, &cover{}
	var startBox box
	lift := 0.0
	if p.LogInitial != nil {
		var err error
		if startBox, lift, err = t.lift(margin); err != nil {
			return nil, err
		}
	}
	for k, s := range t.surveys {
		level := s.Level(margin) - min(lift, deepest)
		r, err := s.Cover(level)
		if err != nil {
			return nil, err
		}
		if lift > deepest || p.Dimension == 1 {
			level = math.Inf(-1)
		}
		c.levels = append(c.levels, level)
		for _, v := range boxOf(r.Box(), p.Dimension) {
			var walled [2]bool
			if lift > deepest {
				v = v.hull(startBox[len(c.box)])
			}
			if mode := s.Modes[0].At[0]; p.Dimension == 1 {
				v.lo, walled[0] = p.supportEnd(k, mode, v.lo)
				v.hi, walled[1] = p.supportEnd(k, mode, v.hi)
			}
			c.box, c.walled = append(c.box, v), append(c.walled, walled)
		}
	}
	return c, nil
}

// lift returns the start's box, and the most by which the start is heavier than
// a marginal, in logarithms relative to their peaks.
func (t *terrain) lift(margin float64) (b box, lift float64, err error) {
	p := t.problem
	b, g, logs, err := t.enclose(margin)
	if err != nil {
		return nil, 0, err
	}
	for k, s := range t.surveys {
		marginal := g.tabulate(func(out []float64, x pde.Points, time float64) {
			p.logDensity(k)(out, x[k*p.Dimension:(k+1)*p.Dimension], time)
		}, p.Time.Start)
		for i, log := range logs {
			if log <= -margin || math.IsNaN(marginal[i]) {
				continue
			}
			if math.IsInf(marginal[i], -1) {
				return nil, 0, pde.Refuse(initialKey, "the start has mass at %.6g, where marginal %d has none, so its energy is not finite", g.point(i), k+1)
			}
			lift = max(lift, log-(marginal[i]-s.Top))
		}
	}
	return b, lift, nil
}

// supportEnd returns the end of the support of marginal k, on the line, if that
// lies near end or between it and the mode; and otherwise end.
func (p *Problem) supportEnd(k int, mode, end float64) (x float64, walled bool) {
	const steps = 64
	hasMass := func(x float64) bool {
		var log [1]float64
		p.logDensity(k)(log[:], pde.Points{{x}}, p.Time.Start)
		return log[0] > math.Inf(-1)
	}
	step := (end - mode) / steps
	outside := end + 4*step
	if hasMass(outside) {
		return end, false
	}
	inside := outside
	for range steps + 4 {
		if inside -= step; hasMass(inside) {
			break
		}
		outside = inside
	}
	for range 60 {
		if middle := (inside + outside) / 2; hasMass(middle) {
			inside = middle
		} else {
			outside = middle
		}
	}
	return inside, true
}
