package langevin

import (
	"math"

	"gonum.org/v1/gonum/floats"

	"github.com/fempde/fempde/pde"
)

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
	const points, spreads = 9, 6
	b, g, logs, err := t.enclose(margin)
	if err != nil {
		return nil, 0, err
	}
	lift, err = t.liftOn(g, logs, margin)
	// Any mode but the widest may be too narrow for that grid.
	for i := 0; i < len(t.modes) && len(t.modes) > 1 && err == nil; i++ {
		m, lines := t.modes[i], make([]line, len(b))
		for a := range lines {
			lines[a] = evenLine(m.at[a]-spreads*m.spreads[a], m.at[a]+spreads*m.spreads[a], points)
		}
		g = fullGrid(lines)
		logs = g.tabulate(t.problem.LogInitial, t.problem.Time.Start)
		floats.AddConst(-t.top(), logs)
		var own float64
		own, err = t.liftOn(g, logs, margin)
		lift = max(lift, own)
	}
	return b, lift, err
}

// liftOn returns the lift at the nodes of g, where the start has the given logarithms.
func (t *terrain) liftOn(g *grid, logs []float64, margin float64) (lift float64, err error) {
	p := t.problem
	for k, s := range t.surveys {
		marginal := g.tabulate(p.jointLogDensity(k), p.Time.Start)
		for i, log := range logs {
			if !(log > -margin) || math.IsNaN(marginal[i]) {
				continue
			}
			if math.IsInf(marginal[i], -1) {
				return 0, pde.Refuse(initialKey, "the start has mass at %.6g, where marginal %d has none, so its energy is not finite", g.point(i), k+1)
			}
			lift = max(lift, min(0, log)-(marginal[i]-s.Top))
		}
	}
	return lift, nil
}

// supportEnd returns the end of the support of marginal k, on the line, if that
// lies near end or between it and the mode; and otherwise end.
func (p *Problem) supportEnd(k int, mode, end float64) (x float64, walled bool) {
	const steps = 64
	hasMass := func(x float64) bool { return p.valuesAt(p.logDensity(k), pde.Points{{x}})[0] > math.Inf(-1) }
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
