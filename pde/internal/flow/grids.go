package flow

import (
	"math"

	"github.com/fempde/fempde/mesh"
	"github.com/fempde/fempde/pde/internal/grading"
)

// grids is a family of tensor grids on the same graded axes.
type grids struct {
	axes []grading.Axis
	// units holds each axis's cells on level 0, over firstMultiple.
	units []int
	// core is the part of the whole space that is meant to hold the mass.
	core mesh.Box
	// extensions counts the trials after which each axis had to be extended.
	extensions [2]int
	// admit refuses a level of too many nodes.
	admit func(nodes float64) error
	// fixed, if set, is the only level's number of cells along each axis.
	fixed []int
}

const firstMultiple = 4

func (g *grids) network(k int) (*Network, float64, error) {
	if g.fixed != nil {
		return newTensor(g.axes, func(k int) int { return g.fixed[k] }), 1, nil
	}
	multiple := multiple(firstMultiple, k)
	nodes := 1.0
	for _, unit := range g.units {
		nodes *= float64(unit*multiple + 1)
	}
	if err := g.admit(nodes); err != nil {
		return nil, 0, err
	}
	return newTensor(g.axes, func(k int) int { return g.units[k] * multiple }), 1 / float64(multiple), nil
}

func (g *grids) forQuadrature(k int) *mesh.Mesh {
	return newTensor(g.axes, func(axis int) int { return g.units[axis] * multiple(2, k) }).Mesh()
}

// fringe returns the nodes outside the core, and a band as thick just inside it.
func (g *grids) fringe(net *Network) (f fringe) {
	var heart mesh.Box
	for k, a := range g.axes {
		heart.Min[k], heart.Max[k] = a.Beyond(g.core.Min[k], fringeLengths), a.Beyond(g.core.Max[k], -fringeLengths)
	}
	outside := func(box mesh.Box, v int) bool {
		x, y := net.X[0][v], net.X[len(net.X)-1][v]
		return x < box.Min[0] || x > box.Max[0] || len(net.X) == 2 && (y < box.Min[1] || y > box.Max[1])
	}
	for v := range net.Volume {
		if outside(g.core, v) {
			f.outer = append(f.outer, int32(v))
		} else if outside(heart, v) {
			f.inner = append(f.inner, int32(v))
		}
	}
	return f
}

// fringe is two bands of nodes along the cut of the whole space.
type fringe struct{ outer, inner []int32 }

// cut bounds what a sum over the nodes loses to the cut. It takes bands beyond the
// outer one to go on shrinking at the same rate, with a safety factor.
func (f fringe) cut(parts []float64) float64 {
	sum := func(band []int32) (total float64) {
		for _, v := range band {
			total += math.Abs(parts[v])
		}
		return total
	}
	outer := sum(f.outer)
	if outer == 0 {
		return 0
	}
	const safety = 5
	rate := min(0.9, outer/sum(f.inner))
	return outer * min(1, safety*rate) / (1 - rate)
}
