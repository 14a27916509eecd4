package audit

import (
	"cmp"
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"

	"github.com/fempde/fempde/internal/taylor"
	"github.com/fempde/fempde/pde"
)

// A box's lattice misses a thin ridge until the box is as small as the ridge is wide. But the ridge
// follows a level set of one of the formula's arguments, and samples on that bear the bound out in a large box.

// ridgePatience is the number of boxes after which ridges are looked for.
const ridgePatience = 200

// guide is an argument of the density. credit counts down the boxes that it may fail to settle.
type guide struct {
	bounded
	credit int
}

// followRidge settles a box that a thin ridge or barrier crosses, and returns the logarithm of the ridge's
// mass in it. level says whether the box's own lattice has reached its bound, but for a dip.
func (m *Mass) followRidge(r *region, allowed float64, level bool) (mass float64, settled bool) {
	const mostGuides, firstCredit, reward = 48, 100, 20
	if m.Dim != 2 || m.boxes < ridgePatience || r.data.sampled || r.data.pole || m.vastAxes(r.Box) != 0 {
		return 0, false
	}
	if m.guides == nil {
		m.guides = []guide{}
		for _, f := range pde.Arguments(m.sum.Func) {
			m.guides = append(m.guides, guide{boundedOf(f), firstCredit})
		}
	}
	for k := range m.guides[:min(len(m.guides), mostGuides)] {
		g := &m.guides[k]
		if g.credit <= 0 {
			continue
		}
		var model taylor.Model
		if m.bound(&model, g.bounded, r.Box); !isPlain(&model) || math.Abs(model.Centre) > 1.5*floats.Norm(model.Slope[:2], 1) {
			continue
		}
		crest, floor, peak := m.cross(r.Box, g.Func, &model)
		slices.Sort(crest)
		switch top := r.data.top; {
		case min(peak.Log, crest[len(crest)/2]) > top-2*allowed && peak.Log > r.data.peak.Log:
			r.data.peak, r.data.ridge = peak, true
		case level && slices.Max(floor) < top-2*allowed:
			peak.Mass = math.Inf(-1)
		default:
			g.credit--
			continue
		}
		g.credit += reward
		return peak.Mass, true
	}
	return 0, false
}

// cross samples the density on a line across the zeros of g, at every scale. It returns the highest point, and
// the density along the level sets of g through that and through the lowest.
func (m *Mass) cross(box Box, g pde.Func, model *taylor.Model) (crest, floor []float64, peak Peak) {
	const octaves = 44
	slope := math.Hypot(model.Slope[0], model.Slope[1])
	nx, ny := model.Slope[0]/slope, model.Slope[1]/slope
	at := func(along, across float64) Point { return box.at(Point{across*nx - along*ny, across*ny + along*nx}) }
	// project finds the level sets by the secant method.
	project := func(along []float64, value float64) (points []Point, across []float64) {
		const steps = 8
		across, points = make([]float64, len(along)), make([]Point, len(along))
		before, last, slopes := make([]float64, len(along)), make([]float64, len(along)), slices.Repeat([]float64{slope}, len(along))
		for step := 0; ; step++ {
			for i := range points {
				points[i] = at(along[i], across[i])
			}
			if step == steps {
				return points, across
			}
			for i, v := range m.valuesAt(g, m.time, points...) {
				if secant := (v - last[i]) / (across[i] - before[i]); step > 0 && secant > slope/4 && secant < 4*slope {
					slopes[i] = secant
				}
				before[i], last[i], across[i] = across[i], v, across[i]-(v-value)/slopes[i]
			}
		}
	}
	_, centre := project([]float64{0}, 0)
	offset := func(i int) float64 { return math.Ldexp(float64(1-i%2*2), -i/2) }
	line := make([]Point, 2*octaves)
	for i := range line {
		line[i] = at(0, centre[0]+offset(i))
	}
	values, levels := m.values(line...), m.valuesAt(g, m.time, line...)
	best := floats.MaxIdx(values)
	peak = Peak{At: line[best], Log: values[best], Mass: math.Inf(-1)}
	for i, v := range values {
		if mass := v + math.Log(math.Abs(offset(i))) + box.logVolume(2); mass > peak.Mass {
			width := math.Abs(offset(i)) / (2 * math.Hypot(nx/box.width(0), ny/box.width(1)))
			peak.Mass, peak.Width = mass, Point{width, width}
		}
	}
	along := func(level float64) []float64 {
		points, _ := project([]float64{-0.95, -0.5, 0, 0.5, 0.95}, level)
		return m.values(points...)
	}
	return along(levels[best]), along(levels[floats.MinIdx(values)]), peak
}

// ridgePeaks returns the peaks of the boxes on ridges that no level stretch of a ridge joins to a higher one.
func (m *Mass) ridgePeaks() (peaks []Peak) {
	ridge := slices.DeleteFunc(slices.Clone(m.settled), func(r *region) bool { return !r.data.ridge })
	slices.SortStableFunc(ridge, func(a, b *region) int { return cmp.Compare(b.data.peak.Log, a.data.peak.Log) })
	reached := map[*region]*region{}
	for _, start := range ridge {
		if m.Ridges = append(m.Ridges, m.placed(start.data.peak)); reached[start] != nil {
			continue
		}
		highest, own := true, start.data.peak.Log
		reached[start] = start
		for front := []*region{start}; len(front) > 0; front = front[1:] {
			m.root.leaves(front[0].Box, func(other *region) bool {
				switch height := other.data.peak.Log; {
				case other.data.peak.Width[0] == 0 || height < own-slack || reached[other] == start:
				case reached[other] != nil || height > own:
					highest = false
				case other.data.ridge:
					reached[other], front = start, append(front, other)
				}
				return true
			})
		}
		if highest {
			peaks = append(peaks, m.placed(start.data.peak))
		}
	}
	return peaks
}
