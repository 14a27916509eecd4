package formula

import (
	"fmt"
	"math"
	"strings"
	"testing"

	"github.com/fempde/fempde/internal/scalar"
)

func Example() {
	scope := NewScope("x", "t")
	_ = scope.Define("mean", "2*t")
	density, _ := scope.Parse("exp(-(x - mean)^2/2)")
	h := density.Log()
	program, _ := Compile([]string{"x"}, []string{"t"}, h, h.Derivative("t"))
	out := [][]float64{make([]float64, 2), make([]float64, 2)}
	program.Eval(out, [][]float64{{0, 101}}, 0.5)
	fmt.Println(out)
	// Output: [[-0.5 -5000] [-2 200]]
}

func newTestScope() *Scope { return NewScope("x", "y", "t") }

func mustParse(t testing.TB, s *Scope, text string) Expr {
	t.Helper()
	e, err := s.Parse(text)
	if err != nil {
		t.Fatal(err)
	}
	return e
}

func mustCompile(t testing.TB, outputs ...Expr) *Program {
	t.Helper()
	p, err := Compile([]string{"x", "y"}, []string{"t"}, outputs...)
	if err != nil {
		t.Fatal(err)
	}
	return p
}

// valueAt evaluates e at (x, y, t), where missing coordinates are zero.
func valueAt(t testing.TB, e Expr, point ...float64) float64 {
	t.Helper()
	var p [3]float64
	copy(p[:], point)
	out := [][]float64{{0}}
	mustCompile(t, e).Eval(out, [][]float64{p[:1], p[1:2]}, p[2])
	return out[0][0]
}

func differentiate(e Expr, variables string) Expr {
	for _, v := range variables {
		e = e.Derivative(string(v))
	}
	return e
}

func near(got, want, tolerance float64) bool {
	if !scalar.Finite(want) {
		return got == want || math.IsNaN(got) && math.IsNaN(want)
	}
	return math.Abs(got-want) <= tolerance*max(1, math.Abs(want))
}

func TestValues(t *testing.T) {
	const x, y = 3, -0.5
	for text, want := range map[string]float64{
		"-x^2": -9, "2^3^2": 512, "2**3**2": 512, "2^-x": 0.125, "2^-x*4": 0.5, "1/2": 0.5, "x/2/3": 0.5,
		".5 + 1. + 1e-3 + 2E+1": 21.501, "100000000000000000000": 1e20, "010": 10, "1_000": 1000, "x - -y": 2.5, "+x": 3,
		"(x > 1) + (x <= 3) + (y >= 0) + (x == 3) + (x != 3)": 3, "0 < x < 2": 0, "-1 < y < 0 < x": 1, "1 + 1 < x": 1,
		"min(x, y, 0)": y, "max(1, x, y)": x, "hypot(x, 4, 12)": 13, "hypot(y)": 0.5,
		"logsumexp(x, y, 1)": math.Log(math.Exp(x) + math.Exp(y) + math.E), "logsumexp(1000, 1000)": 1000 + math.Ln2,
		"y^3 + y^-2": 3.875, "y^x": -0.125, "y^0.5": math.NaN(), "x^(1/3)": math.Cbrt(x), "x^-0.75": math.Pow(x, -0.75), "y^101": math.Pow(y, 101),
		"ln(x) + sqrt(x) + erf(y)":            math.Log(x) + math.Sqrt(x) + math.Erf(y),
		"sin(x) + 2*cos(x) + 3*tan(x)":        math.Sin(x) + 2*math.Cos(x) + 3*math.Tan(x),
		"sinh(y) + 2*cosh(y) + 3*tanh(y)":     math.Sinh(y) + 2*math.Cosh(y) + 3*math.Tanh(y),
		"atan(x) + 2*atan2(y, x) + sign(y)":   math.Atan(x) + 2*math.Atan2(y, x) - 1,
		"np.exp(−x²) × math.pi + 1e−1·abs(y)": math.Exp(-9)*math.Pi + 0.05,
		"x +\r\n\t2*y":                        2,
		"(y > 0)*x*log(y)":                    0,
		"(1 - t)*log(y > 0) + t*log(y > 1)":   math.Inf(-1),
		"max(0, sqrt(y))":                     math.NaN(),
		"sqrt(y) < 1":                         math.NaN(),
	} {
		if got := valueAt(t, mustParse(t, newTestScope(), text), x, y); !near(got, want, 2e-15) {
			t.Errorf("%s = %v, want %v", text, got, want)
		}
	}
}

func TestAnyNameIsFree(t *testing.T) {
	for _, name := range strings.Fields("from to in first len not let if and nil true sum beta gamma E e σ β₁ sign np") {
		s := newTestScope()
		if err := s.Define(name, "later + 1"); err != nil {
			t.Fatal(err)
		}
		if err := s.DefineNumber("later", 2); err != nil {
			t.Fatal(err)
		}
		if got, ok := mustParse(t, s, name+"*"+name).Constant(); !ok || got != 9 {
			t.Errorf("%s squared = %v, want 9", name, got)
		}
	}
}

func TestRefusals(t *testing.T) {
	s := newTestScope()
	for name, text := range map[string]string{"sigma": "2", "a": "b + 1", "b": "2*a", "bad": "1 + nothing"} {
		if err := s.Define(name, text); err != nil {
			t.Fatal(err)
		}
	}
	for text, want := range map[string]string{
		"": "empty", "2x": `position 2 of "2x": an operator is missing`, "(x)(y)": "operator is missing", "sin x": "operator is missing",
		"x + sigam": `position 5 of "x + sigam": unknown name "sigam"; did you mean sigma?`,
		"epx(x)":    "did you mean exp?", "Sin(x)": "did you mean sin?", "xy": "x*y", "e^x": "exp(x)", "exp": "is a function",
		"x(1 + y)": "x*(…)", "exp(x, y)": "takes 1 argument", "max()": "needs an argument",
		"(x + 1": "never closed", "x)": "closes none", "x +": "ends after", "x // 2": `position 4`, "x /* 2": `unexpected "*"`,
		"0,5*x": "decimals take a point", "|x|": "abs(x)", "x[0]": "group with", "1.2.3": "not a number", "1e999": "not a number",
		"a": "a → b → a", "2*bad": `in parameter bad, at position 5`,
		strings.Repeat("(", 300) + "x" + strings.Repeat(")", 300): "past the limit",
		strings.Repeat("-", 20_000) + "x":                         "past the limit",
		strings.Repeat("x+", 60_000) + "x":                        "past the limit",
	} {
		if _, err := s.Parse(text); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%.20s: got %v, want %q", text, err, want)
		}
	}
	for _, name := range []string{"x", "pi", "sigma", "a b", "2a", ""} {
		if s.DefineNumber(name, 1) == nil {
			t.Errorf("%q was accepted as a name", name)
		}
	}
	if _, err := Compile([]string{"x"}, nil, mustParse(t, s, "x*y")); err == nil || !strings.Contains(err.Error(), "uses y") {
		t.Errorf("a stray variable gave %v", err)
	}
}

func TestDerivativesAtAwkwardPoints(t *testing.T) {
	for _, c := range []struct {
		text, by      string
		x, y, t, want float64
	}{
		{"sqrt(max(0, 1 - x^2))", "x", 2, 0, 0, 0},
		{"(x^2 + y^2)^(3/4)", "x", 0, 0, 0, 0},
		{"(x^2 + y^2)^(3/2)", "xx", 0, 0, 0, 0},
		{"hypot(x, y)", "y", 0, 0, 0, 0},
		{"x^2", "x", -3, 0, 0, -6},
		{"x^t", "x", -3, 0, 2, -6},
		{"x^5", "xxxxx", 0, 0, 0, 120},
		{"logsumexp(log(max(0, x)), 2*x)", "x", -1, 0, 0, 2},
		{"logsumexp(-x^2, -(x - 1)^2)", "xx", 100, 0, 0, -2},
		{"logsumexp(0, x)", "xx", 0, 0, 0, 0.25},
		{"log(cosh(x))", "x", -2000, 0, 0, -1},
		{"(x > 0)*x^1.5", "x", -1, 0, 0, 0},
		// A weight that vanishes still moves mass: the derivative is (q − p)/p.
		{"logsumexp(log(1 - t) - x^2, log(t) - (x - 1)^2)", "t", 2, 0, 0, math.Exp(3) - 1},
		{"log((1 - t)*exp(-x^2) + t*exp(-(x - 1)^2))", "t", 2, 0, 1, 1 - math.Exp(-3)},
	} {
		e := differentiate(mustParse(t, newTestScope(), c.text), c.by)
		if got := valueAt(t, e, c.x, c.y, c.t); !near(got, c.want, 1e-11) {
			t.Errorf("∂%s %s = %v, want %v", c.by, c.text, got, c.want)
		}
	}
}

func TestLogFarFromTheMass(t *testing.T) {
	const x = 1000
	for text, want := range map[string]float64{
		"(x + 0.5)*exp(-x^2)":                 math.Log(x+0.5) - x*x,
		"0.3*exp(-x^2) + 0.7*exp(-(x - 1)^2)": math.Log(0.7) - (x-1)*(x-1),
		"exp(-x) - exp(-x - 1)":               math.Log(1-1/math.E) - x,
		"t*exp(x) + (1 - t)*exp(-x)":          -x,
		"x^200*exp(-x)":                       200*math.Log(x) - x,
		"(-x)^200":                            200 * math.Log(x),
		"exp(x)/(1 + exp(x))^2":               -x,
		"1/cosh(x)^2":                         2*math.Ln2 - 2*x,
		"x/sinh(x)":                           math.Log(2*x) - x,
		"sqrt(exp(-x^2))*exp(-900)":           -x*x/2 - 900,
		"2^(-x^2)":                            -x * x * math.Ln2,
		"min(exp(-x), exp(-3*x))":             -3 * x,
		"max(exp(-x), exp(-3*x))":             -x,
		"max(0, 1 - x^2)":                     math.Inf(-1),
		"max(0, exp(-x) - 0.5)":               math.Inf(-1),
		"t*exp(-x) + t*exp(x)":                math.Inf(-1),
		"(x < 0)*exp(-log(-x)^2)":             math.Inf(-1),
		"(1 - x)*exp(-x^2)":                   math.NaN(),
		"exp(-x - 1) - exp(-x)":               math.NaN(),
		"(1 - x)^7":                           math.NaN(),
		"exp(log(1 - x)) + exp(x)":            math.NaN(),
	} {
		if got := valueAt(t, mustParse(t, newTestScope(), text).Log(), x); !near(got, want, 1e-14) {
			t.Errorf("log %s = %v, want %v", text, got, want)
		}
	}
}

func TestSubstitute(t *testing.T) {
	s := newTestScope()
	e := mustParse(t, s, "x^2*y + t").Substitute("y", s.Variable("x").Neg().Add(s.Number(1)))
	if got := valueAt(t, e, 3, 7, 1); got != -17 || fmt.Sprint(e.Variables()) != "[x t]" {
		t.Errorf("got %v in %v, want -17 in x and t", got, e.Variables())
	}
}

func TestExpansionIsLinear(t *testing.T) {
	s := newTestScope()
	_ = s.Define("p0", "exp(x)")
	for k := 1; k <= 300; k++ {
		_ = s.Define(fmt.Sprint("p", k), fmt.Sprintf("p%d + p%[1]d", k-1))
	}
	if got := valueAt(t, mustParse(t, s, "log(p100)").Derivative("x"), 1); !near(got, 1, 1e-12) {
		t.Errorf("got %v, want 1", got)
	}
	_ = s.Define("p301", "p300")
	if _, err := s.Parse("p301"); err == nil || !strings.Contains(err.Error(), "past the limit") {
		t.Errorf("a chain of 200 new parameters gave %v", err)
	}
}
