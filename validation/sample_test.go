package validation_test

import (
	"context"
	"math"
	"testing"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/stat"
	"gonum.org/v1/gonum/stat/distuv"

	"github.com/fempde/fempde/pde"
	"github.com/fempde/fempde/validation"
)

const coupling = `equation = 'projected-langevin'
tolerance = 1e-3
time = {end = 1, outputs = [1]}
projected-langevin = {marginals = ['x^2/2', 'y^2/2'], epsilon = 0.5}`

func near(t *testing.T, what string, got, want, tolerance float64) {
	t.Helper()
	if !(math.Abs(got-want) <= tolerance) {
		t.Errorf("%s = %.9g, want %.9g within %.2g", what, got, want, tolerance)
	}
}

func startAt(points ...[]float64) validation.SampleOptions {
	return validation.SampleOptions{From: &validation.Samples{Frames: []pde.Points{pde.PointsOf(points...)}}}
}

func last(s *validation.Samples) pde.Points { return s.Frames[len(s.Frames)-1] }

// On the line a flow keeps each point's quantile, here also for those that cross between the
// modes, at speeds of 10¹³.
func TestFlowKeepsQuantiles(t *testing.T) {
	p := parse(`equation = 'transport'
domain = {shape = 'line'}
time = {end = 1, outputs = [0.4, 1]}
transport = {density = '(0.8 - 0.6*t)*exp(-(x + 8)^2/2) + (0.2 + 0.6*t)*exp(-(x - 8 + t)^2/2)'}`)
	starts := [][]float64{{-11}, {-8.5}, {-8}, {-7.5}, {-7}, {-2}, {9}}
	s, _ := sample(p, startAt(starts...))
	quantile := func(x, t float64) float64 { return (0.8-0.6*t)*phi(x+8) + (0.2+0.6*t)*phi(x-8+t) }
	for k, time := range s.Times {
		for i, x := range s.Frames[k][0] {
			near(t, "the quantile", quantile(x, time), quantile(starts[i][0], 0), 3e-4)
		}
	}
}

func TestFlowMapOfGaussians(t *testing.T) {
	if testing.Short() {
		t.Skip()
	}
	p := parse("equation = 'transport'\ntime = {end = 1, outputs = [1]}\ntransport = {log_density = '-((x - sin(3*t))/(1 + t))^2/2 - y^2/2'}")
	s, _ := sample(p, startAt([]float64{0.5, -1}, []float64{-3, 2}))
	near(t, "x", last(s)[0][0], math.Sin(3)+1, 5e-4)
	near(t, "x", last(s)[0][1], math.Sin(3)-6, 2e-3)
	near(t, "y", last(s)[1][1], 2, 1e-3)
	near(t, "the log-Jacobian", s.LogJacobian[0][0], math.Ln2, 5e-4)
	_, _, err := validation.Sample(context.Background(), p, startAt([]float64{0, 0}, []float64{500, 0}))
	wantRefusal(t, err, "row 2")
}

func TestDiffusion(t *testing.T) {
	const n = 20_000
	s, _ := sample(parse(drifting, "fokker-planck.potential=x^2/2", "fokker-planck.log_initial=", "fokker-planck.initial={point=[2]}"), particles(n))
	mean, variance := stat.MeanVariance(last(s)[0], nil)
	near(t, "the mean", mean, 2/math.E, 4/math.Sqrt(n))
	near(t, "the variance", variance, 1-math.Exp(-2), 5/math.Sqrt(n))

	// At a kink of the potential, the equilibrium exp(−|x|)/2 has no heap.
	s, _ = sample(parse(drifting, "fokker-planck.potential=abs(x)", "fokker-planck.log_initial=-abs(x)", "time.outputs=[1]"), validation.SampleOptions{Particles: n, Steps: 20})
	near(t, "the count at the kink", float64(floats.Count(func(x float64) bool { return math.Abs(x) < 0.02 }, last(s)[0])), n*0.0198, 80)

	// Without a drift the particles come to fill a room evenly, and never enter its pillar.
	room := `equation = 'fokker-planck'
domain = {shape = 'polygon', vertices = [[0, 0], [3, 0], [3, 3], [0, 3]], holes = [[[1, 1], [2, 1], [2, 2], [1, 2]]]}
time = {end = 12, outputs = [12]}
fokker-planck = {potential = 0, initial = {point = [0.5, 0.5]}}`
	s, _ = sample(parse(room), validation.SampleOptions{Particles: 3000, Steps: 40})
	var cells [3][3]float64
	for i, x := range last(s)[0] {
		cells[int(x)][int(last(s)[1][i])]++
	}
	near(t, "the count in the pillar", cells[1][1], 0, 0)
	near(t, "the count in the far corner", cells[2][2], 3000./8, 70)
}

// Both start in equilibrium on a half line or an interval, and so must stay in it.
func TestParticlesKeepToWhereThePotentialIsFinite(t *testing.T) {
	const n = 1500
	gamma := "(x > 0)*x*exp(-x)"
	s, _ := sample(parse(drifting, "fokker-planck.potential=-log("+gamma+")", "fokker-planck.log_initial=log("+gamma+")", "time.outputs=[0.3]"), particles(n))
	near(t, "the mean of a Gamma law", stat.Mean(last(s)[0], nil), 2, 4*math.Sqrt(2.0/n))
	if least := floats.Min(last(s)[0]); least <= 0 {
		t.Errorf("a particle is at %g", least)
	}
	s, _ = sample(parse(coupling, "projected-langevin.marginals.0=-log((x > 0)*(x < 1))", "time.outputs=[0.1]"), particles(n))
	near(t, "the variance of a uniform law", stat.Variance(last(s)[0], nil), 1.0/12, 0.006)
	if least, most := floats.Min(last(s)[0]), floats.Max(last(s)[0]); least <= 0 || most >= 1 {
		t.Errorf("the particles reach from %g to %g", least, most)
	}
}

// The particles follow the equations as they are written down, summed directly and
// stepped by Euler's method.
func TestSVGDFollowsItsEquations(t *testing.T) {
	const n, end, steps = 60, 0.5, 400
	gaussian := func(d, s float64) (k, slope float64) {
		k = math.Exp(-d*d/(2*s*s)) / (s * math.Sqrt(2*math.Pi))
		return k, -d / (s * s) * k
	}
	for _, c := range []struct {
		set      []string
		kernel   func(d, t float64) (k, slope float64)
		weighted bool
	}{
		{nil, func(d, _ float64) (k, slope float64) {
			return math.Exp(-d * d / 0.3), -2 * d / 0.3 * math.Exp(-d*d/0.3)
		}, false},
		{[]string{"svgd.kernel=gaussian", "svgd.bandwidth=0.3+t"}, func(d, t float64) (k, slope float64) { return gaussian(d, 0.3+t) }, false},
		{[]string{"svgd.kernel=bessel", "svgd.minorant=x^2/2"}, func(d, _ float64) (k, slope float64) {
			k = math.Exp(-math.Abs(d)/0.3) / 0.6
			return k, -k / 0.3 * d / max(math.Abs(d), 1e-300)
		}, true},
	} {
		if c.set != nil && testing.Short() {
			continue
		}
		x := floats.Span(make([]float64, n), -2, 0.5)
		s, _ := sample(parse(stein, append(c.set, "time.end=0.5", "time.outputs=[0.5]")...), validation.SampleOptions{From: &validation.Samples{Frames: []pde.Points{{x}}}})
		for step := range steps {
			v, w, slopeW := make([]float64, n), make([]float64, n), make([]float64, n)
			for i := range w {
				if w[i] = 1; c.weighted {
					w[i] = math.Exp(x[i] * x[i] / 4)
					slopeW[i] = x[i] / 2 * w[i]
				}
			}
			for i := range n {
				for j := range n {
					k, slope := c.kernel(x[i]-x[j], end*(float64(step)+0.5)/steps)
					v[i] += w[i] * (-k*w[j]*x[j] - slope*w[j] + k*slopeW[j]) / n
				}
			}
			floats.AddScaled(x, end/steps, v)
		}
		near(t, "the largest error", floats.Distance(x, last(s)[0], math.Inf(1)), 0, 3e-3)
	}
}

// For standard Gaussians s = E[XY] obeys ṡ = 2(1 − s(s + ε)).
func TestLangevinFollowsRiccati(t *testing.T) {
	want := 0.0
	for range 10_000 {
		want += 2e-4 * (1 - want*(want+0.5))
	}
	s, _ := sample(parse(coupling), particles(5000))
	near(t, "E[XY]", stat.Covariance(last(s)[0], last(s)[1], nil), want, 0.03)
	near(t, "Var X", stat.Variance(last(s)[0], nil), 1, 0.03)
}

// means returns the mean of f over the particles of each snapshot.
func means(s *validation.Samples, f func(x, y float64) float64) []float64 {
	all := make([]float64, s.Systems)
	for j := range all {
		x := s.System(j).Frames[0]
		for i := range x[0] {
			all[j] += f(x[0][i], x[len(x)-1][i]) / float64(len(x[0]))
		}
	}
	return all
}

func first(x, _ float64) float64   { return x }
func squared(x, y float64) float64 { return x*x + y*y }

func longChain(source string, n int, set ...string) (*validation.Samples, *validation.Run) {
	return sample(parse(source, append(set, "sampler.thin=10", "sampler.warmup=2000")...), validation.SampleOptions{Particles: n, Steps: 60_000})
}

// In the Ginibre gas the mean is N(0, I/2n²) and independent of the rest, and n²·mean|z|²
// has the law Gamma(n(n + 1)/2). That gives each of these laws exactly.
func TestGasHasTheConditionedLaw(t *testing.T) {
	if testing.Short() {
		t.Skip()
	}
	const n = 6
	s, run := longChain(ginibre, n, "coulomb.constraint=[{statistic='x', equals=1}]")
	near(t, "the worst mean", floats.Distance(means(s, first), floats.Span(make([]float64, s.Systems), 1, 1), math.Inf(1)), 0, 1e-12)
	near(t, "the reported error", run.ConstraintError, 0, 1e-12)
	near(t, "mean |z|²", stat.Mean(means(s, squared), nil), 1+(n*(n+1)/2-0.5)/(n*n), 0.008)

	// With so long a step a third is rejected, and the law rests on how that is done.
	s, run = longChain(ginibre, n, "sampler.step=1.2", "sampler.friction=0.05", "sampler.replicas=4")
	near(t, "the rejections", run.Rejection.Total, 0.35, 0.2)
	near(t, "mean |z|² at a long step", stat.Mean(means(s, squared), nil), (n+1.0)/(2*n), 0.005)

	for _, bound := range []float64{-1, 0, 0.5} { // idle, marginal and active; the noise of each mean is 4%
		spread := 1 / (n * math.Sqrt2)
		s, _ = longChain(ginibre, n, "coulomb.constraint=[{statistic='x', at_least=0}]", "coulomb.constraint.0.at_least="+ftoa(bound))
		want := spread * distuv.UnitNormal.Prob(bound/spread) / phi(-bound/spread)
		near(t, "the mean above "+ftoa(bound), stat.Mean(means(s, first), nil), want, 0.15*min(spread, want-bound))
		near(t, "the shortfall", min(floats.Min(means(s, first))-bound, 0), 0, 1e-12)
	}

	// By Kostlan, the n|z|² are independent Gamma(k) variables. A wall or a hole cuts each off.
	for _, c := range []struct {
		setting string
		lo, hi  float64
	}{
		{"domain={shape='disc', radius=0.7}", 0, 0.49},
		{"coulomb.constraint=[{inside={shape='disc', radius=0.5}, at_most=0}]", 0.25, 100},
	} {
		want := 0.0
		for k := 1.0; k <= n; k++ {
			mass := func(k float64) float64 {
				return distuv.Gamma{Alpha: k, Beta: n}.CDF(c.hi) - distuv.Gamma{Alpha: k, Beta: n}.CDF(c.lo)
			}
			want += k / n * mass(k+1) / mass(k) / n
		}
		s, _ = longChain(ginibre, n, c.setting)
		near(t, c.setting, stat.Mean(means(s, squared), nil), want, 0.012*want)
	}
}

// The determinant term makes the law a conditioning, which does not depend on how the
// constraint is written. Here the mean of x⁴ is held for three particles of the log-gas,
// and the truth is a quadrature over the directions.
func TestGasHasTheDeterminantTerm(t *testing.T) {
	if testing.Short() {
		t.Skip()
	}
	sixth := func(x, _ float64) float64 { return x * x * x * x * x * x } // the determinant is its mean
	var total, moment float64
	for rng, i := seeded(1), 0; i < 400_000; i++ {
		a, b, c := rng.NormFloat64(), rng.NormFloat64(), rng.NormFloat64()
		scale := math.Pow((a*a*a*a+b*b*b*b+c*c*c*c)/0.9, -0.25)
		a, b, c = scale*a, scale*b, scale*c
		r2 := a*a + b*b + c*c
		gaps := (a - b) * (b - c) * (a - c)
		weight := math.Exp(-3*r2) * gaps * gaps * math.Pow(r2, 1.5)
		total, moment = total+weight, moment+weight*(sixth(a, 0)+sixth(b, 0)+sixth(c, 0))/3
	}
	s, _ := longChain(wigner, 3, "coulomb.constraint=[{statistic='x^4', equals=0.3}]", "sampler.replicas=4")
	near(t, "mean x⁶", stat.Mean(means(s, sixth), nil), moment/total, 0.003*moment/total)
}

func TestGasHoldsAPairConstraint(t *testing.T) {
	if testing.Short() {
		t.Skip()
	}
	const n = 20
	s, _ := sample(parse(ginibre, "tolerance=1e-2", "coulomb.constraint=[{pair='hypot(dx, dy)', equals=1.1}]"), particles(n))
	x, mean := s.System(s.Systems - 1).Frames[0], 0.0
	for i := range n {
		for j := range n {
			mean += math.Hypot(x[0][i]-x[0][j], x[1][i]-x[1][j]) / (n * n)
		}
	}
	near(t, "the mean distance", mean, 1.1, 1e-11)
}

func TestLargeGasStarts(t *testing.T) {
	if testing.Short() {
		t.Skip()
	}
	s, _ := sample(parse(ginibre), validation.SampleOptions{Particles: 30_000, Steps: 1})
	near(t, "mean |z|²", means(s, squared)[0], 0.5, 0.01)
}

func TestRejectionsFallAsTheCube(t *testing.T) {
	rate := func(step string) float64 {
		p := parse(ginibre, "coulomb.constraint=[{statistic='x', equals=1}]", "sampler.step="+step)
		_, run := sample(p, validation.SampleOptions{Particles: 20, Steps: 8000})
		return run.Rejection.Metropolis
	}
	near(t, "the order", math.Log2(rate("0.2")/rate("0.05"))/2, 3, 0.3)
}

func TestExactDrawsIncludeSingularCharge(t *testing.T) {
	if testing.Short() {
		t.Skip()
	}
	s := builtin(ginibre, exactly(20_000), "domain={shape='disc', radius=0.7}")(seeded(1))
	onWall := 0.0
	for i, x := range last(s)[0][:10_000] {
		if math.Hypot(x, last(s)[1][i]) > 0.699 {
			onWall += 1e-4
		}
	}
	near(t, "the share on the wall", onWall, 0.51, 0.02)
}

func TestBuiltinMethodsAreConsistent(t *testing.T) {
	if testing.Short() {
		t.Skip()
	}
	for _, c := range []struct {
		problem string
		set     []string
	}{
		{stein, []string{"svgd.kernel=local", "svgd.bandwidth="}},
		{stein, []string{"svgd.bandwidth=median^2/log(500)"}},
		{coupling, []string{"projected-langevin.epsilon=0.05"}},
		{wigner, nil},
	} {
		var distances []float64
		for _, n := range []int{100, 100 * 16} {
			if c.problem == wigner {
				n /= 5
			}
			s, _ := sample(parse(c.problem, c.set...), validation.SampleOptions{Particles: n, Seed: 1})
			result := must(validate(c.problem, s, plain, c.set...))
			if distances = append(distances, result.Frames[0].Distance); !result.Consistent || result.Null != validation.Independent {
				t.Errorf("%v, %d particles: %+v", c.set, n, result)
			}
		}
		if distances[1] > distances[0]/1.5 {
			t.Errorf("%v: the distances are %v", c.set, distances)
		}
	}
}

func TestColdLangevinParticlesPass(t *testing.T) {
	if testing.Short() {
		t.Skip()
	}
	for name, keys := range map[string]string{
		"no noise":  `marginals = ["x^2/2", "y^2/4"], epsilon = 0`,
		"two modes": `marginals = ["-log(exp(-2*(x - 2)^2) + exp(-2*(x + 2)^2))", "y^2/2"], epsilon = 0.01`,
	} {
		source := "equation = \"projected-langevin\"\ntolerance = 1e-3\ntime.outputs = [1.5]\nprojected-langevin = {" + keys + "}"
		s, _ := sample(parse(source), particles(10_000))
		if result := must(validate(source, s, independent)); !result.Consistent {
			t.Errorf("%s: %+v", name, result.Frames[0].Checks)
		}
	}
}
