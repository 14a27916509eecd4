package flow

import (
	"context"
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/fempde/fempde/internal/audit"
	"github.com/fempde/fempde/mesh"
	"github.com/fempde/fempde/pde"
)

// The evolving density is no formula, so an observable is audited under densities that
// stand in for it: the start, the target, and envelopes that are fitted to a trial run.

// polynomial reports whether g is a formula that is a polynomial in space of at most that degree.
func (f *Flow) polynomial(g pde.Func, degree int) bool {
	if !g.IsFormula() || len(spaceSwitches(g)) > 0 {
		return false
	}
	for k := range f.Domain.Dim {
		if g.Uses(k) && (degree == 0 || !f.polynomial(g.Derivative(k), degree-1)) {
			return false
		}
	}
	return true
}

// plain reports whether an observable is of so low a degree that a trial shows where it is made.
func (s *solver) plain(o pde.Observable) bool { return s.polynomial(o.Func, 2) }

// bowl returns the formula with the given text, in which U stands for the square of the distance
// from the centre of a box, in half its sides.
func (s *solver) bowl(text string, box mesh.Box) pde.Func {
	names, squares := []string{"x", "y"}[:s.Domain.Dim], "0"
	for k, name := range names {
		squares += fmt.Sprintf(" + ((%s - (%g))/%g)^2", name, box.Min[k]/2+box.Max[k]/2, box.Max[k]/2-box.Min[k]/2)
	}
	return pde.MustFormula(strings.ReplaceAll(text, "U", "("+squares+")"), names...)
}

// underflow is the depth, in e-folds, below which a density is zero to floating point.
const underflow = 700

// holdObservables adds to held the places beyond the density's own reach at which an observable may be made.
func (s *solver) holdObservables(ctx context.Context, d *demand, held *mesh.Box) error {
	box, depth := emptyBox(), -math.Log(s.tail)
	for k, c := range d.sections {
		box.Min[k], box.Max[k] = cover(c.nodes, c.most, s.tail)
	}
	for j, o := range s.Observables {
		if s.plain(o) || j >= len(d.scales) {
			continue
		}
		const mostTimes = 8
		for f := len(s.frames) - 1; f >= 0; f -= 1 + len(s.frames)/mostTimes {
			peaks, err := s.farPeaks(ctx, d, box, j, s.frames[f])
			if err != nil {
				return err
			}
			for _, peak := range peaks {
				for k := range d.sections {
					margin := max(peak.Width[k], (box.Max[k]-box.Min[k])/depth)
					if peak.At[k] < box.Min[k] || peak.At[k] > box.Max[k] {
						held.Min[k], held.Max[k] = min(held.Min[k], peak.At[k]-margin), max(held.Max[k], peak.At[k]+margin)
						// Nodal values would not show the trials where in a far cell it switches.
						s.rough[j] = s.rough[j] || len(spaceSwitches(o.Func)) > 0
					}
				}
			}
			if !o.Func.Uses(pde.TimeAxis) || !o.Func.IsFormula() {
				break
			}
		}
	}
	return nil
}

// farPeaks returns the places at which observable j may be made at time t, by a density that a box holds.
// That is taken to fall on at an even rate, which is slower than a confining drift makes it fall.
func (s *solver) farPeaks(ctx context.Context, d *demand, box mesh.Box, j int, t float64) ([]audit.Peak, error) {
	o, depth := s.Observables[j], -math.Log(s.tail)
	envelope := audit.Density{Key: pde.Observables + "." + o.Name, Log: s.bowl(fmt.Sprintf("-%g*sqrt(U + 1e-4)", depth), box), Time: t, Depth: depth}
	made, err := s.space.Expectation(ctx, envelope, o)
	if pde.IsRefusal(err) && t == s.end() {
		if envelope.Log = s.gaussian(d); !o.Func.Uses(pde.TimeAxis) {
			envelope.Time = d.sections[0].widest
		}
		made, err = s.space.Expectation(ctx, envelope, o)
	}
	if pde.IsRefusal(err) && (t < s.end() || !s.inherits(ctx, o)) {
		return nil, nil // the trials follow it for as long as it grows
	} else if err != nil {
		return nil, err
	}
	peaks := slices.DeleteFunc(made.Peaks, func(peak audit.Peak) bool {
		at := pde.PointsOf(peak.At[:s.Domain.Dim])
		// The envelope is 1 at its top. Heavy tails, of the start or of the target, lie above it.
		fall := valueAt(envelope.Log, at, t)
		share := peak.Log + max(0, s.heavyTail(at, t)-fall)
		for k := range d.sections {
			share += math.Log(min(1, depth*peak.Width[k]/(box.Max[k]-box.Min[k])))
		}
		// An even grid can afford to reach only as far as a Gaussian does before it underflows.
		return share < math.Log(d.scales[j]*startShare*s.Target()) || max(fall, s.heavyTail(at, t)) < -underflow ||
			s.Even && fall < -depth*math.Sqrt(underflow/depth)
	})
	if d.scales[j] == 0 { // the next trial shows whether the lower peaks matter
		return peaks[:min(1, len(peaks))], nil
	}
	return peaks, nil
}

// heavyTail returns the higher of the logarithms of the start and the target at a point, each over its peak.
func (s *solver) heavyTail(at pde.Points, t float64) float64 {
	log := math.Inf(-1)
	if s.LogInitial != nil {
		log = valueAt(s.LogInitial, at, s.Time.Start) - s.start.top
	}
	if target := s.targetAt(t); target != nil {
		log = max(log, valueAt(s.logTarget, at, t)-target.survey.Top)
	}
	return min(0, log)
}

// valueAt returns a logarithm at one point, which is −Inf where it is undefined.
func valueAt(log pde.Func, at pde.Points, t float64) float64 {
	value := []float64{0}
	if log(value, at, t); math.IsNaN(value[0]) {
		return math.Inf(-1)
	}
	return value[0]
}

// gaussian returns the log-density, of peak 0, that is as wide along each axis as a trial's widest frame.
func (s *solver) gaussian(d *demand) pde.Func {
	var box mesh.Box
	for k, c := range d.sections {
		deviation := max(math.Sqrt(c.variance), 1e-9*(c.nodes[len(c.nodes)-1]-c.nodes[0]))
		box.Min[k], box.Max[k] = c.mean-deviation, c.mean+deviation
	}
	return s.bowl("-U/2", box)
}

// infinite reports whether the audit finds an observable's expectation infinite under a log-density.
func (s *solver) infinite(ctx context.Context, log pde.Func, t float64, o pde.Observable) bool {
	_, err := s.space.Expectation(ctx, audit.Density{Log: log, Time: t, Depth: -math.Log(s.tail)}, o)
	return pde.IsRefusal(err)
}

// inherits reports whether an expectation that is infinite under a density which is like the flow's
// in the bulk is infinite under the flow's own. It is, unless the drift or the start's support keeps the mass away.
func (s *solver) inherits(ctx context.Context, o pde.Observable) bool {
	if s.Degenerate && !s.infinite(ctx, s.LogInitial, s.Time.Start, o) {
		return false
	}
	if s.Potential != nil {
		return s.infinite(ctx, s.Potential.Scaled(-1/s.Temperature), s.end(), o) ||
			s.LogInitial != nil && s.polynomial(s.Potential, 2) && s.infinite(ctx, s.LogInitial, s.Time.Start, o)
	}
	return !slices.ContainsFunc(s.Drift, func(b pde.Func) bool { return !s.polynomial(b, 1) })
}

// checkPoles refuses an observable whose expectation is infinite within walls.
func (s *solver) checkPoles(ctx context.Context) error {
	for _, o := range s.Observables {
		if !s.Domain.Bounded() || s.plain(o) {
			continue
		}
		_, err := s.space.Expectation(ctx, audit.Density{Log: s.bowl("0", s.start.box), Time: s.end(), Depth: -math.Log(s.tail)}, o)
		if pde.IsRefusal(err) && s.inherits(ctx, o) {
			return err
		}
	}
	return nil
}

// checkTails notes whether the start's tails outlast the first instant, and whether they are so
// heavy that its mean potential, and so kl, is infinite.
func (s *solver) checkTails(ctx context.Context) {
	const steepest = 7 // each degree costs a derivative
	if s.Domain.Dim == 1 && s.Autonomous && !s.Degenerate && s.start.box.Max[0]-s.start.box.Min[0] > heavyTails*(s.bulk.Max[0]-s.bulk.Min[0]) {
		drift := s.drift()
		s.forgetsTails = drift != nil && !s.polynomial(drift[0], 1) && s.polynomial(drift[0], steepest)
	}
	s.infiniteKL = s.Potential != nil && s.LogInitial != nil && !s.Domain.Bounded() && !s.ReportsEnergy && !s.polynomial(s.LogInitial, 2) &&
		len(s.targets) > 0 && s.infinite(ctx, s.LogInitial, s.Time.Start, pde.Observable{Func: s.Potential})
	// A linear drift scales the tails, and a steeper one may bring them in at once.
	if s.infiniteKL && s.polynomial(s.Potential, 2) {
		clear(s.targets)
	}
}

// checkStart audits the observables under the start, if that is a frame or the flow leaves its tails
// as they are. It refuses one that is infinite, and notes whether any is made far out.
func (s *solver) checkStart(ctx context.Context) error {
	if s.LogInitial == nil || s.frames[0] > s.Time.Start && !s.Even && s.Velocity == nil {
		return nil
	}
	// Paths in the plane keep only as much of the tails as they must.
	depth, sparing := -math.Log(s.tail), s.Velocity != nil && s.Domain.Dim == 2
	if sparing && s.Potential != nil {
		// A steep potential makes the free energy far out too.
		if made, err := s.space.Expectation(ctx, audit.Density{Log: s.LogInitial, Time: s.Time.Start, Depth: depth}, pde.Observable{Func: s.Potential}); err == nil {
			s.madeDepth = s.depthOf(made.Peaks)
		}
	}
	for _, o := range s.Observables {
		if s.plain(o) && s.polynomial(s.LogInitial, 2) && !sparing {
			continue
		}
		made, err := s.space.Expectation(ctx, audit.Density{Log: s.LogInitial, Time: s.Time.Start, Depth: depth}, o)
		if err != nil {
			return err
		}
		if s.Velocity == nil || len(made.Peaks) == 0 {
			continue
		}
		// Paths leave out the start's tails from about twice this depth on.
		for _, peak := range made.Peaks {
			density := valueAt(s.LogInitial, pde.PointsOf(peak.At[:s.Domain.Dim]), s.Time.Start)
			s.madeFar = s.madeFar || density < s.start.top-depth && peak.Log > made.Peaks[0].Log-depth
		}
		if s.Domain.Dim == 2 {
			s.madeDepth = max(s.madeDepth, s.depthOf(made.Peaks)) // the corners of its extent say nothing
			continue
		}
		extent, err := made.Extent(-math.Log(startShare * s.Target()))
		if err != nil {
			return err
		}
		for _, end := range [2]audit.Point{extent.Min, extent.Max} {
			density := valueAt(s.LogInitial, pde.PointsOf(end[:s.Domain.Dim]), s.Time.Start)
			s.madeFar = s.madeFar || density < s.start.top-pathDepth(1, s.Target())
		}
	}
	return nil
}

// depthOf returns how far below its peak the start's logarithm still adds to an expectation that is made at some peaks.
func (s *solver) depthOf(peaks []audit.Peak) (depth float64) {
	for _, peak := range peaks {
		own := s.start.top - valueAt(s.LogInitial, pde.PointsOf(peak.At[:s.Domain.Dim]), s.Time.Start)
		if below := -math.Log(s.Target()) - (peaks[0].Log - peak.Log); below > 0 {
			// For a Gaussian, the roots of the depths add up.
			depth = max(depth, math.Pow(math.Sqrt(max(0, own))+math.Sqrt(below), 2))
		}
	}
	return depth
}
