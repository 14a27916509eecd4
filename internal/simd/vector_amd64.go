//go:build !noasm

package simd

import "github.com/fempde/fempde/internal/processor"

// The instruction sets in use. Tests switch them off to reach every kernel.
var (
	useAVX2   = processor.AVX2()
	useAVX512 = processor.AVX512()
)

// applyVector runs the kernel of op, if there is one for this processor. The
// calls are direct, so that no operand escapes to the heap.
func applyVector(op Op, dst, a, b, c []float64) bool {
	if useAVX512 {
		return applyAVX512(op, dst, a, b, c)
	}
	return useAVX2 && applyAVX2(op, dst, a, b, c)
}

func sum(x []float64) float64 {
	switch {
	case useAVX512:
		return sumAVX512(x)
	case useAVX2:
		return sumAVX2(x)
	}
	return sumPlain(x)
}

func compound(x []float64) float64 {
	switch {
	case useAVX512:
		return compoundAVX512(x)
	case useAVX2:
		return compoundAVX2(x)
	}
	return compoundPlain(x)
}

func applyAVX2(op Op, dst, a, b, c []float64) bool {
	switch op {
	case OpCopy:
		copyAVX2(dst, a)
	case OpNeg:
		negAVX2(dst, a)
	case OpAbs:
		absAVX2(dst, a)
	case OpSign:
		signAVX2(dst, a)
	case OpSqrt:
		sqrtAVX2(dst, a)
	case OpExp:
		expAVX2(dst, a)
	case OpLog:
		logAVX2(dst, a)
	case OpSin:
		sinAVX2(dst, a)
	case OpCos:
		cosAVX2(dst, a)
	case OpTanh:
		tanhAVX2(dst, a)
	case OpAdd:
		addAVX2(dst, a, b)
	case OpSub:
		subAVX2(dst, a, b)
	case OpMul:
		mulAVX2(dst, a, b)
	case OpMulZero:
		mulZeroAVX2(dst, a, b)
	case OpDiv:
		divAVX2(dst, a, b)
	case OpMin:
		minAVX2(dst, a, b)
	case OpMax:
		maxAVX2(dst, a, b)
	case OpLess:
		lessAVX2(dst, a, b)
	case OpLessEqual:
		lessEqualAVX2(dst, a, b)
	case OpEqual:
		equalAVX2(dst, a, b)
	case OpHypot:
		hypotAVX2(dst, a, b)
	case OpMulAdd:
		mulAddAVX2(dst, a, b, c)
	case OpMulSub:
		mulSubAVX2(dst, a, b, c)
	case OpNegMulAdd:
		negMulAddAVX2(dst, a, b, c)
	default:
		return false
	}
	return true
}

func applyAVX512(op Op, dst, a, b, c []float64) bool {
	switch op {
	case OpCopy:
		copyAVX512(dst, a)
	case OpNeg:
		negAVX512(dst, a)
	case OpAbs:
		absAVX512(dst, a)
	case OpSign:
		signAVX512(dst, a)
	case OpSqrt:
		sqrtAVX512(dst, a)
	case OpExp:
		expAVX512(dst, a)
	case OpLog:
		logAVX512(dst, a)
	case OpSin:
		sinAVX512(dst, a)
	case OpCos:
		cosAVX512(dst, a)
	case OpTanh:
		tanhAVX512(dst, a)
	case OpAdd:
		addAVX512(dst, a, b)
	case OpSub:
		subAVX512(dst, a, b)
	case OpMul:
		mulAVX512(dst, a, b)
	case OpMulZero:
		mulZeroAVX512(dst, a, b)
	case OpDiv:
		divAVX512(dst, a, b)
	case OpMin:
		minAVX512(dst, a, b)
	case OpMax:
		maxAVX512(dst, a, b)
	case OpLess:
		lessAVX512(dst, a, b)
	case OpLessEqual:
		lessEqualAVX512(dst, a, b)
	case OpEqual:
		equalAVX512(dst, a, b)
	case OpHypot:
		hypotAVX512(dst, a, b)
	case OpMulAdd:
		mulAddAVX512(dst, a, b, c)
	case OpMulSub:
		mulSubAVX512(dst, a, b, c)
	case OpNegMulAdd:
		negMulAddAVX512(dst, a, b, c)
	default:
		return false
	}
	return true
}
