// Package region meshes the place where a density has its mass. The audit says where its
// modes and features are; this package measures them, and fits cells to them.
package region

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"slices"
	"sync"

	"github.com/fempde/fempde/internal/audit"
	"github.com/fempde/fempde/internal/par"
	"github.com/fempde/fempde/mesh"
	"github.com/fempde/fempde/pde"
)

// point is a place in the plane; on the line its second coordinate is zero.
type point = [2]float64

func between(a, b point, s float64) point { return point{a[0] + s*(b[0]-a[0]), a[1] + s*(b[1]-a[1])} }

func distance(a, b point) float64 { return math.Hypot(a[0]-b[0], a[1]-b[1]) }

// Ground is a domain made ready for surveys.
type Ground struct {
	Dim int
	// Root is the coarsest mesh of a bounded domain, and nil for any other.
	Root *mesh.Mesh

	space      *audit.Space
	domain     pde.Domain
	bounds     mesh.Box
	locator    *mesh.Locator
	components []int32
}

func wholeSpace(dim int) *Ground {
	g, _ := NewGround(pde.Domain{Dim: dim})
	return g
}

// Space returns the domain as the audit takes it.
func (g *Ground) Space() *audit.Space { return g.space }

// NewGround prepares a domain of one or two dimensions.
func NewGround(domain pde.Domain) (*Ground, error) {
	space, err := audit.NewSpace(domain)
	if err != nil {
		return nil, err
	}
	g := &Ground{Dim: domain.Dim, Root: space.Root(), space: space, domain: domain, bounds: domain.Box()}
	if g.Root != nil {
		g.locator = mesh.NewLocator(g.Root)
		g.components, _ = g.Root.Components()
	}
	return g, nil
}

// walled reports whether the domain is not the whole space.
func (g *Ground) walled() bool { return g.domain.Shape != nil }

// Contains reports whether a point lies in the domain.
func (g *Ground) Contains(x, y float64) bool {
	if b := &g.bounds; g.Root == nil {
		return !(x < b.Min[0] || x > b.Max[0] || g.Dim == 2 && (y < b.Min[1] || y > b.Max[1]))
	}
	cell, _, _ := g.locator.Locate(x, y)
	return cell >= 0
}

// Component returns the number of the domain's component that holds x, or −1.
func (g *Ground) Component(x []float64) int32 {
	if g.Root == nil {
		return 0
	}
	if cell, _, _ := g.locator.Locate(x[0], x[g.Dim-1]); cell >= 0 {
		return g.components[cell]
	}
	return -1
}

// Density is a log-density at one time. Key names it in refusals.
type Density struct {
	Key  string
	Log  pde.Func
	Time float64
	// Others are functions along whose kinks, jumps and thin features cells are laid, as along the density's own.
	Others []pde.Func
	// Tilted lets a region along a funnel count each slice by its mass and its second moment, and not by its peak.
	Tilted bool
	// Frame is that of a like density's survey, or nil.
	Frame *audit.Frame
}

// Mode is a local maximum of a density.
type Mode struct {
	At point
	// Peak is the log-density there, and Width the distance at which the mass lies.
	Peak, Width float64
	LogMass     float64
	// Singular is true if the density grows without bound toward the mode.
	Singular bool
}

// Survey is what is known of a density before it is meshed.
type Survey struct {
	// Modes holds the heaviest first.
	Modes []Mode
	// Top is the log-density that is typical of the heaviest mode.
	Top float64
	// LogMass is the logarithm of the total mass, to within a few units.
	LogMass float64
	// Frame is the audit's, if it has one.
	Frame *audit.Frame

	heart   point
	ground  *Ground
	density Density
	// horizon is the highest log-density at the far ends of the rays.
	horizon float64
	// soundings are the values met on rays from the modes.
	soundings []sounding
	// ridges holds points all along any thin ridge, which the rays miss.
	ridges []audit.Peak
	// undefined holds some points where the density is NaN.
	undefined []point
	// switches are the functions whose zeros cells are laid along.
	switches []pde.Func
	// arguments returns those that may guide a thin feature.
	arguments func() []pde.Func
	// ctx ends the meshing.
	ctx context.Context
}

// surveyDepth is that to which modes are looked for. A lighter one matters only across a far deeper gap.
const surveyDepth = 100

// Survey finds all of the density's modes. It refuses a density that is zero everywhere,
// undefined on a region, or not integrable. Hints are further places to climb from.
func (g *Ground) Survey(ctx context.Context, d Density, hints ...Mode) (*Survey, error) {
	return g.survey(ctx, d, hints, false)
}

// Follow is [Ground.Survey], but quicker for a Go function, whose modes must lie uphill of hints.
func (g *Ground) Follow(ctx context.Context, d Density, hints ...Mode) (*Survey, error) {
	return g.survey(ctx, d, hints, true)
}

func (g *Ground) survey(ctx context.Context, d Density, hints []Mode, follow bool) (*Survey, error) {
	functions := append([]pde.Func{d.Log}, d.Others...)
	s := &Survey{ground: g, density: d, horizon: math.Inf(-1), ctx: ctx, switches: pde.Switches(functions...),
		arguments: sync.OnceValue(func() []pde.Func { return pde.Arguments(functions...) })}
	s.switches = slices.DeleteFunc(s.switches, func(f pde.Func) bool { return !f.Uses(0) && !f.Uses(1) })
	var near []audit.Peak
	for _, hint := range hints {
		near = append(near, hint.peak())
	}
	density := audit.Density{Key: d.Key, Log: d.Log, Time: d.Time, Depth: surveyDepth, Frame: d.Frame}
	if follow {
		density.Near = near
	}
	mass, err := g.space.Mass(ctx, density)
	if err != nil {
		return nil, err
	}
	s.Frame, s.ridges = mass.Frame(), mass.Ridges
	for _, p := range mass.Undefined {
		s.undefined = append(s.undefined, point(p[:2]))
	}
	if len(mass.Peaks) > maxSounded {
		near = nil
	}
	if err := s.climbFrom(append(mass.Peaks, near...)); err != nil {
		return nil, err
	}
	if len(s.Modes) == 0 {
		if len(s.undefined) > 0 {
			return nil, s.Undefined(s.undefined[0][:g.Dim])
		}
		if d.Log.IsFormula() {
			return nil, s.refuse("the density is zero everywhere, or too small for a float: give its logarithm")
		}
		return nil, s.refuse("the density is zero wherever it was looked for: if its mass is very narrow or far from the origin, give its logarithm, or a domain about it")
	}
	if !d.Log.IsFormula() {
		err = s.checkScatter()
	}
	return s, cmp.Or(s.checkDefined(), err)
}

// checkScatter refuses a Go function whose modes go on for ever, as those of a
// periodic one or an endless ridge do: climbing from far beyond them then leads
// to yet another.
func (s *Survey) checkScatter() error {
	if len(s.Modes) < 4 || s.ground.Root != nil {
		return nil
	}
	first := s.Modes[0].At
	last := slices.MaxFunc(s.Modes, func(a, b Mode) int { return cmp.Compare(distance(a.At, first), distance(b.At, first)) })
	found := s.climb(Mode{At: between(first, last.At, 1000), Width: last.Width}.peak(), modeAccuracy)
	if found.Peak > s.Top-5 && distance(found.At, first) > 100*distance(last.At, first) {
		return s.notIntegrable(last.At)
	}
	return nil
}

// Heart returns a point among the mass of the heaviest mode, where the
// log-density is s.Top.
func (s *Survey) Heart() []float64 { return s.heart[:s.ground.Dim] }

// Peaks returns the modes as the audit takes them.
func (s *Survey) Peaks() (peaks []audit.Peak) {
	for _, mode := range s.Modes {
		peaks = append(peaks, mode.peak())
	}
	return peaks
}

// Typical returns some points among the mass of the heaviest modes.
func (s *Survey) Typical() pde.Points {
	const modes, directions = 8, 6
	points := [][]float64{s.Heart()}
	for _, mode := range s.Modes[:min(len(s.Modes), modes)] {
		for j := range directions {
			p := s.outward(mode.At, mode.Width*float64(j+1)/directions, j%(4*s.ground.Dim-2), directions)
			if mode.LogMass > s.LogMass-10 && s.sample([]point{p})[0] > mode.Peak-20 {
				points = append(points, p[:s.ground.Dim])
			}
		}
	}
	return pde.PointsOf(points...)
}

// RoundOff returns the relative error that no sum over a mesh of this density is
// trusted to beat. Rounding in h is as large as h is, and rounding in the
// coordinates is as large as the mass is far from the origin.
func (s *Survey) RoundOff() float64 {
	remoteness := 0.0
	for _, mode := range s.Modes {
		remoteness = max(remoteness, math.Exp(mode.LogMass-s.LogMass)*distance(mode.At, point{})/mode.Width)
	}
	return 2e-14 + 4e-17*math.Abs(s.Top) + 1e-15*remoteness
}

func (s *Survey) refuse(format string, args ...any) error {
	return pde.Refuse(s.density.Key, "at t = %g, %s", s.density.Time, fmt.Sprintf(format, args...))
}

// Undefined returns the refusal of a density that has no value around x.
func (s *Survey) Undefined(x []float64) error {
	return s.refuse("the density is negative or undefined on a region around %s: change the formula, or restrict the domain", audit.Format(x))
}

// raw returns the log-density at points of the domain.
func (s *Survey) raw(points []point) []float64 {
	x, h := pde.NewPoints(s.ground.Dim, len(points)), make([]float64, len(points))
	for i, p := range points {
		for k := range x {
			x[k][i] = p[k]
		}
	}
	par.For(len(points), 2048, func(_, lo, hi int) { s.density.Log(h[lo:hi], x.Slice(lo, hi), s.density.Time) })
	return h
}

// sample returns the log-density at any points: −Inf outside the domain, where
// the function is not called.
func (s *Survey) sample(points []point) []float64 {
	if !s.ground.walled() {
		return s.raw(points)
	}
	h := make([]float64, len(points))
	inside, places := make([]point, 0, len(points)), make([]int, 0, len(points))
	for i, p := range points {
		if h[i] = math.Inf(-1); s.ground.Contains(p[0], p[1]) {
			inside, places = append(inside, p), append(places, i)
		}
	}
	for k, value := range s.raw(inside) {
		h[places[k]] = value
	}
	return h
}

// checkDefined refuses a density that turns NaN before it has died away. Farther
// out, NaN is what overflow leaves, and means no mass.
func (s *Survey) checkDefined() error {
	from := s.Modes[0].At
	slices.SortStableFunc(s.undefined, func(a, b point) int { return cmp.Compare(distance(a, from), distance(b, from)) })
	for _, to := range s.undefined[:min(len(s.undefined), 6)] {
		const steps = 256
		walk := make([]point, steps+2)
		for i := range walk {
			walk[i] = between(from, to, (float64(i)+0.0123)/steps)
		}
		h := s.sample(walk)
		for i := 1; i <= steps; i++ {
			if math.IsNaN(h[i]) && math.IsNaN(h[i+1]) && walk[i] != walk[i+1] && h[i-1] > s.Top-300 {
				return s.Undefined(to[:s.ground.Dim])
			}
		}
	}
	return nil
}
