package simd

import "math"

// applyPlain is the twin in Go of every vector kernel.
func applyPlain(op Op, dst, a, b, c []float64) {
	switch op.operands() {
	case 1:
		f, ma := unary[op], indexMask(a)
		for i := range dst {
			dst[i] = f(a[i&ma])
		}
	case 2:
		applyBinary(op, dst, a, b)
	default:
		product, addend := 1.0, 1.0
		switch op {
		case OpMulSub:
			addend = -1
		case OpNegMulAdd:
			product = -1
		}
		ma, mb, mc := indexMask(a), indexMask(b), indexMask(c)
		for i := range dst {
			dst[i] = product*a[i&ma]*b[i&mb] + addend*c[i&mc]
		}
	}
}

// applyBinary spells out the commonest loops, to spare them a call an element.
func applyBinary(op Op, dst, a, b []float64) {
	ma, mb := indexMask(a), indexMask(b)
	switch op {
	case OpAdd:
		for i := range dst {
			dst[i] = a[i&ma] + b[i&mb]
		}
	case OpSub:
		for i := range dst {
			dst[i] = a[i&ma] - b[i&mb]
		}
	case OpMul:
		for i := range dst {
			dst[i] = a[i&ma] * b[i&mb]
		}
	default:
		f := binary[op]
		for i := range dst {
			dst[i] = f(a[i&ma], b[i&mb])
		}
	}
}

// indexMask returns the mask that sends every index of a repeated operand to zero.
func indexMask(operand []float64) int {
	if len(operand) == 1 {
		return 0
	}
	return -1
}

var unary = [...]func(float64) float64{
	OpCopy: func(a float64) float64 { return a },
	OpNeg:  func(a float64) float64 { return -a },
	OpAbs:  math.Abs,
	OpSign: func(a float64) float64 { return truth(a > 0, a, 0) - truth(a < 0, a, 0) },
	OpSqrt: math.Sqrt,
	OpExp:  exp,
	OpLog:  log,
	OpSin:  math.Sin,
	OpCos:  math.Cos,
	OpTan:  math.Tan,
	OpSinh: math.Sinh,
	OpCosh: math.Cosh,
	OpTanh: math.Tanh,
	OpAtan: math.Atan,
	OpErf:  math.Erf,
}

var binary = [...]func(a, b float64) float64{
	OpMulZero: func(a, b float64) float64 {
		if a == 0 || b == 0 {
			return 0
		}
		return a * b
	},
	OpDiv:       func(a, b float64) float64 { return a / b },
	OpMin:       func(a, b float64) float64 { return min(a, b) },
	OpMax:       func(a, b float64) float64 { return max(a, b) },
	OpLess:      func(a, b float64) float64 { return truth(a < b, a, b) },
	OpLessEqual: func(a, b float64) float64 { return truth(a <= b, a, b) },
	OpEqual:     func(a, b float64) float64 { return truth(a == b, a, b) },
	OpHypot:     func(a, b float64) float64 { return math.Hypot(a, b) * truth(a <= b || a > b, a, b) },
	OpAtan2:     math.Atan2,
	OpPow:       math.Pow,
	OpPowSign: func(a, b float64) float64 {
		if a < 0 {
			return math.Pow(-1, b)
		}
		return 1
	},
}

// truth returns the worth of a comparison of a with b.
func truth(holds bool, a, b float64) float64 {
	switch {
	case holds:
		return 1
	case math.IsNaN(a) || math.IsNaN(b):
		return math.NaN()
	}
	return 0
}

func exp(a float64) float64 {
	switch {
	case a < -1021.5*math.Ln2:
		return 0
	case a > 709: // math.Exp overflows too early on amd64
		return math.Exp(a-1) * math.E
	}
	return math.Exp(a)
}

func log(a float64) float64 {
	if a < 0x1p-1022 { // math.Log misreads subnormal numbers on amd64
		return math.Log(a*0x1p54) - 54*math.Ln2
	}
	return math.Log(a)
}

func sumPlain(x []float64) float64 {
	total := 0.0
	for _, v := range x {
		total += v
	}
	return total
}

func compoundPlain(x []float64) float64 {
	product := 1.0
	for _, v := range x {
		product += product * v
	}
	return product
}
