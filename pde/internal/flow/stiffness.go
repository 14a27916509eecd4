package flow

import (
	"context"
	"math"

	"gonum.org/v1/gonum/floats"

	"github.com/fempde/fempde/pde/evolve"
)

// outflow returns the largest rate at which a node loses its mass.
func (s *system) outflow(y []float64, t float64) float64 {
	s.setTime(t)
	s.model.Linearise(s.forward, s.backward, y)
	rates := s.nodal
	clear(rates)
	s.net.Lines(func(first, end, stride int) {
		floats.Add(rates[:end-first], s.forward[first:end])
		floats.Add(rates[stride:], s.backward[first:end])
	})
	return floats.Max(rates)
}

// eulerStep returns the longest forward Euler step that empties no node of a
// grid, with a margin for rates that change on the way and for wide stencils.
func (s *system) eulerStep(y []float64, t float64) float64 {
	if _, nonlocal := s.model.(Nonlocal); nonlocal {
		return 0.45 / s.outflow(y, t)
	}
	return 0.8 / s.outflow(y, t)
}

// explicitCost returns the work of explicit steps through the run, in units of
// one implicit iteration on the same level. It is infinite for a model in which
// nothing is carried along, since that gains nothing by them.
func (l *level) explicitCost() float64 {
	const evaluationsPerEuler = 10. / 6
	relativeCost := math.Inf(1)
	switch l.model.(type) {
	case Nonlocal:
		relativeCost = 0.8
	case Drifting:
		if relativeCost = 0.2; l.sharp {
			relativeCost = 0.55
		}
	}
	last := l.frames[len(l.frames)-1]
	step := math.Min(l.eulerStep(l.start, l.Time.Start), l.eulerStep(l.start, last))
	return relativeCost * evaluationsPerEuler * (last - l.Time.Start) / step
}

// explicitTrial returns the most work for which a trial run takes explicit steps,
// which keep its far tails free of the iteration's errors.
func (l *level) explicitTrial() float64 {
	if len(l.net.X) == 1 {
		return max(2000, 3e6/float64(len(l.start)))
	}
	return 2000
}

// prefersExplicit reports whether explicit steps are the cheaper on a fine level.
// They are when the density is carried so far, or grows so steep, that accuracy
// needs short steps in any case. travel is the last trial's path length in L¹.
func (s *solver) prefersExplicit(ctx context.Context, g *grids, travel float64) bool {
	const fineLevel, iterationsPerTravel, farTravel, iterationsPerLength = 4, 6, 0.8, 400
	net, _, err := g.network(fineLevel)
	if err != nil || !s.Even && s.Potential != nil && !s.sharp {
		return false
	}
	l, err := s.newLevel(ctx, net, -1, 1)
	if err != nil {
		return false
	}
	implicitCost := iterationsPerTravel * (2 + travel) * math.Pow(s.Target(), -1./evolve.Order)
	for _, a := range g.axes {
		if s.Even && (travel > farTravel || s.start.texture != smooth) {
			implicitCost = max(implicitCost, iterationsPerLength*a.Span())
		}
	}
	return l.explicitCost() < implicitCost
}
