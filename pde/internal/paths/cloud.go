// Package paths carries a density on the line or the plane by a smooth velocity that may depend on it.
//
// The cells of the mesh move with the velocity, so each keeps its mass, and the
// log-density falls along each path by the velocity's divergence. Where the flow piles the
// mass up, the cells crowd with it, however steep the edge. Where it stretches or bends
// a cell, the cell is halved across that direction. Halves are joined again once they have passed what they had to resolve.
package paths

import (
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"

	"github.com/fempde/fempde/mesh"
	"github.com/fempde/fempde/pde"
)

// Cloud is a density at the Gauss points of some cells. On the line they run from left to right.
type Cloud struct {
	// X holds the points, Log the log-density there, and Mass their weights, which sum to one.
	X         pde.Points
	Log, Mass []float64
	// Labels holds the box in which each cell began.
	Labels []mesh.Box
	// median is the latest, from which the next is found.
	median float64
}

// Cells returns the number of cells.
func (c *Cloud) Cells() int { return len(c.Labels) }

func (c *Cloud) cell() *reference { return references()[len(c.X)-1] }

// in returns the values in cell k.
func (c *Cloud) in(values []float64, k int) []float64 {
	return values[k*c.cell().size:][:c.cell().size]
}

// Clone returns a copy of c, which shares what no motion changes.
func (c *Cloud) Clone() *Cloud {
	clone := *c
	clone.X, clone.Log = nil, slices.Clone(c.Log)
	for _, coordinate := range c.X {
		clone.X = append(clone.X, slices.Clone(coordinate))
	}
	return &clone
}

// Peak returns the highest density at the points.
func (c *Cloud) Peak() float64 { return math.Exp(slices.Max(c.Log)) }

// Bounds returns the box of the points.
func (c *Cloud) Bounds() mesh.Box { return c.bounds(0, len(c.Mass)) }

// bounds returns the box of the points from lo to hi.
func (c *Cloud) bounds(lo, hi int) (box mesh.Box) {
	for k, coordinate := range c.X {
		box.Min[k], box.Max[k] = floats.Min(coordinate[lo:hi]), floats.Max(coordinate[lo:hi])
	}
	return box
}

// maxCells bounds a cloud on the line and in the plane.
var maxCells = [2]int{600, 8000}

// add appends cell k of another cloud.
func (c *Cloud) add(other *Cloud, k int) {
	for j := range c.X {
		c.X[j] = append(c.X[j], c.in(other.X[j], k)...)
	}
	c.Log, c.Mass, c.Labels = append(c.Log, c.in(other.Log, k)...), append(c.Mass, c.in(other.Mass, k)...), append(c.Labels, other.Labels[k])
}

// addMapped appends a cell that a matrix makes from two of another cloud, as in [reference.appendMapped].
func (c *Cloud) addMapped(other *Cloud, matrix *mat.Dense, axis, lower, upper int, label mesh.Box) {
	r := c.cell()
	pair := func(values []float64) [2][]float64 { return [2][]float64{c.in(values, lower), c.in(values, upper)} }
	for j := range c.X {
		c.X[j] = r.appendMapped(c.X[j], matrix, axis, pair(other.X[j]))
	}
	c.Log, c.Labels = r.appendMapped(c.Log, matrix, axis, pair(other.Log)), append(c.Labels, label)
	logWeights := [2][]float64{r.logWeights(c.in(other.Mass, lower)), r.logWeights(c.in(other.Mass, upper))}
	for i, log := range r.appendMapped(nil, matrix, axis, logWeights) {
		c.Mass = append(c.Mass, r.volumes[i]*math.Exp(log))
	}
}

// addHalves appends the two halves of cell k of another cloud, which keep its mass.
func (c *Cloud) addHalves(other *Cloud, k, axis int) {
	r := c.cell()
	for side := range 2 {
		c.addMapped(other, &r.halves[side], axis, k, k, halfOf(other.Labels[k], axis, side))
	}
	halves := c.Mass[len(c.Mass)-2*r.size:]
	floats.Scale(floats.Sum(c.in(other.Mass, k))/floats.Sum(halves), halves)
}

// addWhole appends the cell of which k and k + 1 of another cloud are the halves, and reports whether there is one.
func (c *Cloud) addWhole(other *Cloud, k int) bool {
	r, label := c.cell(), mesh.Box{Min: other.Labels[k].Min, Max: other.Labels[k+1].Max}
	for axis := range r.dim {
		if halfOf(label, axis, 0) == other.Labels[k] && halfOf(label, axis, 1) == other.Labels[k+1] {
			c.addMapped(other, &r.whole, axis, k, k+1, label)
			whole := c.in(c.Mass, c.Cells()-1)
			floats.Scale(floats.Sum(other.Mass[k*r.size:][:2*r.size])/floats.Sum(whole), whole)
			return true
		}
	}
	return false
}
