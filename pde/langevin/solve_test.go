package langevin

import (
	"context"
	"errors"
	"math"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/fempde/fempde/mesh"
	"github.com/fempde/fempde/pde"
)

func solve(t testing.TB, p Problem) *Solution {
	t.Helper()
	s, err := Solve(t.Context(), p)
	if err != nil {
		t.Fatal(err)
	}
	return s
}

func skipIfShort(t *testing.T) {
	if testing.Short() {
		t.Skip()
	}
}

// expectWithin checks that a number is right to the tolerance, and its estimate honest.
func expectWithin(t *testing.T, qs pde.Quantities, path string, want, tolerance float64) {
	t.Helper()
	q, ok := qs.Find(path)
	if miss := math.Abs(q.Value - want); !ok || miss > 3*q.Error+1e-9 || q.Role == pde.Held && miss > tolerance*q.Scale+1e-9 {
		t.Errorf("%s = %.9g ± %.1g, want %.9g", path, q.Value, q.Error, want)
	}
}

func TestGaussians(t *testing.T) {
	relaxing := twoOnTheLine(1.5, 0, 0.6)
	relaxing.start = square(0.3, 0.2, 0.2, 2.5)
	skew := square(1.5, 0, 0, 0, 0, 0.5, 0, 0, 0, 0, 1, 0.5, 0, 0, 0.5, 1)
	for name, c := range map[string]struct {
		gaussian
		tolerance float64
		times     []float64
		long      bool
	}{
		"riccati":  {twoOnTheLine(2, -0.8, 0.5), 1e-5, []float64{0, 0.2, 1.5}, true},
		"relaxing": {relaxing, 1e-4, []float64{0.25, 2}, false},
		"still":    {twoOnTheLine(2, 0, 0.01), 1e-4, []float64{0}, false},
		"stiff":    {twoOnTheLine(2, -0.8, 0.5), 1e-4, []float64{1, 150}, true},
		"sharp":    {twoOnTheLine(0.5, -0.35, 0.1), 1e-4, []float64{0.2, 1.5}, true},
		"three": {gaussian{dimension: 1, epsilon: 0.8, marginals: square(1, 0, 0, 0, 0.5, 0, 0, 0, 1.5),
			cost: square(1, -0.5, -0.5, -0.5, 1, -0.5, -0.5, -0.5, 1)}, 1e-4, []float64{0.25, 1}, true},
		"conditional": {twoOnThePlane(Conditional, skew), 2e-3, []float64{0.3}, true},
		"gradient":    {twoOnThePlane(Gradient, skew), 2e-3, []float64{0.3}, true},
	} {
		t.Run(name, func(t *testing.T) {
			if c.long {
				skipIfShort(t)
			}
			p := c.problem(c.tolerance, c.times...)
			s := solve(t, p)
			optimum := c.numbers(c.plan(), p.Probes)
			expectWithin(t, s.Report().Results, "optimal_cost", optimum["cost"], c.tolerance)
			expectWithin(t, s.Report().Results, "optimal_energy", optimum["energy"], c.tolerance)
			for k, frame := range s.Report().Frames {
				covariance := c.covariance(frame.Time)
				for path, want := range c.numbers(covariance, p.Probes) {
					expectWithin(t, frame.Quantities, path, want, c.tolerance)
				}
				if frame.Value("marginal_error") > 1e-12 || math.Abs(frame.Value("mass")-1) > 1e-12 || !(frame.Value("min_density") >= 0) {
					t.Errorf("frame %d: %v", k, frame.Quantities[:2])
				}
				expectField(t, s, k, normal(covariance).Prob, 2*c.tolerance)
			}
		})
	}
}

// expectField checks a frame's stored density, and that of a restored copy between the nodes.
func expectField(t *testing.T, s *Solution, frame int, exact func(x []float64) float64, tolerance float64) {
	t.Helper()
	fields, err := s.Fields(t.Context())
	if err != nil {
		t.Fatal(err)
	}
	miss, mass, between := 0.0, 0.0, [][]float64{}
	for i, density := range fields.Field(frame, "density") {
		x := fields.Points[i*fields.Dim:][:fields.Dim]
		miss, mass = miss+fields.Weights[i]*math.Abs(density-exact(x)), mass+fields.Weights[i]*density
		if i%97 == 0 {
			between = append(between, append([]float64{x[0] + 0.037}, x[1:]...))
		}
	}
	if claim := s.Report().Frames[frame].Value("field_error"); miss > tolerance || miss > 3*claim+tolerance/10 || math.Abs(mass-1) > 1e-12 {
		t.Errorf("frame %d: the stored density is off by %.1g, claims %.1g and has mass %g", frame, miss, claim, mass)
	}
	restored, err := Restore(*s.problem, s.Report(), s.State())
	if err != nil {
		t.Fatal(err)
	}
	values, err := restored.Evaluate(t.Context(), pde.PointsOf(between...), fields.Times[frame])
	if err != nil {
		t.Fatal(err)
	}
	peak := exact(make([]float64, fields.Dim))
	for i, x := range between {
		if got := values.Field("density")[i]; !(math.Abs(got-exact(x)) < tolerance*peak) {
			t.Fatalf("frame %d: the density at %v is %g, want %g", frame, x, got, exact(x))
		}
	}
}

func potential(u func(x float64) float64) Marginal {
	return Marginal{Potential: pde.Pointwise(func(x, _, _ float64) float64 { return u(x) })}
}

func plane(f func(x, y float64) float64) pde.Func {
	return pde.Pointwise(func(x, y, _ float64) float64 { return f(x, y) })
}

func parabola(x float64) float64 { return x * x / 2 }

// wells couples a double well to a Gaussian.
func wells(times ...float64) Problem {
	p := Problem{Epsilon: 0.5, Marginals: []Marginal{potential(func(x float64) float64 { return (x*x-1)*(x*x-1) + 0.2*x }), potential(parabola)}}
	p.Time = pde.Time{End: slices.Max(times), Outputs: times}
	return p
}

// The fall of the divergence, by Simpson's rule over frames, is ε∫Ī dt.
func TestDissipationIdentity(t *testing.T) {
	p := wells(0.2, 0.225, 0.25, 0.275, 0.3)
	p.Tolerance = 1e-5
	frames, dissipated := solve(t, p).Report().Frames, 0.0
	for k, weight := range []float64{1, 4, 2, 4, 1} {
		dissipated += p.Epsilon * weight * 0.025 / 3 * frames[k].Value("projected_fisher")
	}
	if fall := frames[0].Value("kl") - frames[4].Value("kl"); math.Abs(fall-dissipated) > 1e-5 {
		t.Errorf("kl falls by %g, but ε∫Ī dt is %g", fall, dissipated)
	}
}

func TestLongRunEndsAtThePlan(t *testing.T) {
	for name, c := range map[string]struct{ end, step float64 }{"explicit": {10, 0}, "implicit": {1e4, 0}, "fixed steps": {500, 5}} {
		p := wells(0, 0.5, 1, c.end)
		p.Mesh.Cells, p.Time.Step, p.Tolerance = []int{14, 16}, c.step, 1e-8
		s := solve(t, p)
		fields, _ := s.Fields(t.Context())
		frames := s.Report().Frames
		for k, frame := range frames[1:] {
			if frame.Value("marginal_error") > 1e-12 || !(frame.Value("min_density") >= 0) ||
				!(frame.Value("energy") < frames[k].Value("energy") && frame.Value("drift_error") < frames[k].Value("drift_error")) {
				t.Errorf("%s: frame %d is %v", name, k+1, frame.Quantities)
			}
		}
		first, last := s.Pair(0, 0, 1), s.Pair(3, 0, 1)
		for i := range first.X {
			change := 0.0
			for j, width := range first.YWidths {
				change += width * (last.Density[i*len(last.Y)+j] - first.Density[i*len(last.Y)+j])
			}
			if math.Abs(change) > 1e-12 {
				t.Errorf("%s: the marginal at %g changes by %g", name, first.X[i], change)
			}
		}
		gap := distance(fields.Field(3, "density"), fields.Extra["plan"].Floats, fields.Weights)
		if gap > 1e-8 || frames[3].Value("drift_error") > 1e-13 || s.Report().HasErrors {
			t.Errorf("%s: the end is %g from the plan, with a drift error of %g", name, gap, frames[3].Value("drift_error"))
		}
	}
}

// With marginals whose axes are the coordinates', the conditional drift is a gradient.
func TestProjectionsAgreeOnlyOnGradients(t *testing.T) {
	skipIfShort(t)
	for _, shear := range []float64{0, 0.5} {
		var costs [2]float64
		for k, projection := range []Projection{Conditional, Gradient} {
			p := twoOnThePlane(projection, square(1.5, 0, 0, 0, 0, 0.5, 0, 0, 0, 0, 1, shear, 0, 0, shear, 1)).problem(1e-2, 0.2)
			p.Mesh.Cells = []int{14}
			costs[k] = solve(t, p).Report().Frames[0].Value("cost")
		}
		if gap := math.Abs(costs[0] - costs[1]); gap > 2e-5 && shear == 0 || gap < 2e-4 && shear > 0 {
			t.Errorf("shear %g: the costs are %v", shear, costs)
		}
	}
}

func TestPotentialsAgainstTheClosedForm(t *testing.T) {
	g := twoOnTheLine(2, 0, 0.5)
	fields, _ := solve(t, g.problem(1e-6, 0)).Fields(t.Context())
	plan := normal(g.plan())
	for i, got := range fields.Extra["plan"].Floats {
		x := fields.Points[2*i:][:2]
		exponent := (fields.Extra["phi"].Floats[i] + fields.Extra["psi"].Floats[i] - parabola(x[0]-x[1])) / g.epsilon
		if want := plan.Prob(x); math.Abs(got-want) > 1e-8 || math.Abs(math.Exp(exponent)*normal(g.marginals).Prob(x)-want) > 1e-8 {
			t.Fatalf("at %v the plan is %g, want %g", x, got, want)
		}
	}
}

// Marginals with kinks and walls are kept, so their moments are known at all times.
func TestKinksAndWalls(t *testing.T) {
	skipIfShort(t)
	p := Problem{Epsilon: 0.7, Marginals: []Marginal{
		marginalOf("3*abs(x - 0.3) + x"),
		marginalOf("-log((x > -1)*(x < 2))"),
	}}
	p.Time, p.Tolerance = pde.Time{End: 0.3, Outputs: []float64{0, 0.3}}, 1e-4
	p.Probes = pde.PointsOf([]float64{0.31, 1.99})
	p.Observables = []pde.Observable{
		{Name: "x", Func: plane(func(x, _ float64) float64 { return x })},
		{Name: "yy", Func: plane(func(_, y float64) float64 { return y * y })},
	}
	frames := solve(t, p).Report().Frames
	expectWithin(t, frames[0].Quantities, "probes.density.0", 4.0/9*math.Exp(-0.04), p.Tolerance)
	expectWithin(t, frames[1].Quantities, "observables.x", 0.05, p.Tolerance)
	expectWithin(t, frames[1].Quantities, "observables.yy", 1, p.Tolerance)
}

// From a start that is uniform on a square, R = ln(P/π) has the slope (x − ρy)/(1 − ρ²)
// in x, where ρ is the plan's correlation. Only its part in y is left by the projection.
func TestFisherInformationOfABox(t *testing.T) {
	p := twoOnTheLine(1, 0, 1.5).problem(1e-5, 0)
	p.LogInitial = pde.MustFormula("log(max(abs(x), abs(y)) < 1)", "x", "y")
	const rho = 0.5
	const slope = rho / (1 - rho*rho)
	expectWithin(t, solve(t, p).Report().Frames[0].Quantities, "projected_fisher", 2./3*slope*slope, p.Tolerance)

	// A jump across x = 0 that only some values of y have makes it infinite.
	p.LogInitial = pde.MustFormula("(x > 0)*(y > 0) - (x^2 + y^2)/2", "x", "y")
	if q, found := solve(t, p).Report().Frames[0].Find("projected_fisher"); found {
		t.Errorf("a torn start has %+v", q)
	}
}

// The references come from spectral elements for P/(μ⊗ν), written apart from this package.
func TestMarginalsThatAreNotGaussian(t *testing.T) {
	beta := func(a, b float64) Marginal {
		return potential(func(x float64) float64 { return -(a-1)*math.Log(max(0, x)) - (b-1)*math.Log(max(0, 1-x)) })
	}
	for name, c := range map[string]struct {
		marginals []Marginal
		epsilon   float64
		probe     []float64
		want      map[string]float64
	}{
		"beta": {[]Marginal{beta(2, 5), beta(2, 2)}, 0.05, []float64{0.2, 0.4},
			map[string]float64{"cost": 0.050235958, "energy": 0.052562489, "kl": 0.050890413, "probes.density.0": 3.8318203}},
		"subbotin": {[]Marginal{marginalOf("abs(x)^1.5"), potential(parabola)}, 1, []float64{1, 1},
			map[string]float64{"cost": 0.60439083, "energy": 0.65472877, "kl": 0.078777037, "probes.density.0": 0.069056019}},
	} {
		p := Problem{Marginals: c.marginals, Epsilon: c.epsilon}
		p.Time, p.Probes = pde.Time{End: 0.2, Outputs: []float64{0.2}}, pde.PointsOf(c.probe)
		report := solve(t, p).Report()
		for path, want := range c.want {
			expectWithin(t, report.Frames[0].Quantities, path, want, pde.DefaultTolerance)
		}
		if report.Unknowns > 10_000 {
			t.Errorf("%s takes %d unknowns", name, report.Unknowns)
		}
	}
}

func TestHopelessRunsGiveUpAtOnce(t *testing.T) {
	for advice, spoil := range map[string]func(p *Problem){
		"rounding hides the energy": func(p *Problem) { p.Epsilon = 1e300 },
		"lower time.end":            func(p *Problem) { p.Time = pde.Time{End: 1e300} },
		"looser tolerance":          func(p *Problem) { *p = twoOnTheLine(1, 0, 0.007).problem(1e-4, 2) },
	} {
		if advice == "looser tolerance" && testing.Short() {
			continue
		}
		p := wells(1)
		spoil(&p)
		ctx, cancel := context.WithCancel(t.Context())
		p.Progress = func(stage string, _ float64) {
			if strings.HasPrefix(stage, "stepping") {
				cancel()
			}
		}
		if _, err := Solve(ctx, p); !errors.As(err, new(*pde.ToleranceError)) || !strings.Contains(err.Error(), advice) {
			t.Errorf("want the advice %q, got %v", advice, err)
		}
		cancel()
	}
}

func indicator(holds bool) float64 {
	if holds {
		return 1
	}
	return 0
}

func TestCostWithAKink(t *testing.T) {
	skipIfShort(t)
	p := Problem{Epsilon: 1, Cost: pde.MustFormula("abs(x - y)", "x", "y"),
		Marginals: []Marginal{potential(parabola), potential(func(y float64) float64 { return y * y })}}
	p.Time, p.Probes = pde.Time{End: 0.1, Outputs: []float64{0, 0.1}}, pde.PointsOf([]float64{0.2, 0.2})
	expectWithin(t, solve(t, p).Report().Frames[0].Quantities, "cost", math.Sqrt(3/math.Pi), pde.DefaultTolerance)
}

func TestObservableWithAJump(t *testing.T) {
	skipIfShort(t)
	g := twoOnTheLine(2, -0.8, 0.5)
	p := g.problem(1e-4, 0.5)
	p.Observables = []pde.Observable{{Name: "quadrant", Func: plane(func(x, y float64) float64 { return indicator(x > 0 && y > 0) })},
		{Name: "tail", Func: plane(func(x, _ float64) float64 { return indicator(x > 0.3) })}}
	want := 0.25 + math.Asin(g.covariance(0.5).At(0, 1)/math.Sqrt2)/(2*math.Pi)
	frame := solve(t, p).Report().Frames[0]
	expectWithin(t, frame.Quantities, "observables.quadrant", want, p.Tolerance)
	expectWithin(t, frame.Quantities, "observables.tail", math.Erfc(0.3/math.Sqrt2)/2, p.Tolerance)
}

func TestOrderOnFixedMeshes(t *testing.T) {
	skipIfShort(t)
	g := twoOnTheLine(2, -0.8, 0.5)
	var misses []float64
	for _, cells := range []int{64, 128} {
		p := g.problem(1e-6, 0.3)
		p.Mesh.Cells, p.Exact.LogDensity = []int{cells}, form(-0.5, inverse(g.covariance(0.3)))
		misses = append(misses, solve(t, p).Report().Frames[0].Value("exact_errors.density"))
	}
	if order := math.Log2(misses[0] / misses[1]); !(math.Abs(order-2) < 0.1) {
		t.Errorf("errors %v have order %g", misses, order)
	}
}

func TestCoarseMeshSaysSo(t *testing.T) {
	p := twoOnTheLine(1, 0, 1e-4).problem(1e-4, 0)
	p.Mesh.Size = 0.2
	if notes := solve(t, p).Report().Notes; len(notes) == 0 || !strings.Contains(notes[len(notes)-1], "cannot resolve") {
		t.Errorf("the notes are %q", notes)
	}
}

func TestRefusals(t *testing.T) {
	for word, spoil := range map[string]func(p *Problem){
		"marginals.1: ":    func(p *Problem) { p.Marginals[1] = potential(func(y float64) float64 { return y }) },
		"not zero or a":    func(p *Problem) { p.Epsilon = -0.1 },
		"the gradients":    func(p *Problem) { p.Epsilon = 0 },
		"the highest":      func(p *Problem) { p.Mesh.Degree = 9 },
		"finite energy":    func(p *Problem) { p.Cost = plane(func(_, y float64) float64 { return math.Exp(y * y) }) },
		"cost is +Inf":     func(p *Problem) { p.Cost = plane(func(x, y float64) float64 { return -math.Log(indicator(x > y)) }) },
		"memory limit":     func(p *Problem) { p.Mesh.Cells = []int{100_000} },
		"raise epsilon":    func(p *Problem) { p.Epsilon = 1e-7 },
		"initial: ":        func(p *Problem) { p.LogInitial = plane(func(x, _ float64) float64 { return -x * x }) },
		"no default cost":  func(p *Problem) { p.Marginals = append(p.Marginals, potential(parabola)) },
		"whole spaces":     func(p *Problem) { p.Domain = pde.Within(mesh.Disc{Radius: 1}) },
		"observables.root": func(p *Problem) { p.Observables = []pde.Observable{{Name: "root", Func: plane(math.Pow)}} },
		"density is not integrable": func(p *Problem) {
			p.Marginals, p.Cost = append(p.Marginals, potential(parabola)), plane(math.Hypot)
			p.LogInitial = plane(func(x, y float64) float64 { return -x*x - y*y })
		},
	} {
		p := wells(1)
		spoil(&p)
		if _, err := Solve(t.Context(), p); !errors.As(err, new(*pde.InputError)) || !strings.Contains(err.Error(), word) {
			t.Errorf("want a refusal with %q, got %v", word, err)
		}
	}
}

func TestInterruptedRunKeepsItsFrames(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	p := wells(0.1, 2)
	p.Progress = func(_ string, done float64) {
		if done > 0.5 {
			cancel()
		}
	}
	s, err := Solve(ctx, p)
	if !errors.As(err, new(*pde.ToleranceError)) || s == nil || len(s.Report().Frames) != 1 || s.Report().Converged {
		t.Fatalf("got %v, %v", s, err)
	}
	if fields, err := s.Fields(t.Context()); err != nil || len(fields.Frames) != 1 {
		t.Errorf("got fields %v", err)
	}
}

func TestThreadsDoNotMatter(t *testing.T) {
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(0))
	p := wells(0.0002)
	p.Mesh.Cells = []int{300}
	var densities [][]float64
	for _, threads := range []int{1, 3} {
		runtime.GOMAXPROCS(threads)
		densities = append(densities, solve(t, p).State()["density"].Floats)
	}
	if !slices.Equal(densities[0], densities[1]) {
		t.Error("the densities differ")
	}
}

func BenchmarkSolve(b *testing.B) {
	rough := wells(0.2, 1.5)
	rough.Observables = []pde.Observable{{Name: "order", Func: plane(func(x, y float64) float64 { return indicator(x > y) })}}
	for name, p := range map[string]Problem{
		"wells": wells(0.2, 0.6, 1.5),
		"rough": rough,
		"long":  twoOnTheLine(0.5, 0, 0.05).problem(1e-4, 1, 100),
		"plane": twoOnThePlane(Gradient, square(2, 0, 0, 0, 0, 0.5, 0, 0, 0, 0, 1.25, 0.75, 0, 0, 0.75, 1.25)).problem(1e-3, 0.3, 1),
	} {
		p.NumbersOnly = true
		b.Run(name, func(b *testing.B) {
			for b.Loop() {
				solve(b, p)
			}
		})
	}
}
