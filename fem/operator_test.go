package fem

import (
	"math"
	"slices"
	"testing"

	"gonum.org/v1/gonum/floats"

	"github.com/fempde/fempde/mesh"
)

func spaceOn(t *testing.T, shape mesh.Shape, size float64, degree int) *Space {
	t.Helper()
	m, err := shape.Triangulate(size)
	if err != nil {
		t.Fatal(err)
	}
	V, err := NewLagrange(m, degree)
	if err != nil {
		t.Fatal(err)
	}
	return V
}

func valuesOf(V *Space, f func(x, y float64) float64) []float64 {
	return V.Interpolate(func(out []float64, x [][]float64) {
		for i := range out {
			out[i] = f(x[0][i], float64(len(x)-1)*x[len(x)-1][i])
		}
	}).Values
}

// u = exp(x + 2y) has no flux D∇u + a·u if a = −D(1, 2), so with the source u it solves the form.
func TestFactorsSolveAnUnsymmetricForm(t *testing.T) {
	for _, shape := range []mesh.Shape{mesh.Disc{Radius: 1}, mesh.Interval{Min: -1, Max: 1}} {
		V := spaceOn(t, shape, 0.4, 8)
		o, exact, load, plane := V.Operator(18), valuesOf(V, func(x, y float64) float64 { return math.Exp(x + 2*y) }), V.NewVector(), float64(V.Mesh.Dim-1)
		diffusion := func(i int) (xx, xy, yy float64) { return 2 + o.X[0][i], 0.5 * plane, plane }
		factors, u := o.NewFactors(), V.NewVector()
		err := factors.Factor(t.Context(), func(first int, form *Form) {
			for i := range form.Mass {
				xx, xy, yy := diffusion(first + i)
				form.Mass[i], form.Diffusion[0][i], form.Diffusion[1][i], form.Diffusion[2][i] = 1, xx, xy, yy
				form.Advection[0][i], form.Advection[1][i] = -xx-2*xy, -xy-2*yy
			}
		})
		if err != nil {
			t.Fatal(err)
		}
		o.Mass(load, nil, exact)
		if factors.Solve(u, load); !floats.EqualApprox(u, exact, 1e-7) {
			t.Errorf("%T: the solution is off by %.1g", shape, floats.Distance(u, exact, math.Inf(1)))
		}
		// The same form, applied without a matrix, gives the load back.
		again := V.NewVector()
		o.Apply(again, u, func(first int, value []float64, gradient [][]float64) {
			for i, v := range value {
				xx, xy, yy := diffusion(first + i)
				x, y := gradient[0][i]-v, gradient[len(gradient)-1][i]-2*v
				gradient[len(gradient)-1][i], gradient[0][i] = xy*x+yy*y, xx*x+xy*y
			}
		})
		if !floats.EqualApprox(again, load, 1e-11) {
			t.Errorf("%T: the residual is %.1g", shape, floats.Distance(again, load, math.Inf(1)))
		}
	}
}

func TestTailsPointAcrossAWave(t *testing.T) {
	V := spaceOn(t, mesh.Disc{Radius: 1}, 0.5, 6)
	for c, tail := range V.Tails(valuesOf(V, func(x, y float64) float64 { return math.Exp(3 * (0.6*x + 0.8*y)) })) {
		if V.Mesh.Curved(c) {
			continue
		}
		// In space, the tensor is a multiple of the wave's direction times itself.
		e := tail.Error.Through(V.Mesh.Unit(c))
		if along := 0.64*e[0] - 0.96*e[1] + 0.36*e[2]; !(along < 0.01*(e[0]+e[2])) {
			t.Errorf("cell %d has %.2g of its error along the crests", c, along/(e[0]+e[2]))
		}
	}
	for c, tail := range V.Tails(valuesOf(V, func(x, y float64) float64 { return 2 + x*x*y*y })) {
		if !V.Mesh.Curved(c) && (tail.Error[0]+tail.Error[2] > 1e-24 || tail.Mean < 2 || tail.Mean > tail.Peak) {
			t.Errorf("a quartic has the tail %+v", tail)
		}
	}
}

func TestProductRuleIntegratesAPolynomialOverADisc(t *testing.T) {
	const cx, cy, radius = 0.43, 0.52, 0.17
	V := spaceOn(t, mesh.Rectangle{Max: [2]float64{1, 1}}, 0.5, 3)
	rule, err := NewProduct(t.Context(), V.Mesh, 3, func(int) float64 { return 1e-9 }, nil, func(out, x [][]float64) {
		for i := range out[0] {
			out[0][i] = max(0, math.Copysign(1, radius-math.Hypot(x[0][i]-cx, x[1][i]-cy)))
		}
	})
	if err != nil {
		t.Fatal(err)
	}
	values := make([]float64, len(rule.Weights))
	V.Sampling(rule.R, rule.S).Add(values, valuesOf(V, func(x, y float64) float64 { return x * y * y }))
	if got, want := floats.Dot(values, rule.Weights), math.Pi*radius*radius*cx*(cy*cy+radius*radius/4); math.Abs(got-want) > 1e-8 {
		t.Errorf("got %.12g, want %.12g", got, want)
	}
}

// u = y·cos(x + 1) is periodic in x and zero at y = 0, has u + ∂u/∂y = 2cos(x + 1) at y = 1, and solves u − Δu = 2u.
func TestPeriodicSidesFixedUnknownsAndARim(t *testing.T) {
	m := mesh.Rectangle{Max: [2]float64{2 * math.Pi, 1}}.Grid(7, 2).Periodic([2]float64{2 * math.Pi, 0})
	V, err := NewLagrange(m, 8)
	if err != nil {
		t.Fatal(err)
	}
	var walls [2][]mesh.Side
	for _, side := range m.Sides() {
		if y := int(m.Point(side.From)[1]); !side.Seam {
			walls[y] = append(walls[y], side)
		}
	}
	o, exact, load := V.Operator(18), valuesOf(V, func(x, y float64) float64 { return y * math.Cos(x+1) }), V.NewVector()
	factors, floor, top := o.NewFactors(), V.Rim(walls[0]), V.Rim(walls[1])
	for k := range walls[0] {
		factors.Fixed = append(factors.Fixed, floor.Unknowns(k)...)
	}
	slices.Sort(factors.Fixed)
	factors.Fixed, factors.Rim, factors.RimMass = slices.Compact(factors.Fixed), top, top.Normal[1]
	err = factors.Factor(t.Context(), func(_ int, form *Form) {
		for i := range form.Mass {
			form.Mass[i], form.Diffusion[0][i], form.Diffusion[1][i], form.Diffusion[2][i], form.Advection[0][i], form.Advection[1][i] = 1, 1, 0, 1, 0, 0
		}
	})
	if err != nil {
		t.Fatal(err)
	}
	o.Mass(load, nil, exact)
	floats.Scale(2, load)
	top.Add(load, 2, floats.MulTo(make([]float64, len(top.Normal[1])), top.Normal[1], top.Values(exact)))
	u := V.NewVector()
	if factors.Solve(u, load); !floats.EqualApprox(u, exact, 1e-7) {
		t.Errorf("the solution is off by %.1g", floats.Distance(u, exact, math.Inf(1)))
	}
}
