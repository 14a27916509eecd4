package flow

import "math"

// The error that a kink in a coefficient causes depends on where in its cell the
// kink lies, so it jumps about from level to level. If the kink is on a line of
// every grid, the error is a series in h² again.

// alignWith puts lines of every grid on the kinks along axis k, and reports whether it could.
func (g *grids) alignWith(k int, kinks []float64, even bool) bool {
	if even && len(kinks) == 1 {
		g.shiftOnto(k, kinks[0])
		return true
	}
	return len(kinks) == 0 || !even && g.warpOnto(k, kinks)
}

// shiftOnto moves the ends of the even axis k outward, so that x is a node of every level.
func (g *grids) shiftOnto(k int, x float64) {
	a := &g.axes[k]
	unit := (a.Hi - a.Lo) / float64(g.units[k])
	below, above := math.Ceil((x-a.Lo)/unit), math.Ceil((a.Hi-x)/unit)
	a.Lo, a.Hi, g.units[k] = x-below*unit, x+above*unit, int(below+above)
}

// warpOnto makes the points nodes of every level, if need be with a few more cells
// along axis k. It reports whether it could.
func (g *grids) warpOnto(k int, points []float64) bool {
	for added := range 5 {
		if g.axes[k].Pin(points, g.units[k]+added) {
			g.units[k] += added
			return true
		}
	}
	return false
}
