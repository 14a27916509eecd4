package problems

import (
	"errors"
	"fmt"
	"math"
	"strings"
	"testing"

	"github.com/fempde/fempde/internal/output"
	"github.com/fempde/fempde/pde"
)

const onTheLine = "domain.shape = \"line\"\nobservables.f = \"x^2\"\n"

// truth is a number's known value, and how much of the problem's constant is added to it.
type truth struct{ value, constants float64 }

// knownProblems have the parameter V = x²/2 + a constant, and answers in closed form.
var knownProblems = map[string]struct {
	source, data string
	want         map[string]truth
}{
	"transport": {source: onTheLine + "time.end = 1\ntransport.log_density = \"2*t*x - V\"",
		want: map[string]truth{"observables.f": {5, 0}, "action": {4, 0}, "log_normalizer": {2 + math.Log(2*math.Pi)/2, -1}}},
	"fokker-planck": {source: onTheLine + "time.end = 1\nfokker-planck = { potential = \"V\", log_initial = \"x - V\" }",
		want: map[string]truth{"observables.f": {1 + math.Exp(-2), 0}, "kl": {math.Exp(-2) / 2, 0}}},
	"svgd": {source: onTheLine + "time.end = 1e-9\nsvgd = { potential = \"V\", initial = \"exp(x - V)\" }",
		want: map[string]truth{"observables.f": {2, 0}, "kl": {0.5, 0}, "free_energy": {0.5 - math.Log(2*math.Pi)/2, 1}}},
	"coulomb": {source: onTheLine + "coulomb.potential = \"V\"",
		want: map[string]truth{"observables.f": {1, 0}, "energy": {0.75, 1}, "robin_constant": {1, 1}}},
	// The plan is Gaussian, with the correlation r that solves r = 1 − r².
	"projected-langevin": {source: "time.end = 0\nobservables.f = \"x^2\"\n" +
		"projected-langevin = { marginals = [\"V\", \"y^2/2\"], cost = \"V - x*y\", log_initial = \"-V - y^2/2\", epsilon = 1 }",
		want: map[string]truth{"observables.f": {1, 0}, "cost": {0.5, 1}, "optimal_cost": {1.5 - math.Phi, 1}}},
	// The data are those of the density exp(x), which has the coefficient 1.
	"inverse": {source: "domain = { shape = \"interval\", x = [-1, 1] }\n" +
		"inverse = { features = [\"x\"], basis = [\"V + x\"], offset = \"-V\", data = \"data\", lambda = 0.01 }",
		data: fmt.Sprintf("0,%[1]v\n1,%[1]v\n", 1/math.Tanh(1)-1), want: map[string]truth{"coefficients.0": {1, 0}}},
}

// checkNumber compares a result, or a number of the last frame, with its true value.
func checkNumber(t *testing.T, report *pde.Report, path string, want, allowed float64) {
	t.Helper()
	q, ok := report.Results.Find(path)
	if !ok {
		q, _ = report.Frames[len(report.Frames)-1].Find(path)
	}
	if !(math.Abs(q.Value-want) <= allowed) {
		t.Errorf("%s is %.15g, want %.15g", path, q.Value, want)
	}
}

func TestALargeConstantChangesOnlyWhatDependsOnIt(t *testing.T) {
	for equation, known := range knownProblems {
		for formula, constant := range map[string]float64{
			"x^2/2 + 1e12": 1e12, "x^2/2 - big": -1e18, "(x^2 + 2e13)/2": 1e13, "-(-3e12 - 1.5*x^2)/3": 1e12, "abs(x^2/2 + 1e9)": 1e9,
		} {
			t.Run(equation+"/"+formula, func(t *testing.T) {
				report, err := solveBeside(t, fmt.Sprintf("equation = %q\nparameters = { V = %q, big = 1e18 }\n%s", equation, formula, known.source), known.data)
				if err != nil {
					t.Fatal(err)
				}
				for path, want := range known.want {
					added := want.constants * constant
					checkNumber(t, report, path, want.value+added, 1e-4*math.Abs(want.value)+1e-15*math.Abs(added))
				}
			})
		}
	}
}

func TestAConstantMayDependOnTime(t *testing.T) {
	for _, equation := range []string{"transport", "fokker-planck", "svgd"} {
		known := knownProblems[equation]
		report, err := solveBeside(t, fmt.Sprintf("equation = %q\nparameters.V = \"x^2/2 + 1e20*t^2\"\n%s", equation, known.source), "")
		if err != nil {
			t.Fatal(equation, err)
		}
		end := report.Frames[len(report.Frames)-1].Time
		for path, want := range known.want {
			added := want.constants * 1e20 * end * end
			checkNumber(t, report, path, want.value+added, 1e-4*math.Abs(want.value)+1e-15*math.Abs(added))
		}
	}
}

// Two observations far apart leave a large residual, and a posterior of N(1, 1/2).
func TestTheConstantOfASumOverData(t *testing.T) {
	report, err := solveBeside(t, "equation = \"transport\"\ntime.end = 0\ntransport.log_density = \"l\"\n"+onTheLine+
		`parameters.l = { sum = "-(v - x)^2/2", over = "data" }`, "v\n10000001\n-9999999\n")
	if err != nil {
		t.Fatal(err)
	}
	checkNumber(t, report, "observables.f", 1.5, 1e-4)
	checkNumber(t, report, "log_normalizer", -1e14+math.Log(math.Pi)/2, 1)
}

func checkRefusal(t *testing.T, err error, cause string) {
	t.Helper()
	if refusal := (*pde.InputError)(nil); !errors.As(err, &refusal) || !strings.Contains(err.Error(), cause) {
		t.Errorf("got %v, want a refusal that says %q", err, cause)
	}
}

func TestAConstantThatCannotBeTakenOutIsRefused(t *testing.T) {
	if testing.Short() {
		t.Skip()
	}
	for equation, known := range knownProblems {
		for _, formula := range []string{"max(x^2/2 + 1e13, 0)", "(x + 1e8)^2/2 - 1e8*x", "(x < 0)*(x^2/2 + 1e14) + (x >= 0)*(x^2/2 + 1e14)"} {
			_, err := solveBeside(t, fmt.Sprintf("equation = %q\nparameters.V = %q\n%s", equation, formula, known.source), known.data)
			checkRefusal(t, err, "rounding swamps")
		}
	}
	for constant, cause := range map[string]string{"1e3": "rescales time", "1e13": "rounding swamps"} {
		_, err := solveBeside(t, "equation = \"svgd\"\ntime.end = 1\n"+onTheLine+
			`svgd = { potential = "x^2/2 + `+constant+`", minorant = "x^2/2", log_initial = "x - x^2" }`, "")
		checkRefusal(t, err, cause)
	}
}

func TestATableWithAnOffset(t *testing.T) {
	solve := func(offset float64) (*pde.Report, error) {
		var table strings.Builder
		for i := range 41 {
			fmt.Fprintln(&table, offset+math.Pow(float64(i-20)/10, 2))
		}
		return solveBeside(t, "equation = \"coulomb\"\ndomain = { shape = \"interval\", x = [-2, 2] }\nobservables.f = \"x^2\"\n"+
			"parameters.V = { grid = \"data\", x = [-2, 2] }\ncoulomb.potential = \"V\"", table.String())
	}
	report, err := solve(1e8)
	if err != nil {
		t.Fatal(err)
	}
	checkNumber(t, report, "observables.f", 0.5, 5e-5)
	_, err = solve(1e13)
	checkRefusal(t, err, "rounding swamps")
}

// A formula may be huge away from its mass, and its constant may be what centres it.
func TestLargeValuesThatDoNoHarmAreKept(t *testing.T) {
	for logDensity, want := range map[string]float64{
		"-(x - 1e6)^2/2":                  math.Log(2*math.Pi) / 2,
		"-x^2/2 + 1e3*x - 5e5":            math.Log(2*math.Pi) / 2,
		"-1e14*(x - 0.3)^2/2":             math.Log(2*math.Pi*1e-14) / 2,
		"-1e14*(abs(x - 5.3) > 0.01) - x": -5.3 + math.Log(2*math.Sinh(0.01)),
	} {
		domain := "domain.shape = \"line\""
		if strings.Contains(logDensity, "abs") {
			domain = "domain = { shape = \"interval\", x = [0, 9] }"
		}
		report, err := solveBeside(t, fmt.Sprintf("equation = \"transport\"\ntime.end = 0\n%s\ntransport.log_density = %q", domain, logDensity), "")
		if err != nil {
			t.Fatal(logDensity, err)
		}
		checkNumber(t, report, "log_normalizer", want, 1e-4)
	}
}

func TestThePotentialsOfAPlanHoldTheCostsConstant(t *testing.T) {
	p, err := Parse("p.toml", []byte("equation = \"projected-langevin\"\ntime.end = 0\n"+
		`projected-langevin = { marginals = ["x^2/2", "y^2/2"], cost = "x*y + 1e6", epsilon = 1 }`), Options{})
	if err != nil {
		t.Fatal(err)
	}
	solution, err := p.Solve(t.Context())
	if err != nil {
		t.Fatal(err)
	}
	fields, err := solution.Fields(t.Context())
	if err != nil {
		t.Fatal(err)
	}
	if sum := fields.Extra["phi"].Floats[0] + fields.Extra["psi"].Floats[0]; math.Abs(sum-1e6) > 100 {
		t.Errorf("φ + ψ is %g", sum)
	}
}

func TestALevelledSolutionReopens(t *testing.T) {
	p, err := Parse("p.toml", []byte("equation = \"transport\"\ntime.end = 0\ntransport.log_density = \"1e18 - x^2/2\"\n"+onTheLine), Options{})
	if err != nil {
		t.Fatal(err)
	}
	solution, err := p.Solve(t.Context())
	if err != nil {
		t.Fatal(err)
	}
	dir := t.TempDir()
	folder, err := output.NewFolder(dir, "solve", output.SummaryFile)
	if err != nil {
		t.Fatal(err)
	}
	folder.AddBytes(output.SummaryFile, nil)
	p.Store(solution, folder.Add)
	if err := folder.Commit(t.Context()); err != nil {
		t.Fatal(err)
	}
	if _, solution, err = Open(dir); err != nil {
		t.Fatal(err)
	}
	values, err := solution.Evaluate(t.Context(), pde.Points{{0}}, 0)
	if err != nil || math.Abs(values.Field("density")[0]-1/math.Sqrt(2*math.Pi)) > 1e-6 {
		t.Errorf("the peak is %v, %v", values, err)
	}
}
