package problems

import (
	"errors"
	"fmt"
	"math"
	"testing"

	"github.com/fempde/fempde/pde"
)

func gas(top, keys string) string { return posed("coulomb", "tolerance = 1e-5\n"+top, keys) }

// checkHonest checks that a number is within its own error of the truth.
func checkHonest(t *testing.T, report *pde.Report, path string, want float64) {
	t.Helper()
	q, ok := report.Results.Find(path)
	if !ok {
		q, ok = report.Frames[0].Find(path)
	}
	if !ok || !(math.Abs(q.Value-want) <= q.Error+1e-9) {
		t.Errorf("%s is %.10g ± %.1g, want %.10g", path, q.Value, q.Error, want)
	}
}

func TestGasesWithKnownAnswers(t *testing.T) {
	const (
		ball    = "potential = 'x^2 + y^2'; dimension = 3"
		sphere  = "potential = 'log(1 + x^2 + y^2)'"
		square  = "observables.square = 'x^2 + y^2'\n"
		inHalf  = "; constraint = [{inside = {shape = 'disc', radius = 0.5}, at_most = 0}]"
		shifted = "; constraint = [{statistic = 'x', at_least = 0.5}]"
	)
	type numbers = map[string]float64
	for name, c := range map[string]struct {
		source string
		want   numbers
	}{
		"shifted ball": {gas(square+"probes = [[0.5, 0]]", ball+shifted),
			numbers{"energy": 2.05, "multipliers.0": 1, "robin_constant": 2.75, "observables.square": 0.85, "probes.density.0": 0.75 / math.Pi}},
		"hollow ball": {gas("", ball+inHalf), numbers{"excess_energy": math.Pow(0.5, 5) / 5, "singular_mass": 0.125}},
		"conducting sphere": {gas("domain = {shape = 'disc', radius = 2}\nobservables.along = 'x^2'", "potential = '0'; dimension = 3"),
			numbers{"energy": 0.5, "singular_mass": 1, "observables.along": 4.0 / 3}},
		// The capacity is the series (2/π)√8 Σ εₙ Q_{n−½}(3)/P_{n−½}(3) of toroidal functions.
		"conducting torus": {gas("domain = {shape = 'disc', radius = 1, center = [0, 3]}", "potential = '0'; dimension = 3"), numbers{"energy": 0.3234388737}},
		"Plummer's sphere": {gas("probes = [[0, 0]]", "potential = '-2/sqrt(1 + x^2 + y^2)'; dimension = 3"),
			numbers{"energy": -3 * math.Pi / 16, "robin_constant": 0, "probes.density.0": 0.75 / math.Pi}},
		"spherical ensemble": {gas("observables.u = '1/(1 + x^2 + y^2)'", sphere), numbers{"energy": 0.5, "robin_constant": 0, "singular_mass": 0, "observables.u": 0.5}},
		"holed sphere":       {gas("", sphere+inHalf), numbers{"excess_energy": (math.Log(1.25) - 0.2) / 2, "singular_mass": 0.2}},
		"Cauchy's law":       {gas(steadyLine+"probes = [[1]]", "potential = 'log(1 + x^2)'"), numbers{"energy": math.Ln2, "probes.density.0": 0.5 / math.Pi}},
		// The warm gases' moments follow from the virial theorem.
		"warm line": {gas(steadyLine+"observables = {second = 'x^2', fourth = 'x^4'}", "potential = 'x^2'; temperature = 0.001"),
			numbers{"observables.second": 1.001 / 2, "observables.fourth": 1.001 * 2.003 / 4}},
		"warm half line": {gas("domain = {shape = 'interval', x = [0, inf]}\nobservables.mean = 'x'", "potential = 'x - 0.3*log(x)'; temperature = 0.2"), numbers{"observables.mean": 1.5}},
		"warm shift":     {gas(square, "potential = 'x^2 + y^2'; temperature = 0.001"+shifted), numbers{"excess_energy": 0.25, "multipliers.0": 1, "observables.square": 0.751}},
		"warm pair":      {gas(square, "potential = 'x^2 + y^2'; temperature = 0.2; constraint = [{pair = 'dx^2 + dy^2', at_least = 2}]"), numbers{"multipliers.0": 0.15, "observables.square": 1}},
		"warm tails":     {gas(steadyLine+"observables.u = '1/(1 + x^2)'", "potential = '1.5*log(1 + x^2)'; temperature = 0.5"), numbers{"energy": math.Ln2 - 0.5*math.Log(math.Pi), "observables.u": 0.5}},
		// Allez, Bouchaud and Guionnet's density, by parabolic cylinder functions.
		"warm Hermite": {gas(steadyLine, "potential = 'x^2/8'; temperature = 0.25"), numbers{"energy": -0.4736760586}},
		// These two are from shooting on the radial equation.
		"warm ball": {gas("", ball+"; temperature = 0.1"), numbers{"energy": 1.622072463}},
		"warm wall": {gas("domain = {shape = 'disc', radius = 0.7}", "potential = 'x^2 + y^2'; temperature = 0.1"), numbers{"energy": 0.773944651}},
	} {
		t.Run(name, func(t *testing.T) {
			if testing.Short() && name != "warm line" && name != "hollow ball" {
				t.Skip()
			}
			t.Parallel()
			_, solution := solveText(t, c.source)
			for path, want := range c.want {
				checkHonest(t, solution.Report(), path, want)
			}
		})
	}
}

func TestTheWarmGasIsTheSteadyMeanField(t *testing.T) {
	const top = steadyLine + "probes = [[0.4]]\nobservables.second = 'x^2'\n"
	_, warm := solveText(t, gas(top, "potential = 'x^4 - x^2 + 0.3*x'; temperature = 0.3"))
	_, steady := solveText(t, diffusion(top+"steady.modes = 0", "potential = 'x^4 - x^2 + 0.3*x'; temperature = 0.3; interaction = '-2*log(abs(dx))'; log_initial = '-x^2'"))
	for _, path := range []string{"observables.second", "probes.density.0"} {
		checkNumber(t, warm.Report(), path, steady.Report().Frames[0].Value(path), 1e-4)
	}
	checkNumber(t, warm.Report(), "energy", steady.Report().Frames[0].Value("free_energy"), 1e-4)
}

func TestTheWarmGasTendsToTheColdOne(t *testing.T) {
	if testing.Short() {
		t.Skip()
	}
	source := gas("domain = {shape = 'disc', radius = 0.7}", "potential = 'x^2 + y^2'; dimension = 3")
	_, cold := solveText(t, source)
	for temperature, within := range map[string]float64{"0.01": 0.01, "0.001": 0.003} {
		_, warm := solveText(t, source, "coulomb.temperature="+temperature, "tolerance=1e-4")
		checkNumber(t, warm.Report(), "energy", cold.Report().Results.Value("energy"), 3*within)
	}
}

func TestTheMultiplierOfAnyGasIsTheSlopeOfItsEnergy(t *testing.T) {
	if testing.Short() {
		t.Skip()
	}
	for _, keys := range []string{"dimension = 3", "temperature = 0.1", "dimension = 3; temperature = 0.1"} {
		source := gas("", "potential = 'x^2 + y^2'; constraint = [{inside = {shape = 'disc', radius = 0.5}, at_least = 0.5}]; "+keys)
		var results [3]pde.Quantities
		for k := range results {
			_, solution := solveText(t, source, fmt.Sprint("coulomb.constraint.0.at_least=", 0.49+0.01*float64(k)))
			results[k] = solution.Report().Results
		}
		if slope, alpha := (results[2].Value("energy")-results[0].Value("energy"))/0.02, results[1].Value("multipliers.0"); !(math.Abs(slope-alpha) < 1e-3 && alpha > 0.1) {
			t.Errorf("%s: the multiplier is %g, but the energy's slope %g", keys, alpha, slope)
		}
	}
}

func TestBadGases(t *testing.T) {
	const solid = "potential = 'x^2 + y^2'; dimension = 3"
	for source, cause := range map[string]string{
		gas("", "potential = 'x^2 + y^2'; temperature = -1"):                                                     "not negative",
		gas("", "potential = 'x^2 + y^2'; dimension = 4"):                                                        "2 or 3",
		gas(steadyLine, "potential = 'x^2'; dimension = 3"):                                                      "not one on the line",
		gas("domain = {shape = 'disc', radius = 1, center = [0, 0.2]}", solid):                                   "not symmetric",
		gas("", solid+"; constraint = [{inside = {shape = 'rectangle', x = [0, 1], y = [-1, 2]}, at_most = 0}]"): "not symmetric",
		gas("", solid+"; constraint = [{pair = 'hypot(dx, dy)', at_least = 2}]"):                                 "pair statistic needs the plane",
		gas("probes = [[0, -1]]", solid):                                                                         "distance from the axis",
		gas("sampler.beta = 2", "potential = 'x^2 + y^2'; temperature = 1"):                                      "fixes β",
		gas("", "potential = '0.99*log(1 + x^2 + y^2)'"):                                                         "not confining",
		gas("", "potential = 'log(1 + x^2 + y^2)'; temperature = 0.1"):                                           "not confining",
		gas("", "potential = '-1/sqrt(1 + x^2 + y^2)'; dimension = 3"):                                           "not confining",
		gas(steadyLine, "potential = 'log(1 + x^2)'; constraint = [{statistic = 'x', at_least = 0.5}]"):          "not confining under constraint 0",
	} {
		p, err := Parse("p.toml", []byte(source), Options{})
		if err == nil {
			_, err = p.Solve(t.Context())
		}
		checkRefusal(t, err, cause)
	}
}

func TestAMeanThatCauchysLawLacksIsNotReported(t *testing.T) {
	p, err := Parse("p.toml", []byte(gas(steadyLine+"observables.mean = 'x'", "potential = 'log(1 + x^2)'")), Options{})
	if err == nil {
		_, err = p.Solve(t.Context())
	}
	if _, missed := errors.AsType[*pde.ToleranceError](err); !missed {
		t.Errorf("got %v, want the tolerance to be missed", err)
	}
}
