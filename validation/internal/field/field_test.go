package field

import (
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"gonum.org/v1/gonum/stat"
	"gonum.org/v1/gonum/stat/distuv"

	"github.com/fempde/fempde/mesh"
	"github.com/fempde/fempde/pde"
)

func kernel(text string, dim int, t float64) Kernel {
	w := pde.MustFormula(text, []string{"x", "y"}[:dim]...)
	return Kernel{w, w.Gradient(), t}
}

func sum(s *Interaction, x pde.Points, w Kernel) (values []float64, gradient pde.Points) {
	values, gradient = make([]float64, x.Len()), pde.NewPoints(len(x), x.Len())
	s.Sum(values, gradient, x, slices.Repeat([]float64{1 / float64(x.Len())}, x.Len()), w)
	return values, gradient
}

// n is the number of points in a test against a density.
const n = 10_000

// evenly returns n points of the line at even steps of a quantile function.
func evenly(quantile func(u float64) float64) pde.Points {
	x := pde.NewPoints(1, n)
	for i := range n {
		x[0][i] = quantile((float64(i) + 0.5) / float64(n))
	}
	return x
}

func circle() pde.Domain {
	return pde.Domain{Dim: 1, Shape: mesh.Interval{Min: 0, Max: 2 * math.Pi}, Periodic: [2]bool{true}}
}

// cardioid is the quantile function of the density (1 + cos(x)/2)/2π.
func cardioid(u float64) (x float64) {
	for range 40 {
		x = 2*math.Pi*u - math.Sin(x)/2
	}
	return x
}

func TestSmoothKernelsAreSummedOverThePairs(t *testing.T) {
	rng := rand.New(rand.NewPCG(1, 2))
	for _, n := range []int{2, 40, 600} {
		s := NewInteraction(pde.Plane())
		// The cloud jumps and shrinks, and the kernel changes its strength and then its shape.
		for _, c := range []struct{ t, shift, scale, stray float64 }{{1, 0, 1, 0}, {1, 0, 1, 1e4}, {2, 0, 1, 0}, {4, 0, 1, 0}, {4, 30, 0.1, 0}} {
			x := pde.NewPoints(2, n)
			for i := range n {
				x[0][i], x[1][i] = c.shift+c.scale*rng.NormFloat64(), c.scale*rng.NormFloat64()
			}
			x[0][0] += c.stray
			values, gradient := sum(s, x, kernel("t*sqrt(max(1, t - 2) + x^2 + 2*y^2)", 2, c.t))
			for i := range n {
				var value, slope float64
				for j := range n {
					dx, dy := x[0][i]-x[0][j], x[1][i]-x[1][j]
					root := math.Sqrt(max(1, c.t-2) + dx*dx + 2*dy*dy)
					value, slope = value+c.t*root/float64(n), slope+c.t*dx/root/float64(n)
				}
				if !(math.Abs(values[i]-value)+math.Abs(gradient[0][i]-slope) < 1e-3) {
					t.Fatalf("%d points, %v: point %d has %g and the slope %g, want %g and %g", n, c, i, values[i], gradient[0][i], value, slope)
				}
			}
		}
	}
}

func TestSingularKernelsActOnTheDensity(t *testing.T) {
	normal, spiral := evenly(distuv.UnitNormal.Quantile), pde.NewPoints(2, n)
	for i, u := range evenly(func(u float64) float64 { return math.Sqrt(-2 * math.Log(u)) })[0] {
		spiral[0][i], spiral[1][i] = u*math.Cos(2*math.Pi*math.Phi*float64(i)), u*math.Sin(2*math.Pi*math.Phi*float64(i))
	}
	dawson := func(x, _ float64) (sum float64) {
		for u := 0.0005; u < 1; u += 0.001 {
			sum += 0.001 * x * math.Exp((u*u-1)*x*x/2)
		}
		return sum
	}
	for _, c := range []struct {
		kernel string
		domain pde.Domain
		x      pde.Points
		slope  func(x, y float64) float64
	}{
		{"abs(x)", pde.Line(), normal, func(x, _ float64) float64 { return math.Erf(x / math.Sqrt2) }},
		{"log(abs(x))", pde.Line(), normal, dawson},
		{"log(abs(sin(x/2)))", circle(), evenly(cardioid), func(x, _ float64) float64 { return math.Sin(x) / 4 }},
		{"log(hypot(x, y))", pde.Plane(), spiral, func(x, y float64) float64 { return -x * math.Expm1(-(x*x+y*y)/2) / (x*x + y*y) }},
	} {
		_, gradient := sum(NewInteraction(c.domain), c.x, kernel(c.kernel, c.domain.Dim, 0))
		for i, got := range gradient[0] {
			if want := c.slope(c.x[0][i], c.x[len(c.x)-1][i]); !(math.Abs(got-want) < 2e-3) {
				t.Errorf("%s: the slope at %.3g is %.5f, want %.5f", c.kernel, c.x.At(i), got, want)
				break
			}
		}
	}
}

func TestLogDensityHasLittleBias(t *testing.T) {
	unit := func(out []float64, x pde.Points) {
		for i, c := range x[0] {
			out[i] = math.Floor(1 - math.Min(1, math.Abs(math.Floor(c))))
		}
	}
	for name, c := range map[string]struct {
		domain pde.Domain
		x      pde.Points
		inside func(out []float64, x pde.Points)
		log    func(x float64) float64
	}{
		"normal": {pde.Line(), evenly(distuv.UnitNormal.Quantile), nil, func(x float64) float64 { return -x * x / 2 }},
		"circle": {circle(), evenly(cardioid), nil, func(x float64) float64 { return math.Log(2 + math.Cos(x)) }},
		"walls":  {pde.Line(), evenly(func(u float64) float64 { return u }), unit, func(float64) float64 { return 0 }},
	} {
		errors := make([]float64, n)
		LogDensity(errors, c.x, c.domain, c.inside)
		for i, x := range c.x[0] {
			errors[i] -= c.log(x)
		}
		if spread := stat.StdDev(errors[n/500:n-n/500], nil); !(spread < 0.005) {
			t.Errorf("%s: ln ρ is off by %.2g", name, spread)
		}
	}
}
