package study

import (
	"context"
	"errors"
	"fmt"
	"math"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/fempde/fempde/pde"
)

func writeProblem(t *testing.T, file, logDensity string) {
	t.Helper()
	text := "equation = 'transport'\ntolerance = 1e-7\ndomain.shape = 'line'\ntime.end = 0\nparameters.a = 1\n" +
		"observables.mean = 'x'\ntransport.log_density = '" + logDensity + "'"
	if err := os.WriteFile(file, []byte(text), 0o666); err != nil {
		t.Fatal(err)
	}
}

func run(t *testing.T, plan Plan, options Options) *Result {
	t.Helper()
	s, err := New(plan)
	if err != nil {
		t.Fatal(err)
	}
	result, err := s.Run(t.Context(), options)
	if err != nil {
		t.Fatal(err)
	}
	return result
}

func TestDistanceToTheLimit(t *testing.T) {
	dir := t.TempDir()
	plan := Plan{Problem: filepath.Join(dir, "p.toml"), Vary: []Axis{{"parameters.a", []string{"4", "1/4", "0.125"}}}, Against: []string{"parameters.a=0"}}
	writeProblem(t, plan.Problem, "-(x - a^2 - t)^2/2")
	for range 2 { // the second time, from the stored runs
		series := run(t, plan, Options{Dir: dir}).Series[0]
		distance, _ := series.Find("frames.0." + DensityDistance)
		for i, a := range series.Steps {
			// Two unit Gaussians m apart are 2·erf(m/√8) apart in L¹.
			if want := 2 * math.Erf(a*a/math.Sqrt(8)); math.Abs(distance.Values[i]/want-1) > 1e-3 {
				t.Errorf("at %g the distance is %g, want %g", a, distance.Values[i], want)
			}
		}
		if mean, _ := series.Find("frames.0.observables.mean"); mean.Basis != Against || !(math.Abs(mean.Order-2) < 1e-3) {
			t.Errorf("got %+v", mean)
		}
	}
}

func TestResuming(t *testing.T) {
	dir := t.TempDir()
	plan := Plan{Problem: filepath.Join(dir, "p.toml"), Vary: []Axis{{"parameters.a", []string{"1", "-1", "2", "4"}}}}
	writeProblem(t, plan.Problem, "-a*(x - t)^2")
	outcome := func(r *Result) (text string) {
		for _, run := range r.Runs {
			text += fmt.Sprint(run.Reused, "/", run.Err != nil, " ")
		}
		return text
	}
	s, err := New(plan)
	if err != nil {
		t.Fatal(err)
	}
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	stopping := Options{Dir: dir, Jobs: 1, Progress: func(_ string, done float64) {
		if done > 0 {
			cancel()
		}
	}}
	if _, err := s.Run(ctx, stopping); !errors.Is(err, context.Canceled) {
		t.Fatal(err)
	}
	result := run(t, plan, Options{Dir: dir})
	if got := outcome(result); got != "true/false false/true false/false false/false " || !strings.Contains(fmt.Sprint(result.Err()), "integrable") {
		t.Errorf("reused/failed: %s, %v", got, result.Err())
	}
	writeProblem(t, plan.Problem, "-a^2*(x - 2*t)^2")
	result = run(t, plan, Options{Dir: dir})
	if got := outcome(result); strings.Contains(got, "true") || math.Abs(result.Runs[0].Report.Frames[0].Value("kinetic_energy")-4) > 1e-6 {
		t.Errorf("after an edit, reused/failed: %s", got)
	}
}

func TestBiasOfTheUsersSamples(t *testing.T) {
	dir := t.TempDir()
	plan := Plan{Problem: filepath.Join(dir, "p.toml"), Vary: []Axis{{Samples, []string{"0.8", "0.4", "0.01"}}}}
	plan.Sampling.Files = filepath.Join(dir, "run_{}.txt")
	writeProblem(t, plan.Problem, "-(x - t)^2/2")
	write := func(step string, shift float64) {
		const n = 4000
		var text []byte
		for i := range n {
			text = fmt.Appendln(text, shift+math.Sqrt2*math.Erfinv((2*float64(i)+1)/n-1))
		}
		if err := os.WriteFile(strings.ReplaceAll(plan.Sampling.Files, "{}", step), text, 0o666); err != nil {
			t.Fatal(err)
		}
	}
	for _, step := range plan.Vary[0].Values {
		write(step, math.Pow(numberIn(step), 2))
	}
	c, _ := run(t, plan, Options{Dir: dir}).Series[0].Find(Distance)
	if !(math.Abs(c.Order-2) < 0.05) || c.Caveats[1] != OtherError {
		t.Errorf("got %+v", c)
	}
	write("0.4", 0.32)
	result := run(t, plan, Options{Dir: dir})
	if c, _ = result.Series[0].Find(Distance); !result.Runs[0].Reused || result.Runs[1].Reused || !(math.Abs(c.Order-1) < 0.05) {
		t.Errorf("after a file has changed: %+v", c)
	}
}

// In V = (1 + a)|x|² a gas is flat on a disc of area π/(1 + a), so its density jumps.
func TestDistanceBetweenGases(t *testing.T) {
	plan := Plan{Problem: "gas-shift", Set: []string{"coulomb.constraint=", "coulomb.potential=(1 + a)*(x^2 + y^2)"},
		Vary: []Axis{{"parameters.a", []string{"0.05", "0.01", "0.002"}}}, Against: []string{"parameters.a=0"}}
	series := run(t, plan, Options{Dir: t.TempDir()}).Series[0]
	distance, _ := series.Find("frames.0." + DensityDistance)
	for i, a := range series.Steps {
		if want := 2 * a / (1 + a); !(math.Abs(distance.Values[i]-want) < 2e-3*want+2*pde.DefaultTolerance) {
			t.Errorf("at %g the distance is %g, want %g", a, distance.Values[i], want)
		}
	}
}

// Between walls at −1 and 1 + a a log-gas has the arcsine law, which is infinite at both.
func TestDistanceBetweenLogGases(t *testing.T) {
	plan := Plan{Problem: "log-gas-dent", Set: []string{"coulomb.constraint=", "coulomb.potential=0", `domain={shape="interval", x=[-1, "1 + a"]}`},
		Vary: []Axis{{"parameters.a", []string{"0.01"}}}, Against: []string{"parameters.a=0"}}
	distance, _ := run(t, plan, Options{Dir: t.TempDir()}).Series[0].Find("frames.0." + DensityDistance)
	if want := 4 / math.Pi * math.Asin(math.Sqrt(0.01/2.01)); !(math.Abs(distance.Values[0]/want-1) < 2e-3) {
		t.Errorf("the distance is %g, want %g", distance.Values[0], want)
	}
}

func TestTheLimitIsTheFinestRun(t *testing.T) {
	s, err := New(Plan{Problem: "two-modes", Vary: []Axis{{"mesh.degree", []string{"1", "3", "2"}}}, Against: []string{"mesh.cells=500"}})
	if err != nil {
		t.Fatal(err)
	}
	if got := s.jobs[0].limit.problem.Settings().Mesh.Degree; got != 3 {
		t.Errorf("the limit has degree %d", got)
	}
}

// Every path that the runs report must pass the check, and none with an index past those.
func TestQuantitiesAreKnownBeforeTheRuns(t *testing.T) {
	for problem, set := range map[string][]string{
		"two-modes":          {"transport.directions=[x, x^2]", "time.outputs=[0]"},
		"moments":            nil,
		"log-gas-dent":       nil,
		"ornstein-uhlenbeck": {"time.outputs=[0]"},
	} {
		plan := Plan{Problem: problem, Set: append(set, "probes=[[0.1], [0.2], [0.3]]"), Vary: []Axis{{"tolerance", []string{"1e-2"}}}}
		result := run(t, plan, Options{Dir: t.TempDir()})
		series := result.Series[0]
		for _, c := range series.Quantities {
			others := []string{c.Path, c.Path + ".0"}
			for k := range 4 {
				others = append(others, fmt.Sprint(strings.TrimRight(c.Path, "0123456789"), k))
			}
			for _, path := range others {
				_, reported := series.Find(path)
				if err := result.study.CheckQuantity(path); (err == nil) != reported {
					t.Errorf("%s: %s is reported: %v, but the check gives %v", problem, path, reported, err)
				}
			}
		}
	}
}
