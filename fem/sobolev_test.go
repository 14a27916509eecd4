package fem_test

import (
	"context"
	"math"
	"testing"

	"gonum.org/v1/gonum/floats"

	"github.com/fempde/fempde/fem"
	"github.com/fempde/fempde/mesh"
	"github.com/fempde/fempde/solvers"
)

func TestSobolevNormOfACubic(t *testing.T) {
	// For u = x³ + xy the integrand is u² + (3x² + y)² + x² + 36x² + 2.
	for name, c := range map[string]struct {
		shape           mesh.Shape
		l2, h2, allowed float64
	}{
		"interval": {mesh.Interval{Min: 0, Max: 1}, 1.0 / 7, 1.0/7 + 9.0/5 + 12, 1e-9},
		"square":   {mesh.Rectangle{Max: [2]float64{1, 1}}, 143.0 / 315, 143.0/315 + 47.0/15 + 37.0/3 + 2, 1e-9},
		"disc":     {mesh.Disc{Radius: 1}, math.Pi * 23 / 192, math.Pi * (23.0/192 + 11.0/8 + 37.0/4 + 2), 1e-5},
	} {
		m, _ := c.shape.Triangulate(0.3)
		V, _ := fem.NewLagrange(m, 4)
		u := V.Interpolate(func(out []float64, x [][]float64) {
			for i := range out {
				out[i] = x[0][i]*x[0][i]*x[0][i] + float64(m.Dim-1)*x[0][i]*x[m.Dim-1][i]
			}
		})
		l2, h2 := V.Sobolev()
		for matrix, want := range map[*solvers.CSR]float64{l2: c.l2, h2: c.h2} {
			load := V.NewVector()
			matrix.MulVec(load, u.Values)
			if got := floats.Dot(load, u.Values); math.Abs(got-want) > c.allowed*want {
				t.Errorf("%s: the square of the norm is %.12g, want %.12g", name, got, want)
			}
		}
	}
}

// The function u = sin⁴(πx) meets the natural conditions at both ends, so it
// solves u⁗ − u″ + u = f. Only a form with the right side terms finds it.
func TestSobolevSolvesAFourthOrderProblem(t *testing.T) {
	profile := func(x float64, symbol func(k float64) float64) float64 {
		return (3*symbol(0) - 4*symbol(2*math.Pi)*math.Cos(2*math.Pi*x) + symbol(4*math.Pi)*math.Cos(4*math.Pi*x)) / 8
	}
	for _, shape := range []mesh.Shape{mesh.Interval{Max: 1}, mesh.Polygon{Vertices: [][2]float64{{0, 0}, {1, 0}, {1, 1}, {0, 1}}}} {
		m, _ := shape.Triangulate(0.15)
		V, _ := fem.NewLagrange(m, 5)
		one, square := func(float64) float64 { return 1 }, func(k float64) float64 { return k * k }
		fourth := func(k float64) float64 { return k * k * k * k }
		// In the plane u is the product of two such profiles.
		term := func(x [][]float64, i int, inX, inY func(float64) float64) float64 {
			if m.Dim == 1 {
				return profile(x[0][i], inX) * inY(0)
			}
			return profile(x[0][i], inX) * profile(x[1][i], inY)
		}
		load := V.NewVector()
		V.Quadrature(16).ForBatches(func(b *fem.Batch) {
			f := b.Array()
			for i := range f {
				f[i] = term(b.X, i, one, one) + term(b.X, i, square, one) + term(b.X, i, one, square) +
					term(b.X, i, fourth, one) + 2*term(b.X, i, square, square) + term(b.X, i, one, fourth)
			}
			b.AddSource(load, f)
		})
		_, h2 := V.Sobolev()
		solver, err := solvers.NewSPD(context.Background(), h2, solvers.Options{Method: solvers.Direct})
		if err != nil {
			t.Fatal(err)
		}
		if _, err := solver.Solve(context.Background(), load, load); err != nil {
			t.Fatal(err)
		}
		for i, x := 0, V.Nodes(); i < len(load); i++ {
			if want := term(x, i, one, one); math.Abs(load[i]-want) > 1e-3 {
				t.Fatalf("dimension %d, node %d: got %g, want %g", m.Dim, i, load[i], want)
			}
		}
	}
}
