package flow

import (
	"math"
	"slices"

	"github.com/fempde/fempde/internal/simd"
	"github.com/fempde/fempde/pde"
)

// The error that a kink in a coefficient causes depends on where in its cell the
// kink lies, so it jumps about from level to level. If the kink is on a line of
// every grid, the error is a series in h² again.

// pinKinks puts grid lines on the seams across which a coefficient is not smooth.
// It reports whether there are such seams along the axes, and all have their lines.
func (s *solver) pinKinks(g *grids) (pinned bool) {
	missed := false
	for k := range g.axes {
		if kinks := s.kinksAlong(g.axes, k); len(kinks) == 1 && s.Even {
			g.shiftOnto(k, kinks[0])
			pinned = true
		} else if len(kinks) > 0 {
			pinned, missed = true, s.Even || !g.warpOnto(k, kinks) || missed
		}
	}
	return pinned && !missed
}

// shiftOnto moves the ends of the even axis k outward, so that x is a node of every level.
func (g *grids) shiftOnto(k int, x float64) {
	a := &g.axes[k]
	unit := (a.hi - a.lo) / float64(g.units[k])
	below, above := math.Ceil((x-a.lo)/unit), math.Ceil((a.hi-x)/unit)
	a.lo, a.hi, g.units[k] = x-below*unit, x+above*unit, int(below+above)
}

// warpOnto makes the points nodes of every level, if need be with a few more cells
// along axis k. It reports whether it could.
func (g *grids) warpOnto(k int, points []float64) bool {
	for added := range 5 {
		if g.axes[k].pin(points, g.units[k]+added) {
			g.units[k] += added
			return true
		}
	}
	return false
}

// kinksAlong returns the coordinates, on axis k, of the kinks that lie across it.
func (s *solver) kinksAlong(axes []axis, k int) (kinks []float64) {
	scan, times := s.newScanner(boxOf(axes)), s.scanTimes()
	for _, seam := range s.Seams {
		nearness := func(out []float64, x pde.Points, t float64) {
			seam(out, x, t)
			simd.OpAbs.Apply(out, out, nil, nil)
			simd.OpNeg.Apply(out, out, nil, nil)
		}
		for _, root := range scan.addMaxima(nil, nearness, s.Time.Start) {
			known := slices.ContainsFunc(kinks, func(x float64) bool { return math.Abs(x-root[k]) < scan.finest })
			bends := func(f pde.Func) bool { return scan.bends(f, k, root[k], 1e-3/axes[k].Slope(root[k]), times) }
			if !known && scan.crosses(seam, k, root[k], times) && slices.ContainsFunc(s.coefficients(), bends) {
				kinks = append(kinks, root[k])
			}
		}
	}
	return kinks
}

// across returns f at the given offsets from the line where coordinate k is at, for
// several points of that line at each time.
func (c scanner) across(f pde.Func, k int, at float64, times []float64, offsets ...float64) (rows [][]float64) {
	seeds := c.seeds(4 * c.dim)
	x := pde.NewPoints(c.dim, len(offsets)*seeds.Len())
	for i := range x.Len() {
		x[c.dim-1-k][i] = seeds[c.dim-1-k][i/len(offsets)]
		x[k][i] = at + offsets[i%len(offsets)]
	}
	for _, t := range times {
		values := make([]float64, x.Len())
		f(values, x, t)
		rows = slices.AppendSeq(rows, slices.Chunk(values, len(offsets)))
	}
	return rows
}

// crosses reports whether the seam changes sign all along that line, at all times.
func (c scanner) crosses(seam pde.Func, k int, at float64, times []float64) bool {
	return !slices.ContainsFunc(c.across(seam, k, at, times, -c.finest, c.finest), func(sides []float64) bool {
		return sides[0] > 0 == (sides[1] > 0)
	})
}

// bends reports whether f is not smooth across that line. If it were, a quarter of
// the spacing h would leave a 64th of its third difference.
func (c scanner) bends(f pde.Func, k int, at, h float64, times []float64) bool {
	rows := c.across(f, k, at, times, -5*h, -h, 3*h, 7*h, -1.25*h, -0.25*h, 0.75*h, 1.75*h)
	return slices.ContainsFunc(rows, func(u []float64) bool {
		return thirdDifference(u[4:]) > max(thirdDifference(u)/32, 1e-13*math.Abs(u[0]))
	})
}

// warp is a polynomial in Newton's form that takes [0, 1] to itself. The zero warp
// is the identity.
type warp struct{ knots, terms []float64 }

// at returns the warp of u, and its slope.
func (w warp) at(u float64) (value, slope float64) {
	if w.knots == nil {
		return u, 1
	}
	for i, term := range slices.Backward(w.terms) {
		value, slope = term+(u-w.knots[i])*value, value+(u-w.knots[i])*slope
	}
	return value, slope
}

// pin warps the axis so that the points are nodes of every grid whose cells are a
// multiple of units. It reports whether a gentle warp does that.
func (a *axis) pin(points []float64, units int) bool {
	w := warp{knots: []float64{0, 1}, terms: []float64{0, 1}}
	for _, x := range points {
		share := (a.Xi(x) - a.Xi(a.lo)) / a.span()
		w.knots, w.terms = append(w.knots, math.Round(share*float64(units))/float64(units)), append(w.terms, share)
	}
	for order := 1; order < len(w.knots); order++ {
		for i := len(w.knots) - 1; i >= order; i-- {
			w.terms[i] = (w.terms[i] - w.terms[i-1]) / (w.knots[i] - w.knots[i-order])
		}
	}
	for u := 0.0; u <= 1; u += 1. / 64 {
		if _, slope := w.at(u); !(slope > 0.5 && slope < 1.6) { // two points on one knot leave NaN
			return false
		}
	}
	a.warp = w
	return true
}
