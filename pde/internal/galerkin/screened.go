package galerkin

import (
	"math"

	"gonum.org/v1/gonum/floats"

	"github.com/fempde/fempde/fem"
	"github.com/fempde/fempde/pde"
	"github.com/fempde/fempde/solvers"
)

// screen applies (1 − σ²Δ)⁻¹ on the whole space to a field that is given at a system's points.
// At the end of the mesh σ∂ₙφ + φ = 0, which is exact on the line.
type screen struct {
	*fem.Operator
	factors *fem.Factors
}

func (s *symmetric) newScreen() (*screen, error) {
	// A space of no higher degree would miss some gradients, which would then seem to be slow modes.
	V, err := fem.NewLagrange(s.Space.Mesh, min(s.Space.Degree+4, fem.MaxDegree))
	if err != nil {
		return nil, err
	}
	k := &screen{Operator: V.Operator(s.Operator.Order())}
	k.factors = k.NewFactors()
	k.factors.Rim = V.Rim(V.Mesh.Sides())
	normal := pde.Points(k.factors.Rim.Normal)
	for i := range normal.Len() {
		k.factors.RimMass = append(k.factors.RimMass, s.Screening*floats.Norm(normal.At(i), 2))
	}
	return k, k.factors.Factor(s.ctx, func(_ int, form *fem.Form) {
		floats.AddConst(1, form.Mass)
		floats.AddConst(s.Screening*s.Screening, form.Diffusion[0])
		floats.AddConst(s.Screening*s.Screening, form.Diffusion[2])
	})
}

// apply overwrites a component of the field with the result, and returns the energy at the end of the mesh.
func (k *screen) apply(field []float64) (atRim float64) {
	phi := k.Space.NewVector()
	k.Mass(phi, field, nil)
	k.factors.Solve(phi, phi)
	k.Apply(nil, phi, func(first int, value []float64, _ [][]float64) { copy(field[first:], value) })
	for i, value := range k.factors.Rim.Values(phi) {
		atRim += k.factors.RimMass[i] * value * value
	}
	return atRim
}

// solveScreened finds the modes with a shift. Each solve is by conjugate gradients: long waves feel the
// local equation, and short ones a multiple of the mass matrix, so the sum of those inverses preconditions it.
func (s *symmetric) solveScreened() error {
	k, err := s.newScreen()
	if err != nil {
		return err
	}
	root, short, shift := make([]float64, len(s.W)), s.NewFactors(), math.Inf(1)
	for i, c := range s.conductance[0] {
		root[i], shift = math.Sqrt(c), min(shift, c/s.weight[i]/(s.Screening*s.Screening+1/s.Fast)/4)
	}
	err = short.Factor(s.ctx, func(first int, form *fem.Form) {
		for i := range form.Mass {
			form.Mass[i] = s.conductance[0][first+i]/(s.Screening*s.Screening) + shift*s.weight[first+i]
		}
	})
	if err != nil {
		return err
	} else if err := s.factorShifted(shift); err != nil {
		return err
	}
	// The unknowns are scaled by the root of their masses, so that the residual's norm sees the tails.
	pencil, atRim := s.pencil(nil, shift), 0.0
	scale, u, work := s.Weight.At(s.Space.Nodes()), s.Space.NewVector(), s.Space.NewVector()
	for i, weight := range scale {
		scale[i] = 1 / math.Sqrt((weight+math.Exp(s.Level-s.Weight.Shift))*s.volumes[i])
	}
	product := func(load, u []float64) {
		field := sampleOf(s.Operator, u).Gradient
		atRim = 0
		for _, component := range field {
			floats.Mul(component, root)
			atRim += k.apply(component)
			floats.Mul(component, root)
		}
		s.Apply(load, u, func(first int, value []float64, gradient [][]float64) {
			floats.Scale(shift, floats.MulTo(value, value, s.weight[first:][:len(value)]))
			for axis, slope := range gradient {
				copy(slope, field[axis][first:])
			}
		})
	}
	scaled := func(f solvers.Func) solvers.Func {
		return func(dst, x []float64) {
			f(dst, floats.MulTo(u, x, scale))
			floats.Mul(dst, scale)
		}
	}
	precondition := solvers.Func(func(dst, r []float64) {
		s.solve(dst, floats.DivTo(u, r, scale))
		short.Solve(work, u)
		floats.Div(floats.AddTo(dst, dst, work), scale)
	})
	accuracy, centre := max(s.Tolerance/100, 1e-10), s.centre()
	krylov := solvers.Krylov{Tolerance: accuracy, MaxIterations: 500}
	pencil.Inverse = solvers.Func(func(dst, load []float64) {
		clear(dst)
		if _, err := krylov.CG(s.ctx, scaled(product), precondition, dst, floats.MulTo(s.Space.NewVector(), load, scale)); err != nil {
			s.fail(err)
			clear(dst)
		}
		centre(floats.MulTo(dst, dst, scale))
	})
	s.modes, err = pencil.Slowest(s.ctx, s.Count, math.Sqrt(accuracy)/10)
	if failure := s.failure.Load(); failure != nil {
		return *failure
	}
	for _, mode := range s.modes {
		product(work, mode.Real)
		s.rimShare = append(s.rimShare, float64(len(s.X)-1)*atRim/real(mode.Value))
	}
	return err
}
