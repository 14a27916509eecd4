package langevin

import (
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"

	"github.com/fempde/fempde/pde"
)

// A kink that lies anywhere in a cell leaves an error that follows no series. So
// kinks across an axis are put on faces of every grid, and one along the diagonal,
// as of the cost |x − y|, on nodes.

// section is a function of several coordinates along one of them.
type section struct {
	f       pde.Func
	through []float64
	axis    int
	time    float64
}

func (s section) at(xs []float64) []float64 {
	x, values := pde.NewPoints(len(s.through), len(xs)), make([]float64, len(xs))
	for a, fixed := range s.through {
		floats.AddConst(fixed, x[a])
	}
	x[s.axis] = xs
	s.f(values, x, s.time)
	return values
}

// spikes returns the brackets between the points xs in which the second differences
// of the section stand out from their neighbours, or it ceases to be finite.
func (s section) spikes(xs []float64) (brackets []interval) {
	const standsOut, roundOff = 30, 1e-13
	values := s.at(xs)
	bend := func(i int) float64 {
		before, after := (values[i]-values[i-1])/(xs[i]-xs[i-1]), (values[i+1]-values[i])/(xs[i+1]-xs[i])
		return math.Abs(after-before) * (xs[i+1] - xs[i])
	}
	for i := 3; i+4 < len(xs); i++ {
		around := bend(i-2) + bend(i+3) + roundOff*(1+math.Abs(values[i]))
		if math.IsInf(values[i], -1) != math.IsInf(values[i+1], -1) || bend(i)+bend(i+1) > standsOut*around {
			brackets = append(brackets, interval{xs[i-1], xs[min(i+3, len(xs)-1)]})
			i += 3
		}
	}
	return brackets
}

// kinks returns the section's kinks and jumps among the points xs. A bend that is
// only sharp vanishes when it is looked at closely.
func (s section) kinks(xs []float64) (kinks []float64) {
	const zooms, confirming = 8, 3
	for _, v := range s.spikes(xs) {
		zoom := 0
		for ; zoom < zooms; zoom++ {
			closer := s.spikes(evenLine(v.lo-v.half()/4, v.hi+v.half()/4, 100).nodes)
			if len(closer) == 0 {
				break
			}
			v = closer[0]
		}
		if zoom >= confirming {
			kinks = append(kinks, v.centre())
		}
	}
	return kinks
}

// centre returns a point in the core that lies on no line of symmetry.
func (b box) centre() []float64 {
	point := make([]float64, len(b))
	for a, v := range b {
		point[a] = v.centre() + v.half()/float64(17+a)
	}
	return point
}

// breakAtKinks gives each axis the kinks of its potential and of the start.
func (d *design) breakAtKinks(t *terrain) {
	// Kinks that are nearer to each other than this, in ξ, would make slivers.
	const samples, nearest, most = 1024, 0.3, 8
	p := d.problem
	for a := range d.axes {
		axis, k := &d.axes[a], a/p.Dimension
		axis.breaks = nil
		xs := axis.sample(samples)
		kinks := section{p.logDensity(k), t.core[k*p.Dimension:][:p.Dimension].centre(), a % p.Dimension, p.Time.Start}.kinks(xs)
		if p.LogInitial != nil {
			kinks = append(kinks, section{p.LogInitial, t.startCore.centre(), a, p.Time.Start}.kinks(xs)...)
		}
		for _, kink := range kinks {
			near := func(x float64) bool { return math.Abs(axis.stretch(x)-axis.stretch(kink)) < nearest }
			if len(axis.breaks) < most && !slices.ContainsFunc(axis.ends(), near) {
				axis.breaks = append(axis.breaks, kink)
			}
		}
		slices.Sort(axis.breaks)
	}
}

// findDiagonals lists the pairs of axes along whose diagonal the cost has a kink.
func (d *design) findDiagonals(t *terrain) {
	p := d.problem
	for a := range d.axes {
		for b := a + p.Dimension; b < len(d.axes); b += p.Dimension {
			through, near := t.core.centre(), t.core[a].half()/10
			across := section{p.Cost, through, a, p.Time.Start}
			for _, kink := range across.kinks(evenLine(through[b]-near, through[b]+near, 32).nodes) {
				if math.Abs(kink-through[b]) < near/1000 {
					d.matched = append(d.matched, [2]int{a, b})
				}
			}
		}
	}
}

// matchDiagonals gives both axes of each such pair the same meshes.
func (d *design) matchDiagonals() {
	for range d.matched { // often enough for three axes to agree
		for _, pair := range d.matched {
			if a, b := &d.axes[pair[0]], &d.axes[pair[1]]; !slices.Equal(a.sample(2), b.sample(2)) {
				*a = a.join(b)
				*b = *a
			}
		}
	}
}
