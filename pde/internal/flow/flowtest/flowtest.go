// Package flowtest holds the checks that the tests of every flow share.
package flowtest

import (
	"context"
	"errors"
	"fmt"
	"math"
	"strings"
	"testing"

	"github.com/fempde/fempde/mesh"
	"github.com/fempde/fempde/pde"
)

// Solve solves a problem that must succeed, with unit mass and no negative density.
func Solve[P any](t testing.TB, solve func(context.Context, P) (pde.Solution, error), p P) pde.Solution {
	t.Helper()
	solution, err := solve(context.Background(), p)
	if err != nil {
		t.Fatal(err)
	}
	for _, frame := range solution.Report().Frames {
		if mass, least := frame.Value("mass"), frame.Value("min_density"); !(math.Abs(mass-1) <= 1e-12 && least >= 0) {
			t.Fatalf("t = %g: mass − 1 = %g, least density %g", frame.Time, mass-1, least)
		}
	}
	return solution
}

// Honest checks that a number is within the tolerance of the truth, and within
// three times its own estimate.
func Honest(t testing.TB, frame pde.Frame, path string, want, tolerance float64) {
	t.Helper()
	q, ok := frame.Find(path)
	if miss := math.Abs(q.Value - want); !ok || !(miss <= 3*q.Error+1e-12) || q.Role == pde.Held && miss > tolerance*q.Scale {
		t.Errorf("t = %g: %s = %.10g ± %.1g, want %.10g", frame.Time, path, q.Value, q.Error, want)
	}
}

// Falls checks that a number never rises from frame to frame, but for round-off.
func Falls(t testing.TB, report *pde.Report, path string) {
	t.Helper()
	for k, frame := range report.Frames[1:] {
		if rise := frame.Value(path) - report.Frames[k].Value(path); !(rise <= 1e-12*max(1, math.Abs(frame.Value(path)))) {
			t.Fatalf("t = %g: %s rose by %g", frame.Time, path, rise)
		}
	}
}

// Refused checks that err is a refusal that holds the given words.
func Refused(t testing.TB, err error, words string) {
	t.Helper()
	if refusal := (*pde.InputError)(nil); !errors.As(err, &refusal) || !strings.Contains(err.Error(), words) {
		t.Errorf("got %v, want a refusal with %q", err, words)
	}
}

// EveryStep returns that many fixed steps, with a frame at the start and after each.
func EveryStep(step float64, count int) pde.Time {
	time := pde.Time{End: step * float64(count), Step: step}
	for k := range count + 1 {
		time.Outputs = append(time.Outputs, step*float64(k))
	}
	return time
}

// Of adapts a function of position alone.
func Of(f func(x, y float64) float64) pde.Func {
	return pde.Pointwise(func(x, y, _ float64) float64 { return f(x, y) })
}

// Moments returns the observables x and xx.
func Moments() []pde.Observable {
	return []pde.Observable{
		{Name: "x", Func: Of(func(x, _ float64) float64 { return x })},
		{Name: "xx", Func: Of(func(x, _ float64) float64 { return x * x })},
	}
}

// Box is the logarithm of the indicator of lo < x < hi.
func Box(lo, hi float64) pde.Func {
	return Of(func(x, _ float64) float64 {
		if x > lo && x < hi {
			return 0
		}
		return math.Inf(-1)
	})
}

// Gaussian is the logarithm of a round Gaussian about (mean, 0).
func Gaussian(mean, variance float64) pde.Func {
	return Of(func(x, y float64) float64 { return -((x-mean)*(x-mean) + y*y) / (2 * variance) })
}

// Bowl is the potential |x|²/2.
func Bowl() pde.Func { return Of(func(x, y float64) float64 { return (x*x + y*y) / 2 }) }

// Plane returns a formula in x and y.
func Plane(format string, args ...any) pde.Func {
	return pde.MustFormula(fmt.Sprintf(format, args...), "x", "y")
}

// Observables returns formulas in x and y, each named by its text.
func Observables(texts ...string) (all []pde.Observable) {
	for _, text := range texts {
		all = append(all, pde.Observable{Name: text, Func: Plane("%s", text)})
	}
	return all
}

// TurnedSquare is the polygon 0 < U, V < 1, where U and V are these formulas.
func TurnedSquare() (square mesh.Polygon, u, v string) {
	return mesh.Polygon{Vertices: [][2]float64{{0, 0}, {0.8, 0.6}, {0.2, 1.4}, {-0.6, 0.8}}}, "(0.8*x + 0.6*y)", "(0.8*y - 0.6*x)"
}

// Orders checks that the L¹ error in the last frame falls with the order p + 1, for the
// degrees p from 1 to 4, between two refinements of a fixed mesh.
func Orders(t *testing.T, solve func(pde.Resolution) pde.Solution) {
	t.Helper()
	for degree := 1; degree <= 4; degree++ {
		var errs [2]float64
		for k := range errs {
			frames := solve(pde.Resolution{Degree: degree, Refine: new(k + 3 - degree/3)}).Report().Frames
			errs[k] = frames[len(frames)-1].Value("exact_errors.density")
		}
		if order := math.Log2(errs[0] / errs[1]); !(math.Abs(order-float64(degree+1)) < 0.25) {
			t.Errorf("degree %d has the order %.2f, with the errors %.2g", degree, order, errs)
		}
	}
}

// Agree checks that two solves by different discretisations agree within their estimates.
func Agree(t *testing.T, a, b *pde.Report) {
	t.Helper()
	if a.Discretisation == b.Discretisation {
		t.Fatalf("both used %s", a.Discretisation)
	}
	for f, frame := range a.Frames {
		for _, q := range frame.Quantities {
			if other, ok := b.Frames[f].Find(q.Path()); q.Role == pde.Held && !(ok && math.Abs(q.Value-other.Value) <= q.Error+other.Error+1e-12) {
				t.Errorf("t = %g: %s is %.10g ± %.1g and %.10g ± %.1g", frame.Time, q.Path(), q.Value, q.Error, other.Value, other.Error)
			}
		}
	}
}
