// Package simd applies arithmetic and elementary functions to slices, with
// AVX2 or AVX-512 where the processor has them and plain Go elsewhere.
//
// An operand has the length of the destination, or length one, which stands
// for that value at every position. The destination may be an operand, but may
// not overlap one otherwise. A result never depends on its position.
package simd

//go:generate go run ./gen -out kernels_amd64.s -stubs kernels_amd64.go -pkg simd

// Op is an operation on one to three operands a, b and c, element by element.
// A NaN operand gives NaN, except where noted.
type Op uint8

// The operations, in order of their number of operands.
const (
	OpCopy Op = iota
	OpNeg
	OpAbs
	OpSign
	OpSqrt
	OpExp // see [Exp]
	OpLog
	OpSin // loses accuracy above 2⁴⁰, but stays within [−1, 1]
	OpCos // likewise
	OpTan
	OpSinh
	OpCosh
	OpTanh
	OpAtan
	OpErf

	OpAdd
	OpSub
	OpMul
	OpMulZero // a·b, but zero if either is zero, even times infinity or NaN
	OpDiv
	OpMin
	OpMax
	OpLess      // 1 if a < b, else 0
	OpLessEqual // 1 if a ≤ b, else 0
	OpEqual     // 1 if a = b, else 0
	OpHypot
	OpAtan2
	OpPow     // as [math.Pow]
	OpPowSign // (−1)ᵇ if a < 0, else 1

	OpMulAdd    // a·b + c, rounded once or twice
	OpMulSub    // a·b − c, likewise
	OpNegMulAdd // c − a·b, likewise

	// NumOps is the number of operations.
	NumOps
)

// operands returns the number of operands that op reads.
func (op Op) operands() int {
	switch {
	case op < OpAdd:
		return 1
	case op < OpMulAdd:
		return 2
	}
	return 3
}

// Apply sets dst to op of the operands. It ignores those that op does not read.
func (op Op) Apply(dst, a, b, c []float64) {
	n := len(dst)
	if !fits(a, n) || op >= OpAdd && !fits(b, n) || op >= OpMulAdd && !fits(c, n) {
		panic("simd: an operand's length is neither one nor the destination's")
	}
	if !applyVector(op, dst, a, b, c) {
		applyPlain(op, dst, a, b, c)
	}
}

func fits(operand []float64, n int) bool { return len(operand) == n || len(operand) == 1 }

// Exp sets dst to the exponential of src, within 1 ulp. Results below 3.2e-308
// are zero: subnormal numbers would slow down whatever reads them.
func Exp(dst, src []float64) { OpExp.Apply(dst, src, nil, nil) }

// Log sets dst to the natural logarithm of src, within 1 ulp.
func Log(dst, src []float64) { OpLog.Apply(dst, src, nil, nil) }

// Sum adds up x.
func Sum(x []float64) float64 { return sum(x) }

// Compound returns the product of 1 + x[i].
func Compound(x []float64) float64 { return compound(x) }
