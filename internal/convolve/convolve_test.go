package convolve

import (
	"math"
	"testing"

	"gonum.org/v1/gonum/integrate/quad"
)

var grids = map[int]struct {
	size    [2]int
	spacing [2]float64
}{1: {[2]int{73, 1}, [2]float64{0.25, 0}}, 2: {[2]int{73, 61}, [2]float64{0.25, 0.3}}}

// onGrid samples f(|x|²), with the origin at the middle node.
func onGrid(dim int, f func(r2 float64) float64) []float64 {
	g := grids[dim]
	var values []float64
	for j := range g.size[1] {
		for i := range g.size[0] {
			x, y := float64(i-g.size[0]/2)*g.spacing[0], float64(j-g.size[1]/2)*g.spacing[1]
			values = append(values, f(x*x+y*y))
		}
	}
	return values
}

func normal(dim int, variance float64) func(r2 float64) float64 {
	return func(r2 float64) float64 {
		return math.Exp(-r2/variance/2) / math.Pow(2*math.Pi*variance, float64(dim)/2)
	}
}

func TestKernelsOfEveryWidth(t *testing.T) {
	for dim, shape := range grids {
		g := NewGrid(shape.size, shape.spacing)
		for _, sigma := range []float64{0.01, 0.4, 0.65, 1.5, 30} {
			for _, bessel := range []bool{false, true} {
				want := normal(dim, 1+sigma*sigma)
				if g.SetGaussian(sigma); bessel {
					g.SetBessel(sigma)
					want = func(r2 float64) float64 {
						return quad.Fixed(func(u float64) float64 {
							s := math.Exp(u)
							return s * math.Exp(-s) * normal(dim, 1+2*s*sigma*sigma)(r2)
						}, -36, 4, 400, nil, 0)
					}
				}
				a, b := onGrid(dim, normal(dim, 1)), onGrid(dim, normal(dim, 1))
				g.Apply(a, b)
				radii := onGrid(dim, func(r2 float64) float64 { return r2 })
				for i := 0; i < len(a); i += 1 + len(a)/23 {
					if w := want(radii[i]); !(math.Abs(a[i]-w)+math.Abs(b[i]-w) < 1e-9*want(0)) {
						t.Fatalf("dimension %d, σ = %g, Bessel %v, node %d: %g and %g, want %g", dim, sigma, bessel, i, a[i], b[i], w)
					}
				}
			}
		}
	}
}

func TestMedianDistanceOfAGaussian(t *testing.T) {
	for dim, want := range map[int]float64{1: 2 * math.Erfinv(0.5), 2: 2 * math.Sqrt(math.Ln2)} {
		g := grids[dim]
		mass := onGrid(dim, func(r2 float64) float64 {
			return normal(dim, 1)(r2) * g.spacing[0] * math.Pow(g.spacing[1], float64(dim-1))
		})
		if got := NewDistances(g.size, g.spacing).Median(mass); math.Abs(got-want) > 1e-11 {
			t.Errorf("dimension %d: %.12f, want %.12f", dim, got, want)
		}
	}
}

func BenchmarkBessel128(b *testing.B) {
	g := NewGrid([2]int{128, 128}, [2]float64{0.1, 0.1})
	g.SetBessel(0.3)
	u, v := make([]float64, 128*128), make([]float64, 128*128)
	for b.Loop() {
		g.Apply(u, v)
	}
}

func TestSampledKernel(t *testing.T) {
	kernel := func(i, j int) float64 { return 1 / float64(1+i*i+i*j+2*j*j) }
	const nx, ny = 7, 10
	g := NewGrid([2]int{nx, ny}, [2]float64{1, 1})
	g.SetTable(kernel)
	a := make([]float64, nx*ny)
	a[8*nx+1] = 1
	g.Apply(a, nil)
	for node, got := range a {
		if want := kernel(node%nx-1, node/nx-8); math.Abs(got-want) > 1e-14 {
			t.Fatalf("node %d: %g, want %g", node, got, want)
		}
	}
}
