package formula

import (
	"fmt"
	"math"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/fempde/fempde/internal/taylor"
)

// randomText returns a formula in which any operation may meet any singularity.
func randomText(r *rand.Rand, depth int) string {
	if depth == 0 {
		leaves := []string{"x", "y", "t", "x", "y", "(x - y)", "0", "1", "3", "(-0.7)", "40", "1e-3", "rows", "line(x)", "sheet", "block"}
		return leaves[r.IntN(len(leaves))]
	}
	rules := strings.Fields(`(A+B) (A-B) (A*B) (A/B) (A+B) (A*B) (A)^2 (A)^3 (A)^7 (A)^(-2) (A)^1.5 (A)^(-0.3) (A)^1000 (A)^(B) exp(A) exp(-(A)^2)
		log(A) sqrt(A) sin(A) cos(A) tan(A) sinh(A) cosh(A) tanh(A) atan(A) erf(A) abs(A) sign(A) min(A,B) max(A,B) max(0,A) hypot(A,B)
		atan2(A,B) (A<B) (A>=B) (A==B) ((A>0)*B) logsumexp(A,B) logsumexp(A,B,x) log(exp(A)+t^2*exp(B)) log(exp(A)-exp(B))
		log(max(exp(A),exp(B))) log(min(exp(A),exp(B))) log(cosh(A)) sheet(sin(A),B) line(A) block(A,x,sin(B)) block(t,sin(A),B)`)
	return strings.NewReplacer("A", randomText(r, depth-1), "B", randomText(r, r.IntN(depth))).Replace(rules[r.IntN(len(rules))])
}

func scopeWithTables(t testing.TB, r *rand.Rand) *Scope {
	noise := func(n int) []float64 {
		values := make([]float64, n)
		for i := range values {
			values[i] = math.Sin(float64(i)/9) + math.Pow(r.Float64(), 20)
		}
		return values
	}
	s := NewScope("x", "y", "t")
	for _, err := range []error{
		s.DefineGrid("line", []Axis{{"x", -3, 4, 200}}, noise(200)),
		s.DefineGrid("sheet", []Axis{{"x", -2, 2, 50}, {"y", -5, 3, 9}}, noise(450)),
		s.DefineGrid("block", []Axis{{"x", -2, 2, 7}, {"y", -5, 3, 9}, {"t", -3, 3, 12}}, noise(756)),
		s.DefineSum("rows", "exp(-(x - u)^2/v) + abs(y - u) - logsumexp(0, u*x, y) + sqrt(abs(u)*v*(1 + (x*y)^2)^2)", Data{Names: []string{"u", "v"}, Columns: [][]float64{{-1, 0.3, 2}, {1, 1e-3, 4}}}),
	} {
		if err != nil {
			t.Fatal(err)
		}
	}
	return s
}

// quadraticAt returns a model's polynomial at a point of its box.
func quadraticAt(m *taylor.Model, u [3]float64) float64 {
	sum := m.Centre
	for k := range u {
		sum += m.Slope[k] * u[k]
		for j := range k + 1 {
			sum += m.Curve[k][j] * u[k] * u[j]
		}
	}
	return sum
}

// overflows reports whether an exponent in a sum of exponentials is past the range of
// floats, where the evaluator's result means nothing.
func overflows(e Expr, x [][]float64) (found bool) {
	e.scope.graph.rewrite(e.node, map[*node]*node{}, func(n *node, _ recipe) *node {
		if n.op == opFrozen && !n.perRow {
			program, _ := Compile([]string{"x", "y", "t"}, nil, Expr{e.scope, n.a})
			out := [][]float64{{0}}
			program.Eval(out, x)
			found = found || !(math.Abs(out[0][0]) < 1e299)
		}
		return n
	})
	return found
}

func TestBoundsContainTheValues(t *testing.T) {
	r, names := rand.New(rand.NewPCG(16, 1)), []string{"x", "y", "t"}
	formulas, tight, failures := 6000, 0, 0
	if testing.Short() {
		formulas /= 10
	}
	for range formulas {
		s, text := scopeWithTables(t, r), randomText(r, 1+r.IntN(3))
		e, err := s.Parse(text)
		if err != nil {
			t.Fatal(text, err)
		}
		switch r.IntN(6) {
		case 0:
			e, text = e.Log(), "the logarithm of "+text
		case 1:
			e, text = e.Derivative("x"), "the slope of "+text
		}
		program, _ := Compile(names, nil, e)
		enclosure := e.Enclose(names...)
		for range 6 {
			// The box is of any size, and half of the time it is turned.
			box, size, turned := make([]Line, 3), math.Pow(10, 5*r.Float64()-3.5), r.IntN(2)
			for k := range box {
				box[k].Centre, box[k].Slope[k] = r.NormFloat64()*max(1, size), size*r.Float64()
				box[k].Slope[(k+1)%2] += float64(turned) * size * r.NormFloat64()
			}
			var m taylor.Model
			if enclosure.Bound(&m, &taylor.Algebra{N: 3, Along: 7}, box); m.Remainder < m.Width()/100 {
				tight++
			}
			for range 20 {
				var u [3]float64
				x, out := [][]float64{{0}, {0}, {0}}, [][]float64{{0}}
				for k := range u {
					u[k] = min(max(2.6*r.Float64()-1.3, -1), 1)
				}
				for k, v := range box {
					x[k][0] = v.Centre + v.Slope[0]*u[0] + v.Slope[1]*u[1] + v.Slope[2]*u[2]
				}
				program.Eval(out, x)
				if math.IsInf(out[0][0], 0) && math.IsInf(m.Size(), 0) {
					continue // its sign is that of a zero
				}
				if v := out[0][0]; !math.IsNaN(v) && !(m.Lo <= v && v <= m.Hi && !(math.Abs(v-quadraticAt(&m, u)) > m.Remainder)) && !overflows(e, x) {
					t.Errorf("%s is %v at %v, but its bounds are [%v, %v] and %v ± %v", text, v, x, m.Lo, m.Hi, quadraticAt(&m, u), m.Remainder)
					if failures++; failures > 15 {
						t.FailNow()
					}
					break
				}
			}
		}
	}
	if tight < formulas {
		t.Errorf("only %d models were far tighter than their range", tight)
	}
}

// Each table has one term of degree three or one spike, so that no other bound covers for its own.
func TestBoundsOfThreeAxesContainDenseSamples(t *testing.T) {
	if testing.Short() {
		t.Skip()
	}
	r, names, n := rand.New(rand.NewPCG(3, 3)), []string{"x", "y", "t"}, [3]int{41, 33, 21}
	for _, text := range strings.Fields("x^3 y^3 t^3 x^2*y x^2*t y^2*x y^2*t t^2*x t^2*y x*y*t x*t-y*t+t^2 -exp(-1e4*((x-1)^2+y^2+(t-1.9)^2))") {
		source, v := mustCompile(t, mustParse(t, newTestScope(), text)), [][]float64{{0}}
		s := blockScope(t, n, func(x, y, t float64) float64 { source.Eval(v, [][]float64{{x}, {y}}, t); return v[0][0] })
		e := mustParse(t, s, "table(x, y, 2 - t)")
		program, enclosure := mustCompile(t, e), e.Enclose(names...)
		for range 40 {
			box, size := make([]Line, 3), math.Pow(10, -2*r.Float64())
			for k, axis := range []Axis{{Lo: -2, Hi: 3}, {Lo: -2, Hi: 2}, {Lo: 0, Hi: 2}} {
				half := size * (axis.Hi - axis.Lo) / 2
				box[k].Centre, box[k].Slope[k] = axis.Lo+half+r.Float64()*(axis.Hi-axis.Lo-2*half), half
			}
			var m taylor.Model
			if enclosure.Bound(&m, &taylor.Algebra{N: 3, Along: 7}, box); text[0] != '-' && m.Remainder > 16*size*size*size+1e-9 {
				t.Errorf("%s: the remainder on %v is as large as %v", text, box, m.Remainder)
			}
			for i := range 11 * 11 * 11 {
				u := [3]float64{float64(i/121)/5 - 1, float64(i/11%11)/5 - 1, float64(i%11)/5 - 1}
				at := func(k int) float64 { return box[k].Centre + box[k].Slope[k]*u[k] }
				if program.Eval(v, [][]float64{{at(0)}, {at(1)}}, at(2)); !(m.Lo <= v[0][0] && v[0][0] <= m.Hi && math.Abs(v[0][0]-quadraticAt(&m, u)) <= m.Remainder) {
					t.Fatalf("%s is %v at %v of %v, but its bounds are [%v, %v] and %v ± %v", text, v[0][0], u, box, m.Lo, m.Hi, quadraticAt(&m, u), m.Remainder)
				}
			}
		}
	}
}

func TestAPulseInATableIsBlamedOnTime(t *testing.T) {
	for _, height := range []float64{0, 0.5} {
		s := blockScope(t, [3]int{30, 30, 101}, func(x, y, t float64) float64 { return x*t - y + height*math.Exp(-1e4*(t-0.7)*(t-0.7)) })
		var m taylor.Model
		g := &taylor.Algebra{N: 3, Along: 7}
		mustParse(t, s, "table").Enclose("x", "y", "t").Bound(&m, g, []Line{{0.5, [4]float64{2.5}}, {0, [4]float64{0, 2}}, {1, [4]float64{0, 0, 1}}})
		if unseen := g.Unseen(&m); unseen < height || height == 0 && unseen > 1e-5 || height > 0 && m.Blame != 1<<2 {
			t.Errorf("of a pulse of %v, %v may be missed, along the axes %b", height, unseen, m.Blame)
		}
	}
}

func boundOn(t testing.TB, text string, lo, hi [2]float64) (m taylor.Model, unseen float64) {
	e, err := NewScope("x", "y").Parse(text)
	if err != nil {
		t.Fatal(err)
	}
	box, g := make([]Line, 2), &taylor.Algebra{N: 2, Along: 3}
	for k := range box {
		box[k].Centre, box[k].Slope[k] = (lo[k]+hi[k])/2, (hi[k]-lo[k])/2
	}
	e.Enclose("x", "y").Bound(&m, g, box)
	return m, g.Unseen(&m)
}

func TestAnExpandedQuadraticIsBoundedExactly(t *testing.T) {
	m, _ := boundOn(t, "1 - (x^2 - 1.998*x*y + y^2)/0.002", [2]float64{-3, -2}, [2]float64{5, 4})
	if got := fmt.Sprintf("%.6f %.0f", m.Hi, m.Lo); got != "1.000000 -24489" {
		t.Errorf("the range is %s", got)
	}
}

func TestWhatSamplesMayMiss(t *testing.T) {
	for text, want := range map[string]float64{
		"x^4 - sin(3*x*y) + exp(x) + log(2 + y) + tanh(x)": 0,
		"abs(x - 0.3) + (y > 0.5) + sqrt(abs(x - 0.3))":    0,
		"log(x^2*(x + 2)) + log((y > 0.2)*exp(x))":         0,
		"(x > 0.3)*(x <= 0.3)":                             0,
		"1e6*x + 1e-3*exp(-1e8*(x - 0.3)^2)":               1e-3,
		"2*cos(x - 0.3)^1000000":                           2,
		"3*(x > 0.3)*(x < 0.3001)":                         3,
		"0.5*(abs(x - y) < 1e-6)":                          0.5,
		"1e-9/(1e-9 + (x - 0.3)^2)":                        1,
		"0.01*sin(1000*y)":                                 0.02,
	} {
		if _, got := boundOn(t, text, [2]float64{-0.1, 0}, [2]float64{0.9, 1}); got < want*0.99 || got > 2.01*want {
			t.Errorf("%s: %v may be missed, want %v", text, got, want)
		}
	}
}

func BenchmarkBound(b *testing.B) {
	e, _ := NewScope("x", "y").Parse("log(0.3*exp(-(x - 2)^2/2 - y^2) + 0.7*exp(-(x + 2)^2 - (y - x^2/4)^2/2))")
	enclosure, box, g := e.Enclose("x", "y"), []Line{{1, [4]float64{0.5}}, {0.3, [4]float64{0, 0.5}}}, &taylor.Algebra{N: 2, Along: 3}
	var m taylor.Model
	for b.Loop() {
		enclosure.Bound(&m, g, box)
	}
}
