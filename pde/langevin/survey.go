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

func around(centre, half float64) interval { return interval{centre - half, centre + half} }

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
	// marks are the places to which the beacons point.
	marks [][]float64
	// marginalModes and modes are those of the marginals and of the start that matter,
	// heaviest first.
	marginalModes [][]mode
	modes         []mode
}

// logDensity returns −U for marginal k.
func (p *Problem) logDensity(k int) pde.Func {
	return func(out []float64, x pde.Points, t float64) {
		p.Marginals[k].Potential(out, x, t)
		floats.Scale(-1, out)
	}
}

// jointLogDensity returns the same as a function of all the coordinates.
func (p *Problem) jointLogDensity(k int) pde.Func {
	own := p.logDensity(k)
	return func(out []float64, x pde.Points, t float64) { own(out, x[k*p.Dimension:(k+1)*p.Dimension], t) }
}

// margin returns minus the logarithm of a share of the mass that does not matter.
func (p *Problem) margin() float64 {
	const beyondTolerance = 7
	return beyondTolerance - math.Log(p.Target())
}

// survey finds the mass, and refuses a marginal or a start that is no density.
func survey(p *Problem) (*terrain, error) {
	t := &terrain{problem: p}
	marks := p.beaconTops(slices.Repeat(box{{-1, 1}}, p.Domain.Dim))
	for k := range p.Marginals {
		hints := make([]region.Mode, len(marks))
		for i, mark := range marks {
			copy(hints[i].At[:], mark[k*p.Dimension:][:p.Dimension])
		}
		density := region.Density{Key: marginalKey(k), Log: p.logDensity(k), Time: p.Time.Start}
		s, core, err := findCore(density, p.Dimension, hints)
		if err != nil {
			return nil, err
		}
		t.surveys, t.core = append(t.surveys, s), append(t.core, core...)
		t.marginalModes = append(t.marginalModes, p.measureModes(k, s))
	}
	// From the cores, a beacon leads to the mass in the coordinates that it does not read.
	if t.marks = p.beaconTops(t.core); p.LogInitial == nil {
		return t, nil
	}
	const seedDepth, seedCores = 20, 8
	for _, core := range t.core {
		t.startSeed = append(t.startSeed, around(core.centre(), seedCores*core.half()))
	}
	if p.Domain.Dim == 2 {
		seed, _, err := region.Extent(pde.Plane(), region.Density{Key: initialKey, Log: p.LogInitial, Time: p.Time.Start, Beacons: p.Beacons}, seedDepth)
		if err != nil {
			return nil, err
		}
		t.startSeed = boxOf(seed, 2)
	}
	t.modes = weighty(t.startModes(), p.margin())
	core, _, _, err := t.enclose(coreDepth)
	t.startCore = core
	return t, err
}

// measureModes returns the modes that a survey found of marginal k, with their widths
// along the axes, if it found several.
func (p *Problem) measureModes(k int, s *region.Survey) (modes []mode) {
	for _, m := range s.Modes {
		if len(s.Modes) > 1 && !m.Singular {
			modes = append(modes, p.climb(p.logDensity(k), mode{at: m.At[:p.Dimension], widths: []float64{m.Width, m.Width}[:p.Dimension]}))
		}
	}
	return weighty(modes, p.margin())
}

// findCore surveys a marginal, and returns the box about the top of its heaviest mode
// and of any other that has a fair share of the mass.
func findCore(density region.Density, dim int, hints []region.Mode) (*region.Survey, box, error) {
	const fairShare = 5 // in logarithms
	ground, err := region.NewGround(pde.Domain{Dim: dim})
	if err != nil {
		return nil, nil, err
	}
	s, err := ground.Survey(density, hints...)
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

// enclose returns a box about all but exp(−depth) of the start's mass, and samples of
// its logarithm, less its peak, on a grid of the box. The box widens where the mass
// meets its side, and shrinks slowly.
func (t *terrain) enclose(depth float64) (b box, g *grid, logs []float64, err error) {
	b = slices.Clone(t.startSeed)
	n := []int{2: 96, 3: 36, 4: 18}[len(b)]
	modes, top := weighty(t.modes, depth), t.top()
	for range 60 {
		lines := make([]line, len(b))
		for a, v := range b {
			lines[a] = evenLine(v.lo, v.hi, n)
		}
		g = fullGrid(lines)
		var peak float64
		if logs, peak, err = t.problem.logStart(g); err != nil {
			return nil, nil, nil, err
		}
		floats.AddConst(max(0, peak-top), logs)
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
			for _, m := range modes {
				high[a] = high[a].hull(around(m.at[a], min(m.spreads[a], l.widths[0]/2)))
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

// top returns the peak that the widest of the start's modes would have if it were as
// heavy as the heaviest. Depths are measured from there, since a spike's own peak says
// nothing of the others' tails.
func (t *terrain) top() float64 {
	top := math.Inf(1)
	for _, m := range t.modes {
		top = min(top, m.peak+t.modes[0].logMass()-m.logMass())
	}
	return top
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

// logStart returns the logarithm of the start at the nodes, less its peak there.
func (p *Problem) logStart(g *grid) (logs []float64, peak float64, err error) {
	// Beside values this low, NaN is what overflow leaves, and means no mass.
	const faint = 100
	logs, peak = g.tabulate(p.LogInitial, p.Time.Start), math.Inf(-1)
	for i, log := range logs {
		if math.IsInf(log, 1) {
			logs[i] = math.NaN()
		} else if log > peak {
			peak = log
		}
	}
	for i := 1; i < len(logs)-1; i++ {
		if math.IsNaN(logs[i]) && (math.IsNaN(logs[i+1]) && logs[i-1] > peak-faint || math.IsNaN(logs[i-1]) && logs[i+1] > peak-faint) {
			return nil, 0, pde.Refuse(initialKey, "the start is negative or undefined around %.6g: change the formula", g.point(i))
		}
	}
	if math.IsInf(peak, -1) {
		return nil, 0, pde.Refuse(initialKey, "the start is zero, negative or undefined wherever it was looked for: if its mass is narrow or far off, give its logarithm")
	}
	for i, log := range logs {
		if logs[i] = log - peak; math.IsNaN(log) {
			logs[i] = math.Inf(-1)
		}
	}
	return logs, peak, nil
}
