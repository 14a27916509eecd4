// Package flowtest holds the checks that the tests of every flow share.
package flowtest

import (
	"context"
	"errors"
	"math"
	"strings"
	"testing"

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
