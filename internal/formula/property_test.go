package formula

import (
	"flag"
	"fmt"
	"math"
	"math/rand/v2"
	"sync"
	"testing"

	"pgregory.net/rapid"
)

// model is a smooth formula with a direct evaluator that shares nothing with ours.
type model struct {
	text string
	at   func(x, y, t float64) float64
}

func drawModel(r *rapid.T, depth int) model {
	if depth == 0 {
		c := float64(rapid.IntRange(-8, 8).Draw(r, "number")) / 4
		return rapid.SampledFrom([]model{
			{"x", func(x, _, _ float64) float64 { return x }},
			{"y", func(_, y, _ float64) float64 { return y }},
			{"t", func(_, _, t float64) float64 { return t }},
			{fmt.Sprintf("(%v)", c), func(_, _, _ float64) float64 { return c }},
		}).Draw(r, "leaf")
	}
	type rule struct {
		format string
		f      func(a, b float64) float64
	}
	op := rapid.SampledFrom([]rule{
		{"(%s + %s)", func(a, b float64) float64 { return a + b }},
		{"(-%s - %s)", func(a, b float64) float64 { return -a - b }},
		{"(%s*%s)", func(a, b float64) float64 { return a * b }},
		{"(%s/(1 + %s^2))", func(a, b float64) float64 { return a / (1 + b*b) }},
		{"(sin(%s) - 2*cos(%s))", func(a, b float64) float64 { return math.Sin(a) - 2*math.Cos(b) }},
		{"(exp(tanh(%s))*erf(%s))", func(a, b float64) float64 { return math.Exp(math.Tanh(a)) * math.Erf(b) }},
		{"(sinh(atan(%s)) + tan(sin(%s)))", func(a, b float64) float64 { return math.Sinh(math.Atan(a)) + math.Tan(math.Sin(b)) }},
		{"logsumexp(%s, %s)", func(a, b float64) float64 { return math.Log(math.Exp(a) + math.Exp(b)) }},
		{"log(cosh(%s) + sqrt(1 + %s^2))", func(a, b float64) float64 { return math.Log(math.Cosh(a) + math.Sqrt(1+b*b)) }},
		{"(hypot(1, %s)^sin(%s))", func(a, b float64) float64 { return math.Pow(math.Hypot(1, a), math.Sin(b)) }},
		{"atan2(%s, 2 + cos(%s))", func(a, b float64) float64 { return math.Atan2(a, 2+math.Cos(b)) }},
	}).Draw(r, "rule")
	a, b := drawModel(r, depth-1), drawModel(r, rapid.IntRange(0, depth-1).Draw(r, "depth"))
	return model{fmt.Sprintf(op.format, a.text, b.text), func(x, y, t float64) float64 { return op.f(a.at(x, y, t), b.at(x, y, t)) }}
}

func TestRandomFormulas(t *testing.T) {
	if flag.Lookup("rapid.seed").Value.String() == "0" {
		_ = flag.Set("rapid.seed", "1")
		_ = flag.Set("rapid.checks", "1000")
	}
	rapid.Check(t, func(r *rapid.T) {
		m, coordinate := drawModel(r, 3), rapid.Float64Range(-1.2, 1.2)
		x, y, time := coordinate.Draw(r, "x"), coordinate.Draw(r, "y"), coordinate.Draw(r, "t")
		check := func(what string, e Expr, want, tolerance float64) {
			if got := valueAt(t, e, x, y, time); !near(got, want, tolerance) {
				r.Fatalf("%s of %s = %v, want %v", what, m.text, got, want)
			}
		}
		const h = 1e-6
		e, value := mustParse(t, newTestScope(), m.text), m.at(x, y, time)
		slope, dx := (m.at(x+h, y, time)-m.at(x-h, y, time))/(2*h), e.Derivative("x")
		check("the value", e, value, 1e-12)
		check("∂x", dx, slope, 1e-7)
		check("∂x∂t", dx.Derivative("t"), (valueAt(t, dx, x, y, time+h)-valueAt(t, dx, x, y, time-h))/(2*h), 1e-7)
		if math.Abs(value) > 1e-2 {
			check("the logarithm", e.Log(), math.Log(value), 1e-11)
		}
		if value > 1e-2 {
			check("the score", e.Log().Derivative("x"), slope/value, 1e-6)
		}
	})
}

func FuzzParse(f *testing.F) {
	for _, text := range []string{"-x^2/2", "logsumexp(log(t) - x, p)", "max(0, 1 - x²)**1.5", "0 < y <= 1e-3", "np.exp(−x)/cosh(p)"} {
		f.Add(text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		s := newTestScope()
		_ = s.Define("p", "x*y")
		e, err := s.Parse(text)
		if err != nil {
			return
		}
		// Substituting numbers folds the formula; only compiling it fuses and lowers.
		folded, ok := e.Substitute("x", s.Number(0.3)).Substitute("y", s.Number(2)).Substitute("t", s.Number(0.5)).Constant()
		if !ok {
			t.Fatalf("%q keeps a variable, and gives %v", text, folded)
		}
		valueAt(t, differentiate(e.Log(), "xt"), 0.3, 2, 0.5)
	})
}

const mixturePath = "(1 - t)*(-(x^2 + y^2)/2) + t*log(exp(-2*((x - 1.5)^2 + (y - 0.5)^2)) + exp(-((x + 1)^2 + 2*(y + 1)^2)))"

func randomColumns(columns, n int) [][]float64 {
	r := rand.New(rand.NewPCG(uint64(columns), uint64(n)))
	x := make([][]float64, columns)
	for k := range x {
		for range n {
			x[k] = append(x[k], 4*r.Float64()-2)
		}
	}
	return x
}

func TestBatchesAgreeWithSinglePoints(t *testing.T) {
	s := newTestScope()
	e := mustParse(t, s, mixturePath)
	p := mustCompile(t, e, s.Variable("y"), mustParse(t, s, "2*t"), e)
	var running sync.WaitGroup
	for _, n := range []int{0, 1, 7, chunk, 2*chunk + 3} {
		running.Go(func() {
			x, out, one := randomColumns(2, n), randomColumns(4, n), randomColumns(4, 1)
			p.Eval(out, x, 0.25)
			for i := range n {
				p.Eval(one, [][]float64{x[0][i:], x[1][i:]}, 0.25)
				if out[0][i] != one[0][0] || out[1][i] != x[1][i] || out[2][i] != 0.5 || out[3][i] != one[0][0] {
					t.Errorf("point %d of %d differs from the same point alone", i, n)
					return
				}
			}
		})
	}
	running.Wait()
	x, out := randomColumns(2, 300), randomColumns(4, 300)
	if allocations := testing.AllocsPerRun(100, func() { p.Eval(out, x, 0.25) }); allocations > 0 && !testing.Short() {
		t.Errorf("Eval allocates %v times", allocations) // the race detector empties pools, and runs the short tests
	}
}

func benchmarkEval(b *testing.B, outputs ...Expr) {
	const n = 2048
	p, x, out := mustCompile(b, outputs...), randomColumns(2, n), randomColumns(len(outputs), n)
	for b.Loop() {
		p.Eval(out, x, 0.5)
	}
	b.ReportMetric(float64(b.Elapsed().Nanoseconds())/float64(b.N*n), "ns/point")
}

func BenchmarkMixturePath(b *testing.B) {
	e := mustParse(b, newTestScope(), mixturePath)
	benchmarkEval(b, e, e.Derivative("t"))
}
