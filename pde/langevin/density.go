package langevin

import (
	"context"
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"

	"github.com/fempde/fempde/internal/audit"
	"github.com/fempde/fempde/internal/scalar"
	"github.com/fempde/fempde/pde"
)

// density is a marginal or the start, with what the audit says of it.
type density struct {
	audit.Density
	dim  int
	mass *audit.Mass
	// modes are the peaks that are finite and hold mass that matters.
	modes []audit.Peak
	// unbounded is whether it has an infinite peak.
	unbounded bool
	// top is the logarithm at the lowest mode that has a fair share of the mass, since a
	// spike's height says nothing of the others' tails. core holds all that is within
	// [coreDepth] of it.
	top  float64
	core box
}

const (
	// coreDepth is how far a log-density falls within its core: for a Gaussian, at
	// two standard deviations.
	coreDepth = 2
	// fairShare is minus the logarithm of the least share of the mass that the core must hold.
	fairShare = 5
	// summitAccuracy is how far below its summit, in logarithms, the width of a mode may be measured.
	summitAccuracy = 0.02
)

// auditDensity audits a density, and refuses one that has no mass or is not integrable.
func auditDensity(ctx context.Context, of audit.Density, dim int) (d *density, err error) {
	d = &density{Density: of, dim: dim}
	if d.mass, err = audit.Whole(dim).Mass(ctx, of); err != nil {
		return nil, err
	}
	if len(d.mass.Peaks) == 0 {
		return nil, pde.Refuse(d.Key, "the density is zero, negative or undefined everywhere: change the formula")
	}
	if err := d.checkDefined(); err != nil {
		return nil, err
	}
	for _, peak := range d.mass.Peaks {
		if len(d.mass.Peaks) > 1 {
			top := audit.Whole(dim).Climb(d.Log, d.Time, peak, summitAccuracy)
			peak.At, peak.Log = top.At, top.Log
		}
		peak.Width = d.widthsAt(peak.At)
		if a := slices.Index(peak.Width[:], math.Inf(1)); a >= 0 {
			peak.At[a] += 1000
			return nil, audit.Whole(dim).NotIntegrable(of, peak.At)
		} else if d.isPole(peak) {
			d.unbounded = true
		} else if logMass(peak, dim) > d.mass.Log-d.Depth {
			d.modes = append(d.modes, peak)
		}
	}
	return d, d.findCore()
}

// checkDefined refuses a density whose mass borders on a region where it has no value. Far
// out, NaN is what overflow leaves, and means no mass.
func (d *density) checkDefined() error {
	const faint, halvings = 300, 80
	at := func(x audit.Point) float64 {
		value := []float64{0}
		d.Log(value, pde.PointsOf(x[:d.dim]), d.Time)
		return value[0]
	}
	for _, undefined := range d.mass.Undefined {
		// A single point without a value, such as ∞ − ∞ at a wall, is no region.
		if !slices.ContainsFunc([]float64{-1e-9, 1e-9}, func(step float64) bool {
			beside := undefined
			for a := range d.dim {
				beside[a] += step * (1 + math.Abs(beside[a]))
			}
			return math.IsNaN(at(beside))
		}) {
			continue
		}
		defined, highest := d.mass.Peaks[0].At, d.mass.Peaks[0].Log
		for range halvings {
			var middle audit.Point
			floats.Scale(0.5, floats.AddTo(middle[:], defined[:], undefined[:]))
			if log := at(middle); math.IsNaN(log) {
				undefined = middle
			} else if defined = middle; floats.Distance(defined[:], undefined[:], 2) > 1e-3*floats.Distance(defined[:], d.mass.Peaks[0].At[:], 2) {
				highest = log
			}
		}
		if highest > d.mass.Peaks[0].Log-faint {
			return pde.Refuse(d.Key, "the density is negative or undefined on a region around %s: change the formula", audit.Format(undefined[:d.dim]))
		}
	}
	return nil
}

// logMass returns that of a peak, to a few units.
func logMass(peak audit.Peak, dim int) float64 {
	mass := peak.Log
	for _, width := range peak.Width[:dim] {
		mass += math.Log(2 * width)
	}
	return mass
}

// widthsAt returns the distance from x along each axis at which the logarithm has fallen
// by about ½ on both sides, or +Inf.
func (d *density) widthsAt(x audit.Point) (widths audit.Point) {
	const fall, steps, shortest = 0.35, 230, 1e-13
	values := make([]float64, 2*steps)
	for a := range d.dim {
		points := pde.PointsOf(slices.Repeat([][]float64{x[:d.dim]}, 2*steps)...)
		width := func(i int) float64 { return shortest * max(1e-3, math.Abs(x[a])) * math.Exp2(float64(i-1)/2) }
		for i := 1; i < steps; i++ {
			points[a][2*i], points[a][2*i+1] = x[a]-width(i), x[a]+width(i)
		}
		d.Log(values, points, d.Time)
		i := 1
		for i < steps && (values[2*i] > values[0]-fall || values[2*i+1] > values[0]-fall) {
			i++
		}
		if widths[a] = width(i); i == steps {
			widths[a] = math.Inf(1)
		}
	}
	return widths
}

// isPole reports whether a formula has no bound about a peak.
func (d *density) isPole(peak audit.Peak) bool {
	from, to := peak.At, peak.At
	for a, width := range peak.Width {
		from[a], to[a] = from[a]-width, to[a]+width
	}
	_, hi := d.Log.Bounds(from[:], to[:], d.Time, d.Time)
	return d.Log.IsFormula() && math.IsInf(hi, 1)
}

// extent returns a box outside which lies under exp(−depth) of the mass.
func (d *density) extent(ctx context.Context, depth float64) (box, error) {
	if depth > d.Depth {
		d.Depth = depth
		deeper, err := audit.Whole(d.dim).Mass(ctx, d.Density)
		if err != nil {
			return nil, err
		}
		d.mass = deeper
	}
	b, err := d.mass.Extent(depth)
	return boxOf(b, d.dim), err
}

// findCore sets the top and the core.
func (d *density) findCore() error {
	bulk, err := d.mass.Extent(coreDepth + 1)
	if err != nil {
		return err
	}
	g := boxOf(bulk, d.dim).grid()
	logs := g.tabulate(d.Log, d.Time)
	heaviest, sampled := math.Inf(-1), math.Inf(-1)
	for _, log := range logs {
		if log > sampled && scalar.Finite(log) {
			sampled = log
		}
	}
	for _, mode := range d.modes {
		heaviest = max(heaviest, logMass(mode, d.dim))
	}
	d.top, d.core = math.Inf(1), slices.Repeat(box{{math.Inf(1), math.Inf(-1)}}, d.dim)
	for _, mode := range d.modes {
		if logMass(mode, d.dim) > heaviest-fairShare {
			d.top = min(d.top, mode.Log)
			for a := range d.core {
				d.core[a] = d.core[a].hull(around(mode.At[a], min(mode.Width[a], g.lines[a].Widths[0])))
			}
		}
	}
	if d.unbounded || d.modes == nil {
		d.top = min(d.top, sampled)
	}
	inCore := make([]float64, g.size)
	for i, log := range logs {
		if log > d.top-coreDepth {
			inCore[i] = 1
		}
	}
	for a, l := range g.lines {
		for i, count := range g.views[a].Sums(inCore) {
			if count > 0 {
				d.core[a] = d.core[a].hull(around(l.Nodes[i], l.Widths[i]/2))
			}
		}
	}
	if !(d.core[0].half() > 0) {
		d.top, d.core = d.mass.Peaks[0].Log, boxOf(bulk, d.dim)
	}
	return nil
}

// supportEnd returns the end of the support of a density on the line, if that lies
// just past end or before it; and otherwise end.
func (d *density) supportEnd(end float64, side int) (x float64, walled bool) {
	const past = 1.0 / 16
	inside, value := d.mass.Peaks[0].At[0], []float64{0}
	outside := end + past*(end-inside)
	for _, peak := range d.mass.Peaks {
		if x := peak.At[0]; side == 0 && x < inside && x >= end || side == 1 && x > inside && x <= end {
			inside = x
		}
	}
	hasMass := func(x float64) bool {
		d.Log(value, pde.Points{{x}}, d.Time)
		return value[0] > math.Inf(-1)
	}
	if hasMass(outside) {
		return end, false
	}
	for range 64 {
		if middle := (inside + outside) / 2; hasMass(middle) {
			inside = middle
		} else {
			outside = middle
		}
	}
	return inside, true
}
