package coulomb

import (
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"

	"github.com/fempde/fempde/internal/scalar"
	"github.com/fempde/fempde/pde"
)

// strips says how far the edge is off.
type strips struct {
	panels []panel
	// width is how far each panel should move outward: its charge over the density.
	// It is zero on a rim, unless the charge there is negative.
	width []float64
	// shift is the same at each knot of a cell that the edge crosses, and NaN elsewhere.
	shift []float64
	// slide is how far each knot of a ribbon should move across its valley.
	slide []float64
	// harm is the mass of each panel's strip times its width, over the gas's radius.
	harm []float64
	// misfit is their sum, and movable the part of it that the knots can remove.
	misfit, movable float64
	// negative marks the knots within the support at which the density is negative.
	negative []bool
}

func (d *droplet) strips() *strips {
	f, panels := d.front, d.layer.panels
	s := &strips{panels: panels, width: make([]float64, len(panels)), harm: make([]float64, len(panels)), shift: make([]float64, len(f.knots))}
	rho := d.stripDensities()
	masses, capacities := s.shift, make([]float64, len(f.knots))
	// widthOf is the width of a strip of the given mass. Where the density is not
	// positive, the edge must withdraw whatever its charge.
	widthOf := func(mass, capacity float64) float64 {
		if !(capacity > 0) {
			return -d.radius
		}
		return min(d.radius, max(-d.radius, mass/capacity))
	}
	for p, panel := range panels {
		mass, capacity := d.outcome.mass[p], rho[p]*panel.length()
		if panel.role == loose || panel.role != free && mass >= 0 {
			continue
		}
		s.width[p] = widthOf(mass, rho[p]*f.span(panel))
		s.harm[p] = math.Abs(mass*s.width[p]) / d.radius
		if s.misfit += s.harm[p]; panel.role != free {
			s.movable += s.harm[p]
			continue
		}
		for k, weight := range f.cell(panel.cell).weights(panel.middle()) {
			knot := f.knot[3*panel.cell+k]
			masses[knot], capacities[knot] = masses[knot]+weight*mass, capacities[knot]+weight*capacity+1e-300
		}
	}
	var inside []point
	for k, knot := range f.knots {
		if mass := masses[k]; capacities[k] == 0 {
			s.shift[k] = math.NaN()
		} else {
			s.shift[k] = widthOf(mass, capacities[k])
			if !knot.thin {
				s.movable += math.Abs(mass*s.shift[k]) / d.radius
			}
		}
		if knot.level < 0 {
			inside = append(inside, knot.at)
		}
	}
	for p, move := range f.fitRibbons(s) {
		s.movable += math.Abs(rho[p]) * panels[p].length() * move * move / d.radius
	}
	rho, s.negative = d.offAxis(inside), make([]bool, len(f.knots))
	for k, knot := range f.knots {
		if knot.level < 0 {
			s.negative[k], rho = rho[0] < -d.faint() && !knot.onRim, rho[1:]
		}
	}
	return s
}

// stripDensities returns the density in each panel's strip. Beside a ribbon on a flat floor, that is far
// above the one on the panel, by which Newton's method would overshoot.
func (d *droplet) stripDensities() []float64 {
	// Each step takes this power of the misfit, which converges up to F = y⁸.
	const steps, power = 8, 0.25
	panels, samples := d.layer.panels, d.layer.sample(pde.Stack(d.density), 1, leftCell)[0]
	rho := make([]float64, len(panels))
	var growing []int
	for p, panel := range panels {
		rho[p] = panelMean(samples, p)
		if in, _ := d.front.inRibbon(panel.cell); in && panel.role == free && d.outcome.mass[p] > 0 && rho[p] > 0 {
			growing = append(growing, p)
		}
	}
	for step := 0; step < steps && len(growing) > 0; step++ {
		at := make([]point, len(growing))
		for k, p := range growing {
			width := d.outcome.mass[p] / (rho[p] * d.front.span(panels[p]))
			at[k] = panels[p].middle() + times(min(width, d.front.span(panels[p]))/2, panels[p].normal())
		}
		unsettled := growing[:0]
		for k, middle := range d.values(d.density, at) {
			if p := growing[k]; middle > 1.1*rho[p] && scalar.Finite(middle) {
				rho[p], unsettled = rho[p]*math.Pow(middle/rho[p], power), append(unsettled, p)
			}
		}
		growing = unsettled
	}
	return rho
}

// offAxis returns the density at some points. For a solid that is the one in a ring as wide as the gas, so
// that it has no dip at the axis.
func (d *droplet) offAxis(zs []point) []float64 {
	rho := d.values(d.perVolume, zs)
	floats.Scale(d.girth(complex(0, d.radius)), rho)
	return rho
}

// faint is a density that does not matter.
func (d *droplet) faint() float64 { return d.allowed() / (d.radius * d.radius) }

// move shifts the edge by the strips' widths, but by less than a cell. Knots beside the
// edge take their distance from it. Those of the cells that it crosses keep what they
// have learnt of its curvature, unless the mesh is fresh or the shift is large.
func (f *front) move(s *strips, fresh bool) {
	distance, slope, crossed := slices.Repeat([]float64{math.Inf(1)}, len(f.knots)), make([]float64, len(f.knots)), make([]float64, len(f.knots))
	shift := slices.Clone(s.shift)
	for _, panel := range s.panels {
		if panel.role != free {
			continue
		}
		own, mean := f.knot[3*panel.cell:][:3], 0.0
		for k, weight := range f.cell(panel.cell).weights(panel.middle()) {
			mean += weight * s.shift[own[k]]
		}
		steepness := f.steepness(panel.cell)
		for _, k := range own {
			slope[k], crossed[k] = slope[k]+steepness, crossed[k]+1
			for _, c := range f.knots[k].cells {
				for _, near := range f.knot[3*c:][:3] {
					if d := panel.distance(f.knots[near].at); d < distance[near] {
						if distance[near] = d; math.IsNaN(s.shift[near]) {
							shift[near] = mean
						}
					}
				}
			}
		}
	}
	for k := range f.knots {
		knot := &f.knots[k]
		step := min(0.8*knot.size, max(-0.8*knot.size, shift[k]))
		switch {
		case !scalar.Finite(distance[k]):
			knot.level = math.Copysign(knot.size, knot.level)
		case crossed[k] > 0 && knot.thin:
			knot.level -= step
		case crossed[k] > 0 && !fresh && math.Abs(step) < 0.3*knot.size:
			knot.level -= step * slope[k] / crossed[k]
		default:
			knot.level = math.Copysign(distance[k], knot.level) - step
		}
		if s.negative[k] {
			knot.level = max(knot.level, 0.3*knot.size)
		}
	}
	for p, panel := range s.panels {
		// A rim cannot carry negative charge: the support leaves it.
		if panel.role != free && s.width[p] < -0.02*f.side(f.rims[panel.rim].corners[0]).length() {
			for _, side := range f.sidesOf(panel) {
				for _, corner := range ends(side) {
					knot := &f.knots[f.knot[corner]]
					knot.level = max(knot.level, min(-s.width[p], knot.size))
				}
			}
		}
	}
	f.slide(s)
	f.commit()
}

func (f *front) touchesRim(c int) bool {
	return slices.ContainsFunc(f.knot[3*c:][:3], func(k int32) bool { return f.knots[k].onRim && !f.knots[k].shut })
}

// steepness returns the length of the level's gradient in cell c.
func (f *front) steepness(c int) float64 {
	t, level := f.cell(c), f.level[3*c:]
	return norm(times(level[1]-level[0], t[2]-t[0])-times(level[2]-level[0], t[1]-t[0])) / (2 * t.area())
}
