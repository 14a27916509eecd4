package fokkerplanck_test

import (
	"fmt"
	"math"
	"slices"
	"strings"
	"testing"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/integrate/quad"
	"gonum.org/v1/gonum/mat"

	"github.com/fempde/fempde/mesh"
	"github.com/fempde/fempde/pde"
	"github.com/fempde/fempde/pde/fokkerplanck"
	"github.com/fempde/fempde/pde/internal/flow/flowtest"
)

func byElements(t *testing.T, p fokkerplanck.Problem) pde.Solution {
	t.Helper()
	solution := flowtest.Solve(t, fokkerplanck.Solve, p)
	if method := solution.Report().Discretisation; !strings.HasPrefix(method, "continuous elements") {
		t.Fatalf("solved by %s", method)
	}
	return solution
}

// linear is dX = A·X dt + √(2T) dW from a round Gaussian, or from a point.
type linear struct {
	a                     [4]float64
	mean                  [2]float64
	variance, temperature float64
}

// law returns the mean and the covariance (xx, xy, yy), from the exponential of their own linear equation.
func (l linear) law(t float64) (mean [2]float64, covariance [3]float64) {
	a, noise := l.a, 2*l.temperature
	generator := mat.NewDense(6, 6, []float64{
		a[0], a[1], 0, 0, 0, 0,
		a[2], a[3], 0, 0, 0, 0,
		0, 0, 2 * a[0], 2 * a[1], 0, noise,
		0, 0, a[2], a[0] + a[3], a[1], 0,
		0, 0, 0, 2 * a[2], 2 * a[3], noise,
		0, 0, 0, 0, 0, 0})
	generator.Scale(t, generator)
	var flow mat.Dense
	var state mat.VecDense
	flow.Exp(generator)
	state.MulVec(&flow, mat.NewVecDense(6, []float64{l.mean[0], l.mean[1], l.variance, 0, l.variance, 1}))
	return [2]float64(state.RawVector().Data), [3]float64(state.RawVector().Data[2:])
}

func (l linear) problem(outputs ...float64) fokkerplanck.Problem {
	mean, _ := l.law(outputs[0])
	p := fokkerplanck.Problem{
		Settings: pde.Settings{Domain: pde.Plane(), Time: pde.Time{End: slices.Max(outputs), Outputs: outputs}, NumbersOnly: true,
			Observables: flowtest.Observables("x", "x*y", "y^2"), Probes: pde.PointsOf(mean[:])},
		Drift: pde.Stack(flowtest.Plane("%v*x + %v*y", l.a[0], l.a[1]), flowtest.Plane("%v*x + %v*y", l.a[2], l.a[3])), Temperature: l.temperature, Point: l.mean[:],
	}
	if l.variance > 0 {
		p.Point, p.LogInitial = nil, flowtest.Plane("-((x - %v)^2 + (y - %v)^2)/(2*%v)", l.mean[0], l.mean[1], l.variance)
	}
	return p
}

func TestCloudsThatAreThinColdOrTravel(t *testing.T) {
	for name, l := range map[string]linear{
		"thin ridge":       {[4]float64{-1280.4, 959.3, 959.3, -720.6}, [2]float64{2, 0}, 0.1, 1},
		"cold and far":     {[4]float64{-1, 0, 0, -1}, [2]float64{30, 20}, 0.002, 0.002},
		"orbit of a point": {[4]float64{-0.1, 2, -3, -0.1}, [2]float64{2, 0}, 0, 0.02},
		"shear":            {[4]float64{0, 4, 0, 0}, [2]float64{0, 1}, 0.05, 0.1},
	} {
		t.Run(name, func(t *testing.T) {
			for k, frame := range byElements(t, l.problem(0.3, 3)).Report().Frames {
				mean, c := l.law(frame.Time)
				flowtest.Honest(t, frame, "observables.x", mean[0], 1e-4)
				flowtest.Honest(t, frame, "observables.x*y", c[1]+mean[0]*mean[1], 1e-4)
				flowtest.Honest(t, frame, "observables.y^2", c[2]+mean[1]*mean[1], 1e-4)
				if k == 0 {
					flowtest.Honest(t, frame, "probes.density.0", 1/(2*math.Pi*math.Sqrt(c[0]*c[2]-c[1]*c[1])), 1e-4)
				}
			}
		})
	}
}

// The bent Gaussian ρ ∝ exp(−(x − t)²/2 − 8(y − x²/2)²) is carried along its parabola by a drift that is made for it.
func TestCloudAlongACurvedRidge(t *testing.T) {
	p := fokkerplanck.Problem{
		Settings:   pde.Settings{Domain: pde.Plane(), Time: pde.Time{End: 0.5, Outputs: []float64{0.5}}, Tolerance: 1e-3, NumbersOnly: true, Observables: flowtest.Observables("y", "x > 1")},
		Drift:      pde.Stack(flowtest.Plane("1 - (x - t) + 16*x*(y - x^2/2)"), flowtest.Plane("x - 16*(y - x^2/2)")),
		LogInitial: flowtest.Plane("-x^2/2 - 8*(y - x^2/2)^2"),
	}
	frame := byElements(t, p).Report().Frames[0]
	flowtest.Honest(t, frame, "observables.y", (1+0.25)/2, 1e-3)
	flowtest.Honest(t, frame, "observables.x > 1", math.Erfc(0.5/math.Sqrt2)/2, 1e-3)
}

// At equilibrium in Rosenbrock's valley, x is normal and y is x² plus noise.
func TestRosenbrockSettles(t *testing.T) {
	frame := byElements(t, fokkerplanck.Problem{
		Settings:  pde.Settings{Domain: pde.Plane(), Time: pde.Time{End: 500, Outputs: []float64{500}}, NumbersOnly: true, Observables: flowtest.Observables("x", "y")},
		Potential: flowtest.Plane("(1 - x)^2 + 10*(y - x^2)^2"), LogInitial: flowtest.Plane("-8*((x + 1)^2 + (y - 1)^2)"),
	}).Report().Frames[0]
	flowtest.Honest(t, frame, "observables.x", 1, 1e-4)
	flowtest.Honest(t, frame, "observables.y", 1.5, 1e-4)
}

// At first the mesh does not resolve the ridge, but that has not yet done anything to the start.
func TestTheStartFeelsNoArtificialDiffusion(t *testing.T) {
	if testing.Short() {
		t.Skip()
	}
	p := fokkerplanck.Problem{Potential: pde.MustFormula("((1 - x)^2 + 100*(y - x^2)^2)/20", "x", "y"), Temperature: 1, LogInitial: pde.MustFormula("-(x^2 + y^2)/2", "x", "y")}
	p.Domain, p.Time, p.NumbersOnly = pde.Plane(), pde.Time{End: 1, Outputs: []float64{0, 1}}, true
	p.Observables = []pde.Observable{{Name: "x", Func: pde.MustFormula("x", "x", "y")}}
	report := byElements(t, p).Report()
	if q, _ := report.Frames[0].Find("observables.x"); math.Abs(q.Value) > 3*q.Error || report.Unknowns > 60_000 {
		t.Errorf("the mean is %g ± %.1g, with %d unknowns", q.Value, q.Error, report.Unknowns)
	}
}

func TestKLKeepsThreeDigitsFarDown(t *testing.T) {
	l := linear{[4]float64{-1, 0, 0, -1}, [2]float64{2, 1}, 0.3, 1}
	p := l.problem(0, 1, 3, 6, 9.5)
	p.Drift, p.Potential = nil, flowtest.Plane("(x^2 + y^2)/2")
	frames := byElements(t, p).Report().Frames
	for _, frame := range frames {
		mean, c := l.law(frame.Time)
		excess := (l.variance - 1) * math.Exp(-2*frame.Time)
		want := (mean[0]*mean[0]+mean[1]*mean[1])/2 + excess - math.Log1p(excess)
		if flowtest.Honest(t, frame, "kl", want, 1e-4); !(math.Abs(frame.Value("kl")/want-1) < 1e-3) {
			t.Errorf("t = %g, at a variance of %.3g: kl is %.5g, want %.5g", frame.Time, c[0], frame.Value("kl"), want)
		}
	}
	if last := frames[len(frames)-1]; last.Value("kl") > 1e-8*frames[0].Value("kl") || math.Abs(last.Value("decay_rate")-2) > 2e-3 {
		t.Errorf("kl ends at %g with the rate %g", last.Value("kl"), last.Value("decay_rate"))
	}
}

// Over a high barrier, the rate is the conductance of the saddle over the masses of the wells.
func TestEscapeOverABarrierOf50(t *testing.T) {
	const temperature = 0.02
	_, u, v := flowtest.TurnedSquare()
	integral := func(sign, from, to float64) float64 {
		return quad.Fixed(func(x float64) float64 { return math.Exp(sign * (x*x - 1) * (x*x - 1) / temperature) }, from, to, 400, nil, 0)
	}
	rate := 2 * temperature / (integral(1, -1, 1) * integral(-1, 0, 2))
	p := fokkerplanck.Problem{
		Settings:  pde.Settings{Domain: pde.Plane(), Time: pde.Time{End: 1 / rate, Outputs: []float64{0.1 / rate, 1 / rate}}, NumbersOnly: true, Observables: flowtest.Observables(u + " > 0")},
		Potential: flowtest.Plane("(%s^2 - 1)^2 + %s^2", u, v), Temperature: temperature, LogInitial: flowtest.Plane("-100*((%s + 1)^2 + %s^2)", u, v),
	}
	p.Observables[0].Name = "across"
	for _, frame := range byElements(t, p).Report().Frames {
		flowtest.Honest(t, frame, "observables.across", -math.Expm1(-rate*frame.Time)/2, 1e-4)
	}
}

// A wall of height 4 and width 0.02 lies between the first mesh's points. The same problem on the line is the reference.
func TestThinWallOnAPolygonIsSeen(t *testing.T) {
	square, u, _ := flowtest.TurnedSquare()
	settings := pde.Settings{Time: pde.Time{End: 0.3, Outputs: []float64{0.3}}, Tolerance: 1e-3, NumbersOnly: true}
	turned := fokkerplanck.Problem{Settings: settings, Potential: flowtest.Plane("4*exp(-((%s - 0.53)/0.02)^2)", u), LogInitial: flowtest.Plane("-20*%s^2", u)}
	turned.Domain, turned.Observables = pde.Within(square), []pde.Observable{{Name: "u", Func: flowtest.Plane("%s", u)}}
	line := fokkerplanck.Problem{Settings: settings, Potential: pde.MustFormula("4*exp(-((x - 0.53)/0.02)^2)", "x"), LogInitial: pde.MustFormula("-20*x^2", "x")}
	line.Domain, line.Tolerance, line.Observables = pde.Within(mesh.Interval{Max: 1}), 1e-6, []pde.Observable{{Name: "u", Func: pde.MustFormula("x", "x")}}
	flowtest.Agree(t, byElements(t, turned).Report(), flowtest.Solve(t, fokkerplanck.Solve, line).Report())
}

func TestOrderOfEachDegree(t *testing.T) {
	square, u, v := flowtest.TurnedSquare()
	exact := flowtest.Plane("log(1 + 0.5*exp(-2*pi^2*t)*cos(pi*%s)*cos(pi*%s))", u, v)
	flowtest.Orders(t, func(resolution pde.Resolution) pde.Solution {
		return flowtest.Solve(t, fokkerplanck.Solve, fokkerplanck.Problem{Potential: flowtest.Plane("0"), LogInitial: exact,
			Settings: pde.Settings{Domain: pde.Within(square), Time: pde.Time{End: 0.05, Outputs: []float64{0.05}}, Tolerance: 1e-7, Mesh: resolution, Exact: pde.Exact{LogDensity: exact}}})
	})
}

func TestElementsAgreeWithTheGrids(t *testing.T) {
	for name, start := range map[string]string{"smooth": "-4*(x - 1)^2 - 2*y^2", "rough": "log((abs(x - 0.5) < 0.5)*(y > 0))"} {
		p := fokkerplanck.Problem{
			Settings: pde.Settings{Domain: pde.Within(mesh.Rectangle{Min: [2]float64{-2, -1}, Max: [2]float64{2, 1}}), Time: pde.Time{End: 1, Outputs: []float64{0, 0.2, 1}},
				Tolerance: 1e-3, Observables: flowtest.Observables("x", "x*y", "x > y"), Probes: pde.PointsOf([]float64{0.7, 0.2})},
			Potential: flowtest.Plane("(x^2 - 1)^2 + x*y"), Temperature: 0.5, LogInitial: flowtest.Plane("%s", start),
		}
		t.Run(name, func(t *testing.T) {
			elements := byElements(t, p).Report()
			p.Mesh.Degree = 1
			flowtest.Agree(t, elements, flowtest.Solve(t, fokkerplanck.Solve, p).Report())
		})
	}
}

func TestScoreAndVelocityAfterRestoring(t *testing.T) {
	l := linear{[4]float64{-1, 0, 0, -1}, [2]float64{2, 0}, 0.3, 0.5}
	for _, degree := range []int{0, 1} {
		p := l.problem(0.5, 5)
		p.Drift, p.Potential, p.Mesh.Degree, p.NumbersOnly = nil, flowtest.Plane("(x^2 + y^2)/2"), degree, false
		solved := flowtest.Solve(t, fokkerplanck.Solve, p)
		solution, err := fokkerplanck.Restore(p, solved.Report(), solved.State())
		if err != nil {
			t.Fatal(err)
		}
		fields, err := solution.Fields(t.Context())
		if err != nil {
			t.Fatal(err)
		}
		for f, time := range p.Time.Outputs {
			mean, c := l.law(time)
			at := []float64{mean[0] + 0.6, -0.4}
			values, err := solution.Evaluate(t.Context(), pde.PointsOf(at), time)
			if err != nil {
				t.Fatal(err)
			}
			score := []float64{-0.6 / c[0], 0.4 / c[0]}
			for name, want := range map[string][]float64{
				"log_density": {-0.26/c[0] - math.Log(2*math.Pi*c[0])}, "score": score, "velocity": {-at[0] - 0.5*score[0], -at[1] - 0.5*score[1]},
			} {
				if got := values.Field(name); !floats.EqualApprox(got, want, 2e-3) {
					t.Errorf("degree %d, t = %g: %s is %.6g, want %.6g", degree, time, name, got, want)
				}
			}
			density, first := fields.Field(f, "density"), 0.0
			for i, weight := range fields.Weights {
				first += weight * density[i] * fields.Points[2*i]
			}
			if mass := floats.Dot(density, fields.Weights); math.Abs(mass-1) > 1e-12 || floats.Min(density) < 0 || floats.Min(fields.Weights) <= 0 || math.Abs(first-mean[0]) > 5e-3 {
				t.Errorf("degree %d, t = %g: the stored density has the mass %v and the mean %v", degree, time, mass, first)
			}
		}
	}
}

func TestAJumpIsLeftToLinearElements(t *testing.T) {
	p := fokkerplanck.Problem{
		Settings:  pde.Settings{Domain: pde.Within(mesh.Interval{Min: -1, Max: 1}), Time: pde.Time{End: 50, Outputs: []float64{50}}, Mesh: pde.Resolution{Degree: 4}},
		Potential: pde.MustFormula("x > 0", "x"), LogInitial: pde.MustFormula("0", "x"),
	}
	p.Observables = []pde.Observable{{Name: "x", Func: pde.MustFormula("x", "x")}}
	flowtest.Honest(t, flowtest.Solve(t, fokkerplanck.Solve, p).Report().Frames[0], "observables.x", -math.Tanh(0.5)/2, 1e-4)
	p.Mesh.Cells = []int{10}
	_, err := fokkerplanck.Solve(t.Context(), p)
	flowtest.Refused(t, err, "jumps")
}

// Sediment in a turned tank is nearly settled, but for a last trace high up, which counts in x².
// The problem separates along the tank's sides, and the value is from the two on the line.
func TestTheLastTraceOfATailCounts(t *testing.T) {
	if testing.Short() {
		t.Skip("it takes several attempts")
	}
	const u, v = "(0.8*x + 0.6*y)", "(0.8*y - 0.6*x)"
	p := fokkerplanck.Problem{
		Settings: pde.Settings{Domain: pde.Within(mesh.Polygon{Vertices: [][2]float64{{0, 0}, {1.6, 1.2}, {1, 2}, {-0.6, 0.8}}}),
			Time: pde.Time{End: 3, Outputs: []float64{0.02, 0.4, 3}}, Tolerance: 1e-4, NumbersOnly: true, Observables: []pde.Observable{{Name: "square", Func: flowtest.Plane("x^2")}}},
		Potential: flowtest.Plane("1.2*%s + 0.9*%s", u, v), Temperature: 0.15, LogInitial: flowtest.Plane("log((%[1]s > 1.2)*(%[1]s < 1.8)*(%[2]s > 0.5))", u, v),
	}
	var moments [2][2]float64
	for k, side := range []struct{ length, slope, from, to float64 }{{2, 1.2, 1.2, 1.8}, {1, 0.9, 0.5, 1}} {
		line := p
		line.Domain, line.Tolerance, line.Time.Outputs = pde.Within(mesh.Interval{Max: side.length}), 1e-7, []float64{3}
		line.Observables = []pde.Observable{{Name: "a", Func: pde.MustFormula("x", "x")}, {Name: "b", Func: pde.MustFormula("x^2", "x")}}
		line.Potential, line.LogInitial = pde.MustFormula("x", "x").Scaled(side.slope), pde.MustFormula(fmt.Sprintf("log((x > %g)*(x < %g))", side.from, side.to), "x")
		frame := flowtest.Solve(t, fokkerplanck.Solve, line).Report().Frames[0]
		moments[k] = [2]float64{frame.Value("observables.a"), frame.Value("observables.b")}
	}
	want := 0.64*moments[0][1] - 0.96*moments[0][0]*moments[1][0] + 0.36*moments[1][1]
	flowtest.Honest(t, byElements(t, p).Report().Frames[2], "observables.square", want, p.Tolerance)
}

func TestAPointStartWithAVeryLateFrame(t *testing.T) {
	p := fokkerplanck.Problem{Potential: pde.MustFormula("50*(x^2 + y^2)", "x", "y"), Temperature: 1, Point: []float64{0.3, 0.1}}
	p.Domain, p.Time, p.NumbersOnly = pde.Plane(), pde.Time{End: 1e28, Outputs: []float64{1e28}}, true
	p.Observables = []pde.Observable{{Name: "square", Func: pde.MustFormula("x^2", "x", "y")}}
	flowtest.Honest(t, byElements(t, p).Report().Frames[0], "observables.square", 0.01, 1e-4)
}
