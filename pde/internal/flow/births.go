package flow

import (
	"context"
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"

	"github.com/fempde/fempde/internal/region"
	"github.com/fempde/fempde/internal/scalar"
	"github.com/fempde/fempde/mesh"
	"github.com/fempde/fempde/pde"
)

func (m *MeanField) breeds() bool { return m != nil && m.BirthDeath > 0 }

// breeding returns the methods for birth and death. The logarithm keeps any tail to relative accuracy. The density itself
// needs no mesh where there is no mass, and is the first choice in the plane if no well is still to be found.
func (s *solver) breeding(ctx context.Context) []method {
	const faint = 1e-4
	s.cradle, s.seeded = emptyBox(), s.MeanField.Potential.Means() == nil
	for _, t := range append([]float64{s.Time.Start}, s.frames...) {
		heat := max(valueAt(s.MeanField.Heat.Given(s.MeanField.Means, s.means), pde.NewPoints(s.Domain.Dim, 1), t), 1e-3)
		density := region.Density{Log: s.MeanField.Potential.Given(s.MeanField.Means, s.means).Scaled(-1 / heat), Time: t}
		if box, survey, err := region.Extent(ctx, s.Domain, density, -math.Log(s.tail)); err == nil {
			s.cradle.Include(box.Min)
			s.cradle.Include(box.Max)
			s.seeded = s.seeded && (len(survey.Modes) == 1 && s.Autonomous || s.Point == nil && !slices.ContainsFunc(survey.Modes, func(m region.Mode) bool {
				return !(valueAt(s.LogInitial, pde.PointsOf(m.At[:s.Domain.Dim]), s.Time.Start) > s.start.top+math.Log(faint))
			}))
		}
		if s.Autonomous {
			break
		}
	}
	logarithmic := s.fresh()
	if logarithmic.logarithmic = true; s.Domain.Dim == 2 && s.seeded {
		return []method{s.byElements, logarithmic.byElements}
	}
	return []method{logarithmic.byElements, s.byElements}
}

// nursery returns a mesh of all the places where birth and death may put mass: a box about the start and the cradle.
func (e *elements) nursery() *mesh.Mesh {
	const cells = 4
	var axes [2][]float64
	for k, own := 0, e.Domain.Box(); k < e.Domain.Dim; k++ {
		lo, hi := math.Inf(1), math.Inf(-1)
		for margin, box := range map[float64]mesh.Box{1.05: e.start.box, 1.2: e.cradle} {
			if middle, half := box.Min[k]/2+box.Max[k]/2, margin*math.Pow(e.reach/firstReach, 0.25)*(box.Max[k]-box.Min[k])/2; half > 0 {
				lo, hi = min(lo, middle-half), max(hi, middle+half)
			}
		}
		if scalar.Finite(own.Max[k] - own.Min[k]) {
			lo, hi = own.Min[k], own.Max[k]
		}
		axes[k] = floats.Span(make([]float64, cells+1), max(lo, own.Min[k]), min(hi, own.Max[k]))
	}
	return e.gridOf(axes)
}
