package inverse

import (
	"context"
	"fmt"
	"math"
	"testing"

	"gonum.org/v1/gonum/floats"

	"github.com/fempde/fempde/internal/audit"
	"github.com/fempde/fempde/mesh"
	"github.com/fempde/fempde/pde"
)

// rough returns an iterate of p, on a small fixed mesh, at a path with no pattern.
func rough(t *testing.T, p Problem) *iterate {
	t.Helper()
	ctx := context.Background()
	p.Mesh = pde.Resolution{Degree: 3, Size: 0.9}
	r, err := newRun(p)
	if err != nil {
		t.Fatal(err)
	}
	l, line := r.levels(1e-4)[1], newTimeline(r.Time.Outputs, 2)
	var f family
	if r.ambient() {
		f, err = r.newSpace(r.root, l.space, line)
	} else {
		f, err = r.newBasis(ctx)
	}
	if err != nil {
		t.Fatal(err)
	}
	x := resting(f, line, make([]float64, f.size())).plus(0.3, noise(f.size()*line.nodes(), 1))
	s, err := r.newScheme(ctx, r.root, x, l)
	if err != nil {
		t.Fatal(err)
	}
	it, err := s.evaluate(ctx, x, true)
	if err != nil {
		t.Fatal(err)
	}
	return it
}

func TestDerivativesAgainstDifferences(t *testing.T) {
	ctx := context.Background()
	for _, c := range []struct {
		name  string
		shape mesh.Shape
		basis []string
	}{
		{"reduced on an interval", mesh.Interval{Min: -1, Max: 2}, []string{"x", "x^2", "sin(3*x)"}},
		{"reduced on a disc", mesh.Disc{Radius: 1}, []string{"x", "y", "x*y"}},
		{"ambient on an interval", mesh.Interval{Min: -1, Max: 2}, nil},
		{"ambient on a disc", mesh.Disc{Radius: 1}, nil},
	} {
		t.Run(c.name, func(t *testing.T) {
			dim := c.shape.Dimension()
			it := rough(t, Problem{Settings: pde.Settings{Domain: pde.Within(c.shape)},
				Features: functions(dim, "x", "exp(-x^2)"), Noise: []float64{0.1, 0.2}, Blur: 0.2,
				Data:  []Observation{{0, []float64{0.1, 0.5}}, {0.4, []float64{math.NaN(), 0.7}}, {1, []float64{0.4, 0.6}}},
				Basis: functions(dim, c.basis...), Offset: functions(dim, "-x^2/3")[0], Lambda: 0.7, Mu: 0.1, Gamma: 1e-4})
			direction := noise(len(it.values), 2)
			slope, bend := 0.0, make([]float64, len(direction))
			const h = 5e-4
			for _, term := range [][2]float64{{-2, 1}, {-1, -8}, {1, 8}, {2, -1}} {
				moved, err := it.scheme.evaluate(ctx, it.plus(term[0]*h, direction), false)
				if err != nil {
					t.Fatal(err)
				}
				slope += term[1] / (12 * h) * moved.objective
				floats.AddScaled(bend, term[1]/(12*h), moved.gradient)
			}
			if got := floats.Dot(it.gradient, direction); math.Abs(got-slope) > 1e-8*math.Abs(slope) {
				t.Errorf("the slope is %.12g, and by differences %.12g", got, slope)
			}

			product := make([]float64, len(direction))
			switch curvature := it.curvature.(type) {
			case *hessian:
				curvature.assemble()
				product = curvature.newton.times(direction)
			case *operator:
				if err := curvature.apply(ctx, product, direction, true); err != nil {
					t.Fatal(err)
				}
			}
			if apart := floats.Distance(product, bend, 2); apart > 1e-7*floats.Norm(bend, 2) {
				t.Errorf("Newton's matrix is off by %g in %g", apart, floats.Norm(bend, 2))
			}
		})
	}
}

func TestIterationsStayLevelUnderRefinement(t *testing.T) {
	long(t)
	ctx := context.Background()
	var counts []int
	for _, cells := range []int{3, 6, 12} {
		p := Problem{Settings: onSquare(-2, 2), Features: functions(2, "x", "exp(-x^2-y^2)", "exp(-(x-1)^2-y^2)"), Lambda: 1e-2, Mu: 1e-4, Gamma: 1e-5,
			Data: observe(func(t float64) []float64 { return []float64{t / 2, 0.3 - t/10, 0.2 + t/10} }, 0, 0.5, 1)}
		p.Mesh, p.Time.Step = pde.Resolution{Degree: 3, Cells: []int{cells}}, 1.5/float64(cells)
		r, err := newRun(p)
		if err != nil {
			t.Fatal(err)
		}
		o, err := r.search(ctx)
		if err != nil {
			t.Fatal(err)
		}
		it, err := o.scheme.evaluate(ctx, o.path, true)
		if err != nil {
			t.Fatal(err)
		}
		if _, err := it.curvature.step(ctx, it.gradient, 1); err != nil {
			t.Fatal(err)
		}
		counts = append(counts, it.scheme.inverse.products)
	}
	if counts[2] < 1 || counts[2] > max(counts[0], counts[1])+4 || counts[2] > 15 {
		t.Errorf("the iterations are %v as space and time are refined", counts)
	}
}

func TestBlur(t *testing.T) {
	const sigma = 0.3
	normal := func(z float64) float64 { return math.Erfc(-z/math.Sqrt2) / 2 }
	for _, c := range []struct {
		dim  int
		text string
		want func(x, y float64) float64
	}{
		{1, "x^4", func(x, _ float64) float64 { return x*x*x*x + 6*x*x*sigma*sigma + 3*math.Pow(sigma, 4) }},
		{1, "x > 0.37", func(x, _ float64) float64 { return normal((x - 0.37) / sigma) }},
		{1, "exp(-x^2/0.0008)", func(x, _ float64) float64 {
			return 0.02 / math.Hypot(0.02, sigma) * math.Exp(-x*x/(0.0008+2*sigma*sigma))
		}},
		{2, "cos(2*x)*y^2", func(x, y float64) float64 { return math.Cos(2*x) * math.Exp(-2*sigma*sigma) * (y*y + sigma*sigma) }},
		{2, "3*x + 4*y > 1", func(x, y float64) float64 { return normal((3*x + 4*y - 1) / 5 / sigma) }},
	} {
		x := pde.PointsOf([]float64{0, 0}, []float64{0.3, 0.2}, []float64{0.52, -0.4})[:c.dim]
		got := make([]float64, x.Len())
		r := &run{Problem: Problem{Blur: sigma, Settings: pde.Settings{Domain: pde.Domain{Dim: c.dim}}}}
		r.kernel, _ = r.newKernel(audit.Box{}, 0)
		blur, _ := r.averaged(t.Context(), functions(c.dim, c.text)[0].Value, nil, x, 1e-6, 1)
		blur(got, x, 0)
		for i, value := range got {
			if want := c.want(x[0][i], x[c.dim-1][i]); !(math.Abs(value-want) < 3e-6) {
				t.Errorf("%s at %v: got %.9g, want %.9g", c.text, x.At(i), value, want)
			}
		}
	}
}

func TestProductRuleFindsADisc(t *testing.T) {
	// In sheared coordinates the disc's two tips lie at different places along the lines.
	for _, shear := range []float64{0, 0.6} {
		const cx, cy, radius = 0.43, 0.52, 0.17
		p, values := newProduct(2, 6), make([]float64, 36)
		disc := pde.MustFormula(fmt.Sprintf("hypot(x - %g + %g*(y - %g), y - %[3]g) < %[4]g", cx, shear, cy, radius), "x", "y")
		p.means(values, integrand{f: disc, place: func(u, s []float64) pde.Points { return pde.Points{u, s} }}, 1e-10)
		got := 0.0
		for i, value := range values {
			got += value * p.weights[i%6] * p.weights[i/6] * (p.basis.Nodes[i%6] + shear*(p.basis.Nodes[i/6]-cy)) * p.basis.Nodes[i/6] * p.basis.Nodes[i/6]
		}
		if want := math.Pi * radius * radius * cx * (cy*cy + radius*radius/4); math.Abs(got-want) > 1e-8 {
			t.Errorf("with the shear %g the integral of xy² is %.12g, want %.12g", shear, got, want)
		}
	}
}
