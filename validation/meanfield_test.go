package validation_test

import (
	"math"
	"strings"
	"testing"

	"gonum.org/v1/gonum/stat"

	"github.com/fempde/fempde/validation"
)

const circle = "'interval', x = ['-pi', 'pi'], periodic = true"

// coupled adds a strength k, the mean m and the variance v to a diffusion.
func coupled(shape, outputs, keys string) string {
	return diffusion(shape, outputs, keys) + "\nparameters = {k = 1.0, m = {mean = 'x'}, v = {mean = '(x - m)^2'}}"
}

var (
	oscillators = coupled(circle, "1, 4", "potential = 0, interaction = '-2*k*cos(dx)', temperature = 0.4, log_initial = 'cos(x - 3)'")
	leaning     = coupled("'line'", "2", "potential = 'x^4/4 - x^2/2 + 2*k*(x - m)^2', temperature = 0.5, log_initial = '-2*(x - 0.3)^2'") + "\nobservables = {own = 'v', above = 'x > m'}"
	eigenvalues = coupled("'line'", "1", "potential = 'x^2/2', interaction = '-k*log(abs(dx))', temperature = 0.1, log_initial = '-4*(x - 1)^2'")
	breeding    = coupled(circle, "1", "potential = '-cos(2*x)', temperature = 0.3, birth_death = 2, log_initial = 'cos(x)'")
	projecting  = coupled("'line'", "1", "potential = 'x^4/4 - x^2', temperature = 0.5, conserve = ['x', 'x^2'], log_initial = '-(x - 0.4)^2'")
	cascading   = coupled("'line'", "1", "drift = ['2*k*m - x'], noise = '0.5 + m', log_initial = '-8*(x - 0.5)^2', exits = {low = 'x <= -0.3', high = 'x >= 2'}")
)

var rightMeanFields = []trial{
	{"mean-field-kuramoto", oscillators, builtin(oscillators, particles(500)), plain},
	{"mean-field-replicas", oscillators, builtin(oscillators, particles(100), "sampler.replicas=6"), plain},
	{"mean-field-means", leaning, builtin(leaning, particles(500)), plain},
	{"mean-field-exact", leaning, builtin(leaning, exactly(2000)), independent},
	{"mean-field-dyson", eigenvalues, builtin(eigenvalues, particles(300)), plain},
	{"mean-field-birth", breeding, builtin(breeding, particles(500)), plain},
	{"mean-field-conserve", projecting, builtin(projecting, particles(500)), plain},
	{"mean-field-exits", cascading, builtin(cascading, particles(500)), plain},
}

var wrongMeanFields = []trial{
	{"mean-field-kuramoto", oscillators, builtin(oscillators, particles(4000), "parameters.k=1.2"), plain},
	{"mean-field-means", leaning, builtin(leaning, particles(5000), "parameters.k=1.2"), plain},
	{"mean-field-dyson", eigenvalues, builtin(eigenvalues, particles(2000), "parameters.k=1.2"), plain},
	{"mean-field-no-birth", breeding, builtin(breeding, particles(2000), "fokker-planck.birth_death=0"), plain},
	{"mean-field-exits", cascading, builtin(cascading, particles(5000), "parameters.k=1.2"), plain},
}

func TestAWrongStrengthShowsThoughThePhaseWanders(t *testing.T) {
	if testing.Short() {
		t.Skip()
	}
	source := coupled(circle, "14", "potential = 0, interaction = '-2*k*cos(dx)', temperature = 0.4, log_initial = '0.1*cos(x)'")
	checks := must(trial{problem: source, sampler: builtin(source, particles(2000), "parameters.k=1.2")}.run(1)).Frames[0].Checks
	if finding := checks[len(checks)-1].Finding; !strings.Contains(finding, "interaction") {
		t.Errorf("got %+v", checks)
	}
}

func TestAMeanFieldIsJudgedByItsOwnParticles(t *testing.T) {
	for method, want := range map[validation.Method]validation.Null{validation.Builtin: validation.Particles, validation.Exact: validation.Independent} {
		s, _ := sample(parse(leaning), validation.SampleOptions{Particles: 100, Method: method, Reference: solved(leaning)})
		if result := must(solved(leaning).Validate(t.Context(), s, plain)); result.Null != want {
			t.Errorf("%s samples get the null %q", method, result.Null)
		}
	}
}

func TestObservablesTakeTheCloudsOwnMeans(t *testing.T) {
	const n = 4000
	source := strings.Replace(leaning, "above = 'x > m'", "centre = 'm'", 1)
	s := builtin(source, exactly(n))(seeded(1))
	got := must(solved(source).Validate(t.Context(), s, independent)).Frames[0].Observables
	mean, variance := stat.PopMeanVariance(s.Frames[0][0], nil)
	fourth := stat.Moment(4, s.Frames[0][0], nil)
	for name, want := range map[string][2]float64{"centre": {mean, variance}, "own": {variance, fourth - variance*variance}} {
		if o := got[name]; math.Abs(float64(o.Sample)-want[0]) > 1e-12 || math.Abs(float64(o.Noise)/math.Sqrt(want[1]/n)-1) > 0.15 {
			t.Errorf("%s is %g ± %g, want %g ± %g", name, o.Sample, o.Noise, want[0], math.Sqrt(want[1]/n))
		}
	}
}
