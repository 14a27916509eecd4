package galerkin

import (
	"errors"
	"math"
	"math/rand/v2"
	"slices"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"

	"github.com/fempde/fempde/solvers"
)

// A long implicit step damps a mode that should grow. While that mode is below the tolerance no estimate
// shows it, and the run would stay at an unstable state for ever. So a mean field's steps are tested for one.

var errOutgrown = errors.New("a step would pass over an instability")

// vetting says when a system's steps were last found short enough.
type vetting struct {
	shift float64
	steps int
}

// vet returns an error if a mode about the state y grows at a rate above 1/shift. That is so if
// the stage's iteration, whose factors hold the mean field still, has an eigenvalue above 1.
func (s *system) vet(y []float64, t, shift float64) error {
	const longer, every, vectors, nudge, margin = 2.5, 16, 6, 1e-6, 1.02
	if s.vetted == nil {
		return nil
	} else if s.vetted.steps++; shift < longer*s.vetted.shift && s.vetted.steps < every {
		return nil
	}
	random, size := rand.New(rand.NewPCG(1, 1)), nudge*floats.Norm(y, 2)
	base, first, moved := make([]float64, len(y)), slices.Clone(y), make([]float64, len(y))
	for i := range first {
		first[i] *= random.NormFloat64()
	}
	s.Residual(base, y, y, t, shift)
	iterate := func(dst, v []float64) {
		step := size / (floats.Norm(v, 2) + 1e-300)
		s.Residual(moved, floats.AddScaledTo(dst, y, step, v), y, t, shift)
		s.Precondition(dst, floats.SubTo(moved, moved, base))
		floats.AddScaledTo(dst, v, 1/step, dst)
	}
	uses := s.uses
	h := solvers.NewArnoldi(solvers.Func(func(dst, v []float64) { copy(dst, v) }), solvers.Func(iterate), first).Grow(vectors)
	s.uses = uses
	var eigen mat.Eigen
	if !math.IsNaN(mat.Sum(h)) && eigen.Factorize(h, mat.EigenNone) && slices.ContainsFunc(eigen.Values(nil), func(z complex128) bool { return real(z) > margin }) {
		s.vetted.shift = min(s.vetted.shift, shift/longer/longer)
		return errOutgrown
	}
	*s.vetted = vetting{shift: shift}
	return nil
}
