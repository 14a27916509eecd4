package galerkin

import (
	"context"
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"

	"github.com/fempde/fempde/fem"
	"github.com/fempde/fempde/internal/convolve"
	"github.com/fempde/fempde/internal/scalar"
	"github.com/fempde/fempde/pde"
)

// newtonian finds ψ = ln|·|∗ρ in the whole plane on the density's own mesh, which follows a collapse that no lattice can.
// It solves Δψ = 2πρ. At the mesh's rim, far from the mass, a coarse lattice gives ∂ₙψ + ψ/L.
type newtonian struct {
	*fem.Operator
	factors      *fem.Factors
	pairs        *convolve.Pairs
	sources, rim *convolve.Places
}

// logarithmIn returns the multiple of ln|d| that a kernel in the plane has at zero.
func logarithmIn(k convolve.Kernel) float64 {
	const near, nearer = 1e-20, 1e-40
	var w [3]float64
	k(w[:], [][]float64{{near, nearer, 0}, {0, 0, 0}})
	if c := (w[0] - w[1]) / math.Log(near/nearer); scalar.Finite(c) && math.IsInf(w[2], 0) {
		return c
	}
	return 0
}

// withoutLogarithm returns what is left of a kernel once c·ln|d| is taken out.
func withoutLogarithm(k convolve.Kernel, c float64) convolve.Kernel {
	return func(out []float64, d [][]float64) {
		x := slices.Clone(d[0])
		for i := range x {
			if x[i] == 0 && d[1][i] == 0 {
				x[i] = 1e-20
			}
		}
		k(out, [][]float64{x, d[1]})
		for i := range out {
			out[i] -= c * math.Log(x[i]*x[i]+d[1][i]*d[1][i]) / 2
		}
	}
}

func newNewtonian(o *fem.Operator) (*newtonian, error) {
	const cellsPerDegree = 9
	m := o.Space.Mesh
	box, n := m.Bounds(), &newtonian{Operator: o, factors: o.NewFactors()}
	l, length := convolve.Lattice{Dim: 2, Low: box.Min}, math.Sqrt((box.Max[0]-box.Min[0])*(box.Max[1]-box.Min[1]))
	for k := range l.Cells {
		l.Spacing[k] = length / float64(cellsPerDegree*o.Space.Degree)
		l.Cells[k] = 1 + int((box.Max[k]-box.Min[k])/l.Spacing[k])
	}
	rim := o.Space.Rim(m.Sides())
	n.pairs, n.factors.Rim = convolve.NewPairs(l), rim
	n.pairs.SetForPoints(func(out []float64, d [][]float64) {
		const core = 0.1 // any will do, since no mass is so near the rim
		for i := range out {
			out[i] = math.Log(max(d[0][i]*d[0][i]+d[1][i]*d[1][i], core*l.Spacing[0]*l.Spacing[0])) / 2
		}
	})
	n.sources, n.rim = n.pairs.Place(o.X), n.pairs.Place(rim.X)
	for i, x := range rim.Normal[0] {
		n.factors.RimMass = append(n.factors.RimMass, math.Hypot(x, rim.Normal[1][i])/length)
	}
	return n, n.factors.Factor(context.Background(), func(_ int, form *fem.Form) {
		floats.AddConst(1, form.Diffusion[0])
		floats.AddConst(1, form.Diffusion[2])
	})
}

// solve returns ψ for a density, which has the given masses at the points.
func (n *newtonian) solve(density, masses []float64) *fem.Function {
	rim, load, psi := n.factors.Rim, n.Space.NewVector(), n.Space.NewVector()
	data, gradient := make([]float64, len(rim.X[0])), pde.NewPoints(2, len(rim.X[0]))
	n.pairs.SumPoints(n.sources, masses)
	n.pairs.Read(data, gradient, n.rim)
	for i, mass := range n.factors.RimMass {
		data[i] = mass*data[i] + gradient[0][i]*rim.Normal[0][i] + gradient[1][i]*rim.Normal[1][i]
	}
	n.Mass(load, density, nil)
	floats.Scale(-2*math.Pi, load)
	rim.Add(load, 1, data)
	n.factors.Solve(psi, load)
	return &fem.Function{Space: n.Space, Values: psi}
}
