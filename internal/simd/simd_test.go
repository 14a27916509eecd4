package simd

import (
	"fmt"
	"math"
	"math/big"
	"math/rand/v2"
	"slices"
	"testing"
)

func sample(r *rand.Rand) float64 {
	special := []float64{0, math.Copysign(0, -1), 1, -1, math.Inf(1), math.Inf(-1), math.NaN(),
		5e-324, 1e-310, -1e-310, 0x1p-1022, math.MaxFloat64, 1e200, -1e-200, 709.7, 709.79, -708, -708.1, -746}
	if r.IntN(3) == 0 {
		return special[r.IntN(len(special))]
	}
	return r.NormFloat64() * math.Pow(10, float64(r.IntN(5)-2))
}

func TestKernelsMatchTwins(t *testing.T) {
	const guard, margin = 12345.0, 8
	r := rand.New(rand.NewPCG(1, 2))
	for op := range NumOps {
		for trial := range 8 * 70 {
			n, repeated := trial/8, trial%8
			var in [3][]float64
			for k := range in {
				in[k] = make([]float64, n)
				if repeated>>k&1 == 1 {
					in[k] = make([]float64, 1)
				}
				for i := range in[k] {
					in[k][i] = sample(r)
				}
			}
			want, padded := make([]float64, n), slices.Repeat([]float64{guard}, n+2*margin)
			applyPlain(op, want, in[0], in[1], in[2])
			got, a := padded[margin:margin+n], in[0]
			if repeated == 0 { // in place
				a = got
				copy(a, in[0])
			}
			op.Apply(got, a, in[1], in[2])
			for i := range got {
				x, y, z := in[0][i&indexMask(in[0])], in[1][i&indexMask(in[1])], in[2][i&indexMask(in[2])]
				if !agree(op, got[i], want[i], x, y, z) {
					t.Fatalf("operation %d of (%v, %v, %v) = %v, want %v", op, x, y, z, got[i], want[i])
				}
			}
			if slices.ContainsFunc(slices.Concat(padded[:margin], padded[margin+n:]), func(v float64) bool { return v != guard }) {
				t.Fatalf("operation %d wrote outside %d elements", op, n)
			}
		}
	}
}

func agree(op Op, got, want, x, y, z float64) bool {
	size := math.Abs(want)
	switch {
	case got == want || math.IsNaN(got) && math.IsNaN(want):
		return true
	case op == OpSin || op == OpCos:
		if math.Abs(x) > 0x1p40 {
			return math.Abs(got) <= 1
		}
		size = 1
	case op.operands() == 3:
		if math.IsInf(x*y, 0) && !math.IsInf(x, 0) && !math.IsInf(y, 0) {
			return true // only the twin's product overflows
		}
		size = math.Abs(x*y) + math.Abs(z)
	}
	return !math.IsInf(want, 0) && math.Abs(got-want) <= 1e-15*size+1e-323
}

// exactExp returns eˣ to about 150 bits, from the series at x/2²⁰.
func exactExp(x float64) *big.Float {
	number := func(v float64) *big.Float { return big.NewFloat(v).SetPrec(200) }
	total, term := number(1), number(1)
	for k := 1.0; k < 16; k++ {
		total.Add(total, term.Quo(term.Mul(term, number(x*0x1p-20)), number(k)))
	}
	for range 20 {
		total.Mul(total, total)
	}
	return total
}

// relativeError returns |v/exact − 1|.
func relativeError(v float64, exact *big.Float) float64 {
	difference := new(big.Float).Sub(exact, big.NewFloat(v))
	ratio, _ := difference.Quo(difference, exact).Float64()
	return math.Abs(ratio)
}

func ulp(v float64) float64 { return math.Nextafter(math.Abs(v), math.Inf(1)) - math.Abs(v) }

func TestAccuracy(t *testing.T) {
	r := rand.New(rand.NewPCG(3, 4))
	x, y := make([]float64, 3000), make([]float64, 3000)
	for i := range x {
		x[i] = (2*r.Float64() - 1) * []float64{700, 2, 1e-3}[i%3]
	}
	var worstExp, worstLog float64
	Exp(y, x)
	for i := range x {
		worstExp = max(worstExp, relativeError(y[i], exactExp(x[i]))*y[i]/ulp(y[i]))
		y[i] *= 1 + 1e-4*r.Float64()
	}
	Log(x, y)
	for i := range x {
		worstLog = max(worstLog, relativeError(y[i], exactExp(x[i]))/ulp(x[i]))
	}
	t.Logf("exp %.2f ulp, log %.2f ulp", worstExp, worstLog)
	if !(worstExp < 2 && worstLog < 2) {
		t.Error("want both under 2 ulp")
	}
}

func TestReductions(t *testing.T) {
	x := make([]float64, 100)
	for i := range x {
		x[i] = float64(i + 1)
	}
	for n := range x {
		if got := Sum(x[:n]); got != float64(n*(n+1)/2) {
			t.Errorf("1 + … + %d = %v", n, got)
		}
		if got := Compound(x[:n]); !(math.Abs(got/math.Gamma(float64(n+2))-1) < 1e-13) {
			t.Errorf("2·…·%d = %v", n+1, got)
		}
	}
}

func BenchmarkApply(b *testing.B) {
	x, dst := make([]float64, 256), make([]float64, 256)
	for i := range x {
		x[i] = 0.1 + float64(i)/50
	}
	for _, op := range []Op{OpMulAdd, OpMulZero, OpDiv, OpExp, OpLog, OpSin, OpTanh} {
		b.Run(fmt.Sprint(op), func(b *testing.B) {
			for b.Loop() {
				op.Apply(dst, x, x[:1], x)
			}
			b.ReportMetric(float64(b.Elapsed().Nanoseconds())/float64(b.N*len(x)), "ns/element")
		})
	}
}
