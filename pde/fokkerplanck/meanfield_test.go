package fokkerplanck_test

import (
	"context"
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"
	"testing"

	"gonum.org/v1/gonum/integrate/quad"

	"github.com/fempde/fempde/pde"
	"github.com/fempde/fempde/pde/fokkerplanck"
	"github.com/fempde/fempde/pde/internal/flow/flowtest"
)

// withMeans returns a formula on the line that may use the means m and v.
func withMeans(text string) pde.Func {
	f, err := pde.FormulaWithMeans(text, []string{"m", "v"}, "x")
	if err != nil {
		panic(err)
	}
	return f
}

// Langevin's dynamics, preconditioned by its own variance, has v′ = 2v(1 − v).
func Example_means() {
	formula := func(text string) pde.Func {
		f, err := pde.FormulaWithMeans(text, []string{"m", "v"}, "x")
		if err != nil {
			panic(err)
		}
		return f
	}
	solution, err := fokkerplanck.Solve(context.Background(), fokkerplanck.Problem{
		Settings:  pde.Settings{Domain: pde.Line(), Time: pde.Time{End: 1, Outputs: []float64{1}}, Tolerance: 1e-6},
		Means:     pde.Means{{Name: "v", Func: formula("(x - m)^2")}, {Name: "m", Func: formula("x")}},
		Potential: formula("x^2/2"), Mobility: [][]pde.Func{{formula("v")}}, LogInitial: formula("-2*(x - 3)^2"),
	})
	if err != nil {
		panic(err)
	}
	fmt.Printf("%.5f %.5f\n", solution.Report().Frames[0].Value("means.v"), 1/(1+3*math.Exp(-2)))
	// Output: 0.71123 0.71123
}

func TestQuadraticInteractionIsAMean(t *testing.T) {
	p := fokkerplanck.Problem{Settings: on(pde.Line(), 1e-7, []float64{0.7, 6}, "x", "x^4"), Temperature: 0.3, LogInitial: line("-2*(x - 0.3)^2")}
	p.Probes = pde.PointsOf([]float64{0.5})
	q := p
	p.Potential, p.Interaction = line("x^4/4 - x^2/2"), line("x^2")
	q.Potential, q.Means = withMeans("x^4/4 - x^2/2 + (x - m)^2"), pde.Means{{Name: "m", Func: line("x")}}
	q.Observables = append(q.Observables[:2:2], pde.Observable{Name: "twice", Func: withMeans("x + m")})
	var velocities [2]float64
	var frames [2][]pde.Frame
	for k, p := range []fokkerplanck.Problem{p, q} {
		solution := flowtest.Solve(t, fokkerplanck.Solve, p)
		restored, err := fokkerplanck.Restore(p, solution.Report(), solution.State())
		if err != nil {
			t.Fatal(err)
		}
		values, err := restored.Evaluate(t.Context(), p.Probes, 0.7)
		if err != nil {
			t.Fatal(err)
		}
		frames[k], velocities[k] = solution.Report().Frames, values.Field("velocity")[0]
		if m := frames[k][0].Value("observables.x"); math.Abs(velocities[k]-(0.375-2*(0.5-m)-0.3*values.Field("score")[0])) > 1e-6 {
			t.Errorf("the velocity is %g", velocities[k])
		}
	}
	for f, frame := range frames[0] {
		for _, path := range []string{"observables.x", "observables.x^4", "probes.density.0"} {
			flowtest.Honest(t, frames[1][f], path, frame.Value(path), 2e-7)
		}
		flowtest.Honest(t, frames[1][f], "means.m", frame.Value("observables.x"), 2e-7)
		flowtest.Honest(t, frames[1][f], "observables.twice", 2*frame.Value("observables.x"), 2e-7)
	}
}

func TestFreeEnergyFallsByTheDissipation(t *testing.T) {
	const count, span = 10, 0.2
	times, weights := make([]float64, count), make([]float64, count)
	quad.Legendre{}.FixedLocations(times, weights, 0, span)
	for name, add := range map[string]func(*fokkerplanck.Problem){
		"a kink": func(p *fokkerplanck.Problem) { p.Interaction = line("exp(-abs(x))") },
		"a logarithm": func(p *fokkerplanck.Problem) {
			p.Interaction, p.Conserve = line("-log(abs(x))/4"), []pde.Func{line("x")}
		},
		"all at once": func(p *fokkerplanck.Problem) {
			p.Interaction, p.BirthDeath, p.Conserve = line("-exp(-x^2)"), 0.7, []pde.Func{line("tanh(x)")}
			p.Means, p.Mobility = pde.Means{{Name: "v", Func: line("x^2")}}, [][]pde.Func{{withMeans("v + sin(x)/4")}}
		},
	} {
		t.Run(name, func(t *testing.T) {
			p := fokkerplanck.Problem{Settings: on(pde.Line(), 1e-6, append(append([]float64{0}, times...), span)), Temperature: 0.5, Potential: line("x^2/2 + cos(2*x)/4"), LogInitial: line("-(x - 0.6)^2")}
			slices.Sort(p.Time.Outputs)
			add(&p)
			frames, fall := framesOf(t, p), 0.0
			for k, weight := range weights {
				fall += weight * frames[1+k].Value("dissipation")
			}
			if got := frames[0].Value("free_energy") - frames[count+1].Value("free_energy"); !(math.Abs(got-fall) < 3e-6 && fall > 0.01) {
				t.Errorf("the free energy falls by %.8g, and the dissipation adds up to %.8g", got, fall)
			}
		})
	}
}

// Under χ ln|d| in the plane, d E|x|²/dt = 4T − χ. Past χ = 4T the density blows up before that reaches zero.
func TestKellerSegelFollowsItsVirialLaw(t *testing.T) {
	if testing.Short() {
		t.Skip()
	}
	p := fokkerplanck.Problem{Settings: on(pde.Plane(), 1e-4, []float64{0.1, 0.6}, "x^2 + y^2"), Potential: plane("0"), Interaction: plane("3*log(hypot(x, y))"), LogInitial: plane("-x^2/2 - y^2")}
	for _, frame := range framesOf(t, p) {
		flowtest.Honest(t, frame, "observables.x^2 + y^2", 1.5+frame.Time, 1e-4)
	}
	p.Interaction, p.Tolerance = plane("8*log(hypot(x, y))"), 1e-2
	solution, err := fokkerplanck.Solve(t.Context(), p)
	_, text, _ := strings.Cut(fmt.Sprint(err), "blows up at about t = ")
	var when float64
	if _, _ = fmt.Sscanf(text, "%g", &when); !errors.As(err, new(*pde.ToleranceError)) || !(when > 0.1 && when < 1.5/4) || len(solution.Report().Frames) != 1 {
		t.Fatalf("got %v", err)
	}
	flowtest.Honest(t, solution.Report().Frames[0], "observables.x^2 + y^2", 1.1, 1e-2)
}

func TestStatisticsAreConservedToRoundOff(t *testing.T) {
	p := fokkerplanck.Problem{Settings: on(pde.Line(), 1e-5, []float64{0, 0.3, 10, 1e6}, "x", "x^2", "x^4"), Temperature: 0.5,
		Potential: line("x^2 + x"), Conserve: []pde.Func{line("x"), line("x^2")}, LogInitial: line("logsumexp(-2*x^2, -2*(x - 2)^2)")}
	frames := framesOf(t, p)
	for _, frame := range frames {
		for _, path := range []string{"observables.x", "observables.x^2"} {
			if drift := frame.Value(path) - frames[0].Value(path); !(math.Abs(drift) < 1e-12) {
				t.Errorf("by t = %g, %s has changed by %.1g", frame.Time, path, drift)
			}
		}
	}
	// The limit is the Gaussian with the start's mean 1 and variance 5/4.
	flowtest.Honest(t, frames[3], "observables.x^4", 1+6*1.25+3*1.25*1.25, 1e-5)
}

// With next to no mobility, birth and death give ρ ∝ ρ₀^θ π^(1 − θ), where θ = exp(−αTt).
func TestBirthsFillAWellFromAFarTail(t *testing.T) {
	potential := func(x float64) float64 { return (x*x - 9) * (x*x - 9) / 8 }
	p := fokkerplanck.Problem{Settings: on(pde.Line(), 1e-6, []float64{2, 3}, "x"), Potential: line("(x^2 - 9)^2/8"), BirthDeath: 2,
		Mobility: [][]pde.Func{{line("0")}}, LogInitial: line("-5*(x + 3)^2")}
	for _, frame := range framesOf(t, p) {
		theta := math.Exp(-2 * frame.Time)
		moment := func(k float64) float64 {
			return quad.Fixed(func(x float64) float64 { return math.Pow(x, k) * math.Exp(-5*theta*(x+3)*(x+3)-(1-theta)*potential(x)) }, -7, 7, 400, nil, 0)
		}
		flowtest.Honest(t, frame, "observables.x", moment(1)/moment(0), 1e-6)
	}
}

// A Gaussian's precision a then has a′ = 2a(1 − a) + α(1 − a).
func TestBirthsHastenDiffusion(t *testing.T) {
	for _, dim := range []int{1, 2} {
		names := []string{"x", "y"}[:dim]
		square := strings.Join(names, "^2 + ") + "^2"
		p := fokkerplanck.Problem{Settings: on(pde.Domain{Dim: dim}, 1e-4, []float64{0.2}, "x^2"), BirthDeath: 1,
			Potential: pde.MustFormula("("+square+")/2", names...), LogInitial: pde.MustFormula("-2*("+square+")", names...)}
		ratio := math.Exp(-0.6) / 3 // of a − 1 to 2a + 1
		flowtest.Honest(t, framesOf(t, p)[0], "observables.x^2", (1-2*ratio)/(1+ratio), 1e-4)
	}
}

func TestLeavingAnUnstableStateIsNoAnswer(t *testing.T) {
	p := fokkerplanck.Problem{Settings: on(pde.Line(), 1e-4, []float64{300}, "x"), Temperature: 0.2, LogInitial: line("-x^2"),
		Potential: withMeans("x^4/4 - x*m"), Means: pde.Means{{Name: "m", Func: line("x")}}}
	solution, err := fokkerplanck.Solve(t.Context(), p)
	if err == nil {
		flowtest.Honest(t, solution.Report().Frames[0], "observables.x", 0, 1e-4)
	} else if !errors.As(err, new(*pde.ToleranceError)) {
		t.Fatal(err)
	}
}

// Kuramoto's oscillators end with the order r = I₁(5r)/I₀(5r), from however faint a start.
func TestLongStepsDoNotDampAnInstability(t *testing.T) {
	ring := fromZero(2 * math.Pi)
	ring.Periodic[0] = true
	order := 1.0
	for range 50 {
		moment := func(k float64) float64 {
			return quad.Fixed(func(x float64) float64 { return math.Cos(k*x) * math.Exp(5*order*math.Cos(x)) }, 0, math.Pi, 40, nil, 0)
		}
		order = moment(1) / moment(0)
	}
	p := fokkerplanck.Problem{Settings: on(ring, 1e-4, []float64{200}, "cos(x)"), Temperature: 0.4, Potential: line("0"), Interaction: line("-2*cos(x)"), LogInitial: line("1e-7*cos(x)")}
	flowtest.Honest(t, framesOf(t, p)[0], "observables.cos(x)", order, 1e-4)
}

// Thin shells at ±1 add ∫W∗ρ ρ/2 = ∫W·(ρ∗ρ)(1)/2 to the free energy, and ρ∗ρ is N(0, 2).
func TestAThinShellOfAKernelIsFound(t *testing.T) {
	p := fokkerplanck.Problem{Settings: on(pde.Line(), 1e-4, []float64{0, 0.01}), Potential: line("0"), LogInitial: line("-x^2/2"),
		Interaction: line("1000*(exp(-((x - 1)/0.0002)^2) + exp(-((x + 1)/0.0002)^2))")}
	flowtest.Honest(t, framesOf(t, p)[0], "free_energy", 0.1*math.Exp(-0.25)-math.Log(2*math.Pi*math.E)/2, 1e-4)
}

func TestAStartAtRestStaysThere(t *testing.T) {
	p := fokkerplanck.Problem{Settings: on(pde.Line(), 1e-4, []float64{3}, "x^2"), Potential: line("x^2/2"), BirthDeath: 1, LogInitial: line("-x^2/2")}
	frame := framesOf(t, p)[0]
	flowtest.Honest(t, frame, "observables.x^2", 1, 1e-4)
	flowtest.Honest(t, frame, "kl", 0, 1e-4)
}

func TestMeanFieldsAreRefused(t *testing.T) {
	type problem = fokkerplanck.Problem
	means := func(m, v string) func(*problem) {
		return func(p *problem) {
			p.Means = pde.Means{{Name: "m", Func: withMeans(m)}, {Name: "v", Func: withMeans(v)}}
		}
	}
	kernel := func(text string) func(*problem) { return func(p *problem) { p.Interaction = line("%s", text) } }
	for words, spoil := range map[string]func(*problem){
		"in the cycle m → v → m":         means("x + v", "x*m"),
		"means.v: at t = 0, its expect":  means("x", "exp(2*x^2)"),
		"interaction: it is not even":    kernel("cos(x - 0.001)"),
		"interaction: it is undefined":   kernel("log(x)"),
		"more singular than the log":     kernel("abs(x)^-0.1"),
		"statistic 3 depends on those":   func(p *problem) { p.Conserve = []pde.Func{line("x"), line("x^2"), line("(x - 1)^2")} },
		"statistic 1 has no gradient":    func(p *problem) { p.Conserve = []pde.Func{line("x > 0")} },
		"birth_death: it goes with a po": func(p *problem) { p.Potential, p.Drift, p.BirthDeath = nil, pde.Stack(line("-x")), 1 },
		"does not repeat along a periodic axis": func(p *problem) {
			p.Domain, p.Potential, p.Interaction = fromZero(6), line("0"), line("cos(x)")
			p.Domain.Periodic[0] = true
		},
		"the means have made the temperature": func(p *problem) {
			means("x - 0.5", "1")(p)
			p.Schedule = withMeans("m")
		},
	} {
		p := problem{Settings: on(pde.Line(), 1e-3, []float64{2}), Potential: line("x^2/2"), LogInitial: line("-(x - 1)^2")}
		spoil(&p)
		_, err := fokkerplanck.Solve(t.Context(), p)
		flowtest.Refused(t, err, words)
	}
}
