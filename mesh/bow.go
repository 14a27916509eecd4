package mesh

import (
	"math"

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
	powers, offsets, terms := mat.NewDense(BowTerms, BowTerms, nil), mat.NewVecDense(BowTerms, nil), &mat.VecDense{}
	for i := range BowTerms {
		xi := math.Cos(math.Pi * float64(i+1) / (BowTerms + 1))
		offsets.SetVec(i, offset(xi))
		for k := range BowTerms {
			powers.Set(i, k, (1-xi*xi)*math.Pow(xi, float64(k)))
		}
	}
	fits = terms.SolveVec(powers, offsets) == nil && mat.Norm(offsets, math.Inf(1)) <= widest
	bow := Bow{A: a.array(), B: b.array()}
	for k := range bow.Offset {
		bow.Offset[k] = left.scale(terms.AtVec(k)).array()
	}
	for _, xi := range []float64{-0.55, 0, 0.9} {
		fits = fits && math.Abs(left.dot(pointOn(bow, (xi+1)/2).sub(a))/chord.norm2()-offset(xi)) <= accuracy+rounding
	}
	return bow, fits
}
