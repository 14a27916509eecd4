package region

import (
	"math"

	"gonum.org/v1/gonum/floats"

	"github.com/fempde/fempde/internal/scalar"
	"github.com/fempde/fempde/pde"
)

// slice is the peak of a density on a line across an axis.
type slice struct{ peak, centre, width float64 }

// sliceAt climbs the line on which the first coordinate is u, from near the
// slice before it. The width is NaN unless the density falls away on both sides.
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
	top := line.climb(Mode{At: point{near.centre}, Width: near.width}.peak(), 1e-6)
	above := seam{frame: identity, source: line.alone(func(out []float64, v pde.Points, t float64) {
		line.density.Log(out, v, t)
		for i := range out {
			out[i] -= top.Peak - drop
		}
	})}
	reach := 1e3 * near.width
	ends := above.crossings([]point{top.At, top.At}, []point{{top.At[0] - reach}, {top.At[0] + reach}})
	if len(ends) < 2 {
		return slice{top.Peak, near.centre, math.NaN()}
	}
	return slice{top.Peak, (ends[0][0] + ends[1][0]) / 2, (ends[1][0] - ends[0][0]) / (2 * drop)}
}

// fitBend tabulates the slices, from the heaviest mode, which is the origin of axes, as far as their peaks are above level.
// It returns nil if they do not fall that far, or a slice has no width.
func (s *Survey) fitBend(axes frame, level float64) *bend {
	const spare, growth = 1.25, 1.2
	mode := s.Modes[0]
	first := s.sliceAt(axes, 0, slice{width: mode.Width})
	var ends [2]float64
	for side, sign := range []float64{-1, 1} {
		reach, at := mode.Width/4, first
		for ; at.peak > level && at.width > 0 && reach < 1e6*mode.Width; reach *= growth {
			at = s.sliceAt(axes, sign*reach, at)
		}
		if !(at.peak <= level) {
			return nil
		}
		ends[side] = sign * spare * reach / growth
	}
	b, table := &bend{axes: axes}, pde.NewPoints(3, bendIntervals+1)
	knots, centres, logWidths := table[0], table[1], table[2]
	nearest := int(math.Round(bendIntervals * -ends[0] / (ends[1] - ends[0])))
	for _, step := range []int{-1, 1} {
		for i, at := nearest, first; i >= 0 && i <= bendIntervals; i += step {
			knots[i] = ends[0] + (ends[1]-ends[0])*float64(i)/bendIntervals
			at = s.sliceAt(axes, knots[i], at)
			if centres[i], logWidths[i] = at.centre, math.Log(at.width); !scalar.Finite(logWidths[i]) {
				return nil
			}
		}
	}
	if b.centre.fit(knots, centres) != nil || b.logWidth.fit(knots, logWidths) != nil {
		return nil
	}
	step := b.longestStep()
	if step == 0 {
		return nil
	}
	// In these units such a cell is square.
	b.deviation = step / widthsPerCell
	floats.AddConst(-math.Log(b.deviation), logWidths)
	if b.logWidth.fit(knots, logWidths) != nil {
		return nil
	}
	return b
}

// longestStep returns how far a cell may reach along the axis, if it spans
// widthsPerCell across it, or 0 if that is too little to be of use.
func (b *bend) longestStep() float64 {
	const fewest, most, offCentre = 6, 400, 4
	span := b.centre.to - b.centre.from
	fits := func(step float64) bool {
		for u := b.centre.from; u < b.centre.to-step; u += step / 2 {
			if b.stray(point{u, offCentre}, point{u + step, offCentre}) > maxMisfit*widthsPerCell {
				return false
			}
		}
		return true
	}
	for step := span / fewest; step > span/most; step *= 0.8 {
		if fits(step) {
			return step
		}
	}
	return 0
}
