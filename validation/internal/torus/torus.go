// Package torus cuts a periodic domain open where a law is thinnest, so that a mode
// that lies across a seam is in one piece.
package torus

import (
	"math"
	"math/cmplx"
	"slices"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/spatial/r2"

	"github.com/fempde/fempde/mesh"
	"github.com/fempde/fempde/pde"
	"github.com/fempde/fempde/validation/internal/law"
	"github.com/fempde/fempde/validation/internal/wall"
)

// Chart holds a circle for each period. It is nil for a domain that has none.
type Chart []circle

type circle struct {
	// The product of a point with dual counts its turns along period.
	period, dual r2.Vec
	// cut is the turn at which the chart begins, and mean the law's mean direction.
	cut, mean float64
}

// New returns the chart for the law of some points. Nil weights are equal.
func New(domain pde.Domain, x pde.Points, weights []float64) Chart {
	var periods []r2.Vec
	for _, p := range domain.Periods() {
		v := r2.Vec{X: p[0], Y: p[1]}
		if len(periods) == 0 || len(periods) == 1 && math.Abs(r2.Cross(periods[0], v)) > 1e-6*r2.Norm2(v) {
			periods = append(periods, v)
		}
	}
	if periods != nil && weights == nil {
		weights = slices.Repeat([]float64{1}, x.Len())
	}
	var chart Chart
	for k, period := range periods {
		dual := period
		if len(periods) == 2 {
			dual = r2.Vec{X: -periods[1-k].Y, Y: periods[1-k].X}
		}
		c := circle{period: period, dual: r2.Scale(1/r2.Dot(dual, period), dual)}
		c.mean, c.cut = c.direction(x, weights), c.thinnest(x, weights)
		// The bulk keeps its own coordinates, as far as it can.
		box := domain.Part(mesh.Box{}).Box()
		middle := r2.Dot(c.dual, r2.Vec{X: box.Min[0] + box.Max[0], Y: box.Min[1] + box.Max[1]}) / 2
		c.cut -= math.Round(c.cut + 0.5 - middle)
		chart = append(chart, c)
	}
	return chart
}

// direction returns the circular mean of some points, in turns.
func (c circle) direction(x pde.Points, weights []float64) float64 {
	var sum complex128
	for i, w := range weights {
		sum += cmplx.Rect(w, 2*math.Pi*r2.Dot(c.dual, wall.At(x, i)))
	}
	return cmplx.Phase(sum) / (2 * math.Pi)
}

// thinnest returns the turn that has the least mass near it.
func (c circle) thinnest(x pde.Points, weights []float64) float64 {
	const arcs, blur = 64, 0.01
	var masses, near [arcs]float64
	for i, w := range weights {
		masses[int(math.Round(arcs*r2.Dot(c.dual, wall.At(x, i))))&(arcs-1)] += w
	}
	for gap := range arcs {
		sin := math.Sin(math.Pi * float64(gap) / arcs)
		for a := range near {
			near[a] += masses[(a+gap)%arcs] / (sin*sin + blur)
		}
	}
	return float64(floats.MinIdx(near[:])) / arcs
}

// Unroll returns the points x moved by whole periods into the chart. They are x itself for a nil chart.
func (chart Chart) Unroll(x pde.Points) pde.Points {
	if chart == nil {
		return x
	}
	x = law.Clone(x)
	for _, c := range chart {
		for i := range x.Len() {
			p := wall.At(x, i)
			wall.Put(x, i, r2.Sub(p, r2.Scale(math.Floor(r2.Dot(c.dual, p)-c.cut), c.period)))
		}
	}
	return x
}

// Turned returns the chart that is turned from the law's mean direction to that of some points.
func (chart Chart) Turned(x pde.Points, weights []float64) Chart {
	chart = slices.Clone(chart)
	for k, c := range chart {
		chart[k].cut += math.Remainder(c.direction(x, weights)-c.mean, 1)
	}
	return chart
}
