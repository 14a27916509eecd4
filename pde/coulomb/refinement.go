package coulomb

import (
	"math"
	"slices"

	"github.com/fempde/fempde/internal/scalar"
	"github.com/fempde/fempde/mesh"
)

// refinement returns the mesh with the edge and the charged rims in cells of half the
// size. Where the error is far above the mean they shrink more, and far below it less.
func (d *droplet) refinement() levelSet {
	f, s := d.front, d.strips()
	areas, lengths := d.edgeAreas(s), d.rimLengths()
	d.shortenRibbons(lengths, s)
	var last *mesh.Mesh
	var floors map[int32]bool
	mayShorten := func(fine levelSet, e int32) bool {
		if fine.Mesh != last {
			last, floors = fine.Mesh, map[int32]bool{}
			for _, arc := range fine.Arcs {
				floors[fine.Edges().Find(arc.A, arc.B)] = arc.Label == floorLabel
			}
		}
		return fine.isRim(e) || floors[e]
	}
	return f.refined(func(fine levelSet, c, origin int) bool {
		if fine.Measure(c) > areas[origin] && fine.isCut(c) {
			return true
		}
		if scalar.Finite(lengths[origin]) {
			for corner := 3 * c; corner < 3*c+3; corner++ {
				end := ends(corner)
				if norm(fine.vertex(fine.Cells[end[0]])-fine.vertex(fine.Cells[end[1]])) > lengths[origin] && mayShorten(fine, fine.Edges().OfCell[corner]) {
					return true
				}
			}
		}
		return false
	})
}

// edgeAreas returns the area wanted of the cells that the edge crosses within each cell.
func (d *droplet) edgeAreas(s *strips) []float64 {
	f := d.front
	harm, count := make([]float64, len(f.knots)), 0.0
	for p, panel := range s.panels {
		if panel.role == free {
			count++
			for _, k := range f.knot[3*panel.cell:][:3] {
				harm[k] += s.harm[p] / 3
			}
		}
	}
	areas := slices.Repeat([]float64{math.Inf(1)}, f.NumCells())
	for _, panel := range s.panels {
		if k := f.knot[3*panel.cell:]; panel.role == free {
			if in, _ := f.inRibbon(panel.cell); in {
				continue
			}
			ratio := (harm[k[0]] + harm[k[1]] + harm[k[2]]) / 3 / (s.misfit / count)
			bisections := 2
			switch {
			case ratio > 60:
				bisections = 6
			case ratio > 15:
				bisections = 4
			case ratio > 5:
				bisections = 3
			case ratio < 0.03:
				bisections = 1
			}
			if 2*len(s.panels) > d.mostPanels()*9/10 {
				bisections-- // what is left of the limit
			}
			if f.touchesRim(panel.cell) {
				bisections = max(bisections, 3) // where it meets a rim, the edge has a cusp
			}
			areas[panel.cell] = 1.2 * math.Ldexp(f.Measure(panel.cell), -bisections)
		}
	}
	return areas
}

// shortenRibbons lowers lengths to those wanted of the floors' edges within each cell of a ribbon.
func (d *droplet) shortenRibbons(lengths []float64, s *strips) {
	f, harm, total := d.front, map[int]float64{}, 0.0
	for p, panel := range s.panels {
		if _, along := f.inRibbon(panel.cell); along && panel.role == free {
			harm[panel.cell], total = harm[panel.cell]+s.harm[p], total+s.harm[p]
		}
	}
	for c, own := range harm {
		apex := slices.IndexFunc(f.knot[3*c:][:3], func(k int32) bool { return !f.knots[k].onFloor })
		halvings := min(3, max(1, 1+math.Floor(math.Log(own*float64(len(harm))/(total+1e-300))/math.Log(4))))
		lengths[c] = min(lengths[c], 1.1*f.side(3*c+apex).length()/math.Exp2(halvings))
	}
}

// rimLengths returns the length wanted of the rims' edges within each cell. The error
// of an edge is about the square of the mass that its even charge misplaces.
func (d *droplet) rimLengths() []float64 {
	f, panels := d.front, d.layer.panels
	mass, gap := make([]float64, len(f.rims)), make([]float64, len(f.rims))
	for p, panel := range panels {
		if panel.role != free {
			mass[panel.rim], gap[panel.rim] = mass[panel.rim]+d.outcome.mass[p], max(gap[panel.rim], d.outcome.gap[p])
		}
	}
	// spans holds the range, over the rims at each vertex, of the charge per length and of the gap.
	spans, edges := make([]box, len(f.at)), make([]segment, len(f.rims))
	vertices := func(i int) (a, b int32) {
		corners := ends(f.rims[i].corners[0])
		return f.Cells[corners[0]], f.Cells[corners[1]]
	}
	for i := range f.rims {
		a, b := vertices(i)
		edges[i] = segment{f.at[a], f.at[b]}
		spans[a].include(complex(mass[i]/edges[i].length(), gap[i]), 0)
		spans[b].include(complex(mass[i]/edges[i].length(), gap[i]), 0)
	}
	errors, total, count := make([]float64, len(f.rims)), 0.0, 0.0
	for i, edge := range edges {
		a, b := vertices(i)
		span := spans[a].hi - spans[a].lo + spans[b].hi - spans[b].lo
		if mass[i] != 0 || gap[i] < imag(span) {
			errors[i] = math.Pow(edge.length()*(real(span)+mass[i]/d.radius), 2) + 1e-300
			total, count = total+errors[i], count+1
		}
	}
	lengths := slices.Repeat([]float64{math.Inf(1)}, f.NumCells())
	for i, r := range f.rims {
		if errors[i] > 0 {
			halvings := min(5, max(1, 1+math.Floor(math.Log(errors[i]*count/total)/math.Log(3))))
			c := r.corners[0] / 3
			lengths[c] = min(lengths[c], 1.1*edges[i].length()/math.Exp2(halvings))
		}
	}
	return lengths
}
