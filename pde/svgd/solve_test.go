package svgd_test

import (
	"context"
	"fmt"
	"math"
	"slices"
	"testing"

	"github.com/fempde/fempde/mesh"
	"github.com/fempde/fempde/pde"
	"github.com/fempde/fempde/pde/internal/flow/flowtest"
	"github.com/fempde/fempde/pde/svgd"
)

// With no potential the local equation spreads 1 − x² as Barenblatt's profile,
// whose peak is 0.75·(1 + 4.5t)^(−1/3).
func Example() {
	solution, err := svgd.Solve(context.Background(), svgd.Problem{
		Settings: pde.Settings{
			Domain: pde.Line(), Time: pde.Time{End: 1, Outputs: []float64{1}}, Tolerance: 1e-3,
			Probes: pde.PointsOf([]float64{0}),
		},
		Potential:  pde.Pointwise(func(_, _, _ float64) float64 { return 0 }),
		LogInitial: pde.Pointwise(func(x, _, _ float64) float64 { return math.Log(max(0, 1-x*x)) }),
		Autonomous: true,
	})
	if err != nil {
		panic(err)
	}
	fmt.Printf("%.3f %.3f\n", solution.Report().Frames[0].Value("probes.density.0"), 0.75/math.Cbrt(5.5))
	// Output: 0.425 0.425
}

// toward is the run to the standard Gaussian from one that is off centre.
func toward(dim int, tolerance float64, outputs ...float64) svgd.Problem {
	return svgd.Problem{
		Settings: pde.Settings{
			Domain: pde.Domain{Dim: dim}, Time: pde.Time{End: slices.Max(outputs), Outputs: outputs},
			Tolerance: tolerance, Observables: flowtest.Moments(), NumbersOnly: true,
		},
		Potential: flowtest.Bowl(), LogInitial: flowtest.Gaussian(0.6, 1), Autonomous: true,
	}
}

func with(p svgd.Problem, kernel svgd.Kernel, bandwidth float64) svgd.Problem {
	p.Kernel, p.Bandwidth = kernel, svgd.Constant(bandwidth)
	return p
}

func weighted(p svgd.Problem) svgd.Problem {
	p.Minorant = flowtest.Bowl()
	p.LogInitial = flowtest.Of(func(x, y float64) float64 { return math.Log(1+0.6*math.Tanh(x)) - (x*x+y*y)/2 })
	return p
}

func TestBarenblatt(t *testing.T) {
	for dim, c := range map[int]struct{ mass, entropy, tolerance float64 }{1: {4. / 3, 2*math.Ln2 - 5./3, 1e-4}, 2: {math.Pi / 2, -0.5, 2e-3}} {
		if testing.Short() && dim == 2 {
			continue
		}
		p, d := toward(dim, c.tolerance, 0, 0.5, 2), float64(dim)
		p.Potential, p.LogInitial = flowtest.Of(func(_, _ float64) float64 { return 0 }), flowtest.Of(func(x, y float64) float64 { return math.Log(max(0, 1-x*x-y*y)) })
		solved := flowtest.Solve(t, svgd.Solve, p)
		for _, frame := range solved.Report().Frames {
			radius := math.Pow(1+2*(d+2)*frame.Time/c.mass, 1/(d+2))
			peak := 1 / (c.mass * math.Pow(radius, d))
			flowtest.Honest(t, frame, "observables.xx", radius*radius/(d+4), c.tolerance)
			flowtest.Honest(t, frame, "free_energy", math.Log(peak)+c.entropy, c.tolerance)
			flowtest.Honest(t, frame, "dissipation", 2*d*peak/(radius*radius), c.tolerance)
			values, _ := solved.Evaluate(context.Background(), pde.Points{{0.9 * radius, 1.1 * radius}, {0, 0}}[:dim], frame.Time)
			if got := values.Field("density"); math.Abs(got[0]/peak-0.19) > 0.01 || got[1] > c.tolerance*peak/10 {
				t.Errorf("dimension %d, t = %g: %v beside the front", dim, frame.Time, got)
			}
		}
	}
}

func variants(dim int, tolerance float64, outputs ...float64) map[string]svgd.Problem {
	p := toward(dim, tolerance, outputs...)
	return map[string]svgd.Problem{
		"local": p, "weighted local": weighted(p),
		"gaussian": with(p, svgd.Gaussian, 0.5), "weighted bessel": with(weighted(p), svgd.Bessel, 0.3),
	}
}

func TestDissipationIsTheFall(t *testing.T) {
	for name, p := range variants(1, 1e-6, 0.45, 0.5, 0.55) {
		frames := flowtest.Solve(t, svgd.Solve, p).Report().Frames
		fall := frames[0].Value("free_energy") - frames[2].Value("free_energy")
		simpson := (frames[0].Value("dissipation") + 4*frames[1].Value("dissipation") + frames[2].Value("dissipation")) * 0.1 / 6
		if !(math.Abs(fall/simpson-1) < 1e-5) {
			t.Errorf("%s: the free energy fell by %.8g, and %.8g was dissipated", name, fall, simpson)
		}
	}
}

// With V = 𝕍 = x²/2 and the start N(m, 1), F = mwρ, and ∫F² = m²·exp(m²)/√(2π).
func TestWeight(t *testing.T) {
	p := toward(1, 1e-6, 0)
	p.Minorant = flowtest.Bowl()
	flowtest.Honest(t, flowtest.Solve(t, svgd.Solve, p).Report().Frames[0], "dissipation", 0.36*math.Exp(0.36)/math.Sqrt(2*math.Pi), 1e-6)
}

func TestFreeEnergyNeverRises(t *testing.T) {
	for name, p := range variants(1, 0, 1) {
		for _, step := range []float64{1e-6, 0.05, 20} {
			t.Run(fmt.Sprint(name, "/", step), func(t *testing.T) {
				p.Time, p.Mesh.Cells = flowtest.EveryStep(step, 10), []int{120}
				flowtest.Falls(t, flowtest.Solve(t, svgd.Solve, p).Report(), "free_energy")
			})
		}
	}
}

func TestStepStartOnADisc(t *testing.T) {
	for _, step := range []float64{1e-7, 0.1, 1e5} {
		p := toward(2, 0, 1)
		p.Domain, p.LogInitial, p.Time, p.Mesh.Size = pde.Within(mesh.Disc{Radius: 1}), flowtest.Box(0.2, 0.5), flowtest.EveryStep(step, 5), 0.2
		flowtest.Falls(t, flowtest.Solve(t, svgd.Solve, p).Report(), "free_energy")
	}
}

func TestEquilibriumStaysPut(t *testing.T) {
	for name, p := range variants(1, 1e-6, 50) {
		p.LogInitial = flowtest.Gaussian(0, 1)
		if kl := flowtest.Solve(t, svgd.Solve, p).Report().Frames[0].Value("kl"); !(kl < 1e-13) {
			t.Errorf("%s: kl = %g", name, kl)
		}
	}
}

func TestNonlocalTendsToLocal(t *testing.T) {
	mean := func(p svgd.Problem) float64 {
		return flowtest.Solve(t, svgd.Solve, p).Report().Frames[0].Value("observables.x")
	}
	for _, p := range []svgd.Problem{toward(1, 1e-6, 1), weighted(toward(1, 1e-6, 1))} {
		local := mean(p)
		for _, kernel := range []svgd.Kernel{svgd.Gaussian, svgd.Bessel} {
			order := math.Log2((mean(with(p, kernel, 0.08)) - local) / (mean(with(p, kernel, 0.04)) - local))
			if !(math.Abs(order-2) < 0.1) {
				t.Errorf("kernel %d, weighted %v: order %.2f", kernel, p.Minorant != nil, order)
			}
		}
	}
}

func TestRBFIsGaussianInOtherTime(t *testing.T) {
	const h = 0.6
	for dim, tolerance := range map[int]float64{1: 1e-7, 2: 1e-4} {
		if testing.Short() && dim == 2 {
			continue
		}
		gaussian := with(toward(dim, tolerance/10, math.Pow(math.Pi*h, float64(dim)/2)), svgd.Gaussian, math.Sqrt(h/2))
		want := flowtest.Solve(t, svgd.Solve, gaussian).Report().Frames[0].Value("observables.x")
		flowtest.Honest(t, flowtest.Solve(t, svgd.Solve, with(toward(dim, tolerance, 1), svgd.RBF, h)).Report().Frames[0], "observables.x", want, tolerance)
	}
}

// particles moves quantiles of the start by the particle equations, with the RBF
// kernel and h = median², by Heun's method. It returns their mean and mean square.
func particles(n, steps int, end float64) (mean, square float64) {
	velocity := func(x []float64) []float64 {
		var distances []float64
		for _, a := range x {
			for _, b := range x {
				distances = append(distances, math.Abs(a-b))
			}
		}
		slices.Sort(distances)
		h, v := math.Pow(distances[len(distances)/2], 2), make([]float64, n)
		for i, a := range x {
			for _, b := range x {
				v[i] += math.Exp(-(a-b)*(a-b)/h) * (2*(a-b)/h - b) / float64(n)
			}
		}
		return v
	}
	x, ahead, dt := make([]float64, n), make([]float64, n), end/float64(steps)
	for i := range x {
		x[i] = 1 + math.Erfinv((2*float64(i)+1)/float64(n)-1)
	}
	for range steps {
		first := velocity(x)
		for i := range x {
			ahead[i] = x[i] + dt*first[i]
		}
		for i, second := range velocity(ahead) {
			x[i] += dt * (first[i] + second) / 2
		}
	}
	for _, a := range x {
		mean, square = mean+a/float64(n), square+a*a/float64(n)
	}
	return mean, square
}

func TestMedianRuleAgreesWithParticles(t *testing.T) {
	if testing.Short() {
		t.Skip()
	}
	p := toward(1, 1e-4, 2)
	p.LogInitial, p.Kernel = flowtest.Gaussian(1, 0.5), svgd.RBF
	p.Bandwidth = svgd.Bandwidth{UsesMedian: true, At: func(_, median float64) float64 { return median * median }}
	frame := flowtest.Solve(t, svgd.Solve, p).Report().Frames[0]
	mean, square := particles(300, 16, 2)
	if math.Abs(frame.Value("observables.x")-mean) > 2e-3 || math.Abs(frame.Value("observables.xx")-square) > 5e-3 {
		t.Errorf("moments %g and %g, but the particles have %g and %g", frame.Value("observables.x"), frame.Value("observables.xx"), mean, square)
	}
}

func TestRefusals(t *testing.T) {
	for words, spoil := range map[string]func(p *svgd.Problem){
		"exceeds": func(p *svgd.Problem) { p.Minorant = flowtest.Of(func(x, _ float64) float64 { return 0.51*x*x - 5 }) },
		"not quadratic": func(p *svgd.Problem) {
			p.Minorant = flowtest.Of(func(x, _ float64) float64 { return math.Hypot(1, x) - 1 })
		},
		"not a positive": func(p *svgd.Problem) {
			p.Autonomous, p.Kernel, p.Bandwidth.At = false, svgd.RBF, func(t, _ float64) float64 { return 0.5 - t }
		},
		"not strictly convex": func(p *svgd.Problem) {
			*p = with(*p, svgd.Gaussian, 0.5)
			p.Minorant = flowtest.Of(func(_, _ float64) float64 { return 0 })
		},
		"needs one":  func(p *svgd.Problem) { p.Kernel = svgd.Bessel },
		"whole line": func(p *svgd.Problem) { p.Kernel, p.Domain = svgd.Gaussian, pde.Within(mesh.Interval{Max: 1}) },
	} {
		p := toward(1, 1e-3, 1)
		spoil(&p)
		_, err := svgd.Solve(context.Background(), p)
		flowtest.Refused(t, err, words)
	}
}

func BenchmarkLocalInThePlane(b *testing.B) {
	for _, tolerance := range []float64{1e-4, 1e-6} {
		b.Run(fmt.Sprint(tolerance), func(b *testing.B) {
			for b.Loop() {
				flowtest.Solve(b, svgd.Solve, toward(2, tolerance, 10))
			}
		})
	}
}
