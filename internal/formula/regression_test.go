package formula

import (
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"gonum.org/v1/gonum/diff/fd"

	"github.com/fempde/fempde/internal/taylor"
)

func softplus(d float64) float64 { return max(d, 0) + math.Log1p(math.Exp(-math.Abs(d))) }

// The sum is that over the rows, at slopes from flat to steep, however it is typed.
func TestLogisticSums(t *testing.T) {
	rows := 1100
	if testing.Short() {
		rows = 200
	}
	source := new(rand.PCG)
	random := rand.New(source)
	covariates := map[string]func() float64{
		"normal":   random.NormFloat64,
		"outliers": func() float64 { return random.NormFloat64() / (0.02 + random.Float64()) },
		"doses":    func() float64 { return float64(random.IntN(5)) },
		"years":    func() float64 { return 2000 + 10*random.Float64() },
	}
	for text, c := range map[string]struct {
		term  func(x, y, u, label float64) float64
		short bool
	}{
		"logsumexp(0, -label*(x + u*y))":          {func(x, y, u, l float64) float64 { return softplus(-l * (x + u*y)) }, true},
		"(label > 0)*y*u - log(1 + exp(y*u + x))": {func(x, y, u, l float64) float64 { return max(l, 0)*y*u - softplus(y*u+x) }, true},
		"(2 + label)*logsumexp(x - 1, u*y*x)":     {func(x, y, u, l float64) float64 { return (2 + l) * (x - 1 + softplus(u*y*x-x+1)) }, true},
		"logsumexp(0, label*x + u*y + 1)":         {func(x, y, u, l float64) float64 { return softplus(l*x + u*y + 1) }, false},
		"label*logsumexp(0, x + u*y)":             {func(x, y, u, l float64) float64 { return l * softplus(x+u*y) }, false},
	} {
		for name, draw := range covariates {
			source.Seed(1, 2)
			data := Data{Names: []string{"u", "label"}, Columns: [][]float64{make([]float64, rows), make([]float64, rows)}}
			for i := range rows {
				data.Columns[0][i], data.Columns[1][i] = draw(), float64(2*random.IntN(2)-1)
			}
			s := NewScope("x", "y")
			if err := s.DefineSum("total", text, data); err != nil {
				t.Fatal(err)
			}
			e, _ := s.Parse("total")
			program, err := Compile([]string{"x", "y"}, nil, e)
			if err != nil {
				t.Fatal(err)
			}
			short := false
			for _, step := range program.loop {
				short = short || step.op == opRegression
			}
			if short != c.short {
				t.Errorf("%s, %s: a short rule is used: %v", text, name, short)
			}
			checkScores(t, e, data, c.term, c.short)
			enclosure := e.Enclose("x", "y")
			for y := 1e-3; y < 1e3; y *= -1.3 {
				x, got, want, size := 0.7-y*data.Columns[0][0], []float64{0}, 0.0, 0.0
				program.Eval([][]float64{got}, [][]float64{{x}, {y}})
				for i, u := range data.Columns[0] {
					want, size = want+c.term(x, y, u, data.Columns[1][i]), size+(1+math.Abs(x))*(1+math.Abs(u*y))
				}
				if !(math.Abs(got[0]-want) < 5e-14*size) {
					t.Errorf("%s, %s: at (%g, %g) got %.16g, want %.16g", text, name, x, y, got[0], want)
				}
				// The bounds hold it on boxes of any size.
				for width := 1e-4; width < 100; width *= 5 {
					u, box := [3]float64{2*random.Float64() - 1, 2*random.Float64() - 1}, make([]Line, 2)
					box[0].Centre, box[0].Slope[0], box[1].Centre, box[1].Slope[1] = x-width*u[0], width, y-width*u[1], width
					var m taylor.Model
					enclosure.Bound(&m, &taylor.Algebra{N: 2, Along: 3}, box)
					if slack := 1e-13 * size; !(m.Lo-slack <= want && want <= m.Hi+slack) || math.Abs(want-quadraticAt(&m, u)) > m.Remainder+slack {
						t.Errorf("%s, %s: %g at (%g, %g) is not in [%g, %g] and %g ± %g", text, name, want, x, y, m.Lo, m.Hi, quadraticAt(&m, u), m.Remainder)
					}
				}
			}
		}
	}
}

// checkScores compares a sum's gradient with differences of its terms.
func checkScores(t *testing.T, e Expr, data Data, term func(x, y, u, label float64) float64, short bool) {
	t.Helper()
	program, err := Compile([]string{"x", "y"}, nil, e.Derivative("x"), e.Derivative("y"))
	if err != nil {
		t.Fatal(err)
	}
	if slices.ContainsFunc(program.loop, func(s step) bool { return s.op == opRegression }) != short {
		t.Errorf("the gradient's short rule should be used: %v", short)
	}
	for _, y := range []float64{0.3, -2} {
		x, got := 0.7-y*data.Columns[0][0], [][]float64{{0}, {0}}
		program.Eval(got, [][]float64{{x}, {y}})
		for k, along := range [][2]float64{{1, 0}, {0, 1}} {
			var want, size float64
			for i, u := range data.Columns[0] {
				scale := (1 + math.Abs(u)) * (1 + math.Abs([]float64{y, x}[k]))
				slope := fd.Derivative(func(h float64) float64 { return term(x+h*along[0], y+h*along[1], u, data.Columns[1][i]) }, 0, &fd.Settings{Formula: fd.Central, Step: 1e-4 / scale})
				want, size = want+slope, size+scale
			}
			if !(math.Abs(got[k][0]-want) < 1e-5*size) {
				t.Errorf("at (%g, %g) derivative %d is %.12g, want %.12g", x, y, k, got[k][0], want)
			}
		}
	}
}
