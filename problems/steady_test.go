package problems

import (
	"errors"
	"fmt"
	"math"
	"strings"
	"testing"

	"github.com/fempde/fempde/pde"
)

const (
	steadyLine   = "domain.shape = 'line'\n"
	steadyCircle = "domain = {shape = 'interval', x = ['-pi', 'pi'], periodic = true}\n"
)

func posed(equation, top, keys string) string {
	return fmt.Sprintf("equation = '%s'\n%s\n[%[1]s]\n%[3]s\n", equation, top, strings.ReplaceAll(keys, "; ", "\n"))
}

func diffusion(top, keys string) string { return posed("fokker-planck", top, keys) }
func coupling(keys string) string       { return posed("projected-langevin", "", keys) }

// hermiteGap is that of unit Gaussians at ε = 0.3, from the block of Hermite polynomials of degree 9.
const hermiteGap = 3.72328583

func TestKnownSpectra(t *testing.T) {
	const j01, j11 = 2.404825557696, 3.831705970208
	for name, c := range map[string]struct {
		source string
		values []complex128
	}{
		"double eigenvalues": {diffusion("", "potential = '(x^2 + y^2)/2'"), []complex128{1, 1, 2, 2, 2, 3}},
		"many modes":         {diffusion(steadyLine+"tolerance = 1e-8", "potential = '50*(x - 100)^2'"), []complex128{100, 200, 300, 400, 500, 600, 700, 800, 900, 1000}},
		"a current":          {diffusion("", "drift = ['3*y - x', '-3*x - y']"), []complex128{1 + 3i, 2, 2 + 6i}},
		"kinetic":            {diffusion("", "drift = ['y', '-2*x - y']; noise = [['0'], ['sqrt(2)']]"), []complex128{complex(0.5, math.Sqrt(7)/2)}},
		"vanishing noise":    {diffusion("domain = {shape = 'interval', x = [0, inf]}", "drift = ['2 - x']; noise = 'sqrt(2*x)'"), []complex128{1, 2, 3}},
		"an exit":            {diffusion("", "potential = '0'; exits.rim = 'x^2 + y^2 >= 1'"), []complex128{j01 * j01, j11 * j11, j11 * j11}},
		"a free mean":        {diffusion(steadyLine, "potential = '0'; interaction = 'dx^2/2'; log_initial = '-(x - 1)^4'"), []complex128{2, 3}},
		"hot Kuramoto":       {diffusion(steadyCircle, "potential = '0'; interaction = '-cos(dx)'; log_initial = 'cos(x)'"), []complex128{0.5, 0.5, 4}},
		"birth and death":    {diffusion(steadyLine, "potential = 'x^2/2'; birth_death = 0.5; log_initial = '-(x - 1)^2'"), []complex128{1.5, 2.5}},
		"conserved":          {diffusion(steadyLine, "potential = 'x^2/2'; conserve = ['x']; log_initial = '-(x - 1)^2'"), []complex128{2, 3}},
		"weighted SVGD":      {posed("svgd", steadyLine, "potential = 'x^2/2'; minorant = 'x^2/2'"), []complex128{complex(1/math.Sqrt(2*math.Pi), 0)}},
		"a coupling":         {coupling("marginals = ['x^2/2', 'y^2/2']; epsilon = 0.3"), []complex128{hermiteGap}},
		"no cost":            {coupling("marginals = ['(x - 5)^2', 'y^2/2']; cost = '0'; epsilon = 0.5"), []complex128{1.5, 2, 2.5}},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			_, solution := solveText(t, c.source, fmt.Sprint("steady.modes=", len(c.values)))
			for k, value := range c.values {
				for name, want := range map[string]float64{"rates": real(value), "frequencies": imag(value)} {
					path := fmt.Sprint(name, ".", k)
					q, _ := solution.Report().Results.Find(path)
					checkNumber(t, solution.Report(), path, want, 3*q.Error+1e-8*want)
				}
			}
		})
	}
}

// The upper well holds e⁻⁴⁰ of the mass. The two forms share no matrix and no mesh.
func TestEscapeFromALightWellIsAMode(t *testing.T) {
	for _, keys := range []string{"potential = '(x^2 - 1)^2 + x'", "drift = ['4*x - 4*x^3 - 1']"} {
		_, solution := solveText(t, diffusion(steadyLine, keys+"; temperature = 0.05"), "steady.modes=1")
		checkNumber(t, solution.Report(), "rates.0", 0.00941936, 1e-6)
	}
}

// A stiff drift beyond a limit cycle must not draw the mesh out. Itô's formula for x² + y² gives E[(x² − 1)y²] = σ²/2.
func TestALimitCycleHasAStationaryDensity(t *testing.T) {
	if testing.Short() {
		t.Skip()
	}
	_, solution := solveText(t, diffusion("observables.loss = '(x^2 - 1)*y^2'", "drift = ['y', '(1 - x^2)*y - x']; noise = [['0'], ['0.7']]"), "steady.modes=0")
	checkNumber(t, solution.Report(), "observables.loss", 0.7*0.7/2, 2e-4)
}

func TestDecayRateTendsToTwiceTheGap(t *testing.T) {
	const start = "; log_initial = '-(x - 0.5)^2/2'"
	for name, c := range map[string]struct {
		source string
		end    float64
	}{
		"diffusion":  {diffusion(steadyLine, "potential = '(x^2 - 1)^2'"+start), 3},
		"local SVGD": {posed("svgd", steadyLine, "potential = 'x^2/2 + exp(-x^2)'; minorant = 'x^2/2'"+start), 9},
		"Bessel":     {posed("svgd", steadyLine, "potential = 'x^2/2 + exp(-x^2)'; minorant = 'x^2/2'; kernel = 'bessel'; bandwidth = 0.3"+start), 9},
		"coupling":   {coupling("marginals = ['(x^2 - 1)^2', '(y^2 - 1)^2']; epsilon = 1"), 2.5},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			_, steady := solveText(t, c.source, "steady.modes=1")
			_, run := solveText(t, c.source, fmt.Sprintf("time.outputs=[%g]", c.end))
			twice := 2 * steady.Report().Results.Value("rates.0")
			checkNumber(t, run.Report(), "decay_rate", twice, 0.02*twice)
		})
	}
}

// With a unit drift between two bounds, the committor is (1 − e⁻ˣ)/(1 − e⁻¹), and the exit time is that less x.
func TestPassages(t *testing.T) {
	committor := func(x float64) float64 { return math.Expm1(-x) / math.Expm1(-1) }
	for _, keys := range []string{"drift = ['1']", "potential = '-x'"} {
		_, solution := solveText(t, diffusion(steadyLine+"probes = [[0.3]]", keys+"; exits = {low = 'x <= 0', high = 'x >= 1'}; initial.point = [0.5]"), "steady.modes=1")
		for path, want := range map[string]float64{"rates.0": math.Pi*math.Pi + 0.25, "exit_probability.high": committor(0.5), "exit_probability.low": 1 - committor(0.5),
			"mean_exit_time": committor(0.5) - 0.5, "probes.committor.high.0": committor(0.3), "probes.exit_time.0": committor(0.3) - 0.3} {
			checkNumber(t, solution.Report(), path, want, 1e-4*want)
		}
	}
}

func TestAModeIsItsEigenfunction(t *testing.T) {
	gauss := func(x float64) float64 { return math.Abs(x) * math.Exp(-x*x/2) / 2 }
	for source, want := range map[string]func(x []float64) float64{
		diffusion(steadyLine, "potential = 'x^2/2'"):                        func(x []float64) float64 { return gauss(x[0]) },
		diffusion(steadyLine, "drift = ['-x']"):                             func(x []float64) float64 { return gauss(x[0]) },
		coupling("marginals = ['x^2/2', 'y^2/2']; cost = '0'; epsilon = 1"): func(x []float64) float64 { return gauss(x[0]) * gauss(x[1]) },
	} {
		p, solution := solveText(t, source, "steady.modes=1")
		restored, err := p.model.restore(solution.Report(), solution.State())
		if err != nil {
			t.Fatal(err)
		}
		fields, err := restored.Fields(t.Context())
		if err != nil || len(fields.Field(0, "mode_1")) == 0 {
			t.Fatalf("%s: no mode: %v", source, err)
		}
		for i, value := range fields.Field(0, "mode_1") {
			if x := fields.Points[i*fields.Dim:]; math.Abs(math.Abs(value)-want(x)) > 0.003 {
				t.Fatalf("%s: at %g the mode is %g, want a size of %g", source, x[:fields.Dim], value, want(x))
			}
		}
	}
}

func solveSteady(t *testing.T, source string) (pde.Solution, error) {
	p, err := Parse("p.toml", []byte(source), Options{Set: []string{"steady.modes=1"}})
	if err != nil {
		return nil, err
	}
	return p.Solve(t.Context())
}

func TestNoGapGivesNoNumber(t *testing.T) {
	for _, keys := range []string{"potential = '2*log(1 + x^2)'", "drift = ['-4*x/(1 + x^2)']", "drift = ['0']", "potential = 'abs(x)'"} {
		solution, err := solveSteady(t, diffusion(steadyLine, keys))
		if err == nil && strings.Contains(keys, "abs") {
			checkNumber(t, solution.Report(), "rates.0", 0.25, 0.25e-4)
		} else if !errors.As(err, new(*pde.ToleranceError)) {
			t.Errorf("%s: got %v", keys, err)
		}
	}
}

func TestSteadyRefusals(t *testing.T) {
	for source, cause := range map[string]string{
		diffusion("time.end = 1", "potential = 'x^2 + y^2'"):                                 "takes the place of [time]",
		diffusion(steadyLine, "potential = '(x - sin(t))^2'"):                                "depends on t",
		diffusion(steadyLine, "potential = 'x^2'; interaction = 'dx^2'"):                     "initial",
		diffusion(steadyLine, "potential = 'x'"):                                             "no stationary density",
		posed("svgd", steadyLine, "potential = 'x^2'"):                                       "no spectral gap",
		posed("svgd", steadyLine, "potential = 'x^2'; kernel = 'gaussian'; bandwidth = 1"):   "no spectral gap",
		coupling("marginals = ['x^2', 'y^2']; epsilon = 0"):                                  "no stationary density",
		coupling("marginals = ['x^2', 'y^2', 'z^2']; cost = 'x*y*z/(1 + z^2)'; epsilon = 1"): "two marginals on the line",
	} {
		_, err := solveSteady(t, source)
		checkRefusal(t, err, cause)
	}
}
