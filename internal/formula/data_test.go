package formula

import (
	"errors"
	"fmt"
	"math"
	"strings"
	"testing"
)

func sumScope(t testing.TB, summand string, columns [][]float64) *Scope {
	t.Helper()
	s := newTestScope()
	data := Data{"data.csv", []string{"u", "v"}, columns, map[string]error{"note": errors.New("is text")}}
	if err := errors.Join(s.DefineSum("total", summand, data), s.DefineSum("mean", "u/rows", data), s.DefineSum("rows", "1", data),
		s.DefineSum("z", "exp(u*x)", data), s.Define("residual", "v - x - u*y")); err != nil {
		t.Fatal(err)
	}
	return s
}

func TestSumsAgainstALoop(t *testing.T) {
	columns := randomColumns(2, 2*chunk+5)
	over := func(f func(u, v float64) float64) (total float64) {
		for i, u := range columns[0] {
			total += f(u, columns[1][i])
		}
		return total
	}
	const y, time = -0.7, 0.4
	square := func(v float64) float64 { return v * v }
	mean := over(func(u, _ float64) float64 { return u }) / float64(len(columns[0]))
	for text, f := range map[string]func(x, u, v float64) float64{
		"-logsumexp(0, -v*(x + u*y))":      func(x, u, v float64) float64 { return -math.Log1p(math.Exp(-v * (x + u*y))) },
		"-residual^2/2":                    func(x, u, v float64) float64 { return -square(v-x-u*y) / 2 },
		"-y - residual^2/(2*exp(t)*(3+u))": func(x, u, v float64) float64 { return -y - square(v-x-u*y)/(2*math.Exp(time)*(3+u)) },
		"(-3 - u)*residual*residual":       func(x, u, v float64) float64 { return (-3 - u) * square(v-x-u*y) },
		"(-3 - u)*(residual/x)^2":          func(x, u, v float64) float64 { return (-3 - u) * square((v-x-u*y)/x) },
		"u*residual^2":                     func(x, u, v float64) float64 { return u * square(v-x-u*y) },
		"v*(x + u*y) - exp(x + u*y)":       func(x, u, v float64) float64 { return v*(x+u*y) - math.Exp(x+u*y) },
		"x*cos(t*(u - mean)) + abs(x - v)": func(x, u, v float64) float64 { return x*math.Cos(time*(u-mean)) + math.Abs(x-v) },
		"(u > 0)*log(u)*sin(x*v) + x^2":    func(x, u, v float64) float64 { return math.Log(math.Abs(u))*math.Sin(x*v)*max(0, u/math.Abs(u)) + x*x },
		"sin(v + exp(u*x)/z) + cos(x*u^2)": func(x, u, v float64) float64 {
			return math.Sin(v+math.Exp(u*x)/over(func(u, _ float64) float64 { return math.Exp(u * x) })) + math.Cos(x*u*u)
		},
	} {
		e := mustParse(t, sumScope(t, text, columns), "total")
		x, out := [][]float64{{0.3, -1.1, 1.7}, {y, y, y}}, randomColumns(2, 3)
		mustCompile(t, e, e.Derivative("x")).Eval(out, x, time)
		want := func(x float64) float64 { return over(func(u, v float64) float64 { return f(x, u, v) }) }
		for i, x := range x[0] {
			const h = 1e-6
			if slope := (want(x+h) - want(x-h)) / (2 * h); !near(out[0][i], want(x), 1e-12) || !near(out[1][i], slope, 1e-6) {
				t.Errorf("Σ %s at %v = %v with slope %v, want %v and %v", text, x, out[0][i], out[1][i], want(x), slope)
			}
		}
	}
}

func TestGaussianSumIsCondensedWithoutCancellation(t *testing.T) {
	columns, want := randomColumns(2, 1000), 0.0
	for i, noise := range columns[1] {
		columns[1][i] = 1e6 + 3*columns[0][i] + noise
		want += noise * noise
	}
	e := mustParse(t, sumScope(t, "residual^2", columns), "total")
	if got := valueAt(t, e, 1e6, 3); !near(got, want, 1e-8) || e.node.sumDepth != 0 {
		t.Errorf("got %v from sums %d deep, want %v from none", got, e.node.sumDepth, want)
	}
}

func TestLikelihoodsFarFromTheMass(t *testing.T) {
	columns := [][]float64{{1, 2}, {0, 1}}
	for text, want := range map[string]float64{
		"v*log(1/(1 + exp(-u*x))) + (1 - v)*log(1 - 1/(1 + exp(-u*x)))":             -900,
		"v*log(exp(u*x)/(1 + exp(u*x))) + (1 - v)*log(1 - exp(u*x)/(exp(u*x) + 1))": -900,
		"v*u*x - log(1 + exp(u*x))": -900,
		"v*log(max(0, x*(u - 1)))":  math.Log(900),
	} {
		if got := valueAt(t, mustParse(t, sumScope(t, text, columns), "total"), 900); !near(got, want, 1e-14) {
			t.Errorf("Σ %s = %v, want %v", text, got, want)
		}
	}
}

func TestSumRefusals(t *testing.T) {
	for _, c := range [][3]string{
		{"w", "total", "the columns of data.csv are u, v"},
		{"note*x", "total", "is text"},
		{"u", "residual", "only inside the sum"},
		{"u*total", "total", "in terms of itself"},
	} {
		if _, err := sumScope(t, c[0], randomColumns(2, 3)).Parse(c[1]); err == nil || !strings.Contains(err.Error(), c[2]) {
			t.Errorf("%s with the summand %s: got %v, want %q", c[1], c[0], err, c[2])
		}
	}
}

func gridScope(t testing.TB, nx, ny int, f func(x, y float64) float64) *Scope {
	t.Helper()
	axes, values := []Axis{{"x", -2, 3, nx}, {"y", -2, 2, ny}}, []float64(nil)
	for i := range nx {
		for j := range ny {
			values = append(values, f(-2+5*float64(i)/float64(nx-1), -2+4*float64(j)/float64(max(1, ny-1))))
		}
	}
	s := newTestScope()
	if err := s.DefineGrid("table", axes[:min(2, ny)], values); err != nil {
		t.Fatal(err)
	}
	return s
}

func TestSplinesReproduceCubics(t *testing.T) {
	for _, n := range [][2]int{{4, 4}, {5, 9}, {12, 6}, {4, 1}, {7, 1}} {
		s := gridScope(t, n[0], n[1], func(x, y float64) float64 { return (x*x*x - x) * (y*y*y + 9) })
		pairs := map[string]string{"table": "(x^3 - x)*(y^3 + 9)", "table(t, x/2)": "(t^3 - t)*(x^3/8 + 9)"}
		if n[1] == 1 {
			pairs = map[string]string{"table": "x^3 - x", "table(x*t)": "(x*t)^3 - x*t"}
		}
		for spline, cubic := range pairs {
			for _, by := range []string{"", "x", "y", "t", "xy", "xx", "xxxx"} {
				for _, p := range [][]float64{{-2, 2, 1}, {3, -2, 0.5}, {0.37, 1.21, -0.3}} {
					got, want := valueAt(t, differentiate(mustParse(t, s, spline), by), p...), valueAt(t, differentiate(mustParse(t, s, cubic), by), p...)
					if !near(got, want, 1e-11) {
						t.Errorf("%v: ∂%s %s at %v = %v, want %v", n, by, spline, p, got, want)
					}
				}
			}
		}
	}
}

func TestSplineInterpolatesAndIsC2(t *testing.T) {
	rough := func(x, y float64) float64 { return math.Sin(40*x*x + 17*y) }
	s := gridScope(t, 11, 9, rough)
	e := mustParse(t, s, "table")
	for _, x := range []float64{-1.5, -1, 0.5, 2, 2.5} {
		if got := valueAt(t, e, x, 1.5); !near(got, rough(x, 1.5), 1e-13) {
			t.Errorf("the spline is %v at the node %v, want %v", got, x, rough(x, 1.5))
		}
		if xx := differentiate(e, "xx"); !near(valueAt(t, xx, x-1e-9, 0.2), valueAt(t, xx, x+1e-9, 0.2), 1e-6) {
			t.Errorf("the second derivative jumps at %v", x)
		}
	}
	if _, _, err := s.OutsideGrid(); err != nil {
		t.Error(err)
	}
	value := valueAt(t, e, 3.01, 1)
	if name, _, err := s.OutsideGrid(); !math.IsNaN(value) || name != "table" || err == nil || !strings.Contains(err.Error(), "(3.01, 1), outside its grid [-2, 3] × [-2, 2]") {
		t.Errorf("outside the grid: %v, %s, %v", value, name, err)
	}
}

// blockScope defines table on [−2, 3] × [−2, 2] × [0, 2].
func blockScope(t testing.TB, n [3]int, f func(x, y, t float64) float64) *Scope {
	t.Helper()
	s, values := newTestScope(), make([]float64, 0, n[0]*n[1]*n[2])
	for i := range n[0] {
		for j := range n[1] {
			for k := range n[2] {
				values = append(values, f(-2+5*float64(i)/float64(n[0]-1), -2+4*float64(j)/float64(n[1]-1), 2*float64(k)/float64(n[2]-1)))
			}
		}
	}
	if err := s.DefineGrid("table", []Axis{{"x", -2, 3, n[0]}, {"y", -2, 2, n[1]}, {"t", 0, 2, n[2]}}, values); err != nil {
		t.Fatal(err)
	}
	return s
}

func roughBlock(x, y, t float64) float64 { return math.Sin(40*x*x + 17*y + 29*t*t) }

func TestSplinesReproduceTricubics(t *testing.T) {
	const tricubic = "(A^3 - A)*(B^3 + 9)*(C^3 - 2*C + 3) + A*B^2*C^3"
	for _, n := range [][3]int{{4, 4, 4}, {5, 9, 6}, {40, 4, 7}} {
		s := blockScope(t, n, func(x, y, t float64) float64 { return (x*x*x-x)*(y*y*y+9)*(t*t*t-2*t+3) + x*y*y*t*t*t })
		for call, at := range map[string][3]string{"table": {"x", "y", "t"}, "table(x, y, 2 - t)": {"x", "y", "(2 - t)"}, "table(t, x/2, y^2/2)": {"t", "(x/2)", "(y^2/2)"}} {
			spline, cubic := mustParse(t, s, call), mustParse(t, s, strings.NewReplacer("A", at[0], "B", at[1], "C", at[2]).Replace(tricubic))
			for _, by := range []string{"", "x", "y", "t", "xt", "yt", "tt", "xyt", "ttt", "tttt"} {
				for _, p := range [][]float64{{-2, 2, 0}, {3, -2, 2}, {0.37, 1.21, 0.3}} {
					if got, want := valueAt(t, differentiate(spline, by), p...), valueAt(t, differentiate(cubic, by), p...); !near(got, want, 1e-9) {
						t.Errorf("%v: ∂%s %s at %v = %v, want %v", n, by, call, p, got, want)
					}
				}
			}
		}
	}
}

func TestSplineOfThreeAxesInterpolatesAndIsC2(t *testing.T) {
	s := blockScope(t, [3]int{11, 9, 41}, roughBlock)
	e := mustParse(t, s, "table")
	for _, time := range []float64{0.05, 0.1, 1, 1.8, 1.95} {
		if got := valueAt(t, e, 0.5, 1.5, time); !near(got, roughBlock(0.5, 1.5, time), 1e-12) {
			t.Errorf("the spline is %v at the node %v, want %v", got, time, roughBlock(0.5, 1.5, time))
		}
		if tt := differentiate(e, "tt"); !near(valueAt(t, tt, 0.3, 0.2, time-1e-11), valueAt(t, tt, 0.3, 0.2, time+1e-11), 1e-5) {
			t.Errorf("the second derivative jumps at %v", time)
		}
	}
	if got := valueAt(t, e.Substitute("t", s.Number(1)), 0.5, 1.5); !near(got, roughBlock(0.5, 1.5, 1), 1e-12) {
		t.Errorf("with t replaced the spline is %v", got)
	}
	if _, err := s.Parse("table(x, y)"); err == nil || !strings.Contains(err.Error(), "takes 3 argument(s), not 2") {
		t.Errorf("two arguments: %v", err)
	}
}

// A batch that shares its time is read from a section of the table, and a single point is not.
func TestBatchesOfATableAgreeWithSinglePoints(t *testing.T) {
	s := blockScope(t, [3]int{150, 140, 7}, roughBlock)
	e := mustParse(t, s, "table")
	outputs := []Expr{e, e.Derivative("x"), e.Derivative("t"), differentiate(e, "xyt"), mustParse(t, s, "table(x, y, 2 - t) + table(t, y, t)")}
	p, x, out, one := mustCompile(t, outputs...), randomColumns(2, 5*chunk+1), randomColumns(len(outputs), 5*chunk+1), randomColumns(len(outputs), 1)
	x[0][4*chunk] = 3.5
	for _, time := range []float64{0, 0.7, 0.7, 2.5, 2} {
		p.Eval(out, x, time)
		want := map[bool]string{false: "x: the table is read at (3.5, ", true: "t: the table is read at ("}[time > 2]
		if _, axis, err := s.OutsideGrid(); !strings.HasPrefix(fmt.Sprint(axis, ": ", err), want) || !strings.HasSuffix(err.Error(), fmt.Sprintf(", %v), outside its grid [-2, 3] × [-2, 2] × [0, 2]", time)) {
			t.Errorf("at t = %v the grid is left along %s: %v", time, axis, err)
		}
		for i := range x[0] {
			p.Eval(one, [][]float64{x[0][i : i+1], x[1][i : i+1]}, time)
			for k := range one {
				if !near(out[k][i], one[k][0], 0) {
					t.Fatalf("output %d at point %d and t = %v is %v in a batch, and %v alone", k, i, time, out[k][i], one[k][0])
				}
			}
		}
		_, _, _ = s.OutsideGrid()
	}
}

func BenchmarkLogisticSum(b *testing.B) {
	benchmarkEval(b, mustParse(b, sumScope(b, "-logsumexp(0, -v*(x + u*y))", randomColumns(2, 1000)), "total"))
}

func BenchmarkSpline(b *testing.B) {
	benchmarkEval(b, mustParse(b, gridScope(b, 256, 256, math.Hypot), "table"))
}

func BenchmarkSplineOfThreeAxes(b *testing.B) {
	s := blockScope(b, [3]int{200, 200, 100}, roughBlock)
	b.Run("one time", func(b *testing.B) { benchmarkEval(b, mustParse(b, s, "table")) })
	b.Run("a time for each point", func(b *testing.B) { benchmarkEval(b, mustParse(b, s, "table(x, y, abs(x))")) })
}
