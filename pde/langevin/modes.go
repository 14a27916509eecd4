package langevin

import (
	"cmp"
	"math"
	"math/rand/v2"
	"slices"

	"github.com/fempde/fempde/internal/par"
	"github.com/fempde/fempde/internal/scalar"
	"github.com/fempde/fempde/pde"
)

// mode is a local maximum of the start, with its width along each axis.
type mode struct {
	at, widths []float64
	peak       float64
}

func (m mode) logMass() float64 {
	mass := m.peak
	for _, width := range m.widths {
		mass += math.Log(width)
	}
	return mass
}

// startModes returns the start's modes, heaviest first. Grids are too coarse for
// that in three and four dimensions, so it draws points at many scales about the
// mode nearest the marginals. Where the start falls toward that mode, another one
// rules, and the highest such points are climbed from.
func (t *terrain) startModes() []mode {
	const scales, batch, climbs = 8, 2048, 48
	dim := len(t.core)
	centre := mode{at: make([]float64, dim), widths: make([]float64, dim)}
	for a, core := range t.core {
		centre.at[a], centre.widths[a] = core.centre(), core.half()
	}
	home := t.problem.climb(centre)
	found := make([][]mode, scales<<(2*dim-2))
	par.For(len(found), 1, func(_, k, _ int) {
		random := rand.New(rand.NewPCG(1, uint64(k)))
		x, nearer := pde.NewPoints(dim, batch), pde.NewPoints(dim, batch)
		for a := range x {
			for i := range batch {
				offset := math.Ldexp(centre.widths[a], k%scales) * random.NormFloat64()
				x[a][i], nearer[a][i] = home.at[a]+offset, home.at[a]+0.999*offset
			}
		}
		here, there := make([]float64, batch), make([]float64, batch)
		t.problem.LogInitial(here, x, t.problem.Time.Start)
		t.problem.LogInitial(there, nearer, t.problem.Time.Start)
		for i, log := range here {
			if log > there[i] && !math.IsInf(log, 1) {
				found[k] = append(found[k], mode{at: x.At(i), widths: centre.widths, peak: log})
			}
		}
		found[k] = highest(found[k], climbs)
	})
	modes := []mode{home}
	for _, start := range highest(slices.Concat(found...), climbs) {
		modes = append(modes, t.problem.climb(start))
	}
	modes = slices.DeleteFunc(modes, func(m mode) bool { return !scalar.Finite(m.logMass()) })
	slices.SortStableFunc(modes, func(a, b mode) int { return cmp.Compare(b.logMass(), a.logMass()) })
	return modes
}

func highest(modes []mode, n int) []mode {
	slices.SortStableFunc(modes, func(a, b mode) int { return cmp.Compare(b.peak, a.peak) })
	return modes[:min(n, len(modes))]
}

// climb goes uphill one axis at a time, with a step for each that doubles on
// success. It ends with the steps over which the start falls by about ½.
func (p *Problem) climb(from mode) mode {
	m := mode{at: slices.Clone(from.at), widths: slices.Clone(from.widths)}
	x, logs := pde.NewPoints(len(m.at), 3), make([]float64, 3)
	around := func(a int) (best int) {
		for k := range x {
			x[k][0], x[k][1], x[k][2] = m.at[k], m.at[k], m.at[k]
		}
		x[a][1], x[a][2] = m.at[a]-m.widths[a], m.at[a]+m.widths[a]
		p.LogInitial(logs, x, p.Time.Start)
		for i, log := range logs {
			if log > logs[best] {
				best = i
			}
		}
		return best
	}
	for step := range 100 * len(m.at) {
		a := step % len(m.at)
		best := around(a)
		if m.at[a], m.peak = x[a][best], logs[best]; best > 0 {
			m.widths[a] *= 2
		} else if !(logs[0]-min(logs[1], logs[2]) < 0.01) {
			m.widths[a] /= 2
		}
	}
	for a := range m.widths {
		for range 60 {
			if around(a); !(m.peak-max(logs[1], logs[2]) < 0.35) {
				break
			}
			m.widths[a] *= math.Sqrt2
		}
	}
	return m
}
