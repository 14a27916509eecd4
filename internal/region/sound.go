package region

import (
	"cmp"
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"

	"github.com/fempde/fempde/internal/audit"
	"github.com/fempde/fempde/mesh"
)

// MaxDepth is how far below its top a log-density can be followed. Weights
// then span 1e±250, which leaves double precision some room.
const MaxDepth = 1150

// sounding is a value on a ray from a mode. Rays double in length from one
// sounding to the next, and mass is the logarithm of the mass that a shell of
// that radius would have if it were like this everywhere.
type sounding struct {
	at, beyond point
	h, mass    float64
}

func (s *Survey) notIntegrable(toward point) error {
	return s.ground.space.NotIntegrable(audit.Density{Key: s.density.Key, Time: s.density.Time}, widened(toward))
}

// sound follows rays out from a new mode, to learn its width, its mass and how
// its tails decay, and adds it to the survey.
func (s *Survey) sound(mode Mode) error {
	rings := s.rings(mode)
	shells := make([]float64, len(rings))
	for i, ring := range rings {
		shells[i] = math.Inf(-1)
		for _, sounding := range ring {
			shells[i] = max(shells[i], sounding.mass)
		}
	}
	last := len(rings) - 1
	if s.ground.Root == nil && shells[last] > shells[max(0, last-10)]-0.1 && shells[last] > mode.Peak-MaxDepth/2 {
		far := slices.MaxFunc(rings[last], func(a, b sounding) int { return cmp.Compare(a.mass, b.mass) })
		return s.notIntegrable(between(mode.At, far.at, 1000/distance(mode.At, far.at)))
	}
	for _, sounding := range rings[last] {
		s.horizon = max(s.horizon, sounding.h)
	}
	if last > 8 && shells[0] > shells[8]-0.1 {
		// Far down a funnel's neck, a climb stalls where the ridge is thinner than round-off.
		if len(s.Modes) > 0 && mode.Peak < s.Top {
			return nil
		}
		return s.refuse("the density is not integrable: it grows too fast toward %s", audit.Format(mode.At[:s.ground.Dim]))
	}
	// The mode's own mass lies at the first maximum; later ones belong to others.
	own := 0
	for i, shell := range shells {
		if shell < shells[own]-2 {
			break
		}
		if shell > shells[own] {
			own = i
		}
	}
	typical := slices.MaxFunc(rings[own], func(a, b sounding) int { return cmp.Compare(a.mass, b.mass) })
	if math.IsInf(typical.mass, -1) {
		return nil
	}
	masses := make([]float64, len(rings[own]))
	for j, sounding := range rings[own] {
		masses[j] = sounding.mass
	}
	mode.Width = distance(mode.At, typical.at)
	mode.LogMass = floats.LogSumExp(masses) - math.Log(float64(len(masses)))
	mode.Singular = own > 12 && highest(rings[2])-highest(rings[6]) > 0.05
	if len(s.Modes) == 0 || mode.LogMass > s.LogMass {
		s.Top, s.LogMass, s.heart = typical.h, mode.LogMass, typical.at
	}
	s.Modes = append(s.Modes, mode)
	slices.SortStableFunc(s.Modes, func(a, b Mode) int { return cmp.Compare(b.LogMass, a.LogMass) })
	s.soundings = append(s.soundings, slices.Concat(rings...)...)
	return nil
}

func highest(ring []sounding) float64 {
	return slices.MaxFunc(ring, func(a, b sounding) int { return cmp.Compare(a.h, b.h) }).h
}

// rings returns the soundings about a mode, from the limit of the coordinates'
// precision out to where nothing is left.
func (s *Survey) rings(mode Mode) (rings [][]sounding) {
	const atOnce = 12
	dim := s.ground.Dim
	n := []int{2, 12}[dim-1]
	// On the line, a ring must not land on a twin singularity at the mode's mirror image.
	first := []float64{1.001 * 0x1p-44, 0x1p-44}[dim-1]
	for radius := first * max(1e-3, math.Hypot(mode.At[0], mode.At[1])); radius < audit.Farthest; {
		points := make([]point, 0, (atOnce+1)*n)
		for i := range atOnce + 1 {
			for j := range n {
				points = append(points, s.outward(mode.At, math.Ldexp(radius, i), j, n))
			}
		}
		h := s.sample(points[:atOnce*n])
		for i := range atOnce {
			ring, volume := make([]sounding, n), float64(dim)*math.Log(2*radius)
			for j := range ring {
				k := i*n + j
				if math.IsNaN(h[k]) {
					s.undefined = append(s.undefined, points[k])
				}
				ring[j] = sounding{points[k], points[k+n], audit.Usable(h[k]), audit.Usable(h[k]) + volume}
			}
			rings, radius = append(rings, ring), 2*radius
			if highest(ring) < mode.Peak-2*MaxDepth {
				return rings
			}
		}
	}
	return rings
}

// Level returns a log-density such that all that lies below it has about
// exp(−margin) of the mass.
func (s *Survey) Level(margin float64) float64 {
	level := s.Top - margin
	for _, sounding := range s.soundings {
		if excess := sounding.mass - (s.LogMass - margin); excess > 0 {
			level = min(level, sounding.h-excess)
		}
	}
	return max(level, s.Deepest())
}

// Deepest returns the lowest level that can be covered.
func (s *Survey) Deepest() float64 { return max(s.Top-MaxDepth, s.horizon+1) }

// IsolatedLevel returns the peak of the lowest mode that matters although it
// has no mass to speak of, or +Inf. Mass m that crosses a gap of density g
// costs about m²/g, which is to be above exp(−margin) to matter.
func (s *Survey) IsolatedLevel(margin float64) float64 {
	level := math.Inf(1)
	for _, mode := range s.Modes[1:] {
		lightness := s.LogMass - mode.LogMass
		if lightness > margin/2 && lightness < 100 {
			if gap := s.Top - slices.Min(s.ground.space.Profile(s.density.Log, s.density.Time, widened(mode.At), widened(s.Modes[0].At))); 2*lightness-gap < margin {
				level = min(level, mode.Peak)
			}
		}
	}
	return level
}

// Peak returns the highest log-density found, which is +Inf at a singularity.
func (s *Survey) Peak() float64 {
	peak := math.Inf(-1)
	for _, mode := range s.Modes {
		if peak = max(peak, mode.Peak); mode.Singular {
			return math.Inf(1)
		}
	}
	return peak
}

// extent returns the box, enlarged by scale, that holds the rays as far as they
// stay above level.
func (s *Survey) extent(level, scale float64) mesh.Box {
	box := mesh.Box{Min: s.Modes[0].At, Max: s.Modes[0].At}
	for _, sounding := range s.soundings {
		if sounding.h > level {
			box.Include(between(sounding.at, sounding.beyond, 0.5))
		}
	}
	for _, mode := range s.Modes {
		if mode.Peak > level {
			box.Include(mode.At)
		}
	}
	for _, peak := range s.ridges {
		if peak.Log > level {
			box.Include(point(peak.At[:2]))
		}
	}
	return s.ground.clip(enlarged(box, scale))
}

// enlarged returns box scaled about its centre.
func enlarged(box mesh.Box, scale float64) mesh.Box {
	return mesh.Box{Min: between(box.Max, box.Min, (1+scale)/2), Max: between(box.Min, box.Max, (1+scale)/2)}
}

func (g *Ground) clip(box mesh.Box) mesh.Box {
	for k := 0; k < g.Dim; k++ {
		box.Min[k], box.Max[k] = max(box.Min[k], g.bounds.Min[k]), min(box.Max[k], g.bounds.Max[k])
	}
	return box
}
