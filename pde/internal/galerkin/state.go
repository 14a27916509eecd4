package galerkin

import (
	"math"

	"gonum.org/v1/gonum/floats"

	"github.com/fempde/fempde/fem"
	"github.com/fempde/fempde/internal/audit"
	"github.com/fempde/fempde/internal/simd"
	"github.com/fempde/fempde/pde"
)

// State is a density at one time. It may dip below zero, by about its error.
type State struct {
	Time float64
	// U is the density or, if there is a Weight, its ratio to that.
	U      *fem.Function
	Weight *Weight
	// Log, unless nil, is the density's logarithm but for a constant, from which U is interpolated.
	Log *fem.Function
	// Cut is the share of the mass that has felt the end of the mesh
	// or the artificial diffusion so far. Leak is what may have gone on from there, if it could stay away.
	Cut, Leak float64
	// Exited holds what has left by each exit and, in a frame, Rates how fast it does.
	Exited, Rates []float64
	// With exits, Cut and Leak are shares of the mass at the start, and Bias is the survivors' relative error from the first.
	Bias float64
	// Parted is, in a mean field, about the largest L¹ distance so far between the second run and the first.
	Parted float64
	// Vacuum, unless nil, holds how far each cell is such a place.
	Vacuum []float64
	// exact, unless nil, is the density of which U is only a rough picture.
	exact func(out []float64, x pde.Points)
}

// Weight is exp(Log − Shift) + Floor, which keeps it from varying too much within a cell.
type Weight struct {
	Log          pde.Func
	Shift, Floor float64
}

// At returns the weight at x.
func (w *Weight) At(x pde.Points) []float64 {
	weight := make([]float64, x.Len())
	w.Log(weight, x, 0)
	for i, log := range weight {
		weight[i] = audit.Usable(log) - w.Shift
	}
	simd.Exp(weight, weight)
	floats.AddConst(w.Floor, weight)
	return weight
}

// Samples is a density and its gradient at the points of a quadrature rule.
type Samples struct {
	X, Gradient pde.Points
	W, Density  []float64
	// PerCell is the number of points in each cell.
	PerCell int
}

func sampleOf(o *fem.Operator, u []float64) *Samples {
	s := &Samples{X: o.X, W: o.W, Density: make([]float64, len(o.W)), Gradient: pde.NewPoints(len(o.X), len(o.W)), PerCell: o.PerCell()}
	o.Apply(nil, u, func(first int, value []float64, gradient [][]float64) {
		copy(s.Density[first:], value)
		for k, slope := range gradient {
			copy(s.Gradient[k][first:], slope)
		}
	})
	return s
}

// Sample returns U at the points of a rule that suits the state. The weights include any Weight.
func (s *State) Sample() *Samples {
	order := 2*s.U.Space.Degree + 2
	if s.Weight != nil {
		order = weightedOrder(s.U.Space.Degree)
	}
	return s.SampleBy(order)
}

// SampleBy is [State.Sample] with a rule of the given order.
func (s *State) SampleBy(order int) *Samples {
	samples := sampleOf(s.U.Space.Operator(order), s.U.Values)
	if s.Weight != nil {
		floats.Mul(samples.W, s.Weight.At(samples.X))
	}
	return samples
}

// SampleLog is [State.Sample] from the state's Log, whose score is right in the tails too.
func (s *State) SampleLog() *Samples {
	return read(s.Log.Space.Operator(2*s.Log.Space.Degree+2), s.Log.Values, true).Samples
}

// Density sets out to the density at x, which is zero beyond the mesh.
func (s *State) Density(out []float64, x pde.Points, _ float64) {
	if s.U.Evaluate(out, nil, x); s.Weight != nil {
		floats.Mul(out, s.Weight.At(x))
	}
	for i, value := range out {
		if math.IsNaN(value) {
			out[i] = 0
		}
	}
}
