package coulomb

import (
	"errors"
	"math"

	"gonum.org/v1/gonum/floats"

	"github.com/fempde/fempde/internal/dense"
	"github.com/fempde/fempde/internal/par"
	"github.com/fempde/fempde/internal/simd"
)

// maxDense bounds the segments of a [matrix], which with its factor then takes 0.5 GB.
const maxDense = 5500

// far is the squared distance, in their lengths, from which two segments take a series.
const far = 100

// farCorrection returns what ln|d| exceeds the mean of ln|x − y| by, for two segments whose
// middles are d apart. uu and vv are their complex squares, and dd is |d|².
func farCorrection(uu, vv, d point, dd float64) float64 {
	inverse := times(1/(dd*dd), complex(real(d), -imag(d))*complex(real(d), -imag(d)))
	p, q := uu*inverse, vv*inverse
	sum, product := p+q, p*q
	square := sum * sum
	return real(sum)*(1.0/24) + (real(square)+real(product)*(4.0/3))*(1.0/320) + real(sum*(square+times(4, product)))*(1.0/2688)
}

// meanLog returns the mean of ln|x − y| over x on s and y on t, to about 1e-11. The
// segments may touch or be equal, but not cross.
func meanLog(s, t segment) float64 {
	u, v, d := s.b-s.a, t.b-t.a, ((s.a-t.a)+(s.b-t.b))*0.5
	uu, vv, dd := dot(u, u), dot(v, v), dot(d, d)
	switch {
	case dd > far*max(uu, vv):
		return math.Log(dd)/2 - farCorrection(u*u, v*v, d, dd)
	case s == t:
		return math.Log(uu)/2 - 1.5
	case uu > 1e6*vv:
		// The closed form would cancel, so the longer segment is cut.
		return (meanLog(segment{s.a, s.middle()}, t) + meanLog(segment{s.middle(), s.b}, t)) / 2
	case vv > 1e6*uu:
		return meanLog(t, s)
	}
	// G″ = ln z, with the branch cut turned away from the differences x − y.
	g := func(z point) point {
		if z == 0 {
			return 0
		}
		return z * z * complex(math.Log(dot(z, z)/dd)/4-0.75, math.Atan2(cross(d, z), dot(d, z))/2)
	}
	return math.Log(dd)/2 + real(over(g(s.b-t.a)+g(s.a-t.b)-g(s.b-t.b)-g(s.a-t.a), u*v))
}

// interaction is the matrix K of the energies ∬ −ln(|x − y|/ℓ) between unit masses
// spread evenly on segments. With ℓ above their diameter it is positive definite.
type interaction interface {
	// addProduct adds 2Km to sum.
	addProduct(sum, mass []float64)
	// restrict says which segments may carry charge.
	restrict(charged []bool) error
	// precondition sets the masses m, zero on the other segments, to those with 2Km = load on
	// these or, if that would take an iteration, to about a multiple of them.
	precondition(mass, load []float64)
}

// logLengthOf returns ln ℓ.
func logLengthOf(segments []segment) float64 {
	var bounds box
	for _, s := range segments {
		bounds.include(s.a, 0)
		bounds.include(s.b, 0)
	}
	return math.Log(2 * bounds.width())
}

// matrix is an [interaction] that is stored and factored.
type matrix struct {
	n int
	// entries holds the upper triangle of a square.
	entries []float64
	// logLength is ln ℓ.
	logLength float64
	// upper is the Cholesky factor of the rows and columns that are kept.
	kept  []int
	upper []float64
}

// reset makes k the matrix of the given segments.
func (k *matrix) reset(segments []segment) {
	n := len(segments)
	squares, lengths := make([]point, n), make([]float64, n)
	for i, s := range segments {
		squares[i], lengths[i] = (s.b-s.a)*(s.b-s.a), far*dot(s.b-s.a, s.b-s.a)
	}
	k.n, k.entries, k.logLength = n, resized(k.entries, n*n), logLengthOf(segments)
	par.For(n, 16, func(_, lo, hi int) {
		for i := lo; i < hi; i++ {
			row, own := k.row(i), segments[i]
			for j := i; j < n; j++ {
				d := (own.a - segments[j].a) + (own.b - segments[j].b)
				row[j] = dot(d, d) / 4
			}
			simd.Log(row[i:], row[i:])
			for j := i; j < n; j++ {
				d := times(0.5, (own.a-segments[j].a)+(own.b-segments[j].b))
				if dd := dot(d, d); dd > lengths[i] && dd > lengths[j] {
					row[j] = k.logLength - row[j]/2 + farCorrection(squares[i], squares[j], d, dd)
				} else {
					row[j] = k.logLength - meanLog(own, segments[j])
				}
			}
		}
	})
}

func (k *matrix) addProduct(sum, mass []float64) {
	for i, m := range mass {
		row := k.row(i)
		if sum[i] += 2 * floats.Dot(row[i:], mass[i:]); m != 0 {
			floats.AddScaled(sum[i+1:], 2*m, row[i+1:])
		}
	}
}

func (k *matrix) row(i int) []float64 { return k.entries[i*k.n:][:k.n] }

var errIndefinite = errors.New("the Coulomb energy of the mesh's charges is lost in round-off")

func (k *matrix) restrict(charged []bool) error {
	k.kept = k.kept[:0]
	for i, keep := range charged {
		if keep {
			k.kept = append(k.kept, i)
		}
	}
	n := len(k.kept)
	k.upper = resized(k.upper, n*n)
	for a, i := range k.kept {
		row := k.row(i)
		for b := a; b < n; b++ {
			k.upper[a*n+b] = row[k.kept[b]]
		}
	}
	if n == 0 || !dense.Eliminate(n, n, k.upper, n) {
		return errIndefinite
	}
	return nil
}

func (k *matrix) precondition(mass, load []float64) { copy(mass, k.solve(load)) }

func (k *matrix) solve(load []float64) []float64 {
	n := len(k.kept)
	w := make([]float64, n)
	for a, i := range k.kept {
		w[a] = load[i] / 2
	}
	for a := range n {
		w[a] /= k.upper[a*n+a]
		floats.AddScaled(w[a+1:], -w[a], k.upper[a*n+a+1:(a+1)*n])
	}
	substituteBack(k.upper, w)
	mass := make([]float64, len(load))
	for a, i := range k.kept {
		mass[i] = w[a]
	}
	return mass
}

// substituteBack replaces w by U⁻¹w, for U in the upper triangle of a square.
func substituteBack(upper, w []float64) {
	n := len(w)
	for a := n - 1; a >= 0; a-- {
		w[a] = (w[a] - floats.Dot(w[a+1:], upper[a*n+a+1:(a+1)*n])) / upper[a*n+a]
	}
}
