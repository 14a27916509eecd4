package svgd_test

import (
	"math"
	"strings"
	"testing"

	"github.com/fempde/fempde/pde"
	"github.com/fempde/fempde/pde/fokkerplanck"
	"github.com/fempde/fempde/pde/internal/flow/flowtest"
	"github.com/fempde/fempde/pde/svgd"
)

func inThePlane(kernel svgd.Kernel) svgd.Problem {
	return svgd.Problem{
		Settings: pde.Settings{Domain: pde.Plane(), Time: pde.Time{End: 1, Outputs: []float64{0, 1}}, Tolerance: 1e-3, NumbersOnly: true,
			Observables: flowtest.Observables("x", "x*y"), Probes: pde.PointsOf([]float64{0.4, -0.2})},
		Potential: flowtest.Plane("(x^2 + x*y + y^2)/2"), LogInitial: flowtest.Plane("-((x - 1)^2 + y^2)/2"), Kernel: kernel, Bandwidth: svgd.Constant(1.2),
	}
}

// onTheGrid hides the gradient, without which there are no paths.
func onTheGrid(p svgd.Problem) svgd.Problem {
	potential := p.Potential
	p.Potential, p.Autonomous = func(out []float64, x pde.Points, t float64) { potential(out, x, t) }, true
	return p
}

func TestPathsAgreeWithTheGridInThePlane(t *testing.T) {
	for _, kernel := range []svgd.Kernel{svgd.RBF, svgd.IMQ} {
		p := inThePlane(kernel)
		p.Bandwidth = svgd.Bandwidth{UsesMedian: true, Steady: true, At: func(_, median float64) float64 { return median * median }}
		paths := flowtest.Solve(t, svgd.Solve, p)
		flowtest.Agree(t, paths.Report(), flowtest.Solve(t, svgd.Solve, onTheGrid(p)).Report())
		restored, err := svgd.Restore(p, paths.Report(), paths.State())
		if err != nil {
			t.Fatal(err)
		}
		values, err := restored.Evaluate(t.Context(), p.Probes, 1)
		if want := paths.Report().Frames[1].Value("probes.density.0"); err != nil || values.Field("density")[0] != want {
			t.Errorf("the stored density is not %g: %v, %v", want, values, err)
		}
	}
}

// Toward N(0, I) from N(m, I) the velocity is −m·k∗ρ, and the discrepancy |m|²·E k(X − X′).
func TestTypedKernelAtTheStart(t *testing.T) {
	p := inThePlane(svgd.Radial)
	p.Profile, p.KSD = pde.MustFormula("exp(-r^2/(2*h^2))/(2*pi*h^2)", "r", "h"), pde.MustFormula("exp(-r^2/2)", "r")
	p.Potential = flowtest.Plane("(x^2 + y^2)/2")
	typed := flowtest.Solve(t, svgd.Solve, p)
	flowtest.Honest(t, typed.Report().Frames[0], "dissipation", 1/(2*math.Pi*(2+1.44)), p.Tolerance)
	flowtest.Honest(t, typed.Report().Frames[0], "ksd", 1./3, p.Tolerance)
	values, err := typed.Evaluate(t.Context(), pde.PointsOf([]float64{1, 0}), 0)
	if want := -1 / (2 * math.Pi * 2.44); err != nil || math.Abs(values.Field("velocity")[0]/want-1) > p.Tolerance {
		t.Errorf("the velocity is not %g: %v, %v", want, values, err)
	}
	p.Kernel = svgd.Gaussian
	for _, want := range flowtest.Solve(t, svgd.Solve, p).Report().Frames[1].Quantities {
		if got := typed.Report().Frames[1].Value(want.Path()); math.Abs(got-want.Value) > 1e-8 {
			t.Errorf("%s is %g with the formula, and %g by name", want.Path(), got, want.Value)
		}
	}
}

// Langevin takes N(m, TI) to N(m·e⁻ᵗ, TI), whose score differs from the target's by m·e⁻ᵗ/T.
func TestDiscrepancyOfLangevin(t *testing.T) {
	for _, degree := range []int{0, 1} {
		p := fokkerplanck.Problem{Settings: inThePlane(svgd.Local).Settings, Potential: flowtest.Plane("(x^2 + y^2)/2"), Temperature: 0.5,
			LogInitial: flowtest.Plane("-((x - 1)^2 + y^2)"), KSD: pde.MustFormula("exp(-r^2/2)", "r")}
		p.Mesh.Degree = degree
		flowtest.Honest(t, flowtest.Solve(t, fokkerplanck.Solve, p).Report().Frames[1], "ksd", 4*math.Exp(-2)/2, p.Tolerance)
	}
}

func TestDissipationIsTheFallOfTheFreeEnergy(t *testing.T) {
	for _, c := range []struct {
		kernel svgd.Kernel
		noise  float64
	}{{svgd.IMQ, 0}, {svgd.RBF, 0.3}, {svgd.Local, 0.3}} {
		p := inThePlane(c.kernel)
		p.Langevin, p.Tolerance, p.Probes, p.Time = c.noise, 1e-4, nil, pde.Time{End: 0.4, Outputs: []float64{0, 0.2, 0.4}}
		report := flowtest.Solve(t, svgd.Solve, p).Report()
		frames := report.Frames
		simpson := 0.2 / 3 * (frames[0].Value("dissipation") + 4*frames[1].Value("dissipation") + frames[2].Value("dissipation"))
		if fall := frames[0].Value("free_energy") - frames[2].Value("free_energy"); math.Abs(fall/simpson-1) > 2e-3 {
			t.Errorf("%v: the free energy falls by %g, and the dissipation sums to %g", c, fall, simpson)
		}
		if onPaths := strings.Contains(report.Discretisation, "move"); onPaths != (c.noise == 0) {
			t.Errorf("%v: paths cannot carry noise, and should carry the rest", c)
		}
	}
}

// With a kernel of next to no weight, the mean falls as under Langevin alone.
func TestNoiseAlone(t *testing.T) {
	p := inThePlane(svgd.Radial)
	p.Potential, p.Profile, p.Langevin = flowtest.Plane("(x^2 + y^2)/2"), pde.MustFormula("1e-9*exp(-r^2)", "r", "h"), 0.5
	flowtest.Honest(t, flowtest.Solve(t, svgd.Solve, p).Report().Frames[1], "kl", math.Exp(-1)/2, p.Tolerance)
}

func TestBadKernels(t *testing.T) {
	for text, words := range map[string]string{
		"1/r": "at r = 0", "exp(-r^4)": "not positive definite", "r < 1": "not positive definite", "1 + r^2": "never falls",
		"max(0, 1 - r)": "not positive definite in the plane", "sqrt(1 - r^2)": "not finite",
	} {
		p := inThePlane(svgd.Radial)
		p.Profile = pde.MustFormula(text, "r", "h")
		_, err := svgd.Solve(t.Context(), p)
		flowtest.Refused(t, err, words)
	}
	p := inThePlane(svgd.RBF)
	p.Langevin = -0.1
	_, err := svgd.Solve(t.Context(), p)
	flowtest.Refused(t, err, "negative")
	p.Langevin, p.KSD = 0, pde.MustFormula("exp(-r)", "r")
	_, err = svgd.Solve(t.Context(), p)
	flowtest.Refused(t, err, "smooth")
}

// In a funnel the potential's mean is made in the start's tails. Under a Gaussian, E[x²e⁻ʸ] = (var x + cov²)·exp(var y/2).
func TestFreeEnergyInAFunnel(t *testing.T) {
	p := inThePlane(svgd.Radial)
	p.Potential, p.LogInitial = flowtest.Plane("y^2/18 + x^2*exp(-y)/2 + y/2"), flowtest.Plane("-2*(x^2 + 1.8*x*y + y^2)")
	p.Profile, p.Bandwidth, p.Tolerance, p.Probes = pde.MustFormula("(1 + r/h + (r/h)^2/3)*exp(-r/h)", "r", "h"), svgd.Constant(0.5), 3e-3, nil
	p.Time = pde.Time{End: 0.05, Outputs: []float64{0, 0.05}}
	const variance = 1 / (4 * 0.19)
	want := -math.Log(2*math.Pi*math.E*variance*math.Sqrt(0.19)) + variance/18 + (variance+0.81*variance*variance)*math.Exp(variance/2)/2
	flowtest.Honest(t, flowtest.Solve(t, svgd.Solve, p).Report().Frames[0], "free_energy", want, p.Tolerance/3)
}
