package validation_test

import (
	"context"
	"testing"

	"github.com/fempde/fempde/validation"
)

func BenchmarkSample(b *testing.B) {
	const gaussian = `equation = 'svgd'
time = {end = 1, outputs = [1]}
svgd = {potential = '(x^2 + y^2)/2', log_initial = '-((x - 0.5)^2 + y^2)/2', kernel = 'gaussian', bandwidth = 0.5}`
	for _, c := range []struct {
		name, problem string
		n, steps      int
		set           []string
	}{
		{"svgd", gaussian, 10_000, 20, nil},
		{"svgd-million", gaussian, 1_000_000, 1, nil},
		{"gas", ginibre, 300, 20_000, []string{"coulomb.constraint=[{statistic='x', equals=1}]"}},
		{"diffusion", drifting, 100_000, 0, nil},
		{"langevin", coupling, 10_000, 0, nil},
	} {
		b.Run(c.name, func(b *testing.B) {
			for b.Loop() {
				sample(parse(c.problem, c.set...), validation.SampleOptions{Particles: c.n, Steps: c.steps})
			}
		})
	}
}

func BenchmarkValidate(b *testing.B) {
	for _, c := range []trial{
		{"million", normal, mapped(2, 1_000_000, same), plain},
		{"svgd-null", stein, builtin(stein, particles(500)), plain},
		{"gas-null", ginibre, lastSystem(builtin(ginibre, particles(500))), plain},
		{"log-gas-null", wigner, builtin(wigner, exactly(500)), plain},
	} {
		b.Run(c.name, func(b *testing.B) {
			p, s := parse(c.problem), c.sampler(seeded(1))
			solution := must(p.Solve(context.Background()))
			for b.Loop() {
				must(validation.NewReference(p, solution).Validate(context.Background(), s, c.options))
			}
		})
	}
}
