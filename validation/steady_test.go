package validation_test

import (
	"math"
	"testing"

	"gonum.org/v1/gonum/stat"

	"github.com/fempde/fempde/validation"
)

func TestParticlesLeaveAtTheMeanExitTime(t *testing.T) {
	const source = `equation = "fokker-planck"
domain.shape = "line"
[fokker-planck]
potential = "(x^2 - 1)^2"
initial.point = [-1]
exits.over = "x >= 0.5"
`
	want := must(parse(source, "steady.modes=0").Solve(t.Context())).Report().Results.Value("mean_exit_time")
	samples, _ := sample(parse(source, "time.outputs=[40]"), validation.SampleOptions{Particles: 4000, Seed: 1})
	if mean, spread := stat.MeanStdDev(samples.ExitTimes, nil); !(math.Abs(mean-want) < 4*spread/math.Sqrt(4000)) {
		t.Errorf("the particles leave at %g, and the mesh has %g", mean, want)
	}
}

func TestSamplesOfASteadyState(t *testing.T) {
	const top = "equation = 'fokker-planck'\ndomain.shape = 'line'\nsteady.modes = 1\nparameters.m = {mean = 'x'}\n[fokker-planck]\ntemperature = 0.3\nlog_initial = '-(x - 1)^2'\n"
	for source, null := range map[string]validation.Null{
		top + "potential = 'x^4/4 - x^2/2 + (x - m)^2/2'": validation.Particles,
		"equation = 'fokker-planck'\ndomain.shape = 'line'\nsteady.modes = 1\n[fokker-planck]\ntemperature = 0.3\npotential = 'x^2'\nexits.a = 'x > 0.5'": validation.Independent,
	} {
		reference := solved(source)
		for temperature, consistent := range map[string]bool{"0.3": true, "0.15": false} {
			samples, _ := sample(parse(source, "fokker-planck.temperature="+temperature), validation.SampleOptions{Particles: 1000, Seed: 1})
			if result := must(reference.Validate(t.Context(), anonymous(samples), validation.Options{})); result.Consistent != consistent || result.Null != null {
				t.Errorf("%s\nat %s: consistent is %v, under the null %q", source, temperature, result.Consistent, result.Null)
			}
		}
	}
}
