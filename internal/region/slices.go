package region

import (
	"math"
	"slices"

	"github.com/fempde/fempde/internal/scalar"
	"github.com/fempde/fempde/mesh"
	"github.com/fempde/fempde/pde"
)

// slice is the peak of a density on the line across an axis at u.
type slice struct{ u, peak, centre, width float64 }

// moment returns the logarithm of the slice's mass times a power of its width, but for a constant.
func (c slice) moment(power float64) float64 { return c.peak + (1+power)*math.Log(c.width) }

// sliceAt climbs the line on which the first coordinate is u, from near
// another slice. The width is NaN unless the density falls away on both sides.
func (s *Survey) sliceAt(axes frame, u float64, near slice) slice {
	const drop = 2
	line := &Survey{ground: wholeSpace(1), density: Density{Time: s.density.Time, Log: func(out []float64, v pde.Points, t float64) {
		x := pde.NewPoints(2, len(out))
		for i := range out {
			p := axes.apply(point{u, v[0][i]})
			x[0][i], x[1][i] = p[0], p[1]
		}
		s.density.Log(out, x, t)
	}}}
	top := line.climb(Mode{At: point{near.centre}, Width: near.width}.peak(), modeAccuracy)
	above := seam{frame: identity, source: line.alone(func(out []float64, v pde.Points, t float64) {
		line.density.Log(out, v, t)
		for i := range out {
			out[i] -= top.Peak - drop
		}
	})}
	reach := 1e3 * near.width
	ends := above.crossings([]point{top.At, top.At}, []point{{top.At[0] - reach}, {top.At[0] + reach}})
	if len(ends) < 2 {
		return slice{u, top.Peak, near.centre, math.NaN()}
	}
	return slice{u, top.Peak, (ends[0][0] + ends[1][0]) / 2, (ends[1][0] - ends[0][0]) / (2 * drop)}
}

// column is the strip between two slices, in the coordinates of their axes.
type column struct {
	from, to slice
	// spine runs along their centres, from the first to the second.
	spine mesh.Bow
}

const (
	// Over a column, the peak may change by columnFall and sag by columnSag, and the width's logarithm
	// may change by columnWidening. Cells of that length then need few bisections.
	columnFall, columnSag, columnWidening = 12, 1, 0.8
	// A spine keeps within thinMisfit widths of the centres. Where a slice is wider than its column is
	// long, it goes straight on until it is wideMisfit widths off, since only straight rows suit such cells.
	thinMisfit, wideMisfit = 0.03, 0.5
)

// columnFrom returns the column that starts at a slice, where the spine is at offset, and whether it is short enough.
func (s *Survey) columnFrom(axes frame, from slice, offset, step float64) (c column, fits bool) {
	at := func(share float64, near slice) slice { return s.sliceAt(axes, from.u+share*step, near) }
	middle := at(0.5, from)
	if c.from = from; !(math.Abs(middle.peak-from.peak) < columnFall && middle.width > 0) {
		return c, false
	}
	c.to = at(1, middle)
	widening := func(c slice) float64 { return math.Log(c.width / from.width) }
	if !(math.Abs(c.to.peak-from.peak) < columnFall && math.Abs(middle.peak-(from.peak+c.to.peak)/2) < columnSag &&
		math.Abs(widening(c.to)) < columnWidening && math.Abs(widening(middle)-widening(c.to)/2) < columnWidening/4) {
		return c, false
	}
	c.spine = mesh.Bow{A: point{from.u, offset}, B: point{c.to.u, c.to.centre}}
	misfit := thinMisfit
	if middle.width > math.Abs(step) {
		if misfit = wideMisfit; math.Abs(c.to.centre-offset) < wideMisfit*c.to.width/2 {
			c.spine.B[1] = offset
		}
	}
	checks := []slice{middle, at(1/math.Pi, middle)}
	strays := func(check slice) bool {
		_, v, _, _ := c.spine.At((check.u - from.u) / step)
		return !(math.Abs(v-check.centre) < misfit*check.width)
	}
	if near := c.to; slices.ContainsFunc(checks, strays) {
		c.spine = mesh.NewBow(c.spine.A, c.spine.B, point{0, 1}, func(share float64) float64 {
			near = at(share, near)
			return near.centre - (from.centre + share*(c.to.centre-from.centre))
		})
	}
	return c, !slices.ContainsFunc(checks, strays)
}

// nextColumn returns a column that is nearly as long as it may be, given the length of the last, or false.
// It ends at any kink that crosses the spine.
func (s *Survey) nextColumn(axes frame, from slice, offset, step float64, first bool) (c column, fits bool) {
	const growth, mostTries = 1.3, 40
	for try := 0; try < mostTries && !fits; try++ {
		if c, fits = s.columnFrom(axes, from, offset, growth*step); !fits {
			step /= growth
		}
	}
	for try := 0; first && fits && try < mostTries; try++ {
		longer, ok := s.columnFrom(axes, from, offset, 2*(c.to.u-from.u))
		if !ok {
			break
		}
		c = longer
	}
	for _, function := range s.switches {
		beside := func(c slice, side float64) point { return point{c.u, c.centre + side*c.width} }
		ends := seam{source: s.alone(function), frame: axes}.crossings([]point{beside(from, 1), beside(from, -1)}, []point{beside(c.to, 1), beside(c.to, -1)})
		if step := c.to.u - from.u; fits && len(ends) == 2 && math.Abs(ends[0][0]-ends[1][0]) < onSeam*math.Abs(step) && (ends[0][0]-from.u)/step > onSeam {
			if shorter, ok := s.columnFrom(axes, from, offset, ends[0][0]-from.u); ok {
				c = shorter
			}
		}
	}
	return c, fits
}

// march is a walk along an axis from the heaviest mode, column by column.
type march struct {
	// sides holds the columns before the mode and those after it, from there on.
	sides [2][]column
	// highest holds the most of each moment that is followed.
	highest []float64
	// lost is the share of the mass that lies beyond a slice too thin for the coordinates.
	lost float64
}

// marchAlong goes both ways from the origin of axes, past all the modes above level and until the slices'
// moments of some powers have fallen as far below their highest. It returns nil if they do not.
func (s *Survey) marchAlong(axes frame, level float64, powers ...float64) *march {
	// A width or a length has only a few digits left when it is narrowest times the coordinates that are rounded along it.
	const spare, mostColumns, narrowest = 4, 300, 1e-14
	first := s.sliceAt(axes, 0, slice{width: s.Modes[0].Width})
	m := &march{highest: slices.Repeat([]float64{math.Inf(-1)}, len(powers))}
	matters := func(c slice) (matters bool) {
		for k, power := range powers {
			m.highest[k] = max(m.highest[k], c.moment(power))
			matters = matters || c.moment(power) > m.highest[k]-(s.Top-level)-spare
		}
		return matters
	}
	var thinnest []slice
	for side, sign := range []float64{-1, 1} {
		at, offset, step := first, first.centre, sign*s.Modes[0].Width
		ahead := func(mode Mode) bool { return mode.Peak > level && sign*axes.invert(mode.At)[0] > sign*at.u }
		for scalar.Finite(at.moment(0)) && (matters(at) || slices.ContainsFunc(s.Modes, ahead)) {
			if at.width < narrowest*(distance(axes.origin, point{})+math.Hypot(at.u, at.centre)) {
				thinnest = append(thinnest, at)
				break
			}
			c, fits := s.nextColumn(axes, at, offset, step, m.sides[side] == nil)
			if !fits || len(m.sides[side]) == mostColumns || math.Abs(c.to.u-at.u) < narrowest*c.to.width*math.Abs(axes.sin*axes.cos) || s.ctx.Err() != nil {
				return nil
			}
			// A column that a kink has cut short says nothing of the next.
			m.sides[side], step = append(m.sides[side], c), sign*max(sign*(c.to.u-at.u), sign*step/2)
			at, offset = c.to, c.spine.B[1]
		}
		if m.sides[side] == nil {
			return nil
		}
	}
	for _, end := range thinnest {
		m.lost += math.Exp(end.moment(powers[0]) - m.highest[0])
	}
	return m
}
