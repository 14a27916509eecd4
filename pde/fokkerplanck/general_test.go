package fokkerplanck_test

import (
	"context"
	"fmt"
	"math"
	"testing"

	"gonum.org/v1/gonum/integrate/quad"
	"gonum.org/v1/gonum/stat/distuv"

	"github.com/fempde/fempde/mesh"
	"github.com/fempde/fempde/pde"
	"github.com/fempde/fempde/pde/fokkerplanck"
	"github.com/fempde/fempde/pde/internal/flow/flowtest"
)

var plane, inf = flowtest.Plane, math.Inf(1)

func line(format string, args ...any) pde.Func {
	return pde.MustFormula(fmt.Sprintf(format, args...), "x")
}

func fromZero(hi float64) pde.Domain { return pde.Within(mesh.Interval{Max: hi}) }

// on returns settings with frames at the given times, and observables that are named by their texts.
func on(domain pde.Domain, tolerance float64, times []float64, observables ...string) pde.Settings {
	s := pde.Settings{Domain: domain, Tolerance: tolerance, Time: pde.Time{End: times[len(times)-1], Outputs: times}, NumbersOnly: true}
	for _, text := range observables {
		s.Observables = append(s.Observables, pde.Observable{Name: text, Func: pde.MustFormula(text, []string{"x", "y"}[:domain.Dim]...)})
	}
	return s
}

func framesOf(t *testing.T, p fokkerplanck.Problem) []pde.Frame {
	t.Helper()
	solution, err := fokkerplanck.Solve(t.Context(), p)
	if err != nil {
		t.Fatal(err)
	}
	return solution.Report().Frames
}

// Of the paths of dX = dt + dW from 0 that end at ±1, the share 1/(1 + e⁻²) end at 1.
func Example_exits() {
	formula := func(text string) pde.Func { return pde.MustFormula(text, "x") }
	solution, err := fokkerplanck.Solve(context.Background(), fokkerplanck.Problem{
		Settings: pde.Settings{Domain: pde.Line(), Time: pde.Time{End: 12, Outputs: []float64{12}}, Tolerance: 1e-6},
		Drift:    pde.Stack(formula("1")), Noise: [][]pde.Func{{formula("1")}}, Point: []float64{0},
		Exits: []fokkerplanck.Exit{{Name: "up", Set: formula("x >= 1")}, {Name: "down", Set: formula("x <= -1")}},
	})
	if err != nil {
		panic(err)
	}
	fmt.Printf("%.5f %.5f\n", solution.Report().Frames[0].Value("exited.up"), 1/(1+math.Exp(-2)))
	// Output: 0.88080 0.88080
}

func TestMobilityKeepsTheTarget(t *testing.T) {
	p := fokkerplanck.Problem{Settings: on(pde.Plane(), 1e-5, []float64{0.5}, "x^2", "x*y"), Temperature: 0.5,
		Potential: plane("x^2/2 + (y - x)^2"), LogInitial: plane("-x^2 - 2*(y - x)^2"),
		Mobility: [][]pde.Func{{plane("1 + 0.8*tanh(x + y)"), plane("0.2*cos(x)")}, {plane("0.2*cos(x)"), plane("1.5 + sin(x)")}}}
	frame := framesOf(t, p)[0]
	flowtest.Honest(t, frame, "observables.x^2", 0.5, 1e-5)
	flowtest.Honest(t, frame, "observables.x*y", 0.5, 1e-5)

	// A constant mobility turns the drift: the mean is exp(−Mt) times the first.
	p.Settings, p.Potential, p.LogInitial = on(pde.Plane(), 1e-5, []float64{0.5}, "y"), plane("(x^2 + y^2)/2"), plane("-(x - 1)^2 - y^2")
	p.Mobility = [][]pde.Func{{plane("2"), plane("1")}, {plane("1"), plane("2")}}
	flowtest.Honest(t, framesOf(t, p)[0], "observables.y", (math.Exp(-1.5)-math.Exp(-0.5))/2, 1e-5)
}

func TestNoiseIsItos(t *testing.T) {
	const time = 0.7
	decay := math.Exp(-time)
	// The mean and the mean square of dX = (θ − X) dt + √X dW from 1/2.
	root := func(theta float64) [2]float64 {
		mean := theta + (0.5-theta)*decay
		return [2]float64{mean, mean*mean + 0.5*(decay-decay*decay) + theta/2*(1-decay)*(1-decay)}
	}
	for name, c := range map[string]struct {
		domain       pde.Domain
		drift, noise string
		want         [2]float64
	}{
		"geometric":        {fromZero(inf), "0.1*x", "0.4*x", [2]float64{0.5 * math.Exp(0.1*time), 0.25 * math.Exp(0.36*time)}},
		"Feller":           {fromZero(inf), "1 - x", "sqrt(x)", root(1)},
		"a pole at a wall": {fromZero(inf), "0.2 - x", "sqrt(x)", root(0.2)},
		"Wright–Fisher":    {fromZero(1), "1 - 2*x", "sqrt(x*(1 - x))", [2]float64{0.5, 0.3 - 0.05*math.Exp(-5*time)}},
	} {
		t.Run(name, func(t *testing.T) {
			p := fokkerplanck.Problem{Settings: on(c.domain, 1e-5, []float64{time}, "x", "x^2"), Drift: pde.Stack(line("%s", c.drift)), Noise: [][]pde.Func{{line("%s", c.noise)}}, Point: []float64{0.5}}
			p.Probes = pde.PointsOf([]float64{0.4})
			frame := framesOf(t, p)[0]
			flowtest.Honest(t, frame, "observables.x", c.want[0], 1e-5)
			flowtest.Honest(t, frame, "observables.x^2", c.want[1], 1e-5)
			if q, _ := frame.Find("probes.density.0"); !(q.Error < 1e-3*q.Value) {
				t.Errorf("the density is %g ± %g", q.Value, q.Error)
			}
		})
	}
}

// Kolmogorov's dX = Y dt, dY = dW has noise in one direction only.
func TestDegenerateNoise(t *testing.T) {
	p := fokkerplanck.Problem{Settings: on(pde.Plane(), 1e-4, []float64{1}, "x^2", "x*y"), LogInitial: plane("-(x^2 + y^2)/2"),
		Drift: pde.Stack(plane("y"), plane("0")), Noise: [][]pde.Func{{plane("0")}, {plane("1")}}}
	frame := framesOf(t, p)[0]
	flowtest.Honest(t, frame, "observables.x^2", 2+1./3, 1e-4)
	flowtest.Honest(t, frame, "observables.x*y", 1.5, 1e-4)
}

func TestTemperatureChangesOrVanishes(t *testing.T) {
	// The variance solves v′ = 2T − 2v from 1.
	for schedule, variance := range map[string]float64{"exp(-t)": 2*math.Exp(-1) - math.Exp(-2), "0": math.Exp(-2)} {
		p := fokkerplanck.Problem{Settings: on(pde.Line(), 1e-6, []float64{1}, "x^2"), Potential: line("x^2/2"), Schedule: line("%s", schedule), LogInitial: line("-x^2/2")}
		flowtest.Honest(t, framesOf(t, p)[0], "observables.x^2", variance, 1e-6)
	}
}

func TestShiftingATorusShiftsItsAnswer(t *testing.T) {
	solve := func(a, b float64) pde.Frame {
		torus := pde.Within(mesh.Rectangle{Max: [2]float64{2 * math.Pi, 2 * math.Pi}})
		torus.Periodic = [2]bool{true, true}
		p := fokkerplanck.Problem{Settings: on(torus, 1e-4, []float64{0.6}), Point: []float64{0.2 + a, 6 + b},
			Drift: pde.Stack(plane("1 + sin(y - %v)", b), plane("-cos(x - %v)", a)), Temperature: 0.5}
		p.Observables, p.Probes = []pde.Observable{{Name: "f", Func: plane("2 + sin(x - %v + y - %v)", a, b)}}, pde.PointsOf([]float64{a - 0.1, b - 0.5})
		return framesOf(t, p)[0]
	}
	still := solve(0, 0)
	for _, shift := range [][2]float64{{2.9, -3.3}, {-7, 100}} {
		moved := solve(shift[0], shift[1])
		for _, path := range []string{"observables.f", "probes.density.0"} {
			a, _ := still.Find(path)
			if b, _ := moved.Find(path); !(math.Abs(a.Value-b.Value) <= a.Error+b.Error && a.Value > 0.01) {
				t.Errorf("shifted by %v, %s is %.8g ± %.1g, not %.8g ± %.1g", shift, path, b.Value, b.Error, a.Value, a.Error)
			}
		}
	}
}

// The reverse of dX = −X dt + √2 dW is driven by its score, which for two Gaussians is known.
func TestReversingWithTheScoreReturnsTheStart(t *testing.T) {
	const mean, variance = "2*exp(t - 1)", "(1 - 0.8*exp(2*t - 2))"
	logDensity := line("logsumexp(log(0.3) - (x + %[1]s)^2/(2*%[2]s), log(0.7) - (x - %[1]s)^2/(2*%[2]s))", mean, variance)
	p := fokkerplanck.Problem{Settings: on(pde.Line(), 1e-6, []float64{1}, "x", "x^2"), LogInitial: logDensity, Drift: pde.Stack(line("x").Plus(logDensity.Derivative(0).Scaled(2)))}
	p.Probes = pde.PointsOf([]float64{-2})
	frame := framesOf(t, p)[0]
	flowtest.Honest(t, frame, "observables.x", 0.8, 1e-6)
	flowtest.Honest(t, frame, "observables.x^2", 4.2, 1e-6)
	flowtest.Honest(t, frame, "probes.density.0", 0.3/math.Sqrt(0.4*math.Pi), 1e-6)
}

// Brownian motion with drift 0.3 meets the bound 1 − t/2 at a time that has Wald's density.
func TestMovingBoundHasWaldsDensity(t *testing.T) {
	wald := func(t float64) float64 { return math.Exp(-(1-0.8*t)*(1-0.8*t)/(2*t)) / math.Sqrt(2*math.Pi*t*t*t) }
	p := fokkerplanck.Problem{Settings: on(pde.Line(), 1e-6, []float64{0.3, 1, 2.5}), Drift: pde.Stack(line("0.3")), Noise: [][]pde.Func{{line("1")}}, Point: []float64{0},
		Exits: []fokkerplanck.Exit{{Name: "bound", Set: line("x >= 1 - t/2")}}}
	for _, frame := range framesOf(t, p) {
		flowtest.Honest(t, frame, "exit_rate.bound", wald(frame.Time), 1e-6)
		flowtest.Honest(t, frame, "exited.bound", quad.Fixed(wald, 0, frame.Time, 400, nil, 0), 1e-6)
	}
}

// From the centre of an absorbing disc, two halves of its rim take equal shares.
func TestSurvivalAndExitsSumToOne(t *testing.T) {
	p := fokkerplanck.Problem{Settings: on(pde.Plane(), 1e-5, []float64{0.1, 0.4}), Potential: plane("0"), Point: []float64{0, 0}, Exits: []fokkerplanck.Exit{
		{Name: "a", Set: plane("(x^2 + y^2 >= 1)*(x + 2*y > 0)")}, {Name: "b", Set: plane("(x^2 + y^2 >= 1)*(x + 2*y <= 0)")}}}
	for _, frame := range framesOf(t, p) {
		survival := 0.0
		for _, zero := range []float64{2.404825557695773, 5.520078110286311, 8.653727912911013, 11.79153443901428, 14.93091770848779} {
			survival += 2 * math.Exp(-zero*zero*frame.Time) / (zero * math.J1(zero))
		}
		flowtest.Honest(t, frame, "survival", survival, 1e-5)
		flowtest.Honest(t, frame, "exited.a", (1-survival)/2, 1e-5)
		if sum := frame.Value("survival") + frame.Value("exited.a") + frame.Value("exited.b"); math.Abs(sum-1) > 1e-11 || math.Abs(frame.Value("mass")-1) > 1e-11 {
			t.Errorf("t = %g: the shares sum to %.14g", frame.Time, sum)
		}
	}
}

func TestExitTakesWhatStartsInItAndWhatDriftsThere(t *testing.T) {
	p := fokkerplanck.Problem{Settings: on(pde.Line(), 1e-4, []float64{0, 0.5}), Drift: pde.Stack(line("-x")), Noise: [][]pde.Func{{line("0")}}, LogInitial: line("-2*(x - 2)^2"),
		Exits: []fokkerplanck.Exit{{Name: "sink", Set: line("x <= 1")}}}
	for _, frame := range framesOf(t, p) {
		flowtest.Honest(t, frame, "exited.sink", distuv.Normal{Mu: 2, Sigma: 0.5}.CDF(math.Exp(frame.Time)), 1e-4)
	}
}

// On a ring, an exit that ends at the seam absorbs from both sides.
func TestExitAtASeam(t *testing.T) {
	ring := fromZero(6)
	ring.Periodic[0] = true
	p := fokkerplanck.Problem{Settings: on(ring, 1e-6, []float64{2}), Potential: line("0"), Point: []float64{1}, Exits: []fokkerplanck.Exit{{Name: "r", Set: line("x >= 5")}}}
	survival := 0.0
	for k := math.Pi / 5; k < 6; k += 2 * math.Pi / 5 {
		survival += 0.8 / k * math.Sin(k) * math.Exp(-2*k*k)
	}
	flowtest.Honest(t, framesOf(t, p)[0], "survival", survival, 1e-6)
}

func TestGeneralDiffusionsAreRefused(t *testing.T) {
	type problem = fokkerplanck.Problem
	one, drift := plane("1"), pde.Stack(plane("-x"), plane("-y"))
	exits := func(texts ...string) func(*problem) {
		return func(p *problem) {
			for k, text := range texts {
				p.Exits = append(p.Exits, fokkerplanck.Exit{Name: fmt.Sprint("e", k), Set: plane("%s", text)})
			}
		}
	}
	strip := func(periodic [2]bool) pde.Domain {
		return pde.Domain{Dim: 2, Shape: mesh.Rectangle{Min: [2]float64{0, -inf}, Max: [2]float64{1, inf}}, Periodic: periodic}
	}
	for words, spoil := range map[string]func(*problem){
		"noise: it goes with a drift":         func(p *problem) { p.Noise = [][]pde.Func{{one}} },
		"takes the place of the temperature":  func(p *problem) { p.Potential, p.Drift, p.Noise, p.Temperature = nil, drift, [][]pde.Func{{one}}, 2 },
		"noise: the matrix has the wrong":     func(p *problem) { p.Potential, p.Drift, p.Noise = nil, drift, [][]pde.Func{{one, one}, {one}} },
		"not symmetric at (":                  func(p *problem) { p.Mobility = [][]pde.Func{{one, plane("0.1")}, {plane("0.2"), one}} },
		"negative in some direction at (":     func(p *problem) { p.Mobility = [][]pde.Func{{plane("50 - x^2")}} },
		"temperature: at t = 0.5":             func(p *problem) { p.Schedule = plane("0.5 - t") },
		"potential: it does not repeat":       func(p *problem) { p.Domain = strip([2]bool{true, false}) },
		"cannot have an infinite end":         func(p *problem) { p.Domain = strip([2]bool{false, true}) },
		"exits.e0: it holds nowhere":          exits("x^2 < -1"),
		"it holds the starting point (0.5, 0": exits("x > 0"),
		"exits.e1: it overlaps":               exits("x > 2", "y > 2"),
		"would collect an atom": func(p *problem) {
			p.Domain, p.Potential, p.Drift, p.Noise = strip([2]bool{}), nil, drift, [][]pde.Func{{plane("sqrt(x)")}}
		},
	} {
		p := problem{Settings: on(pde.Plane(), 1e-3, []float64{1}), Potential: plane("x^2 + y^2"), Point: []float64{0.5, 0}}
		spoil(&p)
		_, err := fokkerplanck.Solve(t.Context(), p)
		flowtest.Refused(t, err, words)
	}
}
