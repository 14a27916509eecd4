package inverse

import (
	"fmt"
	"math"
	"testing"

	"gonum.org/v1/gonum/diff/fd"
	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/integrate/quad"
	"gonum.org/v1/gonum/mat"

	"github.com/fempde/fempde/internal/scalar"
	"github.com/fempde/fempde/pde"
	"github.com/fempde/fempde/pde/transport"
)

// leastSquares is Gauss and Newton's method with differences, from a good start.
func leastSquares(residuals func(z []float64) []float64, z []float64) []float64 {
	for range 40 {
		r := residuals(z)
		jacobian := mat.NewDense(len(r), len(z), nil)
		fd.Jacobian(jacobian, func(y, z []float64) { copy(y, residuals(z)) }, z, &fd.JacobianSettings{Formula: fd.Central})
		var step mat.VecDense
		if err := step.SolveVec(jacobian, mat.NewVecDense(len(r), r)); err != nil {
			panic(err)
		}
		floats.Sub(z, step.RawVector().Data)
	}
	return z
}

// Between two Gaussians of the line, the mean m and the width s move evenly, at
// the cost (Δm² + Δs²)/Δt. So the problem is one of least squares in those.
func TestGaussiansOnTheLine(t *testing.T) {
	times, weights := []float64{0, 0.3, 0.5, 1.2}, []float64{0.15, 0.25, 0.45, 0.35}
	moments := func(m, s float64) []float64 { return []float64{m, m*m + s*s} }
	normal := func(z float64) float64 { return math.Erfc(-z/math.Sqrt2) / 2 }
	steps := func(m, s float64) []float64 { return []float64{normal((m + 0.5) / s), normal((m - 0.73) / s)} }
	sensors := func(m, s float64) (seen []float64) {
		for _, c := range []float64{6, 7, 8} {
			seen = append(seen, 0.5/math.Hypot(0.5, s)*math.Exp(-(m-c)*(m-c)/(0.5+2*s*s)))
		}
		return seen
	}
	for _, c := range []struct {
		name                                    string
		features                                []string
		expectations                            func(m, s float64) []float64
		centre, width, reach, blur, lambda, tol float64
	}{
		{"moments", []string{"x", "x^2"}, moments, 0, 1, 12, 0.3, 0.05, 1e-7},
		{"narrow in a wide domain", []string{"x", "x^2"}, moments, 0, 0.2, 200, 0, 1e-3, 1e-4},
		{"jumps", []string{"x > -0.5", "x > 0.73"}, steps, 0, 1, 12, 0, 0.01, 1e-4},
		{"blurred jumps", []string{"x > -0.5", "x > 0.73"}, steps, 0, 1, 12, 0.3, 0.01, 1e-4},
		{"sensors far from the middle", []string{"exp(-2*(x-6)^2)", "exp(-2*(x-7)^2)", "exp(-2*(x-8)^2)"}, sensors, 7, 0.6, 30, 0, 2e-3, 1e-4},
	} {
		t.Run(c.name, func(t *testing.T) {
			if c.name != "blurred jumps" {
				long(t)
			}
			p := Problem{Settings: onInterval(-c.reach, c.reach), Features: functions(1, c.features...), Blur: c.blur,
				Basis: functions(1, "x", "x^2"), Lambda: c.lambda, Noise: []float64{1, 2, 1}[:len(c.features)]}
			p.Tolerance, p.Probes = c.tol, pde.Points{{c.centre + 0.1}}
			var z []float64
			for _, t := range times {
				m, s := c.centre+t-0.6, c.width*(1-0.3*math.Sin(3*t))
				z, p.Data = append(z, m, s), append(p.Data, Observation{t, c.expectations(m, math.Hypot(s, c.blur))})
			}
			p.Data[1].Values[1] = math.NaN()
			parts := func(z []float64) (misfit, motion []float64) {
				for k, row := range p.Data {
					for j, g := range c.expectations(z[2*k], math.Hypot(z[2*k+1], c.blur)) {
						if scalar.Finite(row.Values[j]) {
							misfit = append(misfit, math.Sqrt(weights[k])*(g-row.Values[j])/p.Noise[j])
						}
					}
					for i := 2 * k; i < 2*k+2 && k > 0; i++ {
						motion = append(motion, math.Sqrt(c.lambda/(times[k]-times[k-1]))*(z[i]-z[i-2]))
					}
				}
				return misfit, motion
			}
			z = leastSquares(func(z []float64) []float64 { misfit, motion := parts(z); return append(misfit, motion...) }, z)
			misfit, motion := parts(z)

			report := solve(t, p).Report()
			const errs = 1e-8
			expect(t, report.Results, "misfit", floats.Dot(misfit, misfit)/2, errs)
			expect(t, report.Results, "action", floats.Dot(motion, motion)/c.lambda, errs)
			velocity := func(k, e int) float64 {
				return (z[2*e+2] - z[2*e] + (z[2*e+3]-z[2*e+1])*(p.Probes[0][0]-z[2*k])/z[2*k+1]) / (times[e+1] - times[e])
			}
			for k, frame := range report.Frames {
				m, s := z[2*k], z[2*k+1]
				expect(t, frame.Quantities, "coefficients.0", m/s/s, errs)
				expect(t, frame.Quantities, "coefficients.1", -0.5/s/s, errs)
				expect(t, frame.Quantities, "transport_form.0.0", math.Pow(s, 4), errs)
				expect(t, frame.Quantities, "probes.score.0.0", (m-p.Probes[0][0])/s/s, errs)
				expect(t, frame.Quantities, "probes.velocity.0.0", (velocity(k, max(k-1, 0))+velocity(k, min(k, 2)))/2, errs)
			}
		})
	}
}

// With the offset −|x|²/2 and the basis x, y on a square of side 2L, the mean a
// obeys (λ + μM)ä = (μM + γ(4L²M + 4L²))a between observations, where M = L²/3.
func TestNormsInThePlane(t *testing.T) {
	long(t)
	const side, lambda, mu, gamma = 8.0, 0.05, 2e-3, 1e-5
	p := Problem{Settings: onSquare(-side, side), Features: functions(2, "x", "y"), Basis: functions(2, "x", "y"),
		Offset: functions(2, "7 - (x^2 + y^2)/2")[0], Lambda: lambda, Mu: mu, Gamma: gamma,
		Data: []Observation{{1, []float64{1, 0}}, {0, []float64{-1, 0}}}}
	variance, area := side*side/3, 4*side*side
	inertia, spring := lambda+mu*variance, mu*variance+gamma*area*(variance+1)
	omega := math.Sqrt(spring / inertia)
	// The path a·sinh(ω(t − ½))/sinh(ω/2) costs stiffness·a².
	stiffness := inertia * omega / math.Tanh(omega/2)
	a := 1 / (1 + 2*stiffness)
	ofOffset := 2 * math.Pow(side, 4) / 45
	constant := (mu*ofOffset + gamma*area*(ofOffset+2*variance+2)) / 2

	report := solve(t, p).Report()
	expect(t, report.Results, "objective", (1-a)*(1-a)/2+stiffness*a*a+constant, 1e-9)
	expect(t, report.Frames[0].Quantities, "coefficients.0", -a, 1e-9)
	expect(t, report.Frames[1].Quantities, "coefficients.1", 0, 0)
	expect(t, report.Frames[1].Quantities, "observability.1.1", 1, 1e-9)
}

// For small data the ambient problem on [0, π] is linear, and cos x is nearly
// its one mode. Here γ is too small for the ends' conditions to matter.
func TestAmbientMode(t *testing.T) {
	const datum, lambda, mu = 1e-4, 0.1, 0.2
	p := Problem{Settings: onInterval(0, math.Pi), Features: functions(1, "cos(x)"), Lambda: lambda, Mu: mu, Gamma: 1e-10,
		Data: []Observation{{0, []float64{-datum}}, {1, []float64{datum}}}}
	p.Tolerance = 1e-3
	// h = a cos x has the expectation a/2, the energy ȧ²/2 and the square norm a²/2.
	omega := math.Sqrt(mu / (lambda + mu))
	stiffness := (lambda + mu) / 2 * omega / math.Tanh(omega/2)
	a := datum / 2 / (0.25 + 2*stiffness)
	report := solve(t, p).Report()
	expect(t, report.Results, "objective", (a/2-datum)*(a/2-datum)/2+stiffness*a*a, 1e-6)
	expect(t, report.Frames[1].Quantities, "fitted.0", a/2, 1e-6)
}

func TestRichBasesApproachTheAmbientProblem(t *testing.T) {
	long(t)
	p := Problem{Settings: onInterval(-1, 1), Features: functions(1, "exp(-4*(x-0.5)^2)", "exp(-4*(x+0.5)^2)", "x^2"), Lambda: 0.02, Mu: 1e-3, Gamma: 1e-4,
		Data: observe(func(t float64) []float64 { return []float64{0.2 + 0.4*t, 0.6 - 0.3*t*t, 0.3} }, 0, 0.5, 1)}
	p.Tolerance = 1e-3
	ambient, _ := solve(t, p).Report().Results.Find("objective")
	gap := math.Inf(1)
	for _, degree := range []int{1, 3, 6, 10} {
		for k := len(p.Basis) + 1; k <= degree; k++ {
			p.Basis = append(p.Basis, functions(1, fmt.Sprint("x^", k))...)
		}
		reduced, _ := solve(t, p).Report().Results.Find("objective")
		next := reduced.Value - ambient.Value
		if next < -ambient.Error-reduced.Error || next > gap/2 {
			t.Errorf("degree %d is %g above the ambient objective, and the degree before was %g", degree, next, gap)
		}
		gap = next
	}
	if gap > 1e-4*ambient.Value {
		t.Errorf("a gap of %g remains in %g", gap, ambient.Value)
	}
}

// On [0, 1] the density ∝ exp(ax) has the mean 1/(1 − exp(−a)) − 1/a.
func TestCleanDataAreRecoveredAsLambdaFalls(t *testing.T) {
	truth := func(t float64) float64 { return 1 + 4*t*t }
	p := Problem{Settings: onInterval(0, 1), Features: functions(1, "x"), Basis: functions(1, "x"),
		Data: observe(func(t float64) []float64 { return []float64{1/(1-math.Exp(-truth(t))) - 1/truth(t)} }, 0, 0.5, 1)}
	for _, p.Lambda = range []float64{1e-3, 1e-6, 1e-9} {
		worst := 0.0
		for _, frame := range solve(t, p).Report().Frames {
			worst = max(worst, math.Abs(frame.Value("coefficients.0")-truth(frame.Time)))
		}
		if worst > 100*p.Lambda || worst < p.Lambda {
			t.Errorf("with λ = %g the error is %g", p.Lambda, worst)
		}
	}
}

// With one coefficient the least action is the square of an arc length over the
// time. On [0, 1] the distribution function is F = expm1(ax)/expm1(a), and the
// speed is the norm of ∂ₐF/ρ in L²(ρ).
func TestActionAgainstTheWalls(t *testing.T) {
	speed := func(a float64) float64 {
		return math.Sqrt(quad.Fixed(func(x float64) float64 {
			flux := x*math.Exp(a*x)/math.Expm1(a) - math.Expm1(a*x)*math.Exp(a)/math.Expm1(a)/math.Expm1(a)
			return flux * flux * math.Expm1(a) / (a * math.Exp(a*x))
		}, 0, 1, 60, nil, 0))
	}
	report := solve(t, Problem{Settings: onInterval(0, 1), Features: functions(1, "x"), Basis: functions(1, "x"), Lambda: 0.01,
		Data: []Observation{{0, []float64{0.55}}, {2, []float64{0.97}}}}).Report()
	length := quad.Fixed(speed, report.Frames[0].Value("coefficients.0"), report.Frames[1].Value("coefficients.0"), 60, nil, 0)
	expect(t, report.Results, "action", length*length/2, 0)
}

func TestMatchRecoversAPathInTheBasis(t *testing.T) {
	long(t)
	terms := functions(2, "x", "x*y", "-x^2-y^2")
	target := transport.Problem{Settings: onSquare(-1, 2), Path: func(h, rate []float64, x pde.Points, t float64) {
		for i, y := range x[1] {
			x := x[0][i]
			h[i], rate[i] = math.Sin(t)*x+(1-t*t)*x*y-x*x-y*y, math.Cos(t)*x-2*t*x*y
		}
	}}
	target.Time = pde.Time{End: 1, Outputs: []float64{0.6}}
	report, err := Match(t.Context(), target, []pde.Func{terms[0].Value, terms[1].Value}, terms[2].Value)
	if err != nil {
		t.Fatal(err)
	}
	expect(t, report.Results, "flow_matching_loss", 0, 0)
	expect(t, report.Frames[0].Quantities, "coefficients.0", math.Sin(0.6), 0)
	expect(t, report.Frames[0].Quantities, "coefficients.1", 0.64, 0)
	expect(t, report.Frames[0].Quantities, "rates.1", -1.2, 0)
	if _, err := Match(t.Context(), target, []pde.Func{terms[0].Value, terms[0].Value}, nil); err == nil {
		t.Error("a dependent basis was taken")
	}
}
