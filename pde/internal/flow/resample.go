package flow

import (
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"

	"github.com/fempde/fempde/pde"
	"github.com/fempde/fempde/pde/internal/paths"
)

// resample returns the clouds' densities on one grid, whose cells are halved until its
// interpolation meets the tolerance. It is nil if that takes too many.
func (s *solver) resample(clouds []*paths.Cloud, report *pde.Report) *solution {
	// finest is the length, relative to the place, at which rounding spoils an interpolant.
	const leastNodes, finest = 400, 1e-10
	ends, low, high := make([][]float64, len(clouds)), math.Inf(1), math.Inf(-1)
	for f, c := range clouds {
		ends[f] = c.Ends()
		low, high = min(low, ends[f][0]), max(high, ends[f][len(ends[f])-1])
	}
	// Halving from an even grid keeps neighbours alike in size. It closes in on the cells' ends.
	nodes := floats.Span(make([]float64, leastNodes), low, high)
	for len(nodes)*len(clouds) < maxValues/10 {
		net, middles := newGrid([][]float64{nodes}, [][]float64{dual(nodes)}), make([]float64, len(nodes)-1)
		floats.Scale(0.5, floats.AddTo(middles, nodes[1:], nodes[:len(middles)]))
		halve, best := make([]bool, len(middles)), make([][]float64, len(clouds))
		for f, c := range clouds {
			best[f] = c.Density(pde.Points{nodes})
			own, allowed := ends[f], s.Target()/4*c.Peak()
			interpolated := net.interpolate(best[f], pde.Points{middles}, nil)
			for i, density := range c.Density(pde.Points{middles}) {
				from, _ := slices.BinarySearch(own, nodes[i])
				to, _ := slices.BinarySearch(own, nodes[i+1])
				length := nodes[i+1] - nodes[i]
				bow := math.Abs(density-(best[f][i]+best[f][i+1])/2) * length // the error of the weights
				halve[i] = halve[i] || to-from > 2 || math.Abs(interpolated[i]-density) > allowed || bow > max(s.Target(), 1e-5)/100
			}
		}
		fine := nodes[:1:1]
		for i, middle := range middles {
			length := nodes[i+1] - nodes[i]
			lopsided := i > 0 && length > 3*(nodes[i]-nodes[i-1]) || i+2 < len(nodes) && length > 3*(nodes[i+2]-nodes[i+1])
			if (halve[i] || lopsided) && length > finest*(math.Abs(middle)+high-low) {
				fine = append(fine, middle)
			}
			fine = append(fine, nodes[i+1])
		}
		if len(fine) == len(nodes) {
			return s.solutionOn(net, best, report)
		}
		nodes = fine
	}
	return nil
}

// solutionOn returns the solution with the given densities, which are stored with unit mass.
func (s *solver) solutionOn(net *Network, best [][]float64, report *pde.Report) *solution {
	n := &nodal{net: net, times: s.frames, kinksAt: s.kinksAt, best: func() [][]float64 { return best }}
	solution := &solution{flow: s.Flow, report: report, frames: n, logStart: math.NaN()}
	report.Discretisation = "cells of degree 11 that move with the velocity"
	for f, density := range best {
		mass := floats.Dot(density, net.Volume)
		n.stored = append(n.stored, floats.ScaleTo(net.NewNodal(), 1/mass, density))
		frame := &report.Frames[f]
		frame.Quantities[1].Value = slices.Min(n.stored[f])
		frame.Quantities = append(frame.Quantities, pde.Quantity{Name: "field_error", Value: math.Abs(mass - 1), Role: pde.Diagnostic})
	}
	s.annotate(solution)
	return solution
}

// dual returns the trapezoid rule's weights on some nodes.
func dual(nodes []float64) []float64 {
	weights := make([]float64, len(nodes))
	for i := range nodes {
		weights[i] = (nodes[min(i+1, len(nodes)-1)] - nodes[max(i-1, 0)]) / 2
	}
	return weights
}
