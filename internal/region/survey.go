// Package region finds where a density has its mass, and meshes that place.
//
// It works on the logarithm of the density, which still points toward the mass
// from far away, where the density itself has underflowed.
package region

import (
	"cmp"
	"fmt"
	"math"
	"slices"

	"github.com/fempde/fempde/internal/par"
	"github.com/fempde/fempde/internal/scalar"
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
	// Root is the coarsest mesh of a bounded domain, and nil on the whole space.
	Root *mesh.Mesh

	shape      mesh.Shape
	bounds     mesh.Box
	locator    *mesh.Locator
	components []int32
}

// NewGround prepares a domain of one or two dimensions.
func NewGround(domain pde.Domain) (*Ground, error) {
	g := &Ground{Dim: domain.Dim, shape: domain.Shape}
	if domain.Shape == nil {
		return g, nil
	}
	root, err := domain.Shape.Triangulate(math.Inf(1))
	if err != nil {
		return nil, pde.ShapeError(err)
	}
	g.Root, g.bounds, g.locator = root, domain.Shape.Bounds(), mesh.NewLocator(root)
	g.components, _ = root.Components()
	return g, nil
}

// Contains reports whether a point lies in the domain.
func (g *Ground) Contains(x, y float64) bool {
	if g.Root == nil {
		return true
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
	// These are as in [pde.Settings].
	Beacons, Bumps, Seams []pde.Func
	// Interrupted, if set, is asked between the rounds of meshing. Its error ends them.
	Interrupted func() error
}

func (d Density) interruption() error {
	if d.Interrupted == nil {
		return nil
	}
	return d.Interrupted()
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

	heart   point
	ground  *Ground
	density Density
	// horizon is the highest log-density at the far ends of the rays.
	horizon float64
	// soundings are the values met on rays from the modes.
	soundings []sounding
	// undefined holds some points where the density is NaN.
	undefined []point
	landmarks []landmark
	// bend, if set, takes this survey's coordinates to true ones.
	bend *bend
}

// maxModes bounds the modes that are followed. Others are still meshed where
// the mesh's own samples meet them.
const maxModes = 200

// Survey looks for the density's modes everywhere: on grids of many scales about
// the origin, then on finer ones about the modes that those lead to. It refuses a
// density that is zero everywhere, undefined on a region, or not integrable.
func (g *Ground) Survey(d Density, hints ...Mode) (*Survey, error) {
	return g.survey(d, hints, true)
}

// Follow is a quick [Ground.Survey] for a density whose modes lie uphill of hints.
func (g *Ground) Follow(d Density, hints ...Mode) (*Survey, error) {
	if s, err := g.survey(d, hints, false); err == nil {
		return s, nil
	}
	return g.survey(d, hints, true)
}

func (g *Ground) survey(d Density, hints []Mode, thorough bool) (*Survey, error) {
	s := &Survey{ground: g, density: d, horizon: math.Inf(-1)}
	starts := append(s.findLandmarks(), hints...)
	zooms := []struct{ scale, points float64 }{{1, 32}}
	if thorough {
		found := s.firstStarts()
		hasMass := func(m Mode) bool { return s.sample([]point{m.At})[0] > math.Inf(-1) }
		if len(found) == 0 && len(s.undefined) == 0 && !slices.ContainsFunc(starts, hasMass) {
			found = s.comb()
		}
		starts = append(starts, found...)
		zooms = []struct{ scale, points float64 }{{1, 112}, {4, 80}, {16, 40}}
	}
	for range 4 {
		known := len(s.Modes)
		if err := s.climbFrom(starts); err != nil {
			return nil, err
		}
		if len(s.Modes) == known {
			break
		}
		starts = nil
		for _, zoom := range zooms {
			starts = append(starts, s.scanBox(s.extent(s.Level(30), zoom.scale), int(zoom.points))...)
		}
	}
	if len(s.Modes) == 0 {
		if len(s.undefined) > 0 {
			return nil, s.Undefined(s.undefined[0][:g.Dim])
		}
		return nil, s.refuse("the density is zero wherever it was looked for: if its mass is very narrow or far from the origin, give its logarithm, or a domain about it")
	}
	return s, cmp.Or(s.checkDefined(), s.checkScatter())
}

// checkScatter refuses a density whose modes go on for ever, as those of a
// periodic one or an endless ridge do: climbing from far beyond them then leads
// to yet another.
func (s *Survey) checkScatter() error {
	if len(s.Modes) < 4 || s.ground.Root != nil {
		return nil
	}
	first := s.Modes[0].At
	last := slices.MaxFunc(s.Modes, func(a, b Mode) int { return cmp.Compare(distance(a.At, first), distance(b.At, first)) })
	found := s.climb(Mode{At: between(first, last.At, 1000), Width: last.Width}, modeAccuracy)
	if found.Peak > s.Top-5 && distance(found.At, first) > 100*distance(last.At, first) {
		return s.notIntegrable(last.At)
	}
	return nil
}

// Heart returns a point among the mass of the heaviest mode, where the
// log-density is s.Top.
func (s *Survey) Heart() []float64 { return s.heart[:s.ground.Dim] }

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
	return s.refuse("the density is negative or undefined on a region around %s: change the formula, or restrict the domain", Format(x))
}

// Format writes a point as messages show it.
func Format(x []float64) string {
	if len(x) == 1 {
		return fmt.Sprintf("x = %.6g", x[0])
	}
	return fmt.Sprintf("(%.6g, %.6g)", x[0], x[1])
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
	if s.ground.Root == nil {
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

// usable turns NaN, and the +Inf of an isolated singularity, into no mass.
func usable(h float64) float64 {
	if !scalar.Finite(h) {
		return math.Inf(-1)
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
