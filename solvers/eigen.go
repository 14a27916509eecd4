package solvers

import (
	"cmp"
	"context"
	"errors"
	"math"
	"math/cmplx"
	"math/rand/v2"
	"slices"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"
)

// Pencil is the eigenproblem Ax = λMx for a positive definite M, and an A whose eigenvalues have
// real parts above −Shift.
type Pencil struct {
	Mass Operator
	// Inverse applies (A + Shift·M)⁻¹. It may also project out modes that are not wanted.
	Inverse Preconditioner
	Shift   float64
	// Symmetric says that A is.
	Symmetric bool
	// Diagonal is about that of M, so that a mode that lives in its light rows is found too.
	Diagonal []float64
}

// Mode is an eigenvalue with its eigenvector, whose norm under M is 1. Of a conjugate
// pair it is the one above the real axis, and only then is Imag set.
type Mode struct {
	Value      complex128
	Real, Imag []float64
}

// ErrClustered is the error of a search for modes that lie too close to many others.
var ErrClustered = errors.New("the slowest eigenvalues lie too close to others to be told apart")

// tie is the share of an eigenvalue's size within which another's real part counts as the same.
const tie = 1e-3

// Slowest returns the count modes of the least real parts in ascending order, each as often as its
// multiplicity, and any that tie with the last. It returns fewer if there are no more. accuracy is the relative residual.
//
// It is Arnoldi's method with shift and invert. A Krylov space holds one vector of each eigenspace, so
// converged vectors are locked and a fresh space is grown, until one shows nothing slower (Saad, Numerical
// Methods for Large Eigenvalue Problems, 2011, chapter 6).
func (p Pencil) Slowest(ctx context.Context, count int, accuracy float64) ([]Mode, error) {
	s := &search{Pencil: p, count: count, accuracy: accuracy, random: rand.New(rand.NewPCG(1, 2))}
	for more := count > 0; more && len(s.found) < 2*count+8; {
		var err error
		if more, err = s.run(ctx); err != nil {
			return nil, err
		}
	}
	if !p.Symmetric && len(s.found) > 0 {
		s.unravel()
	}
	slices.SortStableFunc(s.found, func(a, b Mode) int { return slower(a.Value, b.Value) })
	if len(s.found) > count {
		last := s.found[count-1].Value
		s.found = slices.DeleteFunc(s.found, func(m Mode) bool { return real(m.Value) > real(last)+tie*cmplx.Abs(last) })
	}
	return s.found, nil
}

// Lifetime returns about the largest size of 1/(λ + Shift), for three solves.
func (p Pencil) Lifetime() float64 {
	return NewArnoldi(p.Mass, p.Inverse, p.noise(rand.New(rand.NewPCG(1, 2)))).Grow(2).Norm(2)
}

// noise returns a load that has as much of every mode.
func (p Pencil) noise(random *rand.Rand) []float64 {
	load := make([]float64, len(p.Diagonal))
	for i, weight := range p.Diagonal {
		load[i] = random.NormFloat64() * math.Sqrt(math.Abs(weight))
	}
	return load
}

func slower(a, b complex128) int { return cmp.Compare(real(a), real(b)) }

// search is one call of [Pencil.Slowest].
type search struct {
	Pencil
	count    int
	accuracy float64
	random   *rand.Rand
	// found holds the modes of the deflated operators. locked is an orthonormal basis of their span, and images M times it.
	found          []Mode
	locked, images [][]float64
}

// deflate takes from v its parts along some vectors, as their duals measure them.
func deflate(v []float64, vectors, duals [][]float64) {
	for range 2 {
		for k, vector := range vectors {
			floats.AddScaled(v, -floats.Dot(duals[k], v), vector)
		}
	}
}

// Precondition is the inverse beside the locked vectors.
func (s *search) Precondition(dst, load []float64) {
	if s.Symmetric {
		// The inverse would magnify what rounding has left of a far slower mode.
		load = slices.Clone(load)
		deflate(load, s.images, s.locked)
	}
	s.Inverse.Precondition(dst, load)
	deflate(dst, s.locked, s.images)
}

// ritz is an eigenpair of a small matrix that stands for the inverse.
type ritz struct {
	inverse, value complex128
	parts          [2][]float64
}

// ritzPairs returns those of h, slowest first. It leaves out those that rounding hides beside the largest.
func (s *search) ritzPairs(h *mat.Dense, hidden float64) (pairs []ritz) {
	n, _ := h.Dims()
	var general mat.Eigen
	var symmetric mat.EigenSym
	switch {
	case math.IsNaN(mat.Sum(h)):
	case s.Symmetric && symmetric.Factorize(mat.NewSymDense(n, mat.DenseCopyOf(h.T()).RawMatrix().Data), true):
		var vectors mat.Dense
		symmetric.VectorsTo(&vectors)
		for k, value := range symmetric.Values(nil) {
			if value > 0 {
				pairs = append(pairs, ritz{inverse: complex(value, 0), parts: [2][]float64{mat.Col(nil, k, &vectors), make([]float64, n)}})
			}
		}
	case !s.Symmetric && general.Factorize(h, mat.EigenRight):
		var vectors mat.CDense
		general.VectorsTo(&vectors)
		for k, value := range general.Values(nil) {
			pair := ritz{inverse: value, parts: [2][]float64{make([]float64, n), make([]float64, n)}}
			for i := range n {
				pair.parts[0][i], pair.parts[1][i] = real(vectors.At(i, k)), imag(vectors.At(i, k))
			}
			// A value on the far side of the shift is an artefact of a space that is too small.
			if imag(value) <= 0 && real(value) > 0 {
				pairs = append(pairs, pair)
			}
		}
	}
	largest := 0.0
	for k, pair := range pairs {
		pairs[k].value, largest = 1/pair.inverse-complex(s.Shift, 0), max(largest, cmplx.Abs(pair.inverse))
	}
	slices.SortStableFunc(pairs, func(a, b ritz) int { return slower(a.value, b.value) })
	return slices.DeleteFunc(pairs, func(pair ritz) bool { return cmplx.Abs(pair.inverse) < hidden*largest })
}

// margin returns how far a value is from ranking among those wanted, behind so many that are not yet found. It is not positive if it does.
func (s *search) margin(value complex128, behind []ritz) float64 {
	var values []complex128
	for _, mode := range s.found {
		values = append(values, mode.Value)
	}
	for _, pair := range behind {
		values = append(values, pair.value)
	}
	if slices.SortFunc(values, slower); len(values) < s.count {
		return 0
	}
	return real(value) - real(values[s.count-1]) - tie*cmplx.Abs(values[s.count-1])
}

// run grows one space, and locks the wanted modes in it. It reports whether there were any.
func (s *search) run(ctx context.Context) (bool, error) {
	// An unsymmetric pencil needs more vectors before a slow mode of high frequency shows. It also has values
	// that are artefacts, and move on as the space grows, while a true one persists.
	const leastSymmetric, leastOther, most, hidden, settled, persists = 8, 20, 160, 1e-6, 0.03, 0.005
	load := s.noise(s.random)
	space, n := NewArnoldi(s.Mass, s, load), leastOther
	if s.Symmetric {
		n = leastSymmetric
	}
	room := len(load) - len(s.locked)
	var before []ritz
	for ; space.Norm > 0 && room > 0 && ctx.Err() == nil; n += 2 + n/4 {
		h := space.Grow(min(n, room))
		size, _ := h.Dims()
		pairs, wanted, converged := s.ritzPairs(h, hidden), []ritz(nil), false
		for _, pair := range pairs {
			residual := space.columns[size-1][size] * math.Hypot(pair.parts[0][size-1], pair.parts[1][size-1]) / cmplx.Abs(pair.inverse)
			if margin := s.margin(pair.value, wanted); margin > 0 {
				// The first that is not wanted must be known well enough to stay so.
				converged = wanted != nil || n >= most || residual < s.accuracy || residual < settled && residual*cmplx.Abs(1/pair.inverse) < margin || !s.Symmetric && n >= 2*leastOther
				break
			} else if residual <= s.accuracy || size == room {
				wanted, converged = append(wanted, pair), true
			} else if s.Symmetric || n < 2*leastOther || slices.ContainsFunc(before, func(other ritz) bool { return cmplx.Abs(other.value-pair.value) < persists*cmplx.Abs(1/pair.inverse) }) {
				converged = false
				break
			}
		}
		before = pairs
		if !converged && n >= most && wanted == nil || len(pairs) == 0 {
			return false, ErrClustered
		} else if converged || n >= most || size == room {
			for _, pair := range wanted {
				s.lock(pair, space)
			}
			return wanted != nil, nil
		}
	}
	if math.IsNaN(space.Norm) {
		return false, cmp.Or(ctx.Err(), ErrClustered)
	}
	return false, ctx.Err()
}

func (s *search) lock(pair ritz, space *Arnoldi) {
	s.found = append(s.found, Mode{Value: pair.value})
	for k, part := range pair.parts {
		if k == 1 && imag(pair.value) == 0 {
			break
		}
		v, image := space.Combine(part), make([]float64, len(s.Diagonal))
		deflate(v, s.locked, s.images)
		s.Mass.MulVec(image, v)
		unit := 1 / math.Sqrt(floats.Dot(v, image))
		floats.Scale(unit, v)
		floats.Scale(unit, image)
		s.locked, s.images, s.found[len(s.found)-1].Real = append(s.locked, v), append(s.images, image), v
	}
}

// unravel turns the locked basis, which is Schur's, into eigenvectors.
func (s *search) unravel() {
	h, image := mat.NewDense(len(s.locked), len(s.locked), nil), make([]float64, len(s.Diagonal))
	for j, load := range s.images {
		s.Inverse.Precondition(image, load)
		for i, dual := range s.images {
			h.Set(i, j, floats.Dot(dual, image))
		}
	}
	basis := &Arnoldi{basis: s.locked}
	s.found = nil
	for _, pair := range s.ritzPairs(h, 0) {
		mode := Mode{Value: pair.value, Real: basis.Combine(pair.parts[0])}
		if imag(pair.value) != 0 {
			mode.Imag = basis.Combine(pair.parts[1])
		}
		s.found = append(s.found, mode)
	}
}
