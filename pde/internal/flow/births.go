package flow

import (
	"math"

	"gonum.org/v1/gonum/floats"

	"github.com/fempde/fempde/internal/region"
	"github.com/fempde/fempde/internal/scalar"
	"github.com/fempde/fempde/mesh"
	"github.com/fempde/fempde/pde"
)

func (m *MeanField) breeds() bool { return m != nil && m.BirthDeath > 0 }

// breeding returns the methods for birth and death. The logarithm keeps any tail to relative accuracy. The density itself
// needs no mesh where there is no mass, and is the first choice in the plane if there is only one well to be born in.
func (s *solver) breeding() []method {
	logarithmic := s.fresh()
	logarithmic.logarithmic = true
	if s.Domain.Dim == 2 && len(s.wells()) == 1 {
		return []method{s.byElements, logarithmic.byElements}
	}
	return []method{logarithmic.byElements, s.byElements}
}

// nursery returns a mesh of all the places where birth and death may put mass: a box about the start and each frame's exp(−V/T).
func (e *elements) nursery() *mesh.Mesh {
	const cells, margin = 4, 1.3
	box := e.start.box
	for _, t := range append([]float64{e.Time.Start}, e.frames...) {
		heat := max(valueAt(e.MeanField.Heat.Given(e.MeanField.Means, e.means), pde.NewPoints(e.Domain.Dim, 1), t), 1e-3)
		density := region.Density{Log: e.MeanField.Potential.Given(e.MeanField.Means, e.means).Scaled(-1 / heat), Time: t}
		if target, _, err := region.Extent(e.ctx, e.Domain, density, -math.Log(e.tail)); err == nil {
			box.Include(target.Min)
			box.Include(target.Max)
		}
		if e.Autonomous {
			break
		}
	}
	var axes [2][]float64
	for k, own := 0, e.Domain.Box(); k < e.Domain.Dim; k++ {
		middle, half := box.Min[k]/2+box.Max[k]/2, margin*math.Pow(e.reach/firstReach, 0.25)*(box.Max[k]-box.Min[k])/2
		if scalar.Finite(own.Max[k] - own.Min[k]) {
			half = math.Inf(1)
		}
		axes[k] = floats.Span(make([]float64, cells+1), max(middle-half, own.Min[k]), min(middle+half, own.Max[k]))
	}
	return e.gridOf(axes)
}
