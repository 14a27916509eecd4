package langevin

import (
	"errors"
	"fmt"
	"math"
	"strings"
	"testing"

	"gonum.org/v1/gonum/mat"

	"github.com/fempde/fempde/pde"
)

// typed returns a problem of two potentials on the line, with the quadratic cost.
func typed(u, v string, epsilon float64, times ...float64) Problem {
	p := Problem{Epsilon: epsilon, Marginals: []Marginal{{Potential: pde.MustFormula(u, "x")}, {Potential: pde.MustFormula(v, "x")}}}
	p.Time = pde.Time{End: times[len(times)-1], Outputs: times}
	return p
}

// cold returns Gaussians of the variances 1 and 2, from their product, and their problem in formulas.
func cold(epsilon, tolerance float64, times ...float64) (gaussian, Problem) {
	g, p := twoOnTheLine(2, 0, epsilon), typed("x^2/2", "x^2/4", epsilon, times...)
	plain := g.problem(tolerance, times...)
	p.Tolerance, p.Probes, p.Observables = tolerance, pde.PointsOf([]float64{0, 0}, []float64{0.6, 0.8}), plain.Observables
	return g, p
}

func byElements(t *testing.T, p Problem) *Solution {
	t.Helper()
	s := solve(t, p)
	if scheme := s.Report().Discretisation; scheme != "Galerkin differences" {
		t.Fatalf("the scheme is %q", scheme)
	}
	for k, frame := range s.Report().Frames {
		if frame.Value("marginal_error") > 1e-12 || math.Abs(frame.Value("mass")-1) > 1e-12 {
			t.Errorf("frame %d: %v", k, frame.Quantities)
		}
	}
	return s
}

func TestColdGaussians(t *testing.T) {
	skipIfShort(t)
	g, p := cold(1e-3, 1e-4, 0.3, 3)
	s := byElements(t, p)
	expectWithin(t, s.Report().Results, "optimal_energy", g.numbers(g.plan(), p.Probes)["energy"], p.Tolerance)
	for k, frame := range s.Report().Frames {
		covariance := g.covariance(frame.Time)
		for path, want := range g.numbers(covariance, p.Probes) {
			expectWithin(t, frame.Quantities, path, want, p.Tolerance)
		}
		expectDensity(t, s, k, covariance)
	}
}

// expectDensity checks a frame of a restored copy against a Gaussian.
func expectDensity(t *testing.T, s *Solution, frame int, covariance *mat.Dense) {
	t.Helper()
	restored, err := Restore(*s.problem, s.Report(), s.State())
	if err != nil {
		t.Fatal(err)
	}
	at := [][]float64{{0, 0}, {0.31, 0.45}, {-1.2, -1.66}, {2, -2}, {50, 0}}
	values, err := restored.Evaluate(t.Context(), pde.PointsOf(at...), s.Report().Frames[frame].Time)
	if err != nil {
		t.Fatal(err)
	}
	exact := normal(covariance).Prob
	for i, x := range at {
		if got := values.Field("density")[i]; !(math.Abs(got-exact(x)) < 2e-4*exact(at[0])) {
			t.Errorf("frame %d: the density at %v is %g, want %g", frame, x, got, exact(x))
		}
	}
}

// Without noise s = E[XY] obeys ṡ = 3(1 − s²/2), so s = √2·tanh(3t/√2).
func TestNoNoise(t *testing.T) {
	_, p := cold(0, 1e-4, 0.2, 0.8)
	s := byElements(t, p)
	for k, frame := range s.Report().Frames {
		want := math.Sqrt2 * math.Tanh(3*frame.Time/math.Sqrt2)
		expectWithin(t, frame.Quantities, "observables.ends", want, p.Tolerance)
		expectWithin(t, frame.Quantities, "cost", 1.5-want, p.Tolerance)
		expectDensity(t, s, k, square(1, want, want, 2))
		if _, ok := frame.Find("kl"); ok {
			t.Error("a divergence is reported, but there is no plan")
		}
	}
}

func TestTooThinKeepsItsFrames(t *testing.T) {
	skipIfShort(t)
	_, p := cold(0, 1e-2, 0.5, 20)
	s, err := Solve(t.Context(), p)
	if !errors.As(err, new(*pde.ToleranceError)) || !strings.Contains(err.Error(), "at t = ") || !strings.Contains(err.Error(), "too thin") {
		t.Fatalf("got %v", err)
	}
	if report := s.Report(); len(report.Frames) != 1 || report.Converged {
		t.Fatalf("%d frames, converged: %v", len(report.Frames), report.Converged)
	}
	expectWithin(t, s.Report().Frames[0].Quantities, "cost", 1.5-math.Sqrt2*math.Tanh(1.5/math.Sqrt2), p.Tolerance)
}

// From the product of the marginals, εH(P|π) is the mean cost less the least energy. The
// potential of y all but has a kink between the modes, of which the product shows nothing.
func TestDivergenceFromAPlanWithAGap(t *testing.T) {
	skipIfShort(t)
	p := typed("-log(exp(-2*(x - 2)^2) + exp(-2*(x + 2)^2))", "x^2/2", 0.01, 0, 0.1)
	report := byElements(t, p).Report()
	optimum, _ := report.Results.Find("optimal_energy")
	if got, want := report.Frames[0].Value("kl"), (2.625-optimum.Value)/p.Epsilon; math.Abs(got/want-1) > 1e-4 || report.Unknowns > 20_000 {
		t.Errorf("kl = %g with %d unknowns, want %g", got, report.Unknowns, want)
	}
}

func TestElementsAgreeWithVolumes(t *testing.T) {
	skipIfShort(t)
	p := typed("(x^2 - 1)^2 + x/5", "-log(abs(x) < 2) + x^2/4", 0.2, 0.3, 1)
	p.Probes, p.Mesh.Degree = pde.PointsOf([]float64{0.8, 1}), 1
	volumes := solve(t, p).Report()
	p.Mesh.Degree = 6
	for k, frame := range byElements(t, p).Report().Frames {
		for _, path := range []string{"cost", "energy", "kl", "projected_fisher", "probes.density.0"} {
			got, _ := frame.Find(path)
			if want, _ := volumes.Frames[k].Find(path); !(math.Abs(got.Value-want.Value) < 2*(got.Error+want.Error)) {
				t.Errorf("frame %d: %s = %g ± %.1g, and by volumes %g ± %.1g", k, path, got.Value, got.Error, want.Value, want.Error)
			}
		}
	}
}

func TestOrderOfElements(t *testing.T) {
	for degree, cells := range map[int]int{2: 24, 3: 12} {
		t.Run(fmt.Sprint(degree), func(t *testing.T) {
			var misses []float64
			for _, n := range []int{cells, 2 * cells} {
				g, p := cold(0.5, 1e-8, 0.3)
				p.Mesh.Cells, p.Mesh.Degree, p.Exact.LogDensity = []int{n}, degree, form(-0.5, inverse(g.covariance(0.3)))
				misses = append(misses, byElements(t, p).Report().Frames[0].Value("exact_errors.density"))
			}
			if order := math.Log2(misses[0] / misses[1]); !(math.Abs(order-2*float64(degree)) < 0.5) {
				t.Errorf("errors %v have order %g", misses, order)
			}
		})
	}
}

func BenchmarkCold(b *testing.B) {
	p := typed("(x^2 - 1)^2", "x^2/2", 0.01, 1, 4)
	for b.Loop() {
		solve(b, p)
	}
}
