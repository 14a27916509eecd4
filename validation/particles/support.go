package particles

import (
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/stat"

	"github.com/fempde/fempde/internal/scalar"
	"github.com/fempde/fempde/pde"
	"github.com/fempde/fempde/validation/internal/law"
)

// support keeps particles where a potential is finite, as for a Beta or a Gamma law.
type support struct {
	// potential is read at time only, so the edge does not move.
	potential pde.Func
	time      float64
	// layer is how far a step may diffuse. Within it of the edge, nothing is resolved.
	layer float64
}

// findSupport returns nil if the potential is finite as far from the points x as they
// spread, and as they diffuse at the given temperature during the run.
func (p *plan) findSupport(potential pde.Func, x pde.Points, temperature float64) *support {
	const rungs = 60
	centre, spread := make([]float64, len(x)), 0.0
	for k, coordinate := range x {
		mean, deviation := stat.PopMeanStdDev(coordinate, nil)
		centre[k], spread = mean, max(spread, deviation)
	}
	reach := 6 * (spread + math.Sqrt(2*temperature*(p.Times[len(p.Times)-1]-p.start)))
	var ladder [][]float64
	distance := func(i int) float64 { return reach * math.Exp2(float64(i/(2*len(x))+1-rungs)/4) }
	for i := range 2 * len(x) * rungs {
		ladder = append(ladder, slices.Clone(centre))
		ladder[i][i/2%len(x)] += float64(1-2*(i%2)) * distance(i)
	}
	s := &support{potential: potential, time: p.start}
	outside := s.outside(pde.PointsOf(ladder...))
	if len(outside) == 0 {
		return nil
	}
	s.layer = max(spread, distance(outside[0])/2) * math.Sqrt(samplingNoise(p.Particles)/8)
	return s
}

// outside returns the numbers of the points at which the potential is not finite.
func (s *support) outside(x pde.Points) (numbers []int) {
	if x.Len() == 0 {
		return nil
	}
	values := make([]float64, x.Len())
	s.potential(values, x, s.time)
	for i, value := range values {
		if !scalar.Finite(value) {
			numbers = append(numbers, i)
		}
	}
	return numbers
}

// tame bounds the potential's slopes at those of the points x that are near the edge,
// where they may be infinite, by what a step can follow.
func (s *support) tame(slopes, x pde.Points, temperature float64) {
	most := 2 * temperature / s.layer
	for k, component := range slopes {
		var steep []int
		for i, slope := range component {
			if math.Abs(slope) > most {
				steep = append(steep, i)
			}
		}
		for _, side := range []float64{-4, 4} {
			beside := law.Pick(x, steep)
			floats.AddConst(side*s.layer, beside[k])
			for _, j := range s.outside(beside) {
				component[steep[j]] = math.Copysign(most, component[steep[j]])
			}
		}
	}
}

// keep sends each step that leaves the support back the way it came, from the edge.
func (s *support) keep(from, to pde.Points) {
	strays := s.outside(to)
	if len(strays) == 0 {
		return
	}
	edge, beyond, middle := law.Pick(from, strays), law.Pick(to, strays), pde.NewPoints(len(to), len(strays))
	for range 12 {
		for k := range middle {
			floats.Scale(0.5, floats.AddTo(middle[k], edge[k], beyond[k]))
		}
		out := s.outside(middle)
		for j := range strays {
			moved := edge
			if _, found := slices.BinarySearch(out, j); found {
				moved = beyond
			}
			for k := range moved {
				moved[k][j] = middle[k][j]
			}
		}
	}
	for j, i := range strays {
		for k := range to {
			to[k][i] = 2*edge[k][j] - to[k][i]
		}
	}
	for _, j := range s.outside(law.Pick(to, strays)) {
		for k := range to {
			to[k][strays[j]] = from[k][strays[j]]
		}
	}
}
