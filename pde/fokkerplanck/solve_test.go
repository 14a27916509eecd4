package fokkerplanck_test

import (
	"context"
	"errors"
	"fmt"
	"math"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/fempde/fempde/mesh"
	"github.com/fempde/fempde/mesh/gmsh"
	"github.com/fempde/fempde/pde"
	"github.com/fempde/fempde/pde/evolve"
	"github.com/fempde/fempde/pde/fokkerplanck"
	"github.com/fempde/fempde/pde/internal/flow/flowtest"
)

// The mean of dX = −X dt + √2 dW, started at 2, is 2e⁻ᵗ.
func Example() {
	solution, err := fokkerplanck.Solve(context.Background(), fokkerplanck.Problem{
		Settings: pde.Settings{
			Domain: pde.Line(), Time: pde.Time{End: 1, Outputs: []float64{1}}, Tolerance: 1e-7,
			Observables: []pde.Observable{{Name: "mean", Func: pde.Pointwise(func(x, _, _ float64) float64 { return x })}},
		},
		Potential: pde.Pointwise(func(x, _, _ float64) float64 { return x * x / 2 }),
		Point:     []float64{2},
	})
	if err != nil {
		panic(err)
	}
	fmt.Printf("%.6f %.6f\n", solution.Report().Frames[0].Value("observables.mean"), 2/math.E)
	// Output: 0.735759 0.735759
}

// relaxing is the Ornstein–Uhlenbeck process from a round Gaussian about (mean, 0).
type relaxing struct {
	dim                         int
	mean, variance, temperature float64
}

func (r relaxing) problem(tolerance float64, outputs ...float64) fokkerplanck.Problem {
	p := fokkerplanck.Problem{
		Settings: pde.Settings{
			Domain: pde.Domain{Dim: r.dim}, Time: pde.Time{End: slices.Max(outputs), Outputs: outputs}, Tolerance: tolerance,
			Observables: flowtest.Moments(), Probes: pde.PointsOf([]float64{0.3, -0.1}[:r.dim]),
		},
		Potential: flowtest.Bowl(), Autonomous: true, Temperature: r.temperature, LogInitial: flowtest.Gaussian(r.mean, r.variance),
	}
	if r.variance == 0 {
		p.LogInitial, p.Point = nil, []float64{r.mean, 0}[:r.dim]
	}
	return p
}

func (r relaxing) moments(t float64) (mean, variance float64) {
	return r.mean * math.Exp(-t), r.temperature + (r.variance-r.temperature)*math.Exp(-2*t)
}

func (r relaxing) density(x, y, t float64) float64 {
	m, v := r.moments(t)
	return math.Exp(-((x-m)*(x-m)+float64(r.dim-1)*y*y)/(2*v)) / math.Pow(2*math.Pi*v, float64(r.dim)/2)
}

func TestOrnsteinUhlenbeck(t *testing.T) {
	for name, c := range map[string]struct {
		relaxing
		tolerance float64
	}{
		"line":         {relaxing{1, 2, 0.3, 1}, 1e-9},
		"point":        {relaxing{1, 1.234, 0, 1}, 1e-6},
		"narrow start": {relaxing{1, 1, 1e-6, 1}, 1e-5},
		"wide start":   {relaxing{1, 1, 400, 1}, 1e-4},
		"cold":         {relaxing{1, 2, 0.1, 0.005}, 1e-4},
		"plane":        {relaxing{2, 1.5, 0.4, 0.7}, 1e-5},
	} {
		t.Run(name, func(t *testing.T) {
			if testing.Short() && name != "point" {
				t.Skip()
			}
			for _, frame := range flowtest.Solve(t, fokkerplanck.Solve, c.problem(c.tolerance, 0.3, 2)).Report().Frames {
				m, v := c.moments(frame.Time)
				d, ratio := float64(c.dim), v/c.temperature
				kl := (d*(ratio-1-math.Log(ratio)) + m*m/c.temperature) / 2
				flowtest.Honest(t, frame, "observables.x", m, c.tolerance)
				flowtest.Honest(t, frame, "observables.xx", m*m+v, c.tolerance)
				flowtest.Honest(t, frame, "probes.density.0", c.density(0.3, -0.1, frame.Time), c.tolerance)
				flowtest.Honest(t, frame, "kl", kl, c.tolerance)
				flowtest.Honest(t, frame, "decay_rate", (d*(ratio-1)*(ratio-1)/ratio+m*m/c.temperature)/kl, c.tolerance)
			}
		})
	}
}

// What the iteration leaves where the mass once was weighs heavily in a second moment.
func TestCollapseLeavesNoNoise(t *testing.T) {
	for tolerance, r := range map[float64]relaxing{1e-4: {1, -0.7, 6, 0.09}, 1e-3: {2, 4, 11, 0.1}} {
		if testing.Short() && r.dim == 2 {
			continue
		}
		for _, frame := range flowtest.Solve(t, fokkerplanck.Solve, r.problem(tolerance, 1, 2, 3, 4, 5, 6)).Report().Frames {
			m, v := r.moments(frame.Time)
			flowtest.Honest(t, frame, "observables.xx", m*m+v, tolerance)
		}
	}
}

func TestDriftThatStartsAtZero(t *testing.T) {
	p := relaxing{1, 0, 1, 1}.problem(1e-7, 1, 4)
	p.Autonomous, p.Potential = false, pde.Pointwise(func(x, _, t float64) float64 { return (x - t) * (x - t) / 2 })
	for _, frame := range flowtest.Solve(t, fokkerplanck.Solve, p).Report().Frames {
		lag := 1 - math.Exp(-frame.Time)
		flowtest.Honest(t, frame, "observables.x", frame.Time-lag, 1e-7)
		flowtest.Honest(t, frame, "kl", lag*lag/2, 1e-7)
		flowtest.Honest(t, frame, "decay_rate", -2*(1-lag)/lag, 1e-7)
	}
}

func TestRotatingDrift(t *testing.T) {
	p := relaxing{2, 1.5, 0.5, 0.5}.problem(1e-3, 1)
	p.Potential, p.Drift = nil, pde.Stack(flowtest.Of(func(x, y float64) float64 { return -x - 2*y }), flowtest.Of(func(x, y float64) float64 { return 2*x - y }))
	flowtest.Honest(t, flowtest.Solve(t, fokkerplanck.Solve, p).Report().Frames[0], "observables.x", 1.5*math.Cos(2)/math.E, 1e-3)
}

func TestStepsAndKinks(t *testing.T) {
	if testing.Short() {
		t.Skip()
	}
	p := relaxing{1, 0, 1, 1}.problem(1e-6, 0, 200)
	p.Potential, p.LogInitial = flowtest.Of(func(x, _ float64) float64 { return math.Abs(x - 0.3) }), flowtest.Box(0.21, 0.57)
	p.Observables = []pde.Observable{{Name: "right", Func: flowtest.Of(func(x, _ float64) float64 { return (1 + math.Copysign(1, x-0.5)) / 2 })}}
	frames := flowtest.Solve(t, fokkerplanck.Solve, p).Report().Frames
	flowtest.Honest(t, frames[0], "observables.right", 0.07/0.36, 1e-6)
	flowtest.Honest(t, frames[0], "probes.density.0", 1/0.36, 1e-6)
	flowtest.Honest(t, frames[0], "kl", math.Log(2/0.36)+(0.09*0.09+0.27*0.27)/0.72, 1e-6)
	flowtest.Honest(t, frames[1], "observables.right", math.Exp(-0.2)/2, 1e-6)
	flowtest.Honest(t, frames[1], "probes.density.0", 0.5, 1e-6)
}

func TestTargetThatIsNeverReached(t *testing.T) {
	p := relaxing{1, 29, 0.5, 1}.problem(1e-5, 30)
	p.Potential = flowtest.Of(func(x, _ float64) float64 { return (math.Abs(x) - 30) * (math.Abs(x) - 30) / 2 })
	flowtest.Honest(t, flowtest.Solve(t, fokkerplanck.Solve, p).Report().Frames[0], "kl", math.Ln2, 1e-5)
}

func TestHeavyTails(t *testing.T) {
	p := relaxing{1, 1, 0.5, 1}.problem(1e-5, 1e7)
	p.Potential = flowtest.Of(func(x, _ float64) float64 { return 3 * math.Log1p(x*x) })
	flowtest.Honest(t, flowtest.Solve(t, fokkerplanck.Solve, p).Report().Frames[0], "observables.xx", 1./3, 1e-5)
}

func TestBoundedShapes(t *testing.T) {
	const root = 3.8317059702075125 // of J₁
	for name, c := range map[string]struct {
		shape      mesh.Shape
		mode       func(x, y float64) float64
		rate, area float64
	}{
		"disc": {mesh.Disc{Radius: 1}, func(x, y float64) float64 { return math.J0(root * math.Hypot(x, y)) }, root * root, math.Pi},
		"ell": {mesh.Polygon{Vertices: [][2]float64{{-1, -1}, {1, -1}, {1, 0}, {0, 0}, {0, 1}, {-1, 1}}},
			func(x, _ float64) float64 { return math.Cos(math.Pi * x) }, math.Pi * math.Pi, 3},
		"rectangle": {mesh.Rectangle{Min: [2]float64{-1, -1}, Max: [2]float64{2, 1}},
			func(x, y float64) float64 { return math.Cos(math.Pi*x) * math.Cos(math.Pi*y) }, 2 * math.Pi * math.Pi, 6},
	} {
		t.Run(name, func(t *testing.T) {
			exact := func(x, y, t float64) float64 { return (1 + 0.8*c.mode(x, y)*math.Exp(-c.rate*t)) / c.area }
			logExact := pde.Pointwise(func(x, y, t float64) float64 { return math.Log(exact(x, y, t)) })
			p := relaxing{dim: 2}.problem(1e-3, 0.05)
			p.Domain, p.Potential, p.Point, p.LogInitial, p.Exact.LogDensity = pde.Within(c.shape), flowtest.Of(func(_, _ float64) float64 { return 0 }), nil, logExact, logExact
			solved := flowtest.Solve(t, fokkerplanck.Solve, p)
			frame := solved.Report().Frames[0]
			flowtest.Honest(t, frame, "probes.density.0", exact(0.3, -0.1, 0.05), 1e-3)
			if distance := frame.Value("exact_errors.density"); !(distance < 1e-3) {
				t.Errorf("L¹ error %g", distance)
			}
			restored, err := fokkerplanck.Restore(p, solved.Report(), solved.State())
			if err != nil {
				t.Fatal(err)
			}
			values, err := restored.Evaluate(context.Background(), pde.PointsOf([]float64{-0.6, 0.7999}, []float64{5, 5}), 0.05)
			if err != nil || !slices.Equal(values.Inside, []bool{true, false}) || math.Abs(values.Field("density")[0]-exact(-0.6, 0.7999, 0.05)) > 1e-3/c.area {
				t.Errorf("evaluated %v, %v", values, err)
			}
		})
	}
}

func TestFieldsAndTheirError(t *testing.T) {
	r := relaxing{2, 1.5, 0.4, 0.7}
	solved := flowtest.Solve(t, fokkerplanck.Solve, r.problem(1e-4, 0.5))
	fields, _ := solved.Fields(context.Background())
	x, mass, distance := pde.NewPoints(2, len(fields.Weights)), 0.0, 0.0
	for v, density := range fields.Field(0, "density") {
		px, py := fields.Points[2*v], fields.Points[2*v+1]
		x[0][v], x[1][v] = px+0.013, py-0.02
		mass, distance = mass+fields.Weights[v]*density, distance+fields.Weights[v]*math.Abs(density-r.density(px, py, 0.5))
	}
	if claimed := solved.Report().Frames[0].Value("field_error"); math.Abs(mass-1) > 1e-12 || !(math.Abs(claimed/distance-1) < 0.3) {
		t.Errorf("mass %g, L¹ error %g, claimed %g", mass, distance, claimed)
	}
	values, _ := solved.Evaluate(context.Background(), x, 0.5)
	for v, got := range values.Field("density") {
		if want := r.density(x[0][v], x[1][v], 0.5); !(got >= 0 && math.Abs(got-want) < 1e-4*r.density(0.91, 0, 0.5)) {
			t.Fatalf("at %v: %g, want %g", x.At(v), got, want)
		}
	}
}

func TestOrderInTime(t *testing.T) {
	r := relaxing{1, 2, 0.3, 1}
	miss := func(step float64) float64 {
		p := r.problem(1e-9, 1)
		p.Time.Step = step
		return flowtest.Solve(t, fokkerplanck.Solve, p).Report().Frames[0].Value("observables.x") - 2/math.E
	}
	if order := math.Log2(miss(0.2) / miss(0.1)); !(math.Abs(order-evolve.Order) < 0.15) {
		t.Errorf("observed order %.2f", order)
	}
}

// obtuse returns a Gmsh file's mesh of a sheared square, all of whose triangles are obtuse.
func obtuse(t *testing.T) *mesh.Mesh {
	grid := mesh.Rectangle{Max: [2]float64{1, 1}}.Grid(10, 10)
	for v := range grid.NumVertices() {
		grid.Points[2*v] += 1.7 * grid.Points[2*v+1]
	}
	var file strings.Builder
	if err := gmsh.Write(&file, grid); err != nil {
		t.Fatal(err)
	}
	m, err := gmsh.Read(strings.NewReader(file.String()))
	if err != nil {
		t.Fatal(err)
	}
	return m
}

// Solve checks the mass and the sign after every step.
func TestStructureAtAnyStep(t *testing.T) {
	for name, c := range map[string]struct {
		shape mesh.Shape
		mesh  pde.Resolution
	}{
		"interval":  {mesh.Interval{Max: 1}, pde.Resolution{Cells: []int{50}}},
		"rectangle": {mesh.Rectangle{Max: [2]float64{1, 1}}, pde.Resolution{Cells: []int{50, 8}}},
		"obtuse":    {obtuse(t), pde.Resolution{Refine: new(0)}},
	} {
		for _, step := range []float64{1e-9, 1e-4, 1e-2, 1e9} {
			for start, point := range map[string][]float64{"step": nil, "spike": {0.8, 0.3}} {
				t.Run(fmt.Sprint(name, "/", step, "/", start), func(t *testing.T) {
					p := fokkerplanck.Problem{
						Settings: pde.Settings{Domain: pde.Within(c.shape), Mesh: c.mesh, Time: flowtest.EveryStep(step, 8)},
						// The cell Péclet number is 100 on the grids.
						Potential: flowtest.Of(func(x, _ float64) float64 { return 5000 * x }), Autonomous: true, LogInitial: flowtest.Box(0.5, 0.9),
					}
					if point != nil {
						p.LogInitial, p.Point, p.Time.Outputs = nil, point[:p.Domain.Dim], p.Time.Outputs[1:]
					}
					flowtest.Falls(t, flowtest.Solve(t, fokkerplanck.Solve, p).Report(), "kl")
				})
			}
		}
	}
}

func TestThousandSteps(t *testing.T) {
	p := relaxing{1, 2, 0.1, 1}.problem(0, 1)
	p.Time, p.Mesh.Cells = flowtest.EveryStep(0.02, 1000), []int{100}
	flowtest.Falls(t, flowtest.Solve(t, fokkerplanck.Solve, p).Report(), "kl")
}

func TestEquilibriumStaysPut(t *testing.T) {
	solved := flowtest.Solve(t, fokkerplanck.Solve, relaxing{2, 0, 0.5, 0.5}.problem(1e-3, 0, 1000))
	fields, _ := solved.Fields(context.Background())
	for v, before := range fields.Field(0, "density") {
		if after := fields.Field(1, "density")[v]; math.Abs(after-before) > 1e-12 {
			t.Fatalf("node %d moved from %g to %g", v, before, after)
		}
	}
}

func TestThreadsDoNotMatter(t *testing.T) {
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(1))
	p := relaxing{2, 1, 0.5, 1}.problem(1e-3, 1)
	one := flowtest.Solve(t, fokkerplanck.Solve, p).Report().Frames[0].Value("kl")
	runtime.GOMAXPROCS(4)
	if four := flowtest.Solve(t, fokkerplanck.Solve, p).Report().Frames[0].Value("kl"); one != four {
		t.Errorf("%v on one thread, %v on four", one, four)
	}
}

func TestInterruptedRunKeepsItsFrames(t *testing.T) {
	ctx, cancel := context.WithCancel(context.Background())
	defer cancel()
	p := relaxing{1, 2, 0.3, 1}.problem(1e-6, 0.1, 0.2, 1)
	p.Progress = func(_ string, done float64) {
		if done > 0.5 {
			cancel()
		}
	}
	solved, err := fokkerplanck.Solve(ctx, p)
	if stop := (*pde.ToleranceError)(nil); !errors.As(err, &stop) || !strings.Contains(stop.Limit, "interrupted at t = 0.") {
		t.Fatal(err)
	}
	report := solved.Report()
	if report.Converged || len(report.Frames) != 2 || math.Abs(report.Frames[1].Value("observables.x")-2*math.Exp(-0.2)) > 1e-2 {
		t.Errorf("%+v", report)
	}
}

func TestRefusals(t *testing.T) {
	for words, spoil := range map[string]func(p *fokkerplanck.Problem){
		"negative": func(p *fokkerplanck.Problem) {
			p.LogInitial = flowtest.Of(func(x, _ float64) float64 { return math.Log(x+0.5) - x*x })
		},
		"zero":            func(p *fokkerplanck.Problem) { p.LogInitial = flowtest.Box(1, 0) },
		"not integrable":  func(p *fokkerplanck.Problem) { p.LogInitial = flowtest.Box(0, math.Inf(1)) },
		"not a positive":  func(p *fokkerplanck.Problem) { p.Temperature = -1 },
		"outside the run": func(p *fokkerplanck.Problem) { p.Time.End = 0.5 },
		"not confining": func(p *fokkerplanck.Problem) {
			p.Potential = flowtest.Of(func(x, _ float64) float64 { return -x * x * x * x })
		},
		"either": func(p *fokkerplanck.Problem) { p.Potential = nil },
		"undefined": func(p *fokkerplanck.Problem) {
			p.Potential = flowtest.Of(func(x, _ float64) float64 { return x - math.Sqrt(x) })
		},
		"infinite": func(p *fokkerplanck.Problem) {
			p.Potential = flowtest.Of(func(x, _ float64) float64 { return -math.Log(max(0, 1-x*x)) })
		},
		"after it": func(p *fokkerplanck.Problem) {
			p.LogInitial, p.Point, p.Time.Outputs = nil, []float64{0}, []float64{0, 1}
		},
		"past the limit": func(p *fokkerplanck.Problem) { p.Time.Step = 1e-12 },
	} {
		if testing.Short() && words == "not confining" {
			continue
		}
		p := relaxing{1, 0, 1, 1}.problem(1e-3, 1)
		spoil(&p)
		_, err := fokkerplanck.Solve(context.Background(), p)
		flowtest.Refused(t, err, words)
	}
}
