package coulomb

import (
	"math"
	"slices"
)

// A ribbon is a part of the support that is narrower than the cells. It lies about a chain of
// edges on a valley's floor: the level at a knot of the chain is minus its half-width, and the
// knot slides across the valley to stay in its middle. The panels on its two sides then face
// each other, however thin it is.

const (
	// ribbonPanels is the number of panels on a ribbon's side along one edge. With fewer, their
	// charges could not show a zigzag, nor how far the true edge bulges.
	ribbonPanels = 3
	// bluntest is the largest ratio of the levels beyond and before a ribbon's tip. It leaves
	// the tip panels whose charges can move it.
	bluntest = 4
	// fitSweeps is the number of Jacobi sweeps by which a ribbon is fitted to its strips. Each leaves 0.7 of a zigzag.
	fitSweeps = 12
)

// findFloors joins the knots along the floors, and gives each that can slide its direction.
func (f *front) findFloors() {
	free, edges := newSpine(f.chart).marks, f.Edges()
	for _, arc := range f.Arcs {
		if arc.Label != floorLabel {
			continue
		}
		e := edges.Find(arc.A, arc.B)
		c := int(edges.Cells[2*e])
		corners := ends(3*c + slices.Index(edges.OfCell[3*c:][:3], e))
		if f.knot[corners[0]] < 0 {
			continue
		}
		f.floors = append(f.floors, [2]int32{f.knot[corners[0]], f.knot[corners[1]]})
		normal := segment{f.at[arc.A], f.at[arc.B]}.normal()
		for _, corner := range corners {
			knot := &f.knots[f.knot[corner]]
			if knot.onFloor = true; free[f.Cells[corner]] {
				sum := knot.across + times(math.Copysign(1, dot(knot.across, normal)), normal)
				knot.across = times(1/norm(sum), sum)
			}
		}
	}
}

// markRibbons finds the knots on a floor that have no support beside them, and keeps the tips sharp.
func (f *front) markRibbons() {
	for _, floor := range f.floors {
		for _, k := range floor {
			knot := &f.knots[k]
			knot.thin = knot.across != 0 && !slices.ContainsFunc(knot.cells, func(c int32) bool {
				return slices.ContainsFunc(f.knot[3*c:][:3], func(other int32) bool { return f.knots[other].level < 0 && !f.knots[other].onFloor })
			})
		}
	}
	for _, floor := range f.floors {
		for side, k := range floor {
			if last, beyond := &f.knots[k], &f.knots[floor[1-side]]; last.thin && last.level < 0 && beyond.thin {
				beyond.level = min(beyond.level, -bluntest*last.level)
			}
		}
	}
}

// ribbonHalfWidth returns the mean at the knots of the ribbons, or +Inf if there are none.
func (f *front) ribbonHalfWidth() float64 {
	sum, count := 0.0, 0.0
	for _, knot := range f.knots {
		if knot.thin && knot.level < 0 {
			sum, count = sum-knot.level, count+1
		}
	}
	if count == 0 {
		return math.Inf(1)
	}
	return sum / count
}

// inRibbon reports whether the support in cell c is a ribbon's, and whether that runs along a side of the cell.
func (f *front) inRibbon(c int) (in, along bool) {
	if len(f.floors) == 0 || f.knot[3*c] < 0 {
		return false, false
	}
	onFloor := 0
	for _, k := range f.knot[3*c:][:3] {
		knot := &f.knots[k]
		if knot.onFloor {
			onFloor++
		}
		in = in || knot.thin && knot.level < 0
	}
	return in, in && onFloor == 2
}

// appendEdge appends the panels of the free edge in a cell.
func (f *front) appendEdge(panels []panel, p panel) []panel {
	if _, along := f.inRibbon(p.cell); !along {
		return append(panels, p)
	}
	whole := p.segment
	for k := 1; k < ribbonPanels; k++ {
		p.b = whole.at(float64(k) / ribbonPanels)
		panels, p.a = append(panels, p), p.b
	}
	p.b = whole.b
	return append(panels, p)
}

// span returns the length of edge that a panel's charge answers for. Where a ribbon only clips the
// corner of a cell, the charge mends the gap at a point, and is as large as those of the long panels.
func (f *front) span(p panel) float64 {
	if in, along := f.inRibbon(p.cell); in && !along {
		return max(p.length(), f.cell(p.cell).diameter()/ribbonPanels)
	}
	return p.length()
}

// fitRibbons finds the shift and the slide of each thin knot that fit the strips' widths, by least squares.
// It returns how far they move each panel beside such a knot.
func (f *front) fitRibbons(s *strips) (moves []float64) {
	// share is a panel's part in the equations of a knot: how far the knot's shift moves it, and its slide.
	type share struct {
		knot         int32
		shift, slide float64
	}
	if s.slide = make([]float64, len(f.knots)); len(f.floors) == 0 {
		return nil
	}
	var fitted []int
	var shares [][3]share
	var areas []float64
	for p, panel := range s.panels {
		own := f.knot[3*panel.cell:][:3]
		if panel.role != free || !slices.ContainsFunc(own, func(k int32) bool { return f.knots[k].thin }) {
			continue
		}
		var row [3]share
		for k, weight := range f.cell(panel.cell).weights(panel.middle()) {
			row[k] = share{own[k], weight, weight * dot(panel.normal(), f.knots[own[k]].across)}
		}
		fitted, shares, areas = append(fitted, p), append(shares, row), append(areas, s.width[p]*f.span(panel))
	}
	// Each sum holds that of a shift as its real part, and that of a slide as its imaginary part.
	weights, residuals := make([]point, len(f.knots)), make([]point, len(f.knots))
	for i, p := range fitted {
		for _, own := range shares[i] {
			weights[own.knot] += times(s.panels[p].length(), complex(own.shift, own.slide))
		}
	}
	moves = make([]float64, len(s.panels))
	for sweep := 0; ; sweep++ {
		f.boundTips(s.shift)
		clear(residuals)
		for i, p := range fitted {
			moves[p] = 0
			for _, own := range shares[i] {
				moves[p] += own.shift*s.shift[own.knot] + own.slide*s.slide[own.knot]
			}
			for _, own := range shares[i] {
				residuals[own.knot] += times(areas[i]-moves[p]*s.panels[p].length(), complex(own.shift, own.slide))
			}
		}
		if sweep == fitSweeps {
			return moves
		}
		for k, weight := range weights {
			if f.knots[k].thin && real(weight) > 0 {
				s.shift[k] += real(residuals[k]) / real(weight)
				s.slide[k] += imag(residuals[k]) / real(weight)
			}
		}
	}
}

// ribbonDoubts returns how far the true edge may lie from a ribbon's in each of its cells, from the strips about the cell.
func (d *droplet) ribbonDoubts() map[int]float64 {
	// A strip is the mean distance over a panel. The farthest point of a bulge is three times as far.
	const bulge = 6
	f := d.front
	if len(f.floors) == 0 {
		return nil
	}
	s, widest, doubts := d.strips(), make([]float64, len(f.knots)), map[int]float64{}
	for p, panel := range s.panels {
		for _, k := range f.knot[3*panel.cell:][:3] {
			widest[k] = max(widest[k], math.Abs(s.width[p]))
		}
	}
	for _, panel := range s.panels {
		own := f.knot[3*panel.cell:][:3]
		isTip := slices.ContainsFunc(own, func(k int32) bool { return f.knots[k].onFloor && f.knots[k].level >= 0 })
		if in, _ := f.inRibbon(panel.cell); in && !isTip {
			doubts[panel.cell] = bulge * max(widest[own[0]], widest[own[1]], widest[own[2]])
		}
	}
	return doubts
}

// boundTips limits the shift of each knot beyond a tip, so that the tip neither grows blunt nor swells.
func (f *front) boundTips(shift []float64) {
	for _, floor := range f.floors {
		for side, k := range floor {
			j := floor[1-side]
			if last, beyond := &f.knots[k], &f.knots[j]; last.thin && last.level < 0 && beyond.thin && beyond.level >= 0 {
				half := math.Abs(shift[k] - last.level)
				shift[j] = min(beyond.level+half/2, max(beyond.level-bluntest*half, shift[j]))
			}
		}
	}
}

// slide moves the thin knots across their valleys. Those just beyond a tip go with it.
func (f *front) slide(s *strips) {
	if len(f.floors) == 0 {
		return
	}
	moves := make([]point, len(f.knots))
	for k, knot := range f.knots {
		moves[k] = times(s.slide[k], knot.across)
	}
	own := slices.Clone(moves)
	for _, floor := range f.floors {
		for side, k := range floor {
			if knot := f.knots[k]; knot.thin && math.IsNaN(s.shift[k]) {
				moves[k] += times(dot(own[floor[1-side]], knot.across), knot.across)
			}
		}
	}
	at := f.vertices()
	for corner, k := range f.knot {
		if k >= 0 && moves[k] != 0 {
			knot, v := &f.knots[k], f.Cells[corner]
			knot.at += times(min(1, farthestSlide*knot.size/norm(moves[k])), moves[k])
			at[v], f.at[v], moves[k] = knot.at, knot.at, 0
		}
	}
	f.chart = f.moved(at)
}

// isFolded reports whether sliding has turned a cell over.
func (f *front) isFolded() bool {
	return slices.ContainsFunc(f.floors, func(floor [2]int32) bool {
		return slices.ContainsFunc(slices.Concat(f.knots[floor[0]].cells, f.knots[floor[1]].cells), func(c int32) bool { return f.cell(int(c)).area() <= 0 })
	})
}
