package validation_test

import (
	"flag"
	"math"
	"slices"
	"testing"

	"github.com/fempde/fempde/validation"
)

var seeds = flag.Int("seeds", 200, "the number of seeds of each calibration benchmark")

var (
	plain       = validation.Options{}
	chain       = validation.Options{Chain: true}
	independent = validation.Options{Null: validation.Independent}
)

func particles(n int) validation.SampleOptions { return validation.SampleOptions{Particles: n} }

func exactly(n int) validation.SampleOptions {
	return validation.SampleOptions{Particles: n, Method: validation.Exact}
}

const drifting = `equation = 'fokker-planck'
domain = {shape = 'line'}
time = {end = 1}
fokker-planck = {potential = '(x^2 - 1)^2', log_initial = '-8*(x - 0.5)^2'}`

// right holds samplers that should pass.
var right = []trial{
	{"draws-20", normal, mapped(2, 20, same), plain},
	{"draws-300", normal, mapped(2, 300, same), plain},
	{"draws-10000", normal, mapped(2, 10_000, same), plain},
	{"draws-line", normalLine, mapped(1, 1000, same), plain},
	{"draws-cauchy", cauchy, mapped(1, 5000, func(u, v float64) (x, y float64) { return u / v, 0 }), plain},
	{"draws-ridge", ridge, mapped(2, 3000, func(u, v float64) (x, y float64) { return u + 100, u*u + v/20 }), plain},
	{"draws-square", square, mapped(2, 3000, func(u, v float64) (x, y float64) { return phi(u), phi(v) }), plain},
	{"exact-frames", drifting, builtin(drifting, exactly(500)), plain},
	{"exact-gas", ginibre, builtin(ginibre, exactly(500)), independent},
	{"diffusion-frames", drifting, builtin(drifting, particles(500)), plain},
	{"chain-fast", normal, metropolis(1, 10_000, 1.7, 0), chain},
	{"chain-slow", normal, metropolis(1, 20_000, 0.25, 0), chain},
	{"chain-short", normal, metropolis(1, 1000, 1, 0), chain},
	{"chain-several", normal, metropolis(10, 1000, 0.5, 0), chain},
	{"chain-walkers", normal, snapshots(300, 30, 0.95, 0), chain},
	{"chain-slow-beside-fast", normal, autoregressive(50_000, 0.995, 1), chain},
	{"chain-slower-beside-fast", normal, autoregressive(40_000, 0.998, 1), chain},
	{"chain-well", doubleWell, walk(50_000, 0.15, 1, wellEnergy, 1), chain},
	{"chain-well-short", doubleWell, walk(15_000, 0.15, 1, wellEnergy, 1), chain},
	{"chain-tilted-well", tiltedWell, walk(60_000, 0.2, 1, tiltedEnergy, -1), chain},
	{"chain-funnel", funnel, walk(50_000, 0.5, 1, funnelEnergy, 0, 0), chain},
	{"chain-funnel-gibbs", funnel, funnelGibbs(20_000, 0.995), chain},
	{"chain-funnel-gibbs-short", funnel, funnelGibbs(4000, 0.995), chain},
	{"chain-banana", banana, walk(50_000, 0.25, 1, bananaEnergy, 0, 0), chain},
	{"chain-heavy", student, walk(30_000, 0.7, 1, studentEnergy, 0), chain},
	{"chain-observables", rareEvents, metropolis(1, 20_000, 0.4, 0), chain},
	{"chain-many-short", normal, metropolis(200, 30, 0.3, 0), chain},
	{"chain-uneven", normal, uneven(metropolis(1, 9000, 0.5, 0), metropolis(1, 700, 0.5, 0), metropolis(1, 3000, 0.5, 0)), chain},
	{"observables-rare", rareEvents, mapped(2, 3000, same), plain},
	{"observables-weighted", rareEvents, importance(3000, 0.5, 1.3, 0), plain},
	{"observables-gas", spilling, lastSystem(builtin(spilling, particles(50))), plain},
	{"observables-gas-independent", spilling, builtin(spilling, particles(50)), independent},
	{"weights-wide", normal, importance(5000, 0.5, 2, 0), plain},
	{"weights-narrow", normal, importance(5000, 0.3, 0.85, 0), plain},
	{"weights-few", normal, importance(300, 1, 1.5, 0), plain},
	{"replicas", normal, snapshots(10, 300, 0, 0), plain},
	{"snapshots", normal, snapshots(10, 300, 0.95, 0), plain},
	{"gas-pooled", ginibre, builtin(ginibre, particles(50)), independent},
	{"particles-svgd", stein, builtin(stein, particles(100)), plain},
	{"particles-svgd-replicas", stein, builtin(stein, particles(100), "sampler.replicas=5"), plain},
	{"particles-gas", ginibre, lastSystem(builtin(ginibre, particles(50))), plain},
	{"particles-gas-snapshots", ginibre, builtin(ginibre, particles(50)), plain},
	{"particles-gas-close", ginibre, builtin(ginibre, particles(50), "sampler.thin=1"), plain},
	{"particles-log-gas", wigner, lastSystem(builtin(wigner, particles(40))), plain},
	{"particles-many-spectra", wigner, hermite(100, 20, 2), plain},
	{"particles-hard-edge", wishart, laguerre(40, 1), plain},
	{"particles-sharp-coupling", sharp, projected(500, 1), plain},
	{"rounded-line", normalLine, printed("%.2f", mapped(1, 30_000, same)), plain},
	{"rounded-tenths", normal, printed("%.1f", mapped(2, 3000, same)), plain},
	{"rounded-ridge", ridge, printed("%.4g", mapped(2, 3000, func(u, v float64) (x, y float64) { return u + 100, u*u + v/20 })), plain},
	{"rounded-square", square, printed("%.2f", mapped(2, 10_000, func(u, v float64) (x, y float64) { return phi(u), phi(v) })), plain},
}

// wrong holds samplers that should be caught.
var wrong = []trial{
	{"shift", normal, mapped(2, 10_000, func(u, v float64) (x, y float64) { return u + 0.1, v }), plain},
	{"variance", normal, mapped(2, 10_000, func(u, v float64) (x, y float64) { return u, v * math.Sqrt(1.15) }), plain},
	{"correlation", normal, mapped(2, 10_000, func(u, v float64) (x, y float64) { return u, 0.1*u + math.Sqrt(0.99)*v }), plain},
	{"lost-mode", twoModes, mapped(2, 10_000, same), plain},
	{"checkerboard", square, mapped(2, 10_000, func(u, v float64) (x, y float64) {
		x, y = phi(u), phi(v)
		if i, j := int(8*x), int(8*y); (i+j)%2 == 0 && math.Mod(1e4*x, 1) < 0.5 {
			y += float64(1-2*(j%2)) / 8
		}
		return x, y
	}), plain},
	{"thick-ridge", ridge, mapped(2, 3000, func(u, v float64) (x, y float64) { return u + 100, u*u + v/16 }), plain},
	{"chain", normal, metropolis(1, 50_000, 1.7, 0.1), chain},
	{"chain-hot-well", doubleWell, walk(50_000, 0.15, 1.5, wellEnergy, 1), chain},
	{"chain-cold-well", doubleWell, walk(100_000, 0.2, 0.75, wellEnergy, 1), chain},
	{"chain-fast-too-wide", normal, autoregressive(50_000, 0.995, 1.2), chain},
	{"chain-fast-too-narrow", normal, autoregressive(50_000, 0.995, 1/1.2), chain},
	{"chain-short-too-wide", normal, autoregressive(20_000, 0.998, 1.2), chain},
	{"chain-one-of-ten", normal, uneven(metropolis(1, 3000, 1.7, 1), metropolis(9, 3000, 1.7, 0)), chain},
	{"observable-alone", ripples, mapped(2, 3000, func(u, v float64) (x, y float64) { return u - 0.003*math.Sin(60*u), v }), plain},
	{"weights", normal, importance(20_000, 0.5, 2, 0.1), plain},
	{"replicas", normal, snapshots(10, 1000, 0, 0.1), plain},
	{"svgd-bandwidth", stein, builtin(stein, particles(200), "svgd.bandwidth=1.5"), plain},
	{"gas-independent", ginibre, builtin(ginibre, exactly(200)), plain},
	{"gas-soft", ginibre, builtin(ginibre, particles(50), "coulomb.potential=0.88*(x^2 + y^2)"), plain},
	{"gas-hard-edge", wishart, laguerre(40, 1.2), plain},
	{"coupling-unprojected", sharp, projected(500, 0), plain},
	{"rounded-shift", normal, printed("%.2f", mapped(2, 10_000, func(u, v float64) (x, y float64) { return u + 0.1, v })), plain},
	{"rounded-to-integers", normal, printed("%.0f", mapped(2, 1000, same)), plain},
}

// count reports in how many of the seeds each trial is found inconsistent, and in how
// many it has too few samples.
func count(b *testing.B, trials []trial) {
	for _, c := range trials {
		b.Run(c.name, func(b *testing.B) {
			var alarms, refusals float64
			for b.Loop() {
				alarms, refusals = 0, 0
				for seed := range *seeds {
					if result, err := c.run(seed); err != nil {
						refusals++
					} else if !result.Consistent {
						alarms++
					}
				}
			}
			b.ReportMetric(alarms, "inconsistent")
			b.ReportMetric(refusals, "refused")
		})
	}
}

func BenchmarkFalseAlarms(b *testing.B) {
	count(b, slices.Concat(right, rightDiffusions, rightMeanFields))
}
func BenchmarkDetections(b *testing.B) {
	count(b, slices.Concat(wrong, wrongDiffusions, wrongMeanFields))
}

// Each trial is run once here, and the benchmarks measure the rates.
func TestVerdicts(t *testing.T) { checkVerdicts(t, right, wrong) }

func TestVerdictsOnDiffusions(t *testing.T) { checkVerdicts(t, rightDiffusions, wrongDiffusions) }

func TestVerdictsOnMeanFields(t *testing.T) { checkVerdicts(t, rightMeanFields, wrongMeanFields) }

func checkVerdicts(t *testing.T, right, wrong []trial) {
	for want, trials := range map[bool][]trial{true: right, false: wrong} {
		for k, c := range trials {
			if testing.Short() && (k%8 != 2 || c.problem != normal) {
				continue
			}
			result, err := c.run(1)
			if err != nil || result.Consistent != want {
				t.Errorf("%s: got %+v, %v; want consistent = %v", c.name, result, err, want)
				continue
			}
			for _, f := range result.Frames {
				if f.Consistent != (f.Distance <= f.Threshold) || f.Consistent != (f.PValue >= 0.01) {
					t.Errorf("%s: the verdict, threshold and p-value disagree: %+v", c.name, f)
				}
				for name, o := range f.Observables {
					if off := math.Abs(float64(o.Sample - o.Mesh)); f.Consistent && off > float64(o.Allowance+4.5*o.Noise) {
						t.Errorf("%s passes, but its table has %s = %+v", c.name, name, o)
					}
				}
			}
		}
	}
}
