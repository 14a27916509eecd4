package langevin

import (
	"math"
	"testing"

	"gonum.org/v1/gonum/floats"

	"github.com/fempde/fempde/internal/simd"
	"github.com/fempde/fempde/pde"
)

// bowl returns the function −|(x − centre)/width|²/2 + height.
func bowl(centre []float64, width, height float64) pde.Func {
	return func(out []float64, x pde.Points, _ float64) {
		for i := range out {
			out[i] = height
			for a, at := range centre {
				out[i] -= parabola((x[a][i] - at) / width)
			}
		}
	}
}

func higher(first, second pde.Func) pde.Func {
	return func(out []float64, x pde.Points, t float64) {
		other := make([]float64, len(out))
		first(out, x, t)
		second(other, x, t)
		for i := range out {
			out[i] = max(out[i], other[i])
		}
	}
}

// Half of the start's mass lies in a narrow mode: one that a beacon marks, or one that
// is wide enough for random points to find.
func TestANarrowModeOfTheStartHasNodes(t *testing.T) {
	for name, c := range map[string]struct {
		dimension int
		centre    []float64
		width     float64
		beacon    bool
	}{
		"unmarked": {1, []float64{20, 1, 0}, 0.1, false},
		"near":     {1, []float64{2, 1}, 1e-3, true},
		"three":    {1, []float64{25, 5, -3}, 1e-3, true},
		"four":     {2, []float64{25, 5, -3, 1}, 1e-3, true},
	} {
		dim := len(c.centre)
		spike := bowl(c.centre, c.width, -float64(dim)*math.Log(c.width))
		p := &Problem{Dimension: c.dimension, LogInitial: higher(bowl(make([]float64, dim), 1, 0), spike)}
		for range dim / c.dimension {
			p.Marginals = append(p.Marginals, Marginal{Potential: func(out []float64, x pde.Points, t float64) {
				bowl(make([]float64, len(x)), 1, 0)(out, x, t)
				floats.Scale(-1, out)
			}})
		}
		if p.Domain.Dim = dim; c.beacon {
			p.Beacons = []pde.Func{spike}
		}
		found, err := survey(p)
		if err != nil {
			t.Fatal(err)
		}
		region, err := found.cover(p.margin())
		if err != nil {
			t.Fatal(err)
		}
		d := &design{problem: p, axes: make([]axis, dim)}
		d.aim(found)
		for a, at := range c.centre {
			if v, cell := region.box[a], 1/d.axes[a].density(at); v.lo > at-5*c.width || v.hi < at+5*c.width || cell > 4*c.width {
				t.Errorf("%s: axis %d covers %v, with cells of %g at the mode", name, a, v, cell)
			}
		}
	}
}

func TestClimbFollowsASlantedRidge(t *testing.T) {
	ridge := plane(func(x, y float64) float64 { return -parabola((x+y-6)/0.1) - parabola((x-y-14)/1e-4) })
	m := new(Problem).climb(ridge, box{{-1, 1}, {-1, 1}}.seed())
	if floats.Distance(m.at, []float64{10, -4}, 2) > 1e-3 || math.Abs(m.spreads[0]/0.05-1) > 0.5 {
		t.Errorf("got %+v, want the mode at (10, −4) with spreads of 0.05", m)
	}
}

func TestANarrowObservableIsNotMissed(t *testing.T) {
	const width = 1e-3
	p := twoOnTheLine(1, 0, 1).problem(1e-4, 0)
	exponent := plane(func(_, y float64) float64 { return -parabola((y - 0.7) / width) })
	p.Beacons = []pde.Func{exponent}
	p.Observables = []pde.Observable{{Name: "kernel", Func: func(out []float64, x pde.Points, t float64) {
		exponent(out, x, t)
		simd.Exp(out, out)
	}}}
	spread := math.Hypot(1, width)
	expectWithin(t, solve(t, p).Report().Frames[0].Quantities, "observables.kernel", width/spread*math.Exp(-parabola(0.7/spread)), p.Tolerance)
}

func TestBumpWidth(t *testing.T) {
	for name, c := range map[string]struct {
		f     func(x float64) float64
		width float64
	}{
		"bump":   {func(x float64) float64 { return x*x*x + math.Exp(-parabola((x-1)/1e-3)) }, 1e-3},
		"window": {func(x float64) float64 { return x*x + indicator(math.Abs(x-1) < 1e-4) }, 1e-4},
		"smooth": {math.Exp, math.Inf(1)},
		"jump":   {func(x float64) float64 { return x * indicator(x > 1) }, math.Inf(1)},
		"cusp":   {func(x float64) float64 { return math.Sqrt(math.Abs(x - 1)) }, math.Inf(1)},
		"pole":   {func(x float64) float64 { return math.Log(math.Abs(x - 1)) }, math.Inf(1)},
	} {
		if got := (section{f: potential(c.f).Potential, through: []float64{0}}).bumpWidth(1, 0.5); got < c.width/4 || got > 2*c.width {
			t.Errorf("%s: the width is %g, want about %g", name, got, c.width)
		}
	}
}
