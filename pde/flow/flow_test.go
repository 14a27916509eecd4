package flow_test

import (
	"math"
	"testing"

	"github.com/fempde/fempde/mesh"
	"github.com/fempde/fempde/pde"
	"github.com/fempde/fempde/pde/flow"
	"github.com/fempde/fempde/pde/internal/flow/flowtest"
)

func settings(domain pde.Domain, end float64, observables ...pde.Observable) pde.Settings {
	return pde.Settings{Domain: domain, Time: pde.Time{End: end, Outputs: []float64{end}}, Observables: observables, NumbersOnly: true}
}

// Under a constant matrix K, even a singular one, and a drift b, the covariance grows by 2Kt and the mean by bt.
func TestMatrixAndDrift(t *testing.T) {
	for _, xy := range []float64{0.3, 1} {
		frame := flowtest.Solve(t, flow.Solve, flow.Problem{Settings: settings(pde.Plane(), 2, flowtest.Observables("x*y", "y^2")...), LogInitial: flowtest.Plane("-(x^2 + y^2)/2"),
			Diffusion: pde.Stack(flowtest.Plane("2"), flowtest.Plane("%v", xy), flowtest.Plane("0.5")), Drift: pde.Stack(flowtest.Plane("1"), flowtest.Plane("t"))}).Report().Frames[0]
		flowtest.Honest(t, frame, "observables.x*y", 4*xy+2*2, 1e-4)
		flowtest.Honest(t, frame, "observables.y^2", 1+2+4, 1e-4)
	}
}

// A matrix that varies leaves exp(−V) as the equilibrium.
func TestMatrixKeepsTheEquilibrium(t *testing.T) {
	frame := flowtest.Solve(t, flow.Solve, flow.Problem{Settings: settings(pde.Plane(), 1e9, flowtest.Observables("x*y")...), LogInitial: flowtest.Plane("-(x - 1)^2 - y^2"),
		Potential: flowtest.Plane("x^2/2 + (y - x)^2"), Diffusion: pde.Stack(flowtest.Plane("1 + 0.5*tanh(y)"), flowtest.Plane("0.4"), flowtest.Plane("1.5 + 0.5*sin(x)"))}).Report().Frames[0]
	flowtest.Honest(t, frame, "observables.x*y", 1, 1e-4)
	flowtest.Honest(t, frame, "free_energy", -math.Log(math.Sqrt2*math.Pi), 1e-4)
}

// exp(−x²/2) is the ground state of Δ − x², with the eigenvalue −1.
func TestReactionChangesTheMass(t *testing.T) {
	solution, err := flow.Solve(t.Context(), flow.Problem{Settings: settings(pde.Line(), 3), LogInitial: pde.MustFormula("-x^2/2", "x"), Reaction: pde.MustFormula("-x^2", "x")})
	if err != nil {
		t.Fatal(err)
	}
	flowtest.Honest(t, solution.Report().Frames[0], "mass", math.Exp(-3), 1e-4)
}

// A confined porous medium comes to rest at ρ = (a² − x²)/4, with a³ = 3.
func TestConfinedPorousMediumOnTheLine(t *testing.T) {
	frame := flowtest.Solve(t, flow.Solve, flow.Problem{Settings: settings(pde.Line(), 20, pde.Observable{Name: "xx", Func: pde.MustFormula("x^2", "x")}),
		Energy: pde.MustFormula("rho^2", "rho"), Potential: pde.MustFormula("x^2/2", "x"), LogInitial: pde.MustFormula("log(max(0, 1 - (x - 0.5)^2))", "x")}).Report().Frames[0]
	flowtest.Honest(t, frame, "observables.xx", math.Cbrt(9)/5, 1e-4)
}

// With the mobility ρ(1 − ρ) and the entropy of both phases, the equilibrium is Fermi and Dirac's.
func TestExclusion(t *testing.T) {
	p := flow.Problem{Settings: settings(pde.Within(mesh.Interval{Min: -1, Max: 1}), 30), LogInitial: pde.MustFormula("0", "x"), Potential: pde.MustFormula("3*x", "x"),
		Mobility: pde.MustFormula("r*(1 - r)", "r"), Energy: pde.MustFormula("r*log(r) + (1 - r)*log(1 - r)", "r")}
	p.Probes = pde.PointsOf([]float64{0.4})
	solved := flowtest.Solve(t, flow.Solve, p)
	flowtest.Honest(t, solved.Report().Frames[0], "probes.density.0", 1/(1+math.Exp(1.2)), 1e-4)
	restored, err := flow.Restore(p, solved.Report(), solved.State())
	if err != nil {
		t.Fatal(err)
	}
	if values, err := restored.Evaluate(t.Context(), pde.Points{{0.4, 2}}, 30); err != nil || math.Abs(values.Field("velocity")[0]) > 1e-3 || values.Inside[1] {
		t.Errorf("got %v, %v", values, err)
	}
}

func TestRefusals(t *testing.T) {
	for words, change := range map[string]func(p *flow.Problem){
		"flow.potential":       func(p *flow.Problem) { p.Potential = flowtest.Bowl() },
		"jumps":                func(p *flow.Problem) { p.Potential = flowtest.Plane("x > y") },
		"in the density alone": func(p *flow.Problem) { p.Mobility = flowtest.Plane("x") },
		"not convex":           func(p *flow.Problem) { p.Energy = pde.MustFormula("-rho^2", "rho") },
		"must not be negative": func(p *flow.Problem) { p.Mobility = pde.MustFormula("rho - 1", "rho") },
		"positive semidefinite": func(p *flow.Problem) {
			p.Diffusion = pde.Stack(flowtest.Plane("1"), flowtest.Plane("2"), flowtest.Plane("1"))
		},
		"undefined":         func(p *flow.Problem) { p.Drift = pde.Stack(flowtest.Plane("sqrt(x)"), flowtest.Plane("0")) },
		"degrees 1 to 8":    func(p *flow.Problem) { p.Mesh.Degree = 9 },
		"exactly one start": func(p *flow.Problem) { p.LogInitial = nil },
	} {
		p := flow.Problem{Settings: settings(pde.Plane(), 1), LogInitial: flowtest.Plane("-x^2 - y^2")}
		change(&p)
		_, err := flow.Solve(t.Context(), p)
		flowtest.Refused(t, err, words)
	}
}
