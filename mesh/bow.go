package mesh

import (
	"math"
	"sync"

	"gonum.org/v1/gonum/mat"
)

// BowTerms is the number of coefficients of a [Bow].
const BowTerms = 10

// Bow is a polynomial Curve from A at parameter 0 to B at parameter 1. With ξ from −1 to 1
// along its chord, it lies off that by (1 − ξ²)·Σ Offset[k]·ξᵏ.
type Bow struct {
	A, B   [2]float64
	Offset [BowTerms][2]float64
}

// At returns the point at parameter s and the derivative there.
func (b Bow) At(s float64) (x, y, dx, dy float64) {
	xi, sum, slope := 2*s-1, vec{}, vec{}
	for k := BowTerms - 1; k >= 0; k-- {
		sum, slope = sum.scale(xi).add(vecOf(b.Offset[k])), slope.scale(xi).add(sum)
	}
	x, y, dx, dy = Segment{b.A, b.B}.At(s)
	offset, rise := sum.scale(1-xi*xi), slope.scale(2*(1-xi*xi)).sub(sum.scale(4*xi))
	return x + offset.x, y + offset.y, dx + rise.x, dy + rise.y
}

// Reversed returns the same curve from B to A.
func (b Bow) Reversed() Bow {
	for k := 1; k < BowTerms; k += 2 {
		b.Offset[k] = vecOf(b.Offset[k]).scale(-1).array()
	}
	return Bow{b.B, b.A, b.Offset}
}

func (b Bow) mapped(origin [2]float64, a [4]float64) Bow {
	for k, term := range b.Offset {
		b.Offset[k] = vecOf(term).times(a).array()
	}
	place := func(p [2]float64) [2]float64 {
		return [2]float64{origin[0] + a[0]*p[0] + a[1]*p[1], origin[1] + a[2]*p[0] + a[3]*p[1]}
	}
	return Bow{place(b.A), place(b.B), b.Offset}
}

// bowNode returns ξ at Chebyshev point i of a bow.
func bowNode(i int) float64 { return math.Cos(math.Pi * float64(i+1) / (BowTerms + 1)) }

// bowPowers holds the factors of the matrix that takes a bow's coefficients to its offsets at those points.
var bowPowers = sync.OnceValue(func() *mat.LU {
	powers, lu := mat.NewDense(BowTerms, BowTerms, nil), &mat.LU{}
	for i := range BowTerms {
		for k, xi := 0, bowNode(i); k < BowTerms; k++ {
			powers.Set(i, k, (1-xi*xi)*math.Pow(xi, float64(k)))
		}
	}
	lu.Factorize(powers)
	return lu
})

// NewBow returns the bow from a to b that interpolates the curve which lies offset(s)·direction off the
// chord at parameter s. It calls offset at Chebyshev points, from b's end to a's.
func NewBow(a, b, direction [2]float64, offset func(s float64) float64) Bow {
	offsets, terms, bow := mat.NewVecDense(BowTerms, nil), &mat.VecDense{}, Bow{A: a, B: b}
	for i := range BowTerms {
		offsets.SetVec(i, offset((bowNode(i)+1)/2))
	}
	_ = bowPowers().SolveVecTo(terms, false, offsets) // the matrix is regular
	for k := range bow.Offset {
		bow.Offset[k] = vecOf(direction).scale(terms.AtVec(k)).array()
	}
	return bow
}

// fitBow returns the curve of a function's zeros from a to b, which has it positive on the left, and whether that fits.
func fitBow(level Level, a, b vec) (curve Curve, fits bool) {
	// Zeros are looked for within reach of the chord, and a bow may bulge by widest. Both are shares of the chord.
	const reach, widest, accuracy = 0.125, 0.06, 1e-10
	chord := b.sub(a)
	left := vec{-chord.y, chord.x}
	offset := func(xi float64) float64 {
		return reach * (1 - xi*xi) * (2*crossing(level, -1, func(s float64) vec {
			return a.add(chord.scale((xi + 1) / 2)).add(left.scale(reach * (1 - xi*xi) * (2*s - 1)))
		}) - 1)
	}
	rounding := 0x1p-46 * (1 + a.norm()/chord.norm())
	if math.Abs(offset(-0.4))+math.Abs(offset(0.1))+math.Abs(offset(0.7)) < rounding {
		return Segment{a.array(), b.array()}, true
	}
	fits = true
	bow := NewBow(a.array(), b.array(), left.array(), func(s float64) float64 {
		off := offset(2*s - 1)
		fits = fits && math.Abs(off) <= widest
		return off
	})
	for _, xi := range []float64{-0.55, 0, 0.9} {
		fits = fits && math.Abs(left.dot(pointOn(bow, (xi+1)/2).sub(a))/chord.norm2()-offset(xi)) <= accuracy+rounding
	}
	return bow, fits
}
