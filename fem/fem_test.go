package fem

import (
	"context"
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"runtime"
	"slices"
	"testing"

	"gonum.org/v1/gonum/floats"

	"github.com/fempde/fempde/mesh"
	"github.com/fempde/fempde/solvers"
)

// field returns a function's value and gradient.
type field func(x, y float64) (u, ux, uy float64)

func (f field) fill(value []float64, gradient, x [][]float64) {
	for i := range value {
		var g [2]float64
		value[i], g[0], g[1] = f(x[0][i], float64(len(x)-1)*x[len(x)-1][i])
		for k := range gradient {
			gradient[k][i] = g[k]
		}
	}
}

func (f field) values(out []float64, x [][]float64) { f.fill(out, nil, x) }

func space(t testing.TB, m *mesh.Mesh, degree int) *Space {
	t.Helper()
	V, err := NewLagrange(m, degree)
	if err != nil {
		t.Fatal(err)
	}
	return V
}

// distorted returns a grid of the unit interval or square with its inner vertices moved.
func distorted(dim, n int) *mesh.Mesh {
	m := mesh.Interval{Max: 1}.Grid(n)
	if dim == 2 {
		m = mesh.Rectangle{Max: [2]float64{1, 1}}.Grid(n, n)
	}
	random := rand.New(rand.NewPCG(1, 2))
	points := slices.Clone(m.Points)
	for i, x := range points {
		if x > 0 && x < 1 {
			points[i] += (random.Float64() - 0.5) * 0.4 / float64(n)
		}
	}
	return &mesh.Mesh{Dim: dim, Points: points, Cells: m.Cells}
}

// project returns the Galerkin solution of a problem whose exact solution is f.
func project(t testing.TB, V *Space, f field) *Function {
	t.Helper()
	load := V.NewVector()
	A, err := V.Quadrature(2*V.Degree + 4).Assemble(func(b *Batch) {
		c, u, flux := b.Array(), b.Array(), b.Vector()
		f.fill(u, flux, b.X)
		for i, x := range b.X[0] {
			c[i] = 3 + x
		}
		for _, array := range append(flux, u) {
			floats.Mul(array, c)
		}
		b.AddDiffusion(c)
		b.AddMass(c)
		b.AddSource(load, u)
		b.AddFlux(load, flux)
	})
	if err != nil {
		t.Fatal(err)
	}
	solver, err := A.Solver(t.Context(), solvers.Options{})
	if err != nil {
		t.Fatal(err)
	}
	u, err := solver.Solve(t.Context(), load)
	if err != nil {
		t.Fatal(err)
	}
	return u
}

func polynomial(degree int) field {
	return func(x, y float64) (u, ux, uy float64) {
		p, a, b := float64(degree), 0.3+0.5*x-0.4*y, 0.6*y-0.2*x
		da, db := p*math.Pow(a, p-1), p*math.Pow(b, p-1)
		return math.Pow(a, p) + math.Pow(b, p), 0.5*da - 0.2*db, 0.6*db - 0.4*da
	}
}

func wave(k float64) field {
	return func(x, y float64) (u, ux, uy float64) {
		sin, cos := math.Sincos(k*(x+0.7*y) + 1)
		return sin, k * cos, 0.7 * k * cos
	}
}

func TestRulesAreExact(t *testing.T) {
	for order := 1; order <= MaxOrder; order++ {
		for i := 0; i <= order; i++ {
			q, j, sum := ruleOf(2, order), order-i, 0.0
			for k, w := range q.w {
				sum += w * math.Pow(q.r[k], float64(i)) * math.Pow(q.s[k], float64(j))
			}
			want := math.Gamma(float64(i+1)) * math.Gamma(float64(j+1)) / math.Gamma(float64(order+3))
			if math.Abs(sum/want-1) > 1e-12 {
				t.Errorf("order %d: ∫r^%d s^%d = %g, want %g", order, i, j, sum, want)
			}
		}
	}
}

func TestPatch(t *testing.T) {
	for dim := 1; dim <= 2; dim++ {
		for degree := 1; degree <= MaxDegree; degree++ {
			f := polynomial(degree)
			if l2, h1 := project(t, space(t, distorted(dim, 3), degree), f).Errors(f.fill); l2 > 1e-12 || h1 > 1e-11 {
				t.Errorf("dimension %d, degree %d: errors %g and %g", dim, degree, l2, h1)
			}
		}
	}
}

func checkRates(t *testing.T, coarse *mesh.Mesh, degree int, f field) {
	fine, _ := coarse.Refine()
	l2, h1 := project(t, space(t, coarse, degree), f).Errors(f.fill)
	fineL2, fineH1 := project(t, space(t, fine, degree), f).Errors(f.fill)
	p := float64(degree)
	if a, b := math.Log2(l2/fineL2), math.Log2(h1/fineH1); math.Abs(a-p-1) > 0.2 || math.Abs(b-p) > 0.15 {
		t.Errorf("rates %.2f and %.2f, want %g and %g", a, b, p+1, p)
	}
}

func TestRates(t *testing.T) {
	for degree := 1; degree <= 8; degree++ {
		t.Run(fmt.Sprint(degree), func(t *testing.T) {
			// Cells of unit length keep round-off below the error of degree 8.
			line := distorted(1, 24)
			floats.Scale(24, line.Points)
			checkRates(t, line, degree, wave(float64(degree)/6))
			checkRates(t, distorted(2, 8), degree, wave(1+float64(degree)))
		})
	}
}

func TestRatesOnTheDisc(t *testing.T) {
	m, err := mesh.Disc{Center: [2]float64{0.2, 0}, Radius: 1}.Triangulate(0.3)
	if err != nil {
		t.Fatal(err)
	}
	for degree := 1; degree <= 6; degree++ {
		t.Run(fmt.Sprint(degree), func(t *testing.T) {
			checkRates(t, m, degree, wave(1+float64(degree)/2))
			if area := floats.Sum(space(t, m, degree).Weights()); math.Abs(area-math.Pi) > 1e-8 {
				t.Errorf("area %.12f", area)
			}
		})
	}
}

func TestAssemblyDoesNotDependOnThreads(t *testing.T) {
	solve := func(threads int) []float64 {
		defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(threads))
		return project(t, space(t, distorted(2, 24), 3), wave(3)).Values
	}
	if !slices.Equal(solve(1), solve(7)) {
		t.Error("the solutions differ")
	}
}

func TestTransferAndEvaluate(t *testing.T) {
	for dim := 1; dim <= 2; dim++ {
		f := polynomial(4)
		u := space(t, distorted(dim, 5), 6).Transfer(space(t, distorted(dim, 3), 4).Interpolate(f.values))
		x := [][]float64{{0, 0.31, 1, 1.5}, {1, 0.77, 0.5, 0.5}}[:dim]
		got, want := make([]float64, 12), make([]float64, 12)
		u.Evaluate(got[:4], [][]float64{got[4:8], got[8:]}[:dim], x)
		f.fill(want[:4], [][]float64{want[4:8], want[8:]}[:dim], x)
		for i := range 4 * (dim + 1) {
			if outside := i%4 == 3; outside != math.IsNaN(got[i]) || math.Abs(got[i]-want[i]) > 1e-12 {
				t.Errorf("dimension %d, number %d: got %g, want %g", dim, i, got[i], want[i])
			}
		}
	}
}

func TestDipoleReadsTheGradient(t *testing.T) {
	V, f := space(t, distorted(2, 2), 5), polynomial(5)
	load := V.NewVector()
	V.AddDipole(load, 3, 0.2, 0.3, [2]float64{2, -1})
	x, y, _ := V.Mesh.Map(3, 0.2, 0.3)
	_, ux, uy := f(x, y)
	if got := floats.Dot(load, V.Interpolate(f.values).Values); math.Abs(got-2*ux+uy) > 1e-12 {
		t.Errorf("got %g, want %g", got, 2*ux-uy)
	}
}

func TestSubcellsTileTheMesh(t *testing.T) {
	V := space(t, distorted(2, 3), 7)
	x, m, area := V.Nodes(), &mesh.Mesh{Dim: 2, Cells: V.Subcells()}, 0.0
	for i := range V.Len() {
		m.Points = append(m.Points, x[0][i], x[1][i])
	}
	for c := range m.NumCells() {
		area += math.Abs(m.Measure(c))
	}
	if math.Abs(area-1) > 1e-13 || m.NumCells() != 18*49 {
		t.Errorf("%d subcells of area %g", m.NumCells(), area)
	}
}

func TestIntegrate(t *testing.T) {
	step := func(b bool) float64 {
		if b {
			return 1
		}
		return 0
	}
	for name, c := range map[string]struct {
		dim  int
		f    func(x, y float64) float64
		want float64
	}{
		"smooth":   {2, func(x, y float64) float64 { return math.Exp(30*x) * math.Cos(y) }, math.Expm1(30) / 30 * math.Sin(1)},
		"disc":     {2, func(x, y float64) float64 { return step(x*x+y*y < 0.7) }, 0.7 * math.Pi / 4},
		"sliver":   {2, func(x, y float64) float64 { return 1 + 1e3*step(x+y < 1e-3) }, 1 + 0.5e-3},
		"kink":     {2, func(x, y float64) float64 { return math.Abs(x - y) }, 1.0 / 3},
		"log":      {1, func(x, _ float64) float64 { return math.Log(x) }, -1},
		"singular": {1, func(x, _ float64) float64 { return 1 / math.Sqrt(x) }, 2},
	} {
		got, err := Integrate(t.Context(), distorted(c.dim, 3), 1, 1e-8, func(out, x [][]float64) {
			for i := range out[0] {
				out[0][i] = c.f(x[0][i], x[c.dim-1][i])
			}
		})
		if err != nil {
			t.Fatal(name, err)
		}
		size := math.Abs(c.want)
		if miss := math.Abs(got[0].Value - c.want); miss > 3*got[0].Error+1e-15*size || got[0].Error > 1e-8*size {
			t.Errorf("%s: off by %g with an estimate of %g", name, miss, got[0].Error)
		}
	}
}

func TestIntegrateRefusesAnUndefinedRegion(t *testing.T) {
	_, err := Integrate(context.Background(), distorted(2, 3), 1, 1e-6, func(out, x [][]float64) {
		for i := range out[0] {
			out[0][i] = math.Sqrt(x[0][i] - 0.2)
		}
	})
	if undefined := (*UndefinedError)(nil); !errors.As(err, &undefined) || undefined.Point[0] > 0.2 {
		t.Errorf("got %v", err)
	}
}

func BenchmarkAssemble(b *testing.B) {
	for _, degree := range []int{1, 2, 4, 8} {
		V := space(b, distorted(2, 1000/degree), degree)
		b.Run(fmt.Sprint(degree), func(b *testing.B) {
			for b.Loop() {
				if _, err := V.Quadrature(2 * degree).Assemble(func(b *Batch) { b.AddDiffusion(b.W) }); err != nil {
					b.Fatal(err)
				}
			}
		})
	}
}

// A disc far smaller than its cell has two tips, at different places along the cell's lines.
func TestIntegrateSpacedFindsADiscAndAStripe(t *testing.T) {
	const radius = 1e-4
	for i := range 12 {
		cx, cy := 0.1+0.071*float64(i), 0.83-0.059*float64(i)
		for _, stripe := range []bool{false, true} {
			spacing := func(from, to [2]float64) [2]float64 {
				gaps := [2]float64{math.Inf(1), math.Inf(1)}
				if near := from[0] < cx+radius && to[0] > cx-radius; near && stripe {
					gaps[0] = radius / 4
				} else if near && from[1] < cy+radius && to[1] > cy-radius {
					gaps = [2]float64{radius / 4, radius / 4}
				}
				return gaps
			}
			got, err := IntegrateSpaced(t.Context(), distorted(2, 3), 1, 1e-6, spacing, func(out, x [][]float64) {
				for i := range out[0] {
					if out[0][i] = 0; math.Hypot(x[0][i]-cx, x[1][i]-cy) < radius || stripe && math.Abs(x[0][i]-cx) < radius {
						out[0][i] = 1
					}
				}
			})
			want := map[bool]float64{false: math.Pi * radius * radius, true: 2 * radius}[stripe]
			if err != nil || math.Abs(got[0].Value-want) > min(3*got[0].Error, 1e-5*want) {
				t.Errorf("at (%.3f, %.3f) got %v and %v, want %g", cx, cy, got, err, want)
			}
		}
	}
}
