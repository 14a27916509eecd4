package inverse

import (
	"context"
	"errors"
	"math"
	"reflect"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/fempde/fempde/mesh"
	"github.com/fempde/fempde/pde"
)

// drifting is a standard Gaussian whose mean is seen to move from 0 to 1.
func drifting() Problem {
	return Problem{Settings: onInterval(-9, 10), Features: functions(1, "x"), Basis: functions(1, "x"), Offset: functions(1, "-x^2/2")[0],
		Data: observe(func(t float64) []float64 { return []float64{t * t} }, 1, 0, 0.5), Lambda: 1e-9}
}

func TestRefusals(t *testing.T) {
	apart, _ := mesh.FromTriangles([]float64{0, 0, 1, 0, 0, 1, 3, 0, 4, 0, 3, 1}, []int{0, 1, 2, 3, 4, 5})
	for want, change := range map[string]func(p *Problem){
		"unbounded":               func(p *Problem) { p.Domain = pde.Line() },
		"2 separate components":   func(p *Problem) { p.Domain = pde.Within(apart) },
		"wrong number of columns": func(p *Problem) { p.Features = functions(1, "x", "x^2") },
		"repeated":                func(p *Problem) { p.Data[2].Time = 1 },
		"no time":                 func(p *Problem) { p.Data[2].Time = math.NaN() },
		"two times":               func(p *Problem) { p.Data = p.Data[:1] },
		"noise":                   func(p *Problem) { p.Noise = []float64{0} },
		"inverse.mu: it is zero":  func(p *Problem) { p.Basis, p.Gamma = nil, 1 },
		"gamma: it is zero":       func(p *Problem) { p.Basis, p.Mu = nil, 1 },
		"both zero":               func(p *Problem) { p.Lambda = 0 },
		"cos(x)^2 is constant":    func(p *Problem) { p.Basis = functions(1, "x", "sin(x)^2 + cos(x)^2") },
		"dependent: ((x+1)^2) − x^2 − 2·x is constant": func(p *Problem) { p.Basis = functions(1, "x", "x^2", "(x+1)^2") },
		"log(x) is undefined":                          func(p *Problem) { p.Basis = functions(1, "log(x)") },
		"noise's reach":                                func(p *Problem) { p.Features, p.Blur = functions(1, "sqrt(x + 9)"), 1 },
		"no mass between them":                         func(p *Problem) { p.Offset = functions(1, "log(abs(x) > 2)")[0] },
		"abs(x) has a kink":                            func(p *Problem) { p.Basis, p.Gamma = functions(1, "abs(x)"), 1 },
		"x + y > 0 has a jump": func(p *Problem) {
			p.Settings, p.Features, p.Offset, p.Basis, p.Gamma = onSquare(-1, 1), functions(2, "x"), Function{}, functions(2, "x + y > 0"), 1
		},
		"infinite": func(p *Problem) { p.Basis, p.Gamma = functions(1, "sqrt(x + 9)"), 1 },
	} {
		p := drifting()
		change(&p)
		if _, err := Solve(t.Context(), p); !errors.As(err, new(*pde.InputError)) || !strings.Contains(err.Error(), want) {
			t.Errorf("want a refusal with %q, got %v", want, err)
		}
	}
}

func TestDataThatNoDensityFitsStallTheOptimiser(t *testing.T) {
	long(t)
	p := drifting()
	p.Features, p.Basis, p.Offset, p.Lambda = functions(1, "x", "x^2"), functions(1, "x", "x^2"), Function{}, 0.05
	// These moments have a negative variance.
	p.Data = []Observation{{0, []float64{1, 0.5}}, {1, []float64{2, 0.5}}}
	s, err := Solve(t.Context(), p)
	if !errors.As(err, new(*pde.ToleranceError)) || !strings.Contains(err.Error(), "stalled") || s != nil && s.Report().Converged {
		t.Errorf("got %v", err)
	}
}

func TestUnseenDirectionsAreNamed(t *testing.T) {
	p := drifting()
	p.Settings, p.Tolerance, p.Lambda = onSquare(-7, 8), 1e-2, 1e-3
	p.Features, p.Basis, p.Offset = functions(2, "x + 2*y"), functions(2, "x", "y"), functions(2, "-(x^2 + y^2)/2")[0]
	p.Data = p.Data[:2]
	report := solve(t, p).Report()
	if notes := strings.Join(report.Notes, " "); !strings.Contains(notes, "at any time, the log-density move along: y − 2·x.") || !strings.Contains(notes, "flat in 1") {
		t.Errorf("the notes are %q", notes)
	}
	expect(t, report.Frames[0].Quantities, "observability_spectrum.0", 5, 1e-6)
	expect(t, report.Frames[0].Quantities, "observability_spectrum.1", 0, 0)
	if notes := solve(t, drifting()).Report().Notes; notes != nil {
		t.Errorf("an observable basis has the notes %q", notes)
	}
}

// At the start the mean is zero, and by symmetry nothing pulls on it.
func TestASaddleIsLeft(t *testing.T) {
	p := drifting()
	p.Settings, p.Features = onInterval(-10, 10), functions(1, "x^2")
	p.Data = []Observation{{0, []float64{5}}, {1, []float64{5}}}
	if a := solve(t, p).Coefficients(0.5)[0]; math.Abs(math.Abs(a)-2) > 1e-4 {
		t.Errorf("the mean is %g, want ±2", a)
	}
}

func TestEvaluateAtAnyTimeAndAfterRestoring(t *testing.T) {
	reduced, ambient := drifting(), drifting()
	ambient.Settings, ambient.Basis, ambient.Mu, ambient.Gamma, ambient.Tolerance = onInterval(-2, 3), nil, 1e-3, 1e-3, 1e-2
	x := pde.Points{{0.3, 50}}
	for _, p := range []Problem{reduced, ambient} {
		p.NumbersOnly = false
		s := solve(t, p)
		restored, err := Restore(p, s.Report(), s.State())
		if err != nil {
			t.Fatal(err)
		}
		// The means 0, ¼ and 1 are joined at the speeds ½ and 3/2.
		for time, want := range map[float64][2]float64{0.25: {0.125, 0.5}, 0.5: {0.25, 1}, 0.9: {0.85, 1.5}} {
			values, err := s.Evaluate(t.Context(), x, time)
			again, other := restored.Evaluate(t.Context(), x, time)
			if err != nil || other != nil {
				t.Fatal(err, other)
			}
			score, velocity := values.Field("score")[0], values.Field("velocity")[0]
			if !p.ambient() && (math.Abs(score-want[0]+0.3) > 1e-5 || math.Abs(velocity-want[1]) > 1e-4) || !slices.Equal(values.Inside, []bool{true, false}) {
				t.Errorf("at t = %g the score is %g and the velocity %g, inside %v", time, score, velocity, values.Inside)
			}
			if again.Field("score")[0] != score || !(math.Abs(again.Field("velocity")[0]-velocity) < p.Target()) {
				t.Errorf("at t = %g the restored solution differs", time)
			}
		}
		state := s.State()
		state.PutFloats(pathName, state[pathName].Floats[1:], 1)
		if _, err := Restore(p, s.Report(), state); !errors.As(err, new(*pde.InputError)) {
			t.Errorf("a damaged path gave %v", err)
		}
	}
}

func TestThreadsChangeNothing(t *testing.T) {
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(1))
	one := solve(t, drifting()).Report()
	runtime.GOMAXPROCS(3)
	if three := solve(t, drifting()).Report(); !reflect.DeepEqual(one.Frames, three.Frames) {
		t.Error("the frames differ")
	}
}

func TestCancelling(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	p := drifting()
	p.Progress = func(string, float64) { cancel() }
	if _, err := Solve(ctx, p); !errors.Is(err, context.Canceled) {
		t.Errorf("got %v", err)
	}
}
