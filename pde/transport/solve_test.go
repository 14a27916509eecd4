package transport

import (
	"context"
	"errors"
	"math"
	"math/rand/v2"
	"runtime"
	"slices"
	"strings"
	"testing"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/integrate/quad"

	"github.com/fempde/fempde/mesh"
	"github.com/fempde/fempde/pde"
)

func pathOf(f func(x, y, t float64) (h, rate float64)) Path {
	return func(h, rate []float64, x pde.Points, t float64) {
		for i := range h {
			h[i], rate[i] = f(x[0][i], float64(len(x)-1)*x[len(x)-1][i], t)
		}
	}
}

// drifting is a Gaussian that moves with the velocity (3, 0).
var drifting = pathOf(func(x, y, t float64) (float64, float64) { return -((x-3*t)*(x-3*t) + y*y) / 2, 3 * (x - 3*t) })

// tilting starts uniform, with the rate x.
var tilting = pathOf(func(x, _, t float64) (float64, float64) { return t * x, x })

func solve(t *testing.T, p Problem) *Solution {
	t.Helper()
	s, err := Solve(t.Context(), p)
	if err != nil {
		t.Fatal(err)
	}
	return s
}

func near(t *testing.T, qs pde.Quantities, path string, want, within float64) {
	t.Helper()
	if got := qs.Value(path); !(math.Abs(got-want) <= within) {
		t.Errorf("%s = %.12g, want %.12g within %g", path, got, want, within)
	}
}

func TestFormAndLossOfAGaussian(t *testing.T) {
	// Hermite polynomials have ψ = ξ/degree, so g(ξ, ξ) = Var ξ/degree.
	x := func(x, _, t float64) float64 { return x - 3*t }
	s := solve(t, Problem{
		Settings:   pde.Settings{Domain: pde.Plane(), Time: pde.Time{End: 2, Outputs: []float64{1}}, Tolerance: 1e-6, NumbersOnly: true},
		Path:       drifting,
		Directions: []pde.Func{pde.Pointwise(x), pde.Pointwise(func(u, y, t float64) float64 { return x(u, y, t) * (1 + y) })},
		Candidate:  pde.Pointwise(func(u, y, t float64) float64 { return t * x(u, y, t) }),
	})
	frame := s.Report().Frames[0].Quantities
	for path, want := range map[string]float64{
		"transport_form.0.0": 1, "transport_form.0.1": 1, "transport_form.1.0": 1, "transport_form.1.1": 1.5, "log_normalizer": math.Log(2 * math.Pi),
	} {
		near(t, frame, path, want, 1e-6)
	}
	near(t, s.Report().Results, "action", 18, 2e-5)
	near(t, s.Report().Results, "flow_matching_loss", 13.0/3, 5e-6)
}

func TestEnergyThatPausesBetweenDegrees(t *testing.T) {
	h := func(x float64) float64 { return x * x * (2.5612 + x*x*(-1.13301+0.079569*x*x)) }
	sixth := func(x float64) float64 { return math.Pow(x, 6) }
	s := solve(t, Problem{Settings: pde.Settings{Domain: pde.Within(mesh.Interval{Min: -3, Max: 3}), Tolerance: 1.5e-5, NumbersOnly: true},
		Path: pathOf(func(x, _, t float64) (float64, float64) { return h(x) + t*sixth(x), sixth(x) })})
	// The flux is the integral of the source, and the energy is ∫ flux²/ρ.
	upTo := func(end float64, f func(float64) float64) float64 {
		return quad.Fixed(func(x float64) float64 { return f(x) * math.Exp(h(x)) }, 0, end, 150, nil, 0)
	}
	mass := upTo(3, func(float64) float64 { return 1 })
	mean := upTo(3, sixth) / mass
	want := upTo(3, func(x float64) float64 {
		flux := -quad.Fixed(func(y float64) float64 { return (sixth(y) - mean) * math.Exp(h(y)-h(x)) }, x, 3, 150, nil, 0)
		return flux * flux
	}) / mass
	energy, _ := s.Report().Frames[0].Find("kinetic_energy")
	near(t, s.Report().Frames[0].Quantities, "kinetic_energy", want, 3*energy.Error)
}

func TestVelocityFarInTheTail(t *testing.T) {
	s := solve(t, Problem{Path: drifting, Settings: pde.Settings{Domain: pde.Line(), Tolerance: 1e-7, Probes: pde.Points{{-42, 12}}}})
	near(t, s.Report().Frames[0].Quantities, "probes.velocity.0.0", 3, 3e-7)
	near(t, s.Report().Frames[0].Quantities, "probes.velocity.1.0", 3, 3e-7)
}

func TestVelocityInTheTailOnAFixedMesh(t *testing.T) {
	s := solve(t, Problem{Path: drifting, Settings: pde.Settings{Domain: pde.Within(mesh.Interval{Min: -60, Max: 60}),
		Mesh: pde.Resolution{Degree: 2, Cells: []int{150}}, Probes: pde.Points{{16.3}}}})
	near(t, s.Report().Frames[0].Quantities, "probes.velocity.0.0", 3, 1e-3)
}

func TestMovingCauchyDensity(t *testing.T) {
	s := solve(t, Problem{Settings: pde.Settings{Domain: pde.Line(), Tolerance: 1e-6, Time: pde.Time{End: 1, Outputs: []float64{0}}, Probes: pde.Points{{30}}},
		Path: pathOf(func(x, _, t float64) (float64, float64) {
			return -math.Log1p((x - t) * (x - t)), 2 * (x - t) / (1 + (x-t)*(x-t))
		})})
	near(t, s.Report().Results, "action", 1, 1e-6)
	near(t, s.Report().Frames[0].Quantities, "probes.velocity.0.0", 1, 1e-6)
}

func TestRoundOffInAStretchedDensityIsCounted(t *testing.T) {
	s, err := Solve(t.Context(), Problem{Settings: pde.Settings{Domain: pde.Plane(), Tolerance: 1e-2, NumbersOnly: true},
		Path: pathOf(func(x, y, t float64) (float64, float64) { return -(1e12*x*x + (y-t)*(y-t)) / 2, y - t })})
	// Round-off is about the tolerance here, so either verdict is right if the error bar covers it.
	if s == nil || err != nil && !strings.Contains(err.Error(), "round-off") {
		t.Fatal(err)
	}
	energy, _ := s.Report().Frames[0].Find("kinetic_energy")
	near(t, s.Report().Frames[0].Quantities, "kinetic_energy", 1, 3*energy.Error)
}

func TestModesThatKeepTheirMass(t *testing.T) {
	for _, half := range []float64{7, 10, 500} {
		apart := pathOf(func(x, _, t float64) (float64, float64) {
			left, right := x+half+t, x-half-2*t
			h := floats.LogSumExp([]float64{-left * left / 2, -right * right / 2})
			return h, -left*math.Exp(-left*left/2-h) + 2*right*math.Exp(-right*right/2-h)
		})
		s := solve(t, Problem{Path: apart, Settings: pde.Settings{Domain: pde.Line(), Time: pde.Time{End: 1, Outputs: []float64{0}}, Probes: pde.Points{{half}}}})
		near(t, s.Report().Results, "action", 2.5, 2.5e-4)
		near(t, s.Report().Frames[0].Quantities, "probes.velocity.0.0", 2, 2e-4)
	}
}

func TestLayerAndBurstInTime(t *testing.T) {
	for name, c := range map[string]struct {
		path   Path
		action float64
	}{
		// The width is (1 + kt)^(−1/2), and the energy is the square of its rate.
		"tempering": {pathOf(func(x, _, t float64) (float64, float64) { return -(1 + 1e4*t) * x * x / 2, -1e4 * x * x / 2 }), 1e4 / 8 * (1 - 1/(10001.0*10001))},
		"burst": {pathOf(func(x, _, t float64) (float64, float64) {
			m := math.Tanh(500 * (t - 0.43))
			return -(x - m) * (x - m) / 2, (x - m) * 500 * (1 - m*m)
		}), 500 * 4.0 / 3},
	} {
		t.Run(name, func(t *testing.T) {
			s := solve(t, Problem{Path: c.path, Settings: pde.Settings{Domain: pde.Line(), Time: pde.Time{End: 1, Outputs: []float64{1}}}})
			near(t, s.Report().Results, "action", c.action, 1e-4*c.action)
		})
	}
}

func TestDiscAgainstItsClosedForm(t *testing.T) {
	// On the unit disc, −Δψ = x with no flux has ψ = x(3 − r²)/8.
	s := solve(t, Problem{Path: tilting, Settings: pde.Settings{Domain: pde.Within(mesh.Disc{Radius: 1}), Tolerance: 1e-8, Probes: pde.Points{{0.6}, {0.8}}}})
	frame := s.Report().Frames[0].Quantities
	near(t, frame, "kinetic_energy", 7.0/96, 1e-9)
	near(t, frame, "probes.velocity.0.0", (2-2*0.36)/8, 3e-9)
	near(t, frame, "probes.velocity.0.1", -2*0.48/8, 3e-9)
}

var lShape = mesh.Polygon{Vertices: [][2]float64{{0, 0}, {2, 0}, {2, 1}, {1, 1}, {1, 2}, {0, 2}}}

func TestCornerCostsTheOptimalRate(t *testing.T) {
	at := func(tolerance float64, degree int) (energy float64, unknowns float64) {
		report := solve(t, Problem{Path: tilting, Settings: pde.Settings{
			Domain: pde.Within(lShape), Tolerance: tolerance, Mesh: pde.Resolution{Degree: degree}, NumbersOnly: true}}).Report()
		return report.Frames[0].Value("kinetic_energy"), float64(report.Unknowns)
	}
	want, _ := at(1e-11, 0)
	coarse, few := at(1e-4, 2)
	fine, many := at(1e-7, 2)
	// The energy's error falls as N^(−degree) at best, and as N^(−2/3) on uniform meshes.
	if rate := math.Log((want-coarse)/(want-fine)) / math.Log(many/few); !(rate > 1.8) {
		t.Errorf("rate %.2f, from %g to %g unknowns", rate, few, many)
	}
}

func TestRenumberingChangesNoVelocity(t *testing.T) {
	m, err := lShape.Triangulate(0.3)
	if err != nil {
		t.Fatal(err)
	}
	random := rand.New(rand.NewPCG(5, 6))
	number := random.Perm(m.NumVertices())
	points, triangles := make([]float64, len(m.Points)), []int{}
	for v, to := range number {
		copy(points[2*to:], m.Point(int32(v)))
	}
	for _, c := range random.Perm(m.NumCells()) {
		for k := range 3 {
			triangles = append(triangles, number[m.Cell(c)[(k+c)%3]])
		}
	}
	shuffled, err := mesh.FromTriangles(points, triangles)
	if err != nil {
		t.Fatal(err)
	}
	on := func(m *mesh.Mesh) pde.Quantities {
		return solve(t, Problem{Path: drifting, Settings: pde.Settings{Domain: pde.Within(m),
			Mesh: pde.Resolution{Degree: 4, Refine: new(0)}, Probes: pde.Points{{0.41}, {1.37}}}}).Report().Frames[0].Quantities
	}
	first, second := on(m), on(shuffled)
	for _, path := range []string{"kinetic_energy", "probes.velocity.0.0", "probes.velocity.0.1"} {
		near(t, second, path, first.Value(path), 1e-11)
	}
}

func TestThreadsChangeNothing(t *testing.T) {
	values := func(threads int) (all []float64) {
		defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(threads))
		report := solve(t, Problem{Path: drifting, Settings: pde.Settings{Domain: pde.Within(lShape), Tolerance: 1e-2,
			Time: pde.Time{End: 0.3, Outputs: []float64{0.1}}, Probes: pde.Points{{0.5}, {0.5}}}}).Report()
		for _, q := range append(report.Results, report.Frames[0].Quantities...) {
			all = append(all, q.Value, q.Error)
		}
		return all
	}
	if one, five := values(1), values(5); !slices.Equal(one, five) {
		t.Errorf("%v on one thread, %v on five", one, five)
	}
}

func TestRestoredSolutionGivesTheFields(t *testing.T) {
	p := Problem{Path: drifting, Settings: pde.Settings{Domain: pde.Plane(), Tolerance: 1e-6, Time: pde.Time{End: 1, Outputs: []float64{0, 1}}}}
	solved := solve(t, p)
	s, err := Restore(p, solved.Report(), solved.State())
	if err != nil {
		t.Fatal(err)
	}
	for _, time := range []float64{1, 0.37} {
		values, err := s.Evaluate(t.Context(), pde.Points{{3*time + 1, 500}, {-2, 0}}, time)
		if err != nil {
			t.Fatal(err)
		}
		got := slices.Concat(values.Field("density")[:1], values.Field("potential")[:1], values.Field("velocity")[:2])
		if want := []float64{math.Exp(-2.5) / (2 * math.Pi), 3, 3, 0}; !floats.EqualApprox(got, want, 3e-6) || !slices.Equal(values.Inside, []bool{true, false}) {
			t.Errorf("t = %g: got %v, inside %v, want %v", time, got, values.Inside, want)
		}
	}
	fields, err := s.Fields(t.Context())
	if err != nil {
		t.Fatal(err)
	}
	mean := 0.0
	for i, rho := range fields.Field(1, "density") {
		mean += fields.Weights[i] * rho * fields.Points[2*i]
	}
	if math.Abs(mean-3) > 1e-5 || floats.Min(fields.Weights) <= 0 {
		t.Errorf("mean %g, least weight %g", mean, floats.Min(fields.Weights))
	}
}

func TestRefusals(t *testing.T) {
	box := func(x float64) float64 { return math.Log(max(0, math.Copysign(1, 1-math.Abs(x)))) }
	for want, path := range map[string]Path{
		"not integrable": pathOf(func(x, _, t float64) (float64, float64) { return (t - 0.6) * x * x, x * x }),
		"undefined":      pathOf(func(x, _, t float64) (float64, float64) { return math.Log(x+t) - x*x, 1 / (x + t) }),
		"separate components": pathOf(func(x, _, t float64) (float64, float64) {
			return math.Log(max(0, x*x-1)) - x*x + t*x, x
		}),
		"jump that moves": pathOf(func(x, _, t float64) (float64, float64) { return box(x - t), 0 }),
		"jumps in time":   pathOf(func(x, _, t float64) (float64, float64) { return -math.Pow(x-math.Floor(t+0.7), 2), 0 }),
	} {
		_, err := Solve(t.Context(), Problem{Path: path, Settings: pde.Settings{Domain: pde.Line(), Time: pde.Time{End: 1, Outputs: []float64{0.5}}}})
		if !pde.IsRefusal(err) || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want a refusal with %q", err, want)
		}
	}
}

func TestInfiniteEnergyIsNotConverged(t *testing.T) {
	// A Cauchy density that widens has v = x, and no second moment.
	s, err := Solve(t.Context(), Problem{Settings: pde.Settings{Domain: pde.Line()}, Path: pathOf(func(x, _, t float64) (float64, float64) {
		z := x * math.Exp(-t)
		return -math.Log1p(z * z), 2 * z * z / (1 + z*z)
	})})
	if !errors.As(err, new(*pde.ToleranceError)) || s.Report().Converged {
		t.Errorf("got %v", err)
	}
}

func TestCancelledSolveStops(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	if _, err := Solve(ctx, Problem{Path: drifting, Settings: pde.Settings{Domain: pde.Plane()}}); !errors.Is(err, context.Canceled) {
		t.Errorf("got %v", err)
	}
}
