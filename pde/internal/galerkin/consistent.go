package galerkin

import (
	"errors"
	"math"
	"math/cmplx"
	"slices"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"

	"github.com/fempde/fempde/solvers"
)

// A mean field's stationary state comes from Newton's method with a shift, which is pseudo-transient continuation (Kelley
// and Keyes, SIAM J. Numer. Anal. 35, 1998). Its Jacobian is applied by differences, and preconditioned by that of the field held still.

// linearised returns the inverse of shift·M − J at the nodal values u. Its failures go to the system. births is the
// rate α of birth and death, whose term is linearised by hand, since the logarithm of a tail is noise.
func (s *system) linearised(u []float64, births, shift, accuracy float64) (solvers.Func, error) {
	const nudge = 1e-5
	s.setTime(u, 0)
	if err := s.factor(u, 0, 1/(shift+births*s.Temperature)); err != nil {
		return nil, err
	}
	still, moved, ahead, behind := s.shifted(), s.Space.NewVector(), s.Space.NewVector(), s.Space.NewVector()
	density, potential := sampleOf(s.Operator, u).Density, make([]float64, len(s.W))
	gain := func(load, u []float64) {
		if s.gain(load, nil, u, 0); births > 0 {
			s.closure.Potential.Given(s.closure.Means, s.closure.Values)(potential, s.X, 0)
			floats.Add(potential, s.closure.potential)
			floats.AddConst(-floats.Dot(s.W, floats.MulTo(make([]float64, len(s.W)), potential, density)), potential)
			s.Mass(s.load, floats.MulTo(potential, potential, density), nil)
			floats.AddScaled(load, -births, s.load)
		}
	}
	preconditioned := solvers.Func(func(dst, v []float64) {
		step := nudge * floats.Norm(u, math.Inf(1)) / (floats.Norm(v, math.Inf(1)) + 1e-200)
		gain(ahead, floats.AddScaledTo(moved, u, step, v))
		gain(behind, floats.AddScaledTo(moved, u, -step, v))
		s.Mass(moved, nil, v)
		floats.Scale(1/s.shift, moved)
		floats.AddScaled(moved, -0.5/step, floats.SubTo(ahead, ahead, behind))
		still(dst, moved)
	})
	krylov, first := solvers.Krylov{Tolerance: accuracy, MaxIterations: 120, Restart: 60}, s.Space.NewVector()
	return func(v, load []float64) {
		still(first, load)
		copy(v, first)
		// Rounding in the differences may stop it a little short, which the other degree shows.
		if _, err := krylov.GMRES(s.ctx, preconditioned, nil, v, first); err != nil && !errors.As(err, new(*solvers.AccuracyError)) {
			s.fail(err)
		}
	}, nil
}

// selfConsistent returns the stationary density near a load, and at least count of its slowest modes, whose size is about shift.
// It leaves out those of a symmetry, and returns how far their eigenvalues are from zero.
func (s *system) selfConsistent(load []float64, shift float64, count int, tolerance float64) (u []float64, modes []solvers.Mode, doubts []float64, err error) {
	const mostSteps, longer, longest, nearZero = 40, 10, 100, 1e-3
	// Birth and death stop where the rest does.
	without, births := *s.closure.MeanField, s.closure.BirthDeath
	without.BirthDeath, s.closure.MeanField = 0, &without
	if u, err = s.project(load, nil, 0); err != nil {
		return nil, nil, nil, err
	}
	change, accuracy := s.Space.NewVector(), max(tolerance/1e3, 1e-10)
	for step, own, before := 0, shift, math.Inf(1); ; step, own = step+1, max(own/longer, shift/longest) {
		inverse, err := s.linearised(u, 0, own, 1e-4)
		if err != nil {
			return nil, nil, nil, err
		}
		// What the vacuum absorbs is given back.
		s.gain(load, nil, u, 0)
		s.Mass(change, nil, u)
		floats.AddScaled(load, -sum(load)/sum(change), change)
		inverse(change, load)
		floats.Add(u, change)
		s.Mass(load, nil, u)
		floats.Scale(1/sum(load), u)
		// Along a symmetry the state may creep on, at the speed that the mesh's own lack of it gives.
		size := floats.Norm(change, math.Inf(1)) / floats.Norm(u, math.Inf(1))
		if speed := size * own / shift; speed < accuracy/10 && size < math.Sqrt(accuracy)/10 || own <= shift/longest && size > before/2 && speed < tolerance/10 && s.spans(s.generators(u), change) {
			break
		} else if before = size; step == mostSteps || !(size < 10) {
			return nil, nil, nil, ErrRestless
		}
	}
	inverse, err := s.linearised(u, births, shift, accuracy)
	if err != nil {
		return nil, nil, nil, err
	}
	keep, generators := s.keeper(u), s.generators(u)
	pencil := s.pencil(func(v, load []float64) { inverse(v, load); keep(v) }, shift)
	// The first is found in any case, since it says whether the state is stable.
	for wanted := max(1, count); len(modes) < max(1, count) && wanted <= max(1, count)+len(generators); wanted = max(1, count) + len(doubts) {
		found, err := pencil.Slowest(s.ctx, wanted, 10*accuracy)
		if err != nil {
			return nil, nil, nil, err
		}
		before := len(doubts)
		doubts, modes = nil, nil
		for _, mode := range found {
			if size := cmplx.Abs(mode.Value); size < nearZero*shift && s.spans(generators, mode.Real) {
				doubts = append(doubts, slices.Repeat([]float64{size}, 1+min(1, len(mode.Imag)))...)
			} else {
				modes = append(modes, mode)
			}
		}
		if len(doubts) <= before {
			break
		}
	}
	if failure := s.failure.Load(); failure != nil {
		return nil, nil, nil, *failure
	} else if len(modes) > 0 && real(modes[0].Value) < -nearZero*shift {
		return nil, nil, nil, &UnstableError{-real(modes[0].Value)}
	}
	return u, modes, doubts, nil
}

// UnstableError says that a mode about a stationary state grows.
type UnstableError struct{ Growth float64 }

func (*UnstableError) Error() string { return "the stationary state is unstable" }

// keeper returns the projection on the changes of a density that keep its mass and its conserved statistics.
func (s *system) keeper(u []float64) func(v []float64) {
	shapes, duals := [][]float64{u}, [][]float64{s.Space.NewVector()}
	s.Mass(duals[0], nil, nil)
	for k, f := range s.closure.Conserved {
		shape, dual := s.Space.NewVector(), s.Space.NewVector()
		f(shape, s.Space.Nodes(), 0)
		s.Mass(dual, s.closure.statistics[k][0], nil)
		shapes, duals = append(shapes, floats.MulTo(shape, shape, u)), append(duals, dual)
	}
	return func(v []float64) { removeSpan(v, shapes, duals) }
}

// removeSpan takes from v the combination of some shapes that leaves it no product with any of as many duals.
func removeSpan(v []float64, shapes, duals [][]float64) {
	n := len(shapes)
	products, own := mat.NewDense(n, n, nil), mat.NewVecDense(n, nil)
	for j, dual := range duals {
		for k, shape := range shapes {
			products.Set(j, k, floats.Dot(dual, shape))
		}
		own.SetVec(j, floats.Dot(dual, v))
	}
	_ = own.SolveVec(products, own) // a poor condition comes from their units, or from a shape that is all but zero
	for k, shape := range shapes {
		floats.AddScaled(v, -own.AtVec(k), shape)
	}
}

// generators returns, at the points and times the root of their weights, how shifts and a turn change a density.
func (s *system) generators(u []float64) [][]float64 {
	at := sampleOf(s.Operator, u)
	generators := slices.Clone(at.Gradient)
	if len(at.X) == 2 {
		turn := floats.MulTo(make([]float64, len(s.W)), at.X[0], at.Gradient[1])
		generators = append(generators, floats.SubTo(turn, turn, floats.MulTo(at.Density, at.X[1], at.Gradient[0])))
	}
	for _, generator := range generators {
		for i, w := range s.W {
			generator[i] *= math.Sqrt(w)
		}
	}
	return generators
}

// spans reports whether some generators make up a function, to a percent.
func (s *system) spans(generators [][]float64, u []float64) bool {
	values := sampleOf(s.Operator, u).Density
	for i, w := range s.W {
		values[i] *= math.Sqrt(w)
	}
	size := floats.Norm(values, 2)
	removeSpan(values, generators, generators)
	return floats.Norm(values, 2) < size/100
}
