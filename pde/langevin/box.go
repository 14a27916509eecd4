package langevin

import (
	"github.com/fempde/fempde/internal/audit"
	"github.com/fempde/fempde/pde/internal/grading"
)

// interval is a range of one coordinate, and a box has one for each.
type interval struct{ lo, hi float64 }

type box []interval

func around(centre, half float64) interval { return interval{centre - half, centre + half} }

func (v interval) centre() float64 { return (v.lo + v.hi) / 2 }
func (v interval) half() float64   { return (v.hi - v.lo) / 2 }

func (v interval) hull(w interval) interval { return interval{min(v.lo, w.lo), max(v.hi, w.hi)} }

func boxOf(b audit.Box, dim int) box {
	sides := make(box, dim)
	for a := range sides {
		sides[a] = interval{b.Min[a], b.Max[a]}
	}
	return sides
}

// corners returns the box as the audit takes it.
func (b box) corners() (c audit.Box) {
	for a, v := range b {
		c.Min[a], c.Max[a] = v.lo, v.hi
	}
	return c
}

// include enlarges the first sides of b to hold those of other.
func (b box) include(other box) {
	for a, v := range other {
		b[a] = b[a].hull(v)
	}
}

// grid returns an even grid of some ten thousand to a hundred thousand nodes on the box.
func (b box) grid() *grid {
	lines := make([]line, len(b))
	for a, v := range b {
		lines[a].Line = grading.Even(v.lo, v.hi, [...]int{1: 512, 96, 36, 18}[len(b)])
	}
	return fullGrid(lines)
}

// box returns the region that the axes span.
func (d *design) box() (b box) {
	for _, a := range d.axes {
		b = append(b, interval{a.lo, a.hi})
	}
	return b
}
