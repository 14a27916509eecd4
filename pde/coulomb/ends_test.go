package coulomb_test

import (
	"math"
	"strings"
	"testing"

	"github.com/fempde/fempde/mesh"
	"github.com/fempde/fempde/pde"
	"github.com/fempde/fempde/pde/coulomb"
)

func halfLine() pde.Domain { return pde.Within(mesh.Interval{Max: math.Inf(1)}) }

func between(x0, x1, y0, y1 float64) pde.Domain {
	return pde.Within(mesh.Rectangle{Min: [2]float64{x0, y0}, Max: [2]float64{x1, y1}})
}

func TestMarchenkoAndPastur(t *testing.T) {
	// V = x − a ln x fills (√(1 + a) ∓ 1)², and at a = 0 has a hard edge.
	for a, potential := range map[float64]string{0: "x", 1: "x - log(x)"} {
		lo, hi := math.Pow(math.Sqrt(1+a)-1, 2), math.Pow(math.Sqrt(1+a)+1, 2)
		p := gas(halfLine(), onLine("%s", potential))
		p.Exact.LogDensity = onLine("log(max(0, (x - %v)*(%v - x)))/2 - log(x)", lo, hi).Value
		s := solve(t, p)
		numbers{moment: (1 + a) * (2 + a), probe: math.Sqrt((0.6-lo)*(hi-0.6)) / (2 * math.Pi * 0.6)}.check(t, s, 1e-5)
		if miss := find(s, "exact_errors.density").Value; !(miss < 0.01) {
			t.Errorf("%s: the density is off by %g", potential, miss)
		}
	}
}

func TestInfiniteEndsAreLikeFarWalls(t *testing.T) {
	inf := math.Inf(1)
	for name, c := range map[string]struct {
		open, closed pde.Domain
		potential    coulomb.Function
	}{
		"far well":   {halfLine(), pde.Within(mesh.Interval{Max: 400}), onLine("min(x, 12 + (x - 300)^2)")},
		"far wall":   {pde.Within(mesh.Interval{Min: -inf, Max: 1e9}), pde.Line(), onLine("x^2")},
		"half plane": {between(0, inf, -inf, inf), between(0, 5, -3, 3), inPlane("x + x^2/2 + y^2")},
		"quadrant":   {between(0, inf, -inf, 0.5), between(0, 4, -3, 0.5), inPlane("x^2.5 + y^2")},
		"strip":      {between(-inf, inf, -0.3, 0.3), between(-3, 3, -0.3, 0.3), inPlane("x^2")},
		"two drops":  {between(0, inf, -inf, inf), between(0, 33, -3, 3), inPlane("min(x^2, 3 + (x - 30)^2) + y^2")},
	} {
		t.Run(name, func(t *testing.T) {
			open, closed := gas(c.open, c.potential), gas(c.closed, c.potential)
			open.Tolerance, closed.Tolerance = 1e-4, 1e-4
			got, want := solve(t, open), solve(t, closed)
			for _, path := range []string{"energy", "singular_mass", moment, probe} {
				if a, b := find(got, path), find(want, path); !(math.Abs(a.Value-b.Value) <= 3*(a.Error+b.Error)+1e-10) {
					t.Errorf("%s = %.9g ± %.1g, want %.9g ± %.1g", path, a.Value, a.Error, b.Value, b.Error)
				}
			}
		})
	}
}

func TestOpenEndsMustConfine(t *testing.T) {
	inf := math.Inf(1)
	circle := pde.Domain{Dim: 1, Shape: mesh.Interval{Max: 1}, Periodic: [2]bool{true}}
	for _, c := range []struct {
		problem coulomb.Problem
		want    string
	}{
		{gas(halfLine(), onLine("-x")), "not confining"},
		{gas(halfLine(), onLine("1.5*log(1 + x)")), "not confining"},
		{gas(between(0, inf, -inf, inf), inPlane("x")), "not confining"},
		{gas(between(-inf, inf, -1, 1), inPlane("0.75*log(1 + x^2)")), "not confining"},
		{gas(circle, onLine("0")), "periodic"},
	} {
		if _, err := coulomb.Solve(t.Context(), c.problem); !pde.IsRefusal(err) || !strings.Contains(err.Error(), c.want) {
			t.Errorf("on %v: got %v, want %q", c.problem.Domain, err, c.want)
		}
	}
}
