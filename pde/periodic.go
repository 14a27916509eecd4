package pde

import (
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"

	"github.com/fempde/fempde/internal/scalar"
	"github.com/fempde/fempde/mesh"
)

// seam is a point of a periodic side, a step from it into the domain, and the period that leads to its image.
type seam struct{ at, inward, period [2]float64 }

// seams returns points along one side of each pair that a period joins.
func (d Domain) seams() (seams []seam) {
	const samples, step = 61, 1e-4
	if m, ok := d.Shape.(*mesh.Mesh); ok && len(m.Periods) > 0 {
		locator := mesh.NewLocator(m)
		for _, side := range m.Sides() {
			at, normal := m.Along(side, 1/math.Phi)
			for _, p := range m.Periods {
				if cell, _, _ := locator.Locate(at[0]+p[0]+step*normal[0], at[1]+p[1]+step*normal[1]); side.Seam && cell >= 0 && normal[0]*p[0]+normal[1]*p[1] < 0 {
					seams = append(seams, seam{at, [2]float64{-step * normal[0], -step * normal[1]}, p})
				}
			}
		}
		return seams
	}
	box := d.Box()
	for _, period := range d.Periods() {
		k := floats.MaxIdx(period[:])
		for i := range 1 + (d.Dim-1)*(samples-1) {
			s, share := seam{period: period}, (float64(i)+1/math.Phi)/samples
			lo, hi := box.Min[1-k], box.Max[1-k]
			if s.at[1-k] = lo + share*(hi-lo); !scalar.Finite(hi - lo) {
				s.at[1-k] = min(max(min(max(0, lo), hi)+math.Sinh(12*share-6)/4, lo), hi)
			}
			s.at[k], s.inward[k] = box.Min[k], step*period[k]
			seams = append(seams, s)
		}
	}
	return seams
}

// Jump returns the most by which a function differs between a point of a periodic side and its image.
func (d Domain) Jump(f Func, t float64) (jump float64) {
	for _, s := range d.seams() {
		if values := d.across(f, s, t, 0, 0); scalar.Finite(values[1] - values[0]) {
			jump = max(jump, math.Abs(values[1]-values[0]))
		}
	}
	return jump
}

// across returns f so many steps inward from a seam's point, and so many inward from its image.
func (d Domain) across(f Func, s seam, t, here, there float64) (values [2]float64) {
	x := NewPoints(d.Dim, 2)
	for k := range x {
		x[k][0], x[k][1] = s.at[k]+here*s.inward[k], s.at[k]+s.period[k]-there*s.inward[k]
	}
	f(values[:], x, t)
	return values
}

// CheckRepeats refuses, under a key, a function that does not repeat with the domain's periods. Either
// it repeats as it is typed, or it joins itself smoothly at the sides, as a table of one period does.
func (s *Settings) CheckRepeats(key string, functions ...Func) error {
	d, span := s.Domain, s.Time
	seams := d.seams()
	for _, f := range slices.DeleteFunc(slices.Clone(functions), func(f Func) bool { return f == nil || len(seams) == 0 }) {
		times := []float64{span.Start + (span.End-span.Start)/math.Phi}
		if f.Uses(TimeAxis) {
			times = append(times, span.Start, span.Start+(span.End-span.Start)/math.Pi, span.End)
		}
		for _, t := range times {
			for _, seam := range seams {
				if ends, joins := d.joins(f, seam, t, s.Target()/10); !joins && !d.repeats(f, seam, t) {
					image := [2]float64{seam.at[0] + seam.period[0], seam.at[1] + seam.period[1]}
					if math.Abs(ends[0]-ends[1]) <= 1e-9*math.Abs(ends[0]) {
						return Refuse(key, "it does not repeat along a periodic axis: at t = %g its slopes differ at %.6g and at %.6g, which are one point", t, seam.at[:d.Dim], image[:d.Dim])
					}
					return Refuse(key, "it does not repeat along a periodic axis: at t = %g it is %.9g at %.6g and %.9g at %.6g, which are one point",
						t, ends[0], seam.at[:d.Dim], ends[1], image[:d.Dim])
				}
			}
		}
	}
	return nil
}

// joins returns f at a seam's point and at its image, and whether those and the slopes there agree.
func (d Domain) joins(f Func, s seam, t, tolerance float64) (ends [2]float64, joins bool) {
	const inner, slopeTolerance = 16, 0.05
	ends, near := d.across(f, s, t, 0, 0), d.across(f, s, t, 1, 1)
	x, values := NewPoints(d.Dim, inner), make([]float64, inner)
	for k := range x {
		floats.Span(x[k], s.at[k], s.at[k]+s.period[k])
	}
	if _, isMesh := d.Shape.(*mesh.Mesh); isMesh {
		d.Wrapper()(x)
	}
	f(values, x, t)
	values = append(slices.DeleteFunc(values, scalar.NotFinite), ends[0])
	variation, rounding := slices.Max(values)-slices.Min(values), 1e-12*(1+math.Abs(ends[0]))
	step := math.Hypot(s.inward[0], s.inward[1]) / math.Hypot(s.period[0], s.period[1])
	ahead, behind := near[0]-ends[0], ends[1]-near[1]
	return ends, !(math.Abs(ends[0]-ends[1]) > tolerance*variation+rounding) && math.IsInf(ends[0], 0) == math.IsInf(ends[1], 0) &&
		!(math.Abs(ahead-behind) > slopeTolerance*(step*variation+math.Abs(ahead))+rounding)
}

// repeats reports whether f is the same some way into the domain from a seam's point, and a period beyond.
func (d Domain) repeats(f Func, s seam, t float64) bool {
	for _, steps := range []float64{37, 1013} {
		if beyond := [2]float64{s.at[0] + s.period[0] + steps*s.inward[0], s.at[1] + s.period[1] + steps*s.inward[1]}; f.IsFormula() {
			// A table must not be read there.
			if lo, hi := f.Bounds(beyond[:], beyond[:], t, t); !(lo <= hi) {
				return false
			}
		}
		if values := d.across(f, s, t, steps, -steps); values[0] != values[1] && !(math.Abs(values[0]-values[1]) <= 1e-9*(1+math.Abs(values[0]))) {
			return false
		}
	}
	return true
}
