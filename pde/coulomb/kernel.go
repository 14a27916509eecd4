package coulomb

import (
	"errors"
	"math"

	"gonum.org/v1/gonum/floats"

	"github.com/fempde/fempde/internal/dense"
	"github.com/fempde/fempde/internal/par"
)

// maxSegments bounds the segments of a dense interaction matrix, which with its
// factor then takes 0.5 GB.
const maxSegments = 5500

// meanLog returns the mean of ln|x − y| over x on s and y on t, to about 1e-11. The
// segments may touch or be equal, but not cross.
func meanLog(s, t segment) float64 {
	u, v, d := s.b-s.a, t.b-t.a, ((s.a-t.a)+(s.b-t.b))*0.5
	uu, vv, dd := dot(u, u), dot(v, v), dot(d, d)
	switch {
	case dd > 100*max(uu, vv):
		p, q := over(u, d), over(v, d)
		p, q = p*p, q*q
		sum, product := p+q, p*q
		fourth := (real(sum*sum) + real(product)*4/3) / 320
		sixth := real(sum*(sum*sum+times(4, product))) / 2688
		return math.Log(dd)/2 - real(sum)/24 - fourth - sixth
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
type interaction struct {
	n       int
	entries []float64
	// logLength is ln ℓ.
	logLength float64
}

func newInteraction(segments []segment) *interaction {
	var bounds box
	for _, s := range segments {
		bounds.include(s.a, 0)
		bounds.include(s.b, 0)
	}
	n := len(segments)
	k := &interaction{n: n, entries: make([]float64, n*n), logLength: math.Log(2 * bounds.width())}
	par.For(n, 16, func(_, lo, hi int) {
		for j := lo; j < n; j++ {
			for i := lo; i < min(hi, j+1); i++ {
				value := k.logLength - meanLog(segments[i], segments[j])
				k.entries[i*n+j], k.entries[j*n+i] = value, value
			}
		}
	})
	return k
}

func (k *interaction) row(i int) []float64 { return k.entries[i*k.n:][:k.n] }

var errIndefinite = errors.New("the Coulomb energy of the mesh's charges is lost in round-off")

// factor is the Cholesky factor of an interaction among the segments that may carry charge.
type factor struct {
	kept  []int
	upper []float64
}

// reset factors the rows and columns of k that are marked.
func (f *factor) reset(k *interaction, marked []bool) error {
	f.kept = f.kept[:0]
	for i, keep := range marked {
		if keep {
			f.kept = append(f.kept, i)
		}
	}
	n := len(f.kept)
	if cap(f.upper) < n*n {
		f.upper = make([]float64, n*n, min(k.n*k.n, n*n*5/4))
	}
	f.upper = f.upper[:n*n]
	for a, i := range f.kept {
		row := k.row(i)
		for b := a; b < n; b++ {
			f.upper[a*n+b] = row[f.kept[b]]
		}
	}
	if n == 0 || !dense.Eliminate(n, n, f.upper, n) {
		return errIndefinite
	}
	return nil
}

// solve returns the masses m, zero on the other segments, with 2Km = load on those kept.
func (f *factor) solve(load []float64) []float64 {
	n := len(f.kept)
	w := make([]float64, n)
	for a, i := range f.kept {
		w[a] = load[i] / 2
	}
	for a := range n {
		w[a] /= f.upper[a*n+a]
		floats.AddScaled(w[a+1:], -w[a], f.upper[a*n+a+1:(a+1)*n])
	}
	mass := make([]float64, len(load))
	for a := n - 1; a >= 0; a-- {
		w[a] = (w[a] - floats.Dot(w[a+1:], f.upper[a*n+a+1:(a+1)*n])) / f.upper[a*n+a]
		mass[f.kept[a]] = w[a]
	}
	return mass
}
