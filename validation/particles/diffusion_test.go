package particles

import (
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"gonum.org/v1/gonum/stat"
	"gonum.org/v1/gonum/stat/distuv"

	"github.com/fempde/fempde/mesh"
	"github.com/fempde/fempde/pde"
	"github.com/fempde/fempde/pde/fokkerplanck"
	"github.com/fempde/fempde/validation/internal/law"
)

// many is the number of particles in a test against a closed form.
const many = 40_000

func formulas(dim int, texts ...string) (all []pde.Func) {
	for _, text := range texts {
		all = append(all, pde.MustFormula(text, []string{"x", "y"}[:dim]...))
	}
	return all
}

// ito returns a problem that runs from a point until t = 1. noise holds the rows of σ one after another.
func ito(domain pde.Domain, point []float64, drift, noise []string, exits ...string) fokkerplanck.Problem {
	p := fokkerplanck.Problem{Settings: pde.Settings{Domain: domain, Time: pde.Time{End: 1, Outputs: []float64{1}}}, Point: point,
		Drift: pde.Stack(formulas(domain.Dim, drift...)...), Noise: slices.Collect(slices.Chunk(formulas(domain.Dim, noise...), max(1, len(noise)/domain.Dim)))}
	for k, set := range formulas(domain.Dim, exits...) {
		p.Exits = append(p.Exits, fokkerplanck.Exit{Name: exits[k], Set: set})
	}
	return p
}

func diffuse(t *testing.T, p fokkerplanck.Problem, steps int) *Result {
	t.Helper()
	result, err := Diffusion(t.Context(), p, Options{Particles: many, Steps: steps})
	if err != nil {
		t.Fatal(err)
	}
	return result
}

// wantMean checks the mean of f over the particles, to four times its noise.
func wantMean(t *testing.T, what string, want float64, f func(i int) float64) {
	t.Helper()
	values := make([]float64, many)
	for i := range values {
		values[i] = f(i)
	}
	if got, spread := stat.MeanStdDev(values, nil); !(math.Abs(got-want) <= 4*spread/math.Sqrt(many)) {
		t.Errorf("%s is %.5f ± %.5f, want %.5f", what, got, spread/math.Sqrt(many), want)
	}
}

func one(holds bool) float64 {
	if holds {
		return 1
	}
	return 0
}

// counting gives each of n particles, in each step, the next bit of its number over stride.
type counting struct{ calls, n, stride int }

func (c *counting) Uint64() uint64 {
	c.calls++
	return uint64((c.calls - 1) % c.n / c.stride >> ((c.calls - 1) / c.n))
}

// expectation returns that of f at the end, without sampling noise: each normal number is
// replaced by all three nodes of the Gauss–Hermite rule, and each random sign by both.
func expectation(t *testing.T, problem fokkerplanck.Problem, steps int, f pde.Func) float64 {
	dim := problem.Domain.Dim
	paths := int(math.Pow(3, float64(dim*(steps+1))))
	n := paths << ((dim - 1) * (steps + 1))
	p := &plan{Options: Options{Particles: n}, dim: dim}
	x, weights, stride := law.Pick(pde.PointsOf(problem.Point), make([]int, n)), slices.Repeat([]float64{1}, n), 1
	s := newHeun(p, x, func(out, x pde.Points, t float64) { problem.Drift(out, x, t) }, 0, func(noise, _ pde.Points) {
		for _, component := range noise {
			for i := range component {
				node := float64(i/stride%3 - 1)
				component[i], weights[i] = math.Sqrt(3)*node, weights[i]*(4-3*node*node)/6
			}
			stride *= 3
		}
	})
	s.kicks, s.kick = newKicks(p, varianceOf(&problem), n, rand.New(&counting{n: n, stride: paths})), pde.NewPoints(dim, n)
	if err := s.advance(t.Context(), leg{to: problem.Time.End, steps: steps}); err != nil {
		t.Fatal(err)
	}
	values := make([]float64, n)
	f(values, x, 0)
	return stat.Mean(values, weights)
}

func TestWeakOrderIsTwo(t *testing.T) {
	const end = 0.25
	for _, c := range []struct {
		name    string
		problem fokkerplanck.Problem
		steps   int
		moment  string
		want    float64
	}{
		{"geometric", ito(pde.Line(), []float64{1}, []string{"x/2"}, []string{"x/2"}), 4, "x^3", math.Exp(2.25 * end)},
		{"additive in time", ito(pde.Line(), []float64{0}, []string{"0"}, []string{"exp(t)"}), 4, "x^2", math.Expm1(2*end) / 2},
		{"multiplicative in time", ito(pde.Line(), []float64{1}, []string{"0"}, []string{"x*sqrt(1 + t)"}), 4, "x^2", math.Exp(end + end*end/2)},
	} {
		c.problem.Time.End = end
		f := formulas(c.problem.Domain.Dim, c.moment)[0]
		coarse, fine := expectation(t, c.problem, c.steps, f)-c.want, expectation(t, c.problem, 2*c.steps, f)-c.want
		if order := math.Log2(coarse / fine); !(math.Abs(order-2) < 0.3) {
			t.Errorf("%s: the errors %.3g and %.3g give the order %.2f", c.name, coarse, fine, order)
		}
	}
}

// In the plane a weak order of 2 shows as the order 3 of one step, here for noises that do not commute.
func TestLocalWeakOrderIsThree(t *testing.T) {
	p, rate := ito(pde.Plane(), []float64{1, 2}, []string{"0", "0"}, []string{"y", "0", "0", "x"}), math.Sqrt(12)
	for moment, want := range map[string]func(t float64) float64{
		"x^2":     func(t float64) float64 { return math.Cosh(t) + 4*math.Sinh(t) },
		"x^2*y^2": func(t float64) float64 { return 4*math.Cosh(rate*t) + 17/rate*math.Sinh(rate*t) },
	} {
		miss := func(h float64) float64 {
			p.Time.End = h
			return expectation(t, p, 1, formulas(2, moment)[0]) - want(h)
		}
		if order := math.Log2(miss(0.02) / miss(0.01)); !(math.Abs(order-3) < 0.1) {
			t.Errorf("the error of %s has the order %.2f", moment, order)
		}
	}
}

// This Cox–Ingersoll–Ross process is the square of an Ornstein–Uhlenbeck process, so it touches its wall.
func TestNoiseThatVanishesAtAWall(t *testing.T) {
	x := diffuse(t, ito(pde.Within(mesh.Interval{Max: math.Inf(1)}), []float64{0.3}, []string{"0.25 - x"}, []string{"sqrt(x)"}), 0).Frames[0][0]
	root := distuv.Normal{Mu: math.Sqrt(0.3 / math.E), Sigma: math.Sqrt(1-1/math.E) / 2}
	for _, r := range []float64{0.003, 0.03, 0.1, 0.5, 1} {
		wantMean(t, "the mass near the wall", root.CDF(r)-root.CDF(-r), func(i int) float64 { return one(x[i] >= 0 && x[i] < r*r) })
	}
	// Feller's branching process has died by t with the chance exp(−2x/t).
	dying := diffuse(t, ito(pde.Within(mesh.Interval{Max: math.Inf(1)}), []float64{0.3}, []string{"0"}, []string{"sqrt(x)"}, "x <= 0"), 10)
	wantMean(t, "the extinct share", math.Exp(-0.6), func(i int) float64 { return one(dying.Exit[i] == 0) })
}

// Only reflection along the conormal keeps the uniform law under a constant D.
func TestWallsReflectAlongTheConormal(t *testing.T) {
	x := diffuse(t, ito(pde.Within(mesh.Rectangle{Max: [2]float64{1, 1}}), []float64{0.5, 0.5}, []string{"0", "0"}, []string{"2", "0", "1.6", "1.2"}), 50).Frames[0]
	wantMean(t, "the covariance", 0, func(i int) float64 { return (x[0][i] - 0.5) * (x[1][i] - 0.5) })
}

func TestExitsCatchCrossingsWithinAStep(t *testing.T) {
	normal := distuv.UnitNormal
	// passed is the chance that W + t/2 has reached 1 by some time.
	passed := func(t float64) float64 {
		return normal.CDF((t/2-1)/math.Sqrt(t)) + math.E*normal.CDF((-t/2-1)/math.Sqrt(t))
	}
	for name, p := range map[string]fokkerplanck.Problem{
		"still":     ito(pde.Line(), []float64{0}, []string{"0.5"}, []string{"1"}, "x >= 1"),
		"moving":    ito(pde.Line(), []float64{0}, []string{"0"}, []string{"1"}, "x >= 1 - t/2"),
		"wavy":      ito(pde.Line(), []float64{0}, []string{"0.5 + cos(5*t)"}, []string{"1"}, "x >= 1 + sin(5*t)/5"),
		"on a wall": ito(pde.Within(mesh.Interval{Min: math.Inf(-1), Max: 1}), []float64{0}, []string{"0.5"}, []string{"1"}, "x >= 1"),
		"at a seam": ito(pde.Domain{Dim: 1, Shape: mesh.Interval{Min: -20, Max: 1}, Periodic: [2]bool{true}}, []float64{0}, []string{"0.5"}, []string{"1"}, "x <= -15"),
		"geometric": ito(pde.Line(), []float64{1}, []string{"3*x/8"}, []string{"x/2"}, "x^2 >= exp(1)"),
		"oblique":   ito(pde.Plane(), []float64{0, 0}, []string{"0.5", "0"}, []string{"0.6", "1", "0", "-0.2"}, "x + y >= 1"),
	} {
		steps := map[string]int{"wavy": 16, "geometric": 8}[name]
		r := diffuse(t, p, max(steps, 2))
		for _, by := range []float64{0.2, 0.7, 1} {
			wantMean(t, name+": the share that has left", passed(by), func(i int) float64 { return one(r.ExitTime[i] <= by) })
		}
		for i, x := range r.Frames[0][0] {
			if gone := math.IsNaN(x); gone != (r.Exit[i] == 0) || gone == math.IsNaN(r.ExitTime[i]) {
				t.Fatalf("%s: particle %d is at %g, with the exit %d at %g", name, i, x, r.Exit[i], r.ExitTime[i])
			}
		}
	}
}

// Between two circles, Brownian motion takes the inner with a chance that is linear in ln r.
func TestCurvedExits(t *testing.T) {
	r := diffuse(t, ito(pde.Plane(), []float64{0.3, 0}, []string{"0", "0"}, []string{"3"}, "x^2 + y^2 <= 0.01", "hypot(x, y) >= 0.9"), 4)
	wantMean(t, "the inner circle's share", 0.5, func(i int) float64 { return one(r.Exit[i] == 0) })
}

func TestSeamsOfAMeshAreNoWalls(t *testing.T) {
	channel, err := mesh.Rectangle{Max: [2]float64{2 * math.Pi, 1}}.Triangulate(math.Inf(1))
	if err != nil {
		t.Fatal(err)
	}
	x := diffuse(t, ito(pde.Within(channel.Periodic([2]float64{2 * math.Pi, 0})), []float64{-1, 0.2}, []string{"2", "0"}, []string{"1"}), 2).Frames[0]
	wantMean(t, "the mean of cos x", math.Cos(1)/math.Sqrt(math.E), func(i int) float64 { return math.Cos(x[0][i]) })
	wantMean(t, "the share within the channel", 1, func(i int) float64 { return one(x[0][i] >= 0 && x[0][i] <= 2*math.Pi && x[1][i] >= 0 && x[1][i] <= 1) })
}
