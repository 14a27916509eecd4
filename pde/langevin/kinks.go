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

// spike is a bracket about a place where a function is not smooth.
type spike struct {
	interval
	// faint is whether a closer look could lose it in round-off.
	faint bool
}

// spikes returns the brackets between the points xs in which the fourth differences
// of the section stand out from those some way off, or it ceases to be finite. They do
// at a jump, a kink, a jump in curvature, and a power such as |x|^1.5.
func (s section) spikes(xs []float64) (brackets []spike) {
	const order, off, standsOut, roundOff = 4, 6, 30, 1e-12
	values := s.at(xs)
	differences := slices.Clone(values)
	for range order {
		for i := range len(differences) - 1 {
			differences[i] = differences[i+1] - differences[i]
		}
		differences = differences[:len(differences)-1]
	}
	// size is that of the two differences that are centred on the points i and i+1.
	size := func(i int) float64 { return math.Abs(differences[i-order/2]) + math.Abs(differences[i+1-order/2]) }
	for i := off + order/2; i+off+order/2+1 < len(xs); i++ {
		noise := roundOff * (1 + math.Abs(values[i]) + math.Abs(xs[i]*(values[i+1]-values[i])/(xs[i+1]-xs[i]))/100)
		isSpike := size(i) >= size(i+1) && size(i) > standsOut*(min(size(i-off), size(i+off))+noise) && size(i) >= size(i-1)
		if isSpike || math.IsInf(values[i], -1) != math.IsInf(values[i+1], -1) {
			brackets = append(brackets, spike{interval{xs[i-2], xs[i+3]}, size(i) < 300*standsOut*noise})
			i += 3
		}
	}
	return brackets
}

// hasCusp reports whether the section fails to be smooth from x on, in the direction
// of the step. A smooth function's second differences fall as the step's square.
func (s section) hasCusp(x, step float64) bool {
	const closer, roundOff = 64, 1e-11
	bend := func(h float64) (size, noise float64) {
		v := s.at([]float64{x + h, x + 2*h, x + 3*h})
		return math.Abs(v[0] - 2*v[1] + v[2]), roundOff * (1 + math.Abs(v[1]) + math.Abs(x*(v[1]-v[0])/h)/100)
	}
	far, _ := bend(step / closer)
	near, noise := bend(step / closer / closer)
	return near > 2*far/(closer*closer)+noise
}

// kinkPrecision is the relative error with which rounding lets a kink be placed.
const kinkPrecision = 2e-12

// kinks returns the section's kinks and jumps among the points xs. A bend that is
// only sharp vanishes when it is looked at closely.
func (s section) kinks(xs []float64) (kinks []float64) {
	const zooms, confirming = 8, 3
	for _, v := range s.spikes(xs) {
		zoom := 0
		for ; zoom < zooms; zoom++ {
			closer := s.spikes(evenLine(v.lo-v.half()/2, v.hi+v.half()/2, 120).nodes)
			if len(closer) == 0 {
				break
			}
			v = closer[0]
		}
		if zoom >= confirming || zoom > 0 && v.faint {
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

// mostBreaks bounds the breaks of one axis.
const mostBreaks = 8

// breakAtKinks gives each axis the kinks of its potential and of the start.
func (d *design) breakAtKinks(t *terrain) {
	p := d.problem
	for a := range d.axes {
		axis, k := &d.axes[a], a/p.Dimension
		sections := []section{{p.jointLogDensity(k), t.core.centre(), a, p.Time.Start}}
		if p.LogInitial != nil {
			sections = append(sections, section{p.LogInitial, t.startCore.centre(), a, p.Time.Start})
		}
		for i := 0; i < min(mostBreaks, len(t.modes)) && len(t.modes) > 1; i++ {
			sections = append(sections, section{p.LogInitial, t.modes[i].at, a, p.Time.Start})
		}
		axis.findBreaks(sections)
		if axis.cusps = nil; p.Dimension == 1 {
			axis.findCusps(sections)
		}
	}
}

// findBreaks sets the breaks to the sections' kinks. An end that cuts off a tail
// steps back from a kink, since the density may be high right up to it.
func (a *axis) findBreaks(sections []section) {
	// Kinks that are nearer to each other than this, in ξ, would make slivers.
	const samples, nearest = 1024, 0.3
	wider, xi := *a, a.stretch()
	wider.lo, wider.hi = a.lo-1/a.density(a.lo), a.hi+1/a.density(a.hi)
	xs := wider.unbroken(samples).nodes
	a.breaks = nil
	for _, s := range sections {
		for _, kink := range s.kinks(xs) {
			room := 2 / a.density(kink)
			if !a.walled[0] && kink > a.lo {
				a.lo = min(a.lo, kink-room)
			}
			if !a.walled[1] && kink < a.hi {
				a.hi = max(a.hi, kink+room)
			}
			near := func(x float64) bool { return math.Abs(xi.Xi(x)-xi.Xi(kink)) < nearest }
			if len(a.breaks) < mostBreaks && kink > a.lo && kink < a.hi && !slices.ContainsFunc(a.ends(), near) {
				a.breaks = append(a.breaks, kink)
			}
		}
	}
	slices.Sort(a.breaks)
}

// findCusps lists the walls and breaks at which one of the sections has a cusp.
func (a *axis) findCusps(sections []section) {
	faces := slices.Clone(a.breaks)
	for side, end := range []float64{a.lo, a.hi} {
		if a.walled[side] {
			faces = append(faces, end)
		}
	}
	for _, x := range faces {
		cell := 1 / a.density(x)
		if slices.ContainsFunc(sections, func(s section) bool { return x < a.hi && s.hasCusp(x, cell) || x > a.lo && s.hasCusp(x, -cell) }) {
			a.cusps = append(a.cusps, x)
		}
	}
}

// findDiagonals lists the pairs of axes along whose diagonal the cost has a kink.
func (d *design) findDiagonals(t *terrain) {
	p := d.problem
	for a := range d.axes {
		for b := a + p.Dimension; b < len(d.axes); b += p.Dimension {
			through, near := t.core.centre(), t.core[a].half()/10
			across := section{p.Cost, through, a, p.Time.Start}
			for _, kink := range across.kinks(evenLine(through[b]-near, through[b]+near, 48).nodes) {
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
			if a, b := &d.axes[pair[0]], &d.axes[pair[1]]; !slices.Equal(a.graded(1).nodes, b.graded(1).nodes) {
				*a = a.join(b)
				*b = *a
				b.details = slices.Clone(a.details)
			}
		}
	}
}
